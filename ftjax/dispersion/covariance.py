"""Linear covariance: errors carried along a reference by its transition matrices and gains.

A covariance is kept as its root: a matrix whose rows are independent errors of one sigma.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import cross, norm, unit
from ftjax.dispersion.errors import Sigmas
from ftjax.dispersion.reference import ReferenceTrajectory
from ftjax.dispersion.stages import CLOCK, CONTROL, DV, MASS, STATE, THRUST, WAIT, R, V, Y

# The columns: the true and the estimated deviation, and the latest burn's pointing error and delay.
_TRUE = slice(0, STATE)
_ESTIMATED = slice(STATE, 2 * STATE)
_POINTING = slice(2 * STATE, 2 * STATE + 3)
_LATE = 2 * STATE + 3
_SIZE = 2 * STATE + 4


class Spread(NamedTuple):
    """The covariance root at the `end`, and root mean squares for each stage and design.

    Those are of the change to its `dv` (km/s), of its `clearance`, of the part of that which was
    `unpredicted` at the latest decision, and of its `strain`: the deviation as a share of the
    ship's radius. `cost` is the mean of the fixed costs, and `corrections` has the roots of Δv.
    """

    end: np.ndarray
    dv: np.ndarray
    clearance: np.ndarray
    unpredicted: np.ndarray
    strain: np.ndarray
    cost: np.ndarray
    corrections: np.ndarray


def undocking(sigmas: Sigmas, rate: np.ndarray, spent: float) -> np.ndarray:
    """The first root. The origin's state has this `rate`, and timed burns have `spent` kg."""
    root = np.zeros((_SIZE, _SIZE))
    root[Y, Y] = np.diag(sigmas.undocking)
    root[THRUST, [THRUST, MASS]] = sigmas.thrust, -sigmas.thrust * spent
    root[_LATE, Y] = sigmas.timing * rate
    root[_LATE, [CLOCK, _LATE]] = sigmas.timing
    return root


