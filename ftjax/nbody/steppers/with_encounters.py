"""The general loop: steps of any length, which stop on a kick or a contact."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Scalar
from ftjax.core.vectors import dot
from ftjax.nbody import impulses
from ftjax.nbody.dynamics import Attraction
from ftjax.nbody.encounters import SweptPairs
from ftjax.nbody.pairs import nearness
from ftjax.nbody.state import Accuracy, Clock, Cursor, Nearest, PhaseState, Scheme, Snapshots
from ftjax.nbody.steppers import adaptive
from ftjax.nbody.symplectic import WEIGHTS, composed_step
from ftjax.nbody.system import System


def advance(
    scheme: Scheme, system: System, clock: Clock, accuracy: Accuracy, cursor: Cursor, marks: Array
) -> tuple[Cursor, Snapshots]:
    """Fly to each of the ticks `marks` in turn."""

    has_end = jnp.isfinite(clock.span)

    def to_mark(cursor: Cursor, mark: Count) -> tuple[Cursor, Snapshots]:
        cursor = lax.while_loop(
            lambda cursor: (cursor.tick < mark) & (cursor.status == Status.OK.value) & has_end,
            functools.partial(_step_or_event, scheme, system, clock, accuracy, mark),
            cursor,
        )
        owner = cursor.bodies.owner
        r, v = (x.T[owner] if scheme.collisions else x.T for x in (cursor.shown.r, cursor.shown.v))
        return cursor, Snapshots(r, v, owner, cursor.tick >= mark)

    return lax.scan(to_mark, cursor, marks)


def _step_or_event(
    scheme: Scheme, system: System, clock: Clock, accuracy: Accuracy, mark: Count, cursor: Cursor
) -> Cursor:
    """A merger or a kick if one is due, and else an attempt at a step."""
    field = Attraction(system, cursor.bodies, clock.sense, scheme.pairs)

    def after(change: Cursor) -> Cursor:
        r, v = change.motion.r, change.motion.v
        a, _ = Attraction(system, change.bodies, clock.sense, scheme.pairs).pull(r, v)
        return change._replace(motion=PhaseState(r, v, a))

    def step_or_kick() -> Cursor:
        step = functools.partial(_attempt, scheme, field, clock, accuracy, mark, cursor)
        if not system.kicks:
            return step()
        return lax.cond(cursor.kick_due, lambda: after(impulses.kicked(system, cursor)), step)

    if not scheme.collisions:
        return step_or_kick()
    collides = impulses.touching(field, cursor.motion.r).any()
    return lax.cond(collides, lambda: after(impulses.merged(field, cursor)), step_or_kick)


def _attempt(
    scheme: Scheme, field: Attraction, clock: Clock, accuracy: Accuracy, mark: Count, cursor: Cursor
) -> Cursor:
    """One step, which is rejected if its error is too large or it goes through a body."""
    system = field.system
    start = cursor.motion
    leapfrog = scheme.method == "adaptive_leapfrog"
    tick = mark if leapfrog else cursor.tick + 1
    stop = clock.at(tick)
    free = _free_step(scheme.method, field, clock, accuracy, cursor)
    h = jnp.minimum(free, cursor.to_contact)
    arrives = stop - cursor.u <= h
    end_u = jnp.where(arrives, stop, cursor.u + h)
    h = jnp.where(arrives, stop - cursor.u, h)
    kick_due: Flag = False
    if system.kicks:
        # A kick at exactly a sample's time comes after it, so a restart from there fires it once.
        _, kick_t = impulses.next_kick(system, cursor.fired)
        kick_u = kick_t - system.t
        kick_due = (kick_t < system.t + stop) & (kick_u <= end_u)
        h = jnp.where(kick_due, kick_u - cursor.u, h)
        end_u = jnp.where(kick_due, kick_u, end_u)
        arrives &= ~kick_due

    if scheme.method == "dopri8":
        end, accurate, trial = adaptive.dopri8_step(field, start, h, accuracy.rtol)
        trial = jnp.where(accurate & (h < free), jnp.maximum(trial, cursor.trial), trial)
    else:
        end, _ = composed_step("verlet" if leapfrog else scheme.method, field.pull, start, h)
        accurate = jnp.bool_(True)
        trial = cursor.trial

    nearest, to_contact = _encounters(scheme, field, cursor, end, h, end_u)
    keep = accurate & jnp.isinf(to_contact)
    # Cutting the leapfrog's step at a sample would spoil its symmetry, so that step is not kept.
    moves = keep & ~arrives if leapfrog else keep
    spent = (cursor.steps >= accuracy.max_steps) & (scheme.method not in WEIGHTS)
    return cursor._replace(
        tick=jnp.where(keep & arrives, tick, cursor.tick),
        u=jnp.where(moves, end_u, cursor.u),
        motion=_either(moves, end, start),
        shown=end,
        nearest=_either(keep, nearest, cursor.nearest),
        kick_due=keep & kick_due,
        trial=trial,
        to_contact=jnp.where(accurate, to_contact, jnp.inf),
        steps=cursor.steps + 1,
        status=first_failure(
            (~(cursor.u + free > cursor.u), Status.STEP_TOO_SMALL),
            (spent & ~(keep & arrives & (tick == clock.ticks)), Status.STEP_LIMIT),
        ),
    )


def _free_step(
    method: str, field: Attraction, clock: Clock, accuracy: Accuracy, cursor: Cursor
) -> Scalar:
    """The step that the method would take with no tick, kick or contact in its way."""
    if method in WEIGHTS:
        return jnp.float64(jnp.inf)
    if method == "dopri8":
        return jnp.minimum(cursor.trial, adaptive.dopri8_cap(field, cursor.motion))
    longest = jnp.where(clock.span > 0, clock.span / clock.ticks, 1.0)
    return adaptive.symmetric_step_size(field, cursor.motion, accuracy.eta, longest)


def _encounters(
    scheme: Scheme, field: Attraction, cursor: Cursor, end: PhaseState, h: Scalar, end_u: Scalar
) -> tuple[Nearest, Scalar]:
    """The closest approaches with this step counted, and the seconds to a contact inside it."""
    before, after = jax.tree.map(field.pairs.across, (cursor.motion, end))
    sweep = SweptPairs(before, after, h)
    share: Any = 1.0
    square = dot(sweep.end.r, sweep.end.r, axis=0)
    to_contact: Scalar = jnp.float64(jnp.inf)
    if scheme.between_steps:
        share, square = sweep.closest()
    if scheme.collisions:
        reach, slack = impulses.contact_range(field, end.r)
        to_contact = sweep.first_contact(square < (reach - slack) ** 2, reach, share)
    near = jnp.where(field.present(), nearness(square), 0.0)
    return cursor.nearest.updated(near, end_u - (1 - share) * h), to_contact


def _either(first: Flag, this: Any, that: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(first, a, b), this, that)
