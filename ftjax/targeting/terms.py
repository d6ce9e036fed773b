"""Objectives and constraints: small JAX functions of the burns as they were flown."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.inputs import arrays_for
from ftjax.core.pytree import Pytree
from ftjax.core.records import Limits, Ship
from ftjax.core.types import Flag, Rows, Scalar
from ftjax.places.boundary import Visit

# The limits are aimed at from inside, so that rounding never breaks them.
_TIME_MARGIN = 0.02  # s
_BOOSTER_WEIGHT = 1e-3
_FLOOR_MARGIN = 1e-5  # body radii
_SHARE_MARGIN = 1e-7


class Trajectory(NamedTuple):
    """A row for each burn: km/s, kg at ignition, and seconds, with `ignition` from the `epoch`.

    `delay` is from ignition to the impulse centroid. `r` and `v` are where the burn was entered,
    about its own body: at its cut-off, if it was flown backward. `clearance` is the least height
    above a floor, in body radii: of each burn and the coast flown after it, then of each node's.
    A burn with a `swing`, as `Burns` has it, has its `direction` at its middle.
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
    swing: Rows | None = None


class Evaluation(NamedTuple):
    """One leg of a `problem`: its `definition`, its own `trajectory` and its scaled `defects`.

    The `index` legs before it have `spent` so many kg. `fly` is a `Flier` of probes.
    """

    trajectory: Trajectory
    problem: Any
    definition: Any
    defects: Rows
    spent: Scalar
    index: int = 0  # type: ignore[assignment]
    fly: Callable[..., Any] | None = None


class Objective(Pytree):
    """What to minimise: a function of the whole `Trajectory`.

    One that `reads_all` is given the last leg's `Evaluation` instead.
    """

    reads_all: ClassVar[bool] = False

    @property
    def unit(self) -> Scalar:
        """The km/s that a cost of one stands for, or else one."""
        return np.ones(1)

    def value(self, cost: Scalar) -> Scalar:
        """A `cost` in the objective's own units."""
        return cost

    @abc.abstractmethod
    def cost(self, trajectory: Any) -> Scalar:
        """Scaled so that a change of one is large."""


class Constraint(Pytree):
    """What must hold: no `slack` is negative, or for an `equality`, each is zero.

    One on a leg that `reads_all` is given that leg's `Evaluation`, and not just its trajectory.
    """

    equality: ClassVar[bool] = False
    reads_all: ClassVar[bool] = False

    @abc.abstractmethod
    def slack(self, trajectory: Any) -> Rows:
        """Any count of numbers, scaled so that a change of one is large."""

    def of_leg(self, leg: Evaluation) -> Rows:
        """`slack`, as a vector."""
        return jnp.ravel(self.slack(leg if self.reads_all else leg.trajectory))


class Values(NamedTuple):
    """Every term of a problem, in the order that the solver reads them.

    The `equalities` and the `slacks` are by name: of each leg in turn, and then of the whole.
    """

    cost: Scalar
    defects: list[Rows]
    equalities: list[dict[str, Rows]]
    slacks: list[dict[str, Rows]]


def values_of(problem: Any, whole: Trajectory, legs: list[Evaluation]) -> Values:
    """Those of `problem` on the `whole` trajectory, which has these `legs`."""

    def by_name(equality: bool) -> list[dict[str, Rows]]:
        def among(constraints: dict[str, Constraint]) -> list[tuple[str, Constraint]]:
            return [(name, term) for name, term in constraints.items() if term.equality == equality]

        own = [
            {name: term.of_leg(leg) for name, term in among(leg.definition.constraints)}
            for leg in legs
        ]
        return [*own, {name: term.slack(whole) for name, term in among(problem.constraints)}]

    cost = problem.objective.cost(legs[-1] if problem.objective.reads_all else whole)
    return Values(cost, [leg.defects for leg in legs], by_name(True), by_name(False))


class LeastDv(Objective):
    """The total Δv, in units of `scale`. `smoothing` (km/s) rounds the kink at a burn of zero.

    It counts the burns from the `first`.
    """

    first: ClassVar[int] = 0

    scale: Scalar
    smoothing: Scalar

    @property
    def unit(self) -> Scalar:
        return self.scale

    def value(self, cost: Scalar) -> Scalar:
        return cost * self.scale

    def cost(self, trajectory: Trajectory) -> Scalar:
        return jnp.sqrt(trajectory.dv[self.first :] ** 2 + self.smoothing**2).sum() / self.scale


