"""Why there is no route, with numbers, and what to change."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import BODIES, DAY, HOUR, RADIUS
from ftjax.core.status import Status
from ftjax.forces.model import SURFACE
from ftjax.impulsive.estimate import estimate, impulsive_dv
from ftjax.places.endpoint import Endpoint
from ftjax.places.floors import under_ends
from ftjax.places.given import name_of, place_of
from ftjax.planning.flights import Legs, record_of
from ftjax.planning.journey import MOST_PASSES, Journey
from ftjax.planning.request import CASE, Request
from ftjax.planning.shooting.docking import DockedLeg
from ftjax.planning.shooting.fit import ROUGH, fits
from ftjax.planning.shooting.own_terms import path_constraints
from ftjax.planning.shooting.path import worst_points
from ftjax.planning.stages.guesses import guesses
from ftjax.planning.stops import travel
from ftjax.planning.wording import label_of, no_route, span_of, when
from ftjax.plans.records import PlanRecord
from ftjax.plans.sight import SightLimit
from ftjax.replay.legs import Replay
from ftjax.replay.sight.limits import sight_faults

_EASING = 3.0  # of the user's time limits, each turn of the search for the nearest route
_ROOM = 0.1  # km between a station and a floor, for the solver's margin
_LEAST = {"max_wait": HOUR / 2, "max_flight": HOUR / 4}  # s, to ease a limit from
_SLOW_EXHAUST, _MOST_LOAD = 1.0, 1e6  # km/s, and masses of the empty ship
_MOST = 30 * DAY  # to ease one to


class _Limit(NamedTuple):
    """One of the user's time limits against the route that was found, in words."""

    broken: bool
    asked: str
    found: str
    remedy: str


def obstacle(journey: Journey) -> str | None:
    """What rules out any route before a search, if anything does."""
    for stop in journey.stops:
        for body in BODIES[: 1 + stop.model.moon]:
            floor = float(getattr(under_ends(journey.options.floors, [stop]), body))
            altitude = _highest(stop, body)
            if altitude < floor + _ROOM:
                return (
                    f"{no_route(journey)}: {name_of(stop.place)} is never more than "
                    f"{altitude:.0f} km above the {body.title()}, and the floor is {floor:g} km. "
                    "Lower the floor."
                )
        if reason := _outside_its_span(journey, stop):
            return reason
        if (craft := place_of(stop.place).craft) and np.isnan(stop.state(journey.date)).any():
            return (
                f"{no_route(journey)}: the craft hits a surface between its own time, "
                f"{when(craft.t)}, and {when(journey.date)}. Give a date nearer to its own."
            )
    stays = sum(journey.dwells)
    options = journey.options
    time = min(options.max_flight or np.inf, (options.arrive_by or np.inf) - journey.date)
    if stays and stays >= time:
        return (
            f"{no_route(journey)}: its stays take {span_of(stays)}, and it has {span_of(time)} in "
            "all. Shorten them, or raise max_flight or arrive_by."
        )
    return _too_weak_for_a_site(journey) or _never_lit(journey) or _exceeds_any_load(journey)


def _too_weak_for_a_site(journey: Journey) -> str | None:
    """A ship must hover as it lands, which at best it does dry, and as it lifts off."""
    ship = journey.ship
    for k, site in ((k, stop) for k, stop in enumerate(journey.stops) if stop.grounded):
        leaves = k < len(journey.stops) - 1
        engine = ship.stack(journey.mass) if k == 0 else ship
        orbit = np.sqrt(site.gm("moon") / site.radius)
        dry = ship.empty_mass - sum(journey.unloads[: k + leaves])
        mass = dry * np.exp(leaves * orbit / ship.exhaust_speed) if k else engine.full_mass
        burn = -np.expm1(-orbit / engine.exhaust_speed) * mass / engine.mass_flow
        doing = "lift off from" if leaves else "land at"
        if (weight := 1e3 * mass * site.gm("moon") / site.radius**2) >= engine.thrust:
            return (
                f"{no_route(journey)}: the ship is too weak to {doing} {name_of(site.place)}, "
                f"where it weighs at least {weight:,.0f} N and its thrust is "
                f"{engine.thrust:,.0f} N. Give more thrust."
            )
        if engine.max_burn_time is not None and burn > engine.max_burn_time:
            return (
                f"{no_route(journey)}: to {doing} {name_of(site.place)} takes one burn of at least "
                f"{burn:,.0f} s. Raise max_burn_time, or give more thrust."
            )
    return None