class Covariance(NamedTuple):
    """Errors of these `sigmas` on a `reference`, whose stages have rows of `costs` and `strains`.

    A ship that `learns` knows its thrust's error from its first decision on.
    """

    reference: ReferenceTrajectory
    sigmas: Sigmas
    costs: np.ndarray
    strains: np.ndarray
    learns: bool

    def spread(self, start: np.ndarray, decides: np.ndarray, feedback: np.ndarray) -> Spread:
        """Propagate the root `start` under each design, which `decides` at some stages.

        The axes of `decides` and of the `feedback` gains are the stages and then the designs.
        """
        root = np.repeat(start[None], decides.shape[1], axis=0)
        sizes = np.zeros((5, *decides.shape))
        corrections = np.zeros((*decides.shape, 3, 3))
        for k, now in enumerate(decides):
            root, commanded, actual = self._stage(k, root, now, feedback[k])
            gradient = self.reference.clearances[k, 1:]
            sizes[:2, k] = _rms(commanded[..., DV]), norm(actual @ gradient)
            sizes[2:4, k] = norm((actual - commanded) @ gradient), _rms(actual @ self.strains[k].T)
            sizes[4, k] = 0.5 * _rms(actual @ self.costs[k].T) ** 2
            if now.any():
                corrections[k, now] = np.linalg.qr(commanded[now][..., DV], mode="r")
                root[now] = self._corrected(k, root[now], corrections[k, now])
        return Spread._make([root[..., _TRUE], *sizes, corrections])

    def prediction_error(
        self, rows: range, decides: np.ndarray, feedback: np.ndarray, corrections: np.ndarray
    ) -> np.ndarray:
        """For one design: how far these stages' clearances stray from the first one's forecast."""
        root = np.zeros((1, _SIZE, _SIZE))
        found = []
        root[0, THRUST, THRUST] = self.sigmas.thrust * (not self.learns)
        if self.reference.stages.burn[rows[0]] >= 0:
            root[0, _POINTING, _POINTING] = self.sigmas.pointing * np.eye(3)
        for k in rows:
            root, _, actual = self._stage(k, root, decides[k, None], feedback[k])
            found.append(norm(actual[0] @ self.reference.clearances[k, 1:]))
            if decides[k]:
                root = self._corrected(k, root, corrections[k, None])
        return np.array(found)

    def _stage(
        self, k: int, root: np.ndarray, now: np.ndarray, feedback: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The next root, and those of the control and the deviation, as commanded and as flown."""
        reference = self.reference
        sigmas = self.sigmas
        transition = self.reference.transitions[k]
        if now.any():
            root[now] = _estimated(root[now], sigmas, self.learns)
        if reference.ignitions[k]:
            root = _redrawn(root, _POINTING, sigmas.pointing)
        if reference.waits_for[k] > 0 and k + 1 < len(reference):
            root = _redrawn(root, slice(_LATE, _LATE + 1), sigmas.timing)
        true, estimated = root[..., _TRUE], root[..., _ESTIMATED]
        commanded = np.concatenate([estimated @ feedback.mT, estimated], axis=-1)
        actual = np.concatenate([commanded[..., :CONTROL], true], axis=-1)
        error = estimated - true
        if reference.stages.burn[k] < 0:
            actual[..., WAIT] += error[..., CLOCK] + root[..., _LATE] * (
                reference.waits_for[k] >= 0
            )
        else:
            dv = reference.stages.dv[k]
            mass, exhaust, _ = reference.flyer.firing(
                reference.states[k], reference.stages.booster[k]
            )
            actual[..., DV] += cross(root[..., _POINTING], dv)
            if sigmas.cutoff == "time":
                longer = error[..., MASS, None] / mass - error[..., THRUST, None]
                actual[..., DV] += longer * exhaust * np.expm1(norm(dv) / exhaust) * unit(dv)
        root[..., _TRUE], root[..., _ESTIMATED] = actual @ transition.T, commanded @ transition.T
        return root, commanded, actual

    def _corrected(self, k: int, root: np.ndarray, dv: np.ndarray) -> np.ndarray:
        """`root` at a stage's end, with the errors of a correction whose Δv has the root `dv`.

        These are products of two errors, so they are not normal, and are correlated with no other.
        """
        if self.learns:  # it corrects by its steering
            return root
        sigmas = self.sigmas
        execution = np.zeros((len(dv), 5, 3, 6))
        execution[:, :3, :, V] = sigmas.pointing * cross(np.eye(3)[:, None], dv[:, None])
        execution[:, 3, :, V] = sigmas.thrust * (sigmas.cutoff == "time") * dv
        execution[:, 4, :, R] = sigmas.timing * dv
        transition = self.reference.transitions[k, :, CONTROL:][:, Y]
        return _joined(root, execution.reshape(len(dv), -1, 6) @ transition.T, _TRUE)


def _estimated(root: np.ndarray, sigmas: Sigmas, learns: bool) -> np.ndarray:
    root[..., _ESTIMATED] = root[..., _TRUE]
    root[..., STATE + THRUST] *= learns
    return _joined(root, np.diag(sigmas.estimate), slice(STATE, STATE + 6))


def _redrawn(root: np.ndarray, columns: slice, sigma: float) -> np.ndarray:
    root[..., columns] = 0.0
    return _joined(root, sigma * np.eye(columns.stop - columns.start), columns)


def _joined(root: np.ndarray, errors: np.ndarray, columns: slice) -> np.ndarray:
    """`root` with more independent `errors` in these columns, and no more rows than it had."""
    if not errors.any():
        return root
    more = np.zeros((len(root), errors.shape[-2], _SIZE))
    more[..., columns] = errors
    return np.asarray(np.linalg.qr(np.concatenate([root, more], axis=1), mode="r"))


def _rms(root: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...ij,...ij->...", root, root))
