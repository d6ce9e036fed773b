"""Spirals in the pipeline: for a ship that is too weak for separate burns."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.progress import progress_bar
from ftjax.flight.chain import chain_flyer
from ftjax.flight.linear import LinearArcs
from ftjax.planning.candidates import Candidates
from ftjax.planning.flights import Flights, Legs
from ftjax.planning.guesses.family import RouteFamily
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.between_orbits import LowThrustPlanner
from ftjax.planning.low_thrust.cislunar import from_the_moon, to_the_moon
from ftjax.planning.low_thrust.gates import never_seen
from ftjax.planning.low_thrust.passage import passage_end
from ftjax.planning.low_thrust.refusal import (
    NoSpiralError,
    UnsolvedError,
    exceeds_propellant,
    time_allowed,
    too_slow,
)
from ftjax.planning.low_thrust.staging import rough_times, share_of_time, staged
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.planning.shooting.docking import DockedLeg, already_there
from ftjax.planning.wording import no_route

_SURELY = 0.7  # of a rough estimate, which a true spiral needs at least


class LowThrust(RouteFamily):
    """A spiral has no impulses, so its one route says only that it leaves at once."""

    tables, tries = True, 1

    def fits(self, request: Request) -> bool:
        return True

    def span(self, request: Request) -> float:
        return np.inf

    def propose(self, request: Request) -> Iterator[Routes]:
        t = request.limits.earliest + np.arange(2.0)
        states = [end.states(t[0], end.body or "earth") for end in (request.origin, request.target)]
        r, v = np.nan_to_num(states, nan=1.0).swapaxes(0, 1)
        yield Routes.of(t[None], r[None], v[None], v[None], False)


def solved_as_spirals(request: Request, candidates: Candidates) -> Candidates:
    """Each with its `spiral`: docked legs, or the `NoSpiralError` that says why there are none."""
    spirals = np.full(len(candidates), None)
    for k, row in enumerate(candidates.row):
        try:
            spirals[k] = _spiral_legs(request.journey.only(row))
        except NoSpiralError as error:
            spirals[k] = error
    return candidates.replace(spiral=spirals)


def flights_of_spirals(candidates: Candidates) -> Flights:
    """Their flights. Each was flown as it was solved, since a failure changes its next try."""
    flights = Flights.failed()
    for row, t, spiral in zip(candidates.row, candidates.t[:, 0], candidates.spiral, strict=True):
        failed = isinstance(spiral, NoSpiralError)
        flights = flights.joined(
            Flights.failed([row], t, t, spiral) if failed else Flights.of_legs(row, spiral)
        )
    return flights


def _spiral_legs(journey: Journey) -> Legs:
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
    request = _request(journey._replace(stops=journey.stops[:2]))
    fired, passing = (float(seconds.sum()) for seconds in rough_times(journey))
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
    return [leg._replace(staging=staging) for leg, staging in zip(legs, added, strict=True)]


def _in_turn(journey: Journey) -> Legs:
    rest = journey
    legs = Legs()
    with progress_bar("Planning a spiral", len(journey.stops) - 1) as advance:
        while len(rest.stops) > 1:
            request = _request(rest)
            try:
                legs.append(leg := already_there(request) or _spiral(request, advance))
            except NoSpiralError as error:
                raise type(error)(
                    f"{no_route(rest._replace(stops=rest.stops[:2]))} {error}"
                ) from None
            if len(rest.stops) == 2:
                break
            rest = rest.after(leg.record, leg.ends[1])
    count = sum(len(leg.record.burns) for leg in legs)
    most = journey.options.max_burns
    if most is not None and count > most:
        raise NoSpiralError(
            f"{no_route(journey)} fits in {most} burns: its spiral has {count}. Raise max_burns, "
            'or ask for objective="time".'
        )
    return legs


def _request(journey: Journey) -> Request:
    """The first leg's, with no default limit on its flight."""
    first = journey.first_leg(share_of_time(journey))
    limits = first.with_options(max_flight=first.options.max_flight or MAX_FLIGHT).limits()
    return Request.of(first).within(**limits._asdict())


def _spiral(request: Request, advance: Callable[[float], None]) -> DockedLeg:
    if reason := never_seen(request):
        raise NoSpiralError(reason)
    ends = request.origin, request.target
    if (side := passage_end(ends, request.limits.earliest)) is not None:
        return (from_the_moon, to_the_moon)[side](request, advance)
    body = request.origin.body or "earth"
    if any(end.body != body or not np.isfinite(end.period) for end in ends):
        raise UnsolvedError(
            "is a spiral, which joins two closed orbits of one body, or such an orbit and "
            "a place by the Moon. Give more thrust, or other places."
        )
    return LowThrustPlanner(request, advance).best()
