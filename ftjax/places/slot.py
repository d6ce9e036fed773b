"""A geostationary slot: a station that stays over one longitude."""

from typing import Any

import numpy as np

from ftjax.core.inputs import arrays_for, as_number, as_record, is_traced
from ftjax.core.records import State
from ftjax.core.time import Date, as_time
from ftjax.core.types import Scalar
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.frames.axes import body_axes, equator_axes
from ftjax.frames.theories import SPIN
from ftjax.places.catalogue import EPOCH
from ftjax.places.ends import Boundary
from ftjax.places.path import Path
from ftjax.places.sites import Choice, Endpoint, Phase, StationEndpoint
from ftjax.places.station import Orbit, Station

_STEP = 86400.0  # seconds between the equators that a plan may take


class GeoSlot(Station):
    """A station over the equator at an east `longitude` (radians), which turns with the Earth."""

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
        t, radius = as_time(t), (model.gm_earth / SPIN["earth"] ** 2) ** (1 / 3)
        axes, greenwich = equator_axes("earth", t), body_axes("earth", t)[..., 0, :]
        x, y = ((axes[..., k, :] * greenwich).sum(-1) for k in (0, 1))
        nu = arrays_for(t).arctan2(y, x) + self.longitude
        return Orbit(radius, nu=nu, epoch=t, axes="equator", drifts=False)

    def path(self, model: Model) -> Path:
        return self.orbit(EPOCH, model).path(model)

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        as_record("model", model, Model)
        return self.orbit(t, model).state(t, model)


def geo_slot(longitude: Scalar) -> GeoSlot:
    """The station that is geostationary over that east `longitude`, in radians."""
    return GeoSlot(longitude)


class SlotSite(StationEndpoint):
    """A slot `near` a time. Its choice is the time at which the Earth's equator is taken."""

    open = True

    def __init__(self, slot: GeoSlot, model: Model, world: World, near: float) -> None:
        super().__init__(slot, model, world, slot.orbit(near, model))
        self._sites: dict[Any, Endpoint] = {}

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        return _STEP * np.rint(t / _STEP), offset

    def end(self, t: Scalar, choice: Choice = None, phase: Phase | None = None) -> Boundary:
        return self.chosen(choice).end(t, None, phase)

    def chosen(self, choice: Choice) -> Endpoint:
        if choice not in self._sites:
            orbit = self.place.orbit(choice, self.model)
            self._sites[choice] = StationEndpoint(orbit, self.model, self.world, orbit)
        return self._sites[choice]

    def choice_of(self, place: Orbit) -> Choice:
        return float(place.epoch)
