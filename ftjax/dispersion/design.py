"""A leg's guidance, designed on its linear covariance: where to correct, and with what gains."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.vectors import norm
from ftjax.dispersion.covariance import Covariance, Spread
from ftjax.dispersion.errors import Sigmas
from ftjax.dispersion.gains import (
    CURVATURE,
    FLOOR,
    Gains,
    controlled,
    steady_costs,
    strains,
    sweep,
    with_dv_costs,
)
from ftjax.dispersion.reference import ReferenceTrajectory
from ftjax.dispersion.stages import CONTROL, STATE, WAIT, R, V

PAUSE = 120.0  # seconds: the least room that is left round a correction

_TRACKING = 0.02, 12 * HOUR  # before a coast's first correction: its share, or at most seconds
_MISS, _CLOSING = 5.0, 1000.0  # a miss costs so many times the Δv to close it in so many seconds
_SPIRAL_MISS = 1e-3  # km/s: a weak engine that chased a smaller miss would steer wildly
_NO_APPROACH = 10.0  # times dearer again, at an entry
_LINEAR = 0.003  # of its radius: the farther a ship is from the course than this, the dearer
_MARGIN, _CLIMB = 5.0, 0.2  # sigmas kept above a floor; and km/s for a body's radius of that
_SPARE = 0.02  # radii: the most that is kept for errors that a later correction can take out
_WATCHED, _NEAR = 48, 15.0  # stages whose floors are kept; and sigmas within which one is near
_SMALL = 1e-4  # radii
_FIRST_DV, _LEAST_DV = 1e-3, 1e-6  # km/s of a correction, before any is known; and at least
_TRIED = 16  # slots for a correction in one turn
_FEW = 8  # corrections that are worth a second turn
_SPELL = 45 * DAY  # a longer coast counts as several


class Design(NamedTuple):
    """The stages at which it `decides`, its gains, and the `spread` that they give.

    The cost at the end is half the square of the misses times their `weights`.
    """

    decides: np.ndarray
    gains: Gains
    weights: np.ndarray
    spread: Spread


class Designer:
    """For a `course` whose misses at the end have the `jacobian`, and errors of the root `start`.

    Ships that `enter` end at an altitude. Those on `tables` learn their thrust, and correct by
    their steering alone.
    """

    def __init__(
        self,
        course: ReferenceTrajectory,
        jacobian: np.ndarray,
        sigmas: Sigmas,
        start: np.ndarray,
        enter: bool,
        tables: bool,
    ) -> None:
        self.course, self.jacobian, self.enter, self.tables = course, jacobian, enter, tables
        self._start, self._costs = start, steady_costs(course)
        self._widest = _widest_margins(course.clearances[:, 0], enter)
        self._covariance = Covariance(course, sigmas, self._costs, strains(course), tables)

    def arrival(self, root: np.ndarray) -> np.ndarray:
        """The root of the last departure, once ships that enter have come to their altitude."""
        if not self.enter:
            return root
        rate, altitude = self.course.transitions[-1][:, WAIT], self.jacobian[0]
        sinking = min(altitude @ rate, -1e-3)
        return root - (root @ altitude / sinking)[..., None] * rate

    def open_loop(self) -> Spread:
        """The spread with no guidance."""
        count = len(self.course)
        nothing = np.zeros((count, 1), bool), np.zeros((count, 1, CONTROL, STATE))
        return _first(self._covariance.spread(self._start, *nothing))

    def design(self, decides: np.ndarray) -> Design:
        """The guidance that decides at these stages."""
        gains, weights, found, _ = self._reweighted(decides[:, None], turns=3 if self.tables else 6)
        gains, found = jax.tree.map(lambda field: field[:, 0], gains), _first(found)
        return Design(decides, gains, weights[0], found)

    def least_clearances(self, design: Design, rows: range) -> np.ndarray:
        """The radii above the floors that a decision at the first of these stages aims to keep.

        That is minus infinity at a stage that is far from any floor.
        """
        clearances, found = self.course.clearances[:, 0], design.spread
        room = clearances[rows] / (found.clearance[rows] + _SMALL)
        least, near = np.full(len(rows), -np.inf), np.argsort(room)[:_WATCHED]
        if (near := near[room[near] < _NEAR]).size:
            given = design.decides, design.gains.feedback, found.corrections
            strays = self._covariance.unforeseen(rows[: near.max() + 1], *given)[near]
            margins = np.minimum(_MARGIN * strays, _MARGIN * found.surprise[rows][near] + _SPARE)
            least[near] = np.minimum(margins, self._widest[rows][near])
        return least

    def each_revolution(self, count: int) -> np.ndarray:
        """The stages at which a spiral's table is solved again, `count` times a revolution."""
        turns = np.cumsum(self.course.angles) * count / (2 * np.pi)
        turns *= max(1.0, (count + 1) / (turns[-1] + 1e-9))
        return np.append(False, np.diff(np.floor(turns[:-1]), prepend=0) > 0)

    def cheapest(self, count: int) -> np.ndarray:
        """The stages for up to `count` corrections on each coast, at the least mean Δv.

        Each in turn is moved to its best slot between its neighbours.
        """
        coasts = [(slots, count * spells) for slots, spells in self._slots() if slots.size]
        decides = np.zeros(len(self.course), bool)
        for slots, own in coasts:
            shares = np.linspace(0, 0.75, own) if own > 1 else np.array([0.3])
            decides[slots[np.round(shares * (slots.size - 1)).astype(int)]] = True
        for _ in range(2 if decides.sum() <= _FEW else 1):
            before = decides
            for slots, own in coasts:
                for turn in range(own):
                    decides = self._moved(decides, slots, turn)
            if (decides == before).all():
                break
        return decides

    def _moved(self, decides: np.ndarray, slots: np.ndarray, turn: int) -> np.ndarray:
        taken = np.r_[-1, np.flatnonzero(decides[slots]), slots.size]
        if turn + 2 >= taken.size:
            return decides
        free = np.linspace(taken[turn] + 1, taken[turn + 2] - 1, _TRIED).round().astype(int)
        tried = slots[np.union1d(free, taken[turn + 1])]
        designs = np.repeat(decides[:, None], tried.size, axis=1)
        designs[slots[taken[turn + 1]]] = False
        designs[tried, np.arange(tried.size)] = True
        return designs[
            :, np.nan_to_num(self._reweighted(designs, turns=3)[-1], nan=np.inf).argmin()
        ]

    def _slots(self) -> Iterator[tuple[np.ndarray, int]]:
        """For each coast: the stages that may begin with a correction, and its spells."""
        times, coasts = self.course.times, self.course.stages.burn < 0
        edges = np.flatnonzero(np.diff(coasts, prepend=False, append=False))
        for first, stop in edges.reshape(-1, 2):
            since, left = times[first:stop] - times[first], times[stop] - times[first:stop]
            tracked = max(PAUSE, min(_TRACKING[0] * left[0], _TRACKING[1]))
            yield (
                first + np.flatnonzero((since >= tracked) & (left >= PAUSE)),
                math.ceil(left[0] / _SPELL),
            )

    def _reweighted(
        self, decides: np.ndarray, turns: int
    ) -> tuple[Gains, np.ndarray, Spread, np.ndarray]:
        """Each design's gains, weights, spread and mean cost. The weights follow the spread."""
        course, dv, heights = self.course, self.course.stages.dv, self.course.clearances
        transitions = controlled(course, decides & (not self.tables))
        finest = _SPIRAL_MISS if self.tables else _LEAST_DV
        dear = _MISS * (_NO_APPROACH if self.enter else 1.0)
        spreads, misses = (
            np.full(decides.shape, _FIRST_DV),
            np.full((decides.shape[1], 2), _FIRST_DV),
        )
        stiffer, climb, held = np.ones(decides.shape), *np.zeros((2, *decides.shape))
        for _ in range(turns):
            weights = np.repeat(np.sqrt(dear / misses) / [_CLOSING, 1.0], 3, axis=1)
            costs = with_dv_costs(self._costs, dv, spreads)
            costs[..., CURVATURE, :] *= np.sqrt(stiffer)[..., None, None]
            costs[..., FLOOR, :] = held[..., None] * heights[:, None, 1:]
            gains = sweep(transitions, costs, weights[..., None] * self.jacobian, held * climb)
            found = self._covariance.spread(self._start, decides, gains.feedback)

            ends = (self.arrival(found.end) @ self.jacobian.T) ** 2
            misses = np.sqrt([ends[..., R].sum((1, 2)) / _CLOSING**2, ends[..., V].sum((1, 2))]).T
            misses, spreads = np.maximum(misses, finest), np.maximum(found.dv, _LEAST_DV)
            bent = 1 + (found.strain / _LINEAR) ** 2
            stiffer = np.sqrt(stiffer * bent)
            # A pass that might break a floor is aimed higher, and held to that aim.
            climb = (
                np.minimum(_MARGIN * found.clearance, self._widest[:, None]) - heights[:, :1]
            ).clip(min=0)
            shared = _CLIMB * climb / np.maximum((climb > 0).sum(axis=0), 1)
            held = np.maximum(0.5 * held, np.sqrt(shared) / (found.clearance + 1e-9))
        planned = norm(dv)[:, None]
        each = np.hypot(planned, found.dv) - planned + bent * found.cost
        return (
            gains,
            weights,
            found,
            each.sum(axis=0) + dear * misses.sum(axis=1) + _CLIMB * climb.max(axis=0),
        )


def _widest_margins(clearances: np.ndarray, enter: bool) -> np.ndarray:
    """The most radii to keep at each stage, so that the target is still in reach."""
    if not enter:
        return np.full(clearances.size, 0.5 * max(clearances[-2:].min(), 0.0))
    last_descent = np.minimum.accumulate(np.append(np.diff(clearances) < 0, True)[::-1])[::-1]
    return np.where(last_descent, 0.0, np.inf)


def _first(found: Spread) -> Spread:
    return Spread._make([found.end[0], *(field[:, 0] for field in found[1:])])
