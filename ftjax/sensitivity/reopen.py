"""A finished plan as a shooting problem again, with the plan as its guess."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.records import Burn, State
from ftjax.core.status import Status
from ftjax.core.vectors import cross, dot, norm, orbit_axes
from ftjax.flight.chain import PROGRESS
from ftjax.flight.schedule import Propagation, Schedule, log_all
from ftjax.forces.model import DEPTHS, SURFACE
from ftjax.forces.world import World
from ftjax.numerics.packing import row_of, stacked
from ftjax.places.given import AnyPlace, endpoint_of
from ftjax.planning.candidates import RADIAL, Candidates
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.planning.request import CASE, Request
from ftjax.planning.shooting.fit import Precision
from ftjax.planning.shooting.own_terms import path_constraints
from ftjax.planning.shooting.path import worst_points
from ftjax.planning.shooting.transcribe import transcribe
from ftjax.plans.records import Goal, Leg, PlanRecord
from ftjax.replay.legs import Replay
from ftjax.targeting.problem import Problem
from ftjax.targeting.trial import TABLE, Frames

AGAIN = Precision(rtol=1e-12, miss=3e-6, residual=2e-10, gain=1e-10, smoothing=1e-6, iterations=40)

_AT_ONCE = 0.01  # seconds from a cut-off
_WATCHED = 0.2  # of a limit, or else of a km: a margin under which a dip might come to bind


class Reopened(NamedTuple):
    """Some legs of a plan as one `request`, the `candidate` that they are, and its `problem`."""

    request: Request
    candidate: Candidates
    problem: Problem


def require_route(plan: PlanRecord) -> None:
    """Refuse what is not a plan with a route that the planner found."""
    if not isinstance(plan, PlanRecord):
        raise ValueError(f"plan is {plan!r}. Give a Plan, from ftjax.plan or ftjax.load_plan.")
    if not plan.ok:
        raise ValueError(f"plan is not ok, so it has no optimum. {plan.reason}")
    if plan.goal.objective is None:
        raise ValueError(
            "plan was made from burns, so it has no optimum. Give one from ftjax.plan."
        )


def require_one(name: str, record: Any, kind: type) -> None:
    """Refuse what is not one `kind` of record, whose numbers may be traced."""
    if not isinstance(record, kind):
        raise ValueError(f"{name} is {record!r}. Give an ftjax.{kind.__name__}.")
    shapes = {np.shape(leaf) for leaf in jax.tree.leaves(record)} - {()}
    if shapes != ({(3,)} if kind is State else set()):
        raise ValueError(f"{name} holds arrays of shape {max(shapes)}. Give one, or use vmap.")


def frames_of(leg: Leg) -> Frames:
    """Each burn's frame and body."""
    return tuple((burn.frame if burn.times is None else TABLE, burn.body) for burn in leg.burns)


def places_of(plan: PlanRecord) -> list[AnyPlace]:
    """From the origin to the target. What was chosen at a stop stays chosen: two legs share it."""
    stops = [leg.target for leg in plan.legs[:-1]]
    return [plan.legs[0].open_ends[0], *stops, plan.legs[-1].open_ends[1]]


def request_of(plan: PlanRecord, k: int, goal: Goal) -> Request:
    """What was asked of leg `k`, with this `goal`."""
    world = World.of(plan.model)
    leg = plan.legs[k]
    ends = tuple(
        endpoint_of(place, plan.model, world, float(leg.start.t))
        for place in places_of(plan)[k : k + 2]
    )
    options = Options(None, None, None, None, "inertial", plan.floors, plan.solver, goal)
    journey = Journey(
        ends,
        (0.0, 0.0),
        (leg.flyby,),
        float(leg.limits.earliest),
        plan.ship_on(leg),
        leg.start.mass,
        options,
    )
    return Request.of(journey).within(**leg.limits._asdict()).replace(on_the_tank=plan.enough)


def reopen(plan: PlanRecord, legs: Sequence[int], goal: Goal) -> Reopened:
    """Those `legs`, which have burns, as one problem with this `goal`."""
    requests = [request_of(plan, k, goal) for k in legs]
    candidates = [_candidate(request, plan, k) for request, k in zip(requests, legs, strict=True)]
    for j, (k, following) in enumerate(itertools.pairwise(legs)):
        dwell = sum(max(leg.stay, goal.min_coast) for leg in plan.legs[k:following])
        requests[j] = requests[j].replace(
            dwell=dwell, unload=sum(leg.unload for leg in plan.legs[k:following])
        )
    shared = plan.max_flight if len(plan.legs) > 1 else None
    request = Request.chained(requests).replace(total_flight=shared or np.inf)
    candidate = Candidates.chained(candidates)
    return Reopened(
        request, candidate, row_of(transcribe(request, candidate, AGAIN.rtol, AGAIN.smoothing), 0)
    )


