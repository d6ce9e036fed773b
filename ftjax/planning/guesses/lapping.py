"""Routes that pass the Moon, lap the Earth for weeks, and then meet the Moon again more slowly.

The flyby throws the ship out, or turns its plane, for free. On the laps the Sun's tide, and a small
burn at apogee, take away the speed that the capture would have to.
"""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.status import Status
from ftjax.core.vectors import dot, norm, unit
from ftjax.forces.model import Floors
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.fan import (
    Assisted,
    Periapses,
    Reach,
    earth_ends,
    fall_to,
    fly_fan,
    launches_from,
    passing,
)
from ftjax.planning.guesses.flyby_legs import (
    SAVED,
    SHORTEST,
    STEP,
    earth_legs,
    flybys_between,
    with_useful_burns,
)
from ftjax.planning.guesses.long_coasts import LONGEST, cheapest_ballistic, coast_from_the_moon
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

_SHORTEST_LAP, _STEPS = 20 * DAY, 200
_TRIALS_A_DAY = 150
_AWAY = 0.3  # of the time for laps, before which a return is a part of leaving the Moon
_SPHERE = 60_000.0  # km from the Moon
_REACH = Reach(burns=(0.003, 0.3), energies=(-0.095, 0.25))
_AIM = 1e-6  # km/s for each km by which a burn at apogee must move the flyby


class Lapping(Assisted):
    """A fan of flights from the end at the Moon, each joined to a flyby where it comes back."""

    tries, allowance, flyby = 8, 0.1, True

    def fits(self, request: Request) -> bool:
        has_time = request.limits.max_flight > _SHORTEST_LAP + 2 * SHORTEST
        return earth_ends(request) == 1 and has_time and request.max_impulses > 1

    def propose(self, request: Request) -> Iterator[Routes]:
        earliest, latest, max_flight, arrive_by = request.limits
        sense = 1 if request.origin.body == "earth" else -1
        longest = min(max_flight, LONGEST)
        far, start, stop = request.origin, earliest, latest
        passing_dates = earliest + _SHORTEST_LAP, min(latest + longest, arrive_by) - SHORTEST
        if sense > 0:
            far, start = request.target, earliest + SHORTEST + _SHORTEST_LAP
            stop = min(latest + longest, arrive_by)
            passing_dates = earliest + SHORTEST, latest + 3 * SHORTEST
        if stop < start or not (dates := np.arange(*passing_dates, STEP)).size:
            return
        legs = earth_legs(request, dates, sense, 3 * SHORTEST)
        gm = far.gm("moon")

        def trial(x: np.ndarray) -> tuple[np.ndarray, Routes]:
            launches = launches_from(far, start + x[:, 0] * (stop - start), x[:, 1:], sense, _REACH)
            t = launches.t[:, 0]
            least, most = (sense * (t - dates[[-1, 0], None]))[::sense]
            most = np.minimum(most, longest - SHORTEST)
            least = np.maximum(least, _AWAY * most).clip(min=0.5 * _SHORTEST_LAP)
            rows, t, r, v = _back_at_the_moon(far, launches, -sense, least, most)
            launches = launches[rows]
            excess = _asymptote(gm, r, v, sense)
            date = np.rint((t - dates[0]) / STEP).astype(int).clip(0, dates.size - 1)
            flybys = flybys_between(request, *(legs.excess[date], excess[:, None])[::sense])
            cost = legs.cost[date] + flybys.cost + _AIM * norm(flybys.r - r[:, None])
            in_time = sense * (launches.t - legs.t[date]) < max_flight + SAVED
            in_time &= np.abs(t - dates[date])[:, None] < STEP
            cost = np.where(np.isfinite(cost) & in_time, cost, np.inf)
            best = np.arange(rows.size), cost.argmin(axis=1)
            first, last = (legs.routes[legs.at[date, best[1]]], launches)[::sense]
            flyby = passing(dates[date], *(field[best] for field in flybys[:3]))
            routes = first.then(flyby).then(last)
            return rows, routes.replace(cost=cost[best] + launches.cost)

        routes = cheapest_ballistic(request, trial, stop - start, _TRIALS_A_DAY)
        if len(routes):
            apogee = 2 + sense
            routes = _with_apogee_burns(far, routes, apogee, sense)
            yield with_useful_burns(request, routes, [apogee])


def _back_at_the_moon(
    far: Endpoint, launches: Routes, sense: int, least: np.ndarray, most: np.ndarray
) -> Periapses:
    """The perilunes of those that are away after the `least` seconds, and back by the `most`."""
    t = launches.t[:, 0]
    start = t, launches.r[:, 0], (launches.after if sense > 0 else launches.before)[:, 0]
    away = fly_fan(far, start, sense * least, Floors(), _STEPS)
    t = t + away.elapsed
    r, v = np.subtract((away.r, away.v), far.moon(t))
    gone = np.flatnonzero((away.status == Status.OK) & (norm(r) > _SPHERE) & (least < most))
    onward = Routes.of(t[gone, None], r[gone, None], v[gone, None], v[gone, None], True)
    found = fall_to(far, onward, sense * (most - least)[gone], "moon", _SPHERE, _STEPS)
    return found._replace(rows=gone[found.rows])


def _asymptote(gm: float, r: np.ndarray, v: np.ndarray, sense: int) -> np.ndarray:
    """The excess velocity after each perilune, or if the `sense` is −1 before it."""
    cos = -1 / (dot(v, v) * norm(r) / gm - 1)[:, None]
    speed = np.sqrt(dot(v, v) - 2 * gm / norm(r))[:, None]
    return speed * (sense * cos * unit(r) + np.sqrt(1 - cos**2) * unit(v))


def _with_apogee_burns(far: Endpoint, routes: Routes, k: int, sense: int) -> Routes:
    """`routes` with an empty impulse `k` at the highest point of their laps."""
    routes = routes.impulses(np.insert(np.arange(4), k, k))
    for row in range(len(routes)):
        times, r, v = coast_from_the_moon(far, routes, row, sense, routes.flyby[row, 0])
        top = 2 + np.nan_to_num(norm(r))[2:].argmax()
        routes.t[row, k], routes.r[row, k], routes.lunar[row, k] = times[top], r[top], False
        routes.before[row, k] = routes.after[row, k] = v[top]
    return routes
