"""The last stage: each row's best candidate is solved finely and flown, or else its next best."""

import numpy as np

from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import preferred
from ftjax.planning.flights import Flights
from ftjax.planning.guesses.family import ellipse_body
from ftjax.planning.low_thrust.family import flights_of_spirals
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import flown
from ftjax.planning.shooting.fit import FINE, ROUGH, fit, refit
from ftjax.planning.shooting.path import held
from ftjax.plans.sight import SightLimit

_UNSMOOTHED = 20.0  # smoothings
_CLOSING = 1e-4  # km/s that closing a rough optimum may cost
_DISAPPOINTING = 1.05  # of the cost of two impulses on conics. On one line, they fight every tide.


def check(request: Request, candidates: Candidates) -> Flights:
    """For each row, the flight of the most preferred candidate that docks, if any does."""
    if request.options.steering == "free":
        return flights_of_spirals(candidates)
    flights = Flights.failed()
    waiting = candidates.ok.copy()
    while (rows := np.flatnonzero(waiting)).size:
        first = rows[preferred(candidates.row[rows], candidates.cost[rows], candidates.t[rows, -1])]
        fine = held(request, _polished(request, candidates[first]), FINE)
        if fine.ok.any():
            flights = flights.joined(_docked(request, fine[fine.ok]))
        waiting &= ~np.isin(candidates.row, flights.row)
        waiting[first] = False
    return flights


def _polished(request: Request, rough: Candidates) -> Candidates:
    """The candidates at the replay's tolerance.

    A rough optimum is off by the square of its errors, so as a rule it only has to be closed.
    The exception is a burn so small that the smoothing has moved it.
    """
    if any(request.world.fields):
        rough = fit(request, rough, ROUGH._replace(fields=True))
    sizes = np.hstack([np.where(leg.firing, leg.sizes, np.inf) for leg in rough.legs])
    total = sum(leg.total for leg in rough.legs)
    settled = rough.optimal & (sizes.min(axis=1) > _UNSMOOTHED * ROUGH.smoothing * total)
    settled &= request.goal.objective == "dv"
    closed = refit(request, rough, settled, FINE._replace(iterations=0, patience=6))
    again = np.flatnonzero(~(settled & (sum(leg.total for leg in closed.legs) < total + _CLOSING)))
    return closed.with_rows(again, fit(request, rough[again], FINE)) if again.size else closed


def _docked(request: Request, candidates: Candidates) -> Flights:
    found = list(map(flown, request.legs, candidates.legs))
    docks = np.all([leg.docks for leg in found], axis=0)
    costly = (candidates.burns == 2) & (candidates.total > _DISAPPOINTING * candidates.expected)
    unforeseen = np.array(
        [not isinstance(own, SightLimit) for own in request.goal.constraints], bool
    )
    bound = candidates.binds[:, 2:]
    suspect = costly & bool(ellipse_body(request)) & ~bound.any(axis=1)
    suspect |= bound[:, unforeseen].any(axis=1)
    return Flights.of(request, candidates, found).replace(suspect=suspect)[docks]
