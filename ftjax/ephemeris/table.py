"""A body's path as polynomial pieces, which is all that traced code sees of an ephemeris."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ftjax.core.constants import DAY
from ftjax.core.time import to_iso
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.runtime.idioms import once, table_rows

# The pieces line up with DE440's own records, so they reproduce it to rounding. Every table has
# one shape, from December 1949 to January 2101, so another ephemeris never compiles again.
PIECE = 4 * DAY
FIRST = -0.5 * DAY - 4568 * PIECE
PIECES = 13796
TERMS = 14

_RATES = np.arange(1, TERMS) * (2 / PIECE)


class EphemerisTable(NamedTuple):
    """Each piece's monomial coefficients on [−1, 1] (km), and the `span` of `t` that has data.

    A time is `t + offset`: keeping a small offset apart avoids rounding it to 1e-7 s. Outside
    `span` every result is NaN.
    """

    coefficients: Float[Array, "pieces terms 3"]
    span: Any

    def covers(self, t: Scalar) -> Flag:
        """Whether there is data at `t`."""
        return (t >= self.span[0]) & (t <= self.span[1])

    def dates(self) -> tuple[str, str]:
        """The first and the last whole second of UTC that have data, for a message to name."""
        first, last = np.asarray(self.span)
        return to_iso(first + 0.5, decimals=0), to_iso(last - 0.5, decimals=0)

    def piece(self, index: Count) -> Array:
        """The coefficients of the piece at each `index`, which is their last axis."""
        # An index out of range is clamped, onto an end piece that holds NaN.
        return jnp.moveaxis(table_rows(self.coefficients, index), (-2, -1), (0, 1))

    def state(self, t: Scalar, offset: Scalar = 0.0) -> tuple[Vector, Vector]:
        """km and km/s from the Earth, with their components on a new first axis."""
        index = piece_at(t, offset)
        terms = self.piece(index)
        seconds = from_middle(index, t) + offset
        return evaluate(0, terms, seconds), evaluate(1, terms, seconds)

    def states(self, t: Scalar) -> tuple[np.ndarray, np.ndarray]:
        """`state` on the host: at concrete times, and with the components on a new last axis."""
        t = np.asarray(t, float)
        index = np.fmin(np.fmax(np.floor((t - FIRST) * (1 / PIECE)), 0), PIECES - 1).astype(int)
        terms = np.asarray(self.coefficients)[index]
        x = from_middle(index, t) * (2 / PIECE)
        powers = np.vander(np.ravel(x), TERMS, increasing=True).reshape(*t.shape, 1, TERMS)
        rates = powers[..., :-1] * _RATES
        return (powers @ terms)[..., 0, :], (rates @ terms[..., 1:, :])[..., 0, :]


def piece_at(t: Scalar, offset: Scalar) -> Count:
    """The index of the piece that holds a time."""
    return jnp.floor(((t - FIRST) + offset) * (1 / PIECE)).astype(jnp.int32)


def from_middle(index: Count, t: Scalar) -> Scalar:
    """Seconds from the middle of that piece to `t`."""
    return t - (FIRST + (index.astype(float) + 0.5) * PIECE)


def fit_table(position: Callable[[np.ndarray], np.ndarray], terms: int = TERMS) -> EphemerisTable:
    """The table of `position(t)`, which gives NaN where it has no data."""
    # Chebyshev nodes, on whole seconds so that no time is rounded.
    offsets = np.round(0.5 * PIECE * np.cos(np.pi * (np.arange(terms) + 0.5) / terms))
    middles = FIRST + PIECE * (np.arange(PIECES) + 0.5)
    samples = position(np.add.outer(offsets, middles).ravel()).reshape(terms, -1)
    powers = np.vander(offsets * (2 / PIECE), increasing=True)
    coefficients = np.linalg.solve(powers, samples).reshape(terms, PIECES, 3)
    return as_table(coefficients.swapaxes(0, 1).copy())


def as_table(coefficients: np.ndarray) -> EphemerisTable:
    """The table that takes over these `coefficients`, which are NaN in a piece with no data."""
    coefficients[[0, -1]] = np.nan
    known = np.flatnonzero(np.isfinite(coefficients).all(axis=(1, 2)))
    if not known.size:
        raise ValueError("it covers no four whole days from 1950 to 2100.")
    span = np.array([FIRST + known[0] * PIECE, FIRST + (known[-1] + 1) * PIECE - 1e-3])
    # The table is cached, so it must be concrete even if a trace asked for it first.
    with jax.ensure_compile_time_eval():
        return EphemerisTable(jax.device_put(coefficients), span)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def evaluate(order: int, terms: Array, seconds: Scalar) -> Vector:
    """The position's time derivative of that `order`, at `seconds` from a piece's middle."""
    return _polynomial(order, terms, seconds)


@evaluate.defjvp
def _evaluate_jvp(order: int, primals: tuple, tangents: tuple) -> tuple[Vector, Vector]:
    return evaluate(order, *primals), evaluate(order + 1, *primals) * tangents[1][None]


@functools.partial(jax.jit, static_argnums=0)
def _polynomial(order: int, terms: Array, seconds: Scalar) -> Vector:
    x = (seconds * (2 / PIECE))[None]
    scaled = [math.perm(k, order) * terms[k] for k in range(order, len(terms))]
    # Estrin's scheme, whose products do not wait for each other as Horner's do.
    while len(scaled) > 1:
        pairs = [low + x * high for low, high in zip(scaled[::2], scaled[1::2], strict=False)]
        scaled = pairs + scaled[2 * len(pairs) :]
        x = x * x
    return once(scaled[0] * (2 / PIECE) ** order)
