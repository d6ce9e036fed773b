"""The density of the Earth's air, as layers that each thin out exponentially."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import dot
from ftjax.frames.geodetic import earths_radius_at

# Vallado's exponential atmosphere (Fundamentals of Astrodynamics and Applications), for middling
# solar activity: the height (km) and the density (kg/m³) at the base of each layer.
_BASES = {
    0: 1.225, 25: 3.899e-2, 30: 1.774e-2, 40: 3.972e-3, 50: 1.057e-3, 60: 3.206e-4,
    70: 8.770e-5, 80: 1.905e-5, 90: 3.396e-6, 100: 5.297e-7, 110: 9.661e-8, 120: 2.438e-8,
    130: 8.484e-9, 140: 3.845e-9, 150: 2.070e-9, 180: 5.464e-10, 200: 2.789e-10,
    250: 7.248e-11, 300: 2.418e-11, 350: 9.518e-12, 400: 3.725e-12, 450: 1.585e-12,
    500: 6.967e-13, 600: 1.454e-13, 700: 3.614e-14, 800: 1.170e-14, 900: 5.245e-15,
    1000: 3.019e-15,
}  # fmt: skip
_TOP_SCALE_HEIGHT = 268.0

_HEIGHTS = np.array(list(_BASES), dtype=float)
_LOGS = np.log(list(_BASES.values()))
# Slopes from the densities, not the table's rounded scale heights, so that layers meet exactly.
_SLOPES = np.append(np.diff(_LOGS) / np.diff(_HEIGHTS), -1 / _TOP_SCALE_HEIGHT)
_LAYERS = np.stack([_HEIGHTS, _LOGS, _SLOPES], axis=1)


def density(height: Scalar) -> Scalar:
    """kg/m³ at `height` (km). Under the ground it stays at its sea-level value."""
    height = jnp.maximum(height, 0.0)
    layer = jnp.sum(height >= _HEIGHTS[1:])
    base, log, slope = lax.dynamic_index_in_dim(
        jnp.asarray(_LAYERS), layer, keepdims=False, allow_negative_indices=False
    )
    return jnp.exp(log + slope * (height - base))


def height_above_ellipsoid(r: Vector) -> Scalar:
    """km above the WGS 84 ellipsoid about the J2000 pole, to within 10 m."""
    square = dot(r, r)
    return jnp.sqrt(square) - earths_radius_at(r[2] ** 2 / square)
