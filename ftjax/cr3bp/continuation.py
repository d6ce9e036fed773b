"""Pseudo-arclength continuation of the orbits that are their own mirror image in the xz plane.

Such an orbit crosses that plane twice, at right angles. It is flown a quarter of a period from
each crossing, and the two flights must meet. So neither ends in a close pass, where an error in
the time would be far from linear.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.status import Status
from ftjax.cr3bp.flow import flow, rates
from ftjax.cr3bp.potential import distances, hill_radius, local_jacobi
from ftjax.numerics.optimise.minimise import minimise
from ftjax.numerics.optimise.program import Effort, Terms

# The unknowns are x, z and vy at each crossing, and then the period.
X, Z, VY = [0, 3], [1, 4], [2, 5]
PERIOD = 6
IN_STATE = [0, 2, 4]

# The components of the gap that count, and the unknowns that may move.
_PLANAR = [0, 1, 3, 4], [0, 2, 3, 5, 6]
_SPATIAL = list(range(6)), list(range(7))
_CLOSED = 1e-10  # a scaled gap, after whose last step the next would be lost in rounding
_LEAST_STEP = 1e-5  # of arclength in the scaled unknowns: the family ends if it needs less
_FIRST_STEP = 0.02  # of arclength, from the first member
_MOST_STEP = 0.2  # of arclength: a longer step gives fewer members, and poorer guesses
_MOST_TURN = 0.2  # radians, of the tangent in a step
_MOST_MEMBERS = 1500

# A family ends where it nearly hits a body.
_NEAREST_LARGER = 0.02  # units of length from the larger body
_NEAREST_SMALLER = 2e-4  # Hill radii from the smaller body


class Member(NamedTuple):
    """An orbit's `unknowns`, their `tangent` along its family, and the defect's `jacobian`."""

    unknowns: np.ndarray
    tangent: np.ndarray
    jacobian: np.ndarray


def crossings(unknowns: np.ndarray) -> np.ndarray:
    """The states at the two crossings, from the smaller body."""
    states = np.zeros((2, 6))
    states[:, IN_STATE] = unknowns[:PERIOD].reshape(2, 3)
    return states


def defect(mu: float, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gap between the two flights, and its Jacobian."""
    quarter = 0.25 * unknowns[PERIOD]
    ends, (forward, backward) = flow(mu, crossings(unknowns), (quarter, -quarter))
    longer = 0.25 * (rates(mu, ends[0]) + rates(mu, ends[1]))
    return ends[0] - ends[1], np.column_stack(
        [forward[:, IN_STATE], -backward[:, IN_STATE], longer]
    )


class _FamilyCorrector:
    """The program for an orbit near a `guess`, with no displacement `along` a given direction."""

    norms = None

    def __init__(self, mu: float, guess: np.ndarray, along: np.ndarray) -> None:
        self._mu = mu
        self._guess = guess
        self.scale = _scale(mu, guess)
        self._rows, self.free = _SPATIAL if guess[Z].any() else _PLANAR
        self._along = _unit((along / self.scale)[self.free])
        self.size = len(self.free)
        self.terms = Terms(equalities=self.size)
        self.outputs = 1 + self.size
        # Each residual is in units of the most that a change of one could do to it.
        self._units: np.ndarray | None = None

    def unknowns(self, x: np.ndarray) -> np.ndarray:
        """The unknowns at the scaled displacement `x` from the guess."""
        unknowns = self._guess.copy()
        unknowns[self.free] += x * self.scale[self.free]
        return unknowns

    def __call__(self, candidates: np.ndarray, x: np.ndarray, wanted: Any = None) -> np.ndarray:
        jets = np.zeros((1, 1 + self.size, 1 + self.size))
        if not np.abs(x).max() < 2 * _MOST_STEP:
            return jets + np.nan
        gap, self.jacobian = defect(self._mu, self.unknowns(x[0]))
        slopes = (self.jacobian * self.scale)[self._rows][:, self.free]
        if self._units is None:
            self._units = np.linalg.norm(slopes, axis=1, keepdims=True)
        jets[0, 1:-1] = np.column_stack([gap[self._rows], slopes]) / self._units
        jets[0, -1] = self._along @ x[0], *self._along
        return jets


