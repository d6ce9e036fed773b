"""`plan`: from two places, a ship and a date to finite burns that dock."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.time import Date
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.mission.plan import Plan
from ftjax.places.flyby import Via
from ftjax.places.place import Place
from ftjax.planning.binding import binding_limits
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.planner import (
    may_spiral,
    spiral_legs,
    spirals_at_once,
    steering_after,
    why_no_spiral,
)
from ftjax.planning.low_thrust.refusal import NoSpiralError
from ftjax.planning.objectives import pursued
from ftjax.planning.refusal import explain, no_route, obstacle, too_small_a_tank
from ftjax.planning.request import Options
from ftjax.planning.tasks import Task, run
from ftjax.planning.travel import Legs, fits_the_tank, travel
from ftjax.planning.verify import Spiral
from ftjax.plans.records import SETTINGS
from ftjax.runtime.devices import on_host


def plan(
    origin: Place,
    target: Place,
    date: Date,
    *,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    max_wait: float | None = None,
    max_flight: float | None = None,
    arrive_by: Date | None = None,
    max_burns: int | None = None,
    steering: str | None = None,
    via: Via = (),
    floors: Floors = DEFAULT_FLOORS,
    solver: str = "dopri8",
    objective: str | Callable[[Any], Any] = "dv",
    constraints: Sequence[Callable[[Any], Any]] = (),
    min_coast: float | None = None,
    keep_out: float = 0.0,
) -> Plan:
    """The least Δv that it can find from `origin` to a dock at `target`, leaving from `date` on.

    A burn must save 0.1% and a day of flight 0.01%, and of plans within 1 m/s the first to arrive
    wins. With no route, the plan's `ok` is false and its `reason` says why. A default limit gives
    way if nothing docks inside it, and one that you set never does.

    Args:
        origin, target: A station's id, an `Orbit`, a `geo_slot`, an `Offset`, a `Track`, or the
            `State` of a craft that coasts; or for the target, an `Entry`. An origin `State` with a
            mass sets how much propellant is left.
        max_wait: Seconds until the first ignition: by default 2 days between Earth orbits, else 30.
        max_flight: Seconds from then to the last dock: by default twice the Hohmann time between
            Earth orbits (at least half a day), else 10 days.
        arrive_by: The last date to dock. It takes the place of both of those defaults.
        max_burns: Of all legs: by default 8 a leg, or 40 for a ship with a `max_burn_time`. A long
            burn is then split only to save 1.5%, and with any other count to save 1 m/s.
        steering: "inertial" holds each burn's direction. "orbit" turns the first and the last
            with the orbit, and those between where that is cheaper. "free" plans a spiral, whose
            burns follow tables, and which seldom waits. By default it is "inertial", or "free"
            for a ship that is too weak for separate burns.
        via: Places or `Stop`s to dock at on the way, in order. The legs share the time. A
            `Flyby` makes its leg pass the Moon. Unasked, a route by the Moon or the Sun is sought
            wherever the limits leave room for one.
        floors: The least altitudes above the Earth and the Moon. One that is at its default gives
            way near an end that is itself lower.
        solver: The integrator: "dopri8", or "dopri5", which takes several times as long.
        objective: "dv"; "time", for the earliest arrival on the tank; or a JAX function of a
            trial, as `shooting` gives one, to make least on the last leg.
        constraints: JAX functions of a leg's trial, none of whose values may be negative.
        min_coast: The least seconds between two burns: by default the ship's `max_burn_time`.
        keep_out: The least km from the craft that an `Offset` target stands beside.
    """
    began = time.perf_counter()
    with on_host():
        limits = max_wait, max_flight, arrive_by, max_burns, steering, floors, solver
        options = Options.checked(*limits, objective, constraints, min_coast, keep_out)
        journey = Journey.checked(origin, target, via, date, ship, model, options)
        if spirals_at_once(journey):  # now, so that nothing compiles for separate burns
            journey = journey.with_options(steering="free")
        outcome, counts = run(legs_or_reason(journey), journey.setting())
        found = plan_of(journey, *outcome)
    found.stats.update(counts, seconds=time.perf_counter() - began)
    return found


def legs_or_reason(journey: Journey) -> Task[tuple[Legs, str | None]]:
    """The journey's docked legs, or none and the reason."""
    if reason := obstacle(journey):
        return [], reason
    if spirals_at_once(journey):
        return (yield from _on_tables(journey))
    if not (legs := (yield from travel(journey))):
        if may_spiral(journey):
            with contextlib.suppress(NoSpiralError):
                return spiral_legs(journey), None
        return [], (yield from explain(journey)) + why_no_spiral(journey)
    return (yield from with_objective(journey, legs, widely=True))


def _on_tables(journey: Journey) -> Task[tuple[Legs, str | None]]:
    """A spiral, or else any separate burns that may stand in for one."""
    try:
        return spiral_legs(journey), None
    except NoSpiralError as error:
        reason, steering = str(error), steering_after(journey, error)
    if steering is None:
        return [], reason
    apart = journey.with_options(steering=steering, may_spiral=False)
    if legs := (yield from travel(apart)):
        return (yield from with_objective(apart, legs, widely=True))
    return [], f"{(yield from explain(apart))} {reason}" if journey.options.may_spiral else reason


def with_objective(journey: Journey, legs: Legs, widely: bool) -> Task[tuple[Legs, str | None]]:
    """`legs` of the least Δv moved to the journey's objective, or none and the reason."""
    if journey.options.goal.objective == "time" and not fits_the_tank(journey, legs):
        return [], too_small_a_tank(journey, legs)
    if legs := (yield from pursued(journey, legs, widely)):
        return legs, None
    return [], (
        f"{no_route(journey)} docked at a least value of the objective, though one did at the "
        "least Δv. Check that the objective is finite and smooth, and has a least value."
    )


def plan_of(journey: Journey, legs: Legs, reason: str | None = None) -> Plan:
    """The record of docked `legs`, or of the `reason` why there are none."""
    origin, target = (
        (legs[0].ends[0], legs[-1].ends[1]) if legs else (journey.stops[0], journey.stops[-1])
    )
    stays = iter(journey.stays[1:])
    records = (
        leg.leg()
        if isinstance(leg, Spiral) and leg.staging
        else dataclasses.replace(leg.leg(), stay=next(stays))
        for leg in legs
    )
    return Plan(
        ok=bool(legs),
        reason=reason,
        origin=origin.place,
        target=target.place,
        model=origin.model,
        ship=journey.ship,
        floors=journey.options.floors,
        requested=journey.date,
        legs=tuple(records),
        miss=max((leg.miss for leg in legs), default=math.nan),
        closing=max((leg.closing for leg in legs), default=math.nan),
        settings=SETTINGS | {"solver": journey.options.solver},
        goal=journey.options.goal,
        binding=binding_limits(journey, legs) if legs else None,
    )
