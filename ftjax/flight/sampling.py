"""A coasting craft's states at many times, each propagated from the one before."""

import math

import numpy as np

from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.status import Status
from ftjax.core.types import Scalar, Vector
from ftjax.flight.arc import ARC
from ftjax.flight.chain import PROGRESS, Progress, chain_flyer, fly_chains
from ftjax.flight.schedule import NO_BURNS, Propagation, arcs_of
from ftjax.forces.model import SURFACE
from ftjax.forces.world import World

CRAFT_SOLVER = "dopri8"

_ONE_CHAIN = 200  # the most times that are propagated as a single chain
_WIDE = 50_000  # times, from which vector lanes are worth compiling


def coast_through(
    world: World, start: tuple[Scalar, Vector, Vector, Scalar], times: np.ndarray, rtol: float
) -> tuple[np.ndarray, np.ndarray]:
    """km and km/s at the sorted `times`, from `start` (t, r, v, mass). NaN from an impact on."""
    t, r, v, mass = start
    coast = arcs_of(np, world, Propagation(*start, 0.0, NO_BURNS, DEFAULT_SHIP, SURFACE, rtol))
    offsets = times - t

    def through(starts: np.ndarray, began: np.ndarray, ends: np.ndarray) -> np.ndarray:
        began = np.column_stack([began, ends[:, :-1]])
        return fly_chains(
            chain_flyer(CRAFT_SOLVER, world, wide=ends.size > _WIDE),
            starts,
            ARC.to_rows(coast._replace(start=began, duration=ends - began), ends.shape),
        )

    # A chain is sequential, so a coarse one first finds the starts of many that run in parallel.
    first = PROGRESS.to_rows(Progress(0.0, r, v, mass, 0.0, Status.OK), (1,))
    if times.size <= _ONE_CHAIN:
        flown = through(first, np.zeros(1), offsets[None])[0] if times.size else first[:0]
    else:
        side = math.isqrt(times.size - 1) + 1
        grid = np.pad(offsets, (0, -times.size % side), "edge").reshape(-1, side)
        starts = through(first, np.zeros(1), grid[None, :, 0])[0]
        flown = through(starts, grid[:, 0], grid).reshape(-1, PROGRESS.size)[: times.size]
    ends = PROGRESS.of_rows(flown)
    return np.where((ends.status == Status.OK)[:, None], ends.r, np.nan), ends.v
