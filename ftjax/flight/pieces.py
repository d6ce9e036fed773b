"""Flights cut into short pieces, each with its state transition matrix."""

from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import norm
from ftjax.flight.arc import ARC, ARC_END
from ftjax.flight.chain import LINKS, PROGRESS, Progress, chain_flyer, fly_chains
from ftjax.flight.linear import LinearArcs
from ftjax.forces.world import World

_LONGEST = 0.3  # radians of a piece, at the faster of the two bodies' circular rates there
_CUTS = 8  # rounds of cutting, at most
_STATE, _END = (slice(layout.at.r.start, layout.at.v.stop) for layout in (ARC, ARC_END))


class Pieces(NamedTuple):
    """Rows of `ARC` in order, each with the index of the arc that it is cut from, its `source`.

    `matrix` is the derivative of a piece's last state in its first. `clearance` is a jet in that.
    """

    arcs: np.ndarray
    source: np.ndarray
    matrix: np.ndarray
    clearance: np.ndarray


def in_pieces(solver: str, world: World, arcs: np.ndarray) -> Pieces:
    """`arcs`, each of which has its own first state, in pieces over which the ship turns little."""
    source = np.arange(len(arcs))
    due = np.ones(len(arcs), bool)
    counts = np.full(len(arcs), LINKS)
    for _ in range(_CUTS):
        cut, wanted = _cut(solver, world, arcs[due], counts[due])
        rows = np.arange(len(arcs)).repeat(counts)
        arcs = arcs[rows]
        source = source[rows]
        new = due[rows]
        counts = np.ones(rows.size, int)
        arcs[new] = cut
        counts[new] = wanted
        if not (due := counts > 1).any():
            break
    jets = np.zeros((*arcs.shape, 7))
    jets[..., 0] = arcs
    jets[:, _STATE, 1:] = np.eye(6)
    ends = LinearArcs(solver, world)(jets)
    return Pieces(arcs, source, ends[:, _END, 1:], ends[:, ARC_END.at.clearance])


def started(solver: str, world: World, arcs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Chains of `arcs`, with each start state propagated from the first; and each end position."""
    first = ARC.of_rows(arcs[:, 0])
    start = PROGRESS.to_rows(Progress(first.start, first.r, first.v, 0, 0, 0), first.start.shape)
    flown = fly_chains(chain_flyer(solver, world), start, arcs)
    arcs[:, 1:, _STATE] = flown[:, :-1, PROGRESS.at.r.start : PROGRESS.at.v.stop]
    return arcs, flown[..., PROGRESS.at.r]


def _cut(
    solver: str, world: World, arcs: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each arc cut into `counts` equal parts, and how many parts each of those needs in turn."""
    chains = arcs[:, None].repeat(LINKS, axis=1)
    used = np.arange(LINKS) < counts[:, None]
    length = (arcs[:, ARC.at.duration] / counts)[:, None]
    chains[..., ARC.at.duration] = length * used
    chains[..., ARC.at.start] += length * np.arange(LINKS)
    chains[..., ARC.at.mass] -= length * np.arange(LINKS) * chains[..., ARC.at.mass_flow]
    parts, last = (array[used] for array in started(solver, world, chains))
    part = ARC.of_rows(parts)
    r = np.stack([part.r, last])
    t = part.epoch + part.start + np.outer([0, 1], part.duration)
    squares = world.gm_earth / norm(r) ** 3
    if world.structure.moon:
        squares = np.maximum(squares, world.gm_moon / norm(r - world.moon.states(t)[0]) ** 3)
    turn = np.nan_to_num(np.sqrt(squares.max(axis=0)) * part.duration)
    return parts, np.clip(np.ceil(turn / _LONGEST), 1, LINKS).astype(int)
