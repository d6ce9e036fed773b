"""Routes between two ends near the Moon, where the Earth's tide can do most of the turning.

A fan of real flights leaves the origin, and another is flown backward from the target. Pairs that
pass near each other are drawn together, and a burn joins them there.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.status import Status
from ftjax.core.vectors import norm
from ftjax.numerics.optimise.total_length import shorten
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.fan import (
    DRIFT,
    Assisted,
    Reach,
    earth_ends,
    fly_fan,
    is_loose,
    launches_from,
    undocking,
)
from ftjax.planning.guesses.injection import has_phase_to_spare
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

_TIDAL = 4 * DAY  # of flight: in less, it can only help by turning a plane that is fixed
_REACH = Reach(burns=(0.01, 0.4), energies=(-0.25, 0.05), turn=0.15)
_FLIGHTS, _STEPS = 5000, 300  # in each fan, and of a coast
_LOOKS, _LONGEST = 12, 30 * DAY  # at each flight of a fan, and its seconds at most
_FARTHEST = 160_000.0  # km from the Moon
_NEIGHBOURS = 4
_KINDS = 16  # of burn by its size, and of date in the longest flight
_PAIRS, _PAIRS_A_DATE = 120, 4  # that are drawn together: in all, and at the least
_GAP = 0.3  # km/s for each radian of a gap in position, seen from the Moon
_MET = 0.02  # radians of such a gap, which the solver can close
_UNWANTED = 4.0  # times its size, for a burn at the meeting that the limits do not allow
_SLIGHT = 0.03  # km/s, under which a fan is too coarse to find a saving


class Meeting(Assisted):
    """The cheapest meetings of the two fans on each date."""

    tries, allowance, apart = 24, 0.1, 0.05

    def fits(self, request: Request) -> bool:
        ends = request.origin, request.target
        helps = request.limits.max_flight > _TIDAL or not any(end.free_plane for end in ends)
        return (
            earth_ends(request) == 0
            and request.max_burns > 1
            and any(map(is_loose, ends))
            and helps
        )

    def least_dv(self, request: Request) -> float:
        return _SLIGHT

    def propose(self, request: Request) -> Iterator[Routes]:
        earliest, latest, max_flight, arrive_by = request.limits
        for routes in _meetings(request):
            yield routes if request.max_burns > 2 else routes.impulses([0, 2])
        # With no time to wait for the best point of its orbit, a ship may undock and drift there.
        if request.max_burns > 2 and latest - earliest < (request.origin.cycle or 0.0):
            last = min(latest + max_flight, arrive_by)
            stop = latest + DRIFT * (last - latest)
            for late in _meetings(request.within(earliest=latest, latest=stop, arrive_by=last)):
                yield undocking(request, late if request.max_burns > 3 else late.impulses([0, 2]))


def _meetings(request: Request) -> Iterator[Routes]:
    """A table of routes of three impulses, unless no two flights come near each other."""
    earliest, latest, max_flight, arrive_by = request.limits
    step = min(max_flight, _LONGEST) / _LOOKS
    last = min(latest + max_flight, arrive_by)
    sides = Side(request, 1, earliest, latest), Side(request, -1, earliest + step, last)
    if not (x := _near_misses(sides, step)).size:
        return

    def terms_at(x: np.ndarray) -> np.ndarray:
        pairs = Meetings.of(sides, x.reshape(-1, x.shape[2]))
        return pairs.terms(request).reshape(*x.shape[:2], -1, 3)

    found = Meetings.of(sides, shorten(terms_at, x, strictest=5.0))
    r, before = np.split(found.coming[:, None], 2, axis=2)
    joining = Routes.of(found.t[:, None], r, before, found.going[:, None, 3:], True)
    routes = found.first.then(joining).then(found.last)
    yield routes.replace(cost=norm(found.terms(request)).sum(axis=1))[norm(found.gap) < _MET]


class Side(NamedTuple):
    """The flights that leave the origin between two times, or reach the target if `way` is −1.

    Each has four unknowns: its date in days from the `start`, and three for its burn.
    """

    request: Request
    way: int
    start: float
    stop: float

    @property
    def endpoint(self) -> Endpoint:
        return (self.request.origin, self.request.target)[self.way < 0]

    def dates(self, shares: np.ndarray) -> np.ndarray:
        """Days for `shares` from 0 to 1. Half are spread by the angle that a loose end sweeps,
        since it passes its perilune in an hour, and a burn does the most there."""
        t = np.linspace(self.start, self.stop, _FLIGHTS)
        r, v = self.endpoint.states(t, "moon")
        rates = np.nan_to_num(norm(v) / norm(r)) * is_loose(self.endpoint)
        weights = np.cumsum(1 + rates / (rates.mean() + 1e-300))
        return (np.interp(shares, weights / weights[-1], t) - self.start) / DAY

    def launches(self, x: np.ndarray) -> Routes:
        """The burns of these unknowns."""
        endpoint = self.endpoint
        t = (self.start + DAY * x[:, 0]).clip(self.start, self.stop)
        burn = x[:, 1:].copy()
        any_phase = endpoint.body == "moon" and has_phase_to_spare(self.request, endpoint, self.way)
        if any_phase:  # so that the place on the orbit stays as the date moves
            burn[:, 1] = (burn[:, 1] - (t - self.start) / endpoint.period) % 1
        return launches_from(endpoint, t, burn, -self.way, _REACH, any_phase)

    def leaving(self, launches: Routes) -> np.ndarray:
        """`r` and `v` from the Moon, in six columns, on the coast's side of the burns."""
        return np.hstack([launches.r[:, 0], (launches.before, launches.after)[self.way > 0][:, 0]])

    def coasted(self, t: np.ndarray, y: np.ndarray, until: np.ndarray) -> np.ndarray:
        """Those states at the times `until`. NaN after an impact, or on the burn's other side."""
        endpoint, floors = self.request.origin, self.request.floors
        end = fly_fan(endpoint, (t, y[:, :3], y[:, 3:]), until - t, floors, _STEPS)
        flown = (end.status == Status.OK) & (self.way * (until - t) > 0)
        y = np.hstack([end.r, end.v]) - np.hstack(endpoint.moon(until))
        return np.where(flown[:, None], y, np.nan)


