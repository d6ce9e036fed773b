"""Looking inside a step: for the least gap, and for where a level is crossed."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Flag, Scalar
from ftjax.numerics.lanes import Lifted, value_of
from ftjax.numerics.system import Point

_HALVINGS_TO_MINIMUM = 3  # the gap is flat there, so a rough place gives an exact value
_HALVINGS_TO_CROSSING = 24


class Step(NamedTuple):
    """A step from the share `s0` of the duration to `s1`. `share` below is a share of the step."""

    s0: Scalar
    s1: Scalar
    y0: Point
    y1: Point
    lifted: Lifted

    def position(self, share: Scalar, lanes: Callable[[Array], Array] = value_of) -> Array:
        """The quintic through both ends' positions, velocities and accelerations."""
        h, rest = (self.s1 - self.s0) * self.lifted.duration, 1 - share
        r0, v0, a0, r1, v1, a1 = map(lanes, (*self.y0[:3], *self.y1[:3]))
        early = h * share * rest**3 * ((1 + 3 * share) * v0 + 0.5 * h * share * a0)
        late = h * rest * share**3 * (0.5 * h * rest * a1 - (1 + 3 * rest) * v1)
        return r0 + share**3 * (10 + share * (6 * share - 15)) * (r1 - r0) + early + late

    def measure(self, function: Callable[[Scalar, Array], Scalar], share: Scalar) -> Scalar:
        """`function(u, r)` inside the step."""
        s = self.s0 + share * (self.s1 - self.s0)
        return function(s * self.lifted.duration, self.position(share))

    def deepest(
        self,
        function: Callable[..., Scalar],
        rate_before: Scalar,
        rate_after: Scalar,
        end_gap: Scalar,
    ) -> Array:
        """The share, past the step's start, where the gap `function(u, r)` is least; that gap."""

        def gap(share: Scalar) -> Scalar:
            return self.measure(function, share)

        def falling(share: Scalar) -> Scalar:
            return -jax.jvp(gap, (share,), (jnp.ones_like(share),))[1]

        def turning_point() -> Array:
            share = _root(falling, 1.0, _HALVINGS_TO_MINIMUM)
            return jnp.stack([share, gap(share)])

        dips = (rate_before < 0) & (rate_after > 0)
        return lax.cond(dips, turning_point, lambda: jnp.stack([jnp.ones_like(end_gap), end_gap]))

    def crossing(self, wanted: Flag, function: Callable[..., Scalar], before: Scalar) -> Scalar:
        """The share, up to `before`, at which `function(u, r)` falls to zero. 1 if not `wanted`."""

        def find() -> Scalar:
            return _root(lambda share: self.measure(function, share), before, _HALVINGS_TO_CROSSING)

        return lax.cond(wanted, find, lambda: jnp.float64(1.0))


def gap_and_rate(
    gap: Callable[..., Scalar], s: Scalar, y: Point, duration: Scalar
) -> tuple[Scalar, Scalar]:
    """`gap(u, r)` at `y`, and its rate along the direction of integration."""
    return jax.jvp(gap, (s * duration, value_of(y.r)), (duration, duration * value_of(y.v)))


def _root(function: Callable[[Scalar], Scalar], end: Scalar, halvings: int) -> Scalar:
    """Where `function` turns negative on [0, `end`]: by bisection, and then one secant step."""

    def narrow(i: Array, bracket: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        low, at_low, high, at_high = bracket
        # The first two turns fill in the ends, so that `function` is compiled once.
        x = jnp.where(i == 0, low, jnp.where(i == 1, high, 0.5 * (low + high)))
        value = function(x)
        lower = (i == 0) | ((i > 1) & (value > 0))
        moved = (x, value, high, at_high), (low, at_low, x, value)
        return tuple(jnp.where(lower, a, b) for a, b in zip(*moved, strict=True))

    zero = jnp.float64(0.0)
    low, at_low, high, at_high = lax.fori_loop(
        0, halvings + 2, narrow, (zero, zero, zero + end, zero)
    )
    drop = at_low - at_high
    return low + (high - low) * jnp.clip(at_low / jnp.where(drop > 0, drop, 1.0), 0.0, 1.0)
