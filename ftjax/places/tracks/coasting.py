"""The states between the rows of a track, and the spans in which it is one coast."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import DOCK_DISTANCE, DOCK_SPEED
from ftjax.core.inputs import arrays_for
from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.status import Status
from ftjax.core.types import Flag, Rows
from ftjax.core.vectors import norm
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import SURFACE
from ftjax.forces.world import World
from ftjax.places.endpoint import Endpoint, States

INSIDE = 0.05  # seconds from a span's edge, so that rounding never puts a time in the next

_AT_ONCE = 4096  # flights
# Jumps, as shares of the limits for docking. An exact solve may cross only the first. A rough one
# may cross the second, or those that are usual because the model is not the track's own.
_UNSEEN, _SLIGHT = 0.002, 0.1
_USUAL = 10.0  # medians


class StateList(NamedTuple):
    """The rows of a track."""

    t: Rows
    r: Rows
    v: Rows
    gaps: Rows = np.zeros((0, 2))


def exists(track: Any, t: Rows) -> Flag:
    """Whether each time is inside the track's span, and outside its gaps."""
    times = arrays_for((track, t)).asarray(t)[..., None]
    in_gap = ((times > track.gaps[:, 0]) & (times < track.gaps[:, 1])).any(axis=-1)
    return (t >= track.t[0]) & (t <= track.t[-1]) & ~in_gap


def coasted(track: Any, world: World, times: np.ndarray, rtol: float) -> States:
    """km and km/s at a vector of `times`, which are NaN where the track does not exist."""
    found = np.full((2, times.size, 3), np.nan)
    inside = np.flatnonzero(exists(track, times))
    for first in range(0, inside.size, _AT_ONCE):
        rows = inside[first : first + _AT_ONCE]
        k = np.searchsorted(track.t, times[rows], side="right") - 1
        start = track.t[k], track.r[k], track.v[k], DEFAULT_SHIP.full_mass
        coasts = Propagation(
            *start, times[rows] - track.t[k], NO_BURNS, DEFAULT_SHIP, SURFACE, rtol
        )
        end = fly_all(CRAFT_SOLVER, world, coasts)
        found[:, rows] = np.where((end.status == Status.OK)[:, None], [end.r, end.v], np.nan)
    return found[0], found[1]


def spans_between_jumps(track: Any, endpoint: Endpoint) -> dict[bool, np.ndarray]:
    """`Endpoint.coast_spans` of a concrete `track`, for rough solves and for exact ones.

    The solver knows a track by one state, and coasts that. Past a manoeuvre or into a gap, it
    would meet a craft that is not there.
    """
    t = track.t
    r, v = endpoint.exact_states(np.nextafter(t[1:], -np.inf))
    jumps = np.maximum(norm(track.r[1:] - r) / DOCK_DISTANCE, norm(track.v[1:] - v) / DOCK_SPEED)
    usual = np.sort(np.nan_to_num(jumps))[(jumps.size - 1) // 2] if jumps.size else 0.0

    def spans(largest: float) -> np.ndarray:
        breaks = *t[1:][~(jumps <= largest)], *track.gaps.ravel().clip(t[0], t[-1])
        edges = np.unique([t[0], *breaks, t[-1]])
        pairs = np.column_stack([edges[:-1], edges[1:]])[np.diff(edges) > 2 * INSIDE]
        return pairs[np.isfinite(endpoint.states(pairs[:, 0] + INSIDE)[0][:, 0])]

    return {False: spans(max(_SLIGHT, _USUAL * usual)), True: spans(_UNSEEN)}
