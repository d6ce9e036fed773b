"""Solar radiation pressure."""

import jax.numpy as jnp

from ftjax.core.constants import LIGHT_SPEED
from ftjax.core.inputs import as_number
from ftjax.core.records import State
from ftjax.core.types import Scalar, Vector
from ftjax.forces.force import Force, Sky
from ftjax.forces.laws import point_mass
from ftjax.frames.shadow import sunlit_share

_SUN_LUMINOSITY = 3.828e20  # kg·km²/s³: the IAU's nominal 3.828e26 W, or 1361 W/m² at 1 au


class RadiationPressure(Force):
    """Sunlight on a sphere of cross-section `area` (m²). `cr` is 1 if it absorbs all, at most 2."""

    area: Scalar
    cr: Scalar

    def __init__(self, area: Scalar, cr: Scalar = 1.3) -> None:
        self.area = as_number("area", area, "m²", least="zero")
        self.cr = as_number("cr", cr, least="zero")

    def acceleration(self, state: State, sky: Sky) -> Vector:
        """km/s²."""
        assert state.mass is not None  # a flight fills it in
        to_sun = sky.sun - state.r
        lit = sunlit_share(state.r, sky.sun, sky.moon)
        push = _SUN_LUMINOSITY / (4 * jnp.pi * LIGHT_SPEED) * self.cr * 1e-6 * self.area
        return point_mass(-lit * push / state.mass, -to_sun)
