"""An origin or a target, as the planner sees it: where it is at any time."""

import abc
import functools
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ftjax.core.constants import EARTH_OBLATENESS, MOON_DISTANCE, MOON_SPHERE, RADIUS
from ftjax.core.records import DEFAULT_SHIP, State
from ftjax.core.types import Scalar
from ftjax.core.vectors import norm
from ftjax.flight.sampling import coast_through
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.ends import Boundary, Coasting, OnPath, on_path
from ftjax.places.path import J2Terms, Path, elements_through, ellipse_path, without_short_period
from ftjax.places.station import Station
from ftjax.runtime.devices import to_host
from ftjax.twobody.conics import eccentricity, period

States: TypeAlias = tuple[np.ndarray, np.ndarray]
Choice: TypeAlias = Any

ROUGH, EXACT = 1e-10, 2e-14  # rtol of a craft's coast, for screening and for docking


class Phase(NamedTuple):
    """A relaxed phase: `offset` seconds ahead at a burn `at` a time, with a `scale` of seconds."""

    at: float
    offset: float
    scale: float


class Endpoint(abc.ABC):
    """A place in a model. `body` is what it orbits: None for L1, which orbits neither.

    `period` (s), `radius` (the semi-major axis, km) and `eccentricity` describe that orbit. On
    an open one the period is infinite and the radius is the distance. It exists over its `span`.
    A place on a three-body orbit has no `body` either, and goes round in a `cycle` of seconds.

    If it is `open`, the planner has a choice to make, which is an array that only the site reads.
    With a `free_phase`, it can be at any point of its orbit at any time. A `passive` target is met
    with no burn.
    """

    body: str | None
    period: float
    radius: float
    eccentricity: float
    span: tuple[float, float] = -np.inf, np.inf
    cycle: float | None = None
    open = free_phase = passive = False

    def __init__(self, place: Any, model: Model, world: World) -> None:
        self.place, self.model, self.world = place, model, world

    @abc.abstractmethod
    def states(self, t: np.ndarray, about: str = "earth") -> States:
        """km and km/s from the body `about`, at times of any shape. NaN after an impact."""

    def mean_states(self, t: np.ndarray, about: str) -> States:
        """`states` less J2's short-period terms, which a search on conics would take for real."""
        r, v = self.states(t, about)
        if about == "earth" and self.model.j2:
            return without_short_period(np, self.gm(about), r, v, EARTH_OBLATENESS)
        return r, v

    @abc.abstractmethod
    def state(self, t: Scalar) -> States:
        """km and km/s from the Earth at one time, as exactly as docking needs."""

    @abc.abstractmethod
    def orbit(self, t: Scalar) -> Path:
        """The path that stands for it near `t`, while its phase is relaxed."""

    @abc.abstractmethod
    def exact_end(self, t: Scalar) -> Boundary:
        """This place for the solver, which will want it near `t`."""

    def end(self, t: Scalar, choice: Choice = None, phase: Phase | None = None) -> Boundary:
        """`exact_end`, or the one whose `phase` is relaxed. Its unknowns start from `choice`."""
        if phase is None:
            return self.exact_end(t)
        return OnPath(self.orbit(t), np.True_, Unknown(phase.at + phase.offset, phase.scale))

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        """The choice and the phase offset that suit a route's end, at `r` and `v` from `body`."""
        return None, offset

    def found(self, end: Boundary, t: float, at: float, choice: Choice) -> tuple[Choice, float]:
        """The same, where the solver left an `end` whose burn is at `t`: `at` from its epoch."""
        return choice, float(end.clock.value - at) if isinstance(end, OnPath) else np.nan

    def chosen(self, choice: Choice) -> "Endpoint":
        """The place with nothing left to choose."""
        return self

    def choice_of(self, place: Any) -> Choice:
        """The choice for which `chosen` gives this `place`."""
        return None

    def reached(self, t: float, r: np.ndarray, v: np.ndarray) -> "Endpoint":
        """What a ship rides once it has arrived in this state."""
        return self

    def gap(self, t: float, r: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The km and the km/s, on a last axis, by which ships at `r` and `v` miss it."""
        there = self.state(t)
        return np.stack([norm(r - there[0]), norm(v - there[1])], -1)

    def exact_states(self, t: np.ndarray) -> States:
        """`state` at a vector of times, each the same whatever others are asked with it."""
        r, v = np.stack([self.state(each) for each in t], axis=1)
        return r, v

    def gm(self, body: str | None) -> float:
        """km³/s² of the Moon, or else of the Earth."""
        return float(self.model.gm_moon if body == "moon" else self.model.gm_earth)

    @functools.cached_property
    def lowest(self) -> float:
        """The least km above its `body` at which a ship may leave or meet it."""
        return np.inf

    def visits(self, body: str) -> bool:
        """Whether conics about `body` may describe a route to or from here."""
        loose = self.model.moon and self.radius * (1 + self.eccentricity) > 0.6 * MOON_DISTANCE
        return self.body == body or (self.body != "moon" and (loose or self.period == np.inf))

    def revolution(self, t: Scalar, choice: Choice = None) -> float:
        """Seconds after which a relaxed `end` at `t` has the same phase again."""
        return float(2 * np.pi / self.orbit(t).mean_rate)

    def moon(self, t: np.ndarray) -> States:
        """The Moon's km and km/s from the Earth."""
        return self.world.moon.states(t)


class StationEndpoint(Endpoint):
    """A `place` that keeps to the path of a `station`."""

    def __init__(self, place: Any, model: Model, world: World, station: Station) -> None:
        super().__init__(place, model, world)
        self.path = path = station.path(model)
        self.body = getattr(station, "body", None)
        self.period = float(2 * np.pi / path.mean_rate) if path.a else np.inf
        self.radius = float(path.a or path.moon_share * MOON_DISTANCE)
        self.eccentricity, self._end = float(path.e), on_path(path)

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        r, v = self.path.local_state(t, xp=np)
        if share := self.path.moon_share - (about == "moon"):
            moon_r, moon_v = self.moon(t)
            return r + share * moon_r, v + share * moon_v
        return r, v

    def mean_states(self, t: np.ndarray, about: str) -> States:
        return self.path.mean_state(t) if about == self.body else self.states(t, about)

    def state(self, t: Scalar) -> States:
        return self.states(np.asarray(t))

    def exact_states(self, t: np.ndarray) -> States:
        return self.states(t)

    def orbit(self, t: Scalar) -> Path:
        return self.path

    def exact_end(self, t: Scalar) -> Boundary:
        return self._end

    @functools.cached_property
    def lowest(self) -> float:
        return float(self.path.lowest) - RADIUS[self.body] if self.body else np.inf


class CraftEndpoint(Endpoint):
    """A `place` that is where a `craft` coasts in the model."""

    def __init__(self, place: Any, model: Model, world: World, craft: State) -> None:
        super().__init__(place, model, world)
        t, r, v = to_host((craft.t, craft.r, craft.v))
        mass = DEFAULT_SHIP.full_mass if craft.mass is None else np.float64(craft.mass)
        self._start = np.float64(t), r, v, mass
        moon_r, moon_v = self.moon(t)
        lunar_period = period(self.gm("moon"), r - moon_r, v - moon_v)
        near_moon = model.moon and norm(r - moon_r) < MOON_SPHERE
        longest = 2 * np.pi * np.sqrt((0.4 * MOON_SPHERE) ** 3 / (self.gm("moon") + 1e-300))
        self.body = "moon" if near_moon and lunar_period < longest else "earth"
        if self.body == "moon":
            r, v = r - moon_r, v - moon_v
        self._from_its_body = t, r, v
        gm, passing = self.gm(self.body), near_moon and self.body == "earth"
        self.period = np.inf if passing else float(period(gm, r, v))
        axis = np.cbrt(gm * (self.period / (2 * np.pi)) ** 2)
        self.radius = float(axis if axis < MOON_DISTANCE else norm(r))
        self.eccentricity = float(eccentricity(gm, r, v))
        self._exact = functools.cache(lambda t: self._coast(np.array([t]), EXACT))

    def _coast(self, times: np.ndarray, rtol: float) -> States:
        return coast_through(self.world, self._start, times, rtol)

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        times, places = np.unique(t, return_inverse=True)
        r, v = self._coast(times, ROUGH)
        if about == "moon":
            moon_r, moon_v = self.moon(times)
            r, v = r - moon_r, v - moon_v
        return r[places].reshape(*np.shape(t), 3), v[places].reshape(*np.shape(t), 3)

    def state(self, t: Scalar) -> States:
        r, v = self._exact(float(t))
        return r[0], v[0]

    def orbit(self, t: Scalar) -> Path:
        r, v = self.state(t)
        if self.body == "moon":
            r, v = np.subtract((r, v), self.moon(np.asarray(t)))
        return path_through(self.model, self.body or "earth", t, r, v)

    @functools.cached_property
    def lowest(self) -> float:
        """Its periapsis; or if that is underground or it has none, where it was given."""
        body, (t, r, v) = self.body or "earth", self._from_its_body
        periapsis = path_through(self.model, body, t, r, v).lowest - RADIUS[body]
        return float(periapsis if periapsis > 0 else norm(r) - RADIUS[body])

    def exact_end(self, t: Scalar) -> Boundary:
        return Coasting(np.float64(t), *self.state(t))


def path_through(model: Model, body: str, t: Scalar, r: np.ndarray, v: np.ndarray) -> Path:
    """The ellipse through this state from `body`. Under J2 it is the mean one, which drifts."""
    lunar = body == "moon"
    gm, oblateness = model.gm_moon if lunar else model.gm_earth, EARTH_OBLATENESS * model.j2
    j2 = J2Terms(*np.full(2, 0.0 if lunar else oblateness))
    with np.errstate(invalid="ignore"):
        elements = elements_through(np, gm, r, v, j2.short_period)
        return ellipse_path(np, gm, elements, np.float64(t), None, j2, lunar)
