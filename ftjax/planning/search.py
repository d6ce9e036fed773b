"""The cheapest leg for one request."""

import dataclasses
import itertools
import math

import numpy as np

from ftjax.core.constants import BODIES
from ftjax.planning.bends import bend, in_short_burns
from ftjax.planning.cislunar.routes import Search, distinct, routes_of, searches
from ftjax.planning.drift import by_drift_orbit
from ftjax.planning.drift_orbit import DIRECT_REVOLUTIONS, cheapest_drift, without_drifting
from ftjax.planning.impulses import Impulses
from ftjax.planning.more_burns import with_missing_burns
from ftjax.planning.passes import split_routes
from ftjax.planning.refine import BINDS, Fit, first_fits, fit
from ftjax.planning.request import Request
from ftjax.planning.settle import settle
from ftjax.planning.shortlist import best_in_slots, in_slots, shortlist
from ftjax.planning.strategies.strategy import on_ellipses
from ftjax.planning.tasks import Task, together
from ftjax.planning.verify import Docked, finish
from ftjax.planning.worth import TIE
from ftjax.targeting.solve import Rivals

_SAME_TIME, _SAME_COST = 300.0, 5e-5  # seconds and km/s within which two optima are one
_FORESEEN, _DISAPPOINTING = 1.005, 1.05  # of a route's cost
_AIDED_TRIES, _ROUGHNESS = 6, 0.05  # routes, and the km/s by which their costs may be too high
_VARIED_MARGIN, _MOST_VARIED = 0.3, 72  # a share of the least cost, and a count of routes


def best_leg(request: Request) -> Task[Docked | None]:
    """The least Δv that docks: directly, or by way of the Moon or the Sun."""
    best = None if request.flyby else (yield from _unaided_leg(request))
    for search in searches(request, best.dv if best else np.inf):
        if best and request.options.hasty:
            break
        other = yield from _aided_leg(request, search, best.found.worth if best else np.inf)
        best = (
            other if other and not (best and best.found.worth < other.found.worth + TIE) else best
        )
    return best


def _aided_leg(request: Request, search: Search, dearest: float) -> Task[Docked | None]:
    """The best of a `search`, if it promises under `dearest`. The next best follow a failure."""
    routes = [each for each in routes_of(request, search) if each.cost < dearest + _ROUGHNESS]
    routes = distinct(routes, _AIDED_TRIES * (1 + request.options.persistent))
    for some in filter(None, (routes[:_AIDED_TRIES], routes[_AIDED_TRIES:])):
        if docked := (yield from best_of(request, some)):
            return docked
        if some[0].passes(request).max() > 1:
            break
    return None


def _unaided_leg(request: Request) -> Task[Docked | None]:
    """By way of a drift orbit, if that is cheaper."""
    if request.goal.constraints:
        return (yield from _constrained(request))
    drift = cheapest_drift(request)
    drifted = drift and (yield from by_drift_orbit(request, drift, _direct_leg))
    if not drifted:
        return (yield from _by_ever_longer_coasts(request))
    direct = yield from _direct_leg(without_drifting(request))
    return direct if direct and direct.found.worth < drifted.found.worth else drifted


def _by_ever_longer_coasts(request: Request) -> Task[Docked | None]:
    """The direct leg, with three times the revolutions for as long as that saves anything.

    On conics a slower drift is always the cheaper. In truth the tides turn its plane, and after
    enough revolutions the conics' guesses do not converge at all.
    """
    fitting = request.limits.max_flight / min(request.origin.period, request.target.period)
    if fitting <= DIRECT_REVOLUTIONS or not any(on_ellipses(request, body) for body in BODIES):
        return (yield from _direct_leg(request))
    best: Docked | None = None
    for rung in range(1 + math.ceil(math.log(fitting / DIRECT_REVOLUTIONS, 3))):
        limited = dataclasses.replace(request, max_revolutions=DIRECT_REVOLUTIONS * 3**rung)
        to_beat = best.found.worth - TIE if best else np.inf
        if best and not any(route.cost < to_beat for route in shortlist(limited)):
            continue
        other = yield from _direct_leg(limited)
        if other and other.found.worth < to_beat:
            best = other
        elif best:
            break
        if best and request.options.hasty:
            break
    return best


def _constrained(request: Request) -> Task[Docked | None]:
    """Conics know nothing of a user's constraint. If one binds, every window is a start."""
    docked = yield from _direct_leg(request)
    if request.options.hasty or (docked and not _is_bound(docked.found)):
        return docked
    routes = varied_routes(request)
    other = (yield from best_of(request, routes)) if routes else None
    return min(filter(None, (docked, other)), key=lambda each: each.found.worth, default=None)


def _is_bound(found: Fit) -> bool:
    return any(slack.min() < BINDS for slack in found.own_slacks)


def varied_routes(request: Request) -> list[Impulses]:
    """Routes that leave in many windows, with several counts of burns and lengths of flight."""
    request, groups = in_slots(request), list[list[Impulses]]()
    for share in (1.0, 0.4):
        shorter = request.within(max_flight=share * request.limits.max_flight)
        routes = sorted(best_in_slots(shorter, _VARIED_MARGIN, True), key=lambda each: each.cost)
        for count in sorted({each.t.size for each in routes}):
            groups.append([each for each in routes if each.t.size == count])
    taken = [each for turn in itertools.zip_longest(*groups) for each in turn if each is not None]
    return sorted(taken[:_MOST_VARIED], key=lambda each: each.cost)


