"""Reading states from the files that other tools write: CCSDS OEM and OPM, and TLEs."""

import contextlib
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.files import PathLike
from ftjax.core.records import State
from ftjax.core.time import Date, to_iso, to_seconds
from ftjax.ephemeris.sources import as_ephemeris
from ftjax.io import read_ccsds, read_tle

MAX_CHARACTERS = 64_000_000
MAX_AGE = 30 * DAY


def read_states(
    path: PathLike, *, craft: str | int | None = None, ephemeris: PathLike = "de440"
) -> State:
    """Every state in an OEM, OPM or TLE file, as one Earth-centred J2000 `State` of rows.

    An OEM gives its useable states, an OPM its one state with its mass, and a TLE file each set's
    state at its epoch. `craft` keeps one craft, by name, id or catalogue number. `ephemeris` is
    the Moon that Moon-centred states are added to.
    """
    ephemeris = as_ephemeris(ephemeris)
    with naming(path):
        reader, records = _records(path, craft, ephemeris)
        return reader.all_states(records)


def read_state(
    path: PathLike, date: Date, *, craft: str | int | None = None, ephemeris: PathLike = "de440"
) -> State:
    """The one `State` that best stands for a file's craft at `date`, to coast from.

    From an OEM or OPM it is the last state up to `date` (or else the first), at its own time.
    From a TLE it is SGP4's state at `date`. The file must have an epoch within 30 days of `date`.
    The other arguments are those of `read_states`.
    """
    t, ephemeris = to_seconds(date), as_ephemeris(ephemeris)
    if np.ndim(t):
        raise ValueError(f"date holds {np.size(t)} dates. Give one.")
    with naming(path):
        reader, records = _records(path, craft, ephemeris)
        if len({record.id for record in records}) > 1:
            raise ValueError(
                f"it holds more than one craft: {_listing(records)}. "
                "Keep one in the file, or pass its name or id to read_state as `craft`."
            )
        epochs = reader.all_states(records).t
        nearest = epochs[np.abs(epochs - t).argmin()]
        if abs(nearest - t) > MAX_AGE:
            raise ValueError(
                f"its nearest epoch, {to_iso(nearest)}, is {abs(nearest - t) / DAY:.1f} days from "
                f"{to_iso(t)}. Give a date within {MAX_AGE / DAY:.0f} days of it, or another file."
            )
        return reader.state_for(records, float(t))


@contextlib.contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """Put the file's name on whatever is wrong with it."""
    prefix = f"Cannot read {os.fspath(path)}:"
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


def _records(
    path: PathLike, craft: str | int | None, ephemeris: str
) -> tuple[ModuleType, list[Any]]:
    """The module that reads this file, and the segments or element sets of `craft`."""
    with open(path, encoding="utf-8-sig") as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"it is over the limit of {MAX_CHARACTERS / 1e6:g} MB. Export a shorter span."
        )
    if read_ccsds.recognises(text):
        return read_ccsds, _of_craft(read_ccsds.parse(text, ephemeris), craft)
    if read_tle.recognises(text):
        return read_tle, _of_craft(read_tle.parse(text), craft)
    cause = "has no CCSDS version line and no element line" if text.strip() else "is empty"
    raise ValueError(f"it {cause}. Give an OEM, an OPM or a TLE.")


def _of_craft(records: list[Any], craft: str | int | None) -> list[Any]:
    if craft is None:
        return records
    wanted = str(craft).strip().upper()
    chosen = [r for r in records if wanted in (r.id, r.name) or wanted.zfill(5) == r.id]
    if not chosen:
        raise ValueError(f"it has no craft {craft!r}. Choose from {_listing(records)}.")
    return chosen


def _listing(records: list[Any], most: int = 6) -> str:
    labels = list({r.id: f"{r.id} ({r.name})" if r.name else r.id for r in records}.values())
    rest = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(labels[:most]) + rest
