"""The parts of a plan: its legs, and their burns."""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ftjax.core.records import Burn, Limits, Ship, State
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import unit
from ftjax.forces.model import Floors, Model
from ftjax.places.given import AnyPlace, name_of, place_of
from ftjax.places.launch import Launch, LiftOff
from ftjax.places.site import Site
from ftjax.places.via import Flyby
from ftjax.plans.sight import InView, MaxEclipse, SightLimit
from ftjax.twobody.rocket import holds

# The integrator's, unless a plan says.
SETTINGS: dict[str, Any] = {"solver": "dopri8", "rtol": 1e-13}
OBJECTIVES = "dv", "time"
ROUTES = "direct", "powered flyby", "unpowered flyby", "free return", "ballistic"


class PlannedBurn(Burn):
    """A `Burn`, with its `dv` (km/s), its `propellant` and the ship's `mass` at ignition (kg).

    `local` is its unit [prograde, radial, normal] at ignition, about `body`.
    """

    local: Vector
    dv: Scalar
    propellant: Scalar
    mass: Scalar

    def __init__(
        self,
        t0: Scalar,
        dt: Scalar,
        direction: Vector,
        frame: str,
        body: str,
        local: Vector,
        dv: Scalar,
        propellant: Scalar,
        mass: Scalar,
        times: Rows | None = None,
    ) -> None:
        super().__init__(t0, dt, direction, frame, body, times)
        self.local = np.asarray(local, float)
        self.dv, self.propellant, self.mass = map(np.float64, (dv, propellant, mass))

    @property
    def heading(self) -> np.ndarray:
        """`direction` at unit length: at ignition, if it follows a table."""
        return self.heading_at(0.0)

    def heading_at(self, seconds: float) -> np.ndarray:
        """The same, so many `seconds` after the ignition."""
        if self.times is None:
            return unit(np.asarray(self.direction))
        return unit(
            np.array([np.interp(seconds, self.times, own) for own in unit(self.direction).T])
        )


class Periapsis(NamedTuple):
    """A closest approach to a `body` at `t`, with its `altitude` (km) and its `speed` (km/s)."""

    t: float
    body: str
    altitude: float
    speed: float


class BindingLimit(NamedTuple):
    """A limit that a plan is at: its argument's `name`, its `value`, and if that is the `default`.

    The floors are "earth_floor" and "moon_floor". A function of the user's has no value.
    """

    name: str
    value: float | None = None
    default: bool = False


@dataclasses.dataclass(frozen=True)
class Goal:
    """What a plan makes least, and what it keeps to besides its limits: see `ftjax.plan`.

    A file holds only the name of a function. Burns that were given have no `objective`.
    """

    objective: Any = "dv"
    constraints: tuple[Any, ...] = ()
    min_coast: float = 0.0
    keep_out: float = 0.0

    @property
    def views(self) -> list[InView]:
        """Those of its constraints."""
        return [own for own in self.constraints if isinstance(own, InView)]

    @property
    def sites(self) -> tuple[Site, ...]:
        """Those of its `views`."""
        return tuple(site for view in self.views for site in view.sites)

    @property
    def max_eclipse(self) -> float:
        """The most seconds that its constraints allow an eclipse."""
        limits = (own.seconds for own in self.constraints if isinstance(own, MaxEclipse))
        return min(limits, default=math.inf)

    @property
    def sighted(self) -> bool:
        """Whether it has either."""
        return any(isinstance(own, SightLimit) for own in self.constraints)

    def require_functions(self, remedy: str) -> None:
        """Refuse a goal whose functions were lost to a file."""
        own = [self.objective] * (self.objective not in (*OBJECTIVES, None))
        if lost := [term for term in (*own, *self.constraints) if isinstance(term, str)]:
            raise ValueError(f"plan was made with {', '.join(lost)}, which no file holds. {remedy}")


@dataclasses.dataclass(frozen=True, eq=False)
class Leg:
    """From undocking at `start`, the first ignition, to docking at `end`, under `limits`.

    Once a burn is edited, `planned_end` is when the planner had the dock. For an end that the
    planner chose, `asked` has the place that it was given. The ship must then `stay` so long (s),
    and it will `unload` so many kg there. A flight that is too sensitive to repeat open loop goes
    on from each of its `nodes`.

    `route` is one of `ROUTES`. One that passes the Moon does so at about `flyby_time`, which for a
    powered flyby is its burn's ignition. `flyby` is the `Flyby` that was asked for, if any. Where
    a floor gives way to a low end, `lowered_floors` are those that hold for the whole leg.
    """

    origin: AnyPlace
    target: AnyPlace
    start: State
    end: float
    burns: tuple[PlannedBurn, ...]
    limits: Limits
    planned_end: float | None = None
    asked: tuple[AnyPlace | None, AnyPlace | None] = None, None
    stay: float = 0.0
    nodes: tuple[State, ...] = ()
    route: str = "direct"
    flyby_time: float | None = None
    flyby: Flyby | None = None
    lowered_floors: Floors | None = None
    unload: float = 0.0

    @property
    def open_ends(self) -> tuple[AnyPlace, AnyPlace]:
        """Its origin and its target, as they were asked for."""
        origin, target = self.asked
        return self.origin if origin is None else origin, self.target if target is None else target

    @property
    def steered(self) -> bool:
        """Whether any of its burns follows a table."""
        return any(burn.times is not None for burn in self.burns)

    @property
    def grounded(self) -> bool:
        """Whether it lifts off from a site, or lands at one."""
        return place_of(self.origin).grounded or place_of(self.target).grounded

    @property
    def spiral(self) -> bool:
        """Whether it is a low-thrust spiral."""
        return self.steered and not self.grounded

    @property
    def own_burns(self) -> tuple[PlannedBurn, ...]:
        """Those of the ship's own engine. A booster's uses none of the ship's propellant."""
        return tuple(burn for burn in self.burns if burn.propellant)

    @property
    def own_dv(self) -> float:
        """km/s of those."""
        return float(sum(burn.dv for burn in self.own_burns))

    def shortest_rest(self, ship: Ship) -> float:
        """The least seconds from a cut-off of the `ship`'s own engine to its next ignition."""
        pairs = itertools.pairwise(self.burns[bool(ship.booster) :])
        return min((float(after.t0 - burn.t0 - burn.dt) for burn, after in pairs), default=math.inf)

    @property
    def dv(self) -> float:
        """km/s."""
        return float(sum(burn.dv for burn in self.burns))

    @property
    def propellant(self) -> float:
        """kg."""
        return float(sum(burn.propellant for burn in self.burns))


