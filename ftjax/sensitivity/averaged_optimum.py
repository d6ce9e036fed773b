"""A spiral's averaged optimum as a traced function of its ship and its flight time.

Newton's method follows a solved extremal to other `logs`: the logarithms of the N/kg at the start,
of the exhaust speed, and of the seconds or the km/s that a minimum-propellant spiral is given.
Its unknowns are in units that scale with the thrust, so without perturbations they barely move.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.derivatives import with_jacobian
from ftjax.core.inputs import arrays_for, is_traced
from ftjax.core.types import Count, Flag, Rows, Scalar
from ftjax.places.path import Path, ellipse_path
from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.hamiltonian import (
    FIRED,
    MOST_STEPS,
    POINT,
    STATES,
    TIME,
    Parameters,
    Surroundings,
    segments,
)
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE, SECONDS, Terminus, slow_on
from ftjax.runtime.compiled import compiled
from ftjax.runtime.devices import on_host
from ftjax.runtime.idioms import while_loop

_CONVERGED, _ON_THE_WAY = 1e-6, 1e-2  # sizes of a last step, at the goal and before it
_LONGEST_STEP = 1.0
_LEAST_STRIDE, _MOST_ITERATIONS = 1 / 256, 120
_TETHER = 1e-3  # of the cost: holds a free element in place where the cost is flat in it
_STRETCH = 1.25  # of the flight time, beyond which it takes more integration steps


class _End(NamedTuple):
    """A `Terminus` as arrays. An `ellipse` has what `ellipse_path` needs, if its elements move."""

    values: Rows
    moves: Flag
    tied: Flag
    bias: Rows
    path: Path
    ellipse: Any

    @classmethod
    def of(cls, end: Terminus) -> "_End":
        low, high = end.limits()
        moves = end.free & (low < end.values) & (end.values < high)
        ellipse = (end.endpoint.given[5], end.endpoint.setting) if moves[:5].any() else None
        return cls(end.values, moves, np.bool_(end.tied), end.bias, end.path, ellipse)

    def elements(self, dynamics: Parameters, values: Array) -> Array:
        """As `Terminus.elements`."""
        path = self.path
        if self.ellipse is not None:
            anomaly, (gm, *setting) = self.ellipse
            path = ellipse_path(jnp, gm, [*values[:5], anomaly], *setting)
        slow, mean = slow_on(jnp, path, dynamics, values[SECONDS])
        rest = values[SECONDS] / dynamics.seconds, jnp.where(self.tied, mean, values[LONGITUDE])
        return jnp.append(slow, jnp.stack(rest)) + self.bias


class _Solved(NamedTuple):
    """An `Extremal` as arrays, with the `logs` that it has. Its nodes are at `shares` of its span.

    It spends a given Δv if it is `on_the_tank`, and else takes a given time or the least.
    """

    dynamics: Parameters
    surroundings: Surroundings
    ends: tuple[_End, _End]
    shares: Rows
    points: Rows
    logs: Rows
    soonest: Flag
    on_the_tank: Flag

    def dynamics_at(self, logs: Array) -> Parameters:
        push, exhaust, _ = jnp.exp(logs - self.logs)
        own = self.dynamics
        return own._replace(seconds=own.seconds / push, depletion=own.depletion / exhaust)

    def parted(self, unknowns: Array, logs: Array) -> tuple[Array, Array, Array]:
        """The points, each end's values, and a large change in each of those values."""
        changes, moves = jnp.split(unknowns, [self.points.size])
        scales = jnp.maximum(jnp.abs(self.points).max(axis=0), 1.0)
        points = self.points + changes.reshape(self.points.shape) * scales[None]
        push, _, given = jnp.exp(logs - self.logs)
        slower = jnp.where(self.soonest | self.on_the_tank, 1 / push, given)
        points *= jnp.where(np.arange(POINT) == TIME, slower * push, 1.0)[None]
        origin, target = self.ends
        first = origin.values[LONGITUDE]
        span = jnp.stack([target.values[SECONDS], target.values[LONGITUDE] - first])
        sizes = jnp.stack(
            [jnp.array([0.25 * end.path.a, 0.2, 0.3, 1, 1, *(slower * span)]) for end in self.ends]
        )
        arrival = target.values.at[SECONDS:].add((slower - 1) * span)
        return points, jnp.stack([origin.values, arrival]) + moves.reshape(2, -1) * sizes, sizes


