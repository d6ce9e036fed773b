"""Routes between the Earth and a lunar site, by way of a low orbit in any plane.

Each route's lunar side is turned about its approach until that orbit passes over the site. A
return is the same with time reversed.
"""

import functools
from typing import Any

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.vectors import angle_about, cross, norm, unit
from ftjax.planning.ground.pivot import with_counts_alike
from ftjax.planning.powered import powered_burns, with_landing
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import asymptote

_MOST_TO_ORBIT = 3  # burns: with a free plane there is no use for more
_A_LAP = 0.02  # km/s for each whole one in the low orbit, which ties the solver to that orbit
_TRANSFER = 5.5 * DAY  # that a flight from the Earth seldom exceeds


def over_the_site(request: Request) -> list[Request]:
    """Requests to the low orbit or from it, for each span in which the light allows a landing.

    One with its other end near the Moon is left for `Landing`.
    """
    lands = request.target.grounded
    other, site = (request.origin, request.target)[:: 1 if lands else -1]
    earliest, latest, max_flight, arrive_by = request.limits
    requests = [request]
    if other.body == "earth":
        most = min(request.max_burns - 1, _MOST_TO_ORBIT)
        ends: Any = {"target" if lands else "origin": site.stand_in(request.floors)}
        journey = request.journey.with_options(max_burns=most)
        orbital = request.replace(**ends, journey=journey, for_a_site=True)
        # The low orbit takes up to a revolution.
        lap = 0.6 * site.stand_in(request.floors).period
        requests = [orbital.leaving_time(lap * (not lands), lap * lands)] * (most > 0)
    if not (lands and site.bounded and requests):
        return requests
    any_day = other.launches or other.free_plane
    flight = min(max_flight, _TRANSFER) if any_day else max_flight
    spans = site.lit(earliest, min(latest + max_flight, arrive_by))
    return [
        requests[0].within(
            earliest=min(max(earliest, start - flight), latest),
            latest=min(latest, end),
            arrive_by=min(end, requests[0].limits.arrive_by),
        )
        for start, end in spans
    ]


def to_the_ground(request: Request, orbital: Request, routes: Routes) -> Routes:
    """The `routes` of an `orbital` request, with their burns at the site and what those lose."""
    if orbital.for_a_site:
        routes = with_counts_alike(
            routes[np.isnan(routes.flyby[:, 0])], functools.partial(_over, request, orbital)
        )
    if not len(routes):
        return routes
    at_the_site = routes.sizes[np.arange(len(routes)), (routes.count - 1) * request.target.grounded]
    return routes.replace(cost=routes.cost + norm(powered_burns(request, routes).dv) - at_the_site)


def _over(request: Request, orbital: Request, routes: Routes) -> Routes:
    sense = 1 if request.target.grounded else -1
    site = (request.origin, request.target)[sense > 0]
    inward = routes if sense > 0 else routes.reversed()
    rows = np.arange(len(routes))
    inward, side = inward[np.tile(rows, 2)], np.repeat([1.0, -1.0], rows.size)[:, None]
    first = np.arange(side.size), inward.lunar.argmax(axis=1)
    approach = unit(asymptote(request.gm(True), inward.r[first], -inward.before[first]))
    own_pole = unit(cross(inward.r[:, -1], inward.after[:, -1]))
    t = inward.t[:, -1]
    for _ in range(2):
        pole = side * unit(cross(approach, site.states(sense * t, "moon")[0]))
        turned = inward.turned(inward.lunar, approach, angle_about(approach, own_pole, pole))
        landed = with_landing(orbital, site, sense, turned)
        t = landed.t[:, -1]
    waited = (t - inward.t[:, -1]) / site.stand_in(request.floors).period
    landed = landed.replace(cost=landed.cost + _A_LAP * np.floor(waited))[norm(approach) > 0]
    return landed if sense > 0 else landed.reversed()
