"""`ftjax export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ftjax.cli.fly import PlanFile, routed_plan, short_tank
from ftjax.cli.outputs import check_outputs, deliver, output_flag, writing
from ftjax.cli.terminal import DONE, FAILED, tell
from ftjax.cli.values import count_flag, date_or_now, duration
from ftjax.io.export.ccsds import write_oem, write_opm
from ftjax.io.export.csv import write_csv
from ftjax.mission.flight import fly


def export(
    path: PlanFile,
    oem: Annotated[Path | None, output_flag("A CCSDS OEM of the states. XML if .xml.")] = None,
    opm: Annotated[Path | None, output_flag("A CCSDS OPM of the burns. XML if .xml.")] = None,
    csv: Annotated[Path | None, output_flag("The states and the mass as CSV.")] = None,
    step: Annotated[
        str | None, typer.Option(metavar="TIME", help="Longest time between states, as in 60s.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            metavar="DATE", help="List the wait too: from this date, or from 'requested'."
        ),
    ] = None,
    frame: Annotated[
        str, typer.Option(metavar="NAME", help="The OEM's: EME2000, ITRF, MOON_ME or MOON_PA.")
    ] = "EME2000",
    leg: Annotated[int | None, count_flag("Keep one leg in the OPM, counted from 0.")] = None,
    name: Annotated[str, typer.Option(metavar="TEXT", help="The OBJECT_NAME.")] = "SHIP",
    object_id: Annotated[str, typer.Option(metavar="TEXT", help="The OBJECT_ID.")] = "UNKNOWN",
) -> int:
    """Write a saved plan's flight in the formats that other tools read.

    Examples:
      ftjax export plan.json --oem plan.oem --opm plan.opm
      ftjax export plan.json --csv plan.csv --step 60s
      ftjax export plan.json --oem plan.xml --name TUG --object-id 2026-001A
    """
    if not (oem or opm or csv):
        raise ValueError(f"There is no file to export {path} to. Give --oem, --opm or --csv.")
    if frame != "EME2000" and not oem:
        raise ValueError(f"--frame is {frame!r}, and only an OEM takes one. Give --oem.")
    check_outputs({"--oem": oem, "--opm": opm, "--csv": csv})
    seconds = duration("--step", step)
    if (plan := routed_plan(path)) is None:
        return FAILED
    if not plan.enough:
        tell(f"{short_tank(plan)} Nothing is written: plan again with a larger --propellant.")
        return FAILED
    span: dict[str, Any] = {"step": seconds}
    if start is not None:
        asked = start.strip().lower() == "requested"
        span["start"] = plan.requested if asked else date_or_now("--start", start)
    craft: dict[str, Any] = {"name": name, "object_id": object_id}
    deliver(
        writing(oem, lambda file: write_oem(plan, file, frame=frame, **span, **craft)),
        writing(opm, lambda file: write_opm(plan, file, leg=leg, **craft)),
        writing(csv, lambda file: write_csv(plan, file, **span)),
    )
    typer.echo(f"Wrote {', '.join(str(file) for file in (oem, opm, csv) if file)}")
    flight = fly(plan)
    if not flight.docked:
        tell(flight.message)
    return DONE if flight.docked else FAILED
