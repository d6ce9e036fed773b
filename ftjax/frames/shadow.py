"""The shadows of the Earth and the Moon: the one geometry behind eclipses, sunlight's push and
an engine's need for sunlight. It is traced, and vectors have their components on the last axis."""

from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.constants import EARTH_RADIUS, RADIUS, SUN_RADIUS
from ftjax.core.inputs import arrays_for
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import angle_between, dot, norm, unit
from ftjax.frames.geodetic import FLATTENING

_ASIDE = np.array([6e-13, 7e-13, 4e-13])  # picks a limb when the Sun is right behind the centre


class Discs(NamedTuple):
    """The angular radii of the `sun` and of a `body`, and the radians that they are `apart`."""

    sun: Scalar
    body: Scalar
    apart: Scalar

    @property
    def penumbra(self) -> Scalar:
        """Radians by which the body overlaps the Sun. It is positive during an eclipse."""
        return self.sun + self.body - self.apart

    @property
    def umbra(self) -> Scalar:
        """Radians by which the body more than covers the Sun."""
        return self.body - self.sun - self.apart

    @property
    def sunlight(self) -> Scalar:
        """The share of the Sun's disc that is clear. It and its first derivative have no jump."""
        xp = arrays_for(self)
        sun, body, apart = self.sun, self.body, xp.maximum(self.apart, 1e-9)
        # The rims' common chord: its distance from the Sun's centre, and half its length.
        along = (apart**2 + sun**2 - body**2) / (2 * apart)
        meet = sun**2 > along**2
        half = xp.where(meet, xp.sqrt(xp.where(meet, sun**2 - along**2, 1.0)), 0.0)
        sectors = sun**2 * xp.arctan2(half, along) + body**2 * xp.arctan2(half, apart - along)
        return 1 - (sectors - apart * half) / (np.pi * sun**2)


@jax.numpy_rank_promotion("allow")
def discs(body: str, to_sun: Vector, to_body: Vector) -> Discs:
    """As a craft sees them, with these km to the Sun and to a `body`, whose pole is the z axis.

    The body's radius is the angle to its limb on the side of the Sun.
    """
    xp = arrays_for((to_sun, to_body))
    # Stretched along its pole, the ellipsoid is a sphere.
    stretch = np.array([1.0, 1.0, 1 / (1 - FLATTENING[body])])
    down = unit(to_body * stretch)
    sunward = unit(to_sun * stretch) + _ASIDE
    across = unit(sunward - dot(sunward, down)[..., None] * down)
    sine = sine_of_radius(RADIUS[body], to_body * stretch)[..., None]
    limb = (xp.sqrt(1 - sine**2) * down + sine * across) / stretch
    radius = angle_between(limb, to_body)
    return Discs(SUN_RADIUS / norm(to_sun), radius, angle_between(to_sun, to_body))


def sine_of_radius(radius: Scalar, to_centre: Vector) -> Scalar:
    """That of a sphere's angular radius. From under its surface, it fills half of the sky."""
    return arrays_for((radius, to_centre)).minimum(radius / norm(to_centre), 1 - 1e-12)


def sunlit_share(r: Vector, sun: Vector, moon: Vector) -> Scalar:
    """The share of the Sun's disc that `r` sees past both bodies, with all three from the Earth."""
    return discs("earth", sun - r, -r).sunlight * discs("moon", sun - r, moon - r).sunlight


def depth_in_shadow(xp: Any, sun: Rows, r: Rows) -> Rows:
    """km by which `r` is inside the shadow that the Earth's sphere casts from the Sun's centre.

    Outside, it is minus the distance. The sphere holds the ellipsoid, so an engine errs safely.
    """
    toward = (sun - r) / xp.linalg.norm(sun - r, axis=-1, keepdims=True)
    sunward = xp.vecdot(r, toward)
    depth = EARTH_RADIUS - xp.linalg.norm(r - sunward[..., None] * toward, axis=-1)
    return xp.where(sunward > 0, -xp.hypot(sunward, xp.minimum(depth, 0.0)), depth)
