"""`read_conjunction`: a CCSDS conjunction data message (CDM), in KVN or XML."""

import re
from collections.abc import Iterator

import numpy as np

from ftjax.core.files import PathLike, as_text, reading
from ftjax.core.records import State
from ftjax.core.truncation import require_whole_number
from ftjax.io import frames
from ftjax.io.keywords import Keywords
from ftjax.io.ndm import STATE_UNITS, garbled, is_xml, tag_of, xml_root
from ftjax.io.time_systems import epochs_to_seconds
from ftjax.operations.conjunction import Conjunction

_MAX_BYTES = 2_000_000
_COVARIANCE = "CR_R", "CT_R", "CT_T", "CN_R", "CN_T", "CN_N"
_OWN_RADII = "HBR", "EXCLUSION VOLUME RADIUS"
_USED = {"TCA", "REF_FRAME", "ORBIT_CENTER", *STATE_UNITS, *_COVARIANCE, *_OWN_RADII}
_SEVERAL = "it has several messages. Give each in a file of its own."
_START = re.compile(r"^\s*CCSDS_CDM_VERS\s*=", re.MULTILINE)


def read_conjunction(path: PathLike, *, radius: float | None = None) -> Conjunction:
    """The conjunction in a CDM, whose first object is your craft.

    Without a `radius` (km), it is the message's: a comment "HBR =" for both objects, or else the
    sum of each one's HBR or "Exclusion Volume Radius".
    """
    with reading(path, _MAX_BYTES) as content:
        both, *objects = _sections(as_text(content))
        (t,) = epochs_to_seconds([both.text("TCA")], "UTC")
        states, covariances = [_state(t, own) for own in objects], map(_covariance, objects)
        radius = _radius(both, objects) if radius is None else radius
        return Conjunction(states[0], states[1], *covariances, radius=radius)


def _sections(text: str) -> list[Keywords]:
    """What is of both objects, and then each object."""
    sections = {"": Keywords()}
    own = sections[""]
    for key, value, place in (_of_xml if is_xml(text) else _of_kvn)(text):
        if key == "COMMENT":
            key, _, value = (" ".join(part.split()) for part in value.upper().partition("="))
            if key in _OWN_RADII:
                (sections[""] if key == "HBR" else own).add(key, value, place)
        elif key == "OBJECT":
            if (name := "".join(value.upper().split())) in sections:
                raise ValueError(_SEVERAL)
            own = sections[name] = Keywords()
        elif (
            key in _USED
            and value.strip()
            and len(sections) < 4
            and not (key == "TCA" and len(sections) > 1)
        ):
            own.add(key, value, place)
    if sections.keys() != {"", "OBJECT1", "OBJECT2"}:
        raise ValueError(
            "it is cut short or garbled, since it lacks OBJECT1 or OBJECT2. Fetch it again."
        )
    return [sections[name] for name in sorted(sections)]


def _of_kvn(text: str) -> Iterator[tuple[str, str, str]]:
    text = text.upper()
    if not (start := _START.search(text)):
        raise ValueError("it has no CCSDS_CDM_VERS. Give a conjunction data message.")
    if _START.search(text, start.end()):
        raise ValueError(_SEVERAL)
    lines, title = text.split("\n"), text.count("\n", 0, start.end())
    for number, line in enumerate(map(str.strip, lines[title:]), title + 1):
        key, equals, value = line.partition("=")
        if line.startswith("COMMENT"):
            yield "COMMENT", line.removeprefix("COMMENT").lstrip(" \t="), f"line {number}"
        elif equals:
            if number == len(lines) and key.strip() in _COVARIANCE and not text[-1].isspace():
                require_whole_number(value.strip(), [], number)
            yield key.strip(), value, f"line {number}"
        elif line:
            raise garbled(number, line)


def _of_xml(text: str) -> Iterator[tuple[str, str, str]]:
    root = xml_root(text)
    if (count := sum(tag_of(element) == "CDM" for element in root.iter())) > 1:
        raise ValueError(_SEVERAL)
    if not count:
        raise ValueError(f"it is a {tag_of(root):.40}. Give a conjunction data message.")
    for leaf in root.iter():
        if (leaf.text or "").strip():
            unit = f" [{leaf.get('units')}]" if leaf.get("units") else ""
            yield tag_of(leaf), f"{leaf.text}{unit}", "the message"


def _state(t: float, keys: Keywords) -> State:
    if (centre := keys.text("ORBIT_CENTER", "EARTH")) != "EARTH":
        raise ValueError(f"ORBIT_CENTER is {centre:.40}. Give a conjunction about the Earth.")
    axes = frames.axes_of(keys.text("REF_FRAME"), "earth", "REF_FRAME", has_epoch=False)
    given = np.array([[keys.number(*field) for field in STATE_UNITS.items()]])
    return State(t, *frames.to_j2000(axes, np.array([t]), given).reshape(2, 3))


def _covariance(keys: Keywords) -> np.ndarray:
    lower = np.zeros((3, 3))
    lower[np.tril_indices(3)] = [1e-6 * keys.number(key, "m**2") for key in _COVARIANCE]
    return lower + np.tril(lower, -1).T


def _radius(both: Keywords, objects: list[Keywords]) -> float:
    if "HBR" in both:
        return 1e-3 * both.number("HBR", "m")
    for key in _OWN_RADII:
        if all(key in own for own in objects):
            return 1e-3 * sum(own.number(key, "m") for own in objects)
    raise ValueError("it gives no hard-body radius. Give radius, the km of both objects together.")
