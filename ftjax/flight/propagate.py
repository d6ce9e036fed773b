"""`propagate`: a ship's flight through a model, with any number of finite burns."""

import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.derivatives import differentiable_only_if
from ftjax.core.inputs import (
    arrays_for,
    as_float,
    as_items,
    as_number,
    as_record,
    is_traced,
)
from ftjax.core.records import DEFAULT_SHIP, Burn, Ship, State
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.types import Count, Rows, Scalar
from ftjax.flight.by_diffrax import solver_for
from ftjax.flight.chain import PROGRESS, Progress
from ftjax.flight.engine_limits import engine_status
from ftjax.flight.schedule import Propagation, Schedule, fly_all, log_all, trace_flight
from ftjax.forces.model import DEFAULT_MODEL, SURFACE, Floors, Model
from ftjax.forces.world import World
from ftjax.runtime.devices import to_host

MAX_STATES = 10_000_000

_MOST_ARCS = 2**18  # that are laid out at once


class Flight(Result):
    """The `final` state of a flight, and the integrator's `steps`.

    Unless `ok`, `final` is where the flight stopped, such as the point of impact. It is NaN if
    the inputs allowed no start, and either way its derivatives are NaN.
    """

    final: State
    steps: Count
    status: Count


def propagate(
    state: State,
    duration: Scalar,
    *,
    burns: Sequence[Burn] | Burn = (),
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    rtol: Scalar = 1e-12,
    solver: Any = "dopri5",
    floors: Floors = SURFACE,
) -> Flight:
    """Fly `state` for `duration` seconds, backward if negative.

    Args:
        burns: In any order. Only the part of a burn inside the flight is flown, and a burn stops
            when the tank is empty. A `Burn` whose fields have a leading axis is many burns. A
            booster fires the earliest. The flight fails if they break the ship's `max_burn_time` or
            `needs_sunlight`.
        rtol: Each step's relative error. The absolute error is 1e4·rtol km and 10·rtol km/s.
        solver: "dopri5", or "dopri8", which is several times as fast at tight tolerances. Any
            explicit Diffrax solver, such as `diffrax.Tsit5()`, is flown by `diffeqsolve`.
        floors: The altitudes that count as an impact, which ends the flight.
    """
    state = as_record("state", state, State)
    duration = as_float("duration", duration, "s")
    solver, world, schedule, rtol = _setting(solver, model, rtol, burns, ship, floors)
    start = state.t, state.r, state.v, ship.full_mass if state.mass is None else state.mass
    shapes = [np.shape(part) for part in (*start, duration)]
    if shapes != [(), (3,), (3,), (), ()]:
        raise ValueError(
            f"t, r, v, mass and duration have shapes {shapes}, and propagate flies one state. "
            "Use propagate_many, or jax.vmap."
        )
    if any(map(np.ndim, jax.tree.leaves(ship))):
        raise ValueError("ship holds arrays. Give one ship, or use propagate_many or jax.vmap.")
    propagation = Propagation(*start, duration, schedule, ship, floors, rtol)
    if is_traced((propagation, world)) or not isinstance(solver, str):
        flight = _flight(state.t, trace_flight(solver, world, propagation))
    else:
        log = log_all(solver, world, to_host(propagation._replace(r=np.asarray(state.r)[None])))
        flight = _on_device(np.append(log[0, -1], state.t))
    return _with_engine_limits(flight, solver, model, propagation)


def propagate_many(
    states: State,
    duration: Scalar,
    *,
    burns: Sequence[Burn] | Burn = (),
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    rtol: Scalar = 1e-12,
    solver: Any = "dopri5",
    floors: Floors = SURFACE,
) -> Flight:
    """`propagate` for a `State` with a leading axis, on every core or device.

    `duration` and the ship's fields may each have that axis too. All fly the same `burns`. The
    result has the axis, and one flight's failure leaves the others as they are.
    """
    if as_record("states", states, State).r.ndim != 2 or not 0 < len(states) <= MAX_STATES:
        raise ValueError(
            f"states.r has shape {states.r.shape}. Give from 1 to {MAX_STATES:,} states along a "
            "leading axis, or use propagate for one."
        )
    solver, world, schedule, rtol = _setting(solver, model, rtol, burns, ship, floors)
    mass = ship.full_mass if states.mass is None else states.mass
    per_state = states.t, mass, as_float("duration", duration, "s"), ship
    xp = arrays_for((states, per_state, world, schedule, floors, rtol))
    shapes = {leaf.shape for leaf in jax.tree.leaves(per_state)} | {states.v.shape[:-1]}
    if shapes - {(), (len(states),)}:
        raise ValueError(
            f"There are {len(states)} positions, and other fields have shapes {sorted(shapes)}. "
            "Give one value, or one for each state."
        )
    t, mass, duration, ship = jax.tree.map(
        lambda leaf: xp.broadcast_to(leaf, len(states)), per_state
    )
    rows = t, xp.asarray(states.r), xp.broadcast_to(states.v, states.r.shape), mass, duration, ship

    def propagation(
        t: Scalar, r: Rows, v: Rows, mass: Scalar, duration: Scalar, ship: Ship
    ) -> Propagation:
        return Propagation(t, r, v, mass, duration, schedule, ship, floors, rtol)

    if xp is jnp or not isinstance(solver, str):
        end = jax.vmap(lambda *row: trace_flight(solver, world, propagation(*row)))(*rows)
    else:
        ends = []
        size = max(_MOST_ARCS // (2 * schedule.t0.size + 1), 1)
        for first in range(0, len(states), size):
            some = jax.tree.map(operator.itemgetter(slice(first, first + size)), rows)
            ends.append(fly_all(solver, world, to_host(propagation(*some)), wide=True))
        end = Progress._make(map(np.concatenate, zip(*ends, strict=True)))
    return _with_engine_limits(_flight(t, end), solver, model, propagation(*rows))


def _with_engine_limits(
    flight: Flight, solver: Any, model: Model, propagations: Propagation
) -> Flight:
    """`flight`, which fails if its burns break a limit of the ship's engine."""
    if propagations.ship.max_burn_time is None and not propagations.ship.needs_sunlight:
        return flight
    broken = engine_status(solver, model, propagations)
    status = first_failure((~flight.ok, flight.status), (broken != Status.OK.value, broken))
    final = flight.final
    if is_traced(final):
        kept = (broken == Status.OK.value)[..., None]
        r, v = differentiable_only_if(kept, (final.r, final.v), (final.r, final.v))
        final = State(final.t, r, v, final.mass)
    return Flight(final, flight.steps, status)


def _setting(
    solver: Any, model: Model, rtol: Scalar, burns: Any, ship: Ship, floors: Floors
) -> tuple[Any, ...]:
    as_record("ship", ship, Ship)
    as_record("floors", floors, Floors)
    schedule = Schedule.of(as_items("burns", burns, Burn, "ftjax.Burn records"), ship)
    rtol = as_number("rtol", rtol, least="positive")
    world = World.of(model)
    return solver_for(solver, world), world, schedule, rtol


def _flight(t: Scalar, end: Progress) -> Flight:
    # A traced flight's `elapsed` already has the derivative of its start.
    final = State(
        (jax.lax.stop_gradient(t) if is_traced(t) else t) + end.elapsed, end.r, end.v, end.mass
    )
    return Flight(final, end.steps.astype(np.int32), end.status.astype(np.int32))


@jax.jit
def _on_device(end_and_t: Any) -> Flight:
    """The flight as JAX arrays, in one transfer and not six."""
    return _flight(end_and_t[-1], PROGRESS.of_lanes(end_and_t))
