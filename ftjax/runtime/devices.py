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
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ftjax.runtime.compiled import CPU_OPTIONS
from ftjax.runtime.settings import with_present_settings

_ROWS = PartitionSpec("rows")
_held_on_host = contextvars.ContextVar("held_on_host", default=False)
_TABLE = 1000  # numbers: an array this large is kept on its device


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """A context that keeps work in this process, and on its CPU if JAX has one.

    Small batches are fastest there.
    """
    token = _held_on_host.set(True)
    try:
        with jax.default_device(_host_device()):
            yield
    finally:
        _held_on_host.reset(token)


def cores() -> int:
    """How many threads can work at once."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list:
    """`function` of each item, on every core. Compiled code releases the interpreter's lock."""
    helpers = min(len(items), cores()) - 1
    if helpers < 1:
        return [function(item) for item in items]
    indices = iter(range(len(items)))
    results = [None] * len(items)

    def work() -> None:
        for k in indices:
            results[k] = function(items[k])

    helping = [_pool(os.getpid()).submit(with_present_settings(work)) for _ in range(helpers)]
    work()
    for helper in helping:
        if not helper.cancel():
            helper.result()
    return results


def can_spread() -> bool:
    """Whether there is a GPU, or several devices, and work is not being held `on_host`."""
    return not _held_on_host.get() and (jax.device_count() > 1 or jax.default_backend() != "cpu")


def resident(tree: Any, place: Any = None) -> Any:
    """`tree`, with its tables in that `place`, or on the default device. Each is sent only once."""
    if place is None and jax.default_backend() == "cpu":
        return tree
    place = place or jax.default_device.value or jax.local_devices()[0]
    place = jax.local_devices(backend=place)[0] if isinstance(place, str) else place

    def placed(leaf: Any) -> Any:
        # Only JAX's own arrays are sure not to change.
        table = isinstance(leaf, jax.Array) and leaf.size >= _TABLE
        return (_sent if table else _sent.__wrapped__)(_Same(leaf), place)

    return jax.tree.map(placed, tree)


def share_out(function: Callable[[Any], Any], rows: Any) -> Any:
    """`function` of a pytree of `rows`, with an equal part of them on each device.

    Every process must make the same call, and each gets the whole result.
    """
    all_devices = jax.devices()
    count = len(jax.tree.leaves(rows)[0])
    size = -(-count // len(all_devices))

    def own(device: Any) -> Any:
        taken = np.minimum(size * all_devices.index(device) + np.arange(size), count - 1)
        with jax.default_device(device):
            return function(jax.tree.map(lambda leaf: leaf[taken], rows))

    found = jax.tree.map(
        lambda *parts: np.concatenate(parts), *in_threads(own, jax.local_devices())
    )
    if jax.process_count() > 1:
        found = multihost_utils.process_allgather(found, tiled=True)
    return jax.tree.map(lambda leaf: leaf[:count], found)


def across_devices(function: Callable[..., Any], static: tuple, shared: Any, *rows: Any) -> Any:
    """`function(*static, shared, *rows)` with an equal part of the `rows` on each device.

    Every process must make the same call, and each gets the whole result.
    """
    mesh, call = _sharded(function, static, len(rows))
    whole, parted = (NamedSharding(mesh, spec) for spec in (PartitionSpec(), _ROWS))
    with jax.default_device(None):
        results = call(resident(shared, whole), *resident(to_host(rows), parted))
    return multihost_utils.process_allgather(results, tiled=True)


def to_host(tree: Any) -> Any:
    """`tree` as NumPy arrays."""
    return jax.tree.map(np.asarray, tree)


class _Same:
    """An `array` as a cache key, compared by identity."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __hash__(self) -> int:
        return id(self.array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.array is self.array


@functools.lru_cache(maxsize=64)
def _sent(key: _Same, place: Any) -> jax.Array:
    array = np.asarray(key.array)
    if isinstance(place, NamedSharding):
        return jax.make_array_from_callback(array.shape, place, array.__getitem__)
    return jax.device_put(array, place)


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
