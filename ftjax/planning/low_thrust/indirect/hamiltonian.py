"""Pontryagin's equations for a spiral, in equinoctial elements with longitude as the variable.

A point is seven states and their costates. The states are 1/√p, f, g, h and k, the time, and the
time that the engine has run. The thrust is along the primer, and is on where the primer outweighs
the propellant. Both rules are smoothed, and so is the Earth's shadow, for Newton's method.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.constants import EARTH_RADIUS
from ftjax.core.types import Count, Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.laws import oblateness, third_body
from ftjax.numerics.columns import Columns
from ftjax.runtime.batching import Lanes
from ftjax.runtime.idioms import once, row
from ftjax.twobody.equinoctial import plane_axes

STATES, POINT = 7, 14
TIME, FIRED = 5, 6
MOST_STEPS = 20  # in a segment of the averaged equations

_WIDTH, _CAPACITY = 32, 512  # lanes, and rows in a call
_SAMPLES = 32  # of a revolution, for its mean
_CIRCLE = np.exp(2j * np.pi * (np.arange(_SAMPLES) + 0.5) / _SAMPLES).view(float).reshape(-1, 2)
_POLE = np.array([[0.0], [0.0], [1.0]])
_NODES = np.array([0.0, 0.5, 0.5, 1.0, 0.0])
_WEIGHTS = np.array([1.0, 2.0, 2.0, 1.0]) / 6


class Parameters(NamedTuple):
    """The numbers in the equations. Times are from the `epoch`.

    The units are a `length` (km), the circular `speed` there (km/s), and the `seconds` in which
    a `thrust` of one gives the ship that speed. In those, `depletion` is the share of its mass
    that it burns. The Earth and the Moon trade places if the spiral is `lunar`.
    """

    epoch: Scalar
    length: Scalar
    speed: Scalar
    seconds: Scalar
    thrust: Scalar
    depletion: Scalar
    lunar: Scalar
    j2: Scalar
    gm_other: Scalar
    gm_sun: Scalar
    floor: Scalar  # the periapsis under which there is a cost, and that cost's weight
    stiffness: Scalar = 0.0
    switch_width: Scalar = 0.0  # of the primer's length
    turn_width: Scalar = 0.1  # the length under which a primer fades, and does not flip
    shadow_width: Scalar = 0.1  # radians
    averaging: Scalar = 0.0  # 1 for the mean over a revolution, and 0 for the true equations
    steps: Scalar = 1.0  # in a segment


class Perturbers(NamedTuple):
    """The tables that the equations need: `moon` for any perturbation, and `sun` for shadow too."""

    moon: EphemerisTable | None
    sun: EphemerisTable | None


class Reached(NamedTuple):
    """A segment's last `point`, with the `hamiltonian`, the RTN `primer` and the `throttle`."""

    point: Rows
    hamiltonian: Scalar
    primer: Vector
    throttle: Scalar


DYNAMICS = Columns(Parameters)
_REACHED = Columns(Reached, point=POINT, primer=3)


class Equations(NamedTuple):
    """Integrates rows of points, each from its first longitude to its last, when called."""

    dynamics: Parameters
    perturbers: Perturbers
    needs_sunlight: bool

    def __call__(self, points: np.ndarray, first: np.ndarray, last: np.ndarray) -> Reached:
        rows = np.column_stack([points, first, last])
        return _REACHED.of_rows(self.prepare()(rows, heavy=len(rows) > 4 * _WIDTH))

    def prepare(self) -> Lanes:
        """The compiled code, which starts to compile now."""
        shared = np.array(self.dynamics, float), self.perturbers
        return Lanes(segments, self.needs_sunlight, shared, POINT + 2, _WIDTH, capacity=_CAPACITY)

    def but(self, **changes: Scalar) -> "Equations":
        """These equations, with some of their parameters changed."""
        return self._replace(dynamics=self.dynamics._replace(**changes))


@jax.numpy_rank_promotion("allow")
def segments(shadowed: bool, shared: tuple[Any, Perturbers], lanes: Array) -> Array:
    """The classic Runge–Kutta rule in equal steps, which keeps the result smooth in its inputs."""
    dynamics = DYNAMICS.of_lanes(shared[0])
    perturbers = shared[1]
    start, first, last = lanes[:POINT], lanes[POINT], lanes[POINT + 1]
    size, share = (last - first) / dynamics.steps, dynamics.averaging

    def averaged(function: Callable, point: Array, longitude: Scalar, zero: Array) -> Array:
        bodies = _bodies(dynamics, perturbers, point[TIME])

        def add(k: Count, total: Array) -> Array:
            angle = lax.cond(
                k == 0,
                lambda: (jnp.cos(longitude), jnp.sin(longitude)),
                lambda: tuple(jnp.full_like(size, part) for part in row(_CIRCLE, k - 1)),
            )
            weight = jnp.where(k == 0, 1 - share, share / _SAMPLES)
            return total + weight * function(point, angle, bodies)

        return lax.fori_loop(jnp.int32(share == 1), 1 + _SAMPLES * jnp.int32(share > 0), add, zero)

    def rates(point: Array, angle: tuple, bodies: tuple) -> Array:
        def total(parts: list[Array]) -> Scalar:
            return _hamiltonian(dynamics, shadowed, parts, angle, bodies)[0]

        slopes = jax.vjp(total, list(point))[1](jnp.ones_like(size))[0]
        return jnp.stack([*slopes[STATES:], *(-slope for slope in slopes[:STATES])])

    def outputs(point: Array, angle: tuple, bodies: tuple) -> Array:
        value, primer, throttle = _hamiltonian(dynamics, shadowed, list(point), angle, bodies)
        return jnp.stack([value, *primer, throttle])

    def step(k: Count, point: Array) -> Array:
        def stage(i: Count, carried: tuple[Array, Array]) -> tuple[Array, Array]:
            trial, total = carried
            rate = averaged(rates, trial, first + size * (k + row(_NODES, i)), 0 * point)
            return point + size * row(_NODES, i + 1) * rate, total + size * row(_WEIGHTS, i) * rate

        return lax.fori_loop(0, 4, stage, (point, point))[1]

    end = lax.fori_loop(0, dynamics.steps.astype(jnp.int32), step, start)
    return jnp.concatenate([end, averaged(outputs, end, last, jnp.zeros((5, size.size)))])


