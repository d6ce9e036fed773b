"""What a burn and a day of flight must save, and which of several plans is preferred."""

from typing import Any

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.table import group_minimum, least_of_each

BURN = 1e-3  # of the Δv
DAY_OF_FLIGHT = 1e-4  # of the Δv
_MOST_FOR_TIME = 0.003  # and for any number of days
SPLIT = 0.005  # of the Δv, for a burn that is only a second pass of a long one
TIE = 0.001  # km/s within which the earlier arrival wins
COST_BOUND = 20.0  # km/s from which a route is not tried
LAST_RESORT = 1e3  # km/s added to a candidate that is tried only if no other docks


def penalised(dv: Any, burns: Any, flight: Any) -> Any:
    """km/s to rank by: `dv`, with a charge for `burns` past two, and for seconds of `flight`."""
    return dv * (1 + BURN * (burns - 2) + np.minimum(DAY_OF_FLIGHT / DAY * flight, _MOST_FOR_TIME))


def least_in_row(rows: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For each entry, the least cost of any in its row."""
    return group_minimum(rows, costs, rows.max(initial=0) + 1)[rows]


def preferred(rows: np.ndarray, costs: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
    """The index of each row's best entry: of those that tie for the least cost, the first there."""
    if rows.size < 2:
        return np.arange(rows.size)
    return least_of_each(rows, np.where(costs <= least_in_row(rows, costs) + TIE, arrivals, np.inf))
