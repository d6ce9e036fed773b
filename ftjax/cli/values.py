"""The numbers, dates and durations that flags take, each refused by the name of its flag."""

import contextlib
import datetime as dt
import re
from collections.abc import Iterator
from typing import Any

import typer

from ftjax.core.constants import DAY, HOUR
from ftjax.core.inputs import as_number
from ftjax.core.time import to_seconds

_SECONDS = {"s": 1.0, "m": 60.0, "min": 60.0, "h": HOUR, "d": DAY}
_PART = r"(\d+(?:\.\d*)?|\.\d+) ?(min|[smhd]) ?"
_LISTS = "free", "offset_km", "azimuth_deg", "sun_deg", "excess_velocity_km_s"
_LIMITS = "max_(?:wait|flight|burns|burn_time)|arrive_by|min_coast|keep_out|(?:earth|moon)_floor"
_ARGUMENT = re.compile(rf"(?<![\w./-])({_LIMITS})\b(?![/-]|\.\w)")


def number_flag(flag: str, unit: str, least: str, help: str, panel: str | None = None) -> Any:
    """An option for a finite number of `unit`. `least` is "any", "zero" or "positive"."""

    def check(value: float | None) -> float | None:
        return None if value is None else float(as_number(flag, value, unit, least=least))

    shown: dict[str, Any] = {"metavar": unit.upper() or "NUMBER", "rich_help_panel": panel}
    return typer.Option(flag, parser=_number, callback=check, help=help, **shown)


def count_flag(help: str, panel: str | None = None) -> Any:
    """An option for a whole number."""
    return typer.Option(metavar="N", parser=_count, help=help, rich_help_panel=panel)


# Typer's own messages leave out the value.
def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r}. Give a bare number, as in 5000.5.") from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise typer.BadParameter(f"{text!r}. Give a whole number.")
    return int(text)


def duration(flag: str, text: str | None) -> float | None:
    """The seconds in a text such as 90s, 45min, 12h, 3d or 1d12h."""
    if text is None:
        return None
    typed = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", typed):
        raise ValueError(f"{flag} is {text!r}. Give a time with its unit, as in 45min, 12h or 3d.")
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, typed))


def date_or_now(flag: str, text: str | None) -> float:
    """`t` of a date, or of the present minute."""
    try:
        now = dt.datetime.now(dt.UTC).replace(second=0, microsecond=0)
        return float(to_seconds(now if text is None else text))
    except ValueError as error:
        raise ValueError(f"{flag} {str(error).removeprefix('date ')}") from None


def naming_flags(message: str) -> str:
    """A message of the library's, with its limits spelled as their flags."""
    units = dict.fromkeys(("keep_out", "earth_floor", "moon_floor"), "-km")
    return _ARGUMENT.sub(
        lambda name: f"--{name[0].replace('_', '-')}{units.get(name[0], '')}", message
    )


@contextlib.contextmanager
def errors_naming_flags() -> Iterator[None]:
    """Apply `naming_flags` to a ValueError from the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(naming_flags(str(error))) from None


def keys_and_values(typed: str) -> dict[str, Any]:
    """A scenario's table, from a text such as altitude_km=500,free=raan+nu."""
    table: dict[str, Any] = {}
    for part in filter(str.strip, typed.split(",")):
        key, _, value = (side.strip() for side in part.partition("="))
        if (key := key.lower()) in table or not value:
            raise ValueError(f"{typed!r} has {part.strip()!r}. Give each key once, as key=value.")
        table[key] = re.split(r"(?<!\d[eE])\s*\+\s*", value) if key in _LISTS else value
    return table
