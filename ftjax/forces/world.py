"""A model made ready for traced code: its forces in one list, with the ephemeris as arrays."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import equinox as eqx
import jax
import numpy as np
from jax import Array

from ftjax.core.constants import EARTH_J2, EARTH_RADIUS
from ftjax.core.inputs import as_record
from ftjax.core.records import State
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.ephemeris.sources import load_table
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.drag import Drag
from ftjax.forces.field import Field
from ftjax.forces.force import Force, Sky
from ftjax.forces.laws import oblateness, point_mass, third_body
from ftjax.forces.local_air import LocalAir
from ftjax.forces.model import Model

_POLE = np.array([[0.0], [0.0], [1.0]])

Airs: TypeAlias = tuple[LocalAir | None, ...]  # one for each plug-in force, or else empty


@dataclasses.dataclass(frozen=True)
class Structure:
    """The settings that code is compiled for. `plug_ins` is the forces without their numbers."""

    moon: bool
    j2: bool
    sun: bool
    switch_frames: bool
    plug_ins: tuple[Any, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class World:
    """A model's numbers and tables.

    Its forces act on many ships, one in each lane of the last axis. `moon` and `sun` are then the
    bodies' positions, in km from the Earth. `fields` are the Earth's and the Moon's.
    """

    gm_earth: Scalar
    gm_moon: Scalar
    gm_sun: Scalar
    plug_ins: tuple[Force, ...]
    moon: EphemerisTable
    sun: EphemerisTable | None
    fields: tuple[Field | None, ...]
    structure: Structure = dataclasses.field(metadata={"static": True})

    @classmethod
    def of(cls, model: Model) -> "World":
        """The world of `model`, whose numbers may be traced."""
        as_record("model", model, Model)
        numbers, rest = eqx.partition(model.forces, eqx.is_array) if model.forces else ((), ())
        sun = load_table(model.ephemeris, "sun") if model.sun or model.forces else None
        oblate = model.j2 or model.earth_field is not None
        structure = Structure(model.moon, oblate, model.sun, model.switch_frames, rest)
        gms = model.gm_earth, model.gm_moon, model.gm_sun
        fields = Field.of(model.earth_field), Field.of(model.moon_field)
        return cls(*gms, numbers, load_table(model.ephemeris, "moon"), sun, fields, structure)

    def without_fields(self) -> "World":
        """A cheaper world for searches: J2 in place of the Earth's field, and no lunar field."""
        return dataclasses.replace(self, fields=(None, None))

    @property
    def gms(self) -> tuple[Scalar, Scalar, Scalar]:
        """km³/s² of the Earth, the Moon and the Sun."""
        return self.gm_earth, self.gm_moon, self.gm_sun

    def common(self) -> "World":
        """The part that all arcs of a batch share. Each has its own GMs, and checks its dates."""
        moon = self.moon._replace(span=None)
        sun = self.sun and self.sun._replace(span=None)
        return World(None, None, None, self.plug_ins, moon, sun, self.fields, self.structure)

    def covers(self, t: Scalar) -> Flag:
        """Whether every table that the forces use has data at `t`."""
        used = [self.moon] * (self.structure.moon or bool(self.plug_ins))
        used += [self.sun] if self.sun is not None else []
        used += [field.orientation for field in self.fields if field]
        return functools.reduce(operator.and_, [table.covers(t) for table in used], t == t)

    def gravity(
        self, r: Vector, from_moon: Vector, sun: Vector, pulls: tuple, axes: tuple
    ) -> Vector:
        """km/s² of the bodies' pull on a ship at `r` from the Earth.

        `pulls` are the Moon's and the Sun's indirect terms, for each unit of GM. `axes` are
        those of each body that has a field.
        """
        total = point_mass(self.gm_earth, r)
        if self.structure.moon:
            total += point_mass(self.gm_moon, from_moon) + self.gm_moon * pulls[0]
        if self.structure.sun:
            total += point_mass(self.gm_sun, r - sun) + self.gm_sun * pulls[1]
        if self.structure.j2 and not self.fields[0]:
            total += oblateness(self.gm_earth, EARTH_J2, EARTH_RADIUS, _POLE, r)
        for field, own_axes, from_body in zip(self.fields, axes, (r, from_moon), strict=True):
            if field:
                total += field.pull(own_axes, from_body)
        return total

    def modelled_for_moon(self, moon: Vector, sun: Vector) -> Vector:
        """km/s² that these point masses give the Moon. Its ephemeris includes more forces."""
        total = point_mass(self.gm_earth + self.gm_moon, moon)
        return total + third_body(self.gm_sun, moon, sun) if self.structure.sun else total

    def plugged_in(
        self, state: tuple[Scalar, ...], moon: Vector, sun: Vector, airs: Airs = ()
    ) -> Vector:
        """km/s² of the plug-in forces on ships in this `state`: t, r, v and mass.

        Any of the `airs` stands in for its force.
        """

        def one(forces: tuple, state: tuple[Scalar, ...], sky: Sky) -> list[Vector]:
            pairs = itertools.zip_longest(forces, airs)
            return [force.acceleration(State(*state), sky) for force, air in pairs if not air]

        parts = self._each_ship(one, state, Sky(moon, sun, *self.gms))
        return functools.reduce(operator.add, parts + [air.drag(*state[1:]) for air in airs if air])

    def airs(self, t: Scalar, r: Vector) -> Airs:
        """The air round each ship, for each force whose density is too costly for every stage."""

        def one(forces: tuple, t: Scalar, r: Vector) -> Airs:
            # A subclass may have its own density or acceleration.
            return tuple(own.air_round(t, r) if type(own) is Drag else None for own in forces)

        return self._each_ship(one, t, r)

    def _each_ship(self, function: Callable[..., Any], *lanes: Any) -> Any:
        """`function(forces, *lanes)`, which is written for one ship, as a force is."""

        def one(numbers: Any, own: tuple) -> Any:
            plain = jax.tree.map(
                lambda x: x.lanes if _per_lane(x) else x, numbers, is_leaf=_per_lane
            )
            return function(eqx.combine(plain, self.structure.plug_ins), *own)

        axes = jax.tree.map(
            lambda x: -1 if _per_lane(x) else None, self.plug_ins, is_leaf=_per_lane
        )
        return jax.vmap(one, (axes, -1), -1)(self.plug_ins, lanes)


class PerLane(NamedTuple):
    """A force's number, with a value for each lane of its last axis."""

    lanes: Array


def _per_lane(node: Any) -> bool:
    return isinstance(node, PerLane)
