"""Writing the plan file, and the flight file that wraps it: JSON that holds a plan exactly."""

import json
import re
from typing import Any

import numpy as np

from ftjax.core.constants import BODIES
from ftjax.core.records import Ship, State
from ftjax.core.schema import fields_of
from ftjax.places.craft import state_document
from ftjax.places.given import described
from ftjax.places.kinds import place_document
from ftjax.plans.model_file import model_document
from ftjax.plans.records import Goal, Leg, PlannedBurn, PlanRecord
from ftjax.plans.sight import SightLimit

FORMAT, VERSION = "ftjax-plan", 3
FLIGHT_FORMAT, FLIGHT_VERSION = "ftjax-flight", 1

_SHIP_KEYS = "dry_mass", "propellant", "cargo", "thrust", "isp"
_BURN_KEYS = "t0", "dt", "frame", "body", "direction", "local", "dv", "propellant", "mass"
_TABLE = re.compile(r'^( +"(?:times|direction)": )"\\u0000([^"]*)"', re.MULTILINE)


def plan_to_json(plan: PlanRecord) -> str:
    """The text of `plan`'s file."""
    return _text(_plan(plan))


def flight_to_json(plan: PlanRecord, now: float, state: State, loaded: bool) -> str:
    """The text of the file of a flight of `plan`, which is at `state` at the time `now`.

    If it is `loaded`, its ship left with more than the tank holds.
    """
    head = {"format": FLIGHT_FORMAT, "version": FLIGHT_VERSION}
    head |= {"loaded": True} if loaded else {}
    return _text({**head, "now": now, "state": state_document(state), "plan": _plan(plan)})


def _text(document: dict[str, Any]) -> str:
    """Indented, but for a steering table, which would be ten times the size."""
    text = json.dumps(document, indent=2, allow_nan=False)
    return _TABLE.sub(r"\1\2", text) + "\n"


def _plan(plan: PlanRecord) -> dict[str, Any]:
    stops = _stops(plan)
    return {
        "format": FORMAT,
        "version": VERSION,
        "ok": plan.ok,
        "reason": plan.reason,
        "origin": stops[0],
        "target": stops[-1],
        "model": model_document(plan.model, [plan.depart, plan.arrive] if plan.legs else []),
        "ship": _ship(plan.ship),
        **_floors(plan),
        **({"goal": _goal(plan.goal)} if plan.goal != Goal() else {}),
        **fields_of(plan, "requested", "depart", "arrive", "wait"),
        **fields_of(plan, "dv", "propellant", "enough", "miss", "closing"),
        **(
            {} if plan.binding is None else {"binding": [limit._asdict() for limit in plan.binding]}
        ),
        **({} if plan.max_flight is None else fields_of(plan, "max_flight")),
        "settings": dict(sorted(plan.settings.items())),
        "legs": [_leg(leg, *stops[k : k + 2]) for k, leg in enumerate(plan.legs)],
    }


def _ship(ship: Ship) -> dict[str, Any]:
    optional = [name for name in ("max_burn_time", "needs_sunlight") if getattr(ship, name)]
    booster = {} if ship.booster is None else {"booster": _ship(ship.booster)}
    return fields_of(ship, *_SHIP_KEYS, *optional) | booster


def _stops(plan: PlanRecord) -> list[Any]:
    """Each place in turn, so that a leg starts from the very words that the last one ends on."""
    times = np.array([t for leg in plan.legs for t in (leg.start.t, leg.end)], float)
    places = [(plan.origin, plan.legs[0].asked[0] if plan.legs else None)]
    places += [(leg.target, leg.asked[1]) for leg in plan.legs] or [(plan.target, None)]
    documents = [place_document(place, plan.model, times) for place, _ in places]
    return [
        document
        if asked is None or isinstance(document, str)
        else document | {"asked": described(asked, times)}
        for document, (_, asked) in zip(documents, places, strict=True)
    ]


def _floors(plan: PlanRecord) -> dict[str, Any]:
    """The least that hold for the whole flight, and those that were asked for if they differ."""
    asked = fields_of(plan.floors, *BODIES)
    each_leg = [asked, *(fields_of(plan.floors_of(leg), *BODIES) for leg in plan.legs)]
    least = {body: min(floors[body] for floors in each_leg) for body in BODIES}
    return {"floors": least} | ({} if least == asked else {"asked_floors": asked})


def _goal(goal: Goal) -> dict[str, Any]:
    def name(term: Any) -> Any:
        if isinstance(term, SightLimit):
            return term.to_file()
        if term is None or isinstance(term, str):
            return term
        return f"the function {getattr(term, '__name__', type(term).__name__)}"

    terms = {"objective": name(goal.objective), "constraints": list(map(name, goal.constraints))}
    return terms | fields_of(goal, "min_coast", "keep_out")


def _burn(burn: PlannedBurn) -> dict[str, Any]:
    if burn.times is None:
        return fields_of(burn, *_BURN_KEYS)
    table = fields_of(burn, "times", "direction").items()
    lines = {name: "\0" + json.dumps(rows, separators=(",", ":")) for name, rows in table}
    return fields_of(burn, *(name for name in _BURN_KEYS if name != "direction")) | lines


def _flyby(leg: Leg) -> dict[str, Any]:
    return {"t": leg.flyby_time} | ({"altitude": leg.flyby.altitude} if leg.flyby else {})


def _leg(leg: Leg, origin: Any, target: Any) -> dict[str, Any]:
    optional = ["planned_end"] * (leg.planned_end is not None) + [
        name for name in ("stay", "unload") if getattr(leg, name)
    ]
    return {
        "origin": origin,
        "target": target,
        **fields_of(leg, "end", *optional),
        **({"route": leg.route} if leg.route != "direct" else {}),
        **({"flyby": _flyby(leg)} if leg.flyby_time is not None else {}),
        **({"floors": fields_of(leg.lowered_floors, *BODIES)} if leg.lowered_floors else {}),
        "start": state_document(leg.start),
        "limits": fields_of(leg.limits, *leg.limits._fields),
        "burns": list(map(_burn, leg.burns)),
        **({"nodes": [fields_of(node, "t", "r", "v") for node in leg.nodes]} if leg.nodes else {}),
    }
