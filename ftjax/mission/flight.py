"""`fly`: a plan's burns flown open loop, and the ship's state at any time."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, cast

import equinox as eqx
import numpy as np

from ftjax.core.files import PathLike, write_text
from ftjax.core.inputs import as_number, as_record, as_scalar, is_traced
from ftjax.core.records import Ship, State
from ftjax.core.status import Status
from ftjax.core.time import Date, as_time, one_time, to_iso
from ftjax.flight.propagate import Flight
from ftjax.mission import planner
from ftjax.mission.plan import Plan
from ftjax.places.given import place_of
from ftjax.places.site import Site, as_sites
from ftjax.places.station import require_covered
from ftjax.places.via import Flyby, Stop
from ftjax.plans.plan_file import flight_to_json
from ftjax.plans.records import Leg
from ftjax.replay.events import Approach, Event, closest_approach, events_of, sight_events
from ftjax.replay.legs import Replay
from ftjax.replay.survey import MAX_POINTS, Survey, sampled_path, surveys_of
from ftjax.runtime.devices import on_host

_POINTS = 700


class _Forecast:
    """What is worked out only when it is asked for, and then once for a flight at any `now`."""

    def __init__(self, replay: Replay, sites: tuple[Site, ...]) -> None:
        self.replay = replay
        self.sites = sites

    @functools.cached_property
    def surveys(self) -> list[Survey]:
        return surveys_of(self.replay)

    @functools.cached_property
    def events(self) -> tuple[Event, ...]:
        with on_host():
            found = *events_of(self.surveys), *sight_events(self.replay, self.sites)
        return tuple(sorted(found, key=lambda event: event.t))

    @functools.cached_property
    def closest_approach(self) -> Approach:
        with on_host():
            return closest_approach(self.surveys[-1])


class PlannedFlight(Flight):
    """The `Flight` of a plan. It is `ok`, and has `docked`, if it passed every capture check.

    `miss` (km) and `closing` (km/s) are the worst at the end of any leg that it flew, and `final`
    is the state there. `jumps` are the km and the km/s by which it jumped at all of the plan's
    nodes. `now` is the time that a flight in progress has reached.
    """

    docked: bool
    miss: float
    closing: float
    jumps: tuple[float, float]
    now: float
    _forecast: _Forecast = eqx.field(static=True, repr=False)

    @property
    def plan(self) -> Plan:
        """The plan that is flown."""
        return cast(Plan, self._forecast.replay.plan)

    @property
    def message(self) -> str:
        """The outcome in words."""
        return " ".join(self._forecast.replay.faults() + ["The ship docks."] * self.docked)

    @property
    def state(self) -> State:
        """The state at `now`."""
        return self.state_at(self.now)

    @property
    def events(self) -> tuple[Event, ...]:
        """Burns, apsides, crossings of the Moon's sphere, eclipses, contacts, impacts and docks."""
        return self._forecast.events

    @property
    def closest_approach(self) -> Approach:
        """The least distance to its target in the last leg that is flown, in continuous time."""
        return self._forecast.closest_approach

    def next_event(self, t: Date | None = None) -> Event | None:
        """The first event after the date `t`, or after `now`. None if all have passed."""
        after = self.now if t is None else one_time("t", t)
        return next((event for event in self.events if event.t > after), None)

    def state_at(self, t: Date) -> State:
        """The state at a date, or at an array of them, flown from its leg's anchor or last node.

        A docked ship rides its station, and one that missed coasts on. After an impact the state
        is that of the impact, with its time.
        """
        times = as_number("date", as_time(t), "s")
        if is_traced(times) or times.size > MAX_POINTS:
            raise ValueError(f"t is {t!r:.80}. Give at most {MAX_POINTS:,} dates, outside jit.")
        return self._forecast.replay.states(np.asarray(times))

    def path(self, points: int | None = None) -> State:
        """`points` states from the departure to the end, denser where the ship turns fast.

        Every ignition and cut-off is among them. The limit is a million. The default is 700, or
        for a spiral enough to draw each revolution.
        """
        with on_host():
            surveys = self._forecast.surveys
            if points is None:
                knots = sum(survey.knots.t.size for survey in surveys) if self.plan.spiral else 0
                points = min(max(_POINTS, 2 * knots), MAX_POINTS)
            return State(*sampled_path(surveys, points))

    def at(self, t: Date) -> "PlannedFlight":
        """This flight in progress, with `now` at the date `t`."""
        now = one_time("t", t)
        require_covered(self._forecast.replay.world.moon, np.float64(now))
        return dataclasses.replace(self, now=now)

    def replan(self, t: Date | None = None, **options: Any) -> Plan:
        """A new plan from the actual state at the date `t`, or at `now`, with what is in the tank.

        It keeps the model, the floors, the solver, the goal, and the target, the stops and the
        flybys still to come as they were asked for. A spiral is planned as a spiral again, and
        an engine that has just run has its rest first. `options` are those of `ftjax.plan`, and
        may replace any of those.
        """
        now = self.now if t is None else one_time("t", t)
        replay = self._forecast.replay
        old = self.plan
        state = self.state_at(now)
        if state.t < now:
            raise ValueError(
                f"t is {to_iso(now)}, and the flight ended at {to_iso(state.t)}. {self.message} "
                "Give an earlier t."
            )
        docks = sum(leg.status == Status.OK and leg.end <= now for leg in replay.legs)
        fired = any(burn.t0 < now for burn in old.burns[:1])
        ship = old.ship.without(fired, sum(leg.unload for leg in old.legs[:docks]))
        # At the moment of a dock the cargo is still aboard.
        aboard = sum(leg.unload for leg in old.legs[:docks] if leg.end == now)
        left = float(np.asarray(state.mass) - aboard - ship.empty_mass)
        ship = dataclasses.replace(
            ship, propellant=max(left, 0.0) if now > old.depart else ship.propellant
        )
        origin = replay.docked_at(now)
        if origin is None or place_of(origin).craft:
            origin = dataclasses.replace(state, mass=ship.full_mass)
        if docks and place_of(origin).terminal:
            raise ValueError(f"t is {to_iso(now)}, after the flight's end. Give an earlier t.")
        replaced: dict[str, Any] = {"objective": "dv", "constraints": ()}
        left_over = {name: value for name, value in replaced.items() if name in options}
        dataclasses.replace(old.goal, **left_over).require_functions("Pass that again.")
        kept = vars(old.goal) | {
            "objective": old.goal.objective or "dv",
            "keep_out": 0.0 if "target" in options else old.goal.keep_out,
            "min_coast": None if old.goal.min_coast == old.ship.rest else old.goal.min_coast,
            "via": _still_to_come(old.legs[docks:], now),
            "ship": ship,
            "model": old.model,
            "floors": old.floors,
            "solver": old.solver,
            "steering": "free" if old.spiral else None,
        }
        chosen: dict[str, Any] = {"target": old.legs[-1].open_ends[1], **kept, **options}
        if now < (old.launch.t if old.launch else old.depart):  # nothing is settled yet
            origin = origin if old.legs[0].asked[0] is None else old.legs[0].asked[0]
        elif 0 < docks < len(old.legs):
            stay = old.legs[docks - 1].end + old.legs[docks - 1].stay
            now = stay if now < min(stay, old.legs[docks].start.t) else now
        return planner.plan(origin, date=max(now, self._rested(state, chosen)), **chosen)

    def _rested(self, state: State, options: dict[str, Any]) -> float:
        """When the engine may next ignite, if it is off from `state` on, under these `options`."""
        rest = options["min_coast"]
        if rest is None:
            rest = as_record("ship", options["ship"], Ship).rest
        if not (rest := as_scalar("min_coast", rest, "s", least="zero")):
            return -np.inf
        now = float(state.t)
        legs = self._forecast.replay.legs
        cut_offs = [
            min(firing.end, now) for leg in legs for firing in leg.firings if firing.begin < now
        ]
        if cut_offs:
            return max(cut_offs) + rest
        # A plan that was itself made in flight begins when the engine has rested.
        return self.plan.requested if place_of(self.plan.origin).craft else -np.inf

    def save(self, path: PathLike) -> None:
        """Write the plan and `now`, atomically, for `load_flight`."""
        loaded = self._forecast.replay.loaded
        write_text(path, flight_to_json(self.plan, self.now, self.state, loaded))

    def __repr__(self) -> str:
        outcome = f"{self.message} Model: {self.plan.model}"
        return f"<Flight of {self.plan!r} at {to_iso(self.now)}. {outcome}>"


