"""Newton's method for an extremal, and continuation where that does not converge."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.planning.low_thrust.indirect.conditions import linearised, residuals
from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE, SECONDS
from ftjax.twobody.slow_elements import TURN

log = logging.getLogger("ftjax")

ROUGH, FINE = 3e-3, 1e-5  # sizes of a last step

_SETTLED = 0.3  # size of a step under which the ends' choices start to move
_LEAST_SHARE = 2e-3  # of a step
_STALL = 0.1  # share of a step: three shorter ones in a row end a solve of the true equations
_FAILURES = 3, 12  # of a continuation's strides, on the true equations and on the averaged
_GAIN = 3e-5  # of the cost: a free value is not moved for a smaller saving
_MOST_SLIDE = 1.0  # radians by which an end moves in a step, on the true equations


@np.errstate(all="ignore")
def solve(guess: Extremal, tolerance: float = ROUGH, iterations: int = 40) -> Extremal | None:
    """The extremal near `guess`, or None.

    Steps are damped by Deuflhard's test, which needs no scaling of the rows. The cost may be
    concave or flat in the ends' free values, so those descend inside a trust radius.
    """
    extremal = guess
    share = 1.0
    radius = 0.5
    before = np.zeros(1)
    stalled = 0
    for iteration in range(iterations):
        values, jacobian = linearised(extremal)
        if not (np.isfinite(values).all() and np.isfinite(jacobian.data).all()):
            return None
        scales = _scales(extremal)
        choices = _choices(extremal)
        try:
            correct, responses = _factorised(jacobian, choices)
        except RuntimeError:  # it is singular
            return None
        held, move = correct(values), np.zeros(choices.size)
        if choices.size and _size(extremal, held / scales) < _SETTLED:
            rows = jacobian.tocsr()[choices]
            scale = scales[choices]
            gradient = (values[choices] + rows @ held) * scale
            radius *= 0.5 if np.sum(gradient * before) > 0 else 1.0
            hessian = scale[:, None] * (rows @ responses) * scale
            move = _downhill(gradient, hessian, radius, _room(extremal, choices) / scale)
            move *= -gradient @ move > _GAIN * extremal.cost
            before, move = move, move * scale
        step = held + responses @ move
        size = _size(extremal, step / scales)
        share = min(1.0, 3 * share, _MOST_SLIDE / max(_slide(extremal, step), 1e-9))
        while True:
            trial = _moved(extremal, share * step)
            again = correct(residuals(trial))
            left = _size(extremal, (again - (1 - share) * held) / scales)
            if left <= 0.7 * share * size or left < 0.1 * tolerance:
                break
            share *= np.fmin(np.fmax(0.4 * share * size / left, 0.2), 0.6)
            if share < _LEAST_SHARE:
                return None
        log.debug(
            "%d: step %.2g, share %.2g, left %.2g, cost %.6f, %.2f revolutions",
            iteration,
            size,
            share,
            left,
            trial.cost,
            trial.revolutions,
        )
        extremal, stalled = trial, (stalled + 1) * (share < _STALL)
        if stalled == 3 and extremal.dynamics.averaging != 1:
            return None
        if (
            share == 1
            and left < tolerance
            and not move.any()
            and (size < _SETTLED or not choices.size)
        ):
            return _moved(extremal, again) if extremal.revolutions > 0 < extremal.duration else None
    return None


def continuation(
    start: Extremal,
    guess_at: Callable[[Extremal, float], Extremal],
    stride: float = 1.0,
    partly: bool = False,
) -> Extremal | None:
    """The extremal at 1 of a family that has `start` at 0. `guess_at` moves the last one found.

    If continuation fails on the way, the result is None, or if `partly`, the last extremal found.
    """
    patient = start.dynamics.averaging == 1 or start.timetable is not None
    reached, failures = 0.0, _FAILURES[patient] - partly
    for _ in range(30):
        tried = min(reached + stride, 1.0)
        if found := solve(guess_at(start, tried), iterations=20):
            if tried == 1:
                return found
            start, stride, reached = found, 1.5 * (tried - reached), tried
        elif (stride := 0.35 * (tried - reached)) < 0.01 or not (failures := failures - 1):
            break
    return start if partly else None


def continued_to(
    extremal: Extremal | None, stride: float = 1.0, *, partly: bool = False, **goal: float
) -> Extremal | None:
    """Continue `extremal` to other values of some parameters: geometrically, if none is zero."""
    if extremal is None:
        return None
    first = extremal.dynamics._asdict()

    def guess_at(last: Extremal, share: float) -> Extremal:
        def between(old: float, new: float) -> float:
            return old * (new / old) ** share if old * new else old + share * (new - old)

        return last.but(**{name: between(first[name], new) for name, new in goal.items()})

    return continuation(extremal, guess_at, stride, partly)


def _factorised(jacobian: Any, choices: np.ndarray) -> tuple[Callable, np.ndarray]:
    """The Newton step for any residuals with the `choices` held, and its change with each."""
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    kept = ~np.isin(jacobian.row, choices)
    at = np.append(jacobian.row[kept], choices), np.append(jacobian.col[kept], choices)
    entries = np.append(jacobian.data[kept], np.ones(choices.size))
    factors = splu(csc_array((entries, at), jacobian.shape))
    rows = np.arange(jacobian.shape[0])
    others = ~np.isin(rows, choices)
    return lambda values: factors.solve(-values * others), factors.solve(
        1.0 * (rows[:, None] == choices)
    )


def _downhill(
    gradient: np.ndarray, hessian: np.ndarray, radius: float, room: np.ndarray
) -> np.ndarray:
    """Newton's step with every curvature made positive, inside the `radius` and its `room`."""
    moves = np.where(gradient > 0, room[0] < 0, room[1] > 0)
    curvatures, axes = np.linalg.eigh(0.5 * (hessian + hessian.T) * np.outer(moves, moves))
    slopes = (gradient * moves) @ axes
    least = np.maximum(np.abs(slopes) / radius, 1e-7)
    return np.clip(-axes @ (slopes / np.maximum(curvatures, least)), *room)


