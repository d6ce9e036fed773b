"""A hold point: a place that is kept at a fixed offset from another."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import MOON_SPHERE
from ftjax.core.inputs import as_number, as_vector, is_traced
from ftjax.core.records import State
from ftjax.core.schema import Open, Triple, checked, fields_of, within
from ftjax.core.time import Date, as_time
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, from_rtn_frame, norm, rtn_axes
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.places.boundary import Boundary, Coasting
from ftjax.places.catalogue import STATIONS, station
from ftjax.places.endpoint import Choice, Endpoint, RelaxedPhase, States
from ftjax.places.given import (
    AnyPlace,
    as_place,
    described,
    endpoint_of,
    id_of,
    name_of,
    one_place,
    place_of,
)
from ftjax.places.launch import Launch
from ftjax.places.path import Path
from ftjax.places.periodic.station import SavedStation
from ftjax.places.place import Outline, Place, Reader, many_places
from ftjax.twobody.kepler import kepler

_FARTHEST = 0.1 * MOON_SPHERE  # km


class OffsetEntry(Open):
    place: str | dict[str, Any]
    rtn: Triple


class Offset(Place):
    """The point that is `rtn` km from a `place`: outward, transverse and normal to its orbit.

    It turns with those axes, so a ship there sees the place stand still. That may be a station or
    its id, an `Orbit`, a `State` or a `Track`. On a three-body orbit the axes are about the Moon.
    """

    file_key: ClassVar[str] = "offset"

    place: Any
    rtn: Vector

    def __init__(self, place: Any, rtn: Vector) -> None:
        named = isinstance(place, str) and not isinstance(place, SavedStation)
        self.place = station(place) if named else place
        base = place_of(self.place) if isinstance(self.place, AnyPlace) else None
        unfit = base is None or base.terminal or base.grounded or base.free_elements
        if unfit or isinstance(base, Launch | Offset):
            raise ValueError(
                f"place is {place!r:.80}. Give one of {', '.join(STATIONS)}, an Orbit with no free "
                "element, a slot, a State or a Track."
            )
        self.rtn = as_number("rtn", as_vector("rtn", rtn, "km"), "km")
        if not is_traced(self.rtn) and np.abs(self.rtn).max() > _FARTHEST:
            raise ValueError(f"rtn is {self.rtn} km. Give km, and at most {_FARTHEST:,.0f}.")

    @property
    def _base(self) -> Place:
        return place_of(self.place)

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """Where it is at one time `t`."""
        base = self._base.state(t, model)
        own = jnp.stack([base.r, base.v])
        moon = jnp.stack(World.of(model).moon.state(as_time(t)))
        lunar = model.moon & (norm(base.r - moon[0]) < 2 * MOON_SPHERE)  # which holds the DRO
        return State(t, *own + hold_point_shift(self.rtn, *jnp.where(lunar, own - moon, own)))

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return OffsetEndpoint(self, endpoint_of(self.place, model, world, near))

    def outline(self) -> Outline:
        return self._base.outline()

    @property
    def label(self) -> str:
        return f"a point {norm(self.rtn):.4g} km from {name_of(id_of(self.place))}"

    def require_one(self, name: str) -> None:
        one_place(f"{name}.place", self.place)
        if self.rtn.shape != (3,):
            raise many_places(name)

    def require_valid(self, name: str) -> None:
        as_place(f"{name}.place", self.place)

    @property
    def unknowns(self) -> str:
        return "an Offset"

    def boundary(self, planned: Any, model: Model, t: Scalar) -> Boundary:
        gm = model.gm_moon if planned.lunar else model.gm_earth
        return Beside(self._base.boundary(planned.base, model, t), self.rtn, planned.lunar, gm)

    def traceable(self, model: Model, first: float, last: float) -> Place:
        return Offset(self._base.traceable(model, first, last), self.rtn)

    def least_altitudes(self, model: Model) -> dict[str, Scalar]:
        return self._base.least_altitudes(model)

    def for_file(self, model: Model, times: np.ndarray) -> Place:
        return Offset(self._base.for_file(model, times), self.rtn)

    def to_file(self, times: np.ndarray) -> Any:
        return {"offset": {"place": described(self._base, times), **fields_of(self, "rtn")}}

    @classmethod
    def from_file(cls, key: str, document: dict[str, Any], read: Reader) -> "Offset":
        entry = checked(document["offset"], OffsetEntry, f"{key}.offset")
        base = read(f"{key}.offset.place", entry.place)
        with within(f"{key}.offset"):
            return cls(base, entry.rtn)


class Beside(Boundary):
    """The point `rtn` km from a `base`, about a body of that `gm`: the Moon if `lunar`."""

    base: Boundary
    rtn: Vector
    lunar: Flag
    gm: Scalar

    @property
    def coasts(self) -> bool:  # type: ignore[override]
        return self.base.coasts

    @property
    def craft(self) -> Boundary:
        return self.base

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        t, r, v = self.base.state(moon, epoch, at, centroid)
        centre = (jnp.where(self.lunar, vector, 0.0) for vector in moon.state(epoch, t))
        own = jnp.stack([r, v]) - jnp.stack(list(centre))
        if not isinstance(self.base, Coasting):
            shift = hold_point_shift(self.rtn, *own)
        else:
            # A hold point does not coast. This craft does, and is on it when the ship is.
            there = jnp.stack(kepler(self.gm, own[0], own[1], at - t))
            hold = there + hold_point_shift(self.rtn, *there)
            shift = jnp.stack(kepler(self.gm, hold[0], hold[1], t - at)) - own
        return t, r + shift[0], v + shift[1]


def hold_point_shift(rtn: Vector, r: Vector, v: Vector) -> Vector:
    """A hold point's km and km/s from a craft, which is at `r` and `v` from its body."""
    offset = from_rtn_frame(rtn, r, v)
    return jnp.stack([offset, cross(cross(r, v), offset) / dot(r, r)])


