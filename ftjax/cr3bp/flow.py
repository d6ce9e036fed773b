"""Flights in the rotating frame, with their state transition matrices."""

import dataclasses
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.status import Status
from ftjax.core.types import Flag, Scalar
from ftjax.cr3bp.potential import distances, pull
from ftjax.numerics.ode.integrate import Control, integrate
from ftjax.numerics.ode.runge_kutta import Point, method
from ftjax.numerics.ode.system import OdeSystem
from ftjax.numerics.ode.variations import Varied, with_value
from ftjax.runtime.batching import Lanes
from ftjax.runtime.devices import on_host

_RTOL = 1e-14
_MAX_STEPS = 100_000
_WIDTH = 2  # lanes: an orbit is flown from both of its crossings


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Rotating(OdeSystem):
    """The three-body equations. They hold everywhere, and the bodies are points."""

    mu: Scalar
    start: Scalar
    sense: Scalar

    def renewed(self, due: Flag, ended: Flag, u: Scalar, r: Array, v: Array) -> Self:
        return self

    def carried_over(self, old: Self, u: Scalar, point: Point) -> Point:
        return point

    def horizon(self) -> Scalar:
        return self.sense * jnp.inf

    def outgrown(self, u: Scalar, r: Array) -> Flag:
        return jnp.zeros(u.shape, bool)

    def surroundings(self, u: Scalar) -> Any:
        return ()

    def acceleration(self, surroundings: Any, u: Scalar, r: Array) -> Array:
        return jnp.stack(pull(self.mu, r))

    def feels_velocity(self) -> Flag:
        return jnp.bool_(True)

    def velocity_term(
        self, surroundings: Any, u: Scalar, r: Array, v: Array, foreseen: Any
    ) -> Array:
        return jnp.stack([2 * v[1], -2 * v[0], jnp.zeros_like(v[2])])

    def timescale(self, u: Scalar, r: Array) -> Scalar:
        far, near = distances(r)
        return jax.lax.rsqrt(1 + (1 - self.mu) / far**3 + self.mu / near**3)

    def clearance(self, u: Scalar, r: Array) -> Scalar:
        return 1 + 0 * r[0]  # constant, but the integrator takes its derivative in r

    def boundary(self, u: Scalar, r: Array) -> None:
        return None


@jax.numpy_rank_promotion("allow")
def _fly(solver: str, _: tuple[()], lanes: Array) -> Array:
    """From a state, a duration and mu in each lane, to the varied state at the end."""
    duration, mu = lanes[6:]
    start = with_value(lanes[:6], np.eye(6, 7, 1)[..., None])
    system = _Rotating(mu, jnp.zeros_like(mu), jnp.where(duration < 0, -1.0, 1.0))
    atol = 0.1 * _RTOL * jnp.cbrt(mu)
    control = Control(_RTOL, atol, atol, _MAX_STEPS, jnp.zeros(mu.shape, bool))
    equations = Varied(system, [None] * 3)
    flown = integrate(method(solver), equations, start[:3], start[3:], duration, control)
    end = jnp.concatenate([flown.end.r, flown.end.v])
    return jnp.where(flown.status == Status.OK.value, end, jnp.nan)


@functools.cache
def _lanes() -> Lanes:
    return Lanes(_fly, "dopri8", (), 8, _WIDTH)


def flow(mu: float, states: np.ndarray, durations: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where rows of `states` are after their signed `durations`, and their transition matrices.

    Positions are from the smaller body. A flight that falls into a body's centre gives NaN.
    """
    rows = np.empty((len(states), 8))
    rows[:, :6] = states
    rows[:, 6] = durations
    rows[:, 7] = mu
    with on_host():
        varied = _lanes()(rows)
    return varied[..., 0], varied[..., 1:]


def rates(mu: float, state: np.ndarray) -> np.ndarray:
    """The time derivative of one state."""
    x, y, z, vx, vy, vz = state.tolist()
    ax, ay, az = pull(mu, (x, y, z))
    return np.array([vx, vy, vz, ax + 2 * vy, ay - 2 * vx, az])
