"""Where a guess is cut into segments: at its flybys, and at a match point between each two."""

import itertools

import numpy as np

from ftjax.core.constants import DAY, MOON_RADIUS
from ftjax.core.vectors import cross, norm, orbit_axes, unit
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.planning.guess import SUNS_REACH, Guess
from ftjax.planning.request import Request
from ftjax.targeting.nodes import Nodes
from ftjax.targeting.problem import Cuts
from ftjax.targeting.terms import PassesAt
from ftjax.twobody.conics import period, time_to

FLYBY_TIME = 0.5 * DAY  # a large change in a flyby's date

_INSIDE = 0.05  # km by which a flyby keeps inside its altitudes, and so off the floor's own limit
_BY_THE_APOGEE_BURN, _TO_APOGEE = 0.03, 0.35  # shares of a ballistic route's longest coast
_LEAST_REACH = 30.0  # seconds


def cuts_of(request: Request, guess: Guess, speed: float) -> Cuts:
    """The cuts, with defects in units of this `speed` (km/s)."""
    if not len(guess.flybys):
        matched, reach = _match(request, guess)
        share = (matched - guess.t[0]) / (guess.t[-1] - guess.t[0])
        return Cuts(np.array([guess.forward - 1]), np.array([share]), speed * reach, speed)
    t, r, v = guess.flybys[:, 0], guess.flybys[:, 1:4], guess.flybys[:, 4:]
    anchors, matches, reach = np.r_[guess.t[0], t, guess.t[-1]], [], _LEAST_REACH
    for first, last in itertools.pairwise(anchors):
        marks = np.r_[first, guess.t[(guess.t > first) & (guess.t < last)], last]
        k = np.diff(marks).argmax()
        matches.append(marks[k : k + 2].mean())
        reach = max(reach, matches[-1] - marks[k])
    times = np.insert(matches, np.arange(1, t.size + 1), t)
    coasts = np.maximum.accumulate(np.searchsorted(guess.t, times) - 1).clip(0, guess.t.size - 2)
    tied = np.isin(t, guess.t)
    nodes = Nodes.at(Unknown(t - guess.t[0], FLYBY_TIME * ~tied), r, v, np.ones_like(tied), tied)
    return Cuts(coasts, (matches - anchors[:-1]) / np.diff(anchors), speed * reach, speed, nodes)


def flyby_altitudes(request: Request, guess: Guess) -> list[PassesAt]:
    """Each flyby's limits: those that were asked for, and the floor."""
    if not len(guess.flybys):
        return []
    floor = float(request.options.floors.moon)
    low, high = request.flyby.altitude if request.flyby else (floor, 1e6)
    low, high = max(low, floor) + _INSIDE, high - _INSIDE
    if high < low + _INSIDE:  # one altitude was asked for
        low, high = (
            np.maximum(0.5 * (low + high), floor + 2 * _INSIDE) + np.array([-1, 1]) * _INSIDE
        )
    limits, count = (np.array([low, high]) - floor) / MOON_RADIUS, len(guess.flybys)
    return [
        PassesAt(np.r_[guess.t == t, np.arange(count) == k].repeat(2), *limits)
        for k, t in enumerate(guess.flybys[:, 0])
    ]


def _match(request: Request, guess: Guess) -> tuple[float, float]:
    """When to match the two sides, and the seconds over which an error in speed grows there.

    That is the middle of the longest coast, or the nearest apoapsis: at a periapsis the defect
    would be far from linear in a small delay.
    """
    k = guess.forward - 1
    gm, r = request.origin.gm("moon" if guess.lunar[k] else "earth"), guess.r[k]
    v = guess.v[k] + (guess.dv[k] @ orbit_axes(r, guess.v[k]) if guess.local[k] else guess.dv[k])
    revolution, middle = period(gm, r, v), 0.5 * (guess.t[k + 1] - guess.t[k])
    reach = max(min(middle, revolution / (2 * np.pi)), _LEAST_REACH)
    if guess.ballistic:
        # Far out, the two sides are least sensitive. That is by the burn there, if it has one.
        radii = norm(guess.r[k : k + 2]) * ~guess.lunar[k : k + 2]
        share = _BY_THE_APOGEE_BURN if radii.max() > SUNS_REACH else _TO_APOGEE
        middle *= 2 * (1 - share if radii.argmax() else share)
    elif revolution < 1.5 * middle:
        apoapsis = time_to(gm, r, v, unit(r) - cross(v, cross(r, v)) / gm)
        middle = apoapsis + revolution * np.rint((middle - apoapsis) / revolution)
    return guess.t[k] + middle, reach
