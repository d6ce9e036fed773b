"""Flying one leg of a plan for many ships, open loop or guided."""

import functools
import itertools
from typing import NamedTuple, TypeAlias

import numpy as np

from ftjax.core.status import Status, first_failure
from ftjax.core.time import to_iso
from ftjax.core.types import Scalar
from ftjax.core.vectors import norm
from ftjax.dispersion.approach import LOST, close_in
from ftjax.dispersion.covariance import undocking
from ftjax.dispersion.design import Designer
from ftjax.dispersion.errors import Draws, Sigmas
from ftjax.dispersion.limits import FlightLimits
from ftjax.dispersion.ports import Ports, captured
from ftjax.dispersion.reference import reference_of
from ftjax.dispersion.retarget import Arrival, Retargeter
from ftjax.dispersion.samples import Samples
from ftjax.dispersion.sight import Sight
from ftjax.dispersion.stages import CLOCK, CONTROL, DV, MASS, STATE, THRUST, Flyer, Y
from ftjax.flight.engine_limits import TOLERANCE
from ftjax.forces.model import Floors
from ftjax.forces.world import World
from ftjax.mission.plan import Plan
from ftjax.plans.records import SETTINGS

# The number of corrections on each coast, or their times.
Corrections: TypeAlias = int | tuple[float, ...]

_APPROACHES = 3  # tries
_LATEST_ENTRY = 3600.0  # seconds after its planned time by which a ship must enter
_UNDER_ENTRY = 20.0  # km: the floor of a leg that ends in the air


class Ships(NamedTuple):
    """Ships between legs, at the times `t`. `offset` is from the last target that each came to.

    Each has gained `dv` km/s so far.
    """

    t: np.ndarray
    mass: np.ndarray
    status: np.ndarray
    offset: np.ndarray
    dv: np.ndarray


