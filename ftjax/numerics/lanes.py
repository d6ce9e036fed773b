"""Forward-mode derivatives on a trailing axis of lanes: the value in lane 0, tangents after it.

With the lanes side by side in memory, a value and its whole Jacobian move through SIMD registers
together. That is about three times as fast as `jax.jacfwd` of the same loop.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from ftjax.core.types import Scalar
from ftjax.numerics.linear import times

_SIMD_WIDTH = 4


class Lifted(NamedTuple):
    """A system, the lanes of its perturbed leaves (None for the others), and the time to cover."""

    system: Any
    seeds: Any
    duration: Scalar

    def apply(self, function: Callable[..., Array], *lanes: Array) -> Array:
        """`function(system, *values)`, with the tangents of every lane pushed through it."""
        values = [value_of(each) for each in lanes]
        if lanes[0].shape[-1] == 1:
            return function(self.system, *values)[..., None]
        perturbed = jax.tree.map(lambda _, seed: seed is not None, self.system, self.seeds)
        moving, fixed = eqx.partition(self.system, perturbed)

        def of_moving(part: Any, *args: Array) -> Array:
            return function(eqx.combine(part, fixed), *args)

        def push(*tangents: Any) -> tuple[Array, Array]:
            return jax.jvp(of_moving, (moving, *values), tangents)

        return with_value(*jax.vmap(push, in_axes=-1, out_axes=(None, -1))(self.seeds, *lanes))


def value_of(lanes: Array) -> Array:
    """Lane 0."""
    return lanes[..., 0]


def with_value(value: Array, lanes: Array) -> Array:
    """`lanes` with `value` in lane 0."""
    first = np.arange(lanes.shape[-1]).reshape((1,) * value.ndim + (-1,)) == 0
    return jnp.where(first, value[..., None], lanes)


def seed_lanes(tangents: Any) -> tuple[Any, int, Callable[[Array], Array]]:
    """One lane for each number in `tangents` that is not a symbolic zero.

    Returns the seeds, the count of lanes, and the map from a result's lanes to its tangent.
    """
    leaves, structure = jax.tree.flatten(tangents)
    live = [leaf for leaf in leaves if not isinstance(leaf, SymbolicZero)]
    count = sum(leaf.size for leaf in live)
    width = -(-(count + 1) // _SIMD_WIDTH) * _SIMD_WIDTH if count else 1
    blocks = iter(np.split(np.eye(count, width, 1), np.cumsum([leaf.size for leaf in live])))
    seeds = [
        None if isinstance(leaf, SymbolicZero) else next(blocks).reshape(*leaf.shape, width)
        for leaf in leaves
    ]
    direction = jnp.concatenate([jnp.zeros(0), *(leaf.ravel() for leaf in live)])

    def tangent_of(lanes: Array) -> Array:
        return times(lanes[..., 1 : count + 1], direction)

    return jax.tree.unflatten(structure, seeds), width, tangent_of
