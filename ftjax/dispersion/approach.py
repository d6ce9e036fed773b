"""The closing approach: two burns that remove the errors left by a leg's last burn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ftjax.core.constants import SIDEREAL_MONTH
from ftjax.core.status import Status
from ftjax.core.vectors import norm
from ftjax.dispersion.limits import PAUSE
from ftjax.dispersion.ports import Ports, captured
from ftjax.dispersion.samples import Samples
from ftjax.dispersion.stages import CLOCK, MASS, THRUST, R, Stages, V
from ftjax.numerics.optimise.minimise import minimise
from ftjax.numerics.optimise.program import Effort, Terms
from ftjax.places.endpoint import Endpoint

LOST = 1.0  # km/s: a ship that needs more to get back on its plan is given up

_SHORT = 1800.0  # seconds of an approach, unless it would then close faster than `_DRIFT`
_DRIFT = 0.002  # km/s of closing speed
_FIRING = 0.4  # the greatest share of an approach for which the engine should run
# Of the time to the deadline, at the most. The rest is for the last burn, or for another try.
_PAUSE_SHARE, _HURRIED = 0.05, 0.8
_NO_LEVERAGE = 0.4, 0.7  # of a period: half an orbit on, a burn cannot move a ship sideways
_STEP = 1e-6  # km/s, for differences
_TOLERANCE = 1e-6  # km/s: an acceptable miss
_LARGE = 10.0  # km/s: the scale of the unknowns


def close_in(
    samples: Samples,
    ports: Ports,
    errors: Sequence[tuple[np.ndarray, np.ndarray]],
    learns: bool,
) -> np.ndarray:
    """Fly those that are not yet captured, with these two burns' `errors`. Gives each one's km/s.

    A ship sees its target from here, so it aims from its true state.
    """
    estimated = samples.x.copy()
    misses = ports.misses(samples.x)
    chosen = samples.flying & ~captured(misses) & (norm(misses[:, V]) < LOST)
    if not chosen.any():
        return np.zeros(len(chosen))
    estimated[:, THRUST] *= learns
    first = np.zeros(len(chosen))
    second = np.zeros(len(chosen))
    dv = np.zeros((len(chosen), 2, 3))
    left = samples.limits.deadline - estimated[:, CLOCK]
    pause = np.clip(_PAUSE_SHARE * left, 0.0, PAUSE)
    first[chosen] = np.maximum(estimated[:, CLOCK] + pause, samples.rested)[chosen]
    estimated[chosen] = samples.flyer.coast(estimated[chosen], first[chosen], samples.floors).x
    aim = _trim if ports.target.escapes else _aim
    second[chosen], dv[chosen], aimed = aim(samples, ports, estimated[chosen])
    chosen[chosen] = aimed
    spent = np.zeros(len(chosen))
    for t, vectors, (pointing, late) in zip(
        (first, second), dv.swapaxes(0, 1), errors, strict=True
    ):
        samples.coast(t + late, chosen)
        samples.ignite(chosen)
        estimated[:, MASS] = samples.x[:, MASS]
        spent += samples.burn(Stages.coasts(0.0)._replace(dv=vectors), estimated, pointing, chosen)
    return spent


def _aim(samples: Samples, ports: Ports, x: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each ship's second ignition, its two Δv vectors, and whether those meet the target."""
    flyer = samples.flyer
    misses = ports.misses(x)
    left = samples.limits.deadline - x[:, CLOCK]
    seconds = _length(
        misses, 1e-3 * flyer.ship.thrust / x[:, MASS], ports.target, samples.limits.rest, left
    )
    scales = np.repeat(np.column_stack([seconds, np.ones(len(x))]), 3, axis=1)

    def missed(rows: np.ndarray, dv: np.ndarray) -> np.ndarray:
        stages = Stages.coasts(seconds[rows])
        before = flyer.step(x[rows], stages._replace(dv=dv[:, R]), samples.floors)[0]
        return (
            ports.misses(flyer.burn(before, stages._replace(dv=dv[:, V]), samples.floors).x)
            / scales[rows]
        )

    closing = misses[:, R] / seconds[:, None]
    guess = np.nan_to_num(np.hstack([-misses[:, V] - closing, closing]))
    found = minimise(_Aiming(missed, guess), Effort(np.full(len(x), _TOLERANCE), 0.0, 0))
    dv = (guess + _LARGE * found.x).reshape(-1, 2, 3)
    firing = flyer.firing(x)
    fits = firing.burned(dv[:, 0]) * firing.mass < seconds * flyer.ship.mass_flow
    return (
        x[:, CLOCK] + seconds,
        dv,
        (found.status == Status.OK) & fits & (norm(dv).sum(axis=1) < LOST),
    )


