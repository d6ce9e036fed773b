"""`propagate`: a ship's flight through a model, with any number of finite burns."""

from collections.abc import Sequence

import jax
import numpy as np

from ftjax.core.inputs import as_choice, as_float, as_number
from ftjax.core.records import DEFAULT_SHIP, Burn, Ship, State
from ftjax.core.status import Result
from ftjax.core.types import Count, Scalar
from ftjax.flight.arcs import Conditions, tolerance_for
from ftjax.flight.schedule import Schedule, fly_schedule
from ftjax.forces.model import DEFAULT_MODEL, SURFACE, Floors, Model
from ftjax.forces.world import World
from ftjax.numerics.stepper import SOLVERS


class Flight(Result):
    """The `final` state of a flight, and the integrator's `steps`.

    Unless `ok`, `final` is where the flight stopped, such as the point of impact. It is NaN if
    the inputs allowed no start.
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
    solver: str = "dopri5",
    floors: Floors = SURFACE,
) -> Flight:
    """Fly `state` for `duration` seconds, backward if negative.

    Args:
        burns: In any order. Only the part of a burn inside the flight is flown, and a burn stops
            when the tank is empty. A `Burn` whose fields have a leading axis is many burns.
        rtol: Each step's relative error. The absolute error is 1e4·rtol km and 10·rtol km/s.
        solver: "dopri5", or "dopri8", which is several times as fast at tight tolerances.
        floors: The altitudes that count as an impact, which ends the flight.
    """
    duration = as_float("duration", duration)
    start = state.t, state.r, state.v, ship.full_mass if state.mass is None else state.mass
    shapes = [np.shape(part) for part in (*start, duration)]
    if shapes != [(), (3,), (3,), (), ()]:
        raise ValueError(
            f"t, r, v, mass and duration have shapes {shapes}, and propagate flies one state. "
            "Use propagate_many, or jax.vmap."
        )
    rtol = as_number("rtol", rtol, least="positive")
    conditions = Conditions(World.of(model), ship, floors, tolerance_for(rtol))
    burns = [burns] if isinstance(burns, Burn) else list(burns)
    schedule = Schedule.of(burns) if burns else None
    return _flight(as_choice("solver", solver, SOLVERS), conditions, start, duration, schedule)


def _fly(solver: str, conditions: Conditions, start: tuple, *rest: Scalar) -> Flight:
    end = fly_schedule(solver, conditions, start, *rest)
    return Flight(State(start[0] + end.elapsed, end.r, end.v, end.mass), end.steps, end.status)


_flight = jax.jit(_fly, static_argnums=0)
