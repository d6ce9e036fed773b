"""First guesses of the steered burns that land at a site, and that lift off from one.

A descent is an ascent with time reversed. Both are worked out in the plane of the low orbit, with
the sine of the thrust's pitch linear in time, which is near to the best law.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import G0
from ftjax.core.vectors import angle_about, cross, norm, unit
from ftjax.places.endpoint import Endpoint
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

_SHARES = (np.arange(24) + 0.5) / 24  # of the burn, from the ground
_ROUNDS = 6
_BEFORE_THE_SITE = 0.06  # of a revolution before the site, in which the descent has begun


class PoweredBurns(NamedTuple):
    """Each one's `dv` and `swing`, as `Candidates` has them. They are NaN if the ship is too
    weak."""

    dv: np.ndarray
    swing: np.ndarray


@np.errstate(all="ignore")
def powered_burns(request: Request, routes: Routes) -> PoweredBurns:
    """For routes whose impulse at the site is to or from a speed in orbit, just over the site."""
    lands = request.target.grounded
    rows = np.arange(len(routes))
    at = rows, (routes.count - 1) * lands
    up, site = unit(routes.r[at]), (request.origin, request.target)[lands]
    orbital, rest = (routes.before[at], routes.after[at])[:: 1 if lands else -1]
    away = unit(orbital) * (-1 if lands else 1)
    low = site.stand_in(request.floors).radius
    gm, speed = request.gm(True), norm(orbital - rest)

    sizes = routes.sizes.copy()
    for _ in range(_ROUNDS):
        step = routes.cases.burn_times(sizes)[0][at][:, None] / _SHARES.size
        burnt = -np.expm1(-sizes[at] / (G0 * routes.cases.isp))[:, None]
        gains = 1 / (1 - burnt * (_SHARES[::-1] if lands else _SHARES))
        gains *= sizes[at][:, None] / gains.sum(axis=1, keepdims=True)
        ahead = speed[:, None] * (gains.cumsum(axis=1) - 0.5 * gains) / sizes[at][:, None]
        sinks = step * (gm / site.radius - ahead**2) / site.radius
        # It ends level, and at the orbit's height.
        moments = np.stack([1 + 0 * gains, step * _SHARES.size * (1 - _SHARES)], 1)
        wanted = np.vecdot(moments, sinks[:, None]) + np.outer(low - site.radius, [0.0, 1.0])
        matrix = (moments * gains[:, None]) @ np.vander(_SHARES, 2, increasing=True)
        level, slope = np.linalg.solve(
            np.nan_to_num(matrix) + 1e-12 * np.eye(2), wanted[..., None]
        ).swapaxes(0, 1)
        cosines = np.sqrt(1 - np.clip(level + slope * _SHARES, -0.95, 0.95) ** 2)
        sizes[at] *= speed / (gains * cosines).sum(axis=1)

    first, last = np.arcsin(np.clip([level[:, 0], (level + slope)[:, 0]], -0.95, 0.95))
    last -= (ahead * step).sum(axis=1) / site.radius  # by which the horizon has dipped
    middle = 0.5 * (first + last)[:, None]
    strong = np.where(gains[:, :1] > sinks[:, :1], 1.0, np.nan)
    dv = strong * sizes[at][:, None] * (np.cos(middle) * away + np.sin(middle) * up)
    turn = 2 * np.tan(0.5 * (last - first))[:, None] * (-1 if lands else 1)
    return PoweredBurns(dv, turn * (np.cos(middle) * up - np.sin(middle) * away))


def with_landing(request: Request, site: Endpoint, sense: int, inward: Routes) -> Routes:
    """Routes that end in a low orbit, with a last impulse as they next pass a `site` that is lit.

    If the `sense` is −1 they have been reversed, and so is the site's motion.
    """
    t, r, v = inward.t[:, -1], inward.r[:, -1], inward.after[:, -1]
    pole, lap = unit(cross(r, v)), 2 * np.pi * norm(r) / norm(v)
    ready = t + _BEFORE_THE_SITE * lap
    if sense > 0 and site.bounded:
        spans = site.lit(request.limits.earliest, request.limits.arrive_by + lap.max())
        ready = np.maximum(ready, spans[-1, 0] if len(spans) else np.inf)
    elif sense < 0:
        ready = np.maximum(ready, -request.limits.latest - 0.5 * lap)
    over = ready
    for _ in range(2):
        there, moving = site.states(sense * over, "moon")
        over = ready + (t + angle_about(pole, r, there) / (2 * np.pi) * lap - ready) % lap
    passing = norm(v)[:, None] * unit(cross(pole, there))
    stop = Routes.of(over[:, None], there[:, None], passing[:, None], sense * moving[:, None], True)
    return inward.then(stop)
