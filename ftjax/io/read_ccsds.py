"""CCSDS orbit ephemeris and orbit parameter messages (OEM, OPM), in KVN or XML."""

import re
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.inputs import import_extra
from ftjax.core.records import State
from ftjax.core.time import to_iso
from ftjax.io import frames, kvn
from ftjax.io.time_systems import epochs_to_seconds

_SAME_TIME = 1e-3  # seconds: dates are often typed, or written, to the millisecond
_SPAN_SLACK = 1.0  # seconds: START_TIME and STOP_TIME are often rounded to the second


class Segment(NamedTuple):
    """One craft's states with no jump between them, in Earth-centred J2000."""

    id: str
    name: str
    t: np.ndarray
    y: np.ndarray
    mass: float | None = None
    manoeuvres: tuple[tuple[float, float], ...] = ()  # when each starts and ends


def recognises(text: str) -> bool:
    """Whether `text` is meant as a CCSDS message."""
    return text.lstrip().startswith("<") or bool(re.search(r"(?i)CCSDS_\w+_VERS", text))


def parse(text: str, ephemeris: str) -> list[Segment]:
    """The segments that hold useable states. `ephemeris` places those about the Moon."""
    segments = []
    for message in _messages(text):
        kind = type(message).__name__.upper()
        if kind == "OEM":
            segments += [_oem_segment(segment, ephemeris) for segment in message.segments]
        elif kind == "OPM":
            segments.append(_opm_segment(message.segment, ephemeris))
        else:
            raise ValueError(f"it is a CCSDS {kind}. Give an OEM, an OPM or a TLE.")
    if not any(segment.t.size for segment in segments):
        raise ValueError(
            "it has no state from USEABLE_START_TIME to USEABLE_STOP_TIME. Check those times."
        )
    return [segment for segment in segments if segment.t.size]


def all_states(segments: list[Segment]) -> State:
    """Every state, in the file's order, with masses if every segment gives one."""
    t = np.concatenate([segment.t for segment in segments])
    y = np.concatenate([segment.y for segment in segments])
    masses = [segment.mass for segment in segments]
    return State(t, y[:, :3], y[:, 3:], None if None in masses else masses)


def state_for(segments: list[Segment], t: float) -> State:
    """The last state up to `t`, or else the first: never one from beyond a manoeuvre."""
    begun = [segment for segment in segments if segment.t[0] <= t + _SAME_TIME]
    if begun:
        # Reversed, so that where segments meet, the one after the manoeuvre wins.
        segment = max(reversed(begun), key=lambda each: each.t[_last_row(each, t)].round(3))
    else:
        segment = min(segments, key=lambda each: each.t[0])
    row = _last_row(segment, t)
    early, late = sorted((segment.t[row], t))
    for start, end in segment.manoeuvres:
        if max(start, early) < late - _SAME_TIME and end >= early:
            raise ValueError(
                f"the craft manoeuvres at {to_iso(start)}, between its state at "
                f"{to_iso(segment.t[row])} and {to_iso(t)}. Give a date on the state's side of "
                "the manoeuvre, or an OEM that covers it."
            )
    return State(segment.t[row], segment.y[row, :3], segment.y[row, 3:], segment.mass)


def _last_row(segment: Segment, t: float) -> int:
    return max(int(np.searchsorted(segment.t, t + _SAME_TIME, side="right")) - 1, 0)


def _messages(text: str) -> list[Any]:
    library = import_extra("ccsds_ndm", "ccsds")
    is_xml = text.lstrip().startswith("<")
    # The parser checks the units of positions and velocities, but not these.
    if is_xml and (units := re.search(r"""<MASS\s+units\s*=\s*["'](?!kg["'])(\w*)""", text)):
        raise ValueError(f"MASS is in {units[1]}. Give it in kg.")
    tidied = text if is_xml else kvn.tidy(text)
    try:
        message = library.from_str(tidied)
    except (ValueError, library.NdmError) as error:
        cause = " ".join(str(error).replace("Context:", "").split())[:300].rstrip(":")
        if place := re.search(r"at line (\d+)", cause):
            line = "".join(text.split("\n")[int(place[1]) - 1 : int(place[1])])
            cause += f", in {line.strip()[:200]!r}"
        raise ValueError(
            f"it is cut short or garbled ({cause}). Fetch it again, or correct it."
        ) from None
    return message.messages if isinstance(message, library.Ndm) else [message]


