"""A plan's replay: its legs flown open loop, and the rides on stations around them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import BODIES, DOCK_DISTANCE, DOCK_SPEED, JUMP_DISTANCE, JUMP_SPEED
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.time import to_iso
from ftjax.ephemeris.sources import load_table
from ftjax.flight.chain import Progress
from ftjax.flight.engine_limits import TOLERANCE, burns_too_long
from ftjax.flight.nodes import fly_through_nodes, too_large
from ftjax.flight.schedule import Propagation, Schedule, fly_all
from ftjax.flight.sunlight import thrust_in_shadow
from ftjax.forces.model import SURFACE, Floors
from ftjax.forces.world import World
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import AnyPlace, endpoint_of, name_of
from ftjax.places.station import require_covered
from ftjax.plans.records import SETTINGS, Leg, PlanRecord
from ftjax.runtime.devices import on_host
from ftjax.twobody.rocket import holds

IMPACTS = {Status.HIT_EARTH: "earth", Status.HIT_MOON: "moon"}

_SAME_MASS = 1e-6  # kg
_AT_ONCE = 2048  # flights, whose arcs then stay in the cache


class SampledStates(NamedTuple):
    """States along a leading axis, as plain arrays."""

    t: np.ndarray
    r: np.ndarray
    v: np.ndarray
    mass: np.ndarray

    @classmethod
    def joined(cls, *parts: "SampledStates") -> "SampledStates":
        """`parts`, one after another."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, index: Any) -> "SampledStates":
        """Some of the rows."""
        return SampledStates(*(column[index] for column in self))


class Firing(NamedTuple):
    """The time that the engine really ran for a leg's `burn`. It is `cut` if that was too short."""

    burn: int
    begin: float
    end: float
    cut: bool


class Ride:
    """A ship of `mass` that is docked at `endpoint` from `begin` to `end`."""

    def __init__(self, endpoint: Endpoint, mass: float, begin: float, end: float) -> None:
        self.endpoint, self.mass, self.begin, self.end = endpoint, mass, begin, end

    def states(self, t: np.ndarray) -> SampledStates:
        """The states at the times `t`, each the same whatever others are asked with it."""
        return SampledStates(t, *self.endpoint.exact_states(t), np.full(t.shape, self.mass))

    def onward(self, before: SampledStates, t: np.ndarray) -> SampledStates:
        """The states at the times `t`, the quick way."""
        return SampledStates(t, *self.endpoint.states(t), np.full(t.shape, self.mass))


