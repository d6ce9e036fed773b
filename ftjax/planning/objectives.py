"""From the least Δv to another objective: the earliest arrival on the tank, or a user's own."""

import dataclasses

import numpy as np

from ftjax.core.vectors import norm
from ftjax.planning.guess import Guess
from ftjax.planning.journey import Journey
from ftjax.planning.refine import Fit, first_fits, fit
from ftjax.planning.request import Request
from ftjax.planning.search import varied_routes
from ftjax.planning.settle import settle
from ftjax.planning.tasks import Task, together
from ftjax.planning.travel import Legs, fits_the_tank, travel
from ftjax.planning.verify import Docked, finish
from ftjax.planning.worth import BURN
from ftjax.targeting.solve import Rivals

_HALVINGS, _PROBES = 4, 12
_SOONER = 60.0 * 2.0 ** np.arange(4)  # seconds
_MOST_STARTS = 32


def pursued(journey: Journey, legs: Legs, widely: bool) -> Task[Legs]:
    """`legs` of the least Δv, moved to the journey's own objective.

    Only the last leg is moved, unless the earliest arrival is searched for `widely`.
    """
    objective = journey.options.goal.objective
    if objective == "dv" or not isinstance(legs[-1], Docked):
        return legs
    if objective == "time" and widely:
        return (yield from _soonest(journey, legs))
    request = dataclasses.replace(legs[-1].request, on_the_tank=fits_the_tank(journey, legs))
    starts = [legs[-1].found]
    if widely:
        fits = yield from first_fits(request, varied_routes(request), Rivals(np.inf))
        fits = sorted((each for each in fits if each.ok), key=lambda each: each.dv)[:_MOST_STARTS]
        starts += yield from together(settle(request, each) for each in fits)
    request = request.with_goal(objective=objective)
    fits = yield from together(_optimum(request, each.guess) for each in starts if each.ok)
    for found in sorted((each for each in fits if each.ok), key=lambda each: each.cost)[:4]:
        if docked := (yield from finish(request, found)):
            return [*legs[:-1], docked]
    return legs if objective == "time" else []


def _optimum(request: Request, guess: Guess) -> Task[Fit]:
    """The optimum near `guess`, less a burn that has shrunk to nothing."""
    found = yield from fit(request, guess)
    sizes = norm(found.guess.dv[: found.guess.burns])
    if found.ok and found.guess.t.size > 2 and sizes.min() < BURN * sizes.sum():
        kept = found.guess.keeping(np.delete(np.arange(found.guess.t.size), sizes.argmin()))
        fewer = yield from fit(request, kept)
        scale = np.ravel(vars(found.problem.objective)["scale"])[0]
        return fewer if fewer.cost < found.cost + 1e-4 * scale else found
    return found


def _soonest(journey: Journey, legs: Legs) -> Task[Legs]:
    """The solver hastens one route. Whether another comes sooner is a search for the least Δv."""

    def by(deadline: float, persistent: bool) -> Task[Legs | None]:
        probe = journey.with_goal(objective="dv").with_options(arrive_by=deadline)
        found = yield from travel(probe.with_options(persistent=persistent))
        if not (found and fits_the_tank(journey, found)):
            return None
        if isinstance(last := found[-1], Docked):
            request = last.request.within(arrive_by=legs[-1].request.limits.arrive_by)
            found[-1] = last._replace(request=request)
        return min((yield from pursued(journey, found, False)), found, key=_arrival)

    best, too_soon = (yield from pursued(journey, legs, False)), journey.date
    for _ in range(_HALVINGS):
        if (deadline := 0.5 * (too_soon + _arrival(best))) > _arrival(best) - _SOONER[-1]:
            break
        found = yield from by(deadline, False)
        best, too_soon = (found, too_soon) if found else (best, deadline)
    # Under a tight limit, a search may miss a route that the one beside it finds.
    for _ in range(_PROBES):
        deadlines = _arrival(best) - _SOONER
        sooner = yield from together(by(each, True) for each in deadlines[deadlines > journey.date])
        if not any(sooner):
            break
        best = min(filter(None, sooner), key=_arrival)
    return best


def _arrival(legs: Legs) -> float:
    return legs[-1].end
