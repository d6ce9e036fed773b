"""The pairs among N bodies, and Newton's pull summed over them.

Vectors are (3, N) or (3, pairs), components first. Any further axes are lanes of an ensemble.
"""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.types import Scalar
from ftjax.core.vectors import dot

_LEAST_SQUARE = 1e-60  # two massless particles may share a place, and 0 × ∞ would be NaN
_MOST_UNROLLED = 16  # sources; XLA fuses a short sum of terms better than a reduction


@dataclasses.dataclass(frozen=True)
class Pairs:
    """Each pair of `count` bodies that holds at least one of `sources`, once."""

    count: int
    sources: tuple[int, ...]

    @functools.cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the higher index of each pair."""
        sources = np.array(self.sources, np.int32)
        index = np.arange(self.count, dtype=np.int32)
        row, other = np.nonzero((index > sources[:, None]) | ~np.isin(index, sources))
        return np.minimum(sources[row], index[other]), np.maximum(sources[row], index[other])

    def places(self, bodies: np.ndarray) -> np.ndarray:
        """The index in the list of the pair of each of `bodies` with every body, or -1."""
        row = np.full(self.count, len(bodies))
        row[bodies] = np.arange(len(bodies))
        places = np.full((len(bodies) + 1, self.count), -1, np.int32)
        for own, other in (self.ends, self.ends[::-1]):
            places[row[own], other] = np.arange(len(self))
        return places[:-1]

    @property
    def unrolled(self) -> bool:
        """Whether `pull` is written out source by source, with no reduction."""
        return len(self.sources) <= _MOST_UNROLLED

    def __len__(self) -> int:
        return len(self.ends[0])

    def across(self, vectors: Array) -> Array:
        """Each pair's second vector minus its first."""
        return _take(vectors, self.ends[1], 1) - _take(vectors, self.ends[0], 1)

    def total(self, values: Array) -> Array:
        """The sum of each pair's two values."""
        return _take(values, self.ends[0], 0) + _take(values, self.ends[1], 0)

    def table(self, values: Array) -> Array:
        """A last axis of pairs as a symmetric matrix, with NaN where no pair is listed."""
        padded = jnp.concatenate([values, jnp.full((*values.shape[:-1], 1), jnp.nan)], axis=-1)
        return padded[..., self.places(np.arange(self.count))]

    def pull(self, gm: Array, r: Array) -> tuple[Array, Array]:
        """Every body's acceleration, and each pair's `nearness`.

        This is `forces.laws.point_mass` split in two, so that a pair shares one root and one
        division. They are most of the cost of a step.
        """
        separation = self.across(r)
        near = nearness(dot(separation, separation, axis=0))
        if not len(self):
            return jnp.zeros_like(r), near
        sources = np.array(self.sources)
        places = self.places(sources)
        others = (places >= 0).reshape(places.shape + (1,) * (r.ndim - 2))
        weights = _take(near, np.maximum(places, 0), 0)
        if not self.unrolled:
            weights = weights * others * _take(gm, sources, 0)[:, None]
            towards = _take(r, sources, 1)[:, :, None] - r[:, None]
            return (towards * weights[None]).sum(axis=1), near
        terms = (
            (r[:, k : k + 1] - r) * (weights[row] * others[row] * gm[k : k + 1])[None]
            for row, k in enumerate(self.sources)
        )
        return functools.reduce(jnp.add, terms), near


def nearness(square: Scalar) -> Array:
    """1/d³, from d²."""
    square = jnp.maximum(square, _LEAST_SQUARE)
    return 1 / (square * jnp.sqrt(square))


def _take(values: Array, indices: np.ndarray, axis: int) -> Array:
    return jnp.asarray(values).at[(slice(None),) * axis + (indices,)].get(mode="promise_in_bounds")
