"""The step that minimises a quadratic model inside a trust region and linear inequalities."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Count, Flag, Scalar
from ftjax.numerics.kernel import row
from ftjax.numerics.linear import combination, inner_products, length, solve_definite, times

_MAX_SHIFTS = 40
_MAX_DUAL_STEPS = 300
_MAX_MULTIPLIER = 1e5  # limits that conflict are broken as little as this price allows


class Quadratic(NamedTuple):
    """Minimise gradient·p + ½p·hessian·p where slack + p·normals ≥ 0, in `size` dimensions."""

    gradient: Array
    hessian: Array
    slack: Array
    normals: Array
    size: Count


class Step(NamedTuple):
    """A step, its inequalities' multipliers, and the `shift` that the Hessian needed."""

    p: Array
    multipliers: Array
    shift: Scalar


def trust_step(model: Quadratic, radius: Scalar, last_shift: Scalar) -> Step:
    """Shift the Hessian until it is positive definite and its step is within about `radius`."""
    identity = jnp.eye(model.gradient.size)
    # A broken limit is mended only as far as the radius reaches.
    reach = 0.6 * radius * jnp.sqrt((model.normals**2).sum(axis=0))
    slack = jnp.maximum(model.slack, -reach)
    right = jnp.concatenate([model.gradient[:, None], model.normals], axis=1)

    def attempt(carried: tuple[Step, Scalar, Count]) -> tuple[Step, Scalar, Count]:
        _, shift, tries = carried
        solved, definite = solve_definite(model.hessian + shift * identity, right, model.size)
        solved = jnp.where(definite, solved, 0.0)
        coupling = inner_products(model.normals, solved, model.size)
        multipliers = _multipliers(coupling[:, 1:], slack - coupling[:, 0])
        p = times(solved[:, 1:], multipliers) - solved[:, 0]
        size = length(p)
        curvature = (p * times(model.hessian, p)).sum() / (size**2 + 1e-300) + shift
        stiffer = jnp.maximum(shift + curvature * (size / radius - 1), 1.3 * shift)
        done = definite & ((size <= 1.2 * radius) | (tries >= _MAX_SHIFTS // 2))
        step = Step(p * jnp.minimum(1.0, 1.2 * radius / size), multipliers, shift)
        following = jnp.where(definite, stiffer, 3 * shift + 1e-6)
        return step, following, jnp.where(done, _MAX_SHIFTS, tries + 1)

    blank = Step(jnp.zeros_like(model.gradient), jnp.zeros_like(slack), last_shift)
    start = blank, 0.03 * last_shift + 1e-12, jnp.int32(0)
    return lax.while_loop(lambda carried: carried[2] < _MAX_SHIFTS, attempt, start)[0]


def predicted_change(model: Quadratic, p: Array) -> tuple[Scalar, Array]:
    """The model's change in the objective after the step `p`, and its slacks there."""
    change = (p * (model.gradient + 0.5 * times(model.hessian, p))).sum()
    return change, model.slack + combination(p, model.normals)


def _multipliers(coupling: Array, slack: Array) -> Array:
    """The dual problem, by always adjusting the multiplier that gains the most."""
    places = jnp.arange(slack.size)
    stiffness = (coupling * jnp.eye(slack.size)).sum(axis=1) + 1e-300

    def adjust(carried: tuple[Array, Array, Flag, Count]) -> tuple[Array, Array, Flag, Count]:
        multipliers, slack, _, count = carried
        change = jnp.clip(multipliers - slack / stiffness, 0.0, _MAX_MULTIPLIER) - multipliers
        gain = change**2 * stiffness
        best = jnp.where(gain == gain.max(), places, slack.size).min()
        multipliers += jnp.where(places == best, change, 0.0)
        slack += row(change, best) * row(coupling, best)
        return multipliers, slack, jnp.abs(change * stiffness).max() > 1e-13, count + 1

    start = jnp.zeros_like(slack), slack, (slack < 0).any(), jnp.int32(0)
    return lax.while_loop(lambda each: each[2] & (each[3] < _MAX_DUAL_STEPS), adjust, start)[0]
