"""Where an approach hyperbola is aimed: its B-plane coordinates."""

import jax
import jax.numpy as jnp

from ftjax.core.derivatives import differentiable_only_if
from ftjax.core.inputs import as_direction, as_float, as_vector
from ftjax.core.process import require_working_jax
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.twobody.scalars import broadcasting

_ALONG_POLE = 1e-12  # the sine of an angle from the pole that leaves T to rounding error


class BPlane(Result):
    """The aim point of a flyby, in km.

    B runs from the body to where the incoming asymptote, along S, pierces the plane normal to
    it. `b` is its length, and `b_t` and `b_r` its components along T = S × pole and R = S × T.
    `v_infinity` is the incoming velocity (km/s), and `periapsis` the least distance from the
    body's centre.
    """

    b_t: Scalar
    b_r: Scalar
    b: Scalar
    v_infinity: Vector
    periapsis: Scalar
    status: Count


def b_plane(mu: Scalar, r: Vector, v: Vector, pole: Vector = (0.0, 0.0, 1.0)) -> BPlane:
    """The B-plane of position `r` (km) and velocity `v` (km/s) relative to a body of `mu` (km³/s²).

    An orbit that is not hyperbolic is `NO_SOLUTION`, with NaN in every field. An approach along
    `pole` is `DEGENERATE_PLANE`, with NaN in `b_t` and `b_r`.
    """
    require_working_jax()
    vectors = as_vector("r", r, "km"), as_vector("v", v, "km/s"), as_direction("pole", pole)
    return BPlane(*_b_plane(as_float("mu", mu, "km³/s²"), *vectors))


@jax.jit
@broadcasting("(),(3),(3),(3)->(),(),(),(3),(),()")
def _b_plane(mu: Scalar, r: Vector, v: Vector, pole: Vector) -> tuple[Scalar, ...]:
    excess = dot(v, v) - 2 * mu / norm(r)
    valid = (mu > 0) & jnp.isfinite(excess + dot(pole, pole))
    hyperbolic = valid & (excess > 0)
    speed = jnp.sqrt(jnp.where(hyperbolic, excess, 1.0))
    h = cross(r, v)
    eccentricity = cross(v, h) / mu - unit(r)
    # Nothing divides by |h|, so a head-on approach is as smooth as any other.
    s_axis = unit(eccentricity + speed / mu * cross(h, eccentricity))
    aim = cross(s_axis, h) / speed
    across = cross(s_axis, unit(pole))
    t_axis = unit(across)
    oriented = hyperbolic & (norm(across) > _ALONG_POLE)
    components = dot(aim, t_axis), dot(aim, cross(s_axis, t_axis))
    invariants = norm(aim), speed * s_axis, dot(h, h) / (mu * (1 + norm(eccentricity)))

    def only_if(ok: Flag, values: tuple[Scalar, ...]) -> list[Scalar]:
        shown = [jnp.where(ok, value, jnp.nan) for value in values]
        return differentiable_only_if(ok, shown, (mu, r, v, pole))

    return (
        *only_if(oriented, components),
        *only_if(hyperbolic, invariants),
        first_failure(
            (~valid, Status.INVALID_INPUT),
            (~hyperbolic, Status.NO_SOLUTION),
            (~oriented, Status.DEGENERATE_PLANE),
        ),
    )
