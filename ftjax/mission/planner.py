"""`plan`: from two places, a ship and a date to finite burns that dock."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.time import Date
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.mission.plan import Plan
from ftjax.places.given import AnyPlace
from ftjax.places.via import Via
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.planning.planner import flights_of, plan_of, reason_for
from ftjax.runtime.devices import on_host


def plan(
    origin: AnyPlace,
    target: AnyPlace,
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
    constraints: Sequence[Any] = (),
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
            burn is then split only to save 0.5%, and with any other count to save 1 m/s.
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
        constraints: `InView`, `MaxEclipse`, or JAX functions of a leg's trial, none of whose values
            may be negative.
        min_coast: The least seconds between two burns: by default the ship's `max_burn_time`.
        keep_out: The least km from the craft that an `Offset` target stands beside.
    """
    began = time.perf_counter()
    with on_host():
        limits = max_wait, max_flight, arrive_by, max_burns, steering, floors, solver
        options = Options.checked(*limits, objective, constraints, min_coast, keep_out)
        journey = Journey.checked(origin, target, via, date, ship, model, options)
        flights = flights_of(journey)
        legs = flights.legs()
        found = plan_of(
            Plan, journey, legs, None if legs else reason_for(journey, flights.fault[0])
        )
    found.stats.update(options.work, seconds=time.perf_counter() - began)
    return found
