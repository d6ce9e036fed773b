"""What the search knows of `InView` and `MaxEclipse`: how far each impulsive route is from them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.core.constants import DAY, EARTH_RADIUS, MOON_RADIUS
from ftjax.core.vectors import NORTH, cross, dot, norm, rotate, unit
from ftjax.ephemeris.sources import load_table
from ftjax.frames.theories import SIDEREAL_DAY, SPIN
from ftjax.places.endpoint import Endpoint
from ftjax.planning.request import CASE, Request
from ftjax.planning.routes import Routes
from ftjax.plans.sight import InView
from ftjax.replay.sight.finding import contacts_along
from ftjax.replay.sight.path import SampledPath

# What a shortfall is likely to add to a route's cost, and the least that it might, as shares of
# it: for each radian, and for its square. Smaller ones try more routes, and take longer.
_LIKELY, _LEAST = (0.2, 1.0), (0.02, 0.3)
_DEAR = 1.15  # of the cost with no such limit
_IN_A_TURN = 96  # samples of a conic
_OF_A_DAY = SIDEREAL_DAY * np.arange(-6, 6).reshape(-1, 1, 1, 1) / 12
_SLIDE = 0.3  # radians along its path that a burn between the ends can move at little cost
_EMPTY = 1e-3  # km/s


def screened(request: Request, routes: Routes) -> Routes:
    """`routes`, whose costs and promises allow for the limits on what the ship sees."""
    if not (request.goal.sighted and len(routes)):
        return routes
    likely, least = surcharges(request, routes)
    return routes.replace(cost=routes.cost * likely, promise=routes.promise * least)


def surcharges(request: Request, routes: Routes) -> list[np.ndarray]:
    """The factor by which those limits are likely to raise each one's cost, and the least."""
    short = shortfall(request, routes)
    return [1 + short * (rates[0] + rates[1] * short) for rates in (_LIKELY, _LEAST)]


def is_dear(request: Request, found: Routes, seen: Routes) -> bool:
    """Whether those limits make the `seen` routes far dearer than the best that were `found`."""
    return seen.cost.min() > _DEAR * (found.cost / surcharges(request, found)[0]).min()


def shortfall(request: Request, routes: Routes) -> np.ndarray:
    """About the radians by which each route's burns are out of view, and its eclipses too long."""
    short = sum(
        (_out_of_view(request, routes, view) for view in request.goal.views), np.zeros(len(routes))
    )
    if (longest := request.goal.max_eclipse) < np.inf:
        short += _in_shadow(request, routes, longest)
    return np.nan_to_num(short)


def first_shortfall(request: Request, routes: Routes) -> np.ndarray:
    """Radians by which each route's first burn is out of view, at its own time."""
    unseen = (_unseen(request, routes, view, 0.0)[:, 0] for view in request.goal.views)
    return sum(unseen, np.zeros(len(routes)))


def contacts_of(request: Request, end: Endpoint, start: float, stop: float) -> np.ndarray | None:
    """Rows of the start and the end of each span in which a burn at that `end` can be seen.

    They are those of the strictest `InView`. It is None if there is none, or the end is not fixed.
    """
    unfixed = end.free_elements or end.free_phase or end.terminal or end.grounded or end.launches
    if unfixed or not request.goal.views:
        return None
    reach = 1.0 + max(view.margin for view in request.goal.views)
    path = SampledPath.of_place(
        end, max(start - reach, end.span[0]), min(stop + reach, end.span[1])
    )
    spans = []
    for view in request.goal.views:
        seen = contacts_along(path, view.sites)
        own = np.column_stack([seen.start + view.margin, seen.end - view.margin])
        spans.append(own[own[:, 0] < own[:, 1]])
    return min(spans, key=lambda own: np.diff(own).sum())


def sees_both_ends(request: Request) -> bool:
    """False if the first burn or the last could not be seen at any time in any row's limits."""
    if not (request.goal.views and request.options.holds_sight):
        return True
    earliest, latest, max_flight, arrive_by = CASE.of_rows(request.cases).limits
    start, arrival = earliest.min(), np.minimum(latest + max_flight, arrive_by).max()

    def is_seen(end: Endpoint, stop: float) -> bool:
        stops = sorted({min(start + DAY, stop), stop})  # as a rule, the first day shows it
        return any(
            own is None or own.size for own in (contacts_of(request, end, start, t) for t in stops)
        )

    return is_seen(request.origin, latest.max()) and (
        request.coasts_in or is_seen(request.target, arrival)
    )


