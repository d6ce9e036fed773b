"""Every row of a journey: its flight, or the reason why it has none."""

import dataclasses
from typing import Any

import numpy as np

from ftjax.core.table import rows_alike
from ftjax.flight.chain import chain_flyer
from ftjax.flight.linear import LinearArcs
from ftjax.numerics.optimise import minimise
from ftjax.planning.binding import binding_limits
from ftjax.planning.flights import Flights, Legs, record_of
from ftjax.planning.guesses.conic import Conics
from ftjax.planning.guesses.conic_search.pool import optimiser
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.need import SpiralNeed, why_no_spiral
from ftjax.planning.objectives import pursued
from ftjax.planning.refusal import explain, obstacle, out_of_sight, too_small_a_tank
from ftjax.planning.request import CASE, Request
from ftjax.planning.stops import fits_the_tank, travel
from ftjax.planning.wording import no_route
from ftjax.plans.records import AnyPlan
from ftjax.runtime.devices import on_host

_SOUND_ISP = 200.0  # seconds, above which no obstacle depends on it
_prepared: set[Any] = set()


@np.errstate(all="ignore")
def flights_of(journey: Journey) -> Flights:
    """The best flight of each row, or of each window. A failure's `fault` may be its reason."""
    blocked = Flights.failed().joined(*_blocked(journey))
    if not (rows := np.setdiff1d(np.arange(journey.rows), blocked.row)).size:
        return blocked.best()
    _prepare(journey)
    found = travel(journey.only(rows) if len(blocked) else journey)
    if journey.options.windows is None:
        found = found.replace(row=rows[found.row])
    if journey.options.goal.objective != "dv":
        own = (journey.only(row % journey.rows) for row in found.row)
        found = found[:0].joined(
            *(_with_objective(one, found[k : k + 1]) for k, one in enumerate(own))
        )
    if journey.options.goal.max_eclipse < np.inf and len(journey.stops) > 2:
        found = found[:0].joined(
            *(_lit_at_stops(journey, found[k : k + 1]) for k in range(len(found)))
        )
    return blocked.joined(found, Flights.failed(rows)).best()


@np.errstate(all="ignore")
def reason_for(journey: Journey, fault: Any) -> str:
    """Why a journey of one row has no flight, given the `fault` of its failure."""
    if isinstance(fault, str):
        return fault
    need = SpiralNeed.of(journey)
    if fault is None or not need.first[0]:
        return explain(journey) + why_no_spiral(journey)
    return f"{explain(journey)} {fault}" if need.then_inertial[0] else str(fault)


def plan_of(
    kind: type[AnyPlan], journey: Journey, legs: Legs, reason: str | None = None
) -> AnyPlan:
    """The record of one row's docked `legs`, or of the `reason` why there are none."""
    record = record_of(kind, journey, legs)
    return dataclasses.replace(
        record, reason=reason, binding=binding_limits(journey, legs) if legs else None
    )


def _blocked(journey: Journey) -> list[Flights]:
    """The failures of the rows that an obstacle rules out."""
    cases = CASE.of_rows(Request.of(journey).cases)
    keys = np.column_stack([np.minimum(cases.isp, _SOUND_ISP), cases.min_coast, *cases.limits])
    if any(stop.grounded for stop in journey.stops):
        keys = np.column_stack([keys, Request.of(journey).cases])
    reasons = [(rows, obstacle(journey.only(rows[0]))) for rows in rows_alike(keys)]
    return [Flights.failed(rows, fault=reason) for rows, reason in reasons if reason]


def _lit_at_stops(journey: Journey, flight: Flights) -> Flights:
    """The `flight`, unless an eclipse is too long at a stop, where the solver has no say."""
    journey = journey.only(flight.row[0] % journey.rows)
    if (legs := flight.legs()) and (reason := out_of_sight(journey, legs)):
        return Flights.failed(flight.row, flight.depart, flight.arrive, reason)
    return flight


def _with_objective(journey: Journey, flight: Flights) -> Flights:
    if not (legs := flight.legs()):
        return flight
    if journey.options.goal.objective == "time" and not fits_the_tank(journey, legs):
        reason = too_small_a_tank(journey, legs)
    elif legs := pursued(journey, legs, widely=journey.options.windows is None):
        return Flights.of_legs(flight.row[0], legs)
    else:
        reason = (
            f"{no_route(journey)} docked at a least value of the objective, though one did at the "
            "least Δv. Check that the objective is finite and smooth, and has a least value."
        )
    return Flights.failed(flight.row, flight.depart, flight.arrive, reason)


def _prepare(journey: Journey) -> None:
    """Start to compile the kernels that every plan of separate burns needs, side by side."""
    world, solver = journey.stops[0].world, journey.options.solver
    kind = solver, world.structure, *map(bool, world.fields)
    if kind in _prepared or SpiralNeed.of(journey).first.all():
        return
    _prepared.add(kind)
    with on_host():
        if Conics().fits(Request.of(journey)):
            optimiser()  # first, since it need not wait for Diffrax to be imported
        minimise.prepare()
        LinearArcs(solver, world.without_fields())
        LinearArcs(solver, world)
        chain_flyer(solver, world)
