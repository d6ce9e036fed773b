"""When each burn starts and stops, and with what mass: by the rocket equation alone."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.records import Ship
from ftjax.core.types import Rows, Scalar
from ftjax.core.vectors import dot
from ftjax.targeting.problem import Departure, LegProblem, Problem
from ftjax.twobody.rocket import burn_duration, centroid_delay, loaded_mass

_LEAST_DV = 1e-10  # km/s: keeps a burn's direction differentiable as it vanishes


class Timing(NamedTuple):
    """The burns, a row each, as `Trajectory` has them; and as the arcs that fly them do.

    A burn is entered with `entry_mass`, `lead` seconds before its centroid, and is flown for
    `flown` seconds: both are negative if that is backward. The coast before it lasts `until` a
    time, or for a next pass, that much longer than its `revolutions`. `cuts` are times too.
    `direction` is that at the entry, and changes by any `swing` each second.
    """

    dv: Rows
    mass: Rows
    duration: Rows
    delay: Rows
    centroid: Rows
    direction: Rows
    entry_mass: Rows
    lead: Rows
    flown: Rows
    until: Rows
    revolutions: Rows
    cuts: Rows
    thrust: Rows  # kN
    mass_flow: Rows
    swing: Rows | None


def time_legs(problem: Problem) -> list[Timing]:
    """The timing of each leg's burns. Each leaves with the mass that the last arrives with."""
    departure = problem.departure
    sizes = [jnp.sqrt(dot(*[leg.burns.dv.value] * 2) + _LEAST_DV**2) for leg in problem.legs]
    boosted = departure.ship.booster is not None
    own = [sizes[0] * (np.arange(sizes[0].size) > 0) if boosted else sizes[0], *sizes[1:]]
    ratios = [jnp.exp(dv.sum() / departure.ship.exhaust_speed) for dv in own]
    unloads = [0.0 if leg.unload is None else leg.unload for leg in problem.legs]
    mass = jnp.maximum(departure.mass, loaded_mass(departure.reserve, ratios, unloads))
    timings = []
    for k, leg in enumerate(problem.legs):
        booster = None if k else departure.ship.booster
        leaving = departure._replace(mass=mass, pinned=False if k else departure.pinned)
        timings.append(_time_burns(problem.epoch, leg, leaving, booster, sizes[k], own[k]))
        mass = mass / ratios[k] - unloads[k]
    return timings


def _time_burns(
    epoch: Scalar, leg: LegProblem, departure: Departure, booster: Ship | None, dv: Rows, own: Rows
) -> Timing:
    ship, burns = departure.ship, leg.burns
    coast, share, nodes = leg.cuts.coast, leg.cuts.share, leg.cuts.nodes
    places = np.arange(len(burns.lunar))
    before = jnp.where(places[:, None] > places[None], own[None], 0.0).sum(axis=1)
    mass = departure.mass * jnp.exp(-before / ship.exhaust_speed)

    def fired_by(engine: Ship, mass: Rows) -> tuple[Rows, ...]:
        lasts = burn_duration(dv, mass, engine), centroid_delay(dv, mass, engine)
        return tuple(jnp.broadcast_arrays(mass, *lasts, 1e-3 * engine.thrust, engine.mass_flow))

    fired = fired_by(ship, mass)
    if booster is not None:
        staged = fired_by(booster, mass + booster.full_mass)
        fired = jax.tree.map(functools.partial(jnp.where, places == 0), staged, fired)
    stack, duration, delay, thrust, flow = fired
    pinned = departure.pinned & (places == 0)
    ignition = jnp.where(pinned, departure.t - epoch, burns.times.value - delay)
    centroid = ignition + delay

    backward = (coast[None] < places[:, None]).sum(axis=1) % 2
    lead, flown = delay - backward * duration, (1 - 2 * backward) * duration
    # From where the burn before it was left, back to that one's centroid.
    back = jnp.where(backward, jnp.roll(lead - flown, -1), jnp.roll(lead - flown, 1))
    cuts = centroid[0] + share * (centroid[-1] - centroid[0])
    if nodes is not None:
        tied = jnp.where(coast[1::2, None] + 1 == places[None], ignition[None], 0.0).sum(axis=1)
        anchors = jnp.r_[centroid[0], jnp.where(nodes.tied, tied, nodes.time.value), centroid[-1]]
        cuts = jnp.stack([anchors[:-1] + share * jnp.diff(anchors), anchors[1:]], 1).ravel()[:-1]
    direction, swing = burns.dv.value / dv[:, None], None
    if burns.swing is not None:
        direction += (backward - 0.5)[:, None] * burns.swings
        length = jnp.sqrt(1 + 0.25 * dot(burns.swings, burns.swings))[:, None]
        direction, swing = direction / length, burns.swings / (length * duration[:, None])
    return Timing(
        dv=dv,
        mass=mass,
        duration=duration,
        delay=delay,
        centroid=centroid,
        direction=direction,
        entry_mass=stack - backward * flow * duration,
        lead=lead,
        flown=flown,
        until=ignition + backward * duration + (burns.next_pass > 0) * back,
        revolutions=(1.0 - 2 * backward) * burns.next_pass,
        cuts=cuts,
        thrust=thrust,
        mass_flow=flow,
        swing=swing,
    )
