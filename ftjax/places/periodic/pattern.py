"""A three-body orbit with a phase, and the nodes of the paths that follow it in a force model."""

import math
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE, SIDEREAL_MONTH, SYNODIC_MONTH
from ftjax.core.inputs import one_record
from ftjax.core.time import to_seconds
from ftjax.core.vectors import cross, dot, norm, rtn_axes
from ftjax.cr3bp.families import family
from ftjax.cr3bp.orbit import PeriodicOrbit
from ftjax.cr3bp.potential import origin
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.places.periodic.corrector import Corrector
from ftjax.places.station import EPOCH

UNIT_TIME = SIDEREAL_MONTH / (2 * math.pi)  # s

_PADDING = 30 * DAY  # solved past each end, where a coast is free to leave the orbit
_NODE_SPACING = 2.5 * DAY  # at most


class Pattern(NamedTuple):
    """The orbit of a `family` that has a `period` (s), and is at its `state` at the `epoch`."""

    name: str
    family: str
    period: float
    epoch: float


# The epoch is an apolune of NASA's reference orbit for Gateway.
NRHO = Pattern(
    "nrho", "L2 halo south", 2 * SYNODIC_MONTH / 9, float(to_seconds("2027-01-07T15:31"))
)
DRO = Pattern("dro", "DRO", SIDEREAL_MONTH / 2, float(EPOCH))


class PatchPoints:
    """A pattern's nodes in a model, numbered from its epoch and `spacing` seconds apart.

    A revolution has an odd number, so none is at a halo's perilune. The ephemeris reaches those
    that are `known`.
    """

    def __init__(self, pattern: Pattern, model: Model, orbit: PeriodicOrbit | None = None) -> None:
        self.pattern = pattern
        self.world = World.of(model)
        orbit = orbit or member(pattern.family, model, "period", pattern.period)
        count = max(math.ceil(pattern.period / _NODE_SPACING), 3) | 1
        self.spacing = pattern.period / count
        self._revolution = orbit.states(orbit.period * np.arange(count) / count) - origin(orbit.mu)
        first, last = (np.asarray(self.world.moon.span) - pattern.epoch) / self.spacing
        self.known = range(math.ceil(first), math.floor(last) + 1)

    def times(self, numbers: np.ndarray) -> np.ndarray:
        """`t` of these nodes."""
        return self.pattern.epoch + self.spacing * numbers

    def around(self, first: float, last: float) -> tuple[int, int]:
        """The numbers of the nodes just outside these times."""
        low, high = ((t - self.pattern.epoch) / self.spacing for t in (first, last))
        return math.floor(low), math.ceil(high)

    def padded(self, first: int, last: int) -> np.ndarray:
        """The numbers to solve for, so that the path is good over these."""
        more = math.ceil(_PADDING / self.spacing)
        return np.arange(max(first - more, self.known.start), min(last + more + 1, self.known.stop))

    def guess(self, numbers: np.ndarray) -> np.ndarray:
        """km and km/s from the Earth, by the Earth–Moon axes and distance of each instant."""
        moon_r, moon_v = self.world.moon.states(self.times(numbers))
        local = self._revolution[numbers % len(self._revolution)].reshape(-1, 2, 3)
        square = dot(moon_r, moon_r)[:, None]
        r, v = np.moveaxis(local @ rtn_axes(moon_r, moon_v), 1, 0) * norm(moon_r)[:, None]
        spin = cross(moon_r, moon_v) / square
        swell = dot(moon_r, moon_v)[:, None] / square
        return np.hstack([moon_r + r, moon_v + v / UNIT_TIME + cross(spin, r) + swell * r])

    def following(self, numbers: np.ndarray) -> Corrector:
        """The paths near the pattern."""
        free = np.tile(np.eye(6), (numbers.size, 1, 1))
        if self.pattern.family == "DRO" and 0 in numbers:
            # Nothing draws a stable orbit back to its phase, so it is held at the epoch.
            ahead = rtn_axes(*self.world.moon.states(self.pattern.epoch))[1]
            free[numbers == 0, :3, :3] -= np.outer(ahead, ahead)
        return self._near(numbers, self.guess(numbers), free)

    def joining(self, numbers: np.ndarray, one: np.ndarray, other: np.ndarray) -> Corrector:
        """The paths that start on `one` and end on the `other`."""
        free = np.pad(np.ones(numbers.size - 2), 1)[:, None, None] * np.eye(6)
        share = np.linspace(0.0, 1.0, numbers.size)[:, None]
        return self._near(numbers, (1 - share) * one + share * other, free)

    def _near(self, numbers: np.ndarray, guess: np.ndarray, free: np.ndarray) -> Corrector:
        timescale = self.pattern.period / (2 * math.pi)
        return Corrector(self.world, self.times(numbers), guess, free, timescale)


def with_a_moon(model: Model) -> Model:
    """`model`, if it is concrete and has a Moon that is lighter than its Earth."""
    model = one_record("model", model, Model, arrays=True)
    if not (model.moon and 0 < model.gm_moon <= model.gm_earth):
        raise ValueError("model has no Moon for this orbit to go round. Switch on the Moon.")
    return model


def member(name: str, model: Model, quantity: str, value: float) -> PeriodicOrbit:
    """The first orbit of a family with that "period" (s) or "amplitude" (km)."""
    orbits = family(name, model.gm_moon / (model.gm_earth + model.gm_moon))
    size, unit = (UNIT_TIME, "s") if quantity == "period" else (MOON_DISTANCE, "km")
    if not (found := orbits.where(**{quantity: value / size})):
        values = [size * getattr(orbit, quantity) for orbit in orbits]
        raise ValueError(
            f"{quantity} is {value:g} {unit}, and no {name} orbit has it. Give one from "
            f"{min(values):,.0f} to {max(values):,.0f} {unit}."
        )
    return found[0]
