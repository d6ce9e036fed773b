"""CCSDS epochs, in their own time system, to `t`."""

import datetime as dt
import re
from calendar import isleap
from collections.abc import Sequence

import erfa.ufunc
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.time import J2000

TT_AHEAD_OF = {"TT": 0.0, "TAI": 32.184, "GPS": 51.184}  # seconds
TIME_SYSTEMS = ("UTC", *TT_AHEAD_OF, "TDB")

_AT_ONCE = 512  # epochs: with more matches alive, the garbage collector takes most of the time
_EPOCH = re.compile(r"(\d{4}-(?:\d\d-\d\d|\d{3}))T(\d\d):(\d\d):(\d\d(?:\.\d*)?)Z?", re.ASCII)


def epochs_to_seconds(epochs: Sequence[str], system: str) -> np.ndarray:
    """TT seconds since J2000.0 of each epoch, written by calendar or by day of the year."""
    if system not in TIME_SYSTEMS:
        raise ValueError(
            f"TIME_SYSTEM is {system:.40}, which ftjax does not convert. "
            f"Export it in one of {', '.join(TIME_SYSTEMS)}."
        )
    if len(epochs) > _AT_ONCE:
        parts = (epochs[k : k + _AT_ONCE] for k in range(0, len(epochs), _AT_ONCE))
        return np.concatenate([epochs_to_seconds(part, system) for part in parts])
    matches = list(map(_EPOCH.fullmatch, epochs))
    if None in matches:
        raise _not_an_epoch(epochs[matches.index(None)])
    dates, *clock = zip(*(match.groups() for match in matches if match), strict=True)
    calendar = {date: _calendar(date) for date in set(dates)}
    hours, minutes, seconds = (np.fromiter(map(float, column), float) for column in clock)
    whole = np.column_stack([list(map(calendar.__getitem__, dates)), hours, minutes])
    day, fraction, fault = erfa.ufunc.dtf2d(system, *whole.astype(np.int32).T, seconds)
    # A fault of 1 only says that the year is past the leap-second table.
    impossible = (fault != 0) & (fault != 1)
    if impossible.any():
        raise _not_an_epoch(epochs[impossible.argmax()])
    if system == "UTC":
        day, fraction, _ = erfa.ufunc.utctai(day, fraction)
        system = "TAI"
    if system == "TDB":
        ahead = -erfa.ufunc.dtdb(day, fraction, 0.0, 0.0, 0.0, 0.0)
    else:
        ahead = TT_AHEAD_OF[system]
    return (day - J2000) * DAY + (fraction * DAY + ahead)


def utc_days_to_seconds(day: float, fraction: float) -> float:
    """`t` of a Julian date in two parts, whose days each count 86,400 seconds of UTC."""
    leap_seconds, _ = erfa.ufunc.dat(*erfa.ufunc.jd2cal(day, fraction)[:4])
    return float((day - J2000) * DAY + (fraction * DAY + leap_seconds + TT_AHEAD_OF["TAI"]))


def _calendar(date: str) -> tuple[int, ...]:
    """Year, month and day. A day of the year that does not exist is in month zero."""
    year, *rest = map(int, date.split("-"))
    if len(rest) == 2:
        return year, *rest
    if not (year and 1 <= rest[0] <= 365 + isleap(year)):
        return year, 0, 0
    return (dt.date(year, 1, 1) + dt.timedelta(rest[0] - 1)).timetuple()[:3]


def _not_an_epoch(epoch: str) -> ValueError:
    return ValueError(
        f"{epoch!r:.80} is not an epoch. Write a real date and time with no zone, "
        "as in 2026-10-07T12:30:00 or 2026-280T12:30:00."
    )
