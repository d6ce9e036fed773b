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

from ftjax.core.types import Flag, Rows, Scalar
from ftjax.impulsive.coasts import (
    ConicState,
    Shot,
    conic_state,
    fitted_to,
    lap_time,
    shot_from,
    slid,
    squared_impulse,
    strays,
    total_dv,
)
from ftjax.numerics.columns import Columns
from ftjax.numerics.optimise.quasi_newton import descend


class Geometry(NamedTuple):
    """The unknowns. `leave` and `meet` are radians of anomaly along the two ends.

    The first impulse is a `Shot`, and the second has the `turn` and the `skew` of `fitted_to`.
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


@jax.numpy_rank_promotion("allow")
def optimise_lanes(_: None, __: None, lanes: Array) -> Array:
    """The `ROUTE` near the `SEED` in each lane."""
    seed = SEED.of_lanes(lanes[:, None])
    root = jnp.sqrt(seed.gm)
    forward = seed.sense > 0
    ordered = jnp.where(forward, seed.ends, jnp.roll(seed.ends, 7, 0))
    near, far = [
        conic_state(seed.sense * root * end[0], end[1:4], seed.sense * end[4:] / root)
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
    seed: Seed, root: Scalar, near: ConicState, far: ConicState, x: Array
) -> tuple[Scalar, Rows]:
    shape = Geometry._make(x)
    third = seed.third > 0
    left = slid(near, shape.leave)
    met = slid(far, shape.meet)
    shot = shot_from(
        left, Shot(shape.energy, shape.climb, shape.tilt, shape.sweep), seed.revolutions[0], third
    )
    fitted, askew = fitted_to(shot.end, met, shape.turn, shape.skew, seed.revolutions[1])
    points = (left, shot.start), (shot.end, fitted.start), (fitted.end, met)
    dv = total_dv([squared_impulse(before.v, after.v) for before, after in points])
    flight = fitted.end.t - left.t
    speed = jnp.sqrt(2 / (shot.end.radius + met.radius))
    haste = speed / jnp.abs(flight)
    depart, arrive = (
        jnp.where(seed.sense > 0, one.t, -other.t) for one, other in ((left, met), (met, left))
    )
    origin = jnp.where(seed.sense > 0, left.radius, met.radius)
    earliest, latest, max_flight, arrive_by = root * seed.limits
    early = jnp.maximum(earliest - depart, depart - latest)
    target = jnp.where(seed.sense > 0, met.radius, left.radius)
    overdue = seed.timed * jnp.maximum(arrive - depart - max_flight, arrive - arrive_by)
    excesses = [
        early * (haste + 0.3 / origin**2),
        (flight - max_flight) * haste,
        overdue * (haste + 0.3 / target**2),
        (left.t - shot.end.t) * haste,
        strays(shot, (seed.revolutions[0] > 0) | third & (shape.sweep > 2 * np.pi), seed.radii),
        strays(fitted, seed.revolutions[1] > 0, seed.radii),
    ]
    faults = [askew * speed, seed.timed * (fitted.end.t - met.t) * haste]
    wander = jnp.where(seed.sense > 0, seed.wander, seed.wander[::-1])
    faults += [wander[0] * shape.leave * speed, wander[1] * shape.meet * speed]
    faults += [jnp.maximum(excess, 0.0) for excess in excesses]
    merit = jnp.sqrt(dv**2 + seed.stiffness**2 * sum(fault**2 for fault in faults))

    periods = [lap_time(coast, seed.radii) for coast in (shot, fitted)]
    numbers = jnp.stack([dv, flight, *periods, left.t, shot.end.t, met.t])
    vectors = [left.r, shot.end.r, met.r, *(pair[k].v for k in (0, 1) for pair in points)]
    return merit, jnp.concatenate([part[:, 0] for part in (numbers, *vectors)])
