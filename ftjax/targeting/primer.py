"""Lawden's primer vector along a solved leg, from the optimum's multipliers."""

from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import dot, norm, unit
from ftjax.flight.arc import ARC
from ftjax.flight.pieces import Pieces, in_pieces, started
from ftjax.flight.schedule import Propagation, arcs_of
from ftjax.targeting.problem import Cuts
from ftjax.targeting.solve import Solutions
from ftjax.targeting.terms import Trajectory
from ftjax.targeting.transcription import Propagator

_RTOL = 1e-11
_COSTATE_ERROR = 1e-4  # of the costates at a match point, as a share of their size
_BURN_ERROR = 0.02  # how far from one the primer's length may be at a finite burn's ignition


class Primer(NamedTuple):
    """The primer `vector` at the times `t`, with the ship's `r` and `v`, and if it is `coasting`.

    A small burn along it saves its `magnitude` times its own Δv on the plan's other burns. So
    that is about one during a burn, and a coast on which it is over one lacks a burn.
    """

    t: np.ndarray
    vector: np.ndarray
    r: np.ndarray
    v: np.ndarray
    coasting: np.ndarray

    @property
    def magnitude(self) -> np.ndarray:
        """Its length at each time."""
        return norm(self.vector)

    @property
    def peak(self) -> float:
        """The greatest magnitude on a coast, or zero with no coast."""
        return float(self.magnitude[self.coasting].max(initial=0.0))


class Stay(NamedTuple):
    """A wait at an end of a leg, in steps between the times `t`, each from its `r` and `v`."""

    t: np.ndarray
    r: np.ndarray
    v: np.ndarray


NO_STAY = Stay(np.zeros(1), np.zeros((0, 3)), np.zeros((0, 3)))


def primer_of(
    propagator: Propagator,
    propagation: Propagation,
    solution: Solutions,
    k: int = 0,
    stays: tuple[Stay, Stay] = (NO_STAY, NO_STAY),
) -> Primer:
    """That of leg `k` of one `solution`, which the `propagation` flies, and of its two `stays`."""
    solver, world, layout = propagator.solver, propagator.world, solution.layout
    cuts = solution.problem.legs[k].cuts
    trajectory = layout.shape.parted(solution.trajectory)[k]
    fields = arcs_of(np, world, propagation._replace(rtol=_RTOL))._replace(
        r=propagation.r, v=propagation.v, solid=0
    )
    arcs = ARC.to_rows(fields, (2 * trajectory.dv.size + 1,))[1:-1]
    starts = []
    # Each coast is cut where the solver cut it, so that a segment starts at each of `starts`.
    for done, (coast, t) in enumerate(zip(cuts.coast, cut_times(cuts, trajectory), strict=True)):
        starts.append(second := 2 * coast + 2 + done)
        arcs = np.insert(arcs, second, arcs[second - 1], axis=0)
        start, duration = arcs[second, [ARC.at.start, ARC.at.duration]]
        at = np.clip(t - trajectory.ignition[0], start, start + duration)
        arcs[second - 1 : second + 1, ARC.at.duration] = at - start, start + duration - at
        arcs[second, ARC.at.start] = at
    arcs = started(solver, world, arcs[None])[0][0]
    before, after = (_coasts(arcs[1:2], stay) for stay in stays)
    pieces = in_pieces(solver, world, np.vstack([before, arcs, after]))
    pieces = pieces._replace(source=pieces.source - len(before))

    multipliers = solution.multipliers
    held = np.zeros(len(arcs))
    defects = multipliers[layout.values.defects[k]]
    floors = multipliers[layout.values.slacks[k]["floors"]]
    for burn, arc in enumerate(np.flatnonzero(arcs[:, ARC.at.thrust])):
        # A burn's second clearance is that of the coast which was flown after it.
        backward = np.searchsorted(starts, arc, side="right") % 2
        held[[arc, arc + 1 - 2 * backward]] = floors[2 * burn : 2 * burn + 2]
    # A node parts the costates, so each match point's multipliers serve up to the nodes round it.
    edges = np.searchsorted(pieces.source, [-np.inf, *starts, np.inf])
    per_state = -solution.problem.objective.unit / np.repeat([cuts.length, cuts.speed], 3)
    held *= -solution.problem.objective.unit
    piece = ARC.of_rows(pieces.arcs)
    firing = piece.thrust > 0
    ignites = firing & ~np.roll(firing, 1)
    ignites[0] = firing[0]
    parts = []
    for match, turned in enumerate(defects.reshape(-1, 6)):
        span = edges[2 * match : 2 * match + 3]
        met = piece.epoch + piece.start - solution.problem.epoch, piece.r, piece.v
        axes = cuts.centre.axes(*(field[span[1]] for field in met))
        at_match = (turned.reshape(2, 3) @ axes).ravel()
        errors = np.diag(_COSTATE_ERROR * np.linalg.norm(at_match) * per_state)
        rows = _costates(pieces, span, np.vstack([at_match * per_state, errors]), held)[..., 3:]
        parts.append(_unit_at_burns(rows[:, 0], rows[:, 1:], ignites[span[0] : span[2]]))
    vector = np.concatenate(parts)
    coasting = ~(firing | np.roll(firing, 1))
    return Primer(piece.epoch + piece.start, vector, piece.r, piece.v, coasting)


