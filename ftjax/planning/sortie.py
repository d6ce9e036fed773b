"""A solved leg as a flight from its origin."""

from collections import defaultdict

import jax
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import State
from ftjax.flight.schedule import Schedule, Sortie, fly_sorties, log_sorties
from ftjax.forces.model import SURFACE
from ftjax.places.sites import Site
from ftjax.planning.refine import FINE, Fit
from ftjax.planning.request import Request
from ftjax.runtime.devices import on_host
from ftjax.targeting.transcription import Setting
from ftjax.twobody.geometry import unit

_BETWEEN_NODES = 8 * DAY


def chosen_ends(request: Request, found: Fit) -> tuple[Site, Site]:
    """The origin and the target, as the solver chose them."""
    first, last = found.guess.choices
    return request.origin.chosen(first), request.target.chosen(last)


def sortie_of(request: Request, origin: Site, found: Fit) -> tuple[Sortie, float]:
    """The flight of its burns from the chosen `origin`, and the time of its dock.

    An arrival with no burn is there too, as a burn of no length.
    """
    guess, shot, departure = found.guess, found.solution.shot, found.problem.departure
    t0, dt = shot.epoch + shot.ignition, shot.duration * (np.arange(guess.t.size) < guess.burns)
    if departure.pinned:
        t0[0] = departure.t
    schedule = Schedule(t0, dt, unit(shot.direction), 1 * guess.in_orbit_frame, guess.lunar)
    # Rounded up, so that the last burn is never cut short.
    end = float(np.nextafter(t0[-1] + dt[-1], np.inf))
    start = t0[0], *origin.state(t0[0]), shot.mass[0]
    floors = found.problem.least_floors
    return Sortie(*start, end - t0[0], schedule, request.ship, floors, FINE.rtol), end


def nodes_of(request: Request, target: Site, found: Fit, sortie: Sortie) -> tuple[State, ...]:
    """States along the `sortie`: flown from the origin up to the last match point, and from there
    on backward from the `target`, as the solver flew them."""
    burns, end = sortie.schedule, sortie.t + sortie.duration
    matched = found.solution.shot.epoch + found.solution.cut_times[-1]
    even = np.linspace(sortie.t, end, 2 + int(sortie.duration / _BETWEEN_NODES))[1:-1]
    t = np.sort(np.append(even[np.abs(even - matched) > DAY], matched))
    t = t[~((t[:, None] >= burns.t0) & (t[:, None] <= burns.t0 + burns.dt)).any(axis=1)]
    there = found.guess.choices[1] if target.passive else target.state(end)
    last = end, *there, sortie.mass - request.ship.mass_flow * burns.dt.sum()
    starts = [np.array(pair)[1 * (t >= matched)] for pair in zip(sortie, last, strict=False)]
    flights = Sortie._make([*starts, t - starts[0], *sortie._replace(floors=SURFACE)[5:]])
    flown = fly_sorties(request.options.solver, request.world, flights)
    return tuple(State(t, flown.r, flown.v))


def replay(setting: Setting, sorties: list[Sortie]) -> list[np.ndarray]:
    """Each one's log. Those with as many burns are flown together."""
    groups, logs = defaultdict(list), dict[int, np.ndarray]()
    for index, sortie in enumerate(sorties):
        groups[sortie.schedule.t0.size].append(index)
    for indices in groups.values():
        stacked = jax.tree.map(lambda *rows: np.array(rows), *(sorties[k] for k in indices))
        with on_host():
            logs.update(
                zip(indices, log_sorties(setting.solver, setting.world, stacked), strict=True)
            )
    return [logs[index] for index in range(len(sorties))]
