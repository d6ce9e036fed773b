"""Holding an approach outside a sphere round a craft, at each place where it would pass inside."""

import numpy as np

from ftjax.core.status import Status
from ftjax.core.vectors import dot, norm
from ftjax.flight.chain import PROGRESS
from ftjax.flight.schedule import Propagation, Schedule
from ftjax.places.offset import OffsetSite
from ftjax.planning.guess import Guess
from ftjax.planning.refine import ROUGH, Fit, Precision, fit, with_correction
from ftjax.planning.request import Request
from ftjax.planning.sortie import chosen_ends, propagation_of, replay
from ftjax.planning.tasks import Task, call
from ftjax.planning.transcribe import KEEP_OUT_MARGIN, keep_out_radius
from ftjax.planning.worth import BURN

_TURNS = 8  # of solving, and looking again
_A_REVOLUTION, _A_BURN, _MOST = 200, 24, 20_000  # samples
_SAME_PASS = 0.1  # revolutions
# Near a craft the whole flight is a few km, which a rough solve's noise would swamp.
_CAREFUL = ROUGH._replace(rtol=1e-11, miss=3e-6, residual=1e-8, gain=1e-7)
_DEAR = 1 + 2 * BURN  # of the Δv with no keep-out, from which another burn is tried


def kept_out(request: Request, found: Fit, precision: Precision = ROUGH) -> Task[Fit]:
    """`found`, solved again until it keeps out. It is not `ok` if that fails."""
    if keep_out_radius(request) <= 0 or not found.ok:
        return found
    held = yield from _held(request, found, precision)
    may_add = precision is ROUGH and found.guess.burns < request.max_burns
    if may_add and held.dv > _DEAR * found.dv:
        guess = _with_a_last_lap(request, found.guess)
        guess = guess or with_correction((held if held.ok else found).guess)
        other = yield from _held(request, (yield from fit(request, guess)), precision)
        return min(held, other, key=lambda each: each.worth)
    return held


def _with_a_last_lap(request: Request, guess: Guess) -> Guess | None:
    """The guess with a little of its last burn put off by a revolution, if there is time.

    That costs nothing, and the ship then stops well short of the craft and drifts in slowly.
    """
    target = request.target
    assert isinstance(target, OffsetSite)
    arrival = guess.t[-1] + target.period
    if guess.coasts_in or not request.allows(guess.t[0], arrival):
        return None
    drift_speed = np.pi * norm(target.place.rtn) / target.period
    share = min(drift_speed / norm(guess.dv[-1]), 0.5)
    lapped = guess.keeping(np.r_[: guess.t.size, guess.t.size - 1])
    lapped.t[-1] = arrival
    lapped.dv[-2:] *= [[1 - share], [share]]
    return lapped


def near_passes(
    propagation: Propagation, craft: OffsetSite, known: tuple[float, ...]
) -> Task[tuple[np.ndarray, np.ndarray]]:
    """The seconds before its arrival at which a ship is nearest to the craft, and the km then."""
    burns, end = propagation.schedule, propagation.t + propagation.duration
    step = max(min(craft.period, 1e5) / _A_REVOLUTION, propagation.duration / _MOST)
    in_burns = burns.t0[:, None] + burns.dt[:, None] * np.linspace(0, 1, _A_BURN)
    t = np.unique(
        np.r_[np.arange(propagation.t, end, step), in_burns.ravel(), end - np.array(known)]
    )
    t = t[(t >= propagation.t) & (t <= end)]
    # With its burns cut at every sample, the flight's log has the state at each.
    k = np.maximum(np.searchsorted(burns.t0, t[:-1], side="right") - 1, 0)
    firing = t[:-1] + 0.5 * np.diff(t) < burns.t0[k] + burns.dt[k]
    cut = Schedule(t[:-1], np.diff(t) * firing, burns.direction[k], burns.frame[k], burns.lunar[k])
    flown = PROGRESS.of_rows((yield from call(replay, propagation._replace(schedule=cut)))[::2])
    r, v = np.array([flown.r, flown.v]) - craft.base.states(t)
    gaps = np.diff(t, prepend=t[0], append=t[-1])
    ahead = np.clip(-dot(r, v) / dot(v, v), -0.5 * gaps[:-1], 0.5 * gaps[1:])
    ranges = np.nan_to_num(norm(r + v * ahead[:, None]), nan=np.inf)
    padded = np.pad(ranges, 1, constant_values=np.inf)
    dips = np.flatnonzero((ranges < padded[:-2]) & (ranges <= padded[2:]))
    return end - (t + ahead)[dips], ranges[dips]


def _held(request: Request, found: Fit, precision: Precision) -> Task[Fit]:
    radius = keep_out_radius(request)
    leeway, precision = (10 * KEEP_OUT_MARGIN, _CAREFUL) if precision is ROUGH else (0.0, precision)
    for _ in range(_TURNS):
        if not found.ok:
            return found
        (origin, target), guess = chosen_ends(request, found), found.guess
        assert isinstance(target, OffsetSite)
        propagation = propagation_of(request, origin, found)[0]
        before, ranges = yield from near_passes(propagation, target, guess.passes_near)
        if ranges.min(initial=np.inf) >= radius - leeway:
            return found
        found = yield from fit(
            request, _watching(request, guess, before, ranges < radius), precision
        )
    found.solution.status = Status.NO_SOLUTION
    return found


def _watching(request: Request, guess: Guess, before: np.ndarray, inside: np.ndarray) -> Guess:
    """The guess with its passes moved to where they now are, and with those that are `inside`."""
    apart = np.abs(np.subtract.outer(before, guess.passes_near))
    watched = (apart == apart.min(axis=0)) & (apart < _SAME_PASS * request.target.period)
    return guess._replace(passes_near=tuple(before[inside | watched.any(axis=1)]))
