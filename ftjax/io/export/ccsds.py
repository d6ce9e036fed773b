"""A plan as a CCSDS orbit ephemeris or orbit parameter message (OEM, OPM)."""

import datetime as dt
import json
import math
import re
from typing import Any

import numpy as np

from ftjax.core.files import PathLike, as_path, write_text
from ftjax.core.inputs import as_choice
from ftjax.core.records import Ship, State
from ftjax.core.time import Date, one_time, to_iso
from ftjax.forces.drag import Drag
from ftjax.forces.radiation import RadiationPressure
from ftjax.frames.fixed import BODY_OF
from ftjax.frames.theories import SPIN
from ftjax.io.export.arcs import SampledArc, arcs_of, epoch_of
from ftjax.io.export.message import Block, Key, States, as_kvn, as_xml, keys
from ftjax.io.frames import axes_named
from ftjax.io.ndm import MAX_BYTES
from ftjax.mission.flight import replay_of
from ftjax.mission.plan import Plan
from ftjax.places.body_fixed import BodyFixed
from ftjax.plans.model_file import model_document
from ftjax.replay.burn_frame import axes_about
from ftjax.replay.legs import Firing, FlownLeg, Replay
from ftjax.replay.survey import INTERPOLATION_DEGREE
from ftjax.runtime.devices import on_host
from ftjax.twobody.rocket import burn_dv

# Printable ASCII. A line break would start a new key, and square brackets hold a unit.
_VALUE = re.compile(r"[ -Z\\^-~]{1,200}")
_QUADRATURE_POINTS = 32


def write_oem(
    plan: Plan,
    path: PathLike,
    *,
    step: float | None = None,
    start: Date | None = None,
    frame: str = "EME2000",
    name: str = "SHIP",
    object_id: str = "UNKNOWN",
    originator: str = "FTJAX",
    created: Date | None = None,
) -> None:
    """Write `plan`'s flight as an OEM, atomically, with a segment for each burn, coast and hold.

    It is in UTC, and in XML if `path` ends in .xml. A plan that needs a larger tank is refused.

    Args:
        step: The most seconds between states. By default they are close enough to interpolate.
        start: A date before the departure, such as `plan.requested`, from which to list the wait.
        frame: REF_FRAME. EME2000 and ITRF (or ITRF2020, ITRF-93 and so on) are about the Earth.
            MOON_ME and MOON_PA are about the Moon of the plan's model.
        name, object_id, originator: OBJECT_NAME, OBJECT_ID and ORIGINATOR.
        created: CREATION_DATE, by default the present. Nothing else differs between two writes.
    """
    frame, fixed = _frame(frame)
    trajectory = _flown(plan)
    body = BODY_OF[fixed] if fixed else "earth"
    craft = _craft(name, object_id, frame, body)
    header = _header(trajectory, originator, created)
    arcs = arcs_of(trajectory, step, start, SPIN[body] if fixed else 0.0)
    segments = [_segment(plan, arc, craft, fixed) for arc in arcs]
    _write(path, "OEM", [header, Block("body", segments)])


def write_opm(
    plan: Plan,
    path: PathLike,
    *,
    leg: int | None = None,
    name: str = "SHIP",
    object_id: str = "UNKNOWN",
    originator: str = "FTJAX",
    created: Date | None = None,
) -> None:
    """Write `plan`'s state at departure and its manoeuvres as an OPM, atomically.

    `leg` keeps the leg of that index, from its own departure: an OPM cannot say that a ship rides
    a station between legs. It is in EME2000, and the other arguments are those of `write_oem`.
    """
    trajectory = _flown(plan)
    craft = _craft(name, object_id)
    if plan.spiral:
        plan.require_no_table("an OPM, unlike an OEM,")
    legs = list(enumerate(trajectory.legs))
    if leg is not None:
        if not isinstance(leg, int | np.integer) or not -len(legs) <= leg < len(legs):
            raise ValueError(
                f"leg is {leg!r}. Give a leg that is flown, from 0 to {len(legs) - 1}."
            )
        legs = [legs[leg]]
    t, r, v, mass = legs[0][1].anchor.take(0)
    state = [
        *keys(EPOCH=epoch_of(float(t))),
        *keys("km", X=r[0], Y=r[1], Z=r[2]),
        *keys("km/s", X_DOT=v[0], Y_DOT=v[1], Z_DOT=v[2]),
    ]
    booster = legs[0][1].ship.booster
    mass += 0.0 if booster is None else booster.full_mass
    parameters = [*keys("kg", MASS=mass), *_areas(plan)]
    data = [Block("stateVector", state), Block("spacecraftParameters", parameters)]
    notes: list[str] = []
    with on_host():
        for index, flown in legs:
            first_burn = sum(len(earlier.burns) for earlier in plan.legs[:index])
            for firing in flown.firings:
                data.append(_manoeuvre(flown, firing, first_burn + firing.burn, notes))
                notes = []
            notes.append(
                f"From {epoch_of(flown.end)} the ship is docked at {plan.names[index + 1]}, "
                "and does not coast."
                + f" It unloads {flown.leg.unload:g} kg."
                * bool(flown.leg.unload)
            )
    segment = Block("segment", [Block("metadata", craft), Block("data", data)])
    _write(path, "OPM", [_header(trajectory, originator, created), Block("body", [segment])])


