"""From the least Δv to another objective: the earliest arrival on the tank, or a user's own."""

import numpy as np

from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import BURN, TIE
from ftjax.planning.flights import Legs
from ftjax.planning.journey import Journey
from ftjax.planning.request import Request
from ftjax.planning.shooting.fit import fit
from ftjax.planning.stages.check import check
from ftjax.planning.stages.guesses import guesses
from ftjax.planning.stages.improve import settled
from ftjax.planning.stages.shortlist import shortlist
from ftjax.planning.stops import fits_the_tank, solved_together, travel

_HALVINGS = 4  # of the span in which the earliest arrival lies
_PROBES = 12  # turns of trying deadlines that are a little sooner
_SOONER = 60.0 * 2.0 ** np.arange(4)  # seconds
_MOST_STARTS = 32
_MOST_CHECKS = 4


def pursued(journey: Journey, legs: Legs, widely: bool) -> Legs:
    """One row's `legs` of the least Δv, moved to the journey's own objective; or none.

    A user's objective moves only the last leg. Other routes are tried if it searches `widely`.
    """
    objective = journey.options.goal.objective
    if legs[-1].candidate is None:
        return legs
    if objective == "time":
        return _soonest(journey, legs) if widely else _hastened(journey, legs)
    request, starts = legs[-1].request, legs[-1].candidate
    if widely:
        varied = request.in_slots().replace(varied=True)
        others = fit(request, shortlist(varied, guesses(varied)))
        others = others[np.argsort(others.total)[: min(others.ok.sum(), _MOST_STARTS)]]
        starts = starts.concatenate([starts, settled(request, others)])
    request = request.with_goal(objective=objective).replace(
        on_the_tank=fits_the_tank(journey, legs)
    )
    found = _optima(request, starts.replace(row=0 * starts.row))
    found = found[np.argsort(found.objective)[:_MOST_CHECKS]]
    last = check(request, found.replace(cost=2 * TIE * np.arange(len(found)))).legs()
    return last and legs[:-1] + last


def _optima(request: Request, starts: Candidates) -> Candidates:
    """The optima near the starts, each without a burn that has shrunk to nothing."""
    found = fit(request, starts)
    found = found[found.ok]
    sizes = np.where(found.firing, found.sizes, np.inf)
    rows = np.flatnonzero((found.count > 2) & (sizes.min(axis=1) < BURN * found.total))
    fewer = fit(request, found[rows].without_burn(sizes[rows].argmin(axis=1)))
    before = found.objective[rows]
    as_good = fewer.ok & (fewer.objective < before + 1e-4 * np.abs(before))
    return found.with_rows(rows[as_good], fewer[as_good])


def _hastened(journey: Journey, legs: Legs) -> Legs:
    if len(legs) > 1:
        return min(solved_together(journey, legs) or legs, legs, key=_arrival)
    request = legs[0].request.with_goal(objective="time")
    request = request.within(arrive_by=journey.limits().arrive_by)
    found = _optima(request, legs[0].candidate.replace(case=request.cases))
    return min(check(request, found).legs() or legs, legs, key=_arrival)


def _soonest(journey: Journey, legs: Legs) -> Legs:
    """The solver hastens one route. Whether another comes sooner is a search for the least Δv."""

    def by(deadlines: np.ndarray, remedies: bool) -> list[Legs]:
        probes = journey.with_options(arrive_by=deadlines, remedies=remedies, may_spiral=False)
        flights = travel(probes)
        found = map(flights.legs, np.flatnonzero(flights.ok).tolist())
        return [_hastened(journey, own) for own in found if fits_the_tank(journey, own)]

    best = _hastened(journey, legs)
    too_soon = journey.date
    for _ in range(_HALVINGS):
        if (deadline := 0.5 * (too_soon + _arrival(best))) > _arrival(best) - _SOONER[-1]:
            break
        found = by(np.array([deadline]), False)
        best, too_soon = (found[0], too_soon) if found else (best, deadline)
    # Under a tight limit, a search may miss a route that the one beside it finds.
    for _ in range(_PROBES):
        deadlines = _arrival(best) - _SOONER
        deadlines = deadlines[deadlines > journey.date]
        if not (deadlines.size and (sooner := by(deadlines, True))):
            break
        best = min(sooner, key=_arrival)
    return best


def _arrival(legs: Legs) -> float:
    return legs[-1].record.end