class _Strides(NamedTuple):
    """The `unknowns` at a share of the change that is `done`, and the `trial` one `stride` on."""

    unknowns: Rows
    done: Scalar
    stride: Scalar
    trial: Rows
    last_step: Scalar
    iterations: Count


def following(extremal: Extremal, on_the_tank: bool = False) -> Callable[[Rows], Array]:
    """The traced function from a change in the `logs` to the optimum's km/s and seconds.

    Those are NaN if it is lost on the way.
    """
    dynamics, longitudes = extremal.dynamics, extremal.longitudes
    exhaust = dynamics.speed / dynamics.depletion
    given = _dv(np, dynamics, extremal.points) if on_the_tank else extremal.duration
    origin, target = map(_End.of, extremal.ends)
    solved = _Solved(
        dynamics,
        extremal.equations.surroundings,
        (origin, target._replace(moves=target.moves | (np.arange(7) == SECONDS))),
        (longitudes - longitudes[0]) / (longitudes[-1] - longitudes[0]),
        extremal.points,
        np.log([dynamics.speed / dynamics.seconds, exhaust, given]),
        np.bool_(extremal.soonest),
        np.bool_(on_the_tank),
    )
    solved = jax.tree.map(lambda leaf: np.float64(leaf) if type(leaf) is float else leaf, solved)
    shadowed = extremal.equations.needs_sunlight

    def followed(leaves: list[Array]) -> Rows:
        follow = _jitted_follow if is_traced(leaves) else _follow
        return follow(shadowed, solved, leaves[0])

    def slopes(_: Any, leaves: list[Array]) -> Rows:
        return _newton(shadowed, solved, unknowns(leaves), leaves[0])[:, 1:]

    unknowns = with_jacobian(followed, slopes)
    return lambda change: _figures(solved, unknowns([logs := solved.logs + change]), logs)


@jax.jit
def _figures(solved: _Solved, unknowns: Array, logs: Array) -> Array:
    points, values, _ = solved.parted(unknowns, logs)
    return jnp.stack([_dv(jnp, solved.dynamics_at(logs), points), values[1, SECONDS]])


def _dv(xp: Any, dynamics: Parameters, points: Rows) -> Scalar:
    exhaust = dynamics.speed / dynamics.depletion
    return -exhaust * xp.log1p(-dynamics.depletion * points[-1, FIRED])


@np.errstate(invalid="ignore")
def _follow(shadowed: bool, solved: _Solved, logs: Rows) -> Rows:
    """The unknowns at these `logs`, by strides that shorten where Newton's steps do not."""
    xp = arrays_for(logs)
    change = xp.asarray(logs) - solved.logs

    def going(at: _Strides) -> Flag:
        in_reach = (at.stride >= _LEAST_STRIDE) & (at.iterations < _MOST_ITERATIONS)
        return (at.done < 1) & in_reach & xp.isfinite(change).all()

    def advance(at: _Strides) -> _Strides:
        share = xp.minimum(at.done + at.stride, 1.0)
        step = _newton(shadowed, solved, at.trial, solved.logs + share * change)[:, 0]
        size = xp.abs(step).max()
        converged = size < xp.where(share < 1, _ON_THE_WAY, _CONVERGED)
        failed = ~converged & ~(size < at.last_step)
        trial = xp.where(failed, at.unknowns, at.trial + step)
        return _Strides(
            unknowns=xp.where(converged, trial, at.unknowns),
            done=xp.where(converged, share, at.done),
            stride=(share - at.done) * xp.where(converged, 2.0, xp.where(failed, 0.35, 1.0)),
            trial=trial,
            last_step=xp.where(converged | failed, _LONGEST_STEP, size),
            iterations=at.iterations + 1,
        )

    start = np.zeros(solved.points.size + 14)
    zero, one, longest = np.array([0.0, 1.0, _LONGEST_STEP])
    end = while_loop(xp, going, advance, _Strides(start, zero, one, start, longest, zero))
    return xp.where(end.done == 1, end.unknowns, np.nan)


_jitted_follow = jax.jit(_follow, static_argnums=0)


