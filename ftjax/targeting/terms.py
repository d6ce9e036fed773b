"""Objectives and constraints: small JAX functions of the burns as they were flown."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp

from ftjax.core.pytree import Pytree
from ftjax.core.records import Limits
from ftjax.core.types import Flag, Rows, Scalar

# The limits are aimed at from inside, so that rounding never breaks them.
_TIME_MARGIN = 0.02  # s
_FLOOR_MARGIN = 1e-5  # body radii
_SHARE_MARGIN = 1e-7


class Trajectory(NamedTuple):
    """A row for each burn: km/s, kg at ignition, and seconds, with `ignition` from the `epoch`.

    `delay` is from ignition to the impulse centroid. `r` and `v` are where the burn was entered,
    about its own body: at its cut-off, if it was flown backward. `clearance` is the least height
    above a floor, in body radii: of each burn and the coast flown after it, then of each node's.
    """

    dv: Rows
    mass: Rows
    ignition: Rows
    duration: Rows
    delay: Rows
    direction: Rows
    r: Rows
    v: Rows
    clearance: Rows
    epoch: Scalar


class Evaluation(NamedTuple):
    """A `trajectory`, with its `problem` and its scaled `defects`."""

    trajectory: Trajectory
    problem: Any
    defects: Rows

    def for_term(self, term: "Objective | Constraint") -> Any:
        """What `term` is a function of."""
        return self if term.reads_all else self.trajectory


class Objective(Pytree):
    """What to minimise. If it `reads_all`, it is given the whole `Evaluation`."""

    reads_all: ClassVar[bool] = False

    @property
    def unit(self) -> Scalar:
        """What a cost of one stands for."""
        return 1.0

    @abc.abstractmethod
    def cost(self, trajectory: Any) -> Scalar:
        """Scaled so that a change of one is large."""


class Constraint(Pytree):
    """What must hold: no `slack` is negative, or for an `equality`, each is zero."""

    equality: ClassVar[bool] = False
    reads_all: ClassVar[bool] = False

    @abc.abstractmethod
    def slack(self, trajectory: Any) -> Rows:
        """Any count of numbers, scaled so that a change of one is large."""


def terms_of(problem: Any, whole: Evaluation) -> tuple[Scalar, Rows, Rows]:
    """The cost of `problem`, its defects and other equalities, and the slacks of the rest."""
    equal, limits = [whole.defects], [jnp.zeros(0)]
    for each in problem.constraints:
        (equal if each.equality else limits).append(jnp.ravel(each.slack(whole.for_term(each))))
    cost = problem.objective.cost(whole.for_term(problem.objective))
    return cost, jnp.concatenate(equal, dtype=float), jnp.concatenate(limits, dtype=float)


class LeastDv(Objective):
    """The total Δv, in units of `scale`. `smoothing` (km/s) rounds the kink at a burn of zero."""

    scale: Scalar
    smoothing: Scalar

    @property
    def unit(self) -> Scalar:
        return self.scale

    def cost(self, trajectory: Trajectory) -> Scalar:
        return jnp.sqrt(trajectory.dv**2 + self.smoothing**2).sum() / self.scale


class EarliestArrival(Objective):
    """The end of the last burn, in units of `scale` seconds."""

    scale: Scalar

    def cost(self, trajectory: Trajectory) -> Scalar:
        return (trajectory.ignition[-1] + trajectory.duration[-1]) / self.scale


class InTime(Constraint):
    """The four `limits`, and then the least `coasts` between burns, in units of `scale` seconds.

    A departure that is `pinned` needs no limits.
    """

    limits: Limits
    pinned: Flag
    scale: Scalar
    coasts: Rows

    def slack(self, trajectory: Trajectory) -> Rows:
        limits, cut_off = self.limits, trajectory.ignition + trajectory.duration
        depart, arrive = trajectory.ignition[0], cut_off[-1]
        ends = [
            jnp.where(self.pinned, jnp.inf, depart - (limits.earliest - trajectory.epoch)),
            jnp.where(self.pinned, jnp.inf, (limits.latest - trajectory.epoch) - depart),
            limits.max_flight - (arrive - depart),
            (limits.arrive_by - trajectory.epoch) - arrive,
        ]
        spare = jnp.append(jnp.stack(ends), trajectory.ignition[1:] - cut_off[:-1] - self.coasts)
        return jnp.minimum(spare - _TIME_MARGIN, 1e12) / self.scale


class ArrivesAfter(Constraint):
    """The last burn ends after the time `t`, in units of `scale` seconds."""

    t: Scalar
    scale: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        arrive = trajectory.ignition[-1] + trajectory.duration[-1]
        return (arrive - (self.t - trajectory.epoch) - _TIME_MARGIN) / self.scale


class ShortBurns(Constraint):
    """No burn lasts more than the `longest` seconds."""

    longest: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        return 1 - trajectory.duration / self.longest - _SHARE_MARGIN


class OnTheTank(Constraint):
    """The burns take at most `dv` km/s, with each rounded by `smoothing` as in `LeastDv`."""

    dv: Scalar
    smoothing: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        return 1 - jnp.sqrt(trajectory.dv**2 + self.smoothing**2).sum() / self.dv - _SHARE_MARGIN


class EndsInBounds(Constraint):
    """The ends' own unknowns keep their bounds."""

    reads_all: ClassVar[bool] = True

    def slack(self, whole: Evaluation) -> Rows:
        ends = whole.problem.origin, whole.problem.target
        return jnp.concatenate([end.slack(whole.problem.floors) for end in ends])


class PassesAt(Constraint):
    """The least clearance of the `arcs` round a node is from `low` to `high`, in body radii."""

    arcs: Rows
    low: Scalar
    high: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        # Of two arcs that meet at the lowest point, either gives its derivative.
        clearance = trajectory.clearance[
            jnp.where(self.arcs, trajectory.clearance, jnp.inf).argmin()
        ]
        return jnp.stack([clearance - self.low, self.high - clearance])


class AboveFloors(Constraint):
    """The whole flight keeps above the problem's floors."""

    def slack(self, trajectory: Trajectory) -> Rows:
        return trajectory.clearance - _FLOOR_MARGIN
