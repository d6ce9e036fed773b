"""The fifth stage: true phases, no needless burn, the path's constraints, and cheaper variants."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ftjax.core.table import least_of_each
from ftjax.core.vectors import cross, dot, norm, rotate, unit
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import BURN, TIE, preferred
from ftjax.planning.guesses.family import ellipse_body
from ftjax.planning.guesses.lunar_flyby import circles_far_out
from ftjax.planning.request import Request
from ftjax.planning.shooting.fit import ROUGH, TENTATIVE, fit
from ftjax.planning.shooting.path import kept_on_path
from ftjax.planning.stages.phases import at_true_phases
from ftjax.planning.stages.primer_peaks import primer_peaks
from ftjax.replay.burn_frame import nearer_the_moon
from ftjax.targeting.solve import Rivals
from ftjax.twobody.conics import asymptote

_MOMENT = 60.0  # seconds
_TOGETHER = 0.1  # radians within which two burns are tried as one
_SMALL = 5 * BURN  # of the total Δv: a larger burn seldom saves less than it must
_FORESEEN = 1.005  # of the cost of a guess whose search found no use for another impulse
_FIRST_SIZES = np.array([0.01, 0.001])  # of the Δv, for a new burn. A periodic end tries both.
_MOST_ADDED = 2
_BY_IMPROVING = 1.04  # of a cost, which more burns or another side seldom bring down further
_TRANSFORMED = 0.995  # of the Δv: after new burns have saved this much, other dates may suit
_MAKES_WAY = 1.5  # of what halving a burn saves: a larger mid-course burn saves more than that
_BEND_WHEN_SHORT = 0.005  # km/s that halving a burn must save, in a tidy plan whose tank is short

Changed: TypeAlias = tuple[np.ndarray, Candidates]  # the indices of some candidates, and new ones


def improve(request: Request, candidates: Candidates) -> Candidates:
    """The candidates, settled; and each row's best again with more burns, if that is cheaper."""
    relaxed = np.isfinite(candidates.phase_offsets).all(axis=0)
    if request.options.steering == "free" or not len(candidates := settled(request, candidates)):
        return candidates
    best = candidates[preferred(candidates.row, candidates.cost, candidates.t[:, -1])]
    more = _with_halved_burns(request, _past_the_other_side(request, best))
    more = _with_missing_burns(request, more) if request.options.remedies else more
    if more is best:
        return candidates
    if relaxed.any():
        more = _on_better_dates(request, more, relaxed, more.total < _TRANSFORMED * best.total)
    # It goes first. The others stay, in case it is too sensitive to pass its check.
    more = more.replace(cost=np.minimum(more.cost, best.cost - 3 * TIE))[more.total < best.total]
    return candidates.concatenate([more, candidates])


def with_room_to_improve(request: Request, solved: Candidates) -> Candidates:
    """With promises that allow for what `improve` may save, where the tide offers many routes."""
    if not _has_many_routes(request):
        return solved
    has_room = (solved.burns < request.max_burns) | _has_another_side(request, solved)
    improved = solved.cost / np.where(has_room, _BY_IMPROVING, 1.0)
    return solved.replace(promise=np.minimum(solved.promise, improved))


def _has_many_routes(request: Request) -> bool:
    """Whether the tide shapes the orbit of an end, and the cheapest of all its routes is wanted."""
    return request.tidal and request.options.remedies and request.options.windows is None


def settled(request: Request, candidates: Candidates) -> Candidates:
    """Those that hold at their true phases, with no needless burn and on an allowed path."""
    if (relaxed := np.flatnonzero(np.isfinite(candidates.phase_offsets).any(axis=1))).size:
        candidates = candidates.with_rows(relaxed, at_true_phases(request, candidates[relaxed]))
    candidates = kept_on_path(request, _without_needless_burns(request, candidates))
    return candidates if candidates.ok.all() else candidates[candidates.ok]


def _on_better_dates(
    request: Request, candidates: Candidates, relaxed: np.ndarray, which: np.ndarray
) -> Candidates:
    """Those in the mask `which`, solved with the phases of the two ends `relaxed` once more."""
    if not (rows := np.flatnonzero(which)).size:
        return candidates
    offsets = np.tile(np.where(relaxed, 0.0, np.nan), (rows.size, 1))
    moved = fit(request, candidates[rows].replace(phase_offsets=offsets, row=rows))
    moved = moved[moved.cost < candidates.cost[rows] - TIE]
    moved = settled(request, moved) if len(moved) else moved
    moved = moved[moved.cost < candidates.cost[moved.row]]
    return candidates.with_rows(moved.row, moved.replace(row=candidates.row[moved.row]))


