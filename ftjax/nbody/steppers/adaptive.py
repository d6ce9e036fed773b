"""The two adaptive methods: how long a step to take, and for Dopri8 whether it was good."""

import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Flag, Scalar
from ftjax.core.vectors import dot
from ftjax.nbody.dynamics import Attraction
from ftjax.nbody.state import PhaseState
from ftjax.numerics.ode.runge_kutta import Point, errors, method, step

_SYMMETRY_ROUNDS = 5  # each one divides the step's asymmetry by about 1/eta
_SAFETY = 0.85  # of the step that the error estimate allows: lower gives fewer rejected steps
_LEAST_GROWTH = 0.2  # the least ratio of a step's size to the last one's
_MOST_GROWTH = 4.0  # the greatest such ratio


def symmetric_step_size(
    field: Attraction, motion: PhaseState, eta: Scalar, longest: Scalar
) -> Scalar:
    """A step of `eta` timescales, measured at its middle, so that it is the same in reverse.

    This is Hut, Makino and McMillan's implicit rule (1995), moved from the step's ends to its
    drift, where solving it needs no new forces.
    """

    def refine(_: int, h: Scalar) -> Scalar:
        v = motion.v + 0.5 * h * motion.a
        rate4 = field.encounter_rate(motion.r + 0.5 * h * v, v)
        return longest / jnp.sqrt(jnp.sqrt(1 + rate4 * (longest / eta) ** 4))

    return lax.fori_loop(0, _SYMMETRY_ROUNDS, refine, jnp.zeros_like(longest))


def dopri8_cap(field: Attraction, motion: PhaseState) -> Scalar:
    """The longest step that cannot jump over an encounter."""
    rate4 = lax.stop_gradient(field.encounter_rate(motion.r, motion.v))
    return method("dopri8").step_cap / jnp.sqrt(jnp.sqrt(rate4))


def dopri8_step(
    field: Attraction, motion: PhaseState, h: Scalar, rtol: Scalar
) -> tuple[PhaseState, Flag, Scalar]:
    """The motion after `h` seconds, whether it is within `rtol`, and the step to try next."""
    dopri8 = method("dopri8")
    taken, stages = step(
        dopri8, lambda _, r, velocity: field.pull(r, velocity())[0], Point(*motion), h
    )
    error = _relative_error(field, motion, *errors(dopri8, stages, h))
    # The choice of steps is no part of the solution's derivative.
    error, h = lax.stop_gradient((error / rtol, h))
    growth = _SAFETY / jnp.sqrt(jnp.sqrt(jnp.sqrt(error)))
    growth = jnp.where(growth > _LEAST_GROWTH, jnp.minimum(growth, _MOST_GROWTH), _LEAST_GROWTH)
    return PhaseState(*taken.end), error <= 1, h * growth


def _relative_error(field: Attraction, motion: PhaseState, of_r: Array, of_v: Array) -> Scalar:
    """The worst error in any pair's separation or speed, as a share of it.

    So it needs no absolute tolerance, and a moon far from the origin is held as tightly as one
    near it.
    """
    gm = field.attraction()
    vectors = map(field.pairs.across, (motion.r, motion.v, of_r, of_v))
    distance, speed, in_distance, in_speed = (dot(x, x, axis=0) for x in vectors)
    shares = jnp.maximum(in_distance / distance, in_speed / (speed + gm / jnp.sqrt(distance)))
    shares = jnp.where(jnp.isnan(shares), jnp.inf, shares)
    return jnp.sqrt(jnp.where(gm > 0, shares, 0.0).max(initial=0.0))
