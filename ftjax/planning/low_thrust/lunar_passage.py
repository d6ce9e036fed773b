"""The way between a place such as the NRHO and an orbit close enough to the Moon for a spiral.

No one direction of thrust will do. So a few burns in a row, each with its own, are found by an
evolution strategy, which ranks them by the spiral that is left.
"""

import dataclasses
from typing import Any

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.records import FRAMES, Burn
from ftjax.core.status import Status
from ftjax.core.table import Table
from ftjax.core.vectors import dot, norm
from ftjax.flight.schedule import Propagation, Schedule, fly_all
from ftjax.numerics.optimise.evolution import Generations, evolve
from ftjax.planning.low_thrust.passage import (
    DAY_COST,
    HIGHEST_APOLUNE,
    ROUGH,
    STEPS,
    Passage,
    centred,
    spiral_dv,
    spiral_to_passage,
)
from ftjax.planning.request import Request
from ftjax.twobody.conics import eccentricity

_BURNS = 5
_SIZES = 0.15, 0.7  # km/s of them all
_LONGEST = 0.3  # eccentricity
_UNSETTLED = 1.0  # km/s for a unit of eccentricity too much, or of the apolune's logarithm
_NEARLY = 0.1  # of those units, which a spiral can still take
_SEARCH = Generations(3000, 8, 16, 100, np.r_[0.05, np.full(1 + 2 * _BURNS, 0.4)])


class _Trials(Table):
    """Passages, each with its burns' `t0`, `dt` and `direction`, and its `excess` over the
    limits."""

    docked: np.ndarray
    handover: np.ndarray
    t0: np.ndarray
    dt: np.ndarray
    direction: np.ndarray
    left: np.ndarray
    excess: np.ndarray
    cost: np.ndarray


@np.errstate(all="ignore")
def lunar_passages(request: Request, times: np.ndarray, arriving: bool) -> list[Passage]:
    """Those that dock between the first of the `times` and the last, the cheapest first."""
    far, near = (request.target, request.origin)[:: 1 if arriving else -1]
    far, sense, gm = far.settled(times[0]), 1 - 2 * arriving, near.gm("moon")
    ship = dataclasses.replace(request.ship, dry_mass=1e-3, cargo=0.0)
    mass = request.mass * np.exp(-arriving * spiral_to_passage(near, times[0]) / ship.exhaust_speed)
    rest = request.case.min_coast + 1.0

    def trial(x: np.ndarray) -> tuple[Any, ...]:
        docked = np.interp(x[:, 0], [0, 1], times[[0, -1]])
        dv = np.interp(x[:, 1], [0, 1], _SIZES)
        fired = -mass * np.expm1(-dv / ship.exhaust_speed) / ship.mass_flow
        dt = np.tile(fired[:, None] / _BURNS, _BURNS)
        t0 = (
            docked[:, None]
            + (dt + rest) * (np.arange(_BURNS) - arriving * _BURNS)
            + arriving * rest
        )
        seconds = fired + _BURNS * rest + HOUR
        # The middle of each range brakes, or on the way out does the opposite.
        turn, tilt = np.pi * (2 * x[:, 2::2] - 1), np.pi * (x[:, 3::2] - 0.5)
        direction = np.stack(
            [-sense * np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), np.sin(tilt)], -1
        )
        burns = Schedule(t0, dt, direction, np.full(dt.shape, FRAMES.index("orbit")), dt > 0)
        start = docked, *far.exact_states(docked), mass - arriving * fired * ship.mass_flow
        flights = Propagation(*start, sense * seconds, burns, ship, request.floors, ROUGH, STEPS)
        end = fly_all(request.options.solver, request.world, flights)
        handover = docked + sense * seconds
        r, v = centred(far, "moon", handover, end.r, end.v)
        e = eccentricity(gm, r, v)
        apolune = (1 + e) / np.maximum(2 / norm(r) - dot(v, v) / gm, 1e-6)
        excess = np.maximum(e - _LONGEST, 0.0) + np.maximum(np.log(apolune / HIGHEST_APOLUNE), 0.0)
        left = np.nan_to_num(spiral_dv(near, times[0], r, v, "moon"), nan=np.inf)
        cost = dv + left + _UNSETTLED * excess + DAY_COST * seconds / DAY
        rows = np.flatnonzero(end.status == Status.OK)
        trials = _Trials(docked, handover, t0, dt, direction, left, excess, cost)
        return rows, (docked[rows] - times[0]) // DAY + 1j * (x[rows, 1] // 0.34), trials[rows]

    found: _Trials = evolve(trial, _SEARCH)

    def passage(k: int) -> Passage:
        rows = zip(found.t0[k], found.dt[k], found.direction[k], strict=True)
        burns = tuple(Burn(*row, "orbit", "moon") for row in rows)
        return Passage(
            far,
            float(found.docked[k]),
            float(found.handover[k]),
            burns,
            float(found.left[k]),
            "moon",
        )

    return list(map(passage, np.flatnonzero(found.excess < _NEARLY).tolist()))
