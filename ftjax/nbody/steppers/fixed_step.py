"""The fixed-step loop, with no events inside a step. An ensemble runs in SIMD lanes."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Count, Scalar
from ftjax.nbody.dynamics import Attraction
from ftjax.nbody.state import Accuracy, Clock, Cursor, Nearest, PhaseState, Scheme, Snapshots
from ftjax.nbody.symplectic import WEIGHTS, Pull, composed_step
from ftjax.nbody.system import System
from ftjax.runtime.kernel import one_kernel

_LANES = 64  # systems flown side by side: enough to fill the loops, few enough to stay in cache

_Carry = tuple[PhaseState, Nearest]


def suits(scheme: Scheme, system: System) -> bool:
    """Whether this loop can fly the run."""
    return scheme.method in WEIGHTS and not (scheme.between_steps or system.kicks)


def advance(
    scheme: Scheme, system: System, clock: Clock, accuracy: Accuracy, cursor: Cursor, marks: Array
) -> tuple[Cursor, Snapshots]:
    """Fly to each of the ticks `marks` in turn."""
    pull = Attraction(system, cursor.bodies, clock.sense, scheme.pairs).pull
    carry = cursor.motion, cursor.nearest
    return _outcome(cursor, marks, *_march(scheme, pull, clock, carry, cursor.tick, marks))


def advance_side_by_side(
    scheme: Scheme, system: System, clock: Clock, cursor: Cursor, tick: Count, marks: Array
) -> tuple[Cursor, Snapshots]:
    """`advance` under gravity alone, for a leading axis of systems that are all at `tick`.

    `vmap` would put that axis first, where XLA does not vectorise it. Here it goes last.
    """
    size = len(cursor.motion.r)
    blocks = -(-size // _LANES)
    width = -(-size // blocks)

    def to_blocks(x: Array) -> Array:
        padded = jnp.concatenate([x, x[: blocks * width - size]])
        return jnp.moveaxis(padded.reshape(blocks, width, *x.shape[1:]), 1, -1)

    def from_blocks(x: Array) -> Array:
        return jnp.moveaxis(x, -1, 1).reshape(blocks * width, *x.shape[1:-1])[:size]

    @one_kernel
    def block(gm: Array, clock: Clock, carry: _Carry, tick: Count, marks: Array) -> Any:
        return _march(scheme, lambda r, _: scheme.pairs.pull(gm, r), clock, carry, tick, marks)

    lanes = (
        jnp.expand_dims(system.G, 1) * cursor.bodies.masses,
        clock,
        (cursor.motion, cursor.nearest),
    )
    flown = lax.map(lambda own: block(*own, tick, marks), jax.tree.map(to_blocks, lanes))
    return jax.vmap(_outcome, (0, None, 0, 0))(cursor, marks, *jax.tree.map(from_blocks, flown))


def _march(
    scheme: Scheme, pull: Pull, clock: Clock, carry: _Carry, tick: Count, marks: Array
) -> tuple[_Carry, tuple[Array, Array]]:
    h = clock.span / clock.ticks

    def step(tick: Count, carry: _Carry, h: Scalar = h) -> _Carry:
        motion, nearness = composed_step(scheme.method, pull, carry[0], h)
        return motion, carry[1].updated(nearness, jnp.expand_dims(clock.at(tick + 1), 0))

    def to_mark(carry: _Carry, ticks: Any) -> tuple[_Carry, Any]:
        first, mark = ticks

        def step_or_idle(tick: Count, carry: _Carry) -> _Carry:
            return step(jnp.minimum(tick, mark - 1), carry, jnp.where(tick < mark, h, 0.0))

        if scheme.stride is None:
            carry = lax.fori_loop(first, mark, step, carry)
        else:
            carry = _in_blocks(step_or_idle, first, scheme.stride, carry)
        return carry, sample(carry)

    def sample(carry: _Carry) -> tuple[Array, Array]:
        return carry[0].r.swapaxes(0, 1), carry[0].v.swapaxes(0, 1)

    if scheme.stride is None:
        return lax.scan(to_mark, carry, (jnp.append(tick, marks[:-1]), marks))
    # With a stride, the first mark is the start itself.
    end, (r, v) = lax.scan(to_mark, carry, (marks[:-1], marks[1:]))
    first_r, first_v = sample(carry)
    return end, (jnp.concatenate([first_r[None], r]), jnp.concatenate([first_v[None], v]))


def _in_blocks(step: Any, first: Count, count: int, carry: _Carry) -> _Carry:
    """At least `count` steps, in √count blocks that reverse mode recomputes and does not store."""
    size = math.isqrt(count - 1) + 1

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def block(carry: _Carry, start: Count) -> tuple[_Carry, None]:
        return lax.fori_loop(0, size, lambda k, carry: step(start + k, carry), carry), None

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def blocks(carry: _Carry) -> _Carry:
        return lax.scan(block, carry, first + jnp.arange(0, count, size))[0]

    return blocks(carry) if count > 1 else block(carry, first)[0]


def _outcome(
    cursor: Cursor, marks: Array, carry: _Carry, states: tuple[Array, Array]
) -> tuple[Cursor, Snapshots]:
    motion, nearest = carry
    owner = jnp.broadcast_to(cursor.bodies.owner, states[0].shape[:2])
    steps = cursor.steps + marks[-1] - cursor.tick
    end = cursor._replace(tick=marks[-1], motion=motion, shown=motion, nearest=nearest, steps=steps)
    return end, Snapshots(*states, owner, jnp.ones(marks.shape, bool))
