"""Station-kept places, which follow a closed-form path."""

import abc
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import (
    DAY,
    L1_GAMMA,
    MOON_DISTANCE,
    RADIUS,
)
from ftjax.core.inputs import (
    as_choice,
    as_number,
    as_record,
    is_traced,
)
from ftjax.core.records import State
from ftjax.core.time import Date, as_time, to_iso, to_seconds
from ftjax.core.types import Rows, Scalar
from ftjax.ephemeris.sources import load_table
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.numerics.packing import stacked
from ftjax.places.boundary import Boundary, OnPath, on_path
from ftjax.places.endpoint import Choice, Endpoint, RelaxedPhase, States
from ftjax.places.path import Path
from ftjax.places.place import Outline, Place

EPOCH = to_seconds("2026-10-01")  # of the named stations

_SKY = "moon", "sun"


class Station(Place):
    """A place that is kept on a closed-form path, whatever the forces."""

    @property
    def centre(self) -> str | None:
        """The body that it orbits."""
        return getattr(self, "body", None)

    @abc.abstractmethod
    def path(self, model: Model) -> Path:
        """The path that it follows in `model`."""

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """Where it is at `t`, which may be an array of times."""
        as_record("model", model, Model)
        t = as_time(t)
        path = self.path(model)
        moon = load_table(model.ephemeris, "moon")
        if not is_traced((t, path.moon_share)):
            as_number("t", t, "s")
            if path.moon_share:
                require_covered(moon, t)
        return _state(path, moon, t)

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return StationEndpoint(self, model, world)

    def outline(self) -> Outline:
        return Outline(path=self.path(DEFAULT_MODEL))

    @property
    def label(self) -> str:
        return f"the {type(self).__name__} station"

    def is_station(self, model: Model) -> bool:
        return not self.free_elements

    def boundary(self, planned: Boundary, model: Model, t: Scalar) -> Boundary:
        return on_path(self.path(model))


class StationEndpoint(Endpoint):
    """A `station` on its path."""

    station_kept = True

    def __init__(self, station: Station, model: Model, world: World) -> None:
        super().__init__(station, model, world)
        self.path = path = station.path(model)
        self.body = station.centre
        self.period = float(2 * np.pi / path.mean_rate) if path.a else np.inf
        self.radius = float(path.a or path.moon_share * MOON_DISTANCE)
        self.eccentricity = float(path.e)

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        r, v = self.path.local_state(t, xp=np)
        if share := self.path.moon_share - (about == "moon"):
            moon_r, moon_v = self.moon(t)
            return r + share * moon_r, v + share * moon_v
        return r, v

    def mean_states(self, t: np.ndarray, about: str) -> States:
        return self.path.mean_state(t) if about == self.body else self.states(t, about)

    def exact_states(self, t: np.ndarray) -> States:
        return self.states(t)

    def orbit(self, t: Scalar) -> Path:
        return self.path

    def boundary(self, t: float, choice: Choice) -> Boundary:
        return on_path(self.path)

    def boundaries(self, t: Rows, choices: Rows, phases: RelaxedPhase | None) -> Boundary:
        if self.open:
            return super().boundaries(t, choices, phases)
        if phases is None:
            return self._shared
        clock = Unknown(phases.at + phases.offset, phases.scale)
        return OnPath(self._shared.path, np.ones(1, bool), clock)

    @functools.cached_property
    def _shared(self) -> OnPath:
        return stacked([on_path(self.path)])

    @functools.cached_property
    def lowest(self) -> float:
        return float(self.path.lowest) - RADIUS[self.body] if self.body else np.inf


class L1(Station):
    """The Earth–Moon L1 point: a fixed share of the Moon's position and velocity."""

    def path(self, model: Model) -> Path:
        return Path._make(np.zeros(len(Path._fields)))._replace(moon_share=np.float64(1 - L1_GAMMA))

    def catalogue_row(self, model: Model) -> tuple[str, ...]:
        return "Earth-Moon line", "-", "-", "-"


def require_covered(table: EphemerisTable, t: Scalar) -> None:
    """Refuse a concrete time that the ephemeris does not reach."""
    first, last = np.asarray(table.span)
    outside = np.extract((t < first) | (t > last), t)
    if outside.size:
        # Whole days, so that any time on a date that is named will do.
        raise ValueError(
            f"The date {to_iso(outside[0])[:16]} is outside the ephemeris. "
            f"Give one from {to_iso(first + DAY)[:10]} to {to_iso(last - DAY)[:10]}."
        )


@jax.jit
def _state(path: Path, moon: EphemerisTable, t: Scalar) -> State:
    def one(t: Scalar, *fields: Scalar) -> Any:
        return Path(*fields).state(moon, t)

    signature = ",".join(["()"] * (1 + len(path))) + "->(3),(3)"
    return State(t, *jnp.vectorize(one, signature=signature)(*jnp.broadcast_arrays(t, *path)))


def body_state(body: str, t: Date, model: Model = DEFAULT_MODEL) -> State:
    """Where "moon" or "sun" is from the Earth at `t`, which may be an array, in `model`."""
    table = load_table(as_record("model", model, Model).ephemeris, as_choice("body", body, _SKY))
    if not is_traced(t := as_time(t)):
        require_covered(table, as_number("t", t, "s"))
        return State(t, *table.states(t))
    with jax.numpy_rank_promotion("allow"):
        return State(t, *(jnp.moveaxis(vector, 0, -1) for vector in table.state(t)))
