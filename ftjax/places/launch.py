"""`Launch`: an origin that is a parking orbit, reached from a pad."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import EARTH_OBLATENESS, EARTH_RADIUS, HOUR
from ftjax.core.inputs import angle_range, angle_within, arrays_for, as_number, is_traced
from ftjax.core.records import State
from ftjax.core.schema import Latitude, Longitude, Number, Open, Size, Strict, fields_of
from ftjax.core.time import Date
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import NORTH, cross, dot, rotate, unit
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import DEFAULT_MODEL, Floors, Model
from ftjax.forces.world import World
from ftjax.frames.axes import Turning, body_axes
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.boundary import Boundary, Visit
from ftjax.places.endpoint import Choice, Endpoint
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.path import J2Terms, ellipse_path
from ftjax.places.place import Place, many_places
from ftjax.places.site import Site, on_the_earth
from ftjax.places.station import EPOCH, StationEndpoint

_MOST_REVOLUTIONS = 16
_LONGEST_ASCENT = HOUR
_MARGIN = 0.02  # seconds by which the solver aims inside a limit
_TURN = 800.0  # seconds: a large change in the lift-off, which is a radian of the orbit
_STEP, _STEPS = 5.0, 8600  # seconds, and how many of them, to either side of a lift-off
_MOON_REACH = np.radians(30.0)  # an inclination that holds the Moon at any declination


class LaunchEntry(Open):
    site: dict[str, Any]
    altitude: Number
    azimuth: list[Number]
    ascent: Number
    downrange: Number
    revolutions: Number


class LaunchTable(Strict):
    pad_latitude_deg: Latitude
    pad_longitude_deg: Longitude
    parking_altitude_km: Size
    azimuth_deg: list[Longitude]
    ascent_s: Size | None = None
    downrange_deg: Longitude | None = None
    revolutions: Size | None = None


class LiftOff(NamedTuple):
    """The time `t` of a lift-off, and its `azimuth` in radians, clockwise from north."""

    t: float
    azimuth: float


class Launch(Place):
    """A circular parking orbit at an `altitude` (km), whose plane holds the pad at lift-off.

    The planner chooses the lift-off, within `max_wait`, and the azimuth. The ascent is the
    launcher's, and is not flown.

    Args:
        site: The pad, on the Earth.
        azimuth: The least and the greatest heading of that plane at the pad, in radians clockwise
            from north. They may be equal.
        ascent: Seconds from the lift-off until the ship is in orbit.
        downrange: The radians from the pad that it has then gone.
        revolutions: The most that it may coast before its first burn.
    """

    file_key: ClassVar[str] = "launch"
    file_schema: ClassVar[Any] = LaunchEntry
    table_schema: ClassVar[Any] = LaunchTable

    site: Site
    altitude: Scalar
    azimuth: Rows
    ascent: Scalar
    downrange: Scalar
    revolutions: Scalar

    def __init__(
        self,
        site: Site,
        altitude: Scalar,
        *,
        azimuth: Any,
        ascent: Scalar = 710.0,
        downrange: Scalar = 0.47,
        revolutions: Scalar = 3,
    ) -> None:
        self.site = on_the_earth("site", site)
        self.altitude = as_number("altitude", altitude, "km", least="positive")
        self.azimuth = angle_range("azimuth", azimuth, 2 * np.pi)
        self.ascent = as_number("ascent", ascent, "s", least="zero")
        self.downrange = angle_within("downrange", downrange, np.pi)
        self.revolutions = as_number("revolutions", revolutions, least="positive")
        most = {"altitude": 10_000.0, "ascent": _LONGEST_ASCENT, "revolutions": _MOST_REVOLUTIONS}
        for name, limit in most.items():
            if not is_traced(value := getattr(self, name)) and np.any(value > limit):
                raise ValueError(f"{name} is {value}. Give at most {limit:,g}, in km, s or turns.")

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """It has none until a plan lifts off."""
        raise ValueError("A Launch leaves a choice of orbit, so it has no state. Use ftjax.plan.")

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return LaunchEndpoint(self, model, world)

    def in_orbit(self) -> tuple[Orbit, float]:
        """The parking orbit with its node free, at the allowed inclination nearest the Moon's
        reach."""
        cosines = unit(self.normals(self.azimuths(181)))[:, 2]
        i = np.arccos(cosines[np.abs(np.abs(cosines) - np.cos(_MOON_REACH)).argmin()])
        return Orbit(EARTH_RADIUS + self.altitude, i=i, epoch=EPOCH, free=("raan", "nu")), 0.0

    def azimuths(self, count: int) -> np.ndarray:
        """So many, evenly through its range, or the only one."""
        return np.unique(np.linspace(self.azimuth[0], self.azimuth[1], count))

    def normals(self, azimuth: Rows) -> Rows:
        """The poles of the planes at each `azimuth`, in the Earth's own axes."""
        return _normal(unit(self.site.position), NORTH, azimuth)

    def lift_off_to(self, orbit: Any) -> LiftOff:
        """That which leads to a parking `orbit`."""
        t = float(orbit.epoch - self.ascent)
        normal = np.sin(orbit.i) * np.array([np.sin(orbit.raan), -np.cos(orbit.raan), 0.0])
        return LiftOff(
            t, self.azimuth_of(body_axes("earth", t) @ (normal + np.cos(orbit.i) * NORTH))
        )

    def window(self, lift_off: LiftOff, line: np.ndarray) -> tuple[float, float]:
        """The span round a lift-off in which an allowed azimuth gives a plane that holds the
        `line`, as its own does."""
        seconds = _STEP * np.arange(-_STEPS, _STEPS + 1)
        pad = Turning.near(lift_off.t, self.site.position)
        up = pad.after(seconds)
        own = _normal(up[_STEPS], pad.pole, np.float64(lift_off.azimuth))
        normals = cross(up, line - own * (own @ line))
        normals *= np.sign(normals[_STEPS] @ own)
        north, east = (dot(_normal(up, pad.pole, np.float64(a)), normals) for a in (0, np.pi / 2))
        turn = np.angle((north + 1j * east) * np.exp(-1j * self.azimuth.mean()))
        run = np.cumsum((np.abs(turn) > 0.5 * np.ptp(self.azimuth)) & (seconds != 0))
        span = seconds[(run == run[_STEPS]) & ((np.diff(run, prepend=0) == 0) | (seconds == 0))]
        return lift_off.t + span[0], lift_off.t + span[-1]

    def azimuth_of(self, normal: np.ndarray) -> float:
        """That of a plane with this pole in the Earth's own axes, in the turn nearest its range."""
        north, east = self.normals(np.array([0.0, np.pi / 2])) @ normal
        middle = self.azimuth.mean()
        return float(middle + np.angle((north + 1j * east) * np.exp(-1j * middle)))

    @property
    def label(self) -> str:
        return f"a launch from {self.site.label}"

    @property
    def unsettled(self) -> bool:
        return True

    @property
    def unknowns(self) -> str:
        return "a Launch"

    def require_one(self, name: str) -> None:
        if any(map(np.ndim, (self.altitude, self.ascent, self.downrange, self.revolutions))):
            raise many_places(name)

    def boundary(self, planned: Any, model: Model, t: Scalar) -> Boundary:
        azimuth = planned.azimuth
        if not azimuth.scale:
            azimuth = azimuth._replace(value=self.azimuth[0])
        pad = planned.pad._replace(fixed=unit(self.site.position))
        return _from_pad(self, model, pad, planned.lift_off, azimuth)

    def least_altitudes(self, model: Model) -> dict[str, Scalar]:
        return {"earth": self.altitude}

    def to_file(self, times: np.ndarray) -> Any:
        names = "altitude", "azimuth", "ascent", "downrange", "revolutions"
        return {"launch": self.site.to_file(times) | fields_of(self, *names)}

    @classmethod
    def from_table(cls, table: Any) -> "Launch":
        pad = Site(*np.radians([table.pad_latitude_deg, table.pad_longitude_deg]))
        downrange = table.downrange_deg and np.radians(table.downrange_deg)
        more = {"ascent": table.ascent_s, "downrange": downrange, "revolutions": table.revolutions}
        given = {name: value for name, value in more.items() if value is not None}
        return cls(pad, table.parking_altitude_km, azimuth=np.radians(table.azimuth_deg), **given)


