"""`Escape`: a target that is a hyperbola away from the Earth."""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import EARTH_RADIUS, EARTH_SPHERE
from ftjax.core.inputs import as_number, as_vector, is_traced
from ftjax.core.records import State
from ftjax.core.schema import Open, Strict, Triple
from ftjax.core.time import Date
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, rotate, unit
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.boundary import Boundary, Visit
from ftjax.places.endpoint import Choice, Endpoint
from ftjax.places.place import Outline, Place, many_places
from ftjax.places.terminal import TerminalEndpoint
from ftjax.twobody.conics import asymptote, on_hyperbola

_FASTEST = 100.0  # km/s, past which it was given in metres
_SCALES = np.array([0.5, 0.2, 0.5])


class EscapeEntry(Open):
    excess_velocity: Triple


class EscapeTable(Strict):
    excess_velocity_km_s: Triple


class Escape(Place):
    """The outgoing `excess_velocity` (km/s, J2000) of the two-body hyperbola about the Earth that
    the ship is on at its last cut-off. Where on which hyperbola is the planner's to choose."""

    file_key: ClassVar[str] = "escape"
    file_schema: ClassVar[Any] = EscapeEntry
    table_schema: ClassVar[Any] = EscapeTable
    terminal: ClassVar[bool] = True

    excess_velocity: Vector

    def __init__(self, excess_velocity: Vector) -> None:
        vector = as_vector("excess_velocity", excess_velocity, "km/s")
        self.excess_velocity = as_number("excess_velocity", vector, "km/s")
        if not is_traced(vector) and not np.all((norm(vector) > 1e-3) & (norm(vector) < _FASTEST)):
            raise ValueError(
                f"excess_velocity is {vector} km/s. Give km/s, of a length from 0.001 to "
                f"{_FASTEST:g}."
            )

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """It has none until a plan reaches it."""
        raise ValueError("An Escape leaves a choice of path, so it has no state. Use ftjax.plan.")

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return EscapeEndpoint(self, model, world)

    def outline(self) -> Outline:
        return Outline(excess=float(norm(self.excess_velocity)))

    @property
    def label(self) -> str:
        x, y, z = unit(self.excess_velocity)
        toward = (
            f"RA {np.degrees(np.arctan2(y, x)) % 360:.1f}°, Dec {np.degrees(np.arcsin(z)):z.1f}°"
        )
        return f"escape at a C3 of {norm(self.excess_velocity) ** 2:.4g}, toward {toward}"

    def require_one(self, name: str) -> None:
        if self.excess_velocity.shape != (3,):
            raise many_places(name)

    @property
    def unknowns(self) -> str:
        return "an Escape"

    def boundary(self, planned: Any, model: Model, t: Scalar) -> Boundary:
        return dataclasses.replace(planned, excess=self.excess_velocity, gm=model.gm_earth)

    @classmethod
    def from_table(cls, table: Any) -> "Escape":
        return cls(table.excess_velocity_km_s)


class OnHyperbola(Boundary):
    """On a hyperbola of this `excess` velocity, about a body of that `gm`.

    `freedom` is the radians by which its plane is turned about the asymptote from having that
    `pole`, the logarithm of its periapsis in Earth radii, and its true anomaly at the centroid of
    the last burn.
    """

    excess: Vector
    gm: Scalar
    pole: Vector
    freedom: Unknown

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        r, v = self.state_at(jnp, 0.0)
        return at, *self.state_at(jnp, (at - centroid) * norm(cross(r, v)) / dot(r, r))

    def state_at(self, xp: Any, further: Scalar) -> tuple[Vector, Vector]:
        """km and km/s, so many radians `further` on."""
        turn, height, anomaly = self.freedom.value
        away = unit(self.excess)
        pole = rotate(unit(self.pole - dot(self.pole, away) * away), away, turn)
        periapsis = EARTH_RADIUS * xp.exp(height)
        return on_hyperbola(self.gm, self.excess, pole, periapsis, anomaly + further)

    def slack(self, visit: Visit) -> Rows:
        """A ship that is still falling must clear the floor after the flight has ended."""
        _, height, anomaly = self.freedom.value
        return jnp.maximum(height - jnp.log1p(visit.floors.earth / EARTH_RADIUS), anomaly)[None]


class EscapeEndpoint(TerminalEndpoint):
    """An `escape`."""

    escapes = bounded = True
    radius = EARTH_SPHERE

    def boundary(self, t: float, choice: Choice) -> Boundary:
        (r, v), gm = np.split(choice, 2), self.gm("earth")
        excess, momentum = self.place.excess_velocity, cross(r, v)
        e = np.sqrt(1 + dot(excess, excess) * dot(momentum, momentum) / gm**2)
        periapsis = dot(momentum, momentum) / gm / (1 + e)
        to_go = np.arctan2(dot(cross(r, excess), unit(momentum)), dot(r, excess)) % (2 * np.pi)
        values = np.array([0.0, np.log(periapsis / EARTH_RADIUS), np.arccos(-1 / e) - to_go])
        return OnHyperbola(excess, np.float64(gm), unit(momentum), Unknown(values, _SCALES))

    def found(self, solved: Any, t: Scalar, at: Scalar, choice: Choice) -> tuple[Choice, Scalar]:
        return np.concatenate(solved.state_at(np, 0.0)), np.nan

    def errors(self, t: Scalar, r: np.ndarray, v: np.ndarray) -> np.ndarray:
        """No km, and the error in the excess velocity. On an ellipse, that velocity is zero."""
        error = asymptote(self.gm("earth"), r, v) - self.place.excess_velocity
        return np.concatenate([0 * error, error], -1)
