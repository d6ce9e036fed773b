"""One flight by `diffeqsolve`, on any explicit Diffrax solver. Importing this imports Diffrax."""

from collections.abc import Callable
from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Scalar
from ftjax.numerics.ode.events import Reading, dip
from ftjax.numerics.ode.runge_kutta import SOLVERS

_KM = 1e3  # per unit of the state's position, so that one absolute tolerance suits it and km/s
_ON_THE_FLOOR = 1e-9  # a step whose clearance is this little under zero has landed on the floor
_FIRST_STEP = 5.0  # seconds, which suits the quickest orbit
_LEAST_STEP = 1e-15  # of the duration


class Solved(NamedTuple):
    """Where a flight ended, after `u` seconds. That is early if it `stopped`, or is not OK."""

    u: Scalar
    r: Array
    v: Array
    stopped: Flag
    steps: Count
    status: Count


def named(solver: str) -> diffrax.AbstractSolver:
    """The Diffrax solver for a name in `SOLVERS`."""
    return getattr(diffrax, SOLVERS[solver][0])()


def as_explicit(solver: Any) -> diffrax.AbstractSolver:
    """`solver`, with an estimate of its error, or a ValueError if it is no explicit one."""
    if isinstance(solver, diffrax.Euler):
        return diffrax.HalfSolver(solver)
    adaptive = isinstance(solver, diffrax.AbstractAdaptiveSolver)
    if not adaptive or isinstance(solver, diffrax.AbstractImplicitSolver | diffrax.AbstractSRK):
        raise ValueError(
            f'solver is {solver!r:.80}. Give "dopri5", "dopri8", or an explicit Diffrax solver '
            "whose step can vary, such as diffrax.Tsit5()."
        )
    return solver


def integrate(
    solver: diffrax.AbstractSolver,
    acceleration: Callable[[Scalar, Array, Array], Array],
    clearance: Callable[[Scalar, Array, Array], Reading],
    start: tuple[Array, Array],
    duration: Scalar,
    rtol: Scalar,
    max_steps: int,
) -> Solved:
    """Fly r″ = `acceleration(u, r, v)` for a signed `duration`, or until the `clearance` is zero.

    It has forward derivatives only. Its clock runs from 0 to 1, so that the duration has one too.
    """

    def rate(share: Scalar, y: tuple[Array, Array], _: None) -> tuple[Array, Array]:
        return duration / _KM * y[1], duration * acceleration(share * duration, _KM * y[0], y[1])

    def reading(share: Scalar, y: tuple[Array, Array]) -> Reading:
        share, (r, v), seconds = lax.stop_gradient((share, y, duration))
        value, rate = clearance(share * seconds, _KM * r, v)
        return Reading(value, rate * seconds)

    tolerance = lax.stop_gradient(rtol)
    error = diffrax.PIDController(
        tolerance, 10 * tolerance, norm=_largest, dtmin=_LEAST_STEP, force_dtmin=False
    )
    first = lax.stop_gradient(jnp.fmin(_FIRST_STEP / jnp.abs(duration), 1.0))
    starts = jnp.isfinite(jnp.stack(start).sum() + duration)
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(rate),
        solver,
        t0=0.0,
        t1=jnp.where(starts, 1.0, 0.0),
        dt0=None,  # which Diffrax would check by a callback to the host
        y0=(start[0] / _KM, start[1]),
        stepsize_controller=_AboveTheFloor(error, reading, first),
        event=diffrax.Event(lambda t, y, *_, **__: reading(t, y).value < 0),
        adjoint=diffrax.ForwardMode(),
        max_steps=max_steps,
        throw=False,
    )
    share, r, v = (saved[0] for saved in (solution.ts, *solution.ys))
    outcome = solution.result
    results = diffrax.RESULTS
    status = first_failure(
        (outcome == results.max_steps_reached, Status.STEP_LIMIT),
        (~diffrax.is_okay(outcome), Status.STEP_TOO_SMALL),
    )
    stopped = outcome == results.event_occurred
    steps = solution.stats["num_steps"]
    return Solved(lax.stop_gradient(share) * duration, _KM * r, v, stopped, steps, status)


def _largest(errors: Any) -> Scalar:
    return jnp.abs(jnp.concatenate(jax.tree.leaves(errors))).max()


class _AboveTheFloor(diffrax.AbstractStepSizeController):
    """The steps of `error`, shortened so that one which goes under the floor ends just on it.

    An event alone would miss a dip inside a step.
    """

    error: diffrax.PIDController
    reading: Callable[[Scalar, Any], Reading]
    first: Scalar

    def wrap(self, direction: Any) -> "_AboveTheFloor":
        return self

    def init(self, terms: Any, t0: Scalar, t1: Scalar, y0: Any, _: None, *rest: Any) -> Any:
        return self.error.init(terms, t0, t1, y0, self.first, *rest)

    def adapt_step_size(self, t0: Scalar, t1: Scalar, y0: Any, y1: Any, *rest: Any) -> Any:
        accurate, begin, end, *others = self.error.adapt_step_size(t0, t1, y0, y1, *rest)
        before = self.reading(t0, y0)
        after = self.reading(t1, y1)
        share, lowest = dip(before, after, t1 - t0)
        penetrates = accurate & (before.value >= 0) & (lowest < -_ON_THE_FLOOR)
        # The secant, aimed a little under the floor, where the event will end the flight.
        share *= (before.value + 0.5 * _ON_THE_FLOOR) / (before.value - lowest)
        begin = jnp.where(penetrates, t0, begin)
        end = jnp.where(penetrates, t0 + share * (t1 - t0), end)
        return accurate & ~penetrates, begin, end, *others
