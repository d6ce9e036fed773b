"""Holding candidates to their path constraints, at each place where they would break one."""

from typing import Any

import numpy as np

from ftjax.core.vectors import norm
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import BURN
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import as_flown
from ftjax.planning.shooting.fit import ROUGH, Precision, fit, refit
from ftjax.planning.shooting.own_terms import path_constraints
from ftjax.plans.sight import MaxEclipse
from ftjax.replay.legs import FlownLeg
from ftjax.replay.sight.finding import eclipses_along
from ftjax.replay.sight.path import SampledPath
from ftjax.replay.survey import Survey
from ftjax.runtime.batching import map_rows
from ftjax.targeting.path import PATH_MARGIN, Moment, PathConstraint, worst_of_row

_TURNS = 8  # of solving, and looking again
_A_REVOLUTION, _A_BURN, _MOST = 200, 24, 20_000  # samples
_SAME_PASS = 0.1  # revolutions
# Near a craft the whole flight is a few km, which a rough solve's noise would swamp.
_CAREFUL = ROUGH._replace(rtol=1e-11, miss=3e-6, residual=1e-8, gain=1e-7)
_COSTLY = 1 + 2 * BURN  # of the Δv with no such constraint, from which another burn is tried


def kept_on_path(request: Request, candidates: Candidates) -> Candidates:
    """Rough optima that keep their path constraints, with one more burn where that is cheaper."""
    if not path_constraints(request):
        return candidates
    precision = _CAREFUL if request.target.hold_distance or not request.goal.sighted else ROUGH
    kept = held(request, candidates, precision, 10 * PATH_MARGIN)
    rows = np.flatnonzero(
        (kept.total > _COSTLY * candidates.total) & (candidates.burns < request.max_burns)
    )
    more = kept.with_rows(np.flatnonzero(~kept.ok), candidates[~kept.ok])[rows].with_correction()
    free = candidates[rows]
    if request.target.hold_distance:
        in_time = (
            free.cases.allows(free.t[:, 0], free.t[:, -1] + request.target.period) & ~free.coasts_in
        )
        more = more.with_rows(np.flatnonzero(in_time), _with_a_last_lap(request, free[in_time]))
    more = held(request, fit(request, more), precision, 10 * PATH_MARGIN)
    cheaper = more.cost < kept.cost[rows]
    return kept.with_rows(rows[cheaper], more[cheaper])


def held(
    request: Request, candidates: Candidates, precision: Precision, leeway: float = 0.0
) -> Candidates:
    """Solved again until no margin is under −`leeway`. One for which that fails is not `ok`."""
    broken = candidates.ok & any(map(path_constraints, request.legs))
    for _ in range(_TURNS):
        if not broken.any():
            return candidates
        watching = [
            _watching(own, leg, broken, leeway)
            for own, leg in zip(request.legs, candidates.legs, strict=True)
        ]
        broken = np.any([breaks for _, breaks in watching], axis=0)
        candidates = refit(
            request, Candidates.chained([leg for leg, _ in watching]), broken, precision
        )
        broken &= candidates.ok
    return candidates.replace(
        ok=candidates.ok & ~broken, cost=np.where(broken, np.inf, candidates.cost)
    )


def worst_points(request: Request, candidate: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """For one candidate, the seconds before its arrival at which a margin dips, and that margin."""
    leg = as_flown(request, candidate)
    found = [
        _of_eclipses(leg, own)
        if isinstance(own, MaxEclipse)
        else dips(request, leg, own, candidate.watched[0])
        for own in path_constraints(request).values()
    ]
    times, margins = map(np.concatenate, zip(*found, strict=True))
    return leg.end - times, margins


def _of_eclipses(leg: FlownLeg, limit: MaxEclipse) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each, and the seconds by which it is within the `limit`."""
    eclipses = eclipses_along(SampledPath.of_leg(leg))
    return eclipses.start + 0.5 * eclipses.duration, limit.seconds - eclipses.duration


def dips(
    request: Request, leg: FlownLeg, constraint: PathConstraint, watched: Any = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Each time at which the margin of a `constraint` dips, and that margin.

    It looks at the seconds before the arrival that are `watched`, among others.
    """
    survey = Survey(leg)
    period = min(request.origin.period, request.target.period, 1e5)
    step = max(period / _A_REVOLUTION, (leg.end - leg.begin) / _MOST)
    in_burns = [np.linspace(firing.begin, firing.end, _A_BURN) for firing in leg.firings]
    watched = leg.end - np.array(watched)
    t = np.unique(np.concatenate([np.arange(leg.begin, leg.end, step), *in_burns, watched]))
    t = t[(t >= leg.begin) & (t <= leg.end)]
    flown = survey.states(t)
    craft = np.nan_to_num(leg.endpoint.craft.states(t))
    halves = 0.5 * np.diff(t, prepend=t[0], append=t[-1])
    moments = Moment(t, flown.r, flown.v, craft[0], craft[1], *request.origin.moon(t))
    shared = constraint, np.array(request.world.gms)
    ahead, margin = map_rows(worst_of_row, shared, (moments, -halves[:-1], halves[1:]))
    padded = np.pad(np.nan_to_num(margin, nan=np.inf), 1, constant_values=np.inf)
    least = (margin < padded[:-2]) & (margin <= padded[2:])
    return (t + ahead)[least], margin[least]


def _watching(
    request: Request, leg: Candidates, which: np.ndarray, leeway: float
) -> tuple[Candidates, np.ndarray]:
    """`leg`, watched at each point where it breaks a constraint, and at those that it had, wherever
    they have moved to. And which of the mask `which` break one."""
    broken = np.zeros(len(leg), bool)
    for k in np.flatnonzero(which & bool(path_constraints(request))):
        one = leg[k : k + 1]
        before, margins = worst_points(request, one)
        if (margins < -leeway).any():
            apart = np.abs(before[:, None] - one.watched)
            moved = (apart == apart.min(axis=0)) & (apart < _SAME_PASS * request.target.period)
            watched = np.append(before[(margins < 0) | moved.any(axis=1)], np.nan)
            leg = leg.with_rows(np.array([k]), one.replace(watched=watched[None]))
            broken[k] = True
    return leg, broken


def _with_a_last_lap(request: Request, candidates: Candidates) -> Candidates:
    """With a little of the last burn put off by a revolution.

    That costs nothing, and the ship then stops well short of the craft and drifts in slowly.
    """
    drift_speed = np.pi * request.target.hold_distance / request.target.period
    share = np.minimum(drift_speed / norm(candidates.dv[:, -1]), 0.5)[:, None, None]
    lapped = candidates.doubled(candidates.count - 1)
    past_last = (np.arange(lapped.t.shape[1]) - candidates.count[:, None] + 1)[..., None]
    dv = lapped.dv * np.where(past_last > 0, share, 1 - share * (past_last == 0))
    return lapped.replace(t=lapped.t + request.target.period * (past_last[..., 0] > 0), dv=dv)
