"""The time equation T(x) of Lambert's problem, and its roots.

x runs from −1 (an infinite ellipse) through 1 (the parabola) to infinity. With no whole
revolution T falls all the way. With one or more, x stays under 1 and T has a single minimum.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax

from ftjax.core.types import Count, Flag, Scalar
from ftjax.twobody.scalars import implicit_root, polynomial

# Battin's hypergeometric series 2F1(3, 1; 5/2; z), exact to rounding within the limit.
_SERIES = [math.prod((3 + j) / (2.5 + j) for j in range(k)) for k in range(14)]
_SERIES_LIMIT = 0.06
_NEAR_PARABOLA = 1e-5  # of |1 − x²|, within which the derivatives' formulae are 0/0
_LAST_STEP = 1e-5  # a relative error that one more step of third order takes to rounding
_MAX_STEPS = 60


class TimeCurve(NamedTuple):
    """T(x) for one geometry. `gap` is 1 − λ², given apart as it would cancel for a short chord.

    `revs` is None when it is known to be zero, which leaves out the search for the minimum.
    """

    lam: Scalar
    gap: Scalar
    revs: Scalar | None

    def y(self, x: Scalar) -> Scalar:
        """The companion variable √(1 − λ²(1 − x²))."""
        return jnp.sqrt(self.gap + (self.lam * x) ** 2)

    def time(self, x: Scalar) -> Scalar:
        """The flight time in units of √(s³/2μ), with s the semiperimeter."""
        lam = self.lam
        y = self.y(x)
        eta = jnp.where(lam * x > 0, self.gap / (y + jnp.abs(lam * x)), y - lam * x)
        cos = lam + x * eta
        z = 0.5 * (1 - cos)
        near = jnp.abs(z) < _SERIES_LIMIT
        series = 2 / 3 * eta**3 * polynomial(_SERIES, jnp.where(near, z, 0.0)) + 2 * lam * eta

        one_minus_x2 = (1 - x) * (1 + x)
        one_minus_x2 = jnp.where(one_minus_x2 == 0, 1.0, one_minus_x2)
        root = jnp.sqrt(jnp.abs(one_minus_x2))
        sin = eta * root
        angle = jnp.where(one_minus_x2 > 0, jnp.arctan2(sin, cos), jnp.log(sin + jnp.abs(cos)))
        time = jnp.where(near, series, (angle / root - x + lam * y) / one_minus_x2)
        return time if self.revs is None else time + self.revs * jnp.pi / root**3

    def solve(self, time: Scalar, larger: Flag) -> tuple[Scalar, Flag, Flag]:
        """The x with T(x) = `time`, whether there is one, and whether the search converged."""
        fixed, goal = lax.stop_gradient((self, time))
        x, exists, converged = fixed._search(goal, larger)
        root = implicit_root(lambda x: self.time(x) - time, jnp.where(exists & converged, x, 0.0))
        return root, exists, converged

    def _search(self, goal: Scalar, larger: Flag) -> tuple[Scalar, Flag, Flag]:
        guess = self._direct_guess(goal)
        low = jnp.full_like(goal, -1.0)
        high = jnp.full_like(goal, jnp.inf)
        exists: Flag = jnp.array(True)
        rising: Flag = False
        if self.revs is not None:
            # T(−x) > T(x), so the root left of the minimum has the smaller |x| and the smaller a.
            multi_rev = self.revs > 0
            fastest, _ = _bracketed(
                self._step_to_minimum, jnp.zeros_like(goal), low, -low, ~multi_rev
            )
            exists = ~multi_rev | (goal >= self.time(fastest))
            rising = multi_rev & larger
            low = jnp.where(rising, fastest, low)
            high = jnp.where(multi_rev, jnp.where(larger, 1.0, fastest), high)
            turns = self.revs * jnp.pi
            ratio = _power(
                jnp.where(larger, 8 * goal / turns, (turns + jnp.pi) / (8 * goal)), 2 / 3
            )
            guess = jnp.where(multi_rev, _within((ratio - 1) / (ratio + 1), low, high), guess)

        def householder(x: Scalar) -> tuple[Scalar, Flag, Flag]:
            time, d1, d2, d3 = self._derivatives(x)
            error = time - goal
            step = (
                error * (d1**2 - error * d2 / 2) / (d1 * (d1**2 - error * d2) + d3 * error**2 / 6)
            )
            straight = jnp.abs(error * d2) < _LAST_STEP * d1**2  # false beside a double root
            last = jnp.abs(error) < jnp.where(straight, _LAST_STEP, 1e-14) * goal
            return step, (error > 0) == rising, last

        x, converged = _bracketed(householder, guess, low, high, ~exists)
        return x, exists, converged

    def _direct_guess(self, goal: Scalar) -> Scalar:
        """A start for no whole revolution: Izzo's, but with the true asymptote at x = −1."""
        lam = self.lam
        root = jnp.sqrt(self.gap)
        at_zero = jnp.arctan2(root, lam) + lam * root
        at_one = 2 / 3 * (1 - lam**3)
        slow = goal >= at_zero
        scale = jnp.pi / 8**0.5
        base = jnp.where(slow, scale / (goal - at_zero + scale), at_zero / goal)
        ellipse = _power(base, jnp.where(slow, 2 / 3, math.log(2) / jnp.log(at_zero / at_one))) - 1
        hyperbola = 1 + 2.5 * at_one * (at_one - goal) / (goal * (1 - lam**5))
        return jnp.where(goal < at_one, hyperbola, ellipse)

    def _step_to_minimum(self, x: Scalar) -> tuple[Scalar, Flag, Flag]:
        _, d1, d2, d3 = self._derivatives(x)
        step = d1 * d2 / (d2**2 - d1 * d3 / 2)
        return step, d1 > 0, jnp.abs(d1) < _LAST_STEP

    def _derivatives(self, x: Scalar) -> tuple[Scalar, Scalar, Scalar, Scalar]:
        """T and its first three derivatives."""
        lam = self.lam
        y = self.y(x)
        time = self.time(x)
        one_minus_x2 = (1 - x) * (1 + x)
        d1 = (3 * time * x - 2 + 2 * lam**3 * x / y) / one_minus_x2
        d2 = (3 * time + 5 * x * d1 + 2 * self.gap * (lam / y) ** 3) / one_minus_x2
        d3 = (7 * x * d2 + 8 * d1 - 6 * self.gap * (lam / y) ** 5 * x) / one_minus_x2
        parabolic = (jnp.abs(one_minus_x2) < _NEAR_PARABOLA) & (x > 0)
        if self.revs is not None:
            parabolic &= self.revs == 0
        d1 = jnp.where(parabolic, -0.4 * (1 - lam**5), d1)
        return time, d1, jnp.where(parabolic, 0.0, d2), jnp.where(parabolic, 0.0, d3)