def _newton(shadowed: bool, solved: _Solved, unknowns: Rows, logs: Rows) -> Rows:
    """A column for Newton's step, and then one for the solution's derivative in each log."""
    if is_traced((unknowns, logs)):
        return -jnp.linalg.solve(*_jitted_linearised(shadowed, solved, unknowns, logs))
    with on_host():
        return -np.linalg.solve(*compiled(_linearised, shadowed)(solved, unknowns, logs))


@jax.numpy_rank_promotion("allow")
def _linearised(
    shadowed: bool, solved: _Solved, unknowns: Array, logs: Array
) -> tuple[Array, Array]:
    """The conditions' Jacobian in the unknowns; and their values beside their slopes in `logs`."""
    stretch = solved.parted(unknowns, logs)[1][1, SECONDS] / solved.ends[1].values[SECONDS]
    steps = jnp.fmin(jnp.ceil(solved.dynamics.steps * jnp.fmax(stretch / _STRETCH, 1)), MOST_STEPS)
    starts = _starts(solved, unknowns, logs)

    def flown(shift: Array, logs: Array) -> tuple[Array, Array]:
        shared = list(solved.dynamics_at(logs)._replace(steps=steps)), solved.surroundings
        return (segments(shadowed, shared, starts + shift[:, None])[: POINT + 1],) * 2

    # A segment depends on its own start alone, so one derivative serves that field of them all.
    (in_starts, in_logs), reached = jax.jacfwd(flown, (0, 1), True)(jnp.zeros(len(starts)), logs)

    def residuals(step: Array, change: Array) -> tuple[Array, Array]:
        moved = _starts(solved, unknowns + step, logs + change) - starts
        ends = reached + (in_starts * moved.T).sum(-1) + in_logs @ change
        return (_conditions(solved, unknowns + step, logs + change, ends),) * 2

    (jacobian, slopes), values = jax.jacfwd(residuals, (0, 1), True)(0 * unknowns, 0 * logs)
    return jacobian, jnp.column_stack([values, slopes])


_jitted_linearised = jax.jit(_linearised, static_argnums=0)


def _starts(solved: _Solved, unknowns: Array, logs: Array) -> Array:
    """Each segment's point and longitudes, then two of zero length for the ends' Hamiltonians."""
    points, values, _ = solved.parted(unknowns, logs)
    dynamics = solved.dynamics_at(logs)
    first, last = (solved.ends[k].elements(dynamics, values[k])[LONGITUDE] for k in (0, 1))
    longitudes = first + solved.shares * (last - first)
    count = len(points) - 1
    begins, ends = np.r_[:count, 0, count], np.r_[1 : count + 1, 0, count]
    return jnp.vstack([points[begins].T, longitudes[begins], longitudes[ends]])


def _conditions(solved: _Solved, unknowns: Array, logs: Array, reached: Array) -> Array:
    """Those of `indirect.conditions`, with a row for each value of the ends, held or not."""
    points, values, sizes = solved.parted(unknowns, logs)
    dynamics = solved.dynamics_at(logs)
    moves = unknowns[solved.points.size :].reshape(2, -1)
    cost = jnp.where(solved.soonest, solved.points[-1, TIME], solved.points[-1, FIRED])
    misses, gradients = [], []
    for side, (end, sign) in enumerate(zip(solved.ends, (1, -1), strict=True)):
        elements, pull_back = jax.vjp(functools.partial(end.elements, dynamics), values[side])
        point = points[-side]
        momentum = sign * jnp.append(point[STATES : STATES + FIRED], -reached[POINT, side - 2])
        (gradient,) = pull_back(momentum + side * solved.soonest * np.eye(7)[TIME])
        tether = _TETHER * cost * moves[side] * (np.arange(7) < SECONDS)
        misses.append(point[:FIRED] - elements[:FIRED])
        gradients.append(jnp.where(end.moves, gradient * sizes[side] + tether, moves[side]))
    given = jnp.where(solved.on_the_tank, _dv(jnp, dynamics, points), values[1, SECONDS])
    closing = jnp.where(solved.soonest, gradients[1][SECONDS], given / jnp.exp(logs[2]) - 1)
    rows = [
        *misses,
        (reached[:POINT, :-2].T - points[1:]).ravel(),
        jnp.stack([points[0, FIRED], points[-1, STATES + FIRED] - ~solved.soonest]),
        gradients[0],
        gradients[1].at[SECONDS].set(closing),
    ]
    return jnp.concatenate(rows)
