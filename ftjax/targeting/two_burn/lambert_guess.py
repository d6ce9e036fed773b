"""A first guess at two finite burns, from the cheapest Lambert arc between two states."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.constants import EARTH_OBLATENESS, MOON_SPHERE, RADIUS
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import NORTH, cross, dot, norm, rotate, unit
from ftjax.flight.schedule import Propagation
from ftjax.forces.world import World
from ftjax.places.path import without_short_period
from ftjax.twobody.brouwer import secular_rates
from ftjax.twobody.cheapest_arc import Centre, TwoImpulses, cheapest_arc
from ftjax.twobody.kepler import kepler
from ftjax.twobody.rocket import burn_duration, centroid_delay, propellant_for

_MAX_REVS = 100
_TURNS = 3  # each arc gives the burns' lengths and J2's drift, for the next


def lambert_guess(world: World, propagation: Propagation, end: State) -> tuple[TwoImpulses, Scalar]:
    """The impulses that stand for the burns, and the seconds that the last one lasts.

    The arc is about the Moon if both ends are near it. About an oblate Earth it joins the ends'
    mean ellipses, in axes that drift as it does.
    """
    ends = jnp.array([[propagation.r, propagation.v], [end.r, end.v]])
    moons = jnp.array([world.moon.state(t) for t in (propagation.t, end.t)])
    lunar = world.structure.moon & (norm((ends - moons)[:, 0]) < MOON_SPHERE).all()
    r, v = ends.swapaxes(0, 1)
    if world.structure.j2:
        r, v = without_short_period(jnp, world.gm_earth, r, v, EARTH_OBLATENESS)
    r, v = jnp.where(lunar, (ends - moons).swapaxes(0, 1), jnp.stack([r, v]))
    floors, ship, mass = propagation.floors, propagation.ship, propagation.mass
    centre = Centre(
        jnp.where(lunar, world.gm_moon, world.gm_earth),
        jnp.where(lunar, RADIUS["moon"] + floors.moon, RADIUS["earth"] + floors.earth),
        jnp.where(lunar, np.int32(Status.HIT_MOON), np.int32(Status.HIT_EARTH)),
    )
    oblateness = jnp.where(lunar, 0.0, EARTH_OBLATENESS * world.structure.j2)

    def drift(r: Vector, v: Vector) -> Array:
        return propagation.duration * _drift_rates(centre.gm, oblateness, r, v)

    def again(_: int, carried: Any) -> Any:
        (lead, lag), (node, ahead), *_ = carried
        at_r, at_v = kepler(centre.gm, r, v, jnp.stack([lead, -lag]))
        pole = unit(cross(r[1], v[1]))
        aim_r, aim_v = (rotate(rotate(x[1], pole, -ahead), NORTH, -node) for x in (at_r, at_v))
        flight = propagation.duration - lead - lag
        arc = cheapest_arc(centre, (at_r[0], at_v[0]), (aim_r, aim_v), flight, _MAX_REVS)
        arc = arc._replace(arrive=rotate(rotate(arc.arrive, NORTH, node), pole, ahead))

        first, second = norm(arc.depart), norm(arc.arrive)
        lighter = mass - propellant_for(first, mass, ship)
        last = burn_duration(second, lighter, ship)
        delays = centroid_delay(first, mass, ship), last - centroid_delay(second, lighter, ship)
        return jnp.nan_to_num(jnp.stack(delays)), drift(at_r[0], at_v[0] + arc.depart), arc, last

    blank = TwoImpulses(jnp.zeros(3), jnp.zeros(3), np.int32(0), np.int32(0))
    start = jnp.zeros(2), 0.5 * (drift(r[0], v[0]) + drift(r[1], v[1])), blank, jnp.zeros(())
    return lax.fori_loop(0, _TURNS, again, start)[2:]


def _drift_rates(gm: Scalar, oblateness: Scalar, r: Vector, v: Vector) -> Array:
    """rad/s at which J2 turns an ellipse: about the Earth's pole, and in its own plane."""
    a = 1 / (2 / norm(r) - dot(v, v) / gm)
    momentum = cross(r, v)
    e = norm(cross(v, momentum) / gm - unit(r))
    motion = jnp.sqrt(gm / a**3)
    mean, node, apsis = secular_rates(oblateness, motion, a, e, unit(momentum)[2])
    return jnp.nan_to_num(jnp.stack([node, apsis + mean - motion]))
