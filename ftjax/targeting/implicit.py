"""The optimum as a differentiable function of its problem, by the optimality conditions."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Scalar
from ftjax.forces.world import World
from ftjax.numerics.kernel import one_kernel, row, with_row
from ftjax.numerics.linear import combination
from ftjax.numerics.minimise import Effort, Minimum, Terms
from ftjax.targeting.problem import Problem
from ftjax.targeting.shooting import Shot, shoot
from ftjax.targeting.solve import find_minimum, free_unknowns, unknowns_at

_BASIN = 3.0  # of each unknown's scale: about half a revolution in time
_PROBE = 1e-6
_RANK = 1e-9  # of the largest singular value, under which one counts as zero


class Burns(NamedTuple):
    """Each burn's ignition (from the epoch), length, size and direction, and the `total` Δv."""

    ignition: Array
    duration: Array
    dv: Array
    direction: Array
    total: Scalar


@jax.custom_jvp
def optimum(world: World, problem: Problem, effort: Effort) -> tuple[Burns, Count]:
    """The optimum near the problem's guess, and a status. On a failure it and its slopes are NaN."""
    return _optimum(world, problem, effort)[1:]


@functools.partial(optimum.defjvp, symbolic_zeros=True)
def _optimum_jvp(primals: Any, tangents: Any) -> Any:
    found, burns, status = _optimum(*primals)
    leaves = jax.tree.leaves(tangents[:2])
    varied = tuple(not isinstance(leaf, SymbolicZero) for leaf in leaves)
    change = ravel_pytree([leaf for leaf, moves in zip(leaves, varied, strict=True) if moves])[0]
    slopes = _slopes(varied, primals[:2], found, status)
    tangent = jax.tree.map(lambda slope: slope @ change, slopes)
    return (burns, status), (tangent, np.zeros((), jax.dtypes.float0))


def burns_of(problem: Problem, shot: Shot) -> Burns:
    """What a caller wants of a shot."""
    timing = shot.timing
    total = jnp.where(jnp.arange(timing.dv.size) < problem.count, timing.dv, 0.0).sum()
    return Burns(timing.ignition, timing.duration, timing.dv, shot.direction, total)


@jax.jit
def _optimum(world: World, problem: Problem, effort: Effort) -> tuple[Minimum, Burns, Count]:
    found = find_minimum(world, problem, effort)
    status = first_failure(
        (found.status != Status.OK.value, found.status),
        (~found.optimal | (jnp.abs(found.x).max() > _BASIN), Status.NOT_CONVERGED),
    )
    return found, _unless_failed(status, burns_of(problem, found.point.extra)), status


def _unless_failed(status: Count, tree: Any) -> Any:
    return jax.tree.map(lambda leaf: jnp.where(status == Status.OK.value, leaf, jnp.nan), tree)


@functools.partial(jax.jit, static_argnums=0)
def _slopes(
    varied: tuple[bool, ...], inputs: tuple[World, Problem], found: Minimum, status: Count
) -> Burns:
    """The Jacobian of the optimum's burns in the `varied` leaves of `inputs`, here called θ.

    With A the active constraints' Jacobian and Z its null space, the optimum moves by dx where
    A·dx + A_θ = 0 keeps it feasible and Zᵀ(L_xx·dx + L_xθ) = 0 keeps it stationary.
    """
    problem, size, at = inputs[1], found.x.size, found.point.jacobians
    active = jnp.concatenate([jnp.ones(6, bool), found.slack_multipliers > 0])
    held = jnp.diag(1.0 - free_unknowns(problem))
    normals = jnp.concatenate([_constraints(at) * active[:, None], held])
    left, singular, right = jnp.linalg.svd(normals, full_matrices=False)
    binds = singular > _RANK * singular[0]
    inverse = (right.T * jnp.where(binds, 1 / singular, 0.0)[None, :]) @ left[: active.size].T
    multipliers = active * (at.cost @ inverse)
    basis = jnp.where(binds[:, None], 0.0, right)[::-1]

    probe = one_kernel(functools.partial(_probe, varied))
    (terms, burns), gradients = probe(inputs, found.x, basis, size - binds.sum(), multipliers)
    curvature = jnp.where(binds[::-1, None], 0.0, gradients[1:] - gradients[:1]) / _PROBE
    feasible = -inverse @ (_constraints(terms)[:, size:] * active[:, None])
    reduced = curvature[:, :size] @ basis.T
    # A flat direction, along which the optimum is not unique, is left out.
    softness = jnp.linalg.pinv(0.5 * (reduced + reduced.T), _RANK, hermitian=True)
    dx = feasible - basis.T @ softness @ (curvature[:, :size] @ feasible + curvature[:, size:])
    slopes = jax.tree.map(lambda each: each[..., :size] @ dx + each[..., size:], burns)
    # The total needs no curvature (the envelope theorem), so it is exact.
    return _unless_failed(status, slopes._replace(total=gradients[0, size:] * problem.scales.dv))


def _constraints(jacobians: Terms) -> Array:
    return jnp.concatenate([jacobians.equal, jacobians.slack])


def _probe(
    varied: tuple[bool, ...], inputs: Any, x: Array, basis: Array, count: Count, multipliers: Array
) -> tuple[Any, Array]:
    """The Jacobians in x and θ at `x`, and the Lagrangian's gradient there and along `basis`."""
    leaves, structure = jax.tree.flatten(inputs)
    theta, unravel = ravel_pytree(
        [leaf for leaf, moves in zip(leaves, varied, strict=True) if moves]
    )

    def outputs(z: Array) -> tuple[Terms, Burns]:
        moved = iter(unravel(z[x.size :]))
        merged = [
            next(moved) if moves else leaf for leaf, moves in zip(leaves, varied, strict=True)
        ]
        world, problem = structure.unflatten(merged)
        terms, shot = shoot(world, problem, unknowns_at(problem, z[: x.size]))
        return terms, burns_of(problem, shot)

    # Counting down ends at `x` itself, whose Jacobians are then the ones that are carried out.
    def turn(k: Count, carried: tuple[Any, Array]) -> tuple[Any, Array]:
        step = jnp.where(k < count, _PROBE * row(basis, count - k - 1), 0.0)
        jacobians = jax.jacfwd(outputs)(jnp.concatenate([x + step, theta]))
        gradient = jacobians[0].cost - combination(multipliers, _constraints(jacobians[0]))
        return jacobians, with_row(carried[1], count - k, gradient)

    size = x.size + theta.size
    shapes = jax.eval_shape(outputs, jnp.zeros(size))
    blank = jax.tree.map(lambda each: jnp.zeros((*each.shape, size)), shapes)
    return lax.fori_loop(0, count + 1, turn, (blank, jnp.zeros((x.size + 1, size))))
