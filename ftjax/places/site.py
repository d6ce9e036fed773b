"""`Site`: a point on the ground of the Earth or the Moon."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, NamedTuple, TypeAlias

import equinox as eqx
import jax
import numpy as np
from msgspec import Meta

from ftjax.core.constants import BODIES, RADIUS
from ftjax.core.inputs import (
    angle_range,
    angle_within,
    arrays_for,
    as_choice,
    as_items,
    as_number,
    is_traced,
    printable,
)
from ftjax.core.records import State
from ftjax.core.schema import Number, Open, Strict, fields_of
from ftjax.core.time import Date
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import angle_between, dot, unit
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.frames.axes import map_axes
from ftjax.frames.fixed import from_fixed
from ftjax.frames.geodetic import from_geodetic
from ftjax.frames.sight import OTHER_BODY, sight_margin
from ftjax.places.body_fixed import BodyFixed
from ftjax.places.boundary import Boundary
from ftjax.places.endpoint import Choice, Endpoint, States
from ftjax.places.place import Place
from ftjax.places.station import body_state
from ftjax.runtime.idioms import once

MAP_FRAME = {"earth": "itrf", "moon": "moon_me"}
MAX_SITES = 1000

_ALTITUDES = -12.0, 100.0  # km: a site outside these was given in metres
_Latitude: TypeAlias = Annotated[float, Meta(ge=-90, le=90, description="from -90 to 90")]


class SiteEntry(Open):
    body: str
    latitude: Number
    longitude: Number
    altitude: Number
    mask: Number = 0.0
    name: str | None = None
    sun: list[Number] | None = None


class SiteTable(Strict):
    latitude_deg: _Latitude
    longitude_deg: Annotated[float, Meta(ge=-360, le=360, description="from -360 to 360")]
    altitude_km: Number = 0.0
    body: str = "earth"
    mask_deg: _Latitude = 0.0
    name: str | None = None
    sun_deg: list[_Latitude] | None = None


class Site(Place):
    """A point at a `latitude` and an east `longitude` (radians), `altitude` km up.

    On the Earth they are geodetic, on WGS 84. On the Moon they are in the mean-Earth axes of its
    maps, over its sphere. Its numbers may be traced.

    Args:
        mask: The elevation (radians) from which it sees a craft.
        name: What tables and reports call it.
        sun: The least and the greatest elevation of the Sun (radians) at which to land there.
    """

    file_key: ClassVar[str] = "site"
    file_schema: ClassVar[Any] = SiteEntry
    table_schema: ClassVar[Any] = SiteTable

    latitude: Scalar
    longitude: Scalar
    altitude: Scalar
    body: str = eqx.field(static=True)
    mask: Scalar
    name: str | None = eqx.field(static=True)
    sun: Rows | None

    def __init__(
        self,
        latitude: Scalar,
        longitude: Scalar,
        altitude: Scalar = 0.0,
        *,
        body: str = "earth",
        mask: Scalar = 0.0,
        name: str | None = None,
        sun: Any = None,
    ) -> None:
        self.latitude = angle_within("latitude", latitude, np.pi / 2)
        self.longitude = angle_within("longitude", longitude, 2 * np.pi)
        self.altitude = as_number("altitude", altitude, "km")
        self.body = as_choice("body", body, BODIES)
        self.mask = angle_within("mask", mask, np.pi / 2)
        self.name = name
        self.sun = None if sun is None else angle_range("sun", sun, np.pi / 2)
        if not isinstance(name, str | None):
            raise ValueError(f"name is {name!r:.80}. Give text, or None.")
        if not is_traced(self.altitude) and np.any(
            self.altitude != self.altitude.clip(*_ALTITUDES)
        ):
            raise ValueError(
                f"altitude is {self.altitude} km. Give km, not metres, from {_ALTITUDES[0]:g} to "
                f"{_ALTITUDES[1]:g}."
            )

    @property
    def position(self) -> Vector:
        """km from its body's centre, in the axes that turn with that body."""
        return from_geodetic(self.body, self.latitude, self.longitude, self.altitude)

    @property
    def up(self) -> Vector:
        """The normal to its horizon, in the same axes."""
        return unit(from_geodetic("moon", self.latitude, self.longitude, 0.0))

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """Where it is at `t`, which may be an array of times."""
        return BodyFixed(t, self.position, frame=MAP_FRAME[self.body]).to_state(model)

    @jax.numpy_rank_promotion("allow")
    def elevation(self, state: State, model: Model = DEFAULT_MODEL) -> Scalar:
        """Radians over its horizon of a craft in that `state`, with no refraction."""
        craft = BodyFixed.from_state(state, MAP_FRAME[self.body], model)
        return np.pi / 2 - angle_between(craft.r - self.position, self.up)

    def sun_elevation(self, t: Date, model: Model = DEFAULT_MODEL) -> Scalar:
        """The `elevation` of the Sun's centre at `t`."""
        return self.elevation(body_state("sun", t, model), model)

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return SiteEndpoint(self, model, world)

    @property
    def label(self) -> str:
        north = np.degrees(self.latitude)
        east = np.degrees(np.angle(np.exp(1j * self.longitude)))
        where = (
            f"{abs(north):.4g}° {'SN'[int(north >= 0)]}, {abs(east):.4g}° {'WE'[int(east >= 0)]}"
        )
        return printable(self.name or where + " on the Moon" * (self.body == "moon"))

    def catalogue_row(self, model: Model) -> tuple[str, ...]:
        return f"{self.body.title()}'s ground", f"{self.altitude:.1f}", "-", "-"

    def is_station(self, model: Model) -> bool:
        return True

    def require_one(self, name: str) -> None:
        if any(map(np.ndim, (self.latitude, self.longitude, self.altitude, self.mask))):
            raise ValueError(f"{name} holds many sites. Give one Site for each.")

    def to_file(self, times: np.ndarray) -> Any:
        optional = [name for name in ("name", "sun") if getattr(self, name) is not None]
        names = "body", "latitude", "longitude", "altitude", *["mask"] * bool(self.mask), *optional
        return {"site": fields_of(self, *names)}

    @classmethod
    def from_table(cls, table: Any) -> "Site":
        where = *np.radians([table.latitude_deg, table.longitude_deg]), table.altitude_km
        sun = None if table.sun_deg is None else np.radians(table.sun_deg)
        mask = np.radians(table.mask_deg)
        return cls(*where, body=table.body, mask=mask, name=table.name, sun=sun)


