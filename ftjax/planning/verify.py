"""Flying a solved leg forward, open loop, before it is believed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import BODIES, DAY, DOCK_DISTANCE, DOCK_SPEED
from ftjax.core.records import FRAMES, Limits, State
from ftjax.core.status import Status
from ftjax.core.vectors import dot
from ftjax.ephemeris.sources import load_table
from ftjax.flight.chain import PROGRESS, Progress
from ftjax.flight.nodes import NodeFlight, fly_through_nodes, too_large
from ftjax.flight.schedule import Propagation, fly_all
from ftjax.flight.sunlight import thrust_in_shadow
from ftjax.places.place import Place
from ftjax.places.sites import Endpoint
from ftjax.planning.keep_out import kept_out
from ftjax.planning.refine import FINE, Fit, polish
from ftjax.planning.request import Request
from ftjax.planning.sortie import chosen_ends, nodes_of, propagation_of, replay
from ftjax.planning.tasks import Call, Task
from ftjax.plans.records import Leg, PlannedBurn
from ftjax.replay.burn_frame import axes_about, nearer_the_moon
from ftjax.runtime.devices import on_host

# Another integrator must agree. So a plan docks well inside the limits, and a long one also
# docks after a nudge of the size by which two codes' velocities of the Moon differ.
_ALLOWED = np.outer([0.1, 0.2], [DOCK_DISTANCE, DOCK_SPEED])
_NUDGE = np.array([4e-10, -3e-10, 2e-10])  # km/s
_TOUCHY = 2 * DAY


class Docked(NamedTuple):
    """A solved leg that docked when it was flown, `miss` km away and `closing` at km/s."""

    request: Request
    ends: tuple[Endpoint, Endpoint]
    found: Fit
    propagation: Propagation
    end: float
    ignitions: Progress
    miss: float
    closing: float
    nodes: tuple[State, ...] = ()

    @property
    def depart(self) -> float:
        return float(self.propagation.t)

    @property
    def limits(self) -> Limits:
        return self.request.limits

    @property
    def burns(self) -> int:
        """How many there are."""
        return self.found.guess.burns

    @property
    def dv(self) -> float:
        """km/s."""
        return float(sum(self.found.solution.trajectory.dv[: self.found.guess.burns]))

    @property
    def propellant(self) -> float:
        """kg."""
        return float(self.propagation.schedule.dt.sum() * self.request.ship.mass_flow)

    def leg(self) -> Leg:
        """The record of it."""
        request, schedule, shot = (
            self.request,
            self.propagation.schedule,
            self.found.solution.trajectory,
        )
        r, v = self.ignitions.r, self.ignitions.v
        t0 = np.asarray(schedule.t0)
        nearer = nearer_the_moon(request.origin, t0, r)
        lunar = np.where(schedule.frame, schedule.lunar, nearer)
        axes = axes_about(request.origin, lunar, t0, r, v)
        aimed = dot(axes, schedule.direction[:, None])
        burns = tuple(
            PlannedBurn(
                t0=schedule.t0[k],
                dt=schedule.dt[k],
                direction=schedule.direction[k],
                frame=FRAMES[schedule.frame[k]],
                body=BODIES[int(lunar[k])],
                local=schedule.direction[k] if schedule.frame[k] else aimed[k],
                dv=shot.dv[k],
                propellant=schedule.dt[k] * request.ship.mass_flow,
                mass=shot.mass[k],
            )
            for k in range(self.found.guess.burns)
        )
        flight = State(*self.propagation[:4]), self.end, burns, request.limits
        return Leg(
            self.ends[0].place,
            self.ends[1].place,
            *flight,
            asked=asked_of(request),
            nodes=self.nodes,
            flyby=request.flyby,
            lowered_floors=None if self.found.problem.lowered is None else self.propagation.floors,
            **self._route(),
        )

    def _route(self) -> dict[str, Any]:
        guess = self.found.guess
        if not len(guess.flybys):
            return {"route": "ballistic" if guess.ballistic else "direct"}
        t = guess.flybys[0, 0]
        if (at_it := guess.t == t).any():
            return {
                "route": "powered flyby",
                "flyby_time": float(self.propagation.schedule.t0[at_it][0]),
            }
        free = self.request.target.passive and self.request.origin.body == "earth"
        route = "free return" if free and guess.burns == 1 else "unpowered flyby"
        return {"route": route, "flyby_time": float(t)}


class Spiral(NamedTuple):
    """A leg on steering tables that docked when it was flown, `miss` km away, `closing` at km/s.

    A `staging` leg ends at a stop that the planner added.
    """

    request: Request
    ends: tuple[Endpoint, Endpoint]
    record: Leg
    miss: float
    closing: float
    staging: bool = False

    @property
    def depart(self) -> float:
        return float(self.record.start.t)

    @property
    def limits(self) -> Limits:
        return self.record.limits

    @property
    def burns(self) -> int:
        """How many there are."""
        return len(self.record.burns)

    @property
    def end(self) -> float:
        return self.record.end

    @property
    def dv(self) -> float:
        """km/s."""
        return self.record.dv

    @property
    def propellant(self) -> float:
        """kg."""
        return self.record.propellant

    def leg(self) -> Leg:
        """The record of it."""
        return self.record


def finish(request: Request, rough: Fit) -> Task[Docked | None]:
    """Solve finely, and then check that it docks."""
    fine = yield from kept_out(request, (yield from polish(request, rough)), FINE)
    return (yield from checked(request, fine))


def checked(request: Request, found: Fit) -> Task[Docked | None]:
    """Fly the burns from the origin, against the floors. None unless they dock.

    A flight by the Moon or the Sun that is too sensitive for that is flown through nodes.
    """
    if not found.ok:
        return None
    ends = chosen_ends(request, found)
    propagation, end = propagation_of(request, ends[0], found)
    propagations = [propagation] + [propagation._replace(v=propagation.v + _NUDGE)] * int(
        propagation.duration > _TOUCHY
    )
    logs = np.array((yield [Call(replay, each) for each in propagations]))
    flown = PROGRESS.of_rows(logs[:, -1])
    errors = ends[1].gap(end, flown.r, flown.v)
    if (flown.status != Status.OK).any() or not (errors < _ALLOWED[: len(errors)]).all():
        return _through_nodes(request, ends, found, propagation, end) if found.guess.aided else None
    if burns_in_shadow(request, propagation):
        return None
    ignitions = PROGRESS.of_rows(logs[0, :-1:2])
    return Docked(request, ends, found, propagation, end, ignitions, *errors[0].tolist())


def _through_nodes(
    request: Request,
    ends: tuple[Endpoint, Endpoint],
    found: Fit,
    propagation: Propagation,
    end: float,
) -> Docked | None:
    solver, world = request.options.solver, request.world
    with on_host():
        nodes = nodes_of(request, ends[1], found, propagation)
        flown, jumps, (t, r, v, mass), _ = fly_through_nodes(solver, world, propagation, nodes)
        errors = ends[1].gap(end, flown.r, flown.v)
        if flown.status != Status.OK or too_large(10 * jumps) or not (errors < _ALLOWED[0]).all():
            return None
        if burns_in_shadow(request, propagation, nodes):
            return None
        k = np.searchsorted(t, propagation.schedule.t0, side="right") - 1
        to_each = Propagation(
            t[k], r[k], v[k], mass[k], propagation.schedule.t0 - t[k], *propagation[5:]
        )
        ignitions = fly_all(solver, world, to_each)
    miss, closing = errors.tolist()
    return Docked(request, ends, found, propagation, end, ignitions, miss, closing, nodes)


def burns_in_shadow(
    request: Request,
    propagation: Propagation,
    nodes: Sequence[State] = (),
    flight: NodeFlight | None = None,
) -> bool:
    """Whether an engine that needs sunlight runs without it, on that `flight` if it is flown."""
    if not request.ship.needs_sunlight:
        return False
    given, sun = (
        (request.options.solver, request.world),
        load_table(request.origin.model.ephemeris, "sun"),
    )
    with on_host():
        flight = flight or fly_through_nodes(*given, propagation, nodes)
        return thrust_in_shadow(*given, sun, propagation, flight) is not None


def asked_of(request: Request) -> tuple[Place | None, Place | None]:
    """For a `Leg`: the places that left the planner a choice."""
    first, last = (
        site.place if site.open and not site.passive else None
        for site in (request.origin, request.target)
    )
    return first, last
