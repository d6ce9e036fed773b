"""Changing one burn of a plan by hand. What follows from it is reported, and never repaired."""

import dataclasses
from typing import Any

import numpy as np

from ftjax.core.constants import BODIES, DAY
from ftjax.core.inputs import as_scalar
from ftjax.core.records import Ship, State
from ftjax.core.time import Date, one_time, to_iso
from ftjax.core.vectors import norm, unit
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import endpoint_of
from ftjax.plans.records import AnyPlan, Leg, PlannedBurn, PlanRecord
from ftjax.replay.burn_frame import axes_about, nearer_the_moon
from ftjax.replay.floors import against_floors
from ftjax.replay.legs import IMPACTS, FlownLeg, Replay
from ftjax.replay.sight.limits import sight_faults
from ftjax.runtime.devices import on_host
from ftjax.twobody.rocket import burn_duration, burn_dv

MOST_DELAY = DAY  # of a dock, from the planner's own time for it
_ROUNDING = 1e-6  # seconds

Bound = tuple[float, str]  # a time, and what sets it


@on_host()
def with_burn(plan: AnyPlan, i: int, components: dict[str, Any], t0: Date | None) -> AnyPlan:
    """`plan` with burn `i` changed. `components` has km/s, or None, for each axis by name."""
    index, k = _place_of(plan, i)
    leg = plan.legs[index]
    given = [_speed(*named) for named in components.items()]
    burn = leg.burns[k]
    if burn.times is not None:
        raise ValueError(
            f"i is {i}, a burn that follows a table, and so has no one Δv to edit. Change its "
            "table, and give the burns to plan_from_burns."
        )
    t0 = float(burn.t0) if t0 is None else one_time("t0", t0)
    earliest, latest = _room(plan, index, k)
    if t0 != burn.t0:
        _require_room(i, t0, 0.0, earliest, latest)
    if t0 == burn.t0 and given == [None] * 3:
        return plan

    # The nodes from here on are of a path that the ship no longer takes.
    kept = tuple(node for node in leg.nodes if node.t <= min(t0, burn.t0))
    leg = dataclasses.replace(leg, nodes=kept)
    replay = Replay(plan)
    origin, target = (
        endpoint_of(end, plan.model, replay.world, t0) for end in (leg.origin, leg.target)
    )
    start = leg.start
    if k == 0 and t0 != burn.t0:
        start = State(t0, *origin.state(t0), start.mass)
        if not np.isfinite(start.r).all():
            raise ValueError(
                f"t0 is {to_iso(t0)}, and the craft that the ship leaves from hits a surface on "
                f"its way there. Give a t0 nearer to {to_iso(burn.t0)}."
            )

    def at_ignition(start: State, t: float) -> State:
        so_far = dataclasses.replace(leg, start=start, burns=leg.burns[:k], end=t)
        flown = FlownLeg(plan, so_far, target, float(start.mass or 0), replay.floors)
        if flown.status in IMPACTS:
            raise ValueError(
                f"Burn {i} has no orbit to be aimed in: the ship hits the "
                f"{IMPACTS[flown.status].title()} first, at {to_iso(flown.end)}. "
                "Change an earlier burn, or give an earlier t0."
            )
        return State(*flown.final.take(0))

    shown = _relabelled(burn, target, at_ignition(leg.start, float(burn.t0)))
    before = shown.dv * shown.local
    after = np.array([old if new is None else new for old, new in zip(before, given, strict=True)])
    if t0 == burn.t0 and (after == before).all():
        return plan
    if (after != before).any():
        ship = plan.ship_on(leg)
        stack = None if k or ship.booster is None else ship.stack(burn.mass)
        dt = float(
            burn_duration(norm(after), stack.full_mass if stack else burn.mass, stack or ship)
        )
        local = unit(after) if after.any() else shown.local
        spent = 0.0 if stack else dt * ship.mass_flow
        shown = dataclasses.replace(shown, dt=dt, local=local, dv=norm(after), propellant=spent)
    _require_room(i, t0, float(shown.dt), earliest, latest)
    burns = (*leg.burns[:k], _aimed(shown, target, at_ignition(start, t0)), *leg.burns[k + 1 :])

    planned_end = leg.planned_end or leg.end
    cut_off = float(burns[-1].t0 + burns[-1].dt)
    end = planned_end if cut_off <= planned_end else float(np.nextafter(cut_off, np.inf))
    leg = dataclasses.replace(leg, start=start, end=end, burns=burns, planned_end=planned_end)
    legs = [leg, *plan.legs[index + 1 :]]
    if shown.dt != burn.dt:
        legs = _lightened(legs, k, plan.ship_on(plan.legs[index]))
    return judged(dataclasses.replace(plan, legs=(*plan.legs[:index], *legs)), t0)


def _place_of(plan: PlanRecord, i: int) -> tuple[int, int]:
    """The index of burn `i`'s leg, and its index in that leg."""
    places = [(index, k) for index, leg in enumerate(plan.legs) for k in range(len(leg.burns))]
    if not places:
        raise ValueError(f"The plan has no burn to edit. {plan.reason or ''}".strip())
    if not isinstance(i, int | np.integer) or not -len(places) <= i < len(places):
        raise ValueError(f"i is {i!r}. Give the index of a burn, from 0 to {len(places) - 1}.")
    return places[i]


def _speed(name: str, value: Any) -> float | None:
    return None if value is None else as_scalar(name, value, "km/s")


