"""Coasts on conics that are shot from a point, or fitted between two. No equation is solved.

They are traced, with each vector's components on its first axis.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot
from ftjax.runtime.idioms import once
from ftjax.twobody.kepler import stumpff
from ftjax.twobody.scalars import polynomial

_SMOOTHING = 1e-3  # of the Δv: it rounds the kink where an impulse vanishes
_ARCTANGENT = [1 / (2 * k + 1) for k in range(9)]


class Shot(NamedTuple):
    """An impulse, and the coast of `sweep` radians of eccentric anomaly after it.

    It changes the `energy` (as the logit of v² over the escape speed's), the rate of `climb` (in
    circular speeds) and the plane (by `tilt` radians).
    """

    energy: Scalar
    climb: Scalar
    tilt: Scalar
    sweep: Scalar


class ConicState(NamedTuple):
    """Time and velocity are scaled by √GM, which takes it out of every formula."""

    t: Scalar
    r: Vector
    v: Vector
    radius: Scalar


class Coast(NamedTuple):
    """From `start` to `end` on a conic with `alpha` = 1/a, the `long` way round or not."""

    start: ConicState
    end: ConicState
    alpha: Scalar
    long: Flag


def total_dv(squares: list[Scalar]) -> Scalar:
    """The sum of the impulses whose sizes have these `squares`."""
    rounding = _SMOOTHING**2 * sum(squares) + 1e-30
    return sum(jnp.sqrt(square + rounding) for square in squares)


def squared_impulse(before: Vector, after: Vector) -> Scalar:
    """|after − before|²."""
    return dot(after - before, after - before, axis=0)


def conic_state(t: Scalar, r: Vector, v: Vector) -> ConicState:
    """The state, with its radius."""
    return ConicState(t, r, v, jnp.sqrt(dot(r, r, axis=0)))


def _alpha(point: ConicState) -> Scalar:
    return 2 / point.radius - dot(point.v, point.v, axis=0)


def slid(end: ConicState, anomaly: Scalar) -> ConicState:
    """Further along the end's conic. On an open or a very wide one, a radian is of its radius."""
    alpha = _alpha(end)
    return _coasted(end, alpha, anomaly * jnp.sqrt(1 / jnp.maximum(alpha, 0.05 / end.radius)))


def partway(coast: Coast, share: float) -> ConicState:
    """At that `share` of the anomaly of a coast of under a revolution."""
    start, end = coast.start, coast.end
    rise = dot(end.r, end.v, axis=0) - dot(start.r, start.v, axis=0)
    return _coasted(start, coast.alpha, share * (coast.alpha * (end.t - start.t) + rise))


def _coasted(start: ConicState, alpha: Scalar, chi: Scalar) -> ConicState:
    """After the universal anomaly `chi`, which is at most about a revolution's."""
    z = alpha * chi**2
    c2, c3 = map(once, stumpff(z))
    u1, u2, u3 = chi * (1 - z * c3), chi**2 * c2, chi**3 * c3
    f = 1 - u2 / start.radius
    g = start.radius * u1 + dot(start.r, start.v, axis=0) * u2
    end = conic_state(start.t + g + u3, f * start.r + g * start.v, start.v)
    by_r, by_v = u1 / (start.radius * end.radius), u2 / end.radius
    return end._replace(v=start.v - by_r * start.r - by_v * start.v)


def spun(end: ConicState, pole: Vector, angle: Scalar) -> ConicState:
    """The end, turned by `angle` radians about the unit `pole`."""
    cos, sin = _cos_and_sin(angle)
    r, v = (
        once(cos * x + sin * cross(pole, x, axis=0) + (1 - cos) * dot(pole, x, axis=0) * pole)
        for x in (end.r, end.v)
    )
    return end._replace(r=r, v=v)


def _cos_and_sin(angle: Scalar) -> tuple[Scalar, Scalar]:
    c2, c3 = map(once, stumpff(angle**2))
    return 1 - angle**2 * c2, angle * (1 - angle**2 * c3)


