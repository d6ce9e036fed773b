"""Output files: checked before the long work, and written so that one failure loses no other."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import typer

from ftjax.core.files import before_reading, replacing
from ftjax.core.inputs import import_extra

_PICTURES = ".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".tif", ".tiff", ".webp"


class ClashError(Exception):
    """An output is also an input. It is no ValueError, which a reader would blame on its file."""


def output_flag(help: str, *names: str) -> Any:
    """An option for a file to write."""
    return typer.Option(*names, metavar="FILE", help=help)


def check_outputs(outputs: Mapping[str, Path | None]) -> None:
    """Refuse a flag's path that cannot be written, or that would replace an output.

    One that would replace an input is refused as that is read, whatever names it.
    """

    def check_input(read: Path) -> None:
        for flag, path in outputs.items():
            if path and path.exists() and read.exists() and path.samefile(read):
                raise ClashError(
                    f"Cannot write {flag} {path}: it is also an input. Give another path."
                )

    before_reading.set(check_input)
    taken = list[tuple[Path, str]]()
    for flag, path in outputs.items():
        if path is None:
            continue
        if fault := _fault(Path(os.path.realpath(path)), taken):
            raise ValueError(f"Cannot write {flag} {path}: {fault}. Give another path.")
        taken.append((path, f"the file for {flag}"))
    if picture := outputs.get("--plot"):
        if picture.suffix.lower() not in _PICTURES:
            raise ValueError(f"--plot is {picture}. End it in one of {', '.join(_PICTURES)}.")
        import_extra("matplotlib", "plot").use("agg")


def _fault(path: Path, taken: list[tuple[Path, str]]) -> str | None:
    try:
        for other, role in taken:
            if _same_file(path, Path(os.path.realpath(other))):
                return f"it is also {role}"
        if path.exists() and not path.is_file():
            return "it is a folder" if path.is_dir() else "it is not a regular file"
        if path.exists() and not os.access(path, os.W_OK):
            return "it is read-only"
        tempfile.TemporaryFile(dir=path.parent).close()
    except FileNotFoundError:
        return "its folder does not exist"
    except OSError as error:
        return error.strerror
    return None


def _same_file(one: Path, other: Path) -> bool:
    """By the file system's own rule, which may ignore letter case. Neither need exist yet."""
    if one.exists() and other.exists():
        return one.samefile(other)
    if one.name.casefold() != other.name.casefold() or not one.parent.samefile(other.parent):
        return False
    with tempfile.NamedTemporaryFile(prefix=".case", dir=one.parent) as probe:
        return one.name == other.name or (one.parent / Path(probe.name).name.upper()).exists()


def save_figure(figure: Any, path: Path) -> None:
    """Write a matplotlib figure atomically, and close it."""
    with replacing(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:], dpi=150)
    import_extra("matplotlib.pyplot", "plot").close(figure)


def writing(path: Path | None, write: Callable[[Path], object]) -> Callable[[], object]:
    """A step for `deliver` that writes `path`, if one was given."""
    return lambda: path and write(path)


def deliver(*steps: Callable[[], object]) -> None:
    """Do every step, and only then raise the first failure."""
    failures = []
    for step in steps:
        try:
            step()
        except (OSError, ValueError) as error:
            failures.append(error)
    if failures:
        raise failures[0]
