"""The parts of a plan: its legs, and their burns."""

import dataclasses

import numpy as np

from ftjax.core.records import Burn, State
from ftjax.core.types import Scalar, Vector
from ftjax.planning.geometry import unit
from ftjax.planning.tracks import Place
from ftjax.targeting.problem import Limits


class PlannedBurn(Burn):
    """A `Burn`, with its `dv` (km/s), its `propellant` and the ship's `mass` at ignition (kg).

    `local` is its unit [prograde, radial, normal] at ignition, about `body`.
    """

    local: Vector
    dv: Scalar
    propellant: Scalar
    mass: Scalar

    def __init__(
        self,
        t0: Scalar,
        dt: Scalar,
        direction: Vector,
        frame: str,
        body: str,
        local: Vector,
        dv: Scalar,
        propellant: Scalar,
        mass: Scalar,
    ) -> None:
        super().__init__(t0, dt, direction, frame, body)
        self.local = np.asarray(local, float)
        self.dv, self.propellant, self.mass = map(np.float64, (dv, propellant, mass))

    @property
    def heading(self) -> np.ndarray:
        """`direction` at unit length."""
        return unit(np.asarray(self.direction))


@dataclasses.dataclass(frozen=True, eq=False)
class Leg:
    """From undocking at `start`, the first ignition, to docking at `end`, under `limits`.

    Once a burn is edited, `planned_end` is when the planner had the dock.
    """

    origin: Place
    target: Place
    start: State
    end: float
    burns: tuple[PlannedBurn, ...]
    limits: Limits
    planned_end: float | None = None

    @property
    def dv(self) -> float:
        """km/s."""
        return float(sum(burn.dv for burn in self.burns))

    @property
    def propellant(self) -> float:
        """kg."""
        return float(sum(burn.propellant for burn in self.burns))
