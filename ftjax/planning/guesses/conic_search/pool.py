"""Many routes about one body, each with the start that it descended from."""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.vectors import NORTH, cross, norm, rotate, unit
from ftjax.impulsive.three_impulse import (
    ROUTE,
    SEED,
    ConicRoute,
    Geometry,
    Seed,
    optimise_lanes,
)
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.conic_search.perturbations import precession, precessions, tide
from ftjax.planning.guesses.family import FARTHEST, ellipse_body
from ftjax.planning.request import Request
from ftjax.runtime.batching import Lanes, worth_spreading

SHAPE = Geometry._make(range(len(Geometry._fields)))

_WIDTH = 16  # lanes
_ADRIFT = 2e-3  # of an end's radius or speed: a route this far off its true path is fitted again
_REFITS = 3
_COST_BOUND = 100.0  # km/s
_FURTHEST_SLIDE = 40 * DAY


class Descending(NamedTuple):
    """Whether to meet the target's phase, how firmly to hold each condition, and for how long."""

    timed: bool
    stiffness: float
    iterations: int


class Pool(NamedTuple):
    """Rows of `SEED`, and of the `ROUTE` that each led to."""

    starts: np.ndarray
    routes: np.ndarray

    @property
    def start(self) -> Seed:
        return SEED.of_rows(self.starts)

    @property
    def route(self) -> ConicRoute:
        return ROUTE.of_rows(self.routes)

    @property
    def cost(self) -> np.ndarray:
        """km/s, and infinite for no route."""
        return self.routes[:, ROUTE.at.cost]

    def take(self, index: np.ndarray | slice) -> "Pool":
        """The rows at `index`."""
        return Pool(self.starts[index], self.routes[index])

    def leaving_at(self, t: np.ndarray) -> "Pool":
        """The same routes, each timed to begin at its `t` and to end after its own `flight`."""
        route = self.route
        routes = self.routes.copy()
        # The far end of an untimed route has the target's own clock, so only the shot is trusted.
        first, second = np.diff(route.t).T
        middle = np.where(self.start.sense > 0, first, route.flight - second)
        routes[:, ROUTE.at.t] = np.column_stack([t, t + middle, t + route.flight])
        return self._replace(routes=routes)

    def joined(self, other: "Pool") -> "Pool":
        """These rows, and then the `other`'s."""
        return Pool._make(map(np.concatenate, zip(self, other, strict=True)))


def optimiser(spread: bool = False) -> Lanes:
    """The compiled descent, which starts to compile now."""
    return Lanes(optimise_lanes, None, None, SEED.size, _WIDTH, 4 * _WIDTH, spread)


