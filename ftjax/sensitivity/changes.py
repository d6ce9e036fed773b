"""A plan's problem with some of its numbers changed. Any of the new ones may be traced."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import BODIES, EARTH_SPHERE, MAX_FLIGHT
from ftjax.core.inputs import arrays_for
from ftjax.core.records import Ship
from ftjax.core.types import Rows, Scalar
from ftjax.forces.model import Floors, Model
from ftjax.places.place import Place
from ftjax.plans.records import BindingLimit
from ftjax.sensitivity.reopen import AGAIN
from ftjax.targeting.path import KeepOut
from ftjax.targeting.problem import LegProblem, Problem
from ftjax.targeting.terms import engine_terms
from ftjax.targeting.trial import Dynamics
from ftjax.targeting.trial_terms import View


def with_fields(holder: Any, name: str, **fields: Any) -> Any:
    """A problem or a leg, with other `fields` in its constraint of that `name`, if it has one."""
    if name not in holder.constraints:
        return holder
    changed = dataclasses.replace(holder.constraints[name], **fields)
    return holder._replace(constraints=holder.constraints | {name: changed})


def with_ship(problem: Problem, ship: Ship, mass: Scalar, reserve: Scalar) -> Problem:
    """For a `ship` that leaves with `mass`, and may not arrive under `reserve`."""

    def with_engine(k: int, leg: LegProblem) -> LegProblem:
        others = {name: term for name, term in leg.constraints.items() if name != "max_burn_time"}
        return leg._replace(
            constraints=others | engine_terms(ship.without(k > 0), len(leg.burns.lunar))
        )

    if "tank" in problem.constraints:
        tank = ship.exhaust_speed * arrays_for((mass, reserve)).log(mass / reserve)
        problem = with_fields(problem, "tank", dv=tank)
        reserve = 0.0
    departure = problem.departure._replace(ship=ship, mass=mass, reserve=reserve)
    return problem._replace(
        legs=tuple(itertools.starmap(with_engine, enumerate(problem.legs))), departure=departure
    )


def with_ends(problem: Problem, k: int, ends: list[Place], model: Model) -> Problem:
    """With leg `k` between other places, whose unknowns start from the planned ones'."""
    leg = problem.legs[k]
    began, ended = problem.epoch + leg.burns.times.value[[0, -1]]
    origin = ends[0].boundary(problem.origin_of(k), model, began)
    return problem.with_leg(
        k, leg._replace(origin=origin, target=ends[1].boundary(leg.target, model, ended))
    )


def lowest_of(ends: Iterable[Place], model: Model) -> Rows:
    """The least km over the Earth and the Moon of those `ends` that a floor follows."""
    lowest = dict.fromkeys(BODIES, jnp.float64(EARTH_SPHERE))
    for end in ends:
        for body, altitude in end.least_altitudes(model).items():
            lowest[body] = jnp.minimum(lowest[body], altitude)
    return jnp.stack(list(lowest.values()))


def with_lowered_floors_moved(leg: LegProblem, floors: Floors, rise: Rows) -> LegProblem:
    """With the floors that gave way to an end following it, by so many km over each body."""
    gave_way = leg.lowered < np.array([[[floors.earth, floors.moon]]])
    return leg._replace(lowered=leg.lowered + gave_way * rise[None, None])


def with_goal(leg: LegProblem, burns: int, min_coast: Scalar, keep_out: Scalar) -> LegProblem:
    """With other seconds between its so many `burns`, and other km to keep from a craft."""
    leg = with_fields(
        leg, "limits", coasts=min_coast * (np.arange(1, len(leg.burns.lunar)) < burns)
    )
    return with_fields(leg, "keep_out", constraint=KeepOut(keep_out))


def with_time_limits(
    leg: Any,
    max_flight: Scalar | None,
    arrive_by: Scalar | None,
    last_dock: float,
    binding: Iterable[BindingLimit],
) -> LegProblem:
    """With those of the limits that are given. It still docks by the time `last_dock`.

    A deadline replaces the defaults among the plan's `binding` limits, as it does for `plan`.
    """
    limits = leg.constraints["limits"].limits
    if arrive_by is not None:
        defaults = {limit.name for limit in binding if limit.default}
        # An earlier deadline may have cut the wait short, which would then stay in its way.
        any_wait = "max_wait" in defaults or limits.latest >= limits.arrive_by
        limits = limits._replace(
            latest=np.where(any_wait, np.inf, limits.latest),
            max_flight=np.where("max_flight" in defaults, MAX_FLIGHT, limits.max_flight),
            arrive_by=arrays_for(arrive_by).minimum(arrive_by, last_dock),
        )
    if max_flight is not None:
        limits = limits._replace(max_flight=max_flight)
    return with_fields(leg, "limits", limits=limits)


def in_model(problem: Problem, model: Model, solver: str) -> Problem:
    """With each term that flies the ship for itself doing so in `model`."""

    def moved(node: Any) -> Any:
        if not isinstance(node, View):
            return node
        return View(Dynamics.of(model, solver, AGAIN.rtol), node.frames)

    return jax.tree.map(moved, problem, is_leaf=lambda node: isinstance(node, View))


def leaving(problem: Problem, earliest: Scalar, pinned: Any) -> Problem:
    """For a ship that leaves from the time `earliest` on, or just then if `pinned`."""
    leg: Any = problem.legs[0]
    times = leg.burns.times
    held = pinned & (np.arange(times.scale.size) == 0)
    leg = leg._replace(
        burns=leg.burns._replace(times=times._replace(scale=np.where(held, 0.0, times.scale)))
    )
    leg = with_fields(
        leg,
        "limits",
        limits=leg.constraints["limits"].limits._replace(earliest=earliest),
        pinned=pinned,
    )
    return problem.with_leg(0, leg)._replace(
        departure=problem.departure._replace(pinned=pinned, t=earliest)
    )