def _flown(plan: Plan) -> Replay:
    """The plan's replay, unless its tank is too small: other tools would take it as flyable."""
    if isinstance(plan, Plan) and plan.ok and plan.legs and not plan.enough:
        needed = math.ceil(max(plan.propellant, plan.loaded().ship.propellant))
        raise ValueError(
            f"plan needs a tank of {needed:,} kg, and its ship has {plan.ship.propellant:,.0f} kg "
            f"of propellant. Plan again for a ship with propellant={needed}, and export that."
        )
    return replay_of(plan)


def _header(trajectory: Replay, originator: str, created: Date | None) -> Block:
    plan = trajectory.plan
    ship = trajectory.plan.ship
    when = one_time("created", dt.datetime.now(dt.UTC) if created is None else created)
    warnings = trajectory.faults() or ["This plan is not ok."] * (not plan.ok)
    warnings += ["The ship's tank is too small for this plan."] * (not plan.enough)
    comments = [
        f"An ftjax plan from {plan.names[0]} to {plan.names[-1]}",
        f"Model: {json.dumps(model_document(plan.model))}",
        f"Thrust {float(ship.thrust)} N, Isp {float(ship.isp)} s",
        *(f"WARNING: {warning}" for warning in warnings),
    ]
    made = keys(CREATION_DATE=to_iso(when, decimals=0), ORIGINATOR=_text("originator", originator))
    return Block("header", made, comments)


def _frame(frame: str) -> tuple[str, str | None]:
    """REF_FRAME as it is to be written, and the body-fixed frame that it means, if any."""
    spelled = str(frame).strip().upper()
    if (axes := axes_named(spelled)) not in ("j2000", *BODY_OF):
        as_choice("frame", frame, ["EME2000", *map(str.upper, BODY_OF)])
    return spelled, axes if axes in BODY_OF else None


def _craft(name: str, object_id: str, frame: str = "EME2000", body: str = "earth") -> list[Key]:
    return keys(
        OBJECT_NAME=_text("name", name),
        OBJECT_ID=_text("object_id", object_id),
        CENTER_NAME=body.upper(),
        REF_FRAME=frame,
        TIME_SYSTEM="UTC",
    )


def _segment(plan: Plan, arc: SampledArc, craft: list[Key], fixed: str | None) -> Block:
    epochs = arc.epochs
    t, r, v, mass = arc.states
    if fixed:
        turned = BodyFixed.from_state(State(t, r, v), fixed, plan.model)
        r, v = turned.r, turned.v
    if arc.phase == "burn":
        title = f"Burn {arc.burn}, from {mass[0]:.3f} kg to {mass[-1]:.3f} kg"
    else:
        doing = f"Hold at {plan.names[arc.leg + 1]}" if arc.phase == "hold" else "Coast"
        title = f"{doing}, with {mass[0]:.3f} kg"
    meta = [*craft, *keys(START_TIME=epochs[0], STOP_TIME=epochs[-1])]
    if degree := min(INTERPOLATION_DEGREE, len(epochs) - 1):
        meta += keys(INTERPOLATION="LAGRANGE", INTERPOLATION_DEGREE=str(degree))
    # The standard allows a comment in the metadata too, but GMAT's reader crashes on it.
    data = Block("data", [States(epochs, np.hstack([r, v]))], [title])
    return Block("segment", [Block("metadata", meta), data])


