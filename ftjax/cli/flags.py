"""The groups of flags that commands share. A flag that is left out changes nothing."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer

from ftjax.cli.values import (
    count_flag,
    date_or_now,
    duration,
    errors_naming_flags,
    keys_and_values,
    number_flag,
)
from ftjax.core.records import DEFAULT_SHIP, Ship
from ftjax.core.schema import checked
from ftjax.forces.drag import Drag
from ftjax.forces.field import GravityField
from ftjax.forces.force import Force
from ftjax.forces.model import DEFAULT_FLOORS, Floors, Model
from ftjax.forces.radiation import RadiationPressure
from ftjax.forces.relativity import Relativity
from ftjax.io.scenario.load import booster_in
from ftjax.io.scenario.schema import StageTable

EarliestDate = Annotated[
    str | None,
    typer.Option("--date", metavar="DATE", help="The earliest departure, UTC (default: now)."),
]
ScenarioFile = Annotated[
    Path | None,
    typer.Option(
        "--scenario",
        metavar="FILE",
        help="A TOML file with a ship, a model, stations and limits. Flags override it.",
    ),
]


def _ship_flag(field: str, unit: str, least: str, help: str) -> Any:
    help = f"{help} (default {getattr(DEFAULT_SHIP, field):g})."
    return number_flag(f"--{field.replace('_', '-')}", unit, least, help, "Ship")


def _floor_flag(body: str) -> Any:
    help = f"Least altitude above the {body.title()} (default {getattr(DEFAULT_FLOORS, body):g})."
    return number_flag(f"--{body}-floor-km", "km", "any", help, "Limits")


def limit_flag(metavar: str, help: str) -> Any:
    """An option that the help lists under Limits."""
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Limits")


MaxWait = Annotated[
    str | None, limit_flag("TIME", "Longest wait for the first ignition, as in 12h.")
]


def _switch(name: str, help: str) -> Any:
    return typer.Option(f"--{name}/--no-{name}", help=help, rich_help_panel="Model")


def _force_flag(flag: str, unit: str, help: str) -> Any:
    return number_flag(flag, unit, "zero", help, "Model")


def _field_flag(body: str, example: str) -> Any:
    help = f"The {body}'s gravity field, by name or .gfc file, as in {example}; or none."
    return typer.Option(metavar="FIELD:DEGREE", help=help, rich_help_panel="Model")


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class ShipFlags:
    """Changes to a `Ship`, in its units."""

    cargo: Annotated[float | None, _ship_flag("cargo", "kg", "zero", "Cargo")] = None
    dry_mass: Annotated[float | None, _ship_flag("dry_mass", "kg", "positive", "Bare ship")] = None
    propellant: Annotated[float | None, _ship_flag("propellant", "kg", "zero", "Full tank")] = None
    thrust: Annotated[float | None, _ship_flag("thrust", "N", "positive", "Newtons")] = None
    isp: Annotated[float | None, _ship_flag("isp", "s", "positive", "Specific impulse")] = None
    max_burn_time: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Longest burn, as in 70min.", rich_help_panel="Ship"),
    ] = None
    needs_sunlight: Annotated[
        bool | None,
        typer.Option(
            "--needs-sunlight/--no-needs-sunlight",
            help="No thrust in the Earth's shadow.",
            rich_help_panel="Ship",
        ),
    ] = None

    booster: Annotated[
        str | None,
        typer.Option(
            metavar="STAGE",
            help="A stage that makes the first burn and is dropped, as in "
            "dry_mass_kg=2250,propellant_kg=8000,thrust_n=99000,isp_s=450.",
            rich_help_panel="Ship",
        ),
    ] = None

    def applied_to(self, ship: Ship) -> Ship:
        """`ship` with these changes."""
        read: dict[str, Any] = {"max_burn_time": duration("--max-burn-time", self.max_burn_time)}
        if self.booster is not None:
            table = checked(keys_and_values(self.booster), StageTable, "--booster", strict=False)
            read["booster"] = booster_in("--booster", table)
        with errors_naming_flags():
            return dataclasses.replace(ship, **_given(**vars(self) | read))


@dataclasses.dataclass(frozen=True)
class LimitFlags:
    """The limits and choices that `plan` and `search_windows` share."""

    max_flight: Annotated[
        str | None, limit_flag("TIME", "Longest time from ignition to the last dock, as in 4d.")
    ] = None
    arrive_by: Annotated[
        str | None, limit_flag("DATE", "The last date to dock. It replaces both default times.")
    ] = None
    max_burns: Annotated[int | None, count_flag("Most burns, of all legs.", "Limits")] = None
    steering: Annotated[
        str | None,
        limit_flag(
            "FRAME",
            "inertial holds a burn's direction, orbit turns it, and free plans a spiral (default: "
            "inertial, or free for a weak ship).",
        ),
    ] = None
    earth_floor: Annotated[float | None, _floor_flag("earth")] = None
    moon_floor: Annotated[float | None, _floor_flag("moon")] = None
    solver: Annotated[
        str | None, limit_flag("NAME", "The integrator: dopri8 (default) or dopri5.")
    ] = None
    objective: Annotated[
        str | None, limit_flag("NAME", "dv (default), or time for the earliest arrival.")
    ] = None
    min_coast: Annotated[
        str | None, limit_flag("TIME", "Shortest rest between burns (default: --max-burn-time).")
    ] = None
    keep_out: Annotated[
        float | None,
        number_flag(
            "--keep-out-km", "km", "zero", "Stay this far from a craft at --offset-km.", "Limits"
        ),
    ] = None

    def applied_to(self, arguments: dict[str, Any], max_wait: str | None = None) -> dict[str, Any]:
        """The library's keyword `arguments`, with these changes."""
        deadline = None if self.arrive_by is None else date_or_now("--arrive-by", self.arrive_by)
        floors = vars(arguments.get("floors", DEFAULT_FLOORS))
        return arguments | _given(
            max_wait=duration("--max-wait", max_wait),
            max_flight=duration("--max-flight", self.max_flight),
            arrive_by=deadline,
            max_burns=self.max_burns,
            steering=self.steering,
            floors=Floors(**floors | _given(earth=self.earth_floor, moon=self.moon_floor)),
            solver=self.solver,
            objective=self.objective,
            min_coast=duration("--min-coast", self.min_coast),
            keep_out=self.keep_out,
        )