class FromPad(Boundary):
    """On the parking orbit of a `lift_off`, in seconds from the `pad`'s time, at an `azimuth`.

    The rest is as `Launch` has it, with its range of `azimuths`.
    """

    pad: Turning
    lift_off: Unknown
    azimuth: Unknown
    azimuths: Rows
    radius: Scalar
    ascent: Scalar
    downrange: Scalar
    revolutions: Scalar
    gm: Scalar
    j2: J2Terms

    def elements(self, xp: Any) -> tuple[Scalar, ...]:
        """Those of the orbit as the ship comes to it."""
        up = self.pad.after(self.lift_off.value)
        x, y, z = normal = _normal(up, self.pad.pole, self.azimuth.value)
        node = xp.stack([-y, x, 0 * z])
        latitude = xp.arctan2(dot(cross(node, up), normal), dot(node, up)) + self.downrange
        return self.radius, 0.0, xp.arctan2(xp.hypot(x, y), z), xp.arctan2(x, -y), 0.0, latitude

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        path = ellipse_path(jnp, self.gm, self.elements(jnp), 0.0, None, self.j2, False)
        return at, *path.local_state(self._coast(epoch, at))

    def slack(self, visit: Visit) -> Rows:
        coast = self._coast(visit.epoch, visit.at)
        longest = self.revolutions * 2 * np.pi * jnp.sqrt(self.radius**3 / self.gm)
        wait = (self.pad.t - visit.limits.earliest) + self.lift_off.value
        most = jnp.clip(visit.limits.latest - visit.limits.earliest, 3 * _MARGIN, 1e12)
        times = (jnp.stack([coast, longest - coast, wait, most - wait]) - _MARGIN) / _TURN
        turns = (self.azimuth.value - self.azimuths) * np.array([1.0, -1.0]) - 1e-9
        return jnp.concatenate([times, jnp.where(self.azimuth.scale > 0, turns, 1.0)])

    def _coast(self, epoch: Scalar, at: Scalar) -> Scalar:
        return (epoch - self.pad.t) + at - self.lift_off.value - self.ascent