def _never_lit(journey: Journey) -> str | None:
    site: Any = journey.stops[1]
    earliest, latest, max_flight, arrive_by = journey.limits(1.0 if journey.timed else 3.0)
    last = min(latest + max_flight, arrive_by)
    if not (site.grounded and site.bounded) or len(site.lit(earliest, last)):
        return None
    low, high = np.degrees(site.place.sun)
    return (
        f"{no_route(journey)}: from {when(earliest)} to {when(last)}, the Sun is never {low:.3g}° "
        f"to {high:.3g}° over {name_of(site.place)}. Widen sun, or allow more time."
    )


def too_small_a_tank(journey: Journey, legs: Legs) -> str:
    """Why there is no earliest arrival, given the `legs` of the least Δv."""
    return (
        f"{no_route(journey)} arrives on the tank: the cheapest needs "
        f"{sum(leg.record.propellant for leg in legs):,.0f} kg, and it holds "
        f"{journey.ship.propellant:,.0f} kg. Give more propellant, or longer limits."
    )


def _outside_its_span(journey: Journey, stop: Endpoint) -> str | None:
    (first, last), leaving = stop.span, stop is journey.stops[0]
    earliest, latest, max_flight, arrive_by = journey.limits(1.0 if leaving else 10.0)
    if not leaving:
        direct = stop is journey.stops[1]
        latest = min(latest + max_flight, arrive_by) if direct else journey.options.arrive_by
        earliest = journey.date
    if last <= journey.date or (first > journey.date and first > (latest or np.inf)):
        return (
            f"{no_route(journey)}: the track runs only from {when(first)} to {when(last)}. Give "
            "a date in that span, or a longer track."
        )
    for start, end in stop.gaps:
        if start < earliest <= (latest or np.inf) < end:
            return (
                f"{no_route(journey)}: the track has a gap from {when(start)} to {when(end)}. "
                "Give a date outside that, or longer limits."
            )
    return None


def _exceeds_any_load(journey: Journey) -> str | None:
    """A ship that is short is loaded with more, but no load makes up for an Isp that is a slip."""
    ship = journey.ship
    if ship.exhaust_speed > _SLOW_EXHAUST:
        return None
    dv = impulsive_dv(journey.stops[0].place, journey.stops[1].place)
    if dv < np.log(_MOST_LOAD) * ship.exhaust_speed:
        return None
    return (
        f"{no_route(journey)}: it needs about {dv:.3g} km/s, and at an Isp of {ship.isp:g} s that "
        f"is over {_MOST_LOAD:,.0f} times the ship's mass in propellant. Give the Isp in seconds."
    )


