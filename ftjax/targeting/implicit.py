"""How an optimum moves with any of its problem's numbers θ, by the optimality conditions.

`jacobian` has a row for each term at the optimum. Its first `size` columns are in the unknowns x,
and the rest are in θ. `active` flags the equalities and the slacks that bind.
"""

from ftjax.core.inputs import arrays_for
from ftjax.core.types import Flag, Rows

_RANK = 1e-9  # of the largest singular value, under which one counts as zero


def cost_slopes(jacobian: Rows, active: Flag, size: int) -> Rows:
    """The least cost's derivatives in θ. By the envelope theorem they need no curvature."""
    weights, _ = _lagrangian(jacobian, active, size)
    return weights @ jacobian[:, size:]


def optimum_slopes(jacobian: Rows, second: Rows, active: Flag, size: int) -> tuple[Rows, Rows]:
    """The derivatives in θ of x and of each term. `second` is the `jacobian`'s in each unknown.

    With A the active terms' Jacobian and P the projection on its null space, the optimum moves by
    dx where A·dx + A_θ = 0 keeps it feasible and P·(L_xx·dx + L_xθ) = 0 keeps it stationary.
    """
    xp = arrays_for((jacobian, second))
    in_x, in_theta = (jacobian[:, :size], jacobian[:, size:])
    weights, inverse = _lagrangian(jacobian, active, size)
    along = xp.eye(size) - inverse @ in_x
    curvature = weights @ second
    reduced = along @ curvature[:, :size] @ along
    # A flat direction, along which the optimum is not unique, is left out.
    softness = xp.linalg.pinv(0.5 * (reduced + reduced.T), rtol=_RANK, hermitian=True)
    dx = -inverse @ in_theta
    dx -= along @ softness @ along @ (curvature[:, :size] @ dx + curvature[:, size:])
    return dx, in_x @ dx + in_theta


def _lagrangian(jacobian: Rows, active: Flag, size: int) -> tuple[Rows, Rows]:
    """Each term's weight in it, and the pseudo-inverse of the active terms' Jacobian in x."""
    xp = arrays_for((jacobian, active))
    normals = xp.where(active[:, None] & xp.isfinite(jacobian[:, :size]), jacobian[:, :size], 0.0)
    inverse = xp.linalg.pinv(normals, rtol=_RANK)
    return xp.eye(len(jacobian))[0] - jacobian[0, :size] @ inverse, inverse
