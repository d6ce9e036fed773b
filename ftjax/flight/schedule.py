"""Burns as arrays, and the arcs of a flight through them.

The same code serves one traced ship, in `jax.numpy`, and rows of concrete ones, in NumPy.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.derivatives import by_forward_mode, differentiable_only_if
from ftjax.core.inputs import arrays_for
from ftjax.core.records import DEFAULT_SHIP, FRAMES, Burn, Ship
from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag, Rows, Scalar, Vector
from ftjax.flight.arc import ARC, MAX_STEPS, Arc, Physics
from ftjax.flight.chain import PROGRESS, Progress, chain_flyer, fly_chains, trace_chain
from ftjax.forces.model import Floors
from ftjax.forces.world import World

_STEPS_OF_A_BURN, _STEPS_A_SECOND = 20_000, 20
_ROUNDING = 1e-6  # seconds of overlap that the rounding of `t` may cause


class Schedule(NamedTuple):
    """Burns along the last axis of `t0`, in any order. `frame` is an index into `FRAMES`.

    A steered burn has an entry for each pair of its rows, whose direction changes by `swing` each
    second. With no steered burn, `swing` is None. With a booster, each entry that it fires is
    `boosted` from so many seconds after its ignition, and any other has a negative number.
    """

    t0: Rows
    dt: Rows
    direction: Rows
    frame: Rows
    lunar: Rows
    swing: Rows | None = None
    boosted: Rows | None = None

    @classmethod
    def of(cls, burns: Sequence[Burn], ship: Ship = DEFAULT_SHIP) -> "Schedule":
        """`burns`, of which one with a leading axis gives many. The `ship` may boost the first."""
        if not burns:
            return NO_BURNS
        xp = arrays_for(burns)
        steered = any(burn.times is not None for burn in burns)

        def rows_of(burn: Burn) -> "Schedule":
            t0, dt, direction, swing = _pairs_of_rows(xp, burn)
            count = math.prod(np.broadcast_shapes(t0.shape, dt.shape, direction.shape[:-1]))
            return cls(
                t0=xp.broadcast_to(t0, count),
                dt=xp.broadcast_to(dt, count),
                direction=xp.broadcast_to(direction, (count, 3)),
                frame=np.full(count, FRAMES.index(burn.frame)),
                lunar=np.full(count, burn.body == "moon"),
                swing=xp.broadcast_to(swing, (count, 3)) if steered else None,
            )

        parts = list(map(rows_of, burns))
        whole = jax.tree.map(lambda *parts: xp.concatenate(parts), *parts)
        if ship.booster is None:
            return whole
        # The rows of a table have one ignition.
        lit = [
            own.t0 if burn.times is None else 0 * own.t0 + burn.t0
            for burn, own in zip(burns, parts, strict=True)
        ]
        first = xp.concatenate(lit) == whole.t0.min()
        return whole._replace(boosted=xp.where(first, whole.t0 - whole.t0.min(), -1.0))

    @property
    def own(self) -> Rows:
        """The seconds of each for which the ship's own engine runs."""
        return self.dt if self.boosted is None else self.dt * (self.boosted < 0)

    @property
    def steered(self) -> bool:
        """Whether any burn follows a table."""
        return self.swing is not None

    def during(self, start: np.ndarray, stop: np.ndarray) -> "Schedule":
        """For each span of time, a row with the burns that it overlaps. They must be in order."""
        first = np.searchsorted(self.t0 + self.dt, np.minimum(start, stop) - _ROUNDING)
        count = np.searchsorted(self.t0, np.maximum(start, stop) + _ROUNDING) - first
        most = count.max(initial=0)
        chosen = np.minimum(first, self.t0.size - most)[:, None] + np.arange(most)
        return jax.tree.map(lambda field: field[chosen], self)


