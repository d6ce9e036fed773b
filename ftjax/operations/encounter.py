"""A short encounter: its plane, and the probability that two spheres collide in it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jax import lax

from ftjax.core.inputs import arrays_for
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import cross, unit

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_REACH = 50.0  # squared sigmas past the disc's likeliest point, where the density is 1e-11 of that


class Encounter(NamedTuple):
    """The other craft's `miss` (km) along two `axes` across the relative velocity, the combined
    `covariance` in those, and the combined `radius`. Any leading axes are those of many."""

    axes: Rows
    miss: Vector
    covariance: Rows
    radius: Scalar

    @classmethod
    def of(cls, r: Vector, v: Vector, covariance: Rows, radius: Scalar) -> "Encounter":
        """For a relative position and velocity, and a covariance in the same axes."""
        xp = arrays_for((r, v, covariance))
        aside = xp.eye(3)[xp.abs(v).argmin(axis=-1)]
        first = unit(cross(v, aside))
        axes = xp.stack([first, cross(unit(v), first)], -2)
        return cls(axes, xp.vecdot(axes, r[..., None, :]), axes @ covariance @ axes.mT, radius)

    @jax.numpy_rank_promotion("allow")
    def log_probability(self) -> Scalar:
        """The integral over the disc. Along the wide axis it is exact, and across it by Gauss."""
        xp = arrays_for(self)
        log_ndtr = _log_ndtr(xp)
        xx, xy, yy = (self.covariance[..., j, k, None] for j, k in ((0, 0), (0, 1), (1, 1)))
        # Any axis gives the same integral, so the choice of the narrow one has no derivative.
        angle = 0.5 * xp.arctan2(*map(_constant, (-2 * xy, yy - xx)))
        cos, sin = xp.cos(angle), xp.sin(angle)
        first, second = self.miss[..., :1], self.miss[..., 1:]
        x, y = cos * first + sin * second, cos * second - sin * first
        narrow = cos**2 * xx + 2 * cos * sin * xy + sin**2 * yy
        slope = (cos * sin * (yy - xx) + (cos**2 - sin**2) * xy) / narrow
        wide = xp.sqrt(xx + yy - narrow * (1 + slope**2))

        radius = xp.asarray(self.radius)[..., None]
        outside = xp.maximum(xp.hypot(x, y) - radius, 0.0) ** 2 * narrow / wide**2
        reach = xp.sqrt(xp.maximum(xp.abs(x) - radius, 0.0) ** 2 + outside + _REACH * narrow)
        low, high = (
            xp.arcsin(xp.clip(_constant((x + side * reach) / radius), -1, 1)) for side in (-1, 1)
        )
        angles = 0.5 * (low + high + (high - low) * _NODES)
        across, half = radius * xp.sin(angles) - x, radius * xp.cos(angles)
        middle = y + slope * across
        middle = xp.where(middle < 0, -middle, middle)
        near, far = log_ndtr((half - middle) / wide), log_ndtr((-half - middle) / wide)
        chords = (
            near + xp.log(-xp.expm1(xp.minimum(far - near, -1e-300))) - 0.5 * across**2 / narrow
        )
        widths = 0.5 * (high - low) * _WEIGHTS * half / xp.sqrt(2 * np.pi * narrow)
        # This is logsumexp, without SciPy's overhead on a few rows.
        peak = _constant(chords.max(axis=-1))
        return xp.minimum(peak + xp.log((widths * xp.exp(chords - peak[..., None])).sum(-1)), 0.0)


def _constant(value: Any) -> Any:
    return value if arrays_for(value) is np else lax.stop_gradient(value)


def _log_ndtr(xp: Any) -> Any:
    if xp is jnp:
        return jax.scipy.special.log_ndtr
    from scipy.special import log_ndtr  # which takes long to import

    return log_ndtr
