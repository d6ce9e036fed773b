"""`ftjax stations`."""

import math
from typing import Annotated

import typer

from ftjax.cli.flags import ScenarioFile, SkyFlags
from ftjax.cli.terminal import DONE, columns
from ftjax.cli.values import date_or_now
from ftjax.core.constants import HOUR, RADIUS
from ftjax.core.records import State
from ftjax.core.time import to_iso
from ftjax.forces.model import Model
from ftjax.io.scenario.load import Scenario, load_scenario
from ftjax.places.periodic.station import PeriodicStation
from ftjax.places.place import Place, name_of
from ftjax.places.station import L1, Orbit, Station, free_elements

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
    scenario = load_scenario(scenario_file) if scenario_file else Scenario()
    model, named = sky.applied_to(scenario.model), scenario.all_stations.items()
    orbits = [(name, *_orbit(station, model)) for name, station in named]
    fixed = [
        (name, each)
        for name, each in named
        if (isinstance(each, Station) and not free_elements(each))
        or (isinstance(each, PeriodicStation) and model.moon)
    ]
    states = [(name, *_state(station.state(t, model))) for name, station in fixed]
    typer.echo(columns([_ORBIT, *orbits], words=2))
    typer.echo(f"\nAt {to_iso(t, decimals=0)} UTC, Earth-centred J2000\nModel: {model}")
    typer.echo(columns([_STATE, *states], words=1))
    return DONE


def _orbit(station: Place, model: Model) -> tuple[str, ...]:
    if isinstance(station, PeriodicStation):
        return f"Moon, {station.pattern.family}", "-", "-", f"{station.pattern.period / HOUR:.2f}"
    if not isinstance(station, Orbit) or station.free:
        return "Earth-Moon line" if isinstance(station, L1) else name_of(station), "-", "-", "-"
    apsides = (station.a * (1 + side * station.e) - RADIUS[station.body] for side in (-1, 1))
    altitude = " x ".join(dict.fromkeys(f"{height:z,.0f}" for height in apsides))
    period = 2 * math.pi / station.path(model).mean_rate / HOUR
    return station.body.title(), altitude, f"{math.degrees(station.i):.2f}", f"{period:.2f}"


def _state(state: State) -> tuple[str, ...]:
    return *(f"{x:z.3f}" for x in state.r.tolist()), *(f"{x:z.6f}" for x in state.v.tolist())
