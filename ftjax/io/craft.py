"""Identifying the craft whose states a file holds, and picking one of several."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar


class Craft(NamedTuple):
    """A craft's `id` and `name`, and `aliases` that also pick it, all in capitals.

    Two with one `identity` are the same craft.
    """

    id: str
    name: str
    identity: tuple[str, ...]
    aliases: tuple[str, ...] = ()

    @classmethod
    def named(cls, id_: str, name: str) -> "Craft":
        """A craft whose id is free text. Tools fill in a default id, so the name counts too."""
        return cls(_plain(id_), _plain(name), (_plain(id_), _plain(name)))

    @classmethod
    def catalogued(cls, number: str, name: str, *aliases: str) -> "Craft":
        """A craft with a catalogue `number`, which stays when its name changes."""
        whole = _as_whole_number(_plain(number))
        return cls(_plain(number).zfill(5), _plain(name), (whole,), tuple(map(_plain, aliases)))

    def answers_to(self, wanted: str) -> bool:
        """Whether a user who typed `wanted` means this craft."""
        typed = _plain(wanted)
        known = self.id, self.name, *self.aliases
        return typed in known or _as_whole_number(typed) == _as_whole_number(self.id)


class _CraftRecord(Protocol):
    @property
    def craft(self) -> Craft: ...


R = TypeVar("R", bound=_CraftRecord)

_ALPHA_5 = "ABCDEFGHJKLMNPQRSTUVWXYZ"  # the letters that stand for 10 to 33


def of_craft(records: Sequence[R], wanted: str | int | None) -> list[R]:
    """The records of every craft that answers to `wanted`, or with None, all of them."""
    if wanted is None:
        return list(records)
    meant = {record.craft.identity for record in records if record.craft.answers_to(str(wanted))}
    if not meant or not str(wanted).strip():
        raise ValueError(f"it has no craft {wanted!r:.80}. Choose from {_listing(records)}.")
    return [record for record in records if record.craft.identity in meant]


def require_one_craft(records: Sequence[_CraftRecord]) -> None:
    """Refuse records of more than one craft."""
    if len({record.craft.identity for record in records}) > 1:
        raise ValueError(
            f"it holds more than one craft: {_listing(records)}. "
            "Keep one in the file, or pass its name or id as `craft`."
        )


def _listing(records: Sequence[_CraftRecord], most: int = 6) -> str:
    crafts = {record.craft.identity: record.craft for record in records}.values()
    labels = [
        f"{craft.id:.40} ({craft.name:.40})" if craft.name else craft.id[:40] for craft in crafts
    ]
    rest = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(labels[:most]) + rest


def _plain(text: str) -> str:
    return " ".join(text.upper().split())


def _as_whole_number(text: str) -> str:
    """A catalogue number with no leading zero, and with its Alpha-5 letter as digits."""
    if len(text) == 5 and text[0] in _ALPHA_5 and text[1:].isdecimal():
        return f"{10 + _ALPHA_5.index(text[0])}{text[1:]}"
    return text.lstrip("0") if text.isdecimal() else text
