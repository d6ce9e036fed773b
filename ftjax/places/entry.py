"""An entry into the Earth's air: a target that is met with no burn."""

from typing import Annotated, Any, ClassVar

import jax.numpy as jnp
import numpy as np
from msgspec import Meta

from ftjax.core.constants import EARTH_RADIUS
from ftjax.core.inputs import as_number, is_traced
from ftjax.core.records import State
from ftjax.core.schema import Latitude, Longitude, Number, Open, Size, Strict, fields_of
from ftjax.core.time import Date
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, rotate, rtn_axes, unit
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.frames.axes import Turning, body_axes
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.boundary import Boundary
from ftjax.places.endpoint import Choice, Endpoint
from ftjax.places.place import Outline, Place
from ftjax.places.site import Site, on_the_earth
from ftjax.places.terminal import TerminalEndpoint
from ftjax.twobody.spherical import spherical_state

_SCALES = np.array([0.3, 0.3, 0.5, 0.1])  # radians three times, and km/s
_HIGHEST = 50_000.0  # km
_FARTHEST = 20_000.0  # km downrange


class InterfaceEntry(Open):
    altitude: Number
    angle: Number
    site: dict[str, Any] | None = None
    downrange: Number | None = None


class EntryTable(Strict):
    entry_altitude_km: Size
    entry_angle_deg: Annotated[float, Meta(gt=-90, le=0, description="from 0 down to over -90")]
    site_latitude_deg: Latitude | None = None
    site_longitude_deg: Longitude | None = None
    downrange_km: Size | None = None


class Entry(Place):
    """An `altitude` (km) over the Earth's sphere, reached at an `angle` (radians) to the horizon.

    The angle is the inertial velocity's, and negative on the way down. The place, the heading and
    the speed are the planner's to choose. With a `site` on the Earth, the entry's plane holds that
    site at the moment of entry, `downrange` km ahead over the sphere.
    """

    file_key: ClassVar[str] = "entry"
    file_schema: ClassVar[Any] = InterfaceEntry
    table_schema: ClassVar[Any] = EntryTable
    terminal: ClassVar[bool] = True

    altitude: Scalar
    angle: Scalar
    site: Site | None
    downrange: Scalar | None

    def __init__(
        self,
        altitude: Scalar,
        angle: Scalar,
        *,
        site: Site | None = None,
        downrange: Scalar | None = None,
    ) -> None:
        if (site is None) != (downrange is None):
            raise ValueError("site and downrange go together. Give both, or neither.")
        self.site = None if site is None else on_the_earth("site", site)
        self.downrange = (
            None if downrange is None else as_number("downrange", downrange, "km", least="zero")
        )
        if (
            self.downrange is not None
            and not is_traced(self.downrange)
            and np.any(self.downrange > _FARTHEST)
        ):
            raise ValueError(
                f"downrange is {self.downrange} km. Give km, and at most {_FARTHEST:,.0f}."
            )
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
        return f"entry at {self.altitude:g} km and {np.degrees(self.angle):.3g}°" + (
            f", toward {self.site.label}" if self.site else ""
        )

    @property
    def unknowns(self) -> str:
        return "an Entry" + " toward a site" * bool(self.site)

    def boundary(self, planned: Any, model: Model, t: Scalar) -> Boundary:
        site = planned.site._replace(fixed=unit(self.site.position)) if self.site else None
        return AtEntry(
            self.altitude, self.angle, planned.axes, planned.freedom, site, self.downrange
        )

    def least_altitudes(self, model: Model) -> dict[str, Scalar]:
        return {"earth": self.altitude}

    def to_file(self, times: np.ndarray) -> Any:
        toward = self.site.to_file(times) | fields_of(self, "downrange") if self.site else {}
        return {"entry": fields_of(self, "altitude", "angle") | toward}

    @classmethod
    def from_table(cls, table: Any) -> "Entry":
        where = table.site_latitude_deg, table.site_longitude_deg
        if where.count(None) == 1:
            raise ValueError("site_latitude_deg and site_longitude_deg go together. Give both.")
        site = None if None in where else Site(*np.radians(where))
        angle = np.radians(table.entry_angle_deg)
        return cls(table.entry_altitude_km, angle, site=site, downrange=table.downrange_km)


class AtEntry(Boundary):
    """An entry at this `altitude` and `angle`. `freedom` is the radians ahead of, aside from and
    askew to the `axes` (outward, transverse and normal), and then the speed.

    With a `site`, the axes are moved to be `downrange` km short of it, and are only turned askew.
    """

    altitude: Scalar
    angle: Scalar
    axes: Rows
    freedom: Unknown
    site: Turning | None
    downrange: Scalar | None

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        return at, *self.state_at(jnp, epoch, at)

    def state_at(self, xp: Any, epoch: Scalar, at: Scalar) -> tuple[Vector, Vector]:
        """km and km/s, in NumPy or in `jax.numpy`."""
        *angles, speed = self.freedom.value
        axes = self.axes
        if self.site is not None:
            there = self.site.after((epoch - self.site.t) + at)
            normal = rotate(unit(axes[2] - dot(axes[2], there) * there), there, angles[2])
            axes = there, cross(normal, there), normal
            angles = [-self.downrange / EARTH_RADIUS, 0.0, 0.0]  # type: ignore[operator]
        return spherical_state(xp, axes, (*angles, self.angle, EARTH_RADIUS + self.altitude, speed))


class EntryEndpoint(TerminalEndpoint):
    """An `entry`."""

    enters = True

    def __init__(self, entry: Entry, model: Model, world: World) -> None:
        super().__init__(entry, model, world)
        self.lowest = float(entry.altitude)
        self.radius = EARTH_RADIUS + self.lowest
        self.flight_path_angle = float(entry.angle)

    def boundary(self, t: float, choice: Choice) -> Boundary:
        entry, (r, v) = self.place, np.split(choice, 2)
        site = entry.site and Turning.near(t, entry.site.position)
        freedom = Unknown(np.array([0, 0, 0, norm(v)]), _SCALES * [not site, not site, 1, 1])
        return AtEntry(entry.altitude, entry.angle, rtn_axes(r, v), freedom, site, entry.downrange)

    def found(self, solved: Any, t: Scalar, at: Scalar, choice: Choice) -> tuple[Choice, Scalar]:
        return np.concatenate(solved.state_at(np, t, 0.0)), np.nan

    def errors(self, t: Scalar, r: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The km too high, short of any site and aside from it; and the speed times the error in
        angle."""
        errors = np.zeros((*r.shape[:-1], 6))
        errors[..., 0] = norm(r) - self.radius
        errors[..., 3] = norm(v) * (np.arcsin(dot(unit(r), unit(v))) - self.flight_path_angle)
        if (site := self.place.site) is not None:
            there = unit(site.position) @ body_axes("earth", np.nan_to_num(t))
            out, ahead, aside = np.moveaxis(dot(rtn_axes(r, v), there[..., None, :]), -1, 0)
            short = np.angle((out + 1j * ahead) * np.exp(-1j * self.place.downrange / EARTH_RADIUS))
            errors[..., 1:3] = EARTH_RADIUS * np.stack([short, np.arcsin(aside)], -1)
        return errors
