"""`differentiable`: a plan's optimum as a traced function of its ship, model and ends."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.inputs import as_number, is_traced
from ftjax.core.records import Burn, Ship, State
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.time import Date, as_date
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.flight.engine_limits import engine_status
from ftjax.flight.schedule import Propagation, Schedule
from ftjax.forces.model import SURFACE, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.program import Effort
from ftjax.places.flyby import Via, stops_and_flybys
from ftjax.places.place import Place, Stop, as_place, require_one_place
from ftjax.places.station import free_elements
from ftjax.planning.refine import effort_for
from ftjax.planning.stretches import stretches_for
from ftjax.plans.records import PlanRecord
from ftjax.runtime.devices import on_host
from ftjax.sensitivity.changes import (
    end_at,
    held,
    in_model,
    leaving,
    lowest_of,
    require_like,
    with_goal,
    with_lowered_floors_moved,
    with_ship,
    with_time_limits,
)
from ftjax.sensitivity.derivative_rules import optimum
from ftjax.sensitivity.reopen import AGAIN, frames_of, places_of, reopen, require_one, require_route
from ftjax.sensitivity.spirals import spirals_of
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import Trajectory
from ftjax.targeting.transcription import Propagator
from ftjax.targeting.trial import Frames, burns_of, is_flyable
from ftjax.twobody.rocket import holds


class Optimum(Result):
    """A plan solved again: `dv` (km/s), `propellant` (kg), its times (`t`) and its `burns`.

    `burn_dv` is each burn's km/s. Unless `ok`, the numbers and their derivatives are NaN.
    """

    dv: Scalar
    propellant: Scalar
    enough: Flag
    depart: Scalar
    arrive: Scalar
    burns: tuple[Burn, ...]
    burn_dv: Array
    status: Count


class _Leg(NamedTuple):
    """A leg with burns, which leaves from the plan's stop number `stop`.

    Its target is where the problem has it only up to the time `last_dock`.
    """

    problem: Problem
    effort: Effort
    stop: int
    frames: Frames
    last_dock: float


class _Asked(NamedTuple):
    """The arguments of one call, with a place and a stay for each stop."""

    ship: Ship
    model: Model
    places: list[Place]
    stays: list[Scalar]
    depart: Scalar | None
    min_coast: Scalar
    keep_out: Scalar
    max_flight: Scalar | None
    arrive_by: Scalar | None


def differentiable(plan: PlanRecord) -> Callable[..., Optimum]:
    """The traced function `f(ship=, model=, origin=, target=, depart=, ...)` -> `Optimum`.

    It also takes `via`, `min_coast`, `keep_out`, `max_flight` and `arrive_by`. It solves the plan's
    optimum again with those arguments changed, under the plan's other limits, and follows a large
    change in strides. `depart` pins the first ignition. Derivatives come from the optimality
    conditions, by autodiff. If the optimum is lost, `ok` is false: plan again there.

    It runs on the planner's own solver. Under `jit` that is compiled into the caller's program.

    A spiral follows only its `ship` and its time limits, along the trend of its averaged optimum.
    Its `Optimum` has no burns, since their count changes, and a `burn_dv` for each leg.
    """
    require_route(plan)
    plan.goal.require_functions("Plan it again with them.")
    if plan.steered:
        return _following_the_ship(plan)
    legs, planned = [], places_of(plan)
    for k, leg in enumerate(plan.legs):
        if leg.burns:
            last = k == len(plan.legs) - 1
            goal = plan.goal if last else dataclasses.replace(plan.goal, objective="dv")
            with on_host():
                request, guess, problem = reopen(plan, k, goal)
                last_dock = stretches_for(request, guess, AGAIN.rtol)[1].stop
            legs.append(_Leg(problem, effort_for(problem, AGAIN), k, frames_of(leg), last_dock))

    def solve_again(
        ship: Ship = plan.ship,
        model: Model = plan.model,
        origin: Place | None = None,
        target: Place | None = None,
        depart: Date | None = None,
        via: Via | None = None,
        min_coast: Scalar | None = None,
        keep_out: Scalar = plan.goal.keep_out,
        max_flight: Scalar | None = None,
        arrive_by: Date | None = None,
    ) -> Optimum:
        last = len(planned) - 2
        changes = ("origin", origin, 0), ("depart", depart, 0), ("target", target, last)
        limits = ("max_flight", max_flight, last), ("arrive_by", arrive_by, last)
        for name, value, k in changes + limits:
            if value is not None and not plan.legs[k].burns:
                raise ValueError(f"{name} is given, but leg {k} has no burns. Plan again for it.")
        require_one("ship", ship, Ship)
        if not isinstance(model, Model):
            raise ValueError(f"model is {model!r}. Give an ftjax.Model.")
        stops = _stops(plan, via)
        given = [("origin", origin), *(("via", each.place) for each in stops), ("target", target)]
        places = [_place(*new, old) for new, old in zip(given, planned, strict=True)]
        places = [held(each, plan.model, plan.depart, plan.arrive) for each in places]
        if isinstance(origin, State) and origin.mass is not None:
            ship = dataclasses.replace(ship, propellant=origin.mass - ship.empty_mass)
        pinned = None if depart is None else _one("depart", as_date("depart", depart), "s")
        if min_coast is None:
            min_coast = ship.rest if plan.goal.min_coast == plan.ship.rest else plan.goal.min_coast
        goal = _one("min_coast", min_coast, "s"), _one("keep_out", keep_out, "km")
        stays = [0.0, *(each.stay for each in stops)]
        times = _time_limits(max_flight, arrive_by)
        return _solve_again(plan, legs, _Asked(ship, model, places, stays, pinned, *goal, *times))

    return solve_again


def _following_the_ship(plan: PlanRecord) -> Callable[..., Optimum]:
    with_ship, places = spirals_of(plan), places_of(plan)
    planned: dict[str, Any] = {"model": plan.model, "origin": places[0], "target": places[-1]}
    planned |= {"via": _stops(plan, None), "min_coast": 0.0, "keep_out": 0.0}

    def follow(
        ship: Ship = plan.ship,
        *,
        max_flight: Scalar | None = None,
        arrive_by: Date | None = None,
        **others: Any,
    ) -> Optimum:
        require_one("ship", ship, Ship)
        for name, value in others.items():
            own = as_place(name, value) if isinstance(value, str) else value
            own = _stops(plan, value) if name == "via" else own
            if value is not None and (is_traced(own) or not eqx.tree_equal(own, planned.get(name))):
                raise ValueError(
                    f"{name} is changed, and a spiral follows only its ship and its time limits. "
                    "Plan again for it."
                )
        if isinstance(origin := others.get("origin"), State) and origin.mass is not None:
            ship = dataclasses.replace(ship, propellant=origin.mass - ship.empty_mass)
        if ship.needs_sunlight != plan.ship.needs_sunlight or ship.max_burn_time is not None:
            raise ValueError(
                "ship has another needs_sunlight or max_burn_time than the spiral was planned "
                "for. Plan again for it."
            )
        deadline = _deadline(plan.depart, *_time_limits(max_flight, arrive_by))
        dv, propellant, arrive, found = with_ship(ship, deadline)
        status = first_failure(
            (~is_flyable(ship), Status.INVALID_INPUT), (~found, Status.NO_SOLUTION)
        )
        numbers = {
            "dv": dv.sum(),
            "propellant": propellant,
            "depart": plan.depart,
            "arrive": arrive,
        }
        return _optimum(
            numbers | {"burns": (), "burn_dv": dv}, holds(ship.propellant, propellant), status
        )

    return follow


def _one(name: str, value: Any, unit: str) -> Scalar:
    if np.ndim(number := as_number(name, value, unit)):
        raise ValueError(f"{name} has shape {np.shape(number)}. Give one, or use vmap.")
    return number


def _time_limits(max_flight: Any, arrive_by: Any) -> tuple[Scalar | None, Scalar | None]:
    return (
        None if max_flight is None else _one("max_flight", max_flight, "s"),
        None if arrive_by is None else _one("arrive_by", as_date("arrive_by", arrive_by), "s"),
    )


def _deadline(depart: Scalar, max_flight: Scalar | None, arrive_by: Scalar | None) -> Scalar | None:
    """The sooner of the two limits on the last dock, of those that are given."""
    if max_flight is None:
        return arrive_by
    return depart + max_flight if arrive_by is None else jnp.minimum(depart + max_flight, arrive_by)


def _stops(plan: PlanRecord, via: Any) -> list[Stop]:
    planned = [Stop(leg.target, leg.stay) for leg in plan.legs[:-1]]
    if via is None:
        return planned
    stops, flybys = stops_and_flybys(via)
    if len(stops) != len(planned):
        raise ValueError(f"via has {len(stops)} stops, and the plan {len(planned)}. Give as many.")
    if any(new not in (None, leg.flyby) for new, leg in zip(flybys, plan.legs, strict=True)):
        raise ValueError("via has a Flyby that the plan has not. Plan again for it.")
    # What the planner chose at a stop stays chosen.
    return [
        Stop(old.place, new.stay) if free_elements(new.place) else new
        for new, old in zip(stops, planned, strict=True)
    ]


def _place(name: str, place: Any, planned: Place) -> Place:
    if place is None:
        return planned
    place = as_place(name, place) if isinstance(place, str) else place
    require_one_place(name, place)
    require_like(name, place, planned)
    return place


def _solve_again(plan: PlanRecord, legs: list[_Leg], asked: _Asked) -> Optimum:
    # A ship that needs more than its tank is loaded from the last leg back.
    ship, overloaded = asked.ship, len(legs) > 1 and not plan.enough
    mass, arrived = ship.empty_mass if overloaded else ship.full_mass, None
    solved: list[_Solved] = []
    for leg in legs[:: -1 if overloaded else 1]:
        reserve = mass if overloaded else ship.empty_mass
        old, (first, last) = leg.problem, asked.places[leg.stop : leg.stop + 2]
        began, ended = old.epoch + old.burns.times.value[[0, -1]]
        problem = with_ship(old, ship, mass, reserve)._replace(
            origin=end_at(first, old.origin, asked.model, began),
            target=end_at(last, old.target, asked.model, ended),
        )
        if old.lowered is not None:
            planned = places_of(plan)[leg.stop : leg.stop + 2]
            rise = lowest_of((first, last), asked.model) - lowest_of(planned, plan.model)
            problem = with_lowered_floors_moved(problem, rise)
        problem = with_goal(problem, len(leg.frames), asked.min_coast, asked.keep_out)
        problem = in_model(problem, asked.model, plan.solver)
        if leg is legs[-1]:
            depart = solved[0].burns[0].t0 if solved else plan.depart
            limits = _last_legs_limits(asked, depart, alone=len(legs) == 1)
            problem = with_time_limits(problem, *limits, leg.last_dock, plan.binding or ())
        old = with_ship(old, *old.departure[:2], plan.ship.empty_mass)
        if leg.stop == 0 and asked.depart is not None:
            problem = leaving(problem, asked.depart, np.True_)
            old = leaving(old, plan.depart, np.True_)
        elif arrived is not None and not overloaded:
            dwell = jnp.maximum(asked.stays[leg.stop], asked.min_coast)
            problem = leaving(problem, arrived + dwell, problem.departure.pinned)
        start = None
        if len({jax.tree.structure(each) for each in (old, problem)}) == 1:
            start = Propagator(World.of(plan.model), plan.solver).numbers(old)[1]
        found = optimum(plan.solver, World.of(asked.model), problem, leg.effort, start)
        solved.append(_settle(leg.frames, ship, mass, reserve, *found))
        if ship.needs_sunlight:
            solved[-1] = _in_sunlight(solved[-1], old.burns.lunar[0], plan.solver, asked)
        mass, arrived = solved[-1].first if overloaded else solved[-1].last, solved[-1].arrive
    return _gather(overloaded, np.float64(plan.requested), ship, solved[:: -1 if overloaded else 1])


def _last_legs_limits(asked: _Asked, depart: Scalar, alone: bool) -> tuple[Any, Any]:
    """Its `max_flight` and `arrive_by`, if they change. It takes up all of a journey's change."""
    if alone or (asked.max_flight is None and asked.arrive_by is None):
        return asked.max_flight, asked.arrive_by
    return np.float64(MAX_FLIGHT), _deadline(depart, asked.max_flight, asked.arrive_by)


