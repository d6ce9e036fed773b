"""Compiled code on disk, so that a new process neither traces nor compiles it again.

JAX's own cache is keyed on the traced program, and tracing takes seconds. This one is keyed on
everything that decides that program, which is known without tracing.
"""

import contextlib
import errno
import functools
import hashlib
import io
import logging
import os
import pickle
import platform
import re
import stat
import sys
import types
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax.experimental import serialize_executable

from ftjax.core.files import PathLike, as_path, replacing

log = logging.getLogger("ftjax")

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = "jax", "jaxlib", "diffrax", "equinox", "numpy"
_KNOWN = {"ftjax", "builtins", "copyreg", "functools", *_LIBRARIES}  # the key fixes their code
_CPU_INFO = Path("/proc/cpuinfo")

_folder = Path(os.environ["FTJAX_CACHE_DIR"]) if os.environ.get("FTJAX_CACHE_DIR") else None


def use_cache(folder: PathLike | None = None) -> Path:
    """Keep the planner's compiled code on disk from now on, and return the folder.

    The default is `FTJAX_CACHE_DIR`, or else the user's cache folder. Setting that variable also
    turns the cache on. The folder holds code that will be run, so it is made private (0700), and
    one that is not yours, or that others can write to, is not used. It is safe to delete.
    """
    global _folder
    default = os.environ.get("FTJAX_CACHE_DIR") or platformdirs.user_cache_dir("ftjax")
    _folder = as_path("folder", default if folder is None or folder == "" else folder)
    return _folder


def make_private(folder: Path) -> None:
    """Make `folder`, or close it to others. An OSError if they could have put code in it."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    found = folder.stat()
    _require_own(found)
    if found.st_mode & 0o077:
        with contextlib.suppress(OSError):  # on a read-only disk it is still safe to load from
            folder.chmod(found.st_mode & stat.S_IRWXU)


def entry_for(name: str, program: Any) -> Path | None:
    """The file for a `program`: a function, with its static arguments and the others' shapes.

    None if there is no safe cache, or if a name might not identify the code. That is true of user
    code, and of ours once its files have changed, since a notebook may have reloaded them.
    """
    if _folder is None or _source_hash() != _IMPORTED:
        return None
    pickled = io.BytesIO()
    try:
        _KnownCode(pickled).dump(program)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    try:
        make_private(_folder)
    except OSError as error:
        _warn_once(_folder, error.strerror)
        return None
    settings = _device().id, jax.enable_x64.value, os.environ.get("XLA_FLAGS")
    key = f"{_IMPORTED} {_environment()} {settings}".encode() + pickled.getvalue()
    return _folder / f"{name}-{hashlib.sha256(key).hexdigest()[:32]}.xla"


def load(entry: Path) -> tuple[Any, Any] | None:
    """What `store` was given, or None if the file is missing, damaged or not the user's alone."""
    try:
        with entry.open("rb") as file:
            _require_own(os.fstat(file.fileno()))  # the folder may have been swapped by now
            stored = file.read()
        if hashlib.sha256(stored[32:]).digest() != stored[:32]:
            return None
        (serialised, arguments, results), example = pickle.loads(stored[32:])
        code = serialize_executable.deserialize_and_load(
            serialised, arguments, results, execution_devices=[_device()], backend="cpu"
        )
    except Exception as error:  # whatever is wrong, compiling gives the same code
        log.debug("Cannot load %s: %s", entry, error)
        return None
    return code, jax.tree.structure(example)


def store(entry: Path, code: Any, results: Any) -> None:
    """Store an executable and its results' structure. A failure only costs a later compilation."""
    try:
        # The structure of an Equinox module does not survive pickling, and an instance does.
        example = results.unflatten([0] * results.num_leaves)
        stored = pickle.dumps((serialize_executable.serialize(code), example))
        entry.unlink(missing_ok=True)  # or one that `load` refused would pass its mode on
        with replacing(entry) as scratch:
            scratch.touch(0o600)
            scratch.write_bytes(hashlib.sha256(stored).digest() + stored)
    except Exception as error:
        log.debug("Cannot store %s: %s", entry, error)


def _require_own(found: os.stat_result) -> None:
    if os.name != "posix":  # Windows reports neither an owner nor a true mode
        return
    if found.st_uid != os.geteuid():
        raise PermissionError(errno.EACCES, "It belongs to another user")
    if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(errno.EACCES, "Others can write to it")


@functools.cache
def _warn_once(folder: Path, reason: str) -> None:
    log.warning(
        "Not using the compile cache %s: %s. Name a new folder, in FTJAX_CACHE_DIR or use_cache.",
        folder,
        reason,
    )


class _KnownCode(pickle.Pickler):
    """Refuses a class or function from an unknown package. Pickle itself refuses a false name."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # equal values then give equal bytes

    def reducer_override(self, value: Any) -> Any:
        named = isinstance(value, type | types.FunctionType)
        if named and str(value.__module__).partition(".")[0] not in _KNOWN:
            raise pickle.PicklingError(value)
        return NotImplemented


def _device() -> Any:
    """The CPU device in use. Stored code names it, and each process of a cluster has its own."""
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend="cpu")[0]


def _source_hash() -> str:
    with contextlib.suppress(OSError):
        files = sorted(_PACKAGE.rglob("*.py"))
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return os.urandom(16).hex()  # a file went away as it was read


@functools.cache
def _environment() -> str:
    versions = [metadata.version(name) for name in _LIBRARIES]
    return f"{versions} {sys.version} {platform.machine()} {_cpu_features()}"


def _cpu_features() -> str:
    """Every instruction set that XLA may use. Where the system lists none, the machine's name."""
    listed = _CPU_INFO.read_text() if _CPU_INFO.exists() else ""
    found = re.search(r"^(flags|Features)\s*:.*", listed, re.MULTILINE)
    return found[0] if found else platform.node()


_IMPORTED = _source_hash()
