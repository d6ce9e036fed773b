"""Running one traced function on any number of rows, in calls of a fixed size.

This bounds memory, and a new number of rows needs no new compilation.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Count, Flag
from ftjax.runtime import devices
from ftjax.runtime.compiled import compiled
from ftjax.runtime.kernel import on_cpu, one_kernel

_VMAP_WIDTH = 256  # rows in a call: enough to hide its overhead, and few enough to stay in cache
_GPU_WIDTHS = 64, 1024, 16384  # so that a small batch does not pay for a full one
_GPU_LEAST_ROWS = 512  # with fewer rows the host is quicker


def map_rows(function: Callable[..., Any], shared: Any, rows: Any, spread: bool = False) -> Any:
    """`function(shared, row)` along the leading axis of the pytree `rows`, by `vmap`.

    With `spread` it uses every device of every process, and else the host.
    """
    leaves, structure = jax.tree.flatten(rows)
    leaves = [np.asarray(leaf) for leaf in leaves]
    if not (spread := spread and devices.can_spread()):
        with devices.on_host():
            return _in_chunks(function, devices.resident(shared), structure, leaves, False)
    return _in_chunks(function, shared, structure, leaves, spread)


def _in_chunks(
    function: Callable[..., Any], shared: Any, structure: Any, leaves: list[Any], spread: bool
) -> Any:
    count = len(leaves[0])
    width = _VMAP_WIDTH if on_cpu() else _GPU_WIDTHS[1 + (count > 2 * _GPU_WIDTHS[1])]
    width *= jax.device_count() if spread else 1

    def chunk(start: int) -> Any:
        taken = np.minimum(np.arange(start, start + width), count - 1)
        some = jax.tree.unflatten(structure, [leaf[taken] for leaf in leaves])
        if spread:
            return devices.across_devices(_over_rows, (function,), shared, some)
        return compiled(_over_rows, function)(shared, some)

    starts = range(0, count, width)
    chunks = list(map(chunk, starts)) if spread else devices.in_threads(chunk, starts)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *chunks)


class Lanes:
    """`function(static, shared, lanes)` on the rows of a matrix with `columns` columns.

    The function takes and gives arrays with a row in each lane of their last axis: `width` of
    them on a CPU, where it is one kernel that takes `capacity` rows a call.
    With `spread` it uses every device of every process, and else the host.
    """

    def __init__(
        self,
        function: Callable[[Any, Any, Array], Array],
        static: Any,
        shared: Any,
        columns: int,
        width: int,
        capacity: int = 64,
        spread: bool = False,
    ) -> None:
        self._program = function, static
        self._shared = shared
        self._width = width
        self._capacity = capacity
        self._spread = spread and devices.can_spread()
        self._cpu = jax.default_backend() == "cpu"
        if self._spread:
            return
        with devices.on_host():
            self._cpu = on_cpu()
            self._shared = devices.resident(shared)
            if self._cpu:
                call = compiled(_in_lanes, function, static, width)
                leaves, self._ready = call.prepare(self._shared, np.empty((capacity + 1, columns)))
                self._leaves = leaves[:-1]

    @property
    def code(self) -> Any:
        """The executable for one CPU, once it is compiled."""
        return self._ready.result().code

    def __call__(self, rows: np.ndarray, wanted: Any = None, heavy: bool = False) -> np.ndarray:
        """The results, a row each: zero for any that is not `wanted`.

        If the rows are `heavy`, even a few are shared among the cores.
        """
        if wanted is not None and not wanted.all():
            some = self(rows[wanted], heavy=heavy)
            results = np.zeros((len(rows), *some.shape[1:]))
            results[wanted] = some
            return results
        if self._spread or not self._cpu:
            return self._on_devices(rows)
        code = self.code
        size = self._capacity
        if heavy:
            size = min(size, self._width * -(-len(rows) // (self._width * devices.cores())))

        def chunk(start: int) -> np.ndarray:
            some = rows[start : start + size]
            padded = _counted(some, self._capacity, self._width)
            return np.asarray(code(*self._leaves, padded)[0])[: len(some)]

        if len(rows) <= size:
            return chunk(0)
        return np.concatenate(devices.in_threads(chunk, range(0, len(rows), size)))

    def _on_devices(self, rows: np.ndarray) -> np.ndarray:
        count = jax.device_count() if self._spread else 1
        sizes = _GPU_WIDTHS[1:2] if self._cpu else _GPU_WIDTHS
        size = next((width for width in sizes if width * count >= len(rows)), sizes[-1])
        static = *self._program, self._width if self._cpu else size
        results = list[np.ndarray]()
        for start in range(0, max(len(rows), 1), size * count):
            parts = np.array_split(rows[start : start + size * count], count)
            given = np.concatenate([_counted(part, size, static[-1]) for part in parts])
            if self._spread:
                found = devices.across_devices(_in_lanes, static, self._shared, given)
            else:
                found = compiled(_in_lanes, *static)(self._shared, given)
            results += [found[k * size :][: len(part)] for k, part in enumerate(parts)]
        return np.concatenate(results)


class TracedLanes:
    """`Lanes` inside a traced function, where the count of rows is fixed."""

    def __init__(
        self,
        function: Callable[[Any, Any, Array], Array],
        static: Any,
        shared: Any,
        columns: int,
        width: int,
        capacity: int = 64,
    ) -> None:
        self._program = function, static
        self._shared = shared
        self._width = width

    def __call__(self, rows: Array, wanted: Flag) -> Array:
        """The results, a row each. Those of rows that are not `wanted` may be anything."""
        if not on_cpu():
            # GPU lanes wait for the slowest, so the idle ones repeat a row that is wanted.
            lanes = jnp.where(wanted[:, None], rows, rows[wanted.argmax()][None]).T
            return jnp.moveaxis(_jitted(*self._program)(self._shared, lanes), -1, 0)
        count = wanted.sum()
        passes = -(-len(rows) // self._width)
        first = jnp.argsort(~wanted, stable=True)
        taken = first[jnp.minimum(np.arange(passes * self._width), count - 1)]
        counter = jnp.full((1, rows.shape[1]), -(-count // self._width), float)
        given = jnp.vstack([rows[taken], counter])
        return _in_lanes(*self._program, self._width, self._shared, given)[wanted.cumsum() - 1]


def lane_by_lane(function: Callable[[Any, Any, Array], Array]) -> Callable[..., Array]:
    """`function(static, shared, row)` over lanes. A single lane keeps its branches and loops."""

    @functools.wraps(function)
    @jax.numpy_rank_promotion("allow")
    def on_lanes(static: Any, shared: Any, lanes: Array) -> Array:
        one = functools.partial(function, static, shared)
        return one(lanes[:, 0])[:, None] if lanes.shape[1] == 1 else jax.vmap(one, 1, 1)(lanes)

    return on_lanes


def worth_spreading(rows: int) -> bool:
    """Whether this many small solves are quicker on every device than on the host alone."""
    return rows >= (jax.device_count() if jax.default_backend() == "cpu" else _GPU_LEAST_ROWS)


def rows_at_once() -> int:
    """How many plans keep the devices busy, and still let a progress bar move."""
    return (256 if jax.default_backend() == "cpu" else 4096) * jax.device_count()


def _counted(rows: np.ndarray, capacity: int, width: int) -> np.ndarray:
    """`rows`, padded to `capacity`, and a last row that holds how many sets of lanes they fill."""
    given = _aligned(capacity + 1, rows.shape[1])
    passes = -(-len(rows) // width)
    given[: len(rows)] = rows
    given[-1, 0] = passes
    given[len(rows) : passes * width] = given[len(rows) - 1]
    return given


def _aligned(rows: int, columns: int) -> np.ndarray:
    """An empty matrix that starts on a cache line, so that XLA reads it where it is."""
    numbers = np.empty(rows * columns + 8)
    first = -numbers.__array_interface__["data"][0] % 64 // 8
    return numbers[first : first + rows * columns].reshape(rows, columns)


def _over_rows(function: Callable[..., Any], shared: Any, rows: Any) -> Any:
    return jax.vmap(function, (None, 0))(shared, rows)


@functools.cache
def _jitted(function: Callable[..., Array], static: Any) -> Callable[..., Array]:
    return jax.jit(functools.partial(function, static))


def _in_lanes(function: Callable[..., Array], static: Any, width: int, *args: Any) -> Array:
    on_lanes = _jitted(function, static)

    def every_pass(shared: Any, given: Array) -> Array:
        def one_pass(k: Count, results: Array) -> Array:
            start = k * width, jnp.int32(0)
            lanes = lax.dynamic_slice(
                given, start, (width, given.shape[1]), allow_negative_indices=False
            ).T
            found = jnp.moveaxis(on_lanes(shared, lanes), -1, 0)
            return lax.dynamic_update_slice_in_dim(
                results, found, start[0], 0, allow_negative_indices=False
            )

        shape = jax.eval_shape(on_lanes, shared, given[:width].T).shape
        blank = jnp.zeros((len(given) - 1, *shape[:-1]))
        return lax.fori_loop(0, given[-1, 0].astype(jnp.int32), one_pass, blank)

    return one_kernel(every_pass)(*args)