def _areas(plan: Plan) -> list[Key]:
    """The model's radiation pressure and drag, each as one area and one coefficient."""
    found = []
    for kind, key, field in ((RadiationPressure, "SOLAR_RAD", "cr"), (Drag, "DRAG", "cd")):
        forces: list[Any] = [force for force in plan.model.forces if type(force) is kind]
        area = sum(force.area for force in forces)
        coefficient = sum(force.area * getattr(force, field) for force in forces) / (area or 1.0)
        found += keys("m**2", **{f"{key}_AREA": area}) + keys(**{f"{key}_COEFF": coefficient})
    return found


def _manoeuvre(flown: FlownLeg, firing: Firing, index: int, notes: list[str]) -> Block:
    burn = flown.leg.burns[firing.burn]
    ship = flown.ship
    seconds = firing.end - firing.begin if firing.cut else burn.dt
    mass = flown.states(np.array([firing.begin])).mass[0]
    dropped = 0.0
    if firing.burn == 0 and ship.booster is not None:
        dropped = ship.booster.full_mass
        ship = ship.stack(mass)
        notes = [*notes, "MAN_DELTA_MASS includes the booster, which is dropped at the cut-off."]
    mass += dropped
    dv = float(burn_dv(seconds, mass, ship)) * burn.heading
    frame, steering = "EME2000", "holds one inertial direction"
    if burn.times is not None:
        steering = "follows a table. MAN_DV is the sum of its thrust, and the OEM has its path"
        dv = _summed_thrust(flown, firing, ship, mass)
    elif burn.frame == "orbit" and burn.body == "earth":
        # N is W × T, which points inward.
        frame = "TNW"
        steering = "turns with the TNW frame"
        dv = dv * [1.0, -1.0, 1.0]
    elif burn.frame == "rtn" and burn.body == "earth":
        frame, steering = "RTN", "turns with the RTN frame"
    elif burn.frame != "inertial":
        steering = (
            "turns with the orbit about the Moon, for which this message has no frame. MAN_DV is "
            "the sum of its thrust, and the OEM has its path"
        )
        dv = _summed_thrust(flown, firing, ship, mass)
    content = [
        *keys(MAN_EPOCH_IGNITION=epoch_of(firing.begin)),
        *keys("s", MAN_DURATION=seconds),
        *keys("kg", MAN_DELTA_MASS=-(dropped or seconds * ship.mass_flow)),
        *keys(MAN_REF_FRAME=frame),
        *keys("km/s", MAN_DV_1=dv[0], MAN_DV_2=dv[1], MAN_DV_3=dv[2]),
    ]
    return Block("maneuverParameters", content, [*notes, f"Burn {index} {steering}."])


def _summed_thrust(flown: FlownLeg, firing: Firing, engine: Ship, mass: float) -> np.ndarray:
    """The inertial km/s of a burn that turns, which ignites with this `mass`."""
    nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)
    half = 0.5 * (firing.end - firing.begin)
    seconds = half * (1 + nodes)
    burn = flown.leg.burns[firing.burn]
    along = np.array(list(map(burn.heading_at, seconds)))
    if burn.frame != "inertial":
        t, r, v, _ = flown.states(firing.begin + seconds)
        axes = axes_about(flown.endpoint, np.full(t.size, burn.body == "moon"), t, r, v, burn.frame)
        along = (along[:, None] @ axes)[:, 0]
    return (half * weights * 1e-3 * engine.thrust / (mass - engine.mass_flow * seconds)) @ along


def _text(argument: str, value: str) -> str:
    if not isinstance(value, str) or not _VALUE.fullmatch(value.strip()):
        raise ValueError(
            f"{argument} is {value!r}, which a CCSDS message cannot hold. Give one line of 1 to "
            "200 ASCII characters, with no square brackets."
        )
    return value.strip()


def _write(path: PathLike, kind: str, blocks: list[Block]) -> None:
    if as_path("path", path).suffix.lower() == ".xml":
        text = as_xml(kind, "2.0", blocks)
    else:
        # GMAT reads no later OEM, and this one uses nothing of a later version.
        text = as_kvn(kind, "1.0" if kind == "OEM" else "2.0", blocks)
    if len(text) > MAX_BYTES:
        raise ValueError(
            f"The {kind} would be {len(text) / 1e6:.3g} MB, over the {MAX_BYTES / 1e6:g} MB that "
            "ftjax reads. Give a longer step, or a path that does not end in .xml."
        )
    write_text(path, text)
