"""A plan's problem with some of its numbers changed. Any of the new ones may be traced."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import BODIES, DAY, EARTH_SPHERE, MAX_FLIGHT, RADIUS
from ftjax.core.inputs import arrays_for
from ftjax.core.records import Ship, State
from ftjax.core.types import Flag, Rows, Scalar
from ftjax.flight.propagate import propagate
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.forces.model import Model
from ftjax.places.catalogue import STATIONS
from ftjax.places.ends import Boundary, Coasting, OnPath, on_path
from ftjax.places.entry import AtEntry, Entry
from ftjax.places.free_orbit import OnEllipse, on_ellipse
from ftjax.places.locate import periodic_station, track_of
from ftjax.places.offset import Beside, Offset
from ftjax.places.place import Place
from ftjax.places.slot import GeoSlot
from ftjax.places.station import Orbit, Station, free_elements
from ftjax.places.track import Track
from ftjax.planning.transcribe import KEEP_OUT_MARGIN
from ftjax.plans.records import BindingLimit
from ftjax.sensitivity.reopen import AGAIN
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import InTime, OnTheTank, ShortBurns
from ftjax.targeting.trial import Dynamics
from ftjax.targeting.trial_terms import KeepOut, View

_TRACK_MARGIN = 10 * DAY


def require_like(name: str, place: Place, planned: Place) -> None:
    """Refuse a place that leaves the solver other things to choose than the `planned` one did."""

    def freedom(each: Place) -> Any:
        if isinstance(each, Offset | Entry):
            return f"an {type(each).__name__}"
        free = free_elements(each)
        return f"an Orbit with {', '.join(free)} free" if free else "a fixed place"

    if freedom(place) != freedom(planned):
        raise ValueError(
            f"{name} is {freedom(place)}, and the plan's is {freedom(planned)}. Plan again for it."
        )


def held(place: Place, model: Model, first: float, last: float) -> Place:
    """With a periodic station as its track in `model` near these times, which can be traced."""
    if isinstance(place, Offset) and periodic_station(place.place):
        return Offset(held(place.place, model, first, last), place.rtn)
    if periodic_station(place):
        return track_of(place, model, first - _TRACK_MARGIN, last + _TRACK_MARGIN)
    return place


def end_at(place: Place, planned: Boundary, model: Model, t: Scalar) -> Boundary:
    """The end at `place`, with the unknowns of the `planned` one. It is wanted near `t`."""
    match place, planned:
        case str(), _:
            return end_at(STATIONS[place], planned, model, t)
        case Offset(), Beside():
            gm = model.gm_moon if planned.lunar else model.gm_earth
            return Beside(end_at(place.place, planned.base, model, t), place.rtn, planned.lunar, gm)
        case Entry(), AtEntry():
            return dataclasses.replace(planned, entry=place)
        case Orbit(), OnEllipse():
            return on_ellipse(
                place, model, planned.elements.value, planned.anomaly, planned.relaxed
            )
        case GeoSlot(), _:
            near = planned.path.epoch if isinstance(planned, OnPath) else t
            return on_path(place.orbit(near if abs(near - t) < DAY else t, model).path(model))
        case Station(), _:
            return on_path(place.path(model))
        case Track(), _:
            there = place.state(t, model)
            return Coasting(t, there.r, there.v)
    assert isinstance(place, State)
    flight = propagate(place, t - place.t, model=model, rtol=AGAIN.rtol, solver=CRAFT_SOLVER)
    return Coasting(t, jnp.where(flight.ok, flight.final.r, jnp.nan), flight.final.v)


def with_ship(problem: Problem, ship: Ship, mass: Scalar, reserve: Scalar) -> Problem:
    """For a `ship` that leaves with `mass`, and may not arrive under `reserve`."""
    *others, floors = (each for each in problem.constraints if not isinstance(each, ShortBurns))
    short = [] if ship.max_burn_time is None else [ShortBurns(ship.max_burn_time)]
    problem = problem._replace(constraints=(*others, *short, floors))
    if any(isinstance(each, OnTheTank) for each in others):
        tank = ship.exhaust_speed * arrays_for((mass, reserve)).log(mass / reserve)
        problem, reserve = _with_constraint(problem, OnTheTank, dv=tank), 0.0
    return problem._replace(
        departure=problem.departure._replace(ship=ship, mass=mass, reserve=reserve)
    )


def lowest_of(ends: Iterable[Place], model: Model) -> Rows:
    """The least km over the Earth and the Moon of those `ends` that are orbits or entries."""
    lowest = dict.fromkeys(BODIES, jnp.float64(EARTH_SPHERE))
    for end in ends:
        end = end.place if isinstance(end, Offset) else end
        if isinstance(end, Entry):
            lowest["earth"] = jnp.minimum(lowest["earth"], end.altitude)
        elif isinstance(end, Orbit):
            altitude = end.path(model).lowest - RADIUS[end.body]
            lowest[end.body] = jnp.minimum(lowest[end.body], altitude)
    return jnp.stack(list(lowest.values()))


def with_lowered_floors_moved(problem: Problem, rise: Rows) -> Problem:
    """With the floors that gave way to an end following it, by so many km over each body."""
    gave_way = problem.lowered < np.array([[[problem.floors.earth, problem.floors.moon]]])
    return problem._replace(lowered=problem.lowered + gave_way * rise[None, None])


def with_goal(problem: Problem, burns: int, min_coast: Scalar, keep_out: Scalar) -> Problem:
    """With other seconds between its so many `burns`, and other km to keep from a craft."""
    coasts = min_coast * (np.arange(1, len(problem.burns.lunar)) < burns)
    problem = _with_constraint(problem, InTime, coasts=coasts)
    return _with_constraint(problem, KeepOut, radius=keep_out + KEEP_OUT_MARGIN)


def with_time_limits(
    problem: Problem,
    max_flight: Scalar | None,
    arrive_by: Scalar | None,
    last_dock: float,
    binding: Iterable[BindingLimit],
) -> Problem:
    """With those of the limits that are given. It still docks by the time `last_dock`.

    A deadline replaces the defaults among the plan's `binding` limits, as it does for `plan`.
    """
    (limits,) = (each.limits for each in problem.constraints if isinstance(each, InTime))
    if arrive_by is not None:
        defaults = {limit.name for limit in binding if limit.default}
        # An earlier deadline may have cut the other two short, and they would stay in its way.
        any_wait = "max_wait" in defaults or limits.latest >= limits.arrive_by
        any_flight = "max_flight" in defaults
        any_flight |= limits.max_flight >= limits.arrive_by - limits.earliest
        arrive_by = arrays_for(arrive_by).minimum(arrive_by, last_dock)
        limits = limits._replace(
            latest=np.where(any_wait, np.inf, limits.latest),
            max_flight=np.where(any_flight, MAX_FLIGHT, limits.max_flight),
            arrive_by=arrive_by,
        )
    if max_flight is not None:
        limits = limits._replace(max_flight=max_flight)
    return _with_constraint(problem, InTime, limits=limits)


def in_model(problem: Problem, model: Model, solver: str) -> Problem:
    """With each term that flies the ship for itself doing so in `model`."""

    def moved(node: Any) -> Any:
        if not isinstance(node, View):
            return node
        return View(Dynamics.of(model, solver, AGAIN.rtol), node.frames)

    terms = problem.objective, problem.constraints
    objective, constraints = jax.tree.map(moved, terms, is_leaf=lambda node: isinstance(node, View))
    return problem._replace(objective=objective, constraints=constraints)


def leaving(problem: Problem, earliest: Scalar, pinned: Flag) -> Problem:
    """For a ship that leaves from the time `earliest` on, or just then if `pinned`."""
    in_time, times = problem.constraints[0], problem.burns.times
    assert isinstance(in_time, InTime)
    held, limits = pinned & (np.arange(times.scale.size) == 0), in_time.limits
    problem = problem._replace(
        burns=problem.burns._replace(times=times._replace(scale=np.where(held, 0.0, times.scale))),
        departure=problem.departure._replace(pinned=pinned, t=earliest),
    )
    return _with_constraint(
        problem, InTime, limits=limits._replace(earliest=earliest), pinned=pinned
    )


def _with_constraint(problem: Problem, kind: type, **fields: Any) -> Problem:
    changed = (
        dataclasses.replace(each, **fields) if isinstance(each, kind) else each
        for each in problem.constraints
    )
    return problem._replace(constraints=tuple(changed))
