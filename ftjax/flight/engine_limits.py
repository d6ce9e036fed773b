"""Whether given burns keep a ship's own limits: its longest burn, and its need for sunlight."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import arrays_for
from ftjax.core.records import Ship
from ftjax.core.status import Status, first_failure
from ftjax.core.types import Count, Flag
from ftjax.ephemeris.sources import load_table
from ftjax.ephemeris.table import EphemerisTable
from ftjax.flight.schedule import Propagation, Schedule, trace_log
from ftjax.flight.sunlight import ALLOWED_DEPTH
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.frames.shadow import depth_in_shadow

TOLERANCE = 1e-3  # seconds by which a burn may be too long, or a rest too short

_SAMPLES = 32  # of a burn with one direction; a table is sampled at its rows


def burns_too_long(schedule: Schedule, ship: Ship, span: Any = (-np.inf, np.inf)) -> Flag:
    """Whether one burn, or several that touch, outlast the ship's `max_burn_time`.

    Only what is between the two times of the `span` counts. They may have a row for each flight.
    """
    if ship.max_burn_time is None or not schedule.t0.size:
        return np.False_
    xp = arrays_for((schedule, ship, span))
    order = xp.argsort(schedule.t0)
    first, last = xp.sort(xp.stack(span), axis=0)[..., None]
    with jax.numpy_rank_promotion("allow"):
        ignition, cut_off = (
            xp.clip(t[order], first, last) for t in (schedule.t0, schedule.t0 + schedule.own)
        )
    rested = ignition[..., 1:] > cut_off[..., :-1] + TOLERANCE
    restarts = xp.concatenate([ignition[..., :1], xp.where(rested, ignition[..., 1:], -np.inf)], -1)
    running = cut_off - xp.maximum.accumulate(restarts, axis=-1)
    return running.max(-1) > ship.max_burn_time + TOLERANCE


@functools.partial(jax.jit, static_argnums=0)
@jax.numpy_rank_promotion("allow")
def _burns_in_shadow(
    solver: Any, world: World, sun: EphemerisTable, propagation: Propagation
) -> Flag:
    """Whether one traced flight is in the Earth's shadow at any sample of its burns."""
    world, propagation = jax.lax.stop_gradient((world, propagation))
    burns = propagation.schedule
    if not burns.steered:
        parts = jax.tree.map(lambda field: jnp.repeat(field, _SAMPLES, axis=0), burns)
        dt = parts.dt / _SAMPLES
        burns = parts._replace(t0=parts.t0 + dt * (np.arange(dt.size) % _SAMPLES), dt=dt)
    log = trace_log(solver, world, propagation._replace(schedule=burns))
    dark = depth_in_shadow(jnp, sun.state(propagation.t, log.elapsed)[0].T, log.r) > ALLOWED_DEPTH
    # The log alternates coasts and burns, and a burn that is flown changes the mass.
    flown = log.mass[:-1:2] != log.mass[1::2]
    return (flown & (dark[:-1:2] | dark[1::2])).any()


def engine_status(solver: Any, model: Model, propagations: Propagation) -> Count:
    """For one flight, or for many with the same burns: OK, or the ship's limit that is broken."""
    dark: Any = np.False_
    if propagations.ship.needs_sunlight and propagations.schedule.t0.size:
        sun = load_table(model.ephemeris, "sun")
        check: Any = functools.partial(_burns_in_shadow, solver, World.of(model), sun)
        if np.ndim(propagations.t):
            check = jax.vmap(check, (Propagation(0, 0, 0, 0, 0, None, 0, None, None, None),))  # type: ignore[arg-type]
        dark = check(propagations)
    span = propagations.t, propagations.t + propagations.duration
    too_long = burns_too_long(propagations.schedule, propagations.ship, span)
    return first_failure((too_long, Status.BURN_TOO_LONG), (dark, Status.THRUST_IN_SHADOW))
