"""How a spiral's Δv and time change with its ship and its time limit.

Each revolution that is gained or lost puts a ripple on the true optimum. The averaged optimum has
none, so it gives the trend, and is scaled to pass through the leg's own figures.
"""

import numpy as np

from ftjax.core.constants import MAX_FLIGHT
from ftjax.planning.low_thrust.between_orbits import (
    LEAST_TIME_RATIO,
    MOST_TIME_RATIO,
    LowThrustPlanner,
)
from ftjax.planning.low_thrust.indirect.averaged import least_propellant, stretched
from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.newton import FINE, continued_to, solve
from ftjax.planning.low_thrust.refusal import NoSpiralError
from ftjax.planning.request import Request

_PROBE = 2e-4  # of each logarithm
_SWITCH_WIDTH = 0.05
_ON_THE_TANK, _NEARLY, _SAME = 0.99, 0.99, 1e-7


class Trend:
    """That of the spiral for a `request`, which takes `dv` (km/s) and so many `seconds`.

    Those are the least if it is `soonest`, and else the ones that it was given. If no limit of the
    user's set them, it is `untimed`: they are a multiple of the least, and change with that.
    """

    def __init__(
        self, request: Request, dv: float, seconds: float, soonest: bool, untimed: bool
    ) -> None:
        self._request = request.within(max_flight=MAX_FLIGHT, arrive_by=np.inf)
        ship = request.ship
        self._own = np.array([dv, seconds])
        numbers = np.log([ship.thrust / request.mass, ship.exhaust_speed])
        quickest = self._solved(numbers, None)
        self._share = dv / (ship.exhaust_speed * np.log(request.mass / request.reserve))
        slowed = seconds > LEAST_TIME_RATIO * quickest.duration
        self._on_the_tank = soonest and slowed and self._share > _ON_THE_TANK
        given = self._on_the_tank or not soonest
        self._seconds = max(seconds, LEAST_TIME_RATIO * quickest.duration) if given else None
        self._time_ratio = (self._seconds or 0.0) / quickest.duration
        untimed |= self._time_ratio > _NEARLY * MOST_TIME_RATIO
        self.untimed = untimed and not soonest and seconds < _NEARLY * MAX_FLIGHT
        self._scale = self._own / _figures(self._solved(numbers, self._seconds))

    def __call__(self, logs: np.ndarray, timed: bool) -> np.ndarray:
        """A row for the Δv and one for the seconds: each its value, and its slopes in the `logs`.

        Those are of the N/kg at the start, of the exhaust speed, of the km/s in the tank, and of
        the seconds that it is given if it is `timed`. It is NaN if there is no such spiral.
        """
        try:
            if self._on_the_tank:
                return self._with_the_tank_spent(logs)
            if self._seconds is None or not (timed or self.untimed):
                jets = self._jets(logs, self._seconds)
                time_slopes = np.zeros(4)
            elif timed:
                seconds = self._seconds * np.exp(logs[3]) / self._own[1]
                jets = self._jets(logs, seconds)
                time_slopes = np.eye(4)[3]
            else:
                least, *slopes, _ = _jets(self._solved(logs, None))[1]
                jets = self._jets(logs, self._time_ratio * least)
                time_slopes = np.array([*slopes, 0, 0]) / least
        except NoSpiralError:
            return np.full((2, 5), np.nan)
        return np.pad(jets[:, :3], ((0, 0), (0, 2))) + jets[:, 3:] * np.append(0, time_slopes)

    def _with_the_tank_spent(self, logs: np.ndarray) -> np.ndarray:
        """More time takes the place of whatever the tank lacks."""
        seconds = self._seconds
        wanted = self._share * np.exp(logs[2])
        for _ in range(20):
            jets = self._jets(logs, seconds)
            if abs(excess := jets[0, 0] - wanted) < _SAME * wanted:
                longer = np.array([*-jets[0, 1:3], wanted, 0]) / jets[0, 3]
                return np.array([[wanted, 0, 0, wanted, 0], jets[1, 0] * np.append(1, longer)])
            seconds *= np.exp(np.clip(-excess / jets[0, 3], -0.1, 0.3))
        raise NoSpiralError("spends its tank.")

    def _jets(self, logs: np.ndarray, seconds: float | None) -> np.ndarray:
        return self._scale[:, None] * _jets(self._solved(logs, seconds))

    def _planner(self, logs: np.ndarray) -> LowThrustPlanner:
        old = self._request.ship
        mass = self._request.mass
        push, exhaust = np.exp(logs[:2])
        isp = old.isp * exhaust / old.exhaust_speed
        return LowThrustPlanner(self._request.within(thrust=push * mass, isp=isp))

    def _solved(self, logs: np.ndarray, seconds: float | None) -> Extremal:
        """The quickest, or the cheapest in so many `seconds`."""
        planner = self._planner(logs)
        found: Extremal | None = planner.free
        if seconds is not None:
            found = (
                least_propellant(planner.free, seconds) if seconds > planner.free.duration else None
            )
            found = continued_to(found, switch_width=_SWITCH_WIDTH)
        return _settled(planner.phased_if_it_matters(found))


def _settled(guess: Extremal | None) -> Extremal:
    if not (found := guess and solve(guess, FINE)):
        raise NoSpiralError("has an averaged optimum.")
    return found


def _figures(extremal: Extremal) -> np.ndarray:
    """km/s and seconds."""
    dynamics = extremal.dynamics
    burnt = dynamics.depletion * extremal.fired / dynamics.seconds
    exhaust = dynamics.speed * dynamics.thrust / dynamics.depletion
    return np.array([-exhaust * np.log1p(-burnt), extremal.duration])


def _jets(extremal: Extremal) -> np.ndarray:
    """Its figures, and their slopes in the logarithms of the thrust, the Isp and any given time."""
    dynamics = extremal.dynamics

    def probed(logs: np.ndarray) -> np.ndarray:
        thrust, isp, time = np.exp(logs)
        guess = extremal
        if time != 1 and not extremal.soonest:
            guess = stretched(extremal, time * extremal.duration)
        changed = {"thrust": thrust, "depletion": dynamics.depletion * thrust / isp}
        return _figures(_settled(guess.but(steps=dynamics.steps, **changed)))

    slopes = [(probed(probe) - probed(-probe)) / (2 * _PROBE) for probe in _PROBE * np.eye(3)]
    return np.column_stack([_figures(extremal), *slopes])
