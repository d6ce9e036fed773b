"""Events inside a step: the minimum of a level function, and where it falls to zero."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Flag, Scalar
from ftjax.numerics.ode.runge_kutta import Step
from ftjax.runtime.idioms import once, turns, where_any

Level: TypeAlias = Callable[[Scalar, Array], Scalar]

_HALVINGS = 44


class Reading(NamedTuple):
    """A level function's value, and its rate per second."""

    value: Scalar
    rate: Scalar

    @classmethod
    def of(cls, level: Level, u: Scalar, r: Array, v: Array) -> "Reading":
        """`level(u, r)` for a ship that moves at `v`."""
        return cls(*map(once, jax.jvp(level, (u, r), (jnp.ones_like(u), v))))


def lowest(
    level: Level, u: Scalar, step: Step, before: Reading, after: Reading
) -> tuple[Scalar, Scalar]:
    """The share of a step from `u`, past its start, where `level` is least; and that value."""

    def turning_point() -> tuple[Scalar, Scalar]:
        # The level is flat at its minimum, so an error in the time barely changes the value.
        share = once(dip(before, after, step.h)[0])
        return share, level(u + share * step.h, once(step.position(share)))

    turning = (step.h * before.rate < 0) & (step.h * after.rate > 0)
    return where_any(turning, turning_point, (jnp.ones_like(u), after.value))


def dip(before: Reading, after: Reading, h: Scalar) -> tuple[Scalar, Scalar]:
    """`lowest` on the cubic through the two ends of a step of `h`."""
    first = h * before.rate
    last = h * after.rate
    rise = after.value - before.value
    square = 3 * rise - 2 * first - last
    cube = first + last - 2 * rise
    share = -first / (square + jnp.sqrt(square**2 - 3 * cube * first))
    share = jnp.where((first < 0) & (last > 0) & (share > 0) & (share < 1), share, 1.0)
    return share, before.value + share * (first + share * (square + share * cube))


def crossing(wanted: Flag, level: Level, u: Scalar, step: Step, before: Scalar) -> Scalar:
    """The share of the step, up to `before`, at which `level` falls to zero. 1 if not `wanted`."""

    def narrow(_: Array, bracket: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
        middle = 0.5 * (bracket[0] + bracket[1])
        clear = level(u + middle * step.h, once(step.position(middle))) > 0
        return jnp.where(clear, middle, bracket[0]), jnp.where(clear, bracket[1], middle)

    bracket = jnp.zeros_like(before), before
    halvings = turns(wanted.any() * _HALVINGS, _HALVINGS)
    return jnp.where(wanted, lax.fori_loop(0, halvings, narrow, bracket)[1], 1.0)