def _free(extremal: Extremal) -> np.ndarray:
    """For each of the last unknowns, its index among its end's values."""
    return np.concatenate([np.flatnonzero(end.free) for end in extremal.ends])


def _choices(extremal: Extremal) -> np.ndarray:
    """The unknowns that may be held. Without the others, the target could be out of reach."""
    free = _free(extremal)
    needed = (free == SECONDS) | ((free == LONGITUDE) & (extremal.dynamics.averaging == 1))
    return extremal.points.size + np.flatnonzero(~needed)


def _room(extremal: Extremal, choices: np.ndarray) -> np.ndarray:
    room = np.hstack([(end.limits() - end.values)[:, end.free] for end in extremal.ends])
    return room[:, choices - extremal.points.size]


def _scales(extremal: Extremal) -> np.ndarray:
    """A large change in each unknown."""
    longitude = extremal.revolutions * TURN if extremal.dynamics.averaging == 1 else 2.0
    of_ends = (
        np.array([0.25 * end.path.a, 0.2, 0.3, 1.0, 1.0, extremal.duration, longitude])[end.free]
        for end in extremal.ends
    )
    of_points = np.maximum(np.abs(extremal.points).max(axis=0), 1.0)
    return np.concatenate([np.tile(of_points, len(extremal.points)), *of_ends])


def _size(extremal: Extremal, scaled: np.ndarray) -> float:
    of_points, of_ends = np.split(scaled, [extremal.points.size])
    return float(np.sqrt(of_points @ of_points / len(extremal.points) + of_ends @ of_ends))


def _slide(extremal: Extremal, step: np.ndarray) -> float:
    """Radians by which a step moves a target that is tied to its endpoint."""
    target = extremal.ends[1]
    if extremal.dynamics.averaging == 1 or not (target.tied and target.free[SECONDS]):
        return 0.0
    return float(abs(step[-1]) * target.path.mean_rate)


def _moved(extremal: Extremal, step: np.ndarray) -> Extremal:
    size, ends = extremal.points.size, []
    for end, change in zip(
        extremal.ends, np.split(step[size:], [extremal.ends[0].free.sum()]), strict=True
    ):
        values = end.values.copy()
        values[end.free] += change
        ends.append(end._replace(values=values))
    points = extremal.points + step[:size].reshape(extremal.points.shape)
    return extremal._replace(points=points).between(*ends)
