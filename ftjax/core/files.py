"""File reads whose errors name the file, and atomic writes that lose nothing if they fail."""

import contextlib
import io
import itertools
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 64_000_000  # of a file that is read
_CHUNK = 2**20

# Shown each file that is about to be read. A command uses it to keep its outputs off its inputs.
before_reading = ContextVar[Callable[[Path], None]]("before_reading", default=lambda path: None)


def as_path(name: str, path: Any) -> Path:
    """`path`, if it is one. An integer would open a file descriptor."""
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"{name} is {path!r:.80}. Give the path of a file.")
    return Path(path)


@contextlib.contextmanager
def reading(path: PathLike, most: int = MAX_BYTES) -> Iterator[bytes]:
    """The content of a file of at most `most` bytes. An error in the block is given its name."""
    file = as_path("path", path)
    with _named_faults(path):
        with file.open("rb") as stream:
            chunks = iter(lambda: stream.read(_CHUNK), b"")
            content = b"".join(itertools.islice(chunks, most // _CHUNK + 1))
        if len(content) > most:
            raise ValueError(f"it is over the limit of {most / 1e6:g} MB. Give a smaller one.")
        yield content


@contextlib.contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """Like `reading`, as a stream: for a large file whose comments may be in any encoding."""
    with _named_faults(path), path.open(encoding="utf-8-sig", errors="replace") as stream:
        yield stream


@contextlib.contextmanager
def _named_faults(path: PathLike) -> Iterator[None]:
    before_reading.get()(Path(path))
    prefix = f"Cannot read {path}:"
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(
            f"{prefix} it is not UTF-8 text. Unpack it, or save it as UTF-8."
        ) from None
    except OSError as error:
        raise ValueError(f"{prefix} {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise ValueError(f"{prefix} {error}") from None


def as_text(content: bytes) -> str:
    """UTF-8, less any byte-order mark, with every line end as a line feed."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path beside `path`, with its suffix, which replaces it if the block succeeds.

    A file that is replaced keeps its permissions. Until then only its writer can read the new one.
    """
    target = as_path("path", path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{os.fspath(path)} is not a regular file. Give the path of one.")
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        if overwrites := target.exists():
            scratch.touch(0o600, exist_ok=False)
        yield scratch
        if overwrites:
            with contextlib.suppress(OSError):  # where that is not allowed, it stays private
                _copy_permissions(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        scratch.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    old_stat = old.stat()
    new_stat = new.stat()
    # The group comes first, or the mode would let another group in.
    if new_stat.st_gid != old_stat.st_gid:
        os.chown(new, -1, old_stat.st_gid)
    shutil.copystat(old, new)  # unlike `copymode`, with any access control list
    os.utime(new, ns=(new_stat.st_atime_ns, new_stat.st_mtime_ns))
    if new_stat.st_uid != old_stat.st_uid:
        os.chown(new, old_stat.st_uid, -1)


def write_text(path: PathLike, text: str) -> None:
    """Write `text` atomically, as UTF-8 with its line ends as they are."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