class OffsetEndpoint(Endpoint):
    """A hold point beside the endpoint `base`."""

    def __init__(self, offset: Offset, base: Endpoint) -> None:
        super().__init__(offset, base.model, base.world)
        self._base = base
        self._rtn = np.asarray(offset.rtn)
        for name in ("body", "period", "radius", "eccentricity", "span", "cycle", "choice_size"):
            setattr(self, name, getattr(base, name))
        self.hold_distance = float(norm(self._rtn))
        self.lowest = base.lowest + float(self._rtn[0])
        self._centre = "moon" if base.cycle else base.body

    @property
    def craft(self) -> Endpoint:
        return self._base

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        return self._beside(t, *self._base.states(t, about), about)

    def state(self, t: Scalar) -> States:
        return self._beside(t, *self._base.state(t))

    def exact_states(self, t: np.ndarray) -> States:
        return self._beside(t, *self._base.exact_states(t))

    def path_states(self, t: np.ndarray) -> States:
        return self._beside(t, *self._base.path_states(t))

    def orbit(self, t: Scalar) -> Path:
        return self._base.orbit(t)

    def boundary(self, t: float, choice: Choice) -> Boundary:
        return self._offset_from(self._base.boundary(t, choice))

    def relaxed(self, t: float, choice: Choice, phase: RelaxedPhase) -> Boundary:
        return self._offset_from(self._base.relaxed(t, choice, phase))

    def coast_spans(self, exact: bool) -> np.ndarray:
        return self._base.coast_spans(exact)

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        return self._base.choose(t, r, v, offset)

    def found(self, solved: Any, t: Scalar, at: Scalar, choice: Choice) -> tuple[Choice, Scalar]:
        return self._base.found(solved.base, t, at, choice)

    def chosen(self, choice: Choice) -> Endpoint:
        if not self.open:
            return self
        base = self._base.chosen(choice)
        return OffsetEndpoint(Offset(base.place, self._rtn), base)

    def choice_of(self, place: Offset, r: np.ndarray, v: np.ndarray) -> Choice:
        return self._base.choice_of(place.place, r, v)

    def _offset_from(self, base: Boundary) -> Boundary:
        lunar = np.bool_(self._centre == "moon")
        return Beside(base, self._rtn, lunar, np.float64(self.gm(self._centre)))

    def _beside(self, t: Scalar, r: np.ndarray, v: np.ndarray, about: str = "earth") -> States:
        own_r, own_v = r, v
        if share := (about == "moon") - (self._centre == "moon"):
            own_r, own_v = np.array([r, v]) + share * np.array(self.moon(np.asarray(t)))
        offset = self._rtn @ rtn_axes(own_r, own_v)
        spin = cross(own_r, own_v) / dot(own_r, own_r)[..., None]
        return r + offset, v + cross(spin, offset)