def _coasts(like: np.ndarray, stay: Stay) -> np.ndarray:
    """Rows of `ARC` for a `stay`, which are otherwise `like` a coast's."""
    coast = ARC.of_rows(like)
    own = coast._replace(
        start=stay.t[:-1] - coast.epoch, duration=np.diff(stay.t), r=stay.r, v=stay.v
    )
    return ARC.to_rows(own, (len(stay.r),))


def cut_times(cuts: Cuts, trajectory: Trajectory) -> np.ndarray:
    """Seconds from the epoch to each of a leg's match points and nodes in turn."""
    anchors = (trajectory.ignition + trajectory.delay)[[0, -1]]
    if nodes := cuts.nodes:
        tied = trajectory.ignition[cuts.coast[1::2] + 1]
        anchors = np.insert(anchors, 1, np.where(nodes.tied, tied, nodes.time.value))
    return np.stack([anchors[:-1] + cuts.share * np.diff(anchors), anchors[1:]], 1).ravel()[:-1]


def _costates(
    pieces: Pieces, span: np.ndarray, known_rows: np.ndarray, floors: np.ndarray
) -> np.ndarray:
    """Rows of costates at the start of each piece of a `span`: its first piece, the one at which
    they are the `known_rows`, and the one after its last.

    The first row jumps where the flight touches a floor, by that arc's multiplier in `floors`.
    The others are variations of it.
    """
    jumps = np.zeros((len(pieces.source), *known_rows.shape))
    first, known, stop = span
    for touching in np.flatnonzero(floors):
        lowest = np.where(pieces.source == touching, pieces.clearance[:, 0], np.inf).argmin()
        jumps[lowest, 0] = floors[touching] * pieces.clearance[lowest, 1:]
    costates = np.empty_like(jumps)
    inverses = np.linalg.inv(pieces.matrix)
    costates[known] = known_rows
    for k in range(known - 1, first - 1, -1):
        costates[k] = costates[k + 1] @ pieces.matrix[k] - jumps[k]
    for k in range(known, stop - 1):
        costates[k + 1] = (costates[k] + jumps[k]) @ inverses[k]
    return costates[first:stop]


def _unit_at_burns(vector: np.ndarray, errors: np.ndarray, ignites: np.ndarray) -> np.ndarray:
    """The primer, moved within its `errors` toward a length of one wherever a burn `ignites`.

    Each close pass of a body multiplies the multipliers' error, by 10⁵ over a lunar capture's
    loops. Lawden's condition at the burns beyond takes that error out, and moves nothing else.
    """
    lengths = norm(vector[ignites])
    slopes = dot(errors[ignites], unit(vector[ignites])[:, None])
    gram = slopes.T @ slopes + _BURN_ERROR**2 * np.eye(errors.shape[1])
    return vector + np.linalg.solve(gram, slopes.T @ (1 - lengths)) @ errors
