"""The flight that a set of unknowns stands for, shot from both ends to a point between."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.constants import EARTH_J2, EARTH_RADIUS, MOON_DISTANCE
from ftjax.core.status import Status
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, from_orbit_frame, norm
from ftjax.flight.arcs import Conditions, Steering, fly_arc
from ftjax.forces.world import World
from ftjax.numerics.kernel import row, with_row
from ftjax.numerics.minimise import Terms
from ftjax.targeting.problem import End, Problem, Unknowns
from ftjax.twobody.rocket import burn_duration, centroid_delay

SOLVER = "dopri8"

_LEAST_DV = 1e-10  # km/s: keeps a burn's direction differentiable as it vanishes
# The limits are aimed at from inside, so that rounding never breaks them.
_TIME_MARGIN = 0.02  # s
_FLOOR_MARGIN = 1e-5  # body radii


class Timing(NamedTuple):
    """Each burn's size (km/s), and its mass (kg), time and length (s) from ignition."""

    dv: Array
    mass: Array
    ignition: Array
    duration: Array
    centroid: Array


class Shot(NamedTuple):
    """The burns as flown. `r` and `v` are where each was entered, about its own body."""

    timing: Timing
    direction: Array
    r: Array
    v: Array


def shoot(world: World, problem: Problem, unknowns: Unknowns) -> tuple[Terms, Shot]:
    """The scaled cost, mismatch and slacks. The mismatch is NaN if a flight failed."""
    mismatch, gaps, shot = _fly_both_ways(world, problem, unknowns)
    timing = shot.timing
    scales, used = problem.scales, jnp.arange(timing.dv.size) < problem.count
    cost = jnp.where(used, jnp.sqrt(timing.dv**2 + problem.smoothing**2), 0.0).sum() / scales.dv
    equal = jnp.concatenate([mismatch[0] / scales.length, mismatch[1] / scales.speed])
    slack = jnp.concatenate([_time_slacks(problem, timing) / scales.time, gaps - _FLOOR_MARGIN])
    return Terms(cost, equal, slack), shot


def _time_burns(problem: Problem, unknowns: Unknowns) -> Timing:
    """The rocket equation, which needs no flight."""
    ship, places = problem.ship, jnp.arange(unknowns.times.size)
    dv = jnp.sqrt(dot(unknowns.dv.T, unknowns.dv.T) + _LEAST_DV**2)
    spent = jnp.where(places < problem.count, dv, 0.0) / ship.exhaust_speed
    # One sum after another: on jax 0.10 a kernel can hold neither a long reduction nor `cumsum`.
    before = jnp.stack(list(itertools.accumulate(spent[:-1], initial=0.0)))
    mass = jnp.maximum(problem.mass, problem.reserve * jnp.exp(spent.sum())) * jnp.exp(-before)
    delay = centroid_delay(dv, mass, ship)
    pinned = problem.pinned & (places == 0)
    ignition = jnp.where(pinned, problem.limits.earliest - problem.epoch, unknowns.times - delay)
    return Timing(dv, mass, ignition, burn_duration(dv, mass, ship), ignition + delay)


def _time_slacks(problem: Problem, timing: Timing) -> Array:
    """Seconds to spare on each of the four limits, and then between each burn and the next."""
    limits, cut_off = problem.limits, timing.ignition + timing.duration
    depart, arrive = timing.ignition[0], row(cut_off, problem.count - 1)
    ends = [
        jnp.where(problem.pinned, jnp.inf, depart - (limits.earliest - problem.epoch)),
        jnp.where(problem.pinned, jnp.inf, (limits.latest - problem.epoch) - depart),
        limits.max_flight - (arrive - depart),
        (limits.arrive_by - problem.epoch) - arrive,
    ]
    followed = jnp.arange(1, cut_off.size) < problem.count
    coasts = jnp.where(followed, timing.ignition[1:] - cut_off[:-1], jnp.inf)
    return jnp.minimum(jnp.concatenate([jnp.stack(ends), coasts]) - _TIME_MARGIN, 1e12)


