"""When each burn starts and stops, and with what mass: by the rocket equation alone."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Rows, Scalar
from ftjax.core.vectors import dot
from ftjax.targeting.problem import Departure, LegProblem, Problem
from ftjax.twobody.rocket import burn_duration, centroid_delay

_LEAST_DV = 1e-10  # km/s: keeps a burn's direction differentiable as it vanishes


class Timing(NamedTuple):
    """The burns, a row each, as `Trajectory` has them; and as the arcs that fly them do.

    A burn is entered with `entry_mass`, `lead` seconds before its centroid, and is flown for
    `flown` seconds: both are negative if that is backward. The coast before it lasts `until` a
    time, or for a next pass, that much longer than its `revolutions`. `cuts` are times too.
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
    thrust: Scalar  # kN
    mass_flow: Scalar


def time_legs(problem: Problem) -> list[Timing]:
    """The timing of each leg's burns. Each leaves with the mass that the last arrives with."""
    departure = problem.departure
    sizes = [jnp.sqrt(dot(*[leg.burns.dv.value] * 2) + _LEAST_DV**2) for leg in problem.legs]
    spent = [dv.sum() / departure.ship.exhaust_speed for dv in sizes]
    mass = jnp.maximum(departure.mass, departure.reserve * jnp.exp(sum(spent)))
    timings = []
    for leg, dv, exponent in zip(problem.legs, sizes, spent, strict=True):
        timings.append(_time_burns(problem.epoch, leg, departure._replace(mass=mass), dv))
        mass = mass * jnp.exp(-exponent)
        departure = departure._replace(pinned=False)
    return timings


def _time_burns(epoch: Scalar, leg: LegProblem, departure: Departure, dv: Rows) -> Timing:
    ship, burns = departure.ship, leg.burns
    coast, share, nodes = leg.cuts.coast, leg.cuts.share, leg.cuts.nodes
    places = np.arange(len(burns.lunar))
    before = jnp.where(places[:, None] > places[None], dv[None], 0.0).sum(axis=1)
    mass = departure.mass * jnp.exp(-before / ship.exhaust_speed)
    duration = burn_duration(dv, mass, ship)
    delay = centroid_delay(dv, mass, ship)
    pinned = departure.pinned & (places == 0)
    ignition = jnp.where(pinned, departure.t - epoch, burns.times.value - delay)
    centroid = ignition + delay

    backward = (coast[None] < places[:, None]).sum(axis=1) % 2
    lead, flown = delay - backward * duration, (1 - 2 * backward) * duration
    # From where the burn before it was left, back to that one's centroid.
    back = jnp.where(backward, jnp.roll(lead - flown, -1), jnp.roll(lead - flown, 1))
    cuts = centroid[0] + share * (centroid[-1] - centroid[0])
    if nodes is not None:
        tied = jnp.where(coast[1::2, None] + 1 == places, ignition, 0.0).sum(axis=1)
        anchors = jnp.r_[centroid[0], jnp.where(nodes.tied, tied, nodes.time.value), centroid[-1]]
        cuts = jnp.stack([anchors[:-1] + share * jnp.diff(anchors), anchors[1:]], 1).ravel()[:-1]
    return Timing(
        dv=dv,
        mass=mass,
        duration=duration,
        delay=delay,
        centroid=centroid,
        direction=burns.dv.value / dv[:, None],
        entry_mass=mass - backward * ship.mass_flow * duration,
        lead=lead,
        flown=flown,
        until=ignition + backward * duration + (burns.next_pass > 0) * back,
        revolutions=(1.0 - 2 * backward) * burns.next_pass,
        cuts=cuts,
        thrust=1e-3 * ship.thrust,
        mass_flow=ship.mass_flow,
    )
