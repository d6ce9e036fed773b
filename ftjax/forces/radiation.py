"""The push of sunlight, and the shadows of the Earth and the Moon."""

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

    The umbra, the penumbra and the ring of an annular eclipse have their true edges. Across the
    penumbra a cubic stands in for the overlap of two discs, whose second derivative is infinite
    at the edges.
    """
    sun = SUN_RADIUS / norm(to_sun)
    # The guard keeps a trial step under the ground finite.
    body = jnp.arcsin(jnp.minimum(radius / norm(to_body), 1 - 1e-12))
    apart = jnp.arctan2(norm(cross(to_sun, to_body)), dot(to_sun, to_body))
    smaller = jnp.minimum(sun, body)
    depth = jnp.clip((sun + body - apart) / (2 * smaller), 0.0, 1.0)
    return 1 - (smaller / sun) ** 2 * depth**2 * (3 - 2 * depth)
