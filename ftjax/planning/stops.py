"""A journey with stops: its legs are found in turn, and then solved as one problem."""

import dataclasses
from typing import Any

import numpy as np

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.records import State
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import TIE
from ftjax.planning.flights import Flights, Legs, cost_of, unloads_of
from ftjax.planning.journey import Journey
from ftjax.planning.low_thrust.need import SpiralNeed
from ftjax.planning.low_thrust.refusal import NoSpiralError
from ftjax.planning.low_thrust.staging import share_of_time
from ftjax.planning.pipeline import search
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import ALLOWED, DockedLeg
from ftjax.planning.shooting.fit import fit
from ftjax.planning.stages.check import check
from ftjax.twobody.rocket import holds, loaded_mass

_STEP = 1 / 6  # between the shares of time that are compared
_ROOM = 0.25  # of the time, for a first leg whose date the later ones set
_ROUNDS = 3  # of comparing them, each at half the step


def travel(journey: Journey) -> Flights:
    """The flight of the least Δv through all its stops, for each row."""
    spirals = SpiralNeed.of(journey).first
    if not spirals.all():  # a spiral goes to its objective at once
        journey = journey.with_goal(objective="dv")
    if len(journey.stops) == 2:
        return search(journey)
    if journey.options.windows is not None and not spirals[0]:
        firsts = search(journey.first_leg())
        found = [_whole(journey, firsts[k : k + 1], firsts.legs(k)) for k in range(len(firsts))]
        return firsts[:0].joined(*found)
    found = []
    for row, spiral in enumerate(spirals):
        own = journey.only(row).with_options(windows=None)
        found.append(
            _whole(own.with_options(steering="free") if spiral else own, Flights.failed([row]))
        )
    return Flights.concatenate(found)


def fits_the_tank(journey: Journey, legs: Legs) -> bool:
    """Whether the ship holds what these legs burn."""
    return bool(holds(journey.ship.propellant, sum(leg.record.propellant for leg in legs)))


def _whole(journey: Journey, tried: Flights, first: Legs | None = None) -> Flights:
    """The flight of the one row that is `tried`, from a `first` leg if that is given."""
    try:
        legs = _in_turn(journey) if first is None else _with_the_rest(journey, first)
    except NoSpiralError as fault:
        return Flights.failed(tried.row, tried.depart, tried.arrive, fault)
    together = solved_together(journey, legs)
    if not fits_the_tank(journey, legs):
        # A ship that is short leaves with all that it burns, so the legs as they are will not do.
        ratios = [np.exp(leg.record.own_dv / journey.ship.exhaust_speed) for leg in legs]
        loaded = journey._replace(
            mass=loaded_mass(journey.ship.empty_mass, ratios, unloads_of(journey, legs))
        )
        legs = together or solved_together(journey, _in_turn(loaded))
    elif cost_of(together) < cost_of(legs) + TIE:
        legs = together
    return (
        Flights.of_legs(tried.row[0], legs)
        if legs
        else Flights.failed(tried.row, tried.depart, tried.arrive)
    )


def _in_turn(journey: Journey) -> Legs:
    """Legs that each leave when the one before has docked, or none."""
    count = len(journey.stops) - 1
    if journey.options.steering == "free":
        return _starting_with(journey, journey.first_leg(share_of_time(journey)))[0]
    if count > 1 and journey.stops[1].bounded and (legs := _in_the_best_light(journey)):
        return legs
    shared = count > 1 and journey.timed
    if shared and journey.options.remedies and (legs := _sharing_the_time(journey)):
        return legs
    for share in (1 / count, 1.0, 0.3) if shared else (1.0,):
        if legs := _starting_with(journey, journey.first_leg(share))[0]:
            return legs
    return []


