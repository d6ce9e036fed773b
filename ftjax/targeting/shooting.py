"""The flight that a set of unknowns stands for, shot from both ends to a point between."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.status import Status
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, from_orbit_frame, norm
from ftjax.flight.arcs import Conditions, Steering, fly_arc
from ftjax.forces.world import World
from ftjax.numerics.kernel import row
from ftjax.numerics.minimise import Terms
from ftjax.targeting.problem import Problem, Unknowns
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


class _Ship(NamedTuple):
    at: Scalar
    r: Vector
    v: Vector


def shoot(world: World, problem: Problem, unknowns: Unknowns) -> tuple[Terms, Shot]:
    """The scaled cost, mismatch and slacks. The mismatch is NaN if a flight failed."""
    timing = time_burns(problem, unknowns)
    mismatch, gaps, *burns = _fly_both_ways(world, problem, unknowns, timing)
    scales, used = problem.scales, jnp.arange(timing.dv.size) < problem.count
    cost = jnp.where(used, jnp.sqrt(timing.dv**2 + problem.smoothing**2), 0.0).sum() / scales.dv
    equal = jnp.concatenate([mismatch[0] / scales.length, mismatch[1] / scales.speed])
    slack = jnp.concatenate([_time_slacks(problem, timing) / scales.time, gaps - _FLOOR_MARGIN])
    return Terms(cost, equal, slack), Shot(timing, *burns)


def time_burns(problem: Problem, unknowns: Unknowns) -> Timing:
    """The rocket equation, which needs no flight."""
    ship, places = problem.ship, jnp.arange(unknowns.times.size)
    dv = jnp.sqrt(dot(unknowns.dv.T, unknowns.dv.T) + _LEAST_DV**2)
    spent = jnp.where(places < problem.count, dv, 0.0) / ship.exhaust_speed
    before = jnp.where(places[None, :] < places[:, None], spent[None, :], 0.0).sum(axis=1)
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


def _fly_both_ways(
    world: World, problem: Problem, unknowns: Unknowns, timing: Timing
) -> tuple[Array, ...]:
    """The mismatch in position and velocity, each segment's least gap, and how each burn went.

    A segment is a coast and then a burn. Each side ends with one that only coasts to the match.
    """
    conditions = Conditions(world, problem.ship, problem.floors, problem.tolerance)
    count, forward, width = problem.count, problem.forward, timing.dv.size
    cut_off = timing.ignition + timing.duration
    match = 0.5 * (row(cut_off, forward - 1) + row(timing.ignition, forward))

    def anchor(backward: Flag, k: Count, entry: Scalar) -> _Ship:
        end = jax.tree.map(lambda *pair: jnp.where(backward, *pair), problem.target, problem.origin)
        slip = row(unknowns.clocks, backward.astype(int)) - row(timing.centroid, k)
        return _Ship(*end.anchor(world.moon, problem.epoch, entry, slip))

    def fly(ship: _Ship, mass: Scalar, length: Scalar, *how: Steering) -> tuple[_Ship, Scalar]:
        start = problem.epoch + ship.at, ship.r, ship.v, mass
        arc = fly_arc(SOLVER, conditions, start, length, *how)
        failed = jnp.where(arc.status == Status.OK.value, 0.0, jnp.nan)
        return _Ship(ship.at + length, arc.r + failed, arc.v), arc.gap

    def segment(ship: _Ship, step: Count) -> tuple[_Ship, Scalar, Array]:
        backward = step > forward
        burns = (step != forward) & (step != count + 1)
        k = jnp.where(backward, count + forward - step, step)
        burn = jax.tree.map(lambda column: row(column, k), timing)
        entry = jnp.where(burns, burn.ignition + backward * burn.duration, match)
        # The coast to the match follows burn k − 1, or comes back to the end of burn k.
        mass = burn.mass - backward * problem.ship.mass_flow * burn.duration
        opens = (step == 0) | (step == forward + 1)
        ship = lax.cond(opens, lambda: anchor(backward, k, entry), lambda: ship)
        ship, gap = fly(ship, mass, entry - ship.at)
        gap = jnp.where(opens, 1.0, gap)

        def fire() -> tuple[_Ship, Scalar, Array]:
            lunar, turns = row(problem.lunar, k), row(problem.in_orbit_frame, k)
            r, v = world.about(lunar, problem.epoch, entry, ship.r, ship.v)
            given = row(unknowns.dv, k) / burn.dv
            aimed = _aim(given, r, v, burn.centroid - entry)
            direction = jnp.where(row(problem.local, k) & ~turns, aimed, given)
            length = jnp.where(backward, -burn.duration, burn.duration)
            after, low = fly(ship, mass, length, Steering(direction, turns, lunar))
            return after, jnp.minimum(gap, low), jnp.stack([direction, r, v])

        return lax.cond(burns, fire, lambda: (ship, gap, jnp.zeros((3, 3))))

    def each(carried: tuple[_Ship, _Ship], step: Count) -> tuple[tuple[_Ship, _Ship], tuple]:
        met, ship = carried
        idle = ship, jnp.float64(1.0), jnp.zeros((3, 3))
        ship, *record = lax.cond(step <= count + 1, lambda: segment(ship, step), lambda: idle)
        met = jax.tree.map(lambda *pair: jnp.where(step == forward, *pair), ship, met)
        return (met, ship), tuple(record)

    blank = _Ship(jnp.float64(0.0), jnp.zeros(3), jnp.zeros(3))
    (met, ship), (gaps, records) = lax.scan(each, (blank, blank), jnp.arange(width + 2))
    k = jnp.arange(width)
    records = jax.vmap(row, (None, 0))(records, jnp.where(k < forward, k, count + forward - k))
    return jnp.stack([met.r - ship.r, met.v - ship.v]), gaps, *records.swapaxes(0, 1)


def _aim(local: Vector, r: Vector, v: Vector, lead: Scalar) -> Vector:
    """The inertial direction of `local`, in about the orbit frame of `lead` seconds later.

    Tying the frame to the burn's centroid lets a burn turn with the orbit as its time moves.
    """
    angle = norm(cross(r, v)) / dot(r, r) * lead
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    turned = cos * local[0] + sin * local[1], cos * local[1] - sin * local[0], local[2]
    return from_orbit_frame(turned, r, v)
