"""Whether a ship is so weak that it needs a spiral, or that one is worth a try."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import EARTH_OBLATENESS, SIDEREAL_MONTH
from ftjax.core.vectors import angle_between
from ftjax.impulsive.estimate import impulsive_dv
from ftjax.places.endpoint import Endpoint
from ftjax.planning.journey import MOST_PASSES, Journey

# In revolutions of thrust.
_A_BURN = 0.25  # for each burn that a leg may have, past which none is sought
_WEAK = 0.1  # under which a spiral would not help
_BRIEF = 1.0  # under which a spiral's refusal says little
_FASTEST = 16.0  # km/s that no transfer exceeds


class SpiralNeed(NamedTuple):
    """For each row: whether a spiral is tried `first`, or `last`. If the first fails, separate
    burns may stand in: inertial ones, or turning ones, which are tables too."""

    first: np.ndarray
    last: np.ndarray
    then_inertial: np.ndarray
    then_turning: np.ndarray
    turning_if_unsolved: np.ndarray

    @classmethod
    def of(cls, journey: Journey) -> "SpiralNeed":
        """That of each of its rows."""
        options = journey.options
        thrust = _revolutions_of_thrust(journey)
        unasked = options.may_spiral and not journey.rules_out_spirals
        burns = MOST_PASSES if options.max_burns else journey.max_burns
        first = (options.steering == "free") | (unasked & (thrust > _A_BURN * burns))
        last = ~first & (thrust > _WEAK) & (unasked and (options.max_burns or np.inf) > MOST_PASSES)
        inertial = first & options.may_spiral & (thrust <= _A_BURN * MOST_PASSES / 2)
        turning = first & ~inertial & (thrust <= _A_BURN * MOST_PASSES)
        return cls(first, last, inertial, turning & (thrust <= _BRIEF), turning)


def why_no_spiral(journey: Journey) -> str:
    """A sentence to follow a refusal, if the ship needs a spiral and the request rules one out."""
    if _revolutions_of_thrust(journey)[0] <= _A_BURN * MOST_PASSES:
        return ""
    if fault := journey.rules_out_spirals:
        return f" A spiral suits this ship, but takes no {fault}."
    return ' A spiral suits this ship: give steering="free".'


def _revolutions_of_thrust(journey: Journey) -> np.ndarray:
    """The most that any leg needs, for each row. For a strong ship it is only a bound."""
    ship = journey.ship
    most = np.zeros(journey.rows)
    for ends in itertools.pairwise(journey.stops):
        periods = (min(end.cycle or end.period, SIDEREAL_MONTH) for end in ends)
        whole_mass = ship.full_mass / (math.sqrt(math.prod(periods)) * ship.mass_flow)
        strong = np.all(-np.expm1(-_FASTEST / ship.exhaust_speed) * whole_mass < _WEAK)
        dv = _FASTEST if strong else impulsive_dv(ends[0].place, ends[1].place)
        if not strong:
            dv = np.maximum(np.fmin(dv, _drifting_dv(journey, *ends)), _phasing_dv(journey, *ends))
        most = np.maximum(most, -np.expm1(-dv / ship.exhaust_speed) * whole_mass)
    return most


def _drifting_dv(journey: Journey, *ends: Endpoint) -> Any:
    """km/s between two Earth orbits, if J2 has all the flight in which to line up their nodes."""
    about_the_earth = all(end.body == "earth" and end.period < np.inf for end in ends)
    if not (about_the_earth and ends[0].model.j2 and journey.timed):
        return np.inf
    earliest, _, max_flight, _ = journey.limits()
    one, other = (end.orbit(np.clip(np.min(earliest), *end.span)) for end in ends)
    seconds = np.multiply.outer(np.linspace(0.1, 1.0, 10), max_flight)
    first, last = (
        own.raan + own.node_rate * (earliest + seconds - own.epoch) for own in (one, other)
    )
    gap = np.abs(np.angle(np.exp(1j * (last - first))))
    # The node's rate changes with the size and the tilt, for each unit of Δv over the speed.
    rate = 1.5 * EARTH_OBLATENESS * one.mean_rate / one.a**2
    turns = (gap / seconds).min(axis=0) / (rate * np.hypot(7 * np.cos(one.i), np.sin(one.i)))
    shape = np.hypot(0.5 * np.log(other.a / one.a), other.i - one.i) + 0.5 * (one.e + other.e)
    return one.a * one.mean_rate * (shape + 2 * turns)


def _phasing_dv(journey: Journey, origin: Endpoint, target: Endpoint) -> Any:
    """km/s to start and to stop a drift, where two orbits will not come into phase in time."""
    ends, options = (origin, target), journey.options
    soonest = options.goal.objective == "time"
    closed = origin.body and origin.body == target.body and origin.period + target.period < np.inf
    if not (closed and (soonest or journey.timed)) or any(end.free_phase for end in ends):
        return 0.0
    push = 1e-3 * journey.ship.thrust / journey.mass
    r = (end.states(np.clip(journey.date, *end.span), origin.body or "earth")[0] for end in ends)
    arc = angle_between(*r) * origin.radius
    least = np.sqrt(4 * arc / (3 * push))
    earliest, latest, max_flight, _ = journey.limits()
    allowed = least if soonest else np.maximum(max_flight, least)
    speed = 2 * np.pi * origin.radius * abs(1 / origin.period - 1 / target.period)
    drifts = speed * (allowed + (latest - earliest) * (not soonest)) > arc
    return np.where(drifts, 0.0, push * (allowed - np.sqrt(allowed**2 - least**2)))
