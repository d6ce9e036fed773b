"""Two-line element sets, turned into states by SGP4."""

import re
from typing import Any, NamedTuple

import erfa.ufunc
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.inputs import import_extra
from ftjax.core.records import State
from ftjax.core.time import J2000, to_iso
from ftjax.io.frames import to_j2000
from ftjax.io.time_systems import TT_AHEAD_OF

_WIDTH = 69
_ELEMENT_LINE = re.compile(r"[12]\s+[A-Z]?\d{1,5}[A-Z]?(\s|$)")
_ANGLE, _POWER = r"[ \d]{3}\.\d{4}", r"[-+ ][ \d]{5}[-+ ][ \d]"
# The sgp4 package reads whatever stands in a column, and the checksum ignores letters.
_LAYOUT = {
    "1": re.compile(
        rf"1 [ \w][ \d]{{4}}[ A-Z] .{{8}} \d\d[ \d]{{3}}\.\d{{8}} [-+ 0]\.\d{{8}} "
        rf"{_POWER} {_POWER} [ \d] [ \d]{{4}}\d(\s|$)"
    ),
    "2": re.compile(
        rf"2 [ \w][ \d]{{4}} {_ANGLE} {_ANGLE} [ \d]{{7}} {_ANGLE} {_ANGLE} "
        rf"[ \d]\d\.\d{{8}}[ \d]{{5}}\d(\s|$)"
    ),
}


class ElementSet(NamedTuple):
    """One pair of lines: the catalogue number, the name if any, and sgp4's record of it."""

    id: str
    name: str
    record: Any


def recognises(text: str) -> bool:
    """Whether `text` is meant as element sets."""
    return any(_ELEMENT_LINE.match(line.strip().upper()) for line in text.split("\n"))


def parse(text: str) -> list[ElementSet]:
    """The sets in `text`. Each may follow a line with its name; # starts a comment line."""
    satrec = import_extra("sgp4.api", "tle").Satrec
    stripped = (line.strip() for line in text.upper().replace("\xa0", " ").split("\n"))
    lines = ((n, line) for n, line in enumerate(stripped, 1) if line and line[0] != "#")
    sets, name = [], ""
    for number, first in lines:
        if not _ELEMENT_LINE.match(first):
            if len(first) >= _WIDTH - 1 and sum(map(str.isdigit, first)) > _WIDTH / 2:
                raise _garbled(number, first, "1")
            name = first.removeprefix("0 ")
            continue
        _check_line(number, first, "1")
        number, second = next(lines, (number + 1, ""))
        _check_line(number, second, "2")
        if first[2:7] != second[2:7]:
            raise ValueError(
                f"line {number} is for satellite {second[2:7]}, and the line before it for "
                f"{first[2:7]}. Give both lines of one set."
            )
        if first[62] == "4":
            raise ValueError(f"satellite {first[2:7]} has SGP4-XP elements. Give an SGP4 set.")
        record = satrec.twoline2rv(first[:_WIDTH], second[:_WIDTH])
        sets.append(ElementSet(first[2:7].strip().zfill(5), name, record))
        name = ""
    if name:
        raise ValueError(
            f"it ends with {name[:80]!r} and no elements after that, so it is cut short. "
            "Fetch it again, or remove that line."
        )
    return sets


def all_states(sets: list[ElementSet]) -> State:
    """Each set's state at its own epoch."""
    epochs = _epochs(sets)
    return _states(sets, epochs, epochs)


def state_for(sets: list[ElementSet], t: float) -> State:
    """The state at `t`, from the set whose epoch is nearest."""
    epochs = _epochs(sets)
    nearest = int(np.abs(epochs - t).argmin())
    return _states([sets[nearest]], epochs[[nearest]], np.array([t]))[0]


def _check_line(number: int, line: str, which: str) -> None:
    if not line.startswith(which):
        raise ValueError(
            f"line {which} of an element set is missing at line {number}, so it is cut short or "
            "garbled. Fetch it again."
        )
    if len(line) < _WIDTH:
        raise ValueError(
            f"line {number} has {len(line)} columns where a TLE has {_WIDTH}, so it is cut short "
            "or has lost spaces. Fetch it again."
        )
    if not (line.isascii() and _LAYOUT[which].match(line)):
        raise _garbled(number, line, which)
    tally = import_extra("sgp4.io", "tle").compute_checksum(line)
    if tally != int(line[_WIDTH - 1]):
        raise ValueError(
            f"line {number} has checksum {line[_WIDTH - 1]} but adds up to {tally}, so it is "
            "garbled. Fetch it again."
        )


def _garbled(number: int, line: str, which: str) -> ValueError:
    return ValueError(
        f"line {number} does not fit the columns of a TLE's line {which}, so it is garbled: "
        f"{line[:80]!r}. Fetch it again."
    )


def _epochs(sets: list[ElementSet]) -> np.ndarray:
    day, fraction = np.array([(s.record.jdsatepoch, s.record.jdsatepochF) for s in sets]).T
    leap_seconds, _ = erfa.ufunc.dat(*erfa.ufunc.jd2cal(day, fraction)[:4])
    return (day - J2000) * DAY + (fraction * DAY + leap_seconds + TT_AHEAD_OF["TAI"])


def _states(sets: list[ElementSet], epochs: np.ndarray, t: np.ndarray) -> State:
    teme = np.empty((len(sets), 6))
    for row, (each, minutes) in enumerate(zip(sets, (t - epochs) / 60, strict=True)):
        fault, teme[row, :3], teme[row, 3:] = each.record.sgp4_tsince(minutes)
        if fault or not np.isfinite(teme[row]).all():
            cause = import_extra("sgp4.api", "tle").SGP4_ERRORS.get(fault, "it is not finite")
            raise ValueError(
                f"SGP4 has no state for satellite {each.id} at {to_iso(t[row])} ({cause}). "
                "Give an element set from nearer that date."
            )
    y = to_j2000("TEME", t, teme)
    return State(t, y[:, :3], y[:, 3:])
