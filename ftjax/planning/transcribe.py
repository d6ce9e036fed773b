"""The shooting problem that answers a request, starting from a guess."""

import dataclasses
from typing import Any

import jax
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import Limits
from ftjax.core.vectors import norm
from ftjax.flight.arc import Steering
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.floors import floors_along
from ftjax.places.free_orbit import FreeOrbitEndpoint
from ftjax.places.offset import OffsetSite
from ftjax.places.sites import Phase
from ftjax.planning.cutting import FLYBY_TIME, cuts_of, flyby_altitudes
from ftjax.planning.guess import Guess
from ftjax.planning.request import Request
from ftjax.planning.stretches import stretches_for
from ftjax.targeting.problem import Burns, Cuts, Departure, Problem
from ftjax.targeting.terms import (
    AboveFloors,
    ArrivesAfter,
    Constraint,
    EarliestArrival,
    EndsInBounds,
    InTime,
    LeastDv,
    OnTheTank,
    ShortBurns,
)
from ftjax.targeting.transcription import Propagator, Transcription
from ftjax.targeting.trial import Dynamics
from ftjax.targeting.trial_terms import KeepOut, OwnConstraint, OwnFunction, OwnObjective, View

KEEP_OUT_MARGIN = 1e-3  # km

# An arc may take this many steps for each 5,000 s of the flight, which is the quickest revolution,
# and for five more. A trial that needs more is lost in the depths of a body.
_STEPS = {"dopri5": 2000, "dopri8": 150}
_ABOVE_FLOORS, _IN_BOUNDS = AboveFloors(), EndsInBounds()
_LEAST_SCALE = 0.002  # km/s
# On these routes the large burns hardly change. So km/s, and the ends' seconds, have other scales.
_BY_A_FLYBY, _BALLISTIC = (0.5, DAY), (0.2, 2 * DAY)


def transcribe(request: Request, guess: Guess, rtol: float, smoothing: float) -> Problem:
    """The problem that starts from `guess`. `smoothing` is a share of its Δv.

    Its constraints are the times first, then the user's own, and the floors last.
    """
    problem = _least_dv(request, guess, rtol, smoothing)
    goal, (in_time, *others) = request.goal, problem.constraints
    if goal.objective == "dv" and not goal.constraints and not guess.passes_near:
        return problem
    view = View(Dynamics.of(request.origin.model, request.options.solver, rtol), guess.frames)

    def own(name: str, function: Any) -> tuple[OwnFunction, View, np.ndarray]:
        key = name, guess.frames, guess.t.size, jax.tree.structure(problem)
        if key not in (traced := request.options.traced):
            traced[key] = OwnFunction.of(name, function, view, problem)
        return traced[key], view, np.ones(traced[key].values)

    added: list[Constraint] = [
        OwnConstraint(*own(f"constraints[{k}]", each)) for k, each in enumerate(goal.constraints)
    ]
    if guess.passes_near:
        radius, reach = keep_out_radius(request) + KEEP_OUT_MARGIN, 0.02 * request.target.period
        # Spare rows let one compiled term serve several counts of passes.
        before = np.array([*guess.passes_near, *[-1.0] * (-len(guess.passes_near) % 3)])
        scale = 0.25 * problem.cuts.length
        added.append(
            KeepOut(view, np.float64(radius), before, np.float64(min(reach, 600.0)), scale)
        )
    assert isinstance(in_time, InTime)
    if goal.objective != "dv":
        objective = (
            EarliestArrival(in_time.scale)
            if goal.objective == "time"
            else OwnObjective(*own("objective", goal.objective))
        )
        tank = request.ship.exhaust_speed * np.log(request.mass / request.reserve)
        if goal.objective == "time" or request.on_the_tank:
            # With no reserve the ship is never loaded past its tank, so its mass has no kink.
            problem = problem._replace(departure=problem.departure._replace(reserve=0.0))
            added.append(OnTheTank(np.float64(tank), np.float64(0.1 * smoothing * guess.total)))
        problem = problem._replace(objective=objective)
    return _scaled(request, problem._replace(constraints=(in_time, *added, *others)))


def keep_out_radius(request: Request) -> float:
    """km that the ship must keep from its target's craft. The target itself must be outside."""
    if not isinstance(request.target, OffsetSite):
        return 0.0
    return min(request.goal.keep_out, norm(request.target.place.rtn) - 3 * KEEP_OUT_MARGIN)


