"""The arc: one coast or one burn. Every flight in ftjax is made of these, by `fly_lanes`."""

import dataclasses
import enum
import functools
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.constants import EARTH_OBLATENESS, MOON_DISTANCE
from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, from_orbit_frame, norm
from ftjax.flight.motion import Engine, Motion, before_the_start, distances, heights
from ftjax.forces.laws import oblate_potential
from ftjax.forces.world import PerLane, World
from ftjax.numerics.columns import Columns
from ftjax.numerics.ode.integrate import Control, integrate
from ftjax.numerics.ode.runge_kutta import method
from ftjax.numerics.ode.variations import COLUMN, Varied, push_columns, value_of, with_value
from ftjax.runtime.idioms import once

MAX_STEPS = 20_000_000  # decades in low orbit


class Steering(enum.IntEnum):
    """What an arc's direction means. The orbit frame is VNC: [prograde, radial, normal]."""

    INERTIAL = 0
    ORBIT = 1  # in the orbit frame, and turning with it
    RTN = 2  # [outward, transverse, normal], and turning with those
    AIMED = 3  # inertial, but given in roughly the orbit frame of `lead` seconds after the start


class Arc(NamedTuple):
    """A ship at `r` and `v` from the Earth at `epoch + start`, which flies for `duration`.

    `start` is kept apart from `epoch` for precision. `revolutions` periods of the ship's orbit are
    added to the duration, which may have either sign. That orbit, and the orbit frame, are about
    the Moon if `lunar`. With no `thrust` (kN) and no `mass_flow` it coasts. If `solid`, reaching
    one of the `floors` ends it. `gms` are the Earth's, the Moon's and the Sun's. Under `steered`
    physics, `direction` changes by `swing` each second, and the thrust keeps its magnitude.
    """

    epoch: Scalar
    start: Scalar
    r: Vector
    v: Vector
    duration: Scalar
    mass: Scalar
    direction: Vector
    lead: Scalar
    thrust: Scalar
    mass_flow: Scalar
    floors: Any
    gms: Any
    revolutions: Scalar
    steering: Scalar
    lunar: Flag
    solid: Flag
    rtol: Scalar
    max_steps: Scalar
    swing: Vector = 0.0


class ArcEnd(NamedTuple):
    """Where an arc ended, at the time `epoch + end`. Unless `status` is OK, that is early.

    `clearance` is its least height above a floor, in body radii. `direction` is the thrust's, as
    a `Burn` has it. `entry` is the ship's first r and v, about the Moon if the arc is `lunar`.
    """

    end: Scalar
    r: Vector
    v: Vector
    elapsed: Scalar
    clearance: Scalar
    direction: Vector
    entry: Any
    steps: Scalar
    status: Scalar


ARC = Columns(Arc, r=3, v=3, direction=3, floors=2, gms=3, swing=3)
ARC_END = Columns(ArcEnd, r=3, v=3, direction=3, entry=6)


class Physics(NamedTuple):
    """What is compiled into an arc: the `solver`, and the fields whose derivatives it can give.

    `force_numbers` indexes the leaves of `World.plug_ins` that differ by lane. Their values follow
    the fields of each `Arc`. Only `steered` code applies an arc's swing, so other code does not
    pay for it. The solver is a name for the fused kernel, or else one of Diffrax's own.
    """

    solver: Any
    varied: tuple[str, ...] = ()
    force_numbers: tuple[int, ...] = ()
    steered: bool = False


class _ArcStart(NamedTuple):
    """An arc made ready for the integrator. Unless its `status` is OK, it cannot start."""

    motion: Motion
    r: Vector
    v: Vector
    duration: Scalar
    direction: Vector
    entry: Array
    clearance: Scalar
    status: Scalar


