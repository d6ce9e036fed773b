"""The one closed-form path that every station follows, so that no station compiles anew."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.inputs import arrays_for
from ftjax.core.types import Flag, Scalar, Vector
from ftjax.ephemeris.table import EphemerisTable
from ftjax.runtime.idioms import cos_and_sin, once
from ftjax.twobody.brouwer import secular_rates, short_period

ELEMENTS = "a", "e", "i", "raan", "argp", "nu"

_HALLEY_STEPS = 7  # from Danby's starter, enough up to e = 0.9999
_MEAN_TURNS = 6


class Path(NamedTuple):
    """An ellipse about the point that is `moon_share` of the way from the Earth to the Moon.

    A share of 0 is an Earth orbit and 1 a lunar one. L1 is a share between, with `a` zero. The
    mean anomaly, the node and the periapsis each turn at their own rate from `epoch`. With an
    `oblateness` (J2·R², km²) these are mean elements, and the state has J2's short-period terms.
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
    oblateness: Scalar = 0.0

    def local_state(
        self, t: Scalar, phase_offset: Scalar = 0.0, xp: Any = jnp
    ) -> tuple[Vector, Vector]:
        """km and km/s from the path's centre. `phase_offset` puts it that many seconds ahead.

        With NumPy as `xp`, `t` may be an array, and nothing is compiled.
        """
        elapsed, a, e = t - self.epoch, self.a, self.e
        mean = self.mean_anomaly + self.mean_rate * (elapsed + phase_offset)
        mean -= 2 * np.pi * xp.rint(mean / (2 * np.pi))
        true = _true_anomaly(xp, mean, e)
        argp = self.argp + self.argp_rate * elapsed
        terms = short_period(xp, self.oblateness, a, e, self.i, argp, true, mean)

        square = 1 - e**2
        speed = self.mean_rate / self._speedup(xp) * a / xp.sqrt(square)
        cos_true, sin_true = cos_and_sin(xp, true)
        reach = 1 / (1 + e * cos_true) + terms.radius
        radius = a * square * reach
        climb = speed * (e * sin_true + terms.climb)
        # The short-period terms hold the ellipse's own turning. With none, it is added.
        turning = self.oblateness == 0
        sweep = speed * (1 + terms.momentum) / reach + turning * self.argp_rate * radius
        spin = turning * self.node_rate

        latitude, inclination = argp + true + terms.latitude, self.i + terms.inclination
        node = self.raan + self.node_rate * elapsed + terms.node
        cos_u, sin_u = cos_and_sin(xp, latitude)
        cos_i, sin_i = cos_and_sin(xp, inclination)
        cos_node, sin_node = cos_and_sin(xp, node)

        def in_space(outward: Scalar, ahead: Scalar) -> tuple[Scalar, Scalar, Scalar]:
            x, y = cos_u * outward - sin_u * ahead, sin_u * outward + cos_u * ahead
            level = cos_i * y
            return cos_node * x - sin_node * level, sin_node * x + cos_node * level, sin_i * y

        x, y, z = in_space(radius, 0.0)
        vx, vy, vz = in_space(climb, sweep)
        return _vector(xp, x, y, z), _vector(xp, vx - spin * y, vy + spin * x, vz)

    def mean_state(self, t: Scalar) -> tuple[Vector, Vector]:
        """km and km/s from its centre, on the Kepler ellipse of its mean elements at `t`."""
        if not self.oblateness:
            return self.local_state(t, xp=np)
        elapsed = t - self.epoch
        speedup = self._speedup(np)
        ellipse = self._replace(
            raan=self.raan + self.node_rate * elapsed,
            argp=self.argp + self.argp_rate * elapsed,
            mean_anomaly=self.mean_anomaly + self.mean_rate * elapsed,
            epoch=t,
            mean_rate=self.mean_rate / speedup,
            node_rate=0.0,
            argp_rate=0.0,
            oblateness=0.0,
        )
        return ellipse.local_state(t, xp=np)

    def _speedup(self, xp: Any) -> Scalar:
        """The rate of its mean anomaly, over Kepler's."""
        return secular_rates(self.oblateness, 1.0, self.a, self.e, xp.cos(self.i))[0]

    @property
    def lowest(self) -> Scalar:
        """km from its centre that it never comes within."""
        a, e = self.a, self.e
        # The short-period terms bring it lowest where it is furthest from the equator.
        terms = short_period(arrays_for(self), self.oblateness, a, e, self.i, np.pi / 2, 0.0, 0.0)
        return a * (1 - e) + a * (1 - e**2) * terms.radius

    def state(
        self, moon: EphemerisTable, t: Scalar, phase_offset: Scalar = 0.0
    ) -> tuple[Vector, Vector]:
        """km and km/s from the Earth."""
        # An Earth orbit goes on past the ephemeris's span, where the Moon is NaN.
        r, v = (
            local + self.moon_share * jnp.where((self.moon_share == 0) & jnp.isnan(far), 0.0, far)
            for local, far in zip(self.local_state(t, phase_offset), moon.state(t), strict=True)
        )
        return r, v