def _scaled(request: Request, problem: Problem) -> Problem:
    """`problem`, with each of the user's values in units of its gradient."""
    if not request.goal.constraints and not isinstance(problem.objective, OwnObjective):
        return problem
    program = Transcription.of(Propagator(request.world, request.options.solver), problem)
    steepness = norm(program(np.zeros(1, int), np.zeros((1, program.size)))[0, :, 1:])
    steepness = np.where(steepness > 0, steepness, 1.0)
    row, constraints = program.terms.slack.start + len(problem.burns.lunar) + 3, list[Constraint]()
    for each in problem.constraints:
        if isinstance(each, OwnConstraint):
            each = dataclasses.replace(each, scale=steepness[row : row + each.scale.size])
            row += each.scale.size
        constraints.append(each)
    if isinstance(objective := problem.objective, OwnObjective):
        objective = dataclasses.replace(objective, scale=steepness[:1])
    return problem._replace(objective=objective, constraints=tuple(constraints))


def _least_dv(request: Request, guess: Guess, rtol: float, smoothing: float) -> Problem:
    epoch, limits, count = guess.t[0], Limits._make(np.array(request.limits)), guess.t.size
    pinned, total = limits.latest - limits.earliest < 1.0, max(guess.total, _LEAST_SCALE)
    leaves, docks = stretches_for(request, guess, rtol)
    limits = limits._replace(
        earliest=limits.earliest if pinned else np.maximum(limits.earliest, leaves.start),
        latest=np.minimum(limits.latest, leaves.stop),
        arrive_by=np.minimum(limits.arrive_by, docks.stop),
    )
    times, next_pass = guess.t - epoch, np.zeros(count, int)
    flight, speed, slide = max(times[-1], 60.0), total, np.inf
    if guess.aided:
        speed, slide = _BALLISTIC if guess.ballistic else _BY_A_FLYBY
    repeats, timed, sense = guess.passes
    if guess.late is not None and repeats.size:
        times[timed], next_pass[timed] = sense * guess.late[repeats], guess.revolutions[repeats]

    # A large change in a burn's time is a radian of its orbit, unless the phase there is free.
    turning, ends = norm(guess.r) / norm(guess.v), []
    time_scales = np.minimum(turning, 0.25 * flight)
    for k, site, stretch in ((0, request.origin, leaves), (-1, request.target, docks)):
        offset = guess.phase_offsets[k]
        phase = None if np.isnan(offset) else Phase(times[k], offset, turning[k])
        if (phase or site.free_phase or site.passive) and not next_pass[k]:
            time_scales[k] = 0.25 * flight
        ends.append(site.end(stretch.t, guess.choices[k], phase))
    if guess.aided:
        time_scales[[0, -1]] = time_scales[[0, -1]].clip(max=slide)
        time_scales[np.isin(guess.t, guess.flybys[:, 0])] = FLYBY_TIME
    time_scales[0] *= not pinned
    burning = np.arange(count) < guess.burns
    steering = np.where(guess.in_orbit_frame, Steering.ORBIT, Steering.AIMED * guess.local)
    dv = Unknown(guess.dv, np.outer(burning, [0.25 * speed] * 3))

    constraints: list[Constraint] = [
        InTime(limits, pinned, flight, request.goal.min_coast * burning[1:])
    ]
    if docks.start > -np.inf:
        constraints.append(ArrivesAfter(docks.start, flight))
    if request.ship.max_burn_time is not None:
        constraints.append(ShortBurns(request.ship.max_burn_time))
    if any(
        isinstance(site, FreeOrbitEndpoint) and site.free[:3].any()
        for site in (request.origin, request.target)
    ):
        constraints.append(_IN_BOUNDS)
    cuts = cuts_of(request, guess, speed)
    return Problem(
        epoch,
        origin=ends[0],
        target=ends[1],
        burns=Burns(dv, Unknown(times, time_scales), steering, guess.lunar, next_pass),
        cuts=cuts,
        departure=Departure(
            request.ship, float(request.mass), float(request.reserve), pinned, limits.earliest
        ),
        objective=LeastDv(total, smoothing * total),
        constraints=(*constraints, *flyby_altitudes(request, guess), _ABOVE_FLOORS),
        floors=request.options.floors,
        rtol=rtol,
        max_steps=_STEPS[request.options.solver] * (5 + flight / 5000),
        lowered=_lowered_floors(request, guess, cuts),
    )


def _lowered_floors(request: Request, guess: Guess, cuts: Cuts) -> np.ndarray | None:
    """`Problem.lowered`. A coast has the lower floors of the two burns that it joins."""
    if request.floors is request.options.floors:
        return None
    distances = np.where(guess.lunar[:, None] == [False, True], norm(guess.r)[:, None], np.inf)
    at_burns = floors_along(request.options.floors, (request.origin, request.target), distances)
    if at_burns is None:
        return None
    burns = np.arange(guess.t.size)
    backward = (cuts.coast[None] < burns[:, None]).sum(axis=1) % 2
    return np.stack([at_burns, np.minimum(at_burns, at_burns[burns + 1 - 2 * backward])], axis=1)