@dataclasses.dataclass(frozen=True)
class SkyFlags:
    """The changes to a `Model` that move the stations."""

    real: Annotated[
        bool | None,
        typer.Option(
            "--real/--simple",
            help="DE440 with the Sun and J2 (default); or Free Trader's two point masses.",
            rich_help_panel="Model",
        ),
    ] = None
    ephemeris: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="de440 (default), almanac or an SPK file.", rich_help_panel="Model"
        ),
    ] = None
    j2: Annotated[bool | None, _switch("j2", "The Earth's oblateness.")] = None

    def applied_to(self, model: Model) -> Model:
        """`model` with these changes. The other flags override --real and --simple."""
        if self.real is not None:
            sky = Model.real() if self.real else Model()
            model = dataclasses.replace(model, ephemeris=sky.ephemeris, j2=sky.j2, sun=sky.sun)
        if self.real is False:
            model = dataclasses.replace(model, earth_field=None, moon_field=None)
        return dataclasses.replace(model, **_given(ephemeris=self.ephemeris, j2=self.j2))


@dataclasses.dataclass(frozen=True)
class ModelFlags(SkyFlags):
    """Every change to a `Model`."""

    precise: Annotated[
        bool,
        typer.Option(
            "--precise", help="--real with both bodies' gravity fields.", rich_help_panel="Model"
        ),
    ] = False
    earth_field: Annotated[str | None, _field_flag("Earth", "egm2008:20")] = None
    moon_field: Annotated[str | None, _field_flag("Moon", "grgm900c:50")] = None
    sun: Annotated[bool | None, _switch("sun", "The Sun's tide.")] = None
    switch_frames: Annotated[
        bool | None, _switch("switch-frames", "The patched model, Moon-centred near the Moon.")
    ] = None
    relativity: Annotated[bool | None, _switch("relativity", "The post-Newtonian term.")] = None
    drag_area: Annotated[
        float | None, _force_flag("--drag-area-m2", "m2", "Drag on this area. 0 turns it off.")
    ] = None
    drag_cd: Annotated[float | None, _force_flag("--drag-cd", "", "Drag coefficient.")] = None
    drag_f107: Annotated[
        float | None, _force_flag("--drag-f107", "sfu", "Solar flux (default: that of each date).")
    ] = None
    drag_ap: Annotated[
        float | None, _force_flag("--drag-ap", "", "Geomagnetic index (default: the same).")
    ] = None
    drag_indices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="CelesTrak's space weather.", rich_help_panel="Model"),
    ] = None
    radiation_area: Annotated[
        float | None,
        _force_flag("--radiation-area-m2", "m2", "Sunlight's push on this area. 0 turns it off."),
    ] = None
    radiation_cr: Annotated[
        float | None, _force_flag("--radiation-cr", "", "Radiation pressure coefficient.")
    ] = None

    def applied_to(self, model: Model) -> Model:
        if self.precise and self.real is False:
            raise ValueError("--simple and --precise are two models. Give one.")
        model = SkyFlags(self.precise or self.real, self.ephemeris, self.j2).applied_to(model)
        base = Model.precise(moon=model.moon) if self.precise else model
        fields: dict[str, Any] = {
            "earth_field": _field("--earth-field", self.earth_field, base.earth_field),
            "moon_field": _field("--moon-field", self.moon_field, base.moon_field),
        }
        existing = {type(force): force for force in model.forces}
        relativity = Relativity in existing if self.relativity is None else self.relativity
        air = {"f107": self.drag_f107, "ap": self.drag_ap, "indices": self.drag_indices}
        forces = [
            *_surface_force("drag", Drag, existing, area=self.drag_area, cd=self.drag_cd, **air),
            *_surface_force(
                "radiation",
                RadiationPressure,
                existing,
                area=self.radiation_area,
                cr=self.radiation_cr,
            ),
            *[Relativity()] * relativity,
        ]
        switches = _given(sun=self.sun, switch_frames=self.switch_frames)
        return dataclasses.replace(model, forces=tuple(forces), **switches, **fields)


def _field(flag: str, typed: str | None, existing: GravityField | None) -> GravityField | None:
    if typed is None or typed.strip().lower() == "none":
        return existing if typed is None else None
    name, _, degree = (part.strip() for part in typed.rpartition(":"))
    if not name or not degree.isdecimal():
        raise ValueError(f"{flag} is {typed!r}. Give a field and a degree, as in egm2008:20.")
    return GravityField(name, int(degree))


def _surface_force(name: str, kind: type, existing: dict[Any, Force], **flags: Any) -> list[Force]:
    """The force of that `kind` once `flags` have changed it, if it then has an area."""
    fields = (vars(existing[kind]) if kind in existing else {}) | _given(**flags)
    if fields and "area" not in fields:
        raise ValueError(f"--{name}-{next(iter(fields))} has no area. Give --{name}-area-m2 too.")
    return [kind(**fields)] if fields.get("area") else []
