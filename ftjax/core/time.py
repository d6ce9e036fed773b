"""Dates to and from `t`, the TT seconds since J2000.0. A date with no zone is UTC."""

import datetime as dt
import math
import re
import sys
import warnings
from typing import Any, TypeAlias

import erfa.ufunc
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import CENTURY, DAY
from ftjax.core.inputs import as_count, as_float, as_number, is_traced
from ftjax.core.types import Scalar

Date: TypeAlias = str | dt.datetime | dt.date | np.datetime64 | Scalar

J2000 = 2451545.0  # Julian date

_FIRST = -730119.5 * DAY + 32.18  # `t` at the start of the year 1
_LAST = 2921939.5 * DAY + 68.68  # `t` at the end of the year 9999

# Year first, so that day and month cannot be mistaken for each other.
_DATE = re.compile(
    r"""
    (?: (?P<year>\d{4}) (?: [-/.] (?P<month>\d\d?) [-/.] (?P<day>\d\d?) | - (?P<ordinal>\d{3}) )
      | (?P<compact> \d{8} | \d{4}-?W\d\d(?:-?\d)? ) )
    (?: (?: [T_/:@] | \s+ ) (?P<hour> \d\d | \d(?!\d) )
        (?: :? (?P<minute>\d\d) (?: :? (?P<second> \d\d (?:[.,]\d*)? ) )? )? )?
    \s* (?: Z | UTC | GMT | (?P<sign>[-+]) (?P<hours>\d\d) :? (?P<minutes>\d\d)? )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Each kind of day number: its range in use, and its value at J2000.0.
_DAY_NUMBERS = {
    "Julian date": (2433282.5, 2488069.5, J2000),
    "modified Julian date": (44239.0, 73051.0, J2000 - 2400000.5),
}
# A date's digits run together, for the years 1950 to 2100.
_YEAR = r"(19[5-9]\d|20\d\d|2100)"
_MONTH = "(0[1-9]|1[0-2])"
_DAY = r"(0[1-9]|[12]\d|3[01])"
_WHOLE_DATE = re.compile(rf"{_YEAR}{_MONTH}{_DAY}(([01]\d|2[0-3])([0-5]\d){{0,2}})?")
_OTHER_DIGITS = re.compile(
    rf"{_YEAR}{_MONTH}? | [23]\d{_MONTH}{_DAY} | 20\d\d(?!000)([0-2]\d\d|3[0-5]\d|36[0-6])"
    rf"| ([1-9]|[12]\d|3[01]){_DAY}{_YEAR}",
    re.VERBOSE,
)
_UNIX = 1_577_836_800, 2_000_000_000  # from 2020 to 2033, which as `t` would be 2050 to 2063


def to_seconds(date: Date) -> Scalar:
    """TT seconds since J2000.0 of an ISO string, `datetime`, `date`, `datetime64` or `t` itself.

    An astropy `Time` will do too. A plain number that reads as another kind of date, such as
    20261007, 2026 or 2461320.5, is refused: give that instant as text. NumPy floats, which is what
    this returns, arrays and traced values are always taken as `t`.
    """
    return as_date("date", date)


def as_date(name: str, date: Date) -> Scalar:
    """`to_seconds` of the argument of that `name`. Pass computed seconds as a NumPy float."""
    try:
        if kind := _mistaken_for(date):
            raise _mistaken_date_error(date, kind)
        t = as_number("date", as_time(date), "s")
    except ValueError as error:
        raise ValueError(re.sub("^date", name, str(error))) from None
    if not isinstance(date, str):
        _warn_of_day_number(t, "modified Julian date")
    return t


def as_time(date: Date, *, calendar: bool = True) -> Scalar:
    """`to_seconds` for traced code, which reports a NaN as a status and not as an error.

    Any small number is accepted, so the only mistaken date refused is an integer such as 20261007.
    Without a `calendar`, a number may count from any epoch, and its size is not checked.
    """
    if isinstance(date, str):
        return np.float64(_parse(date))
    if isinstance(date, dt.date):
        if isinstance(date, dt.datetime) and date.tzinfo is not None:
            date = date.astimezone(dt.UTC)
        return np.float64(_parse(date.isoformat()))
    if isinstance(date, np.datetime64):
        return np.float64(_parse(np.datetime_as_string(date.astype("datetime64[us]"))))
    if _is_astropy_time(date):
        return np.asarray((date.tt.jd1 - J2000) * DAY + date.tt.jd2 * DAY)[()]
    if _holds_dates(date):
        return as_float("date", [as_time(item, calendar=calendar) for item in date])
    kind = getattr(date, "dtype", np.dtype(float))
    if calendar and (isinstance(date, dt.timedelta) or kind.kind == "m"):
        raise ValueError(f"date is {date!r:.80}, which is a duration. Add it to a date.")
    typed = date if isinstance(date, list | tuple) else [date]
    if calendar and typed and all(map(_is_whole_date, typed)):
        raise _mistaken_date_error(typed[0], "a calendar date")
    t = as_float("date", date, "s")
    if calendar and kind == np.float32 and not is_traced(t) and (abs(t) > 2**24).any():
        raise ValueError(
            f"date is {date!r:.80}, and a float32 holds it only to tens of seconds. Use float64."
        )
    if calendar:
        _warn_of_day_number(t, "Julian date")
    return t


def one_time(name: str, date: Date) -> float:
    """`date` as one concrete `t`."""
    t = as_date(name, date)
    if is_traced(t) or np.ndim(t):
        raise ValueError(f"{name} is {date!r:.80}. Give one date. search_windows covers a span.")
    return float(t)


def to_iso(t: Date, *, decimals: int = 3) -> str:
    """The UTC date of `t` (TT seconds since J2000.0), as in 2026-10-07T00:00:00.000."""
    seconds = as_number("t", as_time(t), "s")
    if is_traced(seconds) or seconds.ndim:
        raise ValueError(f"t is {t!r:.80}. Give one time, outside jit and grad.")
    return iso_dates(seconds[None], as_count("decimals", decimals, 0, 9))[0]


def iso_dates(t: np.ndarray, decimals: int) -> list[str]:
    """`to_iso` for each of a vector of times."""
    outside = t[~((t >= _FIRST) & (t < _LAST))]
    if outside.size:
        raise ValueError(f"t is {outside[0]:g} s, which is no date from year 1 to 9999.")
    days, seconds = np.divmod(t, DAY)
    utc = erfa.ufunc.taiutc(*erfa.ufunc.tttai(J2000 + days, seconds / DAY)[:2])[:2]
    *today, fraction, _ = erfa.ufunc.jd2cal(*utc)
    # ERFA's own clock leaves out the steps of under half a second that UTC took before 1972.
    zero, day, _ = erfa.ufunc.cal2jd(*today)
    tomorrow = erfa.ufunc.jd2cal(zero, day + 1)[:3]
    first, noon, last = (
        erfa.ufunc.dat(*date, part)[0] for date, part in ((today, 0), (today, 0.5), (tomorrow, 0))
    )
    tick = 10**decimals
    length = DAY + (last - (2 * noon - first))
    ticks = np.floor(fraction * length * tick + 0.5).astype(np.int64)
    over = ticks >= np.round(length * tick, 3)
    ticks[over] = 0
    minutes = np.minimum(ticks // (60 * tick), 1439)
    whole, parts = np.divmod(ticks - minutes * (60 * tick), tick)
    starts = np.datetime64("1858-11-17T00:00") + ((day.astype(int) + over) * 1440 + minutes)
    form = f"{{}}:{{:02d}}.{{:0{decimals}d}}" if decimals else "{}:{:02d}"
    fields = np.datetime_as_string(starts).tolist(), whole.tolist(), parts.tolist()
    return list(map(form.format, *fields))


def sidereal_time(ut1: Scalar) -> Scalar:
    """Greenwich mean sidereal time (radians, IAU 1982) at `ut1` seconds since J2000.0 UT1."""
    centuries = ut1 / CENTURY
    drift = centuries * (8640184.812866 + centuries * (0.093104 - 6.2e-6 * centuries))
    return (67310.54841 + ut1 % DAY + drift) % DAY * (2 * jnp.pi / DAY)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, np.timedelta64)


def _is_whole_date(value: Any) -> bool:
    return _is_integer(value) and 0 < value < 1e14 and bool(_WHOLE_DATE.fullmatch(str(value)))


def _mistaken_for(date: Any) -> str | None:
    """The other kind of date that a plain, round number appears to be, or None.

    Seconds that come from a UTC date are not round, since TT is ahead by a time that ends in .184.
    """
    integer = _is_integer(date)
    if not (integer or type(date) is float) or not 0 < date < 1e14 or round(date, 2) != date:
        return None
    for kind, (low, high, _) in _DAY_NUMBERS.items():
        if low <= date <= high:
            return f"a {kind}"
    digits = str(int(date))
    may_have_a_fraction = len(digits) in (4, 8)  # of a year, or of a day
    if (date % 1 == 0 or may_have_a_fraction) and (
        _WHOLE_DATE.fullmatch(digits) or _OTHER_DIGITS.fullmatch(digits)
    ):
        return "a calendar date"
    if (integer or date % 60 == 0) and any(_UNIX[0] <= date / k < _UNIX[1] for k in (1, 1000)):
        return "a Unix time"
    return None


def _mistaken_date_error(number: Any, kind: str) -> ValueError:
    meant = ""
    if number < _LAST:
        meant = f' If you do mean those seconds, give "{iso_dates(np.array([number]), 3)[0]}".'
    return ValueError(
        f"date is {number}, which looks like {kind}, but a number is TT seconds since J2000.0. "
        f'Give the date as text, as in "2026-10-07" or "2026-10-07T12:30" (UTC).{meant}'
    )


def _warn_of_day_number(t: Scalar, kind: str) -> None:
    low, high, zero = _DAY_NUMBERS[kind]
    if not isinstance(t, np.ndarray | np.float64) or not t.size or not low <= t.item(0) <= high:
        return
    if low <= t.min() and t.max() <= high:
        warnings.warn(
            f"The date {t.item(0)} looks like a {kind}, and is taken as seconds since J2000.0, "
            f"in January 2000. For a {kind} in TT, give (date - {zero}) * 86400.",
            stacklevel=4,
        )


def _is_astropy_time(value: Any) -> bool:
    return "astropy.time" in sys.modules and isinstance(value, sys.modules["astropy.time"].Time)


def _holds_dates(value: Any) -> bool:
    if isinstance(value, list | tuple):
        dates = str | dt.date | np.datetime64
        return any(isinstance(item, dates) or _is_astropy_time(item) for item in value)
    kind = getattr(getattr(value, "dtype", None), "kind", "f")
    return kind in "MUO" and value.ndim > 0


def _minute_of(match: re.Match[str]) -> dt.datetime:
    """The UTC minute. The seconds stay apart, since `datetime` cannot hold a leap second."""
    if match["compact"]:
        day = dt.date.fromisoformat(match["compact"].upper())
    elif match["ordinal"]:
        day = dt.date(int(match["year"]), 1, 1) + dt.timedelta(int(match["ordinal"]) - 1)
        if day.year != int(match["year"]):
            raise ValueError("that year has no such day")
    else:
        day = dt.date(*map(int, match.group("year", "month", "day")))
    hour, minute, hours, minutes = (
        int(digits or 0) for digits in match.group("hour", "minute", "hours", "minutes")
    )
    behind = match["sign"] == "-"
    if minutes > 59 or 60 * hours + minutes > 60 * (12 if behind else 14):
        raise ValueError("no zone has that offset")
    if behind and not match["hour"]:
        raise ValueError("its last part could be a time or a zone")
    zone = dt.timedelta(hours=hours, minutes=minutes)
    return dt.datetime.combine(day, dt.time(hour, minute)) + (zone if behind else -zone)


def _parse(text: str) -> float:
    advice = "Write it year first, as in 2026-10-07 or 2026-10-07T12:30:00 (UTC)."
    if (match := _DATE.fullmatch(text.strip())) is None:
        raise ValueError(f"date {text!r:.80} is not a date. {advice}")
    try:
        utc = _minute_of(match)
        second = match["second"] or "0"
    except (ValueError, OverflowError) as error:
        raise ValueError(f"date {text!r} is not a date ({error}). {advice}") from None
    # The bare ufuncs return a code where pyerfa would warn of years past its leap-second table.
    *julian, fault = erfa.ufunc.dtf2d("UTC", *utc.timetuple()[:5], float(second.replace(",", ".")))
    if fault not in (0, 1):
        raise ValueError(f"date {text!r} is not a date (that minute has no such second). {advice}")
    whole, fraction, _ = erfa.ufunc.taitt(*erfa.ufunc.utctai(*julian)[:2])
    t = float((whole - J2000) * DAY + fraction * DAY)
    # A date given as text is never mistaken, so its seconds must not look mistaken when passed on.
    return math.nextafter(t, math.inf) if _mistaken_for(t) else t