def _room(plan: PlanRecord, index: int, k: int) -> tuple[Bound, Bound]:
    """The earliest ignition and the latest cut-off of a leg's burn `k`, each with its cause."""
    leg = plan.legs[index]
    earliest = (plan.requested, "the plan's requested date")
    rest = plan.goal.min_coast
    resting = ", with the engine's rest" * bool(rest)
    if k:
        earliest = (float(leg.burns[k - 1].t0 + leg.burns[k - 1].dt), "the burn before it ends")
    elif index:
        earliest = (plan.legs[index - 1].end + rest, "the leg before it docks" + resting)
    if k + 1 < len(leg.burns):
        return earliest, (float(leg.burns[k + 1].t0), "the next burn's ignition")
    bounds = [((leg.planned_end or leg.end) + MOST_DELAY, "a day past the planned dock")]
    starts = (float(later.start.t) for later in plan.legs[index + 1 :])
    bounds += [(start - rest, "the next leg's start" + resting) for start in starts]
    return earliest, min(bounds)


def _require_room(i: int, t0: float, dt: float, earliest: Bound, latest: Bound) -> None:
    if t0 < earliest[0] - _ROUNDING:
        raise ValueError(
            f"t0 is {to_iso(t0)}, and burn {i} cannot ignite before {earliest[1]}, at "
            f"{to_iso(earliest[0])}. Give a later t0."
        )
    if t0 + dt > latest[0] + _ROUNDING:
        late = f"lasts {dt:.1f} s, and so ends" if dt else "ignites"
        raise ValueError(
            f"With t0 at {to_iso(t0)}, burn {i} {late} after {latest[1]}, at {to_iso(latest[0])}. "
            f"Give an earlier t0{', or less Δv (in km/s)' if dt else ''}."
        )


def _frame(burn: PlannedBurn, endpoint: Endpoint, state: State) -> tuple[str, np.ndarray]:
    """The body to show `burn` about at `state`, and the orbit's axes in the burn's own frame."""
    t, r, v = map(np.asarray, (state.t, state.r, state.v))
    if burn.frame == "rtn":
        about = endpoint, np.asarray(burn.body == "moon"), t, r, v
        return burn.body, axes_about(*about) @ axes_about(*about, "rtn").T
    lunar = nearer_the_moon(endpoint, t, r)
    return BODIES[int(lunar)], axes_about(endpoint, lunar, t, r, v)


def _relabelled(burn: PlannedBurn, endpoint: Endpoint, state: State) -> PlannedBurn:
    """`burn`, with the `body` and `local` that its direction has for a ship at `state`."""
    if burn.frame == "orbit":
        return burn if burn.times is None else dataclasses.replace(burn, local=burn.heading)
    body, axes = _frame(burn, endpoint, state)
    local = axes @ burn.heading
    same = body == burn.body and norm(local - burn.local) < 1e-9
    return burn if same else dataclasses.replace(burn, body=body, local=local)


def _aimed(burn: PlannedBurn, endpoint: Endpoint, state: State) -> PlannedBurn:
    """`burn` igniting at `state`, with the direction that its `local` has there."""
    if burn.frame == "orbit":
        return dataclasses.replace(burn, t0=state.t, direction=burn.local)
    body, axes = _frame(burn, endpoint, state)
    return dataclasses.replace(burn, t0=state.t, body=body, direction=burn.local @ axes)


def _lightened(legs: list[Leg], k: int, ship: Ship) -> list[Leg]:
    """`legs`, with the masses and the Δv that follow from the first leg's burn `k`."""

    def left_by(burn: PlannedBurn) -> float:
        return float(max(burn.mass - burn.propellant, ship.empty_mass))

    mass, changed = left_by(legs[0].burns[k]), list[Leg]()
    for leg in legs:
        start = leg.start if not changed else dataclasses.replace(leg.start, mass=mass)
        burns = [] if changed else list(leg.burns[: k + 1])
        for burn in leg.burns[len(burns) :]:
            fed = min(burn.dt, (mass - ship.empty_mass) / ship.mass_flow)
            burns.append(dataclasses.replace(burn, mass=mass, dv=burn_dv(fed, mass, ship)))
            mass = left_by(burns[-1])
        nodes = () if changed else leg.nodes
        changed.append(dataclasses.replace(leg, start=start, burns=tuple(burns), nodes=nodes))
        mass -= leg.unload
        ship = ship.without(True, leg.unload)
    return changed


def judged(plan: AnyPlan, changed: float, failure: str = "The edited plan fails.") -> AnyPlan:
    """`plan`, saying what its flight does now that it differs from the time `changed` on."""
    replay, legs = Replay(plan), list(plan.legs)
    for index, flown in enumerate(replay.legs):
        burns = list(flown.leg.burns)
        later = [k for k, burn in enumerate(burns) if changed < burn.t0 <= flown.end]
        states = flown.states(np.array([burns[k].t0 for k in later])) if later else ()
        for k, *state in zip(later, *states, strict=True):
            burns[k] = _relabelled(burns[k], flown.endpoint, State(*state))
        legs[index] = dataclasses.replace(flown.leg, burns=tuple(burns))
    faults = replay.faults()
    for k, fault in sight_faults(replay).items() if not faults else ():
        faults.append(f"It breaks {plan.goal.constraints[k]}: {fault}.")
    for index, flown in enumerate(replay.legs):
        lowered, sinking = against_floors(plan, flown)
        legs[index] = dataclasses.replace(legs[index], lowered_floors=lowered)
        faults += [sinking] if sinking else []
    return dataclasses.replace(
        plan,
        ok=not faults,
        reason=" ".join([failure, *faults]) if faults else None,
        legs=tuple(legs),
        miss=replay.miss,
        closing=replay.closing,
        stats={},
        binding=None,
    )
