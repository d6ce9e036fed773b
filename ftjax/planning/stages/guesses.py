"""The second stage: every family's routes that the ship could fly inside the limits."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from ftjax.core.progress import counted
from ftjax.core.table import least_of_each
from ftjax.ephemeris.sources import load_table
from ftjax.flight.sunlight import shadow_depth
from ftjax.planning.costs import COST_BOUND, penalised
from ftjax.planning.families import FAMILIES
from ftjax.planning.ground.stand_ins import in_orbit, to_its_ends
from ftjax.planning.guesses.family import RouteFamily
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.planning.sight import is_dear, screened
from ftjax.planning.stages.booster import boosted
from ftjax.planning.stages.contacts import with_departures_in_view


def guesses(request: Request, quick: bool = False) -> Routes:
    """The routes for the first of each set of like rows. If `quick`, no slow family is asked."""
    vectors = np.zeros((0, 2, 3))
    none = Routes.of(np.zeros((0, 2)), vectors, vectors, vectors, False).flown_in(request)
    none = none.replace(family=none.kind, promise=none.cost)
    quick = quick or request.thorough or request.varied
    found = [none]
    for _, nominal in request.alike:
        routes = Routes.concatenate([none, *_of_every_family(nominal, quick)])
        seen = with_departures_in_view(nominal, routes, functools.partial(guesses, quick=True))
        if not (request.may_ease and len(routes) and is_dear(nominal, routes, seen)):
            found.append(seen)
    return Routes.concatenate(found)


def _of_every_family(request: Request, quick: bool) -> Iterator[Routes]:
    least = np.inf
    for orbital, (index, family) in itertools.product(in_orbit(request), enumerate(FAMILIES)):
        skipped = family.slow and (quick or (request.options.rough and least < np.inf))
        if skipped or not _is_asked(family, orbital, least):
            continue
        for routes in filter(len, _proposed(family, request, orbital)):
            indices = np.full(len(routes), index)
            routes = screened(
                request, routes.replace(family=indices, promise=family.promise(routes))
            )
            least = min(least, routes.cost.min())
            yield routes if request.ship.booster is None else boosted(routes)


def slots_of(request: Request, routes: Routes) -> np.ndarray:
    """The index of the slot that each leaves in."""
    earliest = request.limits.earliest
    waits = routes.t[:, 0].clip(earliest, request.limits.latest) - earliest
    slots = (waits // request.slot).astype(int)
    # Of each day's two launches, one burns northward and the other southward.
    return 2 * slots + (routes.before[:, 0, 2] > 0) if request.origin.launches else slots


def _is_asked(family: RouteFamily, request: Request, least: float) -> bool:
    """Whether it fits, and might beat the `least` km/s so far."""
    suits = family.tables == (request.options.steering == "free")
    suits &= family.flyby or not request.flyby
    suits &= family.escapes == request.target.escapes and family.grounded == request.grounded
    suits &= not (family.slow and request.for_a_site)
    return suits and family.fits(request) and family.least_dv(request) < least


def _proposed(family: RouteFamily, request: Request, orbital: Request) -> Iterator[Routes]:
    """The family's routes for the `orbital` request that stands for this one."""
    limits = orbital.limits
    count = 1 + int((limits.latest - limits.earliest) / family.span(orbital))
    spans = list(itertools.pairwise(np.linspace(limits.earliest, limits.latest, count + 1)))
    for start, stop in counted("Searching", spans, request.options.progress):
        for routes in filter(len, family.propose(orbital.within(earliest=start, latest=stop))):
            routes = to_its_ends(request, orbital, routes.flown_in(request))
            routes = routes if family.tables else routes[_is_flyable(request, routes)]
            if np.isfinite(request.slot):  # a long span has too many to keep
                routes = routes[
                    least_of_each(
                        slots_of(request, routes) + 1 / routes.count + 1j * routes.kind, routes.cost
                    )
                ]
            yield routes.replace(cost=penalised(routes.cost, routes.count, routes.flight))


def _is_flyable(request: Request, routes: Routes) -> np.ndarray:
    """Whether each route's finite burns might fit. It is lenient, since the solver moves them."""
    limits = request.limits
    durations = routes.durations
    firing = durations.sum(axis=1)
    outside = 0.5 * (durations[:, 0] + durations[np.arange(len(routes)), routes.count - 1])
    fits = (firing - outside < 3 * routes.flight) & (0.9 * firing < limits.max_flight)
    fits &= request.case.min_coast * (routes.count - request.coasts_in - 1) < limits.max_flight
    depart = routes.t[:, 0]
    fits &= np.abs(depart - depart.clip(limits.earliest, limits.latest)) < 0.5 * request.slot
    if request.case.min_coast and not request.thorough:
        before_a_burn = np.arange(1, routes.t.shape[1]) < routes.count[:, None] - request.coasts_in
        fits &= ~(before_a_burn & (np.diff(routes.t) < 0.8 * request.case.min_coast)).any(axis=1)
    if request.ship.needs_sunlight:
        depth = shadow_depth(load_table(request.origin.model.ephemeris, "sun"), routes.t, routes.r)
        fits &= ~((depth > 0) & ~routes.lunar).any(axis=1)
    return fits & (routes.cost < COST_BOUND)