class FlownLeg:
    """A leg flown from its anchor, with `mass` aboard, until its `end`: the dock, or an impact.

    `anchors` are its first state and the nodes that it reached, at which it `jumps` (km, km/s).
    Any other state is flown on from one of its `marks`, which for tables are their rows too.
    """

    def __init__(
        self, plan: PlanRecord, leg: Leg, target: Endpoint, mass: float, floors: Floors
    ) -> None:
        self.leg = leg
        self.endpoint = target
        self.ship = plan.ship_on(leg)
        self.begin = float(leg.start.t)
        self._settings, self._floors = SETTINGS | plan.settings, floors
        self._schedule = Schedule.of(leg.burns, self.ship)
        start = self.begin, leg.start.r, leg.start.v, mass, leg.end - self.begin
        propagation = Propagation(*start, self._schedule, self.ship, floors, self._settings["rtol"])
        nodes = [node for node in leg.nodes if node.t <= leg.end]
        flight = fly_through_nodes(plan.solver, target.world, propagation, nodes)
        flown = flight.end
        self.jumps = flight.jumps
        self.anchors = SampledStates(*flight.starts)
        self.marks = SampledStates(*flight.ignitions) if self._schedule.steered else self.anchors
        self.anchor = self.anchors.take(slice(1))

        self.status = Status(int(flown.status))
        self.steps = int(flown.steps)
        last = Progress._make(np.asarray(field)[None] for field in flown)
        self.final = _samples(self.anchor, np.array([leg.end]), last)
        self.end = float(self.final.t[0])
        arrived = self.end, self.final.r[0], self.final.v[0]
        self.miss, self.closing = target.gap(*arrived).tolist()
        self.endpoint = target.reached(*arrived)
        captured = self.miss <= DOCK_DISTANCE and self.closing <= DOCK_SPEED
        if self.status == Status.OK and not captured:
            self.status = Status.MISSED_DOCK
        if self.status == Status.OK and burns_too_long(self._schedule, self.ship):
            self.status = Status.BURN_TOO_LONG
        if (
            self.status == Status.OK
            and leg.shortest_rest(self.ship) < plan.goal.min_coast - TOLERANCE
        ):
            self.status = Status.REST_TOO_SHORT
        self.in_shadow: float | None = None
        if self.status == Status.OK and self.ship.needs_sunlight:
            sun = load_table(plan.model.ephemeris, "sun")
            self.in_shadow = thrust_in_shadow(plan.solver, target.world, sun, propagation, flight)
            self.status = Status.OK if self.in_shadow is None else Status.THRUST_IN_SHADOW

    @functools.cached_property
    def firings(self) -> list[Firing]:
        """The burns as they were flown: an empty tank or an impact cuts one short."""
        left = (self.anchor.mass[0] - self.ship.empty_mass) / self.ship.mass_flow
        found = []
        for k, burn in enumerate(self.leg.burns):
            stage = self.ship.booster if k == 0 else None
            fed = left if stage is None else stage.propellant / stage.mass_flow
            dt = min(burn.dt, fed, self.end - burn.t0 + 1e-6)
            if dt > 1e-6 or 0 < burn.dt == dt:
                end = min(float(burn.t0 + dt), self.end)
                found.append(Firing(k, float(burn.t0), end, bool(burn.dt - dt > 1e-6)))
            left -= burn.dt * (stage is None)
        return found

    @property
    def shortfall(self) -> float:
        """kg that the burns ask for beyond what is aboard."""
        asked = self._schedule.own.sum() * self.ship.mass_flow
        short = float(asked - (self.anchor.mass[0] - self.ship.empty_mass))
        return short if short > 1e-6 * self.ship.mass_flow + _SAME_MASS else 0.0

    def states(self, t: np.ndarray) -> SampledStates:
        """The states at the times `t`, each from the last mark. One past an impact is that."""
        return self.onward(self.marks.take(np.searchsorted(self.marks.t[1:], t, "right")), t)

    def onward(self, before: SampledStates, t: np.ndarray) -> SampledStates:
        """The states at the times `t`, each flown on from its row of `before`, past any node."""
        return _samples(before, t, self._fly(before, t))

    def above(self, floors: Floors, before: SampledStates, t: np.ndarray) -> Progress:
        """Flights from each row of `before` to its `t`, which end early at that row's `floors`."""
        burns = self._schedule.during(before.t, t)
        rtol = self._settings["rtol"]
        propagations = Propagation(*before, t - before.t, burns, self.ship, floors, rtol)
        return fly_all(self._settings["solver"], self.endpoint.world, propagations)

    def _fly(self, before: SampledStates, t: np.ndarray) -> Progress:
        blocks = (slice(first, first + _AT_ONCE) for first in range(0, t.size, _AT_ONCE))
        parts = [self.above(self._floors, before.take(rows), t[rows]) for rows in blocks]
        return Progress._make(map(np.concatenate, zip(*parts, strict=True)))


Span = Ride | FlownLeg


