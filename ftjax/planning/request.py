"""What is asked of one leg, checked and with its defaults filled in."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ftjax.core.constants import DAY, MAX_FLIGHT, MAX_WAIT
from ftjax.core.inputs import as_choice, as_count, as_items, as_scalar, one_record
from ftjax.core.records import Limits, Ship
from ftjax.core.time import Date, one_time
from ftjax.forces.model import DEFAULT_FLOORS, Floors
from ftjax.forces.world import World
from ftjax.numerics.ode.runge_kutta import SOLVERS
from ftjax.places.floors import under_ends
from ftjax.places.flyby import Flyby
from ftjax.places.sites import Endpoint
from ftjax.plans.records import OBJECTIVES, SETTINGS, Goal
from ftjax.twobody.conics import half_period

T = TypeVar("T")

MAX_BURNS = 10_000
MOST_PASSES = 40  # burns in a leg that is solved burn by burn

_STEERING = "inertial", "orbit", "free"
_DEFAULT_BURNS = 8
_MOST_SEARCHES = 256  # that are kept for other ships
_NEAR_EARTH = 150_000.0  # km: a wider orbit gets the limits of a lunar route


@dataclasses.dataclass(frozen=True)
class Options:
    """The user's limits and choices. None leaves a limit to its default. Times are in seconds."""

    max_wait: float | None
    max_flight: float | None
    arrive_by: float | None
    max_burns: int | None
    steering: str
    floors: Floors
    solver: str
    goal: Goal = dataclasses.field(default_factory=Goal)
    persistent: bool = True  # whether a failure is followed by the slower remedies
    hasty: bool = False  # whether any route that docks will do
    traced: dict[Any, Any] = dataclasses.field(default_factory=dict)  # the user's functions
    searches: dict[Any, Any] | None = None  # those that several ships share
    may_spiral: bool = False  # whether a weak ship's burns may follow tables, unasked
    default_rest: bool = False  # whether `min_coast` follows the ship
    tidy: bool = True  # whether a burn past the fewest must save much, as by default

    @classmethod
    def checked(
        cls,
        max_wait: Any = None,
        max_flight: Any = None,
        arrive_by: Date | None = None,
        max_burns: Any = None,
        steering: str | None = None,
        floors: Floors = DEFAULT_FLOORS,
        solver: str = SETTINGS["solver"],
        objective: Any = "dv",
        constraints: Any = (),
        min_coast: Any = None,
        keep_out: Any = 0.0,
    ) -> "Options":
        """The options of `plan`, or a ValueError that names the bad one."""
        rest = 0.0 if min_coast is None else min_coast
        goal = Goal(
            objective if callable(objective) else as_choice("objective", objective, OBJECTIVES),
            as_items("constraints", constraints, Callable, "functions of a trial"),
            as_scalar("min_coast", rest, "s", least="zero", most=MAX_FLIGHT),
            as_scalar("keep_out", keep_out, "km", least="zero"),
        )
        return cls(
            _duration("max_wait", max_wait, "zero", MAX_WAIT),
            _duration("max_flight", max_flight, "positive", MAX_FLIGHT),
            None if arrive_by is None else one_time("arrive_by", arrive_by),
            None if max_burns is None else as_count("max_burns", max_burns, 1, MAX_BURNS),
            as_choice("steering", "inertial" if steering is None else steering, _STEERING),
            one_record("floors", floors, Floors),
            as_choice("solver", solver, SOLVERS),
            goal,
            may_spiral=steering is None,
            default_rest=min_coast is None,
        )

    def resolved(self, ship: Ship, legs: int) -> "Options":
        """These options, with the defaults that depend on the `ship` and the count of `legs`."""
        options = self.with_goal(min_coast=float(ship.rest)) if self.default_rest else self
        tidy = self.max_burns in (None, legs * _default_burns(ship))
        return dataclasses.replace(options, tidy=tidy)

    def with_goal(self, **changes: Any) -> "Options":
        """These options, with some of the goal changed."""
        return dataclasses.replace(self, goal=dataclasses.replace(self.goal, **changes))


