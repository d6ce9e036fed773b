"""The scenario file: a ship, a model, the user's own stations and a plan's limits, in TOML."""

import dataclasses
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ftjax.core.constants import BODIES
from ftjax.core.files import PathLike, as_text, reading
from ftjax.core.inputs import as_choice, as_items
from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.schema import checked, refusal, require_version, within
from ftjax.forces.drag import Drag
from ftjax.forces.field import GravityField
from ftjax.forces.force import Force
from ftjax.forces.model import DEFAULT_MODEL, Floors, Model
from ftjax.forces.radiation import RadiationPressure
from ftjax.forces.relativity import Relativity
from ftjax.io.read import read_state
from ftjax.io.scenario.places import date_in, place_in
from ftjax.io.scenario.schema import OptionsTable, ScenarioDocument, StageTable, StopTable, given_in
from ftjax.places.catalogue import STATIONS
from ftjax.places.given import AnyPlace
from ftjax.places.via import Flyby, Stop
from ftjax.planning.options import Options
from ftjax.plans.records import Goal
from ftjax.plans.sight import InView, MaxEclipse

VERSION = 2

_MAX_BYTES = 1_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class Scenario:
    """A `ship`, a `model`, the user's own `stations` by name, and more `options` for `plan`."""

    ship: Ship = DEFAULT_SHIP
    model: Model = DEFAULT_MODEL
    stations: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def all_stations(self) -> dict[str, Any]:
        """The built-in stations, and then its own."""
        return {**STATIONS, **self.stations}

    def station(self, name: str) -> Any:
        """One of its own stations or a built-in one, in any letter case."""
        return self.all_stations[as_choice("station", name, self.all_stations)]


def load_scenario(path: PathLike) -> Scenario:
    """The scenario in a TOML file. Whatever the file leaves out keeps its default."""
    with reading(path, _MAX_BYTES) as content:
        document = _document(as_text(content))
        given = given_in(document.ship)
        given["booster"] = booster_in("ship.booster", document.ship.booster)
        ship = Ship(**given)
        model = _model(document, Path(path).parent)
        scenario = Scenario(ship, model, _stations(document.stations, Path(path).parent, model))
        return dataclasses.replace(scenario, options=_options(document.plan, scenario))


def booster_in(key: str, table: StageTable | None) -> Ship | None:
    """The stage that the `table` at `key` describes. No default would suit one."""
    if table is None:
        return None
    if {"dry_mass", "propellant", "thrust", "isp"} - given_in(table).keys():
        raise ValueError(f"{key} needs dry_mass_kg, propellant_kg, thrust_n and isp_s. Give all.")
    return Ship(**given_in(table))


def _document(text: str) -> ScenarioDocument:
    try:
        tables = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # Quoting the line shows what cannot be seen in an editor, such as a no-break space.
        at = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")
        line = f" in {lines[int(at[1]) - 1][:80]!r}" if at else ""
        raise ValueError(
            f"it is not TOML: {error}{line}. Write each line as key = value, with plain spaces, "
            "text in straight quotes and numbers as in 12000.5."
        ) from None
    if "version" in tables:
        require_version(tables, "the scenario file", VERSION)
    document = checked(tables, ScenarioDocument)
    if document.version is None:
        raise ValueError(f"it has no version. Put version = {VERSION} above the first table.")
    return document


def _model(document: ScenarioDocument, folder: Path) -> Model:
    if (table := document.model) is None:
        return DEFAULT_MODEL

    def located(name: str) -> PathLike:
        return folder / name.strip() if Path(name.strip()).suffix else name.strip()

    given = given_in(table)
    if table.ephemeris is not None:
        given["ephemeris"] = located(table.ephemeris)
    for key in given.keys() & {"earth_field", "moon_field"}:
        with within(f"model.{key}"):
            given[key] = GravityField(located(given[key].name), given[key].degree)
    if table.drag is not None and table.drag.indices is not None:
        given["drag"] = msgspec.structs.replace(
            table.drag, indices=folder / table.drag.indices.strip()
        )
    surfaces = ("drag", Drag), ("radiation_pressure", RadiationPressure)
    forces: list[Force] = [
        kind(**given_in(given.pop(key))) for key, kind in surfaces if key in given
    ]
    forces += [Relativity()] * given.pop("relativity")
    # The table of a version 1 file lists its changes to `Model()`.
    real = given.pop("real", document.version >= 2)
    precise = given.pop("precise")
    with within("model"):
        return (Model.precise if precise else Model.real if real else Model)(forces=forces, **given)


