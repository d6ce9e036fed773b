"""`read_burns`: an OPM's manoeuvres, as burns of a ship's engine."""

import math
import re

import numpy as np

from ftjax.core.constants import BODIES, G0
from ftjax.core.files import PathLike, as_text, reading
from ftjax.core.inputs import one_record
from ftjax.core.records import DEFAULT_SHIP, Burn, Ship
from ftjax.core.time import to_iso
from ftjax.core.vectors import norm
from ftjax.io import frames, ndm, read_ccsds
from ftjax.io.centres import centre_of
from ftjax.io.keywords import Keywords
from ftjax.twobody.rocket import burn_duration, centroid_delay

# Each frame of the orbit: ours, and the matrix from its components to ours.
_TURNING = {
    **dict.fromkeys(("RTN", "RSW", "QSW", "RIC", "UVW"), ("rtn", np.eye(3))),
    "LVLH": ("rtn", np.array([[0.0, 0.0, -1.0], [1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])),
    "TNW": ("orbit", np.diag([1.0, -1.0, 1.0])),
    "NTW": ("orbit", np.eye(3)[[1, 0, 2]]),
    **dict.fromkeys(("VNC", "VNB"), ("orbit", np.eye(3)[[0, 2, 1]])),
}
_SAME_DURATION = 0.01  # seconds


def read_burns(path: PathLike, *, ship: Ship | None = None) -> tuple[Burn, ...]:
    """The manoeuvres in an OPM, each lasting as long as `ship` needs for its Δv.

    A finite one keeps its ignition, and an impulse is centred on its time. The ship starts with
    the file's `MASS`, or else full. With no `ship`, a file is refused unless its durations are
    those of the default ship.
    """
    flown = DEFAULT_SHIP if ship is None else one_record("ship", ship, Ship)
    with reading(path) as content:
        parts = ndm.parts_of(text) if ndm.recognises(text := as_text(content)) else []
        if [part.kind for part in parts] != ["OPM"]:
            raise ValueError("it is not one OPM. Give an OPM that lists manoeuvres.")
        keys = parts[0].keys
        burns = []
        keys.require_known(read_ccsds.OPM_KEYS, "OPM")
        stated = read_ccsds.mass_of(keys)
        mass = stated or flown.full_mass
        timed = [
            (read_ccsds.span_of(keys, manoeuvre), manoeuvre) for manoeuvre in parts[0].manoeuvres
        ]
        for (start, end), manoeuvre in sorted(timed, key=lambda pair: pair[0]):
            dv, frame, body = _delta_v(keys, manoeuvre, start)
            dt = float(burn_duration(norm(dv), mass, flown))
            if ship is None and abs(dt - (end - start)) > _SAME_DURATION:
                engine = _engine(manoeuvre, float(norm(dv)), mass) if stated else ""
                raise ValueError(
                    f"its manoeuvre at {to_iso(start)} lasts {end - start:.6g} s, and would take "
                    f"the default ship {dt:.6g} s. Pass the craft's own as `ship`{engine}."
                )
            lead = 0.0 if end > start else centroid_delay(norm(dv), mass, flown)
            burns.append(Burn(float(start - lead), dt, dv, frame, body))
            mass -= dt * flown.mass_flow
        return tuple(burns)


def _delta_v(keys: Keywords, manoeuvre: Keywords, t: float) -> tuple[np.ndarray, str, str]:
    """A manoeuvre's Δv (km/s), with the frame and the body of a `Burn`."""
    centre = centre_of(keys.text("CENTER_NAME"))
    name = manoeuvre.text("MAN_REF_FRAME")
    dv = np.array([manoeuvre.number(f"MAN_DV_{k}", "km/s") for k in (1, 2, 3)])
    # The registry's two forms of a frame have the same axes, and differ only in their rates.
    if centre in BODIES and (turning := _TURNING.get(re.sub("_(ROTATING|INERTIAL)$", "", name))):
        return turning[1] @ dv, turning[0], centre
    # The epoch is REF_FRAME's. Beside J2000 or ITRF it says nothing of a frame of date.
    own = frames.axes_of(keys.text("REF_FRAME"), centre, "REF_FRAME", "REF_FRAME_EPOCH" in keys)
    has_epoch = "REF_FRAME_EPOCH" in keys and own in frames.DATED
    axes = frames.axes_of(name, centre, "MAN_REF_FRAME", has_epoch)
    when = read_ccsds.axes_times(keys, axes, np.array([t])) if has_epoch else np.array([t])
    turned = frames.to_j2000(axes, when, np.tile(dv, (1, 2)))[0, :3]
    return turned, "inertial", centre if centre in BODIES else "earth"


def _engine(manoeuvre: Keywords, dv: float, mass: float) -> str:
    """What the file says of its engine, if it says enough, as the end of a sentence."""
    spent = -manoeuvre.number("MAN_DELTA_MASS", "kg") if "MAN_DELTA_MASS" in manoeuvre else 0.0
    seconds = manoeuvre.number("MAN_DURATION", "s")
    if not (seconds and dv and 1e-12 < spent / mass < 1):
        return ""
    exhaust = -dv / math.log1p(-spent / mass)
    thrust = 1e3 * exhaust * spent / seconds
    return f": the file implies a thrust of {thrust:.6g} N and an Isp of {exhaust / G0:.6g} s"
