"""J2's ripple within a revolution, which parts the averaged elements from the osculating ones.

In low orbit it is 10 km in the semi-major axis: as much as a weak ship climbs in ten revolutions.
"""

import itertools

import numpy as np

from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.hamiltonian import POINT, STATES, TIME, Equations
from ftjax.planning.low_thrust.indirect.newton import continuation
from ftjax.planning.low_thrust.indirect.terminus import Terminus
from ftjax.twobody.slow_elements import TURN, elements_of

_SAMPLES = 32  # of a revolution
_MATTERS = 0.3  # of one revolution's cost


def ripple(equations: Equations, slow: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """The osculating less the mean of the five `slow` elements, from a revolution of coasting."""
    coast = equations.but(averaging=0.0, gm_other=0.0, gm_sun=0.0, steps=1.0)
    points = [np.pad(slow[:, :5], ((0, 0), (0, POINT - 5)))]
    grid = longitudes + np.linspace(0, TURN, _SAMPLES + 1)[:, None]
    for first, last in itertools.pairwise(grid):
        points.append(coast(points[-1], first, last).point)
    change = np.array(points) - points[0]
    periodic = change[..., :5] - np.linspace(0, 1, _SAMPLES + 1)[:, None, None] * change[-1, :, :5]
    weights = np.diff(change[..., TIME], axis=0) / change[-1, :, TIME]
    return -(0.5 * (periodic[1:] + periodic[:-1]) * weights[..., None]).sum(axis=0)


def between_mean_ends(averaged: Extremal) -> tuple[Extremal, float | None]:
    """The extremal that joins its ends' mean elements, and any best true longitude to arrive at."""
    if not averaged.dynamics.j2:
        return averaged, None
    (origin, target), equations = averaged.ends, averaged.equations
    anywhere = target.endpoint.free_phase or (averaged.soonest and target.endpoint.station_kept)
    (leaving,), _ = _biases(equations, origin, 1)
    biases, longitudes = _biases(equations, target, _SAMPLES if anywhere else 1)
    costs = -biases @ averaged.points[-1, STATES : STATES + 5]
    new = np.array([leaving, biases[costs.argmin()]])
    change = np.pad(new - [origin.bias[:5], target.bias[:5]], ((0, 0), (0, 2)))

    def guess_at(last: Extremal, share: float) -> Extremal:
        ends = zip(last.ends, averaged.ends, change, strict=True)
        first, second = (end._replace(bias=old.bias + share * step) for end, old, step in ends)
        return last.between(first, second)

    found = continuation(averaged, guess_at) or averaged
    if np.ptp(costs) < _MATTERS * averaged.cost / averaged.revolutions:
        return found, None
    # The ripple keeps to the node.
    nodes = [
        np.arctan2(extremal.points[-1, 4], extremal.points[-1, 3]) for extremal in (averaged, found)
    ]
    return found, float(longitudes[costs.argmin()] + nodes[1] - nodes[0])


def _biases(equations: Equations, end: Terminus, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean elements less those of an end's path, and the true longitude, at so many phases."""
    dynamics = equations.dynamics
    path = end.chosen(dynamics).orbit(end.time(dynamics))
    t = end.time(dynamics)
    leads = TURN * np.arange(count) / (count * path.mean_rate)
    true = elements_of(dynamics, np.hstack(path.local_state(np.full(count, t), leads, xp=np)))
    own = (end.elements(dynamics) - end.bias)[:5]
    return true[:, :5] - ripple(equations, true, true[:, 5]) - own, true[:, 5]
