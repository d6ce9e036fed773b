"""A place as the solver sees it: the boundary condition that a leg starts from, or ends on."""

import abc
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.pytree import Pytree
from ftjax.core.records import Limits
from ftjax.core.types import Flag, Rows, Scalar, Vector
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import Floors
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.path import Path


class Visit(NamedTuple):
    """The ship `arrives` at an end, or else leaves it, `at` so many seconds from the `epoch`.

    Its leg has these `floors` and `limits`.
    """

    arrives: bool
    epoch: Scalar
    at: Scalar
    floors: Floors
    limits: Limits


class Boundary(Pytree):
    """A boundary condition. Any of its fields may be an `Unknown`, which the solver then chooses.

    If it `coasts`, the ship's state is where a coast from `state` leads.
    """

    coasts: ClassVar[bool] = False

    @property
    def craft(self) -> "Boundary":
        """That of the craft which a hold point stands beside. Any other is its own."""
        return self

    def slack(self, visit: Visit) -> Rows:
        """The bounds on its unknowns and on the `visit`, scaled. None may be negative."""
        return jnp.zeros(0)

    @abc.abstractmethod
    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        """A time, and km and km/s from the Earth then, for a ship that leaves or docks `at` a time.

        Times are seconds from the `epoch`. `centroid` is that of the burn at this end.
        """


class OnPath(Boundary):
    """A station on its `path`.

    If its phase is `relaxed`, it is at its burn where it really is at the time `clock`. The
    solver can then slide the burn across revolutions.
    """

    path: Path
    relaxed: Flag
    clock: Unknown

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        offset = jnp.where(self.relaxed, self.clock.value - centroid, 0.0)
        return at, *self.path.state(moon, epoch + at, offset)


class Coasting(Boundary):
    """A craft that is at `r` and `v` at `t`."""

    coasts: ClassVar[bool] = True

    t: Scalar
    r: Vector
    v: Vector

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        return self.t - epoch, self.r, self.v


def on_path(path: Path) -> OnPath:
    """A station that is met where it really is."""
    return OnPath(path, np.False_, Unknown(np.float64(0.0), np.float64(0.0)))
