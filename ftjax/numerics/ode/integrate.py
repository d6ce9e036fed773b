"""The adaptive loop: many flights side by side, each with its own step size.

`diffeqsolve` keeps one clock for its whole state, so the loop round Diffrax's methods is ours. No
lane's arithmetic depends on its neighbours', and the choice of steps has no derivative.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Scalar
from ftjax.numerics.ode.events import Reading, crossing, lowest
from ftjax.numerics.ode.foresight import NODES, at_stages
from ftjax.numerics.ode.runge_kutta import Method, Point, Step, errors, step
from ftjax.numerics.ode.system import OdeSystem
from ftjax.numerics.ode.variations import Varied, value_of
from ftjax.runtime.idioms import once, row, when

ON_BOUNDARY = 1e-8  # of `OdeSystem.boundary`: this near, a step has landed on it

_SAFETY = 0.9  # of the step that the error estimate allows: lower gives fewer rejected steps
_LEAST_GROWTH = 0.2  # the least ratio of a step's size to the last one's
_MOST_GROWTH = 5.0  # the greatest such ratio
_LEAST_STEP = 1e-15  # of the duration


class Control(NamedTuple):
    """The error allowed in a step, the most steps, and whether a clearance of zero `stops` it."""

    rtol: Scalar
    position: Scalar
    velocity: Scalar
    max_steps: Scalar
    stops: Flag


class Integrated(NamedTuple):
    """Where each flight ended, after `u` seconds, and the `least` clearance after its start.

    It ends early if it `stopped` where the clearance fell to zero, or if `status` is not OK. The
    `end` and `least` carry tangents, at a fixed duration. `rate` is that of `least` with duration.
    """

    u: Scalar
    end: Point
    least: Array
    rate: Scalar
    stopped: Flag
    steps: Scalar
    status: Count


class _LaneStates(NamedTuple):
    """The flights so far. `size` is the next step's, which may be `landing` on an obstacle."""

    flown: Integrated
    size: Scalar
    clearance: Reading
    landing: Flag
    due: Flag
    ended: Flag


class _Task(NamedTuple):
    method: Method
    equations: Varied
    duration: Scalar
    control: Control

    @property
    def system(self) -> OdeSystem:
        """The equations, for the choice of steps."""
        return lax.stop_gradient(self.equations.tree)


def integrate(
    method: Method, equations: Varied, r: Array, v: Array, duration: Scalar, control: Control
) -> Integrated:
    """Fly each lane of an `OdeSystem` from the varied `r` and `v` for its signed `duration`."""

    def stretch(carried: tuple[OdeSystem, _LaneStates]) -> tuple[OdeSystem, _LaneStates]:
        old, lanes = carried
        u = lanes.flown.u
        r, v = lanes.flown.end.r, lanes.flown.end.v
        system = old.renewed(lanes.due, lanes.ended, u, value_of(r), value_of(v))
        task = _Task(method, equations._replace(tree=system), duration, control)
        end = task.equations.apply(lambda new, end: new.carried_over(old, u, end), lanes.flown.end)
        flown = lanes.flown._replace(end=jax.tree.map(once, end))
        lanes = _with_first_step(task, lanes._replace(flown=flown, due=jnp.zeros_like(lanes.due)))
        advance = functools.partial(_advance, task, carried[1].due)
        return system, lax.while_loop(_can_go_on, advance, (lanes, jnp.int32(0)))[0]

    zero = jnp.zeros_like(duration)
    no = jnp.zeros(duration.shape, bool)
    start = Point(r, v, jnp.zeros_like(r))
    highest = jnp.full(r.shape[1:], jnp.inf)
    flown = Integrated(zero, start, highest, zero, no, zero, jnp.zeros(no.shape, jnp.int32))
    lanes = _LaneStates(flown, zero, Reading(zero, zero), no, ~no, no)
    _, lanes = lax.while_loop(
        lambda carried: carried[1].due.any(), stretch, (equations.tree, lanes)
    )
    return lanes.flown


def _can_go_on(carried: tuple[_LaneStates, Count]) -> Flag:
    lanes = carried[0]
    return jnp.where(lanes.ended, 0, jnp.where(lanes.due, 2, 1)).max() == 1


def _with_first_step(task: _Task, lanes: _LaneStates) -> _LaneStates:
    """`lanes`, with a first step size for those that have yet to take one."""
    u, end = lax.stop_gradient((lanes.flown.u, jax.tree.map(value_of, lanes.flown.end)))
    r, v = end.r, end.v
    clearance = Reading.of(task.system.clearance, u, r, v)
    new = lanes.flown.steps == 0
    share = jnp.minimum(3 * _power(task.control.rtol, 1 / task.method.order), task.method.step_cap)
    size = _capped(share * task.system.timescale(u, r), clearance, task.duration)
    return lanes._replace(
        size=jnp.where(new, size, lanes.size), clearance=_select(new, clearance, lanes.clearance)
    )


