"""What the integrator needs to know of a second-order system r″ = a(u, r, v)."""

import abc
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from ftjax.core.types import Count, Flag, Scalar


class System(eqx.Module):
    """A system's equations. `u` is the time since the start, and every field is differentiable."""

    @abc.abstractmethod
    def acceleration(self, u: Scalar, r: Array, v: Array, inside: Flag) -> Array:
        """r″. `inside` says which side of `boundary` to use, and holds for a whole step."""

    @abc.abstractmethod
    def timescale(self, u: Scalar, r: Array) -> Scalar:
        """The time in which the acceleration turns by about a radian. It caps the step."""

    def gap(self, u: Scalar, r: Array) -> Scalar:
        """The clearance from whatever can be hit. Its least value is found inside steps too."""
        return jnp.float64(1.0)

    def stops(self) -> bool:
        """Whether an arc ends where its `gap` falls to zero. It is not traced."""
        return False

    def boundary(self, u: Scalar, r: Array) -> Scalar | None:
        """A scaled distance outside a surface where the acceleration jumps, or None."""
        return None


class Tolerance(NamedTuple):
    """The error allowed in a step, and the most steps to take."""

    rtol: Scalar
    position: Scalar
    velocity: Scalar
    max_steps: Count


class Point(NamedTuple):
    """The integrator's state. `r`, `v` and `a` carry lanes."""

    r: Array
    v: Array
    a: Array
    inside: Scalar  # 0 or 1, since Diffrax turns every leaf of its state into a float
