"""A sun-synchronous orbit: a circle whose node J2 turns with the mean Sun."""

import contextlib
import datetime as dt
from collections.abc import Iterable
from typing import Any

import numpy as np

from ftjax.core.constants import EARTH_OBLATENESS, EARTH_RADIUS, SIDEREAL_YEAR
from ftjax.core.inputs import arrays_for, as_flag, as_number, as_record, is_traced
from ftjax.core.time import Date, to_seconds
from ftjax.core.types import Scalar
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.places.orbits.orbit import Orbit
from ftjax.twobody.brouwer import secular_rates

_MEAN_SUN = np.radians(280.460)  # its right ascension at J2000.0


def sun_synchronous(
    altitude: Scalar,
    local_time: str | dt.time | Scalar,
    *,
    epoch: Date,
    descending: bool = False,
    nu: Scalar = 0.0,
    free: Iterable[str] | str = (),
    model: Model = DEFAULT_MODEL,
) -> Orbit:
    """The mean circle `altitude` km up that crosses the equator at one mean solar `local_time`.

    Args:
        local_time: That of the ascending node, or of the `descending` one: text as in "10:30", a
            `datetime.time`, or hours after midnight.
        nu: Radians from the ascending node at the `epoch`.
        free: "nu", to leave the phase to the planner.
    """
    if not as_record("model", model, Model).j2:
        raise ValueError("model has no J2, so no orbit is sun-synchronous in it. Set j2=True.")
    a = EARTH_RADIUS + as_number("altitude", altitude, "km", least="zero")
    t = to_seconds(epoch)
    xp = arrays_for((a, model.gm_earth))
    fastest = secular_rates(EARTH_OBLATENESS, (model.gm_earth / a**3) ** 0.5, a, 0.0, -1.0)[1]
    cos_i = -2 * np.pi / SIDEREAL_YEAR / fastest
    if not is_traced(cos_i) and np.any(cos_i < -1):
        highest = np.min(a * (-cos_i) ** (-2 / 7)) - EARTH_RADIUS
        raise ValueError(
            f"altitude is {np.max(a) - EARTH_RADIUS:,.0f} km, and no circle is sun-synchronous "
            f"above {highest:,.0f} km. Give a lower one, in km."
        )
    from_noon = (_hours(local_time) - 12) / 24 + 0.5 * as_flag("descending", descending)
    raan = (_MEAN_SUN + 2 * np.pi * (t / SIDEREAL_YEAR + from_noon)) % (2 * np.pi)
    return Orbit(a, 0.0, xp.arccos(cos_i), raan, 0.0, nu, epoch=t, free=free)


def _time_of_day(hour: str, minute: str, second: str = "0") -> dt.time:
    return dt.time(int(hour), int(minute), int(second))


def _hours(local_time: Any) -> Scalar:
    given = local_time
    if isinstance(given, str):
        with contextlib.suppress(ValueError):
            given = _time_of_day(*given.split(":", 2)) if ":" in given else float(given)
    if isinstance(given, dt.time):
        return given.hour + given.minute / 60 + given.second / 3600
    if not isinstance(given, str):
        hours = as_number("local_time", given, "h")
        if is_traced(hours) or np.all((hours >= 0) & (hours <= 24)):
            return hours
    raise ValueError(f'local_time is {local_time!r:.80}. Give a time of day, as in "10:30".')
