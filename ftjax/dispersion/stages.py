"""Stages, each a burn or a coast, and their flight for many ships at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.records import Ship
from ftjax.core.status import Status
from ftjax.core.vectors import norm, unit
from ftjax.flight.arc import ARC, ARC_END, MAX_STEPS, Physics, fly_lanes
from ftjax.flight.linear import LinearArcs
from ftjax.flight.schedule import NO_BURNS, Propagation, arcs_of
from ftjax.forces.model import Floors
from ftjax.forces.world import World
from ftjax.runtime.batching import Lanes

# A state is km and km/s from the Earth, kg, seconds from the epoch, and the thrust's error.
R, V, Y = slice(0, 3), slice(3, 6), slice(0, 6)
MASS, CLOCK, THRUST = 6, 7, 8
STATE = 9  # its size
# A control is a change to a stage's Δv vector, and to the seconds of its coast.
DV = slice(0, 3)
WAIT = 3
CONTROL = 4  # its size

_WIDTH = 32  # lanes
_CAPACITY = 256  # rows in a call
_AT_ONCE = 2048  # stages that are differentiated
_STEPS = 5000  # of an arc, plus one for each second: a diverging trial must not run for minutes
_TRIAL_RTOL = 1e-11
_FAR = 100.0  # radii of clearance
_START, _END = (slice(layout.at.r.start, layout.at.v.stop) for layout in (ARC, ARC_END))


class Stages(NamedTuple):
    """One stage, or many along a first axis. `burn` is the index of a planned burn, or else -1.

    `dv` (km/s) is along the thrust at the middle of the burn, in that `frame`, and the direction
    changes by `swing` from its start to its end. A coast lasts `seconds`. If it is given a Δv, it
    begins with that burn. A booster's stage begins with so many kg of `booster` under the ship.
    """

    dv: Any
    swing: Any
    frame: Any
    lunar: Any
    seconds: Any
    burn: Any
    booster: Any

    @classmethod
    def coasts(cls, seconds: Any) -> "Stages":
        """Coasts of these lengths."""
        zero = np.zeros(np.shape(seconds), int)
        vector = np.zeros((*np.shape(seconds), 3))
        return cls(vector, vector, zero, zero, np.asarray(seconds, float), zero - 1, 0.0 * zero)

    def take(self, index: Any) -> "Stages":
        """The stages at `index`."""
        return Stages._make(field[index] for field in self)

    def steered_by(self, u: np.ndarray) -> "Stages":
        """These stages, changed by the controls `u`."""
        return self._replace(dv=self.dv + u[..., DV], seconds=self.seconds + u[..., WAIT])


class Flown(NamedTuple):
    """States, the least `clearance` above the floors on the way (in radii), and a `status`."""

    x: np.ndarray
    clearance: np.ndarray
    status: np.ndarray


class Firing(NamedTuple):
    """The kg at each stage's ignition, and the exhaust speed (km/s) and flow (kg/s) of its
    engine."""

    mass: np.ndarray
    exhaust_speed: Any
    mass_flow: Any

    def burned(self, dv: np.ndarray) -> np.ndarray:
        """The share of the mass that these Δv vectors take."""
        return -np.expm1(-norm(dv) / self.exhaust_speed)

    def dv_of(self, share: np.ndarray) -> np.ndarray:
        """km/s that such a share of the mass gives."""
        return -self.exhaust_speed * np.log1p(-np.minimum(share, 1 - 1e-9))


class Flyer:
    """Flies stages from an `epoch`, with the engines of `ship` and tanks that never empty."""

    def __init__(
        self,
        world: World,
        solver: str,
        rtol: float,
        ship: Ship,
        epoch: float,
        steered: bool = False,
    ) -> None:
        self.world = world
        self.ship = ship
        self.epoch = epoch
        self._rtol = rtol
        self._linear = LinearArcs(solver, world, steered=steered)
        physics = Physics(solver, steered=steered)
        self._lanes = Lanes(fly_lanes, physics, world.common(), ARC.size, _WIDTH, _CAPACITY, True)

    def firing(self, x: np.ndarray, booster: Any = 0.0) -> Firing:
        """For ships in the states `x`, on so many kg of `booster`."""
        own, stage = self.ship, self.ship.booster or self.ship
        return Firing(
            x[..., MASS] + booster,
            np.where(booster > 0, stage.exhaust_speed, own.exhaust_speed),
            np.where(booster > 0, stage.mass_flow, own.mass_flow) * (1 + x[..., THRUST]),
        )

    def burn(self, x: np.ndarray, stages: Stages, floors: Floors, solid: bool = False) -> Flown:
        """The end of each stage's burn. If the `floors` are `solid`, they may end it."""
        return self._fly(x, self._burns(x, stages, floors), solid)

    def coast(self, x: np.ndarray, until: Any, floors: Floors, solid: bool = False) -> Flown:
        """The states when the clock reads `until`."""
        return self._fly(x, self._coasts(x, until - x[:, CLOCK], floors), solid)

    def step(self, x: np.ndarray, stages: Stages, floors: Floors) -> tuple[np.ndarray, np.ndarray]:
        """A trial of many stages, through any floor: their ends and clearances, or NaN."""
        end = x.copy()
        clearance = np.full(len(x), _FAR)
        if (fires := stages.dv.any(axis=1)).any():
            arcs = self._burns(x[fires], stages.take(fires), floors)
            flown = self._fly(x[fires], arcs, False, _TRIAL_RTOL)
            end[fires], clearance[fires] = flown.x, flown.clearance
        if (coasts := stages.burn < 0).any():
            left = (x[:, CLOCK] - end[:, CLOCK] + stages.seconds)[coasts]
            arcs = self._coasts(end[coasts], left, floors)
            flown = self._fly(end[coasts], arcs, False, _TRIAL_RTOL)
            end[coasts] = flown.x
            clearance[coasts] = np.minimum(clearance[coasts], flown.clearance)
        return end, clearance

    def linearise(self, x: np.ndarray, stages: Stages, floors: Floors) -> np.ndarray:
        """The jets of each stage's last state and its clearance, in its control and first state.

        A coast's Δv is taken as an impulse.
        """
        jets = np.zeros((len(x), STATE + 1, 1 + CONTROL + STATE))
        for fires in (True, False):
            rows = np.flatnonzero((stages.burn >= 0) == fires)
            for first in range(0, rows.size, _AT_ONCE):
                some = rows[first : first + _AT_ONCE]
                jets[some] = self._jets(x[some], stages.take(some), floors, fires)
        coasts = stages.burn < 0
        jets[coasts, :, 1:4] = jets[coasts, :, 1 + CONTROL :][..., V]
        return jets

    def _jets(self, x: np.ndarray, stages: Stages, floors: Floors, fires: bool) -> np.ndarray:
        def arcs(z: np.ndarray) -> np.ndarray:
            own = stages.steered_by(z[:, :CONTROL])
            start = z[:, CONTROL:]
            rows = (
                self._burns(start, own, floors)
                if fires
                else self._coasts(start, own.seconds, floors)
            )
            return np.column_stack([rows, _bookkeeping(start, rows, rows[:, ARC.at.duration])])

        steps = np.ones((len(x), CONTROL + STATE))
        steps[:, DV] = 1e-5 * norm(stages.dv)[:, None] if fires else 1.0
        steps[:, CONTROL + MASS] = 1e-5 * x[:, MASS]
        steps[:, CONTROL + THRUST] = 1e-5
        given = differences(arcs, np.column_stack([np.zeros((len(x), CONTROL)), x]), steps)
        ends = self._linear(given[:, : ARC.size])
        clearance = ends[:, ARC_END.at.clearance, None]
        clearance = np.where(
            clearance[..., :1] < _FAR, clearance, _FAR * np.eye(1, given.shape[-1])
        )
        return np.concatenate([ends[:, _END], given[:, ARC.size :], clearance], axis=1)

    def _coasts(self, x: np.ndarray, seconds: np.ndarray, floors: Floors) -> np.ndarray:
        propagation = Propagation(
            self.epoch, 0.0, 0.0, 0.0, 0.0, NO_BURNS, self.ship, floors, self._rtol
        )
        arc = arcs_of(np, self.world, propagation)._replace(
            start=x[:, CLOCK], r=x[:, R], v=x[:, V], duration=seconds, mass=x[:, MASS], solid=0.0
        )
        return ARC.to_rows(arc, (len(x),))

    def _burns(self, x: np.ndarray, stages: Stages, floors: Floors) -> np.ndarray:
        firing = self.firing(x, stages.booster)
        seconds = firing.burned(stages.dv) * firing.mass / firing.mass_flow
        rows = self._coasts(x, seconds, floors)
        first = unit(stages.dv) - 0.5 * stages.swing
        rows[:, ARC.at.direction] = unit(first)
        rows[:, ARC.at.mass], rows[:, ARC.at.mass_flow] = firing.mass, firing.mass_flow
        rows[:, ARC.at.swing] = stages.swing / (norm(first) * seconds + 1e-300)[:, None]
        rows[:, ARC.at.thrust] = firing.mass_flow * firing.exhaust_speed
        rows[:, ARC.at.steering], rows[:, ARC.at.lunar] = stages.frame, stages.lunar
        return rows

    def _fly(self, x: np.ndarray, rows: np.ndarray, solid: bool, rtol: float = 0.0) -> Flown:
        rows[:, ARC.at.solid] = solid
        rows[:, ARC.at.rtol] = max(rtol, self._rtol)
        lost = ~np.isfinite(rows.sum(axis=1))
        rows[lost, ARC.at.duration] = 0.0
        rows[:, ARC.at.max_steps] = np.minimum(_STEPS + abs(rows[:, ARC.at.duration]), MAX_STEPS)
        flown = self._lanes(np.nan_to_num(rows) if lost.any() else rows, heavy=True)[..., 0]
        ends = ARC_END.of_rows(flown)
        end = np.column_stack([flown[:, _END], _bookkeeping(x, rows, ends.elapsed)])
        status = np.where(lost, Status.INVALID_INPUT, ends.status).astype(np.int32)
        if not solid:
            end[status != Status.OK] = np.nan
        return Flown(end, np.minimum(ends.clearance, _FAR), status)


def differences(
    function: Callable[[np.ndarray], np.ndarray], at: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """The jets of a smooth `function` of rows, by central differences of these `steps`."""
    columns = [function(at)]
    for unit_row, step in zip(np.eye(at.shape[1]), np.broadcast_to(steps, at.shape).T, strict=True):
        change = step[:, None] * unit_row
        columns.append((function(at + change) - function(at - change)) / (2 * step[:, None]))
    return np.stack(columns, axis=-1)


def _bookkeeping(x: np.ndarray, arcs: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    own = ~(arcs[:, ARC.at.mass] > x[:, MASS])  # a booster burns none of the ship's mass
    mass = x[:, MASS] - own * arcs[:, ARC.at.mass_flow] * elapsed
    return np.column_stack([mass, x[:, CLOCK] + elapsed, x[:, THRUST]])
