"""Conic legs between an end near the Earth and a flyby of the Moon, and the flyby between two."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, HOUR, MOON_RADIUS
from ftjax.core.vectors import angle_between, cross, norm, rotate, unit
from ftjax.impulsive.injection import Ends, InjectionRules
from ftjax.places.endpoint import Endpoint
from ftjax.places.via import HIGHEST
from ftjax.planning.guesses.entry import cut_short, parking_for
from ftjax.planning.guesses.fan import UNPOWERED
from ftjax.planning.guesses.injection import costed, has_phase_to_spare
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

STEP = 4 * HOUR  # between the dates of a flyby
SHORTEST = 2.2 * DAY  # of a leg
SAVED = 0.2 * DAY  # by the Moon's pull, on each leg that conics time

_LONGEST, _LENGTHS = 11 * DAY, 10
_HEADROOM = 20.0  # km over the floor
_SLIGHT = 0.015  # km/s of a mid-course burn, which the solver can take out by the dates


class EarthLegs(NamedTuple):
    """For each date of a flyby, a row of indices `at` which its `routes` are. Each has its `cost`,
    its `excess` velocity at the Moon, and the time `t` at its end near the Earth."""

    routes: Routes
    at: np.ndarray
    cost: np.ndarray
    excess: np.ndarray
    t: np.ndarray


def earth_legs(request: Request, dates: np.ndarray, sense: int, longest: float) -> EarthLegs:
    """Those from the origin, or if the `sense` is −1 to the target, of at most so many seconds."""
    end = request.origin if sense > 0 else parking_for(request)
    limits = request.limits
    shortest = min(SHORTEST, 0.7 * longest)
    lengths = np.geomspace(shortest, min(longest, _LONGEST), _LENGTHS)
    tilts = _tilts(end)
    wanted = dates[:, None] - sense * lengths.repeat(tilts.size)
    t = (
        wanted.clip(limits.earliest, limits.latest)
        if sense > 0
        else wanted.clip(max=limits.arrive_by)
    )
    meets, tilt = np.broadcast_arrays(dates[:, None], np.tile(tilts, lengths.size))
    flight = sense * (meets - t)
    # Of the legs that a limit has cut to one length, the first will do.
    repeats = np.pad(np.diff(t, axis=1) == 0, ((0, 0), (1, 0))) & (tilts.size == 1)
    cells = (flight > 0.1 * shortest) & ~repeats
    cells.flat[0] = True  # never none. One with no time to fly has no cost.

    moon = end.moon(meets[cells])
    pole = rotate(unit(cross(*moon)), unit(moon[0]), tilt[cells])
    ends = Ends(flight[cells], *end.facing(t[cells], moon[0], pole), *moon)
    enters = sense < 0 and request.target.enters
    floor = 0.9 * end.radius if enters else request.floor_radius("earth")
    free = has_phase_to_spare(request, end, sense)
    rules = InjectionRules(end.gm("earth"), floor, free, request.max_impulses > 3)
    routes = costed(rules, ends, t[cells], sense, False)

    excess = -sense * (routes.after - routes.before)[:, -1 if sense > 0 else 0]
    cost = routes.cost - norm(excess) - enters * routes.sizes[:, -1]
    routes = routes.impulses(slice(2) if sense > 0 else slice(1, 3)).replace(cost=cost)
    at = cells.cumsum().reshape(cells.shape) - 1
    return EarthLegs(routes, at, np.where(cells, cost[at], np.inf), excess[at], t)


class Flybys(NamedTuple):
    """Flybys: each one's perilune `r`, its velocities `before` and `after` any burn there, and the
    `cost` of that burn and of any turn that the Moon cannot give."""

    r: np.ndarray
    before: np.ndarray
    after: np.ndarray
    cost: np.ndarray


def flybys_between(request: Request, coming: np.ndarray, going: np.ndarray) -> Flybys:
    """The flybys that turn each excess velocity into another. The two are broadcast."""
    gm = request.origin.gm("moon")
    speeds = np.broadcast_arrays(norm(coming), norm(going))
    turn = angle_between(coming, going)
    radius = gm / (speeds[0] * speeds[1]) * (1 / np.sin(0.5 * turn) - 1)
    radius = radius.clip(*perilunes(request))
    before, after = np.sqrt(np.square(speeds) + 2 * gm / radius)
    unmet = turn - np.arcsin(1 / (1 + radius * np.square(speeds) / gm)).sum(axis=0)
    along = unit(unit(coming) + unit(going))
    r = radius[..., None] * unit(unit(coming) - unit(going))
    cost = np.hypot(before - after, unmet * speeds[1])
    return Flybys(r, before[..., None] * along, after[..., None] * along, cost)


def perilunes(request: Request) -> tuple[float, float]:
    """The least and the greatest km of a flyby from the Moon's centre."""
    low, high = request.flyby.altitude if request.flyby else (0.0, HIGHEST)
    low = max(low, float(request.options.floors.moon) + _HEADROOM)
    return MOON_RADIUS + low, MOON_RADIUS + max(low, high)


def with_useful_burns(request: Request, routes: Routes, wanted: Sequence[int] = ()) -> Routes:
    """`routes` by a flyby, with only those burns on the way that are worth trying and allowed.

    Those that are `wanted` are worth trying however small they are.
    """
    routes = cut_short(request, routes)
    need = routes.sizes / np.where(routes.t == routes.flyby[:, :1], UNPOWERED, _SLIGHT)
    need[:, wanted] = need[:, wanted].clip(min=2.0)
    need[:, [0, -1]] = np.inf
    return routes.keeping(
        (need > 1) & ((-need).argsort(axis=1).argsort(axis=1) < request.max_impulses)
    )


def _tilts(end: Endpoint) -> np.ndarray:
    """Radians from the Moon's own plane, of the planes through the Moon that `end` should try."""
    if not end.free_plane:
        return np.zeros(1)
    return np.arange(8) * np.pi / 4 if "i" in end.free_elements else np.array([-0.5, 0.5]) * np.pi
