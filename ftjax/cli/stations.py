"""`ftjax stations`."""

from typing import Annotated

import typer

from ftjax.cli.flags import ScenarioFile, SkyFlags
from ftjax.cli.route import scenario_of
from ftjax.cli.terminal import DONE
from ftjax.cli.values import date_or_now
from ftjax.core.records import State
from ftjax.core.tabular import aligned
from ftjax.core.time import to_iso
from ftjax.places.given import place_of

_ORBIT = "Station", "About", "Altitude (km)", "Inclination (deg)", "Period (h)"
_STATE = "Station", "x (km)", "y (km)", "z (km)", "vx (km/s)", "vy (km/s)", "vz (km/s)"


def stations(
    *,
    date: Annotated[
        str | None,
        typer.Option("--date", metavar="DATE", help="When to locate them, UTC (default: now)."),
    ] = None,
    scenario_file: ScenarioFile = None,
    sky: SkyFlags,
) -> int:
    """List the stations, with their orbits and where they are.

    Examples:
      ftjax stations
      ftjax stations --date 2026-10-07 --simple
      ftjax stations --scenario mission.toml
    """
    t = date_or_now("--date", date)
    scenario = scenario_of(scenario_file)
    model = sky.applied_to(scenario.model)
    places = {name: place_of(given) for name, given in scenario.all_stations.items()}
    orbits = [(name, *place.catalogue_row(model)) for name, place in places.items()]
    stations = {name: place for name, place in places.items() if place.is_station(model)}
    states = [(name, *_state(place.state(t, model))) for name, place in stations.items()]
    typer.echo(aligned([_ORBIT, *orbits], words=2))
    typer.echo(f"\nAt {to_iso(t, decimals=0)} UTC, Earth-centred J2000\nModel: {model}")
    typer.echo(aligned([_STATE, *states], words=1))
    return DONE


def _state(state: State) -> tuple[str, ...]:
    return *(f"{x:z.3f}" for x in state.r.tolist()), *(f"{x:z.6f}" for x in state.v.tolist())
