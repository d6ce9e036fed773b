"""Many ships on one leg, flown together, each with errors of its own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.constants import DOCK_DISTANCE, DOCK_SPEED
from ftjax.core.records import DEFAULT_SHIP, Burn, Ship, State
from ftjax.core.status import Status
from ftjax.flight.arcs import Conditions, tolerance_for
from ftjax.flight.schedule import Schedule
from ftjax.forces.model import SURFACE
from ftjax.forces.world import World
from ftjax.numerics.batching import map_rows
from ftjax.planning.dispersion.traced import Berth, Errors, Order, Setting, Ships, carry_out
from ftjax.planning.geometry import norm
from ftjax.planning.plan import Plan
from ftjax.planning.records import Leg
from ftjax.planning.tracks import StationTrack, Track, track_of

_WIDTH = 4  # burns are padded to a multiple of this, so that most plans share one compilation


class Sigmas(NamedTuple):
    """Standard deviations: relative, radians, seconds, km and km/s."""

    thrust: float
    pointing: float
    timing: float
    position: float
    velocity: float

    def of_errors(self) -> Errors:
        """The standard deviation of each kind of error."""
        state = np.repeat([self.position, self.velocity], 3)
        return Errors(self.thrust, state, self.pointing, self.timing)


class Dice(NamedTuple):
    """The errors of `count` ships. A ship's errors do not depend on how many follow it."""

    sigmas: Sigmas
    key: tuple[int, ...]
    count: int

    def errors(self, leg: int, burns: Sequence[int], width: int) -> Errors:
        """Those on a leg, for the numbered `burns`, padded to `width`."""
        each = np.zeros((self.count, width, 4))
        for slot, burn in enumerate(burns):
            each[:, slot] = self._normal(4, 2, leg, burn)
        draws = (
            self._normal(1, 0, 0, 0)[:, 0],
            self._normal(6, 1, leg, 0),
            each[..., :3],
            each[..., 3],
        )
        return Errors._make(map(np.multiply, draws, self.sigmas.of_errors()))

    def _normal(self, size: int, *stream: int) -> np.ndarray:
        return np.random.default_rng([*stream, *self.key]).standard_normal((self.count, size))


class Stage:
    """The leg of a plan at `index`, made ready for ships to fly."""

    def __init__(self, plan: Plan, index: int) -> None:
        self.index, self.leg = index, plan.legs[index]
        world, leg = World.of(plan.model), self.leg
        origin, self.target = (track_of(end, plan.model, world) for end in (leg.origin, leg.target))
        # With no tank to run dry, a sample shows what it needs, and is judged on that afterwards.
        self.ship = Ship(1e-3, 0.0, 0.0, plan.ship.thrust, plan.ship.isp)
        tolerance = tolerance_for(np.float64(plan.settings["rtol"]))
        self.setting = Setting(
            Conditions(world, self.ship, SURFACE, tolerance),
            _berth(origin, leg.start.t),
            _berth(self.target, leg.end),
            plan.settings["solver"],
        )

    def order(self, burns: Sequence[Burn], until: float, undocks: bool, docks: bool) -> Order:
        """The order for one ship."""
        schedule = Schedule.of(burns, _WIDTH * max(-(-len(burns) // _WIDTH), 1))
        return Order(schedule, np.float64(until), np.bool_(undocks), np.bool_(docks))

    def whole(self) -> Order:
        """The order to fly the leg as planned."""
        return self.order(self.leg.burns, self.leg.end, undocks=True, docks=True)

    def fly(self, ships: Ships, orders: Order, errors: Errors, chosen: np.ndarray) -> Ships:
        """`ships` after the `chosen` ones have flown. Each argument has a row for every ship."""
        return self.update(ships, chosen, carry_out, (ships, orders, errors))

    def update(self, old: Any, chosen: np.ndarray, function: Callable[..., Any], rows: Any) -> Any:
        """`old`, with what the traced `function` makes of `rows` in the `chosen` places."""
        if not chosen.any():
            return old
        new = map_rows(function, self.setting, take(rows, chosen), spread=True)
        merged = jax.tree.map(np.array, old)
        for column, values in zip(jax.tree.leaves(merged), jax.tree.leaves(new), strict=True):
            column[chosen] = values
        return merged


def fly_open_loop(stage: Stage, ships: Ships, dice: Dice) -> Ships:
    """`ships` at the leg's end, with every burn flown as it was planned."""
    order = stage.whole()
    errors = dice.errors(stage.index, range(len(stage.leg.burns)), order.schedule.t0.size)
    return stage.fly(ships, repeat(order, dice.count), errors, flying(ships))


def berthed(leg: Leg) -> Ships:
    """One ship at a leg's origin, free to leave at any time."""
    nowhere = np.full(6, np.nan)
    return Ships(np.float64(-np.inf), nowhere, leg.start.mass, np.int32(Status.OK), nowhere)


def no_errors(width: int) -> Errors:
    """One ship's errors, all zero, for `width` burns."""
    return Errors(np.float64(0.0), np.zeros(6), np.zeros((width, 3)), np.zeros(width))


def flying(ships: Ships) -> np.ndarray:
    """Which have not failed."""
    return ships.status == Status.OK


def captured(ships: Ships) -> np.ndarray:
    """Which pass the capture check."""
    return (norm(ships.offset[:, :3]) < DOCK_DISTANCE) & (norm(ships.offset[:, 3:]) < DOCK_SPEED)


def repeat(tree: Any, count: int) -> Any:
    """`tree` with `count` rows that are all alike."""
    return jax.tree.map(lambda leaf: np.broadcast_to(leaf, (count, *np.shape(leaf))), tree)


def take(tree: Any, rows: Any) -> Any:
    """Some `rows` of `tree`."""
    return jax.tree.map(lambda leaf: leaf[rows], tree)


def _berth(track: Track, t: float) -> Berth:
    path = track.path if isinstance(track, StationTrack) else None
    mass = track.place.mass if isinstance(track.place, State) else None
    mass = DEFAULT_SHIP.full_mass if mass is None else mass
    return Berth(path, np.float64(t), np.concatenate(track.state(t)), np.float64(mass))