class _Solved(NamedTuple):
    """A leg's optimum, with the ship's `first` and `last` masses."""

    burns: tuple[Burn, ...]
    burn_dv: Array
    dv: Scalar
    first: Scalar
    last: Scalar
    arrive: Scalar
    start: tuple[Vector, Vector]
    status: Count


def _in_sunlight(leg: _Solved, lunar: Flag, solver: str, asked: _Asked) -> _Solved:
    """`leg`, which fails if its optimum has moved a burn into the Earth's shadow."""
    t = leg.burns[0].t0
    r, v = jnp.stack(leg.start) + lunar * jnp.stack(World.of(asked.model).moon.state(t))
    engine = dataclasses.replace(asked.ship, max_burn_time=None)  # which the solver has kept
    flight = leg.first, leg.arrive - t, Schedule.of(leg.burns), engine, SURFACE, AGAIN.rtol
    shadow = engine_status(solver, asked.model, Propagation(t, r, v, *flight))
    return leg._replace(status=jnp.where(leg.status == Status.OK.value, shadow, leg.status))


@functools.partial(jax.jit, static_argnums=0)
def _settle(
    frames: Frames,
    ship: Ship,
    mass: Scalar,
    reserve: Scalar,
    total: Scalar,
    trajectory: Trajectory,
    status: Count,
) -> _Solved:
    ratio, burns = jnp.exp(total / ship.exhaust_speed), burns_of(frames, trajectory)
    first, arrive = (
        jnp.maximum(mass, reserve * ratio),
        trajectory.epoch + trajectory.ignition + trajectory.duration,
    )
    sizes = trajectory.dv[: len(frames)]
    masses, start = (first, first / ratio), (trajectory.r[0], trajectory.v[0])
    return _Solved(burns, sizes, total, *masses, arrive[-1], start, status)


