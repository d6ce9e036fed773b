"""`Request`: what is asked of one leg, with every default resolved, for one row or for many."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.constants import DAY, G0, RADIUS
from ftjax.core.records import Limits, Ship
from ftjax.core.table import rows_alike
from ftjax.forces.model import Floors
from ftjax.forces.world import World
from ftjax.numerics.columns import Columns
from ftjax.places.endpoint import Endpoint
from ftjax.places.floors import under_ends
from ftjax.places.via import Flyby
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.plans.records import Goal
from ftjax.targeting.transcription import Propagator

_STEPS_AN_OCTAVE = np.array([4, 4, 8])  # of acceleration, Isp and mass ratio, between like ships


class Case(NamedTuple):
    """What may differ from row to row: the ship, its rest between burns (s) and the limits.

    The ship leaves with `mass` (kg), or with more if it would arrive under `reserve`. Its
    `booster` is six numbers in the order of a `Ship`'s, and all are zero if it has none.
    """

    dry_mass: Any
    propellant: Any
    cargo: Any
    thrust: Any
    isp: Any
    max_burn_time: Any
    booster: Any
    mass: Any
    reserve: Any
    min_coast: Any
    earliest: Any
    latest: Any
    max_flight: Any
    arrive_by: Any

    @property
    def limits(self) -> Limits:
        return Limits(self.earliest, self.latest, self.max_flight, self.arrive_by)

    def ship(self, like: Ship) -> Ship:
        """Its ship, which has a limit on its burns if the one that it is `like` has."""
        fields = [self.dry_mass, self.propellant, self.cargo, self.thrust, self.isp]
        fields += [] if like.max_burn_time is None else [self.max_burn_time]
        fields += list(self.booster.T[: len(jax.tree.leaves(like.booster))])
        return jax.tree.unflatten(jax.tree.structure(like), fields)

    def burn_times(self, dv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows of burns of `dv` km/s: their seconds, and those to their impulse centroids."""
        speed, thrust = G0 * self.isp[:, None], self.thrust[:, None]
        boosted = self.boosted(dv.shape[1])
        spent = np.clip(dv / speed * ~boosted, 1e-300, 50.0)
        first = np.maximum(self.mass, self.reserve * np.exp(spent.sum(1)))[:, None]
        mass = first * np.exp(spent - spent.cumsum(1))
        if boosted.any():
            mass = mass + boosted * self.booster[:, :3].sum(axis=1, keepdims=True)
            thrust = np.where(boosted, self.booster[:, 3:4], thrust)
            speed = np.where(boosted, G0 * self.booster[:, 4:5], speed)
            spent = np.clip(dv / speed, 1e-300, 50.0)
        seconds = mass * speed / (1e-3 * thrust)
        return -seconds * np.expm1(-spent), seconds * (1 + np.expm1(-spent) / spent)

    def boosted(self, burns: int) -> np.ndarray:
        """For rows of so many `burns`: which are a booster's."""
        return (self.booster[:, :1] > 0) & (np.arange(burns) == 0)

    @property
    def boost(self) -> np.ndarray:
        """The most km/s that each row's booster can give, or zero."""
        dry, propellant, cargo, thrust, isp, longest = self.booster.T
        used = np.minimum(propellant, 1e-3 * thrust * longest / (G0 * isp + 1e-300))
        return -G0 * isp * np.log1p(-used / (dry + propellant + cargo + self.mass))

    def allows(self, depart: np.ndarray, arrive: np.ndarray) -> np.ndarray:
        """Whether a flight between these times keeps the limits."""
        in_time = (arrive - depart <= self.max_flight + 1e-3) & (arrive <= self.arrive_by)
        return (depart >= self.earliest) & (depart <= self.latest) & (arrive > depart) & in_time


CASE = Columns(Case, booster=6)


def changed(cases: np.ndarray, **columns: Any) -> np.ndarray:
    """Rows of `CASE`, with some of their columns changed."""
    cases = cases.copy()
    for name, values in columns.items():
        cases[:, getattr(CASE.at, name)] = values
    return cases


def _numbers_of(ship: Ship) -> tuple[Any, ...]:
    longest = np.inf if ship.max_burn_time is None else ship.max_burn_time
    return ship.dry_mass, ship.propellant, ship.cargo, ship.thrust, ship.isp, longest


