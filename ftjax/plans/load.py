"""From a plan file's document back to the same records."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import to_builtins
from msgspec.structs import asdict

from ftjax.core.constants import BODIES, MAX_FLIGHT, MAX_WAIT
from ftjax.core.inputs import as_choice
from ftjax.core.records import FRAMES, Limits, Ship, State
from ftjax.core.schema import (
    Triple,
    checked,
    refusal,
    require_format,
    require_version,
    within,
)
from ftjax.forces.force import Force
from ftjax.forces.model import Floors
from ftjax.numerics.ode.runge_kutta import SOLVERS
from ftjax.places.given import AnyPlace, described, place_of
from ftjax.places.kinds import PlaceDocument, read_place
from ftjax.places.via import Flyby
from ftjax.plans.model_file import read_model
from ftjax.plans.plan_file import FORMAT, VERSION
from ftjax.plans.records import ROUTES, AnyPlan, BindingLimit, Goal, Leg, PlannedBurn
from ftjax.plans.schema import (
    BindingEntry,
    BurnEntry,
    FloorsEntry,
    LegEntry,
    PlanEntry,
    SettingsEntry,
)
from ftjax.plans.sight import read_sight_limit
from ftjax.twobody.rocket import holds

READERS = "load_plan reads what Plan.save wrote, and load_flight what a flight's save wrote."

_ROUNDING = 1e-6  # seconds by which the rounding of `t` may put two times out of order
_UNSTATED_FLOORS = Floors(100.0, 10.0)  # those of a file that has none


def read_plan(
    kind: type[AnyPlan], document: Any, forces: Iterable[Force] | Force, key: str = ""
) -> AnyPlan:
    """The plan in a `document`, which is at that `key` of its file."""
    require_format(document, FORMAT, READERS)
    require_version(document, FORMAT, VERSION, key)
    entry = checked(document, PlanEntry, key)
    at = f"{key}." * bool(key)
    origin = read_place(f"{at}origin", entry.origin)
    target = read_place(f"{at}target", entry.target)
    legs: list[Leg] = []
    for k, leg_entry in enumerate(entry.legs):
        before = (legs[-1].target, legs[-1].end) if legs else (origin, entry.requested)
        legs.append(_leg(f"{at}legs[{k}]", leg_entry, *before, first=not legs))
    if entry.ok and not legs:
        raise refusal(f"{at}legs", [], 'at least one leg, since "ok" is true')
    if legs and not _same(target, legs[-1].target):
        raise refusal(f"{at}target", document["target"], "the last leg's target")
    for k, leg in enumerate(legs):
        if any(place_of(end).unsettled for end in (leg.origin, leg.target)):
            raise ValueError(f"{at}legs[{k}] has a place that is yet to be chosen. Plan it again.")
    for name in ("miss", "closing"):
        if entry.ok and document[name] is None:
            raise refusal(at + name, None, 'a number, since "ok" is true')
    with within(f"{at}ship"):
        given = asdict(entry.ship)
        given["booster"] = entry.ship.booster and Ship(**asdict(entry.ship.booster))
        ship = Ship(**given)
    if not holds(ship.cargo, sum(leg.unload for leg in legs)):
        raise refusal(f"{at}ship.cargo", entry.ship.cargo, "at least what the legs unload")
    goal = entry.goal
    constraints = (
        own if isinstance(own, str) else read_sight_limit(f"{at}goal.constraints[{k}]", own)
        for k, own in enumerate(goal.constraints)
    )
    return kind(
        ok=entry.ok,
        reason=entry.reason,
        origin=origin,
        target=target,
        model=read_model(f"{at}model", entry.model, forces),
        ship=ship,
        floors=_floors(entry.asked_floors or entry.floors) or _UNSTATED_FLOORS,
        requested=entry.requested,
        legs=tuple(legs),
        miss=math.nan if entry.miss is None else entry.miss,
        closing=math.nan if entry.closing is None else entry.closing,
        settings=_settings(f"{at}settings", entry.settings),
        goal=Goal(goal.objective, tuple(constraints), goal.min_coast, goal.keep_out),
        binding=_binding(entry.binding),
        max_flight=entry.max_flight,
    )


def _leg(key: str, entry: LegEntry, place: AnyPlace, free_from: float, *, first: bool) -> Leg:
    """A leg of a ship that is at `place` from the time `free_from`."""
    origin = read_place(f"{key}.origin", entry.origin)
    target = read_place(f"{key}.target", entry.target)
    if not _same(origin, place):
        raise refusal(f"{key}.origin", to_builtins(entry.origin), "the place where the ship is")
    _require_after(f"{key}.start.t", entry.start.t, free_from)
    burns, busy_until = [], entry.start.t
    for k, burn in enumerate(entry.burns):
        _require_after(f"{key}.burns[{k}].t0", burn.t0, busy_until)
        burns.append(_burn(f"{key}.burns[{k}]", burn))
        busy_until = burn.t0 + burn.dt
    _require_after(f"{key}.end", entry.end, busy_until)
    limits = Limits(free_from, free_from + MAX_WAIT, MAX_FLIGHT, free_from + MAX_WAIT + MAX_FLIGHT)
    if entry.limits:
        limits = Limits(**asdict(entry.limits))
    start = State(**asdict(entry.start))
    # A stop is chosen by the leg that arrives there.
    asked = (
        _asked(f"{key}.origin", entry.origin) if first else None,
        _asked(f"{key}.target", entry.target),
    )
    flight = start, entry.end, tuple(burns), limits
    more = entry.planned_end, asked, entry.stay, _nodes(key, entry)
    route = as_choice(f"{key}.route", entry.route, ROUTES)
    flyby = _flyby(f"{key}.flyby", entry)
    return Leg(origin, target, *flight, *more, route, *flyby, _floors(entry.floors), entry.unload)


def _floors(entry: FloorsEntry | None) -> Floors | None:
    return None if entry is None else Floors(**asdict(entry))


def _binding(entries: list[BindingEntry] | None) -> tuple[BindingLimit, ...] | None:
    return None if entries is None else tuple(BindingLimit(**asdict(limit)) for limit in entries)


def _flyby(key: str, entry: LegEntry) -> tuple[float | None, Flyby | None]:
    if entry.flyby is None:
        return None, None
    t, altitude = entry.flyby.t, entry.flyby.altitude
    if not entry.start.t < t < entry.end:
        raise refusal(f"{key}.t", t, "after the leg's start, and before its end")
    with within(key):
        return t, None if altitude is None else Flyby("moon", altitude)


def _nodes(key: str, entry: LegEntry) -> tuple[State, ...]:
    before = entry.start.t
    for k, node in enumerate(entry.nodes):
        if not before < node.t <= entry.end:
            raise refusal(f"{key}.nodes[{k}].t", node.t, f"after {before}, and by the leg's end")
        before = node.t
    return tuple(State(node.t, node.r, node.v) for node in entry.nodes)


def _burn(key: str, entry: BurnEntry) -> PlannedBurn:
    checked(entry.direction, Triple if entry.times is None else list[Triple], f"{key}.direction")
    if entry.dt and not any(entry.direction):
        raise refusal(f"{key}.direction", entry.direction, "other than zero")
    frame = as_choice(f"{key}.frame", entry.frame, FRAMES)
    body = as_choice(f"{key}.body", entry.body, BODIES)
    with within(key):
        return PlannedBurn(**asdict(entry) | {"frame": frame, "body": body})


def _asked(key: str, document: PlaceDocument) -> AnyPlace | None:
    if isinstance(document, str) or document.get("asked") is None:
        return None
    return read_place(f"{key}.asked", checked(document["asked"], PlaceDocument, f"{key}.asked"))  # type: ignore[arg-type]


def _settings(key: str, given: dict[str, Any]) -> dict[str, Any]:
    solver = checked(given, SettingsEntry, key).solver
    known = {} if solver is None else {"solver": as_choice(f"{key}.solver", solver, SOLVERS)}
    return {name: value for name, value in given.items() if value is not None} | known


def _require_after(key: str, t: float, earliest: float) -> None:
    if t < earliest - _ROUNDING:
        raise refusal(key, t, f"{earliest} or later")


def _same(one: AnyPlace, other: AnyPlace) -> bool:
    return described(one, np.zeros(0)) == described(other, np.zeros(0))
