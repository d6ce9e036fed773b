"""Solving the rest of a flight again for many ships, by multiple shooting about one reference.

Each iteration flies every stage from the last one's states, and takes what the linear model missed
as a known defect. The reference's own gains then give the next states, so no ship needs a Jacobian.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import norm
from ftjax.dispersion.gains import Gains
from ftjax.dispersion.reference import ReferenceTrajectory
from ftjax.dispersion.stages import CONTROL, DV, STATE

_SETTLED = 2e-4  # the root of twice the km/s that an iteration's change to the defects would cost
_ITERATIONS = 25
_AT_ONCE = 2**16  # stages of all ships
_FLOOR_ITERATIONS = 60  # of the coordinate ascent on the floors' multipliers
_FLOOR_GAP = 1e-7  # radii within which a floor is met
_FLOOR_COST_BOUND = 0.1  # km/s, past which a floor is out of reach


class Arrival(NamedTuple):
    """The weighted misses of some last states, and their derivative on the reference."""

    misses: Callable[[np.ndarray], np.ndarray]
    jacobian: np.ndarray


class Retargeter:
    """Solves these `rows` of a reference's stages, under `gains`.

    Past them the flight is taken as linear, unless they end at the `arrival`. Each one's clearance
    must be over its number in `least`, which is minus infinity where no floor is near.
    """

    def __init__(
        self,
        reference: ReferenceTrajectory,
        gains: Gains,
        rows: range,
        least: np.ndarray,
        arrival: Arrival | None,
    ) -> None:
        self._reference = reference
        self._rows = slice(rows.start, rows.stop)
        self._arrival = arrival if rows.stop == len(reference) else None
        self._transitions = reference.transitions[self._rows]
        self._roots = gains.roots[1:][self._rows]
        self._feedback, self._passes, self._inverses = (
            field[self._rows] for field in (gains.feedback, gains.passes, gains.inverses)
        )
        self._biases = gains.biases[self._rows]
        self._near = np.flatnonzero(np.isfinite(least))
        self._least = least[self._near]
        self._clearances = reference.clearances[self._rows][self._near]
        self._lifts = self._responses()
        self._lifted = self._heights(self._lifts)

    def __call__(self, x: np.ndarray, keep: int) -> np.ndarray:
        """The control and the deviation at each of `keep` stages and after them, for each ship.

        The ships' deviations are `x`. One that does not converge gets its best iteration.
        """
        size = max(_AT_ONCE // len(self._transitions), 1)
        parts = [self._solve(x[k : k + size])[: keep + 1] for k in range(0, len(x), size)]
        return np.concatenate(parts, axis=1)

    def _solve(self, x: np.ndarray) -> np.ndarray:
        count = len(self._transitions)
        # The defects on each stage's end, and then on the misses and on the clearances.
        best = np.zeros((len(x), STATE * (count + 1) + self._near.size))
        answer = np.zeros((count + 1, len(x), CONTROL + STATE))
        change = np.zeros_like(best)
        least = np.full(len(x), np.inf)
        share = np.ones(len(x))
        rows = np.arange(len(x))
        for iteration in range(_ITERATIONS):
            tried = best[rows] + share[rows, None] * change[rows]
            z = self._linear(x[rows], tried)
            left = self._defects(z) - tried
            size = self._size(left)
            better = (size < least[rows]) | (iteration == 0)
            kept = rows[better]
            best[kept] = tried[better]
            change[kept] = left[better]
            least[kept] = size[better]
            answer[:, kept] = z[:, better]
            share[rows] = np.where(better, np.minimum(1.5 * share[rows], 1.0), 0.5 * share[rows])
            rows = rows[(least[rows] > _SETTLED) & (share[rows] > 0.05)]
            if not rows.size:
                break
        if (settled := least <= _SETTLED).any():  # the last change is known, and costs no flight
            answer[:, settled] = self._linear(x[settled], (best + change)[settled])
        return answer

    def _parts(self, defects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        edge = STATE * len(self._transitions)
        stages = defects[:, :edge].reshape(len(defects), -1, STATE).swapaxes(0, 1)
        return stages, defects[:, edge : edge + STATE], defects[:, edge + STATE :]

    def _size(self, defects: np.ndarray) -> np.ndarray:
        stages, misses, heights = self._parts(defects)
        squares = ((stages @ self._roots.mT) ** 2).sum((0, 2)) + (misses**2).sum(1)
        return np.sqrt(squares + (heights**2).sum(1))

    def _defects(self, z: np.ndarray) -> np.ndarray:
        """The true flights from `z` minus the linear ones."""
        ends, clearances = self._reference.step(self._rows, z[:-1])
        stages = (ends - z[:-1] @ self._transitions.mT).swapaxes(0, 1).reshape(z.shape[1], -1)
        misses = np.zeros((z.shape[1], STATE))
        x = z[-1, :, CONTROL:]
        if arrival := self._arrival:
            misses[:, :6] = arrival.misses(self._reference.states[-1] + x) - x @ arrival.jacobian.T
        heights = clearances[self._near].T - self._clearances[:, 0] - self._heights(z)
        return np.column_stack([stages, misses, heights])

    def _linear(self, x: np.ndarray, defects: np.ndarray) -> np.ndarray:
        """The cheapest linear flights under these `defects` that keep the floors."""
        stages, offset, heights = self._parts(defects)
        ahead = np.zeros((len(stages), len(x), CONTROL))
        weighed = stages @ self._roots.mT
        for k in reversed(range(len(stages))):
            passed = (offset + weighed[k]) @ self._passes[k] + self._biases[k]
            ahead[k], offset = passed[:, :CONTROL], passed[:, CONTROL:]
        z = self._forward(x, -ahead @ self._inverses.mT, stages)
        short = self._least - (self._clearances[:, 0] + heights + self._heights(z))
        if (low := (short > 0).any(axis=1)).any():
            z[:, low] += self._multipliers(short[low]) @ self._lifts
        return z

    def _forward(self, x: np.ndarray, ahead: np.ndarray, defects: np.ndarray) -> np.ndarray:
        z = np.zeros((len(ahead) + 1, len(x), CONTROL + STATE))
        for k, transition in enumerate(self._transitions):
            z[k, :, :CONTROL] = x @ self._feedback[k].T + ahead[k]
            z[k, :, CONTROL:] = x
            x = z[k] @ transition.T + defects[k]
        z[-1, :, CONTROL:] = x
        return z

    def _heights(self, z: np.ndarray) -> np.ndarray:
        """The linear change in each monitored clearance, for each ship."""
        return np.einsum("ksi,ki->sk", z[self._near], self._clearances[:, 1:])

    def _responses(self) -> np.ndarray:
        """How the cheapest flight responds to a multiplier of 1 km/s on each monitored floor."""
        count = len(self._transitions)
        floors = self._near.size
        gradients = np.zeros((count, floors, CONTROL + STATE))
        ahead = np.zeros((count, floors, CONTROL))
        if not floors:
            return np.zeros((count + 1, 0, CONTROL + STATE))
        gradients[self._near, np.arange(floors)] = self._clearances[:, 1:]
        later = np.zeros((floors, STATE))
        for k in reversed(range(count)):
            u, x = np.hsplit(gradients[k] + later @ self._transitions[k], [CONTROL])
            ahead[k] = u @ self._inverses[k] @ self._inverses[k].T
            later = x + u @ self._feedback[k]
        return self._forward(0 * later, ahead, np.zeros(count))

    def _multipliers(self, short: np.ndarray) -> np.ndarray:
        """Each floor's multiplier that makes up these shortfalls, by coordinate ascent."""
        ships = np.arange(len(short))
        multipliers = np.zeros_like(short)
        own = np.maximum(np.diag(self._lifted), 1e-30)
        most = _FLOOR_COST_BOUND / (norm(self._lifts[..., DV]).sum(axis=0) + 1e-30)
        for _ in range(_FLOOR_ITERATIONS):
            steps = np.clip(multipliers + short / own, 0.0, most) - multipliers
            k = np.abs(steps * own).argmax(axis=1)
            step = np.where(np.abs(steps[ships, k]) * own[k] > _FLOOR_GAP, steps[ships, k], 0.0)
            if not step.any():
                break
            multipliers[ships, k] += step
            short = short - step[:, None] * self._lifted[k]
        return multipliers