def _fly_both_ways(world: World, problem: Problem, unknowns: Unknowns) -> tuple[Array, Array, Shot]:
    """The mismatch in position and velocity, the least gaps, and the burns as flown.

    Each side is coasts and burns by turns, with a coast to the match last. The arcs share one
    loop, so that the integrator is compiled once. A gap is over a burn and the coast after it.
    """
    conditions = Conditions(world, problem.ship, problem.floors, problem.tolerance)
    timing = _time_burns(problem, unknowns)
    count, forward, width = problem.count, problem.forward, timing.dv.size
    cut_off, opening = timing.ignition + timing.duration, timing.centroid[0]
    match = opening + problem.match * (row(timing.centroid, count - 1) - opening)
    backward = jnp.arange(width) >= forward
    entry = jnp.where(backward, cut_off, timing.ignition)
    length = jnp.where(backward, -timing.duration, timing.duration)
    given = unknowns.dv.T / timing.dv[None]
    burns = jnp.stack([entry, length, timing.mass, timing.centroid - entry, *given], axis=1)

    def anchor(end: End, clock: Scalar, k: Count) -> Array:
        at, r, v = end.anchor(
            world.moon, problem.epoch, row(entry, k), clock - row(timing.centroid, k)
        )
        return jnp.concatenate([at[None], r, v, at[None]])

    # A side is its time, its state, and the centroid of the burn that it last came to.
    ends = jax.tree.map(lambda *pair: jnp.stack(pair), problem.origin, problem.target)
    sides = jax.vmap(anchor)(ends, unknowns.clocks, jnp.stack([0, count - 1]))

    def fly(turn: Count, carried: tuple[Array, ...]) -> tuple[Array, ...]:
        sides, gaps, entered = carried
        side = jnp.int32(turn > 2 * forward)
        own = turn - side * (2 * forward + 1)
        fires, last = own % 2 == 1, own == 2 * jnp.where(side, count - forward, forward)
        # A coast has the k of the burn that it leads to, and the mass that this is entered with.
        k = jnp.where(side, count - 1 - own // 2, own // 2)
        ship, burn = row(sides, side), row(burns, k)
        lunar, turns = row(problem.lunar, k), row(problem.in_orbit_frame, k)
        r, v = world.about(lunar, problem.epoch, ship[0], ship[1:4], ship[4:7])
        lap = (1 - 2 * side) * _lap(world, lunar, r, v)
        entry = burn[0] + jnp.where(row(problem.next_pass, k), ship[7] + lap, 0.0)
        seconds = jnp.where(fires, burn[1], jnp.where(last, match, entry) - ship[0])
        direction = jnp.where(
            row(problem.local, k) & ~turns, _aim(burn[4:], r, v, burn[3]), burn[4:]
        )

        mass = burn[2] - side * problem.ship.mass_flow * jnp.abs(burn[1])
        start = problem.epoch + ship[0], ship[1:4], ship[4:7], mass
        steering = Steering(direction, turns, lunar, fires)
        arc = fly_arc(SOLVER, conditions, start, seconds, steering, solid=False)
        failed = jnp.where(arc.status == Status.OK.value, 0.0, jnp.nan)
        centroid = jnp.where(fires, ship[7], entry + burn[3])
        flown = jnp.stack([direction, r, v, jnp.full(3, centroid)])
        ship = jnp.concatenate([ship[:1] + seconds, arc.r + failed, arc.v, centroid[None]])
        # The coast from the anchor is no part of the leg, and is left out of the gaps.
        slot = jnp.where(own == 0, width, jnp.where(fires, k, k + 2 * side - 1))
        gaps = with_row(gaps, slot, jnp.minimum(row(gaps, slot), arc.gap))
        entered = with_row(entered, jnp.where(fires, k, width), flown)
        return with_row(sides, side, ship), gaps, entered

    start = sides, jnp.ones(width + 1), jnp.zeros((width + 1, 4, 3))
    sides, gaps, entered = lax.fori_loop(0, 2 * count + 2, fly, start)
    direction, r, v, centroids = entered[:-1].swapaxes(0, 1)
    later = jnp.where(problem.next_pass, centroids[:, 0] - timing.centroid, 0.0)
    timing = timing._replace(ignition=timing.ignition + later, centroid=timing.centroid + later)
    return (sides[0] - sides[1])[1:7].reshape(2, 3), gaps[:-1], Shot(timing, direction, r, v)


def _lap(world: World, lunar: Flag, r: Vector, v: Vector) -> Scalar:
    """Seconds until the ship is back where it is, by its energy. At most a few weeks."""
    gm, radius = jnp.where(lunar, world.gm_moon, world.gm_earth), jnp.sqrt(dot(r, r))
    depth = 1.0
    if world.structure.j2:
        bulge = 0.5 * EARTH_J2 * (EARTH_RADIUS / radius) ** 2 * (1 - 3 * (r[2] / radius) ** 2)
        depth += jnp.where(lunar, 0.0, bulge)
    axis = 1 / jnp.maximum(2 * depth / radius - dot(v, v) / gm, 1 / MOON_DISTANCE)
    return 2 * jnp.pi * axis * jnp.sqrt(axis / gm)


def _aim(local: Vector, r: Vector, v: Vector, lead: Scalar) -> Vector:
    """The inertial direction of `local`, in about the orbit frame of `lead` seconds later.

    Tying the frame to the burn's centroid lets a burn turn with the orbit as its time moves.
    """
    angle = norm(cross(r, v)) / dot(r, r) * lead
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    turned = cos * local[0] + sin * local[1], cos * local[1] - sin * local[0], local[2]
    return from_orbit_frame(turned, r, v)
