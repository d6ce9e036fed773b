"""Ships as they really fly: with errors in timing, in pointing and in thrust."""

import numpy as np

from ftjax.core.status import Status
from ftjax.core.vectors import cross, norm, unit
from ftjax.dispersion.limits import FlightLimits
from ftjax.dispersion.stages import CLOCK, MASS, Flown, Flyer, Stages
from ftjax.flight.engine_limits import TOLERANCE
from ftjax.forces.model import Floors

_METRE = 1e-3  # by which a plan that touches its keep-out sphere may seem to be inside


class Samples:
    """Ships in the states `x`, which change as they fly. The `floors` end a flight.

    One whose `status` is not OK stays where it stopped. A ship that burns down to the `empty_mass`
    or enters the keep-out sphere fails, as does one that breaks a limit on what it sees. Its engine
    is `free` from its last cut-off, then rests, and is cut at its `max_burn_time`. A booster's tank
    always empties.
    """

    def __init__(
        self,
        flyer: Flyer,
        x: np.ndarray,
        status: np.ndarray,
        floors: Floors,
        limits: FlightLimits,
        cutoff: str,
    ) -> None:
        self.flyer = flyer
        self.x = x
        self.status = status
        self.floors = floors
        self.limits = limits
        self.free = x[:, CLOCK].copy()
        self._lit = np.full(len(x), -np.inf)  # the clock at the latest ignition
        self._eclipsed = np.zeros(len(x))  # seconds, so far
        self._timed = cutoff == "time"
        self.empty_mass = 0.0
        self.dv = np.zeros(len(x))  # km/s, so far

    @property
    def flying(self) -> np.ndarray:
        """Which have not failed."""
        return self.status == Status.OK

    @property
    def rested(self) -> np.ndarray:
        """The clock from which each engine may be lit."""
        return self.free + self.limits.rest * np.isfinite(self._lit)

    def ignite(self, chosen: np.ndarray | bool = True) -> None:
        """Start a burn of one or more stages, once the engine has rested."""
        self.coast(self.rested, chosen & (self.x[:, CLOCK] < self.rested - TOLERANCE))
        self._lit = np.where(chosen, self.x[:, CLOCK], self._lit)

    def coast(self, until: np.ndarray, chosen: np.ndarray | bool = True) -> None:
        """Fly the `chosen` ones to these times, or to the ends of their last burns if later."""
        until = np.maximum(until, self.free)
        rows = self.flying & chosen
        while rows.any():
            end = np.minimum(until, self.x[:, CLOCK] + self.limits.longest_arc)
            if sight := self.limits.sight:
                end[rows] = np.minimum(
                    end[rows], self.x[rows, CLOCK] + sight.longest_arc(self.x[rows])
                )
            self._moved(rows, self.flyer.coast(self.x[rows], end[rows], self.floors, solid=True))
            rows &= self.flying & (end < until)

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
        gained = np.zeros(len(self.x))
        if (rows := self.flying & chosen & stage.dv.any(axis=1)).any():
            x = self.x[rows]
            dv = stage.dv[rows]
            firing, believed = (
                self.flyer.firing(own, stage.booster) for own in (x, estimated[rows])
            )
            flow = firing.mass_flow / firing.mass
            size = norm(dv)
            if self._timed:
                size = firing.dv_of(flow * believed.burned(dv) * believed.mass / believed.mass_flow)
            engine = (np.any(stage.booster) and self.flyer.ship.booster) or self.flyer.ship
            if engine.max_burn_time is not None:
                seconds = (self._lit[rows] + engine.max_burn_time - x[:, CLOCK]).clip(min=0.0)
                size = np.minimum(size, firing.dv_of(flow * seconds))
            own = engine is self.flyer.ship
            empty = self.empty_mass if own else x[:, MASS] + engine.empty_mass
            left = firing.dv_of(1 - empty / firing.mass)
            aim = unit(dv + cross(pointing[rows], dv))
            true = stage._replace(dv=np.minimum(size, left)[:, None] * aim)
            flown = self.flyer.burn(x, true, self.floors, solid=True)
            dry = own & (size > left) & (flown.status == Status.OK)
            status = np.where(dry, Status.OUT_OF_PROPELLANT, flown.status)
            if self.limits.sight:
                seen = self.limits.sight.room(np.hstack([x, flown.x])) > 0
                status = np.where(~seen & (status == Status.OK), Status.OUT_OF_VIEW, status)
            self._moved(rows, flown._replace(status=status))
            self.free[rows] = self.x[rows, CLOCK]
            gained[rows] = firing.dv_of(flow * (self.x[rows, CLOCK] - x[:, CLOCK]))
        self.dv += gained
        return gained

    def _moved(self, rows: np.ndarray, flown: Flown) -> None:
        status = flown.status
        if self.limits.keep_out:
            inside = self.limits.least_range(self.x[rows], flown.x) < self.limits.keep_out - _METRE
            status = np.where(inside & (status == Status.OK), Status.INSIDE_KEEP_OUT, status)
        if (sight := self.limits.sight) and sight.goal.max_eclipse < np.inf:
            self._eclipsed[rows], long = sight.in_shadow(
                self.x[rows], flown.x, self._eclipsed[rows]
            )
            status = np.where(long & (status == Status.OK), Status.ECLIPSE_TOO_LONG, status)
        self.x[rows], self.status[rows] = flown.x, status
