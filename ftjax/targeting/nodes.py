"""States on the way that the solver chooses, and from which the flight is flown both ways."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import dot, norm, rtn_axes, unit
from ftjax.ephemeris.table import EphemerisTable
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.twobody.spherical import spherical_state

_TURN, _GROWTH, _QUICKENING = 0.5, 0.5, 0.05  # radians, and shares of the radius and of the speed


class Nodes(NamedTuple):
    """A row for each: `spherical_state`'s `coordinates` and `axes`, about the Moon if `lunar`.

    A node is at its `time` from the epoch, or if it is `tied`, at the ignition of the next burn.
    So a flyby keeps its shape as its date moves, and its burn stays at the same point of it.
    """

    coordinates: Unknown
    axes: Rows
    time: Unknown
    lunar: Rows
    tied: Rows

    @classmethod
    def at(cls, time: Unknown, r: Rows, v: Rows, lunar: Rows, tied: Rows) -> "Nodes":
        """Nodes that start from these states. One whose time is free keeps its angle of climb,
        since it could otherwise slide along its own path."""
        climb = np.arcsin(dot(unit(r), unit(v)))
        zero = np.zeros(r.shape[:-1])
        values = np.stack([zero, zero, zero, climb, norm(r), norm(v)], -1)
        turns = [zero + _TURN] * 3 + [_TURN * (time.scale == 0)]
        scales = np.stack([*turns, _GROWTH * norm(r), _QUICKENING * norm(v)], -1)
        return cls(Unknown(values, scales), rtn_axes(r, v), time, lunar, tied)

    def local_state(self, xp: Any, k: int) -> tuple[Vector, Vector]:
        """km and km/s of node `k` from its own body."""
        return spherical_state(xp, self.axes[k], self.coordinates.value[k])

    def state(self, k: int, moon: EphemerisTable, epoch: Scalar, at: Scalar) -> tuple[Scalar, ...]:
        """The time `at` which node `k` is, and its km and km/s from the Earth."""
        parts = zip(self.local_state(jnp, k), moon.state(epoch, at), strict=True)
        return at, *(own + jnp.where(self.lunar[k], centre, 0.0) for own, centre in parts)
