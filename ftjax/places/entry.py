"""An entry into the Earth's air: a target that is met with no burn."""

import dataclasses
from typing import Annotated, Any, ClassVar

import jax.numpy as jnp
import numpy as np
from msgspec import Meta

from ftjax.core.constants import EARTH_RADIUS
from ftjax.core.inputs import as_number, is_traced
from ftjax.core.records import State
from ftjax.core.schema import Number, Open, Size, Strict
from ftjax.core.time import Date
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import dot, norm, rtn_axes
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.boundary import Boundary
from ftjax.places.craft import CraftEndpoint
from ftjax.places.endpoint import Choice, Endpoint, States
from ftjax.places.place import Outline, Place
from ftjax.twobody.spherical import spherical_state

_SCALES = np.array([0.3, 0.3, 0.5, 0.1])  # radians three times, and km/s
_HIGHEST = 50_000.0  # km


class InterfaceEntry(Open):
    altitude: Number
    angle: Number


class EntryTable(Strict):
    entry_altitude_km: Size
    entry_angle_deg: Annotated[float, Meta(gt=-90, le=0, description="from 0 down to over -90")]


class Entry(Place):
    """An `altitude` (km) over the Earth's sphere, reached at an `angle` (radians) to the horizon.

    The angle is the inertial velocity's, and negative on the way down. The place, the heading and
    the speed are the planner's to choose.
    """

    file_key: ClassVar[str] = "entry"
    file_schema: ClassVar[Any] = InterfaceEntry
    table_schema: ClassVar[Any] = EntryTable
    passive: ClassVar[bool] = True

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

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """It has none until a plan reaches it."""
        raise ValueError("An Entry leaves a choice of place, so it has no state. Use ftjax.plan.")

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return EntryEndpoint(self, model, world)

    def outline(self) -> Outline:
        return Outline(interface=(EARTH_RADIUS + float(self.altitude), float(self.angle)))

    @property
    def label(self) -> str:
        return f"entry at {self.altitude:g} km and {np.degrees(self.angle):.3g}°"

    @property
    def unknowns(self) -> str:
        return "an Entry"

    def boundary(self, planned: Any, model: Model, t: Scalar) -> Boundary:
        return dataclasses.replace(planned, entry=self)

    def least_altitudes(self, model: Model) -> dict[str, Scalar]:
        return {"earth": self.altitude}

    @classmethod
    def from_table(cls, table: Any) -> "Entry":
        return cls(table.entry_altitude_km, np.radians(table.entry_angle_deg))


class AtEntry(Boundary):
    """The `entry`. `freedom` is the radians ahead of, aside from and askew to the `axes` (outward,
    transverse and normal), and then the speed."""

    entry: Entry
    axes: Rows
    freedom: Unknown

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        return at, *_state(jnp, self)


def _state(xp: Any, end: AtEntry) -> tuple[Vector, Vector]:
    *angles, speed = end.freedom.value
    radius = EARTH_RADIUS + end.entry.altitude
    return spherical_state(xp, end.axes, (*angles, end.entry.angle, radius, speed))


class EntryEndpoint(Endpoint):
    """Its choice is the position and the velocity there. It has no states of its own."""

    body, period, eccentricity = "earth", np.inf, 0.0
    choice_size = 6
    passive = True

    def __init__(self, entry: Entry, model: Model, world: World) -> None:
        super().__init__(entry, model, world)
        self.lowest = float(entry.altitude)
        self.radius = EARTH_RADIUS + self.lowest
        self.flight_path_angle = float(entry.angle)

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        nowhere = np.full((*np.shape(t), 3), np.nan)
        return nowhere, nowhere

    def visits(self, body: str) -> bool:
        return False

    def boundary(self, t: float, choice: Choice) -> Boundary:
        r, v = np.split(choice, 2)
        return AtEntry(self.place, rtn_axes(r, v), Unknown(np.array([0, 0, 0, norm(v)]), _SCALES))

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        return np.concatenate([r, v]), np.nan

    def choice_of(self, place: Any, r: np.ndarray, v: np.ndarray) -> Choice:
        return np.concatenate([r, v])

    def found(self, solved: Any, t: Scalar, at: Scalar, choice: Choice) -> tuple[Choice, Scalar]:
        return np.concatenate(_state(np, solved)), np.nan

    def reached(self, t: float, r: np.ndarray, v: np.ndarray) -> Endpoint:
        return CraftEndpoint(self.place, self.model, self.world, State(t, r, v))

    def gap(self, t: Scalar, r: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The error in altitude, and the speed times the error in angle."""
        steepness = np.arcsin(dot(r, v) / (norm(r) * norm(v))) - self.flight_path_angle
        return np.abs(np.stack([norm(r) - self.radius, norm(v) * steepness], -1))
