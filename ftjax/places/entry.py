"""An entry into the Earth's air: a target that is met with no burn."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import EARTH_RADIUS
from ftjax.core.inputs import as_number, is_traced
from ftjax.core.records import State
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import dot, norm, rtn_axes
from ftjax.ephemeris.table import Table
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.ends import Boundary
from ftjax.places.path import Path
from ftjax.places.sites import Choice, CraftEndpoint, Endpoint, Phase, States
from ftjax.twobody.spherical import spherical_state

_SCALES = np.array([0.3, 0.3, 0.5, 0.1])  # radians three times, and km/s
_HIGHEST = 50_000.0  # km


class Entry(eqx.Module):
    """An `altitude` (km) over the Earth's sphere, reached at an `angle` (radians) to the horizon.

    The angle is the inertial velocity's, and negative on the way down. The place, the heading and
    the speed are the planner's to choose.
    """

    altitude: Scalar
    angle: Scalar

    def __init__(self, altitude: Scalar, angle: Scalar) -> None:
        self.altitude = as_number("altitude", altitude, "km", least="zero")
        self.angle = as_number("angle", angle, "rad")
        if not is_traced(self.altitude) and np.any(self.altitude > _HIGHEST):
            raise ValueError(f"altitude is {self.altitude} km. Give km, not metres or feet.")
        if not is_traced(self.angle) and np.any((self.angle > 0) | (self.angle <= -np.pi / 2)):
            raise ValueError(
                f"angle is {self.angle} rad. Give radians from 0 down to -π/2: an entry descends."
            )


class AtEntry(Boundary):
    """The `entry`. `freedom` is the radians ahead of, aside from and askew to the `axes` (outward,
    transverse and normal), and then the speed."""

    entry: Entry
    axes: Rows
    freedom: Unknown

    def state(
        self, moon: Table, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        return at, *_state(jnp, self)


def _state(xp: Any, end: AtEntry) -> tuple[Vector, Vector]:
    *angles, speed = end.freedom.value
    radius = EARTH_RADIUS + end.entry.altitude
    return spherical_state(xp, end.axes, (*angles, end.entry.angle, radius, speed))


def at_entry(entry: Entry, choice: Choice) -> AtEntry:
    """The end whose unknowns start from the position and the velocity in `choice`."""
    return AtEntry(entry, rtn_axes(*choice), Unknown(np.array([0, 0, 0, norm(choice[1])]), _SCALES))


class EntrySite(Endpoint):
    """Its choice is the position and the velocity there. Until it is `reached`, it is nowhere."""

    open = passive = True

    def __init__(self, entry: Entry, model: Model, world: World) -> None:
        super().__init__(entry, model, world)
        self.body, self.radius = "earth", EARTH_RADIUS + float(entry.altitude)
        self.period, self.eccentricity = np.inf, 0.0
        self.lowest = float(entry.altitude)

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        nowhere = np.full((*np.shape(t), 3), np.nan)
        return nowhere, nowhere

    def state(self, t: Scalar) -> States:
        return self.states(t)

    def orbit(self, t: Scalar) -> Path:
        raise TypeError("An entry has no phase to relax.")

    def exact_end(self, t: Scalar) -> Boundary:
        raise TypeError("An entry has an end only for a choice.")

    def visits(self, body: str) -> bool:
        return False

    def end(self, t: Scalar, choice: Choice = None, phase: Phase | None = None) -> Boundary:
        return at_entry(self.place, choice)

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        return np.array([r, v]), np.nan

    def found(self, end: Boundary, t: float, at: float, choice: Choice) -> tuple[Choice, float]:
        assert isinstance(end, AtEntry)
        return np.array(_state(np, end)), np.nan

    def reached(self, t: float, r: np.ndarray, v: np.ndarray) -> Endpoint:
        return CraftEndpoint(self.place, self.model, self.world, State(t, r, v))

    def gap(self, t: float, r: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The error in altitude, and the speed times the error in angle."""
        angle = np.arcsin(dot(r, v) / (norm(r) * norm(v)))
        return np.abs(np.stack([norm(r) - self.radius, norm(v) * (angle - self.place.angle)], -1))
