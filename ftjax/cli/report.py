"""`ftjax report`."""

from pathlib import Path
from typing import Annotated

import typer

from ftjax.cli.events import Sites
from ftjax.cli.flags import ScenarioFile
from ftjax.cli.fly import PlanFile, routed_plan
from ftjax.cli.outputs import check_outputs, deliver, output_flag, writing
from ftjax.cli.route import scenario_of, sites_named
from ftjax.cli.terminal import DONE, FAILED
from ftjax.plot.report.write import write_report


def report(
    path: PlanFile,
    output: Annotated[Path, output_flag("The HTML file to write.", "-o", "--output")],
    *,
    sites: Sites = None,
    burns: Annotated[Path | None, output_flag("Save the burn sheet as CSV too.")] = None,
    scenario_file: ScenarioFile = None,
) -> int:
    """Write a saved plan's hand-over report, as one HTML file that needs no network.

    Examples:
      ftjax report plan.json -o report.html --site latitude_deg=40.43,longitude_deg=-4.25
    """
    check_outputs({"--output": output, "--burns": burns})
    listed = sites_named("--site", sites, scenario_of(scenario_file))
    if (plan := routed_plan(path)) is None:
        return FAILED
    deliver(
        writing(burns, plan.burn_sheet.write_csv),
        lambda: write_report(plan, output, sites=listed),
    )
    typer.echo(f"Wrote {', '.join(str(file) for file in (output, burns) if file)}")
    return DONE if plan.ok and plan.enough else FAILED