def _direct_leg(request: Request) -> Task[Docked | None]:
    """With no drift orbit. A thorough search follows if the first finds nothing, or disappoints."""
    tried: set[bytes] = set()
    found: list[Docked] = []
    for thorough in (False, True)[: 1 + request.options.persistent]:
        routes = [each for each in shortlist(request, thorough) if each.t.tobytes() not in tried]
        tried.update(route.t.tobytes() for route in routes)
        if routes and (docked := (yield from best_of(request, routes))):
            found.append(docked)
            if not _disappoints(docked, routes[0]):
                break
        if routes and routes[0].passes(request).max() > 1:
            break  # it is the engine that fails, and no other route would mend that
    return min(found, key=lambda each: each.found.worth, default=None)


def _disappoints(docked: Docked, route: Impulses) -> bool:
    """Whether two burns cost far more than conics said. On one line, they fight every tide."""
    request = docked.request
    dear = docked.dv > _DISAPPOINTING * route.cost and docked.found.guess.burns == 2
    ellipses = dear and any(on_ellipses(request, body) for body in BODIES)
    return bool(ellipses and docked.dv > _DISAPPOINTING * route.cost + route.losses(request).sum())


def best_of(request: Request, routes: list[Impulses]) -> Task[Docked | None]:
    """The cheapest that docks, of `routes` (cheapest first) and their likes with split burns."""
    splits, rivals = split_routes(request, routes[0]), Rivals(TIE)
    fits = yield from first_fits(request, splits, rivals)
    least = min((found.dv for found in fits), default=np.inf)
    beaten = [least < np.inf and _at_best(request, route) >= least for route in routes]
    hopeful = [route for route, lost in zip(routes, beaten, strict=True) if not lost]
    outbid = list(itertools.compress(routes, beaten))
    fits += yield from first_fits(request, hopeful, rivals)
    if not any(each.ok for each in fits):
        guesses = filter(None, (in_short_burns(request, route) for route in routes[:3]))
        fits += yield from together(fit(request, guess) for guess in guesses)
    if request.options.hasty:
        fits = sorted(fits, key=lambda each: each.dv)[:2]
    docked = yield from _first_to_dock(request, fits)
    if docked is None and outbid:  # by fits that then failed their check
        fits = yield from first_fits(request, outbid, Rivals(TIE))
        docked = yield from _first_to_dock(request, fits)
    if docked is None or not request.options.persistent or _is_foreseen(docked, routes):
        return docked
    return (yield from with_missing_burns(docked))


def _is_foreseen(docked: Docked, routes: list[Impulses]) -> bool:
    """Whether it is two burns that cost what conics said, which found no use for a third."""
    request, count = docked.request, docked.found.guess.t.size
    ellipses = any(on_ellipses(request, body) for body in BODIES)
    return (
        ellipses
        and not docked.found.guess.aided
        and count == 2
        and docked.dv < _FORESEEN * min(each.cost for each in routes)
    )


def _at_best(request: Request, route: Impulses) -> float:
    """km/s under which `route` is unlikely to come with its burns unsplit."""
    return max(route.cost, route.dv + 0.3 * route.losses(request).sum())


def _first_to_dock(request: Request, fits: list[Fit]) -> Task[Docked | None]:
    """Settle and fly `fits` until one docks: the cheapest first, and of a tie the soonest."""
    waiting, settled = _distinct(fits), list[Fit]()
    while waiting or settled:
        least = min((each.worth for each in settled), default=np.inf)
        # Settling seldom makes a fit cheaper, so the dearer ones can wait.
        if waiting and waiting[0].promise < min(least + TIE, waiting[0].worth):
            waiting = _distinct([(yield from fit(request, waiting[0].guess)), *waiting[1:]])
            continue
        if waiting and waiting[0].worth < least + TIE:
            limit = min(least, waiting[0].worth) + TIE
            found = yield from together(
                settle(request, each) for each in waiting if each.worth < limit
            )
            waiting = [each for each in waiting if each.worth >= limit]
            settled += [each for each in found if each.ok]
            continue
        tied = [k for k, each in enumerate(settled) if each.worth <= least + TIE]
        soonest = settled.pop(min(tied, key=lambda k: settled[k].guess.t[-1]))
        bent = yield from bend(request, soonest)
        for each in [soonest] if bent is soonest else [bent, soonest]:
            if docked := (yield from finish(request, each)):
                return docked
    return None


def _distinct(fits: list[Fit]) -> list[Fit]:
    """The fits that succeeded, the most promising first, without repeats."""
    kept: list[Fit] = []
    for found in sorted((each for each in fits if each.ok), key=lambda each: each.promise):
        if not any(_same(each, found) for each in kept):
            kept.append(found)
    return kept


def _same(one: Fit, other: Fit) -> bool:
    ends = one.guess.t[[0, -1]]
    apart = np.abs(other.guess.t[[0, -1]] - ends).max()
    # In a flat valley, two solves stop at one cost and yet some way apart.
    level = abs(one.dv - other.dv) < _SAME_COST and apart < 0.02 * (ends[1] - ends[0])
    return bool(apart < _SAME_TIME or (level and not np.isnan(one.guess.phase_offsets).all()))
