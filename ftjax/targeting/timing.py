"""When each burn starts and stops, and with what mass: by the rocket equation alone."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Rows, Scalar
from ftjax.core.vectors import dot
from ftjax.targeting.nodes import Nodes
from ftjax.targeting.problem import Burns, Departure
from ftjax.twobody.rocket import burn_duration, centroid_delay

_LEAST_DV = 1e-10  # km/s: keeps a burn's direction differentiable as it vanishes


class Timing(NamedTuple):
    """The burns, a row each, as `Shot` has them; and as the arcs that fly them do.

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


def time_burns(
    epoch: Scalar, burns: Burns, departure: Departure, coast: Rows, share: Rows, nodes: Nodes | None
) -> Timing:
    """The timing of `burns`, in a flight that is cut as `Cuts` has it."""
    ship, vectors, places = departure.ship, burns.dv.value, np.arange(len(burns.lunar))
    dv = jnp.sqrt(dot(vectors, vectors) + _LEAST_DV**2)
    spent = dv / ship.exhaust_speed
    before = jnp.where(places[:, None] > places, spent[None], 0.0).sum(axis=1)
    mass = jnp.maximum(departure.mass, departure.reserve * jnp.exp(spent.sum())) * jnp.exp(-before)
    duration, delay = burn_duration(dv, mass, ship), centroid_delay(dv, mass, ship)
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
        direction=vectors / dv[:, None],
        entry_mass=mass - backward * ship.mass_flow * duration,
        lead=lead,
        flown=flown,
        until=ignition + backward * duration + (burns.next_pass > 0) * back,
        revolutions=(1.0 - 2 * backward) * burns.next_pass,
        cuts=cuts,
        thrust=1e-3 * ship.thrust,
        mass_flow=ship.mass_flow,
    )
