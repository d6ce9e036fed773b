"""Looking inside a step, for each pair's closest point and for the first contact."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Scalar
from ftjax.core.vectors import dot
from ftjax.nbody.state import PhaseState
from ftjax.numerics.ode.runge_kutta import Point, Step

_HALVINGS = 12  # enough for Newton's method to finish in two rounds


class SweptPairs(NamedTuple):
    """The relative motion of every pair at both ends of a step of `h` seconds."""

    start: PhaseState
    end: PhaseState
    h: Scalar

    def square(self, share: Array) -> Array:
        """Each pair's squared distance at its own `share` of the step, on the quintic."""
        r = Step(Point(*self.start), Point(*self.end), self.h).position(share[None])
        return jnp.asarray(dot(r, r, axis=0))

    def closest(self) -> tuple[Array, Array]:
        """Each pair's share of the step where it is closest, excluding the start, and d² there."""
        start, end = self.start, self.end
        dips = (dot(start.r, start.v, axis=0) < 0) & (dot(end.r, end.v, axis=0) > 0)
        at_end = dot(self.end.r, self.end.r, axis=0)
        whole = jnp.ones_like(at_end)

        def inside() -> tuple[Array, Array]:
            share = _root(lambda share: -_slope(self.square, share)[1], whole)
            return jnp.where(dips, share, 1.0), jnp.where(dips, self.square(share), at_end)

        return lax.cond(jnp.any(dips), inside, lambda: (whole, at_end))

    def first_contact(self, hits: Array, reach: Array, closest_share: Array) -> Scalar:
        """Seconds until the first of the pairs that `hits` is `reach` apart, or infinity."""

        def locate() -> Scalar:
            share = _root(lambda share: self.square(share) - reach**2, closest_share)
            return self.h * jnp.where(hits, share, 1.0).min(initial=1.0)

        return lax.cond(hits.any(), locate, lambda: jnp.float64(jnp.inf))


def _slope(function: Callable[[Array], Array], x: Array) -> tuple[Array, Array]:
    return jax.jvp(function, (x,), (jnp.ones_like(x),))


def _root(function: Callable[[Array], Array], end: Array) -> Array:
    """Where each element of `function` turns negative on [0, `end`].

    Newton's rounds come last, and give the root its derivative.
    """

    def narrow(i: Array, bracket: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        low, high, x = bracket
        value, slope = _slope(function, x)
        low = jnp.where(value > 0, x, low)
        high = jnp.where(value > 0, high, x)
        newton = x - value / slope
        usable = (i >= _HALVINGS) & (newton >= 0) & (jnp.abs(newton - x) <= 2.0**-_HALVINGS)
        return low, high, jnp.where(usable, newton, lax.stop_gradient(0.5 * (low + high)))

    return lax.fori_loop(0, _HALVINGS + 2, narrow, (jnp.zeros_like(end), end, 0.5 * end))[2]