def _repeatedly(
    candidates: Candidates, step: Callable[[Candidates], Changed], most: Any
) -> Candidates:
    """Each candidate after a `step`, which gives those that it bettered, for as long as it does."""
    rows = np.flatnonzero(candidates.ok)
    for _ in range(most):
        if not rows.size:
            break
        bettered, better = step(candidates[rows])
        rows = rows[bettered]
        candidates = candidates.with_rows(rows, better)
    return candidates


def _without_needless_burns(request: Request, candidates: Candidates) -> Candidates:
    def step(own: Candidates) -> Changed:
        rows, fewer = _with_one_burn_fewer(request, own)
        fewer = fit(request, fewer, ROUGH if (own.burns > request.max_burns).any() else TENTATIVE)
        cheaper = fewer.cost < np.where(own.burns > request.max_burns, np.inf, own.cost)[rows]
        return rows[cheaper], fewer[cheaper]

    plain = (candidates.count == 2).all() and not _one_may_do(request)
    return candidates if plain else _repeatedly(candidates, step, request.max_burns)


def _one_may_do(request: Request) -> bool:
    target = request.target
    return target.free_phase or target.escapes or (target.grounded and request.origin.free_phase)


def _with_one_burn_fewer(request: Request, own: Candidates) -> Changed:
    sizes = np.where(own.firing, own.sizes, np.inf)
    smallest = sizes.argmin(axis=1)
    small = (sizes.min(axis=1) < _SMALL * own.total) & (own.burns > 1)
    small |= own.burns > request.max_burns
    # A target that leaves so much free can be reached with one burn, and a coast.
    single = small & (own.count == 2) & _one_may_do(request)
    in_time = (smallest > 0) | (own.t[:, 1] <= own.cases.latest + 0.5 * own.duration.max(axis=1))
    dropped = small & (own.count > 2) & in_time & ~(request.origin.launches & (smallest == 0))
    rates = norm(own.v) / norm(own.r)
    turns = np.diff(own.t) * np.maximum(rates[:, 1:], rates[:, :-1])
    turns[~own.firing[:, 1:]] = np.inf
    apart = own.turning | own.steered | ~own.own
    turns[apart[:, 1:] | apart[:, :-1]] = np.inf
    joined = ~dropped & (own.count > 2) & (turns.min(axis=1) < _TOGETHER)
    parts = [own[:0]]
    parts += [_in_one_burn(own[single], smallest[single])] if single.any() else []
    parts += [own[dropped].without_burn(smallest[dropped])] if dropped.any() else []
    parts += [_joined(own[joined], turns[joined].argmin(axis=1))] if joined.any() else []
    return np.nonzero([single, dropped, joined])[1], own.concatenate(parts)


def _in_one_burn(own: Candidates, smallest: np.ndarray) -> Candidates:
    """Two burns as the larger. If that was the last, the ship is on its target from then on."""
    only = own.burns_at(np.column_stack([1 - smallest, np.ones_like(smallest)]), own.count)
    only.t[:, 1] += (smallest == 0) * (own.duration[:, 1] + _MOMENT)
    return only.replace(late=only.late + np.nan).coasting_in()


def _joined(own: Candidates, k: np.ndarray) -> Candidates:
    """Each with its burn `k` and the next as one, about the body that turns them the faster."""
    rows = np.arange(len(own))
    pair = rows[:, None], k[:, None] + [0, 1]
    times = own.t[pair]
    burns = own.sizes[pair][..., None] * own.direction[pair]
    rates = norm(own.v[pair]) / norm(own.r[pair])
    t = np.average(times, axis=1, weights=own.sizes[pair])
    one = own.without_burn(k + rates.argmin(axis=1))
    one.t[rows, k] = t
    one.dv[rows, k] = burns.sum(axis=1)
    one.aimed[rows, k] = False
    # A flyby that they have come to is tied to the burn, and its state is from before that.
    near = np.abs(own.flyby[:, 0] - t) * rates.max(axis=1) < 2 * _TOGETHER
    made = (burns * (times < own.flyby[:, :1])[..., None]).sum(axis=1)
    tied = np.column_stack([t, own.flyby[:, 1:4], own.flyby[:, 4:] - made])
    return one.replace(flyby=np.where(near[:, None], tied, one.flyby))


def _has_another_side(request: Request, candidates: Candidates) -> np.ndarray:
    """Whether each has a flyby whose fall has a branch to the north and one to the south."""
    flybys = np.isfinite(candidates.flyby[:, 0])
    return flybys & (flybys.any() and _has_many_routes(request) and circles_far_out(request))


