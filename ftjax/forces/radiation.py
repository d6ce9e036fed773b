"""Solar radiation pressure, and the shadows of the Earth and the Moon."""

import jax.numpy as jnp

from ftjax.core.constants import EARTH_RADIUS, LIGHT_SPEED, MOON_RADIUS, SUN_RADIUS
from ftjax.core.inputs import as_number
from ftjax.core.records import State
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import cross, dot, norm
from ftjax.forces.force import Force, Sky
from ftjax.forces.laws import point_mass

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
        lit = sunlit_share(to_sun, -state.r, EARTH_RADIUS)
        lit *= sunlit_share(to_sun, sky.moon - state.r, MOON_RADIUS)
        push = _SUN_LUMINOSITY / (4 * jnp.pi * LIGHT_SPEED) * self.cr * 1e-6 * self.area
        return point_mass(-lit * push / state.mass, -to_sun)


def sunlit_share(to_sun: Vector, to_body: Vector, radius: Scalar) -> Scalar:
    """The share of the Sun's disc that a body of `radius` (km) at `to_body` (km) leaves clear.

    It is the overlap of two flat discs, so it and its first derivative have no jump.
    """
    sun = SUN_RADIUS / norm(to_sun)
    # The guards keep derivatives finite under the ground, and on the shadow's axis.
    body = jnp.arcsin(jnp.minimum(radius / norm(to_body), 1 - 1e-12))
    apart = jnp.maximum(jnp.arctan2(norm(cross(to_sun, to_body)), dot(to_sun, to_body)), 1e-9)
    # The rims' common chord: its distance from the Sun's centre, and half its length.
    along = (apart**2 + sun**2 - body**2) / (2 * apart)
    meet = sun**2 > along**2
    half = jnp.where(meet, jnp.sqrt(jnp.where(meet, sun**2 - along**2, 1.0)), 0.0)
    sectors = sun**2 * jnp.arctan2(half, along) + body**2 * jnp.arctan2(half, apart - along)
    return 1 - (sectors - apart * half) / (jnp.pi * sun**2)
