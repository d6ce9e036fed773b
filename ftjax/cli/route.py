"""From a command's arguments to the places, the ship and the model that the planner takes."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ftjax.cli.flags import ModelFlags, ScenarioFile, ShipFlags, SkyFlags, limit_flag
from ftjax.cli.terminal import tell
from ftjax.cli.values import duration, keys_and_values
from ftjax.core.records import Ship
from ftjax.io.read import read_state
from ftjax.io.scenario.load import Scenario, load_scenario, with_sight_limits
from ftjax.io.scenario.places import place_in
from ftjax.places.given import AnyPlace, place_of
from ftjax.places.offset import Offset
from ftjax.places.site import Site
from ftjax.places.via import Flyby, Stop
from ftjax.twobody.rocket import holds

PLACE = (
    "A station (see 'ftjax stations'); an OEM, OPM, OMM, TLE or Horizons file; or a scenario's "
    "keys for a place, as in altitude_km=500,free=raan+nu, or track=iss.oem to follow a file."
)
SITE = (
    "A scenario's site, or as in latitude_deg=40.4,longitude_deg=-4.2,mask_deg=10. Repeat for more."
)
_FLYBY = re.compile(r"\s*flyby\s*(?:@(.*))?", re.IGNORECASE)
_TRACK = re.compile(r"(?:^|,)\s*track\s*=\s*([^,]*[^,\s])", re.IGNORECASE)


def _craft_flag(end: str) -> Any:
    help = f"The name, id or catalogue number to take from the {end}'s file."
    return typer.Option(metavar="NAME", help=help, rich_help_panel="Route")


@dataclasses.dataclass(frozen=True)
class RouteArguments:
    """Where to go, as it was typed."""

    origin: Annotated[str, typer.Argument(metavar="ORIGIN", help=PLACE)]
    target: Annotated[str, typer.Argument(metavar="TARGET", help="The same, to dock with.")]
    scenario: ScenarioFile = None
    via: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PLACE",
            help="Dock here on the way. Add a time to stay, or cargo to unload, as in "
            "geo@1d@300kg. Or pass the Moon: flyby, or with its km of altitude, flyby@100-1000. "
            "Repeat for more.",
            rich_help_panel="Route",
        ),
    ] = None
    origin_craft: Annotated[str | None, _craft_flag("origin")] = None
    target_craft: Annotated[str | None, _craft_flag("target")] = None
    offset_km: Annotated[
        str | None,
        typer.Option(
            metavar="R,T,N",
            help="Stop this far from the target: outward, transverse and normal.",
            rich_help_panel="Route",
        ),
    ] = None
    ignore_mass: Annotated[
        bool,
        typer.Option(
            "--ignore-mass",
            help="Leave with a full tank, whatever MASS the origin's OPM gives.",
            rich_help_panel="Route",
        ),
    ] = False

    in_view: Annotated[
        list[str] | None,
        limit_flag("SITE", f"One of these must see each burn. {SITE}"),
    ] = None
    view_margin: Annotated[
        str | None, limit_flag("TIME", "How long it must see the ship on either side of a burn.")
    ] = None
    max_eclipse: Annotated[str | None, limit_flag("TIME", "Longest eclipse, as in 50min.")] = None

    def arguments(self, t: float, ship: ShipFlags, model: ModelFlags) -> dict[str, Any]:
        """The planner's places, ship, model and limits, with files read for the time `t`."""
        scenario = scenario_of(self.scenario, model, ship)
        origin = typed_place(scenario, self.origin, t, self.origin_craft, "--origin-craft")
        target = typed_place(scenario, self.target, t, self.target_craft, "--target-craft")
        if self.offset_km is not None:
            target = Offset(target, _offset(self.offset_km))
        via = [_on_the_way(scenario, stop, t) for stop in self.via or ()]
        if (craft := place_of(origin).craft) and craft.mass is not None:
            if self.ignore_mass:
                origin = dataclasses.replace(craft, mass=None)
            else:
                _account_for_mass(self.origin, float(craft.mass), scenario.ship)
        places = {"origin": origin, "target": target} | ({"via": via} if via else {})
        sites = sites_named("--in-view", self.in_view, scenario)
        times = (
            duration("--view-margin", self.view_margin),
            duration("--max-eclipse", self.max_eclipse),
        )
        if limits := with_sight_limits(scenario.options.get("constraints", ()), sites, *times):
            places["constraints"] = limits
        return {**scenario.options, **places, "ship": scenario.ship, "model": scenario.model}


