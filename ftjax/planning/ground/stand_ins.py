"""A request with a pad, a site or a splashdown, as requests that the families can answer."""

import numpy as np

from ftjax.planning.ground.pad import from_the_pad, parked
from ftjax.planning.ground.site import over_the_site, to_the_ground
from ftjax.planning.ground.splashdown import toward_the_site
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes


def in_orbit(request: Request) -> list[Request]:
    """Requests of one row with an orbit in place of each such end, unless a family takes it as it
    is."""
    requests = over_the_site(request) if request.grounded else [request]
    if request.origin.launches:
        requests = [own for each in requests for own in parked(each)]
    if request.target.enters and request.target.place.site and request.slot == np.inf:
        requests = [own.in_slots() for own in requests]  # since few dates suit that site
    return requests


def to_its_ends(request: Request, orbital: Request, routes: Routes) -> Routes:
    """The `routes` of one of those `orbital` requests, changed to begin and end as this one
    does."""
    if request.origin.launches:
        routes = from_the_pad(request, orbital, routes) if orbital.origin.free_plane else routes
        routes = routes.replace(phase_offsets=routes.phase_offsets * [np.nan, 1.0])
    if request.target.enters and request.target.place.site:
        routes = toward_the_site(request, routes)
    if request.grounded and len(routes):
        routes = to_the_ground(request, orbital, routes)
    return routes