def _bodies(dynamics: Parameters, perturbers: Perturbers, time: Scalar) -> tuple:
    """That time, and then the km and km/s of the Moon and of the Sun."""
    offset = time * dynamics.seconds
    return time, *(
        table and tuple(map(once, table.state(dynamics.epoch, offset))) for table in perturbers
    )


def _hamiltonian(
    dynamics: Parameters, shadowed: bool, point: list[Array], angle: tuple, bodies: tuple
) -> tuple[Scalar, tuple, Scalar]:
    """The Hamiltonian per radian of longitude, the primer, and the throttle ignoring shadow."""
    v, f, g, h, k, time, fired, of_v, of_f, of_g, of_h, of_k, of_time, of_fired = point
    cos, sin = angle
    w, root = 1 + f * cos + g * sin, 1 / v
    lever, height = root / w, h * sin - k * cos
    # Gauss's equations, transposed: the cost of a unit of acceleration along each axis.
    along = of_f * cos + of_g * sin
    tilting = 0.5 * (1 + h * h + k * k) * (of_h * cos + of_k * sin)
    outward = root * (of_f * sin - of_g * cos)
    transverse = lever * ((w + 1) * along + of_f * f + of_g * g - of_v * v)
    normal = lever * (height * (of_g * f - of_f * g) + tilting)
    turning = w * w * v**3 * (dynamics.seconds * dynamics.speed / dynamics.length)

    periapsis = root * root / (1 + jnp.sqrt(f * f + g * g + 1e-8))
    running = of_time + dynamics.stiffness * jnp.maximum(1 - periapsis / dynamics.floor, 0.0) ** 2
    light: Scalar = 1.0
    if bodies[1] is not None:
        first, second = plane_axes(h, k)
        axes = cos * first + sin * second, cos * second - sin * first, cross(first, second, axis=0)
        r, since = dynamics.length * root * lever * axes[0], (time - bodies[0]) * dynamics.seconds
        moon, sun = (once(at + since * velocity) for at, velocity in bodies[1:])
        r = once(r)
        pull = _perturbation(dynamics, r, moon, sun) * (dynamics.seconds / dynamics.speed)
        pulls = [once(dot(once(pull), once(axis), axis=0)) for axis in axes]
        running += outward * pulls[0] + transverse * pulls[1] + normal * pulls[2]
        turning += lever * height * pulls[2]
        if shadowed:
            light = _sunlight(r + dynamics.lunar * moon, sun, dynamics.shadow_width)

    accel = dynamics.thrust / (1 - dynamics.depletion * fired)
    in_plane, slowness = once(outward**2 + transverse**2), once(1 / turning)
    normal, running = once(normal), once(running)

    def thrusting(normal: Scalar) -> tuple[Scalar, Scalar]:
        gain = jnp.sqrt(accel**2 * (in_plane + normal**2) + dynamics.turn_width**2) - of_fired
        size = jnp.sqrt(gain**2 + dynamics.switch_width**2)
        return (running - 0.5 * light * (gain + size)) * slowness, 0.5 + 0.5 * gain / size

    # Thrust out of the plane moves the longitude too, whose costate is minus the Hamiltonian.
    normal -= thrusting(normal)[0] * lever * height
    value, throttle = thrusting(normal)
    return value, (-outward, -transverse, -normal), throttle


def _perturbation(dynamics: Parameters, r: Vector, moon: Vector, sun: Vector) -> Vector:
    gm, other = dynamics.length * dynamics.speed**2, (1 - 2 * dynamics.lunar) * moon
    j2_term = oblateness(gm, dynamics.j2, EARTH_RADIUS, _POLE, r)
    return j2_term + third_body(dynamics.gm_other, r, other) + third_body(dynamics.gm_sun, r, sun)


def _sunlight(r: Vector, sun: Vector, width: Scalar) -> Scalar:
    """From 0 in the Earth's shadow to 1 outside, by the chord from `r` to the shadow's axis."""
    square = dot(r, r, axis=0)
    chord = jnp.sqrt(2 + 1e-4 + 2 * dot(r, sun, axis=0) / jnp.sqrt(square * dot(sun, sun, axis=0)))
    edge = jnp.sqrt(2 - 2 * jnp.sqrt(jnp.maximum(1 - EARTH_RADIUS**2 / square, 1e-3)))
    return 0.5 + 0.5 * jnp.tanh((chord - edge) / width)
