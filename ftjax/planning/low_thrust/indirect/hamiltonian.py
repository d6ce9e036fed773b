"""Pontryagin's equations for a spiral, in equinoctial elements with longitude as the variable.

A point is seven states and their costates. The states are 1/√p, f, g, h and k, the time, and the
time that the engine has run. The thrust is along the primer, and is on where the primer outweighs
the propellant. Both rules are smoothed, and so are the shadow and the view, for Newton's method.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.constants import EARTH_RADIUS, MOON_RADIUS
from ftjax.core.types import Count, Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.laws import oblateness, third_body
from ftjax.numerics.columns import Columns
from ftjax.planning.low_thrust.indirect.restraints import Restraints, eclipse_margin
from ftjax.runtime.batching import Lanes
from ftjax.runtime.idioms import once, row
from ftjax.targeting.path import Moment
from ftjax.twobody.equinoctial import plane_axes

STATES, POINT = 7, 14
TIME, FIRED = 5, 6
MOST_STEPS = 20  # in a segment of the averaged equations

_WIDTH, _CAPACITY = 32, 512  # lanes, and rows in a call
_SAMPLES = 32  # of a revolution, for its mean
_CIRCLE = np.exp(2j * np.pi * (np.arange(_SAMPLES) + 0.5) / _SAMPLES).view(float).reshape(-1, 2)
_POLE = np.array([[0.0], [0.0], [1.0]])
_HEADROOM = 2e-3  # of the unit of length, or radians: the margin from which a constraint costs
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
    floor: Scalar  # the periapsis under which there is a cost
    # That cost's weight, and the constraints'.
    stiffness: Scalar = 0.0
    resolving: Scalar = 0.0  # 0 for a day's mean of the view from the ground, and 1 for each hour's
    switch_width: Scalar = 0.0  # of the primer's length
    turn_width: Scalar = 0.1  # the length under which a primer fades, and does not flip
    shadow_width: Scalar = 0.1  # radians
    averaging: Scalar = 0.0  # 1 for the mean over a revolution, and 0 for the true equations
    steps: Scalar = 1.0  # in a segment


class Surroundings(NamedTuple):
    """The tables of the `moon` and the `sun`, unless the orbit is a conic that is left alone."""

    moon: EphemerisTable | None = None
    sun: EphemerisTable | None = None
    restraints: Restraints = Restraints()


class Reached(NamedTuple):
    """A segment's last `point`, with the `hamiltonian`, the RTN `primer`, the `throttle`, and the
    least `margin` of its constraints, in shares of their headroom."""

    point: Rows
    hamiltonian: Scalar
    primer: Vector
    throttle: Scalar
    margin: Scalar


DYNAMICS = Columns(Parameters)
_REACHED = Columns(Reached, point=POINT, primer=3)


class Equations(NamedTuple):
    """Integrates rows of points, each from its first longitude to its last, when called."""

    dynamics: Parameters
    surroundings: Surroundings
    needs_sunlight: bool

    def __call__(self, points: np.ndarray, first: np.ndarray, last: np.ndarray) -> Reached:
        rows = np.column_stack([points, first, last])
        return _REACHED.of_rows(self.prepare()(rows, heavy=len(rows) > 4 * _WIDTH))

    def prepare(self) -> Lanes:
        """The compiled code, which starts to compile now."""
        shared = np.array(self.dynamics, float), self.surroundings
        return Lanes(segments, self.needs_sunlight, shared, POINT + 2, _WIDTH, capacity=_CAPACITY)

    def but(self, **changes: Scalar) -> "Equations":
        """These equations, with some of their parameters changed."""
        return self._replace(dynamics=self.dynamics._replace(**changes))


@jax.numpy_rank_promotion("allow")
def segments(shadowed: bool, shared: tuple[Any, Surroundings], lanes: Array) -> Array:
    """The classic Runge–Kutta rule in equal steps, which keeps the result smooth in its inputs."""
    dynamics = DYNAMICS.of_lanes(shared[0])
    surroundings = shared[1]
    hamiltonian = functools.partial(_hamiltonian, dynamics, shadowed, surroundings.restraints)
    start, first, last = lanes[:POINT], lanes[POINT], lanes[POINT + 1]
    size, share = (last - first) / dynamics.steps, dynamics.averaging

    def averaged(function: Callable, point: Array, longitude: Scalar, zero: Array) -> Array:
        bodies = _bodies(dynamics, surroundings, point[TIME])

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
            return hamiltonian(parts, angle, bodies)[0]

        slopes = jax.vjp(total, list(point))[1](jnp.ones_like(size))[0]
        return jnp.stack([*slopes[STATES:], *(-slope for slope in slopes[:STATES])])

    def outputs(point: Array, angle: tuple, bodies: tuple) -> Array:
        return jnp.stack(hamiltonian(list(point), angle, bodies))

    def step(k: Count, point: Array) -> Array:
        def stage(i: Count, carried: tuple[Array, Array]) -> tuple[Array, Array]:
            trial, total = carried
            rate = averaged(rates, trial, first + size * (k + row(_NODES, i)), 0 * point)
            return point + size * row(_NODES, i + 1) * rate, total + size * row(_WEIGHTS, i) * rate

        return lax.fori_loop(0, 4, stage, (point, point))[1]

    end = lax.fori_loop(0, dynamics.steps.astype(jnp.int32), step, start)
    return jnp.concatenate([end, averaged(outputs, end, last, jnp.zeros((6, size.size)))])


def _bodies(dynamics: Parameters, surroundings: Surroundings, time: Scalar) -> tuple:
    """That time, and then the km and km/s of the Moon and of the Sun."""
    offset = time * dynamics.seconds
    return time, *(
        table and tuple(map(once, table.state(dynamics.epoch, offset)))
        for table in surroundings[:2]
    )


def _hamiltonian(
    dynamics: Parameters,
    shadowed: bool,
    restraints: Restraints,
    point: list[Array],
    angle: tuple,
    bodies: tuple,
) -> list[Scalar]:
    """`Reached` past its point. The Hamiltonian is per radian, and the throttle ignores any
    gate."""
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
    least = jnp.ones_like(v)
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
            light = _clear_of(EARTH_RADIUS, r + dynamics.lunar * moon, sun, dynamics.shadow_width)
        if restraints.any:
            velocity = dynamics.speed * v * ((f + cos) * second - (g + sin) * first)
            seen, margins = _restrained(dynamics, restraints, time, (r, velocity), moon, bodies)
            light *= seen
            for margin in margins:
                running += dynamics.stiffness * jnp.maximum(_HEADROOM - margin, 0.0) ** 2
                least = jnp.minimum(least, margin / _HEADROOM)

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
    return [value, -outward, -transverse, -normal, throttle, least]


def _restrained(
    dynamics: Parameters,
    restraints: Restraints,
    time: Scalar,
    own: tuple[Vector, Vector],
    moon: Vector,
    bodies: tuple,
) -> tuple[Scalar, list[Scalar]]:
    """How far a ship is in view, and its scaled margins, from its `own` body's km and km/s."""
    (_, moon_v), (sun, _) = bodies[1:]
    r, v = once(own[0] + dynamics.lunar * moon), once(own[1] + dynamics.lunar * moon_v)
    seconds = time * dynamics.seconds
    seen: Scalar = 1.0
    for view in restraints.views:
        seen *= once(view.seen(seconds, r, v, dynamics.resolving))
    if restraints.views:
        beside = _clear_of(MOON_RADIUS, r - moon, -moon, dynamics.shadow_width)
        seen *= jnp.where(dynamics.lunar > 0, beside, 1.0)
    moment = Moment(dynamics.epoch + seconds, r, v, 0 * r, 0 * v, moon, moon_v)
    margins = [km / dynamics.length for km in restraints.margins(moment)]
    if restraints.eclipse is not None:
        radius = jnp.where(dynamics.lunar > 0, MOON_RADIUS, EARTH_RADIUS)
        gm = dynamics.length * dynamics.speed**2
        margins.append(eclipse_margin(restraints.eclipse, radius, gm, *own, sun))
    return seen, list(map(once, margins))


def _perturbation(dynamics: Parameters, r: Vector, moon: Vector, sun: Vector) -> Vector:
    gm, other = dynamics.length * dynamics.speed**2, (1 - 2 * dynamics.lunar) * moon
    j2_term = oblateness(gm, dynamics.j2, EARTH_RADIUS, _POLE, r)
    return j2_term + third_body(dynamics.gm_other, r, other) + third_body(dynamics.gm_sun, r, sun)


def _clear_of(radius: float, r: Vector, sun: Vector, width: Scalar) -> Scalar:
    """From 0 in a sphere's shadow to 1 outside, by the chord from `r` to the shadow's axis."""
    square = dot(r, r, axis=0)
    chord = jnp.sqrt(2 + 1e-4 + 2 * dot(r, sun, axis=0) / jnp.sqrt(square * dot(sun, sun, axis=0)))
    edge = jnp.sqrt(2 - 2 * jnp.sqrt(jnp.maximum(1 - radius**2 / square, 1e-3)))
    return 0.5 + 0.5 * jnp.tanh((chord - edge) / width)
