"""Keeping compiled code between runs, and saying why a first run is slow."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator

import jax

from ftjax.cli.terminal import tell
from ftjax.runtime.cache import make_private, use_cache


class _Notice(logging.Handler):
    """Prints its `remark` when the first compilation starts."""

    def __init__(self, remark: str) -> None:
        super().__init__()
        self.remark = remark
        self.printed = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.printed and record.getMessage().startswith("Compiling"):
            self.printed = True
            tell(self.remark)


@contextlib.contextmanager
def compilation_cached() -> Iterator[None]:
    """Turn on ftjax's cache and JAX's, and announce the first compilation in the block."""
    folder = use_cache()
    try:
        make_private(folder)
        make_private(folder / "jax")
        tempfile.TemporaryFile(dir=folder / "jax").close()
    except OSError as error:  # JAX would warn at every function that it could not store
        remark = (
            f"Compiling, which takes some seconds. Cannot keep the result in {folder}. "
            f"{error.strerror}: set FTJAX_CACHE_DIR to a new folder, or one that only you can "
            "write to."
        )
        jax.config.update("jax_compilation_cache_dir", None)  # the environment may name it too
    else:
        remark = "Compiling, once: this takes some seconds, and later runs reuse it."
        jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)

    log = logging.getLogger("ftjax")
    notice = _Notice(remark)
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(notice)
    try:
        yield
    finally:
        log.removeHandler(notice)
        log.setLevel(level)
