"""Constraints of what the ship sees: a ground station during each burn, and the Sun."""

import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.constants import BODIES
from ftjax.core.types import Rows, Scalar
from ftjax.core.vectors import dot
from ftjax.frames.axes import equator_axes
from ftjax.frames.shadow import discs
from ftjax.places.site import Network
from ftjax.runtime.idioms import once
from ftjax.targeting.path import Moment, coasted, moments_at
from ftjax.targeting.terms import Constraint, Evaluation
from ftjax.targeting.trial import Dynamics
from ftjax.targeting.trial_terms import View

VIEW_MARGIN = 2e-5  # radians by which the solver aims inside, so that rounding never breaks one

_SHARES = np.linspace(0.0, 1.0, 5)  # of a burn with its margins, at which it is looked at
_SHORTER = 0.05  # seconds by which an eclipse is aimed under its limit
_NEWTON_STEPS = 3


class SeenBurns(Constraint):
    """One of the `sites` sees each burn that is `firing`, from so many seconds `before` its
    ignition to so many `after` its cut-off. Each burn has a slack at both ends, and one between."""

    reads_all: ClassVar[bool] = True

    sites: Network
    view: View
    firing: Rows
    before: Rows
    after: Rows

    def slack(self, leg: Evaluation) -> Rows:
        dynamics, trajectory = self.view.dynamics, leg.trajectory
        lengths = self.before + trajectory.duration + self.after
        t = (trajectory.ignition - self.before)[:, None] + lengths[:, None] * _SHARES[None]
        at = moments_at(leg, dynamics, t.ravel())
        margins = self.sites.margins(at.t, at.r, at.moon_r, dynamics.bare.structure.moon)
        margins = once(margins).reshape(*t.shape, -1)
        # A dip between the samples is taken as a parabola.
        left, middle, right = margins[:, :-2], margins[:, 1:-1], margins[:, 2:]
        dips = (middle < left) & (middle < right)
        bend = jnp.where(dips, left + right - 2 * middle, 1.0)
        between = (middle - dips * (right - left) ** 2 / (8 * bend)).min(axis=1)
        slacks = jnp.stack([margins[:, 0], between, margins[:, -1]], axis=1)
        best = slacks.min(axis=1).argmax(axis=1)
        chosen = best[:, None, None] == np.arange(slacks.shape[2])[None, None]
        seen = jnp.where(chosen, slacks, 0.0).sum(axis=2) - VIEW_MARGIN
        return jnp.where(self.firing[:, None], seen, 1.0)


class BriefEclipses(Constraint):
    """No eclipse round a time that is so many seconds `before` the arrival is over `longest`.

    The ship is then never in shadow at two times that far apart, and the slack is the radians by
    which it is clear at the worst such pair. So it stays smooth as an eclipse vanishes. The pair
    slides by at most `reach` seconds, and a negative time is a spare.
    """

    reads_all: ClassVar[bool] = True

    longest: Scalar
    view: View
    before: Rows
    reach: Scalar

    def slack(self, leg: Evaluation) -> Rows:
        dynamics, trajectory = self.view.dynamics, leg.trajectory
        half = 0.5 * (self.longest - _SHORTER)
        first = trajectory.ignition[0] + half
        last = trajectory.ignition[-1] + trajectory.duration[-1] - half
        t = jnp.maximum(jnp.minimum(last + half - jnp.abs(self.before), last), first)
        pairs = jax.tree.map(
            lambda field: field.reshape(-1, 2, *field.shape[1:]),
            moments_at(leg, dynamics, jnp.stack([t - half, t + half], 1).ravel()),
        )
        bounds = jnp.maximum(-self.reach, first - t), jnp.minimum(self.reach, last - t)
        depths = jax.vmap(functools.partial(_least_depth, dynamics))(pairs, *bounds)
        return jnp.where((self.before < 0) | (last < first), 1.0, -depths)


@jax.numpy_rank_promotion("allow")
def _least_depth(dynamics: Dynamics, pair: Moment, earlier: Scalar, later: Scalar) -> Scalar:
    """The lesser depth in shadow of a `pair` of moments, once both have slid to make it
    greatest."""
    sun = jax.tree.map(once, dynamics.table("sun").state(pair.t))
    axes = once(equator_axes("earth", lax.stop_gradient(pair.t[0])))
    bodies = BODIES[: 1 + dynamics.bare.structure.moon]

    def depths(pair: Moment, sun: tuple[Rows, Rows], seconds: Scalar) -> Rows:
        at = jax.vmap(coasted, (None, 0, None))(dynamics.bare.gms, pair, seconds)
        lines = jnp.stack([(sun[0] + seconds * sun[1]).T - at.r, -at.r, at.moon_r - at.r])
        to_sun, *to_bodies = once(dot(axes, once(lines)[..., None, :]))
        each = (
            discs(body, to_sun, line).penumbra
            for body, line in zip(bodies, to_bodies, strict=False)
        )
        return once(functools.reduce(jnp.maximum, each))

    def step(depth: Rows, rate: Rows, seconds: Scalar) -> Scalar:
        """Newton's, toward where the two are equal."""
        ahead = (depth[1] - depth[0]) / jnp.maximum(rate[0] - rate[1], 1e-12)
        return jnp.clip(seconds + ahead, earlier, later) - seconds

    def slid(seconds: Scalar, _: None) -> tuple[Scalar, tuple[Scalar, Rows]]:
        fixed = functools.partial(depths, *lax.stop_gradient((pair, sun)))
        depth, rate = jax.jvp(fixed, (seconds,), (jnp.ones_like(seconds),))
        return lax.stop_gradient(seconds + step(depth, rate, seconds)), (seconds, rate)

    # Only the last step needs derivatives, and then its rates have no need of their own.
    seconds, rate = (once(each[-1]) for each in lax.scan(slid, 0.0, length=_NEWTON_STEPS)[1])
    depth = depths(pair, sun, seconds)
    return (depth + rate * step(depth, rate, seconds)).min()
