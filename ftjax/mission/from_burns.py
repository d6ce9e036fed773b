"""`plan_from_burns`: burns from a file or another tool, as a plan that can be flown and drawn."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.inputs import as_items, as_number, as_scalar, one_record
from ftjax.core.records import DEFAULT_SHIP, Burn, Limits, Ship, State
from ftjax.core.time import Date, one_time, to_iso
from ftjax.core.vectors import unit
from ftjax.flight.schedule import Schedule
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.forces.world import World
from ftjax.mission.plan import Plan
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import AnyPlace, as_place, endpoint_of, place_of, ship_at
from ftjax.plans.records import SETTINGS, Goal, Leg, PlannedBurn
from ftjax.replay.edit import judged
from ftjax.replay.legs import FlownLeg
from ftjax.runtime.devices import on_host, to_host
from ftjax.twobody.rocket import burn_dv

_ROUNDING = 1e-6  # seconds


@on_host()
def plan_from_burns(
    origin: AnyPlace,
    burns: Sequence[Burn] | Burn,
    until: Date,
    *,
    target: AnyPlace | None = None,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    floors: Floors = DEFAULT_FLOORS,
    min_coast: float | None = None,
) -> Plan:
    """The plan that flies these `burns` from `origin`, and ends at the date `until`.

    A ship leaves a station at its first ignition, and a `State` at that state's time. With no
    `target`, it ends wherever it gets to. Nothing is optimised or mended: if the ship misses,
    sinks under a floor, runs dry or breaks a limit of its engine, the plan's `ok` is false and its
    `reason` says so. `min_coast` is as for `plan`.
    """
    model = one_record("model", model, Model, arrays=True)
    end = one_time("until", until)
    origin = as_place("origin", origin)
    world = World.of(model)
    ship = ship_at(origin, one_record("ship", ship, Ship))
    floors = one_record("floors", floors, Floors)
    rest = as_scalar("min_coast", ship.rest if min_coast is None else min_coast, "s", least="zero")
    planned = planned_burns(as_items("burns", burns, Burn, "ftjax.Burn records"), ship, end)
    times = [float(burn.t0) for burn in planned[:1]]
    craft = place_of(origin).craft
    begin = min([*times, end, float(craft.t) if craft else end])
    if place_of(origin).terminal or end - begin > MAX_FLIGHT:
        raise ValueError("origin is only a target, or until is over 400 days on. Give another.")
    start, *goal = (
        _fixed(name, endpoint_of(as_place(name, place), model, world, t), t)
        for name, place, t in (("origin", origin, begin), ("target", target, end))
        if place is not None
    )
    anchor = State(begin, *start.state(begin), ship.full_mass)
    if not np.isfinite(anchor.r).all():
        raise ValueError(f"origin is nowhere at {to_iso(begin)}. Give burns that start from it.")
    place: Any = goal[0].place if goal else None
    leg = Leg(start.place, place, anchor, end, planned, Limits(begin, begin, end - begin, end))
    return plan_of_leg(leg, ship, model, floors, Goal(None, (), rest))


def plan_of_leg(leg: Leg, ship: Ship, model: Model, floors: Floors, goal: Goal) -> Plan:
    """That of one `leg`, as it flies. If its target is None, it ends wherever it gets to."""
    begin, numbers = float(leg.start.t), (math.nan, math.nan, dict(SETTINGS))
    plan = Plan(True, None, leg.origin, leg.target, model, ship, floors, begin, (leg,), *numbers)
    if leg.target is None:
        start = endpoint_of(leg.origin, model, World.of(model), begin)
        flown = FlownLeg(plan, leg, start, float(ship.full_mass), Floors(0.5, 0.5)).final.take(0)
        leg = dataclasses.replace(leg, target=State(*flown[:3]))
    plan = dataclasses.replace(plan, target=leg.target, legs=(leg,), goal=goal)
    return judged(plan, -math.inf, "The burns fail.")


def _fixed(name: str, endpoint: Endpoint, t: float) -> Endpoint:
    if endpoint.free_elements:
        raise ValueError(f"{name} has free elements, and given burns choose nothing. Fix them.")
    return endpoint.settled(t)


def planned_burns(burns: tuple[Burn, ...], ship: Ship, end: float) -> tuple[PlannedBurn, ...]:
    """Each with its mass and its Δv. Its `local` is settled when it is flown."""
    burns = tuple(one_record("burns", given, Burn, arrays=True) for given in burns)
    schedule = Schedule.of(burns)
    as_number("a burn's t0 or direction", np.c_[schedule.t0, schedule.direction])
    as_number("a burn's dt", schedule.dt, "s", least="zero")
    planned = list[PlannedBurn]()
    mass = float(ship.full_mass)
    for burn in sorted(itertools.chain(*map(_one_by_one, burns)), key=lambda one: one.t0):
        t0, dt, direction = burn.t0, burn.dt, burn.direction
        if dt and not direction.any():
            raise ValueError(f"The burn at {to_iso(t0)} has no direction. Give it one.")
        left = max(mass - dt * ship.mass_flow, ship.empty_mass)
        sizes = ship.exhaust_speed * math.log(mass / left), dt * ship.mass_flow, mass
        if not planned and ship.booster is not None:
            stack, left = ship.stack(mass), mass
            sizes = float(burn_dv(min(dt, stack.longest_burn), stack.full_mass, stack)), 0.0, mass
        local = unit(direction if burn.times is None else direction[0])
        planned.append(
            PlannedBurn(t0, dt, direction, burn.frame, burn.body, local, *sizes, burn.times)
        )
        mass = left
    for burn, following in itertools.pairwise([*planned, Burn(end, 0, [1, 0, 0])]):
        if burn.t0 + burn.dt > following.t0 + _ROUNDING:
            raise ValueError(
                f"The burn at {to_iso(burn.t0)} runs past {to_iso(following.t0)}, which is the "
                "next ignition or `until`. Give burns that follow each other, and end by then."
            )
    return tuple(planned)


def _one_by_one(burn: Burn) -> list[Burn]:
    """The burns that one with a leading axis stands for."""
    if burn.times is not None:
        return [to_host(burn)]
    rows = zip(*Schedule.of([burn])[:3], strict=True)
    return [Burn(*row, burn.frame, burn.body) for row in rows]
