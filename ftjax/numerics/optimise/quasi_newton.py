"""BFGS from many starts at once, a start in each lane, for costs that are cheap and smooth."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Count, Flag, Scalar
from ftjax.runtime.idioms import once

_DIFFERENCE = 1e-8
_LONGEST = 0.6  # step, in any unknown
_SETTLED = 2e-6  # of the cost: a lane stops when its predicted gain is under this twice running


class _Bfgs(NamedTuple):
    """The best point so far, the `inverse` of its Hessian, and the `reach` of the next step."""

    x: Array
    cost: Scalar
    gradient: Array
    details: Array
    inverse: Array
    reach: Scalar
    settled: Scalar
    turn: Count


def descend(
    function: Callable[[Array], tuple[Array, Array]], x: Array, details: int, iterations: Count
) -> tuple[Array, Scalar, Array]:
    """A local minimum near each column of `x`: its place, its positive cost and its details.

    `function` maps (unknowns, points, lanes) to the costs, and to the first point's details. The
    points are those of a forward difference, which compiles in a third of autodiff's time. A cost
    of NaN rejects the step. Scale `x` so that a change of one is large.
    """
    size, lanes = x.shape
    identity = np.eye(size)[..., None]
    shifts = _DIFFERENCE * np.eye(size, size + 1, 1)[..., None]

    def advance(at: _Bfgs) -> _Bfgs:
        direction = once(-_times(at.inverse, at.gradient))
        longest = functools.reduce(jnp.maximum, list(jnp.abs(direction)))
        share = once(jnp.minimum(at.reach, _LONGEST / (longest + 1e-300)))
        step = once(share * direction)
        costs, there = function(once((at.x + step)[:, None] + shifts))
        cost = costs[0]
        gradient = once((costs[1:] - costs[0]) / _DIFFERENCE)

        change = once(gradient - at.gradient)
        going = at.settled < 2
        curvature = once(_dot(step, change))
        finite = jnp.isfinite(_dot(gradient, gradient))
        better = once(going & finite & (cost < at.cost))
        # A step that went far wrong says little about the curvature here.
        updates = going & finite & (curvature > 0) & (cost < 1.5 * at.cost)
        first = identity * (0.05 * cost / (_dot(gradient, gradient) + 1e-300))
        inverse = jnp.where(updates, _updated(at.inverse, step, change, curvature), at.inverse)
        predicted_gain = -_dot(direction, at.gradient)
        flat = better & (curvature < 0.3 * share * predicted_gain)
        reach = jnp.where(
            better, jnp.where(flat, 3 * share, 1.0), jnp.where(updates, 0.7, 0.2) * share
        )
        settled = jnp.where(
            (predicted_gain < _SETTLED * at.cost) & (at.turn > 0), at.settled + 1, 0.0
        )
        return _Bfgs(
            x=jnp.where(better, at.x + step, at.x),
            cost=jnp.where(better, cost, at.cost),
            gradient=jnp.where(better, gradient, at.gradient),
            details=jnp.where(better, there, at.details),
            inverse=jnp.where(at.turn == 0, first, inverse),
            reach=jnp.where(at.turn == 0, 1.0, reach),
            settled=jnp.where(going & (finite | (at.turn > 0)), settled, 2.0),
            turn=at.turn + 1,
        )

    def unfinished(at: _Bfgs) -> Flag:
        return (at.settled < 2).any() & (at.turn <= iterations)

    zero = jnp.zeros(lanes)
    blank = jnp.zeros((details, lanes))
    start = _Bfgs(x, zero + np.inf, 0 * x, blank, zero * identity, zero, zero, jnp.int32(0))
    end = lax.while_loop(unfinished, advance, start)
    return end.x, end.cost, end.details


def _updated(inverse: Array, step: Array, change: Array, curvature: Scalar) -> Array:
    """The nearest inverse Hessian that takes this `change` of the gradient to this `step`."""
    guess = once(_times(inverse, change))
    along = once(step / curvature)
    weight = once(0.5 * (curvature + _dot(change, guess)) * along - guess)
    return inverse + along[:, None] * weight + weight[:, None] * along


def _dot(a: Array, b: Array) -> Array:
    return functools.reduce(jnp.add, list(a * b))


def _times(matrix: Array, vector: Array) -> Array:
    return _dot(matrix, vector[:, None])