class Replay:
    """Where a plan's ship is at any time. `legs` stops at the first that does not dock.

    The ship leaves with the plan's own mass, and is `loaded` if that is more than its tank allows,
    unless it flies on its `own_tank`. The `floors` that end it are the surfaces, or the plan's
    if those are lower.
    """

    def __init__(self, plan: PlanRecord, own_tank: bool = False) -> None:
        each = [SURFACE, plan.floors, *(plan.floors_of(leg) for leg in plan.legs if leg.grounded)]
        floors = Floors(*(min(getattr(own, body) for own in each) for body in BODIES))
        self.plan, self.floors = plan, floors
        self.legs = list[FlownLeg]()
        self.spans = list[Span]()
        with on_host():
            self.world = World.of(plan.model)
            require_covered(self.world.moon, np.array([plan.depart, plan.arrive]))
            endpoint = endpoint_of(plan.origin, plan.model, self.world, plan.depart)
            since = -np.inf
            mass = float(plan.legs[0].start.mass or plan.ship.full_mass)
            self.loaded = not holds(plan.ship.full_mass, mass)
            if self.loaded and own_tank:
                self.loaded = False
                mass = float(plan.ship.full_mass)
            for leg in plan.legs:
                # The anchor's own mass replays the plan to the last bit, but must not refuel it.
                if leg.start.mass is not None and abs(leg.start.mass - mass) < _SAME_MASS:
                    mass = float(leg.start.mass)
                self.spans.append(Ride(endpoint, mass, since, float(leg.start.t)))
                target = endpoint_of(leg.target, plan.model, self.world, leg.end)
                flown = FlownLeg(plan, leg, target, mass, floors)
                endpoint = flown.endpoint
                self.legs.append(flown)
                self.spans.append(flown)
                if flown.status == Status.OK and too_large(self.jumps):
                    flown.status = Status.JUMPS_TOO_LARGE
                if flown.status != Status.OK:
                    return
                since = leg.end
                mass = float(flown.final.mass[0]) - leg.unload
            self.spans.append(Ride(endpoint, mass, since, np.inf))

    @property
    def status(self) -> Status:
        """OK if every leg docked."""
        return self.legs[-1].status

    @property
    def miss(self) -> float:
        """km from the target, at the worst end of a leg."""
        return float(np.max([leg.miss for leg in self.legs]))

    @property
    def closing(self) -> float:
        """km/s relative to the target, at the worst end of a leg."""
        return float(np.max([leg.closing for leg in self.legs]))

    @property
    def jumps(self) -> np.ndarray:
        """km and km/s, summed over the nodes that were reached."""
        return np.sum([leg.jumps for leg in self.legs], axis=0)

    def span_index(self, t: np.ndarray) -> np.ndarray:
        """Which of `spans` has each time. A leg has both its ends, and a failed one all after."""
        edges = [
            np.nextafter(span.begin, np.inf) if isinstance(span, Ride) else span.begin
            for span in self.spans[1:]
        ]
        return np.searchsorted(np.maximum.accumulate(edges), t, side="right")

    def docked_at(self, t: float) -> AnyPlace | None:
        """The place that the ship rides at `t`, or None in flight."""
        rides = [span for span in self.spans if isinstance(span, Ride)]
        return next((ride.endpoint.place for ride in rides if ride.begin <= t <= ride.end), None)

    def states(self, t: np.ndarray) -> State:
        """The states at times of any shape."""
        require_covered(self.world.moon, t)
        times = np.ravel(t)
        found = SampledStates(*(np.zeros((times.size, *shape)) for shape in ((), (3,), (3,), ())))
        spans = self.span_index(times)
        with on_host():
            for index in np.unique(spans):
                rows = spans == index
                for column, part in zip(found, self.spans[index].states(times[rows]), strict=True):
                    column[rows] = part
        return State(*(column.reshape((*np.shape(t), *column.shape[1:])) for column in found))

    def faults(self) -> list[str]:
        """What went wrong, in sentences."""
        last = self.legs[-1]
        short = sum(leg.shortfall for leg in self.legs)
        faults = [f"The tank runs dry, {short:,.1f} kg short of what the burns ask."] * bool(short)
        if last.status in IMPACTS:
            faults.append(
                f"The ship hits the {IMPACTS[last.status].title()} at {to_iso(last.end)}."
            )
        elif last.status == Status.MISSED_DOCK:
            faults.append(
                f"The ship misses {name_of(last.leg.target)} by {last.miss:,.3f} km and "
                f"{1e3 * last.closing:,.2f} m/s, and a dock must be within {DOCK_DISTANCE:g} km "
                f"and {1e3 * DOCK_SPEED:g} m/s."
            )
        elif last.status == Status.JUMPS_TOO_LARGE:
            faults.append(
                f"The ship jumps by {self.jumps[0]:,.3f} km and {1e3 * self.jumps[1]:,.3f} m/s at "
                f"its nodes, over the {JUMP_DISTANCE:g} km and {1e3 * JUMP_SPEED:g} m/s allowed."
            )
        elif last.in_shadow is not None:
            faults.append(
                "The engine needs sunlight, and runs in the Earth's shadow at "
                f"{to_iso(last.in_shadow)}."
            )
        elif last.status != Status.OK:
            faults.append(last.status.message)
        if len(self.legs) < len(self.plan.legs):
            faults.append(f"It flies {len(self.legs)} of its {len(self.plan.legs)} legs.")
        return faults


def _samples(before: SampledStates, t: np.ndarray, flown: Progress) -> SampledStates:
    reached = np.where(flown.status == Status.OK, t, before.t + flown.elapsed)
    return SampledStates(reached, flown.r, flown.v, flown.mass)
