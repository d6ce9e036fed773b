"""Flying a solved leg open loop before it is believed, and the record of one that docks."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import BODIES, DAY, DOCK_DISTANCE, DOCK_SPEED
from ftjax.core.records import Burn, State
from ftjax.core.status import Status
from ftjax.core.table import Table, rows_alike
from ftjax.core.vectors import dot, norm, unit
from ftjax.ephemeris.sources import load_table
from ftjax.flight.chain import PROGRESS
from ftjax.flight.nodes import NodeFlight, fly_through_nodes, too_large
from ftjax.flight.schedule import Propagation, Schedule, fly_all, log_all
from ftjax.flight.sunlight import thrust_in_shadow
from ftjax.forces.model import DEPTHS, SURFACE, Floors
from ftjax.numerics.packing import row_of
from ftjax.places.endpoint import Endpoint
from ftjax.planning.candidates import Candidates
from ftjax.planning.journey import can_fly_by
from ftjax.planning.request import Request
from ftjax.planning.shooting.cuts import match_points
from ftjax.planning.shooting.own_terms import view_margins
from ftjax.plans.records import SETTINGS, Leg, PlannedBurn, PlanRecord
from ftjax.plans.sight import InView
from ftjax.replay.burn_frame import axes_about, nearer_the_moon
from ftjax.replay.legs import FlownLeg
from ftjax.runtime.devices import on_host
from ftjax.targeting.trial import TABLE, swung

# Another integrator must agree. So a plan docks well inside the limits, and a long one also docks,
# within twice this, after a nudge of the size by which two codes' velocities of the Moon differ.
ALLOWED = 0.1 * np.array([DOCK_DISTANCE, DOCK_SPEED])
NUDGE = np.array([4e-10, -3e-10, 2e-10])  # km/s

_LONG = 2 * DAY
_BETWEEN_NODES = 8 * DAY
_LOOKS = np.linspace(0.0, 1.0, 13)  # shares of a burn and its margins, at which it must be seen
_THERE = 0.01, 1e-5  # km and km/s: a ship this near needs no burn


class DockedLeg(NamedTuple):
    """The `record` of a leg between these `ends`, which docked `miss` km away, `closing` at km/s.

    One of separate burns has its `candidate`, and the ship's states at its `ignitions`. A
    `staging` leg ends at a stop that the planner added.
    """

    request: Request
    ends: tuple[Endpoint, Endpoint]
    record: Leg
    miss: float
    closing: float
    candidate: Any = None
    ignitions: Any = None
    staging: bool = False


class OpenLoop(Table):
    """Whether each candidate `docks` at the time `end`, its `gaps` there (km and km/s), its r and v
    at its `ignitions`, and any `nodes` that it was flown through."""

    docks: np.ndarray
    end: np.ndarray
    gaps: np.ndarray
    ignitions: np.ndarray
    nodes: np.ndarray


def flown(request: Request, candidates: Candidates) -> OpenLoop:
    """One leg of solved candidates, flown from the origin against the floors.

    A flight by the Moon or the Sun that is too sensitive for that is flown through nodes.
    """
    return candidates.by_groups(
        rows_alike(candidates.count[:, None]), lambda alike: _flown(request, alike.trimmed())
    )


def _flown(request: Request, candidates: Candidates) -> OpenLoop:
    flights = propagations_of(request, candidates)
    count = len(candidates)
    end = _dock_times(candidates)
    rows = np.r_[:count, np.flatnonzero(flights.duration > _LONG)]
    nudged = (np.arange(rows.size) >= count)[:, None]
    both = row_of(flights, rows)
    logs = log_all(request.options.solver, request.world, both._replace(v=both.v + NUDGE * nudged))
    last = PROGRESS.of_rows(logs[:, -1])
    if request.target.open:
        targets = map(request.target.chosen, candidates.target_choice[rows])
        gaps = np.array(
            [
                own.gap(*state)
                for own, *state in zip(targets, end[rows], last.r, last.v, strict=True)
            ]
        )
    else:
        gaps = request.target.gap(end[rows], last.r, last.v)
    docks = (last.status == Status.OK) & (gaps < ALLOWED * (1 + nudged)).all(axis=1)
    docks[rows[count:]] &= docks[count:]
    ignitions = logs[:count, :-1:2, PROGRESS.at.r.start : PROGRESS.at.v.stop]
    found = OpenLoop(docks[:count], end, gaps[:count], ignitions, np.full(count, None))
    for k in np.flatnonzero(~found.docks & candidates.assisted):
        _through_nodes(request, candidates[k : k + 1], row_of(flights, k), found[k : k + 1])
    for k in np.flatnonzero(found.docks & request.journey.ship.needs_sunlight):
        found.docks[k] = not burns_in_shadow(request, row_of(flights, k), found.nodes[k] or ())
    if request.options.holds_sight:
        for view in request.goal.views:
            found.docks[:] &= _in_view(request, candidates, flights, found, view)
    return found


def _in_view(
    request: Request, candidates: Candidates, flights: Propagation, found: OpenLoop, view: InView
) -> np.ndarray:
    """Whether a site sees each burn of each candidate, as it was `found` to fly."""
    before, after = view_margins(request, candidates, view)[..., None]
    seconds = (before + candidates.duration[..., None] + after) * _LOOKS - before
    rows, burns, _ = np.indices(seconds.shape).reshape(3, -1)
    r, v = np.hsplit(found.ignitions[rows, burns], 2)
    t = candidates.ignition[rows, burns]
    looks = row_of(flights, rows)._replace(
        t=t, r=r, v=v, mass=candidates.mass[rows, burns], duration=seconds.ravel(), floors=DEPTHS
    )
    r = fly_all(request.options.solver, request.world, looks).r
    t = t + seconds.ravel()
    margins = view.network.margins(t, r, request.origin.moon(t)[0], request.origin.model.moon)
    seen = (margins.reshape(*seconds.shape, -1) >= 0).all(axis=2).any(axis=2)
    return (seen | ~candidates.firing).all(axis=1)


def as_flown(request: Request, candidate: Candidates) -> FlownLeg:
    """One candidate's leg, flown from its origin whether or not it docks."""
    candidate = candidate.replace(next=None).trimmed()
    flight = row_of(propagations_of(request, candidate), 0)
    fired: Any = tuple(_burn(candidate, k) for k in range(candidate.burns[0]))
    start = State(flight.t, flight.r, flight.v, flight.mass)
    leg = Leg(start, start, start, flight.t + flight.duration, fired, request.limits)
    ship = dataclasses.replace(flight.ship, needs_sunlight=False)
    setting = request.origin.model, ship, DEPTHS, flight.t, (leg,), np.nan, np.nan
    plan = PlanRecord(True, None, start, start, *setting, {"solver": request.options.solver})
    return FlownLeg(
        plan, leg, request.target.chosen(candidate.target_choice[0]), flight.mass, DEPTHS
    )


