"""Dense linear algebra on small padded matrices, as loops that a kernel can hold.

A call to LAPACK would cost more than this arithmetic, and on a GPU would leave the batch.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.types import Count, Flag, Rows, Scalar
from ftjax.runtime.idioms import once, row

_ROUNDING = 1e-15  # of a row's square: damping that keeps dependent rows solvable
_TINY = 1e-300


def times(matrix: Rows, vector: Rows) -> Rows:
    """The matrix times the vector."""
    return (matrix * vector[None]).sum(1)


def blend(weights: Rows, matrix: Rows) -> Rows:
    """The sum of the matrix's rows, each times its weight."""
    return (weights[:, None] * matrix).sum(0)


def length(vector: Rows) -> Scalar:
    """The Euclidean norm along the last axis."""
    return jnp.sqrt((vector * vector).sum(-1))


def product(left: Rows, right: Rows, inner: Count) -> Rows:
    """`left @ right`, where only the first `inner` terms of each sum are not zero."""

    def add(k: Count, total: Rows) -> Rows:
        column = lax.dynamic_slice_in_dim(left, k, 1, 1, allow_negative_indices=False)
        return total + column * row(right, k)[None]

    return lax.fori_loop(0, inner, add, jnp.zeros((len(left), right.shape[1])))


def least_norm(
    matrix: Rows, right: Rows, chosen: Flag, damping: Scalar, size: Count, mobility: Any = 1.0
) -> tuple[Rows, Rows]:
    """For each row b of `right`, the x of least |matrix·x − b|² + damping·|x|², by `chosen` rows.

    Only the first `size` columns count, and in |x| each is divided by its `mobility`. It also
    gives a square root of the projector onto what the rows leave free. With no damping, that
    root's first rows are an orthonormal basis of their null space.

    The rows are taken in one at a time, by Householder's reflection, so the condition number is
    never squared.
    """
    rows = np.arange(len(matrix))
    columns = np.arange(matrix.shape[1])

    def take_in(carried: tuple[Flag, Count, Rows, Rows]) -> tuple[Flag, Count, Rows, Rows]:
        left, slot, solutions, root = carried
        k = jnp.where(left, rows, rows.size).min()
        normal = once(row(matrix, k))
        free = times(root, normal)
        square = (free * free).sum()
        regulariser = damping + _ROUNDING * (normal * normal).sum() + _TINY
        gain = once(blend(free, root) / (square + regulariser))
        residual = once(row(right.T, k) - times(solutions, normal))
        pole = jnp.where(row(free, slot) < 0, -1.0, 1.0) * jnp.sqrt(square)
        reflector = once(free + jnp.where(columns == slot, pole, 0.0))
        image = once(blend(reflector, root) * (2 / ((reflector * reflector).sum() + _TINY)))
        kept = once(jnp.where(columns == slot, jnp.sqrt(regulariser / (square + regulariser)), 1.0))
        return (
            left & (rows != k),
            jnp.where(slot > 0, slot, size) - 1,
            solutions + residual[:, None] * gain[None],
            kept[:, None] * (root - reflector[:, None] * image[None]),
        )

    identity = jnp.where(
        (columns[:, None] == columns[None]) & (columns < size)[None], mobility, 0.0
    )
    start = chosen, size - 1, jnp.zeros((len(right), columns.size)), identity
    return lax.while_loop(lambda carried: carried[0].any(), take_in, start)[2:]


def positive_inverse(matrix: Rows, size: Count) -> tuple[Rows, Flag]:
    """The inverse of a symmetric matrix's first `size` rows and columns, and whether they are
    positive definite. If not, the inverse is unfinished."""
    places = np.arange(len(matrix))

    def sweep(carried: tuple[Count, Rows, Flag]) -> tuple[Count, Rows, Flag]:
        k, swept, _ = carried
        pivot = row(row(swept, k), k)
        at = places == k
        column = once(jnp.where(at, -1.0, row(swept, k)))
        others = jnp.where(at[:, None] | at[None], 0.0, swept)
        return k + 1, others - column[:, None] * once(column / pivot)[None], pivot > 0

    def unfinished(carried: tuple[Count, Rows, Flag]) -> Flag:
        return (carried[0] < size) & carried[2]

    _, swept, positive = lax.while_loop(unfinished, sweep, (0 * size, matrix, np.True_))
    return -swept, positive
