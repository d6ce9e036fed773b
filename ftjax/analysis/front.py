"""`pareto_front`: what a shorter flight costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ftjax.analysis.table import PlanTable, Row, solve_rows
from ftjax.core.constants import DAY, MAX_FLIGHT
from ftjax.core.inputs import as_count, as_number, is_traced
from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.time import Date
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.mission.planner import legs_or_reason
from ftjax.places.flyby import Via
from ftjax.places.place import Place
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.planner import spirals_at_once
from ftjax.planning.refusal import no_route, obstacle
from ftjax.planning.request import Options
from ftjax.planning.tasks import Task
from ftjax.planning.travel import travel
from ftjax.planning.worth import TIE

MAX_POINTS = 1000

_QUICKEST = 0.2  # of the cheapest plan's flight


class Front(PlanTable):
    """The plans that no other beats on both flight time and Δv, from the quickest on."""

    @property
    def flight(self) -> np.ndarray:
        """Each row's seconds from its first ignition to its dock."""
        return self.arrive - self.depart


def pareto_front(
    origin: Place,
    target: Place,
    date: Date,
    flights: int | Sequence[float] | np.ndarray = 12,
    *,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    via: Via = (),
    progress: bool = True,
    **options: Any,
) -> Front:
    """The least Δv for each of several limits on the flight's time, solved together.

    `flights` is those limits in seconds, or else a count of them: from the cheapest plan's own
    flight down to a fifth of that, or for a spiral to the quickest. The other `options` are those
    of `plan`.
    """
    journey = Journey.checked(origin, target, via, date, ship, model, Options.checked(**options))
    if journey.options.goal.objective != "dv":
        raise ValueError("objective is given, and a front is of the least Δv. Leave it out.")

    spirals = spirals_at_once(journey)

    def cheapest(whole: Journey) -> Task[Row]:
        return Row(whole, *(yield from legs_or_reason(whole)))

    def within(seconds: float) -> Task[Row]:
        hurried = journey.with_options(max_flight=seconds)
        if spirals:
            return (yield from cheapest(hurried))
        return Row(hurried, (yield from travel(hurried.with_options(persistent=False))) or [])

    if np.ndim(flights) == 0:
        count = as_count("flights", flights, 2, MAX_POINTS)
        rows = list(solve_rows(cheapest, [journey], journey, "Cheapest", progress=False))
        (depart, arrive, *_), stays, reason = rows[0].numbers(), sum(journey.dwells), rows[0].reason
        shares = np.geomspace(_QUICKEST, 1.0, count)[:-1]
        if spirals and reason is None:
            soonest = [journey.with_goal(objective="time")]
            rows += solve_rows(cheapest, soonest, journey, "Quickest", progress=False)
            least = np.diff(rows[1].numbers()[:2])[0] - stays if rows[1].legs else 0.0
            shares = np.linspace(least / (arrive - depart - stays), 1.0, count)[1:-1]
        limits = stays + (arrive - depart - stays) * shares
    else:
        rows, limits, reason = [], _checked_limits(flights), obstacle(journey)
    if reason is None:
        rows += solve_rows(within, limits[limits > 0].tolist(), journey, "Flight times", progress)
    reason = reason or f"{no_route(journey)} was found in those flights. Give longer ones."
    return Front(journey, _unbeaten(rows), reason)


def _checked_limits(flights: Any) -> np.ndarray:
    limits = as_number("flights", flights, "s", least="positive")
    if (
        is_traced(limits)
        or limits.ndim != 1
        or not 0 < limits.size <= MAX_POINTS
        or limits.max() > MAX_FLIGHT
    ):
        raise ValueError(
            f"flights is {flights!r:.80}. Give a count, or up to {MAX_POINTS:,} durations "
            f"of at most {MAX_FLIGHT / DAY:g} days."
        )
    return limits


def _unbeaten(rows: list[Row]) -> list[Row]:
    kept: list[Row] = []
    docked = [row for row in rows if row.legs]
    for row in sorted(docked, key=lambda row: row.numbers()[1] - row.numbers()[0]):
        if not kept or row.numbers()[2] < kept[-1].numbers()[2] - 0.1 * TIE:
            kept.append(row)
    return kept
