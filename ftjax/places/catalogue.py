"""The named stations."""

import math

from ftjax.core.constants import DAY, EARTH_RADIUS, MOON_RADIUS
from ftjax.core.inputs import as_choice
from ftjax.core.time import sidereal_time
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.periodic.pattern import DRO, NRHO
from ftjax.places.periodic.station import PeriodicStation
from ftjax.places.station import EPOCH, L1, Station

_EPOCH_UT1 = 9769.5 * DAY  # taken as UTC
# The equinox of date is 0.34° from J2000's, so this is over 75.34° E.
_GEO_PHASE = sidereal_time(_EPOCH_UT1) + math.radians(75)


def _circle(radius: float, *angles: float, body: str = "earth") -> Orbit:
    i, raan, latitude = map(math.radians, angles)
    return Orbit(radius, 0.0, i, raan, 0.0, latitude, epoch=EPOCH, body=body)


STATIONS: dict[str, Station | PeriodicStation] = {
    "leo": _circle(EARTH_RADIUS + 420, 51.6, 210, 0),
    "polar": _circle(EARTH_RADIUS + 800, 98, 210, 90),
    "geo": Orbit(42164.17, nu=_GEO_PHASE, epoch=EPOCH, drifts=False),
    "l1": L1(),
    "llo": _circle(MOON_RADIUS + 100, 23.46, 0, 0, body="moon"),
    "nrho": PeriodicStation(NRHO),
    "dro": PeriodicStation(DRO),
}


def station(name: str) -> Station | PeriodicStation:
    """The station "leo", "polar", "geo", "l1", "llo", "nrho" or "dro", in any letter case."""
    return STATIONS[as_choice("station", name, STATIONS)]
