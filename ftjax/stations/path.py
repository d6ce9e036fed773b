"""The one closed-form path that every station follows, so that no station compiles anew."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from ftjax.core.constants import EARTH_J2, EARTH_RADIUS
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.core.vectors import cross
from ftjax.ephemeris.table import Table

_HALLEY_STEPS = 7  # from Danby's starter, enough up to e = 0.9999


class Path(NamedTuple):
    """An ellipse about the point that is `moon_share` of the way from the Earth to the Moon.

    A share of 0 is an Earth orbit and 1 a lunar one. L1 is a share between, with `a` zero. The
    mean anomaly, the node and the periapsis each turn at their own rate from `epoch`.
    """

    a: Scalar
    e: Scalar
    i: Scalar
    raan: Scalar
    argp: Scalar
    mean_anomaly: Scalar
    epoch: Scalar
    mean_rate: Scalar
    node_rate: Scalar
    argp_rate: Scalar
    moon_share: Scalar

    def local_state(self, t: Scalar, slip: Scalar = 0.0) -> tuple[Vector, Vector]:
        """km and km/s from the path's centre. `slip` puts it that many seconds on in its orbit."""
        elapsed = t - self.epoch
        node = self.raan + self.node_rate * elapsed
        argp = self.argp + self.argp_rate * elapsed
        anomaly = _eccentric_anomaly(self.mean_anomaly + self.mean_rate * (elapsed + slip), self.e)
        angles = jnp.stack([node, self.i, argp, anomaly])
        cos, sin = jnp.cos(angles), jnp.sin(angles)

        towards_node = jnp.stack([cos[0], sin[0], 0.0])
        apex = jnp.stack([-sin[0] * cos[1], cos[0] * cos[1], sin[1]])
        major, minor = cos[2] * towards_node + sin[2] * apex, cos[2] * apex - sin[2] * towards_node
        minor *= jnp.sqrt(1 - self.e**2)
        r = self.a * ((cos[3] - self.e) * major + sin[3] * minor)
        v = self.a * self.mean_rate / (1 - self.e * cos[3]) * (cos[3] * minor - sin[3] * major)
        spin = self.argp_rate * cross(towards_node, apex) + jnp.stack([0.0, 0.0, self.node_rate])
        return r, v + cross(spin, r)

    def state(self, moon: Table, t: Scalar, slip: Scalar = 0.0) -> tuple[Vector, Vector]:
        """km and km/s from the Earth."""
        r, v = (
            local + jnp.where(self.moon_share == 0, 0.0, self.moon_share * lunar)
            for local, lunar in zip(self.local_state(t, slip), moon.state(t), strict=True)
        )
        return r, v


def drift_rates(
    motion: Scalar, a: Scalar, e: Scalar, cos_i: Scalar, drifts: Flag
) -> tuple[Scalar, Scalar, Scalar]:
    """rad/s of the mean anomaly, the node and the periapsis: J2's secular rates if `drifts`."""
    k = drifts * 0.75 * motion * EARTH_J2 * (EARTH_RADIUS / (a * (1 - e**2))) ** 2
    mean_rate = motion + k * (1 - e**2) ** 0.5 * (3 * cos_i**2 - 1)
    return mean_rate, -2 * k * cos_i, k * (5 * cos_i**2 - 1)


@jax.custom_jvp
def _eccentric_anomaly(mean: Scalar, e: Scalar) -> Scalar:
    mean -= 2 * jnp.pi * jnp.round(mean / (2 * jnp.pi))

    def halley(_: int, anomaly: Scalar) -> Scalar:
        bend = e * jnp.sin(anomaly)
        error, slope = anomaly - bend - mean, 1 - e * jnp.cos(anomaly)
        return anomaly - error * slope / (slope**2 - 0.5 * error * bend)

    steps = jnp.where(e == 0, 0, _HALLEY_STEPS)
    return lax.fori_loop(0, steps, halley, mean + 0.85 * e * jnp.sign(mean))


@_eccentric_anomaly.defjvp
def _eccentric_anomaly_jvp(primals: tuple, tangents: tuple) -> tuple[Scalar, Scalar]:
    anomaly = _eccentric_anomaly(*primals)
    return anomaly, (tangents[0] + jnp.sin(anomaly) * tangents[1]) / (
        1 - primals[1] * jnp.cos(anomaly)
    )
