"""How a spiral's Δv and time change with its ship and its time limit.

Each revolution that is gained or lost puts a ripple on the true optimum. The averaged optimum has
none, so it gives the trend, and is scaled to pass through the leg's own figures.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.constants import MAX_FLIGHT
from ftjax.core.types import Scalar
from ftjax.planning.low_thrust.between_orbits import (
    LEAST_TIME_RATIO,
    MOST_TIME_RATIO,
    LowThrustPlanner,
)
from ftjax.planning.low_thrust.indirect.averaged import least_propellant
from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.newton import FINE, continued_to, solve
from ftjax.planning.low_thrust.refusal import NoSpiralError
from ftjax.planning.request import Request
from ftjax.sensitivity.averaged_optimum import following

_SWITCH_WIDTH = 0.05
_ON_THE_TANK, _NEARLY = 0.99, 0.99


class Trend:
    """That of the spiral for a `request`, which takes `dv` (km/s) and so many `seconds`.

    Those are the least if it is `soonest`, and else the ones that it was given. If no limit of the
    user's set them, it is `untimed`: they are a multiple of the least, and change with that.
    """

    def __init__(
        self, request: Request, dv: float, seconds: float, soonest: bool, untimed: bool
    ) -> None:
        ship = request.ship
        tank = ship.exhaust_speed * np.log(request.mass / request.reserve)
        self._own = np.array([ship.thrust / request.mass, ship.exhaust_speed, tank, seconds])
        planner = LowThrustPlanner(request.within(max_flight=MAX_FLIGHT, arrive_by=np.inf))
        extremal = quickest = _settled(planner, planner.free)
        shortest = LEAST_TIME_RATIO * quickest.duration
        self._on_the_tank = soonest and seconds > shortest and dv > _ON_THE_TANK * tank
        if self._on_the_tank or not soonest:
            cheapest = least_propellant(planner.free, max(seconds, shortest))
            extremal = _settled(planner, continued_to(cheapest, switch_width=_SWITCH_WIDTH))
        untimed |= seconds > _NEARLY * MOST_TIME_RATIO * quickest.duration
        self.untimed = untimed and not soonest and seconds < _NEARLY * MAX_FLIGHT
        self._quickest = following(quickest)
        self._least = self._quickest(np.zeros(3))[1] if self.untimed else np.nan
        self._optimum = following(extremal, self._on_the_tank)
        self._scale = np.array([dv, seconds]) / self._optimum(np.zeros(3))
        if not np.isfinite(self._scale).all():
            raise NoSpiralError("has an averaged optimum.")

    def __call__(
        self, push: Scalar, exhaust: Scalar, tank: Scalar, seconds: Scalar | None
    ) -> Array:
        """Its km/s and seconds, which are NaN if there is no such spiral. It is traced.

        The ship has `push` N/kg at the start, an `exhaust` speed and a `tank` in km/s. It is
        given so many `seconds`, or else keeps its rule for the time.
        """
        numbers = push, exhaust, tank, self._own[3] if seconds is None else seconds
        change = jnp.log(jnp.array(numbers) / self._own)
        given = change[2] if self._on_the_tank else change[3]
        if self.untimed and seconds is None:
            given = jnp.log(self._quickest(change[:3])[1] / self._least)
        return self._scale * self._optimum(jnp.append(change[:2], given))


def _settled(planner: LowThrustPlanner, free: Extremal | None) -> Extremal:
    guess = planner.phased_if_it_matters(free)
    if not (found := guess and solve(guess, FINE)):
        raise NoSpiralError("has an averaged optimum.")
    return found