def _try_step(
    task: _Task, flown: Integrated, h: Scalar, first_stage: Count, renewed: Flag
) -> tuple[Step, Array, Scalar, Any]:
    """A varied step of `h`, its stages' accelerations, and at its end `u` and what was foreseen."""
    equations = task.equations
    system = task.equations.tree
    times = once(flown.u + task.method.nodes[:, None] * h)
    around, rates = jax.jvp(jax.vmap(system.surroundings), (times,), (jnp.ones_like(times),))
    delay = equations.columns_of(lambda system: system.start)

    def foresee(system: OdeSystem, start: Point) -> Any:
        ahead = once(flown.u + NODES[:, None] * h)
        return jax.vmap(functools.partial(system.foreseen, flown.u, start))(ahead)

    foreseen = equations.apply(foresee, flown.end)
    foreseen = jax.tree.map(functools.partial(at_stages, task.method.nodes), foreseen)

    def acceleration(stage: Count, r: Array, velocity: Callable[[], Array]) -> Array:
        u, here, near = jax.tree.map(lambda array: row(array, stage), (times, around, foreseen))
        moved = jax.tree.map(
            lambda rate: None if delay is None else row(rate, stage)[..., None, :] * delay, rates
        )

        def varied(term: Callable[..., Array], *state: Any) -> Array:
            values = here, *jax.tree.map(value_of, state)
            return equations.apply(
                lambda system, here, *state: term(system, here, u, *state),
                moved,
                *state,
                values=values,
            )

        def with_the_rest(a: Array) -> Array:
            return a + varied(type(system).velocity_term, r, velocity(), near)

        a = when(system.feels_velocity(), with_the_rest, varied(type(system).acceleration, r))
        if jax.tree.leaves(foreseen):  # which is new, so only a renewed lane starts from it
            a = jnp.where((stage > 0) | renewed, a, flown.end.a)
        return a

    last = jax.tree.map(lambda array: value_of(array[-1]), foreseen)
    return *step(task.method, acceleration, flown.end, h, first_stage), times[-1], last


def _advance(
    task: _Task, renewed: Flag, carried: tuple[_LaneStates, Count]
) -> tuple[_LaneStates, Count]:
    """One try at a step in every lane, by the classic 0.9·error^(−1/order) rule on a max norm."""
    lanes, first_stage = carried
    method, duration, control = task.method, task.duration, task.control
    system = task.system
    previous = lanes.flown
    sense = jnp.where(duration < 0, -1.0, 1.0)
    to_horizon = lax.stop_gradient(sense * (system.horizon() - previous.u))
    width = jnp.minimum(lanes.size, to_horizon)
    last = once(~(width < sense * (duration - previous.u)))
    h = once(jnp.where(last, duration - previous.u, sense * width))
    renewed &= first_stage == 0
    varied, accelerations, later, foreseen = _try_step(task, previous, h, first_stage, renewed)

    values = jax.tree.map(value_of, (varied.start, varied.end, accelerations))
    u, end, h, (before, after, accelerations) = lax.stop_gradient((previous.u, later, h, values))
    taken = Step(before, after, h)
    width = jnp.abs(h)
    of_r, of_v = errors(method, accelerations, h)
    # A forecast's miss grows as the cube of the time, so its mean is a quarter of the last.
    seen_from, foreseen = lax.stop_gradient((jax.tree.map(value_of, previous.end), foreseen))
    of_v = jnp.abs(of_v) + 0.25 * width * system.doubt(u, taken._replace(start=seen_from), foreseen)
    error = once(_error_norm(taken, (of_r, of_v), control))
    accurate = ~lanes.ended & (error <= 1)

    reading = Reading.of(
        task.equations.tree.clearance, later, value_of(varied.end.r), value_of(varied.end.v)
    )
    clearance = lax.stop_gradient(reading)
    low_share, low = lowest(system.clearance, u, taken, lanes.clearance, clearance)
    hits = accurate & control.stops & ~lanes.landing & (low < 0)
    to_stop = crossing(hits, system.clearance, u, taken, low_share)
    to_boundary, on_boundary = _to_boundary(system, u, taken, accurate)
    keep = once(accurate & ~hits & (to_boundary == 1))

    growth = _SAFETY * _power(error, -1 / method.order)
    growth = jnp.where(growth > _LEAST_GROWTH, jnp.minimum(growth, _MOST_GROWTH), _LEAST_GROWTH)
    expires = to_horizon <= width
    # A step that the horizon cut short says little of the next one's size.
    size = jnp.maximum(width * growth, jnp.where(keep & expires, lanes.size, 0.0))
    cap = method.step_cap * system.timescale(end, taken.end.r)
    size = jnp.where(keep, jnp.minimum(size, _capped(cap, clearance, duration)), size)
    size = once(jnp.where(accurate & ~keep, width * jnp.minimum(to_stop, to_boundary), size))

    stopped = keep & lanes.landing
    arrived = keep & last
    status = first_failure(
        (~accurate & ~(size > _LEAST_STEP * jnp.abs(duration)), Status.STEP_TOO_SMALL),
        (~arrived & (previous.steps >= control.max_steps), Status.STEP_LIMIT),
    )
    ends = once(stopped | arrived | (status != Status.OK.value))
    outgrown = keep & (expires | on_boundary | system.outgrown(end, taken.end.r))
    lower = once(keep & (low < value_of(previous.least)))
    flown = Integrated(
        u=jnp.where(keep, jnp.where(last, duration, later), previous.u),
        end=_select(keep, varied.end, varied.start),
        least=_lowered(task, previous, varied, lower, low_share, low),
        rate=jnp.where(lower & last & (low_share == 1), reading.rate, previous.rate),
        stopped=previous.stopped | stopped,
        steps=previous.steps + ~lanes.ended,
        status=jnp.where(lanes.ended, previous.status, status),
    )
    landing = hits & (to_stop <= to_boundary)
    due = lanes.due | ends | outgrown
    clearance = _select(keep, clearance, lanes.clearance)
    return _LaneStates(flown, size, clearance, landing, due, lanes.ended | ends), jnp.int32(1)


