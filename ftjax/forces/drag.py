"""Drag in an atmosphere that turns with the Earth."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.files import PathLike
from ftjax.core.inputs import as_choice, as_number, is_traced
from ftjax.core.records import State
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import dot, norm
from ftjax.forces import layered_air, thermosphere
from ftjax.forces.force import Force, Sky
from ftjax.forces.local_air import LocalAir, air_drag
from ftjax.forces.space_weather import (
    MOST_AP,
    MOST_FLUX,
    SpaceWeather,
    read_records,
    shipped_weather,
)
from ftjax.runtime.idioms import by_its_gradient, once

ATMOSPHERES = "nrlmsise00", "exponential"

_LEAST_FLUX = 50.0


class Drag(Force):
    """Drag on a craft that shows `area` (m²) to the flow, with drag coefficient `cd`.

    Args:
        f107, ap: The solar flux (sfu) and the daily geomagnetic index, held for the whole flight.
            One that is left out is that of each date: observed, forecast or of a mean solar cycle.
        indices: One of CelesTrak's space weather files, for the dates that it has.
        atmosphere: "nrlmsise00", or "exponential" for fixed layers that take no indices.
    """

    area: Scalar
    cd: Scalar
    f107: Scalar | None
    ap: Scalar | None
    indices: SpaceWeather | None = eqx.field(static=True, repr=False)
    atmosphere: str = eqx.field(static=True)

    def __init__(
        self,
        area: Scalar,
        cd: Scalar = 2.2,
        *,
        f107: Scalar | None = None,
        ap: Scalar | None = None,
        indices: PathLike | SpaceWeather | None = None,
        atmosphere: str = ATMOSPHERES[0],
    ) -> None:
        self.area = as_number("area", area, "m²", least="zero")
        self.cd = as_number("cd", cd, least="zero")
        self.f107 = _index("f107", f107, _LEAST_FLUX, MOST_FLUX)
        self.ap = _index("ap", ap, 0.0, MOST_AP)
        self.atmosphere = as_choice("atmosphere", atmosphere, ATMOSPHERES)
        if self.atmosphere == "exponential" and any(own is not None for own in (f107, ap, indices)):
            raise ValueError("The exponential atmosphere takes no indices. Leave them out.")
        if not (indices is None or isinstance(indices, SpaceWeather)):
            indices = shipped_weather().with_records(read_records(indices))
        dated = self.atmosphere != "exponential" and (f107 is None or ap is None)
        self.indices = (indices or shipped_weather()) if dated else None

    def density(self, t: Scalar, r: Vector) -> Scalar:
        """kg/m³ at one time and one position (km, J2000). It is traced."""
        if self.atmosphere == "exponential":
            return layered_air.density(layered_air.height_above_ellipsoid(r))
        return self._thermosphere(t, r)[0]

    def air_round(self, t: Scalar, r: Vector) -> LocalAir | None:
        """The air near one position, unless its density is as quick to find anywhere."""
        if self.atmosphere == "exponential":
            return None
        density, thickening = self._thermosphere(t, r)
        strength = self._strength(density)
        slope = once(strength * thickening / (2 * norm(r, axis=0)))
        return LocalAir(strength - slope * dot(r, r, axis=0), slope)

    def acceleration(self, state: State, sky: Sky) -> Vector:
        """km/s²."""
        assert state.mass is not None  # a flight fills it in
        strength = self._strength(self.density(state.t, state.r))
        return air_drag(strength, state.r, state.v, state.mass)

    def air_between(self, start: float, end: float) -> str:
        """Its atmosphere over a span, in words."""
        if self.atmosphere == "exponential":
            return "exponential layers"
        given = {"F10.7": self.f107, "Ap": self.ap}
        words = [f"{name} {value:g}" for name, value in given.items() if value is not None]
        if self.indices:
            words.append(", then ".join(self.indices.sources(start, end)) + " indices")
        return f"NRLMSISE-00, with {' and '.join(words)}"

    def _strength(self, density: Scalar) -> Scalar:
        """ρ·Cd·A in kg/km."""
        return 1e3 * self.cd * self.area * density

    def _thermosphere(self, t: Scalar, r: Vector) -> tuple[Scalar, Scalar]:
        """kg/m³, and the change in its log for each km of height, which has no derivative."""
        flux, mean, ap = self.indices.at(t) if self.indices else (None, None, None)
        if self.f107 is not None:
            flux = mean = self.f107
        given = t, *r, flux, mean, ap if self.ap is None else self.ap
        return _with_thickening(*(once(jnp.float64(own)) for own in given))


@by_its_gradient
def _with_thickening(
    t: Scalar, x: Scalar, y: Scalar, z: Scalar, *indices: Scalar
) -> tuple[Scalar, Scalar]:
    point = jax.tree.map(once, thermosphere.point_of(jnp, t, (x, y, z), *indices))

    def density(height: Scalar) -> Scalar:
        return thermosphere.density(jnp, thermosphere.shipped_fit(), point._replace(height=height))

    value, slope = jax.jvp(density, (point.height,), (jnp.ones_like(point.height),))
    return value, lax.stop_gradient(slope / value)


def _index(name: str, value: Scalar | None, least: float, most: float) -> Scalar | None:
    if value is None:
        return None
    value = as_number(name, value)
    if not is_traced(value) and not np.all((value >= least) & (value <= most)):
        raise ValueError(f"{name} is {value}. Give from {least:g} to {most:g}.")
    return value
