"""`Translunar`: the family of direct routes between an Earth orbit and a lunar one.

A route may have a second burn about the Earth, and about the Moon up to three, which turn its
plane at a high apolune. Random starts of each form descend on patched conics. The best of each
date and form go on, and are tried again with other burns at the Moon.
"""

import math
from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.table import least_of_each
from ftjax.impulsive.translunar import APOLUNE, CAPTURE, LOOP, LUNAR, MID_COURSE, ROUTE
from ftjax.planning.costs import BURN, COST_BOUND, SPLIT
from ftjax.planning.guesses.family import RouteFamily
from ftjax.planning.guesses.fan import passing
from ftjax.planning.guesses.translunar.crossing import CELL, Crossings, Outward, Refinement
from ftjax.planning.guesses.translunar.starts import children_of, random_starts
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.planning.sight import surcharges

# More starts take longer and miss fewer optima, which the tests of the laws would notice.
_STARTS, _EASY_STARTS = 96, 24  # of each form: as a rule, and between round orbits at any phase
_STARTS_A_ROUND = 48  # for each round of trying the best again
_ROUND = 0.01  # eccentricity, under which an orbit's symmetry leaves few optima
_LOOSE, _BRIEF, _FIRM = Refinement(6.0, 30), Refinement(12.0, 35), Refinement(18.0, 60)
_FLIGHT_CELL = 1.5 * DAY  # of flights to the Moon, or of loops about it, that are alike
_HOPELESS = 1.3  # of the least cost
_VANISHED = 0.003  # of the Δv
# What each form at the Moon must save over fewer burns. The rougher its estimate, the more.
_MARGINS = BURN * np.array([2, 2, 4, 12])
_WITH_A_LOOP = 2  # the kind of such a route. The others have 0 for two impulses, and else 1.
IN_RESERVE = 3  # the kind of one whose extra impulses pay only if a plainer route disappoints