def _candidate(request: Request, plan: PlanRecord, k: int) -> Candidates:
    leg = plan.legs[k]
    start = leg.start
    # An arrival with no burn is a burn of no length.
    coasts_in = (
        bool(leg.end > leg.burns[-1].t0 + leg.burns[-1].dt + _AT_ONCE) or len(leg.burns) == 1
    )
    arrival = Burn(leg.end, 0.0, [1.0, 0.0, 0.0], body=request.target.body or "earth")
    schedule = Schedule.of([*leg.burns, *[arrival] * coasts_in], request.ship)
    flight = Propagation(
        start.t,
        start.r,
        start.v,
        start.mass,
        leg.end - start.t,
        schedule,
        request.ship,
        DEPTHS if leg.grounded else SURFACE,
        AGAIN.rtol,
    )
    count = schedule.t0.size
    flown = PROGRESS.of_rows(
        log_all(plan.solver, request.world, stacked([flight]))[0, [*range(0, 2 * count - 2, 2), -1]]
    )
    if (status := Status(flown.status[-1])) != Status.OK:
        raise ValueError(f"plan does not fly. {status.message} Plan it again.")

    sizes = np.array([burn.dv for burn in leg.burns] + [0.0] * coasts_in)
    turning, lunar, direction = schedule.frame > 0, schedule.lunar, schedule.direction
    swing = np.zeros_like(direction)
    if schedule.swing is not None:
        swing = schedule.swing * schedule.dt[:, None]
        length = norm(direction + 0.5 * swing)[:, None]
        direction, swing = (direction + 0.5 * swing) / length, swing / length
    centroid = schedule.t0 + CASE.of_rows(request.cases).burn_times(sizes[None])[1][0]
    # The solver enters the last burn from its end.
    entry = np.append(schedule.t0[:-1], leg.end)
    r, v = np.array([flown.r, flown.v]) - lunar[:, None] * np.array(request.origin.moon(entry))
    momentum = norm(cross(r, v))
    aimed = (
        ~turning
        & ~swing.any(axis=1)
        & (momentum > RADIAL * norm(r) * norm(v))
        & np.isin(np.arange(count), (0, count - 1 + coasts_in))
    )
    prograde, radial, normal = dot(orbit_axes(r, v), direction[:, None]).T
    in_plane = (prograde + 1j * radial) * np.exp(1j * momentum / dot(r, r) * (centroid - entry))
    dv = sizes[:, None] * np.where(
        aimed[:, None], np.stack([in_plane.real, in_plane.imag, normal], 1), direction
    )
    columns = {
        "aimed": aimed | turning,
        "turning": turning,
        "lunar": lunar,
        "coasts_in": coasts_in,
        "ballistic": leg.route == "ballistic",
        "ignition": schedule.t0,
        "duration": schedule.dt,
        "direction": direction,
        "swing": swing,
        "mass": np.full(count, start.mass),
        "floors": np.zeros(2),
        "flyby": _flyby(plan, k, centroid),
        "origin_choice": request.origin.choice_of(leg.origin, r[0], v[0]),
        "target_choice": request.target.choice_of(leg.target, r[-1], v[-1]),
    }
    candidate = Candidates.guessed(
        request, request.rows, request.cases, *stacked([(centroid, dv, r, v)]), **stacked([columns])
    )
    if not path_constraints(request):
        return candidate
    before, margins = worst_points(request, candidate)
    unit = request.goal.keep_out or (
        1.0 if request.goal.max_eclipse == np.inf else request.goal.max_eclipse
    )
    near = (margins < _WATCHED * unit) & (before > 1.0)
    return candidate.replace(watched=np.append(before[near], np.nan)[None])


def _flyby(plan: PlanRecord, k: int, centroids: np.ndarray) -> np.ndarray:
    """As `Routes` has it. A powered one is at its burn's centroid."""
    leg = plan.legs[k]
    if leg.flyby_time is None:
        return np.full(7, np.nan)
    flown = Replay(plan).legs[k]
    at = flown.states(np.array([leg.flyby_time]))
    tied = [t for t, burn in zip(centroids, leg.burns, strict=False) if burn.t0 == leg.flyby_time]
    return np.r_[tied or at.t, np.subtract((at.r, at.v), flown.endpoint.moon(at.t)).ravel()]
