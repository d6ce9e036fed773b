"""The keys of the plan file and of the flight file, and what each may hold."""

from typing import Annotated, Any, TypeAlias

from msgspec import Meta, field

from ftjax.core.schema import Number, Open, Positive, Size, Span, Strict, Triple

Interval: TypeAlias = Annotated[
    list[Number], Meta(min_length=2, max_length=2, description="a start and a stop")
]


class StateEntry(Open):
    t: Number
    r: Triple
    v: Triple
    mass: Size | None = None


class StartEntry(Open):
    t: Number
    r: Triple
    v: Triple
    mass: Positive


class OrbitEntry(Open):
    body: str
    a: Number
    e: Number
    i: Number
    raan: Number
    argp: Number
    nu: Number
    epoch: Number
    drifts: bool = True
    free: list[str] = field(default_factory=list)


class InterfaceEntry(Open):
    altitude: Number
    angle: Number


class SlotEntry(Open):
    longitude: Number


class TrackEntry(Open):
    t: list[Number]
    r: list[Triple]
    v: list[Triple]
    name: str = ""
    gaps: list[Interval] = field(default_factory=list)
    cycle: Number | None = None


class OffsetEntry(Open):
    place: "str | PlaceEntry"
    rtn: Triple


class PlaceEntry(Open):
    """`orbit` or `track` may stand beside a key that says more, for other readers."""

    state: StateEntry | None = None
    orbit: OrbitEntry | None = None
    on_equator: OrbitEntry | None = None
    entry: InterfaceEntry | None = None
    geo_slot: SlotEntry | None = None
    track: TrackEntry | None = None
    station: str | None = None
    offset: OffsetEntry | None = None
    asked: "str | PlaceEntry | None" = None


PLACES = 'a station\'s id, or an object with an "orbit", a "state", a "track" or an "entry"'
AnyPlace: TypeAlias = Annotated[str | PlaceEntry, Meta(description=PLACES)]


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


class ShipEntry(Open):
    dry_mass: Number
    propellant: Number
    cargo: Number
    thrust: Number
    isp: Number
    max_burn_time: Number | None = None
    needs_sunlight: bool = False


class GoalEntry(Open):
    objective: str | None = "dv"
    constraints: list[str] = field(default_factory=list)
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
    origin: AnyPlace
    target: AnyPlace
    start: StartEntry
    end: Number
    burns: list[BurnEntry]
    planned_end: Number | None = None
    limits: LimitsEntry | None = None
    stay: Size = 0.0
    nodes: list[StateEntry] = field(default_factory=list)
    route: str = "direct"
    flyby: FlybyEntry | None = None
    floors: FloorsEntry | None = None


class PlanEntry(Open):
    ok: bool
    reason: str | None
    origin: AnyPlace
    target: AnyPlace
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


class FlightEntry(Open):
    now: Number
    state: StateEntry
    plan: dict[str, Any]
    loaded: bool = False
