"""A finished plan's leg as a shooting problem again, with the plan as its guess."""

from typing import Any

import jax
import numpy as np

from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.vectors import cross, dot, norm, orbit_axes
from ftjax.flight.chain import PROGRESS
from ftjax.flight.schedule import Propagation, Schedule
from ftjax.forces.model import SURFACE
from ftjax.forces.world import World
from ftjax.places.locate import endpoint_of
from ftjax.places.offset import OffsetSite
from ftjax.places.place import Place
from ftjax.planning.guess import RADIAL, Guess
from ftjax.planning.keep_out import near_passes
from ftjax.planning.refine import Precision
from ftjax.planning.request import Options, Request
from ftjax.planning.sortie import replay
from ftjax.planning.tasks import run
from ftjax.planning.transcribe import keep_out_radius, transcribe
from ftjax.plans.records import Goal, Leg, PlanRecord
from ftjax.replay.legs import FlownLeg, Replay
from ftjax.targeting.problem import Problem
from ftjax.targeting.transcription import Propagator
from ftjax.targeting.trial import Frames
from ftjax.twobody.rocket import centroid_delay

AGAIN = Precision(rtol=1e-12, miss=3e-6, residual=2e-10, gain=1e-10, smoothing=1e-6, iterations=40)

_WATCHED = 1.2  # of the keep-out radius, under which a pass might come to bind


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
    return tuple((burn.frame, burn.body) for burn in leg.burns)


def places_of(plan: PlanRecord) -> list[Place]:
    """From the origin to the target. What was chosen at a stop stays chosen: two legs share it."""
    stops = [leg.target for leg in plan.legs[:-1]]
    return [plan.legs[0].open_ends[0], *stops, plan.legs[-1].open_ends[1]]


def request_of(plan: PlanRecord, k: int, goal: Goal) -> Request:
    """What was asked of leg `k`, with this `goal`."""
    world, ship, leg = World.of(plan.model), plan.ship, plan.legs[k]
    near = float(leg.start.t)
    origin, target = (
        endpoint_of(each, plan.model, world, near) for each in places_of(plan)[k : k + 2]
    )
    options = Options(None, None, None, None, "inertial", plan.floors, plan.solver, goal)
    given = ship, float(leg.start.mass), float(ship.empty_mass), leg.limits, options  # type: ignore[arg-type]
    return Request(origin, target, *given, on_the_tank=plan.enough, flyby=leg.flyby)


def reopen(plan: PlanRecord, k: int, goal: Goal) -> tuple[Request, Guess, Problem]:
    """Leg `k`, which has burns, as the request with this `goal` and the problem that it solves."""
    request, leg = request_of(plan, k, goal), plan.legs[k]
    guess = _guess(request, leg)
    if leg.flyby_time is not None:
        guess = _with_its_flyby(guess, leg, Replay(plan).legs[k])
    return request, guess, transcribe(request, guess, AGAIN.rtol, AGAIN.smoothing)


def _guess(request: Request, leg: Leg) -> Guess:
    start, schedule = leg.start, Schedule.of(leg.burns)
    coasts_in = request.target.passive or len(leg.burns) == 1
    if coasts_in:
        about = request.target.body == "moon"
        arrival = Schedule([leg.end], [0.0], [[1.0, 0.0, 0.0]], [0], [about])
        schedule = Schedule(*map(np.concatenate, zip(schedule[:5], arrival[:5], strict=True)))
    count, setting = schedule.t0.size, Propagator(request.world, request.options.solver)
    given = leg.end - start.t, schedule, request.ship, SURFACE, AGAIN.rtol
    propagation = Propagation(start.t, start.r, start.v, start.mass, *given)
    (log,) = replay(setting, [propagation])
    flown = PROGRESS.of_rows(log[[*range(0, 2 * count - 2, 2), -1]])
    if (status := Status(flown.status[-1])) != Status.OK:
        raise ValueError(f"plan does not fly. {status.message} Plan it again.")

    t0, _, direction, frame, lunar, _ = schedule
    sizes = [(burn.dv, burn.mass) for burn in leg.burns] + [(0.0, request.reserve)] * coasts_in
    (dv, mass), turns = np.array(sizes).T, frame > 0
    centroid = t0 + np.asarray(centroid_delay(dv, mass, request.ship))
    # The solver enters the last burn from its end.
    entry = np.append(t0[:-1], leg.end)
    states = np.stack([flown.r, flown.v], axis=1)
    r, v = (states - lunar[:, None, None] * np.stack(request.origin.moon(entry), 1)).swapaxes(0, 1)
    momentum, ends = norm(cross(r, v)), np.isin(np.arange(count), (0, count - 1 + coasts_in))
    aimed = ends & ~turns & (momentum > RADIAL * norm(r) * norm(v))
    prograde, radial, normal = dot(orbit_axes(r, v), direction[:, None]).T
    in_plane = (prograde + 1j * radial) * np.exp(1j * momentum / dot(r, r) * (centroid - entry))
    vectors = np.where(
        aimed[:, None], np.stack([in_plane.real, in_plane.imag, normal], 1), direction
    )
    last = (
        np.array([r[-1], v[-1]]) if request.target.passive else request.target.choice_of(leg.target)
    )
    rows = centroid, dv[:, None] * vectors, r, v, aimed | turns, turns, lunar, np.ones(count, int)
    choices = request.origin.choice_of(leg.origin), last
    passes, ballistic = _passes(request, leg, setting, propagation), leg.route == "ballistic"
    return Guess(*rows, np.full(2, np.nan), None, choices, coasts_in, passes)._replace(
        ballistic=ballistic
    )


def _with_its_flyby(guess: Guess, leg: Leg, flown: FlownLeg) -> Guess:
    at = flown.states(np.array([leg.flyby_time]))
    r, v = np.subtract((at.r, at.v), flown.endpoint.moon(at.t))
    tied = [t for t, burn in zip(guess.t, leg.burns, strict=False) if burn.t0 == leg.flyby_time]
    return guess._replace(flybys=np.column_stack([tied or at.t, r, v]))


def _passes(
    request: Request, leg: Leg, setting: Propagator, propagation: Propagation
) -> tuple[float, ...]:
    if (radius := keep_out_radius(request)) <= 0:
        return ()
    target = request.target.chosen(request.target.choice_of(leg.target))
    assert isinstance(target, OffsetSite)
    (before, ranges), _ = run(near_passes(propagation, target, ()), setting)
    return tuple(before[(ranges < _WATCHED * radius) & (before > 1.0)])
