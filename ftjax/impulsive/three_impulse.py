"""Two or three impulses between two conics, and their local optimum.

One coast is shot from an end, and the other is fitted from there to the other end. No equation is
solved. Lateness, a miss out of the plane and a broken limit are charged as Δv, so the cost stays
smooth through the half-turn transfers at which Lambert's problem is singular.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.types import Flag, Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot
from ftjax.numerics.columns import Columns
from ftjax.numerics.optimise.quasi_newton import descend
from ftjax.runtime.idioms import once
from ftjax.twobody.kepler import stumpff
from ftjax.twobody.scalars import polynomial

_SMOOTHING = 1e-3  # of the Δv: it rounds the kink where an impulse vanishes
_ARCTANGENT = [1 / (2 * k + 1) for k in range(9)]


class Geometry(NamedTuple):
    """The unknowns. `leave` and `meet` are radians of anomaly along the two ends.

    The first impulse changes the `energy` (as the logit of v² over the escape speed's), the rate
    of `climb` (in circular speeds) and the plane (by `tilt` radians). The coast lasts for `sweep`
    radians of eccentric anomaly. The second impulse turns the plane by `turn`, and `skew` is its
    arc's eccentricity across the chord: ±1 are the parabolas.
    """

    leave: Scalar
    energy: Scalar
    climb: Scalar
    tilt: Scalar
    sweep: Scalar
    meet: Scalar
    turn: Scalar
    skew: Scalar


class Seed(NamedTuple):
    """A `shape` to descend from, between the two `ends`, which are each a time, r and v.

    The coasts add so many whole `revolutions`. Unless it has a `third` impulse, there is no first
    coast. It is shot from the origin if `sense` is 1, and back from the target if that is −1.
    Unless it is `timed`, the target may have any phase. It keeps the `limits` on its times, and
    the `radii` on its distance from the centre. Each end may `wander` off its conic by that share
    of its speed in a radian. A fault of 1 km/s counts as `stiffness` km/s.
    """

    shape: Any
    ends: Any
    revolutions: Any
    third: Flag
    sense: Scalar
    timed: Flag
    limits: Any
    radii: Any
    gm: Scalar
    wander: Any
    stiffness: Scalar
    iterations: Scalar


class ConicRoute(NamedTuple):
    """An optimum: its `shape`, its `dv`, and what it will `cost` once its faults are mended.

    Its three impulses are in flight order. Its coasts have these `periods` (infinite if they
    cannot be flown round), in the order that they were shot, and take `flight` seconds in all.
    """

    shape: Any
    cost: Scalar
    dv: Scalar
    flight: Scalar
    periods: Any
    t: Any
    r: Any
    before: Any
    after: Any


SEED = Columns(Seed, shape=8, ends=14, revolutions=2, limits=4, radii=2, wander=2)
ROUTE = Columns(ConicRoute, shape=8, periods=2, t=3, r=9, before=9, after=9)


class _ConicState(NamedTuple):
    """Time and velocity are scaled by √GM, which takes it out of every formula."""

    t: Scalar
    r: Vector
    v: Vector
    radius: Scalar


class _Coast(NamedTuple):
    """From `start` to `end` on a conic with `alpha` = 1/a, the `long` way round or not."""

    start: _ConicState
    end: _ConicState
    alpha: Scalar
    long: Flag


@jax.numpy_rank_promotion("allow")
def optimise_lanes(_: None, __: None, lanes: Array) -> Array:
    """The `ROUTE` near the `SEED` in each lane."""
    seed = SEED.of_lanes(lanes[:, None])
    root = jnp.sqrt(seed.gm)
    forward = seed.sense > 0
    ordered = jnp.where(forward, seed.ends, jnp.roll(seed.ends, 7, 0))
    near, far = [
        _point(seed.sense * root * end[0], end[1:4], seed.sense * end[4:] / root)
        for end in jnp.split(ordered, 2)
    ]
    cost = functools.partial(_cost, seed, root, near, far)
    shape, merit, details = descend(cost, seed.shape[:, 0], 34, seed.iterations.max())
    (dv, flight), periods, *impulses = jnp.split(details, [2, 4, 7, 16, 25])
    root, sense = root[0], seed.sense[0]
    t, r, before, after = (
        jnp.where(sense > 0, field, field.reshape(3, -1, sense.size)[::-1].reshape(field.shape))
        for field in impulses
    )
    before, after = (
        root * jnp.where(sense > 0, *pair) for pair in ((before, -after), (after, -before))
    )
    # At the optimum, half of what a fault saves is charged for. So the whole is this.
    cost = root * merit**2 / dv
    times = flight / root, periods / root, sense * t / root
    return ROUTE.to_lanes(jnp, ConicRoute._make((shape, cost, root * dv, *times, r, before, after)))


def _cost(
    seed: Seed, root: Scalar, near: _ConicState, far: _ConicState, x: Array
) -> tuple[Scalar, Rows]:
    shape = Geometry._make(x)
    third = seed.third > 0
    left = _slid(near, shape.leave)
    met = _slid(far, shape.meet)
    shot = _shot(left, shape, seed.revolutions[0], third)
    fitted, askew = _fitted(shot.end, met, shape, seed.revolutions[1])
    points = (left, shot.start), (shot.end, fitted.start), (fitted.end, met)
    squares = [dot(after.v - before.v, after.v - before.v, axis=0) for before, after in points]
    rounding = _SMOOTHING**2 * sum(squares) + 1e-30
    dv = sum(jnp.sqrt(square + rounding) for square in squares)

    flight = fitted.end.t - left.t
    speed = jnp.sqrt(2 / (shot.end.radius + met.radius))
    haste = speed / jnp.abs(flight)
    depart, arrive = (
        jnp.where(seed.sense > 0, one.t, -other.t) for one, other in ((left, met), (met, left))
    )
    origin = jnp.where(seed.sense > 0, left.radius, met.radius)
    earliest, latest, max_flight, arrive_by = root * seed.limits
    early = jnp.maximum(earliest - depart, depart - latest)
    late = jnp.maximum(flight - max_flight, seed.timed * (arrive - arrive_by))
    excesses = [
        early * (haste + 0.3 / origin**2),
        late * haste,
        (left.t - shot.end.t) * haste,
        _strays(shot, (seed.revolutions[0] > 0) | third & (shape.sweep > 2 * np.pi), seed.radii),
        _strays(fitted, seed.revolutions[1] > 0, seed.radii),
    ]
    faults = [askew * speed, seed.timed * (fitted.end.t - met.t) * haste]
    wander = jnp.where(seed.sense > 0, seed.wander, seed.wander[::-1])
    faults += [wander[0] * shape.leave * speed, wander[1] * shape.meet * speed]
    faults += [jnp.maximum(excess, 0.0) for excess in excesses]
    merit = jnp.sqrt(dv**2 + seed.stiffness**2 * sum(fault**2 for fault in faults))

    periods = [_period(coast, seed.radii) for coast in (shot, fitted)]
    numbers = jnp.stack([dv, flight, *periods, left.t, shot.end.t, met.t])
    vectors = [left.r, shot.end.r, met.r, *(pair[k].v for k in (0, 1) for pair in points)]
    return merit, jnp.concatenate([part[:, 0] for part in (numbers, *vectors)])


def _point(t: Scalar, r: Vector, v: Vector) -> _ConicState:
    return _ConicState(t, r, v, jnp.sqrt(dot(r, r, axis=0)))


def _alpha(point: _ConicState) -> Scalar:
    return 2 / point.radius - dot(point.v, point.v, axis=0)


def _slid(end: _ConicState, anomaly: Scalar) -> _ConicState:
    """Further along the end's conic. On an open or a very wide one, a radian is of its radius."""
    alpha = _alpha(end)
    return _coasted(end, alpha, anomaly * jnp.sqrt(1 / jnp.maximum(alpha, 0.05 / end.radius)))


def _coasted(start: _ConicState, alpha: Scalar, chi: Scalar) -> _ConicState:
    """After the universal anomaly `chi`, which is at most about a revolution's."""
    z = alpha * chi**2
    c2, c3 = map(once, stumpff(z))
    u1, u2, u3 = chi * (1 - z * c3), chi**2 * c2, chi**3 * c3
    f = 1 - u2 / start.radius
    g = start.radius * u1 + dot(start.r, start.v, axis=0) * u2
    end = _point(start.t + g + u3, f * start.r + g * start.v, start.v)
    by_r, by_v = u1 / (start.radius * end.radius), u2 / end.radius
    return end._replace(v=start.v - by_r * start.r - by_v * start.v)


def _axes(point: _ConicState, tilt: Scalar) -> tuple[Vector, Vector]:
    """Outward and ahead, in the point's plane after that is turned about its radius."""
    out = point.r / point.radius
    # A path straight up has no plane, so it is lent one.
    across = (
        point.v
        - dot(point.v, out, axis=0) * out
        + 1e-12 * cross(out, np.array([0.6, 0.0, 0.8]), axis=0)
    )
    c2, c3 = map(once, stumpff(tilt**2))
    size = jnp.sqrt(dot(across, across, axis=0))
    cos, sin = (1 - tilt**2 * c2) / size, tilt * (1 - tilt**2 * c3) / size
    return out, cos * across + sin * cross(out, across, axis=0)


def _shot(start: _ConicState, shape: Geometry, revolutions: Scalar, third: Flag) -> _Coast:
    """The first impulse, and the ellipse after it."""
    out, ahead = _axes(start, shape.tilt)
    share = jnp.minimum(0.5 * start.radius * dot(start.v, start.v, axis=0), 0.99)
    odds = share * jnp.exp(shape.energy)
    square = 2 / start.radius * odds / (odds + 1 - share)
    climb = dot(start.v, out, axis=0) + shape.climb / jnp.sqrt(start.radius)
    v = climb * out + jnp.sqrt(square - climb**2) * ahead
    start = start._replace(v=jnp.where(third, v, start.v))
    alpha = 2 / start.radius - square
    root = jnp.where(third, 1 / jnp.sqrt(alpha), 0.0)
    end = _coasted(start, alpha, shape.sweep * root)
    end = end._replace(t=end.t + 2 * np.pi * revolutions * root**3)
    return _Coast(start, end, alpha, third & (shape.sweep > np.pi))


def _fitted(
    start: _ConicState, aim: _ConicState, shape: Geometry, revolutions: Scalar
) -> tuple[_Coast, Scalar]:
    """The second impulse and its arc, which ends so many radians out of the plane from `aim`."""
    out, ahead = _axes(start, shape.turn)
    x, y = dot(aim.r, out, axis=0), dot(aim.r, ahead, axis=0)
    askew = dot(aim.r, cross(out, ahead, axis=0), axis=0) / aim.radius
    level = jnp.sqrt(x * x + y * y)
    cos, sin = x / level, y / level
    chord = aim.radius * cos - start.radius, aim.radius * sin
    inverse = 1 / jnp.sqrt(chord[0] ** 2 + chord[1] ** 2)
    # Every conic through two points has the same eccentricity along their chord.
    along = (start.radius - aim.radius) * inverse
    across = shape.skew * jnp.sqrt(1 - along**2)
    e_x = (along * chord[0] - across * chord[1]) * inverse
    e_y = (along * chord[1] + across * chord[0]) * inverse
    scale = 1 / jnp.sqrt(start.radius * (1 + e_x))
    start = start._replace(v=scale * ((1 + e_x) * ahead - e_y * out))
    v = scale * ((cos + e_x) * ahead - (sin + e_y) * out)

    alpha = (1 - e_x**2 - e_y**2) * scale**2
    rises = -start.radius * scale * e_y, aim.radius * scale * (e_x * sin - e_y * cos)
    chi = _anomaly(alpha, start.radius * (1 - cos), sin / scale - rises[0] * (1 - cos))
    whole = jnp.where(revolutions > 0, 2 * np.pi * revolutions / jnp.sqrt(alpha), 0.0)
    t = start.t + (chi + whole + rises[0] - rises[1]) / alpha
    return _Coast(start, _ConicState(t, aim.r, v, aim.radius), alpha, sin < 0), askew


def _anomaly(alpha: Scalar, u1: Scalar, u0: Scalar) -> Scalar:
    """The universal anomaly at half of which U₁ and U₀ are in this ratio. NaN past an asymptote."""
    u0 = jnp.where((alpha < 0) & (u0 < 0), np.nan, u0)
    for _ in range(3):  # each halves the angle
        u0 = u0 + jnp.sqrt(u0**2 + alpha * u1**2)
    tangent = u1 / u0
    return 16 * tangent * polynomial(_ARCTANGENT, -alpha * tangent**2)


def _apsides(coast: _Coast) -> tuple[Scalar, Scalar]:
    start = coast.start
    latus = start.radius**2 * dot(start.v, start.v, axis=0) - dot(start.r, start.v, axis=0) ** 2
    e = jnp.sqrt(jnp.maximum(1 - latus * coast.alpha, 1e-12))
    return latus / (1 + e), (1 + e) / coast.alpha


def _strays(coast: _Coast, goes_round: Flag, radii: Any) -> Scalar:
    """About the Δv that would bring a coast within the `radii`. Negative if it is."""
    start = coast.start
    end = coast.end
    low, high = _apsides(coast)
    falling = dot(start.r, start.v, axis=0) < 0
    rising = dot(end.r, end.v, axis=0) > 0
    both = goes_round | ((falling != rising) & coast.long)
    low = jnp.where(both | (falling & rising), low, end.radius)
    high = jnp.where(both | ~(falling | rising), high, end.radius)
    return 0.5 * jnp.maximum(1 - low / radii[0], 0.2 * (1 - radii[1] / high)) / jnp.sqrt(radii[0])


def _period(coast: _Coast, radii: Any) -> Scalar:
    clear = (coast.alpha > 0) & (_apsides(coast)[0] > 0.97 * radii[0])
    return jnp.where(clear, 2 * np.pi / (coast.alpha * jnp.sqrt(coast.alpha)), np.inf)
