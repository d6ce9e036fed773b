"""`ftjax events`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ftjax.cli.flags import ModelFlags, ScenarioFile
from ftjax.cli.fly import routed_plan
from ftjax.cli.outputs import check_outputs, deliver, output_flag, writing
from ftjax.cli.route import PLACE, SITE, scenario_of, sites_named, typed_place
from ftjax.cli.terminal import DONE, FAILED
from ftjax.cli.values import date_or_now, number_flag
from ftjax.core.constants import DAY
from ftjax.core.files import reading, write_text
from ftjax.mission.sight import path_of
from ftjax.places.site import as_sites
from ftjax.plans.plan_file import FORMAT
from ftjax.replay.sight.finding import contacts_along, eclipses_along
from ftjax.replay.sight.tables import events_csv

Sites = Annotated[list[str] | None, typer.Option("--site", metavar="SITE", help=SITE)]


def events(
    subject: Annotated[
        str, typer.Argument(metavar="SUBJECT", help=f"A plan's .json file. Or: {PLACE}")
    ],
    *,
    sites: Sites = None,
    start: Annotated[
        str | None, typer.Option(metavar="DATE", help="UTC (default: a plan's departure, or now).")
    ] = None,
    days: Annotated[
        float | None,
        number_flag("--days", "days", "positive", "The span (default: a plan's own, or 1)."),
    ] = None,
    csv: Annotated[Path | None, output_flag("Save every event as CSV.")] = None,
    craft: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The name, id or number to take from the file."),
    ] = None,
    scenario_file: ScenarioFile = None,
    model: ModelFlags,
) -> int:
    """List the eclipses of a plan or a craft, and its contacts with ground stations.

    Examples:
      ftjax events plan.json --site latitude_deg=40.43,longitude_deg=-4.25,mask_deg=10
      ftjax events leo --start 2026-10-07 --days 7 --csv events.csv
    """
    check_outputs({"--csv": csv})
    scenario = scenario_of(scenario_file, model)
    listed = sites_named("--site", sites, scenario)
    first = date_or_now("--start", start)
    if not _is_a_plan(Path(subject)):
        place = typed_place(scenario, subject, first, craft, "--craft")
        path = path_of(place, first, first + (days or 1.0) * DAY, scenario.model)
    elif (plan := routed_plan(Path(subject))) is None:
        return FAILED
    elif model != ModelFlags():
        raise ValueError(f"{subject} has its own model. Leave out the model's flags.")
    else:
        first = plan.depart if start is None else first
        path = path_of(plan, first if start else None, days and first + days * DAY, None)
        listed = listed or list(plan.goal.sites)
    dark, seen = eclipses_along(path), contacts_along(path, as_sites("--site", listed, least=0))
    deliver(
        writing(csv, lambda file: write_text(file, events_csv(dark, seen))),
        lambda: typer.echo(f"{dark}\n\n{seen}" if listed else dark),
    )
    return DONE


def _is_a_plan(path: Path) -> bool:
    """An OMM may be JSON too."""
    if not os.path.isfile(path):
        return False
    with reading(path) as content:
        return f'"{FORMAT}"'.encode() in content
