"""The rotating frame's potential, and its equilibria.

Inside this package positions are from the smaller body, so that a close pass keeps its digits.
"""

from typing import Any

import numpy as np

from ftjax.core.constants import GM_EARTH, GM_MOON
from ftjax.core.inputs import as_number, as_scalar

EARTH_MOON = GM_MOON / (GM_EARTH + GM_MOON)

_LEAST_MU = 1e-10


def as_mu(mu: Any) -> float:
    """The smaller body's share of the two masses."""
    share = as_scalar("mu", mu)
    if not _LEAST_MU <= share <= 0.5:
        raise ValueError(
            f"mu is {share:g}. Give the smaller body's share of the mass, from {_LEAST_MU} to 0.5."
        )
    return share


def hill_radius(mu: float) -> float:
    """Roughly the distance within which the smaller body's gravity dominates."""
    return float(np.cbrt(mu / 3))


def origin(mu: float) -> np.ndarray:
    """The smaller body's barycentric state."""
    return np.array([1 - mu, 0, 0, 0, 0, 0])


def distances(r: Any) -> tuple[Any, Any]:
    """To the larger body and to the smaller, with the components of `r` on its first axis."""
    across = r[1] ** 2 + r[2] ** 2
    return ((r[0] + 1) ** 2 + across) ** 0.5, (r[0] ** 2 + across) ** 0.5


def pull(mu: Any, r: Any) -> tuple[Any, Any, Any]:
    """The potential's gradient: both bodies' gravity, and the centrifugal force."""
    far, near = distances(r)
    larger, smaller = (1 - mu) / far**3, mu / near**3
    both = larger + smaller
    return (1 - larger) * (r[0] + 1) - mu - smaller * r[0], (1 - both) * r[1], -both * r[2]


def local_jacobi(mu: float, state: np.ndarray) -> Any:
    """`jacobi` of states from the smaller body, with their components on the first axis."""
    far, near = distances(state)
    spin = (state[0] + 1 - mu) ** 2 + state[1] ** 2
    return spin + 2 * (1 - mu) / far + 2 * mu / near - (state[3:] ** 2).sum(axis=0)


def jacobi(state: Any, mu: float = EARTH_MOON) -> Any:
    """C = x² + y² + 2(1 − mu)/r₁ + 2mu/r₂ − v², of barycentric states on a last axis of six."""
    states = as_number("state", state)
    mu = as_mu(mu)
    if states.shape[-1:] != (6,):
        raise ValueError(f"state has shape {states.shape}. Give x, y, z, vx, vy and vz.")
    return local_jacobi(mu, np.moveaxis(states - origin(mu), -1, 0))


def libration_points(mu: float = EARTH_MOON) -> dict[str, np.ndarray]:
    """The barycentric positions of "L1" to "L5"."""
    from scipy.optimize import brentq  # here, since it takes long to import

    mu = as_mu(mu)
    close = 0.1 * hill_radius(mu)
    brackets = {"L1": (-0.9, -close), "L2": (close, 1.0), "L3": (-3.0, -1.1)}
    points = {
        name: (brentq(lambda x: pull(mu, (x, 0, 0))[0], *bracket, xtol=1e-16), 0.0, 0.0)
        for name, bracket in brackets.items()
    }
    points |= {"L4": (-0.5, 0.75**0.5, 0.0), "L5": (-0.5, -(0.75**0.5), 0.0)}
    return {name: origin(mu)[:3] + point for name, point in points.items()}
