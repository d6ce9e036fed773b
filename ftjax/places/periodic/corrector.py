"""Multiple shooting for the path that stays nearest to a list of states."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftjax.core.records import DEFAULT_SHIP
from ftjax.flight.arc import ARC, ARC_END
from ftjax.flight.linear import LinearArcs
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.flight.schedule import NO_BURNS, Propagation, arcs_of
from ftjax.forces.model import SURFACE
from ftjax.forces.world import World
from ftjax.numerics.optimise.tridiagonal import Chain, least_change
from ftjax.places.endpoint import EXACT

_ROUGH = 1e-9  # rtol, until the defects are small
_PENALTIES = 10.0 ** np.arange(1, 8)  # on the defects, against the distance from the guess
_KEEPING_PENALTY = 1e3
_SETTLED = 0.05  # of the distance from the guess: a step after which the penalty may rise
_HOPELESS, _NEARLY_CLOSED, _CLOSED = 200.0, 2.0, 1e-5  # km, of the largest defect
_ITERATIONS, _HALVINGS = 15, 5


class NoPathError(Exception):
    """None was found near the guess."""


class _Coasts(NamedTuple):
    """Scaled `nodes`, each coast's defect at the next one, and its state transition matrix."""

    nodes: np.ndarray
    defects: np.ndarray
    matrices: np.ndarray


class Corrector:
    """Paths near a `guess`, which has a row of km and km/s from the Earth at each time `t`.

    A velocity counts for as much as the distance that it covers in a `timescale` of seconds. A
    node moves only as its 6×6 projection in `free` allows.
    """

    def __init__(
        self, world: World, t: np.ndarray, guess: np.ndarray, free: np.ndarray, timescale: float
    ) -> None:
        self._world = world
        self._t = t
        self._arcs = LinearArcs(CRAFT_SOLVER, world)
        self._scale = np.repeat([1.0, timescale], 3)
        self._guess = guess * self._scale
        self._free = free
        self._order = np.arange(t.size - 1)

    def coast(self, advance: Callable[[float], None] = lambda _: None) -> np.ndarray:
        """The nodes of one unbroken coast, about the nearest by least squares.

        `advance` is told each share of the work as it is done.
        """
        flown = self._penalised(_PENALTIES, advance)
        for _ in range(_ITERATIONS):
            flown = self._fly(flown.nodes + self._step(flown, flown.nodes, np.zeros(6)), EXACT)
            if np.abs(flown.defects).max() < _CLOSED:
                return flown.nodes / self._scale
        raise NoPathError

    def kept(self) -> np.ndarray:
        """The nodes of a station-kept path: at each, the velocity may jump a little."""
        flown = self._penalised(_PENALTIES[_PENALTIES <= _KEEPING_PENALTY], lambda _: None)
        slack = np.repeat([0.0, 1 / _KEEPING_PENALTY], 3)
        for _ in range(3 * _ITERATIONS):
            flown = self._fly(flown.nodes + self._step(flown, self._guess, slack), EXACT)
            if np.abs(flown.defects[:, :3]).max() < _CLOSED:
                return flown.nodes / self._scale
        raise NoPathError

    def _penalised(self, penalties: np.ndarray, advance: Callable[[float], None]) -> _Coasts:
        """The least of distance² + penalty × defects², for each penalty in turn.

        So each stage starts close to its answer. Newton's method alone wanders off along the
        directions in which an orbit is neither stable nor unstable.
        """
        flown = self._fly(self._guess, _ROUGH)
        for penalty in penalties:
            for _ in range(_ITERATIONS):
                before = flown
                flown = self._descend(flown, penalty)
                moved, off = (np.abs(flown.nodes - x).max() for x in (before.nodes, self._guess))
                if moved <= _SETTLED * off:
                    break
            advance(1 / (len(penalties) + 1))
            largest = np.abs(flown.defects).max()
            if penalty > 10 * _KEEPING_PENALTY and largest > _HOPELESS:
                raise NoPathError
            if largest < _NEARLY_CLOSED:
                break
        return flown

    def _descend(self, flown: _Coasts, penalty: float) -> _Coasts:
        def cost(path: _Coasts) -> float:
            return np.square(path.nodes - self._guess).sum() + penalty * (path.defects**2).sum()

        step = self._step(flown, self._guess, np.full(6, 1 / penalty))
        tries = (self._fly(flown.nodes + 0.5**k * step, _ROUGH) for k in range(_HALVINGS))
        return next((tried for tried in tries if cost(tried) < cost(flown)), flown)

    def _fly(self, nodes: np.ndarray, rtol: float) -> _Coasts:
        r, v = np.hsplit(nodes[:-1] / self._scale, 2)
        t = self._t
        given = DEFAULT_SHIP.full_mass, np.diff(t), NO_BURNS, DEFAULT_SHIP, SURFACE, rtol
        arcs = arcs_of(np, self._world, Propagation(t[:-1], r, v, *given))
        # A guess may pass through the Moon on its way to an answer.
        arcs = arcs._replace(r=r[:, None], v=v[:, None], solid=rtol == EXACT)
        jets = np.zeros((len(r), ARC.size, 7))
        jets[..., 0] = ARC.to_rows(arcs, (len(r), 1))[:, 0]
        jets[:, ARC.at.r.start : ARC.at.v.stop, 1:] = np.diag(1 / self._scale)
        # Lanes wait for their slowest, so arcs of like length are flown together.
        ends = self._arcs(jets[self._order])[np.argsort(self._order)]
        self._order = np.argsort(ends[:, ARC_END.at.steps, 0])
        ends = ends[:, ARC_END.at.r.start : ARC_END.at.v.stop] * self._scale[:, None]
        return _Coasts(nodes, ends[..., 0] - nodes[1:], ends[..., 1:])

    def _step(self, flown: _Coasts, toward: np.ndarray, slack: np.ndarray) -> np.ndarray:
        """The Gauss–Newton step that leaves the nodes nearest to those that it is `toward`.

        A defect's square is weighed by 1 / `slack`, so with none it must vanish.
        """
        (nodes, defects, matrices), free = flown, self._free
        off = (nodes - toward)[..., None]
        left = defects - (matrices @ off[:-1] - off[1:])[..., 0]
        change = least_change(Chain(left, matrices @ free[:-1], -free[1:]), slack)
        if not np.isfinite(change).all():  # a flight failed, or the equations are singular
            raise NoPathError
        return (free @ (change[..., None] - off))[..., 0]
