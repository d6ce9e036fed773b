"""Work on rows that runs in two ways: by compiled code if they are concrete, and else traced.

`jax.grad` and `jax.vmap` outside `jit` see concrete numbers, so they reuse the planner's code and
compile nothing for a new shape. Under `jit` the same work is traced into the caller's program, for
the platform that it is lowered for, and there is no callback.
"""

import functools
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ftjax.core.inputs import is_traced
from ftjax.runtime.devices import on_host
from ftjax.runtime.kernel import lowering_for_cpu


class Work(Protocol):
    """A hashable function of a pytree that every row shares, and of a matrix of rows."""

    @property
    def size(self) -> int:
        """The length of each row of the result."""

    def __call__(self, shared: Any, rows: Any, /) -> Any:
        """The results, in NumPy if `rows` is."""

    def differentiated(self) -> Self:
        """The forward derivative, which maps a row and its tangent to a result and its tangent."""


def staged(work: Work, shared: Any, rows: Any) -> Any:
    """`work(shared, rows)`. It has forward derivatives of any order, in `rows` alone.

    `vmap` adds rows, so a batch is worked on at once.
    """
    leaves, structure = jax.tree.flatten(shared)
    call = _staged.bind if is_traced((rows, leaves)) else _concrete
    return call(rows, *leaves, work=work, structure=structure)


def _concrete(rows: Any, *leaves: Any, work: Work, structure: Any) -> np.ndarray:
    with on_host():
        return work(structure.unflatten(leaves), np.asarray(rows))


def _traced(cpu: bool, rows: Array, *leaves: Array, work: Work, structure: Any) -> Array:
    with lowering_for_cpu(cpu):
        return work(structure.unflatten(leaves), rows)


def _shape(rows: Any, *_: Any, work: Work, structure: Any) -> Any:
    return rows.update(shape=(rows.shape[0], work.size))


def _forward(primals: Any, tangents: Any, *, work: Work, structure: Any) -> tuple[Array, Array]:
    rows, *leaves = primals
    tangent = ad.instantiate_zeros(tangents[0])
    both = staged(work.differentiated(), structure.unflatten(leaves), jnp.hstack([rows, tangent]))
    # The value is computed separately, so that it does not take on the axes of the tangents.
    return _staged.bind(*primals, work=work, structure=structure), both[:, work.size :]


def _batched(args: Any, axes: Any, **params: Any) -> tuple[Array, int]:
    if any(axis is not None for axis in axes[1:]):
        raise NotImplementedError("Only rows can be mapped over, and not what they share.")
    rows = jnp.moveaxis(args[0], axes[0], 0)
    results = _staged.bind(rows.reshape(-1, rows.shape[-1]), *args[1:], **params)
    return results.reshape(*rows.shape[:-1], -1), 0


_staged = Primitive("staged")
_staged.def_impl(lambda *args, **params: jnp.asarray(_concrete(*args, **params)))
_staged.def_abstract_eval(_shape)
ad.primitive_jvps[_staged] = _forward
batching.primitive_batchers[_staged] = _batched
for _platform in ("cpu", None):
    _rule = mlir.lower_fun(functools.partial(_traced, _platform == "cpu"), multiple_results=False)
    mlir.register_lowering(_staged, _rule, platform=_platform)
