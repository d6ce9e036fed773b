"""One choice of burns as a user's own function sees it."""

import dataclasses
from collections.abc import Callable
from typing import TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import get_opaque_trace_state

from ftjax.core.inputs import arrays_for
from ftjax.core.records import Burn, Ship, State
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.time import Date, as_time
from ftjax.core.types import Count, Flag, Rows, Scalar, Vector
from ftjax.core.vectors import unit
from ftjax.ephemeris.sources import last_change, load_table
from ftjax.ephemeris.table import EphemerisTable
from ftjax.flight.schedule import Propagation, Schedule, trace_flight
from ftjax.forces.field import Field, GravityField
from ftjax.forces.model import DEPTHS, Model
from ftjax.forces.world import World
from ftjax.targeting.probes import ship_at
from ftjax.targeting.terms import (
    Evaluation,
    Trajectory,
)
from ftjax.twobody.rocket import holds

TABLE = "table"  # in place of a frame, for an inertial burn that swings
# Each burn's frame and body. A last row of the problem that is only an arrival has none.
Frames: TypeAlias = tuple[tuple[str, str], ...]

_SLACK_ROWS = 8  # `Trial.slack` has room for this many burns, or a multiple


class Dynamics(eqx.Module):
    """A world that names its tables in place of holding them, so that a problem stays small."""

    bare: World
    rtol: Scalar
    solver: str = eqx.field(static=True)
    source: tuple[str, int] = eqx.field(static=True)
    fields: tuple[GravityField | None, ...]

    @classmethod
    def of(cls, model: Model, solver: str, rtol: float) -> "Dynamics":
        """That of `model`, whose numbers may be traced."""
        bare = dataclasses.replace(World.of(model), moon=None, sun=None, fields=())  # type: ignore[arg-type]
        source = model.ephemeris, last_change(model.ephemeris)
        return cls(bare, np.float64(rtol), solver, source, (model.earth_field, model.moon_field))

    @property
    def world(self) -> World:
        """With its tables."""
        sunlit = self.bare.structure.sun or self.bare.structure.plug_ins
        sun = load_table(self.source[0], "sun") if sunlit else None
        moon = load_table(self.source[0], "moon")
        fields = tuple(map(Field.of, self.fields))
        return dataclasses.replace(self.bare, moon=moon, sun=sun, fields=fields)

    def table(self, body: str) -> EphemerisTable:
        """That of the Moon or the Sun."""
        return load_table(self.source[0], body)

    def moon(self, t: Scalar) -> tuple[Array, Array]:
        """The Moon's km and km/s."""
        return self.table("moon").state(t)

    def fly(self, start: State, t: Scalar, burns: tuple[Burn, ...], ship: Ship) -> State:
        """The state at `t`, earlier or later, with no tank to run dry. NaN if the flight fails."""
        engine = Ship(1e-3, 0.0, 0.0, ship.thrust, ship.isp, booster=ship.booster)
        schedule = Schedule.of(burns, ship)
        given = start.t, start.r, start.v, start.mass, t - start.t
        end = trace_flight(
            self.solver, self.world, Propagation(*given, schedule, engine, DEPTHS, self.rtol)
        )
        exists = jnp.where(end.status == Status.OK.value, 1.0, jnp.nan)
        return State(t, exists * end.r, exists * end.v, end.mass)


class Trial(Result):
    """One choice of burns, flown forward from the origin and backward from the target.

    `mismatch` is the gap where the two meet (km, then km/s), and `residual` is that gap scaled
    for a solver: the burns dock if it is zero. `slack` holds the limits and the floors, scaled,
    and none is negative if they are kept. `dv` is in km/s and `propellant` in kg. Unless
    there is `enough` of that, the burns are for the ship loaded with what it needs.
    """

    residual: Array
    mismatch: Array
    slack: Array
    dv: Scalar
    propellant: Scalar
    enough: Flag
    depart: Scalar
    arrive: Scalar
    burns: tuple[Burn, ...]
    status: Count
    _entries: State = eqx.field(repr=False)
    _lunar: Array = eqx.field(repr=False)
    _ship: Ship = eqx.field(repr=False)
    _dynamics: Dynamics = eqx.field(repr=False)
    _probe: Callable[[Array], State | None] = eqx.field(static=True, repr=False)

    def state_at(self, t: Date) -> State:
        """The ship's state at `t`, which may be an array, flown from the nearest burn."""
        t = jnp.asarray(as_time(t))
        if (probed := self._probe(t)) is not None:
            return probed
        entries = self._entries
        dynamics = self._dynamics

        def one(t: Scalar) -> State:
            nearest = jnp.abs(entries.t - t).argmin()
            start, lunar = jax.tree.map(
                lambda rows: jnp.asarray(rows)[nearest], (entries, self._lunar)
            )
            r, v = (jnp.where(lunar, vector, 0.0) for vector in dynamics.moon(start.t))
            start = State(start.t, start.r + r, start.v + v, start.mass)
            return dynamics.fly(start, t, self.burns, self._ship)

        for _ in range(t.ndim):
            one = jax.vmap(one)
        return one(t)


