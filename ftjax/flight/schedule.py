"""Burns as arrays, and the flight through them. Every public flight comes down to this."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.inputs import is_traced
from ftjax.core.records import Burn
from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Rows, Scalar, Vector
from ftjax.core.vectors import from_orbit_frame, norm, unit
from ftjax.flight.arcs import Conditions, Steering, fly_arc

_ROUNDING = 1e-6  # seconds of overlap that the rounding of `t` may cause


class Schedule(NamedTuple):
    """Burns along the first axis, in any order. Those that are not `used` are padding."""

    t0: Rows
    dt: Rows
    direction: Rows
    in_orbit_frame: Rows
    lunar: Rows
    used: Rows

    @classmethod
    def of(cls, burns: Sequence[Burn], width: int = 0) -> "Schedule":
        """`burns`, padded to `width` rows. A burn with a leading axis gives many rows."""
        padding = max(width - len(burns), 0)
        xp: Any = jnp if is_traced(burns) else np

        def rows_of(burn: Burn) -> "Schedule":
            shapes = burn.t0.shape, burn.dt.shape, burn.direction.shape[:-1]
            count = math.prod(np.broadcast_shapes(*shapes))
            return cls(
                t0=xp.broadcast_to(burn.t0, count),
                dt=xp.broadcast_to(burn.dt, count),
                direction=xp.broadcast_to(burn.direction, (count, 3)),
                in_orbit_frame=np.full(count, burn.frame == "orbit"),
                lunar=np.full(count, burn.body == "moon"),
                used=np.full(count, True),
            )

        zero, no = np.zeros(padding), np.zeros(padding, bool)
        blank = cls(zero, zero, np.zeros((padding, 3)), no, no, no)
        return cls._make(map(xp.concatenate, zip(*map(rows_of, burns), blank, strict=True)))


class Progress(NamedTuple):
    """A ship on its way, `elapsed` seconds from its start. `gap` is its least so far.

    At the end of a flight with burns, `entries` holds `r` and `v` where each was entered.
    """

    elapsed: Scalar
    r: Vector
    v: Vector
    mass: Scalar
    gap: Scalar
    steps: Count
    status: Count
    entries: Rows = None


@functools.partial(jax.jit, static_argnums=0)
def fly_schedule(
    solver: str,
    conditions: Conditions,
    start: tuple[Scalar, Vector, Vector, Scalar],
    duration: Scalar,
    schedule: Schedule | None,
) -> Progress:
    """Fly from `start` (t, r, v, mass) for `duration` seconds, of either sign.

    A failed flight holds the state where it stopped, or NaN if it could not start.
    """
    (t, r, v, mass), ship = start, conditions.ship
    status = _check(conditions, start, duration, schedule)
    zero = jnp.float64(0.0)
    # A ship that starts under a floor may be above it by the end of its first step.
    earth, moon = conditions.world.gaps(t, zero, r, conditions.floors)
    opening = first_failure(
        (status != Status.OK.value, status),
        (earth < 0, Status.HIT_EARTH),
        (moon < 0, Status.HIT_MOON),
    )
    progress = Progress(zero, r, v, mass, jnp.float64(jnp.inf), jnp.int32(0), opening)

    def advance(at: Progress, length: Scalar, steering: Steering | None = None) -> Progress:
        length = jnp.where(at.status == Status.OK.value, length, 0.0)
        arc = fly_arc(solver, conditions, (t + at.elapsed, *at[1:4]), length, steering)
        spent = 0.0 if steering is None else steering.fires * ship.mass_flow * arc.elapsed
        gap = jnp.minimum(at.gap, arc.gap)
        status = jnp.where(at.status == Status.OK.value, arc.status, at.status)
        ends = at.elapsed + arc.elapsed, arc.r, arc.v, at.mass - spent
        return Progress(*ends, gap, at.steps + arc.steps, status)

    def coast_or_burn(at: Progress, row: tuple[Scalar, Steering]) -> tuple[Progress, Array]:
        """A coast's row holds the time at which it ends, and a burn's its length."""
        seconds, steering = row
        # With no orbit plane the thrust would vanish, and the propellant burn for nothing.
        about = conditions.world.about(steering.lunar, t, at.elapsed, at.r, at.v)
        lost = norm(from_orbit_frame(steering.direction, *about)) < 1 - 1e-9
        turns = steering.fires & steering.in_orbit_frame & (seconds != 0)
        lost &= turns & (at.status == Status.OK.value)
        at = at._replace(status=jnp.where(lost, Status.INVALID_INPUT.value, at.status))
        # Flown backward a burn fills the tank, so only a forward one can run dry.
        left = jnp.maximum(at.mass - ship.empty_mass, 0.0) / ship.mass_flow
        burning = jnp.where(seconds > left, left, seconds)
        length = jnp.where(steering.fires, burning, seconds - at.elapsed)
        return advance(at, length, steering), jnp.stack([at.r, at.v])

    if schedule is None:
        progress = advance(progress, duration)
    else:
        rows = _in_flight_order(schedule, t, duration)
        progress, entries = lax.scan(coast_or_burn, progress, rows)
        progress = progress._replace(entries=entries[1::2])
    r, v = (jnp.where(status == Status.OK.value, x, jnp.nan) for x in (progress.r, progress.v))
    return progress._replace(r=r, v=v)


def _in_flight_order(schedule: Schedule, t: Scalar, duration: Scalar) -> tuple[Array, Steering]:
    """Coasts and burns by turns: when each coast ends, and how long each burn is."""
    sense = jnp.where(duration < 0, -1.0, 1.0)
    span = sense * duration
    early = schedule.t0 - t
    entry = jnp.where(duration < 0, -(early + schedule.dt), early)
    # `where`, not `clip`, which halves a derivative at a tie, as when a burn opens the flight.
    length = jnp.where(entry < 0, schedule.dt + entry, schedule.dt)
    entry = jnp.where(entry < 0, 0.0, entry)
    met = schedule.used & (length >= 0) & (entry <= span)
    length = jnp.where(length > span - entry, span - entry, length)
    entry, length = jnp.where(met, entry, span), jnp.where(met, length, 0.0)

    # Of two that start together the empty one goes first. A coast takes any burn's steering.
    order = jnp.lexsort(lax.stop_gradient((length, entry)))
    seconds = jnp.append(jnp.stack([entry[order], length[order]], axis=1), span)
    rows = jnp.append(jnp.repeat(order, 2), 0)
    return sense * seconds, Steering(
        direction=jax.vmap(unit)(schedule.direction)[rows],
        in_orbit_frame=schedule.in_orbit_frame[rows],
        lunar=schedule.lunar[rows],
        fires=np.arange(rows.size) % 2 == 1,
    )


def _check(
    conditions: Conditions, start: tuple[Scalar, ...], duration: Scalar, schedule: Schedule | None
) -> Count:
    t, mass, rtol = start[0], start[3], conditions.tolerance.rtol
    world, ship = conditions.world, conditions.ship
    numbers = jax.tree.leaves((start, duration, ship, world.gm_earth, world.gm_moon, world.gm_sun))
    valid = jnp.isfinite(sum(jnp.sum(number) for number in numbers))
    valid &= (mass > 0) & (rtol > 0) & (ship.thrust > 0) & (ship.isp > 0) & (ship.empty_mass > 0)
    overlap: Flag = False
    if schedule is not None:
        t0, dt, direction, _, _, used = schedule
        aimed = (direction != 0).any(axis=1) | (dt == 0)
        valid &= (jnp.isfinite(t0 + dt + direction.sum(axis=1)) & (dt >= 0) & aimed).all()
        firing = used & (dt > 0)
        begins, ends = (jnp.sort(jnp.where(firing, x, jnp.inf)) for x in (t0, t0 + dt))
        overlap = (begins[1:] < ends[:-1] - _ROUNDING).any()
    return first_failure(
        (~valid, Status.INVALID_INPUT),
        (overlap, Status.BURNS_OVERLAP),
        (~(world.covers(t) & world.covers(t + duration)), Status.OUTSIDE_EPHEMERIS),
    )
