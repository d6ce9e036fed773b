"""Constraints along the path: a function of the ship's state, held at its worst points."""

import abc
import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.pytree import Pytree
from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.types import Rows, Scalar, Vector
from ftjax.core.vectors import norm
from ftjax.ephemeris.table import EphemerisTable
from ftjax.runtime.idioms import once
from ftjax.targeting.probes import coasts, ship_at
from ftjax.targeting.terms import Constraint, Evaluation
from ftjax.targeting.trial import Dynamics
from ftjax.targeting.trial_terms import View

PATH_MARGIN = 1e-3  # km by which the solver aims inside, so that rounding never breaks one

_FAN, _ZOOMS = np.linspace(-1.0, 1.0, 9), 6  # each zoom is four times finer


class Moment(NamedTuple):
    """km and km/s from the Earth at `t`: of the ship, of its target's craft and of the Moon."""

    t: Scalar
    r: Vector
    v: Vector
    craft_r: Vector
    craft_v: Vector
    moon_r: Vector
    moon_v: Vector


class PathConstraint(Pytree):
    """What must hold at every moment of a leg. Unless it `follows_craft`, that state is zero."""

    follows_craft: ClassVar[bool] = False

    @abc.abstractmethod
    def margin(self, moment: Moment) -> Scalar:
        """A smooth JAX function that may not be negative, in km or a unit of about that size."""


class KeepOut(PathConstraint):
    """The ship stays `radius` km from the craft that its target stands beside."""

    follows_craft: ClassVar[bool] = True

    radius: Scalar

    def margin(self, moment: Moment) -> Scalar:
        return norm(moment.r - moment.craft_r) - self.radius


def worst_near(
    constraint: PathConstraint, gms: Rows, moment: Moment, earlier: Scalar, later: Scalar
) -> tuple[Scalar, Scalar]:
    """The seconds from a `moment` to the least margin, within those bounds; and that margin."""

    def margin(seconds: Scalar) -> Scalar:
        return constraint.margin(coasted(gms, moment, seconds))

    def zoom(span: Rows, _: None) -> tuple[Rows, None]:
        times = jnp.clip(span[0] + span[1] * _FAN, earlier, later)
        best = times[jnp.argmin(jax.vmap(margin)(times))]
        return jnp.stack([best, span[1] / 4]), None

    whole = jnp.stack([later + earlier, later - earlier]) / 2
    seconds, reach = lax.stop_gradient(lax.scan(zoom, whole, length=_ZOOMS)[0])
    # One Newton step makes the result smooth, with the right curvature.
    slope, curvature = _derivative(_derivative(margin), with_value=True)(seconds)
    step = jnp.where(curvature > 0, -slope / jnp.where(curvature > 0, curvature, 1.0), 0.0)
    seconds = jnp.clip(seconds + jnp.clip(step, -reach, reach), earlier, later)
    return seconds, margin(seconds)


def worst_of_row(shared: tuple[PathConstraint, Rows], row: tuple[Moment, Scalar, Scalar]) -> Any:
    """`worst_near`, for `map_rows`."""
    return worst_near(*shared, *row)


def _derivative(function: Callable[[Scalar], Scalar], with_value: bool = False) -> Callable:
    def derivative(x: Scalar) -> Scalar:
        value, slope = jax.jvp(function, (x,), (jnp.ones_like(x),))
        return (value, slope) if with_value else slope

    return derivative


def coasted(gms: Rows, moment: Moment, seconds: Scalar) -> Moment:
    """A little later, to second order in time."""

    def moved(r: Vector, v: Vector) -> tuple[Vector, Vector]:
        offsets = r, r - moment.moon_r
        pull = -sum(
            gm * x / jnp.maximum(norm(x), 1.0) ** 3 for gm, x in zip(gms, offsets, strict=False)
        )
        return r + seconds * (v + 0.5 * seconds * pull), v + seconds * pull

    ship = moved(moment.r, moment.v)
    craft = moved(moment.craft_r, moment.craft_v)
    return Moment(moment.t + seconds, *ship, *craft, *moved(moment.moon_r, moment.moon_v))


class AtWorstPoints(Constraint):
    """A path `constraint`, held near the times that are so many seconds `before` the arrival.

    It is held at its worst within `reach` seconds of each, in units of `scale`. A negative time
    is a spare, so that one compiled term serves several counts of points.
    """

    reads_all: ClassVar[bool] = True

    constraint: PathConstraint
    view: View
    before: Rows
    reach: Scalar
    scale: Scalar

    def slack(self, leg: Evaluation) -> Rows:
        dynamics = self.view.dynamics
        trajectory = leg.trajectory
        before = jnp.abs(self.before)
        t = trajectory.ignition[-1] + trajectory.duration[-1] - before
        moments = moments_at(leg, dynamics, t)
        if self.constraint.follows_craft:
            r, v = _craft_at(leg, dynamics.table("moon"), t)
            moments = moments._replace(craft_r=r, craft_v=v)
        bounds = (
            jnp.maximum(-self.reach, trajectory.ignition[0] - t),
            jnp.minimum(self.reach, before),
        )
        worst = functools.partial(worst_near, self.constraint, dynamics.bare.gms)
        margins = jax.vmap(worst)(moments, *bounds)[1]
        return jnp.where(self.before < 0, 1.0, (margins - PATH_MARGIN) / self.scale)


def moments_at(leg: Evaluation, dynamics: Dynamics, t: Rows) -> Moment:
    """A row for each of a vector of times from the epoch, with no craft."""
    moon, epoch = dynamics.table("moon"), leg.trajectory.epoch
    r, v, _ = ship_at(leg, moon, t)
    nothing = jnp.zeros_like(r)
    lunar = (once(own).T for own in moon.state(epoch, t))
    return Moment(once(epoch + t), once(r), once(v), nothing, nothing, *lunar)


def _craft_at(leg: Evaluation, moon: EphemerisTable, t: Rows) -> tuple[Rows, Rows]:
    assert leg.fly is not None
    craft, trajectory = leg.definition.target.craft, leg.trajectory
    centroid = trajectory.ignition[-1] + trajectory.delay[-1]
    at, r, v = jax.vmap(lambda t: craft.state(moon, trajectory.epoch, t, centroid))(t)
    return leg.fly(coasts(at, r, v, DEFAULT_SHIP.full_mass, t - at)) if craft.coasts else (r, v)
