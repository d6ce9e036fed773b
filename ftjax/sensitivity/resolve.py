"""A plan of separate burns, solved again with other arguments, which may be traced."""

import dataclasses
import functools
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.inputs import arrays_for, is_traced
from ftjax.core.records import Burn, Ship
from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Scalar
from ftjax.flight.engine_limits import engine_status
from ftjax.flight.schedule import Propagation, Schedule
from ftjax.forces.model import SURFACE, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.program import Effort
from ftjax.numerics.packing import stacked
from ftjax.places.given import place_of
from ftjax.places.place import Place
from ftjax.planning.shooting.fit import effort_for
from ftjax.planning.shooting.transcribe import coast_spans
from ftjax.plans.records import OBJECTIVES, PlanRecord
from ftjax.runtime.devices import on_host
from ftjax.sensitivity.changes import (
    in_model,
    leaving,
    lowest_of,
    with_ends,
    with_fields,
    with_goal,
    with_lowered_floors_moved,
    with_ship,
    with_time_limits,
)
from ftjax.sensitivity.derivative_rules import optimum
from ftjax.sensitivity.optimum import Optimum, as_optimum
from ftjax.sensitivity.reopen import AGAIN, frames_of, places_of, reopen
from ftjax.targeting.links import Shape
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import Trajectory
from ftjax.targeting.transcription import Propagator
from ftjax.targeting.trial import Frames, burns_of, is_flyable
from ftjax.twobody.rocket import holds


class Asked(NamedTuple):
    """The arguments of one call, with a place, a stay and the kg unloaded for each stop."""

    ship: Ship
    model: Model
    places: list[Place]
    stays: list[Scalar]
    unloads: list[Scalar]
    depart: Scalar | None
    min_coast: Scalar
    keep_out: Scalar
    max_flight: Scalar | None
    arrive_by: Scalar | None


class JointLegs(NamedTuple):
    """Some `legs` of a plan as one `problem`. Their targets hold until their `last_docks`."""

    legs: list[int]
    problem: Problem
    effort: Effort
    last_docks: list[float]


class _Outcome(NamedTuple):
    """Their optimum, with the `propellant` that it takes and the ship's `last` mass."""

    burns: tuple[Burn, ...]
    burn_dv: Array
    dv: Scalar
    propellant: Scalar
    last: Scalar
    arrive: Scalar
    status: Count


def joint_legs(plan: PlanRecord) -> list[JointLegs]:
    """All its legs with burns as one problem. A user's objective moves the last leg alone."""
    legs = [k for k, leg in enumerate(plan.legs) if leg.burns]
    least_dv = dataclasses.replace(plan.goal, objective="dv")
    groups = [(legs, plan.goal)]
    if plan.goal.objective not in OBJECTIVES:
        last = [len(plan.legs) - 1]
        groups = [
            ([k for k in legs if k not in last], least_dv),
            ([k for k in legs if k in last], plan.goal),
        ]
    found = []
    for own, goal in (group for group in groups if group[0]):
        with on_host(), np.errstate(all="ignore"):
            request, candidate, problem = reopen(plan, own, goal)
            spans = (
                coast_spans(*leg, AGAIN.rtol)
                for leg in zip(request.legs, candidate.legs, strict=True)
            )
            last_docks = [float(np.min(at_target[2])) for _, at_target in spans]
        effort = Effort._make(np.ravel(field)[0] for field in effort_for(problem, AGAIN))
        found.append(JointLegs(own, problem, effort, last_docks))
    return found


def solved_again(plan: PlanRecord, groups: list[JointLegs], asked: Asked) -> Optimum:
    """The optimum of the `groups` of its legs, for what is `asked`."""
    outcomes = list[_Outcome]()
    done = 0  # the stops whose cargo has gone
    for group in groups:
        first = group.legs[0] + 1
        mass = (outcomes[-1].last if outcomes else asked.ship.full_mass) - sum(
            asked.unloads[done:first]
        )
        ship = asked.ship.without(bool(outcomes), sum(asked.unloads[:first]))
        done = group.legs[-1] + 1
        planned = group.problem.departure
        old = with_ship(group.problem, planned.ship, planned.mass, planned.ship.empty_mass)
        problem = _changed(plan, group, asked._replace(ship=ship), mass)
        if outcomes:
            dwell = jnp.maximum(asked.stays[group.legs[0]], asked.min_coast)
            problem = leaving(problem, outcomes[-1].arrive + dwell, planned.pinned)
        elif asked.depart is not None:
            problem = leaving(problem, asked.depart, np.True_)
            old = leaving(old, plan.depart, np.True_)
        start = None
        if len(set(map(jax.tree.structure, (old, problem)))) == 1:
            start = Propagator(World.of(plan.model), plan.solver).numbers(stacked([old]))[1][0]
        total, trajectory, status = optimum(
            plan.solver, World.of(asked.model), problem, group.effort, start
        )
        shape = Shape.of(problem)
        frames = tuple(frames_of(plan.legs[k]) for k in group.legs)
        outcome = _outcome(
            shape,
            frames,
            ship,
            mass,
            [leg.unload for leg in problem.legs],
            total,
            trajectory,
            status,
        )
        if ship.needs_sunlight:
            for leg, own, part in zip(problem.legs, frames, shape.parted(trajectory), strict=True):
                shadow = _in_sunlight(
                    burns_of(own, part),
                    part,
                    leg.burns.lunar[0],
                    plan.solver,
                    asked._replace(ship=ship.without(leg is not problem.legs[0])),
                )
                outcome = outcome._replace(
                    status=jnp.where(outcome.status == Status.OK.value, shadow, outcome.status)
                )
        outcomes.append(outcome)
    return _gather(np.float64(plan.requested), asked.ship, outcomes)