def _pairs_of_rows(xp: Any, burn: Burn) -> tuple[Rows, ...]:
    """The ignition, the duration, the first direction and the swing of each part of `burn`."""
    if (times := burn.times) is None:
        return burn.t0, burn.dt, burn.direction, 0.0
    rows = burn.direction / xp.linalg.norm(burn.direction, axis=1, keepdims=True)
    swing = xp.diff(rows, axis=0) / xp.diff(times)[:, None]
    inner = xp.where(times[1:-1] < 0, 0.0, xp.where(times[1:-1] > burn.dt, burn.dt, times[1:-1]))
    # Durations from the rounded times, so that no sliver of a coast comes between two parts.
    t0 = burn.t0 + xp.append(0.0, inner)
    begins = t0 - burn.t0
    dt = xp.diff(xp.append(begins, burn.dt))
    direction = rows[:-1] + swing * (begins - times[:-1])[:, None]
    return t0, xp.where((dt < 0) & (dt > -_ROUNDING), 0.0, dt), direction, swing


NO_BURNS = Schedule(np.zeros(0), np.zeros(0), np.zeros((0, 3)), np.zeros(0, int), np.zeros(0, bool))


class Propagation(NamedTuple):
    """A `ship` that flies from `r` and `v` at `t` for `duration` seconds, of either sign.

    For many, any field may have a leading axis, and `r` must.
    """

    t: Scalar
    r: Vector
    v: Vector
    mass: Scalar
    duration: Scalar
    schedule: Schedule
    ship: Ship
    floors: Floors
    rtol: Scalar
    max_steps: Scalar = MAX_STEPS


def fly_all(solver: str, world: World, propagations: Propagation, wide: bool = False) -> Progress:
    """Where many concrete ships end. A failed one is where it stopped, or NaN with no start."""
    return PROGRESS.of_rows(log_all(solver, world, propagations, wide)[:, -1])


@np.errstate(invalid="ignore", divide="ignore")
def log_all(solver: str, world: World, propagations: Propagation, wide: bool = False) -> np.ndarray:
    """Each ship's `PROGRESS` at every ignition and cut-off in turn, and then at its end."""
    shape = len(propagations.r), 2 * propagations.schedule.t0.shape[-1] + 1
    start = PROGRESS.to_rows(_start(np, world, propagations), shape[:1])
    arcs = ARC.to_rows(arcs_of(np, world, propagations), shape)
    logs = fly_chains(chain_flyer(solver, world, wide, propagations.schedule.steered), start, arcs)
    if propagations.schedule.boosted is not None:
        logs[..., PROGRESS.at.mass] = _own_masses(
            np, logs[..., PROGRESS.at.mass], arcs[..., ARC.at.mass]
        )
    return logs


def _own_masses(xp: Any, logged: Rows, of_arcs: Rows) -> Rows:
    """The ship's own kg. It is at its heaviest while a booster pushes it."""
    heaviest = of_arcs[..., ::2].max(axis=-1, keepdims=True)
    return xp.where(logged > heaviest, heaviest, logged)


def trace_log(solver: Any, world: World, propagation: Propagation) -> Progress:
    """`log_all`, for one traced ship."""
    arcs = ARC.broadcast(
        jnp, arcs_of(jnp, world, propagation), 2 * propagation.schedule.t0.size + 1
    )
    start = jax.tree.map(jnp.float64, _start(jnp, world, propagation))
    log = trace_chain(Physics(solver, steered=propagation.schedule.steered), world, start, arcs)
    if propagation.schedule.boosted is None:
        return log
    return log._replace(mass=_own_masses(jnp, log.mass, arcs.mass))


@jax.numpy_rank_promotion("allow")
def trace_end(solver: Any, world: World, propagation: Propagation) -> Progress:
    """The last of `trace_log`. On one of Diffrax's own solvers it has forward derivatives only."""
    return Progress._make(field[-1] for field in trace_log(solver, world, propagation))


