"""`ftjax windows`."""

from pathlib import Path
from typing import Annotated

import typer

from ftjax.analysis.windows import MAX_SPAN, Windows, search_windows
from ftjax.cli.flags import LimitFlags, ModelFlags, ShipFlags
from ftjax.cli.outputs import check_outputs, deliver, output_flag, save_figure, writing
from ftjax.cli.route import RouteArguments
from ftjax.cli.terminal import DONE, FAILED
from ftjax.cli.values import date_or_now, errors_naming_flags, naming_flags, number_flag
from ftjax.core.constants import DAY
from ftjax.plot import launch_period, searches


def windows(
    *,
    start: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="The earliest departure, UTC (default: now)."),
    ] = None,
    days: Annotated[float, number_flag("--days", "days", "zero", "The span to search.")] = 30.0,
    margin: Annotated[
        float, number_flag("--margin", "", "zero", "Keep windows within this share of the best.")
    ] = 0.1,
    csv: Annotated[Path | None, output_flag("Save every window as CSV.")] = None,
    output: Annotated[
        Path | None, output_flag("Save the best window's plan file.", "-o", "--output")
    ] = None,
    plot: Annotated[Path | None, output_flag("Draw the windows, as .png, .pdf or .svg.")] = None,
    route: RouteArguments,
    ship: ShipFlags,
    limits: LimitFlags,
    model: ModelFlags,
) -> int:
    """Plan every departure window from ORIGIN to TARGET in a span of days.

    Examples:
      ftjax windows leo geo --start 2026-10-07 --days 7 -o best.json
      ftjax windows leo llo --start 2026-10-07 --days 90 --csv windows.csv
      ftjax windows llo leo --start 2026-10-07 --max-flight 4d --plot back.png
    """
    check_outputs({"--csv": csv, "--output": output, "--plot": plot})
    if days * DAY > MAX_SPAN:
        raise ValueError(f"--days is {days:g}. Give at most {MAX_SPAN / DAY:g}.")
    t = date_or_now("--start", start)
    arguments = limits.applied_to(route.arguments(t, ship, model))
    with errors_naming_flags():
        found = search_windows(start=t, stop=t + days * DAY, margin=margin, **arguments)
    deliver(
        writing(csv, found.write_csv),
        writing(output, lambda file: found.best().save(file)),
        lambda: typer.echo(naming_flags(str(found))),
        writing(plot, lambda file: _draw(found, file)),
    )
    return DONE if found.enough.any() else FAILED


def _draw(found: Windows, path: Path) -> None:
    if found.ok.any():
        save_figure((launch_period if found.launch else searches.windows)(found).figure, path)
