"""`ftjax plan`."""

from pathlib import Path
from typing import Annotated

import typer

from ftjax.cli.extras import Extras
from ftjax.cli.flags import EarliestDate, LimitFlags, MaxWait, ModelFlags, ShipFlags
from ftjax.cli.fly import short_tank
from ftjax.cli.outputs import check_outputs, deliver, output_flag, writing
from ftjax.cli.route import RouteArguments
from ftjax.cli.terminal import DONE, FAILED, tell
from ftjax.cli.values import date_or_now, errors_naming_flags, naming_flags
from ftjax.mission import planner
from ftjax.mission.plan import Plan


def plan(
    *,
    date: EarliestDate = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the plan file in place of the table.")
    ] = False,
    output: Annotated[Path | None, output_flag("Save the plan file.", "-o", "--output")] = None,
    extras: Extras,
    route: RouteArguments,
    ship: ShipFlags,
    max_wait: MaxWait = None,
    limits: LimitFlags,
    model: ModelFlags,
) -> int:
    """Find the burns with the least delta-v from ORIGIN to a dock at TARGET.

    Examples:
      ftjax plan leo geo --date 2026-10-07 --cargo 5000 -o plan.json
      ftjax plan leo llo --date 2026-10-07 --max-flight 4d --plot plan.png
      ftjax plan leo geo --date 2026-10-07 --via polar --propellant 250000
      ftjax plan leo iss.oem --date 2026-10-07
      ftjax plan leo longitude_deg=-101 --date 2026-10-07 --max-burn-time 4min
      ftjax plan depot geo --date 2026-10-07 --scenario mission.toml --json
    """
    check_outputs({"--output": output, "--plot": extras.plot})
    t = date_or_now("--date", date)
    arguments = limits.applied_to(route.arguments(t, ship, model), max_wait)
    with errors_naming_flags():
        found = planner.plan(date=t, **arguments)
    deliver(
        writing(output, found.save),
        lambda: _show(found, as_json),
        lambda: extras.draw(found),
        lambda: extras.differentiate(found, aside=as_json),
    )
    return DONE if found.ok and found.enough else FAILED


def _show(found: Plan, as_json: bool) -> None:
    if not as_json:
        typer.echo(naming_flags(str(found)))
        return
    typer.echo(found.to_json().encode(), nl=False)  # bytes, so that Windows keeps the line ends
    if found.reason:
        tell(naming_flags(found.reason))
    elif not found.enough:
        tell(short_tank(found))
