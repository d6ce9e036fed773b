"""Holding dispersed flights to their plan's `InView` and `MaxEclipse`."""

import dataclasses
import functools

import numpy as np

from ftjax.core.constants import DAY
from ftjax.dispersion.reference import scales_of
from ftjax.dispersion.stages import CLOCK, R, Y
from ftjax.ephemeris.sources import load_table
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.frames.axes import body_axes
from ftjax.frames.shadow import discs
from ftjax.mission.plan import Plan
from ftjax.mission.sight import contacts
from ftjax.numerics.hermite import hermite_points
from ftjax.plans.records import Goal, Leg
from ftjax.replay.sight.tables import Contacts

_SHARES = np.linspace(0.0, 1.0, 13)  # of an arc, at which its shadow is measured
_TURN = 0.5  # radians of an arc, over which its path is taken as a cubic
_ROUNDING = 0.25  # seconds, for the error in that


@dataclasses.dataclass(frozen=True)
class Sight:
    """The limits of a `goal`, for states whose clocks count from an `epoch`."""

    goal: Goal
    model: Model
    world: World
    epoch: float
    contacts: list[Contacts]

    @classmethod
    def of(cls, plan: Plan, world: World, leg: Leg) -> "Sight":
        """Those of a `plan`, for one `leg`."""
        views, epoch = plan.goal.views, float(leg.start.t)
        found = [contacts(plan, view.sites, epoch - DAY, leg.end + DAY * plan.ok) for view in views]
        return cls(plan.goal, plan.model, world, epoch, found)

    def in_contact(self, clock: np.ndarray, seconds: float) -> np.ndarray:
        """Whether a burn of so many `seconds` from each `clock` of the planned flight would be
        seen, with its margins."""
        t = self.epoch + clock[:, None]
        fits = np.ones(clock.size, bool)
        for view, seen in zip(self.goal.views, self.contacts, strict=True):
            fits &= ((t - view.margin > seen.start) & (t + seconds + view.margin < seen.end)).any(
                axis=1
            )
        return fits

    def room(self, arcs: np.ndarray) -> np.ndarray:
        """About the radians by which a burn is seen, for rows that hold its first and last
        states."""
        x = np.array(np.hsplit(arcs, 2))
        t = self.epoch + np.nan_to_num(x[..., CLOCK])
        at = t, x[..., R], self.world.moon.states(t)[0], self.model.moon
        each = (view.network.margins(*at).min(axis=0).max(axis=1) for view in self.goal.views)
        return functools.reduce(np.minimum, each, np.full(len(arcs), np.inf))

    def longest_arc(self, x: np.ndarray) -> np.ndarray:
        """The most seconds from each state for which `in_shadow` holds."""
        if self.goal.max_eclipse == np.inf:
            return np.full(len(x), np.inf)
        return _TURN * scales_of(self.world, self.epoch, x)[1]

    def in_shadow(
        self, start: np.ndarray, end: np.ndarray, so_far: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For arcs that begin `so_far` seconds into an eclipse: the same at their ends, and whether
        one has lasted too long."""
        seconds = (end - start)[:, CLOCK]
        r = hermite_points(np.hstack([start[:, Y], end[:, Y]]), seconds, _SHARES)
        t = self.epoch + start[:, CLOCK, None] + seconds[:, None] * _SHARES
        sun, moon = (
            load_table(self.model.ephemeris, body).states(t)[0] for body in ("sun", "moon")
        )
        axes = body_axes("earth", self.epoch).T
        depth = discs("earth", (sun - r) @ axes, -r @ axes).penumbra
        if self.model.moon:
            depth = np.maximum(depth, discs("moon", sun - r, moon - r).penumbra)
        dark = np.maximum(depth[:, :-1], depth[:, 1:]) / (np.abs(np.diff(depth)) + 1e-300)
        longest = so_far
        for share, stays in zip(dark.clip(0.0, 1.0).T, depth[:, 1:].T > 0, strict=True):
            so_far = so_far + share * seconds * _SHARES[1]
            longest = np.maximum(longest, so_far)
            so_far = so_far * stays
        return so_far, longest > self.goal.max_eclipse + _ROUNDING
