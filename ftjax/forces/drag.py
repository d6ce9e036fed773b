"""Drag in an atmosphere that turns with the Earth."""

import jax.numpy as jnp

from ftjax.core.constants import EARTH_SPIN
from ftjax.core.inputs import as_number
from ftjax.core.records import State
from ftjax.core.types import Scalar, Vector
from ftjax.forces.atmosphere import density, height_above_ellipsoid
from ftjax.forces.force import Force, Sky
from ftjax.forces.laws import quadratic_drag


class Drag(Force):
    """Drag on a craft that shows `area` (m²) to the flow, with drag coefficient `cd`."""

    area: Scalar
    cd: Scalar

    def __init__(self, area: Scalar, cd: Scalar = 2.2) -> None:
        self.area = as_number("area", area, "m²", least="zero")
        self.cd = as_number("cd", cd, least="zero")

    def acceleration(self, state: State, sky: Sky) -> Vector:
        """km/s²."""
        assert state.mass is not None  # a flight fills it in
        r = state.r
        wind = EARTH_SPIN * jnp.stack([-r[1], r[0], jnp.zeros_like(r[2])])
        per_metre = density(height_above_ellipsoid(r)) * self.cd * self.area / state.mass
        return quadratic_drag(1e3 * per_metre, state.v - wind)
