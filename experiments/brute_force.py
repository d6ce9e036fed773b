"""Bounds on a route's cost, by searches that spend many times the planner's effort."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import differential_evolution

import ftjax as ft
from ftjax.core.constants import RADIUS

NO_ROUTE = 99.0  # km/s


@jax.jit
def _cost(gm: float, floor: float, x: Any, leave: Any, meet: Any) -> Any:
    """km/s: any first impulse, a coast, and then one of Lambert's arcs. `x` has a row each."""
    r1, v1 = leave
    r3, v3 = meet
    flight = x[:, 1]
    share = x[:, 2]
    first = x[:, 3:6] * jnp.abs(x[:, 3:6]) * jnp.linalg.norm(v1, axis=1, keepdims=True)
    r2, v2 = ft.kepler(gm, r1, v1 + first, share * flight)
    arc = ft.lambert(
        gm, r2, r3, (1 - share) * flight,
        revs=jnp.floor(x[:, 6] ** 3), branch=x[:, 7] > 0, prograde=x[:, 8] > 0,
    )  # fmt: skip
    cost = sum(jnp.linalg.norm(dv, axis=1) for dv in (first, arc.v1 - v2, v3 - arc.v2))
    orbits = (ft.elements_from_state(gm, r2, v) for v in (v2, arc.v1))
    lowest = jnp.minimum(*(orbit.a * (1 - orbit.e) for orbit in orbits))
    return jnp.where(arc.ok & (lowest > floor), cost, NO_ROUTE)


def three_impulses(plan: ft.Plan, restarts: int = 4, generations: int = 250) -> float:
    """km/s between the ends of `plan`, two orbits of one body, in the two-body problem.

    It is a blind search by differential evolution, from either end, within the plan's limits.
    It shares only Kepler's and Lambert's solvers with ftjax.
    """
    (leg,) = plan.legs
    model = plan.model
    earliest, latest, max_flight = leg.limits.earliest, leg.limits.latest, leg.limits.max_flight
    orbits = [ft.station(end) if isinstance(end, str) else end for end in (leg.origin, leg.target)]
    body = orbits[0].body
    paths = [orbit.path(model) for orbit in orbits]
    gm = model.gm_moon if body == "moon" else model.gm_earth
    floor = RADIUS[body] + getattr(plan.floors, body)

    def costs(columns: np.ndarray, sense: int) -> np.ndarray:
        times = earliest + columns[0], earliest + columns[0] + columns[1]
        states = (path.local_state(t, xp=np) for path, t in zip(paths, times, strict=True))
        ends = [(r, sense * v) for r, v in states][::sense]
        return np.asarray(_cost(gm, floor, columns.T, *ends))

    revolutions = max_flight / min(2 * np.pi / path.mean_rate for path in paths) + 1
    times = [(0, latest - earliest), (60, max_flight), (0, 1)]
    bounds = [*times, *[(-1, 1)] * 3, (0, np.cbrt(revolutions)), (-1, 1), (-1, 1)]
    options = {"popsize": 16, "maxiter": generations, "recombination": 0.95, "tol": 1e-5}
    options |= {"vectorized": True, "updating": "deferred", "polish": False}
    return min(
        differential_evolution(costs, bounds, (sense,), seed=seed, **options).fun
        for sense in (1, -1)
        for seed in range(restarts)
    )


def every_window(plan: ft.Plan) -> float:
    """km/s of the best of every promising day's own plan, in the full model.

    Conics are too rough for a bound on a route to the Moon, so this one uses ftjax's solver. It
    tests the planner's choice of which few guesses to solve.
    """
    limits = plan.legs[0].limits
    given = {"ship": plan.ship, "model": plan.model, "progress": False}
    windows = ft.search_windows(plan.origin, plan.target, limits.earliest, limits.latest, **given)
    return np.nanmin(windows.dv, initial=NO_ROUTE)
