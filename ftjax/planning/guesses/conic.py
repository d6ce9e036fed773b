"""About one body: two or three impulses anywhere, with any number of revolutions between them."""

import math
from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import BODIES
from ftjax.core.table import group_minimum
from ftjax.core.vectors import NORTH, cross, norm, rotate, unit
from ftjax.impulsive.three_impulse import ConicRoute
from ftjax.planning.costs import BURN, SPLIT
from ftjax.planning.guesses.conic_search.free_ends import with_ends_chosen, with_phases_for
from ftjax.planning.guesses.conic_search.perturbations import precessions, tide
from ftjax.planning.guesses.conic_search.pool import Pool
from ftjax.planning.guesses.conic_search.search import (
    SOUND,
    between_ellipses,
    between_paths,
    shapes_for_free_phase,
)
from ftjax.planning.guesses.convex import Convex
from ftjax.planning.guesses.family import RouteFamily, ellipse_body
from ftjax.planning.guesses.injection import parking_ends
from ftjax.planning.guesses.translunar.search import Translunar
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

_REVOLUTIONS = 30  # of a coast, over which conics are still good guesses
_MENDABLE = 4.0  # in place of `SOUND`, for a thorough search
_TIDAL = 0.02  # of the central pull: with such a tide, the date matters more than the phase
_VANISHED = 0.004  # of the Δv
_ROUGH = 0.1  # of a cost, off the ellipses. There the primer vector judges a third burn better.


class Conics(RouteFamily):
    """On conics a slower drift is always the cheaper, but in truth the tides turn its plane. So
    each threefold count of revolutions is a kind of its own, unless the convex family has them."""

    tolerance = 0.004

    def fits(self, request: Request) -> bool:
        return any(_bodies(request))

    def propose(self, request: Request) -> Iterator[Routes]:
        fitting = request.limits.max_flight / min(request.origin.period, request.target.period)
        laps = ellipse_body(request) and fitting > _REVOLUTIONS and not Convex().fits(request)
        for kind in range(1 + math.ceil(math.log(fitting / _REVOLUTIONS, 3)) if laps else 1):
            limited = request.replace(max_revolutions=_REVOLUTIONS * 3**kind)
            for body in _bodies(request):
                for fixed, planned in _with_ends_fixed(limited, body):
                    on_ellipses = ellipse_body(fixed) == body
                    pool = (
                        between_ellipses(fixed, body, planned)
                        if on_ellipses
                        else between_paths(fixed, body)
                    )
                    routes = _as_routes(fixed, body, pool)
                    yield routes.replace(kind=routes.kind + kind)

    def spacing(self, request: Request) -> tuple[float, float]:
        wait, flight = super().spacing(request)
        # About the Moon the Earth's tide tells equal routes apart, so their dates are spread.
        span = (request.limits.latest - request.limits.earliest) * (ellipse_body(request) == "moon")
        return max(wait, span / (2 * self.tries)), flight


def _bodies(request: Request) -> Iterator[str]:
    crosses = Translunar().fits(request)
    for body in BODIES:
        visited = request.origin.visits(body) and request.target.visits(body)
        if ellipse_body(request) == body or (
            visited and (request.thorough or not (crosses or any(parking_ends(request))))
        ):
            yield body


def _with_ends_fixed(request: Request, body: str) -> Iterator[tuple[Request, Pool | None]]:
    """Requests with no free element, each with a good choice of them. The solver refines that.

    With each comes any route for which its phases were chosen.
    """
    if not (request.origin.free_elements or request.target.free_elements):
        yield request, None
        return
    earliest, latest = request.limits.earliest, request.limits.latest
    for start in np.arange(earliest, max(latest, earliest + 1), min(request.slot, 1e12)):
        part = request.within(earliest=start, latest=min(start + request.slot, latest)).replace(
            slot=np.inf
        )
        fixed = with_ends_chosen(part, body)
        if (part.origin.free_phase or part.target.free_phase) and ellipse_body(fixed) == body:
            for shape in shapes_for_free_phase(part, fixed, body):
                yield with_phases_for(part, shape.route), shape
        else:
            yield fixed, None


def _as_routes(request: Request, body: str, pool: Pool) -> Routes:
    """The routes with two impulses, and those with a third that pays.

    A thorough search keeps every third impulse, and routes that break a condition by much.
    """
    route = pool.take(
        pool.cost < (_MENDABLE if request.thorough else SOUND) * pool.route.dv + 1e-6
    ).route
    r, before, after = _precessed(request, body, route)
    sizes = norm(after - before)
    needless = sizes < _VANISHED * route.dv[:, None]
    needless[:, 0] &= route.t[:, 1] <= request.limits.latest + 1e-3 * route.flight
    needless |= sizes == 0
    two = needless.any(axis=1)
    least = np.where(needless, sizes, np.inf).argmin(axis=1)
    three = (request.thorough | _pays(request, body, route, two)) & (request.max_impulses > 2)
    offsets = np.where(_slides(request, body, route.t[:, 1], r[:, 1]), 0.0, np.nan)[:, None]
    routes = Routes.of(route.t, r, before, after, body == "moon", route.cost, offsets)
    routes = routes.keeping(~two[:, None] | (np.arange(3) != least[:, None]))[two | three]
    # A greater loss than this would be cut by splitting the burn.
    loss = np.minimum(routes.flown_in(request).losses.sum(axis=1), SPLIT * routes.cost)
    return routes.replace(cost=routes.cost + loss)


def _precessed(request: Request, body: str, route: ConicRoute) -> list[np.ndarray]:
    """Each impulse's place, and the velocities before and after it, as J2 has turned them."""
    vectors = [field.reshape(-1, 3, 3) for field in (route.r, route.before, route.after)]
    turns = precessions(request, body, route, np.diff(route.t))
    if not turns.any():
        return vectors
    node, ahead = np.moveaxis(np.pad(turns.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))), -1, 0)
    pole = unit(cross(vectors[0], vectors[2]))
    return [rotate(rotate(field, pole, ahead), NORTH, node) for field in vectors]


def _pays(request: Request, body: str, route: ConicRoute, two: np.ndarray) -> np.ndarray:
    """Whether each route beats those of `two` impulses in its slot of time, by a burn's price."""
    slots = (np.maximum(route.t[:, 0] - request.limits.earliest, 0.0) // request.slot).astype(int)
    to_beat = group_minimum(slots[two], route.cost[two], slots.max(initial=0) + 1)
    return route.cost * (1 + (BURN if ellipse_body(request) == body else _ROUGH)) < to_beat[slots]


def _slides(request: Request, body: str, t: np.ndarray, r: np.ndarray) -> np.ndarray:
    """Whether the solver should relax the ends' phases, to find a date for the tide at `r`."""
    origin, wait = request.origin, request.limits.latest - request.limits.earliest
    if origin.model.moon and wait > 10 * max(origin.period, request.target.period):
        return tide(request, body, t, r) > _TIDAL
    return np.zeros(t.size, bool)
