"""A request's constraints as a spiral's equations see them: smooth, and close enough to steer by.

Vectors have their components first, and then lanes.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.constants import EARTH_RADIUS, EARTH_SPIN, SUN_RADIUS
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import cross, dot
from ftjax.frames.axes import map_axes
from ftjax.plans.records import Goal
from ftjax.targeting.path import Moment, PathConstraint

_HOURS = np.exp(2j * np.pi * np.arange(16) / 16)[:, None, None]  # of a day, for its mean
_BLUR = 0.12  # of a cone's half angle. A sharper edge is truer, and harder on Newton's method.


class Cones(NamedTuple):
    """An `InView` of the Earth: a row for each site's J2000 `up` at the epoch, and its `mask`."""

    up: Rows
    mask: Rows
    margin: Scalar

    def seen(self, seconds: Scalar, r: Vector, v: Vector, resolving: Scalar) -> Scalar:
        """From 0 out of view to 1 in it: as a day's mean, or if `resolving` is 1, at that hour.

        The hour has no gradient. With one, the optimum would lock onto the Earth's turning, in
        any of a great many ways.
        """
        distance = jnp.sqrt(dot(r, r, axis=0))
        x, y, z = r / distance
        sweep = cross(r, v, axis=0) / distance**2 - EARTH_SPIN * np.eye(3)[:, 2:]
        sine = jnp.minimum(EARTH_RADIUS * jnp.cos(self.mask) / distance, 1 - 1e-6)
        edge = jnp.arccos(sine) - self.mask
        width = _BLUR * edge + 1e-3
        edge = 2 * jnp.sin(0.5 * (edge - self.margin * jnp.sqrt(dot(sweep, sweep, axis=0) + 1e-12)))

        def at(x: Scalar, y: Scalar) -> Scalar:
            cosine = self.up[:, :1] * x + self.up[:, 1:2] * y + self.up[:, 2:] * z
            outside = 0.5 + 0.5 * jnp.tanh((jnp.sqrt(2 + 1e-6 - 2 * cosine) - edge) / width)
            return 1 - outside.prod(axis=-2)

        level = jnp.sqrt(x * x + y * y + 1e-12)
        mean = at(level * _HOURS.real, level * _HOURS.imag).mean(axis=0)
        cos, sin = jnp.cos(EARTH_SPIN * seconds), jnp.sin(EARTH_SPIN * seconds)
        return mean + resolving * lax.stop_gradient(at(cos * x + sin * y, cos * y - sin * x) - mean)


class Restraints(NamedTuple):
    """The `views` that gate the engine, the user's `paths`, and the seconds of any `eclipse`."""

    views: tuple[Cones, ...] = ()
    paths: tuple[PathConstraint, ...] = ()
    eclipse: Scalar | None = None

    @classmethod
    def of(cls, goal: Goal, epoch: float) -> "Restraints":
        """Those of a `goal`. A view from the Moon is left to the tables."""
        views = [
            Cones(own.up @ map_axes("earth", epoch), own.mask[:, None], np.float64(view.margin))
            for view in goal.views
            if (own := view.network).lunar is None
        ]
        paths = [own for own in goal.constraints if isinstance(own, PathConstraint)]
        eclipse = np.float64(goal.max_eclipse) if goal.max_eclipse < np.inf else None
        return cls(tuple(views), tuple(jax.tree.map(np.asarray, paths)), eclipse)

    @property
    def any(self) -> bool:
        return bool(self.views or self.paths) or self.eclipse is not None

    def margins(self, moment: Moment) -> list[Scalar]:
        """km of each of the paths, at a `moment` in each lane."""
        return [jax.vmap(own.margin, -1)(moment) for own in self.paths]


def eclipse_margin(
    longest: Scalar, radius: Scalar, gm: Scalar, r: Vector, v: Vector, sun: Vector
) -> Scalar:
    """Radians by which this orbit's eclipse is under the `longest` seconds.

    It is taken at the orbit's midnight, so it changes as slowly as the elements do.
    """
    momentum = cross(r, v, axis=0)
    square = dot(momentum, momentum, axis=0)
    far = jnp.sqrt(dot(sun, sun, axis=0))
    level = jnp.sqrt(1 + 1e-9 - dot(sun, momentum, axis=0) ** 2 / (square * far**2))
    shape = cross(v, momentum, axis=0) / gm - r / jnp.sqrt(dot(r, r, axis=0))
    distance = square / gm / (1 - dot(shape, sun, axis=0) / (far * level))
    half = jnp.minimum(0.5 * longest * jnp.sqrt(square) / distance**2, 0.5 * np.pi)
    shadow = jnp.arcsin(jnp.minimum(radius / distance, 1 - 1e-6)) + SUN_RADIUS / far
    return jnp.arccos(level * jnp.cos(half) * (1 - 1e-6)) - shadow