def _burn(candidate: Candidates, k: int) -> Burn:
    dt, direction, times = candidate.duration[0, k], candidate.direction[0, k], None
    frame, body = candidate.frames[k]
    if frame == TABLE:
        frame, (direction, times) = "inertial", swung(dt, direction, candidate.swing[0, k])
    return Burn(candidate.ignition[0, k], dt, direction, frame, body, times)


def propagations_of(request: Request, candidates: Candidates) -> Propagation:
    """The flights of trimmed candidates. An arrival with no burn is a burn of no length."""
    t = candidates.ignition[:, 0]
    end = _dock_times(candidates)
    if request.origin.open:
        origins = map(request.origin.chosen, candidates.origin_choice)
        r, v = np.stack([own.state(time) for own, time in zip(origins, t, strict=True)], axis=1)
    else:
        r, v = request.origin.exact_states(t)
    burns = Schedule(
        candidates.ignition,
        candidates.duration,
        candidates.direction,
        1 * candidates.turning,
        candidates.lunar,
    )
    if request.grounded:
        first = candidates.direction - 0.5 * candidates.swing
        seconds = (norm(first) * candidates.duration + 1e-300)[..., None]
        burns = burns._replace(direction=unit(first), swing=candidates.swing / seconds)
    ship = candidates.cases.ship(request.journey.ship)
    if ship.booster is not None:
        burns = burns._replace(
            boosted=np.where(candidates.cases.boosted(burns.t0.shape[1]), 0.0, -1.0)
        )
    floors = Floors(*candidates.floors.T)
    flights = Propagation(
        t, r, v, candidates.mass[:, 0], end - t, burns, ship, floors, np.array([SETTINGS["rtol"]])
    )
    return flights._replace(max_steps=np.array([flights.max_steps]))