def is_flyable(ship: Ship) -> Flag:
    """What `Ship` could not check of traced numbers. Negative thrust would solve, backward."""
    return (ship.thrust > 0) & (ship.isp > 0) & (ship.empty_mass > 0) & (ship.propellant >= 0)


def burns_of(frames: Frames, trajectory: Trajectory) -> tuple[Burn, ...]:
    """The solver's rows as records that `propagate` takes."""
    burns = []
    for k, (frame, body) in enumerate(frames):
        t0, dt = trajectory.epoch + trajectory.ignition[k], trajectory.duration[k]
        direction, times = trajectory.direction[k], None
        if frame == TABLE:
            frame, (direction, times) = "inertial", swung(dt, direction, trajectory.swing[k])  # type: ignore[index]
        burns.append(Burn(t0, dt, direction, frame, body, times))
    return tuple(burns)


def swung(dt: Scalar, middle: Vector, swing: Vector) -> tuple[Rows, Rows]:
    """The directions and the times of the table of a burn that has this `swing`."""
    xp = arrays_for((dt, middle, swing))
    return unit(xp.stack([middle - 0.5 * swing, middle + 0.5 * swing])), xp.stack([0 * dt, dt])


def trial_of(frames: Frames, dynamics: Dynamics, leg: Evaluation) -> Trial:
    """The record of a leg's evaluation."""
    trajectory, defects, cuts = leg.trajectory, leg.defects, leg.definition.cuts
    departure = leg.problem.departure
    count = len(trajectory.dv)
    ship = departure.ship.without(leg.index > 0)
    status = first_failure(
        (~is_flyable(ship) | ~jnp.isfinite(trajectory.dv.sum()), Status.INVALID_INPUT),
        (~jnp.isfinite(defects).all(), Status.NO_SOLUTION),
    )
    residual = defects * jnp.where(status == Status.OK.value, 1.0, jnp.nan)
    scales = jnp.tile(jnp.repeat(jnp.stack([cuts.length, cuts.speed]), 3), defects.size // 6)
    propellant = ship.mass_flow * trajectory.duration[int(bool(ship.booster)) : len(frames)].sum()
    # A burn that is flown backward is entered at its cut-off.
    backward = (cuts.coast[None] < np.arange(count)[:, None]).sum(axis=1) % 2
    entered = trajectory.ignition + backward * trajectory.duration
    lighter = backward * trajectory.duration
    return Trial(
        residual=residual,
        mismatch=residual * scales,
        slack=_slack(leg),
        dv=trajectory.dv[: len(frames)].sum(),
        propellant=propellant,
        enough=holds(departure.mass - leg.spent - departure.reserve, propellant),
        depart=trajectory.epoch + trajectory.ignition[0],
        arrive=trajectory.epoch + trajectory.ignition[-1] + trajectory.duration[-1],
        burns=burns_of(frames, trajectory),
        status=status,
        _entries=State(
            trajectory.epoch + entered,
            trajectory.r,
            trajectory.v,
            trajectory.mass - ship.mass_flow * lighter,
        ),
        _lunar=leg.definition.burns.lunar,
        _ship=ship,
        _dynamics=dynamics,
        _probe=_prober(dynamics, leg) if leg.fly else _no_probe,
    )


def _prober(dynamics: Dynamics, leg: Evaluation) -> Callable[[Array], State | None]:
    trace = get_opaque_trace_state()

    def probe(t: Array) -> State | None:
        if (
            get_opaque_trace_state() != trace
        ):  # in the user's own vmap or loop, it cannot be collected
            return None
        found = ship_at(leg, dynamics.table("moon"), t.ravel() - leg.trajectory.epoch)
        return State(t, *(field.reshape(t.shape + field.shape[1:]) for field in found))

    return probe


def _no_probe(t: Array) -> None:
    return None


def _slack(leg: Evaluation) -> Array:
    constraints = leg.definition.constraints

    def of(*names: str) -> list[Array]:
        return [constraints[name].of_leg(leg) for name in names if name in constraints]

    count, (floors,) = len(leg.trajectory.dv), of("floors")
    room = jnp.ones(-count % _SLACK_ROWS)
    lowest = floors[: 2 * count].reshape(count, 2).min(axis=1)
    rest = of("track", "max_burn_time", "ends", "flyby")
    return jnp.concatenate([*of("limits"), room, lowest, room, floors[2 * count :], *rest])
