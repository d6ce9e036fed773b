"""Arcs with their state transition matrices: the one compiled arc that has derivatives.

A pass flies an arc with its derivatives in as many fields as a coast depends on, its `seeds`.
A burn has more fields than that, so it takes two passes. A row of the kernel is a few passes, each
of which may go on from the one before.
"""

import enum
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.status import Status
from ftjax.flight.arc import ARC, ARC_END, Physics, fly_lanes
from ftjax.forces.world import World
from ftjax.numerics.ode.variations import value_of
from ftjax.runtime.batching import Lanes

WIDTH = 4  # lanes
ROWS_IN_A_CALL = 32

# Leaving out the fields that seldom vary makes a step a fifth cheaper.
USUAL = "start", "r", "v", "duration", "mass", "direction", "lead", "thrust", "mass_flow"
FIRST_STATE = slice(ARC.at.start, ARC.at.v.stop)
LAST_STATE = slice(ARC_END.at.end, ARC_END.at.v.stop)

_PASSES = 3  # to a row: as many as the solver's links have, so that the two share their code
_HEAVY = 16  # lanes: from this many, coasts are shared among the cores


class Start(enum.IntEnum):
    """Where a pass starts. A pass's row holds its arc's fields, its seeds, this, and `until`.

    If `until` is set, the arc's duration field holds its end time instead.
    """

    OWN = 0
    AFTER = 1  # where the pass before it ended
    AGAIN = 2  # where that one started


class Passes(NamedTuple):
    """What is compiled into the kernel: the `physics`, and the number of passes `to_a_row`."""

    physics: Physics
    to_a_row: int


def fly_passes(passes: Passes, world: World, lanes: Array) -> Array:
    """The `pass_end` of each pass of each lane."""

    def fly(states: tuple[Array, Array], row: Array) -> tuple[tuple[Array, Array], Array]:
        origin, until = row[-2:-1], row[-1:]
        start = jnp.where(origin == Start.AFTER.value, states[1], states[0])
        start = jnp.where(origin == Start.OWN.value, row[FIRST_STATE], start)
        before, _, duration, rest = jnp.split(
            row[:-2], [ARC.at.start, ARC.at.duration, ARC.at.duration + 1]
        )
        fields = jnp.concatenate([before, start, duration - until * start[:1], rest])
        end = fly_lanes(passes.physics, world, fields)
        return (start, value_of(end[LAST_STATE])), end

    rows = lanes.reshape(passes.to_a_row, -1, lanes.shape[-1])
    return lax.scan(fly, (rows[0, FIRST_STATE],) * 2, rows)[1]


def seeds_in(plug_ins: bool) -> int:
    """The derivatives in a pass: a coast's time and state, and its mass if a force may feel it."""
    return 7 + plug_ins


def pass_end(seeds: int) -> tuple[int, int]:
    """The shape of a pass's result: each field's value, its `seeds`, and then the duration's."""
    return ARC_END.size, 1 + seeds + 1


def seeds_for(fields: Sequence[int], count: int) -> np.ndarray:
    """The `count` seeds of each pass that it takes to vary these `fields`. A spare one is −1."""
    seeds = np.full((max(-(-len(fields) // count), 1), count), -1)
    seeds.flat[: len(fields)] = fields
    return seeds


class LinearArcs:
    """Maps the jets of `ARC`s to the jets of their `ARC_END`s, which are NaN if one fails.

    A jet has a last axis that holds a value and then its derivatives, in the `USUAL` fields.
    """

    def __init__(self, solver: str, world: World, steered: bool = False) -> None:
        self._plug_ins = bool(world.plug_ins)
        physics = Physics(solver, USUAL, (), steered)
        self._seeds = seeds_in(self._plug_ins)
        static = Passes(physics._replace(varied=USUAL + ("swing",) * steered), _PASSES)
        columns = _PASSES * (ARC.size + self._seeds + 2)
        self.lanes = Lanes(fly_passes, static, world.common(), columns, WIDTH, ROWS_IN_A_CALL)

    def __call__(self, arcs: np.ndarray) -> np.ndarray:
        count = len(arcs)
        moving = (arcs != 0).any(axis=0)[:, 1:].any(axis=1)
        moving[ARC.at.mass] &= self._plug_ins or arcs[:, ARC.at.thrust].any()
        seeds, sources, weights = _seeding(moving.tobytes(), self._seeds)
        rows = np.zeros((count, len(seeds), ARC.size + self._seeds + 2))
        rows[..., : ARC.size] = arcs[:, None, :, 0]
        rows[..., ARC.size : -2] = seeds
        flown = self._apart(rows.reshape(-1, rows.shape[-1]), count >= _HEAVY * len(seeds) ** 2)
        matrices = flown.reshape(count, len(seeds), *pass_end(self._seeds)).swapaxes(1, 2)
        ends = matrices.reshape(count, ARC_END.size, -1) @ (arcs.take(sources, 1) * weights)
        ends[..., 0] = matrices[:, :, 0, 0]
        ends[ends[:, ARC_END.at.status, 0] != Status.OK] = np.nan
        return ends

    def _apart(self, passes: np.ndarray, heavy: bool) -> np.ndarray:
        """The ends of `passes` that each have their own start. Neighbours fly side by side."""
        spare = passes[-1:].repeat(-len(passes) % (_PASSES * WIDTH), axis=0)
        spare[:, ARC.at.duration] = 0.0
        rows = np.vstack([passes, spare]).reshape(-1, _PASSES, WIDTH, passes.shape[1])
        flown = self.lanes(rows.swapaxes(1, 2).reshape(len(rows) * WIDTH, -1), heavy=heavy)
        flown = flown.reshape(-1, WIDTH, _PASSES, *pass_end(self._seeds)).swapaxes(1, 2)
        return flown.reshape(-1, *pass_end(self._seeds))[: len(passes)]


@functools.cache
def _seeding(moving: bytes, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The seeds of each pass, for an arc whose `moving` fields are flagged.

    Also, for each column of the passes' results, the field that it is a derivative in, and a weight
    that is zero if the column is unused.
    """
    fields = np.setdiff1d(np.flatnonzero(np.frombuffer(moving, bool)), ARC.at.duration)
    seeds = seeds_for(fields.tolist(), count)
    sources = np.pad(seeds, ((0, 0), (1, 1)), constant_values=-1)
    sources[0, -1] = ARC.at.duration
    return seeds, sources.ravel(), 1.0 * (sources.reshape(-1, 1) >= 0)