class _Fan(NamedTuple):
    """Each flight's unknowns `x`, its kind and its burn. Then for each look, its flight, date and
    state.

    A date counts steps from the request's earliest time.
    """

    x: np.ndarray
    kinds: np.ndarray
    launches: Routes
    flights: np.ndarray
    dates: np.ndarray
    states: np.ndarray

    @classmethod
    def of(cls, side: Side, step: float) -> "_Fan":
        earliest, arrive_by = side.request.limits.earliest, side.request.limits.arrive_by
        x = np.random.default_rng(0).random((_FLIGHTS, 4))
        kinds = np.floor(x[:, 0] * (1 + _KINDS * (side.stop - side.start) / (_LOOKS * step)))
        kinds = kinds * _KINDS + np.floor(x[:, 1] * _KINDS)
        x[:, 0] = side.dates(x[:, 0])
        launches = side.launches(x)
        looks = list[tuple[np.ndarray, ...]]()
        flight = np.arange(_FLIGHTS)
        t = launches.t[:, 0]
        y = side.leaving(launches)
        date = np.rint((t - earliest) / step)
        while flight.size and len(looks) < _LOOKS:
            date = date + side.way
            y = side.coasted(t, y, earliest + date * step)
            t = earliest + date * step
            kept = (norm(y[:, :3]) < _FARTHEST) & (t > earliest) & (t < arrive_by)
            flight, date, t, y = (field[kept] for field in (flight, date, t, y))
            looks.append((flight, date, y))
        return cls(x, kinds, launches, *map(np.concatenate, zip(*looks, strict=True)))


class Meetings(NamedTuple):
    """The burns `first` and `last` of pairs of flights, and the states of each at the times `t`."""

    t: np.ndarray
    first: Routes
    last: Routes
    coming: np.ndarray
    going: np.ndarray

    @classmethod
    def of(cls, sides: tuple[Side, Side], x: np.ndarray) -> "Meetings":
        """A row of `x` has each side's unknowns, and then the days from the start to their
        meeting."""
        halves = [side.launches(x[:, 4 * k : 4 * k + 4]) for k, side in enumerate(sides)]
        t = sides[0].start + DAY * x[:, -1]
        coming, going = np.empty((2, len(x), 6))
        for side, half, states in zip(sides, halves, (coming, going), strict=True):
            # Most nudges of a pair leave one of its flights as it was.
            flights = np.column_stack([half.t, t, side.leaving(half)])
            flights, each = np.unique(flights, axis=0, return_inverse=True)
            states[:] = side.coasted(flights[:, 0], flights[:, 2:], flights[:, 1])[each.ravel()]
        return cls(t, halves[0], halves[1], coming, going)

    @property
    def gap(self) -> np.ndarray:
        """The miss in position, as a share of the distance from the Moon."""
        return (self.going - self.coming)[:, :3] / norm(self.coming[:, :3])[:, None]

    def terms(self, request: Request) -> np.ndarray:
        """Vectors whose lengths add up to the cost: the three burns, the gap and any lateness."""
        late = np.maximum(self.last.t - self.first.t - request.limits.max_flight, 0.0) / DAY
        sizes = (
            size * np.eye(3)[0]
            for size in (self.first.cost[:, None], self.last.cost[:, None], late)
        )
        burn = (self.going - self.coming)[:, 3:] * (1.0 if request.max_burns > 2 else _UNWANTED)
        return np.stack([*sizes, burn, _GAP * self.gap], axis=1)


def _near_misses(sides: tuple[Side, Side], step: float) -> np.ndarray:
    """The unknowns of the pairs that come the nearest, at looks a `step` apart."""
    from scipy.spatial import KDTree

    one, other = (_Fan.of(side, step) for side in sides)
    request = sides[0].request
    earliest = request.limits.earliest
    pairs = [np.zeros((0, 9))]
    dates = np.intersect1d(one.dates, other.dates)
    for date in dates:
        i = np.flatnonzero(one.dates == date)
        j = np.flatnonzero(other.dates == date)
        ranks = range(1, min(_NEIGHBOURS, j.size) + 1)
        _, near = KDTree(_marks(other.states[j])).query(_marks(one.states[i]), ranks)
        i = i.repeat(len(ranks))
        j = j[near.ravel()]
        t = earliest + date * step
        first, last = one.flights[i], other.flights[j]
        burns = one.launches[first], other.launches[last]
        met = Meetings(t, *burns, one.states[i], other.states[j])
        best = np.argsort(norm(met.terms(request)).sum(axis=1))
        # Neighbours lead to one optimum, so one pair will do for each kind of first flight.
        best = best[np.sort(np.unique(one.kinds[first[best]], return_index=True)[1])]
        best = best[: max(_PAIRS // dates.size, _PAIRS_A_DATE)]
        days = np.full(best.size, date * step / DAY)
        pairs.append(np.column_stack([one.x[first[best]], other.x[last[best]], days]))
    return np.concatenate(pairs)


def _marks(y: np.ndarray) -> np.ndarray:
    """Coordinates in which the distance between two states is about the km/s of joining them."""
    distance = norm(y[:, :3])[:, None]
    return np.hstack([_GAP * y[:, :3] / distance, _GAP * np.log(distance), y[:, 3:]])
