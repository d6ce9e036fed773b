"""Reading states from the files that other tools write, which are told apart by their content."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.files import PathLike, as_text, reading
from ftjax.core.records import State
from ftjax.core.schema import parse_json
from ftjax.core.time import Date, one_time, to_iso
from ftjax.ephemeris.sources import as_ephemeris
from ftjax.io import element_sets, ndm, read_ccsds, read_horizons, read_omm, read_tle, segments
from ftjax.io.craft import Craft, of_craft, require_one_craft

MAX_AGE = 30 * DAY


class _Unread(NamedTuple):
    """A part of a message, which is read only if its craft is wanted."""

    craft: Craft
    part: ndm.MessagePart


def read_states(
    path: PathLike, *, craft: str | int | None = None, ephemeris: PathLike = "de440"
) -> State:
    """Every state in a file, as one Earth-centred J2000 `State` of rows.

    An OEM gives its useable states, a Horizons table its rows, an OPM its one state with its mass,
    and a TLE or an OMM each current set's state at its epoch. `craft` keeps one craft, by name, id
    or catalogue number. `ephemeris` places the centre of states that are not about the Earth.
    """
    ephemeris = as_ephemeris(ephemeris)
    with reading(path, ndm.MAX_BYTES) as content:
        kind, records = records_of(content, craft, ephemeris)
        return kind.all_states(records)


def read_state(
    path: PathLike, date: Date, *, craft: str | int | None = None, ephemeris: PathLike = "de440"
) -> State:
    """The one `State` that best stands for a file's craft at `date`, to coast from.

    From a list of states it is the last up to `date` (or else the first), at its own time. From a
    TLE or an OMM it is SGP4's state at `date`. The file must have an epoch within 30 days of
    `date`. The other arguments are those of `read_states`.
    """
    t = one_time("date", date)
    ephemeris = as_ephemeris(ephemeris)
    with reading(path, ndm.MAX_BYTES) as content:
        kind, records = records_of(content, craft, ephemeris)
        require_one_craft(records)
        epochs = kind.epochs(records)
        nearest = epochs[np.abs(epochs - t).argmin()]
        if abs(nearest - t) > MAX_AGE:
            raise ValueError(
                f"its nearest epoch, {to_iso(nearest)}, is {abs(nearest - t) / DAY:.1f} days from "
                f"{to_iso(t)}. Give a date within {MAX_AGE / DAY:.0f} days of it, or another file."
            )
        return kind.state_for(records, t)


def records_of(
    content: bytes, craft: str | int | None, ephemeris: str
) -> tuple[ModuleType, list[Any]]:
    """The module that gives the file's states, and the segments or element sets of `craft`."""
    text = as_text(content)
    if text.lstrip().startswith(("[", "{")) and not read_tle.recognises(text):
        document = parse_json(text)
        if not (isinstance(document, dict) and isinstance(document.get("result"), str)):
            return _current_sets(read_omm.from_json(document), craft)
        return segments, of_craft(read_horizons.parse(document["result"], ephemeris), craft)
    if ndm.recognises(text):
        return _from_messages(ndm.parts_of(text), craft, ephemeris)
    if read_horizons.recognises(text):
        return segments, of_craft(read_horizons.parse(text, ephemeris), craft)
    if read_omm.is_csv(text):
        return _current_sets(read_omm.from_csv(text), craft)
    if read_tle.recognises(text):
        return _current_sets(read_tle.parse(text), craft)
    cause = "has no CCSDS version line and no element line" if text.strip() else "is empty"
    raise ValueError(f"it {cause}. Give an OEM, an OPM, an OMM, a TLE or a Horizons table.")


def _from_messages(
    parts: list[ndm.MessagePart], craft: str | int | None, ephemeris: str
) -> tuple[ModuleType, list[Any]]:
    means = [part for part in parts if part.kind == "OMM"]
    if len(means) == len(parts):
        return _current_sets(
            [read_omm.element_set(part.keys, standard=True) for part in parts], craft
        )
    if means:
        raise ValueError("it mixes OMMs with other messages. Put them in separate files.")
    wanted = of_craft([_Unread(read_ccsds.craft_of(part), part) for part in parts], craft)
    return segments, [read_ccsds.segment_of(unread.part, ephemeris) for unread in wanted]


def _current_sets(
    sets: list[element_sets.ElementSet], craft: str | int | None
) -> tuple[ModuleType, list[Any]]:
    chosen = of_craft(sets, craft)
    element_sets.require_sound(chosen)
    return element_sets, element_sets.current(chosen)
