"""Two to five impulses from an Earth orbit to a lunar one, on patched conics, and their optimum.

About the Earth, one coast may be shot and another is fitted to the Moon's centre. About the Moon,
up to two are shot backward from the orbit there, and the hyperbola of the approach joins them.
Faults are charged as Δv, as between the orbits of one body. A return is this with time reversed.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot
from ftjax.impulsive.coasts import (
    Shot,
    conic_state,
    fitted_to,
    partway,
    shot_from,
    slid,
    spun,
    squared_impulse,
    strays,
    total_dv,
)
from ftjax.numerics.columns import Columns
from ftjax.numerics.optimise.quasi_newton import descend
from ftjax.runtime.idioms import if_needed, once

IMPULSES = 6  # two about the Earth, an empty one in mid-course, and three about the Moon
MID_COURSE, CAPTURE, APOLUNE = 2, 3, 4  # places among them
LUNAR = np.arange(IMPULSES) >= CAPTURE
LOOP, TIDAL_LOOP = 2, 3  # shots about the Moon: two, with a burn at the apolune or with none
_PARTWAY = 0.7  # of the anomaly of the coast to the Moon, where the mid-course impulse is
_REACH = 100_000.0  # km from which the Moon's pull hastens the approach
_LEAST_COAST = 40_000.0  # seconds, since nearer to the Moon a burn is not about the Earth
_NODE_SPEED = 2.0  # km/s of fault, for each radian by which a node is off its own drift
_TIDAL_SHARE = 0.5  # of a thin loop's time, for which the tide at apolune has the same torque


class TranslunarShape(NamedTuple):
    """The unknowns, which are first those about the Earth and then those about the Moon.

    `leave`, `meet` and `join` are radians of anomaly along the Earth orbit, the Moon's path and
    the lunar orbit. Each orbit's node turns by its `spin`. `outward`, `last` and `middle` are each
    a `Shot`, and `turn` and `skew` are as for `fitted_to`.
    """

    leave: Scalar
    spin: Scalar
    outward: Any
    meet: Scalar
    turn: Scalar
    skew: Scalar
    join: Scalar
    lunar_spin: Scalar
    last: Any
    middle: Any


class OrbitEnd(NamedTuple):
    """An orbit about `gm` at `t`, `r` and `v`, with so many `shots` between it and the crossing.

    The route is there from `opens` to `closes`, at its true phase if it is `timed`, and keeps
    between the `radii`. Its node turns about the `pole`: if it is `free`, and at a `drift` (rad/s).
    """

    t: Scalar
    r: Vector
    v: Vector
    gm: Scalar
    shots: Scalar
    timed: Scalar
    opens: Scalar
    closes: Scalar
    radii: Any
    pole: Vector
    free: Scalar
    drift: Scalar


class TranslunarSeed(NamedTuple):
    """A `shape` to descend from, between two rows of `ORBIT_END`, by the Moon's state at time 0.

    A fault of 1 km/s counts as `stiffness` km/s.
    """

    shape: Any
    parking: Any
    lunar: Any
    moon_r: Vector
    moon_v: Vector
    max_flight: Scalar
    stiffness: Scalar
    iterations: Scalar


class TranslunarRoute(NamedTuple):
    """An optimum: its `shape`, its `dv`, and what it will `cost` once its faults are mended.

    Its conic `meets` the Moon's centre at that time, with an `excess` velocity. Its ends are
    `ahead` of their true phases by so many seconds. An impulse that it does not make has no size.
    """

    shape: Any
    cost: Scalar
    dv: Scalar
    meets: Scalar
    ahead: Any
    excess: Any
    t: Any
    r: Any
    before: Any
    after: Any


SHAPE = Columns(TranslunarShape, outward=4, last=4, middle=4)
ORBIT_END = Columns(OrbitEnd, r=3, v=3, radii=2, pole=3)
SEED = Columns(
    TranslunarSeed,
    shape=SHAPE.size,
    parking=ORBIT_END.size,
    lunar=ORBIT_END.size,
    moon_r=3,
    moon_v=3,
)
_VECTORS = dict.fromkeys(("r", "before", "after"), 3 * IMPULSES)
ROUTE = Columns(TranslunarRoute, shape=SHAPE.size, ahead=2, excess=3, t=IMPULSES, **_VECTORS)


class _Side(NamedTuple):
    """The part of a route about one body, in km and s.

    It is at its orbit at that orbit's own `clock`, `flight` seconds from its other end, and
    its `coast` to that end is the last. There it has the time `t`, `r` and `v`. `squares` are those
    of its two impulses, and `faults` the sum of the squares of its faults.
    """

    clock: Scalar
    flight: Scalar
    coast: Scalar
    t: Scalar
    r: Vector
    v: Vector
    squares: Any
    faults: Scalar


class _Shooting(NamedTuple):
    """The end of a coast, the velocity that it was `shot` with, and its `fault`."""

    t: Scalar
    r: Vector
    v: Vector
    shot: Vector
    fault: Scalar


_SIDE = Columns(_Side, r=3, v=3, squares=2)
_SHOOTING = Columns(_Shooting, r=3, v=3, shot=3)


@jax.numpy_rank_promotion("allow")
def optimise_translunar(_: None, __: None, lanes: Array) -> Array:
    """The `ROUTE` near the `SEED` in each lane."""
    seed = SEED.of_lanes(lanes[:, None])
    size = ROUTE.size - ROUTE.at.dv
    cost = functools.partial(_cost, seed)
    shape, merit, details = descend(cost, seed.shape[:, 0], size, seed.iterations.max())
    # At the optimum, half of what a fault saves is charged for. So the whole is this.
    return jnp.concatenate([shape, merit[None] ** 2 / details[0], details])


def _cost(seed: TranslunarSeed, x: Array) -> tuple[Scalar, Rows]:
    parking = ORBIT_END.of_lanes(seed.parking)
    orbit = ORBIT_END.of_lanes(seed.lunar)
    # Each side is flown only at the points of the difference that move its own unknowns.
    split = 1 + SHAPE.at.join
    own = jnp.concatenate([x[:, :1], x[:, split:]], 1)
    out, early = _about_the_earth(seed, parking, SHAPE.of_lanes(x[:, :split]))
    back, late = _about_the_moon(orbit, SHAPE.of_lanes(own), out[:, :1], parking.gm)
    out = jnp.concatenate([out, out[:, :1].repeat(own.shape[1] - 1, 1)], 1)
    back = jnp.concatenate([back[:, :1].repeat(split, 1), back[:, 1:]], 1)
    earth, moon = _SIDE.of_lanes(once(out)), _SIDE.of_lanes(once(back))

    arriving, lead, dip = _approach(orbit, earth.v, moon.r)
    dv = total_dv([*earth.squares, squared_impulse(arriving, moon.v), *moon.squares])
    depart = earth.t - earth.flight
    arrive = earth.t + lead + moon.flight
    speed = jnp.sqrt(2 * parking.gm / jnp.sqrt(dot(earth.r, earth.r, axis=0)))
    haste = once(speed / jnp.abs(earth.flight))  # km/s that a second's change in the flight costs
    faults = earth.faults + moon.faults + dip**2
    faults += (haste * jnp.maximum(arrive - depart - seed.max_flight, 0.0)) ** 2
    faults += (3 * haste * parking.shots * jnp.maximum(_LEAST_COAST - earth.coast - lead, 0.0)) ** 2
    turned = SHAPE.of_lanes(x).spin - parking.drift * (depart - parking.t)
    faults += ((1 - parking.free) * _NODE_SPEED * turned) ** 2
    faults += _timing_faults(parking, earth.clock, depart, haste)
    faults += _timing_faults(orbit, moon.clock, arrive, haste)
    merit = jnp.sqrt(dv**2 + seed.stiffness**2 * faults)

    def first(*fields: Array) -> list[Array]:
        return [field[..., 0, :].reshape(-1, x.shape[-1]) for field in fields]

    numbers = first(dv, earth.t, earth.clock - depart, moon.clock - arrive, earth.v)
    times = first(depart[:1] + early[0], earth.t + lead)
    times += [numbers[1] + lead[:1] + since for since in first(late[0])]
    hyperbola = moon.r, arriving, moon.v
    vectors = (first(*parts) for parts in zip(early[1:], hyperbola, late[1:], strict=True))
    return merit, jnp.concatenate([*numbers, *times, *(part for own in vectors for part in own)])


def _timing_faults(end: OrbitEnd, clock: Scalar, t: Scalar, haste: Scalar) -> Scalar:
    """Their squares, for a route that is at an `end` at `t`, where its own time is the `clock`."""
    held = jnp.where(end.timed > 0, clock, t)
    outside = jnp.maximum(jnp.maximum(end.opens - held, held - end.closes), 0.0)
    pull = end.gm / dot(end.r, end.r, axis=0)
    # A second outside its limits is a second of the orbit's own turn, if its phase is true.
    weight = 3 * haste + 0.3 * end.timed * pull
    return (end.timed * (clock - t) * haste) ** 2 + (outside * weight) ** 2


def _about_the_earth(
    seed: TranslunarSeed, end: OrbitEnd, shape: TranslunarShape
) -> tuple[Array, Any]:
    """Its `_SIDE`, whose `v` is from the Moon. And its impulses, timed from the first."""
    root = jnp.sqrt(end.gm)
    met = slid(conic_state(0.0 * root, seed.moon_r, seed.moon_v / root), shape.meet)
    parked = conic_state(root * end.t, end.r, end.v / root)
    left = slid(spun(parked, end.pole, shape.spin), shape.leave)
    fires = end.shots > 0
    outward = Shot._make(shape.outward)
    shot = shot_from(left, outward, 0.0, fires)
    fitted, askew = fitted_to(shot.end, met, shape.turn, shape.skew, 0.0)
    speed = jnp.sqrt(2 / (shot.end.radius + met.radius))
    flight = fitted.end.t - left.t
    excesses = (
        (left.t - shot.end.t) * speed / jnp.abs(flight),
        strays(shot, fires & (outward.sweep > 2 * np.pi), end.radii),
        strays(fitted, False, end.radii),
    )
    faults = (askew * speed) ** 2 + sum(jnp.maximum(excess, 0.0) ** 2 for excess in excesses)
    before = root * jnp.stack([left.v, shot.end.v])
    after = root * jnp.stack([shot.start.v, fitted.start.v])
    squares = squared_impulse(before.swapaxes(0, 1), after.swapaxes(0, 1))
    times = left.t / root, flight / root, (fitted.end.t - shot.end.t) / root, met.t / root
    side = _Side(*times, met.r, root * (fitted.end.v - met.v), squares, end.gm * faults)
    left, second, fitted = jax.tree.map(lambda field: field[..., :1, :], (left, shot.end, fitted))
    middle = partway(fitted, _PARTWAY)
    impulses = (
        (jnp.stack([left.t, second.t, middle.t]) - left.t) / root,
        jnp.stack([left.r, second.r, middle.r]),
        *(jnp.concatenate([v[:, :, :1], root * middle.v[None]]) for v in (before, after)),
    )
    return once(_SIDE.to_lanes(jnp, side)), impulses


def _about_the_moon(
    end: OrbitEnd, shape: TranslunarShape, earth_side: Array, gm_earth: Scalar
) -> tuple[Array, Any]:
    """Its `_SIDE`. And its two impulses, with their times from the end of the approach."""
    root = jnp.sqrt(end.gm)
    backward = conic_state(-root * end.t, end.r, -end.v / root)
    joined = slid(spun(backward, end.pole, end.free * shape.lunar_spin), shape.join)

    def shoot(before: Array, given: tuple[Scalar, Array]) -> tuple[Array, Array]:
        at, fires, shot = _SHOOTING.of_lanes(before), end.shots > given[0], Shot._make(given[1])

        def flown() -> Array:
            coast = shot_from(conic_state(at.t, at.r, at.v), shot, 0.0, fires)
            fault = jnp.maximum(strays(coast, fires & (shot.sweep > 2 * np.pi), end.radii), 0.0)
            fault += jnp.maximum(-shot.sweep, 0.0) * fires / jnp.sqrt(coast.end.radius)
            reached = _Shooting(coast.end.t, coast.end.r, coast.end.v, coast.start.v, fault)
            return _SHOOTING.to_lanes(jnp, reached)

        idle = _SHOOTING.to_lanes(jnp, at._replace(shot=at.v, fault=0 * at.fault))
        after = if_needed(fires.any(), flown, idle)
        return after, after

    start = _SHOOTING.to_lanes(jnp, _Shooting(joined.t, joined.r, joined.v, joined.v, 0 * joined.t))
    _, coasts = lax.scan(shoot, start, (jnp.arange(2), jnp.stack([shape.last, shape.middle])))
    apolune, first = map(_SHOOTING.of_lanes, coasts)
    flight = (first.t - joined.t) / root
    since = (first.t - apolune.t) / root
    tide = _tide(gm_earth, _SIDE.of_lanes(earth_side).r, apolune.r)
    kick = 0.5 * (end.shots >= LOOP) * _TIDAL_SHARE * flight * tide  # on each side of the impulse
    before = jnp.stack([kick - root * first.shot, -root * apolune.shot])
    after = jnp.stack([-kick - root * apolune.v, -root * joined.v])
    squares = squared_impulse(before.swapaxes(0, 1), after.swapaxes(0, 1))
    faults = end.gm * (apolune.fault**2 + first.fault**2)
    faults += 0.5 * (end.shots == TIDAL_LOOP) * squares[0]
    clock = -joined.t / root
    side = _Side(clock, flight, since, 0 * since, first.r, -root * first.v, squares, faults)
    impulses = jnp.stack([since, flight]), jnp.stack([apolune.r, joined.r]), before, after
    return once(_SIDE.to_lanes(jnp, side)), impulses


def _tide(gm_earth: Scalar, moon: Vector, r: Vector) -> Vector:
    """km/s² of the Earth's tide across the radius `r` from the Moon."""
    square = dot(moon, moon, axis=0)
    along = dot(r, moon, axis=0)
    across = moon - along / dot(r, r, axis=0) * r
    return 3 * gm_earth * along / (square**2 * jnp.sqrt(square)) * across