@dataclasses.dataclass(frozen=True)
class Request:
    """The leg of a one-leg `journey`, for some of its `rows`, which have these `cases`.

    With a finite `slot`, a route is wanted from every span of so many seconds. A `thorough` search
    looks harder, and a `varied` one takes routes of every kind. A user's objective may be held
    `on_the_tank`.

    The `next` leg of a journey is solved with this one. It leaves at least `dwell` seconds after
    this one docks and has `unload`ed so many kg, and `shares_origin` if the solver still chooses
    that stop. Together the legs take at most `total_flight` seconds.
    """

    journey: Journey
    origin: Endpoint
    target: Endpoint
    rows: np.ndarray
    cases: np.ndarray
    slot: float = np.inf
    thorough: bool = False
    varied: bool = False
    may_ease: bool = False  # whether a search with longer default limits would follow
    max_revolutions: float = np.inf  # that the conic search adds to a coast
    on_the_tank: bool = False
    for_a_site: bool = False  # whether a low orbit stands for one
    next: "Request | None" = None
    dwell: float = 0.0
    unload: float = 0.0
    shares_origin: bool = False
    total_flight: float = np.inf

    @classmethod
    def of(cls, journey: Journey, stretch: float = 1.0) -> "Request":
        """That of its first leg, with `stretch` times any default limit."""
        ship, count = journey.ship, journey.rows
        booster: Any = 0.0
        if ship.booster is not None:
            booster = np.stack(np.broadcast_arrays(*_numbers_of(ship.booster)), -1)
        rest = journey.options.goal.min_coast
        masses = journey.mass, ship.empty_mass
        case = Case._make([*_numbers_of(ship), booster, *masses, rest, *journey.limits(stretch)])
        origin, target = journey.stops[:2]
        return cls(journey, origin, target, np.arange(count), CASE.to_rows(case, (count,)))

    def replace(self, **changes: Any) -> "Request":
        """This request with other fields."""
        return dataclasses.replace(self, **changes)

    def within(self, **columns: Any) -> "Request":
        """This request with some of its limits or masses changed."""
        return self.replace(cases=changed(self.cases, **columns))

    def leaving_time(self, lead: float, lag: float) -> "Request":
        """This request for a route that begins `lead` seconds after its flight, and ends `lag`
        seconds before it."""
        earliest, latest, max_flight, arrive_by = self.limits
        departure = {"earliest": earliest + lead, "latest": min(latest + lead, arrive_by - lag)}
        return self.within(
            **departure, max_flight=max_flight - lead - lag, arrive_by=arrive_by - lag
        )

    def with_goal(self, **changes: Any) -> "Request":
        """This request with some of its goal changed."""
        return self.replace(journey=self.journey.with_goal(**changes))

    def for_case(self, case: np.ndarray) -> "Request":
        """A plain request for one row of `CASE`."""
        return self.replace(
            rows=self.rows[:1], cases=case[None], slot=np.inf, varied=False, next=None
        )

    def in_slots(self) -> "Request":
        """This request, cut into windows. One for a far target has every phase of the origin."""
        origin, slot = self.origin, DAY
        if not (origin.free_phase or self.flyby or origin.launches or self.grounded):
            if origin.body == self.target.body and not self.target.escapes:
                slot = min(0.5 * origin.period, DAY)
            elif origin.period < 2 * DAY:
                slot = max(DAY, 1.05 * origin.period)
        return self.replace(slot=slot)

    @functools.cached_property
    def alike(self) -> list[tuple[np.ndarray, "Request"]]:
        """The rows that can share their guesses, each with the request for a nominal ship.

        Every ship is rounded so, even alone. A sweep then gives what `plan` gives.
        """
        own = CASE.of_rows(self.cases)
        octaves = np.log2([own.thrust / own.mass, own.isp, own.mass / own.reserve]).T
        thrust, isp, ratio = 2 ** (np.rint(octaves * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE).T
        nominal = Case(
            1 / ratio,
            1 - 1 / ratio,
            0.0,
            thrust,
            isp,
            np.inf,
            own.booster / np.where(np.arange(6) < 4, own.mass[:, None], 1.0),
            1.0,
            1 / ratio,
            own.min_coast,
            *own.limits,
        )
        cases = CASE.to_rows(nominal, thrust.shape)
        return [
            (rows, self.replace(rows=self.rows[rows[:1]], cases=cases[rows[:1]]))
            for rows in rows_alike(cases)
        ]

    @property
    def legs(self) -> list["Request"]:
        """This request, and those that are solved with it."""
        return [self, *(self.next.legs if self.next else ())]

    @staticmethod
    def chained(legs: list["Request"]) -> "Request":
        """The inverse of `legs`."""
        return legs[0].replace(next=Request.chained(legs[1:]) if legs[1:] else None)

    @functools.cached_property
    def case(self) -> Case:
        """That of its first row, as are its `limits`, its `ship` and its masses."""
        return CASE.of_lanes(self.cases[0])

    @property
    def limits(self) -> Limits:
        return self.case.limits

    @functools.cached_property
    def ship(self) -> Ship:
        return self.case.ship(self.journey.ship)

    @property
    def mass(self) -> float:
        return self.case.mass

    @property
    def reserve(self) -> float:
        return self.case.reserve

    @property
    def options(self) -> Options:
        return self.journey.options

    @property
    def goal(self) -> Goal:
        return self.options.goal

    @property
    def flyby(self) -> Flyby | None:
        return self.journey.flybys[0]

    @property
    def world(self) -> World:
        return self.origin.world

    @property
    def propagator(self) -> Propagator:
        return Propagator(self.world, self.options.solver)

    @property
    def max_burns(self) -> int:
        return self.journey.max_burns

    @property
    def coasts_in(self) -> bool:
        """Whether the ship must reach its target with no burn there."""
        return self.target.enters or self.max_burns == 1

    @property
    def grounded(self) -> bool:
        """Whether the ship lifts off from a site, or lands at one."""
        return self.origin.grounded or self.target.grounded

    @property
    def tidal(self) -> bool:
        """Whether the Earth and the Moon both shape the orbit of an end."""
        return None in (self.origin.body, self.target.body) and self.origin.model.moon

    @property
    def ends_firing(self) -> bool:
        """Whether the ship must be at its target as its last burn ends."""
        return self.target.grounded or self.target.escapes

    @property
    def max_impulses(self) -> int:
        """`max_burns`, and one more for an arrival that is only a time."""
        return self.max_burns + self.coasts_in

    @functools.cached_property
    def floors(self) -> Floors:
        """The lowest that it may come to: those of the options, unless one gives way to an end."""
        return under_ends(self.options.floors, (self.origin, self.target))

    def floor_radius(self, body: str) -> float:
        """km from the body's centre."""
        return RADIUS[body] + float(getattr(self.floors, body))

    def gm(self, lunar: Any) -> Any:
        """km³/s² of the Moon where `lunar`, and else of the Earth."""
        return np.where(lunar, self.origin.gm("moon"), self.origin.gm("earth"))
