"""Where work runs: on the host's cores, or spread over every device of every process."""

import contextlib
import contextvars
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ftjax.core.inputs import is_traced
from ftjax.runtime.compiled import CPU_OPTIONS
from ftjax.runtime.settings import with_present_settings

_ROWS = PartitionSpec("rows")
_in_callback = contextvars.ContextVar("in_callback", default=False)


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """A context that keeps work on the CPU, where small batches are fastest, if JAX has one."""
    with jax.default_device(_host_device()):
        yield


def host_call(function: Callable[[np.ndarray], np.ndarray], result: Any, vector: Any) -> Any:
    """The NumPy `function` of a float64 `vector` that may be traced, in the shape of `result`.

    `function` takes a matrix, whose rows are `vmap`'s, and gives its result a leading axis too.
    It has no derivative until the caller gives it one, by `custom_jvp`.
    """

    def call(vectors: Any) -> Any:
        with on_host():
            results = function(np.asarray(vectors).reshape(-1, vectors.shape[-1]))
        return results.reshape(vectors.shape[:-1] + results.shape[1:])

    def from_compiled_code(words: Any) -> np.ndarray:
        # XLA runs what this thread asks for inline. What another asks for might wait for this.
        token = _in_callback.set(True)
        try:
            results = call(np.ascontiguousarray(words).view(np.float64)[..., 0])
        finally:
            _in_callback.reset(token)
        return np.ascontiguousarray(results, np.float64)[..., None].view(np.uint32)

    if not is_traced(vector):
        return call(vector)
    # On XLA's own thread float64 may be off, and JAX would round the numbers on their way in and
    # out. So each crosses as two words.
    words = jax.pure_callback(
        with_present_settings(from_compiled_code),
        jax.ShapeDtypeStruct((*result.shape, 2), np.uint32),
        lax.bitcast_convert_type(vector, np.uint32),
        vmap_method="broadcast_all",
    )
    return lax.bitcast_convert_type(words, np.float64)


def cores() -> int:
    """How many threads can work at once."""
    if _in_callback.get():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list:
    """`function` of each item, on every core. Compiled code releases the interpreter's lock."""
    helpers = min(len(items), cores()) - 1
    if helpers < 1:
        return [function(item) for item in items]
    turns, results = iter(range(len(items))), [None] * len(items)

    def work() -> None:
        for k in turns:
            results[k] = function(items[k])

    helping = [_pool(os.getpid()).submit(with_present_settings(work)) for _ in range(helpers)]
    work()
    for helper in helping:
        if not helper.cancel():
            helper.result()
    return results


def has_more_than_one_cpu_device() -> bool:
    """Whether there is a GPU, or several devices, to spread work over."""
    return jax.device_count() > 1 or jax.default_backend() != "cpu"


def across_devices(function: Callable[..., Any], static: tuple, shared: Any, *rows: Any) -> Any:
    """`function(*static, shared, *rows)` with an equal part of the `rows` on each device.

    Every process must make the same call, and each gets the whole result.
    """
    mesh, call = _sharded(function, static, len(rows))

    def place(tree: Any, spec: PartitionSpec) -> Any:
        sharding = NamedSharding(mesh, spec)
        return jax.tree.map(
            lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__),
            to_host(tree),
        )

    # The work before this may have been held on the host.
    with jax.default_device(None):
        results = call(place(shared, PartitionSpec()), *place(rows, _ROWS))
    return multihost_utils.process_allgather(results, tiled=True)


def to_host(tree: Any) -> Any:
    """`tree` as NumPy arrays."""
    return jax.tree.map(np.asarray, tree)


@functools.cache
def _host_device() -> Any:
    try:
        return None if jax.default_backend() == "cpu" else jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS names the GPU alone
        return None


@functools.cache
def _pool(_process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "ftjax")


@functools.cache
def _sharded(function: Callable[..., Any], static: tuple, count: int) -> tuple[Mesh, Any]:
    mesh = Mesh(jax.devices(), "rows")
    specs: dict[str, Any] = {"in_specs": (PartitionSpec(), *[_ROWS] * count), "out_specs": _ROWS}
    shards = jax.shard_map(
        functools.partial(function, *static), mesh=mesh, check_vma=False, **specs
    )
    options = CPU_OPTIONS if jax.default_backend() == "cpu" else None
    return mesh, jax.jit(shards, compiler_options=options)
