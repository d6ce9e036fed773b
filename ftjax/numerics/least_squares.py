"""Levenberg–Marquardt, as a traced loop and as single steps that another loop can drive."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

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
    """
    flat, unravel = ravel_pytree(jax.tree.map(lambda leaf: jnp.asarray(leaf, float), x0))

    def values(x: Array) -> tuple[Array, Array]:
        return (jnp.ravel(residual(unravel(x))),) * 2

    def advance(descent: Descent) -> Descent:
        if jacobian is None:
            return descent.tell(*jax.jacfwd(values, has_aux=True)(descent.trial)[::-1])
        return descent.tell(values(descent.trial)[0], jacobian(unravel(descent.trial)))

    count = jax.eval_shape(values, flat)[0].size

    def solved(descent: Descent) -> Flag:
        pull = jnp.abs(combination(descent.residual, descent.jacobian))
        columns = jnp.linalg.norm(descent.jacobian, axis=0)
        fitted = (count > flat.size) & (pull <= _STATIONARY * descent.size * columns).all()
        return (descent.size <= tolerance) | (fitted & jnp.isfinite(descent.size))

    def going(descent: Descent) -> Flag:
        can_move = jnp.isfinite(descent.size) & (descent.trial != descent.x).any()
        hopeful = (descent.evaluations == 0) | can_move
        return hopeful & ~solved(descent) & (descent.evaluations < max_iterations)

    end = lax.while_loop(going, advance, Descent.begin(flat, count, 0.01))
    status = first_failure(
        (~jnp.isfinite(end.size), Status.INVALID_INPUT), (~solved(end), Status.NOT_CONVERGED)
    )
    last = jnp.where(jnp.isfinite(end.size), end.residual, jnp.nan)
    return LeastSquares(unravel(end.x), last, end.evaluations, status)


def _damped_step(residual: Array, jacobian: Array, damping: Scalar) -> Array:
    """(JᵀJ + damping)⁻¹Jᵀ times the residual, by whichever normal equations are smaller."""
    wide = jacobian.shape[0] <= jacobian.shape[1]
    tall = jacobian.T if wide else jacobian
    rows, size = tall.shape
    normal = inner_products(tall, tall, rows) + (damping + 1e-300) * jnp.eye(size)
    right = residual if wide else combination(residual, jacobian)
    solution = solve_definite(normal, right[:, None], size)[0][:, 0]
    return combination(solution, jacobian) if wide else solution