@dataclasses.dataclass(frozen=True, eq=False)
class PlanRecord:
    """The fields of a `Plan`, and the totals that follow from them."""

    ok: bool
    reason: str | None
    origin: AnyPlace
    target: AnyPlace
    model: Model
    ship: Ship
    floors: Floors
    requested: float
    legs: tuple[Leg, ...]
    miss: float
    closing: float
    settings: dict[str, Any]
    stats: dict[str, float] = dataclasses.field(default_factory=dict)
    goal: Goal = Goal()
    binding: tuple[BindingLimit, ...] | None = None
    max_flight: float | None = None  # seconds that all the legs share, if that was asked for

    def floors_of(self, leg: Leg) -> Floors:
        """The floors that hold for the whole of one of its legs."""
        return leg.lowered_floors or self.floors

    def ship_on(self, leg: Leg) -> Ship:
        """The ship on one of its legs, without what it has dropped and unloaded before."""
        before = [own for own in self.legs if own.end <= leg.start.t and own is not leg]
        return self.ship.without(
            any(own.burns for own in before), sum(own.unload for own in before)
        )

    @property
    def launch(self) -> LiftOff | None:
        """The time and the azimuth of the lift-off, if its origin was a `Launch`."""
        asked = self.legs[0].asked[0] if self.legs else None
        return asked.lift_off_to(self.origin) if isinstance(asked, Launch) else None

    @property
    def spiral(self) -> bool:
        """Whether any leg is a low-thrust spiral."""
        return any(leg.spiral for leg in self.legs)

    @property
    def names(self) -> list[str]:
        """Its places in turn, in words: as they were asked for, but with free elements as
        chosen."""
        ends = [(self.origin, self.legs[0].asked[0] if self.legs else None)]
        ends += [(leg.target, leg.asked[1]) for leg in self.legs] or [(self.target, None)]
        return [
            name_of(place if asked is None or place_of(asked).free_elements else asked)
            for place, asked in ends
        ]

    @property
    def chosen(self) -> dict[str, dict[str, float]]:
        """The free elements of the "origin", of each "stop 1" on, and of the "target", as
        chosen."""
        if not self.legs:
            return {}
        ends = [("origin", self.origin, self.legs[0].asked[0])]
        ends += [(f"stop {k}", leg.target, leg.asked[1]) for k, leg in enumerate(self.legs[:-1], 1)]
        ends += [("target", self.target, self.legs[-1].asked[1])]
        return {
            role: {name: float(getattr(place, name)) for name in free}
            for role, place, asked in ends
            if asked is not None and (free := place_of(asked).free_elements)
        }

    @property
    def burns(self) -> tuple[PlannedBurn, ...]:
        """Every leg's burns, in order."""
        return tuple(burn for leg in self.legs for burn in leg.burns)

    @property
    def depart(self) -> float:
        """`t` of the first ignition."""
        return float(self.legs[0].start.t) if self.legs else math.nan

    @property
    def arrive(self) -> float:
        """`t` of the last dock."""
        return self.legs[-1].end if self.legs else math.nan

    @property
    def wait(self) -> float:
        """Seconds from the requested date to the departure."""
        return self.depart - self.requested

    @property
    def dv(self) -> float:
        """km/s of all the burns."""
        return sum(leg.dv for leg in self.legs) if self.legs else math.nan

    @property
    def propellant(self) -> float:
        """kg that all the burns use."""
        return sum(leg.propellant for leg in self.legs) if self.legs else math.nan

    @property
    def enough(self) -> bool:
        """Whether the tank holds that. If not, the plan is for the ship loaded with more."""
        aboard = self.legs[0].start.mass if self.legs else None
        overloaded = aboard is not None and not holds(self.ship.full_mass, aboard)
        return bool(holds(self.ship.propellant, self.propellant) and not overloaded)

    @property
    def solver(self) -> str:
        """The integrator that it was planned on, and is flown on."""
        return (SETTINGS | self.settings)["solver"]

    @property
    def steered(self) -> bool:
        """Whether any burn follows a table of directions, as a spiral's and a landing's do."""
        return any(leg.steered for leg in self.legs)

    def require_no_table(self, use: str) -> None:
        """Refuse a `use` that takes each burn as one vector."""
        if self.steered:
            raise ValueError(
                f"plan has burns that follow a table, and {use} takes each burn as one vector. "
                'Give a plan between orbits, whose steering is "inertial" or "orbit".'
            )

    @property
    def edited(self) -> bool:
        """Whether `with_burn` has changed it from the planner's."""
        return any(leg.planned_end is not None for leg in self.legs)


AnyPlan = TypeVar("AnyPlan", bound=PlanRecord)
