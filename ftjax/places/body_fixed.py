"""`BodyFixed`: a state as it is seen from the turning Earth or Moon."""

import equinox as eqx
import jax
import numpy as np

from ftjax.core.inputs import angle_within, as_choice, as_number, as_record, as_vector
from ftjax.core.pytree import Printable
from ftjax.core.records import State
from ftjax.core.time import Date, as_time
from ftjax.core.types import Scalar, Vector
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.frames.fixed import BODY_OF, from_fixed, to_fixed
from ftjax.frames.geodetic import from_geodetic, to_geodetic
from ftjax.places.station import body_state


class BodyFixed(Printable):
    """A position (km) from a body's centre, and a velocity (km/s) over its ground, at `t`.

    `frame` is "itrf" for the Earth. For the Moon it is "moon_me", the mean-Earth axes of its maps,
    or "moon_pa", the principal axes of its gravity fields. The fields may have leading axes,
    which broadcast, and may be traced.
    """

    t: Scalar
    r: Vector
    v: Vector
    frame: str = eqx.field(static=True)

    def __init__(self, t: Date, r: Vector, v: Vector = (0, 0, 0), frame: str = "itrf") -> None:
        self.t = as_number("t", as_time(t), "s")
        self.r = as_vector("r", r, "km")
        self.v = as_vector("v", v, "km/s")
        self.frame = as_choice("frame", frame, BODY_OF)
        _require_broadcast(t=self.t.shape, r=self.r.shape[:-1], v=self.v.shape[:-1])

    @classmethod
    @jax.numpy_rank_promotion("allow")
    def from_state(
        cls, state: State, frame: str = "itrf", model: Model = DEFAULT_MODEL
    ) -> "BodyFixed":
        """A `state` in that `frame`. For the Moon's, give the `model` that it was flown in."""
        state = as_record("state", state, State)
        given = cls(state.t, state.r, state.v, frame)
        r, v = _centre(given, model)
        r, v = to_fixed(given.frame, given.t, given.r - r, given.v - v)
        return cls(given.t, r, v, frame)

    @classmethod
    def from_geodetic(
        cls,
        t: Date,
        latitude: Scalar,
        longitude: Scalar,
        altitude: Scalar = 0.0,
        frame: str = "itrf",
    ) -> "BodyFixed":
        """The point at rest at that `latitude`, east `longitude` and `altitude` (km)."""
        latitude = angle_within("latitude", latitude, np.pi / 2)
        longitude = angle_within("longitude", longitude, 2 * np.pi)
        altitude = as_number("altitude", altitude, "km")
        _require_broadcast(
            latitude=latitude.shape, longitude=longitude.shape, altitude=altitude.shape
        )
        body = BODY_OF[as_choice("frame", frame, BODY_OF)]
        return cls(t, from_geodetic(body, latitude, longitude, altitude), frame=frame)

    @jax.numpy_rank_promotion("allow")
    def to_state(self, model: Model = DEFAULT_MODEL) -> State:
        """The Earth-centred J2000 `State`. The `model` says where the Moon is."""
        r, v = from_fixed(self.frame, self.t, self.r, self.v)
        centre = _centre(self, model)
        return State(self.t, r + centre[0], v + centre[1])

    @property
    def latitude(self) -> Scalar:
        """Radians north: geodetic on WGS 84's ellipsoid, and planetocentric on the Moon."""
        return to_geodetic(BODY_OF[self.frame], self.r)[0]

    @property
    def longitude(self) -> Scalar:
        """Radians east, from −π to π."""
        return to_geodetic(BODY_OF[self.frame], self.r)[1]

    @property
    def altitude(self) -> Scalar:
        """km over WGS 84's ellipsoid, or over the Moon's sphere of 1,737.4 km."""
        return to_geodetic(BODY_OF[self.frame], self.r)[2]


def _centre(fixed: BodyFixed, model: Model) -> tuple[Vector, Vector]:
    as_record("model", model, Model)
    if BODY_OF[fixed.frame] == "earth":
        return np.zeros(3), np.zeros(3)
    moon = body_state("moon", fixed.t, model)
    return moon.r, moon.v


def _require_broadcast(**shapes: tuple[int, ...]) -> None:
    try:
        np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(
            f"{', '.join(shapes)} have the leading axes {list(shapes.values())}. Give one value "
            "of each, or as many as the others have."
        ) from None
