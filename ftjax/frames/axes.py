"""A body's axes at any time: by its theory for a concrete one, and by a table for a traced one.

The table holds the pole's x and y, and the angle of the prime meridian about that pole.
"""

import functools
from typing import Any, NamedTuple

import erfa
import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import HOUR, OBLIQUITY
from ftjax.core.inputs import arrays_for, is_traced
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot, rotate, unit
from ftjax.ephemeris.table import FIRST, PIECE, EphemerisTable, fit_table
from ftjax.frames.theories import ROTATION, SPIN, TO_PRINCIPAL
from ftjax.runtime.kernel import on_cpu

_SLOW = 2 * HOUR  # over which nutation and libration are straight to 2e-7 rad
_TERMS = 7  # the Moon's quickest libration is then right to 1e-9 rad

# Each equator's x axis is where it crosses the plane that has this pole.
_CROSSED = {"earth": [0.0, np.sin(OBLIQUITY), -np.cos(OBLIQUITY)], "moon": [0.0, 0.0, 1.0]}


def body_axes(body: str, t: Scalar) -> Rows:
    """The matrices, on two new last axes, whose rows are the body's own x, y and z in J2000."""
    if not is_traced(t):
        return ROTATION[body](np.asarray(t, float))
    rows = axes_from(jnp, orientation_table(body).state(t)[0])
    return jnp.stack([jnp.stack(row, -1) for row in rows], -2)


def equator_axes(body: str, t: Scalar) -> Rows:
    """Like `body_axes`, for the body's equatorial frame, which does not spin.

    The Earth's x axis is the equinox. The Moon's is its equator's node on the J2000 equator.
    """
    xp = arrays_for(t)
    pole = body_axes(body, t)[..., 2, :]
    x = xp.cross(xp.broadcast_to(xp.asarray(_CROSSED[body]), pole.shape), pole)
    x /= xp.linalg.norm(x, axis=-1, keepdims=True)
    return xp.stack([x, xp.cross(pole, x), pole], -2)


def axes_from(xp: Any, angles: Vector) -> tuple[tuple[Scalar, ...], ...]:
    """The three axes, by component, from what the table holds."""
    first, second, pole = _unspun(xp, *angles[:2])
    cos = xp.cos(angles[2])
    sin = xp.sin(angles[2])
    pairs = list(zip(first, second, strict=True))
    return (
        tuple(cos * a + sin * b for a, b in pairs),
        tuple(cos * b - sin * a for a, b in pairs),
        pole,
    )


def orientation_table(body: str) -> EphemerisTable:
    """The table of `body`, from 1950 to 2100."""
    return _fitted(body, on_cpu())


@functools.cache
def _fitted(body: str, _on_cpu: bool) -> EphemerisTable:
    return fit_table(functools.partial(_angles, body), _TERMS)


def _angles(body: str, t: np.ndarray) -> np.ndarray:
    # No polynomial holds a leap second, so each piece counts those up to its middle.
    middle = FIRST + PIECE * (np.floor((t - FIRST) / PIECE) + 0.5)
    matrices = ROTATION[body](t, middle)
    x, y = matrices[:, 2, :2].T
    first, second, _ = (np.array(axis).T for axis in _unspun(np, x, y))
    angle = np.arctan2(np.vecdot(matrices[:, 0], second), np.vecdot(matrices[:, 0], first))
    # Whole turns are put back, so that the angle is smooth through its piece.
    spun = SPIN[body] * (t - middle)
    rest = np.unwrap((angle - spun).reshape(_TERMS, -1), axis=0).ravel()
    return np.column_stack([x, y, spun + rest])


def _unspun(xp: Any, x: Scalar, y: Scalar) -> tuple[tuple[Scalar, ...], ...]:
    """J2000's axes, after the least turn that takes its pole to the one with this `x` and `y`."""
    z = xp.sqrt(1 - x * x - y * y)
    k = 1 / (1 + z)
    return (1 - k * x * x, -k * x * y, -x), (-k * x * y, 1 - k * y * y, -y), (x, y, z)


def map_axes(body: str, t: Scalar) -> Rows:
    """`body_axes` of the frame that latitudes and longitudes are given in."""
    axes = body_axes(body, t)
    if body == "earth":
        return axes
    # Term by term, since a kernel cannot hold a library's product of matrices.
    return sum(TO_PRINCIPAL[k][:, None] * axes[..., k : k + 1, :] for k in range(3))


def map_axes_along(body: str, t: np.ndarray) -> np.ndarray:
    """`map_axes` at very many times in order. All but the spin is slow, so it is interpolated."""
    coarse = np.linspace(t[0], t[-1], 2 + int((t[-1] - t[0]) / _SLOW))
    unspun = erfa.ufunc.rz(-SPIN[body] * (coarse - t[0]), map_axes(body, coarse))
    columns = [np.interp(t, coarse, column) for column in unspun.reshape(-1, 9).T]
    return erfa.ufunc.rz(SPIN[body] * (t - t[0]), np.stack(columns, -1).reshape(-1, 3, 3))


class Turning(NamedTuple):
    """A direction `fixed` to the Earth, near the time `t` at which the Earth has these `axes`.

    It only spins from there, which is right to 3e-7 rad for a day.
    """

    t: Scalar
    axes: Rows
    fixed: Vector

    @classmethod
    def near(cls, t: Scalar, fixed: Vector) -> "Turning":
        """That of a vector in the Earth's own axes."""
        return cls(np.float64(t), body_axes("earth", t), unit(fixed))

    @property
    def pole(self) -> Vector:
        """The Earth's, in J2000."""
        return self.axes[2]

    @jax.numpy_rank_promotion("allow")
    def after(self, seconds: Scalar) -> Vector:
        """The unit vector in J2000, so many `seconds` from `t`."""
        return rotate(dot(self.axes.T, self.fixed), self.pole, SPIN["earth"] * seconds)

    def passing(self, line: Rows, cosine: Rows) -> tuple[Rows, Rows]:
        """The two times, in seconds from `t`, when it has that `cosine` to a unit `line`.

        They are on a new first axis, and repeat each sidereal day. If it never does, they are when
        it is nearest to doing so. Also the cosine that it then has.
        """
        now = self.after(np.zeros(()))
        level = dot(now, self.pole) * dot(line, self.pole)
        swing = dot(now, line) - level + 1j * dot(cross(self.pole, now), line)
        wanted = np.clip((cosine - level) / (np.abs(swing) + 1e-300), -1.0, 1.0)
        angles = np.angle(swing) + np.multiply.outer([1.0, -1.0], np.arccos(wanted))
        return angles / SPIN["earth"], level + wanted * np.abs(swing)
