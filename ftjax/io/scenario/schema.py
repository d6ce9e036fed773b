"""The keys of the scenario file, each with its unit in its name, and what each may hold."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict

from ftjax.core.schema import Number, Positive, Size, Span, Strict, Triple


class StageTable(Strict):
    dry_mass: Positive | None = field(name="dry_mass_kg", default=None)
    propellant: Size | None = field(name="propellant_kg", default=None)
    cargo: Size | None = field(name="cargo_kg", default=None)
    thrust: Positive | None = field(name="thrust_n", default=None)
    isp: Positive | None = field(name="isp_s", default=None)
    max_burn_time: Positive | None = field(name="max_burn_time_s", default=None)


class ShipTable(StageTable):
    needs_sunlight: bool | None = None
    booster: StageTable | None = None


class DragTable(Strict):
    area: Size = field(name="area_m2")
    cd: Size | None = None
    f107: Size | None = None
    ap: Size | None = None
    indices: str | None = None
    atmosphere: str | None = None


class RadiationTable(Strict):
    area: Size = field(name="area_m2")
    cr: Size | None = None


class FieldTable(Strict):
    name: str
    degree: int


class ModelTable(Strict):
    real: bool | None = None
    precise: bool = False
    earth_field: FieldTable | None = None
    moon_field: FieldTable | None = None
    ephemeris: str | None = None
    moon: bool | None = None
    j2: bool | None = None
    sun: bool | None = None
    switch_frames: bool | None = None
    gm_earth: Size | None = field(name="gm_earth_km3_s2", default=None)
    gm_moon: Size | None = field(name="gm_moon_km3_s2", default=None)
    gm_sun: Size | None = field(name="gm_sun_km3_s2", default=None)
    relativity: bool = False
    drag: DragTable | None = None
    radiation_pressure: RadiationTable | None = None


class OrbitTable(Strict):
    body: str = "earth"
    altitude_km: Size | None = None
    periapsis_altitude_km: Size | None = None
    apoapsis_altitude_km: Size | None = None
    semi_major_axis_km: Size | None = None
    eccentricity: Annotated[float, Meta(ge=0, lt=1, description="from 0 to under 1")] | None = None
    inclination_deg: Annotated[float, Meta(ge=0, le=180, description="from 0 to 180")] = 0.0
    raan_deg: Number = 0.0
    argument_of_periapsis_deg: Number = 0.0
    true_anomaly_deg: Number = 0.0
    epoch: Any = None  # text, or one of TOML's own dates
    axes: str = "j2000"
    free: list[str] | str = field(default_factory=list)
    drifts: bool = True


class SunSynchronousTable(Strict):
    altitude_km: Size
    node_local_time: Any  # text, hours, or one of TOML's own times
    descending: bool = False
    true_anomaly_deg: Number = 0.0
    epoch: Any = None
    free: list[str] | str = field(default_factory=list)


class OffsetTable(Strict):
    beside: str
    offset_km: Triple
    epoch: Any = None


class TrackTable(Strict):
    track: str
    craft: str | int | None = None


class StopTable(Strict):
    """A `place` to dock at, or the body of a `flyby`."""

    place: str | None = None
    stay: Size | None = field(name="stay_s", default=None)
    unload: Size | None = field(name="unload_kg", default=None)
    flyby: str | None = None
    altitude: Size | Span | None = field(name="altitude_km", default=None)


class OptionsTable(Strict):
    max_wait: Size | None = field(name="max_wait_s", default=None)
    max_flight: Positive | None = field(name="max_flight_s", default=None)
    arrive_by: Any = None
    max_burns: int | None = None
    steering: str | None = None
    solver: str | None = None
    objective: str | None = None
    min_coast: Size | None = field(name="min_coast_s", default=None)
    keep_out: Size | None = field(name="keep_out_km", default=None)
    earth: Number | None = field(name="earth_floor_km", default=None)
    moon: Number | None = field(name="moon_floor_km", default=None)
    in_view: list[str] | str | None = None
    view_margin: Size | None = field(name="view_margin_s", default=None)
    max_eclipse: Size | None = field(name="max_eclipse_s", default=None)
    via: list[str | StopTable] | None = None


class ScenarioDocument(Strict):
    version: Any = None
    ship: ShipTable = field(default_factory=ShipTable)
    model: ModelTable | None = None
    stations: dict[str, Any] = field(default_factory=dict)
    plan: OptionsTable = field(default_factory=OptionsTable)


def given_in(table: Struct) -> dict[str, Any]:
    """The table's fields, without those that the file left out."""
    return {name: value for name, value in asdict(table).items() if value is not None}
