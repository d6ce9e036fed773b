"""A body's gravity field: its coefficients, and their form for traced code."""

import dataclasses
import functools
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.constants import GM_EARTH, GM_MOON, RADIUS
from ftjax.core.files import PathLike, as_path, opened
from ftjax.core.inputs import as_choice, as_count
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import dot
from ftjax.ephemeris.table import EphemerisTable, evaluate
from ftjax.forces.harmonics import Expansion, expansion, pull
from ftjax.forces.icgem import Coefficients, read_icgem
from ftjax.frames.axes import axes_from, orientation_table
from ftjax.runtime.idioms import once
from ftjax.runtime.kernel import on_cpu

SHIPPED = "egm2008", "grgm900c"
MAX_DEGREE = 360

_FOLDER = Path(__file__).with_name("fields")
_GM = {"earth": GM_EARTH, "moon": GM_MOON}
_ALIKE = 0.01  # the share by which a field's GM and radius may differ from its body's


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, init=False)
class GravityField:
    """The Earth's or the Moon's harmonics, from degree 2 to `degree`, and to the same order.

    `name_or_path` is "egm2008" (to degree 70), "grgm900c" (to 100), or an ICGEM `.gfc` file (to
    360). Its `gm` (km³/s²) and its `radius` (km) tell which `body` it is of. `cosines` and `sines`
    are the fully normalised C and S, by degree and order. They are constants, with no derivative.
    """

    name: str
    degree: int
    body: str
    gm: float = dataclasses.field(repr=False)
    radius: float = dataclasses.field(repr=False)
    cosines: np.ndarray = dataclasses.field(repr=False, compare=False)
    sines: np.ndarray = dataclasses.field(repr=False, compare=False)
    _digest: bytes = dataclasses.field(repr=False)

    def __init__(self, name_or_path: PathLike, degree: int) -> None:
        degree = as_count("degree", degree, 2, MAX_DEGREE)
        path = as_path("field", name_or_path)
        if str(path).strip().lower() in SHIPPED or not (path.suffix or os.path.isfile(path)):
            found = _shipped(as_choice("gravity field", path, SHIPPED), degree)
        else:
            with opened(path) as file:
                found = read_icgem(file, degree)
        name = "".join(filter(str.isalnum, found.name or path.stem.lower()))  # JGM-3 is JGM3
        vars(self).update(vars(field_of(found._replace(name=name))))


def field_of(coefficients: Coefficients) -> GravityField:
    """The field with these coefficients."""
    name, gm, radius, cosines, sines = coefficients
    mismatch = {body: max(abs(gm / _GM[body] - 1), abs(radius / RADIUS[body] - 1)) for body in _GM}
    body = min(mismatch, key=mismatch.__getitem__)
    if not mismatch[body] < _ALIKE:
        raise ValueError(
            f"The field {name} has a GM of {gm:.6g} km³/s² and a radius of {radius:.6g} km, which "
            "are neither the Earth's nor the Moon's. Give a field of one of those."
        )
    cosines.flags.writeable = sines.flags.writeable = False
    digest = hashlib.sha256(cosines.tobytes() + sines.tobytes()).digest()
    field = object.__new__(GravityField)
    vars(field).update(coefficients._asdict(), degree=len(sines) - 1, body=body, _digest=digest)
    return field


def is_shipped(field: GravityField) -> bool:
    """Whether the package ships this field, so that its name and its degree identify it."""
    try:
        return field.name in SHIPPED and field == GravityField(field.name, field.degree)
    except ValueError:  # it goes on past the part that is shipped
        return False


@functools.lru_cache(maxsize=8)
def _shipped(name: str, degree: int) -> Coefficients:
    with (_FOLDER / f"{name}.gfc").open(encoding="utf-8") as file:
        try:
            return read_icgem(file, degree)
        except ValueError as error:
            raise ValueError(f"Cannot use ftjax's {name}: {error}") from None


class Field(NamedTuple):
    """A field's `expansion`, and the table of its body's `orientation`."""

    expansion: Expansion
    orientation: EphemerisTable

    @classmethod
    def of(cls, field: GravityField | None) -> "Field | None":
        """The arrays of `field`, on the device in use."""
        return cls(_expanded(field, on_cpu()), orientation_table(field.body)) if field else None

    def pull(self, axes: Array, r: Vector) -> Vector:
        """km/s² at `r` km from the body, both in J2000, while the body has these `axes`."""
        x, y, z = pull(self.expansion, once(jnp.stack([dot(axis, r, axis=0) for axis in axes])))
        return x * axes[0] + y * axes[1] + z * axes[2]


def axes_at(piece: Array, seconds: Scalar) -> Array:
    """A body's axes as rows, at `seconds` from the middle of a `piece` of its orientation."""
    return jnp.stack([jnp.stack(axis) for axis in axes_from(jnp, evaluate(0, piece, seconds))])


@functools.lru_cache(maxsize=16)
def _expanded(field: GravityField, _on_cpu: bool) -> Expansion:
    # It is cached, so it must be concrete even if a trace asked for it first.
    with jax.ensure_compile_time_eval():
        return jax.device_put(expansion(field.gm, field.radius, field.cosines, field.sines))
