"""The variational equations, by forward-mode autodiff of a system's own.

A varied array has an axis of columns before its lanes: the value in column 0, then its tangents.
One loop then steps the state and its transition matrix, and a lone flight still fills the vector
registers. `jax.jacfwd` of the whole loop takes three times as long, to compile and to run.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.runtime.idioms import once

COLUMN = -2


def value_of(varied: Array) -> Array:
    """Column 0."""
    return varied[..., 0, :]


def with_value(value: Array, varied: Array | np.ndarray) -> Array:
    """`varied`, with `value` in column 0."""
    return jnp.where(np.arange(varied.shape[COLUMN])[:, None] == 0, value[..., None, :], varied)


def push_columns(function: Callable[..., Any], values: tuple, tangents: tuple) -> tuple[Any, Any]:
    """`function(*values)`, and each column of `tangents` pushed through it.

    A leaf that does not vary has None for its tangents, in the arguments and in the result.
    """
    push = functools.partial(eqx.filter_jvp, function, values)
    return jax.vmap(push, COLUMN, (None, COLUMN))(tangents)


class Varied(NamedTuple):
    """A pytree, and the columns of its leaves' `tangents`. They are None if there is one column."""

    tree: Any
    tangents: list[Array | None] | None

    @classmethod
    def of(cls, tree: Any, tangents: Any, varies: bool) -> "Varied":
        """From a like tree of `tangents`, with None for each leaf that does not vary."""
        if not varies:
            return cls(tree, None)
        structure: Any = jax.tree.structure(tree)
        return cls(tree, jax.tree.map(once, structure.flatten_up_to(tangents)))

    def apply(self, function: Callable[..., Any], *varied: Any, values: Any = None) -> Any:
        """`function(tree, *values)`, as varied arrays. The `values` are by default column 0."""
        values = jax.tree.map(value_of, varied) if values is None else values
        if self.tangents is None:
            return jax.tree.map(lambda leaf: leaf[..., None, :], function(self.tree, *values))
        moved = self._moved()
        return jax.tree.map(
            with_value, *push_columns(function, (self.tree, *values), (moved, *varied))
        )

    def columns_of(self, leaf: Callable[[Any], Array]) -> Array | None:
        """The tangents of one `leaf` of the tree."""
        return None if self.tangents is None else leaf(self._moved())

    def _moved(self) -> Any:
        return jax.tree.unflatten(jax.tree.structure(self.tree), self.tangents or ())
