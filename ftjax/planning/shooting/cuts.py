"""Where candidates are cut into segments: at a flyby, and at a match point on each side of it."""

import numpy as np

from ftjax.core.constants import DAY, MOON_RADIUS
from ftjax.core.vectors import cross, norm, orbit_axes, unit
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.planning.candidates import SUNS_REACH, Candidates
from ftjax.planning.request import Request
from ftjax.targeting.nodes import Nodes
from ftjax.targeting.problem import Centre, Cuts
from ftjax.targeting.terms import PassesAt
from ftjax.twobody.conics import period, time_to

FLYBY_TIME = 0.5 * DAY  # a large change in a flyby's date

_INSIDE = 0.05  # km by which a flyby keeps inside its altitudes, and so off the floor's own limit
_BY_THE_APOGEE_BURN, _TO_APOGEE = 0.03, 0.35  # shares of a ballistic route's longest coast
_LEAST_REACH = 30.0  # seconds
_MANY_LAPS = 4.0  # with fewer, fixed axes serve as well, and better for a guess that misses widely


def cuts_of(request: Request, candidates: Candidates, epoch: np.ndarray, speed: np.ndarray) -> Cuts:
    """The cuts of candidates of one shape, with defects in units of this `speed` (km/s)."""
    t, flyby = candidates.t, candidates.flyby[:, None]
    matched, reach, laps = match_points(request, candidates)
    lunar = candidates.lunar[np.arange(len(t)), candidates.forward - 1, None] & laps[:, None]
    r, v = np.zeros((2, len(t), 3))
    if lunar.any():
        r, v = np.where(lunar, request.origin.moon(matched[:, 0]), 0.0)
    centre = Centre(1.0 * laps, r - v * (matched[:, :1] - epoch[:, None]), v)
    if matched.shape[1] == 1:
        share = (matched - t[:, :1]) / (t[:, -1:] - t[:, :1])
        if request.ends_firing and candidates.coasts_in[0] and t.shape[1] == 2:
            share = np.ones_like(share)  # its only coast has no length
        return Cuts(candidates.forward[:, None] - 1, share, speed * reach, speed, centre)
    passed = flyby[..., 0]
    anchors = np.hstack([t[:, :1], passed, t[:, -1:]])
    times = np.hstack([matched, passed])[:, [0, 2, 1]]
    coasts = np.maximum.accumulate((t[:, None] < times[..., None]).sum(axis=2) - 1, axis=1)
    tied = (t == passed).any(axis=1, keepdims=True)
    time = Unknown(passed - epoch[:, None], FLYBY_TIME * ~tied)
    nodes = Nodes.at(time, flyby[..., 1:4], flyby[..., 4:], np.ones_like(tied), tied)
    share = (matched - anchors[:, :-1]) / np.diff(anchors)
    return Cuts(coasts.clip(0, t.shape[1] - 2), share, speed * reach, speed, centre, nodes)


def match_points(request: Request, candidates: Candidates) -> tuple[np.ndarray, ...]:
    """When to match the segments, the seconds over which an error in speed grows there, and
    whether that is many revolutions on.

    That is the middle of the longest coast, or the nearest apoapsis: at a periapsis the defect
    would be far from linear in a small delay.
    """
    t = candidates.t
    flyby = candidates.flyby[:, :1]
    rows = np.arange(len(candidates))
    if np.isfinite(flyby[0]):
        sides = np.stack([np.minimum(t, flyby), np.maximum(t, flyby)], 1)
        half = 0.5 * np.diff(sides).max(axis=2)
        longest = np.diff(sides).argmax(axis=2)
        reach = half.max(axis=1).clip(_LEAST_REACH)
        return sides[rows[:, None], [0, 1], longest] + half, reach, np.zeros(rows.size, bool)
    before, after = (rows, candidates.forward - 1), (rows, candidates.forward)
    gm = request.gm(candidates.lunar[before])
    r = candidates.r[before]
    v = candidates.v[before]
    dv = candidates.dv[before]
    v = v + np.where(candidates.aimed[before][:, None], (dv[:, None] @ orbit_axes(r, v))[:, 0], dv)
    revolution = period(gm, r, v)
    middle = 0.5 * (t[after] - t[before])
    reach = np.minimum(middle, revolution / (2 * np.pi)).clip(_LEAST_REACH)
    if (laps := (revolution < 1.5 * middle) & ~candidates.ballistic).any():
        apoapsis = time_to(gm, r, v, unit(r) - cross(v, cross(r, v)) / gm[:, None])
        middle = np.where(
            laps, apoapsis + revolution * np.rint((middle - apoapsis) / revolution), middle
        )
    if candidates.ballistic.any():
        # Far out, the two sides are least sensitive. That is by the burn there, if it has one.
        first, second = (norm(candidates.r[at]) * ~candidates.lunar[at] for at in (before, after))
        share = np.where(np.maximum(first, second) > SUNS_REACH, _BY_THE_APOGEE_BURN, _TO_APOGEE)
        middle *= np.where(candidates.ballistic, 2 * np.where(second > first, 1 - share, share), 1)
    return (t[before] + middle)[:, None], reach, middle > _MANY_LAPS * revolution


def flyby_altitudes(
    request: Request, altitudes: tuple[float, float], candidates: Candidates
) -> PassesAt:
    """The limits of their flybys: the km that were asked for, and the floor."""
    floor = float(request.options.floors.moon)
    low, high = altitudes
    low = max(low, floor) + _INSIDE
    high = high - _INSIDE
    if high < low + _INSIDE:  # one altitude was asked for
        middle = max(0.5 * (low + high), floor + 2 * _INSIDE)
        low, high = middle - _INSIDE, middle + _INSIDE
    arcs = np.pad(candidates.t == candidates.flyby[:, :1], ((0, 0), (0, 1)), constant_values=True)
    return PassesAt(arcs.repeat(2, axis=1), *(np.array([[low], [high]]) - floor) / MOON_RADIUS)
