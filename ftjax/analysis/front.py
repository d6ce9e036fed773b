"""`pareto_front`: what a shorter flight costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ftjax.analysis.table import PlanTable
from ftjax.core.constants import DAY, MAX_FLIGHT
from ftjax.core.inputs import as_count, as_number, is_traced
from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.time import Date
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.places.given import AnyPlace
from ftjax.places.via import Via
from ftjax.planning.costs import TIE
from ftjax.planning.flights import Flights
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.need import SpiralNeed
from ftjax.planning.options import Options
from ftjax.planning.planner import flights_of, reason_for
from ftjax.planning.refusal import obstacle
from ftjax.planning.wording import no_route

MAX_POINTS = 1000

_QUICKEST = 0.2  # of the cheapest plan's flight


class Front(PlanTable):
    """The plans that no other beats on both flight time and Δv, from the quickest on."""

    def __init__(
        self, journey: Journey, flights: Flights, reason: str, rows: Sequence[Journey] = ()
    ) -> None:
        self._rows = rows
        super().__init__(journey, flights, reason)

    def _journey_of(self, rows: Any) -> Journey:
        return self._rows[rows] if self._rows and not np.ndim(rows) else self._journey

    @property
    def flight(self) -> np.ndarray:
        """Each row's seconds from its first ignition to its dock."""
        return self.arrive - self.depart


def pareto_front(
    origin: AnyPlace,
    target: AnyPlace,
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

    spirals = SpiralNeed.of(journey).first[0]
    journey = journey.with_options(progress=progress)
    ends = Flights.failed()
    if np.ndim(flights) == 0:
        count = as_count("flights", flights, 2, MAX_POINTS)
        ends = flights_of(journey)
        stays = sum(journey.dwells)
        if not ends.ok[0]:
            return Front(journey, ends[:0], reason_for(journey, ends.fault[0]))
        longest = (ends.arrive - ends.depart)[0] - stays
        shares = np.geomspace(_QUICKEST, 1.0, count)[:-1]
        if spirals:
            ends = ends.joined(flights_of(journey.with_goal(objective="time")))
            least = (ends.arrive - ends.depart)[1] - stays if ends.ok[1] else 0.0
            shares = np.linspace(least / longest, 1.0, count)[1:-1]
        limits = stays + longest * shares
    else:
        limits = _checked_limits(flights)
        if reason := obstacle(journey):
            return Front(journey, ends, reason)
    limits = limits[limits > 0]
    hurried = journey.with_options(max_flight=limits, remedies=bool(spirals))
    found = flights_of(hurried) if limits.size else ends[:0]
    journeys = [hurried.only(row) for row in range(limits.size)]
    journeys += [journey, journey.with_goal(objective="time")][: len(ends)]
    found = found.joined(ends.replace(row=limits.size + np.arange(len(ends))))
    reason = f"{no_route(journey)} was found in those flights. Give longer ones."
    return Front(journey, _unbeaten(found), reason, journeys)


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


def _unbeaten(flights: Flights) -> Flights:
    flights = flights[flights.ok]
    kept: list[int] = []
    for k in np.argsort(flights.arrive - flights.depart):
        if not kept or flights.dv[k] < flights.dv[kept[-1]] - 0.1 * TIE:
            kept.append(k)
    return flights[kept]
