"""Which limits a plan presses on, so that easing one might make it cheaper."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import BODIES
from ftjax.core.status import Status
from ftjax.flight.schedule import fly_all
from ftjax.forces.model import DEFAULT_FLOORS, Floors
from ftjax.planning.journey import Journey
from ftjax.planning.refine import BINDS
from ftjax.planning.travel import Legs, Stay
from ftjax.planning.verify import Docked, Spiral
from ftjax.plans.records import BindingLimit
from ftjax.runtime.devices import on_host
from ftjax.twobody.conics import period

_SECONDS, _KM = 1.0, 1.0  # within which a time or an altitude is at its limit
_PHASING_SHARE = 0.15  # of a coast of whole revolutions: what it may leave unused at its limit


def binding_limits(journey: Journey, legs: Legs) -> tuple[BindingLimit, ...]:
    """Each limit that any of the `legs` is at, once."""
    found = [*_on_time(journey, legs), *_on_the_burn_count(journey, legs)]
    for leg in legs:
        if isinstance(leg, Docked):
            found += [*_on_the_engine(leg), *_on_the_path(leg)]
    return tuple(dict.fromkeys(found))


def _on_time(journey: Journey, legs: Legs) -> Iterator[BindingLimit]:
    options = journey.options
    if options.goal.objective == "time":
        return
    lap = max(map(_unusable_time, legs))
    if options.arrive_by is not None and options.arrive_by - legs[-1].end < lap:
        yield BindingLimit("arrive_by", options.arrive_by)
    if (
        options.max_flight is not None
        and options.max_flight - (legs[-1].end - legs[0].depart) < lap
    ):
        yield BindingLimit("max_flight", options.max_flight)
    for leg in legs:
        earliest, latest, max_flight, arrive_by = map(float, leg.limits)
        by_default = options.max_flight is None and options.arrive_by is None
        if by_default and max_flight - (leg.end - leg.depart) < _unusable_time(leg):
            yield BindingLimit("max_flight", max_flight, default=True)
        if isinstance(leg, Docked) and latest < min(leg.depart + _SECONDS, arrive_by):
            yield BindingLimit("max_wait", latest - earliest, leg.request.options.max_wait is None)


def _unusable_time(leg: Docked | Spiral | Stay) -> float:
    """The seconds that a leg could not use. One that phases can use only whole revolutions."""
    if not isinstance(leg, Docked):
        return _SECONDS if isinstance(leg, Spiral) else -np.inf
    guess, ignitions, origin = leg.found.guess, leg.ignitions, leg.request.origin
    coasts, lunar = np.diff(guess.t), guess.lunar[1:]
    moon = lunar[:, None] * np.array(origin.moon(leg.propagation.schedule.t0[1:]))
    r, v = np.array([ignitions.r, ignitions.v])[:, 1:] - moon
    periods = period(np.where(lunar, origin.gm("moon"), origin.gm("earth")), r, v)
    laps = np.where(coasts > 0.9 * periods, np.maximum(periods, _PHASING_SHARE * coasts), 0.0)
    return max(float(laps.max()), _SECONDS)


def _on_the_burn_count(journey: Journey, legs: Legs) -> Iterator[BindingLimit]:
    most = journey.options.max_burns
    counts = [leg.burns for leg in legs]
    if sum(counts) == most:
        yield BindingLimit("max_burns", float(most))
    for leg, count in zip(legs, counts, strict=True):
        if most is None and isinstance(leg, Docked) and count == leg.request.max_burns:
            yield BindingLimit("max_burns", float(count), default=True)


def _on_the_engine(leg: Docked) -> Iterator[BindingLimit]:
    request, burns = leg.request, leg.propagation.schedule
    longest, rest = request.ship.max_burn_time, request.goal.min_coast
    if longest is not None and burns.dt.max() > longest - _SECONDS:
        yield BindingLimit("max_burn_time", float(longest))
    coasts = (np.diff(burns.t0) - burns.dt[:-1])[: leg.found.guess.burns - 1]
    if rest and (coasts < rest + _SECONDS).any():
        yield BindingLimit("min_coast", rest, request.options.default_rest)


def _on_the_path(leg: Docked) -> Iterator[BindingLimit]:
    request, found = leg.request, leg.found
    if found.guess.passes_near:
        yield BindingLimit("keep_out", request.goal.keep_out)
    for index, slack in enumerate(found.own_slacks):
        if slack.min() < BINDS:
            yield BindingLimit(f"constraints[{index}]")
    if found.solution.trajectory.clearance.min() < BINDS:
        yield from _floors_touched(leg)


def _floors_touched(leg: Docked) -> Iterator[BindingLimit]:
    """The solver knows only the least height over either floor, so each is raised in turn."""
    request, propagation = leg.request, leg.propagation
    floors = np.array([propagation.floors.earth, propagation.floors.moon])
    raised = Floors(*(floors + np.where(np.eye(2), _KM, -100.0)).T)
    twice = propagation._replace(r=np.tile(propagation.r, (2, 1)), floors=raised)
    with on_host():
        status = fly_all(request.options.solver, request.world, twice).status
    for body, floor, outcome in zip(BODIES, floors, status, strict=True):
        if outcome != Status.OK and floor == getattr(request.options.floors, body):
            default = bool(floor == getattr(DEFAULT_FLOORS, body))
            yield BindingLimit(f"{body}_floor", float(floor), default)
