"""The Levenberg–Marquardt step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Count, Flag, Rows, Scalar
from ftjax.numerics.optimise.dense import least_norm, length
from ftjax.runtime.idioms import once

_EASE = 0.2  # factor on the damping after a step that lowered the residual
_STIFFEN = 10.0  # factor on the damping after a step that did not


class Linearised(NamedTuple):
    """The residuals are the values of those `jets` that are `chosen`, less their `aims`.

    Each row of `jets` is a value, and then its derivatives in the `unknowns`. A step moves an
    unknown less if its `mobility` is lower.
    """

    jets: Rows
    chosen: Flag
    aims: Rows
    unknowns: Count
    mobility: Rows

    @classmethod
    def of(cls, jets: Rows) -> "Linearised":
        """Every row, aimed at zero."""
        rows, columns = jets.shape
        return cls(
            jets, np.ones(rows, bool), np.zeros(rows), np.int32(columns - 1), np.ones(columns - 1)
        )

    @property
    def residuals(self) -> Rows:
        """Zero in the rows that are not chosen."""
        return jnp.where(self.chosen, self.jets[:, 0] - self.aims, 0.0)

    @property
    def size(self) -> Scalar:
        """The residuals' norm. It is NaN unless they and their Jacobian are finite."""
        return length(self.residuals) + jnp.where(self.chosen[:, None], 0 * self.jets, 0.0).sum()

    def step(self, damping: Scalar) -> Rows:
        """The p of the least |residuals + Jacobian·p|² + damping·|p|²."""
        system = self.jets[:, 1:], -self.residuals[None], self.chosen
        return least_norm(*system, damping, self.unknowns, self.mobility[None])[0][0]


class DampedDescent(NamedTuple):
    """The best `x` so far, its `linear` model and its residual's `size`; and the next `trial`."""

    x: Rows
    linear: Linearised
    size: Scalar
    damping: Scalar
    trial: Rows

    @classmethod
    def begin(cls, x: Rows, like: Linearised, damping: float = 1.0) -> "DampedDescent":
        """A descent that has yet to evaluate `x`. Its first step is at most 0.5/√damping long.

        Until then it holds `like`, a placeholder with the shapes of the linearisations to come.
        """
        return cls(x, like, np.float64(np.inf), np.float64(damping / _EASE), x)

    def tell(self, linear: Linearised) -> tuple["DampedDescent", Flag]:
        """The descent after `trial` gave `linear`, and whether that was better. NaN is not."""
        size = once(linear.size)
        better = once(size < self.size)
        x, linear, size = jax.tree.map(
            lambda new, old: jnp.where(better, new, old),
            (self.trial, linear, size),
            (self.x, self.linear, self.size),
        )
        damping = self.damping * jnp.where(better, _EASE, _STIFFEN)
        # Damping that falls with the residual keeps Newton's convergence (Fan and Yuan, 2005).
        step = linear.step(damping * jnp.minimum(size, 1e100) ** 2)
        return DampedDescent(x, linear, size, damping, x + step), better
