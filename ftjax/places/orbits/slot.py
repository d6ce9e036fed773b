"""A geostationary slot: a station that stays over one longitude."""

import functools
from typing import Any, ClassVar

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.inputs import arrays_for, as_number, as_record, is_traced
from ftjax.core.records import State
from ftjax.core.schema import Longitude, Number, Open, Strict
from ftjax.core.time import Date, as_time
from ftjax.core.types import Scalar
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.frames.axes import body_axes, equator_axes
from ftjax.frames.theories import SPIN
from ftjax.places.boundary import Boundary, OnPath, on_path
from ftjax.places.endpoint import Choice, Endpoint, RelaxedPhase
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.path import Path
from ftjax.places.station import EPOCH, Station, StationEndpoint

_STEP = DAY  # between the equators that a plan may take


class SlotEntry(Open):
    longitude: Number


class SlotTable(Strict):
    longitude_deg: Longitude


class GeoSlot(Station):
    """A station over the equator at an east `longitude` (radians), which turns with the Earth."""

    file_key: ClassVar[str] = "geo_slot"
    file_schema: ClassVar[Any] = SlotEntry
    table_schema: ClassVar[Any] = SlotTable

    longitude: Scalar

    def __init__(self, longitude: Scalar) -> None:
        self.longitude = as_number("longitude", longitude, "rad")
        if not is_traced(self.longitude) and np.any(np.abs(self.longitude) > 2 * np.pi):
            raise ValueError(f"longitude is {self.longitude} rad. Give radians, east of Greenwich.")

    @property
    def body(self) -> str:
        """What it orbits."""
        return "earth"

    def orbit(self, t: Date, model: Model = DEFAULT_MODEL) -> Orbit:
        """The circle that it is on at `t`. The equator leaves that by 4 km in a year."""
        t = as_time(t)
        radius = (model.gm_earth / SPIN["earth"] ** 2) ** (1 / 3)
        axes = equator_axes("earth", t)
        greenwich = body_axes("earth", t)[..., 0, :]
        x, y = ((axes[..., k, :] * greenwich).sum(-1) for k in (0, 1))
        nu = arrays_for(t).arctan2(y, x) + self.longitude
        return Orbit(radius, nu=nu, epoch=t, axes="equator", drifts=False)

    def path(self, model: Model) -> Path:
        return self.orbit(EPOCH, model).path(model)

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        as_record("model", model, Model)
        return self.orbit(t, model).state(t, model)

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        return SlotEndpoint(self, model, world, near)

    @property
    def label(self) -> str:
        east = np.degrees(np.angle(np.exp(1j * self.longitude)))
        return f"the slot at {abs(east):.4g}° {'W' if east < 0 else 'E'}"

    @property
    def unsettled(self) -> bool:
        return True

    def boundary(self, planned: Boundary, model: Model, t: Scalar) -> Boundary:
        near = planned.path.epoch if isinstance(planned, OnPath) else t
        return on_path(self.orbit(near if abs(near - t) < DAY else t, model).path(model))

    @classmethod
    def from_table(cls, table: Any) -> "GeoSlot":
        return cls(np.radians(table.longitude_deg))


def geo_slot(longitude: Scalar) -> GeoSlot:
    """The station that is geostationary over that east `longitude`, in radians."""
    return GeoSlot(longitude)


class SlotEndpoint(StationEndpoint):
    """A slot `near` a time. Its choice is the time at which the Earth's equator is taken."""

    choice_size = 1

    def __init__(self, slot: GeoSlot, model: Model, world: World, near: float) -> None:
        super().__init__(slot.orbit(near, model), model, world)
        self.place = slot
        self._on_equator_of = functools.cache(
            lambda t: StationEndpoint(slot.orbit(t, model), model, world)
        )

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        return np.array([_STEP * np.rint(t / _STEP)]), offset

    def boundary(self, t: float, choice: Choice) -> Boundary:
        return self.chosen(choice).boundary(t, choice)

    def relaxed(self, t: float, choice: Choice, phase: RelaxedPhase) -> Boundary:
        return self.chosen(choice).relaxed(t, choice, phase)

    def chosen(self, choice: Choice) -> Endpoint:
        return self._on_equator_of(float(choice[0]))

    def choice_of(self, place: Orbit, r: np.ndarray, v: np.ndarray) -> Choice:
        return np.array([place.epoch], float)
