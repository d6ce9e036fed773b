"""`Site`: a point on the ground of the Earth or the Moon."""

import dataclasses
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import BODIES, DAY, GM_MOON, MOON_FLOOR, MOON_RADIUS, RADIUS
from ftjax.core.inputs import (
    angle_range,
    angle_within,
    arrays_for,
    as_choice,
    as_items,
    as_number,
    as_record,
    is_traced,
    printable,
)
from ftjax.core.records import State
from ftjax.core.schema import Latitude, Longitude, Number, Open, Strict, fields_of
from ftjax.core.time import Date
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import angle_between, dot, unit
from ftjax.ephemeris.sources import load_table
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import DEFAULT_MODEL, Floors, Model
from ftjax.forces.world import World
from ftjax.frames.axes import map_axes
from ftjax.frames.fixed import from_fixed
from ftjax.frames.geodetic import from_geodetic
from ftjax.frames.sight import OTHER_BODY, sight_margin
from ftjax.numerics.roots import overlaps, positive_spans
from ftjax.places.body_fixed import BodyFixed
from ftjax.places.boundary import Boundary, Visit
from ftjax.places.endpoint import Choice, Endpoint, States
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.place import Place
from ftjax.places.station import EPOCH, body_state
from ftjax.runtime.idioms import once

MAP_FRAME = {"earth": "itrf", "moon": "moon_me"}
MAX_SITES = 1000
ON_THE_EARTH = "Leave it by ftjax.Launch(site, ...), or come down by ftjax.Entry(..., site=site)."

_HEADROOM = 0.5  # km
_SUN_MARGIN = 1e-6  # so that rounding never breaks the range
_ALTITUDES = -12.0, 100.0  # km: a site outside these was given in metres


class SiteEntry(Open):
    body: str
    latitude: Number
    longitude: Number
    altitude: Number
    mask: Number = 0.0
    name: str | None = None
    sun: list[Number] | None = None


class SiteTable(Strict):
    latitude_deg: Latitude
    longitude_deg: Longitude
    altitude_km: Number = 0.0
    body: str = "earth"
    mask_deg: Latitude = 0.0
    name: str | None = None
    sun_deg: list[Latitude] | None = None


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
    grounded: ClassVar[bool] = True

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

    def in_orbit(self) -> tuple[Place, float]:
        if self.body == "earth":
            raise ValueError(f"{self.label} is on the Earth. {ON_THE_EARTH}")
        orbit = _low_orbit(self, MOON_FLOOR)
        return orbit, float(np.sqrt(GM_MOON / orbit.a))

    @property
    def unknowns(self) -> str:
        return "a Site" + " with a range of sun" * (self.sun is not None)

    def boundary(self, planned: Any, model: Model, t: Scalar) -> Boundary:
        return dataclasses.replace(planned, position=self.position, sun=self.sun)

    def least_altitudes(self, model: Model) -> dict[str, Scalar]:
        return {self.body: self.altitude}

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


class OnTheMoon(Boundary):
    """At rest at a `position`, in the Moon's mean-Earth axes.

    A ship lands there with the Sun between the two elevations of any `sun`. That is `to_sun` from
    the Moon (km, and then km/s) at the time `t`, which is near.
    """

    position: Vector
    sun: Rows | None
    t: Scalar
    to_sun: Rows

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        r, v = jax.jvp(self._from_centre, (epoch + at,), (jnp.ones(()),))
        moon_r, moon_v = moon.state(epoch, at)
        return at, moon_r + r, moon_v + v

    def slack(self, visit: Visit) -> Rows:
        if self.sun is None or not visit.arrives:
            return jnp.zeros(0)
        t = visit.epoch + visit.at
        r = self._from_centre(t)
        sine = dot(unit(r), unit(self.to_sun[0] + (t - self.t) * self.to_sun[1] - r))
        return (sine - jnp.sin(self.sun)) * np.array([1.0, -1.0]) - _SUN_MARGIN

    @jax.numpy_rank_promotion("allow")
    def _from_centre(self, t: Scalar) -> Vector:
        return once(dot(once(map_axes("moon", t)).T, self.position))


class SiteEndpoint(Endpoint):
    """A `site`, which turns with its body."""

    station_kept = grounded = True
    period, eccentricity = np.inf, 0.0

    def __init__(self, site: Site, model: Model, world: World) -> None:
        super().__init__(site, model, world)
        self.body = site.body
        self.radius = RADIUS[site.body] + float(site.altitude)
        self.bounded = site.sun is not None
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
        sun = load_table(self.model.ephemeris, "sun").states(t)
        return OnTheMoon(
            self._position,
            self.place.sun,
            np.float64(t),
            np.subtract(sun, self.moon(np.asarray(t))),
        )

    def stand_in(self, floors: Floors) -> Endpoint:
        return _low_orbit(self.place, float(floors.moon)).locate(self.model, self.world, 0.0)

    def visits(self, body: str) -> bool:
        return False

    def lit(self, first: float, last: float) -> np.ndarray:
        """The start and the end of each span between these times in which a ship may land."""
        if self.place.sun is None or last <= first:
            return np.array([[first, last]])
        low, high = self.place.sun

        def margin(index: np.ndarray, t: np.ndarray) -> np.ndarray:
            elevation = self.place.sun_elevation(t, self.model)
            return np.where(index, high - elevation, elevation - low)

        t = np.linspace(first, last, 3 + int((last - first) / (0.5 * DAY)))
        sides = [lambda index, t, k=k: margin(index + k, t) for k in (0, 1)]
        both = overlaps(*(positive_spans(side, t, side(np.zeros((1, 1)), t)) for side in sides))
        return np.column_stack([both.start, both.end])


def _low_orbit(site: Site, floor: float) -> Orbit:
    """The circle in any plane that is just over the `floor` (km), and over the `site`."""
    radius = MOON_RADIUS + max(floor, float(site.altitude)) + _HEADROOM
    return Orbit(radius, i=1.0, epoch=EPOCH, body="moon", axes="equator", free=("i", "raan", "nu"))


def on_the_earth(name: str, site: Any) -> Site:
    """`site`, if it is one `Site` on the Earth."""
    as_record(name, site, Site).require_one(name)
    if site.body != "earth":
        raise ValueError(f"{name} is on the Moon. Give a Site on the Earth.")
    return site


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
