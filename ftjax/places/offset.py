"""A hold point: a place that is kept at a fixed offset from another."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import MOON_SPHERE
from ftjax.core.inputs import as_number, as_vector, is_traced
from ftjax.core.records import State
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, from_rtn_frame, rtn_axes
from ftjax.ephemeris.table import Table
from ftjax.places.catalogue import STATIONS, station
from ftjax.places.ends import Boundary, Coasting
from ftjax.places.path import Path
from ftjax.places.periodic.station import PeriodicStation, SavedStation
from ftjax.places.sites import Choice, Endpoint, Phase, States
from ftjax.places.station import Station, free_elements
from ftjax.places.track import Track
from ftjax.twobody.kepler import kepler

_FARTHEST = 0.1 * MOON_SPHERE  # km


class Offset(eqx.Module):
    """The point that is `rtn` km from a `place`: outward, transverse and normal to its orbit.

    It turns with those axes, so a ship there sees the place stand still. That may be a station or
    its id, an `Orbit`, a `State` or a `Track`. On a three-body orbit the axes are about the Moon.
    """

    place: Any
    rtn: Vector

    def __init__(self, place: Any, rtn: Vector) -> None:
        named = isinstance(place, str) and not isinstance(place, SavedStation)
        self.place = station(place) if named else place
        kinds = Station | PeriodicStation | SavedStation | State | Track
        if not isinstance(self.place, kinds) or free_elements(self.place):
            raise ValueError(
                f"place is {place!r:.80}. Give one of {', '.join(STATIONS)}, an Orbit with no free "
                "element, a slot, a State or a Track."
            )
        self.rtn = as_number("rtn", as_vector("rtn", rtn, "km"), "km")
        if not is_traced(self.rtn) and np.abs(self.rtn).max() > _FARTHEST:
            raise ValueError(f"rtn is {self.rtn} km. Give km, and at most {_FARTHEST:,.0f}.")


class Beside(Boundary):
    """The point `rtn` km from a `base`, about a body of that `gm`: the Moon if `lunar`."""

    base: Boundary
    rtn: Vector
    lunar: Flag
    gm: Scalar

    @property
    def coasts(self) -> bool:  # type: ignore[override]
        return self.base.coasts

    def state(
        self, moon: Table, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        t, r, v = self.base.state(moon, epoch, at, centroid)
        centre = (jnp.where(self.lunar, each, 0.0) for each in moon.state(epoch, t))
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


class OffsetSite(Endpoint):
    """A hold point beside the site `base`."""

    def __init__(self, offset: Offset, base: Endpoint) -> None:
        super().__init__(offset, base.model, base.world)
        self.base, self._rtn = base, np.asarray(offset.rtn)
        for name in ("body", "period", "radius", "eccentricity", "span", "cycle", "open"):
            setattr(self, name, getattr(base, name))
        self.lowest = base.lowest + float(self._rtn[0])
        self._centre = "moon" if base.cycle else base.body

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        return self._beside(t, *self.base.states(t, about), about)

    def state(self, t: Scalar) -> States:
        return self._beside(t, *self.base.state(t))

    def exact_states(self, t: np.ndarray) -> States:
        return self._beside(t, *self.base.exact_states(t))

    def orbit(self, t: Scalar) -> Path:
        return self.base.orbit(t)

    def exact_end(self, t: Scalar) -> Boundary:
        return self.end(t)

    def end(self, t: Scalar, choice: Choice = None, phase: Phase | None = None) -> Boundary:
        lunar, gm = np.bool_(self._centre == "moon"), np.float64(self.gm(self._centre))
        return Beside(self.base.end(t, choice, phase), self._rtn, lunar, gm)

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        return self.base.choose(t, r, v, offset)

    def found(self, end: Boundary, t: float, at: float, choice: Choice) -> tuple[Choice, float]:
        assert isinstance(end, Beside)
        return self.base.found(end.base, t, at, choice)

    def chosen(self, choice: Choice) -> Endpoint:
        if not self.open:
            return self
        base = self.base.chosen(choice)
        return OffsetSite(Offset(base.place, self._rtn), base)

    def choice_of(self, place: Offset) -> Choice:
        return self.base.choice_of(place.place)

    def _beside(self, t: Scalar, r: np.ndarray, v: np.ndarray, about: str = "earth") -> States:
        own_r, own_v = r, v
        if share := (about == "moon") - (self._centre == "moon"):
            own_r, own_v = np.array([r, v]) + share * np.array(self.moon(np.asarray(t)))
        offset = self._rtn @ rtn_axes(own_r, own_v)
        spin = cross(own_r, own_v) / dot(own_r, own_r)[..., None]
        return r + offset, v + cross(spin, offset)