def _in_the_best_light(journey: Journey) -> Legs:
    """The cheapest legs in all, of those that land in each span of light at the first stop.

    The spans are weeks apart, so the later legs find very different skies after each.
    """
    quick = journey.with_options(remedies=False)
    first = quick.first_leg(1 / (len(journey.stops) - 1) if journey.timed else 1.0)
    _, latest, flight, arrive_by = first.limits()
    tried = [Legs()]
    for start, end in journey.stops[1].lit(journey.date, min(latest + flight, arrive_by)):
        date = min(max(journey.date, start - flight), latest)
        own = first._replace(date=date).with_options(
            max_wait=min(latest, end) - date, max_flight=flight, arrive_by=end
        )
        tried += _starting_with(quick, own)
    return min(tried, key=cost_of)


def _sharing_the_time(journey: Journey) -> Legs:
    """The cheapest legs in all, of those that give the first each share of the journey's time.

    A solve cannot trade whole revolutions between legs, so this search picks them.
    """
    quick = journey.with_options(remedies=False)
    # Each part at its own best is a bound. If both keep the limits, there is nothing to trade.
    if not (rest := _in_turn(quick.beyond())):
        return []
    tried = {1.0: _starting_with(quick, quick.first_leg())[0]}
    if not cost_of(tried[1.0][1:]) < cost_of(rest) + TIE:
        tried[np.inf] = _just_before(quick, _leaving_room(quick, rest))
        shares = np.arange(_STEP, 1 - _STEP / 2, _STEP)
        for step in _STEP / 2 ** np.arange(1, _ROUNDS + 1):
            tried.update(zip(shares, _starting_with(quick, quick.first_leg(shares)), strict=True))
            shares = min(tried, key=lambda share: cost_of(tried[share])) + np.array([-step, step])
            if not (shares := shares[shares < 1]).size:
                break
    legs = min(tried.values(), key=cost_of)
    return min(_with_the_rest(journey, legs[:1]), legs, key=cost_of)


def _leaving_room(journey: Journey, rest: Legs) -> Legs:
    """The `rest` of the legs, planned again if they leave the first too little of `max_flight`."""
    most = (1 - _ROOM) * (journey.options.max_flight or np.inf)
    if rest[-1].record.end - rest[0].record.start.t <= most:
        return rest
    return _in_turn(journey.beyond().with_options(max_flight=most)) or rest


def _just_before(journey: Journey, rest: Legs) -> Legs:
    """Legs whose first is timed to leave the others free to fly as the `rest` do."""
    depart = float(rest[0].record.start.t) - journey.dwells[1]
    date = max(journey.date, rest[-1].record.end - (journey.options.max_flight or np.inf))
    wait = min(journey.limits().latest, depart) - date
    first = journey.first_leg()._replace(date=date).with_options(max_wait=wait, arrive_by=depart)
    return _starting_with(journey, first)[0] if wait > 0 else []


def _starting_with(journey: Journey, first: Journey) -> list[Legs]:
    """The legs of `journey` for each row of limits on its `first`."""
    found = search(first)
    chains = [Legs() for _ in range(first.rows)]
    for k, row in enumerate(found.row):
        if found.fault[k] and first.options.steering == "free":
            raise found.fault[k]
        chains[row] = _with_the_rest(journey, found.legs(k))
    return chains


def _with_the_rest(journey: Journey, first: Legs) -> Legs:
    """The legs that follow the `first`, which as a spiral may be several."""
    if len(journey.stops) == 2 or not first:
        return first
    burns = tuple(burn for leg in first for burn in leg.record.burns)
    whole = dataclasses.replace(first[0].record, end=first[-1].record.end, burns=burns)
    rest = _in_turn(journey.after(whole, first[-1].ends[1]))
    return rest and first + rest