class SiteEndpoint(Endpoint):
    """A `site`, which turns with its body."""

    station_kept = True
    period, eccentricity = np.inf, 0.0

    def __init__(self, site: Site, model: Model, world: World) -> None:
        super().__init__(site, model, world)
        self.body = site.body
        self.lowest = float(site.altitude)
        self.radius = RADIUS[site.body] + self.lowest
        self._position = site.position

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        r, v = from_fixed(MAP_FRAME[self.place.body], t, self._position, np.zeros(3))
        if share := (self.body == "moon") - (about == "moon"):
            moon_r, moon_v = self.moon(t)
            return r + share * moon_r, v + share * moon_v
        return r, v

    def exact_states(self, t: np.ndarray) -> States:
        return self.states(t)

    def boundary(self, t: float, choice: Choice) -> Boundary:
        raise NotImplementedError


def as_sites(name: str, sites: Any, least: int = 1) -> tuple[Site, ...]:
    """One concrete `Site` or a list of them, as a tuple."""
    listed = as_items(name, sites, Site, "ftjax.Site records")
    if not least <= len(listed) <= MAX_SITES:
        raise ValueError(f"{name} has {len(listed):,} sites. Give from {least} to {MAX_SITES:,}.")
    for site in listed:
        site.require_one(name)
    if is_traced(listed):
        raise ValueError(f"{name} is traced. Use Site.elevation under jit and grad.")
    return listed


class Network(NamedTuple):
    """Sites as arrays, with a row for each: `Site.position`, `up` and `mask`.

    Unless all are on the Earth, each is flagged if it is `lunar`.
    """

    position: Rows
    up: Rows
    mask: Rows
    lunar: Rows | None

    @classmethod
    def of(cls, sites: Iterable[Site]) -> "Network":
        """That of these concrete `sites`."""
        rows = [(site.position, site.up, site.mask, site.body == "moon") for site in sites]
        position, up, mask, lunar = map(np.array, zip(*rows, strict=True))
        return cls(position, up, mask, lunar if lunar.any() else None)

    @jax.numpy_rank_promotion("allow")
    def margins(self, t: Rows, r: Rows, moon: Rows, has_moon: bool) -> Rows:
        """Each site's `sight_margin`, on a new last axis, for a craft at `r` and the `moon` there.

        It is traced. A model that does not have the Moon hides nothing behind it.
        """

        def from_the(body: str, centre: Rows, other: Rows) -> Rows:
            axes = once(map_axes(body, t))
            craft, far = (
                once(dot(axes, (x - centre)[..., None, :]))[..., None, :] for x in (r, other)
            )
            radius = RADIUS[OTHER_BODY[body]] * has_moon
            return sight_margin(craft - self.position, self.up, self.mask, radius, far - craft)

        margins = from_the("earth", 0.0, moon)
        if self.lunar is None:
            return margins
        return arrays_for(margins).where(self.lunar, from_the("moon", moon, 0 * moon), margins)