def _lowered(
    task: _Task, previous: Integrated, varied: Step, lower: Flag, share: Scalar, low: Scalar
) -> Array:
    """The least clearance so far. Where it is `lower`, it is `low`, at that `share` of the step."""
    if task.equations.tangents is None:
        return jnp.where(lower, low, previous.least)

    def there(least: Array) -> Array:
        start, end = jax.tree.map(value_of, (varied.start, varied.end))
        taken = Step(start, end, varied.h)
        at = _at_the_lowest(share, task.equations.tree, previous.u, taken)
        u = previous.u + at * varied.h
        r = once(varied.position(at))
        return jnp.where(
            lower, task.equations.apply(lambda system, r: system.clearance(u, r), r), least
        )

    return when(lower.any(), there, previous.least)


@jax.custom_jvp
def _at_the_lowest(share: Scalar, system: OdeSystem, u: Scalar, taken: Step) -> Scalar:
    """`share`, which follows the clearance's minimum. That affects only second derivatives."""
    return share


@_at_the_lowest.defjvp
@jax.numpy_rank_promotion("allow")
def _at_the_lowest_jvp(primals: Any, tangents: Any) -> tuple[Scalar, Scalar]:
    share = _at_the_lowest(*primals)
    ones = jnp.ones_like(primals[0])

    def slope(share: Scalar, system: OdeSystem, u: Scalar, taken: Step) -> Scalar:
        def clearance(share: Scalar) -> Scalar:
            return system.clearance(u + share * taken.h, taken.position(share))

        return jax.jvp(clearance, (share,), (ones,))[1]

    curvature = jax.jvp(lambda share: slope(share, *primals[1:]), (share,), (ones,))[1]
    slope_change = jax.jvp(functools.partial(slope, share), primals[1:], tangents[1:])[1]
    return share, jnp.where(share < 1, -slope_change / jnp.where(share < 1, curvature, 1.0), 0.0)


def _select(chosen: Flag, new: Any, old: Any) -> Any:
    return jax.tree.map(functools.partial(jnp.where, chosen), new, old)


def _power(base: Scalar, exponent: float) -> Scalar:
    """A power that vectorises on a CPU."""
    return jnp.exp(exponent * jnp.log(base))


def _error_norm(taken: Step, errors: tuple[Array, Array], control: Control) -> Scalar:
    """The largest error of any component, in units of what is allowed."""
    ratios = []
    for start, end, error, atol in (
        (taken.start.r, taken.end.r, errors[0], control.position),
        (taken.start.v, taken.end.v, errors[1], control.velocity),
    ):
        size = jnp.maximum(jnp.abs(start), jnp.abs(end))
        ratios.append(jnp.abs(error) / (atol + control.rtol * size))
    return functools.reduce(jnp.maximum, list(once(jnp.maximum(*ratios))))


def _capped(size: Scalar, clearance: Reading, duration: Scalar) -> Scalar:
    """`size`, never NaN, capped so as not to step over a body too light to shorten the step."""
    closing = jnp.where(duration < 0, clearance.rate, -clearance.rate)
    cap = jnp.where(closing > 0, (0.7 * jnp.maximum(clearance.value, 0.0) + 0.3) / closing, jnp.inf)
    return lax.stop_gradient(jnp.where(size < cap, size, cap))


def _to_boundary(system: OdeSystem, u: Scalar, taken: Step, accurate: Flag) -> tuple[Scalar, Flag]:
    """The share at which the step must end to land on the boundary, or 1; and whether it has."""
    if system.boundary(u, taken.start.r) is None:
        return jnp.ones_like(u), jnp.zeros_like(accurate)
    level: functools.partial[Scalar] = functools.partial(system.boundary)
    before = Reading.of(level, u, taken.start.r, taken.start.v)
    after = Reading.of(level, u + taken.h, taken.end.r, taken.end.v)
    # The path may also cross and come back within the step.
    share, least = lowest(level, u, taken, before, after)
    reaches = (after.value < ON_BOUNDARY) & (after.rate * taken.h < 0)
    crosses = accurate & (reaches | (share < 1)) & (least < -ON_BOUNDARY)
    return crossing(crosses, level, u, taken, share), reaches