class J2Terms(NamedTuple):
    """J2·R² (km²) in an ellipse's `secular` rates, and in its `short_period` terms."""

    secular: Scalar = 0.0
    short_period: Scalar = 0.0


def ellipse_path(
    xp: Any, gm: Scalar, elements: Any, epoch: Scalar, axes: Any, j2: J2Terms, lunar: Flag
) -> Path:
    """The path of a, e, i, raan, argp and nu, which are in J2000 or else in these `axes`."""
    a, e, i, raan, argp, nu = elements
    if axes is not None:
        i, raan, argp = _in_j2000(xp, axes, i, raan, argp)
    anomaly = xp.arctan2(xp.sqrt(1 - e**2) * xp.sin(nu), e + xp.cos(nu))
    rates = secular_rates(j2.secular, (gm / a**3) ** 0.5, a, e, xp.cos(i))
    mean = anomaly - e * xp.sin(anomaly)
    return Path(a, e, i, raan, argp, mean, epoch, *rates, np.float64(1) * lunar, j2.short_period)


def elements_through(
    xp: Any, gm: Scalar, r: Vector, v: Vector, oblateness: Scalar
) -> tuple[Scalar, ...]:
    """The mean a, e, i, raan, argp and nu of the path through states from a body's centre.

    With no `oblateness` they are the osculating ones. An open orbit has NaN.
    """
    turns = _MEAN_TURNS if oblateness else 0
    return _osculating(xp, gm, *_on_the_mean_ellipse(xp, gm, r, v, oblateness, turns))


@np.errstate(all="ignore")
def without_short_period(
    xp: Any, gm: Scalar, r: Vector, v: Vector, oblateness: Scalar
) -> tuple[Vector, Vector]:
    """States on the mean ellipses through these, to some metres, where they have one."""
    mean_r, mean_v = _on_the_mean_ellipse(xp, gm, r, v, oblateness, 1)
    # The theory fails for a path that is open, or that dives deep.
    moved, radius = (xp.linalg.norm(vector, axis=-1, keepdims=True) for vector in (mean_r - r, r))
    sound = moved < 10 * oblateness / radius
    return xp.where(sound, mean_r, r), xp.where(sound, mean_v, v)


def _on_the_mean_ellipse(
    xp: Any, gm: Scalar, r: Vector, v: Vector, oblateness: Scalar, turns: int
) -> tuple[Vector, Vector]:
    kepler_r = r
    kepler_v = v
    j2 = J2Terms(oblateness, oblateness)
    # Each turn takes the short-period terms off again, and gains over two digits.
    for _ in range(turns):
        elements = _osculating(xp, gm, kepler_r, kepler_v)
        found = ellipse_path(xp, gm, elements, 0.0, None, j2, False).local_state(0.0, xp=xp)
        kepler_r, kepler_v = kepler_r + (r - found[0]), kepler_v + (v - found[1])
    return kepler_r, kepler_v


