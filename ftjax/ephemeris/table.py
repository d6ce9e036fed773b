"""A body's path as polynomial pieces, which is all that traced code sees of an ephemeris."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ftjax.core.constants import DAY
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.numerics.kernel import read_row

# The pieces line up with DE440's own records, so they reproduce it to rounding. Every table has
# one shape, from December 1949 to January 2101, so another ephemeris never compiles again.
PIECE = 4 * DAY
FIRST = -0.5 * DAY - 4568 * PIECE
PIECES = 13796
TERMS = 14


class Table(eqx.Module):
    """Each piece's monomial coefficients on [−1, 1] (km), and the `span` of `t` that has data.

    A time is `t + offset`: keeping a small offset apart avoids rounding it to 1e-7 s. Outside
    `span` every result is NaN.
    """

    coefficients: Float[Array, "pieces terms 3"]
    span: Float[Array, "2"]

    def covers(self, t: Scalar) -> Flag:
        """Whether there is data at `t`."""
        return (t >= self.span[0]) & (t <= self.span[1])

    def position(self, t: Scalar, offset: Scalar = 0.0) -> Vector:
        """km from the Earth."""
        piece = jnp.floor(lax.stop_gradient((t - FIRST) + offset) / PIECE)
        x = ((t - (FIRST + (piece + 0.5) * PIECE)) + offset) * (2 / PIECE)
        # An index out of range is clamped, onto an end piece that holds NaN.
        terms = read_row(self.coefficients, piece.astype(jnp.int32))
        position = terms[-1]
        for k in reversed(range(TERMS - 1)):
            position = position * x + terms[k]
        return position

    def state(self, t: Scalar, offset: Scalar = 0.0) -> tuple[Vector, Vector]:
        """km and km/s from the Earth."""
        return _with_rate(lambda u: self.position(t, u), offset)

    def acceleration(self, t: Scalar, offset: Scalar = 0.0) -> Vector:
        """km/s² relative to the Earth."""
        return _with_rate(lambda u: self.state(t, u)[1], offset)[1]


def fit_table(position: Callable[[np.ndarray], np.ndarray]) -> Table:
    """The table of `position(t)`, which gives NaN where it has no data."""
    # Chebyshev nodes, on whole seconds so that no time is rounded.
    offsets = np.round(0.5 * PIECE * np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS))
    middles = FIRST + PIECE * (np.arange(PIECES) + 0.5)
    samples = position(np.add.outer(offsets, middles).ravel()).reshape(TERMS, -1)
    powers = np.vander(offsets * (2 / PIECE), increasing=True)
    coefficients = np.linalg.solve(powers, samples).reshape(TERMS, PIECES, 3).swapaxes(0, 1).copy()
    coefficients[[0, -1]] = np.nan
    known = middles[np.isfinite(coefficients).all(axis=(1, 2))]
    if not known.size:
        raise ValueError("it covers no four whole days from 1950 to 2100.")
    span = np.array([known[0] - 0.5 * PIECE, known[-1] + 0.5 * PIECE - 1e-3])
    # The table is cached, so it must be concrete even if a trace asked for it first.
    with jax.ensure_compile_time_eval():
        return Table(jax.device_put(coefficients), jax.device_put(span))


def _with_rate(path: Callable[[Scalar], Vector], at: Scalar) -> tuple[Vector, Vector]:
    return jax.jvp(path, (jnp.float64(at),), (jnp.float64(1.0),))
