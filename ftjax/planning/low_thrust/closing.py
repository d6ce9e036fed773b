"""The least change to a spiral's tables with which it docks in the whole model.

This is multiple shooting with every row a node. A row keeps its place in its burn, and its time
gives way: were the times held, a small error in the period would put the steering out of phase.
"""

import logging
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import cross, norm, unit
from ftjax.numerics.optimise.tridiagonal import Chain, least_change
from ftjax.planning.low_thrust.rows import CLOCK, MASS, STATE, Rows

log = logging.getLogger("ftjax")

_CLOSED = 3e-12  # of the radius and the speed: the defects' root mean square, and the miss
_NEAR = 1e-9  # the same, where rounding stops the fall
_ITERATIONS = 16
_ROOMY = 0.3  # radians of the arcs beside it, from which a row slides freely
_PROBES = np.array([1.0, 1e-3, 1.0])  # s, kg and s
_TURN, _SLIDE = slice(STATE, STATE + 3), STATE + 3  # among the unknowns of a row
_ON_TIME = 10.0  # the freedom of a row's time (s), if the Earth's turning may hide the ship
_LATE = 0.01  # of the flight, as the size of a time. With more, rounding spoils the last one.
_LOOSE = 30.0  # of a state's own size: a freedom at which its change costs next to nothing


class Aim(NamedTuple):
    """`state` gives the km and km/s to end on, from the seconds, the mass and a lead in phase (s).

    That lead is zero unless the phase is `free`. The `seconds` are free if they are None.
    """

    state: Callable[[float, float, float], np.ndarray]
    free: bool
    seconds: float | None


class Change(NamedTuple):
    """To the rows' states and directions, to their longitudes, and to the lead.

    It is linear if its `size` is under one.
    """

    states: np.ndarray
    directions: np.ndarray
    slides: np.ndarray
    lead: float
    size: float


class LinearisedTables:
    """How the end of some `rows` moves with their defects, their directions and their slides.

    The `transitions` carry a change in each row's state to the next row's longitude.
    """

    def __init__(self, rows: Rows, aim: Aim, lead: float = 0.0) -> None:
        self._aim = aim
        matrices = rows.matrices()
        r, v = rows.states[1:, :3], rows.states[1:, 3:6]
        # Each arc lasts until it has gone as far round as its next row.
        self._ahead = np.pad(
            unit(cross(cross(r, v), r)) / norm(r)[:, None], ((0, 0), (0, STATE - 3))
        )
        self._onward = matrices[..., -1] / (matrices[..., -1] * self._ahead).sum(1, keepdims=True)
        matrices = matrices[..., :-1] - self._onward[..., None] * (
            self._ahead[:, None] @ matrices[..., :-1]
        )

        self.transitions = matrices[..., :STATE]

        at = np.array([*rows.states[-1, CLOCK:], lead])
        moves = [
            (aim.state(*(at + probe)) - aim.state(*(at - probe))) / (2 * probe.sum())
            for probe in np.diag(_PROBES)[: 2 + aim.free]
        ]
        # A node is a row's state, turn and slide. One more link and node hold the aim and the lead.
        own, onward = np.zeros((2, len(rows.states), STATE, _SLIDE + 1))
        square = np.eye(3) - rows.directions[..., None] * rows.directions[:, None]
        own[:-1, :, :STATE] = matrices[..., :STATE]
        onward[:-1, :, :STATE] = -np.eye(STATE)
        own[:-1, :, _TURN] = matrices[..., _TURN] @ square[:-1]
        onward[:-1, :, _TURN] = matrices[..., _TURN.stop :] @ square[1:]
        onward[:-1, :, _SLIDE] = self._onward
        own[-1, :, :STATE] = np.eye(STATE)
        own[-1, :6, CLOCK:STATE] = -np.transpose(moves[:2])
        onward[-1, :6, _SLIDE] = -moves[2] if aim.free else 0.0
        for free in [MASS] + [CLOCK] * (aim.seconds is None):
            own[-1, free, free], onward[-1, free, free] = 0.0, 1.0
        self._freedom = _freedoms(rows)
        self._links = own * self._freedom[:-1, None], onward * self._freedom[1:, None]

    def change(self, rows: Rows, defects: np.ndarray, lead: float) -> Change:
        """The least that closes these `defects`, and reaches the aim."""
        forcing = defects - self._onward * (self._ahead * defects).sum(1, keepdims=True)
        miss = _miss(rows, self._aim, lead)
        residuals = np.vstack([forcing, np.pad(miss, (0, STATE - miss.size))])
        nodes = self._freedom * least_change(Chain(residuals, *self._links))
        states, turns, slides = nodes[:-1, :STATE], nodes[:-1, _TURN], nodes[:-1, _SLIDE]
        states[1:] -= self._onward * slides[1:, None]
        # The rows between two switches move with them, so that none is overtaken.
        switches = np.flatnonzero(np.r_[True, rows.runs[:-1] != rows.runs[1:], True])
        at = rows.longitudes[switches]
        squeezed = np.abs(np.diff(slides[switches])) / np.diff(at)
        slides = np.interp(rows.longitudes, at, slides[switches])
        moved = norm(states[:, :3]) / norm(rows.states[:, :3])
        sizes = norm(turns) / 0.1, squeezed / 0.2, np.abs(slides) / 0.1, moved / 0.03
        return Change(states, turns, slides, nodes[-1, _SLIDE], float(max(map(np.max, sizes))))


