"""Latitude, longitude and altitude: over WGS 84's ellipsoid, or over the Moon's sphere."""

import jax
import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.inputs import arrays_for
from ftjax.core.types import Scalar, Vector

FLATTENING = {"earth": 1 / 298.257223563, "moon": 0.0}
_ROUNDS = 3  # of Bowring's iteration, which is then exact to rounding from 1,000 km off the centre


@np.errstate(invalid="ignore")
def to_geodetic(body: str, r: Vector) -> tuple[Scalar, Scalar, Scalar]:
    """The latitude, the east longitude from −π to π, and the km of altitude of a body-fixed `r`."""
    xp = arrays_for(r)
    a = RADIUS[body]
    axis_ratio = 1 - FLATTENING[body]
    x, y, z = r[..., 0], r[..., 1], r[..., 2]
    e2 = 1 - axis_ratio**2
    # The altitude has a derivative on the axis, where this square root has none.
    on_axis = (x == 0) & (y == 0)
    p = xp.where(on_axis, 0.0, xp.sqrt(xp.where(on_axis, 1.0, x * x + y * y)))
    cos, sin = _normalised(axis_ratio**2 * p, z)
    for _ in range(_ROUNDS):
        cos, sin = _normalised(cos, axis_ratio * sin)  # of the parametric latitude
        cos, sin = _normalised(p - e2 * a * cos**3, z + e2 * a / axis_ratio * sin**3)
    return xp.arctan2(sin, cos), xp.arctan2(y, x), p * cos + z * sin - a * xp.sqrt(1 - e2 * sin**2)


@jax.numpy_rank_promotion("allow")
def from_geodetic(body: str, latitude: Scalar, longitude: Scalar, altitude: Scalar) -> Vector:
    """The inverse of `to_geodetic`."""
    xp = arrays_for((latitude, longitude, altitude))
    axis_ratio = 1 - FLATTENING[body]
    cos, sin = xp.cos(latitude), xp.sin(latitude)
    normal = RADIUS[body] / xp.hypot(cos, axis_ratio * sin)  # km from the surface to the axis
    p = (normal + altitude) * cos
    z = (axis_ratio**2 * normal + altitude) * sin
    return xp.stack(xp.broadcast_arrays(p * xp.cos(longitude), p * xp.sin(longitude), z), -1)


def earths_radius_at(polar: Scalar) -> Scalar:
    """km to the ellipsoid, where `polar` is the squared sine of the geocentric latitude."""
    stretch = (1 - FLATTENING["earth"]) ** -2 - 1
    return RADIUS["earth"] / arrays_for(polar).sqrt(1 + polar * stretch)


def _normalised(x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
    length = (x * x + y * y) ** 0.5
    return x / length, y / length
