"""`ftjax front`."""

from pathlib import Path
from typing import Annotated

import typer

from ftjax.analysis.front import Front, pareto_front
from ftjax.cli.flags import EarliestDate, LimitFlags, MaxWait, ModelFlags, ShipFlags
from ftjax.cli.outputs import check_outputs, deliver, output_flag, save_figure, writing
from ftjax.cli.route import RouteArguments
from ftjax.cli.terminal import DONE, FAILED
from ftjax.cli.values import count_flag, date_or_now, errors_naming_flags, naming_flags
from ftjax.plot import searches


def front(
    *,
    date: EarliestDate = None,
    flights: Annotated[int | None, count_flag("How many flight times to try (default 12).")] = None,
    csv: Annotated[Path | None, output_flag("Save the front as CSV.")] = None,
    plot: Annotated[Path | None, output_flag("Draw the front, as .png, .pdf or .svg.")] = None,
    route: RouteArguments,
    ship: ShipFlags,
    max_wait: MaxWait = None,
    limits: LimitFlags,
    model: ModelFlags,
) -> int:
    """Find the least delta-v from ORIGIN to TARGET for each of several flight times.

    Examples:
      ftjax front leo geo --date 2026-10-07 --flights 6 --plot front.png
    """
    check_outputs({"--csv": csv, "--plot": plot})
    t = date_or_now("--date", date)
    arguments = limits.applied_to(route.arguments(t, ship, model), max_wait)
    arguments |= {} if flights is None else {"flights": flights}
    with errors_naming_flags():
        found = pareto_front(date=t, **arguments)
    deliver(
        writing(csv, found.write_csv),
        lambda: typer.echo(naming_flags(str(found))),
        writing(plot, lambda file: _draw(found, file)),
    )
    return DONE if found.enough.any() else FAILED


def _draw(found: Front, path: Path) -> None:
    if found.ok.any():
        save_figure(searches.pareto_front(found).figure, path)
