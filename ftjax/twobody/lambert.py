"""Lambert's problem: the geometry, and the velocities at both ends.

The variables λ, x, y and T are Lancaster and Blanchard's, as in D. Izzo, "Revisiting Lambert's
problem", Celestial Mechanics and Dynamical Astronomy 121 (2015).
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.derivatives import differentiable_only_if
from ftjax.core.inputs import as_choice, as_direction, as_float, as_vector
from ftjax.core.process import require_working_jax
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.twobody.lambert_time import TimeCurve
from ftjax.twobody.scalars import broadcasting

BRANCHES = ("smaller_a", "larger_a")

_COLLINEAR = 1e-12  # the sine of a transfer angle whose plane is mostly rounding error
_EDGE_ON = 1e-15  # a component of r̂₁ × r̂₂ whose sign is rounding error
_POLE = np.array([0.0, 0.0, 1.0])


class LambertSolution(Result):
    """The velocities (km/s) at departure and at arrival. They are NaN unless `ok`."""

    v1: Vector
    v2: Vector
    status: Count


def lambert(
    mu: Scalar,
    r1: Vector,
    r2: Vector,
    tof: Scalar,
    *,
    revs: Count = 0,
    prograde: Flag = True,
    branch: str | Flag = "smaller_a",
    normal: Vector | None = None,
) -> LambertSolution:
    """The conic about `mu` (km³/s²) that goes from `r1` to `r2` (km) in `tof` seconds.

    Args:
        revs: Whole revolutions on the way. A `tof` too short for them is `NO_SOLUTION`.
        prograde: Whether the angular momentum is on the side of `normal`. In a plane that
            contains `normal` (a polar plane, by default), true means the short way round.
        branch: "smaller_a" or "larger_a": which of the two conics with `revs` above zero, by
            semi-major axis. A boolean also serves, true for the larger.
        normal: The z axis by default. If given, it also sets the plane when `r1` and `r2` are in
            line with the centre, which is otherwise `DEGENERATE_PLANE`.

    `revs`, `prograde` and a boolean `branch` may be traced, so one compilation serves them all.
    """
    require_working_jax()
    if isinstance(branch, str):
        branch = as_choice("branch", branch, BRANCHES) == "larger_a"
    return _lambert(
        as_float("mu", mu, "km³/s²"),
        as_vector("r1", r1, "km"),
        as_vector("r2", r2, "km"),
        as_float("tof", tof, "s"),
        as_float("revs", revs),
        as_float("prograde", prograde),
        as_float("branch", branch),
        _POLE if normal is None else as_direction("normal", normal),
        sets_plane=normal is not None,
        direct=isinstance(revs, int) and revs == 0,
    )


@functools.partial(jax.jit, static_argnames=("sets_plane", "direct"))
def _lambert(*problem: Any, sets_plane: bool, direct: bool) -> LambertSolution:
    solve = functools.partial(_solve, sets_plane=sets_plane, direct=direct)
    signature = "(),(3),(3),(),(),(),(),(3)->(3),(3),()"
    return LambertSolution(*broadcasting(signature)(solve)(*problem))


def _solve(
    mu: Scalar,
    r1: Vector,
    r2: Vector,
    tof: Scalar,
    revs: Scalar,
    prograde: Scalar,
    larger: Scalar,
    normal: Vector,
    *,
    sets_plane: bool,
    direct: bool,
) -> tuple[Vector, Vector, Count]:
    radius1 = norm(r1)
    radius2 = norm(r2)
    chord = norm(r2 - r1)
    out1, out2 = r1 / radius1, r2 / radius2
    axis, cos_half, sin_half, planeless = _plane(
        out1, out2, unit(normal), prograde != 0, sets_plane
    )
    degenerate = planeless | (chord <= _COLLINEAR * radius1)
    chord = jnp.where(degenerate, radius1 + radius2, chord)  # so that masking it is clean

    semiperimeter = 0.5 * (radius1 + radius2 + chord)
    mean_radius = jnp.sqrt(radius1 * radius2)
    lam = mean_radius * cos_half / semiperimeter
    curve = TimeCurve(lam, chord / semiperimeter, None if direct else revs)
    time = tof * jnp.sqrt(2 * mu / semiperimeter**3)
    valid = (time > 0) & jnp.isfinite(time + lam) & (norm(normal) > 0)
    valid &= (revs >= 0) & (revs % 1 == 0)
    x, exists, converged = curve.solve(jnp.where(valid & ~degenerate, time, 1.0), larger != 0)

    y = curve.y(x)
    gamma = jnp.sqrt(0.5 * mu * semiperimeter)
    common = lam * y - x
    split = (radius1 - radius2) / chord * (lam * y + x)
    momentum = 2 * mean_radius * sin_half / chord * (y + lam * x)
    v1 = gamma / radius1 * ((common - split) * out1 + momentum * cross(axis, out1))
    v2 = gamma / radius2 * (momentum * cross(axis, out2) - (common + split) * out2)
    status = first_failure(
        (~valid, Status.INVALID_INPUT),
        (degenerate, Status.DEGENERATE_PLANE),
        (~exists, Status.NO_SOLUTION),
        (~converged, Status.NOT_CONVERGED),
    )
    ok = status == Status.OK.value
    velocities = jnp.where(ok, v1, jnp.nan), jnp.where(ok, v2, jnp.nan)
    return *differentiable_only_if(ok, velocities, (mu, r1, r2, tof, normal)), status


def _plane(
    out1: Vector, out2: Vector, normal: Vector, prograde: Flag, sets_plane: bool
) -> tuple[Vector, Scalar, Scalar, Flag]:
    """The transfer's axis, the cosine and sine of half its angle, and whether it has no plane."""
    spanned = cross(out1, out2)
    collinear = dot(spanned, spanned) < _COLLINEAR**2
    short_way = (dot(spanned, normal) >= -_EDGE_ON) == prograde
    sense = jnp.where(jnp.where(collinear, prograde, short_way), 1.0, -1.0)
    axis = sense * jnp.where(collinear, normal, spanned)
    axis -= dot(axis, out1) * out1
    planeless = collinear & ((dot(axis, axis) < _COLLINEAR**2) | (not sets_plane))
    axis = unit(axis)

    # Towards 180° the cosine comes from the signed sine of the whole angle, which is smooth there.
    sin_half = 0.5 * norm(out1 - out2)
    acute = dot(out1, out2) > 0
    cos_half = jnp.where(
        acute,
        jnp.where(short_way | collinear, 0.5, -0.5) * norm(out1 + out2),
        0.5 * dot(spanned, axis) / jnp.where(acute, 1.0, sin_half),
    )
    return axis, cos_half, sin_half, planeless
