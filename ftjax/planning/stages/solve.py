"""The fourth stage: from guesses to rough optima with finite burns, all in one race."""

import numpy as np

from ftjax.core.table import least_of_each
from ftjax.core.vectors import cross, norm
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import TIE, least_in_row
from ftjax.planning.low_thrust.family import solved_as_spirals
from ftjax.planning.request import Request, changed
from ftjax.planning.shooting.fit import BRIEF, fit, refit
from ftjax.targeting.solve import Rivals

_GENTLE_SWEEP = 0.5  # radians: a burn this short is close enough to its impulse
_HALVINGS = 2  # of a step in thrust that fails
_RESUMPTIONS = 4


def solve(request: Request, guesses: Candidates, to_beat: np.ndarray) -> Candidates:
    """Each candidate, solved for as long as it might come under its row's cost `to_beat`."""
    if request.options.steering == "free":
        return solved_as_spirals(request, guesses)
    solved = refit(request, guesses, ~guesses.ok, rivals=Rivals(TIE, to_beat))
    if request.options.remedies and not solved.ok.all():
        first = least_of_each(guesses.row, guesses.cost)
        if (first := first[~solved.ok[first] & np.isinf(to_beat[guesses.row[first]])]).size:
            solved = solved.with_rows(first, _helped(request, guesses[first]))
    for _ in range(_RESUMPTIONS):
        # One that was stopped goes on, if it may yet be the best.
        best = np.minimum(least_in_row(solved.row, solved.cost), to_beat[solved.row])
        if not (unfinished := solved.promise < np.minimum(solved.cost, best + TIE)).any():
            break
        solved = refit(request, solved, unfinished)
    return solved


def _helped(request: Request, guesses: Candidates) -> Candidates:
    """Guesses that failed, solved by way of a stronger engine, or else with a correction burn."""
    rates = norm(cross(guesses.r, guesses.v)) / norm(guesses.r) ** 2
    sweeps = guesses.cases.burn_times(guesses.sizes)[0] * rates
    found = guesses.failed()
    if (long := np.flatnonzero(sweeps.max(axis=1) > 1.5 * _GENTLE_SWEEP)).size:
        found = found.with_rows(long, _by_continuation(request, guesses[long], sweeps[long]))
    rows = np.flatnonzero(~found.ok & (guesses.burns < request.max_burns))
    return found.with_rows(rows, fit(request, guesses[rows].with_correction()))


def _by_continuation(request: Request, guesses: Candidates, sweeps: np.ndarray) -> Candidates:
    """From an engine that makes every burn short. A level is the logarithm of its extra thrust."""

    def at(
        level: np.ndarray, before: np.ndarray, start: Candidates, rows: np.ndarray
    ) -> Candidates:
        own = sweeps[rows, : start.t.shape[1]]
        start = start.lengthened(own / np.exp(before)[:, None], own / np.exp(level)[:, None])
        stronger = changed(start.case, thrust=guesses.cases.thrust[rows] * np.exp(level))
        return fit(request, start.replace(case=stronger), BRIEF)

    level = np.log(sweeps.max(axis=1) / _GENTLE_SWEEP)
    step = np.full(level.size, np.log(2.0))
    halvings = np.zeros(level.size)
    found = at(level, 0 * level, guesses, np.arange(level.size))
    while (rows := np.flatnonzero(found.ok & (level > 0))).size:
        lower = np.maximum(level[rows] - step[rows], 0.0)
        stage = at(lower, level[rows], found[rows], rows)
        taken = stage.ok | (halvings[rows] == _HALVINGS)
        step[rows] = np.where(taken, step[rows], 0.5 * (level[rows] - lower))
        halvings[rows] += ~taken
        level[rows[taken]] = lower[taken]
        found = found.with_rows(rows[taken], stage[taken])
    return refit(request, found, found.ok)
