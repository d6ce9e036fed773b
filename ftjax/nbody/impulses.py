"""The instantaneous changes between steps: a kick, and a merger."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.types import Scalar
from ftjax.core.vectors import dot, from_orbit_frame
from ftjax.nbody.dynamics import Attraction, energy
from ftjax.nbody.state import Bodies, Cursor, Mergers
from ftjax.nbody.system import System

_CONTACT = 1e-9  # of the sum of the radii: this near, two surfaces touch
_ROUNDING = 1e-14  # of the distance from the origin


def next_kick(system: System, fired: Array) -> tuple[Array, Scalar]:
    """The index and the time of the first kick still to come. The time is infinite if none is."""
    times = jnp.where(fired, jnp.inf, jnp.stack([kick.t for kick in system.kicks]))
    first = jnp.argmin(times)
    return first, times[first]


def kicked(system: System, cursor: Cursor) -> Cursor:
    """`cursor` after its next kick, which is lost if its body has been absorbed."""
    kicks = system.kicks
    r, v = cursor.motion.r, cursor.motion.v
    bodies = cursor.bodies
    which, _ = next_kick(system, cursor.fired)
    body = jnp.array([system.names.index(kick.body) for kick in kicks])[which]
    about = jnp.array([system.names.index(kick.about or kick.body) for kick in kicks])[which]
    dv = jnp.stack([kick.dv for kick in kicks])[which]
    centre = bodies.owner[about]
    turned = from_orbit_frame(dv, r[:, body] - r[:, centre], v[:, body] - v[:, centre], axis=0)
    dv = jnp.where(about == body, dv, turned)
    chosen = (np.arange(len(system)) == body) & bodies.alive
    return cursor._replace(
        motion=cursor.motion._replace(v=v + dv[:, None] * chosen[None]),
        fired=cursor.fired | (np.arange(len(kicks)) == which),
        kick_due=jnp.bool_(False),
    )


def contact_range(field: Attraction, r: Array) -> tuple[Array, Array]:
    """The distance at which each pair touches, and the slack in it. Zero if it cannot collide."""
    reach = jnp.where(field.attraction() > 0, field.pairs.total(field.bodies.radii), 0.0)
    slack = _CONTACT * reach + _ROUNDING * field.pairs.total(jnp.sqrt(dot(r, r, axis=0)))
    return reach, jnp.minimum(slack, 0.5 * reach)


def touching(field: Attraction, r: Array) -> Array:
    """Whether each pair is in contact."""
    separation = field.pairs.across(r)
    return jnp.less(dot(separation, separation, axis=0), sum(contact_range(field, r)) ** 2)


def merged(field: Attraction, cursor: Cursor) -> Cursor:
    """`cursor` once the heavier of a touching pair has absorbed the other.

    Mass, volume, momentum and the centre of mass are kept.
    """
    r, v = cursor.motion.r, cursor.motion.v
    masses, radii, owner = cursor.bodies
    pair = jnp.argmax(touching(field, r))
    first, second = (jnp.asarray(end)[pair] for end in field.pairs.ends)
    survivor = jnp.where(masses[first] >= masses[second], first, second)
    absorbed = first + second - survivor
    is_survivor = np.arange(len(masses)) == survivor
    is_absorbed = np.arange(len(masses)) == absorbed
    mass = masses[survivor] + masses[absorbed]
    share = masses[absorbed] / mass

    def joined(values: Array, value: Scalar) -> Array:
        return jnp.where(is_survivor, value, jnp.where(is_absorbed, 0.0, values))

    def averaged(x: Array) -> Array:
        return x + (share * (x[:, absorbed] - x[:, survivor]))[:, None] * is_survivor[None]

    radius = jnp.cbrt(radii[survivor] ** 3 + radii[absorbed] ** 3)
    owner = jnp.where(owner == absorbed, survivor, owner)
    bodies = Bodies(joined(masses, mass), joined(radii, radius), owner)
    motion = cursor.motion._replace(r=averaged(r), v=averaged(v))

    impact = v[:, absorbed] - v[:, survivor]
    heat = 0.5 * masses[survivor] * share * dot(impact, impact, axis=0)
    before = energy(field.system, masses, r, v)
    lost_energy = before - energy(field.system, bodies.masses, motion.r, motion.v)
    record = Mergers(survivor, *jnp.stack([cursor.u, heat, lost_energy]))
    mergers = jax.tree.map(
        lambda new, old: jnp.where(is_absorbed, new, old), record, cursor.mergers
    )
    return cursor._replace(motion=motion, bodies=bodies, mergers=mergers)
