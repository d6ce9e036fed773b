"""What the families of ballistic routes share: their search, and the coast from the Moon."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import DEFAULT_SHIP
from ftjax.flight.sampling import coast_through
from ftjax.numerics.optimise.evolution import Generations, evolve
from ftjax.places.endpoint import ROUGH, Endpoint
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

LONGEST = 180 * DAY


def cheapest_ballistic(
    request: Request,
    trial: Callable[[np.ndarray], tuple[np.ndarray, Routes]],
    seconds: float,
    trials_a_day: int,
) -> Routes:
    """The cheapest routes that differ in their dates, or the best of each day for windows.

    `trial(x)` gives the rows of `x` that lead anywhere, and their routes. The first of its four
    numbers is a share of the `seconds` in which the ship may be at the Moon.
    """
    windows = np.isfinite(request.slot)

    def by_dates(x: np.ndarray) -> tuple[Any, ...]:
        rows, routes = trial(x)
        depart, arrive = (routes.t[:, [0, -1]] - request.limits.earliest).T
        kinds = depart // DAY if windows else 1000 * (depart // (3 * DAY)) + arrive // (5 * DAY)
        return rows, kinds, routes

    days = seconds / DAY
    spread = np.array([0.3 / max(days, 1.0), 0.02, 0.02, 0.02])
    generations = Generations(int(trials_a_day * max(days, 60)), 6, 24, 100, spread)
    routes: Routes = evolve(by_dates, generations)[: None if windows else generations.parents]
    return routes.replace(ballistic=np.ones(len(routes), bool))


def coast_from_the_moon(
    far: Endpoint, routes: Routes, row: int, sense: int, until: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, and km and km/s from the Earth, from one route's impulse at `far` to near `until`.

    That impulse is its last if the `sense` is 1, and else its first.
    """
    at = row, -1 if sense > 0 else 0
    t = routes.t[at]
    r, v = np.add((routes.r[at], (routes.before if sense > 0 else routes.after)[at]), far.moon(t))
    times = np.linspace(t, until, 60)[:-2]
    r, v = coast_through(
        far.world.without_fields(), (t, r, v, DEFAULT_SHIP.full_mass), times, ROUGH
    )
    return times, r, v
