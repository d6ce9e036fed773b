"""How far the conics of the search are from the truth: by a tide, and by J2."""

import numpy as np

from ftjax.core.constants import EARTH_OBLATENESS
from ftjax.core.types import Rows
from ftjax.core.vectors import cross, norm, unit
from ftjax.impulsive.three_impulse import ConicRoute
from ftjax.planning.request import Request
from ftjax.twobody.brouwer import secular_rates
from ftjax.twobody.conics import eccentricity, period


def tide(request: Request, body: str, t: np.ndarray, r: np.ndarray) -> np.ndarray:
    """The other body's pull at `r` from `body`, less its pull on that, as a share of that's own."""
    other = request.origin.moon(t)[0] * (1 if body == "earth" else -1)
    pulls = (apart / norm(apart)[:, None] ** 3 for apart in (other - r, other))
    ratio = request.origin.gm("moon" if body == "earth" else "earth") / request.origin.gm(body)
    return np.minimum(ratio * norm(np.subtract(*pulls)) * norm(r) ** 2, 0.5)


def precessions(request: Request, body: str, route: ConicRoute, coasts: np.ndarray) -> np.ndarray:
    """Radians by which J2 turns the routes' `coasts` (s): about the pole, and in their planes."""
    r, v = (field.reshape(-1, 3, 3)[:, :2] for field in (route.r, route.after))
    return precession(request, body, r, v, coasts)


def precession(request: Request, body: str, r: Rows, v: Rows, seconds: Rows) -> np.ndarray:
    if body != "earth" or not request.origin.model.j2:
        return np.zeros((*seconds.shape, 2))
    gm = request.origin.gm(body)
    motion = 2 * np.pi / period(gm, r, v)
    elements = np.cbrt(gm / motion**2), eccentricity(gm, r, v), unit(cross(r, v))[..., 2]
    mean, node, apsis = secular_rates(EARTH_OBLATENESS, motion, *elements)
    return np.nan_to_num(np.stack([node, apsis + mean - motion], -1) * seconds[..., None])
