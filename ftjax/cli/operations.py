"""`ftjax avoid` and `ftjax maintain`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ftjax.cli.flags import EarliestDate, ModelFlags, ScenarioFile, ShipFlags, limit_flag
from ftjax.cli.outputs import check_outputs, deliver, output_flag, save_figure, writing
from ftjax.cli.route import PLACE, SITE, scenario_of, sites_named, typed_place
from ftjax.cli.terminal import DONE, FAILED
from ftjax.cli.values import date_or_now, duration, number_flag
from ftjax.core.files import write_text
from ftjax.io.export.ccsds import write_opm
from ftjax.io.read_conjunction import read_conjunction
from ftjax.io.scenario.load import with_sight_limits
from ftjax.mission.plan import Plan
from ftjax.operations.avoid import sweep_avoidance
from ftjax.operations.maintain import maintain as maintained
from ftjax.plans.sight import InView
from ftjax.plot import histories, operations

_LEADS = np.linspace(0.0, 1.0, 12, endpoint=False)  # of the way from the date to the encounter

Output = Annotated[Path | None, output_flag("Save the plan file.", "-o", "--output")]
Opm = Annotated[Path | None, output_flag("A CCSDS OPM of the burns. XML if .xml.")]


def avoid(
    *,
    messages: Annotated[
        list[Path], typer.Argument(metavar="CDM", help="One craft's messages, in KVN or XML.")
    ],
    date: EarliestDate = None,
    probability: Annotated[
        float, number_flag("--probability", "", "positive", "The most to leave in each.")
    ] = 1e-6,
    radius: Annotated[
        float | None,
        number_flag("--radius-m", "m", "positive", "Of both objects (default: the message's)."),
    ] = None,
    output: Output = None,
    opm: Opm = None,
    csv: Annotated[Path | None, output_flag("The cost against the lead time.")] = None,
    plot: Annotated[Path | None, output_flag("Draw the riskiest encounter's plane.")] = None,
    scenario: ScenarioFile = None,
    ship: ShipFlags,
    model: ModelFlags,
) -> int:
    """Find the least burn that brings the probability of each collision under a limit.

    Examples:
      ftjax avoid message.cdm --date 2023-07-05T15:00 --thrust 20 --opm burn.opm
    """
    outputs = {"--output": output, "--opm": opm, "--csv": csv, "--plot": plot}
    check_outputs(outputs)
    given, t = scenario_of(scenario, model, ship), date_or_now("--date", date)
    try:
        threats = [read_conjunction(path, radius=radius and radius / 1e3) for path in messages]
    except ValueError as error:
        raise ValueError(
            str(error).replace("Give radius, the km", "Give --radius-m, that")
        ) from None
    dates = t + _LEADS * (min(threat.t for threat in threats) - t)
    found = sweep_avoidance(
        threats, dates, probability=probability, ship=given.ship, model=given.model
    )
    plan, worst = found.plan(0), max(threats, key=lambda threat: threat.probability)
    text = "\n\n".join(
        ["\n".join(map(str, threats)), str(plan), *[str(found)] * bool(found.ok.any())]
    )
    deliver(
        writing(csv, lambda file: write_text(file, found.to_csv())),
        lambda: typer.echo(text),
        lambda: _deliver(plan, output, opm, plot, lambda: operations.encounter(worst, plan=plan)),
    )
    return DONE if plan.ok else FAILED


def maintain(
    *,
    place: Annotated[str, typer.Argument(metavar="PLACE", help=PLACE)],
    start: Annotated[
        str | None, typer.Option(metavar="DATE", help="The first day, UTC (default: now).")
    ] = None,
    days: Annotated[float, number_flag("--days", "days", "positive", "Up to 400.")] = 365.0,
    box: Annotated[
        float | None, number_flag("--box-deg", "deg", "positive", "To either side of a slot.")
    ] = None,
    band: Annotated[
        float | None,
        number_flag("--band-km", "km", "positive", "To either side of a semi-major axis."),
    ] = None,
    in_view: Annotated[
        list[str] | None, limit_flag("SITE", f"One of these must see each burn. {SITE}")
    ] = None,
    min_coast: Annotated[str | None, limit_flag("TIME", "Shortest rest between burns.")] = None,
    output: Output = None,
    opm: Opm = None,
    plot: Annotated[Path | None, output_flag("Draw the path in its box, or its orbit.")] = None,
    scenario: ScenarioFile = None,
    ship: ShipFlags,
    model: ModelFlags,
) -> int:
    """Plan the burns that keep a craft at PLACE, in a box or in a band of altitude.

    Examples:
      ftjax maintain longitude_deg=120 --start 2027-01-01 --box-deg 0.05 --earth-field egm2008:8
      ftjax maintain leo --start 2027-01-01 --days 90 --band-km 2 --drag-area-m2 200
    """
    check_outputs({"--output": output, "--opm": opm, "--plot": plot})
    given, t = scenario_of(scenario, model, ship), date_or_now("--start", start)
    if (box is None) == (band is None):
        raise ValueError("Give --box-deg, for a slot, or else --band-km, for an orbit.")
    sites = sites_named("--in-view", in_view, given)
    limits = with_sight_limits(given.options.get("constraints", ()), sites, None, None)
    rest = duration("--min-coast", min_coast)
    side = box and math.radians(box)
    plan = maintained(
        typed_place(given, place, t),
        t,
        days,
        box=side,
        band=band,
        ship=given.ship,
        model=given.model,
        constraints=[limit for limit in limits if isinstance(limit, InView)],
        min_coast=given.options.get("min_coast") if rest is None else rest,
    )
    deliver(
        lambda: typer.echo(str(plan)),
        lambda: _deliver(
            plan,
            output,
            opm,
            plot,
            lambda: operations.box(plan, box=side) if side else histories.altitude(plan),
        ),
    )
    return DONE if plan.ok else FAILED


def _deliver(
    plan: Plan, output: Path | None, opm: Path | None, plot: Path | None, draw: Callable[[], Any]
) -> None:
    deliver(
        writing(output, plan.save),
        writing(opm if plan.ok else None, lambda file: write_opm(plan, file)),
        writing(plot if plan.legs else None, lambda file: save_figure(draw().figure, file)),
    )
