"""From a rough optimum to one at its ends' true phases, with no needless burn."""

import itertools

import numpy as np

from ftjax.core.constants import HOUR
from ftjax.core.vectors import norm, unit
from ftjax.planning.guess import Guess
from ftjax.planning.keep_out import kept_out
from ftjax.planning.refine import Fit, fit
from ftjax.planning.request import Request
from ftjax.planning.tasks import Task, together
from ftjax.planning.worth import BURN
from ftjax.targeting.solve import Rivals

_MOMENT = 60.0  # seconds
_TOGETHER = 0.1  # radians
_SMALL = 5 * BURN  # of the total Δv: a larger burn seldom saves less than it must


def settle(request: Request, found: Fit) -> Task[Fit]:
    """Meet the ends' true phases, drop the burns that save next to nothing, and keep out."""
    if not np.isnan(found.guess.phase_offsets).all():
        found = yield from _close_phase_offsets(request, found)
    found = yield from without_needless_burns(request, found)
    return (yield from kept_out(request, found))


def without_needless_burns(request: Request, found: Fit) -> Task[Fit]:
    """`found` with one burn fewer, for as long as that burn is not worth having."""
    while found.ok and found.guess.burns > 1:
        kept = _without_the_last(request, found)
        if kept is None and found.guess.t.size > 2:
            kept = _without_smallest(request, found) or _with_two_as_one(found)
        fewer = kept and (yield from fit(request, kept))
        if not (fewer and fewer.worth < found.worth):
            break
        found = fewer
    return found


def _without_the_last(request: Request, found: Fit) -> Guess | None:
    """Two burns as one, where the target leaves so much free that the ship can coast onto it."""
    guess, sizes = found.guess, norm(found.guess.dv)
    if guess.t.size > 2 or not request.target.free_phase or sizes.min() > _SMALL * sizes.sum():
        return None
    if sizes[-1] < sizes[0]:
        return guess.coasting_in()
    # The last burn becomes the first, and the ship is on its target from then on.
    only = guess.keeping(np.array([1, 1]))._replace(late=None)
    only.t[1] += found.solution.trajectory.duration[1] + _MOMENT
    return only.coasting_in()


def _without_smallest(request: Request, found: Fit) -> Guess | None:
    sizes = norm(found.guess.dv[: found.guess.burns])
    kept = found.guess.keeping(np.delete(np.arange(found.guess.t.size), sizes.argmin()))
    in_time = kept.t[0] <= request.limits.latest + 0.5 * found.solution.trajectory.duration.max()
    return kept if in_time and sizes.min() < _SMALL * sizes.sum() else None


def _with_two_as_one(found: Fit) -> Guess | None:
    """The guess with two burns joined, if the ship hardly turns between them."""
    guess, shot = found.guess, found.solution.trajectory
    turns = np.diff(guess.t) * (norm(guess.v) / norm(guess.r))[1:]
    k = int(turns[: guess.burns - 1].argmin())
    if turns[k] > _TOGETHER or guess.in_orbit_frame[k : k + 2].any():
        return None
    joined, sizes = guess.keeping(np.delete(np.arange(guess.t.size), k + 1)), shot.dv[k : k + 2]
    joined.t[k] = np.average(guess.t[k : k + 2], weights=sizes)
    # A flyby that they have come to is tied to the burn. Else the two could change places.
    apart = np.abs(joined.flybys[:, 0] - joined.t[k]) * norm(guess.v[k]) / norm(guess.r[k])
    joined.flybys[apart < 2 * _TOGETHER, 0] = joined.t[k]
    joined.dv[k], joined.local[k] = sizes @ unit(shot.direction[k : k + 2]), False
    return joined


def _close_phase_offsets(request: Request, relaxed: Fit) -> Task[Fit]:
    """Move each end to a time at which its station really has the phase that was found."""
    guess, options = relaxed.guess, []
    ends = request.origin, request.target
    for end, t, phase_offset, choice in zip(
        ends, guess.t[[0, -1]], guess.phase_offsets, guess.choices, strict=True
    ):
        revolution = np.nan if np.isnan(phase_offset) else end.revolution(t, choice)
        options.append(
            [0.0]
            if np.isnan(phase_offset)
            else [phase_offset % revolution - revolution, phase_offset % revolution]
        )
    shot = relaxed.solution.trajectory
    span = shot.epoch + shot.ignition[[0, -1]] + [0, shot.duration[-1]]

    def strain(shifts: tuple[float, ...]) -> tuple[bool, float]:
        allowed = request.allows(*(span + shifts))
        return not allowed, abs(shifts[0]) + abs(shifts[1]) + 2 * abs(shifts[1] - shifts[0])

    def closed(shifts: tuple[float, ...], guess: Guess = guess) -> Task[Fit]:
        moved = guess.t + np.where(np.arange(guess.t.size) < guess.forward, *shifts)
        if len(guess.flybys):
            moved = guess.t + np.where(guess.t > guess.flybys[-1, 0], shifts[1], 0.0)
            moved[: guess.forward] += shifts[0]
        if (np.diff(moved) <= 0).any():
            moved = guess.t + np.interp(guess.t, guess.t[[0, -1]], shifts)
        exact = guess._replace(t=moved, phase_offsets=np.full(2, np.nan))
        return fit(request, exact, rivals=rivals)

    rivals, (likeliest, *others) = Rivals(0.0), sorted(itertools.product(*options), key=strain)
    best = yield from closed(likeliest)
    near = 1.0005 if max(map(abs, likeliest)) > 2 * HOUR else 1.002
    if best.dv < relaxed.dv * (np.inf if request.options.hasty else near):
        return best
    best = min([best, *(yield from together(map(closed, others)))], key=lambda each: each.dv)
    if best.dv < 1.005 * relaxed.dv or guess.t.size != 3:
        return best
    # A middle burn that sits close to an end suits that end's relaxed phase, and no other.
    bare = guess.keeping(np.array([0, 2]))
    plain = yield from together(closed(shifts, bare) for shifts in (likeliest, *others))
    return min([best, *plain], key=lambda each: each.dv)