def _oem_segment(segment: Any, ephemeris: str) -> Segment:
    meta, data = segment.metadata, segment.data
    epochs = data.state_vector_epochs
    t = _seconds(meta, *epochs)
    whole = _segment(meta, t, data.state_vector_numpy[:, :6], ephemeris)
    start, stop, useable_start, useable_stop = _seconds(
        meta,
        meta.start_time,
        meta.stop_time,
        meta.useable_start_time or meta.start_time,
        meta.useable_stop_time or meta.stop_time,
    )
    stray = (t < start - _SPAN_SLACK) | (t > stop + _SPAN_SLACK)
    if stray.any():
        raise ValueError(
            f"the state at {epochs[stray.argmax()]} is outside START_TIME {meta.start_time} to "
            f"STOP_TIME {meta.stop_time}. Correct one or the other."
        )
    backward = np.diff(t) < 0
    if backward.any():
        before, after = epochs[backward.argmax() :][:2]
        raise ValueError(f"the state at {after} follows that at {before}. Put them in time order.")
    # Covariances come after the states, and may outlast them.
    if t[-1] < stop - _SPAN_SLACK and not data.covariance_matrix:
        raise ValueError(
            f"its states end at {epochs[-1]}, before STOP_TIME {meta.stop_time}, so it is cut "
            "short. Fetch it again, or correct STOP_TIME."
        )
    # States outside the useable times only pad an interpolation, and may not be on the path.
    useable = np.ones(len(t), dtype=bool)
    if meta.useable_start_time:
        useable &= t >= useable_start - _SAME_TIME
    if meta.useable_stop_time:
        useable &= t <= useable_stop + _SAME_TIME
    return whole._replace(t=t[useable], y=whole.y[useable])


def _opm_segment(segment: Any, ephemeris: str) -> Segment:
    meta, data = segment.metadata, segment.data
    state, craft = data.state_vector, data.spacecraft_parameters
    y = np.array([[state.x, state.y, state.z, state.x_dot, state.y_dot, state.z_dot]])
    burns = data.maneuver_parameters
    starts = _seconds(meta, *(burn.man_epoch_ignition for burn in burns))
    ends = starts + np.array([burn.man_duration for burn in burns])
    mass = craft.mass if craft and craft.mass else None  # writers put zero for "unknown"
    if mass is not None and not 0 < mass < np.inf:
        raise ValueError(f"MASS is {mass:g} kg. Give a finite number above zero.")
    return _segment(meta, _seconds(meta, state.epoch), y, ephemeris)._replace(
        mass=mass, manoeuvres=tuple(zip(starts, ends, strict=True))
    )


def _segment(meta: Any, t: np.ndarray, y: np.ndarray, ephemeris: str) -> Segment:
    frame, centre = meta.ref_frame.strip().upper(), meta.center_name.strip().upper()
    frames.check_frame(frame, centre)
    broken = ~np.isfinite(y).all(axis=1)
    if broken.any():
        raise ValueError(f"the state at {to_iso(t[broken][0])} UTC is not finite. Correct it.")
    frame_time = _seconds(meta, meta.ref_frame_epoch) if meta.ref_frame_epoch else t
    y = frames.to_j2000(frame, frame_time, y)
    if centre == "MOON":
        y = frames.from_moon(t, y, ephemeris)
    return Segment(meta.object_id.strip().upper(), meta.object_name.strip().upper(), t, y)


def _seconds(meta: Any, *epochs: str) -> np.ndarray:
    return epochs_to_seconds(epochs, meta.time_system.strip().upper())