@dataclasses.dataclass(frozen=True)
class Request:
    """One leg. The ship leaves with `mass`, or with more if it would arrive under `reserve`.

    If a `slot` is given, a route is wanted from every span of so many seconds. The search
    adds at most `max_revolutions` to a coast. A user's objective may be held `on_the_tank`.
    It may have a `flyby` to make.
    """

    origin: Endpoint
    target: Endpoint
    ship: Ship
    mass: float
    reserve: float
    limits: Limits
    options: Options
    slot: float = np.inf
    max_revolutions: float = np.inf
    on_the_tank: bool = False
    flyby: Flyby | None = None

    @property
    def world(self) -> World:
        return self.origin.world

    @property
    def max_burns(self) -> int:
        most = _default_burns(self.ship) if self.options.tidy else MOST_PASSES
        return min(self.options.max_burns or _default_burns(self.ship), most)

    @functools.cached_property
    def floors(self) -> Floors:
        """The lowest that it may come to: those of the options, unless one gives way to an end."""
        return under_ends(self.options.floors, (self.origin, self.target))

    @property
    def coasts_in(self) -> bool:
        """Whether the ship must reach its target with no burn there."""
        return self.target.passive or self.max_burns == 1

    @property
    def max_impulses(self) -> int:
        """`max_burns`, and one more for an arrival that is only a time."""
        return self.max_burns + self.coasts_in

    @property
    def goal(self) -> Goal:
        return self.options.goal

    def searched(self, search: Callable[..., T], *args: Any) -> T:
        """`search(self, *args)`, which must not depend on the ship. A sweep makes it only once."""
        if (searches := self.options.searches) is None:
            return search(self, *args)
        ends, counts = (self.origin, self.target), (self.max_impulses, self.max_revolutions)
        floors = float(self.floors.earth), float(self.floors.moon)
        limits = tuple(map(float, self.limits)), self.slot, self.goal.min_coast, floors
        if (key := (search, args, ends, counts, limits, id(self.flyby))) not in searches:
            if len(searches) >= _MOST_SEARCHES:
                del searches[next(iter(searches))]
            searches[key] = search(self, *args)
        return searches[key]

    def with_goal(self, **changes: Any) -> "Request":
        """This request with some of its goal changed."""
        return dataclasses.replace(self, options=self.options.with_goal(**changes))

    def within(self, **limits: float) -> "Request":
        """This request with some of its limits changed."""
        return dataclasses.replace(self, limits=self.limits._replace(**limits))

    def allows(self, depart: np.ndarray, arrive: np.ndarray) -> np.ndarray:
        """Whether impulses at these times keep the limits."""
        earliest, latest, max_flight, arrive_by = self.limits
        in_time = (arrive - depart <= max_flight + 1e-3) & (arrive <= arrive_by)
        return (depart >= earliest) & (depart <= latest) & (arrive > depart) & in_time


def resolve_limits(
    origin: Endpoint,
    target: Endpoint,
    date: float,
    options: Options,
    stretch: float = 1.0,
    by_the_moon: bool = False,
) -> Limits:
    """The user's limits, and `stretch` times the default for each that is not set.

    A deadline takes the place of both defaults.
    """
    wait, flight = 30 * DAY, 10 * DAY
    near = all(end.body == "earth" and end.radius < _NEAR_EARTH for end in (origin, target))
    if near and not by_the_moon:
        hohmann = half_period(origin.gm("earth"), origin.radius, target.radius)
        wait, flight = 2 * DAY, max(2 * float(hohmann), 0.5 * DAY)
    wait, flight = stretch * wait, stretch * (flight + 3 * options.goal.min_coast)
    if options.arrive_by is not None:
        wait, flight = MAX_WAIT, MAX_FLIGHT
    wait = wait if options.max_wait is None else options.max_wait
    flight = flight if options.max_flight is None else options.max_flight
    # Nothing can be planned past the end of the ephemeris.
    arrive_by = min(float(np.asarray(origin.world.moon.span)[1]) - DAY, target.span[1])
    if options.arrive_by is not None:
        arrive_by = min(options.arrive_by, arrive_by)
    earliest, latest = max(date, origin.span[0]), min(date + wait, arrive_by, origin.span[1])
    return Limits(earliest, latest, min(flight, arrive_by - earliest), arrive_by)


def _default_burns(ship: Ship) -> int:
    return _DEFAULT_BURNS if ship.max_burn_time is None else MOST_PASSES


def _duration(name: str, seconds: Any, least: str, most: float) -> float | None:
    if seconds is None:
        return None
    duration = as_scalar(name, seconds, "s", least=least)
    if duration > most:
        raise ValueError(
            f"{name} is {duration} s. Give one duration of at most {most / DAY:g} days."
        )
    return duration
