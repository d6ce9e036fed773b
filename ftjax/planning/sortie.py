"""A solved leg as a flight from its origin."""

from collections import defaultdict

import jax
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import State
from ftjax.core.vectors import unit
from ftjax.flight.schedule import Propagation, Schedule, fly_all, log_all
from ftjax.forces.model import SURFACE
from ftjax.places.sites import Endpoint
from ftjax.planning.refine import FINE, Fit
from ftjax.planning.request import Request
from ftjax.runtime.devices import on_host
from ftjax.targeting.transcription import Propagator

_BETWEEN_NODES = 8 * DAY


def chosen_ends(request: Request, found: Fit) -> tuple[Endpoint, Endpoint]:
    """The origin and the target, as the solver chose them."""
    first, last = found.guess.choices
    return request.origin.chosen(first), request.target.chosen(last)


def propagation_of(request: Request, origin: Endpoint, found: Fit) -> tuple[Propagation, float]:
    """The flight of its burns from the chosen `origin`, and the time of its dock.

    An arrival with no burn is there too, as a burn of no length.
    """
    guess, shot, departure = found.guess, found.solution.trajectory, found.problem.departure
    t0, dt = shot.epoch + shot.ignition, shot.duration * (np.arange(guess.t.size) < guess.burns)
    if departure.pinned:
        t0[0] = departure.t
    schedule = Schedule(t0, dt, unit(shot.direction), 1 * guess.in_orbit_frame, guess.lunar)
    # Rounded up, so that the last burn is never cut short.
    end = float(np.nextafter(t0[-1] + dt[-1], np.inf))
    start = t0[0], *origin.state(t0[0]), shot.mass[0]
    floors = found.problem.least_floors
    return Propagation(*start, end - t0[0], schedule, request.ship, floors, FINE.rtol), end


def nodes_of(
    request: Request, target: Endpoint, found: Fit, propagation: Propagation
) -> tuple[State, ...]:
    """States along the `propagation`: flown from the origin up to the last match point, and from there
    on backward from the `target`, as the solver flew them."""
    burns, end = propagation.schedule, propagation.t + propagation.duration
    matched = found.solution.trajectory.epoch + found.solution.cut_times[-1]
    even = np.linspace(propagation.t, end, 2 + int(propagation.duration / _BETWEEN_NODES))[1:-1]
    t = np.sort(np.append(even[np.abs(even - matched) > DAY], matched))
    t = t[~((t[:, None] >= burns.t0) & (t[:, None] <= burns.t0 + burns.dt)).any(axis=1)]
    there = found.guess.choices[1] if target.passive else target.state(end)
    last = end, *there, propagation.mass - request.ship.mass_flow * burns.dt.sum()
    starts = [np.array(pair)[1 * (t >= matched)] for pair in zip(propagation, last, strict=False)]
    flights = Propagation._make([*starts, t - starts[0], *propagation._replace(floors=SURFACE)[5:]])
    flown = fly_all(request.options.solver, request.world, flights)
    return tuple(State(t, flown.r, flown.v))


def replay(setting: Propagator, propagations: list[Propagation]) -> list[np.ndarray]:
    """Each one's log. Those with as many burns are flown together."""
    groups, logs = defaultdict(list), dict[int, np.ndarray]()
    for index, propagation in enumerate(propagations):
        groups[propagation.schedule.t0.size].append(index)
    for indices in groups.values():
        stacked = jax.tree.map(lambda *rows: np.array(rows), *(propagations[k] for k in indices))
        with on_host():
            logs.update(zip(indices, log_all(setting.solver, setting.world, stacked), strict=True))
    return [logs[index] for index in range(len(propagations))]
