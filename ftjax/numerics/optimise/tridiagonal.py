"""The least change that closes a chain of hundreds of nodes, in work linear in their number.

Each link's residuals depend on the nodes at its two ends, so the normal equations are block
tridiagonal. Their Cholesky factor is found from the Jacobian itself, a link at a time, so that its
condition number is not squared (Paige, 1973).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Count, Rows
from ftjax.numerics.optimise.dense import blend, length, times
from ftjax.runtime.compiled import compiled
from ftjax.runtime.devices import on_host
from ftjax.runtime.idioms import once, row, with_row
from ftjax.runtime.kernel import one_kernel

_LINKS = 256, 1024, 4096  # the lengths that are compiled, and after them each power of two


class Chain(NamedTuple):
    """For each link k, the linear model residuals[k] + own[k]·x[k] + onward[k]·x[k + 1]."""

    residuals: Rows
    own: Rows
    onward: Rows


def least_change(chain: Chain, damping: Rows = 0.0) -> np.ndarray:
    """The x of least |x|² + Σ model²/damping, a row for each node. It is NaN if there is none.

    `damping` has a value for each of a link's residuals. With none, they must vanish.
    """
    count, rows = chain.residuals.shape
    room = next((size for size in _LINKS if size > count), 2 ** count.bit_length())
    padded = (np.pad(field, [(0, room - count)] + [(0, 0)] * (field.ndim - 1)) for field in chain)
    with on_host():
        x = compiled(_in_one_kernel)(Chain(*padded), np.full(rows, damping), np.int32(count))
    return x[: count + 1]


def _in_one_kernel(chain: Chain, damping: Array, count: Count) -> Array:
    return one_kernel(_least_change)(chain, damping, count)


@jax.numpy_rank_promotion("allow")
def _least_change(chain: Chain, damping: Array, count: Count) -> Array:
    """`least_change` of the first `count` links. There must be a blank one after them."""
    room, rows, columns = chain.own.shape
    regulariser = jnp.sqrt(damping) * np.eye(rows)

    def forward(k: Count, carried: tuple[Array, ...]) -> tuple[Array, ...]:
        """Factor link k, whose own node has been reduced to `left`, and substitute forward."""
        left, pending, factors, halfway = carried
        # The first node has no link before it, so a pass with a blank link reduces it.
        onward = jnp.where(k < 0, 0.0, row(chain.onward, jnp.maximum(k, 0)))
        upper = jnp.hstack([left, onward, regulariser])
        lower = jnp.hstack([0 * left, row(chain.own, k + 1), 0 * regulariser])
        factor = _lower_factor(jnp.vstack([upper, lower]))
        solved, pending = _substituted(
            factor[:rows], jnp.append(pending, row(chain.residuals, k + 1))
        )
        place = jnp.maximum(k, 0)
        factors = with_row(factors, place, factor[:rows])
        halfway = with_row(halfway, place, solved)
        return factor[rows:, rows:].T, pending, factors, halfway

    def backward(turn: Count, carried: tuple[Array, Array]) -> tuple[Array, Array]:
        """The multipliers of a link, from those of the one after it; and the node between them."""
        later, x = carried
        k = count - 1 - turn
        place = jnp.maximum(k, 0)
        own = jnp.where(
            k < 0, 0.0, _back_substituted(row(factors, place), row(halfway, place), later)
        )
        node = blend(own, row(chain.onward, place)) + blend(later, row(chain.own, k + 1))
        return own, with_row(x, k + 1, -node)

    blank = jnp.zeros((rows, rows)), jnp.zeros(rows)
    stores = jnp.zeros((room, rows, 2 * rows)), jnp.zeros((room, rows))
    *_, factors, halfway = lax.fori_loop(np.int32(-1), count, forward, (*blank, *stores))
    start = blank[1], jnp.zeros((room, columns))
    return lax.fori_loop(np.int32(0), count + 1, backward, start)[1]


def _lower_factor(matrix: Array) -> Array:
    """The transpose of L, where L·Lᵀ = matrix·matrixᵀ, by modified Gram–Schmidt."""
    rows = np.arange(len(matrix))

    def eliminate(left: Array, k: Count) -> tuple[Array, Array]:
        axis = once(row(left, k) / (length(row(left, k)) + 1e-300))
        column = once(jnp.where(rows >= k, times(left, axis), 0.0))
        return left - column[:, None] * axis, column

    return lax.scan(eliminate, matrix, rows)[1]


def _substituted(columns: Array, right: Array) -> tuple[Array, Array]:
    """Forward substitution through some `columns` of L: their unknowns, and what is left."""

    def take_out(right: Array, k: Count) -> tuple[Array, Array]:
        column = row(columns, k)
        solved = row(right, k) / (row(column, k) + 1e-300)
        return right - solved * column, solved

    right, solved = lax.scan(take_out, right, np.arange(len(columns)))
    return solved, right[len(columns) :]


def _back_substituted(columns: Array, right: Array, later: Array) -> Array:
    """Back substitution through some `columns` of L, given the `later` unknowns."""

    def solve(known: Array, k: Count) -> tuple[Array, None]:
        column = row(columns, k)
        return with_row(known, k, (row(right, k) - (column * known).sum()) / row(column, k)), None

    known = jnp.append(0 * right, later)
    return lax.scan(solve, known, np.arange(len(columns)), reverse=True)[0][: len(columns)]
