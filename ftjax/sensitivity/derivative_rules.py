"""A leg's optimum and its trial flights, as JAX functions of every number in their problem.

Each derivative is a small Jacobian, in just the numbers that move, times their tangents. That
transposes, so every mode works. The Jacobians are themselves differentiable, to any order.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.derivatives import with_jacobian
from ftjax.core.inputs import arrays_for, is_traced
from ftjax.core.types import Count, Rows, Scalar
from ftjax.forces.world import World
from ftjax.numerics.optimise.program import Effort
from ftjax.numerics.packing import Packing, pack, with_columns
from ftjax.runtime.staged import staged
from ftjax.sensitivity.continuation import Followed, Following
from ftjax.targeting import implicit
from ftjax.targeting.layout import Given, is_unknown, layout_of, trajectory_in
from ftjax.targeting.linearise import Linearising
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import LeastDv, Trajectory

_trajectory_in = jax.jit(trajectory_in, static_argnums=0)
_optimum_slopes = jax.jit(implicit.optimum_slopes, static_argnums=3)


class _TracedProblem:
    """That of a problem, as a function of those of its leaves that are traced.

    It holds no tracer, so a derivative rule may close over it.
    """

    def __init__(self, solver: str, world: World, problem: Problem, free: tuple[int, ...]) -> None:
        forces = jax.tree.leaves(world.plug_ins)
        varied = tuple(k for k, leaf in enumerate(forces) if is_traced(leaf))
        leaves = jax.tree.leaves((problem, world.gms, [forces[k] for k in varied]))
        self._leaves = list(map(_concrete, leaves))
        ends = np.cumsum([0, *map(np.size, self._leaves)])
        self._slots = [range(*ends[k : k + 2]) for k, leaf in enumerate(leaves) if is_traced(leaf)]

        numbers = np.zeros(sum(np.size(forces[k]) for k in varied))
        self.layout = layout_of(Packing.of(Given(problem, np.zeros(3), numbers)))
        self.work = Linearising(self.layout, solver, free, force_leaves=varied)
        self.world = dataclasses.replace(
            world.common(), plug_ins=jax.tree.map(_concrete, world.plug_ins)
        )

    def numbers(self, leaves: list[Any]) -> Rows:
        """The one row of given numbers, with these for the traced `leaves`."""
        known = pack(self._leaves)[None].astype(float)
        slots = np.array([slot for slots in self._slots for slot in slots], int)
        return with_columns(known, slots, pack([np.zeros(0), *leaves])[None])

    def varying(self, moving: tuple[int, ...]) -> Linearising:
        """The work with derivatives in those of the traced leaves too."""
        varied = tuple(slot for k in moving for slot in self._slots[k])
        return dataclasses.replace(self.work, varied=varied)

    def jets(self, work: Linearising, numbers: Rows) -> Rows:
        """Each row's, with their parts on an axis of their own."""
        jets = staged(work, self.world, numbers)
        return jets.reshape(len(numbers), 2**work.order, self.layout.rows, -1)


def _traced_leaves(world: World, problem: Problem) -> list[Any]:
    return list(filter(is_traced, jax.tree.leaves((problem, world.gms, world.plug_ins))))


def _concrete(leaf: Any) -> np.ndarray:
    return np.zeros(leaf.shape, leaf.dtype) if is_traced(leaf) else np.asarray(leaf)


def trial(solver: str, world: World, problem: Problem) -> tuple[Trajectory, Rows]:
    """The problem's guess as it is flown, and its defects."""
    evaluation = _TracedProblem(solver, world, problem, free=())

    def jets(moving: tuple[int, ...], leaves: list[Any]) -> Rows:
        return evaluation.jets(evaluation.varying(moving), evaluation.numbers(leaves))[0, 0]

    values = with_jacobian(
        lambda leaves: jets((), leaves)[:, 0], lambda moving, leaves: jets(moving, leaves)[:, 1:]
    )(_traced_leaves(world, problem))
    layout = evaluation.layout
    return _trajectory_in(layout.trajectory, values), values[layout.values.defects[0]]


