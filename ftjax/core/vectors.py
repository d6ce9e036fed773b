"""Three-vector algebra, for NumPy arrays and for traced ones.

Components are on the last axis. Kernels keep their lanes there instead, and pass `axis=0`.
Traced products are written by component, because XLA fuses that better than a reduction.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.core import Tracer

from ftjax.core.types import Scalar, Vector

NORTH = np.array([0.0, 0.0, 1.0])

_NEXT, _LAST = np.array([[1, 2, 0], [2, 0, 1]])


def dot(a: Vector, b: Vector, axis: int = -1) -> Scalar:
    """The scalar product."""
    if isinstance(a, Tracer) or isinstance(b, Tracer):
        ax, ay, az = _components(a, axis)
        bx, by, bz = _components(b, axis)
        return ax * bx + ay * by + az * bz
    return np.vecdot(a, b, axis=axis)  # type: ignore[call-overload]


def cross(a: Vector, b: Vector, axis: int = -1) -> Vector:
    """The vector product. On small arrays it takes a tenth of the time of `np.cross`."""
    if isinstance(a, Tracer) or isinstance(b, Tracer):
        ax, ay, az = _components(a, axis)
        bx, by, bz = _components(b, axis)
        return jnp.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], axis)
    a, b = np.asarray(a), np.asarray(b)
    return a.take(_NEXT, axis) * b.take(_LAST, axis) - a.take(_LAST, axis) * b.take(_NEXT, axis)


def norm(a: Vector, axis: int = -1) -> Scalar:
    """The length. At the zero vector its derivative is zero, and not NaN."""
    square = dot(a, a, axis)
    if isinstance(square, Tracer):
        return jnp.where(square == 0, 0.0, jnp.sqrt(jnp.where(square == 0, 1.0, square)))
    return np.sqrt(square)


def unit(a: Vector, axis: int = -1) -> Vector:
    """The direction. The zero vector stays zero."""
    square = dot(a, a, axis)
    xp = _library(square)
    length = xp.sqrt(xp.where(square == 0, 1.0, square))
    return xp.asarray(a) / (length[None] if axis == 0 else length[..., None])


def angle_between(a: Vector, b: Vector) -> Scalar:
    """Radians, from 0 to π."""
    return _library(a, b).arctan2(norm(cross(a, b)), dot(a, b))


def angle_about(line: Vector, one: Vector, other: Vector) -> Scalar:
    """The radians about a unit `line` that take `one` vector to the side that the `other` is on."""
    return np.arctan2(
        dot(cross(one, other), line), dot(one, other) - dot(one, line) * dot(other, line)
    )


def rotate(vector: Vector, pole: Vector, angle: Scalar) -> Vector:
    """`vector` turned by `angle` (radians) about the unit `pole`, by Rodrigues's formula."""
    xp = _library(vector, pole, angle)
    angle = xp.asarray(angle)[..., None]
    along = pole * dot(pole, vector)[..., None]
    return along + (vector - along) * xp.cos(angle) + cross(pole, vector) * xp.sin(angle)


def orbit_axes(r: Vector, v: Vector) -> Any:
    """Prograde (along v), radial (prograde × normal) and normal (along r × v), as rows."""
    prograde, normal = unit(v), unit(cross(r, v))
    return _as_rows(prograde, cross(prograde, normal), normal)


def rtn_axes(r: Vector, v: Vector) -> Any:
    """Outward, transverse and normal, as rows."""
    outward, normal = unit(r), unit(cross(r, v))
    return _as_rows(outward, cross(normal, outward), normal)


def from_orbit_frame(local: Vector, r: Vector, v: Vector, axis: int = -1) -> Vector:
    """The inertial vector whose `local` components are [prograde, radial, normal]."""
    prograde = unit(v, axis)
    normal = unit(cross(r, v, axis), axis)
    return _combination(local, prograde, cross(prograde, normal, axis), normal, axis)


def from_rtn_frame(local: Vector, r: Vector, v: Vector) -> Vector:
    """The inertial vector whose `local` components are [outward, transverse, normal]."""
    outward, normal = unit(r), unit(cross(r, v))
    return _combination(local, outward, cross(normal, outward), normal, -1)


def _combination(local: Vector, first: Vector, second: Vector, third: Vector, axis: int) -> Vector:
    x, y, z = (part[None] if axis == 0 else part[..., None] for part in _components(local, axis))
    return x * first + y * second + z * third


def _components(a: Vector, axis: int) -> tuple[Scalar, Scalar, Scalar]:
    return (a[0], a[1], a[2]) if axis == 0 else (a[..., 0], a[..., 1], a[..., 2])


def _as_rows(first: Vector, second: Vector, third: Vector) -> Any:
    rows = _library(third).concatenate([first, second, third], -1)
    return rows.reshape(*third.shape, 3)


def _library(*arrays: Any) -> Any:
    for array in arrays:
        if isinstance(array, Tracer):
            return jnp
    return np
