"""`differentiable`: a plan's optimum as a traced function of its ship, model and ends."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import as_number, is_traced
from ftjax.core.records import Ship
from ftjax.core.status import Status, first_failure
from ftjax.core.time import Date, as_date
from ftjax.core.types import Scalar
from ftjax.forces.model import Model
from ftjax.places.given import AnyPlace, as_place, id_or, one_place, place_of, ship_at
from ftjax.places.place import Place
from ftjax.places.via import Stop, Via, stops_and_flybys
from ftjax.plans.records import PlanRecord
from ftjax.sensitivity.optimum import Optimum, as_optimum
from ftjax.sensitivity.reopen import places_of, require_one, require_route
from ftjax.sensitivity.resolve import Asked, joint_legs, solved_again
from ftjax.sensitivity.spirals import spirals_of
from ftjax.targeting.trial import is_flyable
from ftjax.twobody.rocket import holds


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
    if plan.spiral:
        return _following_the_ship(plan)
    groups, planned = joint_legs(plan), places_of(plan)

    def solve_again(
        ship: Ship = plan.ship,
        model: Model = plan.model,
        origin: AnyPlace | None = None,
        target: AnyPlace | None = None,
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
        if (ship.booster is None) != (plan.ship.booster is None):
            raise ValueError("ship and the plan's differ in having a booster. Plan again for it.")
        if depart is not None and plan.launch:
            raise ValueError("depart is given, and a launch chooses its own time. Leave it out.")
        if not isinstance(model, Model):
            raise ValueError(f"model is {model!r}. Give an ftjax.Model.")
        stops = _stops(plan, via)
        given = [("origin", origin), *(("via", stop.place) for stop in stops), ("target", target)]
        places = [_place(*new, old) for new, old in zip(given, planned, strict=True)]
        places = [place.traceable(plan.model, plan.depart, plan.arrive) for place in places]
        ship = ship if origin is None else ship_at(origin, ship)
        pinned = None if depart is None else _one("depart", as_date("depart", depart), "s")
        if min_coast is None:
            min_coast = ship.rest if plan.goal.min_coast == plan.ship.rest else plan.goal.min_coast
        goal = _one("min_coast", min_coast, "s"), _one("keep_out", keep_out, "km")
        stays = [0.0, *(stop.stay for stop in stops)]
        unloads = [0.0, *(stop.unload for stop in stops)]
        times = _time_limits(max_flight, arrive_by)
        asked = Asked(ship, model, places, stays, unloads, pinned, *goal, *times)
        return solved_again(plan, groups, asked)

    return solve_again


def _following_the_ship(plan: PlanRecord) -> Callable[..., Optimum]:
    if any(leg.unload for leg in plan.legs):
        raise ValueError("plan is a spiral that unloads cargo. Differentiate each leg as a plan.")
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
            own = as_place(name, value) if id_or(value, "") else value
            own = _stops(plan, value) if name == "via" else own
            if value is not None and (is_traced(own) or not eqx.tree_equal(own, planned.get(name))):
                raise ValueError(
                    f"{name} is changed, and a spiral follows only its ship and its time limits. "
                    "Plan again for it."
                )
        if (origin := others.get("origin")) is not None:
            ship = ship_at(origin, ship)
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
        return as_optimum(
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
    planned = [Stop(leg.target, leg.stay, leg.unload) for leg in plan.legs[:-1]]
    if via is None:
        return planned
    stops, flybys = stops_and_flybys(via)
    if len(stops) != len(planned):
        raise ValueError(f"via has {len(stops)} stops, and the plan {len(planned)}. Give as many.")
    if any(new not in (None, leg.flyby) for new, leg in zip(flybys, plan.legs, strict=True)):
        raise ValueError("via has a Flyby that the plan has not. Plan again for it.")
    # What the planner chose at a stop stays chosen.
    return [
        Stop(old.place, new.stay, new.unload) if place_of(new.place).free_elements else new
        for new, old in zip(stops, planned, strict=True)
    ]


def _place(name: str, given: Any, planned: AnyPlace) -> Place:
    """The place that stands in for the `planned` one. It must leave the solver the same choices."""
    old = place_of(planned)
    new = old if given is None else one_place(name, given)
    if new.unknowns != old.unknowns:
        raise ValueError(
            f"{name} is {new.unknowns}, and the plan's is {old.unknowns}. Plan again for it."
        )
    return new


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
