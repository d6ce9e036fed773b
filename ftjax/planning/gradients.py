"""`differentiable`: a plan's optimum as a traced function of its ship, model and ends."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.records import Burn, Ship, State
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.time import Date, as_time
from ftjax.core.types import Count, Flag, Scalar
from ftjax.flight.arcs import Conditions, fly_arc
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.numerics.minimise import Effort
from ftjax.planning.plan import Plan
from ftjax.planning.refine import Precision, effort_for
from ftjax.planning.reopen import reopen, require_route
from ftjax.planning.tracks import Place
from ftjax.stations.catalogue import station
from ftjax.stations.station import Station
from ftjax.targeting.implicit import Burns, optimum
from ftjax.targeting.problem import End, Problem
from ftjax.targeting.shooting import SOLVER

AGAIN = Precision(rtol=1e-12, miss=3e-6, residual=2e-10, gain=1e-10, smoothing=1e-6, iterations=40)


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


class _Setup(eqx.Module):
    """A plan's legs with burns: their problems, and the stops between which they fly."""

    problems: tuple[Problem, ...]
    efforts: tuple[Effort, ...]
    requested: Scalar
    stops: tuple[int, ...] = eqx.field(static=True)
    steering: tuple[tuple[tuple[str, str], ...], ...] = eqx.field(static=True)
    overloaded: bool = eqx.field(static=True)


def differentiable(plan: Plan) -> Any:
    """The traced function `f(ship=, model=, origin=, target=, depart=)` -> `Optimum`.

    It solves the plan's optimum again with those arguments changed, from the plan as its guess
    and under the plan's limits. `depart` pins the first ignition. Derivatives come from the
    optimality conditions. If the optimum is lost or moves to another revolution, `ok` is false:
    plan again there.
    """
    require_route(plan)
    moving = {k: leg for k, leg in enumerate(plan.legs) if leg.burns}
    problems = tuple(reopen(plan, leg, AGAIN) for leg in moving.values())
    setup = _Setup(
        problems,
        tuple(effort_for(problem, AGAIN) for problem in problems),
        np.float64(plan.requested),
        tuple(moving),
        tuple(tuple((burn.frame, burn.body) for burn in leg.burns) for leg in moving.values()),
        overloaded=len(moving) > 1 and not plan.enough,
    )
    places = [plan.origin, *(leg.target for leg in plan.legs)]

    def solve_again(
        ship: Ship = plan.ship,
        model: Model = plan.model,
        origin: Place | None = None,
        target: Place | None = None,
        depart: Date | None = None,
    ) -> Optimum:
        if not moving and not (origin is None and target is None):
            raise ValueError("plan has no burns to move. Plan between the new ends instead.")
        ends = [origin or places[0], *places[1:-1], target or places[-1]]
        ends = [station(end) if isinstance(end, str) else end for end in ends]
        paths = [end.path(model) if isinstance(end, Station) else end for end in ends]
        pinned = None if depart is None else as_time(depart)
        return _solve_again(setup, World.of(model), ship, paths, pinned)

    return solve_again


@jax.jit
def _solve_again(setup: _Setup, world: World, ship: Ship, places: list, depart: Any) -> Optimum:
    world, count = world.with_fixed_tables(), len(setup.problems)
    # A ship that needs more than its tank is loaded from the last leg back.
    order = range(count)[:: -1 if setup.overloaded else 1]
    mass, free_from = ship.empty_mass if setup.overloaded else ship.full_mass, setup.requested
    solved: dict[int, Burns] = {}
    checks, propellant = [], jnp.float64(0.0)
    for k in order:
        problem = setup.problems[k]._replace(ship=ship, mass=mass, reserve=ship.empty_mass)
        if setup.overloaded:
            problem = problem._replace(reserve=mass)
        elif k:
            problem = problem._replace(limits=problem.limits._replace(earliest=free_from))
        problem = _between(world, problem, *places[setup.stops[k] :][:2])
        problem = _pinned(problem, depart) if k == 0 and depart is not None else problem
        burns, status = optimum(world, problem, setup.efforts[k])
        ratio, last = jnp.exp(burns.total / ship.exhaust_speed), len(setup.steering[k]) - 1
        first = jnp.maximum(problem.mass, problem.reserve * ratio)
        propellant += first - first / ratio
        mass = first if setup.overloaded else first / ratio
        solved[k] = burns._replace(ignition=problem.epoch + burns.ignition)
        free_from = solved[k].ignition[last] + burns.duration[last]
        checks.append((status != Status.OK.value, status))
    enough = propellant <= ship.propellant + 1e-6
    # Across the tank's limit, the masses of several legs follow another rule.
    checks.append(((enough == setup.overloaded) & (count > 1), Status.NO_SOLUTION))
    return _gather(
        setup, [solved[k] for k in range(count)], propellant, enough, first_failure(*checks)
    )


