"""The prograde, radial and normal axes in which a burn is shown and edited."""

import numpy as np

from ftjax.core.vectors import norm, orbit_axes, rtn_axes
from ftjax.places.endpoint import Endpoint


def nearer_the_moon(endpoint: Endpoint, t: np.ndarray, r: np.ndarray) -> np.ndarray:
    """Whether the Moon, if `endpoint`'s model has one, is nearer to `r` than the Earth is."""
    return endpoint.model.moon & (norm(r - endpoint.moon(t)[0]) < norm(r))


def axes_about(
    endpoint: Endpoint,
    lunar: np.ndarray,
    t: np.ndarray,
    r: np.ndarray,
    v: np.ndarray,
    frame: str = "orbit",
) -> np.ndarray:
    """The axes of a turning `frame` as rows, about the Moon where `lunar` and else the Earth."""
    moon_r, moon_v = np.asarray(lunar)[..., None] * np.stack(endpoint.moon(t))
    return (rtn_axes if frame == "rtn" else orbit_axes)(r - moon_r, v - moon_v)
