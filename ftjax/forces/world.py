"""A model made ready for traced code: its forces in one list, with the ephemeris as arrays."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax

from ftjax.core.constants import EARTH_RADIUS, MOON_RADIUS, MOON_SPHERE
from ftjax.core.records import State
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.core.vectors import dot
from ftjax.ephemeris.sources import load_table
from ftjax.ephemeris.table import Table
from ftjax.forces.force import Force, Sky
from ftjax.forces.gravity import MoonTide, Oblateness, SunTide
from ftjax.forces.laws import point_mass, tide
from ftjax.forces.model import Floors, Model


@dataclasses.dataclass(frozen=True)
class Structure:
    """What a change of which compiles again. `plug_ins` is the forces without their numbers."""

    moon: bool
    j2: bool
    sun: bool
    switch_frames: bool
    plug_ins: tuple[Any, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class World:
    """A model's numbers and tables. A time is `t + u`, where `u` is small and keeps its digits."""

    gm_earth: Scalar
    gm_moon: Scalar
    gm_sun: Scalar
    plug_ins: tuple[Force, ...]
    moon: Table
    sun: Table | None
    structure: Structure = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, model: Model) -> "World":
        """The world of `model`, whose numbers may be traced."""
        numbers, rest = eqx.partition(model.forces, eqx.is_array) if model.forces else ((), ())
        sun = load_table(model.ephemeris, "sun") if model.sun or model.forces else None
        structure = Structure(model.moon, model.j2, model.sun, model.switch_frames, rest)
        gms = model.gm_earth, model.gm_moon, model.gm_sun
        return cls(*gms, numbers, load_table(model.ephemeris, "moon"), sun, structure)

    def with_fixed_tables(self) -> "World":
        """This world, with no derivative flowing into the ephemeris's coefficients."""
        moon, sun = lax.stop_gradient((self.moon, self.sun))
        return dataclasses.replace(self, moon=moon, sun=sun)

    def covers(self, t: Scalar) -> Flag:
        """Whether every table that the forces use has data at `t`."""
        used = [self.moon] * (self.structure.moon or bool(self.plug_ins))
        used += [self.sun] if self.sun is not None else []
        return jnp.array([table.covers(t) for table in used], bool).all()

    def acceleration(
        self, t: Scalar, u: Scalar, r: Vector, v: Vector, mass: Scalar | None, near_moon: Flag
    ) -> Vector:
        """km/s² on a coasting ship. `near_moon` picks the side of the patched model."""
        flags = self.structure
        sun = None if self.sun is None else self.sun.position(t, u)
        sky = Sky(self.moon.position(t, u), sun, self.gm_earth, self.gm_moon, self.gm_sun)
        built_in = (MoonTide, flags.moon), (SunTide, flags.sun), (Oblateness, flags.j2)
        forces = [
            *(force() for force, on in built_in if on),
            *eqx.combine(self.plug_ins, flags.plug_ins),
        ]
        state, total = State(t + u, r, v, mass), point_mass(self.gm_earth, r)
        for force in forces:
            total += force.acceleration(state, sky)
        if flags.switch_frames:
            # Moon-centred, the ship also shares whatever of the Moon's acceleration is unmodelled.
            modelled = point_mass(self.gm_earth + self.gm_moon, sky.moon)
            modelled += tide(self.gm_sun, sky.moon, sun) if flags.sun else 0.0
            total += jnp.where(near_moon, self.moon.acceleration(t, u) - modelled, 0.0)
        return total

    def distances(self, t: Scalar, u: Scalar, r: Vector) -> tuple[Scalar, Scalar]:
        """km from the Earth's centre and from the Moon's, which is far away if it is off."""
        from_moon = r - self.moon.position(t, u)
        lunar = jnp.sqrt(dot(from_moon, from_moon)) if self.structure.moon else jnp.float64(1e30)
        return jnp.sqrt(dot(r, r)), lunar

    def timescale(self, t: Scalar, u: Scalar, r: Vector) -> Scalar:
        """The shorter of the two bodies' dynamical times, √(r³/GM), in seconds."""
        earth, moon = self.distances(t, u, r)
        return jnp.sqrt(jnp.minimum(earth**3 / self.gm_earth, moon**3 / self.gm_moon))

    def gaps(self, t: Scalar, u: Scalar, r: Vector, floors: Floors) -> tuple[Scalar, Scalar]:
        """The heights above the Earth's floor and the Moon's, each in its body's radii."""
        earth, moon = self.distances(t, u, r)
        return (earth - floors.earth) / EARTH_RADIUS - 1, (moon - floors.moon) / MOON_RADIUS - 1

    def outside_sphere(self, t: Scalar, u: Scalar, r: Vector) -> Scalar:
        """The distance outside the Moon's sphere of influence, in its radii."""
        return self.distances(t, u, r)[1] / MOON_SPHERE - 1

    def about(
        self, lunar: Flag, t: Scalar, u: Scalar, r: Vector, v: Vector
    ) -> tuple[Vector, Vector]:
        """`r` and `v` relative to the Moon if `lunar`, and else as they are."""
        moon_r, moon_v = self.moon.state(t, u)
        return jnp.where(lunar, r - moon_r, r), jnp.where(lunar, v - moon_v, v)
