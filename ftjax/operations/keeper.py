"""A craft that is flown on from burn to burn while its station is kept."""

from collections.abc import Sequence

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import Burn, Ship, State
from ftjax.core.status import Status
from ftjax.ephemeris.sources import load_table
from ftjax.flight.schedule import Propagation, Schedule, fly_all
from ftjax.forces.model import DEFAULT_FLOORS, Model
from ftjax.forces.world import World
from ftjax.frames.shadow import depth_in_shadow
from ftjax.mission.plan import Plan
from ftjax.operations.outcome import plan_between
from ftjax.places.given import AnyPlace
from ftjax.plans.records import SETTINGS, Goal
from ftjax.twobody.rocket import burn_duration


class CannotKeepError(Exception):
    """The reason why a station cannot be kept."""


class Keeper:
    """A `ship` at a `place`, from its `start` to the time `end`. It is `now` where its `burns`
    have taken it."""

    def __init__(
        self, place: AnyPlace, start: State, end: float, ship: Ship, model: Model, goal: Goal
    ) -> None:
        self.start, self.end, self.ship, self.model, self.goal = start, end, ship, model, goal
        self.place = place
        self.world = World.of(model)
        self.now = State(start.t, start.r, start.v, ship.full_mass)
        self.burns, self._nodes = list[Burn](), list[State]()

    @property
    def acceleration(self) -> float:
        """km/s² of its engine."""
        return float(1e-3 * self.ship.thrust / self.now.mass)

    @property
    def rested(self) -> float:
        """The time from which it may fire again."""
        ready = [burn.t0 + burn.dt + self.goal.min_coast for burn in self.burns[-1:]]
        return float(max([self.now.t, *ready]))

    def seconds(self, dv: float) -> float:
        """Of a burn of so many km/s."""
        return float(burn_duration(dv, self.now.mass, self.ship))

    def chances(self, t: np.ndarray, r: np.ndarray) -> list[np.ndarray]:
        """For each limit on its burns, whether each site or the Sun allows one at these even times
        and places. A burn must be wholly allowed by one row of each."""
        found = [
            view.network.margins(t, r, self.world.moon.states(t)[0], self.model.moon).T > 0
            for view in self.goal.views
        ]
        if self.ship.needs_sunlight:
            depth = depth_in_shadow(np, load_table(self.model.ephemeris, "sun").states(t)[0], r)
            # A grazing eclipse may lie between two samples.
            found.append([depth + np.abs(np.pad(np.diff(depth, 2), 1)) / 4 < 0])
        return [np.array(own) for own in found]

    def fly(self, burns: Sequence[Burn], until: float) -> None:
        """Go on to that time, with these `burns` in order."""
        now, ship = self.now, self.ship
        days = f"{(now.t - self.start.t) / DAY:.0f} days"
        if ship.mass_flow * sum(burn.dt for burn in burns) > now.mass - ship.empty_mass:
            raise CannotKeepError(
                f"The tank runs dry after {days}. Give more propellant, or fewer days."
            )
        start = now.t, now.r[None], now.v[None], now.mass, until - now.t
        flight = Propagation(*start, Schedule.of(burns), ship, DEFAULT_FLOORS, SETTINGS["rtol"])
        end = fly_all("dopri8", self.world, flight)
        if end.status[0] != Status.OK:
            raise CannotKeepError(f"The craft decays after {days}. Give a higher orbit.")
        self.now = State(until, end.r[0], end.v[0], end.mass[0])
        self.burns += burns
        self._nodes += [State(until, end.r[0], end.v[0])] * bool(until < self.end)

    def plan(self) -> Plan:
        """What it has flown."""
        flown = self.start, self.burns, self.end, self.ship, self.model
        return plan_between(*flown, self.goal, self._nodes, self.place)