@jax.numpy_rank_promotion("allow")
def fly_lanes(physics: Physics, world: World, lanes: Array) -> Array:
    """The `ARC_END` of the `ARC` in each lane, as a varied array: (fields, columns, lanes).

    Rows after the arc and its forces' numbers each name a row to take the derivative in. If there
    are any, the result has one more column: the derivative in the duration.
    """
    sizes = [jax.tree.leaves(world.plug_ins)[k].size for k in physics.force_numbers]
    values, seeds = jnp.split(lanes, [ARC.size + sum(sizes)])
    arc = ARC.of_lanes(values)
    varies = len(seeds) > 0
    start_of = functools.partial(opened, physics, world)
    if varies:
        rows = np.arange(len(values))[:, None, None]
        columns = once(1.0 * (rows == jnp.pad(seeds, ((1, 0), (0, 0)), constant_values=-1)))
        moves = Arc._make(name in physics.varied for name in Arc._fields)
        given = eqx.filter(ARC.of_lanes(columns), moves), columns[ARC.size :]
        arc_start, tangents = push_columns(start_of, (arc, values[ARC.size :]), given)
    else:
        arc_start = start_of(arc, values[ARC.size :])
        tangents = _ArcStart._make(None for _ in arc_start)

    def varied(field: str) -> Array:
        value = getattr(arc_start, field)
        tangent = getattr(tangents, field)
        return with_value(value, np.zeros((1 + len(seeds), 1)) if tangent is None else tangent)

    # The absolute tolerances follow rtol: 1e-8 km and 1e-11 km/s at 1e-12.
    rtol, max_steps = lax.stop_gradient((arc.rtol, arc.max_steps))
    starts = arc_start.status == Status.OK.value
    control = Control(rtol, 1e4 * rtol, 10 * rtol, max_steps, (arc.solid > 0) & starts)
    equations = Varied.of(arc_start.motion, tangents.motion, varies)
    start = varied("r"), varied("v")
    flown = integrate(method(physics.solver), equations, *start, arc_start.duration, control)

    if physics.steered:  # a steered burn may have had a lower floor than the coast after it
        lower = (arc.thrust == 0) & (arc_start.clearance < value_of(flown.least))
        flown = flown._replace(
            least=jnp.where(lower, varied("clearance"), flown.least), rate=flown.rate * ~lower
        )

    r, v, a = flown.end
    hit = surface_hit(value_of(r), arc.floors)
    failed = flown.status != Status.OK.value
    status = first_failure(
        (~starts, arc_start.status), (failed, flown.status), (flown.stopped, hit)
    )
    nothing = jnp.zeros_like(flown.least)
    elapsed, steps, status = (
        with_value(value, nothing) for value in (flown.u, flown.steps, status)
    )
    began = with_value(arc.start, columns[ARC.at.start] if varies else nothing)
    reached = began + elapsed, r, v, elapsed, flown.least, varied("direction"), varied("entry")
    end = ARC_END.to_lanes(jnp, ArcEnd(*reached, steps, status))
    if not varies:
        return end
    # The derivative in the duration is the rate of change at the arc's end.
    one = jnp.ones_like(flown.u)
    zeros = jnp.zeros((6, *flown.u.shape))
    rates = ArcEnd(one, value_of(v), value_of(a), one, flown.rate, zeros[:3], zeros, *zeros[:2])
    rates = ARC_END.to_lanes(jnp, rates)[:, None]
    longer = with_value(0 * one, varied("duration"))
    return jnp.concatenate([with_value(value_of(end), end + rates * longer), rates], COLUMN)


def surface_hit(r: Vector, floors: Array) -> Count:
    """The status of a ship that has stopped at `r`, which is on one of its `floors`."""
    on_earth = heights(norm(r, axis=0), 0.0, floors)[0] < 1e-3
    return jnp.where(on_earth, Status.HIT_EARTH.value, Status.HIT_MOON.value)


