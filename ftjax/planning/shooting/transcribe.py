"""The shooting problems that answer a request, starting from candidates of one shape."""

from typing import Any

import numpy as np

from ftjax.core.constants import DAY, G0
from ftjax.core.vectors import cross, norm, unit
from ftjax.flight.arc import Steering
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.numerics.packing import stacked
from ftjax.places.endpoint import Endpoint, RelaxedPhase
from ftjax.places.floors import floors_along, ground_floor
from ftjax.places.tracks.coasting import INSIDE
from ftjax.planning.candidates import Candidates
from ftjax.planning.request import Request
from ftjax.planning.shooting.cuts import FLYBY_TIME, cuts_of, flyby_altitudes
from ftjax.planning.shooting.own_terms import with_own_terms
from ftjax.targeting.problem import Burns, Departure, LegProblem, Problem
from ftjax.targeting.terms import (
    AboveFloors,
    ArrivesAfter,
    Constraint,
    EndsAtCutOff,
    EndsInBounds,
    InTime,
    LeastDv,
    LeastOwnDv,
    OnTheTank,
    SharedTime,
    engine_terms,
)

# An arc may take this many steps for each 5,000 s of the flight, which is the quickest revolution,
# and for five more. A trial that needs more is lost in the depths of a body.
_STEPS = {"dopri5": 2000, "dopri8": 150}
_LEAST_SCALE = 0.002  # km/s
_POWERED = 1000.0  # seconds: a large change in the time of a landing or a lift-off
_EXACT = 1e-9  # an rtol, under which a solve may not cross the least jump of a track
# On these routes the large burns hardly change. So km/s, and the ends' seconds, have other scales.
_BY_A_FLYBY, _BALLISTIC = (0.5, DAY), (0.2, 2 * DAY)


