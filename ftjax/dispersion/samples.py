"""Ships as they really fly: with errors in timing, in pointing and in thrust."""

import numpy as np

from ftjax.core.status import Status
from ftjax.core.vectors import cross, norm, unit
from ftjax.dispersion.stages import CLOCK, MASS, THRUST, Flown, Flyer, Stages
from ftjax.forces.model import Floors


class Samples:
    """Ships in the states `x`, which change as they fly. The `floors` end a flight.

    One whose `status` is not OK stays where it stopped. Each engine is `free` from a time. A
    ship that burns down to the `empty_mass` fails.
    """

    def __init__(
        self, flyer: Flyer, x: np.ndarray, status: np.ndarray, floors: Floors, cutoff: str
    ) -> None:
        self.flyer = flyer
        self.x = x
        self.status = status
        self.floors = floors
        self.free = x[:, CLOCK].copy()
        self._timed = cutoff == "time"
        self.empty_mass = 0.0

    @property
    def flying(self) -> np.ndarray:
        """Which have not failed."""
        return self.status == Status.OK

    def coast(self, until: np.ndarray, chosen: np.ndarray | bool = True) -> None:
        """Fly the `chosen` ones to these times, or to the ends of their last burns if later."""
        if (rows := self.flying & chosen).any():
            until = np.maximum(until, self.free)[rows]
            self._moved(rows, self.flyer.coast(self.x[rows], until, self.floors, solid=True))

    def burn(
        self,
        stage: Stages,
        estimated: np.ndarray,
        pointing: np.ndarray,
        chosen: np.ndarray | bool = True,
    ) -> np.ndarray:
        """Fire for one stage, which has a Δv for each ship. Gives the km/s that each gains.

        A burn that the clock ends is timed for the `estimated` state's mass and thrust.
        """
        before = self.x[:, MASS].copy()
        if (rows := self.flying & chosen & stage.dv.any(axis=1)).any():
            x = self.x[rows]
            dv = stage.dv[rows]
            estimated = estimated[rows]
            size = norm(dv)
            if self._timed:
                share = self.flyer.burned(dv, estimated[:, MASS]) / x[:, MASS]
                share *= (1 + x[:, THRUST]) / (1 + estimated[:, THRUST])
                size = -self.flyer.ship.exhaust_speed * np.log1p(-np.minimum(share, 1 - 1e-9))
            with np.errstate(divide="ignore"):
                left = self.flyer.ship.exhaust_speed * np.log(x[:, MASS] / self.empty_mass)
            aim = unit(dv + cross(pointing[rows], dv))
            true = stage._replace(dv=np.minimum(size, left)[:, None] * aim)
            flown = self.flyer.burn(x, true, self.floors, solid=True)
            dry = (size > left) & (flown.status == Status.OK)
            status = np.where(dry, Status.OUT_OF_PROPELLANT, flown.status)
            self._moved(rows, flown._replace(status=status))
            self.free[rows] = self.x[rows, CLOCK]
        return np.asarray(self.flyer.ship.exhaust_speed * np.log(before / self.x[:, MASS]))

    def _moved(self, rows: np.ndarray, flown: Flown) -> None:
        self.x[rows], self.status[rows] = flown.x, flown.status
