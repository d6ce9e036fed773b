"""The plan file: JSON that holds a plan exactly."""

import json
from typing import Any

import numpy as np

from ftjax.core.records import State
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.planning.records import Leg
from ftjax.planning.tracks import Place

FORMAT, VERSION = "ftjax-plan", 1


def plan_to_json(plan: Any) -> str:
    """The text of `plan`'s file."""
    totals = (
        "requested",
        "depart",
        "arrive",
        "wait",
        "dv",
        "propellant",
        "enough",
        "miss",
        "closing",
    )
    document = {
        "format": FORMAT,
        "version": VERSION,
        "ok": plan.ok,
        "reason": plan.reason,
        "origin": _place(plan.origin),
        "target": _place(plan.target),
        "model": _model(plan.model),
        "ship": _fields(plan.ship, "dry_mass", "propellant", "cargo", "thrust", "isp"),
        "floors": _fields(plan.floors, "earth", "moon"),
        **_fields(plan, *totals),
        "settings": plan.settings,
        "legs": [_leg(leg) for leg in plan.legs],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _fields(record: Any, *names: str) -> dict[str, Any]:
    values = {name: np.asarray(getattr(record, name)).tolist() for name in names}
    return {name: None if value != value else value for name, value in values.items()}


def _place(place: Place) -> Any:
    if isinstance(place, str):
        return place
    if isinstance(place, State):
        return {"state": _fields(place, "t", "r", "v", *["mass"] * (place.mass is not None))}
    return {"orbit": _fields(place, "body", "a", "e", "i", "raan", "argp", "nu", "epoch")}


def _model(model: Model) -> dict[str, Any]:
    optional = "moon", "switch_frames", "gm_earth", "gm_moon", "gm_sun"
    changed = [name for name in optional if getattr(model, name) != getattr(DEFAULT_MODEL, name)]
    return _fields(model, "ephemeris", "j2", "sun", *changed)


def _leg(leg: Leg) -> dict[str, Any]:
    names = "t0", "dt", "frame", "body", "direction", "local", "dv", "propellant", "mass"
    return {
        "origin": _place(leg.origin),
        "target": _place(leg.target),
        "end": leg.end,
        "start": _fields(leg.start, "t", "r", "v", "mass"),
        "limits": _fields(leg.limits, *leg.limits._fields),
        "burns": [_fields(burn, *names) for burn in leg.burns],
    }
