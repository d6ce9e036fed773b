"""A craft that coasts in the model from one state. Users give it as that `State`."""

import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import EARTH_SPHERE, MOON_DISTANCE, MOON_SPHERE, RADIUS
from ftjax.core.inputs import as_number, is_traced
from ftjax.core.records import DEFAULT_SHIP, State
from ftjax.core.schema import Number, Open, Size, Triple, checked, fields_of, within
from ftjax.core.status import Status
from ftjax.core.time import Date, as_time
from ftjax.core.types import Scalar
from ftjax.core.vectors import norm
from ftjax.flight.propagate import propagate
from ftjax.flight.sampling import CRAFT_SOLVER, coast_through
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import DEFAULT_MODEL, SURFACE, Model
from ftjax.forces.world import World
from ftjax.places.boundary import Boundary, Coasting
from ftjax.places.endpoint import EXACT, ROUGH, Choice, Endpoint, States, path_through
from ftjax.places.place import Outline, Place, Reader, many_places
from ftjax.places.station import require_covered
from ftjax.runtime.devices import to_host
from ftjax.twobody.conics import eccentricity, period

# Past these, a craft was given in metres.
_FASTEST = 100.0  # km/s
_FARTHEST = 4 * EARTH_SPHERE
_PATH_RTOL = 1e-13
_KNOT_LAPS, _MOST_KNOTS = 2.0, 20_000


class StateEntry(Open):
    t: Number
    r: Triple
    v: Triple
    mass: Size | None = None


class CoastingCraft(Place):
    """The craft that coasts through the state `given`."""

    file_key: ClassVar[str] = "state"

    given: State

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        if not is_traced(self):
            require_in_space("State", self.given, model, World.of(model))
        duration = as_time(t) - self.given.t
        flight = propagate(self.given, duration, model=model, rtol=EXACT, solver=CRAFT_SOLVER)
        return State(t, jnp.where(flight.ok, flight.final.r, jnp.nan), flight.final.v)

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        require_in_space("State", self.given, model, world)
        return CraftEndpoint(self.given, model, world, self.given)

    def outline(self) -> Outline:
        return Outline(craft=self.given)

    @property
    def label(self) -> str:
        return "a coasting craft"

    @property
    def craft(self) -> State:
        return self.given

    def require_one(self, name: str) -> None:
        if {np.shape(leaf) for leaf in jax.tree.leaves(self)} - {()} != {(3,)}:
            raise many_places(name)

    def require_valid(self, name: str) -> None:
        for field, unit in (("t", "s"), ("r", "km"), ("v", "km/s")):
            as_number(f"{name}.{field}", getattr(self.given, field), unit)
        if self.given.mass is not None:
            as_number(f"{name}.mass", self.given.mass, "kg", least="positive")

    def to_file(self, times: np.ndarray) -> Any:
        return {"state": state_document(self.given)}

    @classmethod
    def from_file(cls, key: str, document: dict[str, Any], read: Reader) -> State:
        entry = checked(document["state"], StateEntry, f"{key}.state")
        with within(f"{key}.state"):
            return State(entry.t, entry.r, entry.v, entry.mass)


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
        gm = self.gm(self.body)
        passing = near_moon and self.body == "earth"
        self.period = np.inf if passing else float(period(gm, r, v))
        axis = np.cbrt(gm * (self.period / (2 * np.pi)) ** 2)
        self.radius = float(axis if axis < MOON_DISTANCE else norm(r))
        self.eccentricity = float(eccentricity(gm, r, v))
        self._knots = {sense: [np.concatenate(self._start[1:3])] for sense in (1, -1)}
        self._exact = functools.cache(lambda t: self._coast(np.array([t]), EXACT))

    def _coast(self, times: np.ndarray, rtol: float) -> States:
        return coast_through(self.world, self._start, times, rtol)

    def _rough(self, times: np.ndarray) -> States:
        """A search asks for a few times again and again, so those are flown from the nearest
        knot."""
        t, *_, mass = self._start
        spacing = _KNOT_LAPS * self.period
        knots = np.trunc((times - t) / spacing)
        if not 0 < times.size < np.abs(knots).max(initial=0) < _MOST_KNOTS:
            return self._coast(times, ROUGH)
        for sense, known in self._knots.items():
            ahead = np.arange(len(known), (sense * knots).max() + 1)
            if ahead.size:
                start = t + sense * (len(known) - 1) * spacing, known[-1][:3], known[-1][3:], mass
                known += list(
                    np.hstack(coast_through(self.world, start, t + sense * ahead * spacing, ROUGH))
                )
        r, v = np.hsplit(np.array([self._knots[1 if k > 0 else -1][int(abs(k))] for k in knots]), 2)
        begin = t + knots * spacing
        coasts = Propagation(
            begin, r, v, mass, times - begin, NO_BURNS, DEFAULT_SHIP, SURFACE, ROUGH
        )
        end = fly_all(CRAFT_SOLVER, self.world, coasts)
        return np.where((end.status == Status.OK)[:, None], end.r, np.nan), end.v

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        times, places = np.unique(t, return_inverse=True)
        r, v = self._rough(times)
        if about == "moon":
            moon_r, moon_v = self.moon(times)
            r, v = r - moon_r, v - moon_v
        return r[places].reshape(*np.shape(t), 3), v[places].reshape(*np.shape(t), 3)

    def state(self, t: Scalar) -> States:
        r, v = self._exact(float(t))
        return r[0], v[0]

    def path_states(self, t: np.ndarray) -> States:
        return self._coast(t, _PATH_RTOL)

    def boundary(self, t: float, choice: Choice) -> Boundary:
        return Coasting(np.float64(t), *self.state(t))

    @functools.cached_property
    def lowest(self) -> float:
        """Its periapsis; or if that is underground or it has none, where it was given."""
        body = self.body or "earth"
        t, r, v = self._from_its_body
        periapsis = path_through(self.model, body, t, r, v).lowest - RADIUS[body]
        return float(periapsis if periapsis > 0 else norm(r) - RADIUS[body])


def state_document(state: State) -> dict[str, Any]:
    """Its fields for a file, less a mass of None."""
    return fields_of(state, "t", "r", "v", *["mass"] * (state.mass is not None))


def require_in_space(kind: str, states: Any, model: Model, world: World) -> None:
    """Refuse concrete `states` that are in metres, inside a body or outside the ephemeris."""
    t, r = np.asarray(states.t), np.asarray(states.r)
    require_covered(world.moon, t)
    if (speed := norm(np.asarray(states.v)).max()) > _FASTEST or norm(r).max() > _FARTHEST:
        raise ValueError(
            f"The {kind} is {norm(r).max():,.0f} km from the Earth, at "
            f"{speed:,.6g} km/s. Give km and km/s from the Earth, not metres."
        )
    for body in ("earth", "moon")[: 1 + model.moon]:
        distance = norm(r - (body == "moon") * world.moon.states(t)[0]).min()
        if distance < RADIUS[body]:
            raise ValueError(
                f"The {kind}'s r is {distance:.0f} km from the centre, inside the "
                f"{body.title()} (radius {RADIUS[body]} km). Give an Earth-centred position in km."
            )
