"""From the search's pool of routes to the impulses that the solver starts from."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.vectors import NORTH, cross, norm, rotate, unit
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.strategies.conic_pool import Pool
from ftjax.planning.strategies.conic_route import Route
from ftjax.planning.strategies.perturbations import precessions, tide
from ftjax.planning.strategies.strategy import on_ellipses
from ftjax.planning.worth import BURN, SPLIT

_SOUND, _MENDABLE = 1.1, 4.0  # of a route's Δv: what it may cost with its faults mended
_TIDAL = 0.02  # of the central pull: with such a tide, the date matters more than the phase
_VANISHED = 0.004  # of the Δv
_ROUGH = 0.1  # of a cost, off the ellipses. There the primer vector judges a third burn better.
_WITHOUT = np.array([[1, 2], [0, 2], [0, 1]])


def as_impulses(request: Request, body: str, pool: Pool, lenient: bool) -> Iterator[Impulses]:
    """The routes with two impulses, and those with a third that pays.

    If it is `lenient`, it keeps routes that break a condition by much, for the solver to mend,
    and third impulses that do not pay.
    """
    route = pool.take(pool.cost < (_MENDABLE if lenient else _SOUND) * pool.route.dv + 1e-6).route
    r, before, after = _precessed(request, body, route)
    sizes = norm(after - before)
    needless = sizes < _VANISHED * route.dv[:, None]
    needless[:, 0] &= route.t[:, 1] <= request.limits.latest + 1e-3 * route.flight
    needless |= sizes == 0
    two, least = needless.any(axis=1), np.where(needless, sizes, np.inf).argmin(axis=1)
    three = ~two & (lenient | _pays(request, body, route, two)) & (request.max_impulses > 2)
    offsets = np.where(_slides(request, body, route.t[:, 1], r[:, 1])[:, None], [0, 0], np.nan)
    for rows, burns in ((two, _WITHOUT[least[two]]), (three, np.arange(3))):
        at = np.flatnonzero(rows)[:, None], burns
        t, lunar = route.t[at], np.full(route.t[at].shape, body == "moon")
        found = Impulses(t, r[at], before[at], after[at], lunar, offsets[rows], route.cost[rows])
        # A greater loss than this would be cut by splitting the burn.
        loss = np.minimum(found.losses(request).sum(axis=1), SPLIT * found.cost)
        yield found._replace(cost=found.cost + loss)


def _precessed(request: Request, body: str, route: Route) -> list[np.ndarray]:
    """Each impulse's place, and the velocities before and after it, as J2 has turned them."""
    vectors = [each.reshape(-1, 3, 3) for each in (route.r, route.before, route.after)]
    turns = precessions(request, body, route, np.diff(route.t))
    if not turns.any():
        return vectors
    node, ahead = np.moveaxis(np.pad(turns.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))), -1, 0)
    pole = unit(cross(vectors[0], vectors[2]))
    return [rotate(rotate(each, pole, ahead), NORTH, node) for each in vectors]


def _pays(request: Request, body: str, route: Route, two: np.ndarray) -> np.ndarray:
    """Whether each route beats those of `two` impulses in its slot of time, by a burn's worth."""
    waits = np.maximum(route.t[:, 0] - request.limits.earliest, 0.0)
    slots = (waits // request.slot).astype(int)
    to_beat = np.full(slots.max(initial=0) + 1, np.inf)
    np.minimum.at(to_beat, slots[two], route.cost[two])
    return route.cost * (1 + (BURN if on_ellipses(request, body) else _ROUGH)) < to_beat[slots]


def _slides(request: Request, body: str, t: np.ndarray, r: np.ndarray) -> np.ndarray:
    """Whether the solver should relax the ends' phases, to find a date for the tide at `r`."""
    origin, (earliest, latest, *_) = request.origin, request.limits
    if origin.model.moon and latest - earliest > 10 * max(origin.period, request.target.period):
        return tide(request, body, t, r) > _TIDAL
    return np.zeros(t.size, bool)
