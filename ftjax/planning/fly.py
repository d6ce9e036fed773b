"""`fly`: a plan's burns flown open loop, and the ship's state at any time."""

import dataclasses
import functools

import equinox as eqx
import numpy as np

from ftjax.core.files import PathLike, write_text
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.time import Date, to_seconds
from ftjax.flight.propagate import Flight
from ftjax.planning.course import Course
from ftjax.planning.plan import Plan
from ftjax.planning.plan_file import flight_to_json
from ftjax.planning.request import one_time
from ftjax.planning.survey import Survey, sampled_path, surveys_of
from ftjax.planning.tasks import on_host
from ftjax.stations.station import require_covered


class _Forecast:
    """What is worked out only when it is asked for, and then once for a flight at any `now`."""

    def __init__(self, course: Course) -> None:
        self.course = course

    @functools.cached_property
    def surveys(self) -> list[Survey]:
        return surveys_of(self.course)


class PlannedFlight(Flight):
    """The `Flight` of a plan. It is `ok`, and has `docked`, if it passed every capture check.

    `miss` (km) and `closing` (km/s) are the worst at the end of any leg that it flew, and `final`
    is the state there. `now` is the time that a flight in progress has reached.
    """

    docked: bool
    miss: float
    closing: float
    now: float
    _forecast: _Forecast = eqx.field(static=True, repr=False)

    @property
    def plan(self) -> Plan:
        """The plan that is flown."""
        return self._forecast.course.plan

    @property
    def message(self) -> str:
        """The outcome in words."""
        return " ".join(self._forecast.course.faults() + ["The ship docks."] * self.docked)

    @property
    def state(self) -> State:
        """The state at `now`."""
        return self.state_at(self.now)

    def state_at(self, t: Date) -> State:
        """The state at a date, or at an array of them, flown from its leg's anchor.

        A docked ship rides its station, and one that missed coasts on. After an impact the state
        is that of the impact, with its time.
        """
        return self._forecast.course.states(np.asarray(to_seconds(t)))

    def path(self, points: int = 700) -> State:
        """`points` states from the departure to the end, denser where the ship turns fast.

        Every ignition and cut-off is among them.
        """
        with on_host():
            return State(*sampled_path(self._forecast.surveys, points))

    def at(self, t: Date) -> "PlannedFlight":
        """This flight in progress, with `now` at the date `t`."""
        now = one_time("t", t)
        require_covered(self._forecast.course.world.moon, np.float64(now))
        return dataclasses.replace(self, now=now)

    def save(self, path: PathLike) -> None:
        """Write the plan and `now`, atomically, for `load_flight`."""
        write_text(path, flight_to_json(self.plan, self.now, self.state))


def fly(plan: Plan) -> PlannedFlight:
    """Fly `plan` as it stands, with no guidance. A leg starts only if the one before it docked."""
    if not isinstance(plan, Plan):
        raise ValueError(f"plan is {plan!r}. Give a Plan, from ftjax.plan or ftjax.load_plan.")
    if not plan.legs:
        raise ValueError(f"plan has no route, so there is nothing to fly. {plan.reason}")
    course = Course(plan)
    return PlannedFlight(
        final=State(*course.legs[-1].final.take(0)),
        steps=sum(leg.steps for leg in course.legs),
        status=course.status,
        docked=course.status == Status.OK,
        miss=course.miss,
        closing=course.closing,
        now=plan.requested,
        _forecast=_Forecast(course),
    )
