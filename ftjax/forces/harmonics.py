"""The spherical harmonic expansion of any body's gravity, in that body's own axes.

A derivative of a solid harmonic is a sum of those one degree up (Cunningham, 1970). So the pull and
its gradient are expansions too, whose coefficients are worked out once. Each harmonic is a
polynomial in x, y and z over a power of the radius, so nothing is singular at a pole.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Count, Rows, Scalar, Vector
from ftjax.core.vectors import dot
from ftjax.runtime.idioms import once, row, turns

_AT_ONCE = 2  # rows in one pass of the loop
_REGISTER = 4  # orders in a vector register
_NEGLIGIBLE = 1e-13  # (R/r)^n at which a degree is lost in the rounding of the central term


class Expansion(NamedTuple):
    """A field of some `radius` (km), as tables with a row for each n − m and a column for each m.

    `recurrence` makes the monic Legendre polynomials. `pull` weighs them for the cosines and the
    sines of three components, and `gradient` for those and then xx, xy, xz, yy and yz.
    """

    radius: Scalar
    recurrence: Rows
    pull: Rows
    gradient: Rows


def expansion(gm: float, radius: float, cosines: np.ndarray, sines: np.ndarray) -> Expansion:
    """The expansion of fully normalised coefficients, by degree and order. `gm` is in km³/s²."""
    potential = np.pad(gm / radius * (cosines - 1j * sines), (0, 2))
    pull = _derivatives(potential) / radius
    gradient = np.concatenate([_derivatives(pull[0]), _derivatives(pull[1])[1:]]) / radius

    size = len(potential)
    k, m = np.ogrid[: size + -size % _AT_ONCE, : size + -size % _REGISTER]
    n = k + m
    sectoral = np.sqrt(np.where(m == 0, 1.0, (2 * m + 1) / np.maximum(2 * m * (m > 1), 1)))
    growth = np.sqrt(np.abs(4 * n**2 - 1) / np.maximum(n**2 - m**2, 1))
    leading = np.where(k == 0, sectoral.cumprod(axis=1), growth).cumprod(axis=0)
    terms = np.concatenate([pull, gradient])[:, n.clip(max=size - 1), m.clip(max=size - 1)]
    terms = np.moveaxis(terms * leading * (n < size), 0, 1)
    weights = np.stack([terms.real, terms.imag], axis=1)
    return Expansion(np.float64(radius), (n**2 - m**2) / (4 * n**2 - 1), weights[:, :, :3], weights)


def _derivatives(terms: np.ndarray) -> np.ndarray:
    """The coefficients of the x, y and z derivatives of Re Σ terms·Y, on a body of unit radius."""
    n, m = np.ogrid[: len(terms), : len(terms)]
    terms = np.tril(np.where(m == 0, terms.real, terms)) * np.sqrt((2 * n + 1) / (2 * n + 3))
    up = -terms * np.sqrt((1 + (m == 0)) * (n + m + 1) * (n + m + 2))
    down = terms * np.sqrt((m > 0) * (1 + (m == 1)) * (n - m + 1) * (n - m + 2))
    level = -terms * np.sqrt(np.abs((n + m + 1) * (n - m + 1)))
    up = np.roll(up, 1, axis=1)
    down = np.roll(down, -1, axis=1)
    return np.roll([0.5 * (up + down), -0.5j * (up - down), level], 1, axis=1)


@jax.custom_jvp
def pull(field: Expansion, r: Vector) -> Vector:
    """km/s² at `r` km from the centre, with a ship in each lane of the last axis."""
    return _summed(field, field.pull, r)


@pull.defjvp
def _pull_jvp(primals: tuple, tangents: tuple) -> tuple[Vector, Vector]:
    field, r = primals
    dx, dy, dz = tangents[1]
    sums = _summed(field, field.gradient, r)
    xx, xy, xz, yy, yz = sums[3:]
    rows = (xx, xy, xz), (xy, yy, yz), (xz, yz, -xx - yy)
    return sums[:3], jnp.stack([x * dx + y * dy + z * dz for x, y, z in rows])


def _summed(field: Expansion, weights: Rows, r: Vector) -> Array:
    """Each expansion in `weights`: over the degrees for all orders at once, then over orders."""
    scale = field.radius / dot(r, r, axis=0)
    x, y, z = once(scale * r)
    square = once(scale * field.radius)
    rows, _, count, orders = weights.shape
    significant = lax.stop_gradient(2 * np.log(_NEGLIGIBLE) / jnp.log(square.max()))
    degree = jnp.where((significant >= 0) & (significant < rows), significant + 3, rows + 3).astype(
        jnp.int32
    )
    used = turns(jnp.minimum(degree, orders), orders)

    def add_degrees(turn: Count, carried: tuple[Array, ...]) -> tuple[Array, ...]:
        before, now, sums = carried
        for k in (_AT_ONCE * turn + offset for offset in range(_AT_ONCE)):
            sums += row(weights, k)[:, :, None] * now
            falling = row(field.recurrence, k) * (square[:, None] * before)
            before = now
            now = once(z[:, None] * now - falling)
        return before, now, sums

    def add_order(turn: Count, total: Array) -> Array:
        m = used - 1 - turn
        term = lax.dynamic_index_in_dim(sums, m, -1, False, allow_negative_indices=False)
        return term + jnp.stack([x * total[0] - y * total[1], x * total[1] + y * total[0]])

    one = jnp.ones((x.size, orders))
    pairs = turns(jnp.minimum(degree + _AT_ONCE - 1, rows), rows) // _AT_ONCE
    start = 0 * one, one, jnp.zeros((2, count, *one.shape))
    sums = lax.fori_loop(0, pairs, add_degrees, start)[2]
    blank = jnp.zeros(sums.shape[:-1])
    total = lax.fori_loop(0, used, add_order, blank)
    return once(jnp.sqrt(square) * total[0])
