"""Compiling a loop of small operations as one CPU kernel."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.custom_batching import custom_vmap
from jax.experimental.scheduling_groups import xla_metadata_call


def one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of array pytrees, compiled on a CPU as one call with no dispatch inside it.

    XLA's CPU runtime otherwise schedules each operation of a loop on its own, which costs more
    than the arithmetic on a six-vector. The body may hold no scatter (`.at[].set`), no LAPACK
    call and no callback, and every traced value must come in as an argument.

    Under `vmap` the lanes run one after another, so none waits for the slowest. On a GPU
    `function` is left as it is.
    """

    @custom_vmap
    def kernel(*args: Any) -> Any:
        return xla_metadata_call(function, xla_cpu_small_call="true", inlineable="false")(*args)

    @kernel.def_vmap
    def lane_by_lane(_: int, batched: Any, *args: Any) -> Any:
        leaves, structure = jax.tree.flatten(args)
        varies = jax.tree.leaves(batched)

        def lane(own: list[Any]) -> Any:
            rest = iter(own)
            merged = [next(rest) if v else leaf for leaf, v in zip(leaves, varies, strict=True)]
            return kernel(*structure.unflatten(merged))

        results = lax.map(lane, [leaf for leaf, v in zip(leaves, varies, strict=True) if v])
        return results, jax.tree.map(lambda _: True, results)

    def on_backend(*args: Any) -> Any:
        return (kernel if jax.default_backend() == "cpu" else function)(*args)

    return on_backend