def corrected(mu: float, guess: np.ndarray, along: np.ndarray) -> Member | None:
    """The orbit that is near `guess`, without moving `along` a direction."""
    program = _FamilyCorrector(mu, _at_one_energy(mu, guess), along)
    found = minimise(program, Effort(np.array([_CLOSED]), gain=0.0, iterations=0))
    if found.status[0] != Status.OK:
        return None
    tangent = np.zeros(7)
    tangent[program.free] = np.linalg.solve(found.jets[0, 1:, 1:], np.eye(program.size)[-1])
    return Member(program.unknowns(found.x[0]), program.scale * _unit(tangent), program.jacobian)


def continued(mu: float, member: Member) -> Iterator[Member]:
    """`member` and those that follow it, until the family meets a body or falls into the plane."""
    step = _FIRST_STEP
    spatial = member.tangent[Z].any()
    side = np.sign(member.tangent[Z[0]])
    for _ in range(_MOST_MEMBERS):
        yield member
        scale = _scale(mu, member.unknowns)
        heading = _unit(member.tangent / scale)
        while True:
            found = corrected(mu, member.unknowns + step * heading * scale, member.tangent)
            turn = (
                np.inf if found is None else np.linalg.norm(_unit(found.tangent / scale) - heading)
            )
            if found is not None and turn < _MOST_TURN:
                break
            if (step := 0.5 * step) < _LEAST_STEP:
                return
        member = found
        step = min(step * (1.5 if turn < 0.5 * _MOST_TURN else 1.0), _MOST_STEP)
        far, near = np.min(distances(crossings(member.unknowns).T), axis=1)
        hits = far < _NEAREST_LARGER or near < _NEAREST_SMALLER * hill_radius(mu)
        if hits or (spatial and side * member.unknowns[Z[0]] <= 0):
            return


def zero_between(mu: float, one: Member, other: Member, level: Callable[[Member], float]) -> Member:
    """The member at which `level` is zero, between two neighbours where its signs differ."""
    from scipy.optimize import brentq  # here, since it takes long to import

    chord = other.unknowns - one.unknowns
    scale = _scale(mu, one.unknowns)
    length = np.linalg.norm(chord / scale)
    first, last = (length * scale * _unit(member.tangent / scale) for member in (one, other))
    known = {0.0: one, 1.0: other}

    def at(share: float) -> Member:
        if share not in known:
            bow = share * (1 - share) * ((1 - share) * (first - chord) - share * (last - chord))
            found = corrected(mu, one.unknowns + share * chord + bow, chord)
            if found is None:
                raise ValueError(
                    f"mu is {mu:g}, and its family is lost here. Ask for another orbit."
                )
            known[share] = found
        return known[share]

    return at(brentq(lambda share: level(at(share)), 0.0, 1.0, xtol=1e-11))


def _scale(mu: float, unknowns: np.ndarray) -> np.ndarray:
    """The change in each unknown that makes a clearly different orbit."""
    scale = unknowns.copy()
    scale[X] = scale[Z] = np.minimum(*distances(crossings(unknowns).T))
    scale[VY] = np.abs(unknowns[VY]) + hill_radius(mu)
    return scale


def _at_one_energy(mu: float, unknowns: np.ndarray) -> np.ndarray:
    """Give a much faster crossing the other's Jacobi constant, which a linear step loses."""
    slow, fast = order = np.argsort(np.abs(unknowns[VY]))
    low, high = unknowns[VY][order]
    constants = local_jacobi(mu, crossings(unknowns).T)
    square = high**2 + constants[fast] - constants[slow]
    if abs(high) < 2 * abs(low) or square <= 0:
        return unknowns
    return np.where(np.arange(7) == VY[fast], np.copysign(np.sqrt(square), high), unknowns)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
