"""`Endpoint`: an origin or a target in a model, as the planner sees it."""

import abc
import functools
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from ftjax.core.constants import EARTH_OBLATENESS, MOON_DISTANCE
from ftjax.core.types import Rows, Scalar
from ftjax.core.vectors import NORTH, norm
from ftjax.forces.model import Floors, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.numerics.packing import stacked
from ftjax.places.boundary import Boundary, OnPath
from ftjax.places.path import J2Terms, Path, elements_through, ellipse_path, without_short_period

States: TypeAlias = tuple[np.ndarray, np.ndarray]
Choice: TypeAlias = np.ndarray

ROUGH = 1e-10  # rtol of a craft's coast, for screening
EXACT = 2e-14  # and for docking
NO_CHOICE = np.zeros(0)


class RelaxedPhase(NamedTuple):
    """A station taken to be `offset` seconds ahead at a burn `at` a time, with a `scale` (s)."""

    at: Any
    offset: Any
    scale: Any


class Endpoint(abc.ABC):
    """A `place` in a model. `body` is what it orbits: None for L1, which orbits neither.

    `period` (s), `radius` (the semi-major axis, km) and `eccentricity` describe that orbit. On
    an open one the period is infinite and the radius is the distance. It exists over its `span`,
    but for its `gaps`. A three-body orbit has no `body`, and goes round in a `cycle` of seconds.

    If it leaves the planner a choice, that is a vector of `choice_size` that only the endpoint
    reads. With a `free_phase`, it can be at any point of its orbit at any time. A `terminal` target
    has no states of its own: the ship `enters` there with no burn, at its `flight_path_angle`, or
    `escapes`. An origin that `launches` is a parking orbit from a pad, and a `grounded` end is
    left or met by a steered burn. The families of routes see either as its `stand_in`. A hold point
    is `hold_distance` km from its `craft`. One that is `station_kept` follows a formula, and does
    not coast. One that is `bounded` has limits in its `Boundary.slack`.
    """

    body: str | None
    period: float
    radius: float
    eccentricity: float
    span: tuple[float, float] = -np.inf, np.inf
    gaps = np.zeros((0, 2))
    cycle: float | None = None
    choice_size = 0
    free_elements: tuple[str, ...] = ()
    free_phase = station_kept = bounded = False
    terminal = enters = escapes = launches = grounded = False
    flight_path_angle = hold_distance = 0.0
    north = NORTH  # the pole that a free node turns about

    def __init__(self, place: Any, model: Model, world: World) -> None:
        self.place, self.model, self.world = place, model, world

    @abc.abstractmethod
    def states(self, t: np.ndarray, about: str = "earth") -> States:
        """km and km/s from the body `about`, at times of any shape. NaN after an impact."""

    @abc.abstractmethod
    def boundary(self, t: float, choice: Choice) -> Boundary:
        """This place for the solver, which will want it near `t`, starting from a `choice`."""

    def state(self, t: Scalar) -> States:
        """km and km/s from the Earth at one time, as exactly as docking needs."""
        return self.states(np.asarray(t))

    def exact_states(self, t: np.ndarray) -> States:
        """`state` at a vector of times, each the same whatever others are asked with it."""
        r, v = np.stack([self.state(time) for time in t], axis=1)
        return r, v

    def path_states(self, t: np.ndarray) -> States:
        """`exact_states` at very many times in order, which need not match any others to the
        bit."""
        return self.exact_states(t)

    def mean_states(self, t: np.ndarray, about: str) -> States:
        """`states` less J2's short-period terms, which a search on conics would take for real."""
        return self.mean_of(*self.states(t, about), about)

    def mean_of(self, r: np.ndarray, v: np.ndarray, about: str) -> States:
        """The same for any states from the body `about`."""
        if about == "earth" and self.model.j2:
            return without_short_period(np, self.gm(about), r, v, EARTH_OBLATENESS)
        return r, v

    def facing(self, t: np.ndarray, line: Rows, pole: Rows, bend: Rows = 0.0) -> States:
        """Its states from its body, with any free elements chosen to suit an arc along `line`.

        Its plane holds that line if it can, and is else as near to having that `pole` as it can
        be. Its periapsis is `bend` radians past the line's far side.
        """
        return self.states(t, self.body or "earth")

    def orbit(self, t: Scalar) -> Path:
        """The ellipse that stands for it near `t`, while its phase is relaxed."""
        r, v = self.state(t)
        if self.body == "moon":
            r, v = np.subtract((r, v), self.moon(np.asarray(t)))
        return path_through(self.model, self.body or "earth", t, r, v)

    def relaxed(self, t: float, choice: Choice, phase: RelaxedPhase) -> Boundary:
        """`boundary` with its `phase` relaxed, so that a burn can slide across revolutions."""
        return OnPath(self.orbit(t), np.True_, Unknown(phase.at + phase.offset, phase.scale))

    def revolution(self, t: Scalar, choice: Choice) -> float:
        """Seconds after which a `relaxed` boundary at `t` has the same phase again."""
        return float(2 * np.pi / self.orbit(t).mean_rate)

    def coast_spans(self, exact: bool) -> np.ndarray:
        """The start and the stop of each span in which one `boundary` holds. None means always."""
        return np.zeros((0, 2))

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        """The choice and the phase offset that suit a route's end, at `r` and `v` from `body`."""
        return NO_CHOICE, offset

    def found(self, solved: Any, t: Scalar, at: Scalar, choice: Choice) -> tuple[Choice, Scalar]:
        """The same from a `solved` boundary, whose burn is at `t`: `at` from its epoch."""
        return choice, solved.clock.value - at if isinstance(solved, OnPath) else np.nan * at

    def chosen(self, choice: Choice) -> "Endpoint":
        """The place with nothing left to choose."""
        return self

    def choice_of(self, place: Any, r: np.ndarray, v: np.ndarray) -> Choice:
        """The choice of a plan that holds this `place`, and meets it at `r` and `v`."""
        return NO_CHOICE

    def settled(self, t: float, like: "Endpoint | None" = None) -> "Endpoint":
        """The place with its choice made at `t`: as its hints have it, or `like` another."""
        if not self.open or self.terminal:
            return self
        r, v = (like or self).states(np.asarray(t), self.body or "earth")
        return self.chosen(self.choose(t, r, v, np.nan)[0])

    def reached(self, t: float, r: np.ndarray, v: np.ndarray) -> "Endpoint":
        """What a ship rides once it has arrived in this state."""
        return self

    def gap(self, t: Scalar, r: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The km and the km/s, on a last axis, by which ships at `r` and `v` miss it at `t`."""
        errors = self.errors(t, r, v)
        return norm(errors.reshape(*errors.shape[:-1], 2, 3))

    def errors(self, t: Scalar, r: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The same as three km and three km/s, which have signs."""
        own_r, own_v = self.exact_states(t) if np.ndim(t) else self.state(t)
        return np.concatenate([r - own_r, v - own_v], -1)

    def lit(self, first: float, last: float) -> np.ndarray:
        """Rows of the start and the end of each span in which the light lets a ship arrive."""
        return np.array([[first, last]])

    def stand_in(self, floors: Floors) -> "Endpoint":
        """An orbit with its plane left free, from which this place is a known step."""
        return self

    def boundaries(self, t: Rows, choices: Rows, phases: RelaxedPhase | None) -> Boundary:
        """`boundary`, or with `phases` `relaxed`, for many candidates: a row for each."""
        if phases is None:
            return stacked(list(map(self.boundary, t, choices)))
        return stacked(list(map(self.relaxed, t, choices, map(RelaxedPhase, *phases))))

    def choices(self, t: Rows, r: Rows, v: Rows, offsets: Rows) -> tuple[Rows, Rows]:
        """`choose`, for many candidates."""
        if not self.open:
            return np.zeros((len(t), 0)), offsets
        return stacked(list(map(self.choose, t, r, v, offsets)))

    def all_found(self, solved: Boundary, t: Rows, at: Rows, choices: Rows) -> tuple[Rows, Rows]:
        """`found`, for many candidates."""
        if not self.open:
            return self.found(solved, t, at, choices)
        leaves, structure = jax.tree.flatten(solved)
        rows = (jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True))
        return stacked(list(map(self.found, rows, t, at, choices)))

    @property
    def open(self) -> bool:
        """Whether the planner has a choice to make."""
        return self.choice_size > 0

    @property
    def free_plane(self) -> bool:
        """Whether the planner may turn its node."""
        return "raan" in self.free_elements

    @property
    def free_size(self) -> bool:
        """Whether the planner may change its size or its shape."""
        return "a" in self.free_elements or "e" in self.free_elements

    @property
    def craft(self) -> "Endpoint":
        """What a hold point stands beside. Any other is its own."""
        return self

    @functools.cached_property
    def lowest(self) -> float:
        """The least km above its `body` at which a ship may leave or meet it."""
        return np.inf

    def visits(self, body: str) -> bool:
        """Whether conics about `body` may describe a route to or from here."""
        loose = self.model.moon and self.radius * (1 + self.eccentricity) > 0.6 * MOON_DISTANCE
        return self.body == body or (self.body != "moon" and (loose or self.period == np.inf))

    def gm(self, body: str | None) -> float:
        """km³/s² of the Moon, or else of the Earth."""
        return float(self.model.gm_moon if body == "moon" else self.model.gm_earth)

    def moon(self, t: np.ndarray) -> States:
        """The Moon's km and km/s from the Earth."""
        return self.world.moon.states(t)


def path_through(model: Model, body: str, t: Scalar, r: np.ndarray, v: np.ndarray) -> Path:
    """The ellipse through this state from `body`. Under J2 it is the mean one, which drifts."""
    lunar = body == "moon"
    gm = model.gm_moon if lunar else model.gm_earth
    j2 = J2Terms(*np.full(2, 0.0 if lunar else EARTH_OBLATENESS * model.j2))
    with np.errstate(invalid="ignore"):
        elements = elements_through(np, gm, r, v, j2.short_period)
        return ellipse_path(np, gm, elements, np.float64(t), None, j2, lunar)