def _approach(end: OrbitEnd, excess: Vector, r: Vector) -> tuple[Vector, Scalar, Scalar]:
    """The hyperbola with this `excess` velocity that comes to `r` (Battin, section 11.2).

    That is its velocity there, the seconds since it would have met a Moon with no pull, and about
    the km/s that would lift it over the floor.
    """
    square = dot(excess, excess, axis=0)
    speed = once(jnp.sqrt(square))
    radius = once(jnp.sqrt(dot(r, r, axis=0)))
    pull = once(jnp.sqrt(end.gm / (radius - dot(r, excess, axis=0) / speed) + 0.25 * square))
    v = once((pull / speed + 0.5) * excess - (pull - 0.5 * speed) / radius * r)
    rise = once(dot(r, v, axis=0))
    momentum = cross(r, v, axis=0)
    latus = once(dot(momentum, momentum, axis=0) / end.gm)
    e_squared = 1 + latus * square / end.gm
    growth = 1 + (radius * square + rise * speed) / end.gm  # e·exp(H), of the hyperbolic anomaly
    growth *= 2 * _REACH * square / (end.gm * e_squared)
    lead = (rise - end.gm / speed * (jnp.log(growth) - 1)) / square
    lowest = jnp.where(rise > 0, latus / (1 + jnp.sqrt(e_squared)), radius)
    dip = 0.5 * jnp.maximum(1 - lowest / end.radii[0], 0.0) * jnp.sqrt(end.gm / end.radii[0])
    return v, once(lead), dip
