"""From the averaged optimum to one of the true equations, with every revolution in it."""

import numpy as np

from ftjax.core.constants import EARTH_RADIUS, EARTH_SPIN
from ftjax.planning.low_thrust.indirect.extremal import DenseOutput, Extremal
from ftjax.planning.low_thrust.indirect.hamiltonian import TIME, Parameters
from ftjax.planning.low_thrust.indirect.mean_elements import between_mean_ends, ripple
from ftjax.planning.low_thrust.indirect.newton import continuation, continued_to, solve
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE
from ftjax.twobody.slow_elements import (
    TURN,
    axis_of,
    eccentricity_of,
    mean_longitude,
    motion_of,
    true_longitude,
)

_FEW = 25  # revolutions, under which their count changes the cost by over 0.1%
_FEWEST = 3  # revolutions, under which the averaging may have to be removed by continuation
_SHARP_SWITCH, _SMOOTH_SWITCH = 0.03, 0.2  # one that is wider than the second was meant to be
_IN_A_CONE = 10  # steps while a site sees the ship


def osculating(averaged: Extremal, true: Parameters) -> Extremal | None:
    """The best extremal of the `true` dynamics near an `averaged` one."""
    averaged, arrival = between_mean_ends(averaged)
    dense = DenseOutput(averaged)
    added = [0.0]
    if arrival is not None:
        ahead = (arrival - true_longitude(averaged.points[-1], averaged.longitudes[-1])) / TURN
        added = [ahead % 1 if averaged.soonest else ahead - round(ahead)]
    elif averaged.revolutions < _FEW and not averaged.ends[1].tied:
        added = [0.0, 0.5, 1.0, -0.5, -1.0][: 3 + 2 * (averaged.revolutions > 3)]
    found = (_near(dense, true, turns) for turns in added)
    best = min(filter(None, found), key=lambda extremal: extremal.cost, default=None)
    # With a revolution more, the least time is no longer at the edge of what can be reached.
    if best is None and averaged.soonest:
        best = _near(dense, true, max(added) + 1)
    if best is None:
        return None
    best = evenly(best)
    if best.equations.surroundings.restraints.views:
        # The view depends on the hour, which would otherwise drift as the view is resolved.
        best = best._replace(timetable=best.points[:, TIME])
        best = evenly(continued_to(best, 0.35, partly=True, resolving=1.0) or best)
    if averaged.soonest or averaged.dynamics.switch_width > _SMOOTH_SWITCH:
        return best
    return continued_to(best, partly=True, switch_width=_SHARP_SWITCH)


def evenly(extremal: Extremal) -> Extremal:
    """`extremal`, with its nodes evenly spaced again if an end has moved far."""
    lengths = np.diff(extremal.longitudes)
    if np.ptp(lengths) < 0.1 * lengths.mean():
        return extremal
    return DenseOutput(extremal).regridded(*_grid(extremal, *extremal.longitudes[[0, -1]]))


def _near(dense: DenseOutput, true: Parameters, added: float) -> Extremal | None:
    """The true extremal with about `added` more revolutions than the averaged one."""
    averaged = dense.extremal
    guess = _unaveraged(dense, added)
    tied = averaged.ends[1].tied
    bodies = {"gm_other": true.gm_other, "gm_sun": true.gm_sun}
    found = solve(guess.but(**bodies), iterations=15)
    if found is None:
        found = solve(guess, iterations=15) if any(bodies.values()) else None
        if found is None and averaged.revolutions < _FEWEST:
            found = continued_to(guess.but(averaging=1 - 1e-9), 0.3, averaging=0.0)
        found = continued_to(found, 0.3, **bodies) if any(bodies.values()) else found
    if found is None:
        return None
    if not tied:
        origin, target = (end.but(LONGITUDE, free=not end.tied) for end in found.ends)
        return solve(found.between(origin, target)) or found
    dynamics, last = found.dynamics, found.longitudes[-1]
    target = found.ends[1].tied_near(dynamics, last).exact(dynamics)
    gap = last - target.elements(dynamics)[LONGITUDE]

    def guess_at(last: Extremal, share: float) -> Extremal:
        return last.ending(target._replace(values=last.ends[1].values).shifted((1 - share) * gap))

    return continuation(found, guess_at, min(1.0, 1 / max(abs(gap), 1e-9)))


def _unaveraged(dense: DenseOutput, added: float) -> Extremal:
    """A guess for the true equations, with both its longitudes held."""
    averaged = dense.extremal
    dynamics = averaged.dynamics._replace(averaging=0.0)
    means = averaged.longitudes[[0, -1]]
    longitudes = true_longitude(averaged.points[[0, -1]], means + np.array([0.0, added * TURN]))
    origin, target = (
        end.untied(averaged.dynamics).but(LONGITUDE, longitude, free=False)
        for end, longitude in zip(averaged.ends, longitudes, strict=True)
    )
    if averaged.ends[0].tied:
        origin = origin.tied_near(dynamics, longitudes[0])
    origin = origin.exact(dynamics)
    target = target.exact(dynamics)
    nodes, steps = _grid(averaged, origin.elements(dynamics)[LONGITUDE], longitudes[1])
    points = dense.at(np.interp(nodes, nodes[[0, -1]], means)).point.copy()
    # The time runs unevenly round an ellipse.
    late = mean_longitude(points, nodes) - nodes
    late -= np.linspace(late[0], late[-1], late.size)
    points[:, TIME] += late / (motion_of(dynamics, points) * dynamics.seconds)
    if dynamics.j2:
        points[:, :5] += ripple(averaged.equations, points, nodes)
    guess = averaged.but(averaging=0.0, steps=steps)
    return guess._replace(ends=(origin, target), longitudes=nodes, points=points)


def _grid(extremal: Extremal, first: float, last: float) -> tuple[np.ndarray, int]:
    """Nodes from the `first` longitude to the `last`, and the steps between two."""
    revolutions = (last - first) / TURN
    e = eccentricity_of(extremal.points).max()
    sharp = extremal.equations.needs_sunlight or not extremal.soonest
    in_a_turn = max(24 if sharp else 16, min(14 / np.sqrt(max(1 - e, 1e-3)), 96), 400 / revolutions)
    if views := extremal.equations.surroundings.restraints.views:
        slowest = motion_of(extremal.dynamics, extremal.points).min()
        lowest = axis_of(extremal.dynamics, extremal.points).min()
        cone = np.arccos(min(EARTH_RADIUS / lowest, 0.99)) - max(own.mask.max() for own in views)
        in_a_turn = max(
            in_a_turn, _IN_A_CONE * np.pi / max(cone, 0.1) * max(EARTH_SPIN / slowest, 1)
        )
    count = max(int(np.ceil(revolutions)), min(int(4 * revolutions), 64), 16)
    return np.linspace(first, last, count + 1), int(
        np.ceil(min(in_a_turn, 200) * revolutions / count)
    )