def explain(journey: Journey) -> str:
    """Find which of the user's limits is in the way, by planning without it."""
    journey = journey.with_options(remedies=False, rough=True, may_spiral=False).with_goal(
        objective="dv"
    )
    options = journey.options
    start = no_route(journey)
    if reason := _too_weak(journey):
        return reason
    if reason := _unmet_goal(journey):
        return reason
    if (booster := journey.ship.booster) is not None:
        larger = dataclasses.replace(
            booster,
            propellant=20 * (booster.full_mass + journey.mass),
            thrust=100 * booster.thrust,
            max_burn_time=None,
        )
        boost = CASE.of_rows(Request.of(journey).cases).boost[0]
        if legs := _legs(journey._replace(ship=dataclasses.replace(journey.ship, booster=larger))):
            return (
                f"{start} was found with this booster, which gives {boost:.3f} "
                f"km/s: one was with a first burn of {legs[0].record.burns[0].dv:.3f} km/s. Give a "
                "larger booster, or raise max_burns."
            )
    anywhere = journey._replace(ship=dataclasses.replace(journey.ship, needs_sunlight=False))
    if journey.ship.needs_sunlight and _legs(anywhere):
        return (
            f"{start} was found with every burn in sunlight: one was with a burn in the Earth's "
            'shadow. Give longer limits, another date, or steering="free".'
        )
    if {options.max_wait, options.max_flight, options.arrive_by} != {None}:
        for eased in _eased(journey):
            if legs := _legs(eased):
                return f"{start} {_too_slow(journey, legs)}"
    free = journey.with_options(max_wait=None, max_flight=None, arrive_by=None)
    if (most := options.max_burns) is not None:
        legs = _legs(free.with_options(max_burns=None))
        if (count := sum(len(leg.record.burns) for leg in legs)) > most:
            return f"{start} was found in {most} burns: one was in {count}. Raise max_burns."
    floors = f"floors of {options.floors.earth:g} km (Earth) and {options.floors.moon:g} km (Moon)"
    if _legs(free.with_options(floors=SURFACE)) and not _legs(free):
        return f"{start} was found above the {floors}: one was under them. Lower the floors."
    earliest, latest, max_flight, _ = journey.limits()
    times = np.linspace(earliest, earliest + max_flight, 1000)
    for stop in (stop for stop in journey.stops if place_of(stop.place).craft):
        if (lost := np.isnan(stop.states(times)[0][:, 0])).any():
            return (
                f"{start} was found before the craft hits a surface, within "
                f"{span_of(times[lost][0] - earliest)} of the date. "
                "Give an earlier date or more thrust."
            )
    return (
        f"{start} converged in a wait of {span_of(latest - earliest)} and a flight of "
        f"{span_of(max_flight)}, above the {floors}. {_needs(journey)}. Try more thrust, a larger "
        "max_burns and max_flight, or a stop on the way."
    )


def _unmet_goal(journey: Journey) -> str | None:
    """The reason, if there is a route without the user's constraints, keep-out or rest."""
    goal = journey.options.goal
    start = no_route(journey)
    blind = journey.with_options(holds_sight=False)
    if goal.sighted and (legs := _legs(blind)) and (reason := out_of_sight(journey, legs)):
        return reason
    if goal.constraints and (legs := _legs(journey.with_goal(constraints=()))):
        for leg in (leg for leg in legs if leg.candidate is not None):
            if broken := _broken_constraint(leg, goal.constraints):
                return f"{start} was found that keeps {broken}. Ease it, or ease the other limits."
    for name, unit in (("keep_out", "km"), ("min_coast", "s")):
        if (value := getattr(goal, name)) and _legs(journey.with_goal(**{name: 0.0})):
            return (
                f"{start} was found with a {name} of {value:g} {unit}, and one was without. "
                "Lower it, or raise max_burns and max_flight."
            )
    return None


def out_of_sight(journey: Journey, legs: Legs) -> str | None:
    """The reason, if these `legs` break a limit on what the ship sees."""
    replay = Replay(record_of(PlanRecord, journey, legs))
    for k, fault in sight_faults(replay).items():
        return (
            f"{no_route(journey)} was found that keeps constraints[{k}] "
            f"({journey.options.goal.constraints[k]}): in the nearest found, which leaves on "
            f"{when(replay.plan.depart)} for {replay.plan.dv:.3f} km/s, {fault}. Ease it, or "
            "allow more time or more burns."
        )
    return None


def _legs(journey: Journey) -> Legs:
    return travel(journey).legs()


def _broken_constraint(leg: DockedLeg, constraints: tuple[Any, ...]) -> str | None:
    """The constraint that stays furthest off when `leg` is solved with them, and how far."""
    journey = leg.request.journey.with_options(rough=False).with_goal(constraints=constraints)
    request = leg.request.replace(journey=journey)
    start = leg.candidate.replace(binds=np.zeros((1, 2 + len(constraints)), bool))
    for precision in ROUGH, ROUGH._replace(iterations=0):
        ((_, _, solutions),) = fits(request, start, precision)
        if solutions.found.status[0] != Status.NOT_CONVERGED:
            break
    worst = []
    for k, given in enumerate(constraints):
        if isinstance(given, SightLimit):
            continue
        if (name := f"constraints[{k}]") in path_constraints(request):
            slack = worst_points(request.with_goal(constraints=(given,), keep_out=0.0), start)[1]
        else:
            slack = np.zeros(1) if getattr(given, "equality", False) else solutions.slack(name)[0]
        scale = np.ravel(getattr(solutions.problem.legs[0].constraints.get(name), "scale", 1.0))
        worst.append((slack.min(), name + label_of(given), (slack * scale)[slack.argmin()]))
    least, label, value = min(worst, default=(0.0, "", 0.0))
    return f"{label}: it stayed at {value:.4g}, and must reach 0" if least < 0 else None


