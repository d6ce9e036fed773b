"""A flight that restarts from given nodes, since it is too long or sensitive to repeat whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import JUMP_DISTANCE, JUMP_SPEED
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.vectors import norm
from ftjax.flight.chain import PROGRESS, Progress
from ftjax.flight.schedule import Propagation, log_all
from ftjax.forces.world import World


class NodeFlight(NamedTuple):
    """The `end` of a flight through nodes, and the km and km/s of all its `jumps` at them.

    `starts` has t, r, v and mass at the departure, and at each node that was reached.
    `ignitions` has those, and the same wherever a burn or a row of its table begins, in order.
    """

    end: Progress
    jumps: np.ndarray
    starts: tuple[np.ndarray, ...]
    ignitions: tuple[np.ndarray, ...]


def fly_through_nodes(
    solver: str, world: World, propagation: Propagation, nodes: Sequence[State]
) -> NodeFlight:
    """Fly one concrete `propagation`, whose burns are in order, and go on from each of `nodes`.

    The nodes are in order and inside the flight. A failure ends it, as it does any other.
    """
    t, r, v = (
        np.array([getattr(state, name) for state in (propagation, *nodes)], float) for name in "trv"
    )
    burns = propagation.schedule
    ship = propagation.ship
    elapsed = t - t[0]
    fired = np.array([np.clip(time - burns.t0, 0, burns.own).sum() for time in t])
    least = min(ship.empty_mass, propagation.mass)
    mass = np.maximum(propagation.mass - ship.mass_flow * (fired - fired[0]), least)
    durations = np.diff(elapsed, append=propagation.duration)
    schedule = burns.during(t, t + durations)
    parts = propagation._replace(t=t, r=r, v=v, mass=mass, duration=durations, schedule=schedule)
    logs = log_all(solver, world, parts)
    ends = PROGRESS.of_rows(logs[:, -1])

    last = int(np.argmax(np.append(ends.status[:-1] != Status.OK, True)))
    jumps = norm(np.stack([r[1:] - ends.r[:-1], v[1:] - ends.v[:-1]]))[:, :last].sum(axis=1)
    end = Progress._make(field[last] for field in ends)
    end = end._replace(elapsed=elapsed[last] + end.elapsed, steps=ends.steps[: last + 1].sum())
    starts = tuple(field[: last + 1] for field in (t, r, v, mass))
    return NodeFlight(end, jumps, starts, _ignitions(starts, logs[: last + 1]))


def _ignitions(starts: tuple[np.ndarray, ...], logs: np.ndarray) -> tuple[np.ndarray, ...]:
    elapsed = logs[..., PROGRESS.at.elapsed]
    inside = (elapsed > 0) & (elapsed < elapsed[:, -1:]) & (np.arange(logs.shape[1]) % 2 == 0)
    lit = PROGRESS.of_rows(logs[inside])
    found = starts[0][inside.nonzero()[0]] + lit.elapsed, lit.r, lit.v, lit.mass
    joined = [np.concatenate(pair) for pair in zip(starts, found, strict=True)]
    order = np.unique(joined[0], return_index=True)[1]
    return tuple(field[order] for field in joined)


def too_large(jumps: np.ndarray) -> bool:
    """Whether the `jumps` (km and km/s) are more than two integrators could disagree by."""
    return not (jumps[0] <= JUMP_DISTANCE and jumps[1] <= JUMP_SPEED)
