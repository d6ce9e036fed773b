"""A short coast as a Taylor series."""

import functools

import jax.numpy as jnp

from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import dot
from ftjax.runtime.idioms import once


def expected_position(gm: Scalar, r: Vector, v: Vector, a: Vector, seconds: Scalar) -> Vector:
    """km, to the fifth order. The terms after the acceleration `a` are those of two bodies."""
    square = dot(r, r, axis=0)
    k = once(gm / (square * jnp.sqrt(square)))
    p, q = once(dot(r, v, axis=0) / square), once(dot(v, v, axis=0) / square - k)
    terms = (
        k / 120 * (15 * p * (7 * p**2 - k - 3 * q) * r + (k + 9 * q - 45 * p**2) * v),
        k / 24 * ((3 * q - 15 * p**2 + k) * r + 6 * p * v),
        k / 6 * (3 * p * r - v),
    )
    highest_first = *map(once, terms), a / 2, v, r
    return functools.reduce(lambda total, term: total * seconds + term, highest_first)