def _gather(
    setup: _Setup, legs: list[Burns], propellant: Scalar, enough: Flag, status: Count
) -> Optimum:
    # A product, so that the slopes are NaN too.
    valid = jnp.where(status == Status.OK.value, 1.0, jnp.nan)
    legs = jax.tree.map(lambda leaf: valid * leaf, legs)
    rows = [
        (leg, k, how)
        for leg, hows in zip(legs, setup.steering, strict=True)
        for k, how in enumerate(hows)
    ]
    burns = tuple(
        Burn(leg.ignition[k], leg.duration[k], leg.direction[k], *how) for leg, k, how in rows
    )
    return Optimum(
        dv=sum((leg.total for leg in legs), jnp.float64(0.0)),
        propellant=valid * propellant,
        enough=enough,
        depart=burns[0].t0 if burns else setup.requested,
        arrive=burns[-1].t0 + burns[-1].dt if burns else setup.requested,
        burns=burns,
        burn_dv=jnp.array([leg.dv[k] for leg, k, _ in rows], float),
        status=status,
    )


def _between(world: World, problem: Problem, *places: Any) -> Problem:
    """`problem` with its ends at `places`, each a station's path or a craft's `State`."""
    conditions = Conditions(world, problem.ship, problem.floors, problem.tolerance)

    def moved(end: End, place: Any) -> End:
        if not isinstance(place, State):
            return end._replace(path=place, coasts=False)
        start = place.t, place.r, place.v, problem.mass if place.mass is None else place.mass
        arc = fly_arc(SOLVER, conditions, start, end.t - place.t)
        r = jnp.where(arc.status == Status.OK.value, arc.r, jnp.nan)
        return end._replace(coasts=True, r=r, v=arc.v)

    return problem._replace(
        origin=moved(problem.origin, places[0]), target=moved(problem.target, places[1])
    )


def _pinned(problem: Problem, depart: Scalar) -> Problem:
    steps = problem.scales.unknowns
    return problem._replace(
        pinned=True,
        limits=problem.limits._replace(earliest=depart),
        scales=problem.scales._replace(unknowns=steps._replace(times=steps.times.at[0].set(0.0))),
    )


@dataclasses.dataclass(frozen=True)
class Sensitivities:
    """kg of propellant for one more kg of `cargo`, kN of `thrust` and second of `isp`."""

    cargo: float
    thrust: float
    isp: float

    def __str__(self) -> str:
        units = {"cargo": "kg of cargo", "thrust": "kN of thrust", "isp": "s of Isp"}
        lines = [f"{getattr(self, name):+10.4g} kg for each {unit}" for name, unit in units.items()]
        return "\n".join(["Propellant", *lines])


def sensitivities(plan: Plan) -> Sensitivities:
    """How the optimum's propellant changes with the ship."""
    solve_again = differentiable(plan)

    def propellant(ship: Ship) -> tuple[Scalar, Optimum]:
        found = solve_again(ship)
        return found.propellant, found

    slopes, found = jax.jit(jax.grad(propellant, has_aux=True))(plan.ship)
    if not found.ok:
        raise ValueError(f"plan has no sensitivities, since it is at no optimum. {found.message}")
    return Sensitivities(float(slopes.cargo), 1e3 * float(slopes.thrust), float(slopes.isp))
