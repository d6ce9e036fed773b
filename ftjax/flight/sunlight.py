"""Whether an engine runs in the Earth's shadow, where the Earth's sphere hides the Sun's centre."""

import numpy as np

from ftjax.core.vectors import norm
from ftjax.ephemeris.table import EphemerisTable
from ftjax.flight.nodes import NodeFlight
from ftjax.flight.schedule import Propagation, fly_all
from ftjax.forces.world import World
from ftjax.frames.shadow import depth_in_shadow

ALLOWED_DEPTH = 0.25  # km into the shadow, and km within which that is known
_SHORT = 0.3  # radians over which a ship's speed changes little
_SWEEP = 2.1e-7  # rad/s at which the shadow turns
_AT_ONCE = 8192  # flights


def shadow_depth(sun: EphemerisTable, t: np.ndarray, r: np.ndarray) -> np.ndarray:
    """km by which `r` from the Earth is inside its shadow. Outside, it is minus the distance."""
    return depth_in_shadow(np, sun.states(t)[0], r)


def thrust_in_shadow(
    solver: str, world: World, sun: EphemerisTable, propagation: Propagation, flight: NodeFlight
) -> float | None:
    """A time at which the engine runs in shadow on that `flight` of `propagation`, if it ever does.

    The depth changes no faster than the ship moves. So each burn is halved until every part is
    too far from the shadow to reach it, and no grazing pass is missed between two samples.
    """
    burns = propagation.schedule
    t, r, v, mass = flight.ignitions
    if not burns.t0.size:
        return None
    row = np.maximum(np.searchsorted(burns.t0, t + 1e-6) - 1, 0)
    length = np.where(t + 1e-6 > burns.t0[row], burns.t0[row] + burns.dt[row] - t, 0.0)
    spans = np.column_stack([t, r, v, mass, length])[length > 0]

    def flown(spans: np.ndarray) -> np.ndarray:
        t, r, v = spans[:, 0], spans[:, 1:4], spans[:, 4:7]
        mass, length = spans[:, 7:].T
        schedule = burns.during(t, t + length)
        parts = propagation._replace(t=t, r=r, v=v, mass=mass, duration=length, schedule=schedule)
        end = fly_all(solver, world, parts)
        return np.column_stack([t + length, end.r, end.v, end.mass, length])

    def ends_of(spans: np.ndarray) -> np.ndarray:
        return np.vstack([flown(spans[k : k + _AT_ONCE]) for k in range(0, len(spans), _AT_ONCE)])

    ends = ends_of(spans) if len(spans) else spans
    while len(spans):
        both = np.array([spans, ends])
        t, r, v = both[..., 0], both[..., 1:4], both[..., 4:7]
        depths = shadow_depth(sun, t, r)
        if (depths > ALLOWED_DEPTH).any():
            return float(t[depths > ALLOWED_DEPTH].min())
        reach = 1.2 * (norm(v) + _SWEEP * norm(r)).max(axis=0) * spans[:, -1]
        long = reach > _SHORT * norm(r).min(axis=0)
        unsure = long | (depths.sum(axis=0) + reach > 4 * ALLOWED_DEPTH)
        spans, ends = spans[unsure], ends[unsure]
        if len(spans):
            spans[:, -1] /= 2
            middles = ends_of(spans)
            spans = np.vstack([spans, middles])
            ends = np.vstack([middles, ends])
    return None
