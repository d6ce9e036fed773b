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
    fixed_costs,
    strains,
    sweep,
    with_dv_costs,
)
from ftjax.dispersion.limits import PAUSE
from ftjax.dispersion.reference import ReferenceTrajectory
from ftjax.dispersion.stages import CONTROL, STATE, WAIT, R, V

_TRACKING = 0.02, 12 * HOUR  # before a coast's first correction: its share, capped at these seconds
_MISS = 5.0  # a miss costs this many times the Δv that closes it in `_CLOSING`
_CLOSING = 1000.0  # seconds
_SPIRAL_MISS = 1e-3  # km/s: a weak engine that chased a smaller miss would steer wildly
_NO_APPROACH = 10.0  # factor on the cost of a miss at an entry, which has no closing approach
_LINEAR = 0.003  # of its radius: a ship's deviation past this is penalised as nonlinear
_MARGIN = 5.0  # sigmas kept above a floor
_CLIMB = 0.2  # km/s that one body radius of that margin costs
_SPARE = 0.02  # radii: the most that is kept for errors that a later correction can take out
_MONITORED = 48  # the most stages whose floors are enforced
_NEAR = 15.0  # sigmas within which a floor is near
_SMALL = 1e-4  # radii
_FIRST_DV = 1e-3  # km/s of a correction, before any is known
_LEAST_DV = 1e-6  # km/s: the least that is assumed for a correction
_TRIED = 16  # slots that are tried for a correction in one pass
_FEW = 8  # with up to this many corrections, their placement gets a second pass
_LONG_COAST = 45 * DAY  # a longer coast counts as several


class Design(NamedTuple):
    """The stages at which it `decides`, its gains, and the `spread` that they give.

    The cost at the end is half the square of the misses times their `weights`.
    """

    decides: np.ndarray
    gains: Gains
    weights: np.ndarray
    spread: Spread


