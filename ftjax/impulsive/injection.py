"""The patched-conic cost of one outward injection, for one pair of times."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, rotate, unit
from ftjax.twobody.cheapest_arc import lowest_radius
from ftjax.twobody.kepler import kepler
from ftjax.twobody.lambert import lambert

_FAN = np.arange(8) - 3.5  # each round of a phase search tries these multiples of its step
_NARROWING = 4.5

_MID_COURSE = np.array([0.35, 0.6, 0.8])  # shares of the flight


class InjectionRules(NamedTuple):
    """The central body's GM, the floor's radius, and two flags as numbers."""

    gm: Scalar
    floor: Scalar
    parking_free: Scalar
    mid_course: Scalar


class Ends(NamedTuple):
    """The parking orbit on leaving. And the far point, on arriving."""

    flight: Scalar
    parking_r: Vector
    parking_v: Vector
    aim_r: Vector
    aim_v: Vector


class ThreeImpulses(NamedTuple):
    """Seconds from the first, km, km/s `before` and `after`, and the `cost` in km/s."""

    t: Rows
    r: Rows
    before: Rows
    after: Rows
    cost: Scalar


def cost_injection(shared: Array, ends: Ends) -> ThreeImpulses:
    """The cheapest injection, mid-course burn and arrival. `shared` holds the `InjectionRules`."""
    rules = InjectionRules._make(shared)
    pole = unit(cross(ends.parking_r, ends.parking_v))

    def by_share(left_over: Scalar) -> Any:
        """The first burn aims short of the far point, by this share of its height off the plane."""
        height = left_over * rules.mid_course * dot(ends.aim_r, pole)
        aim = ends.aim_r - height * pole

        def leave(angle: Scalar) -> tuple[Scalar, Any]:
            r, v = _swept(rules.gm, ends.parking_r, ends.parking_v, angle * rules.parking_free)
            arc = lambert(rules.gm, r, aim, ends.flight, normal=pole)
            dip = _dip_cost(lowest_radius(rules.gm, r, arc.v1, aim, arc.v2, False), rules.floor)
            return norm(arc.v1 - v) + dip, (r, v, arc.v1, arc.v2)

        first, (r, v, v1, v2) = _least(leave)

        def finish(share: Scalar) -> tuple[Scalar, Any]:
            when = share * ends.flight
            turn = height / (ends.flight - when) * pole
            return first + norm(turn) + norm(v2 + turn - ends.aim_v), (r, v, v1, when, turn, v2)

        return _cheapest(*jax.vmap(finish)(_MID_COURSE))

    cost, found = _cheapest(*jax.vmap(by_share)(jnp.array([0.0, 1.0])))
    r, v, v1, when, turn, v2 = found
    mid_r, mid_v = kepler(rules.gm, r, v1, when)
    return ThreeImpulses(
        t=jnp.array([0.0, when, ends.flight]),
        r=jnp.array([r, mid_r, ends.aim_r]),
        before=jnp.array([v, mid_v, v2 + turn]),
        after=jnp.array([v1, mid_v + turn, ends.aim_v]),
        cost=cost,
    )


def _dip_cost(lowest: Scalar, floor: Scalar) -> Scalar:
    """km/s for passing `lowest` km from the centre. The solver can lift a shallow dip."""
    depth = 1 - lowest / floor
    return jnp.where(depth > 0.15, jnp.inf, 8 * jnp.maximum(depth, 0.0))


def _swept(gm: Scalar, r: Vector, v: Vector, angle: Scalar) -> tuple[Vector, Vector]:
    """The state `angle` radians on along the conic."""
    h = cross(r, v)
    outward = rotate(unit(r), unit(h), angle)
    eccentricity = cross(v, h) / gm - unit(r)
    radius = dot(h, h) / (gm * (1 + dot(eccentricity, outward)))
    return radius * outward, gm / dot(h, h) * cross(h, eccentricity + outward)


def _least(costed: Callable[[Scalar], tuple[Scalar, Any]]) -> tuple[Scalar, Any]:
    """The least of `costed` round a circle, to about a degree, by three fans of trials."""

    def narrow(centre: Scalar, step: Scalar) -> tuple[Scalar, Any]:
        angles = centre + step * _FAN
        costs, found = jax.vmap(costed)(angles)
        cost, (centre, found) = _cheapest(costs, (angles, found))
        return centre, (cost, found)

    steps = np.pi / 4 / _NARROWING ** np.arange(3)
    return _cheapest(*lax.scan(narrow, jnp.float64(0.0), steps)[1])


def _cheapest(costs: Array, found: Any) -> tuple[Scalar, Any]:
    costs = jnp.where(jnp.isnan(costs), jnp.inf, costs)
    best = jnp.argmin(costs)
    return jax.tree.map(lambda options: options[best], (costs, found))
