"""Starting and advancing a run, with its rules for `vmap` and for derivatives."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from ftjax.core.status import Status, first_failure
from ftjax.core.types import Scalar
from ftjax.core.vectors import dot
from ftjax.nbody.checks import check_memory
from ftjax.nbody.dynamics import Attraction
from ftjax.nbody.pairs import Pairs
from ftjax.nbody.state import (
    Accuracy,
    Bodies,
    Clock,
    Cursor,
    Mergers,
    Nearest,
    PhaseState,
    Scheme,
    Snapshots,
)
from ftjax.nbody.steppers import fixed_step, with_encounters
from ftjax.nbody.system import System
from ftjax.runtime.kernel import one_kernel

_LEAST_ENSEMBLE = 8  # fewer systems run as fast one by one
# Sources × bodies. Above it dispatch costs little, and XLA hands the long sums to a library that
# cannot be called from inside one kernel.
_MOST_IN_ONE_KERNEL = 32**2


@functools.partial(jax.jit, static_argnums=0)
def start(pairs: Pairs, system: System, sense: Scalar) -> Cursor:
    """The cursor before the first step."""
    count = len(system)
    zeros = jnp.zeros(len(system))
    bodies = Bodies(system.masses, system.radii, jnp.arange(count, dtype=jnp.int32))
    field = Attraction(system, bodies, sense, pairs)
    r, v = system.r.T, sense * system.v.T
    a, nearness = field.pull(r, v)
    separation = pairs.across(r)
    coincide = (dot(separation, separation, axis=0) == 0) & (field.attraction() > 0)
    finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves((system, a))]).all()
    negative = (system.masses < 0).any() | (system.radii < 0).any() | (system.G <= 0)
    return Cursor(
        tick=jnp.int64(0),
        u=jnp.float64(0.0),
        motion=PhaseState(r, v, a),
        shown=PhaseState(r, v, a),
        nearest=Nearest(nearness, jnp.zeros_like(nearness)),
        bodies=bodies,
        mergers=Mergers(jnp.full(count, -1, jnp.int32), zeros, zeros, zeros),
        fired=jnp.array([(kick.t < system.t) | (sense < 0) for kick in system.kicks], bool),
        kick_due=jnp.bool_(False),
        trial=jnp.float64(jnp.inf),
        to_contact=jnp.float64(jnp.inf),
        steps=jnp.int64(0),
        status=first_failure((~finite | negative | coincide.any(), Status.INVALID_INPUT)),
    )


@functools.partial(jax.jit, static_argnums=0)
def advance(
    scheme: Scheme,
    system: System,
    clock: Clock,
    accuracy: Accuracy,
    cursor: Cursor | None,
    marks: Array,
) -> tuple[Cursor, Snapshots]:
    """Fly from `cursor`, or from the start if it is None, to each of the ticks `marks`."""
    return _compiled(scheme, system, clock, accuracy, cursor, marks)


def _plain(
    scheme: Scheme, system: System, clock: Clock, accuracy: Accuracy, cursor: Any, marks: Array
) -> tuple[Cursor, Snapshots]:
    cursor = start(scheme.pairs, system, clock.sense) if cursor is None else cursor
    loop = fixed_step if fixed_step.suits(scheme, system) else with_encounters
    return loop.advance(scheme, system, clock, accuracy, cursor, marks)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _compiled(
    scheme: Scheme, system: System, clock: Clock, accuracy: Accuracy, cursor: Any, marks: Array
) -> tuple[Cursor, Snapshots]:
    scheme = dataclasses.replace(scheme, stride=None)
    cursor = start(scheme.pairs, system, clock.sense) if cursor is None else cursor
    single: Any = functools.partial(_plain, scheme)
    if max(len(scheme.pairs.sources), 1) * len(system) <= _MOST_IN_ONE_KERNEL:
        single = one_kernel(single)
    kernel = custom_vmap(single)

    @kernel.def_vmap
    def ensemble(size: int, batched: Any, *problem: Any) -> Any:
        system, clock, _, cursor, marks = problem
        check_memory(marks.shape[-1], len(system), len(scheme.pairs), size)
        in_step = not (batched[3].tick or batched[4])
        plain = fixed_step.suits(scheme, system) and not system.forces and scheme.pairs.unrolled
        if in_step and plain and size >= _LEAST_ENSEMBLE and jax.default_backend() == "cpu":
            system, clock, _, lanes, _ = jax.tree.map(
                lambda x, has: x if has else jnp.broadcast_to(x, (size, *x.shape)),
                problem,
                tuple(batched),
            )
            flown = fixed_step.advance_side_by_side(
                scheme, system, clock, lanes, cursor.tick, marks
            )
        else:
            axes = jax.tree.map(lambda has: 0 if has else None, tuple(batched))
            flown = jax.vmap(single, axes)(*problem)
        return flown, jax.tree.map(lambda _: True, flown)

    return kernel(system, clock, accuracy, cursor, marks)


@functools.partial(_compiled.defjvp, symbolic_zeros=True)
def _compiled_jvp(scheme: Scheme, primals: Any, tangents: Any) -> Any:
    flown, tangent = _differentiate(scheme, primals, tangents)
    # `vmap` needs the same outputs batched here as in `ensemble`, which batches them all. So tie
    # each to every input; XLA drops a choice between equals.
    tie = sum(jnp.ravel(leaf)[:1].sum() for leaf in jax.tree.leaves(primals)) > 0
    return jax.tree.map(lambda x: jnp.where(tie, x, x), flown), tangent


def _differentiate(scheme: Scheme, primals: Any, tangents: Any) -> Any:
    leaves, structure = jax.tree.flatten(primals)
    moving = {
        k: tangent
        for k, tangent in enumerate(jax.tree.leaves(tangents))
        if not isinstance(tangent, SymbolicZero) and tangent.dtype == jnp.float64
    }
    point, unravel = ravel_pytree({k: leaves[k] for k in moving})
    direction = ravel_pytree(moving)[0]

    def fly(point: Array) -> Any:
        moved = unravel(point)
        problem = jax.tree.unflatten(structure, [moved.get(k, x) for k, x in enumerate(leaves)])
        return _plain(scheme, *problem)

    if scheme.stride is not None:
        return jax.jvp(fly, (point,), (direction,))

    # Reverse mode cannot go through a loop of unknown length. The Jacobian, built in forward
    # mode, times the tangent is a product that it can transpose.
    def floats_and_all(point: Array) -> Any:
        flown = fly(point)
        return [x for x in jax.tree.leaves(flown) if x.dtype == jnp.float64], flown

    jacobians, flown = jax.jacfwd(floats_and_all, has_aux=True)(point)
    rows = iter(jacobians)

    def tangent_of(x: Array) -> Any:
        if x.dtype == jnp.float64:
            return next(rows) @ direction
        return np.zeros(x.shape, jax.dtypes.float0)

    return flown, jax.tree.map(tangent_of, flown)