class Designer:
    """For a `reference` whose final misses have the `jacobian`, and errors of the root `start`.

    Ships that `enter` end at an altitude. Those on `tables` learn their thrust, and correct by
    their steering alone.
    """

    def __init__(
        self,
        reference: ReferenceTrajectory,
        jacobian: np.ndarray,
        sigmas: Sigmas,
        start: np.ndarray,
        enter: bool,
        tables: bool,
    ) -> None:
        self.reference = reference
        self.jacobian = jacobian
        self.enter = enter
        self.tables = tables
        self._start = start
        self._costs = fixed_costs(reference)
        self._widest = _widest_margins(reference, enter)
        self._covariance = Covariance(reference, sigmas, self._costs, strains(reference), tables)

    def arrival(self, root: np.ndarray) -> np.ndarray:
        """The root of the final deviation, once ships that enter have come to their altitude."""
        if not self.enter:
            return root
        rate = self.reference.transitions[-1][:, WAIT]
        altitude = self.jacobian[0]
        sinking = min(altitude @ rate, -1e-3)
        return root - (root @ altitude / sinking)[..., None] * rate

    def open_loop(self) -> Spread:
        """The spread with no guidance."""
        count = len(self.reference)
        nothing = np.zeros((count, 1), bool), np.zeros((count, 1, CONTROL, STATE))
        return _first(self._covariance.spread(self._start, *nothing))

    def design(self, decides: np.ndarray) -> Design:
        """The guidance that decides at these stages."""
        gains, weights, found, _ = self._reweighted(
            decides[:, None], iterations=3 if self.tables else 6
        )
        gains = jax.tree.map(lambda field: field[:, 0], gains)
        found = _first(found)
        return Design(decides, gains, weights[0], found)

    def least_clearances(self, design: Design, rows: range) -> np.ndarray:
        """The radii above the floors that a decision at the first of these stages aims to keep.

        That is minus infinity at a stage that is far from any floor.
        """
        clearances = self.reference.clearances[:, 0]
        found = design.spread
        room = clearances[rows] / (found.clearance[rows] + _SMALL)
        least = np.full(len(rows), -np.inf)
        near = np.argsort(room)[:_MONITORED]
        # A ship that hurries to keep a deadline strays farther than its errors alone would take it.
        hurries = (self.reference.timed and room[-1] < _NEAR) or bool(self.reference.limits.sight)
        if (near := near[(room[near] < _NEAR) | hurries]).size:
            given = design.decides, design.gains.feedback, found.corrections
            strays = self._covariance.prediction_error(rows[: near.max() + 1], *given)[near]
            margins = np.minimum(_MARGIN * strays, _MARGIN * found.unpredicted[rows][near] + _SPARE)
            least[near] = np.minimum(margins, self._widest[rows][near])
        return least

    def each_revolution(self, count: int) -> np.ndarray:
        """The stages at which a spiral's table is solved again, `count` times a revolution."""
        turns = np.cumsum(self.reference.angles) * count / (2 * np.pi)
        turns *= max(1.0, (count + 1) / (turns[-1] + 1e-9))
        return np.append(False, np.diff(np.floor(turns[:-1]), prepend=0) > 0)

    def cheapest(self, count: int) -> np.ndarray:
        """The stages for up to `count` corrections on each coast, at the least mean Δv.

        Each in turn is moved to its best slot between its neighbours.
        """
        coasts = [(slots, count * multiple) for slots, multiple in self._slots() if slots.size]
        decides = np.zeros(len(self.reference), bool)
        for slots, own in coasts:
            shares = np.linspace(0, 0.75, own) if own > 1 else np.array([0.3])
            decides[slots[np.round(shares * (slots.size - 1)).astype(int)]] = True
        for _ in range(2 if decides.sum() <= _FEW else 1):
            before = decides
            for slots, own in coasts:
                for index in range(own):
                    decides = self._moved(decides, slots, index)
            if (decides == before).all():
                break
        return decides

    def _moved(self, decides: np.ndarray, slots: np.ndarray, index: int) -> np.ndarray:
        taken = np.r_[-1, np.flatnonzero(decides[slots]), slots.size]
        if index + 2 >= taken.size:
            return decides
        free = np.linspace(taken[index] + 1, taken[index + 2] - 1, _TRIED).round().astype(int)
        tried = slots[np.union1d(free, taken[index + 1])]
        designs = np.repeat(decides[:, None], tried.size, axis=1)
        designs[slots[taken[index + 1]]] = False
        designs[tried, np.arange(tried.size)] = True
        costs = self._reweighted(designs, iterations=3)[-1]
        return designs[:, np.nan_to_num(costs, nan=np.inf).argmin()]

    def _slots(self) -> Iterator[tuple[np.ndarray, int]]:
        """Each coast's stages that may begin with a correction, and how many coasts it equals."""
        times = self.reference.times
        rest = self.reference.limits.rest
        coasts = self.reference.stages.burn < 0
        edges = np.flatnonzero(np.diff(coasts, prepend=False, append=False))
        for first, stop in edges.reshape(-1, 2):
            since = times[first:stop] - times[first]
            left = times[stop] - times[first:stop]
            tracked = max(PAUSE, min(_TRACKING[0] * left[0], _TRACKING[1]))
            slots = np.flatnonzero((since >= max(tracked, PAUSE + rest)) & (left >= PAUSE + rest))
            slots = slots[self.reference.in_view[first + slots]]
            slots = _spaced(slots, since, PAUSE + rest) if rest else slots
            yield first + slots, math.ceil(left[0] / _LONG_COAST)

    def _reweighted(
        self, decides: np.ndarray, iterations: int
    ) -> tuple[Gains, np.ndarray, Spread, np.ndarray]:
        """Each design's gains, weights, spread and mean cost. The weights follow the spread."""
        reference = self.reference
        dv = self.reference.stages.dv
        heights = self.reference.clearances
        transitions = controlled(reference, decides & (not self.tables))
        finest = _SPIRAL_MISS if self.tables else _LEAST_DV
        miss_cost = _MISS * (_NO_APPROACH if self.enter else 1.0)
        spreads = np.full(decides.shape, _FIRST_DV)
        misses = np.full((decides.shape[1], 2), _FIRST_DV)
        stiffer = np.ones(decides.shape)
        climb, held = np.zeros((2, *decides.shape))
        for _ in range(iterations):
            weights = np.repeat(np.sqrt(miss_cost / misses) / [_CLOSING, 1.0], 3, axis=1)
            costs = with_dv_costs(self._costs, dv, spreads)
            costs[..., CURVATURE, :] *= np.sqrt(stiffer)[..., None, None]
            costs[..., FLOOR, :] = held[..., None] * heights[:, None, 1:]
            gains = sweep(transitions, costs, weights[..., None] * self.jacobian, held * climb)
            found = self._covariance.spread(self._start, decides, gains.feedback)

            ends = (self.arrival(found.end) @ self.jacobian.T) ** 2
            misses = np.sqrt([ends[..., R].sum((1, 2)) / _CLOSING**2, ends[..., V].sum((1, 2))]).T
            misses = np.maximum(misses, finest)
            spreads = np.maximum(found.dv, _LEAST_DV)
            nonlinearity = 1 + (found.strain / _LINEAR) ** 2
            stiffer = np.sqrt(stiffer * nonlinearity)
            # A pass that might break a floor is aimed higher, and held to that aim.
            climb = (
                np.minimum(_MARGIN * found.clearance, self._widest[:, None]) - heights[:, :1]
            ).clip(min=0)
            climb[reference.by_the_sphere] = 0.0  # a path may follow it, so no one aim would do
            shared = _CLIMB * climb / np.maximum((climb > 0).sum(axis=0), 1)
            held = np.maximum(0.5 * held, np.sqrt(shared) / (found.clearance + 1e-9))
        planned = norm(dv)[:, None]
        stage_costs = np.hypot(planned, found.dv) - planned + nonlinearity * found.cost
        return (
            gains,
            weights,
            found,
            stage_costs.sum(axis=0) + miss_cost * misses.sum(axis=1) + _CLIMB * climb.max(axis=0),
        )


def _spaced(slots: np.ndarray, times: np.ndarray, apart: float) -> np.ndarray:
    """The first of the `slots`, and each that is so many seconds from the last one taken."""
    taken = list(slots[:1])
    for slot in slots[1:]:
        if times[slot] - times[taken[-1]] >= apart:
            taken.append(slot)
    return np.array(taken, int)


def _widest_margins(reference: ReferenceTrajectory, enter: bool) -> np.ndarray:
    """The most radii to keep at each stage, so that the target is still in reach."""
    timed = reference.timed
    clearances = reference.clearances[: -1 if timed else None, 0]
    if enter:
        last_descent = np.minimum.accumulate(np.append(np.diff(clearances) < 0, True)[::-1])[::-1]
        widest = np.where(last_descent, 0.0, np.inf)
    else:
        widest = np.full(clearances.size, 0.5 * max(clearances[-2:].min(initial=np.inf), 0.0))
    return np.append(widest, np.inf) if timed else widest


def _first(found: Spread) -> Spread:
    """The spread of the first design."""
    return Spread(
        end=found.end[0],
        dv=found.dv[:, 0],
        clearance=found.clearance[:, 0],
        unpredicted=found.unpredicted[:, 0],
        strain=found.strain[:, 0],
        cost=found.cost[:, 0],
        corrections=found.corrections[:, 0],
    )
