"""A cost that is a sum of vectors' lengths, and the step that treats it exactly.

A quadratic model of a length holds only for changes smaller than the vector. It would shrink the
trust region round each burn that vanishes, and take a dozen iterations to get past it.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.types import Count, Flag, Rows, Scalar
from ftjax.numerics.optimise.dense import blend, length, product, times
from ftjax.numerics.optimise.trust_region import Quadratic, trust_step
from ftjax.runtime.idioms import once

_PASSES = 12
_AGREED = 0.02  # of the gain: how closely a pass must predict the cost after its own step
_SHORT = 0.1  # of the cost: a shorter vector is moved less by a restoration


class Norms(NamedTuple):
    """`count` three-vectors, whose components are the rows of `values + slopes·x`.

    Each one's length is rounded at zero by the `smoothing`.
    """

    values: Rows
    slopes: Rows
    smoothing: Scalar
    count: Count

    def at(self, x: Rows) -> tuple[Rows, Rows]:
        """The components at `x`, and the rounded length of each one's vector."""
        components = once(self.values + times(self.slopes, x))
        return components, jnp.sqrt(_dots(components, components) + self.smoothing**2 + 1e-300)

    def cost(self, x: Rows) -> Scalar:
        """The sum of the lengths."""
        return jnp.where(np.arange(self.values.size) < 3 * self.count, self.at(x)[1], 0.0).sum() / 3

    def mobility(self, x: Rows) -> Rows:
        """How freely each unknown may be moved from `x`, up to one. Less for a short vector."""
        return self._of_unknowns(jnp.sqrt(self.at(x)[1] / _SHORT)).clip(0.03, 1.0)

    def sharpness(self, x: Rows) -> Rows:
        """For each unknown, its vector's true length over its rounded one."""
        return self._of_unknowns(jnp.sqrt(1 - (self.smoothing / self.at(x)[1]).clip(max=1) ** 2))

    def _of_unknowns(self, of_components: Rows) -> Rows:
        return jnp.where(self.slopes != 0, of_components[:, None], 1.0).min(0)


class NormStep(NamedTuple):
    """A step `p`, the `change` in the cost, and the multipliers of the limits and of the norms."""

    p: Rows
    change: Scalar
    multipliers: Rows
    duals: Rows


class _PrimalDual(NamedTuple):
    best: NormStep
    last: NormStep
    agreed: Flag
    turn: Count


def step_with_norms(model: Quadratic, norms: Norms, radius: Scalar, held: Flag) -> NormStep:
    """The trust-region step for the sum of a `model` and the `norms`, which are functions of it.

    Each pass is a quadratic program, by the primal–dual Newton method of Chan, Golub and Mulet
    (1999). It converges from a poor guess, where plain Newton would oscillate across a kink.
    """
    zero = jnp.zeros_like(model.gradient)
    before = norms.cost(zero)

    def revise(passes: _PrimalDual) -> _PrimalDual:
        p, multipliers, duals = passes.last.p, passes.last.multipliers, passes.last.duals
        components, lengths = norms.at(p)
        heading = once(components / lengths)

        def dual_change(moves: Rows) -> Rows:
            """The change in the duals, per column of changes in the components."""
            u, w = heading[:, None], duals[:, None]
            across = moves - 0.5 * (w * _dots(u, moves) + u * _dots(w, moves))
            return once(across / lengths[:, None])

        turning = dual_change(norms.slopes)
        hessian = product(norms.slopes.T, turning, 3 * norms.count)
        offset = times(turning, p)
        gradient = model.gradient + blend(heading - offset, norms.slopes)
        local = model._replace(gradient=once(gradient), hessian=model.hessian + hessian)
        new, multipliers = trust_step(local, radius, multipliers > 0)
        duals = once(heading - offset + times(turning, new))

        moved = once(new - p)
        after = norms.cost(new)
        predicted = norms.cost(p) + 0.5 * ((heading + duals) * times(norms.slopes, moved)).sum()
        duals /= jnp.sqrt(_dots(duals, duals)).clip(min=1.0)
        step = NormStep(new, once(model.at(new)[0] + after - before), multipliers, duals)
        better = once(~(step.change >= passes.best.change))
        best = NormStep._make(
            jnp.where(better, *pair) for pair in zip(step, passes.best, strict=True)
        )
        agreed = ~(jnp.abs(after - predicted) > _AGREED * jnp.abs(step.change) + 1e-15)
        # A step that only comes back from a kink says little of what lies beyond it.
        agreed &= (passes.turn == 0) | ~(length(moved) > 0.5 * length(new))
        return _PrimalDual(best, step, agreed, passes.turn + 1)

    first = NormStep(zero, np.float64(np.inf), 1.0 * held, jnp.divide(*norms.at(zero)))
    begun = _PrimalDual(first, first, np.False_, np.int32(0))
    return lax.while_loop(
        lambda passes: ~passes.agreed & (passes.turn < _PASSES), revise, begun
    ).best


def _dots(one: Rows, other: Rows) -> Rows:
    """For each component, the scalar product of its two vectors."""
    x, y, z = (one * other).reshape(-1, 3, *other.shape[1:]).swapaxes(0, 1)
    return once(x + y + z).repeat(3, axis=0)
