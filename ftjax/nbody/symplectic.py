"""Velocity Verlet, and Yoshida's compositions of it (Physics Letters A 150, 262, 1990)."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Scalar
from ftjax.nbody.state import PhaseState

Pull = Callable[[Array, Array], tuple[Array, Array]]


def _palindrome(*outer: float) -> tuple[float, ...]:
    return (*outer, 1 - 2 * sum(outer), *reversed(outer))


# The shares of a step that its Verlet steps take. Orders 6 and 8 are his solutions A and D.
WEIGHTS = {
    "verlet": _palindrome(),
    "yoshida4": _palindrome(1 / (2 - 2 ** (1 / 3))),
    "yoshida6": _palindrome(0.784513610477560, 0.235573213359357, -1.17767998417887),
    "yoshida8": _palindrome(
        0.914844246229740,
        0.253693336566229,
        -1.44485223686048,
        -0.158240635368243,
        1.93813913762276,
        -1.96061023297549,
        0.102799849391985,
    ),
}


def verlet_step(pull: Pull, motion: PhaseState, h: Scalar) -> tuple[PhaseState, Array]:
    """Kick, drift and kick for `h` seconds. Also gives each pair's 1/d³ at the end."""
    h = jnp.expand_dims(h, (0, 1))
    v = motion.v + 0.5 * h * motion.a
    r = motion.r + h * v
    a, nearness = pull(r, v)
    return PhaseState(r, v + 0.5 * h * a, a), nearness


def composed_step(
    method: str, pull: Pull, motion: PhaseState, h: Scalar
) -> tuple[PhaseState, Array]:
    """`verlet_step` for any method in `WEIGHTS`."""
    *leading, last = WEIGHTS[method]

    def stage(motion: PhaseState, weight: Scalar) -> tuple[PhaseState, None]:
        return verlet_step(pull, motion, weight * h)[0], None

    if leading:
        motion, _ = lax.scan(stage, motion, np.array(leading))
    return verlet_step(pull, motion, last * h)
