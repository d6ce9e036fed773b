"""From an optimum with relaxed phases to one at its ends' true phases."""

import numpy as np

from ftjax.core.constants import HOUR
from ftjax.core.table import least_of_each
from ftjax.planning.candidates import Candidates
from ftjax.planning.request import Request
from ftjax.planning.shooting.fit import ROUGH, fit
from ftjax.targeting.solve import Rivals

_EARLIER = np.array([[1, 1], [1, 0], [0, 1], [0, 0]])  # whether each end takes its chance before
_AS_GOOD = 1.0005, 1.002  # of the relaxed Δv: after a shift of hours, and after a short one
_SPOILT = 1.005  # of the relaxed Δv


def at_true_phases(request: Request, relaxed: Candidates) -> Candidates:
    """Each end moved to a time, just before or just after, at which its station has that phase."""
    shifts, strain = _shifts(request, relaxed)
    likeliest = strain.argsort(axis=1).argsort(axis=1) == 0
    racing = relaxed.replace(row=np.arange(len(relaxed)))
    rivals = Rivals(0.0, np.full(len(relaxed), np.inf))

    def tried(starts: Candidates, which: np.ndarray, best: Candidates) -> Candidates:
        rows, options = (which & np.isfinite(strain)).nonzero()
        if not rows.size:
            return best
        found = fit(request, _shifted(starts[rows], shifts[rows, options]), ROUGH, rivals)
        found = found.concatenate([best, found])
        return found[least_of_each(found.row, found.total)]

    best = tried(racing, likeliest, racing[:0])
    enough = np.where(np.abs(shifts[likeliest]).max(axis=1) > 2 * HOUR, *_AS_GOOD)
    worse = ~(best.total < relaxed.total * (np.inf if request.options.rough else enough))
    best = tried(racing, ~likeliest & worse[:, None], best)
    # A middle burn that sits close to an end suits that end's relaxed phase, and no other.
    if (spoilt := worse & (best.total > _SPOILT * relaxed.total) & (relaxed.count == 3)).any():
        bare = racing.burns_at(np.array([[0, 2]]), np.full(len(racing), 2))
        best = tried(bare, spoilt[:, None], best)
    return best.replace(row=relaxed.row)


def _shifts(request: Request, relaxed: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Four ways to move each one's two ends, in seconds, and how far each way strains it."""
    revolutions = np.zeros((len(relaxed), 1, 2))
    ends = (request.origin, 0, relaxed.origin_choice), (request.target, -1, relaxed.target_choice)
    for end, side, choices in ends:
        rows = np.isfinite(relaxed.phase_offsets[:, side])
        revolutions[rows, 0, side] = list(map(end.revolution, relaxed.t[rows, side], choices[rows]))
    shifts = np.nan_to_num(relaxed.phase_offsets[:, None] % revolutions) - _EARLIER * revolutions
    depart = relaxed.ignition[:, 0] + shifts[..., 0].T
    arrive = relaxed.ignition[:, -1] + relaxed.duration[:, -1] + shifts[..., 1].T
    strain = np.abs(shifts).sum(axis=2) + 2 * np.abs(np.diff(shifts)[..., 0])
    strain += 1e9 * ~relaxed.cases.allows(depart, arrive).T
    strain[(revolutions < _EARLIER).any(axis=2)] = np.inf  # an end that was not relaxed
    return shifts, strain


def _shifted(candidates: Candidates, shifts: np.ndarray) -> Candidates:
    """With the burns on each side of the flight moved by that end's seconds."""
    t = candidates.t
    first, last = np.hsplit(shifts, 2)
    forward = np.arange(t.shape[1]) < candidates.forward[:, None]
    moved = t + np.where(forward, first, last * (t != candidates.flyby[:, :1]))
    evenly = t + first + (last - first) * (t - t[:, :1]) / (t[:, -1:] - t[:, :1])
    t = np.where((np.diff(moved) < 0).any(axis=1, keepdims=True), evenly, moved)
    return candidates.replace(t=t, phase_offsets=np.full(shifts.shape, np.nan))
