"""Which limits a plan presses on, so that easing one might make it cheaper."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import BODIES
from ftjax.core.status import Status
from ftjax.flight.schedule import fly_all
from ftjax.forces.model import DEFAULT_FLOORS, Floors
from ftjax.numerics.packing import row_of
from ftjax.planning.flights import Legs
from ftjax.planning.journey import Journey
from ftjax.planning.shooting.docking import DockedLeg, propagations_of
from ftjax.plans.records import BindingLimit
from ftjax.runtime.devices import on_host
from ftjax.twobody.conics import period

_SECONDS, _KM = 1.0, 1.0  # within which a time or an altitude is at its limit
_PHASING_SHARE = 0.15  # of a coast of whole revolutions: what it may leave unused at its limit


def binding_limits(journey: Journey, legs: Legs) -> tuple[BindingLimit, ...]:
    """Each limit that any of the `legs` is at, once."""
    found = [*_on_time(journey, legs), *_on_the_burn_count(journey, legs)]
    for leg in legs:
        if leg.candidate is not None:
            found += [*_on_the_engine(leg), *_on_the_path(leg)]
    return tuple(dict.fromkeys(found))


def _on_time(journey: Journey, legs: Legs) -> Iterator[BindingLimit]:
    options = journey.options
    if options.goal.objective == "time":
        return
    laps = list(map(_unusable_time, legs))
    arrive = legs[-1].record.end
    for name, used in (("arrive_by", arrive), ("max_flight", arrive - legs[0].record.start.t)):
        if (limit := getattr(options, name)) is not None and limit - used < max(laps):
            yield BindingLimit(name, float(limit))
    for leg, lap in zip(legs, laps, strict=True):
        earliest, latest, max_flight, arrive_by = map(float, leg.record.limits)
        depart = float(leg.record.start.t)
        if not journey.timed and max_flight - (leg.record.end - depart) < lap:
            yield BindingLimit("max_flight", max_flight, default=True)
        if leg.request.origin.launches:
            depart = leg.request.origin.place.lift_off_to(leg.record.origin).t
        if leg.candidate is not None and latest < min(depart + _SECONDS, arrive_by):
            yield BindingLimit("max_wait", latest - earliest, leg.request.options.max_wait is None)


def _unusable_time(leg: DockedLeg) -> float:
    """The seconds that a leg could not use. One that phases can use only whole revolutions."""
    if (candidate := leg.candidate) is None:
        return _SECONDS if leg.record.burns else -np.inf
    coasts = np.diff(candidate.t[0])
    lunar = candidate.lunar[0]
    r, v = leg.ignitions - lunar[:, None] * np.array(leg.request.origin.moon(candidate.ignition[0]))
    periods = period(leg.request.gm(lunar), r, v)[1:]
    laps = np.where(coasts > 0.9 * periods, np.maximum(periods, _PHASING_SHARE * coasts), 0.0)
    return max(float(laps.max()), _SECONDS)


def _on_the_burn_count(journey: Journey, legs: Legs) -> Iterator[BindingLimit]:
    most = journey.options.max_burns
    counts = [len(leg.record.burns) for leg in legs]
    if sum(counts) == most:
        yield BindingLimit("max_burns", float(sum(counts)))
    for leg, count in zip(legs, counts, strict=True):
        if most is None and leg.candidate is not None and count == leg.request.max_burns:
            yield BindingLimit("max_burns", float(count), default=True)


def _on_the_engine(leg: DockedLeg) -> Iterator[BindingLimit]:
    case = leg.request.case
    if (booster := leg.request.ship.booster) and leg.record.burns[
        0
    ].dt > booster.longest_burn - 0.01:
        yield BindingLimit("booster")
    if (leg.candidate.duration * leg.candidate.own).max() > case.max_burn_time - _SECONDS:
        yield BindingLimit("max_burn_time", float(case.max_burn_time))
    if case.min_coast and leg.record.shortest_rest(leg.request.ship) < case.min_coast + _SECONDS:
        yield BindingLimit("min_coast", float(case.min_coast), leg.request.options.default_rest)


def _on_the_path(leg: DockedLeg) -> Iterator[BindingLimit]:
    floors, keep_out, *own = leg.candidate.binds[0]
    if keep_out:
        yield BindingLimit("keep_out", leg.request.goal.keep_out)
    yield from (BindingLimit(f"constraints[{k}]") for k in np.flatnonzero(own))
    if floors and leg.request.grounded:  # then only the burn at the site has a lower floor
        floor = float(leg.request.options.floors.moon)
        if leg.request.floors.moon == floor:
            yield BindingLimit("moon_floor", floor, bool(floor == DEFAULT_FLOORS.moon))
    elif floors:
        yield from _floors_touched(leg)


def _floors_touched(leg: DockedLeg) -> Iterator[BindingLimit]:
    """The solver knows only the least height over either floor, so each is raised in turn."""
    request, floors = leg.request, leg.candidate.floors[0]
    raised = Floors(*(floors + np.where(np.eye(2), _KM, -100.0)).T)
    twice = row_of(propagations_of(request, leg.candidate), np.zeros(2, int))._replace(
        floors=raised
    )
    with on_host():
        status = fly_all(request.options.solver, request.world, twice).status
    for body, floor, outcome in zip(BODIES, floors, status, strict=True):
        if outcome != Status.OK and floor == getattr(request.options.floors, body):
            default = bool(floor == getattr(DEFAULT_FLOORS, body))
            yield BindingLimit(f"{body}_floor", float(floor), bool(default))
