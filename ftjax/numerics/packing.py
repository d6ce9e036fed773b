"""A record of arrays as one vector of floats, since each array passed to a kernel costs time."""

import dataclasses
import functools
import math
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

R = TypeVar("R")


@dataclasses.dataclass(frozen=True)
class Packing(Generic[R]):
    """Where the numbers go, of records of one `structure` whose `leaves` have one shape and type.

    It is hashable, so compiled code can be keyed on it.
    """

    structure: Any
    leaves: tuple[tuple[tuple[int, ...], np.dtype], ...]

    @classmethod
    def of(cls, record: R) -> "Packing[R]":
        """That of records like this one."""
        leaves, structure = jax.tree.flatten(record)
        arrays = (leaf if hasattr(leaf, "dtype") else np.asarray(leaf) for leaf in leaves)
        return cls(structure, tuple([(leaf.shape, np.dtype(leaf.dtype)) for leaf in arrays]))

    def __getstate__(self) -> dict[str, Any]:
        return {"structure": self.structure, "leaves": self.leaves}

    @functools.cached_property
    def spans(self) -> list[slice]:
        """Each leaf's part of the vector."""
        ends = np.cumsum([0, *(math.prod(shape) for shape, _ in self.leaves)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    @functools.cached_property
    def size(self) -> int:
        """The length of the vector."""
        return self.spans[-1].stop if self.leaves else 0

    @functools.cached_property
    def slots(self) -> R:
        """The record, with each number's index in its place."""
        parts = zip(self.spans, self.leaves, strict=True)
        return self.structure.unflatten(
            np.arange(span.start, span.stop).reshape(shape) for span, (shape, _) in parts
        )

    def unpack(self, vectors: Any) -> R:
        """The record on the last axis of `vectors`. In NumPy, its floats are views of them."""
        batch = vectors.shape[:-1]
        parts = zip(self.spans, self.leaves, strict=True)
        return self.structure.unflatten(
            vectors[..., span].reshape(batch + shape).astype(kind, copy=False)
            for span, (shape, kind) in parts
        )

    def views(self, vectors: Any) -> R:
        """`unpack` with every leaf left as floats, so that NumPy can also write through it."""
        batch = vectors.shape[:-1]
        parts = zip(self.spans, self.leaves, strict=True)
        return self.structure.unflatten(
            vectors[..., span].reshape(batch + shape) for span, (shape, _) in parts
        )


def pack(record: Any) -> Any:
    """The numbers of `record` as one vector, in the order of its leaves."""
    leaves = jax.tree.leaves(record)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        return jnp.concatenate([jnp.ravel(leaf) for leaf in leaves], dtype=float)
    return np.concatenate(leaves, axis=None)


def with_columns(rows: Any, slots: np.ndarray, values: Any) -> Any:
    """A copy of the matrix `rows` with these `values` in the columns at those `slots`."""
    if isinstance(rows, jax.core.Tracer) or isinstance(values, jax.core.Tracer):
        return jnp.asarray(rows).at[:, slots].set(values)
    rows = np.array(rows)
    rows[:, slots] = values
    return rows


def stacked(records: list[R]) -> R:
    """Like records as one, with a leading axis on every leaf."""
    rows = [jax.tree.leaves(record) for record in records]
    return jax.tree.unflatten(
        jax.tree.structure(records[0]), map(np.array, zip(*rows, strict=True))
    )


def pack_rows(records: R) -> tuple[Packing[R], np.ndarray]:
    """The packing of one of some `records`, and a row of numbers for each.

    Every leaf has a leading axis, which is of length one where all the records share that leaf.
    """
    leaves, structure = jax.tree.flatten(records)
    packing = _interned(structure, tuple([(leaf.shape[1:], leaf.dtype) for leaf in leaves]))
    numbers = np.empty((max(map(len, leaves)), packing.size))
    for span, leaf in zip(packing.spans, leaves, strict=True):
        numbers[:, span] = leaf.reshape(len(leaf), -1)
    return packing, numbers


_interned: Any = functools.lru_cache(maxsize=256)(Packing)


def row_of(records: R, k: Any) -> R:
    """One of some `records`, as `pack_rows` takes them, or those at an array of indices."""
    return jax.tree.map(lambda leaf: leaf[k % len(leaf)], records)
