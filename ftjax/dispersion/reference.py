"""A flight with no errors as a list of stages, with the state at each and their derivatives."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from ftjax.core.vectors import norm
from ftjax.dispersion.limits import PAUSE, UNLIMITED, FlightLimits
from ftjax.dispersion.stages import CLOCK, CONTROL, STATE, Flyer, R, Stages, V, Y
from ftjax.flight.schedule import Schedule
from ftjax.forces.model import Floors
from ftjax.forces.world import World
from ftjax.plans.records import Leg

_INSTANT = 1e-5  # seconds: times that are nearer than this differ only by rounding
_ANGLE = 0.5  # radians of a stage, about the leading body
_FEWEST = 8  # stages in a coast
_MANY = 48  # stages of a coast, after which they get longer
_COARSE = 24  # the longer stages are this many to the whole coast


@dataclasses.dataclass(frozen=True)
class ReferenceTrajectory:
    """`stages`, and the `states` at the start of each and at the end.

    `jumps` takes each stage's end to the next state, and is zero except at a plan's nodes.
    Clearances are above the `floors`, or within the other `limits` where those leave less room.
    """

    flyer: Flyer
    stages: Stages
    states: np.ndarray
    jumps: np.ndarray
    floors: Floors
    limits: FlightLimits = UNLIMITED

    def __len__(self) -> int:
        return len(self.jumps)

    @functools.cached_property
    def _jets(self) -> np.ndarray:
        return self.flyer.linearise(self.states[:-1], self.stages, self.floors)

    @functools.cached_property
    def transitions(self) -> np.ndarray:
        """The derivative of each stage's last state, in its control and then its first state."""
        return np.ascontiguousarray(self._jets[:, :STATE, 1:])

    @functools.cached_property
    def limited(self) -> np.ndarray:
        """The stages whose clearance is a margin of the `limits`."""
        arrives = np.arange(len(self)) == len(self) - 1
        margins = self.limits.margins(self.states[:-1], self.states[1:], arrives, self.seen)
        brief = np.diff(self.times) < 2 * self.limits.longest_arc
        timed = arrives & np.isfinite(self.limits.deadline)
        return timed | (brief & (margins < self._jets[:, STATE, 0]))

    @property
    def by_the_sphere(self) -> np.ndarray:
        """The stages whose clearance is their margin to a keep-out sphere."""
        return np.append(self.limited[:-1], self.limited[-1] and not self.timed)

    @property
    def stretches(self) -> np.ndarray:
        """The stages whose length guidance may change.

        Beside a keep-out sphere that would only slide a stage's nearest point into its neighbour.
        """
        return (self.stages.seconds >= 1.0) & ~self.by_the_sphere

    @property
    def timed(self) -> bool:
        """Whether the last stage's clearance is its margin to a deadline."""
        return bool(np.isfinite(self.limits.deadline))

    @functools.cached_property
    def clearances(self) -> np.ndarray:
        """The jet of each stage's least clearance, in radii and in the same numbers."""
        jets = self._jets[:, STATE].copy()
        rows = np.flatnonzero(self.limited)
        stages = self.states[rows], self.states[rows + 1], rows == len(self) - 1, self.seen[rows]
        in_start, in_end = self.limits.slopes(*stages)
        jets[rows, 0] = self.limits.margins(*stages)
        jets[rows, 1:] = (in_end[:, None] @ self.transitions[rows])[:, 0]
        jets[rows, 1 + CONTROL :] += in_start
        return jets

    @property
    def times(self) -> np.ndarray:
        """The clock at each state."""
        return self.states[:, CLOCK]

    @functools.cached_property
    def scales(self) -> tuple[np.ndarray, ...]:
        """`scales_of` the start of each stage."""
        return scales_of(self.flyer.world, self.flyer.epoch, self.states[:-1])

    @property
    def angles(self) -> np.ndarray:
        """About how many radians each stage turns through."""
        return np.diff(self.times) / self.scales[1]

    @functools.cached_property
    def in_view(self) -> np.ndarray:
        """Which stages could begin with a correction that the plan's sites would see."""
        if not self.limits.sight:
            return np.ones(len(self), bool)
        return self.limits.sight.in_contact(self.times[:-1], PAUSE)

    @functools.cached_property
    def seen(self) -> np.ndarray:
        """The stages of planned burns that must stay in view."""
        return (self.stages.burn >= 0) & bool(self.limits.sight and self.limits.sight.goal.views)

    @functools.cached_property
    def ignitions(self) -> np.ndarray:
        """Which stages begin a planned burn."""
        burn = self.stages.burn
        return (burn >= 0) & (np.diff(burn, prepend=-1) != 0)

    @functools.cached_property
    def waits_for(self) -> np.ndarray:
        """For each coast, the planned burn whose delay postpones its end, or else -1."""
        burn = self.stages.burn
        return np.where(burn < 0, np.append(burn[1:], max(burn.max(), 0)), -1)

    def step(self, rows: slice, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each ship's deviation from the reference after each of these stages, and its clearance.

        `z` has its control and then its deviation, for each stage and then each ship.
        """
        index = np.repeat(np.arange(len(self))[rows], z.shape[1])
        flat = z.reshape(index.size, -1)
        stages = self.stages.take(index).steered_by(flat[:, :CONTROL])
        starts = self.states[index] + flat[:, CONTROL:]
        ends, clearances = self.flyer.step(starts, stages, self.floors)
        own = self.limited[index]
        clearances[own] = self.limits.margins(
            starts[own], ends[own], index[own] == len(self) - 1, self.seen[index[own]]
        )
        deviation = ends + self.jumps[index] - self.states[index + 1]
        return deviation.reshape(*z.shape[:2], STATE), clearances.reshape(z.shape[:2])


def scales_of(world: World, epoch: float, x: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each state: km from the dominant body, a timescale, and that body's velocity.

    The dominant body turns the path faster. The timescale is the seconds to move or turn a radian.
    """
    moon = np.hstack(world.moon.states(epoch + x[:, CLOCK]))
    pulls = world.gm_earth / norm(x[:, R]) ** 3, world.gm_moon / norm(x[:, R] - moon[:, R]) ** 3
    lunar = world.structure.moon & (pulls[1] > pulls[0])
    body = moon * lunar[:, None]
    radius = norm(x[:, R] - body[:, R])
    speed = norm(x[:, V] - body[:, V])
    rate = np.maximum(np.sqrt(np.where(lunar, pulls[1], pulls[0])), speed / radius)
    return radius, 1 / rate, body[:, V]


def reference_of(
    flyer: Flyer, leg: Leg, floors: Floors, limits: FlightLimits, fine: bool, stops: Sequence[float]
) -> ReferenceTrajectory:
    """The leg, which starts at the flyer's epoch. A stage begins at each node and each of `stops`.

    If it is `fine`, each coast is many short stages.
    """
    layout = _StageLayout(flyer, leg, floors, fine, stops)
    burns = Schedule.of(leg.burns)
    rows = [1 if burn.times is None else len(burn.times) - 1 for burn in leg.burns]
    numbers = np.repeat(np.arange(len(rows)), rows)
    before = 0
    for row, number in enumerate(numbers.tolist()):
        if burns.dt[row] <= 0:
            continue
        if number != before or burns.t0[row] - flyer.epoch - layout.now > _INSTANT:
            layout.coast(burns.t0[row] - flyer.epoch)
        layout.burn(burns, row, number)
        before = number
    layout.coast(leg.end - flyer.epoch)
    stages = Stages._make(map(np.array, zip(*layout.stages, strict=True)))
    return ReferenceTrajectory(
        flyer, stages, np.array(layout.states), np.array(layout.jumps), floors, limits
    )


class _StageLayout:
    """The stages of a reference trajectory, which grow as its leg is flown."""

    def __init__(
        self, flyer: Flyer, leg: Leg, floors: Floors, fine: bool, stops: Sequence[float]
    ) -> None:
        self.flyer = flyer
        self.floors = floors
        self.fine = fine
        self.fewest = 1 if leg.steered else _FEWEST
        self.nodes = list(leg.nodes)[::-1]
        self.stops = np.sort([*stops, *(node.t for node in leg.nodes), np.inf]) - flyer.epoch
        self.stages = list[Stages]()
        self.jumps = list[np.ndarray]()
        self.states = [np.r_[leg.start.r, leg.start.v, leg.start.mass, 0.0, 0.0]]

    @property
    def now(self) -> float:
        return float(self.states[-1][CLOCK])

    def coast(self, until: float) -> None:
        began = self.now
        first = len(self.stages)
        until = max(until, began)
        while len(self.stages) == first or self.now < until:
            x = self.states[-1][None]
            end = self._next(until)
            if self.fine:
                seconds = _ANGLE * scales_of(self.flyer.world, self.flyer.epoch, x)[1][0]
                if len(self.stages) - first >= _MANY:
                    seconds = max(seconds, min((until - began) / _COARSE, 0.5 * (until - self.now)))
                seconds = max(min(seconds, (until - began) / self.fewest), 60.0)
                end = self.now + seconds if end - self.now > 1.3 * seconds else end
            self._add(Stages.coasts(end - self.now), self.flyer.coast(x, end, self.floors).x[0])
            self.states[-1][CLOCK] = end

    def burn(self, burns: Schedule, row: int, number: int) -> None:
        dropped = self.flyer.ship.booster if number == 0 else None
        began = self.now
        left = float(burns.dt[row])
        swing = np.zeros(3) if burns.swing is None else burns.swing[row]
        while left > 0:
            x = self.states[-1]
            end = self._next(self.now + left)
            seconds = left if end == self.now + left else end - self.now
            middle = burns.direction[row] + swing * (self.now - began + 0.5 * seconds)
            booster = dropped.full_mass - dropped.mass_flow * self.now if dropped else 0.0
            firing = self.flyer.firing(x, booster)
            dv = firing.dv_of(seconds * firing.mass_flow / firing.mass)
            frame = burns.frame[row], burns.lunar[row]
            stage = Stages(
                dv * middle / norm(middle),
                swing * seconds / norm(middle),
                *frame,
                0.0,
                number,
                booster,
            )
            self._add(stage, self.flyer.burn(x[None], stage, self.floors).x[0])
            left -= seconds

    def _next(self, until: float) -> float:
        stop = self.stops[np.searchsorted(self.stops, self.now + _INSTANT)]
        return float(stop) if stop < until - _INSTANT else until

    def _add(self, stage: Stages, end: np.ndarray) -> None:
        state = end.copy()
        while self.nodes and self.nodes[-1].t - self.flyer.epoch < end[CLOCK] + _INSTANT:
            node = self.nodes.pop()
            late = end[CLOCK] - (node.t - self.flyer.epoch)
            state[Y] = np.append(node.r + late * node.v, node.v)
        self.stages.append(stage)
        self.states.append(state)
        self.jumps.append(state - end)