def _from_pad(
    launch: Launch, model: Model, pad: Turning, lift_off: Unknown, azimuth: Unknown
) -> FromPad:
    oblateness = np.float64(EARTH_OBLATENESS * model.j2)
    j2 = J2Terms(oblateness, oblateness * model.mean_elements)
    ascent = EARTH_RADIUS + launch.altitude, launch.ascent, launch.downrange, launch.revolutions
    return FromPad(pad, lift_off, azimuth, launch.azimuth, *ascent, model.gm_earth, j2)


@jax.numpy_rank_promotion("allow")
def _normal(up: Vector, pole: Vector, azimuth: Scalar) -> Vector:
    xp = arrays_for((up, azimuth))
    east = unit(cross(pole, up))
    return xp.sin(azimuth)[..., None] * cross(up, east) - xp.cos(azimuth)[..., None] * east


class LaunchEndpoint(StationEndpoint):
    """Its choice is a time at which the Earth's axes are taken, the lift-off from that, and the
    azimuth. Until that is made, it is on the orbit that stands for it."""

    choice_size = 3
    launches = bounded = True

    def __init__(self, launch: Launch, model: Model, world: World) -> None:
        self._orbit = launch.in_orbit()[0]
        super().__init__(self._orbit, model, world)
        self.place = launch
        self.longest_coast = float(launch.revolutions) * self.period

    def stand_in(self, floors: Floors) -> Endpoint:
        return self._orbit.locate(self.model, self.world, 0.0)

    def boundary(self, t: float, choice: Choice) -> FromPad:
        launch = self.place
        pad = Turning.near(choice[0], launch.site.position)
        turn = np.float64(0.2 * (np.ptp(launch.azimuth) > 1e-8))
        unknowns = Unknown(choice[1], np.float64(_TURN)), Unknown(choice[2], turn)
        return _from_pad(launch, self.model, pad, *unknowns)

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        """Of the lift-offs that put the ship at `r` at the time `t`, that nearest to its plane."""
        launch, normal = self.place, unit(cross(r, v))
        pad = Turning.near(t, launch.site.position)
        rate = self.path.mean_rate + self.path.argp_rate
        coast = self.period * np.arange(-0.25, float(launch.revolutions) + 0.3, 0.5)
        for _ in range(4):
            up = rotate(pad.after(-coast - launch.ascent), NORTH, self.path.node_rate * coast)
            angle = np.arctan2(dot(cross(up, r), normal), dot(up, r)) - launch.downrange
            coast = coast + np.angle(np.exp(1j * (angle - rate * coast))) / rate
        outside = np.abs(coast - coast.clip(0.0, self.longest_coast)) / self.period
        best = (np.abs(dot(up, normal)) + 0.1 * outside).argmin()
        lift_off = t - coast[best] - launch.ascent
        normal = rotate(normal, NORTH, -self.path.node_rate * coast[best])
        azimuth = launch.azimuth_of(body_axes("earth", lift_off) @ normal)
        return np.array([lift_off, 0.0, np.clip(azimuth, *launch.azimuth)]), np.nan

    def found(self, solved: Any, t: Scalar, at: Scalar, choice: Choice) -> tuple[Choice, Scalar]:
        return np.array([choice[0], solved.lift_off.value, solved.azimuth.value]), np.nan

    def chosen(self, choice: Choice) -> Endpoint:
        a, e, i, raan, argp, nu = self.boundary(0.0, choice).elements(np)
        epoch = choice[0] + (choice[1] + self.place.ascent)
        orbit = Orbit(a, e, i, raan % (2 * np.pi), argp, nu % (2 * np.pi), epoch=epoch)
        return StationEndpoint(orbit, self.model, self.world)

    def choice_of(self, place: Any, r: np.ndarray, v: np.ndarray) -> Choice:
        t, azimuth = self.place.lift_off_to(place)
        return np.array([t, 0.0, np.clip(azimuth, *self.place.azimuth)])