def scenario_of(
    path: Path | None, model: SkyFlags | None = None, ship: ShipFlags | None = None
) -> Scenario:
    """That of any file, with the changes that a command's flags make."""
    base = load_scenario(path) if path else Scenario()
    return dataclasses.replace(
        base,
        ship=ship.applied_to(base.ship) if ship else base.ship,
        model=model.applied_to(base.model) if model else base.model,
    )


def sites_named(flag: str, typed: list[str] | None, scenario: Scenario) -> list[Site]:
    """The sites that a `flag` was given."""
    sites = [typed_place(scenario, text, 0.0) for text in typed or ()]
    for text, site in zip(typed or (), sites, strict=True):
        if not isinstance(site, Site):
            raise ValueError(
                f"{flag} is {text!r}, which is no site. Give latitude_deg and longitude_deg."
            )
    return sites


def _offset(typed: str) -> np.ndarray:
    try:
        outward, transverse, normal = map(float, typed.replace(",", " ").split())
    except ValueError:
        raise ValueError(f"--offset-km is {typed!r}. Give three numbers, as in 0,-2,0.") from None
    return np.array([outward, transverse, normal])


def _on_the_way(scenario: Scenario, typed: str, t: float) -> Stop | Flyby:
    """A station that a scenario has named flyby is still that station."""
    flyby = _FLYBY.fullmatch(typed)
    if not flyby or "flyby" in map(str.lower, scenario.stations):
        place, stay, unload = _stop(typed)
        return Stop(typed_place(scenario, place, t), stay, unload)
    if flyby[1] is None:
        return Flyby()
    try:
        altitudes = [float(number) for number in flyby[1].lower().replace("km", "").split("-")]
    except ValueError:
        raise ValueError(f"--via is {typed!r}. Give its km, as in flyby@100-1000.") from None
    return Flyby("moon", np.squeeze(altitudes))


def _stop(typed: str) -> tuple[str, float, float]:
    """A place, the seconds to stay there, and the kg to unload."""
    place, _, last = typed.rpartition("@")
    if not place or not last.strip()[:1].isdigit() or os.path.isfile(typed):
        return typed, 0.0, 0.0
    place, stay, unload = _stop(place)
    if mass := re.fullmatch(r"\s*(\d+\.?\d*)\s*kg\s*", last, re.IGNORECASE):
        return place, stay, unload + float(mass[1])
    return place, stay + (duration("--via's stay", last) or 0.0), unload


def _described(scenario: Scenario, typed: str, t: float, craft: str | None) -> AnyPlace:
    """The place of some keys and values, with the date for its epoch."""
    table = keys_and_values(typed)
    if craft is not None:
        table["craft"] = craft

    def find(name: str, _: float | None) -> AnyPlace:
        return typed_place(scenario, name, t)

    return place_in("place", table, find, scenario.model, epoch=t, typed=True)


def typed_place(
    scenario: Scenario, typed: str, t: float, craft: str | None = None, flag: str = ""
) -> Any:
    """The station of that name, the state in the file at that path, or the place of those keys."""
    path = Path(typed)
    known = typed.strip().lower() in map(str.lower, scenario.all_stations)
    described = not known and "=" in typed and not os.path.isfile(typed)
    filed = not (known or described) and (path.is_file() or path.suffix or path.parent.name)
    if craft is not None and not filed and not _TRACK.search(typed):
        raise ValueError(f"{flag} is {craft!r}, but {typed} is not a file. Leave the flag out.")
    try:
        if not filed:
            return _described(scenario, typed, t, craft) if described else scenario.station(typed)
        return read_state(typed, t, craft=craft, ephemeris=scenario.model.ephemeris)
    except ValueError as error:
        remedy = f", or pass its name or id as {flag}" * bool(flag)
        in_python = ", or pass its name or id as `craft`"
        raise ValueError(str(error).replace(in_python, remedy)) from None


def _account_for_mass(file: str, mass: float, ship: Ship) -> None:
    """Say how much propellant an origin's `mass` (kg) leaves, or refuse it as another ship's."""
    if not (holds(mass, ship.empty_mass) and holds(ship.full_mass, mass)):
        raise ValueError(
            f"{file} gives a MASS of {mass:,g} kg, and the ship is {ship.empty_mass:,g} kg empty "
            f"and {ship.full_mass:,g} kg full. Describe this craft with --dry-mass, --cargo and "
            "--propellant, or add --ignore-mass."
        )
    left = mass - ship.empty_mass
    tell(f"{file} gives a MASS of {mass:,g} kg, so {left:z,.0f} kg of propellant is left.")
