"""Stops that part a spiral between the Earth and the Moon, and each leg's share of the time.

Hundreds of low revolutions make a passage by the Moon too sensitive to solve together with them.
So the ship changes over in a high orbit.
"""

import itertools

import numpy as np

from ftjax.core.constants import DAY
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import endpoint_of
from ftjax.places.orbits.orbit import Orbit
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.passage import by_the_moon, spiral_dv

PASSAGE = 12 * DAY  # as a rule

_HIGH = {"earth": 50_000.0, "moon": 16_000.0}  # km from the centre
_LOW = {"earth": 30_000.0, "moon": 13_500.0}  # the semi-major axis under which one helps


def staged(journey: Journey, body: str) -> Journey:
    """`journey`, with a high orbit of `body` between each low one and the other body."""
    stops, stays = [journey.stops[0]], [journey.stays[0]]
    for ends, stay in zip(itertools.pairwise(journey.stops), journey.stays[1:], strict=True):
        low = [end for end in ends if end.body == body and end.radius < _LOW[body]]
        if low and _changes_body(ends, journey.date):
            stops.append(_above(low[0], body, journey.date))
            stays.append(0.0)
        stops.append(ends[1])
        stays.append(stay)
    return journey._replace(stops=tuple(stops), stays=tuple(stays), flybys=(None,) * len(stops[1:]))


def rough_dv(ends: tuple[Endpoint, Endpoint], t: float) -> float:
    """km/s of a spiral between two places near the time `t`."""
    own, other = sorted(ends, key=lambda end: by_the_moon(end, t))
    if _changes_body(ends, t):
        return float(spiral_dv(own, t, *other.moon(np.array(t))))
    body = own.body or "earth"
    return float(spiral_dv(own, t, *other.states(np.clip(t, *other.span), body), body))


def rough_times(journey: Journey) -> tuple[np.ndarray, np.ndarray]:
    """Each leg's seconds of thrust, and of passage."""
    legs = list(itertools.pairwise(journey.stops))
    ship = journey.ship
    spent = np.cumsum([0.0, *(rough_dv(ends, journey.date) for ends in legs)]) / ship.exhaust_speed
    passages = [PASSAGE * _changes_body(ends, journey.date) for ends in legs]
    return -np.diff(journey.mass * np.exp(-spent)) / ship.mass_flow, np.array(passages)


def share_of_time(journey: Journey) -> float:
    """The first leg's share of any time limit, which is about its share of the work."""
    if len(journey.stops) == 2 or not journey.timed or journey.options.goal.objective == "time":
        return 1.0
    seconds = np.add(*rough_times(journey))
    seconds = np.nan_to_num(seconds) + 1e-3 * np.nansum(seconds) + 1.0
    return seconds[0] / seconds.sum()


def _changes_body(ends: tuple[Endpoint, Endpoint], t: float) -> bool:
    return by_the_moon(ends[0], t) != by_the_moon(ends[1], t)


def _above(low: Endpoint, body: str, t: float) -> Endpoint:
    """A circle in the plane of `low`. About the Earth it may turn, since J2 moves that plane."""
    path = low.orbit(np.clip(t, *low.span))
    free = ("nu",) if body == "moon" else ("i", "raan", "nu")
    high = Orbit(_HIGH[body], i=float(path.i), raan=float(path.raan), epoch=t, body=body, free=free)
    return endpoint_of(high, low.model, low.world, t)
