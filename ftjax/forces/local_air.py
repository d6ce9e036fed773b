"""Drag near one place, which stands in for the costly density within an integration step."""

from typing import NamedTuple

import jax.numpy as jnp

from ftjax.core.constants import EARTH_SPIN
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import dot, norm
from ftjax.forces.laws import quadratic_drag
from ftjax.runtime.idioms import once

_ACROSS = 5000.0  # km over which the density at one radius may change by as much as itself


class LocalAir(NamedTuple):
    """ρ·Cd·A in kg/km, as a `level` plus a `slope` times the radius squared (km²).

    Vectors have their components first, and may have lanes.
    """

    level: Scalar
    slope: Scalar

    def drag(self, r: Vector, v: Vector, mass: Scalar) -> Vector:
        """km/s²."""
        return air_drag(self._strength(r), r, v, mass)

    def doubt(self, r: Vector, v: Vector, mass: Scalar, miss: Scalar) -> Scalar:
        """km/s² by which that may err, for a `miss` of so many km from its place."""
        strength = jnp.abs(self._strength(r))
        change = jnp.abs(2 * self.slope * norm(r, axis=0) * miss)
        error = strength * miss / _ACROSS + change**2 / (2 * strength + change + 1e-300)
        return 0.5 * error * dot(v, v, axis=0) / mass

    def _strength(self, r: Vector) -> Scalar:
        return self.level + self.slope * dot(r, r, axis=0)


def air_drag(strength: Scalar, r: Vector, v: Vector, mass: Scalar) -> Vector:
    """km/s² in air that turns with the Earth, where `strength` is ρ·Cd·A in kg/km."""
    airspeed = once(jnp.stack([v[0] + EARTH_SPIN * r[1], v[1] - EARTH_SPIN * r[0], v[2]]))
    return quadratic_drag(strength * once(1 / mass), airspeed)
