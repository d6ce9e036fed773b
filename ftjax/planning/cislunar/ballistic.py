"""Ballistic routes: far out, the Sun's tide lifts the perigee to the Moon, which then captures."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.flight.sampling import coast_through
from ftjax.places.free_orbit import FreeOrbitEndpoint
from ftjax.places.sites import ROUGH, Endpoint
from ftjax.planning.cislunar.earth_legs import earth_end
from ftjax.planning.cislunar.fan import Breeding, Reach, bred, fall_to, launched, launches_from
from ftjax.planning.cislunar.halves import Half
from ftjax.planning.guess import SHORTEST_BALLISTIC, SUNS_REACH
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.twobody.conics import time_to

_LONGEST, _STEPS = 180 * DAY, 260
_SPHERE, _FARTHEST = 120_000.0, 1_500_000.0  # km from the Earth
# At these energies a ship leaves a lunar orbit slowly, past L1 or L2.
_REACH = Reach(burns=(0.003, 0.2), energies=(-0.095, -0.04))
_SWING = 0.4  # km/s for each radian by which the apse line misses the parking orbit's plane
_LATE = 0.004 / DAY  # km/s for each second outside the limits
_TRIALS_A_DAY = 250


def ballistic(request: Request, sense: int, advance: Callable[[float], None]) -> Iterator[Impulses]:
    """Routes to an end at the Moon, or from it if the `sense` is −1, with a burn at apogee."""
    earliest, latest, max_flight, arrive_by = request.limits
    site, parking = (request.target, request.origin)[sense < 0], earth_end(request, sense)
    start, stop, longest = earliest, latest, min(max_flight, _LONGEST)
    if sense > 0:
        start, stop = (
            earliest + min(1.4 * SHORTEST_BALLISTIC, longest),
            min(latest + longest, arrive_by),
        )
    if stop < start:
        return
    windows = np.isfinite(request.slot)

    def trial(x: np.ndarray) -> tuple[Any, ...]:
        launches = launches_from(site, start + x[:, 0] * (stop - start), x[:, 1:], sense, _REACH)
        t = launches.t[:, 0]
        flight = np.minimum(longest, t - earliest if sense > 0 else arrive_by - t) + 3 * DAY
        rows, t, r, v = fall_to(site, launches, -sense * flight, "earth", _SPHERE, _STEPS)
        launches, gm = launches.take(rows), site.gm("earth")
        apogee = 2 / (2 / norm(r) - dot(v, v) / gm)
        apogee = np.where(apogee < 0, _FARTHEST, apogee.clip(max=_FARTHEST))
        parked, swing = _parked(parking, t, r, v, sense)
        leaving = (parked.after if sense > 0 else parked.before)[:, 0]
        twist = cross(parked.r[:, 0], leaving) - cross(r, v)
        cost = launches.cost + norm(twist) / apogee + _SWING * swing
        cost += parked.cost * (sense > 0 or not request.target.passive)
        depart, arrive = (t, launches.t[:, 0])[::sense]
        over = [
            earliest - depart,
            depart - latest,
            arrive - depart - max_flight,
            arrive - arrive_by,
        ]
        cost += _LATE * np.maximum(over, 0.0).sum(axis=0)
        cost = np.where(
            (apogee > SUNS_REACH) & (arrive - depart > SHORTEST_BALLISTIC), cost, np.inf
        )
        kind = 1000 * ((depart - earliest) // (3 * DAY)) + (arrive - earliest) // (5 * DAY)
        kind = (depart - earliest) // DAY if windows else kind
        return rows, cost, kind, (parked, launches, twist, cost)

    days = (stop - start) / DAY
    spread = np.array([0.3 / max(days, 1.0), 0.02, 0.02, 0.02])
    breeding = Breeding(int(_TRIALS_A_DAY * max(days, 60)), 6, 24, 100, spread)
    parked, launches, twists, costs = bred(trial, breeding, advance)
    for k, cost in enumerate(costs[: None if windows else breeding.parents]):
        yield _route(site, parked.take(k), launches.take(k), twists[k], cost, sense)


def _parked(
    parking: Endpoint, t: np.ndarray, r: np.ndarray, v: np.ndarray, sense: int
) -> tuple[Half, np.ndarray]:
    """The burns in `parking` that come nearest to these perigees, and the radians of each miss."""
    if isinstance(parking, FreeOrbitEndpoint):
        own_r, own_v = parking.facing(t, -r, cross(r, v))
    else:
        own_r, own_v = parking.states(t)
    gm, momentum = parking.gm("earth"), cross(own_r, own_v)
    pole, eccentricity = unit(momentum), cross(own_v, momentum) / gm - unit(own_r)
    swing = dot(unit(r), pole)
    line = unit(unit(r) - swing[:, None] * pole)
    radius = dot(momentum, momentum) / (gm * (1 + dot(eccentricity, line)))
    slow = gm / norm(momentum)[:, None] * cross(pole, eccentricity + line)
    fast = np.sqrt(dot(v, v) + 2 * gm * (1 / radius - 1 / norm(r)))[:, None] * cross(pole, line)
    half = launched(t, radius[:, None] * line, slow, fast - slow, -sense)
    return half._replace(lunar=~half.lunar, phase_offset=time_to(gm, own_r, own_v, line)), abs(
        swing
    )


def _route(
    site: Endpoint, parked: Half, launch: Half, twist: np.ndarray, cost: float, sense: int
) -> Impulses:
    """The route whose angular momentum differs by `twist` on the Earth's side of its apogee."""
    t, (moon_r, moon_v) = launch.t[0], site.moon(launch.t[0])
    v = (launch.before if sense > 0 else launch.after)[0]
    times, start = np.linspace(t, parked.t[0], 60), (t, launch.r[0] + moon_r, v + moon_v)
    world = site.world.without_fields()
    r, v = coast_through(world, (*start, DEFAULT_SHIP.full_mass), times[:-2], ROUGH)
    k = np.nan_to_num(norm(r)).argmax()
    nearer = v[k] + cross(twist, r[k]) / dot(r[k], r[k])
    apogee = times[k], r[k], *(nearer, v[k])[::sense], False
    rows = [[each[0] for each in parked[:5]], apogee, [each[0] for each in launch[:5]]][::sense]
    offsets = np.array([parked.phase_offset, launch.phase_offset])[::sense]
    return Impulses._make([*map(np.array, zip(*rows, strict=True)), offsets, cost, None])
