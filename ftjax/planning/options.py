"""The options of `plan`, checked."""

import dataclasses
from collections import Counter
from collections.abc import Callable
from typing import Any

from ftjax.core.constants import DAY, MAX_FLIGHT, MAX_WAIT
from ftjax.core.inputs import as_choice, as_count, as_items, as_scalar, one_record
from ftjax.core.time import Date, one_time
from ftjax.forces.model import DEFAULT_FLOORS, Floors
from ftjax.numerics.ode.runge_kutta import SOLVERS
from ftjax.plans.records import OBJECTIVES, SETTINGS, Goal
from ftjax.plans.sight import SightLimit
from ftjax.targeting.path import PathConstraint
from ftjax.targeting.terms import Constraint, Objective

MAX_BURNS = 10_000

_STEERING = "inertial", "orbit", "free"


@dataclasses.dataclass(frozen=True)
class Options:
    """The user's limits (s) and choices. None leaves a limit to its default.

    The time limits and the goal's `min_coast` may be arrays, with an entry for each row.
    """

    max_wait: Any
    max_flight: Any
    arrive_by: Any
    max_burns: int | None
    steering: str
    floors: Floors
    solver: str
    goal: Goal = dataclasses.field(default_factory=Goal)
    may_spiral: bool = False  # whether a weak ship's burns may follow tables, unasked
    default_rest: bool = False  # whether `min_coast` follows the ship
    tidy: bool = True  # whether a burn past the fewest must save much, as by default
    remedies: bool = True  # whether a failure is followed by the slower attempts
    rough: bool = False  # whether any route that docks will do
    holds_sight: bool = True  # or else a limit on what the ship sees only guides the search
    windows: float | None = None  # a row for each window that is within this share of the best
    progress: bool = True  # whether a long search may show a bar
    work: Counter[str] = dataclasses.field(default_factory=Counter)  # the solver's, so far
    left_out: dict[str, int] = dataclasses.field(default_factory=dict)  # slots, by the reason
    traced: dict[Any, Any] = dataclasses.field(default_factory=dict)  # the user's functions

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
        own = callable(objective) or isinstance(objective, Objective)
        kinds: Any = Callable | SightLimit | Constraint | PathConstraint
        goal = Goal(
            objective if own else as_choice("objective", objective, OBJECTIVES),
            as_items(
                "constraints", constraints, kinds, "InView, MaxEclipse or functions of a trial"
            ),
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


def _duration(name: str, seconds: Any, least: str, most: float) -> float | None:
    if seconds is None:
        return None
    duration = as_scalar(name, seconds, "s", least=least)
    if duration > most:
        raise ValueError(
            f"{name} is {duration} s. Give one duration of at most {most / DAY:g} days."
        )
    return duration
