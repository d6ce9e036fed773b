"""The accelerations of all the bodies, their energy, and the rate of their encounters."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.pytree import Printable
from ftjax.core.types import Scalar
from ftjax.core.vectors import dot
from ftjax.nbody.forces import Perturbation
from ftjax.nbody.pairs import Pairs, nearness
from ftjax.nbody.state import Bodies
from ftjax.nbody.system import System


class Attraction(Printable):
    """The gravity and the forces of `system` among `bodies`, flown in the direction `sense`."""

    system: System
    bodies: Bodies
    sense: Scalar
    pairs: Pairs = eqx.field(static=True)

    def pull(self, r: Array, v: Array) -> tuple[Array, Array]:
        """Every body's acceleration, and each pair's 1/d³."""
        a, near = self.pairs.pull(self.system.G * self.bodies.masses, r)
        for force in self.system.forces:
            a += self._perturbation(force, r, self.sense * v)
        return a, near

    def present(self) -> Array:
        """For each pair, whether neither body has been absorbed."""
        return self.pairs.total(self.bodies.alive.astype(jnp.int32)) == 2

    def attraction(self) -> Array:
        """For each pair, G times its mass, and zero if it is not `present`."""
        return jnp.where(self.present(), self.system.G * self.pairs.total(self.bodies.masses), 0.0)

    def encounter_rate(self, r: Array, v: Array) -> Scalar:
        """The fourth power of the rate (1/s) at which the quickest pair falls or flies past.

        It is a sum and not a maximum, so that it is smooth.
        """
        separation = self.pairs.across(r)
        approach = self.pairs.across(v)
        gm = self.attraction()
        square = jnp.where(gm > 0, dot(separation, separation, axis=0), 1.0)
        rate_squared = (gm / jnp.sqrt(square) + dot(approach, approach, axis=0)) / square
        return jnp.where(gm > 0, rate_squared**2, 0.0).sum()

    def _perturbation(self, force: Perturbation, r: Array, v: Array) -> Array:
        names = self.system.names
        masses = self.bodies.masses
        alive = self.bodies.alive
        source = names.index(force.source)
        targets = force.targets(names)
        offsets, speeds = (x[:, targets] - x[:, source : source + 1] for x in (r, v))
        own = jnp.broadcast_to(force.coefficients, targets.shape)
        on_targets = jax.vmap(force.acceleration, (None, 1, 1, 0), 1)
        a = on_targets(self.system.G * masses[source], offsets, speeds, own)
        a = jnp.where((alive[targets] & alive[source])[None], a, 0.0)
        recoil = jnp.zeros((3, 1))
        if force.recoils:
            ratios = masses[targets] / jnp.where(masses[source] > 0, masses[source], jnp.inf)
            recoil = -(a * ratios[None]).sum(axis=1, keepdims=True)
        # A gather puts the columns in place, since a scatter cannot go in one kernel.
        columns = np.full(len(names), len(targets) + 1)
        columns[targets] = np.arange(len(targets))
        columns[source] = len(targets)
        return jnp.concatenate([a, recoil, jnp.zeros((3, 1))], axis=1)[:, columns]


def energy(system: System, masses: Array, r: Array, v: Array) -> Scalar:
    """kg·km²/s² of motion, of Newton's potential and of oblateness, for vectors (3, N)."""
    index = jnp.arange(len(masses))

    def with_binding(k: Array, total: Scalar) -> Scalar:
        offsets = r - lax.dynamic_slice_in_dim(r, k, 1, axis=1)
        square = dot(offsets, offsets, axis=0)
        depths = jnp.where(index > k, masses * square * nearness(square), 0.0)
        return total - system.G * masses[k] * depths.sum()

    total = lax.fori_loop(0, len(masses), with_binding, 0.5 * (masses * dot(v, v, axis=0)).sum())
    for force in system.forces:
        source = system.names.index(force.source)
        targets = force.targets(system.names)
        offsets = r[:, targets] - r[:, source : source + 1]
        # An absorbed body is placed at its owner's centre, where the potential is not finite.
        offsets = jnp.where(offsets.any(axis=0, keepdims=True), offsets, 1.0)
        potentials = jax.vmap(force.potential, (None, 1))(system.G * masses[source], offsets)
        total += (masses[targets] * potentials).sum()
    return total
