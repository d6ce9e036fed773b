"""Arcs flown one after another, each from where the one before it ended."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.status import Status
from ftjax.core.types import Scalar, Vector
from ftjax.flight.arc import ARC, ARC_END, Arc, ArcEnd, Physics, fly_lanes
from ftjax.flight.by_diffrax import fly_arc_by_diffrax
from ftjax.flight.traced import fly_arc
from ftjax.forces.world import World
from ftjax.numerics.columns import Columns
from ftjax.numerics.ode.variations import value_of
from ftjax.runtime.batching import Lanes
from ftjax.runtime.idioms import where_any

LINKS = 7  # arcs in a compiled call: three burns, and the coasts around them
_WIDE_LANES = 32  # lanes


class Progress(NamedTuple):
    """A ship on its way, `elapsed` seconds from its epoch. Unless `status` is OK it has stopped."""

    elapsed: Scalar
    r: Vector
    v: Vector
    mass: Scalar
    steps: Scalar
    status: Scalar


PROGRESS = Columns(Progress, r=3, v=3)


def trace_chain(physics: Physics, world: World, start: Progress, arcs: Arc) -> Progress:
    """One traced ship after each of `arcs`, whose fields have a leading axis."""
    fly = fly_arc if isinstance(physics.solver, str) else fly_arc_by_diffrax

    def link(at: Progress, arc: Arc) -> tuple[Progress, Progress]:
        at = _advanced(functools.partial(fly, physics, world), at, arc)
        return at, at

    if len(arcs.duration) == 1:  # a scan would differentiate in all that it carries
        end = link(start, jax.tree.map(lambda field: field[0], arcs))[0]
        return jax.tree.map(lambda field: field[None], end)
    return lax.scan(link, start, arcs)[1]


def chain_flyer(solver: str, world: World, wide: bool = False, steered: bool = False) -> Lanes:
    """The compiled code of `fly_chains`, which starts to compile now.

    If `wide`, many ships fly in vector lanes and on every device. Otherwise they fly one to a core.
    """
    columns = PROGRESS.size + LINKS * ARC.size
    width = _WIDE_LANES if wide else 1
    physics = Physics(solver, steered=steered)
    return Lanes(_fly_links, physics, world.common(), columns, width, spread=wide)


def fly_chains(flyer: Lanes, start: np.ndarray, arcs: np.ndarray) -> np.ndarray:
    """Each ship's `PROGRESS` after each of its `ARC`s, from its row of `start`."""
    count, length = arcs.shape[:2]
    passed: list[np.ndarray] = []
    for first in range(0, length, LINKS):
        some = arcs[:, first : first + LINKS]
        rows = np.zeros((count, start.shape[1] + LINKS * ARC.size))
        rows[:, : PROGRESS.size] = passed[-1][:, -1] if passed else start
        rows[:, PROGRESS.size :][:, : some[0].size] = some.reshape(count, -1)
        passed.append(flyer(rows, heavy=count > 1))
    return np.concatenate(passed, axis=1)[:, :length]


def _fly_links(physics: Physics, world: World, lanes: Array) -> Array:
    def fly(arc: Arc) -> ArcEnd:
        return ARC_END.of_lanes(value_of(fly_lanes(physics, world, ARC.to_lanes(jnp, arc))))

    def link(at: Array, fields: Array) -> tuple[Array, Array]:
        arc = ARC.of_lanes(fields)
        before = PROGRESS.of_lanes(at)
        # The first arc is flown even if it is empty, since a ship may start under a floor.
        wanted = (arc.duration != 0) | ((before.steps == 0) & (arc.solid > 0))
        at = where_any(
            wanted[None], lambda: PROGRESS.to_lanes(jnp, _advanced(fly, before, arc)), at
        )
        return at, at

    start, links = jnp.split(lanes, [PROGRESS.size])
    return lax.scan(link, start, links.reshape(LINKS, ARC.size, -1))[1]


@jax.numpy_rank_promotion("allow")
def _advanced(fly: Callable[[Arc], ArcEnd], at: Progress, arc: Arc) -> Progress:
    going = at.status == Status.OK.value
    end = fly(arc._replace(r=at.r, v=at.v, duration=jnp.where(going, arc.duration, 0.0)))
    mass = arc.mass - arc.mass_flow * end.elapsed
    steps = at.steps + end.steps * (end.elapsed != 0)
    reached = Progress(end.end, end.r, end.v, mass, steps, end.status)
    return jax.tree.map(functools.partial(jnp.where, going), reached, at)
