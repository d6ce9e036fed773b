"""A spiral between an orbit of either body and a place by the Moon, with its passage there."""

import functools
from collections.abc import Callable

import numpy as np

from ftjax.core.constants import DAY, SIDEREAL_MONTH
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.types import Scalar
from ftjax.planning.low_thrust.between_orbits import LowThrustPlanner
from ftjax.planning.low_thrust.docking import Tables
from ftjax.planning.low_thrust.lunar_passage import lunar_passages
from ftjax.planning.low_thrust.passage import (
    Passage,
    drift_time,
    earth_passages,
    spiral_dv,
    spiral_to_passage,
)
from ftjax.planning.low_thrust.refusal import (
    NoSpiralError,
    TankError,
    UnsolvedError,
    exceeds_propellant,
    time_allowed,
    too_slow,
    unsolved,
)
from ftjax.planning.low_thrust.staging import PASSAGE
from ftjax.planning.low_thrust.verify import flown
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import DockedLeg

_STEP = 0.5 * DAY  # between the docks that are tried
_TRIES, _TRIES_OVER_THE_TANK = 8, 3  # passages in all, and those that may be too much for the tank
_SLACK, _TIME_RATIO, _MOST_TIME_RATIO = 1.1, 1.25, 3.0  # spirals, in their least times
_WAIT_PAYS = 0.97  # of the thrust that leaving at once would take


def to_the_moon(request: Request, advance: Callable[[float], None]) -> DockedLeg:
    """The leg to a target by the Moon.

    Given much time, a spiral may not converge, or may pay more for J2's drift than its coasts
    save. So unless it is as cheap as was foreseen, a shorter one is tried too.
    """
    options = request.options
    request = _when_the_plane_suits(request)
    date = request.limits.earliest
    allowed = time_allowed(request)
    least = _thrusting(request, _climb(request, date))
    if 0.8 * least > allowed:
        raise too_slow(request, least + PASSAGE, least)
    soonest = request.goal.objective == "time"
    limited = options.max_flight is not None or options.arrive_by is not None
    time_ratio = 1.0 if soonest else _MOST_TIME_RATIO if limited else _TIME_RATIO
    longest, shorter = (
        min(allowed, ratio * least + PASSAGE + SIDEREAL_MONTH)
        for ratio in (time_ratio, _TIME_RATIO)
    )
    spans = [longest, shorter] if shorter < longest - 0.5 * SIDEREAL_MONTH else [longest]
    arriving = functools.partial(_arriving, request, advance)
    found, errors = list[DockedLeg](), list[NoSpiralError]()
    for seconds in spans:
        try:
            fits = _passages_within(request, seconds)
            found.append(_first_that_docks(request, fits, least, arriving))
        except NoSpiralError as error:
            errors.append(error)
            if not isinstance(error, UnsolvedError):
                break
        else:
            foreseen = _thrusting(request, fits[0].left) + fits[0].fired
            if found[-1].record.propellant < foreseen * request.ship.mass_flow:
                break
    if not found:
        raise errors[0]
    return min(found, key=lambda spiral: spiral.record.propellant)


def _when_the_plane_suits(request: Request) -> Request:
    """`request`, from the date when J2 will have turned the origin's plane nearest the Moon's."""
    earliest, latest, _, arrive_by = request.limits
    if not request.origin.model.j2 or request.origin.free_plane or request.origin.body == "moon":
        return request
    dates = np.arange(earliest, latest + 1, DAY)
    seconds = np.array([_thrusting(request, _climb(request, date)) for date in dates])
    in_time = dates + _TIME_RATIO * seconds + PASSAGE < arrive_by
    costs = np.where(
        in_time, seconds + (request.goal.objective == "time") * (dates - earliest), np.inf
    )
    if not costs.min() < _WAIT_PAYS * seconds[0]:
        return request
    return request.within(earliest=dates[costs.argmin()])


def _climb(request: Request, date: float) -> float:
    """km/s of a spiral that leaves then for the Moon's orbit, roughly."""
    if request.origin.body == "moon":
        return spiral_to_passage(request.origin, date)
    moon = request.target.moon(np.array(date))
    return float(spiral_dv(request.origin, date + drift_time(request), *moon))


def _passages(request: Request, times: np.ndarray, arriving: bool) -> list[Passage]:
    lunar = (request.origin if arriving else request.target).body == "moon"
    return (lunar_passages if lunar else earth_passages)(request, times, arriving)


