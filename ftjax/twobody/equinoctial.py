"""Modified equinoctial elements (Walker, Ireland and Owens, 1985), smooth at e = 0 and i = 0."""

import jax
import jax.numpy as jnp

from ftjax.core.inputs import as_float, as_number, as_record, as_vector
from ftjax.core.process import require_working_jax
from ftjax.core.pytree import Printable
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import cross, dot, unit
from ftjax.twobody.elements import wrapped
from ftjax.twobody.scalars import broadcasting


class Equinoctial(Printable):
    """A conic and a place on it, in elements that are singular only at an inclination of π.

    `p` is the semi-latus rectum (km). `f` and `g` are e times the cosine and the sine of
    raan + argp, and `h` and `k` are tan(i/2) times those of raan. The true `longitude` is
    raan + argp + nu (radians).
    """

    p: Scalar
    f: Scalar
    g: Scalar
    h: Scalar
    k: Scalar
    longitude: Scalar

    def __init__(
        self,
        p: Scalar,
        f: Scalar = 0.0,
        g: Scalar = 0.0,
        h: Scalar = 0.0,
        k: Scalar = 0.0,
        longitude: Scalar = 0.0,
    ) -> None:
        self.p = as_number("p", p, "km", least="positive")
        self.f, self.g = as_number("f", f), as_number("g", g)
        self.h, self.k = as_number("h", h), as_number("k", k)
        self.longitude = as_number("longitude", longitude, "rad")


def equinoctial_from_state(mu: Scalar, r: Vector, v: Vector) -> Equinoctial:
    """The elements of position `r` (km) and velocity `v` (km/s) about `mu` (km³/s²).

    `longitude` is in [0, 2π). All but `p` are NaN for a radial orbit, or one inclined by π.
    """
    require_working_jax()
    state = as_vector("r", r, "km"), as_vector("v", v, "km/s")
    return _equinoctial(as_float("mu", mu, "km³/s²"), *state)


def state_from_equinoctial(mu: Scalar, elements: Equinoctial) -> tuple[Vector, Vector]:
    """The position (km) and velocity (km/s) about `mu` (km³/s²). NaN beyond an asymptote."""
    require_working_jax()
    fields = jax.tree.leaves(as_record("elements", elements, Equinoctial))
    return _state(as_float("mu", mu, "km³/s²"), *fields)


def plane_axes(h: Scalar, k: Scalar) -> tuple[Vector, Vector]:
    """The directions in the orbit's plane at longitudes of zero and of a quarter turn."""
    scale = 1 / (1 + h * h + k * k)
    skew = h * h - k * k
    twist = 2 * h * k
    return scale * jnp.stack([1 + skew, twist, -2 * k]), scale * jnp.stack([twist, 1 - skew, 2 * h])


@jax.jit
def _equinoctial(mu: Scalar, r: Vector, v: Vector) -> Equinoctial:
    return Equinoctial(*_element_values(mu, r, v))


@broadcasting("(),(3),(3)->(),(),(),(),(),()")
def _element_values(mu: Scalar, r: Vector, v: Vector) -> tuple[Scalar, ...]:
    momentum = cross(r, v)
    x, y, z = momentum / jnp.sqrt(dot(momentum, momentum))
    # 1 + z, in a form that does not cancel for a nearly retrograde equatorial orbit.
    lift = jnp.where(z < 0, (x * x + y * y) / (1 + jnp.abs(z)), 1 + z)
    h, k = -y / lift, x / lift
    eccentricity = cross(v, momentum) / mu - unit(r)
    first, second = plane_axes(h, k)
    longitude = wrapped(jnp.arctan2(dot(r, second), dot(r, first)))
    p = dot(momentum, momentum) / mu
    return p, dot(eccentricity, first), dot(eccentricity, second), h, k, longitude


@jax.jit
@broadcasting("(),(),(),(),(),(),()->(3),(3)")
def _state(
    mu: Scalar, p: Scalar, f: Scalar, g: Scalar, h: Scalar, k: Scalar, longitude: Scalar
) -> tuple[Vector, Vector]:
    first, second = plane_axes(h, k)
    cos = jnp.cos(longitude)
    sin = jnp.sin(longitude)
    p_over_r = 1 + f * cos + g * sin
    exists = jnp.where(p_over_r > 0, 1.0, jnp.nan)
    v = jnp.sqrt(mu / p) * ((f + cos) * second - (g + sin) * first)
    return exists * p / p_over_r * (cos * first + sin * second), exists * v
