"""Short flights off a leg, by which a term learns a state between the burns.

A term never integrates for itself. Its probes are first collected, then flown by the one compiled
arc, and the terms are evaluated again with their ends. So no term compiles an integrator.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Rows
from ftjax.ephemeris.table import EphemerisTable
from ftjax.flight.arc import Arc, ArcEnd, Steering
from ftjax.targeting.links import Links, filled_arc
from ftjax.targeting.problem import Problem
from ftjax.targeting.terms import Evaluation
from ftjax.targeting.timing import time_legs


class Probes(NamedTuple):
    """Rows that each fly a `burn`, whose fields have a vector's components first, and then `coast`
    for so many seconds. Either may be of no length, or run backward."""

    burn: Arc
    coast: Rows


Flier: TypeAlias = Callable[[Probes], tuple[Rows, Rows]]  # gives rows of km and of km/s


class Collector:
    """A `Flier` that only notes what is `asked` of it."""

    def __init__(self) -> None:
        self.asked = list[Probes]()

    def __call__(self, probes: Probes) -> tuple[Rows, Rows]:
        self.asked.append(probes)
        return probes.burn.r.T, probes.burn.v.T

    @property
    def count(self) -> int:
        """Of all the probes."""
        return sum(probes.coast.size for probes in self.asked)


class Replier:
    """A `Flier` that hands out the `ends` of the probes, in the order that they were collected."""

    def __init__(self, ends: ArcEnd) -> None:
        self._ends = ends
        self._given = 0

    def __call__(self, probes: Probes) -> tuple[Rows, Rows]:
        own = slice(self._given, self._given + probes.coast.size)
        self._given = own.stop
        return self._ends.r[:, own].T, self._ends.v[:, own].T


def coasts(start: Rows, r: Rows, v: Rows, mass: Rows, seconds: Rows) -> Probes:
    """Those of craft that coast from these states, at times from the problem's epoch."""
    idle = Arc._make([0.0] * len(Arc._fields))
    return Probes(idle._replace(start=start, r=r.T, v=v.T, mass=mass), seconds)


def ship_at(leg: Evaluation, moon: EphemerisTable, t: Rows) -> tuple[Rows, Rows, Rows]:
    """km and km/s from the Earth, and kg, at a vector of times from the epoch.

    Each is flown from the nearest burn, which is entered as the solver entered it.
    """
    assert leg.fly is not None
    trajectory, burns = leg.trajectory, leg.definition.burns
    timing = time_legs(leg.problem)[leg.index]
    first, last = trajectory.ignition, trajectory.ignition + trajectory.duration
    outside = jnp.maximum(first[None] - t[:, None], t[:, None] - last[None])
    nearest = outside.argmin(axis=1)

    def of(field: Rows) -> Rows:
        return jnp.take(jnp.asarray(field), nearest, 0, mode="clip")

    entry = of(jnp.where(timing.flown < 0, last, first))
    # `where`, not `clip`, which halves a derivative at a tie, as at an ignition.
    lit = jnp.where(t < of(first), of(first), jnp.where(t > of(last), of(last), t))
    lunar = of(burns.lunar)
    centre = (jnp.where(lunar, vector, 0.0).T for vector in moon.state(trajectory.epoch, entry))
    r, v = map(jnp.add, (of(trajectory.r), of(trajectory.v)), centre)
    probes = coasts(entry, r, v, of(timing.entry_mass), t - lit)
    steering = of(burns.steering)
    aimed = steering == Steering.AIMED.value
    burn = probes.burn._replace(
        duration=lit - entry,
        direction=jnp.where(aimed[None], of(trajectory.direction).T, of(timing.direction).T),
        swing=0.0 if timing.swing is None else of(timing.swing).T,
        thrust=of(timing.thrust),
        mass_flow=of(timing.mass_flow),
        steering=steering * ~aimed,
        lunar=lunar,
    )
    mass = burn.mass - burn.mass_flow * burn.duration
    own = jnp.where(mass > of(timing.mass), of(timing.mass), mass)  # without any booster
    r, v = leg.fly(probes._replace(burn=burn))
    return r, v, own


def as_links(problem: Problem, gms: Rows, asked: list[Probes]) -> tuple[Rows, Links]:
    """The first time and state of each probe that is `asked`, and its link, as `links_of` has."""

    def filled(probes: Probes) -> Probes:
        return probes._replace(burn=filled_arc(probes.burn, probes.coast.shape))

    burn, seconds = jax.tree.map(lambda *parts: jnp.concatenate(parts, -1), *map(filled, asked))
    start = jnp.concatenate([burn.start[None], burn.r, burn.v])
    burn = burn._replace(
        epoch=problem.epoch,
        gms=gms[:, None],
        rtol=problem.rtol,
        max_steps=problem.max_steps,
    )
    coast = burn._replace(
        duration=seconds,
        mass=burn.mass - burn.mass_flow * burn.duration,
        **dict.fromkeys(("thrust", "mass_flow", "steering", "lunar", "swing"), 0.0),
    )
    burn, coast = (filled_arc(arc, seconds.shape) for arc in (burn, coast))
    flown = np.ones(seconds.shape, bool)
    return start, jax.tree.map(lambda field: field[..., None, :], Links(flown, burn, coast, ~flown))
