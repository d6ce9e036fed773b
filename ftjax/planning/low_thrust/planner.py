"""A journey on steering tables, for a ship that is too weak for separate burns."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable

import numpy as np

from ftjax.core.constants import MAX_FLIGHT, SIDEREAL_MONTH
from ftjax.core.progress import progress_bar
from ftjax.flight.chain import chain_flyer
from ftjax.flight.linear import LinearArcs
from ftjax.planning.estimate import estimate
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.between_orbits import LowThrustPlanner
from ftjax.planning.low_thrust.cislunar import from_the_moon, to_the_moon
from ftjax.planning.low_thrust.passage import by_the_moon
from ftjax.planning.low_thrust.refusal import (
    NoSpiralError,
    UnsolvedError,
    exceeds_propellant,
    time_allowed,
    too_slow,
)
from ftjax.planning.low_thrust.staging import rough_times, staged
from ftjax.planning.refusal import no_route
from ftjax.planning.request import MOST_PASSES, Request
from ftjax.planning.travel import Legs, stay
from ftjax.planning.verify import Spiral

# Revolutions of thrust: for each burn that a leg may have, past which none is sought; and in all,
# under which a spiral would not help.
_TOO_WEAK, _WEAK = 0.25, 0.1
_BRIEF = 1.0  # revolutions of thrust, under which a spiral's refusal says little
_SURELY = 0.7  # of a rough estimate, which a true spiral needs at least
_FASTEST = 16.0  # km/s


def spirals_at_once(journey: Journey) -> bool:
    """Whether the user asked for tables, or left that open for a ship that clearly needs them."""
    options = journey.options
    if options.steering == "free":
        if fault := _unsupported(journey):
            raise ValueError(f'steering is "free", and a spiral takes no {fault}. Leave one out.')
        return True
    burns = MOST_PASSES if options.max_burns else journey.request().max_burns
    return options.may_spiral and not _unsupported(journey) and _is_weak(journey, _TOO_WEAK * burns)


def may_spiral(journey: Journey) -> bool:
    """Whether a spiral is worth trying, once separate burns have failed."""
    options = journey.options
    left_open = options.may_spiral and (options.max_burns or np.inf) > MOST_PASSES
    return left_open and not _unsupported(journey) and _is_weak(journey, _WEAK)


def steering_after(journey: Journey, error: NoSpiralError) -> str | None:
    """That of the separate burns to try after a spiral's `error`, if any might do."""
    if journey.options.may_spiral and not _is_weak(journey, _TOO_WEAK * MOST_PASSES / 2):
        return "inertial"
    # A job of a revolution or two may have no spiral, and turning burns are tables too.
    revolutions = _TOO_WEAK * MOST_PASSES if isinstance(error, UnsolvedError) else _BRIEF
    return None if _is_weak(journey, revolutions) else "orbit"


def why_no_spiral(journey: Journey) -> str:
    """A sentence to follow a refusal, if the ship needs a spiral and the request rules one out."""
    if not _is_weak(journey, _TOO_WEAK * MOST_PASSES):
        return ""
    if fault := _unsupported(journey):
        return f" A spiral suits this ship, but takes no {fault}."
    return ' A spiral suits this ship: give steering="free".'


def _is_weak(journey: Journey, revolutions: float) -> bool:
    """Whether a leg needs so many `revolutions` of thrust."""
    ship = journey.ship
    for ends in itertools.pairwise(journey.stops):
        periods = [min(end.cycle or end.period, SIDEREAL_MONTH) for end in ends]
        needed = revolutions * np.sqrt(np.prod(periods)) * ship.mass_flow
        # No transfer takes more than this, so a strong ship is spared the estimate.
        most = -np.expm1(-_FASTEST / ship.exhaust_speed) * ship.full_mass
        if most > needed:
            dv = estimate(ends[0].place, ends[1].place).dv
            if -np.expm1(-dv / ship.exhaust_speed) * ship.full_mass > needed:
                return True
    return False


def spiral_legs(journey: Journey) -> Legs:
    """The journey's legs, with any stops that they need, or a `NoSpiralError` with the reason."""
    world, solver = journey.stops[0].world, journey.options.solver
    LinearArcs(solver, world, steered=True)
    chain_flyer(solver, world, steered=True)
    parted = staged(journey, "moon")
    if len(parted.stops) > len(journey.stops):
        _require_means(parted, no_route(journey))
    try:
        return _by_way_of(parted, journey)
    except UnsolvedError:
        # A stop costs Δv about the Earth, since it holds the spiral to a circle.
        if len((twice := staged(parted, "earth")).stops) > len(parted.stops):
            with contextlib.suppress(NoSpiralError):
                return _by_way_of(twice, journey)
        raise


