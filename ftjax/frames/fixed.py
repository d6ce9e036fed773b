"""Positions and velocities in the frames that turn with the Earth and the Moon.

Vectors are from the body's centre, with their components on the last axis.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import arrays_for, is_traced
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.frames.axes import body_axes
from ftjax.frames.theories import ROTATION, SPIN, TO_PRINCIPAL

BODY_OF = {"itrf": "earth", "moon_me": "moon", "moon_pa": "moon"}

_RATE_STEP = 64.0  # seconds each way, in the central difference that gives a theory's rate


@jax.numpy_rank_promotion("allow")
def to_fixed(frame: str, t: Scalar, r: Vector, v: Vector) -> tuple[Vector, Vector]:
    """J2000's km and km/s, as they are seen from the turning `frame`."""
    axes, rates = _turning_axes(frame, t)
    return _times(axes, r), _times(axes, v) + _times(rates, r)


@jax.numpy_rank_promotion("allow")
def from_fixed(frame: str, t: Scalar, r: Vector, v: Vector) -> tuple[Vector, Vector]:
    """The inverse of `to_fixed`."""
    axes, rates = _turning_axes(frame, t)
    inertial = _times(axes.mT, r)
    return inertial, _times(axes.mT, v - _times(rates, inertial))


def _turning_axes(frame: str, t: Scalar) -> tuple[Rows, Rows]:
    """The matrices whose rows are the frame's axes in J2000, and their rates."""
    body = BODY_OF[frame]
    if is_traced(t):
        axes, rates = jax.jvp(functools.partial(body_axes, body), (t,), (jnp.ones_like(t),))
    else:
        # All three count the same leap seconds, and the sine makes a constant spin's rate exact.
        t = np.asarray(t, float)
        before, axes, after = (ROTATION[body](t + side * _RATE_STEP, t) for side in (-1, 0, 1))
        rates = (after - before) * (0.5 * SPIN[body] / np.sin(SPIN[body] * _RATE_STEP))
    return (TO_PRINCIPAL.T @ axes, TO_PRINCIPAL.T @ rates) if frame == "moon_me" else (axes, rates)


def _times(matrices: Rows, vectors: Vector) -> Vector:
    return arrays_for((matrices, vectors)).einsum("...ij,...j->...i", matrices, vectors)
