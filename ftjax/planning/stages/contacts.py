"""Routes that leave a low orbit in one of its contacts, where no family's own route does."""

from collections.abc import Callable

import numpy as np

from ftjax.core.records import State
from ftjax.places.given import endpoint_of
from ftjax.places.orbits.orbit import Orbit
from ftjax.planning.guesses.watched import Watched
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.planning.sight import first_shortfall, screened

_IN_REACH = 0.1  # radians out of view, from which a burn is not merely moved by the solver
_BRIEF = 0.25  # revolutions of a contact
_CONTACTS = 6
_SLACK = 15.0  # seconds


def with_departures_in_view(
    request: Request, routes: Routes, search: Callable[[Request], Routes]
) -> Routes:
    """One row's `routes`. If the best cannot be seen to leave, those like it make way for the
    results of a `search` from the contacts that are nearest to the cheapest ones' first burns."""
    if not (request.goal.views and len(routes) and request.origin.body == "earth"):
        return routes
    unseen = (first_shortfall(request, routes) > _IN_REACH) & (routes.firings.max(axis=1) <= 1)
    if not unseen[routes.cost.argmin()]:
        return routes
    cheap = routes[np.argsort(routes.sizes.sum(axis=1))]
    watched = Watched.of(request, request.origin, 1, cheap.sizes[0, 0])
    if not watched or watched.lengths.max() > _BRIEF * request.origin.period:
        return routes
    spans = watched.chosen(cheap.t[:, 0], cheap.r[:, 0], np.array([request.limits[:2]]))
    spans = spans[np.sort(np.unique(spans[:, 0], return_index=True)[1])][:_CONTACTS]
    found = [_from(request, watched, span, search) for span in spans if np.isfinite(span[0])]
    found = list(filter(len, found))
    return Routes.concatenate([routes[~unseen], *found]) if found else routes


def _from(
    request: Request, watched: Watched, span: np.ndarray, search: Callable[[Request], Routes]
) -> Routes:
    """The routes that leave in a `span` of one contact."""
    origin, t, delay = request.origin, span.mean(), watched.delay
    # After its first firing, the ship is as if on an orbit that passes the same place a day later.
    later = Orbit.from_state(State(t + delay, *origin.state(t)), origin.model)
    stops = endpoint_of(later, origin.model, origin.world, t), *request.journey.stops[1:]
    blind = request.journey._replace(stops=stops).with_goal(constraints=())
    earliest, latest = span + delay + [-_SLACK, _SLACK]
    own = request.replace(journey=blind, origin=stops[0], slot=np.inf).within(
        earliest=earliest, latest=latest, max_flight=request.limits.max_flight - delay
    )
    routes = search(own)
    if watched.laps and len(routes := routes[routes.count < request.max_impulses]):
        split = watched.in_two(routes, np.zeros(len(routes), int))
        routes = split.replace(
            family=routes.family, promise=routes.promise + split.cost - routes.cost
        )
    return screened(request, routes.flown_in(request))