def opened(physics: Physics, world: World, arc: Arc, force_numbers: Array) -> _ArcStart:
    """Lanes of arcs as equations of motion, with each lane's own numbers in its forces."""
    world = _in_lanes(world, arc.gms, physics.force_numbers, force_numbers)
    moon_r, moon_v = world.moon.state(arc.epoch, arc.start)
    lunar, solid = arc.lunar > 0, arc.solid > 0
    r, v = (
        once(jnp.where(lunar, own - moon, own)) for own, moon in ((arc.r, moon_r), (arc.v, moon_v))
    )

    aimed, radial = arc.steering == Steering.AIMED.value, arc.steering == Steering.RTN.value
    turns = radial | (arc.steering == Steering.ORBIT.value)
    inertial = once(_aim(arc.direction, r, v, jnp.where(aimed, arc.lead, 0.0)))
    direction = jnp.where(aimed, inertial, arc.direction)
    later = jnp.where(arc.revolutions == 0, 0.0, arc.revolutions * _period(world, lunar, r, v))
    duration = once(arc.duration + later)

    earth, moon = heights(*distances(world, arc.r, arc.r - moon_r), arc.floors)
    status = first_failure(
        # A ship that starts under a floor may be above it by the end of its first step.
        (solid & (earth < 0), Status.HIT_EARTH),
        (solid & (moon < 0), Status.HIT_MOON),
        # With no orbit plane the thrust would vanish while the propellant still burned.
        (turns & (duration != 0) & (norm(inertial, axis=0) < 1 - 1e-9), Status.INVALID_INPUT),
    )
    duration = once(jnp.where(status == Status.OK.value, duration, 0.0))

    acceleration = direction * (arc.thrust / arc.mass)
    accelerations = jnp.where(turns, 0.0, acceleration), jnp.where(turns, acceleration, 0.0)
    swing = arc.swing * (arc.thrust / arc.mass) if physics.steered else None
    engine = Engine(*accelerations, arc.mass_flow / arc.mass, turns, radial, lunar, swing)
    sense = jnp.where(duration < 0, -1.0, 1.0)
    stretch = before_the_start(world, duration.size)
    motion = Motion(world, arc.epoch, arc.start, sense, arc.mass, engine, arc.floors, stretch)
    entry = jnp.concatenate([r, v])
    clearance = jnp.minimum(earth, moon)
    return _ArcStart(motion, arc.r, arc.v, duration, direction, entry, clearance, status)


def _in_lanes(world: World, gms: Array, varied: tuple[int, ...], numbers: Array) -> World:
    """`world`, with each lane's own GMs and its own `numbers` in the `varied` leaves."""
    leaves, structure = jax.tree.flatten(world.plug_ins)
    for index in varied:
        own, numbers = jnp.split(numbers, [leaves[index].size])
        leaves[index] = PerLane(own.reshape(*leaves[index].shape, -1))
    named = dict(zip(("gm_earth", "gm_moon", "gm_sun"), gms, strict=True))
    return dataclasses.replace(world, plug_ins=jax.tree.unflatten(structure, leaves), **named)


def _aim(local: Vector, r: Vector, v: Vector, lead: Scalar) -> Vector:
    """The inertial direction of `local`, given in roughly the orbit frame `lead` seconds later.

    Tying the frame to a burn's centroid lets the burn turn with the orbit as its time moves.
    """
    angle = norm(cross(r, v, axis=0), axis=0) / dot(r, r, axis=0) * lead
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    turned = cos * local[0] + sin * local[1], cos * local[1] - sin * local[0], local[2]
    return from_orbit_frame(turned, r, v, axis=0)


def _period(world: World, lunar: Flag, r: Vector, v: Vector) -> Scalar:
    """The orbital period in seconds, from the ship's energy. It is capped at a few weeks."""
    gm = jnp.where(lunar, world.gm_moon, world.gm_earth)
    radius = jnp.sqrt(dot(r, r, axis=0))
    potential: Scalar = 1.0
    if world.structure.j2:
        potential = oblate_potential(jnp.where(lunar, 0.0, EARTH_OBLATENESS), radius, r[2])
    axis = 1 / jnp.maximum(2 * potential / radius - dot(v, v, axis=0) / gm, 1 / MOON_DISTANCE)
    return 2 * jnp.pi * axis * jnp.sqrt(axis / gm)
