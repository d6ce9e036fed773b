"""Functions that the host calls with concrete arrays: compiled once, early, and kept on disk."""

import functools
import logging
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.process import note_jax_started, require_working_jax
from ftjax.runtime import cache
from ftjax.runtime.kernel import on_cpu
from ftjax.runtime.settings import with_present_settings

log = logging.getLogger("ftjax")

CPU_OPTIONS: dict[str, Any] = {
    # These passes take a third of the compile time on nested loops, and gain nothing on ours.
    "xla_disable_hlo_passes": "simplify-while-loops,while-loop-invariant-code-motion",
    # At level 3, LLVM unrolls a loop over a few lanes before it can vectorise it.
    "xla_backend_optimization_level": 2,
}


class Executable(NamedTuple):
    """Compiled `code` from leaves to leaves, and the pytree structure of its `results`."""

    code: Any
    results: Any


class Compiled:
    """`function(*static, *args)` of array pytrees, which returns NumPy arrays.

    Unlike `jax.jit` it cannot be traced through, and it compiles in the background.
    """

    def __init__(self, function: Callable[..., Any], *static: Any) -> None:
        self._function = function
        self._static = static
        self._executables: dict[Any, Future[Executable]] = {}
        self._lock = threading.Lock()

    def __call__(self, *args: Any) -> Any:
        leaves, future = self.prepare(*args)
        code, results = future.result()
        return results.unflatten(map(np.asarray, code(*leaves)))

    def prepare(self, *args: Any) -> tuple[list[Any], Future[Executable]]:
        """The leaves of `args`, and the code for their shapes, which may still be compiling."""
        require_working_jax()
        leaves, structure = jax.tree.flatten(args)
        leaves = [leaf if hasattr(leaf, "dtype") else np.asarray(leaf) for leaf in leaves]
        shapes = tuple([(leaf.shape, leaf.dtype.str) for leaf in leaves])
        signature = structure, shapes, on_cpu() or jax.default_device.value
        if (future := self._executables.get(signature)) is None:
            with self._lock:
                future = self._executables.get(signature) or self._build(structure, shapes)
                self._executables[signature] = future
        return leaves, future

    def _build(self, structure: Any, shapes: Any) -> Future[Executable]:
        note_jax_started()  # stored code is loaded with no event from JAX
        program = self._function, self._static, structure, shapes
        parts = self._function, *self._static
        name = "-".join(part.__name__ for part in parts if hasattr(part, "__name__"))
        entry = cache.entry_for(name, program) if on_cpu() else None

        def compiling() -> Callable[[], Executable]:
            log.info("Compiling %s", name)
            return self._lowered(structure, shapes, entry)

        def load() -> Executable:
            stored = entry and cache.load(entry)
            return Executable(*stored) if stored else compiling()()

        return _in_the_background(load if entry and entry.exists() else compiling())

    def _lowered(self, structure: Any, shapes: Any, entry: Path | None) -> Callable[[], Executable]:
        """Trace the function now. What this returns compiles it, and stores it in any `entry`."""
        returned = []

        def flat(*leaves: Any) -> list[Any]:
            results = self._function(*self._static, *structure.unflatten(leaves))
            returned.append(jax.tree.structure(results))
            return jax.tree.leaves(results)

        # Code that comes out of JAX's own cache cannot be stored again, and a new name misses it.
        flat.__name__ = self._function.__name__ + (uuid.uuid4().hex if entry else "")
        lowered = jax.jit(flat).lower(*(jax.ShapeDtypeStruct(*shape) for shape in shapes))
        options = CPU_OPTIONS if on_cpu() else None

        def finish() -> Executable:
            executable = Executable(lowered.compile(options), returned[0])
            if entry:
                cache.store(entry, *executable)
            return executable

        return finish


def _in_the_background(work: Callable[[], Executable]) -> Future[Executable]:
    future: Future[Executable] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=with_present_settings(run), name="ftjax-compile").start()
    return future


@functools.cache
def compiled(function: Callable[..., Any], *static: Any) -> Compiled:
    """The one `Compiled` of `function` with these `static` arguments."""
    return Compiled(function, *static)
