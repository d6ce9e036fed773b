"""A journey's legs, with the time shared among them, under limits whose defaults give way."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.records import Limits, Ship, State
from ftjax.places.sites import Endpoint
from ftjax.planning.journey import Journey
from ftjax.planning.refine import fit
from ftjax.planning.request import Request
from ftjax.planning.search import best_leg
from ftjax.planning.tasks import Task, together
from ftjax.planning.verify import Docked, Spiral, asked_of, finish
from ftjax.planning.worth import TIE
from ftjax.plans.records import Leg
from ftjax.twobody.rocket import holds

_AIM = 0.01, 1e-5  # km and km/s: a ship this near is there already
_STRETCHES = 1.0, 3.0, 10.0  # of the default limits
_SHARES = 1.0, 0.6, 0.3  # of the time that is left, for a leg with more to follow
_STEP, _ROUNDS = 1 / 6, 4  # between the shares that are compared, and turns of halving that


class Stay(NamedTuple):
    """A leg with no burns, since its origin is at its target."""

    request: Request
    ends: tuple[Endpoint, Endpoint]
    end: float
    miss: float
    closing: float
    dv: float = 0.0
    propellant: float = 0.0
    burns: int = 0

    @property
    def limits(self) -> Limits:
        return self.request.limits

    @property
    def depart(self) -> float:
        return self.end

    def leg(self) -> Leg:
        """The record of it."""
        (origin, target), asked = self.ends, asked_of(self.request)
        start = State(self.end, *origin.state(self.end), self.request.mass)
        return Leg(
            origin.place, target.place, start, self.end, (), self.request.limits, None, asked
        )


Legs = list[Docked | Spiral | Stay]


def travel(journey: Journey, first: Docked | None = None) -> Task[Legs | None]:
    """Every leg at its least Δv, from a `first` if it is given. None with no route."""
    journey = journey.with_goal(objective="dv")
    if first is None:
        legs = yield from _legs(journey, journey.ship.full_mass)
    else:
        legs = yield from _with_the_rest(journey, first)
    if legs is None or len(legs) == 1:
        return legs
    return (yield from _loaded(legs, journey.ship))


def fits_the_tank(journey: Journey, legs: Legs) -> bool:
    """Whether the ship holds what these legs burn."""
    return bool(holds(journey.ship.propellant, sum(leg.propellant for leg in legs)))


def _legs(journey: Journey, mass: float) -> Task[Legs | None]:
    shared = len(journey.stops) > 2 and journey.hurried
    if shared and journey.options.persistent:
        legs = yield from _sharing_the_time(journey, mass)
        if legs:
            return legs
    for share in _SHARES if shared else [1.0]:
        if legs := (yield from _starting_with(journey, journey.rationed(share), mass)):
            return legs
    return None


def _sharing_the_time(journey: Journey, mass: float) -> Task[Legs | None]:
    """The cheapest legs in all, of those that give the first each share of the journey's time."""
    quick = journey.with_options(persistent=False)

    def trial(first: Journey) -> Task[Legs | None]:
        return _starting_with(quick, first, mass)

    # Each part at its own best is a bound. If both keep the limits, there is nothing to trade.
    if not (rest := (yield from _legs(quick.beyond(), mass))):
        return None
    tried = {1.0: (yield from trial(quick.rationed()))}
    if tried[1.0] and _worth(tried[1.0][1:]) < _worth(rest) + TIE:
        return (yield from _finally(journey, tried[1.0]))
    if before := quick.just_before(rest[0].depart, rest[-1].end):
        tried[np.inf] = yield from trial(before)
    shares, step = np.arange(_STEP, 1 - _STEP / 2, _STEP), _STEP
    for _ in range(_ROUNDS):
        found = yield from together(trial(quick.rationed(share)) for share in shares)
        tried.update(zip(shares, found, strict=True))
        best, step = min(tried, key=lambda share: _worth(tried[share])), step / 2
        shares = np.array([each for each in (best - step, best + step) if each < 1])
    return (yield from _finally(journey, min(tried.values(), key=_worth)))


def _finally(journey: Journey, legs: Legs | None) -> Task[Legs | None]:
    """`legs`, with those after the first planned again in full."""
    again = legs and (yield from _with_the_rest(journey, legs[0]))
    return min(again, legs, key=_worth)


def _worth(legs: Legs | None) -> float:
    return sum(leg.found.worth for leg in legs if isinstance(leg, Docked)) if legs else np.inf


def _starting_with(journey: Journey, first: Journey, mass: float) -> Task[Legs | None]:
    """The legs of `journey`, with the limits of `first` on its first."""
    leg = yield from _first_leg(first, mass)
    return leg and (yield from _with_the_rest(journey, leg))


def _with_the_rest(journey: Journey, first: Docked | Spiral | Stay) -> Task[Legs | None]:
    if len(journey.stops) == 2:
        return [first]
    left = max(first.request.mass - first.propellant, journey.ship.empty_mass)
    rest = yield from _legs(journey.after(first.leg(), first.ends[1]), left)
    return rest and [first, *rest]


def stay(request: Request) -> Stay | None:
    """The leg with no burns, if the origin is at the target already."""
    origin, target, date = request.origin, request.target, request.limits.earliest
    if request.flyby:
        return None
    unlike = abs(origin.radius - target.radius) > 1e-3 * origin.radius
    if origin.open or target.open:
        if target.passive or origin.body != target.body:
            return None
        target = _matched(target, origin, date)
        origin = _matched(origin, target, date)
    elif unlike and origin.body == target.body:
        return None
    apart = target.gap(date, *origin.state(date))
    return Stay(request, (origin, target), date, *apart.tolist()) if (apart < _AIM).all() else None


def _matched(site: Endpoint, other: Endpoint, t: float) -> Endpoint:
    """`site`, with whatever it leaves free chosen to be as the `other` has it."""
    state = other.states(np.asarray(t), site.body or "earth")
    try:
        return site.chosen(site.choose(t, *state, np.nan)[0])
    except ValueError:  # that is no orbit
        return site.chosen(
            site.choose(t, *site.states(np.asarray(t), site.body or "earth"), np.nan)[0]
        )


def _first_leg(journey: Journey, mass: float) -> Task[Docked | Stay | None]:
    tried = None
    for stretch in _STRETCHES if journey.options.persistent else [1.0]:
        request = dataclasses.replace(journey.request(stretch), mass=mass)
        if tried is None and (staying := stay(request)):
            return staying
        earliest, latest, max_flight, _ = request.limits
        if request.limits == tried or max_flight <= 0 or latest < earliest:
            break
        tried = request.limits
        if docked := (yield from best_leg(request)):
            return docked
    return None


def _loaded(legs: Legs, ship: Ship) -> Task[Legs | None]:
    """If the tank is short, the legs again for a ship that leaves with all that they burn."""
    if sum(leg.propellant for leg in legs) <= ship.propellant:
        return legs
    # From the last leg back, each must arrive with the mass that the next one leaves with.
    reserve, loaded, deadline = float(ship.empty_mass), list[Any](), np.inf
    for leg in reversed(legs):
        request = dataclasses.replace(leg.request, mass=reserve, reserve=reserve)
        request = request.within(arrive_by=min(request.limits.arrive_by, deadline))
        again: Any = leg._replace(request=request)
        if isinstance(leg, Docked):
            rough = yield from fit(request, leg.found.guess)
            again = (yield from finish(request, rough)) or (yield from best_leg(request))
        if again is None:
            return None
        loaded.insert(0, again)
        reserve, deadline = reserve + again.propellant, again.depart
    return loaded