def _passages_within(request: Request, seconds: float) -> list[Passage]:
    """Those that leave the spiral its time, and dock in the last month of so many `seconds`."""
    date, soonest = request.limits.earliest, request.goal.objective == "time"
    # The Moon's place in its month sets the cost, so a whole month of docks is tried.
    first = max(seconds - (1 + soonest) * SIDEREAL_MONTH, 0.0)
    found = _passages(request, date + np.arange(seconds, first, -_STEP)[::-1], arriving=True)
    spare = [(passage.handover - date) / _thrusting(request, passage.left) for passage in found]
    fits = [passage for passage, ratio in zip(found, spare, strict=True) if ratio > _SLACK]
    if found and not fits:
        nearest = found[int(np.argmax(spare))]
        thrusting = _thrusting(request, nearest.left)
        needed = _SLACK * thrusting + nearest.docked - nearest.handover
        raise too_slow(request, needed, thrusting + nearest.fired)
    return sorted(fits, key=lambda passage: passage.docked) if soonest else fits


def from_the_moon(request: Request, advance: Callable[[float], None]) -> DockedLeg:
    """The leg from an origin by the Moon."""
    date, latest = request.limits.earliest, request.limits.latest
    least = _thrusting(request, spiral_to_passage(request.target, date))
    if 0.8 * least > time_allowed(request):
        raise too_slow(request, least + PASSAGE, least)
    wait = min(
        latest - date, SIDEREAL_MONTH, max(request.limits.arrive_by - date - least - PASSAGE, 0)
    )
    found = _passages(request, date + np.arange(0.0, wait + 1, _STEP), arriving=False)
    if request.goal.objective == "time":
        found.sort(key=lambda passage: passage.handover + _thrusting(request, passage.left))
    return _first_that_docks(request, found, least, functools.partial(_leaving, request, advance))


def _first_that_docks(
    request: Request, found: list[Passage], least: float, attempt: Callable[[Passage], DockedLeg]
) -> DockedLeg:
    error = unsolved(request, least)
    short = list[TankError]()
    for passage in found[:_TRIES]:
        try:
            return attempt(passage)
        except TankError as failure:
            short.append(failure)
        except NoSpiralError as failure:
            error = failure
        if len(short) == _TRIES_OVER_THE_TANK:
            break
    raise min(short, key=lambda failure: failure.fired, default=error)


def _arriving(request: Request, advance: Callable[[float], None], passage: Passage) -> DockedLeg:
    ship, seconds = request.ship, passage.handover - request.limits.earliest
    mass = request.mass - _thrusting(request, passage.left) * ship.mass_flow
    passage = passage.in_view(request, mass)
    target_for = functools.partial(passage.orbit, request)

    def finish(tables: Tables) -> DockedLeg | Status:
        mass = request.mass - ship.mass_flow * sum(burn.dt for burn in tables.burns)
        burns = [*tables.burns, *passage.burns]
        nodes = tables.nodes + passage.nodes(request, mass)
        return flown(
            request,
            Tables((tables.ends[0], passage.endpoint), tables.start, passage.docked, burns, nodes),
        )

    for _ in range(2):  # the passage depends on the mass that the spiral leaves
        planner = LowThrustPlanner(
            request.replace(target=target_for(mass)), advance, finish, target_for
        )
        if planner.free.duration > seconds or not (averaged := planner.within(seconds)):
            raise unsolved(request, planner.free.fired)
        mass = request.mass - averaged.fired * ship.mass_flow

    assert averaged is not None
    fired = averaged.fired + passage.fired
    if 0.94 * fired < planner.tank:
        spiral = planner.docked(averaged)
        if (fired := spiral.record.propellant / ship.mass_flow) <= planner.tank:
            return spiral
    raise exceeds_propellant(request, passage.docked - request.limits.earliest, fired)


def _leaving(request: Request, advance: Callable[[float], None], passage: Passage) -> DockedLeg:
    mass, max_flight = request.mass, request.limits.max_flight
    passage = passage.in_view(request, mass)
    rest = request.replace(origin=passage.orbit(request, mass)).within(
        mass=mass - float(request.ship.mass_flow * passage.fired),
        earliest=passage.handover,
        max_flight=max_flight - (passage.handover - passage.docked),
    )
    if time_allowed(rest) <= 0:
        raise too_slow(
            request,
            passage.handover - passage.docked + _thrusting(request, passage.left),
            _thrusting(request, passage.left),
        )

    def finish(tables: Tables) -> DockedLeg | Status:
        start = State(passage.docked, *passage.endpoint.state(passage.docked), mass)
        burns = [*passage.burns, *tables.burns]
        nodes = passage.nodes(request, mass) + tables.nodes
        return flown(
            request, Tables((passage.endpoint, tables.ends[1]), start, tables.end, burns, nodes)
        )

    return LowThrustPlanner(rest, advance, finish).best()


def _thrusting(request: Request, dv: Scalar) -> float:
    """Seconds of thrust for so many km/s."""
    return float(
        -request.mass * np.expm1(-dv / request.ship.exhaust_speed) / request.ship.mass_flow
    )