def _dock_times(candidates: Candidates) -> np.ndarray:
    """Rounded up, so that the last burn is never cut short."""
    return np.nextafter(candidates.ignition[:, -1] + candidates.duration[:, -1], np.inf)


def _through_nodes(
    request: Request, candidate: Candidates, flight: Propagation, found: OpenLoop
) -> None:
    """Fly one candidate through nodes, and write the outcome into its row of `found`.

    Their states are flown from the origin up to the last match point, and from there on backward
    from the target, as the solver flew them.
    """
    solver, world, burns, end = request.options.solver, request.world, flight.schedule, found.end[0]
    target = request.target.chosen(candidate.target_choice[0])
    matched = match_points(request, candidate)[0][0, -1]
    even = np.linspace(flight.t, end, 2 + int(flight.duration / _BETWEEN_NODES))[1:-1]
    t = np.sort(np.append(even[np.abs(even - matched) > DAY], matched))
    t = t[~((t[:, None] >= burns.t0) & (t[:, None] <= burns.t0 + burns.dt)).any(axis=1)]
    there = np.split(candidate.target_choice[0], 2) if target.terminal else target.state(end)
    first = (flight.t, flight.r, flight.v, flight.mass)
    last = (end, *there, flight.mass - flight.ship.mass_flow * burns.own.sum())
    start, r, v, mass = (
        np.array(pair)[1 * (t >= matched)] for pair in zip(first, last, strict=True)
    )
    with on_host():
        to_nodes = fly_all(
            solver,
            world,
            flight._replace(t=start, r=r, v=v, mass=mass, duration=t - start, floors=SURFACE),
        )
        nodes = tuple(State(t, to_nodes.r, to_nodes.v))
        through = fly_through_nodes(solver, world, flight, nodes)
        gaps = target.gap(end, through.end.r, through.end.v)
        if (
            through.end.status != Status.OK
            or too_large(10 * through.jumps)
            or not (gaps < ALLOWED).all()
        ):
            return
        k = np.searchsorted(through.starts[0], burns.t0, side="right") - 1
        start, r, v, mass = (field[k] for field in through.starts)
        lit = fly_all(
            solver, world, flight._replace(t=start, r=r, v=v, mass=mass, duration=burns.t0 - start)
        )
    found.docks[0], found.gaps[0], found.nodes[0] = True, gaps, nodes
    found.ignitions[0] = np.hstack([lit.r, lit.v])


def burns_in_shadow(
    request: Request,
    flight: Propagation,
    nodes: Sequence[State] = (),
    through: NodeFlight | None = None,
) -> bool:
    """Whether an engine that needs sunlight runs without it. It may be flown `through` already."""
    if not flight.ship.needs_sunlight:
        return False
    solver = request.options.solver
    sun = load_table(request.origin.model.ephemeris, "sun")
    with on_host():
        through = through or fly_through_nodes(solver, request.world, flight, nodes)
        return thrust_in_shadow(solver, request.world, sun, flight, through) is not None