def shapes_of(request: Request, candidates: Candidates) -> np.ndarray:
    """A row of keys for each candidate. Those with the same keys can be transcribed together."""
    keys = []
    for leg in candidates.legs:
        watched = -(-np.isfinite(leg.watched).sum(axis=1) // 3)
        keys += [leg.count, np.isnan(leg.flyby[:, 0]), np.isnan(leg.phase_offsets), watched]
        if request.goal.constraints or request.goal.objective != "dv" or watched.any():
            keys += [leg.coasts_in, leg.turning, leg.lunar]  # which a user's trial is made for
    keys += [
        leg.coasts_in
        for own, leg in zip(request.legs, candidates.legs, strict=True)
        if own.ends_firing
    ]
    return np.column_stack(keys)


def transcribe(request: Request, candidates: Candidates, rtol: float, smoothing: float) -> Problem:
    """The problems that start from trimmed `candidates`. `smoothing` is a share of their Δv."""
    tables, cases, epoch = candidates.legs, candidates.cases, candidates.t[:, 0]
    pinned = (cases.latest - cases.earliest < 1.0) & (not request.origin.launches)
    legs = [
        _leg(own, table, epoch, pinned if table is candidates else None, rtol)
        for own, table in zip(request.legs, tables, strict=True)
    ]
    total = np.maximum(sum(table.sizes.sum(axis=1) for table in tables), _LEAST_SCALE)
    flight = (tables[-1].t[:, -1] - epoch).clip(60.0)
    constraints: dict[str, Constraint] = {}
    if request.next:
        dwells = np.array([[own.dwell for own in request.legs[:-1]]])
        departures = np.cumsum([[table.t.shape[1] for table in tables[:-1]]], axis=1)
        constraints["stops"] = SharedTime(
            dwells, departures, np.array([request.total_flight]), flight
        )
    reserve = cases.reserve
    if request.goal.objective == "time" or (request.on_the_tank and request.goal.objective != "dv"):
        # With no reserve the ship is never loaded past its tank, so its mass has no kink.
        tank = G0 * cases.isp * np.log(cases.mass / reserve)
        reserve = 0 * reserve
        constraints["tank"] = OnTheTank(
            tank, 0.1 * smoothing * total, np.hstack([1.0 * table.own for table in tables])
        )
    ship = cases.ship(request.journey.ship)
    problem = Problem(
        epoch=epoch,
        legs=tuple(legs),
        departure=Departure(ship, cases.mass, reserve, pinned, cases.earliest),
        objective=(LeastDv if ship.booster is None else LeastOwnDv)(total, smoothing * total),
        constraints=constraints,
        floors=stacked([request.options.floors]),
        rtol=np.array([rtol]),
        max_steps=_STEPS[request.options.solver] * (5 + flight / 5000),
    )
    return with_own_terms(request, candidates, problem, flight)


def repeated_passes(candidates: Candidates) -> tuple[Any, Any, np.ndarray]:
    """The indices of the burns that repeat the one before, and of which of each pair the solver
    flies second. And −1 for a pair that it flies backward, or else 1."""
    rows, repeats = np.isfinite(candidates.late).nonzero()
    sense = np.sign(candidates.forward[rows] - repeats)
    rows, repeats, sense = rows[sense != 0], repeats[sense != 0], sense[sense != 0]
    return (rows, repeats), (rows, repeats - (sense < 0)), sense


def coast_spans(
    request: Request, candidates: Candidates, rtol: float
) -> list[tuple[Any, Any, Any]]:
    """For each end, the time to take its state at, and the start and the stop of where it holds."""
    found = [(candidates.t[:, k], -np.inf, np.inf) for k in (0, -1)]
    for k, end in ((0, request.origin), (-1, request.target)):
        if not (spans := end.coast_spans(rtol < _EXACT)).size:
            continue
        cases = candidates.cases
        durations, delays = cases.burn_times(candidates.sizes)
        t = candidates.t[:, k] - delays[:, k]
        t = (
            np.minimum(t + durations[:, k], cases.arrive_by - INSIDE)
            if k
            else t.clip(cases.earliest, cases.latest)
        )
        start, stop = spans[
            np.maximum(spans[:, 0] - t[:, None], t[:, None] - spans[:, 1]).argmin(axis=1)
        ].T
        # While the phase is relaxed, the times are not yet the true ones.
        bounds = (start, stop) if np.isnan(candidates.phase_offsets[0, k]) else (-np.inf, np.inf)
        found[k] = t.clip(start, stop - INSIDE), *bounds
    return found


def _leg(
    request: Request, candidates: Candidates, epoch: np.ndarray, pinned: Any, rtol: float
) -> LegProblem:
    """A leg that follows another is not `pinned`, and has None for that."""
    t, cases, firing = candidates.t, candidates.cases, candidates.firing
    flight = (t[:, -1] - t[:, 0]).clip(60.0)
    speed = candidates.sizes.sum(axis=1).clip(_LEAST_SCALE)
    times = t - epoch[:, None]
    next_pass = np.zeros(t.shape, int)
    repeats, timed, sense = repeated_passes(candidates)
    times[timed], next_pass[timed] = sense * candidates.late[repeats], candidates.laps[repeats]
    (t_origin, leaves_from, leaves_by), (t_target, docks_from, docks_by) = coast_spans(
        request, candidates, rtol
    )

    # A large change in a burn's time is a radian of its orbit, unless the phase there is free.
    radian = norm(candidates.r) / norm(candidates.v)
    radian[candidates.steered] = _POWERED
    time_scales = np.minimum(
        radian, np.maximum(0.25 * flight[:, None], radian * candidates.steered)
    )

    def boundary(k: int, end: Endpoint, near: np.ndarray, choices: np.ndarray) -> Any:
        offsets = candidates.phase_offsets[:, k]
        phases = None if np.isnan(offsets[0]) else RelaxedPhase(times[:, k], offsets, radian[:, k])
        # A site's burn is free to slide if the next is timed from it.
        slides = bool(phases or end.free_phase or end.terminal) | (
            end.grounded & next_pass[:, 1 + 3 * k].astype(bool)
        )
        slides &= next_pass[:, k] == 0
        time_scales[:, k] = np.where(
            slides,
            np.maximum(0.25 * flight, radian[:, k] * candidates.steered[:, k]),
            time_scales[:, k],
        )
        return end.boundaries(near, choices, phases)

    origin = (
        None
        if request.shares_origin
        else boundary(0, request.origin, t_origin, candidates.origin_choice)
    )
    target = boundary(-1, request.target, t_target, candidates.target_choice)
    if (assisted := candidates.assisted).any():
        scales = np.where(candidates.ballistic[:, None], _BALLISTIC, _BY_A_FLYBY)
        speed, slide = np.where(assisted, scales.T, [speed, speed + np.inf])
        time_scales[:, [0, -1]] = np.minimum(time_scales[:, [0, -1]], slide[:, None])
        time_scales[t == candidates.flyby[:, :1]] = FLYBY_TIME
    earliest = cases.earliest
    if pinned is None:
        pinned = np.zeros(1, bool)
        earliest = earliest - np.inf
    time_scales[:, 0] *= ~pinned
    dv = Unknown(candidates.dv, (0.25 * speed[:, None] * firing)[..., None].repeat(3, axis=2))
    steering = np.where(candidates.turning, Steering.ORBIT, Steering.AIMED * candidates.aimed)
    burns = Burns(dv, Unknown(times, time_scales), steering, candidates.lunar, next_pass)
    if request.grounded:
        burns = _with_swings(burns, candidates)

    limits = cases.limits._replace(
        earliest=np.where(pinned, earliest, np.maximum(earliest, leaves_from)),
        latest=np.minimum(cases.latest, leaves_by),
        # A limit that the deadline implies would bind with it, and the solver could stall there.
        max_flight=np.where(
            cases.earliest + cases.max_flight < cases.arrive_by - 1e-3, cases.max_flight, np.inf
        ),
        arrive_by=np.minimum(cases.arrive_by, docks_by),
    )
    rests = cases.min_coast[:, None] * (firing[:, 1:] & candidates.own[:, :-1])
    # A launch holds its own lift-off to the limits.
    timed = InTime(limits, pinned | request.origin.launches, flight, rests)
    constraints = {"limits": timed, "floors": AboveFloors()}
    if np.ndim(docks_from):
        constraints["track"] = ArrivesAfter(docks_from, flight)
    constraints |= engine_terms(cases.ship(request.journey.ship), t.shape[1])
    if request.origin.bounded or request.target.bounded:
        constraints["ends"] = EndsInBounds()
    cuts = cuts_of(request, candidates, epoch, speed)
    if request.ends_firing and candidates.coasts_in[0]:
        constraints["cut_off"] = EndsAtCutOff(time_scales[:, -1])
    if cuts.nodes and request.flyby:
        constraints["flyby"] = flyby_altitudes(request, request.flyby.altitude, candidates)
    lowered = _lowered_floors(request, candidates, cuts.coast)
    unload = np.array([request.unload]) if request.unload and request.next else None
    return LegProblem(origin, target, burns, cuts, constraints, lowered, unload)


def _with_swings(burns: Burns, candidates: Candidates) -> Burns:
    along = unit(candidates.swing)
    values = norm(candidates.swing)[..., None] * [1.0, 0.0]
    scales = candidates.steered[..., None] * np.ones(2)
    axes = np.stack([along, cross(unit(candidates.dv), along)], 2)
    return burns._replace(swing=Unknown(values, scales), swing_axes=axes)


def _lowered_floors(
    request: Request, candidates: Candidates, cut_coasts: np.ndarray
) -> np.ndarray | None:
    """`LegProblem.lowered`. A coast has the lower floors of the two burns that it joins."""
    if request.floors is request.options.floors and not request.grounded:
        return None
    distances = np.where(
        candidates.lunar[..., None] == [False, True], norm(candidates.r)[..., None], np.inf
    )
    at_burns = floors_along(request.options.floors, (request.origin, request.target), distances)
    burns = np.arange(candidates.t.shape[1])
    backward = (cut_coasts[:, None] < burns[:, None]).sum(axis=2) % 2
    at_next = at_burns[np.arange(len(candidates))[:, None], burns + 1 - 2 * backward]
    lowered = np.stack([at_burns, np.minimum(at_burns, at_next)], axis=2)
    if request.grounded:
        ground = ground_floor(request.target if request.target.grounded else request.origin)
        lowered[..., 0, 1][candidates.steered] = ground
        lowered[candidates.coasts_in & request.target.grounded, -2:, :, 1] = ground
    return lowered