def _osculating(xp: Any, gm: Scalar, r: Vector, v: Vector) -> tuple[Scalar, ...]:
    h = xp.cross(r, v)
    radius = xp.linalg.norm(r, axis=-1)
    momentum = xp.linalg.norm(h, axis=-1)
    i = xp.arctan2(xp.hypot(h[..., 0], h[..., 1]), h[..., 2])
    raan = xp.arctan2(h[..., 0], 0.0 - h[..., 1])  # zero on the equator, where -0.0 would give π
    along_node = r[..., 0] * xp.cos(raan) + r[..., 1] * xp.sin(raan)
    across = r[..., 1] * xp.cos(raan) - r[..., 0] * xp.sin(raan)
    latitude = xp.arctan2(across * xp.cos(i) + r[..., 2] * xp.sin(i), along_node)
    e_cos = momentum**2 / (gm * radius) - 1
    e_sin = (r * v).sum(-1) * momentum / (gm * radius)
    a = 1 / (2 / radius - (v * v).sum(-1) / gm)
    nu = xp.arctan2(e_sin, e_cos)
    return xp.where(a > 0, a, np.nan)[()], xp.hypot(e_cos, e_sin), i, raan, latitude - nu, nu


def _in_j2000(xp: Any, axes: Any, i: Scalar, raan: Scalar, argp: Scalar) -> tuple[Scalar, ...]:
    cos_i = xp.cos(i)
    sin_i = xp.sin(i)
    cos = xp.cos(raan)
    sin = xp.sin(raan)
    own = (cos, sin, 0.0), (-cos_i * sin, cos_i * cos, sin_i), (sin_i * sin, -sin_i * cos, cos_i)
    node, apex, pole = (
        [sum(vector[k] * axes[..., k, j] for k in range(3)) for j in range(3)] for vector in own
    )
    tilt = xp.arctan2(xp.hypot(pole[0], pole[1]), pole[2])
    return tilt, xp.arctan2(pole[0], -pole[1]), argp + xp.arctan2(node[2], apex[2])


def _vector(xp: Any, *components: Scalar) -> Vector:
    """With the components last. On a few numbers, `stack` would take longer than all the rest."""
    vector = xp.array(components if xp is np else list(map(once, components)))
    return vector.transpose(*range(1, vector.ndim), 0)


def _true_anomaly(xp: Any, mean: Scalar, e: Scalar) -> Scalar:
    """In the same revolution as the `mean` one, which is within half a turn."""
    eccentric = _traced_anomaly(mean, e) if xp is jnp else _anomaly(np, _python_loop, mean, e)
    cos, sin = cos_and_sin(xp, eccentric)
    lead = e * sin / (1 + xp.sqrt(1 - e**2) - e * cos)
    return eccentric + 2 * xp.arctan(lead)


def _anomaly(xp: Any, loop: Callable[..., Scalar], mean: Scalar, e: Scalar) -> Scalar:
    """The eccentric anomaly, for a `mean` one within half a turn."""

    def halley(_: int, anomaly: Scalar) -> Scalar:
        bend = e * xp.sin(anomaly)
        error = anomaly - bend - mean
        slope = 1 - e * xp.cos(anomaly)
        return anomaly - error * slope / (slope**2 - 0.5 * error * bend)

    return loop(0, xp.any(e != 0) * _HALLEY_STEPS, halley, mean + 0.85 * e * xp.sign(mean))


def _python_loop(start: int, stop: int, body: Callable[..., Scalar], value: Scalar) -> Scalar:
    return functools.reduce(lambda value, k: body(k, value), range(start, stop), value)


@jax.custom_jvp
def _traced_anomaly(mean: Scalar, e: Scalar) -> Scalar:
    return _anomaly(jnp, lax.fori_loop, mean, e)


@_traced_anomaly.defjvp
def _traced_anomaly_jvp(primals: tuple, tangents: tuple) -> tuple[Scalar, Scalar]:
    anomaly = _traced_anomaly(*primals)
    slope = 1 - primals[1] * jnp.cos(anomaly)
    return anomaly, (tangents[0] + jnp.sin(anomaly) * tangents[1]) / slope
