"""A leg's two ends: where its ships start, and how far from the target they arrive."""

import numpy as np

from ftjax.core.constants import DAY, DOCK_DISTANCE, DOCK_SPEED
from ftjax.core.vectors import norm
from ftjax.dispersion.stages import CLOCK, STATE, R, V, Y, differences
from ftjax.forces.world import World
from ftjax.mission.plan import Plan
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import endpoint_of
from ftjax.plans.records import Leg

_STEPS = np.array([0.1, 0.1, 0.1, 1e-4, 1e-4, 1e-4, 1.0, 0.5, 1.0])
_LATEST = 30 * DAY  # from the planned dock: a trial that ends farther off has failed


class Ports:
    """The `origin` and the `target` of a leg, for states whose clocks count from its start."""

    def __init__(self, plan: Plan, leg: Leg, world: World) -> None:
        self.leg = leg
        self.epoch = float(leg.start.t)
        self.origin, self.target = (
            endpoint_of(end, plan.model, world, leg.end) for end in (leg.origin, leg.target)
        )

    def departures(self, clock: np.ndarray) -> np.ndarray:
        """km and km/s of ships that undock `clock` seconds late."""
        moved = _states(self.origin, self.epoch + np.append(clock, 0.0))
        return np.append(self.leg.start.r, self.leg.start.v) + (moved[:-1] - moved[-1])

    def misses(self, x: np.ndarray) -> np.ndarray:
        """Three km and three km/s that are zero at the target, as its `errors` has them."""
        if self.target.terminal:
            return self.target.errors(self.epoch + x[:, CLOCK], x[:, R], x[:, V])
        return x[:, Y] - self._near_arrival(self.target, x[:, CLOCK], _LATEST)

    def craft_states(self, clock: np.ndarray) -> np.ndarray:
        """km and km/s of the craft that the target stands beside."""
        return self._near_arrival(self.target.craft, clock, self.leg.end - self.epoch + _LATEST)

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """The derivative of one state's `misses`."""
        return differences(self.misses, x.reshape(1, STATE), _STEPS)[0, :, 1:]

    def _near_arrival(self, endpoint: Endpoint, clock: np.ndarray, within: float) -> np.ndarray:
        t = self.epoch + clock
        known = (abs(t - self.leg.end) < within) & endpoint.world.covers(t)
        there = _states(endpoint, np.append(np.where(known, t, self.leg.end), self.leg.end))
        # A craft's rough coast is shifted to be exact at the planned time.
        there = there[:-1] + (np.concatenate(endpoint.state(self.leg.end)) - there[-1])
        return np.where(known[:, None], there, np.nan)


def captured(misses: np.ndarray) -> np.ndarray:
    """Which pass the capture check."""
    return (norm(misses[:, R]) < DOCK_DISTANCE) & (norm(misses[:, V]) < DOCK_SPEED)


def _states(endpoint: Endpoint, t: np.ndarray) -> np.ndarray:
    # A three-body orbit's approximate states are too rough to dock by.
    times, index = np.unique(t, return_inverse=True)
    states = endpoint.exact_states(times) if endpoint.cycle else endpoint.states(times)
    return np.hstack(states)[index]
