"""From an optimum with relaxed phases to one at its ends' true phases."""

import itertools

import numpy as np

from ftjax.core.constants import HOUR
from ftjax.core.table import group_minimum, least_of_each
from ftjax.planning.candidates import Candidates
from ftjax.planning.request import Request
from ftjax.planning.shooting.cuts import match_points
from ftjax.planning.shooting.fit import ROUGH, Precision, fit
from ftjax.targeting.solve import Rivals

# The revolutions by which each end takes its chance before the next one.
_EARLIER = np.array(list(itertools.product([-1, 0, 1], [0, 1, 2])))
_TRIED = 3  # ways, if the likeliest disappoints
_AS_GOOD = 1.0005, 1.002  # of the relaxed Δv: after a shift of hours, and after a short one
_SPOILT = 1.005  # of the relaxed Δv
_SMALL = 0.05  # of the Δv
_SHIFTED = ROUGH._replace(patience=20)  # a way that needs more is seldom the best
_SLOW = 3 * HOUR  # a revolution from which an end is fixed alone, so that the other can follow it
_OVERRUN = 30.0  # seconds of shift that strain a route as much as one outside its limits


def at_true_phases(request: Request, relaxed: Candidates) -> Candidates:
    """Each end moved to a time, just before or just after, at which its station has that phase."""
    revolutions = _revolutions(request, relaxed)
    slowest = revolutions.max(axis=1, keepdims=True)
    revolutions *= (revolutions == slowest) | (slowest < _SLOW)
    shifts, strain = _shifts(relaxed, revolutions[:, None])
    ranks = strain.argsort(axis=1).argsort(axis=1)
    racing = relaxed.replace(row=np.arange(len(relaxed)))
    racing = racing.replace(phase_offsets=np.where(revolutions, np.nan, relaxed.phase_offsets))
    rivals = Rivals(0.0, np.full(len(relaxed), np.inf))

    def tried(
        starts: Candidates, which: np.ndarray, best: Candidates, precision: Precision = _SHIFTED
    ) -> Candidates:
        rows, options = (which & np.isfinite(strain)).nonzero()
        if not rows.size:
            return best
        found = fit(
            request, _shifted(request, starts[rows], shifts[rows, options]), precision, rivals
        )
        to_beat = group_minimum(best.row, best.total, len(relaxed))[found.row]
        partly = np.isfinite(found.phase_offsets).any(axis=1) & (found.total < to_beat)
        if (rows := np.flatnonzero(partly)).size:
            found = found.with_rows(rows, at_true_phases(request, found[rows]))
        found = found.concatenate([best, found])
        return found[least_of_each(found.row, found.total)]

    best = tried(racing, ranks == 0, racing[:0])
    enough = np.where(np.abs(shifts[ranks == 0]).max(axis=1) > 2 * HOUR, *_AS_GOOD)
    worse = ~(best.total < relaxed.total * (np.inf if request.options.rough else enough))
    near = (
        strain < strain.min(axis=1, keepdims=True) + 4 * revolutions.sum(axis=1)[:, None]
    ) | ~best.ok[:, None]
    others = (ranks <= _TRIED) & near
    best = tried(racing, others & (ranks > 0) & worse[:, None], best)
    # A middle burn that sits close to an end suits that end's relaxed phase, and no other.
    spoilt = worse & (best.total > _SPOILT * relaxed.total) & (relaxed.count == 3)
    middle = relaxed.sizes[:, 1:2].sum(axis=1)
    if (spoilt := spoilt & (middle < _SMALL * relaxed.total)).any():
        bare = racing.burns_at(np.array([[0, 2]]), np.full(len(racing), 2))
        best = tried(bare, others & spoilt[:, None], best)
    # Half a turn cannot change its plane to meet the true phases, but with one more burn it can.
    if (spoilt := ~(best.total < _SPOILT * relaxed.total) & request.options.remedies).any():
        roomy = np.flatnonzero(has_room := relaxed.burns < request.max_burns)
        helped = racing.with_rows(roomy, racing[roomy].with_correction()) if roomy.size else racing
        lost = spoilt & (~best.ok | has_room)
        best = tried(helped, others & lost[:, None], best, ROUGH)
    return best.replace(row=relaxed.row)


def _revolutions(request: Request, relaxed: Candidates) -> np.ndarray:
    """Seconds after which each end has its phase again, or zero if that is not relaxed."""
    revolutions = np.zeros((len(relaxed), 2))
    ends = (request.origin, 0, relaxed.origin_choice), (request.target, -1, relaxed.target_choice)
    for end, side, choices in ends:
        rows = np.isfinite(relaxed.phase_offsets[:, side])
        revolutions[rows, side] = list(map(end.revolution, relaxed.t[rows, side], choices[rows]))
    return revolutions


def _shifts(relaxed: Candidates, revolutions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ways to move each one's two ends, in seconds, and how far each way strains it.

    An end that can be met at any time moves with the other, as far as its limits let it.
    """
    offsets = relaxed.phase_offsets[:, None]
    shifts = np.nan_to_num(offsets % revolutions) - _EARLIER * revolutions
    earliest, latest, max_flight, arrive_by = (limit[:, None] for limit in relaxed.cases.limits)
    depart = relaxed.ignition[:, :1]
    arrive = relaxed.ignition[:, -1:] + relaxed.duration[:, -1:]
    follows = np.isfinite(offsets) & (revolutions == 0)
    shifts = np.where(follows, shifts[..., ::-1], shifts)
    first, last = np.moveaxis(shifts, -1, 0)
    first[:] = np.where(follows[..., 0], first.clip(earliest - depart, latest - depart), first)
    last[:] = np.where(follows[..., 1], np.minimum(last, arrive_by - arrive), last)
    depart, arrive = depart + first, arrive + last
    overruns = earliest - depart, depart - latest, arrive - depart - max_flight, arrive - arrive_by
    strain = np.abs(shifts).sum(axis=2) + 2 * np.abs(last - first)
    strain += _OVERRUN * np.maximum(overruns, 0.0).sum(axis=0)
    strain[((revolutions == 0) & (_EARLIER != 0)).any(axis=2)] = np.inf
    return shifts, strain


def _shifted(request: Request, candidates: Candidates, shifts: np.ndarray) -> Candidates:
    """With the burns on each side of the flight moved by that end's seconds.

    A flyby moves only if the whole flight does, and takes the burns about it along.
    """
    t, flyby = candidates.t, candidates.flyby.copy()
    first, last = np.hsplit(shifts, 2)
    both = np.isfinite(candidates.phase_offsets).any(axis=1, keepdims=True) * first
    moved = t + np.where(np.arange(t.shape[1]) < candidates.forward[:, None], first, last)
    if (rows := np.flatnonzero(np.isfinite(flyby[:, 0]))).size:
        before, after = np.hsplit(match_points(request, candidates[rows])[0], 2)
        sides = [t[rows] < before, t[rows] > after]
        moved[rows] = t[rows] + np.select(sides, [first[rows], last[rows]], both[rows])
    flyby[:, :1] += both
    evenly = t + first + (last - first) * (t - t[:, :1]) / (t[:, -1:] - t[:, :1])
    t = np.where((np.diff(moved) < 0).any(axis=1, keepdims=True), evenly, moved)
    return candidates.replace(t=t, flyby=flyby, phase_offsets=candidates.phase_offsets - shifts)