def _changed(plan: PlanRecord, group: JointLegs, asked: Asked, mass: Scalar) -> Problem:
    problem = with_ship(group.problem, asked.ship, mass, asked.ship.empty_mass)
    max_flight, arrive_by = asked.max_flight, asked.arrive_by
    if max_flight is not None and group.legs[0] > 0:  # the time before these legs is spent already
        deadline = plan.depart + max_flight
        max_flight = np.float64(MAX_FLIGHT)
        arrive_by = deadline if arrive_by is None else jnp.minimum(deadline, arrive_by)
    for j, k in enumerate(group.legs):
        ends = asked.places[k : k + 2]
        problem = with_ends(problem, j, ends, asked.model)
        leg = with_goal(problem.legs[j], len(plan.legs[k].burns), asked.min_coast, asked.keep_out)
        if leg.lowered is not None:
            planned = map(place_of, places_of(plan)[k : k + 2])
            rise = lowest_of(ends, asked.model) - lowest_of(planned, plan.model)
            leg = with_lowered_floors_moved(leg, problem.floors, rise)
        leg = with_time_limits(leg, max_flight, arrive_by, group.last_docks[j], plan.binding or ())
        if k != group.legs[-1]:
            unload = sum(asked.unloads[k + 1 : group.legs[j + 1] + 1])
            leg = leg._replace(unload=unload if is_traced(unload) or unload else None)
        problem = problem.with_leg(j, leg)
    if len(group.legs) > 1:
        xp = arrays_for((asked.stays, asked.min_coast))
        stops = itertools.pairwise(group.legs)
        dwells = [
            sum(xp.maximum(stay, asked.min_coast) for stay in asked.stays[k + 1 : later + 1])
            for k, later in stops
        ]
        shared = {} if max_flight is None else {"max_flight": max_flight}
        problem = with_fields(problem, "stops", dwells=xp.stack(dwells), **shared)
    return in_model(problem, asked.model, plan.solver)


def _in_sunlight(
    burns: tuple[Burn, ...], trajectory: Trajectory, lunar: Flag, solver: str, asked: Asked
) -> Count:
    """The status of a leg, whose optimum may have moved a burn into the Earth's shadow."""
    t = burns[0].t0
    r, v = jnp.stack([trajectory.r[0], trajectory.v[0]]) + lunar * jnp.stack(
        World.of(asked.model).moon.state(t)
    )
    engine = dataclasses.replace(asked.ship, max_burn_time=None)  # which the solver has kept
    duration = trajectory.ignition[-1] + trajectory.duration[-1] - trajectory.ignition[0]
    flight = Propagation(
        t,
        r,
        v,
        trajectory.mass[0],
        duration,
        Schedule.of(burns, engine),
        engine,
        SURFACE,
        AGAIN.rtol,
    )
    return engine_status(solver, asked.model, flight)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _outcome(
    shape: Shape,
    frames: tuple[Frames, ...],
    ship: Ship,
    mass: Scalar,
    unloads: list[Scalar | None],
    total: Scalar,
    trajectory: Trajectory,
    status: Count,
) -> _Outcome:
    legs = list(zip(frames, shape.parted(trajectory), strict=True))
    burns = tuple(burn for own, part in legs for burn in burns_of(own, part))
    sizes = jnp.concatenate([part.dv[: len(own)] for own, part in legs])
    arrive = trajectory.epoch + trajectory.ignition[-1] + trajectory.duration[-1]
    if ship.booster is None and all(unload is None for unload in unloads):
        # The total alone has derivatives that need no curvature.
        ratio = jnp.exp(total / ship.exhaust_speed)
        last = jnp.maximum(mass, ship.empty_mass * ratio) / ratio
        return _Outcome(burns, sizes, total, last * (ratio - 1), last, arrive, status)
    used = ship.mass_flow * trajectory.duration * (np.arange(shape.burns) >= bool(ship.booster))
    return _Outcome(burns, sizes, total, used.sum(), trajectory.mass[-1] - used[-1], arrive, status)


@jax.jit
def _gather(requested: Scalar, ship: Ship, outcomes: list[_Outcome]) -> Optimum:
    propellant = sum((own.propellant for own in outcomes), jnp.float64(0.0))
    enough = holds(ship.propellant, propellant)
    status = first_failure(
        (~is_flyable(ship), Status.INVALID_INPUT),
        *((own.status != Status.OK.value, own.status) for own in outcomes),
        # Only legs that are one problem can be loaded past the tank.
        (~enough & (len(outcomes) > 1), Status.NO_SOLUTION),
    )
    burns = tuple(burn for own in outcomes for burn in own.burns)
    numbers = {
        "dv": sum((own.dv for own in outcomes), jnp.float64(0.0)),
        "propellant": propellant,
        "depart": burns[0].t0 if outcomes else requested,
        "arrive": outcomes[-1].arrive if outcomes else requested,
        "burns": burns,
        "burn_dv": jnp.concatenate([jnp.zeros(0), *(own.burn_dv for own in outcomes)]),
    }
    return as_optimum(numbers, enough, status)
