"""Flying a spiral's tables before they are believed, and the record of its leg."""

import dataclasses
import logging

import numpy as np

from ftjax.core.records import Burn, State
from ftjax.core.status import Status
from ftjax.core.vectors import unit
from ftjax.flight.nodes import NodeFlight, fly_through_nodes, too_large
from ftjax.flight.schedule import Propagation, Schedule
from ftjax.planning.low_thrust.docking import Tables
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import ALLOWED, NUDGE, DockedLeg, asked_of, burns_in_shadow
from ftjax.plans.records import SETTINGS, Leg, PlannedBurn
from ftjax.replay.burn_frame import axes_about
from ftjax.runtime.devices import in_threads
from ftjax.twobody.rocket import burn_dv

log = logging.getLogger("ftjax")

# A spiral has nodes unless it also docks after a nudge and with finer steps. With nodes, its jumps
# are well inside their limits.
_FINER = 2e-14
_JUMP_SHARE = 0.3


def flown(request: Request, tables: Tables) -> DockedLeg | Status:
    """The leg, if these `tables` dock above the floors and out of any shadow. Or else the fault."""
    t, r, v, mass = (tables.start.t, tables.start.r, tables.start.v, tables.start.mass)
    solver = request.options.solver
    # Whether the tank holds enough is asked afterwards, so that a refusal can give the amount.
    ship = dataclasses.replace(request.ship, dry_mass=1e-3, cargo=0.0)
    given = Schedule.of(tables.burns), ship, request.floors, SETTINGS["rtol"]
    propagation = Propagation(t, r, v, mass, tables.end - t, *given)
    nodes = tables.nodes

    def fly(propagation: Propagation, nodes: list[State] = []) -> NodeFlight:  # noqa: B006
        return fly_through_nodes(solver, request.world, propagation, nodes)

    def gap(flight: NodeFlight) -> np.ndarray:
        lost = 0.0 if flight.end.status == Status.OK else np.inf
        return tables.ends[1].gap(tables.end, flight.end.r, flight.end.v) + lost

    flight, other = in_threads(fly, [propagation, propagation._replace(v=v + NUDGE, rtol=_FINER)])
    log.debug("Open loop it misses by %s, and nudged by %s", gap(flight), gap(other))
    if (gap(flight) < ALLOWED).all() and (gap(other) < 2 * ALLOWED).all():
        nodes = []
    else:
        flight = fly(propagation, nodes)
    if flight.end.status != Status.OK:
        return Status(int(flight.end.status))
    if too_large(flight.jumps / _JUMP_SHARE) or not (gap(flight) < ALLOWED).all():
        return Status.MISSED_DOCK
    if burns_in_shadow(request, propagation, through=flight):
        return Status.THRUST_IN_SHADOW
    origin, target = (end.place for end in tables.ends)
    flying = tables.start, tables.end, _planned(request, tables, flight), request.limits
    leg = Leg(origin, target, *flying, asked=asked_of(request), nodes=tuple(nodes))
    if request.floors is not request.options.floors:
        leg = dataclasses.replace(leg, lowered_floors=request.floors)
    return DockedLeg(request, tables.ends, leg, *gap(flight).tolist())


def _planned(request: Request, tables: Tables, flight: NodeFlight) -> tuple[PlannedBurn, ...]:
    ship, (t, r, v, _) = request.ship, flight.ignitions
    t0, dt = np.reshape([(burn.t0, burn.dt) for burn in tables.burns], (-1, 2)).T
    mass = tables.start.mass - ship.mass_flow * (np.cumsum(dt) - dt)
    lit = np.minimum(np.searchsorted(t, t0 - 1e-6), t.size - 1)
    at = (
        request.origin,
        np.array([burn.body == "moon" for burn in tables.burns]),
        t0,
        r[lit],
        v[lit],
    )
    from_rtn = axes_about(*at) @ axes_about(*at, "rtn").swapaxes(1, 2)

    def planned(burn: Burn, axes: np.ndarray, dv: float, spent: float, mass: float) -> PlannedBurn:
        first = unit(np.atleast_2d(burn.direction)[0])
        commands = burn.t0, burn.dt, burn.direction, burn.frame, burn.body
        local = axes @ first if burn.frame == "rtn" else first
        return PlannedBurn(*commands, local, dv, spent, mass, burn.times)

    sizes = np.asarray(burn_dv(dt, mass, ship)), dt * ship.mass_flow, mass
    return tuple(map(planned, tables.burns, from_rtn, *sizes))