def _past_the_other_side(request: Request, candidates: Candidates) -> Candidates:
    """With a flyby turned about its path to the Earth, if that is cheaper."""
    if not (rows := np.flatnonzero(_has_another_side(request, candidates)).repeat(2)).size:
        return candidates
    t, r, v = np.hsplit(candidates.flyby[rows], [1, 4])
    sense = -1 if request.origin.body == "earth" else 1
    excess = asymptote(request.origin.gm("moon"), r, sense * v)
    axis = unit(np.where(excess.any(axis=1, keepdims=True), excess, r))
    turned = rotate(np.array([r, v]), axis, np.resize([0.5, -0.5], rows.size) * np.pi)
    others = candidates[rows].replace(flyby=np.hstack([t, *turned]), row=rows)
    others = fit(request, others, TENTATIVE, Rivals(0.0, candidates.total))
    others = others[others.cost < candidates.cost[rows] - TIE]
    others = kept_on_path(request, others[least_of_each(others.row, others.cost)])
    others = others[others.cost < candidates.cost[others.row]]
    return candidates.with_rows(others.row, others.replace(row=candidates.row[others.row]))


def _with_halved_burns(request: Request, candidates: Candidates) -> Candidates:
    """Long burns in two parts on one pass, if the user allowed more burns or the tank is short.

    With no burn to spare, a mid-course burn that is smaller than the saving makes way.
    """
    enough = _BEND_WHEN_SHORT if request.options.tidy else TIE

    def may_halve(own: Candidates) -> np.ndarray:
        cases = own.cases
        wanted = (own.mass[:, 0] > cases.mass) | (not request.options.tidy)
        rests = (cases.min_coast > 0) | np.isfinite(cases.max_burn_time)
        return wanted & ~rests & (request.max_burns > 2 - own.coasts_in)

    def step(own: Candidates) -> Changed:
        saving = _saved_by_halving(own).max(axis=1)
        between = np.where(np.roll(own.firing, -1, axis=1), own.sizes, np.inf)
        between[:, [0, -1]] = np.inf
        full = own.burns >= request.max_burns
        has_room = ~full | (between.min(axis=1) < _MAKES_WAY * saving)
        rows = np.flatnonzero(may_halve(own) & has_room & (saving >= enough))
        starts = own[rows]
        swapped = np.flatnonzero(full[rows])
        if swapped.size:
            fewer = starts[swapped].without_burn(between[rows[swapped]].argmin(axis=1))
            starts = starts.with_rows(swapped, fewer)
        halves = fit(request, starts.halved(_saved_by_halving(starts).argmax(axis=1)))
        cheaper = halves.total < own.total[rows] - 0.5 * enough
        return rows[cheaper], halves[cheaper]

    return _repeatedly(candidates, step, request.max_burns * may_halve(candidates).any())


def _saved_by_halving(candidates: Candidates) -> np.ndarray:
    """km/s for each burn. Half of its loss comes from not turning, and halves have a quarter."""
    rates = norm(cross(candidates.r, candidates.v)) / dot(candidates.r, candidates.r)
    return (
        candidates.sizes
        * (candidates.duration * rates) ** 2
        / 64
        * (candidates.own & ~candidates.turning & ~candidates.steered)
    )


def _with_missing_burns(request: Request, candidates: Candidates) -> Candidates:
    """With a burn wherever Lawden's primer vector says that one is missing, if it pays.

    A three-body orbit offers many optima, so there a new burn may take the place of another.
    """
    periodic = any(end.cycle for end in (request.origin, request.target))

    def may_lack(own: Candidates) -> np.ndarray:
        searched = own.complete | ((own.count == 2) & ~own.assisted)
        foreseen = searched & (own.total < _FORESEEN * own.expected)
        # The primer takes no table of directions, such as a descent has.
        has_room = ((own.burns < request.max_burns) | periodic) & (not request.grounded)
        return has_room & ~(foreseen & bool(ellipse_body(request)))

    def step(own: Candidates) -> Changed:
        rows = np.flatnonzero(may_lack(own))
        peaks = primer_peaks(request, own[rows])
        high = np.isfinite(peaks[:, 0])
        sizes = _FIRST_SIZES[: 1 + periodic]
        rows, peaks = (each[high].repeat(sizes.size, axis=0) for each in (rows, peaks))
        if not rows.size:
            return rows, own[rows]
        t = peaks[:, 0]
        direction, r, v = np.hsplit(peaks[:, 1:], 3)
        dv = (np.resize(sizes, rows.size) * own.total[rows])[:, None] * direction
        lunar = nearer_the_moon(request.origin, t, r)
        r, v = np.array([r, v]) - lunar[:, None] * np.array(request.origin.moon(t))
        more = own[rows].with_burn(t, dv, r, v, lunar)
        # A burn that fades again leaves a flat valley, so each races against itself as it is.
        more = fit(request, more.replace(row=rows), ROUGH, Rivals(0.0, own.total))
        more = more[more.cost < own.cost[rows] - TIE]
        more = _without_needless_burns(request, more[least_of_each(more.row, more.cost)])
        more = kept_on_path(request, more)
        more = more[(more.cost < own.cost[more.row] - TIE) & (more.burns <= request.max_burns)]
        return more.row, more.replace(row=own.row[more.row])

    return _repeatedly(candidates, step, _MOST_ADDED * may_lack(candidates).any())