class GuidanceLaw:
    """The guidance for the leg of `plan` at `index`, for ships with these errors."""

    def __init__(
        self,
        plan: Plan,
        index: int,
        sigmas: Sigmas,
        corrections: Corrections,
        arrive_by: float | None,
    ) -> None:
        self.plan = plan
        self.index = index
        self.sigmas = sigmas
        self.leg = plan.legs[index]
        leg = self.leg
        world = World.of(plan.model)
        rtol = (SETTINGS | plan.settings)["rtol"]
        self.ports = Ports(plan, leg, world)
        sight = Sight.of(plan, world, leg) if plan.goal.sighted else None
        self.limits = FlightLimits.of(plan, self.ports, arrive_by, sight)
        self.guided = bool(corrections)
        flyer = Flyer(world, plan.solver, rtol, plan.ship_on(leg), self.ports.epoch, leg.steered)
        floors = plan.floors_of(leg)
        self.enters = self.ports.target.enters
        if self.enters:
            floors = Floors(
                min(floors.earth, self.ports.target.place.altitude - _UNDER_ENTRY), floors.moon
            )
        self.approaches = _APPROACHES if self.guided and not self.enters else 0
        stops = () if isinstance(corrections, int) else corrections
        self.reference = reference_of(flyer, leg, floors, self.limits, self.guided, stops)
        self.decisions = np.zeros(0, int)
        if self.guided:
            self.design = self._designer.design(self._decides(corrections))
            self.decisions = np.flatnonzero(self.design.decides)
        # The stages that begin with a burn of their own. A spiral corrects by its steering.
        self.corrections = self.decisions[: 0 if leg.steered else None]

    def covariance(self) -> np.ndarray:
        """The linear covariance of the offset, before any closing approach."""
        designer = self._designer
        root = designer.arrival((self.design.spread if self.guided else designer.open_loop()).end)
        root = root[:, Y] if self.enters else root @ designer.jacobian.T
        return root.T @ root

    def fly(self, ships: Ships, draws: Draws) -> tuple[Ships, np.ndarray, np.ndarray]:
        """`ships` at the leg's end, with each one's km/s at each correction and on approaches.

        Those are NaN for a ship that had failed before.
        """
        samples = self._undocked(ships, draws)
        started = samples.flying
        reference = self.reference
        count = draws.size
        planned = functools.lru_cache(2)(functools.partial(draws.burn, self.index))
        more = (draws.burn(self.index, k) for k in itertools.count(max(len(self.leg.burns), 1)))
        # The controls and the deviations that guidance commands, from the stage `since`.
        commanded = np.zeros((len(reference) + 1, 1, CONTROL + STATE))
        since = 0
        spent = []
        # A guided ship knows what its earlier legs have left aboard.
        mass_ratio: Scalar = samples.x[:, MASS] / reference.states[0, MASS] if self.guided else 1.0
        last_burn = max(np.flatnonzero(reference.stages.burn >= 0), default=-1)
        entering = np.zeros(count, bool)
        for k in range(len(reference)):
            if k in self.decisions:
                commanded = self._decide(samples, k, draws)
                since = k
                mass_ratio = 1.0
                samples.floors = reference.floors
            if self.enters and k > last_burn:
                samples.floors = Floors(self.ports.target.place.altitude, samples.floors.moon)
                entering |= samples.flying
            z = np.broadcast_to(commanded[k - since], (count, CONTROL + STATE))
            stage = reference.stages.take(k).steered_by(z)
            estimated = reference.states[k] + z[:, CONTROL:]
            estimated[:, MASS] *= mass_ratio
            if stage.burn >= 0:
                samples.ignite(reference.ignitions[k])
                samples.burn(stage, estimated, planned(int(stage.burn))[0])
            else:
                if k in self.corrections:
                    pointing, late = next(more)
                    there = samples.flying
                    samples.coast(estimated[:, CLOCK] + late)
                    samples.ignite()
                    spent.append(np.where(there, samples.burn(stage, estimated, pointing), np.nan))
                until = reference.times[k + 1] + commanded[k + 1 - since, :, CONTROL + CLOCK]
                number = reference.waits_for[k]
                if number >= 0:
                    samples.coast(until + planned(int(number))[1])
                else:
                    samples.coast(np.broadcast_to(until, count))
            samples.x[samples.flying] += reference.jumps[k]

        if self.enters:
            self._enter(samples, entering)
        approaches = np.where(samples.flying, 0.0, np.nan)
        for _ in range(self.approaches):
            approaches += close_in(samples, self.ports, (next(more), next(more)), self.leg.steered)
        return self._arrived(samples, ships, started), np.reshape(spent, (-1, count)).T, approaches

    def _undocked(self, ships: Ships, draws: Draws) -> Samples:
        x = np.zeros((draws.size, STATE))
        floors = self.plan.floors
        ready = ships.t + self.limits.rest - self.ports.epoch
        x[:, CLOCK] = np.maximum(draws.burn(self.index, 0)[1], ready)
        x[:, Y] = self.ports.departures(x[:, CLOCK]) + draws.undocking(self.index)
        x[:, MASS] = ships.mass
        x[:, THRUST] = draws.thrust()
        surface = Floors(min(floors.earth, 0.0), min(floors.moon, 0.0))
        flyer, status = self.reference.flyer, ships.status.copy()
        samples = Samples(flyer, x, status, surface, self.limits, self.sigmas.cutoff)
        # For a budget the tank never empties, unless the plan itself is short of propellant.
        samples.empty_mass = 0.0 if self.plan.enough else float(flyer.ship.empty_mass)
        return samples

    def _decide(self, samples: Samples, k: int, draws: Draws) -> np.ndarray:
        """Each ship's commands from stage `k` to the next decision, given its estimate."""
        number = int(np.searchsorted(self.decisions, k))
        rows = samples.flying
        deviation = samples.x - self.reference.states[k]
        deviation[:, Y] += draws.navigation(self.index, number)
        deviation[:, THRUST] *= self.leg.steered
        count = np.append(self.decisions, len(self.reference))[number + 1] - k
        commanded = np.zeros((count + 1, draws.size, CONTROL + STATE))
        if rows.any():
            commanded[:, rows] = self._retargeters[number](deviation[rows], count)
        samples.status[rows & ~(norm(commanded[..., DV]).sum(axis=0) < LOST)] = Status.NOT_CONVERGED
        return commanded

    def _enter(self, samples: Samples, entering: np.ndarray) -> None:
        """End each flight at the entry's altitude, or on time if it never gets there."""
        before = samples.x.copy()
        high = samples.flying
        samples.coast(before[:, CLOCK] + _LATEST_ENTRY)
        never = high & (samples.status != Status.HIT_EARTH)
        samples.x[never] = before[never]
        samples.status[never | (entering & (samples.status == Status.HIT_EARTH))] = Status.OK

    def _arrived(self, samples: Samples, before: Ships, started: np.ndarray) -> Ships:
        rows = samples.flying
        offset = np.where(started[:, None], np.nan, before.offset)
        misses = self.ports.misses(samples.x[rows])
        offset[rows] = (
            (samples.x[rows] - self.reference.states[-1])[:, Y] if self.enters else misses
        )
        late = samples.x[rows, CLOCK] > self.limits.deadline + TOLERANCE
        samples.status[rows] = first_failure(
            (~captured(misses), Status.MISSED_DOCK), (late, Status.MISSED_DEADLINE)
        )
        t = np.where(samples.flying, self.ports.epoch + samples.x[:, CLOCK], -np.inf)
        mass = samples.x[:, MASS] - self.leg.unload
        return Ships(t, mass, samples.status, offset, before.dv + samples.dv)

    def _decides(self, corrections: Corrections) -> np.ndarray:
        if isinstance(corrections, int):
            designer = self._designer
            place = designer.each_revolution if self.leg.steered else designer.cheapest
            return place(corrections)
        clocks = (
            np.array([t for t in corrections if self.ports.epoch < t < self.leg.end])
            - self.ports.epoch
        )
        decides = np.zeros(len(self.reference), bool)
        decides[np.searchsorted(self.reference.times[:-1], clocks + 1e-3) - 1] = True
        if (
            not self.leg.steered
            and (hidden := self.reference.times[:-1][decides & ~self.reference.in_view]).size
        ):
            raise ValueError(
                f"corrections has {to_iso(self.ports.epoch + hidden[0])}, when the plan's sites do "
                "not see the ship. Give dates inside its contacts."
            )
        return decides

    @functools.cached_property
    def _designer(self) -> Designer:
        timed = self.sigmas.cutoff == "time" and not self.guided
        spent = timed * (sum(leg.propellant for leg in self.plan.legs[: self.index]))
        rate = np.diff(self.ports.departures(np.array([-0.5, 0.5])), axis=0)[0]
        start = undocking(self.sigmas, rate, spent)
        jacobian = self.ports.jacobian(self.reference.states[-1])
        return Designer(self.reference, jacobian, self.sigmas, start, self.enters, self.leg.steered)

    @functools.cached_property
    def _retargeters(self) -> list[Retargeter]:
        reference = self.reference
        design = self.design
        end = self.reference.states[-1:]
        # If the plan docks, its own miss is not an error to correct.
        own = self.ports.misses(end) * captured(self.ports.misses(end))[:, None]
        jacobian = design.weights[:, None] * self._designer.jacobian
        arrival = Arrival(lambda x: design.weights * (self.ports.misses(x) - own), jacobian)
        # A spiral is too long to fly whole at each decision, so it looks two decisions ahead.
        stops = np.append(self.decisions, [len(reference)] * 2)[2:]
        stops = stops if self.leg.steered else np.full_like(stops, len(reference))
        return [
            Retargeter(
                reference,
                design.gains,
                rows,
                self._designer.least_clearances(design, rows),
                arrival,
            )
            for rows in map(range, self.decisions, stops)
        ]