def _bracketed(
    propose: Callable[[Scalar], tuple[Scalar, Flag, Flag]],
    x: Scalar,
    low: Scalar,
    high: Scalar,
    done: Flag,
) -> tuple[Scalar, Flag]:
    """A root between `low` and `high`, bisecting whenever a step would leave them.

    `propose(x)` gives the step to subtract, whether x is past the root, and whether that step
    is the last one needed.
    """
    Search = tuple[Scalar, Scalar, Scalar, Flag, Count]

    def advance(search: Search) -> Search:
        x, low, high, _, count = search
        step, past, last = propose(x)
        low = jnp.where(past, low, x)
        high = jnp.where(past, x, high)
        inside = (x - step >= low) & (x - step <= high)
        x = jnp.where(last, jnp.where(inside, x - step, x), _within(x - step, low, high))
        return x, low, high, last, count + 1

    def unfinished(search: Search) -> Flag:
        *_, done, count = search
        return ~done & (count < _MAX_STEPS)

    start: Search = (x, low, high, done, 0)
    x, _, _, done, _ = lax.while_loop(unfinished, advance, start)
    return x, done


def _within(x: Scalar, low: Scalar, high: Scalar) -> Scalar:
    """`x` if it is inside the bracket, else its middle, or a step up if it has no upper end."""
    middle = jnp.where(high == jnp.inf, 2 * low + 2, 0.5 * (low + high))
    return jnp.where((x > low) & (x < high), x, middle)


def _power(base: Scalar, exponent: Scalar) -> Scalar:
    """A power that vectorises on a CPU, for guesses, where the last digit does not matter."""
    return jnp.exp(exponent * jnp.log(base))
