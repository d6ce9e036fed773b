"""The step that minimises a quadratic model inside a trust region and linear inequalities."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Count, Scalar
from ftjax.numerics.linear import combination, inner_products, length, solve_definite, times

_MAX_SHIFTS = 40
_MAX_DUAL_STEPS = 30
_GIVE = 1e-11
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
    """The dual problem, by letting go of one inequality or taking up one at each turn."""
    places, identity = jnp.arange(slack.size), jnp.eye(slack.size)
    stiffness = (coupling * identity).sum(axis=1) + 1e-30
    # A little give keeps the system solvable when two limits say the same thing.
    coupling += _GIVE * stiffness[None, :] * identity

    def worst(values: Array) -> Array:
        """A mask of the least value, if that is negative."""
        least = jnp.where(values == values.min(), places, slack.size).min()
        return (places == least) & (values < 0)

    def adjust(carried: tuple[Array, Array, Array, Count]) -> tuple[Array, Array, Array, Count]:
        active, change, _, count = carried
        active ^= change
        block = jnp.where(active[:, None] & active[None, :], coupling, identity)
        right = jnp.where(active, -slack, 0.0)[:, None]
        multipliers = solve_definite(block, right, jnp.where(active, places + 1, 0).max())[0][:, 0]
        left = jnp.where(active, 0.0, slack + times(coupling, multipliers) + 1e-14)
        change = worst(jnp.where((multipliers < 0).any(), multipliers, left / jnp.sqrt(stiffness)))
        return active, change, multipliers, count + 1

    start = (
        jnp.zeros(slack.size, bool),
        worst(slack / jnp.sqrt(stiffness)),
        jnp.zeros_like(slack),
        jnp.int32(0),
    )
    found = lax.while_loop(lambda each: each[1].any() & (each[3] < _MAX_DUAL_STEPS), adjust, start)
    return jnp.clip(found[2], 0.0, _MAX_MULTIPLIER)