class LeastOwnDv(LeastDv):
    """The same for a ship whose first burn is its booster's, which counts only to break a tie."""

    first: ClassVar[int] = 1

    def cost(self, trajectory: Trajectory) -> Scalar:
        return super().cost(trajectory) + _BOOSTER_WEIGHT * trajectory.dv[0] / self.scale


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


class SharedTime(Constraint):
    """The ship `dwells` at each stop, and all the legs take at most `max_flight` seconds.

    Each later leg starts with the burn of an index in `departures`. The unit is `scale` seconds.
    """

    dwells: Rows
    departures: Rows
    max_flight: Scalar
    scale: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        ignition = trajectory.ignition
        cut_off = ignition + trajectory.duration
        coasts = ignition[1:] - cut_off[:-1]
        at_stops = self.departures[:, None] == np.arange(1, ignition.size)[None]
        stays = jnp.where(at_stops, coasts[None], 0.0).sum(axis=1)
        spare = jnp.append(stays - self.dwells, self.max_flight - (cut_off[-1] - ignition[0]))
        return jnp.minimum(spare - _TIME_MARGIN, 1e12) / self.scale


class ArrivesAfter(Constraint):
    """The last burn ends after the time `t`, in units of `scale` seconds."""

    t: Scalar
    scale: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        arrive = trajectory.ignition[-1] + trajectory.duration[-1]
        return (arrive - (self.t - trajectory.epoch) - _TIME_MARGIN) / self.scale


class ShortBurns(Constraint):
    """No burn lasts more than the `longest` seconds, which may be given for each."""

    longest: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        return 1 - trajectory.duration / self.longest - _SHARE_MARGIN


def engine_terms(ship: Ship, burns: int) -> dict[str, Constraint]:
    """What a `ship`, or each of a row of them, asks of a leg of so many `burns`."""
    if ship.booster is None:
        return (
            {} if ship.max_burn_time is None else {"max_burn_time": ShortBurns(ship.max_burn_time)}
        )
    xp = arrays_for(ship)
    own = MAX_FLIGHT if ship.max_burn_time is None else ship.max_burn_time
    first, later = xp.broadcast_arrays(ship.booster.longest_burn, own)
    return {"max_burn_time": ShortBurns(xp.stack([first, *[later] * (burns - 1)], -1))}


class EndsAtCutOff(Constraint):
    """The arrival, which is a last row with no burn, follows the cut-off at once.

    The unit is `scale` seconds.
    """

    equality: ClassVar[bool] = True

    scale: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        coast = trajectory.ignition[-1] - trajectory.ignition[-2] - trajectory.duration[-2]
        return (coast - 2 * _TIME_MARGIN) / self.scale


class OnTheTank(Constraint):
    """The burns take at most `dv` km/s, with each rounded by `smoothing` as in `LeastDv`.

    Each counts by its `weights`, which are nothing for a booster's.
    """

    dv: Scalar
    smoothing: Scalar
    weights: Rows

    def slack(self, trajectory: Trajectory) -> Rows:
        sizes = self.weights * jnp.sqrt(trajectory.dv**2 + self.smoothing**2)
        return 1 - sizes.sum() / self.dv - _SHARE_MARGIN


class EndsInBounds(Constraint):
    """The ends' own unknowns keep their bounds."""

    reads_all: ClassVar[bool] = True

    def slack(self, leg: Evaluation) -> Rows:
        trajectory, own = leg.trajectory, leg.definition
        times = trajectory.ignition[0], trajectory.ignition[-1] + trajectory.duration[-1]
        setting = leg.problem.floors, own.constraints["limits"].limits
        slacks = [
            end.slack(Visit(arrives, trajectory.epoch, at, *setting))
            for end, arrives, at in zip((own.origin, own.target), (False, True), times, strict=True)
            if end is not None
        ]
        return jnp.concatenate(slacks)


class PassesAt(Constraint):
    """The least clearance of the `arcs` round a node is from `low` to `high`, in body radii."""

    arcs: Rows
    low: Scalar
    high: Scalar

    def slack(self, trajectory: Trajectory) -> Rows:
        # Each arc has its own lower limit, since their least has a kink that the solver would hunt.
        clearances = jnp.where(self.arcs, trajectory.clearance, jnp.inf)
        lowest = trajectory.clearance[clearances.argmin()]
        return jnp.append(
            jnp.where(self.arcs, trajectory.clearance - self.low, 1.0), self.high - lowest
        )


class AboveFloors(Constraint):
    """A leg keeps above its floors. The integrator itself finds each arc's worst point."""

    def slack(self, trajectory: Trajectory) -> Rows:
        return trajectory.clearance - _FLOOR_MARGIN
