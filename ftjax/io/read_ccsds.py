"""CCSDS orbit ephemeris and orbit parameter messages (OEM, OPM) as segments of states."""

import re

import numpy as np

from ftjax.core.time import to_iso
from ftjax.io import frames
from ftjax.io.centres import centre_of, to_earth
from ftjax.io.craft import Craft
from ftjax.io.keywords import NUMBER, Keywords
from ftjax.io.ndm import STATE_UNITS, MessagePart, garbled
from ftjax.io.segments import Segment
from ftjax.io.time_systems import epochs_to_seconds

_SPAN_SLACK = 1.0  # seconds: START_TIME and STOP_TIME are often rounded to the second

_ROW = re.compile(rf"\S+(?:\s+(?a:{NUMBER})){{6}}(?:(?:\s+{NUMBER}){{3}})?")
_METADATA = "OBJECT_(NAME|ID)|CENTER_NAME|REF_FRAME(_EPOCH)?|TIME_SYSTEM"
_OEM_KEYS = re.compile(rf"{_METADATA}|(USEABLE_)?(START|STOP)_TIME|INTERPOLATION(_DEGREE)?")
OPM_KEYS = re.compile(
    rf"{_METADATA}|CREATION_DATE|ORIGINATOR|MESSAGE_ID|CLASSIFICATION|EPOCH|[XYZ](_DOT)?|MASS"
    r"|SEMI_MAJOR_AXIS|ECCENTRICITY|INCLINATION|RA_OF_ASC_NODE|ARG_OF_PERICENTER|GM"
    r"|(TRUE|MEAN)_ANOMALY|(SOLAR_RAD|DRAG)_(AREA|COEFF)|COV_REF_FRAME|C[XYZ](_DOT)?_[XYZ](_DOT)?"
)
_MANOEUVRE_KEYS = re.compile("MAN_(EPOCH_IGNITION|DURATION|DELTA_MASS|REF_FRAME|DV_[123])")


def segment_of(part: MessagePart, ephemeris: str) -> Segment:
    """A part of an OEM or an OPM. `ephemeris` places one that is not about the Earth."""
    return (_from_oem if part.kind == "OEM" else _from_opm)(part, ephemeris)


def craft_of(part: MessagePart) -> Craft:
    """The craft that this part describes."""
    return Craft.named(part.keys.text("OBJECT_ID", ""), part.keys.text("OBJECT_NAME", ""))


def _from_oem(part: MessagePart, ephemeris: str) -> Segment:
    keys = part.keys
    keys.require_known(_OEM_KEYS, "OEM")
    for place, line in part.rows:
        if not _ROW.fullmatch(line):
            raise garbled(place, line)
    if not part.rows:
        raise ValueError("it is cut short, since a segment has no state. Fetch it again.")
    rows = [line.split()[:7] for _, line in part.rows]
    epochs = [row[0] for row in rows]
    t = _seconds(keys, *epochs)
    y = _in_j2000(keys, t, np.array([row[1:] for row in rows], float), ephemeris)
    first = keys.text("START_TIME")
    last = keys.text("STOP_TIME")
    start, stop = _seconds(keys, first, last)
    stray = (t < start - _SPAN_SLACK) | (t > stop + _SPAN_SLACK)
    if stray.any():
        raise ValueError(
            f"the state at {epochs[stray.argmax()]} is outside START_TIME {first} to "
            f"STOP_TIME {last}. Correct one or the other."
        )
    backward = np.diff(t) < 0
    if backward.any():
        before, after = epochs[backward.argmax() :][:2]
        raise ValueError(f"the state at {after} follows that at {before}. Put them in time order.")
    # Covariances come after the states, and may outlast them.
    if t[-1] < stop - _SPAN_SLACK and not part.has_covariance:
        raise ValueError(
            f"its states end at {epochs[-1]}, before STOP_TIME {last}, so it is cut short. "
            "Fetch it again, or correct STOP_TIME."
        )
    start, stop = (
        _seconds(keys, keys.text(key))[0] if key in keys else end
        for key, end in (("USEABLE_START_TIME", t[0]), ("USEABLE_STOP_TIME", t[-1]))
    )
    if stop < start - _SPAN_SLACK:
        raise ValueError("a segment's useable span ends before it starts. Check those times.")
    return Segment(craft_of(part), t, y, start, stop)


def _from_opm(part: MessagePart, ephemeris: str) -> Segment:
    keys = part.keys
    t = _seconds(keys, keys.text("EPOCH"))
    y = _in_j2000(
        keys, t, np.array([[keys.number(*field) for field in STATE_UNITS.items()]]), ephemeris
    )
    keys.require_known(OPM_KEYS, "OPM")
    mass = mass_of(keys)
    manoeuvres = tuple(span_of(keys, manoeuvre) for manoeuvre in part.manoeuvres)
    return Segment(craft_of(part), t, y, t[0], t[0], mass, manoeuvres)


def mass_of(keys: Keywords) -> float | None:
    """An OPM's kg, if it gives them."""
    mass = keys.number("MASS", "kg") if "MASS" in keys else 0.0  # writers put zero for "unknown"
    if mass < 0:
        raise ValueError(f"MASS is {mass:g} kg. Give a finite number above zero.")
    return mass or None


def span_of(keys: Keywords, manoeuvre: Keywords) -> tuple[float, float]:
    """The `t` at which an OPM's manoeuvre starts, and that at which it ends."""
    manoeuvre.require_known(_MANOEUVRE_KEYS, "OPM")
    (start,) = _seconds(keys, manoeuvre.text("MAN_EPOCH_IGNITION"))
    if (duration := manoeuvre.number("MAN_DURATION", "s")) < 0:
        raise ValueError(f"MAN_DURATION is {duration:g} s. Give zero or more.")
    return start, start + duration


def axes_times(keys: Keywords, axes: str, t: np.ndarray) -> np.ndarray:
    """The times at which to take these `axes`, for vectors at `t`."""
    # A body-fixed frame's epoch dates its realisation, and does not stop it turning.
    frozen = "REF_FRAME_EPOCH" in keys and axes in frames.DATED
    return _seconds(keys, keys.text("REF_FRAME_EPOCH")) if frozen else t


def _in_j2000(keys: Keywords, t: np.ndarray, y: np.ndarray, ephemeris: str) -> np.ndarray:
    centre = centre_of(keys.text("CENTER_NAME"))
    axes = frames.axes_of(keys.text("REF_FRAME"), centre, "REF_FRAME", "REF_FRAME_EPOCH" in keys)
    broken = ~np.isfinite(y).all(axis=1)
    if broken.any():
        raise ValueError(f"the state at {to_iso(t[broken][0])} UTC is not finite. Correct it.")
    return to_earth(centre, t, frames.to_j2000(axes, axes_times(keys, axes, t), y), ephemeris)


def _seconds(keys: Keywords, *epochs: str) -> np.ndarray:
    return epochs_to_seconds(epochs, keys.text("TIME_SYSTEM"))