def _stations(tables: dict[str, Any], folder: Path, model: Model) -> dict[str, Any]:
    taken = {name: name for name in STATIONS}
    stations = dict[str, Any]()

    def find(name: str, t: float | None) -> AnyPlace:
        if name.strip().lower() in taken or not Path(name).suffix:
            return Scenario(stations=stations).station(name)
        if t is None:
            raise ValueError(f"{name} is a file. Add an epoch, the date to take its craft at.")
        return read_state(folder / name.strip(), t, ephemeris=model.ephemeris)

    for name, table in tables.items():
        key = f"stations.{name}"
        if not name.isprintable() or not name or name != name.strip():
            raise ValueError(f"the station name {name!r} is blank, padded or unprintable. Mend it.")
        if name.lower() in taken:
            raise ValueError(
                f"{key} has the name of the station {taken[name.lower()]!r}, since letter case is "
                "ignored. Give it another."
            )
        if not isinstance(table, dict):
            raise refusal(key, table, "a table, as [stations.depot]")
        named = {"name": name} if "latitude_deg" in table else {}
        stations[name] = place_in(key, named | table, find, model, folder)
        taken[name.lower()] = name
    return stations


def _options(table: OptionsTable, scenario: Scenario) -> dict[str, Any]:
    given = given_in(table)
    if floors := {body: given.pop(body) for body in BODIES if body in given}:
        given["floors"] = Floors(**floors)
    if table.arrive_by is not None:
        given["arrive_by"] = date_in("plan.arrive_by", table.arrive_by)
    stops = [StopTable(stop) if isinstance(stop, str) else stop for stop in given.pop("via", ())]
    with within("plan"):
        names = as_items("in_view", given.pop("in_view", ()), str, "names of sites")
        seen = list(map(scenario.station, names)), given.pop("view_margin", None)
        if limits := with_sight_limits((), *seen, given.pop("max_eclipse", None)):
            given["constraints"] = limits
        Options.checked(**given)
        via = [_on_the_way(f"via[{k}]", stop, scenario) for k, stop in enumerate(stops)]
    return given | ({"via": via} if via else {})


def _on_the_way(key: str, table: StopTable, scenario: Scenario) -> Stop | Flyby:
    given = given_in(table)
    if table.place is not None and given.keys() <= {"place", "stay", "unload"}:
        return Stop(scenario.station(given.pop("place")), **given)
    if table.flyby is not None and given.keys() <= {"flyby", "altitude"}:
        return Flyby(given.pop("flyby"), **given)
    raise ValueError(
        f"{key} is neither a stop nor a flyby. Give place, with any stay_s and unload_kg, or "
        "flyby, with any altitude_km."
    )


def with_sight_limits(
    constraints: Iterable[Any], sites: list[Any], margin: float | None, max_eclipse: float | None
) -> list[Any]:
    """The `InView` and the `MaxEclipse` among `constraints`, with what is given in their place."""
    goal = Goal(constraints=tuple(constraints))
    if margin is not None and not (sites or goal.sites):
        raise ValueError("there is a view margin, and no site to be in view of. Name one.")
    if margin is None:
        margin = max((view.margin for view in goal.views), default=0.0)
    longest = goal.max_eclipse if max_eclipse is None else max_eclipse
    views = [InView(sites or goal.sites, margin)] if sites or goal.sites else []
    return views + ([MaxEclipse(longest)] if longest < math.inf else [])