def _too_weak(journey: Journey) -> str | None:
    """The reason, if the engine could not fly the first leg in the burns that it may have."""
    request = Request.of(journey.with_options(max_wait=None, max_flight=None, arrive_by=None))
    routes = guesses(request.within(thrust=1e12), quick=True).flown_in(request)
    routes = routes[routes.promise <= routes.cost.min(initial=np.inf)]
    burns = min(routes.passes(request.options.steering).sum(axis=1), default=0) - request.coasts_in
    if burns <= max(request.max_burns, 3):
        return None
    more = f"Raise max_burns to {burns:.0f} or more, or try" if burns <= MOST_PASSES else "Try"
    return (
        f"{no_route(journey)} fits in {request.max_burns} burns. {_needs(journey)}, and at least "
        f"{burns:.0f} passes. {more} more thrust."
    )


def _needs(journey: Journey) -> str:
    ship = journey.ship
    cost = estimate(journey.stops[0].place, journey.stops[1].place, ship=ship)
    return (
        f"It needs about {cost.dv:.3g} km/s, which is {span_of(cost.propellant / ship.mass_flow)} "
        f"of thrust at {ship.thrust / 1e3:g} kN"
    )


def _highest(stop: Endpoint, body: str) -> float:
    """The greatest altitude (km) at which a ship can leave or meet `stop`."""
    if stop.body != body or stop.free_size or not (stop.enters or np.isfinite(stop.period)):
        return np.inf
    return stop.radius * (1 + stop.eccentricity) - RADIUS[body]


def _eased(journey: Journey) -> list[Journey]:
    """The journey under ever looser time limits, without repeats."""
    options, date = journey.options, journey.date
    steps = []
    for factor in _EASING ** np.arange(1, 7):
        changes = {}
        for name, least in _LEAST.items():
            if (limit := getattr(options, name)) is not None:
                changes[name] = max(limit, min(factor * max(limit, least), _MOST))
        if options.arrive_by is not None:
            allowed = options.arrive_by - date
            changes["arrive_by"] = date + max(allowed, min(factor * max(allowed, HOUR), 2 * _MOST))
        steps.append(journey.with_options(**changes))
    return list({step.limits()._replace(arrive_by=0.0): step for step in steps}.values())


def _too_slow(journey: Journey, legs: Legs) -> str:
    """How the nearest route that was found breaks the user's limits."""
    options, records = journey.options, [leg.record for leg in legs]
    depart = float(records[0].start.t)
    arrive = records[-1].end
    wait = depart - journey.date
    flight = arrive - depart
    dv = sum(leg.dv for leg in records)
    limits = []
    if options.arrive_by is not None:
        asked = f"arrives by {when(options.arrive_by)}"
        found = f"arrives on {when(arrive)}"
        limits.append(_Limit(arrive > options.arrive_by, asked, found, "move arrive_by later"))
    if options.max_flight is not None:
        asked = f"takes at most {span_of(options.max_flight)}"
        found = f"takes {span_of(flight)}"
        limits.append(_Limit(flight > options.max_flight, asked, found, "raise max_flight"))
    if options.max_wait is not None:
        asked = f"leaves within {span_of(options.max_wait)}"
        found = f"leaves after {span_of(wait)}"
        limits.append(_Limit(wait > options.max_wait, asked, found, "raise max_wait"))
    broken = [limit for limit in limits if limit.broken] or limits
    asked = " and ".join(limit.asked for limit in broken)
    found = " and ".join(limit.found for limit in broken)
    remedy = " and ".join(limit.remedy for limit in broken).capitalize()
    return f"{asked}: the nearest found {found}, for {dv:.2f} km/s. {remedy}."
