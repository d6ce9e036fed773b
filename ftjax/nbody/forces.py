"""What acts on chosen bodies besides point-mass gravity: four forces, and timed kicks."""

import abc
import dataclasses
from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, TypeAlias

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import as_direction, as_items, as_number, is_traced
from ftjax.core.pytree import Printable
from ftjax.core.time import Date, as_time
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.forces import laws
from ftjax.nbody.checks import one_number, one_vector

Names: TypeAlias = str | Iterable[str] | None


class Perturbation(Printable):
    """A force from the body `source` on the bodies named in `on`, or on all others if None."""

    source: str = eqx.field(static=True)
    on: tuple[str, ...] | None = eqx.field(static=True)

    needs_velocity: ClassVar[bool] = False
    own_field: ClassVar[str | None] = None  # the field that may differ from body to body
    recoils: ClassVar[bool] = True  # whether the source takes the opposite momentum

    @abc.abstractmethod
    def acceleration(self, gm: Scalar, r: Vector, v: Vector, own: Scalar) -> Vector:
        """km/s² at `r` and `v` from a source of `gm`, for a body whose coefficient is `own`."""

    def potential(self, gm: Scalar, r: Vector) -> Scalar:
        """km²/s² that the force adds to the system's energy, for each kg of a body at `r`."""
        return 0.0

    @property
    def coefficients(self) -> Scalar:
        """One number for all the bodies acted on, or one for each."""
        return 1.0 if self.own_field is None else getattr(self, self.own_field)

    def targets(self, names: tuple[str, ...]) -> np.ndarray:
        """The indices in `names` of the bodies acted on."""
        on = [name for name in names if name != self.source] if self.on is None else self.on
        index = {name: k for k, name in enumerate(names)}
        return np.array([index[name] for name in on], int)

    def without(self, gone: set[str]) -> "Perturbation | None":
        """The force once the bodies `gone` are removed, or None if nothing is left of it."""
        if self.source in gone:
            return None
        if self.on is None:
            return self
        kept = np.array([k for k, name in enumerate(self.on) if name not in gone], int)
        fields = arguments_of(self)
        fields["on"] = [self.on[k] for k in kept]
        if self.own_field is not None and fields[self.own_field].ndim:
            fields[self.own_field] = fields[self.own_field][kept]
        return type(self)(**fields) if len(kept) else None

    def _choose(self, source: str, on: Names) -> None:
        self.source = str(source)
        self.on = (
            None if on is None else tuple(map(str, as_items("on", on, str | Integral, "names")))
        )
        if self.on is not None and len({self.source, *self.on}) != len(self.on) + 1:
            raise ValueError(f"on is {self.on}. Name each body once, and not the source.")

    def _for_each(self, name: str, value: Any, unit: str = "") -> Scalar:
        values = as_number(name, value, unit, least="zero")
        if values.shape not in ((), () if self.on is None else (len(self.on),)):
            raise ValueError(
                f"{name} has shape {values.shape}. Give one number, or one for each body in `on`."
            )
        return values


class Radiation(Perturbation):
    """Light from `source`, which pushes with `beta` times the source's pull."""

    beta: Scalar

    own_field: ClassVar[str | None] = "beta"
    recoils: ClassVar[bool] = False

    def __init__(self, source: str, on: Names = None, *, beta: Scalar) -> None:
        self._choose(source, on)
        self.beta = self._for_each("beta", beta)

    def acceleration(self, gm: Scalar, r: Vector, v: Vector, own: Scalar) -> Vector:
        return laws.point_mass(-own * gm, r)


class Drag(Perturbation):
    """The air of `source`: `density` (kg/m³) at `radius` (km) from its centre.

    It thins by a factor of e in each `scale_height` (km), and turns with the vector `spin`
    (rad/s). `area_to_mass` is a body's Cd·A/m, in m²/kg.
    """

    area_to_mass: Scalar
    density: Scalar
    radius: Scalar
    scale_height: Scalar
    spin: Vector

    own_field: ClassVar[str | None] = "area_to_mass"
    needs_velocity: ClassVar[bool] = True

    def __init__(
        self,
        source: str,
        on: Names = None,
        *,
        area_to_mass: Scalar,
        density: Scalar,
        radius: Scalar,
        scale_height: Scalar,
        spin: Vector = (0.0, 0.0, 0.0),
    ) -> None:
        self._choose(source, on)
        self.area_to_mass = self._for_each("area_to_mass", area_to_mass, "m²/kg")
        self.density = one_number("density", density, "kg/m³", least="zero")
        self.radius = one_number("radius", radius, "km", least="zero")
        self.scale_height = one_number("scale_height", scale_height, "km", least="positive")
        self.spin = one_vector("spin", spin, "rad/s")

    def acceleration(self, gm: Scalar, r: Vector, v: Vector, own: Scalar) -> Vector:
        density = self.density * jnp.exp((self.radius - norm(r, axis=0)) / self.scale_height)
        return laws.quadratic_drag(1e3 * density * own, v - cross(self.spin, r, axis=0))


class Oblateness(Perturbation):
    """The bulge of `source`: its `j2`, for an equatorial `radius` (km), about a fixed `axis`."""

    j2: Scalar
    radius: Scalar
    axis: Vector

    def __init__(
        self,
        source: str,
        on: Names = None,
        *,
        j2: Scalar,
        radius: Scalar,
        axis: Vector = (0.0, 0.0, 1.0),
    ) -> None:
        self._choose(source, on)
        self.j2 = one_number("j2", j2)
        self.radius = one_number("radius", radius, "km", least="positive")
        self.axis = one_vector("axis", as_direction("axis", axis))
        if not is_traced(self.axis) and not self.axis.any():
            raise ValueError("axis is [0, 0, 0]. Give the direction of the pole.")

    def acceleration(self, gm: Scalar, r: Vector, v: Vector, own: Scalar) -> Vector:
        return laws.oblateness(gm, self.j2, self.radius, unit(self.axis, axis=0), r)

    def potential(self, gm: Scalar, r: Vector) -> Scalar:
        # The potential falls as 1/r³, so by Euler's theorem it is a third of r·a.
        return dot(r, self.acceleration(gm, r, r, 1.0), axis=0) / 3


class Relativity(Perturbation):
    """The first post-Newtonian term of `source`, for bodies much lighter than it."""

    needs_velocity: ClassVar[bool] = True

    def __init__(self, source: str, on: Names = None) -> None:
        self._choose(source, on)

    def acceleration(self, gm: Scalar, r: Vector, v: Vector, own: Scalar) -> Vector:
        return laws.post_newtonian(gm, r, v)


class Kick(Printable):
    """A change `dv` (km/s) in the velocity of `body` at the time `t`.

    `dv` is inertial, or [prograde, radial, normal] in the orbit about the body `about`.
    """

    body: str = eqx.field(static=True)
    t: Scalar
    dv: Vector
    about: str | None = eqx.field(static=True)

    def __init__(self, body: str, t: Date, dv: Vector, about: str | None = None) -> None:
        self.body = str(body)
        self.t = one_number("t", as_time(t, calendar=False), "s")
        self.dv = one_vector("dv", dv, "km/s")
        self.about = None if about is None else str(about)
        if self.about == self.body:
            raise ValueError(f"about is {about!r}, the kicked body. Name the one that it orbits.")


def arguments_of(record: Any) -> dict[str, Any]:
    """The constructor's arguments that rebuild a force, a kick or a system."""
    return {
        field.name: getattr(record, field.name)
        for field in dataclasses.fields(record)
        if field.init
    }
