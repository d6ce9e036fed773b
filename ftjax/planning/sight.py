"""What the search knows of `InView` and `MaxEclipse`: how far each impulsive route is from them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.core.constants import EARTH_RADIUS, MOON_RADIUS
from ftjax.core.vectors import NORTH, cross, dot, norm, rotate, unit
from ftjax.ephemeris.sources import load_table
from ftjax.frames.theories import SIDEREAL_DAY, SPIN
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.plans.sight import InView

# What a shortfall is likely to add to a route's cost, and the least that it might, as shares of
# it: for each radian, and for its square. Smaller ones try more routes, and take longer.
_LIKELY, _LEAST = (0.2, 1.0), (0.02, 0.3)
_IN_A_TURN = 96  # samples of a conic
_OF_A_DAY = SIDEREAL_DAY * np.arange(12).reshape(-1, 1, 1, 1) / 12


def screened(request: Request, routes: Routes) -> Routes:
    """`routes`, whose costs and promises allow for the limits on what the ship sees."""
    if not (request.goal.sighted and len(routes)):
        return routes
    short = shortfall(request, routes)
    likely, least = (1 + short * (rates[0] + rates[1] * short) for rates in (_LIKELY, _LEAST))
    return routes.replace(cost=routes.cost * likely, promise=routes.promise * least)


def shortfall(request: Request, routes: Routes) -> np.ndarray:
    """About the radians by which each route's burns are out of view, and its eclipses too long."""
    short = sum(
        (_out_of_view(request, routes, view) for view in request.goal.views), np.zeros(len(routes))
    )
    if (longest := request.goal.max_eclipse) < np.inf:
        short += _in_shadow(request, routes, longest)
    return np.nan_to_num(short)


def in_view_later(request: Request, route: Routes) -> Callable[[np.ndarray], np.ndarray] | None:
    """Whether the first impulse of one `route` would be seen, if it were so many seconds later.

    It is None if nothing need be seen.
    """
    if not request.goal.views:
        return None
    delays = np.linspace(0.0, SIDEREAL_DAY, 2 * _IN_A_TURN)
    later = route.impulses([0])[np.zeros(delays.size, int)]
    later = later.replace(t=later.t + delays[:, None])
    short = sum(_unseen(request, later, view, 0.0)[:, 0] for view in request.goal.views)
    return lambda seconds: np.interp(seconds % SIDEREAL_DAY, delays, short) == 0


def _out_of_view(request: Request, routes: Routes, view: InView) -> np.ndarray:
    short = _unseen(request, routes, view, 0.0)
    # The solver can slide a route whose phases are relaxed until the Earth has turned to face it,
    # and one whose burns must be split has its revolutions yet to be chosen.
    slides = np.isfinite(routes.phase_offsets).any(axis=1) | (routes.firings.max(axis=1) > 1)
    if slides.any():
        short[slides] = _unseen(request, routes[slides], view, _OF_A_DAY).min(axis=0)
    fires = np.arange(routes.t.shape[1]) < routes.count[:, None] - request.coasts_in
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
