"""A step of one of Diffrax's solvers, rearranged for r″ = a(u, r, v).

Only accelerations are stored: the stage positions follow from the square of the Butcher tableau.
The stages are a rolled loop, so the forces are compiled once and not once a stage.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Count, Scalar
from ftjax.runtime.idioms import once, row, turns, with_row

# Each solver's name in Diffrax, its longest step in timescales, and a weight on its error estimate.
# Diffrax's estimate for Dopri5 is 2/3 of the classic one.
SOLVERS = {"dopri5": ("Dopri5", 0.15, 1.5), "dopri8": ("Dopri8", 0.5, 1.0)}


class Method(NamedTuple):
    """Each stage's share of the step, and the weights of the earlier stages in its r and its v."""

    nodes: np.ndarray
    for_r: np.ndarray
    for_v: np.ndarray
    for_error: np.ndarray
    order: int
    step_cap: float


class Point(NamedTuple):
    """A position, a velocity and an acceleration, with components on the first axis."""

    r: Array
    v: Array
    a: Array


class Step(NamedTuple):
    """The motion over `h` seconds."""

    start: Point
    end: Point
    h: Scalar

    def position(self, share: Scalar) -> Array:
        """At that `share` of the step, on the quintic through both ends."""
        (r0, v0, a0), (r1, v1, a1), h = self
        rest = 1 - share
        early = h * share * rest**3 * ((1 + 3 * share) * v0 + 0.5 * h * share * a0)
        late = h * rest * share**3 * (0.5 * h * rest * a1 - (1 + 3 * rest) * v1)
        return r0 + share**3 * (10 + share * (6 * share - 15)) * (r1 - r0) + early + late


@functools.cache
def method(solver: str) -> Method:
    """The method of one of `SOLVERS`."""
    import diffrax  # here, since a process that only loads compiled code has no need of it

    name, step_cap, error_weight = SOLVERS[solver]
    diffrax_solver = getattr(diffrax, name)()
    tableau = diffrax_solver.tableau
    for_v = np.zeros((tableau.num_stages,) * 2)
    for stage, weights in enumerate(tableau.a_lower, start=1):
        for_v[stage, :stage] = weights
    nodes = np.append(0.0, tableau.c)
    for_error = error_weight * tableau.b_error
    return Method(nodes, for_v @ for_v, for_v, for_error, diffrax_solver.order(None), step_cap)


def step(
    method: Method,
    acceleration: Callable[[Count, Array, Callable[[], Array]], Array],
    start: Point,
    h: Scalar,
    first_stage: Count = 1,
) -> tuple[Step, Array]:
    """The step of `h` from `start`, and its stages' accelerations.

    `acceleration(stage, r, velocity)` calls `velocity()` if it needs that, which is half of a
    stage's arithmetic. With a `first_stage` of 0, `start.a` is recomputed.
    """
    stages = method.nodes.size
    first_stage = turns(first_stage, 0)

    def stage(i: Count, carried: tuple[Array, Array]) -> tuple[Array, Array]:
        known, r = carried
        a = acceleration(i, r, lambda: once(start.v + h * _blend(row(method.for_v, i), known)))
        known = with_row(known, i, a)
        # Each pass computes the next stage's position, which XLA would repeat for each use.
        drift = row(method.nodes, i + 1) * start.v + h * _blend(row(method.for_r, i + 1), known)
        return known, start.r + h * drift

    blank = jnp.broadcast_to(start.a, (stages, *start.a.shape))
    opening = start.r + h * (row(method.nodes, first_stage) * start.v)
    known, r = lax.fori_loop(first_stage, stages, stage, (blank, opening))
    # The last stage is the solution itself, so its acceleration starts the next step.
    end = Point(r, once(start.v + h * _blend(method.for_v[-1], known)), known[-1])
    return Step(start._replace(a=known[0]), end, h), known


def errors(method: Method, accelerations: Array, h: Scalar) -> tuple[Array, Array]:
    """The estimated errors of a step's r and v, from its stages' `accelerations`."""
    for_r = method.for_error @ method.for_v
    return h * h * _blend(for_r, accelerations), h * _blend(method.for_error, accelerations)


def _blend(weights: Any, accelerations: Array) -> Array:
    """The weighted sum, term by term: XLA would not fuse a reduction, and known zeros drop out."""
    known = isinstance(weights, np.ndarray)
    used = np.flatnonzero(weights).tolist() if known else range(len(weights) - 1)
    return functools.reduce(lax.add, [weights[j] * accelerations[j] for j in used])