class Translunar(RouteFamily):
    """Each time that the Moon crosses the Earth orbit's plane, each form has an optimum or two."""

    tries, allowance = 6, 0.02

    def fits(self, request: Request) -> bool:
        bodies = {request.origin.body, request.target.body}
        return bodies == {"earth", "moon"} and not request.target.terminal

    def propose(self, request: Request) -> Iterator[Routes]:
        outward, rng = Outward(request), np.random.default_rng(0)
        easy = max(end.eccentricity for end in outward.ends) < _ROUND and outward.at_any_phase
        count = (_EASY_STARTS if easy else _STARTS) * (1 + request.thorough)

        def best(starts: Crossings, descent: Refinement) -> Crossings:
            found = outward.descended(starts, descent)
            if request.goal.sighted and len(found):
                routes = _flown(outward, found, *_impulses(outward, found)).flown_in(request)
                found = found.replace(surcharge=surcharges(request, routes)[0])
            return _leaders(outward, _distinct(outward, found), count // 3)

        found = best(random_starts(outward, count, rng), _LOOSE)
        for _ in range(math.ceil(count / _STARTS_A_ROUND)):
            children = children_of(outward, _leaders(outward, found, count // 6), rng)
            found = best(Crossings.concatenate([found, children]), _BRIEF)
        # The second descent is between the orbits as they are on the dates that the first found.
        yield _as_routes(outward, best(best(found, _FIRM), _FIRM))

    def promise(self, routes: Routes) -> np.ndarray:
        doubt = self.allowance * (1 + (routes.kind == _WITH_A_LOOP))
        return routes.cost + np.where(routes.kind == IN_RESERVE, 0.0, -doubt)

    def spacing(self, request: Request) -> tuple[float, float]:
        limits = request.limits
        return min(CELL, (limits.latest - limits.earliest) / 4 + 1), min(
            limits.max_flight / 3, _FLIGHT_CELL
        )


def _distinct(outward: Outward, found: Crossings) -> Crossings:
    """The cheapest of each form for each cell of departures, of flights and of loops."""
    found = found[found.cost < min(_HOPELESS * found.cost.min(initial=np.inf), COST_BOUND)]
    depart = (
        (outward.sense * (found.t[:, ::2] - [outward.delay, 0.0])).min(axis=1).clip(*found.window.T)
    )
    cells = (depart - outward.request.limits.earliest) // outward.cell
    keys = np.column_stack([cells, (np.diff(found.t) // _FLIGHT_CELL).clip(0), found.form])
    return found[least_of_each(np.unique(keys, return_inverse=True, axis=0)[1].ravel(), found.cost)]


def _leaders(outward: Outward, found: Crossings, count: int) -> Crossings:
    """So many of the cheapest of each form, or in a search of windows each window's cheapest."""
    if np.isfinite(outward.request.slot):
        return found[least_of_each(found.window[:, 0] + 1j * found.form, found.cost)]
    order = np.argsort(found.cost)
    alike = (found.shots[order, None] == outward.forms).all(axis=2)
    return found[order[alike.cumsum(axis=0)[alike] <= count]]


def _impulses(outward: Outward, found: Crossings) -> tuple[Routes, np.ndarray]:
    """Routes with every impulse of any form, and in outward order those that each makes."""
    route = ROUTE.of_rows(found.route)
    r, before, after = map(found.vectors, ("r", "before", "after"))
    offsets = np.where(outward.relaxed, outward.sense * route.ahead, np.nan)
    routes = Routes.of(route.t, r, before, after, LUNAR, None, offsets)
    routes = routes.replace(cost=routes.cost + route.cost - route.dv)  # with no smoothing
    kept = _made(found, routes.sizes > _VANISHED * route.dv[:, None])
    return routes if outward.sense > 0 else routes.reversed(), kept


def _flown(outward: Outward, found: Crossings, routes: Routes, kept: np.ndarray) -> Routes:
    """`routes` with only the impulses that are `kept`, and any firing that comes before those."""
    if outward.watched and outward.watched.laps:
        turn = Routes.reversed if outward.sense < 0 else lambda own: own
        routes = turn(outward.watched.in_two(turn(routes), 1 - found.shots[:, 0]))
        kept = np.insert(kept, 0, True, axis=1)
    return routes.keeping(kept[:, :: outward.sense])


def _as_routes(outward: Outward, found: Crossings) -> Routes:
    """Those routes as they are flown. Windows keep only those whose impulses all pay."""
    request, sense = outward.request, outward.sense
    routes, kept = _impulses(outward, found)
    counts, lunar_shots = kept.sum(axis=1), found.shots[:, 1]

    near = np.abs(routes.t[:, 0] - routes.t[:, :1]) < 0.5 * outward.cell
    costs = routes.cost * found.surcharge
    as_cheap = costs < ((1 + _MARGINS[lunar_shots]) * costs)[:, None]
    pays = ~(near & as_cheap & (counts < counts[:, None])).any(axis=1)
    # A crossing of half a turn cannot change its plane to meet the true phases, but this burn can.
    fixed_planes = not any(end.free_plane for end in outward.ends)
    kept[:, MID_COURSE] = (
        (counts == 2) & (request.max_impulses > 2 + bool(outward.delay)) & fixed_planes
    )
    # A loop about the Moon is too sensitive to be flown in one piece with the approach.
    loops = (lunar_shots >= LOOP) & kept[:, CAPTURE]
    k = CAPTURE if sense > 0 else -1 - CAPTURE
    node = passing(routes.t[:, k], routes.r[:, k], routes.before[:, k], routes.after[:, k]).flyby
    kind = np.select([~pays, loops], [IN_RESERVE, _WITH_A_LOOP], counts > 2)
    routes = routes.replace(flyby=np.where(loops[:, None], node, np.nan), kind=kind)
    routes = _flown(outward, found, routes, kept)
    routes = routes.replace(cost=routes.cost + Translunar.allowance * ~pays)
    routes = routes[pays | np.isinf(request.slot)]
    # A greater loss than this would be cut by splitting the burn.
    losses = routes.flown_in(request).losses.sum(axis=1)
    return routes.replace(cost=routes.cost + np.minimum(losses, SPLIT * routes.cost))


def _made(found: Crossings, sizeable: np.ndarray) -> np.ndarray:
    """Which impulses each makes: those at its two orbits, and any `sizeable` one of its form."""
    earth_shots, lunar_shots = found.shots.T
    rows = np.arange(len(found))
    made = sizeable.copy()
    made[rows, 1 - earth_shots] = made[rows, np.where(lunar_shots, -1, CAPTURE)] = True
    made[:, APOLUNE] &= lunar_shots == LOOP
    return made