@functools.partial(jax.jit, static_argnums=0)
def _gather(overloaded: bool, requested: Scalar, ship: Ship, legs: list[_Solved]) -> Optimum:
    propellant = sum((leg.first - leg.last for leg in legs), jnp.float64(0.0))
    enough = holds(ship.propellant, propellant)
    status = first_failure(
        (~is_flyable(ship), Status.INVALID_INPUT),
        *((leg.status != Status.OK.value, leg.status) for leg in legs),
        # Across the tank's limit, the masses of several legs follow another rule.
        ((enough == overloaded) & (len(legs) > 1), Status.NO_SOLUTION),
    )
    burns = tuple(burn for leg in legs for burn in leg.burns)
    numbers = {
        "dv": sum((leg.dv for leg in legs), jnp.float64(0.0)),
        "propellant": propellant,
        "depart": burns[0].t0 if legs else requested,
        "arrive": legs[-1].arrive if legs else requested,
        "burns": burns,
        "burn_dv": jnp.concatenate([jnp.zeros(0), *(leg.burn_dv for leg in legs)]),
    }
    return _optimum(numbers, enough, status)


def _optimum(numbers: dict[str, Any], enough: Flag, status: Count) -> Optimum:
    ok = status == Status.OK.value
    # A product, so that the derivatives are NaN too.
    numbers = jax.tree.map(lambda leaf: jnp.where(ok, 1.0, jnp.nan) * leaf, numbers)
    return Optimum(**numbers, enough=enough & ok, status=status)


@dataclasses.dataclass(frozen=True)
class Sensitivities:
    """kg of propellant for one more kg of `cargo`, kN of `thrust` and second of `isp`."""

    cargo: float
    thrust: float
    isp: float
    model: Model = dataclasses.field(repr=False, compare=False)

    def __str__(self) -> str:
        units = {"cargo": "kg of cargo", "thrust": "kN of thrust", "isp": "s of Isp"}
        lines = [f"{getattr(self, name):+10.4g} kg for each {unit}" for name, unit in units.items()]
        return "\n".join(["Propellant", *lines, f"Model: {self.model}"])


def sensitivities(plan: PlanRecord) -> Sensitivities:
    """How the optimum's propellant changes with the ship."""
    solve_again = differentiable(plan)

    def propellant(ship: Ship) -> tuple[Scalar, Optimum]:
        found = solve_again(ship)
        return found.propellant, found

    gradient, found = jax.grad(propellant, has_aux=True)(plan.ship)
    if not found.ok:
        raise ValueError(f"plan has no sensitivities, since it is at no optimum. {found.message}")
    slopes = float(gradient.cargo), 1e3 * float(gradient.thrust), float(gradient.isp)
    return Sensitivities(*slopes, plan.model)
