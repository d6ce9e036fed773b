"""`levenberg_marquardt`: a traced root or fit, with the derivatives of its solution."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from ftjax.core.inputs import as_count, as_float, as_number, is_traced
from ftjax.core.process import require_working_jax
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.types import Count, Flag, Scalar
from ftjax.numerics.optimise.descent import DampedDescent, Linearised

_STATIONARY = 1e-6  # the cosine between the residual and every column of the Jacobian


class LeastSquares(Result):
    """The `x` that was reached, its `residual`, and how many Jacobians that took."""

    x: Any
    residual: Array
    iterations: Count
    status: Count


def levenberg_marquardt(
    residual: Callable[[Any], Array],
    x0: Any,
    *,
    tolerance: Scalar = 1e-10,
    max_iterations: Count = 100,
    jacobian: Callable[[Any], Array] | None = None,
) -> LeastSquares:
    """Drive `residual(x)` to zero from `x0`, which is any pytree of arrays. It is traced.

    With fewer residuals than unknowns each step is the shortest one, and `ok` means that the
    residual's norm is under `tolerance`. With more it is a fit, and a least-squares minimum is
    `ok` too. Scale `x` so that a change of one is large in every component.

    `jacobian(x)` replaces forward-mode autodiff, and gives one column per number in `x`.

    Derivatives in what `residual` closes over come from the solution, not from the steps. Where
    solutions form a curve, they are the shortest move that stays on it. Unless `ok` they are NaN.
    """
    require_working_jax()
    if not callable(residual) or not (jacobian is None or callable(jacobian)):
        raise ValueError("residual and jacobian must be functions. Give each as a function of x.")
    tolerance = as_number("tolerance", tolerance, least="zero")
    if not is_traced(max_iterations):
        max_iterations = as_count("max_iterations", max_iterations, 1, 10**9)
    flat, unravel = ravel_pytree(_as_floats(x0))
    if not flat.size:
        raise ValueError(f"x0 is {x0!r}, which holds no number. Give a first guess.")

    values = _closure_converted(lambda x: ravel_pytree(residual(unravel(x)))[0], flat)
    shape = jax.eval_shape(values, flat).size, flat.size
    if not shape[0]:
        raise ValueError("residual returns no number. Return an array of what should be zero.")

    def given(x: Array) -> Array:
        assert jacobian is not None
        matrix = jnp.asarray(jacobian(unravel(x)), float)
        if matrix.shape != shape:
            raise ValueError(f"jacobian returns shape {matrix.shape}. Return {shape}.")
        return matrix

    jacobian_at = None if jacobian is None else _closure_converted(given, flat)
    x, *outcome = _descend(values, jacobian_at, flat, tolerance, max_iterations)
    return LeastSquares(unravel(x), *outcome)


def _as_floats(x0: Any) -> Any:
    """`x0` with float64 leaves, where a list of plain numbers is one array."""

    def is_vector(node: Any) -> bool:
        return isinstance(node, list) and all(isinstance(item, int | float) for item in node)

    return jax.tree.map(lambda leaf: jnp.asarray(as_float("x0", leaf)), x0, is_leaf=is_vector)


def _closure_converted(function: Callable[[Array], Array], x: Array) -> Any:
    """`function` as a pytree of the arrays that it closes over, for the derivative rule to see."""
    closed = jax.make_jaxpr(function)(x)
    return jax.tree_util.Partial(
        lambda arrays, x: jax.core.eval_jaxpr(closed.jaxpr, arrays, x)[0], list(closed.consts)
    )


@jax.custom_jvp
def _descend(
    values: Any, jacobian_at: Any, start: Array, tolerance: Scalar, max_iterations: Count
) -> tuple[Array, Array, Count, Count]:
    """The last x, its residual, the count of evaluations, and the status."""
    count = jax.eval_shape(values, start).size

    def advance(carried: tuple[DampedDescent, Count]) -> tuple[DampedDescent, Count]:
        descent, evaluations = carried
        if jacobian_at is None:
            jacobian, value = jax.jacfwd(lambda x: (values(x),) * 2, has_aux=True)(descent.trial)
        else:
            jacobian = jacobian_at(descent.trial)
            value = values(descent.trial)
        return descent.tell(Linearised.of(jnp.column_stack([value, jacobian])))[0], evaluations + 1

    def solved(descent: DampedDescent) -> Flag:
        residual, jacobian = descent.linear.jets[:, 0], descent.linear.jets[:, 1:]
        stationary = jnp.abs(residual @ jacobian) <= _STATIONARY * descent.size * jnp.linalg.norm(
            jacobian, axis=0
        )
        fitted = (count > start.size) & stationary.all() & jnp.isfinite(descent.size)
        return (descent.size <= tolerance) | fitted

    def going(carried: tuple[DampedDescent, Count]) -> Flag:
        descent, evaluations = carried
        can_move = jnp.isfinite(descent.size) & (descent.trial != descent.x).any()
        return ((evaluations == 0) | can_move) & ~solved(descent) & (evaluations < max_iterations)

    blank = Linearised.of(jnp.zeros((count, 1 + start.size)))
    begun = DampedDescent.begin(start, blank, 0.01), jnp.int32(0)
    end, evaluations = lax.while_loop(going, advance, begun)
    status = first_failure(
        (~jnp.isfinite(end.size), Status.INVALID_INPUT), (~solved(end), Status.NOT_CONVERGED)
    )
    residual = jnp.where(jnp.isfinite(end.size), end.linear.residuals, jnp.nan)
    return end.x, residual, evaluations, status


@functools.partial(_descend.defjvp, symbolic_zeros=True)
def _descend_jvp(primals: Any, tangents: Any) -> Any:
    x, *_, status = end = _descend(*primals)
    varied = jax.tree.map(lambda leaf: not isinstance(leaf, SymbolicZero), tangents[0])
    moving, fixed = eqx.partition(primals[0], varied)
    change = eqx.filter(tangents[0], varied)

    def values(x: Array, moving: Any) -> Array:
        return eqx.combine(moving, fixed)(x)

    def gradient(x: Array, moving: Any) -> Array:
        return values(x, moving) @ jax.jacfwd(values)(x, moving)

    def along(function: Callable[[Array, Any], Array]) -> Array:
        return jax.jvp(functools.partial(function, x), (moving,), (change,))[1]

    jacobian = jax.jacfwd(values)(x, moving)
    shift = along(values)
    if jacobian.shape[0] > x.size:
        # A fit keeps its gradient zero. Its residual is not, so the curvature counts too.
        matrix = jax.jacfwd(gradient)(x, moving)
        forcing = along(gradient)
    else:
        matrix = jacobian
        forcing = shift
    dx = -jnp.where(status == Status.OK.value, jnp.linalg.pinv(matrix), jnp.nan) @ forcing
    discrete = np.zeros((), jax.dtypes.float0)
    return end, (dx, jacobian @ dx + shift, discrete, discrete)
