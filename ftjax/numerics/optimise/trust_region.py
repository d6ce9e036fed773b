"""The step that minimises a quadratic model inside a trust region and linear inequalities."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.types import Count, Flag, Rows, Scalar
from ftjax.numerics.optimise.dense import (
    blend,
    least_norm,
    length,
    positive_inverse,
    product,
    times,
)
from ftjax.runtime.idioms import once

_PASSES = 16
_RANK = 1e-7  # radians, within which two limits' normals count as parallel
_LOOSE = 1e-8  # the distance from a limit at which it is not being held
_MAX_MULTIPLIER = 1e5  # conflicting limits are violated as little as this penalty allows
_SHORTEST = 0.88  # of the radius: a step this long has reached the region's edge
_LONGEST = 1.1  # of the radius: a step this long still counts as inside
_LEAST_SHIFT = 1e-12  # added to the Hessian's diagonal, so that a singular one can be inverted
_SHIFTS = 40  # the most shifts that are tried for one step
_REACH = 0.6  # of the radius: how far one step goes to repair a broken limit


class Quadratic(NamedTuple):
    """Minimise gradient·p + ½p·hessian·p, where slack + normals·p ≥ 0 in each row that `limits`.

    p has `size` components, and the arrays are padded with zeros.
    """

    gradient: Rows
    hessian: Rows
    slack: Rows
    normals: Rows
    limits: Flag
    size: Count

    def at(self, p: Rows) -> tuple[Scalar, Rows]:
        """The change in the objective after the step `p`, and the slacks there."""
        change = (p * (self.gradient + 0.5 * times(self.hessian, p))).sum()
        return change, self.slack + times(self.normals, p)


class _ActiveSet(NamedTuple):
    held: Flag
    p: Rows
    multipliers: Rows
    changed: Flag
    turn: Count


def trust_step(model: Quadratic, radius: Scalar, held: Flag) -> tuple[Rows, Rows]:
    """The step, of at most about `radius`, and the inequalities' multipliers.

    It is an active-set method, which starts from the limits that are `held`.
    """
    steepness = length(model.normals) + 1e-300
    rows = np.arange(len(held))
    distances = once(jnp.maximum(model.slack / steepness, -_REACH * radius))
    model = model._replace(slack=distances, normals=once(model.normals / steepness[:, None]))

    def revise(active: _ActiveSet) -> _ActiveSet:
        p, multipliers = _along_limits(model, radius, active.held)
        room = distances + times(model.normals, p) + 1e-14 / steepness
        # Of two limits that are parallel only the tighter can be held, and the other has room.
        spare = once(jnp.where(active.held & (room > _LOOSE), -room, 0.0))
        useless = jnp.where(spare.min() < 0, spare, multipliers)
        room = once(jnp.where(model.limits & ~active.held, room, 0.0))
        # Limits are released only in the early passes, since a non-convex model can cycle.
        releases = (useless.min() < 0) & (active.turn < _PASSES // 2)
        criterion = once(jnp.where(releases, useless, room))
        worst = jnp.where(criterion == criterion.min(), rows, rows.size).min()
        changed = criterion.min() < 0
        return _ActiveSet(active.held ^ (rows == worst), p, multipliers, changed, active.turn + 1)

    held &= model.limits & (distances < _REACH * radius)
    start = _ActiveSet(held, 0 * model.gradient, 0 * distances, np.True_, np.int32(0))
    end = lax.while_loop(lambda active: active.changed & (active.turn < _PASSES), revise, start)
    return end.p, jnp.clip(end.multipliers / steepness, 0.0, _MAX_MULTIPLIER)


def _along_limits(model: Quadratic, radius: Scalar, held: Flag) -> tuple[Rows, Rows]:
    """The step that takes the `held` slacks to zero, and those limits' multipliers."""
    gradient, hessian, size = model.gradient, model.hessian, model.size
    slack, normals = model.slack, model.normals
    inverse, along = least_norm(normals, np.eye(len(held)), held, _RANK**2, size)
    onto = -blend(jnp.where(held, slack, 0.0), inverse)
    reach = length(onto)
    room = jnp.sqrt(jnp.maximum(radius**2 - reach**2, 0.01 * radius**2))
    # The directions that the limits fix are given a curvature of one, and no gradient.
    taken = np.eye(len(gradient)) * (1 - (along * along).sum(1))[None]
    curvature = product(product(along, hessian, size), along.T, size) + taken
    free, shift = _in_ball(times(along, gradient + times(hessian, onto)), curvature, room, size)
    p = once(blend(free, along) + onto * jnp.minimum(1.0, 1.2 * radius / (reach + 1e-300)))
    return p, times(inverse, gradient + times(hessian, p) + shift * p)


class _Bracket(NamedTuple):
    """The `shift` to try next. That of the best step `p` so far is `high`, and `low` is too low."""

    shift: Scalar
    low: Scalar
    high: Scalar
    p: Rows
    found: Flag
    turn: Count


def _in_ball(gradient: Rows, hessian: Rows, radius: Scalar, size: Count) -> tuple[Rows, Scalar]:
    """The step with no limits, and the least shift of the Hessian that keeps it inside.

    That is found by Moré and Sorensen's safeguarded Newton iteration.
    """

    def narrow(bracket: _Bracket) -> _Bracket:
        shift = bracket.shift
        inverse, positive = positive_inverse(hessian + shift * np.eye(len(hessian)), size)
        p = -times(inverse, gradient)
        span = length(p)
        inside = positive & (span <= _LONGEST * radius)
        low = jnp.where(inside, bracket.low, shift)
        high = jnp.where(inside, shift, bracket.high)
        newton = shift + span**2 / (p * times(inverse, p)).sum() * (span / radius - 1)
        between = jnp.maximum(jnp.sqrt(low * high), low + 0.01 * (high - low))
        return _Bracket(
            shift=jnp.where(positive & (low < newton) & (newton < high), newton, between),
            low=low,
            high=high,
            p=jnp.where(inside, p, bracket.p),
            found=(inside & (span >= _SHORTEST * radius)) | ~(high - low > 1e-6 * high),
            turn=bracket.turn + 1,
        )

    ample = length(gradient) / radius + jnp.sqrt((hessian * hessian).sum()) + 2 * _LEAST_SHIFT
    least = np.float64(_LEAST_SHIFT)
    start = _Bracket(least, least, ample, -gradient / ample, np.False_, np.int32(0))
    end = lax.while_loop(lambda bracket: ~bracket.found & (bracket.turn < _SHIFTS), narrow, start)
    return end.p, end.high
