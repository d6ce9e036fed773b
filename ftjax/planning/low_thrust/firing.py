"""When the engine runs: an extremal's smoothed throttle as spans of longitude, on or off."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ftjax.planning.low_thrust.gates import closed_spans, united
from ftjax.planning.low_thrust.indirect.extremal import DenseOutput
from ftjax.planning.low_thrust.indirect.hamiltonian import TIME
from ftjax.planning.low_thrust.indirect.terminus import centre_of
from ftjax.planning.low_thrust.rests import with_rests
from ftjax.planning.request import Request
from ftjax.twobody.slow_elements import TURN, motion_of, state_of

_TAILS = 0.04  # of the smoothed throttle, within which it is off or full
_ROUGHEST = 0.8  # radians of thrust that one burn may have in the wrong place
_SHORTEST = 0.02  # radians of a burn, or of a coast between two
_TIGHT = 0.3  # radians to spare, under which a rest is as a closed span
_SPARE_REST = 0.01, 10.0  # a share of the rest, and seconds, for what closing the tables may take


class Firing(NamedTuple):
    """Rows of a first and a last longitude: of the `burns`, and of the spans that are `closed`.

    An engine that needs a rest takes each at one of the longitudes `rests`.
    """

    burns: np.ndarray
    closed: np.ndarray
    rests: np.ndarray | None

    @classmethod
    def of(
        cls, request: Request, dense: DenseOutput, caution: float, rests: np.ndarray | None
    ) -> "Firing":
        """That of an extremal. Any `rests` of an extremal near it are kept, for a smooth change."""
        from scipy.interpolate import CubicSpline

        least = request.case.min_coast
        if not (least or request.ship.needs_sunlight or request.goal.views):
            return cls(_burns(dense, np.zeros((0, 2))), np.zeros((0, 2)), None)
        dynamics, grid = dense.dynamics, _halved(dense.longitudes)

        def time_at(longitudes: np.ndarray) -> np.ndarray:
            return dynamics.epoch + dense.at(longitudes).point[:, TIME] * dynamics.seconds

        def position_at(t: np.ndarray) -> np.ndarray:
            y = state_of(dynamics, dense.at(longitude_at(t)).point, longitude_at(t))
            return (y + centre_of(request.origin, dynamics, t))[:, :3]

        def period_at(t: np.ndarray) -> np.ndarray:
            return TURN / motion_of(dynamics, dense.at(longitude_at(t)).point)

        t = time_at(grid)
        longitude_at = CubicSpline(t, grid)
        closed = closed_spans(request, position_at, t, caution)
        dark = longitude_at(closed).clip(*grid[[0, -1]])
        dark[closed == t[0]], dark[closed == t[-1]] = grid[[0, -1]]
        burns = _burns(dense, dark)
        if least and len(burns) > 1:
            edges = time_at(burns.ravel())
            longest = least + caution * (_SPARE_REST[0] * least + _SPARE_REST[1])
            before = None if rests is None else time_at(rests.clip(*grid[[0, -1]]))
            kept, centres = with_rests(edges.reshape(-1, 2), closed, longest, before, period_at)
            # An edge that has not moved keeps its longitude to the bit.
            k = np.searchsorted(edges, kept).clip(max=edges.size - 1)
            burns = np.where(edges[k] == kept, burns.ravel()[k], longitude_at(kept))
            burns, rests = burns[np.diff(burns)[:, 0] > _SHORTEST], longitude_at(centres)
            coasts = burns.ravel()[1:-1].reshape(-1, 2)
            spare = (
                1 - least / np.diff(time_at(coasts.ravel()).reshape(-1, 2)) if coasts.size else 0
            )
            dark = united(np.vstack([dark, coasts[(spare * np.diff(coasts))[:, 0] < _TIGHT]]))
        return cls(burns, dark, rests)


def _burns(dense: DenseOutput, dark: np.ndarray) -> np.ndarray:
    """A row with each burn's first and last longitude. None meets the `dark` spans."""
    lit = np.r_[dense.longitudes[0], dark.ravel(), dense.longitudes[-1]].reshape(-1, 2)
    if dense.extremal.soonest:
        return lit[lit[:, 1] - lit[:, 0] > _SHORTEST]
    grid = np.union1d(_halved(dense.longitudes), dark)
    flown = dense.at(_halved(grid))
    times = np.maximum.accumulate(flown.point[::2, TIME])
    throttle = np.clip((flown.throttle[1::2] - _TAILS) / (1 - 2 * _TAILS), 0.0, 1.0)
    burns: list[list[float]] = []
    for first, last in np.searchsorted(grid, lit):
        own: list[list[float]] = []
        for start, stop in _humps(throttle, first, last):
            for on, off in _pulses(
                grid[start : stop + 1], times[start : stop + 1], throttle[start:stop]
            ):
                own.append([own.pop()[0] if own and on - own[-1][1] < _SHORTEST else on, off])
        for burn in own:
            burn[0] = grid[first] if burn[0] - grid[first] < _SHORTEST else burn[0]
            burn[1] = grid[last] if grid[last] - burn[1] < _SHORTEST else burn[1]
        burns += [burn for burn in own if burn[1] - burn[0] > _SHORTEST]
    return np.reshape(burns, (-1, 2))


def _halved(grid: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(2 * grid.size - 1) / 2, np.arange(grid.size), grid)


def _humps(throttle: np.ndarray, first: int, last: int) -> Iterator[tuple[int, int]]:
    """The runs of cells between one dip of the throttle and the next."""
    own = throttle[first:last]
    dips = 1 + np.flatnonzero((own[1:-1] < own[:-2]) & (own[1:-1] <= own[2:]))
    return itertools.pairwise(first + np.r_[0, dips, own.size])


def _pulses(grid: np.ndarray, times: np.ndarray, throttle: np.ndarray) -> list[tuple[float, float]]:
    """Burns with the impulse and the centroid of the cells of `throttle`: one, if that is alike."""
    impulses = throttle * np.diff(times)
    if not (total := impulses.sum()) > 0:
        return []
    centroid = impulses @ (times[:-1] + times[1:]) / (2 * total)
    on, off = np.interp([centroid - total / 2, centroid + total / 2], times, grid)
    if (
        throttle.size < 2
        or np.abs(throttle * np.diff(grid) - np.diff(grid.clip(on, off))).sum() < _ROUGHEST
    ):
        return [(on, off)]
    k = int(np.clip(np.searchsorted(impulses.cumsum(), total / 2), 1, throttle.size - 1))
    early = _pulses(grid[: k + 1], times[: k + 1], throttle[:k])
    return early + _pulses(grid[k:], times[k:], throttle[k:])
