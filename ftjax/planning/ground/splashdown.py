"""Entries toward a site.

A far return is turned about the line from its far point, and timed for when the site is on the
circle that its landing then sweeps. From an orbit, each revolution is costed by how far it misses.
"""

import functools

import numpy as np

from ftjax.core.constants import DAY, EARTH_RADIUS
from ftjax.core.vectors import angle_about, angle_between, cross, dot, norm, rotate, unit
from ftjax.frames.axes import Turning
from ftjax.frames.theories import SIDEREAL_DAY
from ftjax.planning.ground.pivot import Pivots, with_counts_alike
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

# km/s for a radian by which the landing misses the site, and for the square of the seconds by
# which a return is stretched.
_MISS, _STRETCH = 3.0, 0.06 / DAY**2


def toward_the_site(request: Request, routes: Routes) -> Routes:
    """For `routes` to an entry anywhere: like ones toward the request's site, with their costs."""
    return with_counts_alike(routes, functools.partial(_toward, request))


def _toward(request: Request, routes: Routes) -> Routes:
    entry = request.target.place
    site = Turning.near(routes.t[:, -1].mean(), entry.site.position)
    pole = unit(cross(routes.r[:, -1], routes.before[:, -1]))
    landing = rotate(unit(routes.r[:, -1]), pole, np.asarray(entry.downrange / EARTH_RADIUS))
    if request.origin.body == "earth" and np.isnan(routes.flyby[:, 0]).all():
        there = site.after(routes.t[:, -1] - site.t)
        aside = norm(routes.after[:, -2]) * np.abs(dot(there, pole))
        return routes.replace(cost=routes.cost + aside + angle_about(pole, landing, there) ** 2)

    branch, before = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], len(routes), axis=1)
    each = np.tile(np.arange(len(routes)), 4)
    back, landing, arrive = routes[each].reversed(), landing[each], routes.t[each, -1]
    pivots = Pivots.of(request, back, -1)
    times, cosine = site.passing(pivots.line, dot(landing, pivots.line))
    later = (
        site.t + times[branch, np.arange(each.size)] - arrive
    ) % SIDEREAL_DAY - SIDEREAL_DAY * before
    angle = angle_about(pivots.line, landing, site.after(arrive + later - site.t))
    miss = np.abs(np.arccos(cosine) - angle_between(landing, pivots.line))
    back = pivots.turned(request, back, angle, -1)
    found = back.replace(t=back.t - later[:, None] * (np.arange(back.t.shape[1]) == 0)).reversed()
    found = found.replace(cost=found.cost + _MISS * miss + _STRETCH * later**2)
    late = np.maximum(
        found.flight - request.limits.max_flight, found.t[:, -1] - request.limits.arrive_by
    )
    return found[(late < 0.1 * DAY) & (np.diff(found.t) >= 0).all(axis=1)]
