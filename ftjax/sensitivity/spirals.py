"""A plan of spirals as a traced function of its ship and its deadline."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.records import Ship, State
from ftjax.core.types import Flag, Scalar
from ftjax.planning.low_thrust.passage import orbit_through, passage_end
from ftjax.planning.low_thrust.refusal import NoSpiralError, time_allowed
from ftjax.plans.records import PlanRecord
from ftjax.replay.legs import Replay
from ftjax.runtime.devices import on_host
from ftjax.sensitivity.reopen import request_of
from ftjax.sensitivity.spiral_trend import Trend

_ROUNDING = 1.0  # seconds


class Spirals(NamedTuple):
    """Each leg's km/s, and the kg and the `arrive` of all. `found` says that each has a spiral."""

    dv: Array
    propellant: Scalar
    arrive: Scalar
    found: Flag


class _SpiralLeg(NamedTuple):
    """A `trend`, which leaves out `dv` and `seconds` by the Moon, and has `allowed` seconds."""

    trend: Trend
    dv: float
    seconds: float
    allowed: float


def spirals_of(plan: PlanRecord) -> Callable[[Ship, Scalar | None], Spirals]:
    """The traced function that follows each leg's trend to another ship, and to any new deadline.

    The last leg takes up the change in the deadline.
    """
    with on_host():
        legs = [_leg(plan, k) for k, leg in enumerate(plan.legs) if leg.burns]

    def with_ship(ship: Ship, deadline: Scalar | None) -> Spirals:
        mass, arrive, found, dvs = ship.full_mass, plan.arrive, True, []
        for leg in legs:
            tank = ship.exhaust_speed * jnp.log(mass / ship.empty_mass) - leg.dv
            given, allowed = None, leg.allowed
            if deadline is not None and leg is legs[-1]:
                given = allowed = leg.seconds + (deadline - arrive)
            engine = ship.thrust / mass, ship.exhaust_speed
            dv, seconds = leg.trend(*engine, jnp.maximum(tank, 1e-9), given)
            dvs.append(dv + leg.dv)
            mass = mass * jnp.exp(-dvs[-1] / ship.exhaust_speed)
            arrive = arrive + (seconds - leg.seconds)
            found &= seconds <= allowed + _ROUNDING
        return Spirals(jnp.array(dvs), ship.full_mass - mass, arrive, found)

    return with_ship


def _leg(plan: PlanRecord, k: int) -> _SpiralLeg:
    leg = plan.legs[k]
    request = request_of(plan, k, plan.goal)
    begin = float(leg.start.t)
    end = leg.end
    if not (tables := [burn for burn in leg.burns if burn.times is not None]):
        raise ValueError(f"plan has spirals, and separate burns on leg {k}. Plan its legs apart.")
    soonest = plan.goal.objective == "time" or end - begin < time_allowed(request) - _ROUNDING
    allowed = time_allowed(request)
    ends = request.origin, request.target
    if (side := passage_end(ends, begin)) is not None:  # the passage by the Moon stays as it is
        leaves = side == 0
        t = float(tables[0].t0 if leaves else tables[-1].t0 + tables[-1].dt)
        state = State(*Replay(plan).legs[k].states(np.array([t])).take(0))
        handover = orbit_through(request.origin, state, ends[leaves].body or "earth", ("nu",))
        allowed -= t - begin if leaves else end - t
        soonest, (begin, end) = plan.goal.objective == "time", (t, end) if leaves else (begin, t)
        request = request.within(
            earliest=begin, mass=float(tables[0].mass) if leaves else request.mass
        )
        request = request.replace(**{"origin" if leaves else "target": handover})
    dv = float(sum(burn.dv for burn in tables))
    by_default = any(limit.name == "max_flight" and limit.default for limit in plan.binding or ())
    try:
        trend = Trend(request, dv, end - begin, soonest, by_default)
    except NoSpiralError:
        raise ValueError(
            f"plan has no averaged optimum near leg {k}, so no derivatives. Compare two plans."
        ) from None
    allowed = MAX_FLIGHT if trend.untimed else allowed
    return _SpiralLeg(trend, leg.dv - dv, end - begin, allowed)
