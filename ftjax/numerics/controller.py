"""The step controller. It also tracks the least gap, and lands on a stop or a boundary."""

from typing import Any, NamedTuple

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Scalar
from ftjax.numerics.lanes import Lifted, value_of
from ftjax.numerics.stepper import ON_BOUNDARY
from ftjax.numerics.system import Point, Tolerance
from ftjax.numerics.watch import Step, gap_and_rate

_SAFETY, _LEAST_GROWTH, _MOST_GROWTH = 0.9, 0.2, 5.0
_LEAST_STEP = 1e-15  # of the duration


class Record(NamedTuple):
    """What the controller remembers. `low_r` (with lanes) and `low_s` place the least gap."""

    low_gap: Scalar
    low_s: Scalar
    low_r: Array
    gap_and_rate: Array
    landing: Flag
    stopped: Flag
    steps: Count
    status: Count


class Controller(diffrax.AbstractStepSizeController):
    """The classic 0.9·error^(−1/order) rule on a max norm, capped by the system's timescale.

    Diffrax's own has only a constant cap, and retries a NaN until it runs out of steps.
    """

    tolerance: Tolerance
    stops: bool = eqx.field(static=True)
    order: int = eqx.field(static=True)
    step_cap: float = eqx.field(static=True)
    error_weight: float = eqx.field(static=True)

    def wrap(self, direction: Any) -> "Controller":
        return self

    def init(
        self, terms: Any, t0: Scalar, t1: Scalar, y0: Point, dt0: None, args: Lifted, *_: Any
    ) -> tuple[Scalar, Record]:
        lifted, y = lax.stop_gradient((args, y0))
        watched = gap_and_rate(lifted.system.gap, t0, y, lifted.duration)
        size = jnp.minimum(3 * self.tolerance.rtol ** (1 / self.order), self.step_cap)
        no, zero = jnp.bool_(False), jnp.int32(0)
        first = jnp.minimum(size * _timescale(t0, y, lifted), _until_closed(watched))
        return lax.stop_gradient(first), Record(watched[0], t0, y0.r, watched, no, no, zero, zero)

    def adapt_step_size(
        self,
        t0: Scalar,
        t1: Scalar,
        y0: Point,
        y1_candidate: Point,
        args: Lifted,
        y_error: Any,
        error_order: Any,
        controller_state: Record,
    ) -> tuple[Flag, Scalar, Scalar, bool, Record, Any]:
        step = Step(t0, t1, y0, y1_candidate, args)
        keep, start, size, record = _adapt(self, step, y_error, controller_state)
        ends = record.stopped | (record.status != Status.OK.value)
        results = diffrax.RESULTS
        outcome = results.where(ends, results.max_steps_reached, results.successful)
        return keep, start, start + size, False, record, outcome


@jax.jit
def _adapt(
    controller: Controller, live: Step, errors: tuple[Array, Array], record: Record
) -> tuple[Flag, Scalar, Scalar, Record]:
    # The choice of steps is no part of the solution's derivative.
    tolerance, step, errors = lax.stop_gradient((controller.tolerance, live, errors))
    width, system = step.s1 - step.s0, step.lifted.system
    error = controller.error_weight * _error_norm(step, errors, tolerance)
    accurate = error <= 1

    watched = gap_and_rate(system.gap, step.s1, step.y1, step.lifted.duration)
    low_share, low_gap = step.deepest(system.gap, record.gap_and_rate, watched)
    hits, to_stop = jnp.bool_(False), jnp.float64(1.0)
    if controller.stops:
        hits = accurate & ~record.landing & (low_gap < 0)
        to_stop = step.crossing(hits, system.gap, low_share)
    to_boundary = _to_boundary(step, accurate)
    keep = accurate & ~hits & (to_boundary == 1)

    start = jnp.where(keep, step.s1, step.s0)
    growth = _SAFETY * jnp.exp(jnp.log(error) * (-1 / controller.order))
    size = width * jnp.where(
        growth > _LEAST_GROWTH, jnp.minimum(growth, _MOST_GROWTH), _LEAST_GROWTH
    )
    cap = controller.step_cap * _timescale(step.s1, step.y1, step.lifted)
    size = jnp.where(keep, jnp.minimum(size, jnp.minimum(cap, _until_closed(watched))), size)
    size = jnp.where(accurate & ~keep, width * jnp.minimum(to_stop, to_boundary), size)

    lower = keep & (low_gap < record.low_gap)
    going = ~(keep & (step.s1 >= 1))
    return (
        keep,
        start,
        size,
        Record(
            low_gap=jnp.where(lower, low_gap, record.low_gap),
            low_s=jnp.where(lower, step.s1 - (1 - low_share) * width, record.low_s),
            low_r=jnp.where(lower, live.position(low_share, lambda lanes: lanes), record.low_r),
            gap_and_rate=jnp.where(keep, watched, record.gap_and_rate),
            landing=hits & (to_stop <= to_boundary),
            stopped=keep & record.landing,
            steps=record.steps + 1,
            status=first_failure(
                (~accurate & ~(size > _LEAST_STEP), Status.STEP_TOO_SMALL),
                (going & (record.steps >= tolerance.max_steps), Status.STEP_LIMIT),
            ),
        ),
    )


def _error_norm(step: Step, errors: tuple[Array, Array], tolerance: Tolerance) -> Scalar:
    """The largest error of any component, in units of what is allowed."""
    ratios = []
    for part, atol in enumerate((tolerance.position, tolerance.velocity)):
        size = jnp.maximum(jnp.abs(value_of(step.y0[part])), jnp.abs(value_of(step.y1[part])))
        ratios.append(jnp.abs(errors[part]) / (atol + tolerance.rtol * size))
    return jnp.maximum(*ratios).max()


def _timescale(s: Scalar, y: Point, lifted: Lifted) -> Scalar:
    """The system's timescale as a share of the duration, and never NaN."""
    share = lifted.system.timescale(s * lifted.duration, value_of(y.r)) / jnp.abs(lifted.duration)
    return jnp.where(share < 1e6, share, 1e6)


def _until_closed(gap_and_rate: Array) -> Scalar:
    """The longest step that cannot leap past an obstacle whose pull is too weak to shorten it."""
    gap, rate = gap_and_rate
    return jnp.where(rate < 0, (0.7 * jnp.maximum(gap, 0.0) + 0.3) / -rate, jnp.inf)


def _to_boundary(step: Step, accurate: Flag) -> Scalar:
    """The share at which the step must end to land on the boundary, or 1."""
    boundary, duration = step.lifted.system.boundary, step.lifted.duration
    if boundary(step.s1 * duration, value_of(step.y1.r)) is None:
        return jnp.float64(1.0)

    def clearance(u: Scalar, r: Array) -> Scalar:
        return jnp.where(step.y0.inside, -1.0, 1.0) * boundary(u, r)

    # The path may also cross and come back within the step.
    ends = (step.s0, step.y0), (step.s1, step.y1)
    share, least = step.deepest(
        clearance, *(gap_and_rate(clearance, *end, duration) for end in ends)
    )
    crosses = (step.y0.inside != step.y1.inside) | (share < 1)
    return step.crossing(accurate & crosses & (least < -ON_BOUNDARY), clearance, share)
