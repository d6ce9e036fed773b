"""Orbit mean-elements messages (OMM), in KVN or XML, or as the catalogues' JSON and CSV."""

import contextlib
import csv
import datetime as dt
import math
import re
from typing import Any

from ftjax.core.constants import DAY
from ftjax.core.time import one_time, to_iso
from ftjax.core.truncation import require_whole_number
from ftjax.io.craft import Craft
from ftjax.io.element_sets import ElementSet, require_sgp4_type, sgp4
from ftjax.io.keywords import Keywords
from ftjax.io.ndm import is_used_number

# JSON and CSV leave these out, since a catalogue has no other values.
_SETTING = {
    "CENTER_NAME": ("EARTH",),
    "REF_FRAME": ("TEME",),
    "TIME_SYSTEM": ("UTC",),
    "MEAN_ELEMENT_THEORY": ("SGP4", "SGP/SGP4", "SDP4", "SGP4/SDP4", "TLE"),
}
_ANGLES = "ARG_OF_PERICENTER", "INCLINATION", "MEAN_ANOMALY", "RA_OF_ASC_NODE"
_ELEMENTS = "EPOCH", "MEAN_MOTION", "ECCENTRICITY", *_ANGLES
_SGP4_ZERO = dt.datetime(1949, 12, 31)


def element_set(keys: Keywords, *, standard: bool) -> ElementSet:
    """The set, or its fault. A `standard` message must say its theory, frame and time system."""
    launch = keys.text("OBJECT_ID", "")
    name = keys.text("OBJECT_NAME", "")
    craft = Craft.named(launch, name)
    if "NORAD_CAT_ID" in keys:
        craft = Craft.catalogued(keys.text("NORAD_CAT_ID").removesuffix(".0"), name, launch)
    try:
        for key, allowed in _SETTING.items():
            if (given := keys.text(key, None if standard else allowed[0])) not in allowed:
                raise ValueError(
                    f"{key} is {given:.40}, and ftjax reads an OMM only as SGP4's elements, which "
                    f"have {allowed[0]}. Give such an OMM, or an OEM or an OPM."
                )
        require_sgp4_type(keys.text("EPHEMERIS_TYPE", "0").removesuffix(".0"), craft)
        epoch = one_time("EPOCH", keys.text("EPOCH"))
        return ElementSet(craft, epoch, _record(keys, epoch), **_issue(keys))
    except ValueError as error:
        return ElementSet(craft, fault=str(error))


def _issue(keys: Keywords) -> dict[str, Any]:
    """The fields that order the sets of one epoch. Catalogues may leave them blank or as words."""
    known = {}
    with contextlib.suppress(ValueError):
        known["created"] = one_time("CREATION_DATE", keys.text("CREATION_DATE"))
    with contextlib.suppress(ValueError):
        known["number"] = keys.number("ELEMENT_SET_NO")
    return known


def _record(keys: Keywords, epoch: float) -> Any:
    motion = keys.number("MEAN_MOTION", "rev/day")
    e = keys.number("ECCENTRICITY")
    argp, i, anomaly, node = (math.radians(keys.number(key, "deg")) for key in _ANGLES)
    if not (0 < motion < 20 and 0 <= e < 1 and 0 <= i <= math.pi):
        raise ValueError(
            f"MEAN_MOTION is {motion:g}, ECCENTRICITY {e:g} and INCLINATION {math.degrees(i):g}, "
            "which is no Earth orbit. Give revolutions a day, a number under 1, and degrees."
        )
    minute, _, seconds = to_iso(epoch, decimals=6).rpartition(":")
    days = ((dt.datetime.fromisoformat(minute) - _SGP4_ZERO).total_seconds() + float(seconds)) / DAY
    record = sgp4().Satrec()
    rate = motion * 2 * math.pi / 1440
    # SGP4 makes no use of the mean motion's derivatives.
    drag = keys.number("BSTAR", "1/ER"), 0.0, 0.0
    record.sgp4init(sgp4().WGS72, "i", 0, days, *drag, e, argp, i, anomaly, rate, node)
    return record


def from_json(document: Any) -> list[ElementSet]:
    """The sets in a list of objects, or in one. A null, or a name with no elements, is no set."""
    records = enumerate(document if isinstance(document, list) else [document], 1)
    objects = {f"object {k}": record for k, record in records if record is not None}
    if strays := [place for place, record in objects.items() if not isinstance(record, dict)]:
        raise ValueError(f"{strays[0]} has no keys. Give a list of OMM objects.")
    listed = [_keywords(place, list(record.items())) for place, record in objects.items()]
    if not any("MEAN_MOTION" in keys for keys in listed):
        raise ValueError("it is JSON with no MEAN_MOTION in it. Give a list of OMM objects.")
    return [element_set(keys, standard=False) for keys in listed if _has_elements(keys)]


def is_csv(text: str) -> bool:
    """Whether `text` has the header of a table of OMMs."""
    return _header(text) is not None


def from_csv(text: str) -> list[ElementSet]:
    """The sets in a table, with commas, semicolons or tabs. Titles and blank rows are skipped."""
    lines = text.split("\n")
    first, delimiter = _header(text) or (0, ",")
    rows = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    try:
        (_, header), *body = ((first + rows.line_num, row) for row in rows if "".join(row).strip())
    except csv.Error as error:
        raise ValueError(f"it is garbled at line {first + rows.line_num} ({error}).") from None
    sets = []
    needed = max(k for k, name in enumerate(header) if name.strip()) + 1
    for number, row in body:
        if row == header or row[0].startswith("#"):
            continue
        # A spreadsheet that separates by semicolons writes a decimal comma.
        cells = row if delimiter == "," else [_with_a_point(cell) for cell in row]
        keys = _keywords(f"line {number}", list(zip(header, cells, strict=False)))
        found = element_set(keys, standard=False)
        if len(row) < needed or "".join(row[len(header) :]).strip():
            fault = f"line {number} has {len(row)} cells for {needed} columns. Fetch it again."
            sets.append(ElementSet(found.craft, fault=fault))
        elif _has_elements(keys):
            sets.append(found)
    if not sets:
        raise ValueError("it has a header and no rows of elements. Fetch it again.")
    number, row = body[-1]
    if row[-1] and lines[-1].endswith(row[-1]) and is_used_number(header[-1].strip().upper()):
        above = [_with_a_point(earlier[-1]) for _, earlier in body[-3:-1]]
        require_whole_number(_with_a_point(row[-1]), above, number)
    return sets


def _header(text: str) -> tuple[int, str] | None:
    """The index of the header's line, and its delimiter."""
    for number, line in enumerate(text[:100_000].upper().split("\n")):
        for delimiter in ",;\t":
            cells = {cell.strip().strip('"').strip() for cell in line.split(delimiter)}
            if {"MEAN_MOTION", "EPOCH"} <= cells:
                return number, delimiter
    return None


def _with_a_point(cell: str) -> str:
    return cell.replace(",", ".") if re.fullmatch(r"[-+\d\s]*,[-+\dEe\s]+", cell) else cell


def _has_elements(keys: Keywords) -> bool:
    return any(key in keys for key in _ELEMENTS)


def _keywords(place: str, fields: list[tuple[str, Any]]) -> Keywords:
    keys = Keywords()
    for key, value in fields:
        if key.strip() and isinstance(value, str | int | float):
            keys.add(key.strip().upper(), str(value), place)
    return keys
