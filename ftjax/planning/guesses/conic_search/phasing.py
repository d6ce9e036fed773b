"""A shape's dates: the revolutions to wait, and to coast, that meet the target."""

from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import norm
from ftjax.impulsive.three_impulse import SEED
from ftjax.planning.costs import penalised
from ftjax.planning.guesses.conic_search.perturbations import precessions
from ftjax.planning.guesses.conic_search.pool import Pool, anchored, resumed
from ftjax.planning.request import Request

_BENDING = 0.5  # about the share of its speed that it costs to change a flight's time by all of it


class Phasings(NamedTuple):
    """Ways to fly the `row`s of a pool, and about what each would `cost` (km/s)."""

    row: np.ndarray
    revolutions: np.ndarray
    depart: np.ndarray
    arrive: np.ndarray
    cost: np.ndarray

    def starts(self, request: Request, body: str, pool: Pool, chosen: np.ndarray) -> np.ndarray:
        """Rows of `SEED` for those that are `chosen`."""
        pool = pool.take(self.row[chosen])
        starts = resumed(pool)
        route = pool.route
        added = self.revolutions[chosen] - pool.start.revolutions
        added = added * np.where(added == 0, 0.0, route.periods)
        coasts = np.diff(route.t) + np.where(pool.start.sense[:, None] > 0, added, added[:, ::-1])
        turn = precessions(request, body, route, coasts).sum(axis=1)
        starts[:, SEED.at.revolutions] = self.revolutions[chosen]
        starts[:, SEED.at.limits] = request.limits
        return anchored(request, body, starts, self.depart[chosen], self.arrive[chosen], turn)


def phasings(
    request: Request, pool: Pool, counts: int, rng: np.random.Generator, spread: float = 0.0
) -> Phasings:
    """Each route on every revolution of the origin, and with so many `counts` of its own.

    It meets the target at the nearest chance, give or take a random `spread` of a revolution.
    """
    earliest, latest, max_flight, arrive_by = request.limits
    route, origin, target = pool.route, request.origin.period, request.target.period
    row, revolutions, flight = _coasts(request, pool, counts, rng)
    depart, arrive = route.t[row, :1], route.t[row, -1:]
    waits = np.arange(np.ceil((latest - earliest) / origin) + 1)
    depart = depart + origin * (np.ceil((earliest - depart) / origin - 0.5) + waits)

    wanted = np.rint(
        (depart + flight - arrive) / target + spread * rng.standard_normal(flight.shape)
    )
    longest = max_flight + 0.02 * min(max_flight, target)
    last = np.floor((np.minimum(depart + longest, arrive_by) - arrive) / target)
    first = np.floor((depart - arrive) / target) + 1
    arrive = arrive + target * np.maximum(np.minimum(wanted, last), first)
    bent = np.abs(np.log((arrive - depart) / flight)) + np.maximum(arrive - arrive_by, 0) / flight
    bent += 2 * np.pi / origin * np.maximum(np.maximum(earliest - depart, depart - latest), 0.0)
    speed = np.minimum(norm(route.before[:, :3]), norm(route.after[:, -3:]))[row, None]
    cost = np.hypot(route.cost[row, None], _BENDING * speed * bent)
    cost = penalised(cost, 2 + pool.start.third[row, None], arrive - depart)
    rows = row.repeat(waits.size), revolutions.repeat(waits.size, axis=0)
    return Phasings(*rows, depart.ravel(), arrive.ravel(), cost.ravel())


def _coasts(
    request: Request, pool: Pool, counts: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, each with revolutions for its two coasts that fit in the time, and that flight's time.

    They are none, the most on either coast, and others at random.
    """
    route, start = pool.route, pool.start
    periods = np.minimum(route.periods, 1e12)
    periods[start.third == 0, 0] = 1e12
    bare = route.flight - (start.revolutions * periods).sum(axis=1)
    bare = np.where(bare > 0, bare, route.flight)  # it went round a coast that it should not have
    spare = np.maximum(1.03 * request.limits.max_flight - bare, 0.0)[:, None]
    shares = rng.random((2, len(bare), counts)) ** 2
    shares[..., :3] = np.array([[0, 1, 0], [0, 0, 1]])[:, None] * (1 - 1e-9)

    def turns(coast: int, seconds: np.ndarray) -> np.ndarray:
        most = np.minimum(seconds // periods[:, coast, None], min(request.max_revolutions, 1e5))
        return np.floor(shares[coast] * (most + 1))

    # Each coast starts with the revolutions that the engine's rest takes.
    rest = np.ceil(np.maximum(request.case.min_coast - 0.5 * bare, 0.0)[:, None] / periods)
    rest *= periods < 1e12
    spare = np.maximum(spare - (rest * periods).sum(axis=1, keepdims=True), 0.0)
    first = turns(0, spare)
    second = turns(1, spare - first * periods[:, :1]) + rest[:, 1:]
    first = first + rest[:, :1]
    keys = np.unique((np.arange(len(bare))[:, None] * 2**20 + first) * 2**20 + second).astype(int)
    row = keys >> 40
    revolutions = np.column_stack([keys >> 20, keys]) % 2**20
    return row, revolutions, (bare[row] + (revolutions * periods[row]).sum(axis=1))[:, None]
