"""`search_windows`: every departure window in a span, each solved as a finite-burn plan."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ftjax.analysis.table import PlanTable, Row, solve_rows
from ftjax.core.constants import DAY
from ftjax.core.inputs import as_scalar
from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.time import Date, one_time, to_iso
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.mission.planner import legs_or_reason, with_objective
from ftjax.places.flyby import Via
from ftjax.places.place import Place
from ftjax.places.station import require_covered
from ftjax.planning.cislunar.routes import with_aided
from ftjax.planning.drift_orbit import cheapest_drift, without_drifting
from ftjax.planning.impulses import Impulses
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.planner import spirals_at_once
from ftjax.planning.refusal import no_route, obstacle
from ftjax.planning.request import Options, Request
from ftjax.planning.search import best_of
from ftjax.planning.shortlist import best_in_slots, in_slots
from ftjax.planning.tasks import Task
from ftjax.planning.travel import stay, travel

MAX_SPAN = 3660 * DAY

_NO_MORE = 1.01  # of a cost, which is that rough
_SAME = 60.0  # seconds within which two rows are one plan


class Windows(PlanTable):
    """The departure windows of a route, in order of departure."""

    def front(self) -> np.ndarray:
        """The rows that no other beats on both arrival and Δv, in order of arrival."""
        rows = np.flatnonzero(self.ok)
        rows = rows[np.lexsort((self.dv[rows], self.arrive[rows]))]
        cheapest_before = np.minimum.accumulate(np.append(np.inf, self.dv[rows]))[:-1]
        return rows[self.dv[rows] < cheapest_before]


def search_windows(
    origin: Place,
    target: Place,
    start: Date,
    stop: Date,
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
    margin: float = 0.1,
    progress: bool = True,
) -> Windows:
    """The best plan in each departure window from `start` to `stop`, at most ten years apart.

    The span is cut into slots: half a revolution of the origin between orbits of one body, and
    else, or if the origin's phase is free, a day. A slot is a window if its best impulsive cost is
    within the share `margin` of the span's best. `progress` allows a bar on a terminal, and the
    rest is as for `plan`.
    """
    limits = max_wait, max_flight, arrive_by, max_burns, steering, floors, solver
    options = Options.checked(*limits, objective, constraints, min_coast, keep_out)
    journey = Journey.checked(origin, target, via, start, ship, model, options)
    span, margin = one_time("stop", stop) - journey.date, as_scalar("margin", margin, least="zero")
    if not 0 <= span <= MAX_SPAN:
        raise ValueError(
            f"stop is {span / DAY:.6g} days after start. Give from 0 to {MAX_SPAN / DAY:g} days."
        )
    require_covered(journey.stops[0].world.moon, journey.date + span)
    wait = span if options.max_wait is None else min(span, options.max_wait)
    journey = journey.with_options(max_wait=wait)
    if reason := obstacle(journey):
        return Windows(journey, [], reason)
    if len(journey.stops) == 2 and (staying := stay(journey.request())):
        return Windows(journey, [Row(journey, [staying])], "")
    if spirals_at_once(journey):  # a spiral waits for nothing, so it has one window
        (row,) = solve_rows(_solve_whole, [journey], journey, "Spiral", progress=False)
        return Windows(journey, [row], row.reason or "")

    request = journey.rationed().with_goal(objective="dv").request()
    # A drift has no window of its own, so it is one row beside those of the direct routes.
    drifting = [journey] if not request.flyby and cheapest_drift(request) else []
    rows = list(solve_rows(_solve_whole, drifting, journey, "Drift", progress=False))
    direct = in_slots(without_drifting(request) if drifting else request)
    with np.errstate(invalid="ignore", divide="ignore"):
        routes = with_aided(direct, best_in_slots(direct, margin), margin)
    routes = _without_detours(routes, direct.slot) if routes else routes
    solve = functools.partial(_solve_window, journey, direct)
    rows += solve_rows(solve, routes, journey, "Windows", progress)
    reason = (
        f"{no_route(journey)} was found that leaves from {to_iso(journey.date)[:16]} to "
        f"{to_iso(request.limits.latest)[:16]} and flies for at most "
        f"{request.limits.max_flight / DAY:.3g} days. Widen the span, or raise max_flight."
    )
    return Windows(journey, _distinct(rows), reason)


def _distinct(rows: list[Row]) -> list[Row]:
    """The rows in order of departure. Neighbouring slots may find one plan, which is kept once."""
    ordered = sorted(rows, key=lambda row: row.numbers()[0])
    times = np.array([row.numbers()[:2] for row in ordered]).reshape(-1, 2)
    apart = np.abs(np.diff(times, axis=0, prepend=-np.inf)).max(axis=1)
    # An origin that leaves each day has a row on each side of a midnight.
    daily = bool(rows) and rows[0].journey.stops[0].free_phase
    return [ordered[k] for k in np.flatnonzero(daily | (apart > _SAME))]


def _without_detours(routes: list[Impulses], slot: float) -> list[Impulses]:
    """Leave out a route if one with fewer burns arrives with it for no more.

    Such a route only drifts beside the origin until the other one's window.
    """
    burns, arrive, cost = np.array([(each.t.size, each.t[-1], each.cost) for each in routes]).T
    order = np.argsort(arrive)
    spans = np.searchsorted(arrive[order], [arrive - 0.5 * slot, arrive + 0.5 * slot]).T
    rivals = (order[start:stop] for start, stop in spans)
    return [
        route
        for k, (route, near) in enumerate(zip(routes, rivals, strict=True))
        if not ((burns[near] < burns[k]) & (cost[near] < _NO_MORE * cost[k])).any()
    ]


def _solve_whole(journey: Journey) -> Task[Row]:
    legs, reason = yield from legs_or_reason(journey)
    return Row(journey, legs, reason, (journey.date, journey.date))


def _solve_window(journey: Journey, request: Request, route: Impulses) -> Task[Row]:
    earliest, latest, *_ = request.limits
    depart, reach = np.clip(route.t[0], earliest, latest), 0.5 * request.slot
    # An origin that can leave at any moment has no window but its day.
    middle = (
        earliest + ((depart - earliest) // DAY + 0.5) * DAY if request.origin.free_phase else depart
    )
    near = request.within(
        earliest=max(earliest, middle - reach), latest=min(latest, middle + reach)
    )
    near = dataclasses.replace(near, slot=np.inf)
    first = yield from best_of(near, [route])
    if legs := first and (yield from travel(journey, first)):
        legs, reason = yield from with_objective(journey, legs, widely=False)
        return Row(journey, legs, reason, (depart, route.t[-1]))
    reason = f"{no_route(journey)} docked in the window of {to_iso(depart)[:16]}. Take another row."
    return Row(journey, [], reason, (depart, route.t[-1]))