@np.errstate(all="ignore")
def closed(
    rows: Rows, aim: Aim, defects: np.ndarray, linear: LinearisedTables
) -> tuple[Rows, float] | None:
    """`rows` with no defects that end on the `aim`, and the lead in phase there. Or None."""
    lead, before = 0.0, np.inf
    for _ in range(_ITERATIONS):
        change = linear.change(rows, defects, lead)
        share = min(1.0, 2 / change.size)
        states = rows.states + share * change.states
        turned = rows.directions + share * change.directions
        rows = rows._replace(states=states, directions=unit(turned)).slid(share * change.slides)
        lead = lead + share * change.lead
        if not (rows.durations > 0).all() or not np.isfinite(defects := rows.defects()).all():
            return None
        sizes = norm(rows.states[1:, :6].reshape(-1, 2, 3)).repeat(3, axis=1)
        miss = np.abs(_miss(rows, aim, lead)[:6] / sizes[-1]).max()
        error = max(np.sqrt(np.mean((defects[:, :6] / sizes) ** 2)), 1e-3 * miss)
        log.debug("Closing: change %.2g, error %.2g", change.size, error)
        if error < _CLOSED or 0.5 * before < error < _NEAR:
            return rows, lead
        if error > 0.1 * before or share < 1:
            linear = LinearisedTables(rows, aim, lead)
        before = error
    return None


def _miss(rows: Rows, aim: Aim, lead: float) -> np.ndarray:
    last = rows.states[-1]
    miss = last[:6] - aim.state(last[CLOCK], last[MASS], lead)
    return miss if aim.seconds is None else np.append(miss, last[CLOCK] - aim.seconds)


def _freedoms(rows: Rows) -> np.ndarray:
    """Each unknown's change for a like loss of Δv."""
    angles = np.diff(rows.longitudes)
    seconds = rows.durations
    room = np.minimum(angles, np.append(angles[1:], np.inf))
    fired = np.convolve(seconds * rows.runs, [0.5, 0.5])
    turns = np.where(fired > 0, fired, np.inf) ** -0.5
    slides = rows.slides[1:] * np.sqrt(angles / seconds) * np.minimum(room / _ROOMY, 1.0)
    freedom = np.ones((len(rows.states) + 1, _SLIDE + 1))
    sizes = norm(rows.states[:, :6].reshape(-1, 2, 3)).repeat(3, axis=1)
    sizes = np.column_stack(
        [sizes, np.full(len(sizes), _LATE * seconds.sum()), rows.states[:, MASS]]
    )
    freedom[:-1, :STATE], freedom[0, :STATE] = _LOOSE * sizes, 0.0
    if rows.request.goal.views:
        freedom[1:-2, CLOCK] = _ON_TIME
    freedom[:-1, _TURN], freedom[1:-1, _SLIDE] = turns[:, None], slides
    freedom[-1, _SLIDE] = 1e3 * np.sqrt(seconds[-1] / angles[-1])  # the lead costs nothing
    return freedom