@functools.partial(jax.jit, static_argnums=0)
@jax.numpy_rank_promotion("allow")
def trace_flight(solver: Any, world: World, propagation: Propagation) -> Progress:
    """Where one traced ship ends. If it fails, the derivatives are NaN."""
    fly: Any = functools.partial(trace_end, solver)
    if not isinstance(solver, str):
        fly = by_forward_mode(fly)
    end = fly(world, propagation)
    inputs = propagation, world.gms, world.plug_ins
    state = [end.elapsed, end.r, end.v, end.mass]
    elapsed, r, v, mass = differentiable_only_if(end.status == Status.OK.value, state, inputs)
    return end._replace(elapsed=elapsed, r=r, v=v, mass=mass)


def arcs_of(xp: Any, world: World, propagation: Propagation) -> Arc:
    """Alternating coasts and burns. The fields broadcast to a last axis of arcs, except vectors."""
    ship, floors = propagation.ship, propagation.floors
    t, mass, duration, thrust, flow, empty = (
        xp.asarray(value)[..., None]
        for value in (
            propagation.t,
            propagation.mass,
            propagation.duration,
            ship.thrust,
            ship.mass_flow,
            ship.empty_mass,
        )
    )
    epoch = t if xp is np else lax.stop_gradient(t)
    coast = Arc(
        epoch=epoch,
        start=t - epoch,
        r=0.0,
        v=0.0,
        duration=duration,
        mass=mass,
        direction=0.0,
        lead=0.0,
        thrust=0.0,
        mass_flow=0.0,
        floors=xp.asarray([floors.earth, floors.moon]).T[..., None, :],
        gms=xp.asarray(world.gms),
        revolutions=0.0,
        steering=0.0,
        lunar=0.0,
        solid=1.0,
        rtol=xp.asarray(propagation.rtol)[..., None],
        max_steps=xp.asarray(propagation.max_steps)[..., None],
    )
    if not propagation.schedule.t0.shape[-1]:
        return coast

    sense = xp.where(duration < 0, -1.0, 1.0)
    ordered = _in_flight_order(xp, propagation.schedule, t, sense, duration)
    entry, length, direction, frame, lunar, swing, boosted = ordered
    # Flown backward a burn fills the tank, so only a forward one can run dry.
    left = xp.maximum(mass - empty, 0.0) / flow - (xp.cumsum(ordered.own, -1) - ordered.own)
    if boosted is not None:
        booster = jax.tree.map(lambda field: xp.asarray(field)[..., None], ship.booster)
        left = xp.where(boosted < 0, left, booster.propellant / booster.mass_flow - boosted)
    length = xp.where((length > left) & (sense > 0), xp.where(left < 0, 0.0, left), length)
    fired = xp.cumsum(ordered._replace(dt=length).own, -1)

    # Each burn follows its coast. The last coast gets a dummy burn, which is dropped below.
    zero = xp.zeros((*length.shape[:-1], 1))
    entry = xp.concatenate([entry + 0 * zero, sense * duration + zero], -1)
    length = xp.concatenate([length, zero], -1)
    free = xp.concatenate([zero, (entry + length)[..., :-1]], -1)
    masses = mass - sense * flow * xp.concatenate([zero, fired], -1)

    def alternating(coasts: Rows, burns: Rows) -> Rows:
        pairs = xp.stack([coasts, burns], -1)
        return pairs.reshape(*pairs.shape[:-2], -1)[..., :-1]

    # A retrograde burn in the orbit frame that stops the ship would turn about at every step.
    most_steps = _STEPS_OF_A_BURN + _STEPS_A_SECOND * length
    arcs = np.arange(2 * entry.shape[-1] - 1)
    fires = arcs % 2
    burn = np.minimum(arcs // 2, entry.shape[-1] - 2)
    square = (direction * direction).sum(-1, keepdims=True)
    size = xp.sqrt(xp.where(square == 0, 1.0, square))
    masses = masses[..., arcs // 2]
    if boosted is not None:
        staged = (boosted[..., burn] >= 0) & (fires > 0)
        masses += xp.where(staged, booster.full_mass - booster.mass_flow * boosted[..., burn], 0.0)
        thrust = xp.where(staged, booster.thrust, thrust)
        flow = xp.where(staged, booster.mass_flow, flow)
    return coast._replace(
        start=coast.start + sense * alternating(free, entry),
        duration=sense * alternating(entry - free, length),
        mass=masses,
        direction=(direction / size)[..., burn, :],
        swing=0.0 if swing is None else (swing / size)[..., burn, :],
        thrust=1e-3 * thrust * fires,
        mass_flow=flow * fires,
        steering=frame[..., burn] * fires,
        lunar=lunar[..., burn] * fires,
        max_steps=xp.minimum(
            coast.max_steps, alternating(xp.full_like(length, np.inf), most_steps)
        ),
    )


def _in_flight_order(xp: Any, schedule: Schedule, t: Rows, sense: Rows, duration: Rows) -> Schedule:
    """The part of each burn that is flown. Its `t0` is the seconds of flight before it."""
    span = sense * duration
    early = schedule.t0 - t
    entry = xp.where(sense < 0, -(early + schedule.dt), early)
    # `where`, not `clip`, which halves a derivative at a tie, as when a burn starts the flight.
    length = xp.where(entry < 0, schedule.dt + entry, schedule.dt)
    entry = xp.where(entry < 0, 0.0, entry)
    met = (length >= 0) & (entry <= span)
    length = xp.where(length > span - entry, span - entry, length)
    entry = xp.where(met, entry, span)
    length = xp.where(met, length, 0.0)

    # Of two that start together the empty one goes first.
    order = xp.lexsort((length, entry) if xp is np else lax.stop_gradient((length, entry)))

    def ordered(field: Rows) -> Rows:
        return field[order] if field.ndim == 1 else field[np.arange(len(field))[:, None], order]

    def vectors(field: Rows) -> Rows:
        return field[order] if field.ndim == 2 else ordered(field)

    direction, swing, boosted = schedule.direction, schedule.swing, schedule.boosted
    since = xp.where(met, sense * entry - early, 0.0)
    if swing is not None:
        direction = direction + swing * since[..., None]
        swing = vectors(swing)
    if boosted is not None:
        boosted = ordered(
            xp.where(boosted < 0, -1.0, xp.where(since < 0, boosted, boosted + since))
        )
    entry, length, frame, lunar = map(ordered, (entry, length, schedule.frame, schedule.lunar))
    return Schedule(entry, length, vectors(direction), frame, lunar, swing, boosted)


def _start(xp: Any, world: World, propagation: Propagation) -> Progress:
    t, duration = propagation.t, propagation.duration
    r, v, mass = propagation.r, propagation.v, propagation.mass
    ship = propagation.ship
    burns = propagation.schedule
    t0, dt, direction = burns.t0, burns.dt, burns.direction
    engine = ship.thrust, ship.isp, ship.empty_mass
    valid = xp.isfinite(
        sum((t, mass, duration, (r + v).sum(-1), ship.propellant, *engine, *world.gms))
    )
    valid &= functools.reduce(xp.minimum, (mass, propagation.rtol, *engine)) > 0
    overlap: Flag = False
    if t0.shape[-1]:
        aimed = (direction != 0).any(-1) | (dt == 0)
        valid &= (xp.isfinite(t0 + dt + direction.sum(-1)) & (dt >= 0) & aimed).all(-1)
        begins, ends = (xp.sort(xp.where(dt > 0, x, np.inf)) for x in (t0, t0 + dt))
        overlap = (begins[..., 1:] < ends[..., :-1] - _ROUNDING).any(-1)
    status: Count = first_failure(
        (~valid, Status.INVALID_INPUT),
        (overlap, Status.BURNS_OVERLAP),
        (~(world.covers(t) & world.covers(t + duration)), Status.OUTSIDE_EPHEMERIS),
    )
    lost = xp.where(status == Status.OK.value, 0.0, np.nan)[..., None]
    return Progress(0.0, r + lost, v + lost, mass, 0.0, status)