def _trim(samples: Samples, ports: Ports, x: np.ndarray) -> tuple[np.ndarray, ...]:
    """As `_aim`, for an escape. That asks for no position, so the first burn does it all."""

    def missed(rows: np.ndarray, dv: np.ndarray) -> np.ndarray:
        stages = Stages.coasts(np.zeros(len(rows)))._replace(dv=dv[:, R])
        errors = ports.misses(samples.flyer.burn(x[rows], stages, samples.floors).x)
        return np.hstack([errors[:, V], dv[:, V]])

    guess = np.nan_to_num(np.hstack([-0.3 * ports.misses(x)[:, V], 0 * x[:, V]]))
    found = minimise(_Aiming(missed, guess), Effort(np.full(len(x), _TOLERANCE), 0.0, 0))
    dv = (guess + _LARGE * found.x).reshape(-1, 2, 3) * [[1.0], [0.0]]
    return x[:, CLOCK], dv, (found.status == Status.OK) & (norm(dv[:, 0]) < LOST)


def _length(
    misses: np.ndarray, acceleration: np.ndarray, target: Endpoint, rest: float, left: np.ndarray
) -> np.ndarray:
    """Seconds between the two ignitions, so that straight-line burns and a rest would fit.

    The approach is hurried if few seconds are `left` before the deadline.
    """
    usable = _FIRING * acceleration
    speed = norm(misses[:, V])
    needed = (speed + np.sqrt(speed**2 + 8 * usable * norm(misses[:, R]))) / (2 * usable)
    period = min(target.period, target.cycle or SIDEREAL_MONTH)
    slow = np.maximum(norm(misses[:, R]) / _DRIFT, _SHORT)
    slow = np.where(left > 0, np.fmin(slow, _HURRIED * left), slow)
    seconds = np.fmax(needed + rest, np.fmin(slow, period / 6))
    low, high = np.multiply(_NO_LEVERAGE, period)
    # Each half of a revolution on, a burn has no leverage again.
    halves = np.ceil((rest + needed - high) / (0.5 * period)).clip(min=0) * bool(rest)
    return np.where(seconds > low, high + 0.5 * period * halves, seconds)


class _Aiming:
    """The program that drives each ship's miss to zero, at no cost. Jets are by differences."""

    size = 6
    outputs = 7
    terms = Terms(equalities=6)
    norms = None

    def __init__(
        self, missed: Callable[[np.ndarray, np.ndarray], np.ndarray], guess: np.ndarray
    ) -> None:
        self._missed = missed
        self._guess = guess

    def __call__(self, candidates: np.ndarray, x: np.ndarray, wanted: Any = None) -> np.ndarray:
        tried = (self._guess[candidates] + _LARGE * x)[:, None] + _STEP * np.eye(7, 6, -1)
        jets = self._missed(candidates.repeat(7), tried.reshape(-1, 6)).reshape(-1, 7, 6).mT
        jets[..., 1:] = (jets[..., 1:] - jets[..., :1]) * (_LARGE / _STEP)
        return np.pad(jets, ((0, 0), (1, 0), (0, 0)))