def _still_to_come(legs: tuple[Leg, ...], now: float) -> list[Stop | Flyby]:
    via = list[Stop | Flyby]()
    for leg in legs:
        via += [leg.flyby] if leg.flyby and now < (leg.flyby_time or now) else []
        via.append(Stop(leg.open_ends[1], leg.stay, leg.unload))
    return via[:-1]


def fly(plan: Plan, *, sites: Site | Sequence[Site] = ()) -> PlannedFlight:
    """Fly `plan` as it stands, with no guidance. A leg starts only if the one before it docked.

    The ship has only what its own tank holds. To fly it with all that it needs, give
    `plan.loaded()`. Its events include the contacts with the `sites`, or by default with those that
    the plan keeps in view.
    """
    return flight_along(replay_of(plan), as_sites("sites", sites, least=0))


def flight_along(replay: Replay, sites: tuple[Site, ...] = ()) -> PlannedFlight:
    """The flight, at its plan's requested date."""
    return PlannedFlight(
        final=State(*replay.legs[-1].final.take(0)),
        steps=sum(leg.steps for leg in replay.legs),
        status=replay.status,
        docked=replay.status == Status.OK,
        miss=replay.miss,
        closing=replay.closing,
        jumps=tuple(replay.jumps.tolist()),
        now=replay.plan.requested,
        _forecast=_Forecast(replay, sites or replay.plan.goal.sites),
    )


def replay_of(plan: Plan) -> Replay:
    """The replay of a user's `plan` on the ship's own tank, if it has a route."""
    require_legs(plan)
    return Replay(plan, own_tank=True)


def replay_for(subject: Plan | PlannedFlight) -> Replay:
    """That of a flight; or of a plan as it was found, even if its tank is too small for that."""
    if isinstance(subject, PlannedFlight):
        return subject._forecast.replay
    require_legs(subject)
    return Replay(subject)


def require_legs(plan: Plan) -> None:
    """Refuse what is not a plan with something to fly."""
    if not isinstance(plan, Plan):
        raise ValueError(f"plan is {plan!r}. Give a Plan, from ftjax.plan or ftjax.load_plan.")
    if not plan.legs:
        raise ValueError(f"plan has no route, so there is nothing to fly. {plan.reason}")