def _require_means(journey: Journey, none: str) -> None:
    """Refuse at once a ship that is far short of the time or the propellant for all the legs."""
    request = _request(journey._replace(stops=journey.stops[:2]), float(journey.ship.full_mass))
    fired, passing = (float(each.sum()) for each in rough_times(journey, request.mass))
    if _SURELY * fired > time_allowed(request):
        raise NoSpiralError(f"{none} {too_slow(request, fired + passing, fired)}")
    if _SURELY * fired * request.ship.mass_flow > request.mass - request.reserve:
        raise NoSpiralError(f"{none} {exceeds_propellant(request, fired + passing, fired)}")


def _by_way_of(parted: Journey, asked: Journey) -> Legs:
    """The legs of `parted`, which is the journey `asked` for with any stops added."""
    added = [all(stop is not own for own in asked.stops) for stop in parted.stops[1:]]
    try:
        legs = _in_turn(parted)
    except NoSpiralError as error:
        if not any(added):
            raise
        raise type(error)(f"{no_route(asked)} was found by way of a high orbit. {error}") from None
    return [
        leg._replace(staging=staging) if isinstance(leg, Spiral) else leg
        for leg, staging in zip(legs, added, strict=True)
    ]


def _in_turn(journey: Journey) -> Legs:
    rest, mass, legs = journey, float(journey.ship.full_mass), Legs()
    with progress_bar("Planning a spiral", len(journey.stops) - 1) as advance:
        while len(rest.stops) > 1:
            request = _request(rest, mass)
            try:
                legs.append(leg := stay(request) or _spiral(request, advance))
            except NoSpiralError as error:
                raise type(error)(
                    f"{no_route(rest._replace(stops=rest.stops[:2]))} {error}"
                ) from None
            if len(rest.stops) == 2:
                break
            rest, mass = rest.after(leg.leg(), leg.ends[1]), mass - leg.propellant
    count, most = sum(len(leg.leg().burns) for leg in legs), journey.options.max_burns
    if most is not None and count > most:
        raise NoSpiralError(
            f"{no_route(journey)} fits in {most} burns: its spiral has {count}. Raise max_burns, "
            'or ask for objective="time".'
        )
    return legs


def _request(journey: Journey, mass: float) -> Request:
    """The first leg's. Its share of any time limit is about its share of the work."""
    share = 1.0
    if len(journey.stops) > 2 and journey.hurried and journey.options.goal.objective != "time":
        seconds = np.add(*rough_times(journey, mass))
        seconds = np.nan_to_num(seconds) + 1e-3 * np.nansum(seconds) + 1.0
        share = seconds[0] / seconds.sum()
    first = journey.with_options(max_burns=None).rationed(share)
    limits = first.with_options(max_flight=first.options.max_flight or MAX_FLIGHT).request().limits
    return dataclasses.replace(first.request(), mass=mass, limits=limits)


def _spiral(request: Request, advance: Callable[[float], None]) -> Spiral:
    ends = request.origin, request.target
    lunar = [by_the_moon(end, request.limits.earliest) for end in ends]
    if sum(lunar) == 1:
        return (from_the_moon if lunar[0] else to_the_moon)(request, advance)
    body = "moon" if any(lunar) else "earth"
    if any(end.body != body or not np.isfinite(end.period) for end in ends):
        raise UnsolvedError(
            "is a spiral, which joins two closed orbits of one body, or an orbit of the Earth and "
            "a place by the Moon. Give more thrust, or other places."
        )
    return LowThrustPlanner(request, advance).best()


def _unsupported(journey: Journey) -> str | None:
    goal = journey.options.goal
    given = {
        "function as its objective": callable(goal.objective),
        "constraints": goal.constraints,
        "Flyby": any(journey.flybys),
        "max_burn_time": journey.ship.max_burn_time,
        "min_coast": goal.min_coast,
        "keep_out": goal.keep_out,
        "Entry as its target": journey.stops[-1].passive,
    }
    return next((name for name, value in given.items() if value), None)
