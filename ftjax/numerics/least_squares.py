"""Levenberg–Marquardt, as a traced loop and as single steps that another loop can drive."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from ftjax.core.inputs import as_count, as_float, as_number, is_traced
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.types import Count, Flag, Scalar
from ftjax.numerics.linear import combination, inner_products, length, solve_definite

_EASE, _STIFFEN = 0.2, 10.0  # of the damping, after a step that helped and one that did not
_STATIONARY = 1e-6  # the cosine between the residual and every column of the Jacobian


class Descent(NamedTuple):
    """The best point so far, with its residual's `size`, and the `trial` to evaluate next."""

    x: Array
    residual: Array
    jacobian: Array
    size: Scalar
    damping: Scalar
    trial: Array
    evaluations: Count

    @classmethod
    def begin(cls, x: Array, residuals: int, damping: Scalar = 1.0) -> "Descent":
        """A descent that has yet to evaluate `x`. Its first step is at most 0.5/√damping long."""
        blank = jnp.zeros(residuals), jnp.zeros((residuals, x.size)), jnp.float64(jnp.inf)
        return cls(x, *blank, jnp.float64(damping / _EASE), x, jnp.int32(0))

    def tell(self, residual: Array, jacobian: Array) -> "Descent":
        """The descent after `trial` gave this residual and Jacobian. A NaN is a failed step."""
        size = length(residual)
        better = (size < self.size) & jnp.isfinite(jacobian.sum())
        new = self.trial, residual, jacobian, size
        x, residual, jacobian, size = (
            jnp.where(better, *pair) for pair in zip(new, self, strict=False)
        )
        damping = self.damping * jnp.where(better, _EASE, _STIFFEN)
        # Damping that falls with the residual keeps Newton's convergence (Fan and Yuan, 2005).
        step = _damped_step(residual, jacobian, damping * size**2)
        return Descent(x, residual, jacobian, size, damping, x - step, self.evaluations + 1)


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

    `jacobian(x)` replaces forward-mode autodiff, and gives one column for each number in `x`.

    Derivatives in what `residual` closes over come from the solution, not from the steps. Where
    solutions form a curve, they are the shortest move that stays on it. Unless `ok` they are NaN.
    """
    tolerance = as_number("tolerance", tolerance, least="zero")
    if not is_traced(max_iterations):
        max_iterations = as_count("max_iterations", max_iterations, 1, 10**9)
    flat, unravel = ravel_pytree(_as_floats(x0))
    if not flat.size:
        raise ValueError(f"x0 is {x0!r}, which holds no number. Give a first guess.")

    values = _opened(lambda x: ravel_pytree(residual(unravel(x)))[0], flat)
    shape = jax.eval_shape(values, flat).size, flat.size
    if not shape[0]:
        raise ValueError("residual returns no number. Return an array of what should be zero.")

    def given(x: Array) -> Array:
        assert jacobian is not None
        matrix = jnp.asarray(jacobian(unravel(x)), float)
        if matrix.shape != shape:
            raise ValueError(f"jacobian returns shape {matrix.shape}. Return {shape}.")
        return matrix

    slopes = None if jacobian is None else _opened(given, flat)
    x, *outcome = _descend(values, slopes, flat, tolerance, max_iterations)
    return LeastSquares(unravel(x), *outcome)


def _as_floats(x0: Any) -> Any:
    """`x0` with float64 leaves, where a list of plain numbers is one array."""

    def is_vector(node: Any) -> bool:
        return isinstance(node, list) and all(isinstance(each, int | float) for each in node)

    return jax.tree.map(lambda leaf: jnp.asarray(as_float("x0", leaf)), x0, is_leaf=is_vector)


def _opened(function: Callable[[Array], Array], x: Array) -> Any:
    """`function` as a pytree of the arrays that it closes over, for the derivative rule to see."""
    closed = jax.make_jaxpr(function)(x)
    return jax.tree_util.Partial(
        lambda arrays, x: jax.core.eval_jaxpr(closed.jaxpr, arrays, x)[0], list(closed.consts)
    )


@jax.custom_jvp
def _descend(
    values: Any, slopes: Any, start: Array, tolerance: Scalar, max_iterations: Count
) -> tuple[Array, Array, Count, Count]:
    """The last x, its residual, the count of evaluations, and the status."""
    count = jax.eval_shape(values, start).size

    def advance(descent: Descent) -> Descent:
        if slopes is not None:
            return descent.tell(values(descent.trial), slopes(descent.trial))
        both = jax.jacfwd(lambda x: (values(x),) * 2, has_aux=True)
        return descent.tell(*both(descent.trial)[::-1])

    def solved(descent: Descent) -> Flag:
        pull = jnp.abs(combination(descent.residual, descent.jacobian))
        columns = jnp.linalg.norm(descent.jacobian, axis=0)
        fitted = (count > start.size) & (pull <= _STATIONARY * descent.size * columns).all()
        return (descent.size <= tolerance) | (fitted & jnp.isfinite(descent.size))

    def going(descent: Descent) -> Flag:
        can_move = jnp.isfinite(descent.size) & (descent.trial != descent.x).any()
        hopeful = (descent.evaluations == 0) | can_move
        return hopeful & ~solved(descent) & (descent.evaluations < max_iterations)

    end = lax.while_loop(going, advance, Descent.begin(start, count, 0.01))
    status = first_failure(
        (~jnp.isfinite(end.size), Status.INVALID_INPUT), (~solved(end), Status.NOT_CONVERGED)
    )
    last = jnp.where(jnp.isfinite(end.size), end.residual, jnp.nan)
    return end.x, last, end.evaluations, status


@functools.partial(_descend.defjvp, symbolic_zeros=True)
def _descend_jvp(primals: Any, tangents: Any) -> Any:
    x, *_, status = end = _descend(*primals)
    varied = jax.tree.map(lambda leaf: not isinstance(leaf, SymbolicZero), tangents[0])
    moving, fixed = eqx.partition(primals[0], varied)
    change = eqx.filter(tangents[0], varied)

    def values(x: Array, moving: Any) -> Array:
        return eqx.combine(moving, fixed)(x)

    def pull(x: Array, moving: Any) -> Array:
        return values(x, moving) @ jax.jacfwd(values)(x, moving)

    def along(function: Callable[[Array, Any], Array]) -> Array:
        return jax.jvp(functools.partial(function, x), (moving,), (change,))[1]

    jacobian, shift = jax.jacfwd(values)(x, moving), along(values)
    if jacobian.shape[0] > x.size:
        # A fit keeps its gradient zero. Its residual is not, so the curvature counts too.
        matrix, push = jax.jacfwd(pull)(x, moving), along(pull)
    else:
        matrix, push = jacobian, shift
    dx = -jnp.where(status == Status.OK.value, jnp.linalg.pinv(matrix), jnp.nan) @ push
    discrete = np.zeros((), jax.dtypes.float0)
    return end, (dx, jacobian @ dx + shift, discrete, discrete)


def _damped_step(residual: Array, jacobian: Array, damping: Scalar) -> Array:
    """(JᵀJ + damping)⁻¹Jᵀ times the residual, by whichever normal equations are smaller."""
    wide = jacobian.shape[0] <= jacobian.shape[1]
    tall = jacobian.T if wide else jacobian
    rows, size = tall.shape
    normal = inner_products(tall, tall, rows) + (damping + 1e-300) * jnp.eye(size)
    right = residual if wide else combination(residual, jacobian)
    solution = solve_definite(normal, right[:, None], size)[0][:, 0]
    return combination(solution, jacobian) if wide else solution
