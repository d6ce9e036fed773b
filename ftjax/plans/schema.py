"""The keys of the plan file and of the flight file, and what each may hold."""

from typing import Annotated, Any

from msgspec import Meta, field

from ftjax.core.schema import Number, Open, Positive, Size, Span, Strict, Triple
from ftjax.places.craft import StateEntry
from ftjax.places.kinds import PlaceDocument


class StartEntry(Open):
    t: Number
    r: Triple
    v: Triple
    mass: Positive


class FieldEntry(Open):
    """One that does not ship with ftjax has its coefficients, in a row for each degree."""

    name: str
    degree: int
    gm: Positive | None = None
    radius: Positive | None = None
    cosines: list[list[Number]] | None = None
    sines: list[list[Number]] | None = None


class ModelEntry(Strict):
    """A key that is not known could be a force that would not be flown."""

    ephemeris: str
    j2: bool
    sun: bool
    moon: bool = True
    switch_frames: bool = False
    mean_elements: bool = False
    gm_earth: Number | None = None
    gm_moon: Number | None = None
    gm_sun: Number | None = None
    forces: list[dict[str, Any]] = field(default_factory=list)
    earth_field: FieldEntry | None = None
    moon_field: FieldEntry | None = None


class StageEntry(Open):
    dry_mass: Number
    propellant: Number
    cargo: Number
    thrust: Number
    isp: Number
    max_burn_time: Number | None = None
    needs_sunlight: bool = False


class ShipEntry(StageEntry):
    booster: StageEntry | None = None


class GoalEntry(Open):
    objective: str | None = "dv"
    constraints: list[str | dict[str, Any]] = field(default_factory=list)
    min_coast: Size = 0.0
    keep_out: Size = 0.0


class FloorsEntry(Open):
    earth: Number
    moon: Number


class BindingEntry(Open):
    name: str
    value: Number | None = None
    default: bool = False


class SettingsEntry(Open):
    solver: str | None = None
    rtol: Annotated[float, Meta(gt=0, lt=1, description="between 0 and 1")] | None = None


class LimitsEntry(Open):
    earliest: Number
    latest: Number
    max_flight: Number
    arrive_by: Number


class BurnEntry(Open):
    t0: Number
    dt: Size
    frame: str
    body: str
    direction: Annotated[list[Any], Meta(description="three finite numbers, or rows of them")]
    local: Triple
    dv: Size
    propellant: Size
    mass: Size
    times: list[Number] | None = None


class FlybyEntry(Open):
    t: Number
    altitude: Span | None = None


class LegEntry(Open):
    origin: PlaceDocument
    target: PlaceDocument
    start: StartEntry
    end: Number
    burns: list[BurnEntry]
    planned_end: Number | None = None
    limits: LimitsEntry | None = None
    stay: Size = 0.0
    unload: Size = 0.0
    nodes: list[StateEntry] = field(default_factory=list)
    route: str = "direct"
    flyby: FlybyEntry | None = None
    floors: FloorsEntry | None = None


class PlanEntry(Open):
    ok: bool
    reason: str | None
    origin: PlaceDocument
    target: PlaceDocument
    model: ModelEntry
    ship: ShipEntry
    requested: Number
    miss: Size | None
    closing: Size | None
    settings: dict[str, Any]
    legs: list[LegEntry]
    floors: FloorsEntry | None = None
    asked_floors: FloorsEntry | None = None
    goal: GoalEntry = field(default_factory=GoalEntry)
    binding: list[BindingEntry] | None = None
    max_flight: Size | None = None


class FlightEntry(Open):
    now: Number
    state: StateEntry
    plan: dict[str, Any]
    loaded: bool = False