def optimum(
    solver: str, world: World, problem: Problem, effort: Effort, start: np.ndarray | None = None
) -> tuple[Scalar, Trajectory, Count]:
    """The total Δv and the trajectory at the optimum near the problem's guess, and a status.

    They hold only if that is OK. `start` has the numbers of a problem of the same shape, whose
    optimum that guess is.
    """
    scales = [node.scale for node in jax.tree.leaves(problem, is_unknown) if is_unknown(node)]
    free = tuple(np.flatnonzero(pack(scales)).tolist())
    found = _followed(solver, _fixed(world), _fixed(problem), free, effort, start)
    evaluation = _TracedProblem(solver, world, problem, free)
    leaves = _traced_leaves(world, problem)
    layout = evaluation.layout
    if not leaves:
        trajectory = _trajectory_in(layout.trajectory, found.values)
        return trajectory.dv.sum(), trajectory, found.status.astype(int)

    moved, least_dv = _rules(evaluation)
    # Second derivatives of the flight compile for long. Under `grad`, a checkpoint leaves them
    # out unless something that needs them is differentiated.
    trajectory = _trajectory_in(layout.trajectory, jax.checkpoint(moved)(leaves, found))
    total = least_dv(leaves, found) if type(problem.objective) is LeastDv else trajectory.dv.sum()
    return total, trajectory, found.status.astype(int)


def _fixed(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: lax.stop_gradient(leaf) if is_traced(leaf) else leaf, tree)


def _followed(
    solver: str,
    world: World,
    problem: Problem,
    free: tuple[int, ...],
    effort: Effort,
    start: np.ndarray | None,
) -> Followed:
    evaluation = _TracedProblem(solver, world, problem, free)
    goal = evaluation.numbers(_traced_leaves(world, problem))
    starts = goal if start is None else with_columns(goal, np.arange(start.size), start[None])
    following = Following(evaluation.work, Effort._make(map(float, effort)))
    rows = arrays_for(goal).hstack([goal, starts])
    return following.result.unpack(staged(following, evaluation.world, rows)[0])


def _rules(evaluation: _TracedProblem) -> tuple[Callable[..., Array], Callable[..., Array]]:
    """Functions of the traced leaves and of what was found: the optimum, and its total Δv.

    The optimum is its unknowns, and then its terms' values.
    """
    layout = evaluation.layout
    free = list(evaluation.work.free)
    unknowns = layout.unknowns[free]
    size = len(free)

    def linearised(moving: tuple[int, ...], leaves: list[Any], found: Followed) -> tuple[Rows, ...]:
        solved = moved(leaves, found)[None, :size]
        numbers = with_columns(evaluation.numbers(leaves), unknowns, solved)
        xp = arrays_for(found)
        jacobian = evaluation.jets(evaluation.varying(moving), numbers)[0, 0, :, 1:]
        active = (
            np.arange(layout.terms.equal.stop) > 0,
            found.binds > 0,
            np.zeros(layout.trajectory.size, bool),
        )
        return numbers, jacobian, xp.concatenate(active)

    def of_optimum(moving: tuple[int, ...], leaves: list[Any], found: Followed) -> Rows:
        numbers, jacobian, active = linearised(moving, leaves, found)
        scales = numbers[0, layout.scales[free]][:, None]
        steps = scales * np.eye(numbers.shape[1])[unknowns]
        rows = jnp.hstack([jnp.broadcast_to(numbers, steps.shape), steps])
        second = evaluation.jets(evaluation.varying(moving).differentiated(), rows)[:, 1, :, 1:]
        dx, of_terms = _optimum_slopes(jacobian, second, active, size)
        return jnp.vstack([scales * dx, of_terms])

    def of_least_dv(moving: tuple[int, ...], leaves: list[Any], found: Followed) -> Rows:
        numbers, jacobian, active = linearised(moving, leaves, found)
        return numbers[0, layout.problem.objective.unit] * implicit.cost_slopes(
            jacobian, active, size
        )

    def total(_: list[Any], found: Followed) -> Scalar:
        return abs(found.values[layout.terms.slack.stop :][: layout.shape.burns]).sum()

    moved = with_jacobian(lambda _, found: pack([found.unknowns, found.values]), of_optimum)
    return moved, with_jacobian(total, of_least_dv)
