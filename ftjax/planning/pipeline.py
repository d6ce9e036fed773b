"""The whole method for one leg: request, guesses, shortlist, solve, improve, check."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.progress import counted
from ftjax.core.table import group_minimum
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import TIE, least_in_row
from ftjax.planning.flights import Flights
from ftjax.planning.journey import Journey
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import already_there
from ftjax.planning.stages.attempts import attempts
from ftjax.planning.stages.check import check
from ftjax.planning.stages.guesses import guesses
from ftjax.planning.stages.improve import improve, with_room_to_improve
from ftjax.planning.stages.shortlist import from_next_door, shortlist
from ftjax.planning.stages.solve import solve
from ftjax.runtime.batching import rows_at_once

_SAME_TIME = 300.0  # seconds within which two optima are one
_SAME_COST = 5e-5  # km/s


# A NaN marks a route that does not exist, such as one after an impact, and is no cause for alarm.
@np.errstate(all="ignore")
def search(journey: Journey) -> Flights:
    """The best flight of each row of a one-leg `journey`: a plan, a ship, a limit or a window."""
    flights = _without_burns(journey)
    for attempt in attempts(journey):
        if (request := attempt.request(flights)) is None:
            continue
        shortlisted = shortlist(request, guesses(request))
        for candidates in _batches(request, shortlisted, flights):
            flights = flights.joined(Flights.failed(candidates.row, *candidates.t[:, [0, -1]].T))
            flights, optima = _raced(request, candidates, flights)
            if request.options.windows is not None:
                borrowed = from_next_door(request, candidates, optima, _costs_to_beat(flights))
                flights, _ = _raced(request, borrowed, flights)
    return flights.best()


def _raced(
    request: Request, candidates: Candidates, flights: Flights
) -> tuple[Flights, Candidates]:
    """`flights` with those of the `candidates` that beat them, and the optima that were tried.

    Work is spent only on candidates that may still win. The rest wait, and come forward if the
    leaders fail or turn out to cost more.
    """
    optima = candidates[:0]
    while len(candidates := _promising(candidates, flights)):
        contenders, waiting = _parted(candidates, candidates.promise)
        solved = solve(request, contenders, _costs_to_beat(flights))
        leaders, behind = _parted(with_room_to_improve(request, solved), solved.cost)
        leaders = _distinct(_promising(leaders, flights), optima)
        optima = Candidates.concatenate([optima, leaders])
        flights = flights.joined(check(request, _promising(improve(request, leaders), flights)))
        candidates = Candidates.concatenate([waiting, behind])
    return flights, optima


def _without_burns(journey: Journey) -> Flights:
    """A flight for every row, if the origin is at the target already."""
    rows = range(journey.rows if already_there(Request.of(journey)) else 0)
    legs = {row: already_there(Request.of(journey.only(row))) for row in rows}
    return Flights.failed().joined(
        *(Flights.of_legs(row, [leg]) for row, leg in legs.items() if leg)
    )


def _batches(request: Request, candidates: Candidates, flights: Flights) -> Iterator[Candidates]:
    """The candidates that were not tried before, for as many rows at once as the devices hold."""
    if request.thorough:
        tried = flights.row + flights.depart + 1j * flights.arrive
        own = candidates.row + candidates.t[:, 0] + 1j * candidates.t[:, -1]
        candidates = candidates[~np.isin(own, tried)]
    batches = candidates.row // rows_at_once()
    for batch in counted("Solving", np.unique(batches).tolist(), request.options.progress):
        yield candidates[batches == batch]


def _costs_to_beat(flights: Flights) -> np.ndarray:
    return group_minimum(flights.row, flights.cost, flights.row.max() + 1)


def _promising(candidates: Candidates, flights: Flights) -> Candidates:
    """Those that might cost less than their row's best flight, or tie with it and arrive sooner."""
    if not (len(candidates) and flights.ok.any()):
        return candidates[candidates.promise < np.inf]
    best = flights.best()
    rows = np.searchsorted(best.row, candidates.row)
    sooner = candidates.t[:, -1] < best.arrive[rows] - _SAME_TIME
    return candidates[candidates.promise < best.cost[rows] + np.where(sooner, TIE, -TIE)]


def _parted(candidates: Candidates, costs: np.ndarray) -> tuple[Candidates, Candidates]:
    """Those whose `costs` beat or tie with the cheapest candidate of their row; and the rest.

    The least of those costs always leads, so that every round takes a candidate.
    """
    cheapest = (least_in_row(candidates.row, own) for own in (candidates.cost, costs))
    leading = costs <= np.maximum(*cheapest) + TIE
    return candidates[leading], candidates[~leading]


def _distinct(candidates: Candidates, known: Candidates) -> Candidates:
    """Without those that came to the same optimum as a cheaper one, or as one that is `known`."""
    if len(candidates) + len(known) < 2:
        return candidates
    candidates = Candidates.concatenate([known.replace(cost=known.cost - np.inf), candidates])
    own = candidates[np.lexsort([candidates.cost, candidates.row])]
    ends, dv = own.t[:, [0, -1]], own.total
    # With relaxed phases the valley is flat, so two solves stop at one cost and yet some way apart.
    valley = 0.02 * np.diff(ends)[:, 0] * np.isfinite(own.phase_offsets).any(axis=1)
    kept = np.ones(len(own), bool)
    for back in range(1, np.bincount(own.row, minlength=1).max()):
        apart = np.abs(ends[back:] - ends[:-back]).max(axis=1)
        level = (np.abs(dv[back:] - dv[:-back]) < _SAME_COST) & (apart < valley[back:])
        kept[back:] &= ~((own.row[back:] == own.row[:-back]) & (level | (apart < _SAME_TIME)))
    return own[kept & (own.cost > -np.inf)]
