"""When the engine runs: an extremal's smoothed throttle as spans of longitude, on or off."""

import itertools
from collections.abc import Iterator

import numpy as np

from ftjax.flight.sunlight import shadow_depth
from ftjax.places.endpoint import Endpoint
from ftjax.planning.low_thrust.indirect.extremal import DenseOutput
from ftjax.planning.low_thrust.indirect.hamiltonian import TIME
from ftjax.planning.low_thrust.indirect.terminus import centre_of
from ftjax.twobody.slow_elements import state_of

_TAILS = 0.04  # of the smoothed throttle, within which it is off or full
_ROUGHEST = 0.8  # radians of thrust that one burn may have in the wrong place
_SHORTEST = 0.02  # radians of a burn, or of a coast between two


def eclipses(dense: DenseOutput, endpoint: Endpoint, margin: float) -> np.ndarray:
    """A row with the first and the last longitude of each pass within `margin` km of the shadow."""
    from scipy.optimize import elementwise

    dynamics, (_, sun) = dense.dynamics, dense.extremal.equations.perturbers
    if not dense.extremal.equations.needs_sunlight or sun is None:
        return np.zeros((0, 2))

    def clearance(longitudes: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        points = dense.at(longitudes).point if known is None else known
        t = dynamics.epoch + points[:, TIME] * dynamics.seconds
        y = state_of(dynamics, points, longitudes) + centre_of(endpoint, dynamics, t)
        return -shadow_depth(sun, t, y[:, :3]) - margin

    grid = dense.longitudes
    clear = clearance(dense.longitudes, dense.points)
    # A short eclipse may lie between two steps.
    k = 1 + np.flatnonzero(
        (clear[1:-1] < clear[:-2]) & (clear[1:-1] <= clear[2:]) & (clear[1:-1] > 0)
    )
    close = {"xatol": 1e-5, "xrtol": 0.0}
    if k.size:
        least = elementwise.find_minimum(
            clearance, (grid[k - 1], grid[k], grid[k + 1]), tolerances=close
        )
        dark = least.f_x < 0
        order = np.argsort(grid := np.append(grid, least.x[dark]))
        grid = grid[order]
        clear = np.append(clear, least.f_x[dark])[order]
    k = np.flatnonzero((clear[:-1] < 0) != (clear[1:] < 0))
    edges = (
        elementwise.find_root(clearance, (grid[k], grid[k + 1]), tolerances=close).x
        if k.size
        else []
    )
    return np.r_[grid[: int(clear[0] < 0)], edges, grid[grid.size - int(clear[-1] < 0) :]].reshape(
        -1, 2
    )


def burns_of(dense: DenseOutput, dark: np.ndarray) -> np.ndarray:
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
