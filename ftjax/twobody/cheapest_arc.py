"""The cheapest of the Lambert arcs that join two states and stay above a floor."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.status import Status
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.twobody.lambert import lambert


class Centre(NamedTuple):
    """A body's `gm`, the least km from its centre, and the status of an arc that goes lower."""

    gm: Scalar
    floor: Scalar
    under_floor: Count


class TwoImpulses(NamedTuple):
    """The two Δv vectors (km/s) of an arc of `revs` revolutions. NaN unless `status` is OK."""

    depart: Vector
    arrive: Vector
    revs: Count
    status: Count


def cheapest_arc(
    centre: Centre,
    start: tuple[Vector, Vector],
    end: tuple[Vector, Vector],
    flight: Scalar,
    max_revs: Count,
    price: Callable[[Vector, Vector], Scalar] = lambda first, last: norm(first) + norm(last),
) -> TwoImpulses:
    """From one r and v to another in `flight` seconds, either way round. It is traced."""
    r1, v1 = start
    r2, v2 = end
    gm = centre.gm
    # Only at 180° does this choose the plane. Elsewhere both ways round are tried.
    pole = unit(cross(r1, v1)) + jnp.array([1e-9, 2e-9, 3e-9])

    def consider(k: Count, carried: tuple[Scalar, TwoImpulses]) -> tuple[Scalar, TwoImpulses]:
        least, best = carried
        revs = k // 4
        way = {"prograde": k % 2 == 0, "branch": k % 4 > 1}
        arc = lambert(gm, r1, r2, flight, revs=revs, normal=pole, **way)
        clear = lowest_radius(gm, r1, arc.v1, r2, arc.v2, revs > 0) >= centre.floor
        found = TwoImpulses(arc.v1 - v1, v2 - arc.v2, revs, jnp.int32(Status.OK))
        cost = price(found.depart, found.arrive)
        better = arc.ok & clear & (cost < least)
        # If no arc is found, the status of the direct prograde one is reported.
        failure = jnp.where(arc.ok, centre.under_floor, arc.status)
        best = best._replace(status=jnp.where(k == 2, failure, best.status))
        return jax.tree.map(lambda *both: jnp.where(better, *both), (cost, found), (least, best))

    # No ellipse through both ends has a shorter period than the one of least energy.
    least_axis = (norm(r1) + norm(r2) + norm(r2 - r1)) / 4
    fitting = jnp.nan_to_num(flight * jnp.sqrt(gm / least_axis**3) / (2 * jnp.pi))
    last = jnp.clip(fitting, 0, max_revs).astype(jnp.int32)
    nan = np.full(3, np.nan)
    none = TwoImpulses(nan, nan, np.int32(-1), np.int32(Status.NO_SOLUTION))
    # With no whole revolution the two branches are one, so the first two of the four are skipped.
    return lax.fori_loop(jnp.int32(2), 4 * (last + 1), consider, (np.float64(np.inf), none))[1]


def lowest_radius(
    gm: Scalar, r1: Vector, v1: Vector, r2: Vector, v2: Vector, revolutions: Flag
) -> Scalar:
    """The least km from the centre on the conic from 1 to 2, with `revolutions` or without."""
    h = cross(r1, v1)
    periapsis = dot(h, h) / (gm * (1 + norm(cross(v1, h) / gm - unit(r1))))
    falling = dot(r1, v1) < 0
    rising = dot(r2, v2) > 0
    long_way = dot(cross(r1, r2), h) < 0
    passes = revolutions | (falling & rising) | ((falling != rising) & long_way)
    return jnp.where(passes, periapsis, jnp.minimum(norm(r1), norm(r2)))
