"""Costly parts of the equations, evaluated for a whole step at once.

A step's stages run one after another, so what they evaluate cannot fill the vector registers. A
smooth quantity is instead evaluated side by side at `NODES`, and interpolated to the stages.
"""

import functools

import numpy as np
from jax import Array, lax

from ftjax.runtime.idioms import once

# Gauss's points, as shares of a step: as many as the order of the highest method.
NODES = 0.5 * (1 + np.polynomial.legendre.leggauss(8)[0])


def at_stages(shares: np.ndarray, values: Array) -> Array:
    """The polynomial through `values` at the `NODES`, at these `shares` of the step."""
    ours, theirs = (np.polynomial.legendre.legvander(2 * x - 1, 7) for x in (shares, NODES))
    weights = (ours @ np.linalg.inv(theirs)).T.reshape(NODES.size, -1, *[1] * (values.ndim - 1))
    return once(
        functools.reduce(lax.add, [w * own for w, own in zip(weights, once(values), strict=True)])
    )