def _axes(point: ConicState, tilt: Scalar) -> tuple[Vector, Vector]:
    """Outward and ahead, in the point's plane after that is turned about its radius."""
    out = point.r / point.radius
    # A path straight up has no plane, so it is lent one.
    across = (
        point.v
        - dot(point.v, out, axis=0) * out
        + 1e-12 * cross(out, np.array([0.6, 0.0, 0.8]), axis=0)
    )
    size = jnp.sqrt(dot(across, across, axis=0))
    cos, sin = (part / size for part in _cos_and_sin(tilt))
    return out, cos * across + sin * cross(out, across, axis=0)


def shot_from(start: ConicState, shape: Shot, revolutions: Scalar, fires: Flag) -> Coast:
    """An impulse, and the ellipse after it. Unless it `fires`, there is neither."""
    out, ahead = _axes(start, shape.tilt)
    share = jnp.minimum(0.5 * start.radius * dot(start.v, start.v, axis=0), 0.99)
    odds = share * jnp.exp(shape.energy)
    square = 2 / start.radius * odds / (odds + 1 - share)
    climb = dot(start.v, out, axis=0) + shape.climb / jnp.sqrt(start.radius)
    v = climb * out + jnp.sqrt(square - climb**2) * ahead
    start = start._replace(v=jnp.where(fires, v, start.v))
    alpha = 2 / start.radius - square
    root = jnp.where(fires, 1 / jnp.sqrt(alpha), 0.0)
    end = _coasted(start, alpha, shape.sweep * root)
    end = end._replace(t=end.t + 2 * np.pi * revolutions * root**3)
    return Coast(start, end, alpha, fires & (shape.sweep > np.pi))


def fitted_to(
    start: ConicState, aim: ConicState, turn: Scalar, skew: Scalar, revolutions: Scalar
) -> tuple[Coast, Scalar]:
    """An impulse and its arc, which ends so many radians out of the plane from `aim`.

    The impulse turns the plane by `turn`, and `skew` is the arc's eccentricity across the chord:
    ±1 are the parabolas.
    """
    out, ahead = _axes(start, turn)
    x, y = dot(aim.r, out, axis=0), dot(aim.r, ahead, axis=0)
    askew = dot(aim.r, cross(out, ahead, axis=0), axis=0) / aim.radius
    level = jnp.sqrt(x * x + y * y)
    cos, sin = x / level, y / level
    chord = aim.radius * cos - start.radius, aim.radius * sin
    inverse = 1 / jnp.sqrt(chord[0] ** 2 + chord[1] ** 2)
    # Every conic through two points has the same eccentricity along their chord.
    along = (start.radius - aim.radius) * inverse
    across = skew * jnp.sqrt(1 - along**2)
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
    return Coast(start, ConicState(t, aim.r, v, aim.radius), alpha, sin < 0), askew


def _anomaly(alpha: Scalar, u1: Scalar, u0: Scalar) -> Scalar:
    """The universal anomaly at half of which U₁ and U₀ are in this ratio. NaN past an asymptote."""
    u0 = jnp.where((alpha < 0) & (u0 < 0), np.nan, u0)
    for _ in range(3):  # each halves the angle
        u0 = u0 + jnp.sqrt(u0**2 + alpha * u1**2)
    tangent = u1 / u0
    return 16 * tangent * polynomial(_ARCTANGENT, -alpha * tangent**2)


def _apsides(coast: Coast) -> tuple[Scalar, Scalar]:
    start = coast.start
    latus = start.radius**2 * dot(start.v, start.v, axis=0) - dot(start.r, start.v, axis=0) ** 2
    e = jnp.sqrt(jnp.maximum(1 - latus * coast.alpha, 1e-12))
    return latus / (1 + e), (1 + e) / coast.alpha


def strays(coast: Coast, goes_round: Flag, radii: Any) -> Scalar:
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


def lap_time(coast: Coast, radii: Any) -> Scalar:
    """Its period, or infinity if it cannot be flown round."""
    clear = (coast.alpha > 0) & (_apsides(coast)[0] > 0.97 * radii[0])
    return jnp.where(clear, 2 * np.pi / (coast.alpha * jnp.sqrt(coast.alpha)), np.inf)