def random_starts(request: Request, body: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows of `SEED`, scattered over the allowed times and over every shape of route."""
    earliest, latest, max_flight, arrive_by = request.limits
    # A craft that is on its way may have its chance at once, and need only a short flight.
    bias = 1 if ellipse_body(request) == body else 4
    if bias > 1:
        latest = _lasts_until(request.origin, earliest, latest)
        arrive_by = _lasts_until(request.target, earliest, min(latest + max_flight, arrive_by))
        latest = min(latest, arrive_by)
    depart = earliest + (latest - earliest) * rng.random(count) ** bias
    flight = np.minimum(max_flight, arrive_by - depart) * rng.uniform(0.2, 1.0, count) ** bias
    shape = rng.standard_normal((count, len(SHAPE))) * Geometry(0, 0, 0.1, 0.2, 0, 0, 0.8, 0.2)
    shape[:, [SHAPE.energy, SHAPE.sweep]] = rng.uniform([-0.7, 1.5], [2.2, 4.8], (count, 2))
    ends = request.origin, request.target
    turns = flight // min(end.period for end in ends) * (rng.random(count) < 0.5)
    farthest = max(FARTHEST[body], *(1.2 * end.radius * (1 + end.eccentricity) for end in ends))
    start = Seed(
        shape=shape,
        ends=0.0,
        revolutions=np.outer(turns * (bias > 1), [1, 0]),
        third=np.arange(count) >= (count // 3 if request.max_impulses > 2 else 2 * count // 3),
        sense=1 - 2 * (np.arange(count) % 2),
        timed=0.0,
        limits=(earliest, latest, min(max_flight, arrive_by - earliest), arrive_by),
        radii=(request.floor_radius(body), farthest),
        gm=request.origin.gm(body),
        wander=0.0,
        stiffness=0.0,
        iterations=0.0,
    )
    # A coast turns with the target's plane, as a first guess: as if that were held from the start.
    arrive = depart + flight
    turn = precession(request, body, *request.target.states(arrive, body), flight)
    return anchored(request, body, SEED.to_rows(start, (count,)), depart, arrive, turn)


def _lasts_until(site: Endpoint, start: float, stop: float) -> float:
    """`stop`, or a time just before the craft hits a surface."""
    times = start + (stop - start) * np.append(0.0, np.geomspace(1e-6, 1.0, 150))
    return times[max(np.isfinite(site.states(times)[0][:, 0]).sum() - 1, 0)]


def anchored(
    request: Request,
    body: str,
    starts: np.ndarray,
    depart: np.ndarray,
    arrive: np.ndarray,
    turn: Any,
) -> np.ndarray:
    """`starts`, from the origin's mean state at `depart` to the target's at `arrive`.

    The coasts are plain conics, so the target is turned back by as much as J2 would `turn` them.
    """
    origin = request.origin.mean_states(depart, body)
    target = request.target.mean_states(arrive, body)
    if np.any(turn):
        r, v = rotate(
            rotate(np.array(target), unit(cross(*target)), -turn[:, 1]), NORTH, -turn[:, 0]
        )
        target = r, v
    starts[:, SEED.at.ends] = np.column_stack([depart, *origin, arrive, *target])
    if request.origin.model.moon and ellipse_body(request) != body:
        ends = (depart, origin[0]), (arrive, target[0])
        starts[:, SEED.at.wander] = np.transpose([tide(request, body, *end) for end in ends])
    starts[:, [SHAPE.leave, SHAPE.meet]] = 0.0
    return starts


def descended(starts: np.ndarray, descent: Descending) -> Pool:
    """The local optimum near each of `starts`."""
    starts[:, [SEED.at.timed, SEED.at.stiffness, SEED.at.iterations]] = descent
    spread = len(starts) > 4 * _WIDTH and worth_spreading(len(starts))
    routes = optimiser(spread)(starts, heavy=True)
    routes = routes.reshape(len(starts), ROUTE.size).copy()
    route = ROUTE.of_rows(routes)
    # A descent may end far from anything that it was asked for.
    slid = np.abs(route.t[:, ::2] - starts[:, SEED.at.ends][:, ::7]).max(axis=1)
    route.cost[~((route.cost < _COST_BOUND) & (slid < _FURTHEST_SLIDE))] = np.inf
    return Pool(starts, routes)


def resumed(pool: Pool) -> np.ndarray:
    """Starts with the shapes that the `pool` came to."""
    starts = pool.starts.copy()
    starts[:, SEED.at.shape] = pool.routes[:, ROUTE.at.shape]
    return starts


def on_true_paths(request: Request, body: str, pool: Pool, descent: Descending) -> Pool:
    """The `pool`, fitted again wherever an end's conic has strayed from the end itself."""
    pool = pool.take(np.isfinite(pool.cost))
    for refits in range(_REFITS + 1):
        route = pool.route
        turn = precessions(request, body, route, np.diff(route.t)).sum(axis=1)
        starts = anchored(request, body, resumed(pool), route.t[:, 0], route.t[:, -1], turn)
        true = starts[:, SEED.at.ends].reshape(-1, 2, 7)[..., 1:].reshape(-1, 4, 3)
        own = route.r[:, :3], route.before[:, :3], route.r[:, -3:], route.after[:, -3:]
        gaps = norm(np.stack(own, axis=1) - true) / norm(true)
        # Across a track's manoeuvre, only the velocity shows that the conic is another one.
        off = gaps[:, ::2].max(axis=1)
        adrift = ~(gaps.max(axis=1) < _ADRIFT)
        if refits == _REFITS or not adrift.any():
            break
        again = descended(starts[adrift], descent)
        pool = pool.take(~adrift).joined(again.take(np.isfinite(again.cost)))
    return pool.take(off < 25 * _ADRIFT)