def docked_leg(request: Request, candidate: Candidates, found: OpenLoop) -> DockedLeg:
    """The record of one candidate, which was `found` to dock."""
    request = request.for_case(candidate.case[0])
    candidate = candidate.replace(next=None).trimmed()
    ends = (
        request.origin.chosen(candidate.origin_choice[0]),
        request.target.chosen(candidate.target_choice[0]),
    )
    t0 = candidate.ignition[0]
    direction = unit(candidate.direction[0] - 0.5 * candidate.swing[0])
    turning = candidate.turning[0]
    r, v = np.hsplit(found.ignitions[0, : t0.size], 2)
    lunar = np.where(turning, candidate.lunar[0], nearer_the_moon(request.origin, t0, r))
    local = np.where(
        turning[:, None],
        direction,
        dot(axes_about(request.origin, lunar, t0, r, v), direction[:, None]),
    )
    mass, used = candidate.mass[0], (candidate.duration * candidate.own)[0] * request.ship.mass_flow
    burns = tuple(
        PlannedBurn(
            **vars(_burn(candidate, k)) | {"body": BODIES[int(lunar[k])]},
            local=local[k],
            dv=candidate.sizes[0, k],
            propellant=used[k],
            mass=mass[k],
        )
        for k in range(candidate.burns[0])
    )
    floors = Floors(*candidate.floors[0])
    record = Leg(
        ends[0].place,
        ends[1].place,
        State(t0[0], *ends[0].state(t0[0]), mass[0]),
        float(found.end[0]),
        burns,
        request.limits,
        asked=asked_of(request),
        nodes=found.nodes[0] or (),
        flyby=request.flyby,
        lowered_floors=None if floors == request.options.floors else floors,
        **_route(request, candidate),
    )
    miss, closing = found.gaps[0].tolist()
    return DockedLeg(request, ends, record, miss, closing, candidate, (r, v))


def _route(request: Request, candidate: Candidates) -> dict[str, Any]:
    ballistic, t = candidate.ballistic[0], candidate.flyby[0, 0]
    # The perilune of a capture is a node like a flyby's, but the ship stays at the Moon.
    if np.isnan(t) or not (ballistic or can_fly_by(request.origin, request.target)):
        return {"route": "ballistic" if ballistic else "direct"}
    free = request.target.enters and request.origin.body == "earth" and candidate.burns[0] == 1
    route = "free return" if free else "unpowered flyby"
    if (at_it := candidate.t == t).any():
        route, t = "powered flyby", candidate.ignition[at_it][0]
    return {"route": "ballistic" if ballistic else route, "flyby_time": float(t)}


def asked_of(request: Request) -> tuple[Any, Any]:
    """For a `Leg`: the places that left the planner a choice."""
    origin, target = (
        end.place if end.open and not end.terminal else None
        for end in (request.origin, request.target)
    )
    return None if request.shares_origin else origin, target


def already_there(request: Request) -> DockedLeg | None:
    """The leg with no burns, if the origin is at the target."""
    origin, target, t = request.origin, request.target, request.limits.earliest
    if request.flyby or target.terminal or origin.launches or request.grounded:
        return None
    if origin.open or target.open:
        if origin.body != target.body:
            return None
        target = _matched(target, origin, t)
        origin = _matched(origin, target, t)
    elif origin.body == target.body and abs(origin.radius - target.radius) > 1e-3 * origin.radius:
        return None
    if not ((gaps := target.gap(t, *origin.state(t))) < _THERE).all():
        return None
    start = State(t, *origin.state(t), request.mass)
    record = Leg(origin.place, target.place, start, t, (), request.limits, asked=asked_of(request))
    return DockedLeg(request, (origin, target), record, *gaps.tolist())


def _matched(end: Endpoint, other: Endpoint, t: float) -> Endpoint:
    try:
        return end.settled(t, like=other)
    except ValueError:  # that is no orbit
        return end.settled(t)
