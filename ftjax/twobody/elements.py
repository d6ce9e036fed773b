"""Classical orbital elements, to and from a position and a velocity."""

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.derivatives import differentiable_only_if
from ftjax.core.inputs import as_angle, as_float, as_number, as_record, as_vector, is_traced
from ftjax.core.process import require_working_jax
from ftjax.core.pytree import Printable
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.twobody.scalars import broadcasting, safe_sqrt

_ROUNDING = 1e-14  # an eccentricity, a sine of inclination or an angle that may as well be zero
_SINGULAR = 1e-8  # an eccentricity or a sine under which rounding swamps a derivative


class Elements(Printable):
    """A conic and a place on it, in km and radians. Give its size as either `p` or `a`.

    `p` is the semi-latus rectum, which every conic has. The semi-major axis `a` is negative for
    a hyperbola and infinite for a parabola. `nu` is the true anomaly.
    """

    p: Scalar
    a: Scalar
    e: Scalar
    i: Scalar
    raan: Scalar
    argp: Scalar
    nu: Scalar

    def __init__(
        self,
        p: Scalar | None = None,
        a: Scalar | None = None,
        e: Scalar = 0.0,
        i: Scalar = 0.0,
        raan: Scalar = 0.0,
        argp: Scalar = 0.0,
        nu: Scalar = 0.0,
    ) -> None:
        self.e = as_number("e", e, least="zero")
        self.i = as_angle("i", i)
        self.raan = as_angle("raan", raan)
        self.argp = as_angle("argp", argp)
        self.nu = as_angle("nu", nu)
        if p is None and a is None:
            raise ValueError("p and a are both None. Give the orbit's size as one of them, in km.")
        ratio = (1 - self.e) * (1 + self.e)
        with np.errstate(divide="ignore", invalid="ignore"):
            if p is None:
                self.p = as_float("a", a, "km") * ratio
            else:
                self.p = as_number("p", p, "km", least="positive")
            self.a = self.p / ratio if a is None else as_float("a", a, "km")
        if is_traced((self.p, self.a, self.e)):
            return
        if not np.all(np.isfinite(self.p) & (self.p > 0)):
            raise ValueError(
                f"a is {self.a} km with e = {self.e}, which is no conic. Give a positive a for "
                "an ellipse, a negative a for a hyperbola, or p for a parabola."
            )
        if not np.allclose(self.p / self.a, ratio, rtol=1e-9, atol=1e-9):
            raise ValueError(
                f"p is {self.p} km and a is {self.a} km, which disagree for e = {self.e}. "
                "Give only one of them."
            )


def elements_from_state(mu: Scalar, r: Vector, v: Vector) -> Elements:
    """The elements of position `r` (km) and velocity `v` (km/s) about `mu` (km³/s²).

    `raan`, `argp` and `nu` are in [0, 2π). An equatorial orbit has `raan` zero, and a circular
    one `argp` zero, so the next angle counts from there along the motion. A radial orbit has no
    plane: its `p` is zero and its `i`, `raan` and `argp` are NaN.

    On a circle `e`, `argp` and `nu` have no derivatives, and nor have `i`, `raan` and `argp` on
    the equator. Those are then NaN: use `equinoctial_from_state`.
    """
    require_working_jax()
    state = as_vector("r", r, "km"), as_vector("v", v, "km/s")
    return _elements(as_float("mu", mu, "km³/s²"), *state)


def state_from_elements(mu: Scalar, elements: Elements) -> tuple[Vector, Vector]:
    """The position (km) and velocity (km/s) about `mu` (km³/s²).

    They are NaN if `nu` is beyond the asymptotes of a hyperbola, where the orbit never goes.
    """
    require_working_jax()
    as_record("elements", elements, Elements)
    angles = elements.i, elements.raan, elements.argp, elements.nu
    return _state(as_float("mu", mu, "km³/s²"), elements.p, elements.e, *angles)


@jax.jit
def _elements(mu: Scalar, r: Vector, v: Vector) -> Elements:
    return Elements(*_element_values(mu, r, v))


@broadcasting("(),(3),(3)->(),(),(),(),(),(),()")
def _element_values(mu: Scalar, r: Vector, v: Vector) -> tuple[Scalar, ...]:
    radius = norm(r)
    h = cross(r, v)
    p = dot(h, h) / mu
    a = 1 / (2 / radius - dot(v, v) / mu)
    e_cos = p / radius - 1
    e_sin = dot(r, v) * norm(h) / (mu * radius)
    e = safe_sqrt(e_cos**2 + e_sin**2)

    axis = jnp.where(p == 0, jnp.nan, unit(h))
    sin_i = safe_sqrt(axis[0] ** 2 + axis[1] ** 2)
    node = unit(jnp.stack([*_or_x_axis(sin_i < _ROUNDING, -axis[1], axis[0]), 0.0]))
    latitude = jnp.arctan2(dot(r, cross(axis, node)), dot(r, node))
    circular = e < _ROUNDING
    e_cos, e_sin = _or_x_axis(circular, e_cos, e_sin)
    nu = jnp.where(circular, latitude, jnp.arctan2(e_sin, e_cos))
    i = jnp.arctan2(sin_i, axis[2])
    raan = jnp.arctan2(node[1], node[0])
    has_apsis = e > _SINGULAR
    has_node = sin_i > _SINGULAR
    inputs = mu, r, v
    argp = differentiable_only_if(has_apsis & has_node, wrapped(latitude - nu), inputs)
    e, nu = differentiable_only_if(has_apsis, (e, wrapped(nu)), inputs)
    i, raan = differentiable_only_if(has_node, (i, wrapped(raan)), inputs)
    return p, a, e, i, raan, argp, nu


@jax.jit
@broadcasting("(),(),(),(),(),(),()->(3),(3)")
def _state(
    mu: Scalar, p: Scalar, e: Scalar, i: Scalar, raan: Scalar, argp: Scalar, nu: Scalar
) -> tuple[Vector, Vector]:
    node = jnp.stack([jnp.cos(raan), jnp.sin(raan), 0.0])
    apex = jnp.stack([-node[1] * jnp.cos(i), node[0] * jnp.cos(i), jnp.sin(i)])
    cos, sin = jnp.cos(argp + nu), jnp.sin(argp + nu)
    outward, forward = cos * node + sin * apex, cos * apex - sin * node
    p_over_r = 1 + e * jnp.cos(nu)
    p_over_r *= jnp.where(p_over_r > 0, 1.0, jnp.nan)
    v = jnp.sqrt(mu / p) * (e * jnp.sin(nu) * outward + p_over_r * forward)
    return p / p_over_r * outward, v


def _or_x_axis(undefined: Flag, x: Scalar, y: Scalar) -> tuple[Scalar, Scalar]:
    """The direction (x, y), or (1, 0) where it is undefined, so other derivatives stay finite."""
    return jnp.where(undefined, 1.0, x), jnp.where(undefined, 0.0, y)


def wrapped(angle: Scalar) -> Scalar:
    """`angle` in [0, 2π), where a rounding error under zero is zero and not a whole turn."""
    angle -= 2 * jnp.pi * jnp.floor((angle + _ROUNDING) / (2 * jnp.pi))
    return angle - jax.lax.stop_gradient(jnp.minimum(angle, 0.0))
