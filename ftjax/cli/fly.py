"""`ftjax fly`."""

from pathlib import Path
from typing import Annotated

import typer

from ftjax.cli.extras import Extras
from ftjax.cli.outputs import check_outputs, deliver
from ftjax.cli.terminal import DONE, FAILED, tell
from ftjax.cli.values import date_or_now
from ftjax.core.records import State
from ftjax.core.tabular import aligned
from ftjax.core.time import to_iso
from ftjax.mission import flight as flying
from ftjax.mission.display import kilograms
from ftjax.mission.load import load_plan
from ftjax.mission.plan import Plan

PlanFile = Annotated[Path, typer.Argument(metavar="PLAN", help="A file from 'ftjax plan -o'.")]

_END_EVENTS = 10  # of a spiral's thousands, the first and the last that are listed


def fly(
    path: PlanFile,
    *,
    at: Annotated[
        str | None, typer.Option(metavar="DATE", help="Add the ship's state at this date, UTC.")
    ] = None,
    extras: Extras,
) -> int:
    """Fly a saved plan open loop, list its events, and check that it docks.

    Examples:
      ftjax fly plan.json
      ftjax fly plan.json --plot flight.png
      ftjax fly plan.json --at 2026-10-08T12:00 --sensitivities
    """
    check_outputs({"--plot": extras.plot})
    t = None if at is None else date_or_now("--at", at)
    if (plan := routed_plan(path)) is None:
        return FAILED
    flight = flying.fly(plan)
    asked = [] if t is None else [_state(flight.state_at(t))]
    deliver(
        lambda: typer.echo("\n\n".join([*_report(flight), *asked])),
        lambda: extras.draw(plan),
        lambda: extras.differentiate(plan),
    )
    return DONE if flight.docked and plan.enough else FAILED


def routed_plan(path: Path) -> Plan | None:
    """The plan in a file. If it has no route, say so and return None."""
    plan = load_plan(path)
    if plan.legs:
        return plan
    tell(f"{path} has nothing to fly. {plan}")
    return None


def short_tank(plan: Plan) -> str:
    """What a plan that is not `enough` lacks."""
    return (
        f"The plan needs {plan.propellant:,.0f} kg of propellant, and the tank holds "
        f"{plan.ship.propellant:,.0f} kg."
    )


def _report(flight: flying.PlannedFlight) -> list[str]:
    plan = flight.plan
    nearest = flight.closest_approach
    events = [
        (*str(event).split(maxsplit=1), kilograms(plan, event.state.mass or 0.0))
        for event in flight.events
    ]
    if plan.spiral and (hidden := len(events) - 2 * _END_EVENTS) > 1:
        events[_END_EVENTS:-_END_EVENTS] = [("", f"and {hidden:,} more", "")]
    outcome = [
        f"Closest approach: {1e3 * nearest.distance:,.3f} m at {1e3 * nearest.speed:,.3f} m/s, "
        f"on {to_iso(nearest.t)}",
        flight.message,
    ]
    if not plan.enough:
        outcome.append(short_tank(plan))
    return [
        f"Flight from {plan.names[0]} to {plan.names[-1]}\nModel: {plan.model}",
        aligned([("UTC", "Event", "Mass (kg)"), *events], words=2),
        "\n".join(outcome),
    ]


def _state(state: State) -> str:
    rows = [
        ("Position (km)", *(f"{x:z.3f}" for x in state.r)),
        ("Velocity (km/s)", *(f"{x:z.6f}" for x in state.v)),
        ("Mass (kg)", f"{state.mass:.1f}", "", ""),
    ]
    return f"State at {to_iso(state.t)}, Earth-centred J2000\n{aligned(rows, words=1)}"
