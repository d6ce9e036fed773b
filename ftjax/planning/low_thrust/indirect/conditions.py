"""What an extremal must meet, as residuals and their sparse Jacobian.

The unknowns are the points, and then the ends' free values. The rows are the first states, each
segment's defect, the last states, and last the cost's gradient in each free value.
"""

from typing import Any

import numpy as np

from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.hamiltonian import (
    FIRED,
    POINT,
    STATES,
    TIME,
    Parameters,
    Reached,
)
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE, SECONDS, Terminus

# The segments' Jacobians are by differences, whose lanes compile in a third of the time. They
# only guide Newton's method: the residuals decide where it ends.
_DELTA = 1e-7
_SIGNS = 1.0, -1.0  # of the costates in the cost's gradient, at the origin and at the target


def residuals(extremal: Extremal) -> np.ndarray:
    """Every residual. Each is zero on an extremal."""
    reached = extremal.equations(*_segments(extremal))
    return _residuals(extremal, reached, [_slopes(end, extremal.dynamics) for end in extremal.ends])


def linearised(extremal: Extremal) -> tuple[np.ndarray, Any]:
    """The residuals, and their Jacobian as a SciPy sparse array."""
    from scipy.sparse import coo_array  # here, since most programs plan no spiral

    rows = np.column_stack(_segments(extremal))
    dynamics = extremal.dynamics
    perturbed = (rows[:, None] + _DELTA * np.eye(POINT + 3, POINT + 2, -1)).reshape(-1, POINT + 2)
    flown = extremal.equations(perturbed[:, :POINT], perturbed[:, POINT], perturbed[:, POINT + 1])
    both = np.column_stack((flown.point, flown.hamiltonian)).reshape(-1, POINT + 3, POINT + 1)
    matrices = (both[:, 1:] - both[:, :1]).swapaxes(1, 2) / _DELTA
    slopes = [_slopes(end, dynamics) for end in extremal.ends]
    values = _residuals(extremal, Reached._make(field[:: POINT + 3] for field in flown), slopes)

    blocks: list[list[np.ndarray]] = []

    def put(row: Any, column: Any, block: np.ndarray) -> None:
        """`block`, or a stack of them, with its first entry there."""
        *_, height, width = block.shape
        at = np.asarray(row)[..., None, None], np.asarray(column)[..., None, None]
        parts = np.broadcast_arrays(
            at[0] + np.arange(height)[:, None], at[1] + np.arange(width), block
        )
        blocks.append([part[parts[2] != 0] for part in parts])

    starts = POINT * np.arange(len(rows) - 2)
    last = extremal.points.size - POINT
    put(0, 0, np.eye(STATES))
    put(STATES + starts, starts, matrices[:-2, :POINT, :POINT])
    put(STATES + starts, POINT + starts, -np.eye(POINT))
    put(2 * STATES + TIME + starts, POINT + TIME + starts, -extremal.punctuality[:, None, None])
    put(last + STATES, last, np.eye(POINT)[[*range(FIRED), STATES + FIRED]])
    free = extremal.points.size
    for side, (end, slope, pull) in enumerate(
        zip(extremal.ends, slopes, extremal.pulls(), strict=True)
    ):
        put(side * (last + STATES), free, -slope[:FIRED])
        sliding = matrices[:-2, :POINT, POINT:] @ np.stack([pull[:-1], pull[1:]], -1)[..., None]
        put(STATES + starts, free, sliding * slope[LONGITUDE])
        of_hamiltonian = matrices[side - 2, POINT]
        momenta = np.vstack([np.eye(POINT)[STATES : STATES + FIRED], -of_hamiltonian[:POINT]])
        put(free, side * last, _SIGNS[side] * slope.T @ momenta)
        momentum = _momentum(extremal, side, both[side - 2, 0, POINT])
        turning = of_hamiltonian[POINT:].sum() * np.outer(slope[LONGITUDE], slope[LONGITUDE])
        put(free, free, _SIGNS[side] * (_curvatures(end, dynamics) @ momentum - turning))
        free += end.free.sum()
    row, column, entries = map(np.concatenate, zip(*blocks, strict=True))
    return values, coo_array((entries, (row, column)), shape=(free, free))


def _segments(extremal: Extremal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each segment's point and longitudes, then two of zero length for the ends' Hamiltonians."""
    count = len(extremal.points) - 1
    first, last = np.r_[:count, 0, count], np.r_[1 : count + 1, 0, count]
    return extremal.points[first], extremal.longitudes[first], extremal.longitudes[last]


def _residuals(extremal: Extremal, reached: Reached, slopes: list[np.ndarray]) -> np.ndarray:
    points, (origin, target) = extremal.points, extremal.ends
    defects = reached.point[:-2] - points[1:]
    defects[:, :STATES] += extremal.forcing
    if extremal.timetable is not None:
        late = (points[:, TIME] - extremal.timetable)[1:]
        defects[:, STATES + TIME] -= extremal.punctuality * late
    gradients = [
        _SIGNS[side] * _momentum(extremal, side, reached.hamiltonian[side - 2]) @ slopes[side]
        for side in (0, 1)
    ]
    return np.concatenate(
        [
            points[0, :STATES] - np.append(origin.elements(extremal.dynamics)[:FIRED], 0.0),
            defects.ravel(),
            points[-1, :FIRED] - target.elements(extremal.dynamics)[:FIRED],
            [points[-1, STATES + FIRED] - (not extremal.soonest)],
            gradients[0],
            gradients[1] + extremal.soonest * slopes[1][TIME],
        ]
    )


def _momentum(extremal: Extremal, side: int, hamiltonian: float) -> np.ndarray:
    """The costates of an end's elements, time and longitude."""
    return np.append(extremal.points[-side, STATES : STATES + FIRED], -hamiltonian)


def _steps(end: Terminus) -> np.ndarray:
    """One row per free value, with a small change in it."""
    sizes = np.full(7, 1e-4)
    sizes[[0, SECONDS]] *= 0.1 * end.path.a, 3 / end.path.mean_rate
    return np.diag(sizes)[end.free]


def _slopes(end: Terminus, dynamics: Parameters, values: np.ndarray | None = None) -> np.ndarray:
    """The derivatives of an end's elements, with a column for each free value."""
    steps = _steps(end)
    values = (end.values if values is None else values)[..., None, :]
    ahead, behind = end.elements(dynamics, np.array([values + steps, values - steps]))
    return (ahead - behind).swapaxes(-1, -2) / (2 * steps.sum(axis=1))


def _curvatures(end: Terminus, dynamics: Parameters) -> np.ndarray:
    """The second derivatives of an end's elements, with the elements on the last axis."""
    steps = _steps(end)
    ahead, behind = _slopes(end, dynamics, np.array([end.values + steps, end.values - steps]))
    return (ahead - behind).swapaxes(1, 2) / (2 * steps.sum(axis=1))[:, None, None]
