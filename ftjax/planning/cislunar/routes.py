"""Which of the routes by the Moon and the Sun a request leaves room for, and the best of them."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from ftjax.core.constants import DAY, EARTH_RADIUS, MOON_DISTANCE
from ftjax.core.progress import progress_bar
from ftjax.places.sites import Endpoint
from ftjax.planning.cislunar.ballistic import ballistic
from ftjax.planning.cislunar.earth_legs import SHORTEST
from ftjax.planning.cislunar.fan import is_loose
from ftjax.planning.cislunar.flybys import beside_the_moon, between_earth_ends
from ftjax.planning.cislunar.meetings import SHORTEST_MEETING, between_lunar_ends
from ftjax.planning.guess import SHORTEST_BALLISTIC
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.strategies.injection import has_phase_to_spare
from ftjax.planning.strategies.to_entry import cut_short
from ftjax.planning.worth import worth

Search = Callable[..., Iterator[Impulses]]

_SLICE = 45 * DAY  # of departures that are searched at once
_WIDE = 15_000.0  # km: a lunar orbit this wide is worth a burn lower down first
_NEAREST_MOON = 0.85 * MOON_DISTANCE  # km that an apogee must reach
_SLIGHT = 0.03  # km/s, under which a fan is too coarse to find a saving
_APART = 0.9 * DAY  # in departure or in flight, of two routes that lead to different optima


def searches(request: Request, dearest: float) -> list[Search]:
    """Those that apply, and that might find a route for under `dearest` km/s."""
    ends, max_flight = (request.origin, request.target), request.limits.max_flight
    near_earth = [end.body == "earth" for end in ends]
    if not (request.origin.model.moon and request.origin.gm("moon") > 0):
        return []
    if not any(near_earth):
        room = max_flight > SHORTEST_MEETING and request.max_burns > 2 and dearest > _SLIGHT
        return [between_lunar_ends] if room and any(map(is_loose, ends)) else []
    if sum(_to_the_moon(end) for end in ends if end.body == "earth") > dearest:
        return []
    if all(near_earth):
        return [between_earth_ends] * bool(request.flyby or max_flight > 2.5 * SHORTEST)
    sense = 1 if near_earth[0] else -1
    (parking, far), found = ends[::sense], list[Search]()
    can_wait = parking.passive or has_phase_to_spare(request, parking, sense > 0)
    if far.model.sun and max_flight > 1.2 * SHORTEST_BALLISTIC and can_wait and not request.flyby:
        found += [_toward(ballistic, sense)] * (request.max_impulses > 1)
    if can_fly_by(*ends):
        found.append(_toward(beside_the_moon, sense))
    return found


@functools.cache
def _toward(search: Search, sense: int) -> Search:
    """`search`, outward or inward. It is always the same object, so a sweep can know it again."""
    return functools.partial(search, sense=sense)


def can_fly_by(*ends: Endpoint) -> bool:
    """Whether a leg between these has an Earth side, and room at the Moon for a flyby."""
    close = any(end.body == "moon" and end.radius < _WIDE for end in ends)
    return not close and any(end.body == "earth" for end in ends)


def routes_of(request: Request, search: Search) -> list[Impulses]:
    """What a `search` finds over all the request's departures, cheapest first."""
    return request.searched(_routes_of, search)


def _routes_of(request: Request, search: Search) -> list[Impulses]:
    earliest, latest, *_ = request.limits
    edges, routes = np.linspace(earliest, latest, 2 + int((latest - earliest) / _SLICE)), []
    with progress_bar("Searching", edges.size - 1) as advance:
        for start, stop in itertools.pairwise(edges):
            for route in search(request.within(earliest=start, latest=stop), advance=advance):
                route = cut_short(request, route) if request.target.passive else route
                cost = worth(route.cost, route.t.size, route.t[-1] - route.t[0])
                routes.append(route._replace(cost=cost))
    return sorted((each for each in routes if np.isfinite(each.dv)), key=lambda each: each.cost)


def with_aided(request: Request, direct: list[Impulses], margin: float) -> list[Impulses]:
    """The cheapest of each slot, of the `direct` routes and of those by the Moon and the Sun.

    Those that are dearer than the cheapest of all by over the share `margin` are left out.
    """
    least = min((route.cost for route in direct), default=np.inf)
    aided = [route for each in searches(request, least) for route in routes_of(request, each)]
    if not aided:
        return direct
    (earliest, latest, *_), best = request.limits, dict[float, Impulses]()
    routes = sorted(direct + aided, key=lambda each: each.cost)
    for route in routes:
        inside = earliest - 0.5 * request.slot < route.t[0] < latest + 0.5 * request.slot
        if inside and route.cost <= (1 + margin) * routes[0].cost:
            best.setdefault(
                (np.clip(route.t[0], earliest, latest) - earliest) // request.slot, route
            )
    return [best[slot] for slot in sorted(best)]


def distinct(routes: list[Impulses], count: int) -> list[Impulses]:
    """The first `count` of `routes` that are not near an earlier one."""
    kept: list[Impulses] = []
    for route in routes:
        if len(kept) < count and not any(_alike(route, each) for each in kept):
            kept.append(route)
    return kept


def _alike(one: Impulses, other: Impulses) -> bool:
    near = np.abs(one.t[[0, -1]] - other.t[[0, -1]]).max() < 2 * _APART
    if one.flybys is None or not near:
        return bool(near)
    return bool(one.flybys[0, 1:4] @ other.flybys[0, 1:4] > 0)


def _to_the_moon(end: Endpoint) -> float:
    """The least km/s between an Earth orbit and an apogee near the Moon."""
    if end.passive or not np.isfinite(end.period):
        return 0.0
    gm = end.gm("earth")
    low = max(end.radius * (1 - end.eccentricity), EARTH_RADIUS)  # a path may go straight up
    speeds = (np.sqrt(gm * (2 / low - 1 / a)) for a in (0.5 * (low + _NEAREST_MOON), end.radius))
    return max(float(np.subtract(*speeds)), 0.0)
