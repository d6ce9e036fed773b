"""Force laws for one body at `r` (km) and `v` (km/s) from a source. Each gives km/s²."""

import jax.numpy as jnp

from ftjax.core.constants import LIGHT_SPEED
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import dot, norm
from ftjax.runtime.idioms import once


def point_mass(gm: Scalar, r: Vector) -> Vector:
    """Newton's inverse square. A negative `gm` pushes, as radiation does."""
    square = dot(r, r, axis=0)
    return r * once(-gm * _inverse_cube(square))


def third_body(gm: Scalar, r: Vector, body: Vector) -> Vector:
    """A third body's acceleration at `r`, minus its acceleration of the origin."""
    return point_mass(gm, r - body) + point_mass(gm, body)


def oblateness(gm: Scalar, j2: Scalar, radius: Scalar, axis: Vector, r: Vector) -> Vector:
    """The J2 term of a body of equatorial `radius` (km) that spins about the unit `axis`."""
    square = dot(r, r, axis=0)
    height = dot(r, axis, axis=0)
    strength = 1.5 * j2 * gm * radius**2 * _inverse_cube(square) / square
    return strength * ((5 * height**2 / square - 1) * r - 2 * height * axis)


def oblate_potential(oblateness: Scalar, distance: Scalar, height: Scalar) -> Scalar:
    """As a share of a point mass's, `height` km over the equator. The `oblateness` is J2·R²."""
    return 1 + 0.5 * oblateness / distance**2 * (1 - 3 * (height / distance) ** 2)


def post_newtonian(gm: Scalar, r: Vector, v: Vector) -> Vector:
    """The Schwarzschild term of general relativity, to first order in 1/c²."""
    square = dot(r, r, axis=0)
    strength = gm * _inverse_cube(square) / LIGHT_SPEED**2
    return strength * (
        (4 * gm / jnp.sqrt(square) - dot(v, v, axis=0)) * r + 4 * dot(r, v, axis=0) * v
    )


def quadratic_drag(strength: Scalar, airspeed: Vector) -> Vector:
    """Drag at `airspeed` (km/s), where `strength` is ρ·Cd·A/m in 1/km."""
    return once(-0.5 * strength * norm(airspeed, axis=0)) * airspeed


def _inverse_cube(square: Scalar) -> Scalar:
    return 1 / (square * jnp.sqrt(square))