def solved_together(journey: Journey, legs: Legs) -> Legs:
    """`legs` at their joint optimum, where they share the time and the propellant. Or none."""
    if any(leg.record.spiral for leg in legs) or all(leg.candidate is None for leg in legs):
        return legs
    parts = _freed(journey, legs) if all(leg.record.burns for leg in legs) else _held(journey, legs)
    objective = journey.options.goal.objective
    requests = [
        own.with_goal(objective=objective).within(mass=journey.mass - _left_behind(journey, legs))
        for own, _ in parts
    ]
    request = Request.chained(requests).replace(
        total_flight=float(journey.options.max_flight or np.inf)
    )
    starts = [
        start.replace(case=own.cases) for own, (_, start) in zip(requests, parts, strict=True)
    ]
    found = iter(check(request, fit(request, Candidates.chained(starts))).legs())
    solved = [leg if leg.candidate is None else next(found, None) for leg in legs]
    return _in_step(journey, solved) if all(solved) else []


def _left_behind(journey: Journey, legs: Legs) -> float:
    """kg that are unloaded before the first burn."""
    return sum(journey.unloads[: 1 + next(k for k, leg in enumerate(legs) if leg.record.burns)])


def _freed(journey: Journey, legs: list[DockedLeg]) -> list[tuple[Request, Candidates]]:
    """Each leg without its share of the time, and with any choice at a stop open again."""
    parts = list[tuple[Request, Candidates]]()
    rest = journey
    for k, leg in enumerate(legs):
        asked = rest.with_options(arrive_by=journey.options.arrive_by).limits()
        own = leg.request.limits
        longest = (journey.options.max_flight or MAX_FLIGHT) if journey.timed else own.max_flight
        request = leg.request.replace(dwell=journey.dwells[k + 1], unload=rest.unload)
        request = request.within(max_flight=longest, arrive_by=asked.arrive_by)
        if rest.options.windows is None:
            request = request.within(earliest=asked.earliest, latest=max(asked.latest, own.latest))
        start = leg.candidate
        if k and journey.stops[k].open:
            request = request.replace(origin=journey.stops[k], shares_origin=True)
            start = start.replace(origin_choice=parts[-1][1].target_choice)
        parts.append((request, start))
        rest = rest.after(leg.record, leg.ends[1]) if k + 1 < len(legs) else rest
    return parts


def _held(journey: Journey, legs: list[DockedLeg]) -> list[tuple[Request, Candidates]]:
    """Each leg with burns, held to the places that it chose, since a leg without matches those."""
    fired = [k for k, leg in enumerate(legs) if leg.record.burns]
    parts = []
    none = np.zeros((1, 0))
    for k, following in zip(fired, [*fired[1:], len(legs)], strict=True):
        origin, target = legs[k].ends
        passed = slice(k + 1, following + 1)
        dwell, unload = sum(journey.dwells[passed]), sum(journey.unloads[passed])
        request = legs[k].request.replace(origin=origin, target=target, dwell=dwell, unload=unload)
        if legs[k].request.origin.launches:  # the ship is in orbit by then
            request = request.within(earliest=float(origin.place.epoch), latest=legs[k].record.end)
        choice = legs[k].candidate.target_choice if target.terminal else none
        parts.append((request, legs[k].candidate.replace(origin_choice=none, target_choice=choice)))
    return parts


def _in_step(journey: Journey, legs: list[Any]) -> Legs:
    """Each leg's record, from when the one before now docks. One with no burns moves with that."""
    mass = next(leg.record.start.mass for leg in legs if leg.record.burns)
    mass += _left_behind(journey, legs)
    for k, leg in enumerate(legs):
        t = legs[k - 1].record.end + journey.dwells[k] if k else leg.record.limits.earliest
        record = dataclasses.replace(leg.record, limits=leg.record.limits._replace(earliest=t))
        if not record.burns:
            origin, target = leg.ends
            r, v = origin.state(t)
            if not (target.gap(t, r, v) < ALLOWED).all():
                return []
            record = dataclasses.replace(record, start=State(t, r, v, mass), end=t)
        legs[k] = leg._replace(record=record)
        mass = mass - record.propellant - sum(journey.unloads[k + 1 : k + 2])
    return legs
