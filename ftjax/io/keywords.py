"""The keys and values of one part of a CCSDS message, each with the line that it came from."""

import math
import re

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:E[-+]?\d+)?"

_QUANTITY = re.compile(rf"({NUMBER}) ?(?:\[(.*)\])?", re.ASCII)


class Keywords:
    """Values by key, in capitals. A `place`, as in "line 7", says where each was given."""

    def __init__(self) -> None:
        self._given: dict[str, tuple[str, str]] = {}

    def __contains__(self, key: str) -> bool:
        return bool(self._given.get(key, ("",))[0])

    def add(self, key: str, value: str, place: str) -> None:
        """Add a value. A repeated key is refused, since either value could be the wrong one."""
        if key in self._given:
            raise ValueError(f"{place} gives {key} a second time. Keep only one.")
        self._given[key] = " ".join(value.upper().split()), place

    def text(self, key: str, default: str | None = None) -> str:
        """The value of `key`. With no `default`, it must be given."""
        if key in self:
            return self._given[key][0]
        if default is None:
            raise ValueError(
                f"it is cut short or garbled, since {key} is missing. Fetch it again, or add that."
            )
        return default

    def number(self, key: str, unit: str = "") -> float:
        """A finite number, which the standard has in `unit`."""
        text = self.text(key)
        match = _QUANTITY.fullmatch(text)
        place = self._given[key][1]
        if match is None or not math.isfinite(float(match[1])):
            raise ValueError(f"{place} gives {key} as {text!r:.80}. Write a number, as in -1234.5.")
        if (given := (match[2] or "").replace(" ", "")) not in ("", "N/A", unit.upper()):
            raise ValueError(
                f"{place} gives {key} in {given.lower():.40}, and the standard's unit is "
                f"{unit or 'none'}. Convert it."
            )
        return float(match[1])

    def require_known(self, known: re.Pattern[str], kind: str) -> None:
        """Refuse a key that is not `known`, since a misspelt one would be silently ignored."""
        for key, (_, place) in self._given.items():
            if not known.fullmatch(key):
                raise ValueError(
                    f"{place} has {key!r:.80}, which is no key of an {kind} there. Correct it."
                )