def in_view_later(request: Request, route: Routes) -> Callable[[np.ndarray], np.ndarray] | None:
    """Whether the first impulse of one `route` would be seen, if it were so many seconds later.

    It is None if nothing need be seen.
    """
    if not request.goal.views:
        return None
    delays = np.linspace(0.0, SIDEREAL_DAY, 2 * _IN_A_TURN)
    later = route.impulses([0])[np.zeros(delays.size, int)]
    later = later.replace(t=later.t + delays[:, None])
    short = first_shortfall(request, later)
    return lambda seconds: np.interp(seconds % SIDEREAL_DAY, delays, short) == 0


def _out_of_view(request: Request, routes: Routes, view: InView) -> np.ndarray:
    # The solver can slide a burn until the Earth has turned to face it: as far as it likes if the
    # phase at that end is relaxed, or if the route has yet to be split over its revolutions.
    relaxed = np.isfinite(routes.phase_offsets)
    early = 2 * routes.t < routes.t[:, :1] + routes.t[:, -1:]
    free = np.where(early, relaxed[:, :1], relaxed[:, 1:])
    free[routes.firings.max(axis=1) > 1] = True
    places, last = np.arange(routes.t.shape[1]), routes.count[:, None] - 1
    between = (places > 0) & (places < last)
    pace = norm(cross(routes.r, routes.after)) / dot(routes.r, routes.r)
    reach = np.where(free, np.inf, between * _SLIDE / pace)[..., None]
    slides, short = reach.any(axis=(1, 2)), np.zeros(routes.t.shape)
    for rows, later in (slides, _OF_A_DAY), (~slides, np.zeros((1, 1, 1, 1))):
        if rows.any():
            shifts = later.clip(-reach[rows], reach[rows])
            short[rows] = _unseen(request, routes[rows], view, shifts).min(axis=0)
    fires = (places <= last - request.coasts_in) & ~(between & (routes.sizes < _EMPTY))
    return (short * fires).sum(axis=1)


def _unseen(request: Request, routes: Routes, view: InView, later: Any) -> np.ndarray:
    """Radians for each burn, from sites that have turned for so many seconds `later`."""
    reach = 0.5 * np.minimum(routes.durations, routes.cases.max_burn_time[:, None]) + view.margin
    seconds = np.stack([-reach, reach], -1)
    r = routes.r[:, :, None]
    spin = cross(r, np.stack([routes.before, routes.after], 2)) / dot(r, r)[..., None]
    t = routes.t[..., None] + seconds
    moon = request.origin.moon(t)[0]
    r = rotate(r, unit(spin), norm(spin) * seconds) + routes.lunar[..., None, None] * moon
    r, moon = (rotate(vector, NORTH, -SPIN["earth"] * later) for vector in (r, moon))
    margins = view.network.margins(t, r, moon, request.origin.model.moon)
    return np.maximum(-margins.min(axis=-2).max(axis=-1), 0.0)


def _in_shadow(request: Request, routes: Routes, longest: float) -> np.ndarray:
    """The radians of the worst eclipse that are past the `longest`, in a cylinder of shadow.

    Each coast is a conic from both of its ends, for up to a revolution.
    """
    lunar = np.hstack([routes.lunar[:, :-1], routes.lunar[:, 1:]])
    r = np.hstack([routes.r[:, :-1], routes.r[:, 1:]])
    v = np.hstack([routes.after[:, :-1], -routes.before[:, 1:]])
    t = np.hstack([routes.t[:, :-1], routes.t[:, 1:]])
    sun = unit(load_table(request.origin.model.ephemeris, "sun").states(t)[0])
    momentum = cross(r, v)
    h, gm = norm(momentum), request.gm(lunar)
    outward, ahead = unit(r), unit(cross(momentum, r))
    step = 2 * np.pi / _IN_A_TURN
    turns = np.exp(1j * step * np.arange(_IN_A_TURN + 1))

    def along(vector: np.ndarray) -> np.ndarray:
        return ((dot(vector, outward) - 1j * dot(vector, ahead))[..., None] * turns).real

    closeness = 1 + along(cross(v, momentum) / gm[..., None] - outward)
    radius = (h**2 / gm)[..., None] / np.maximum(closeness, 1e-9)
    surface = np.where(lunar, MOON_RADIUS, EARTH_RADIUS)[..., None]
    depth = np.arcsin(np.minimum(surface / radius, 1.0)) - np.arccos(-along(sun).clip(-1, 1))
    dark = np.maximum(depth[..., :-1], depth[..., 1:]) / (np.abs(np.diff(depth)) + 1e-300)
    seconds = radius[..., :-1] * radius[..., 1:] * step / h[..., None]
    left = np.tile(np.diff(routes.t), 2)[..., None] - (seconds.cumsum(axis=2) - seconds)
    shares = np.minimum(dark, left / seconds).clip(0.0, 1.0)
    excess = 1 - longest / ((shares * seconds).sum(axis=2) + 1e-300)
    return (step * shares.sum(axis=2) * excess.clip(0.0)).max(axis=1)
