"""Between nearby orbits: phasing, and drifting while J2 turns the plane, with any count of burns.

Near one orbit the problem is convex. Linearised about a trajectory, the least total impulse over
a grid of longitudes is a cone programme, which gives the count and the places of the impulses
globally. It is solved again about each answer: first with the phase left free, and then for the
whole counts of revolutions on either side of that optimum. The last passes take their miss from
real flights, so the guess holds in the whole model.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ftjax.core.constants import DAY, EARTH_OBLATENESS
from ftjax.core.status import Status
from ftjax.core.table import Table
from ftjax.core.vectors import NORTH, angle_between, cross, norm, rtn_axes
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import SURFACE
from ftjax.impulsive.secular import (
    LONGITUDE,
    Secular,
    carried,
    clearances,
    difference,
    precessed,
)
from ftjax.numerics.optimise.total_length import least_total_length
from ftjax.places.endpoint import ROUGH
from ftjax.planning.costs import SPLIT, TIE
from ftjax.planning.guesses.family import RouteFamily, ellipse_body
from ftjax.planning.request import CASE, Request
from ftjax.planning.routes import Routes
from ftjax.twobody.slow_elements import TURN

_NEARBY = 0.25  # in eccentricity, in the logarithm of the size, and in radians of plane
_STARTS = 4  # spans of the longest flight, spread over the wait
# Seven revolutions: the first two, three between, and the last two.
_GRID = np.linspace(0.0, 1.0, 7 * 24)
_CHECKPOINTS = np.array([0.25, 0.5, 0.75])  # shares of the flight at which the floor is held
_HEADROOM = 12.0  # km over the floor, for the swing that J2 gives the radius
_ONE_IMPULSE = 0.4  # radians within which two are joined
_SLIGHT = 0.005  # of the Δv: a smaller impulse is dropped
_IN_PHASE = 0.02  # radians of miss that the solver can close
_CLOSED = np.array([1e-6] * LONGITUDE + [0.1 * _IN_PHASE])  # of each element: 1 cm/s in low orbit
_INSIDE = 0.01  # revolutions by which a transfer keeps inside its limits
_SPARE = 1.15  # of a burn's time, since the ship is only about the nominal one
_DAMPING = 1e-4  # of the closing step, which leaves alone what the impulses can hardly change


class Convex(RouteFamily):
    """For two orbits of one body that differ little, but in their phases and their nodes."""

    tries = 2

    def fits(self, request: Request) -> bool:
        ends = (request.origin, request.target)
        body = ellipse_body(request)
        if not body or request.max_impulses < 3 or request.coasts_in or request.thorough:
            return False
        sizes = [end.eccentricity for end in ends] + [abs(np.log(ends[0].radius / ends[1].radius))]
        fixed = all(set(end.free_elements) <= {"nu"} for end in ends)
        if max(sizes) > _NEARBY or not fixed or request.limits.max_flight < 1.5 * ends[0].period:
            return False
        poles = np.array(
            [cross(*end.states(np.clip(request.limits.earliest, *end.span), body)) for end in ends]
        )
        drifts = body == "earth" and request.origin.model.j2 and request.limits.max_flight > DAY
        return bool(
            (np.ptp(angle_between(poles, NORTH)) if drifts else angle_between(*poles)) < _NEARBY
        )

    def promise(self, routes: Routes) -> np.ndarray:
        # Its costs are nearly exact, and a long solve is slow. So a tie is not worth solving.
        return routes.cost + 2 * TIE * (routes.cost > routes.cost.min())

    def span(self, request: Request) -> float:
        return max(super().span(request), 2 * request.limits.max_flight)

    def propose(self, request: Request) -> Iterator[Routes]:
        method = _SequentialConvex(request)
        transfers = method.first()
        for _ in range(2):
            transfers = method.optimised(transfers, phased=False, flown=False)
        transfers = method.in_phase(transfers)
        for _ in range(2):
            transfers = method.optimised(transfers, phased=True, flown=False)
        costs = norm(transfers.impulses).sum(axis=1)
        transfers = transfers[
            np.argsort(costs)[: None if np.isfinite(request.slot) else 2 * self.tries]
        ]
        for _ in range(2):
            transfers = method.optimised(transfers, phased=True, flown=True)
        transfers = _Transfers.concatenate(
            [method.in_passes(transfers[k : k + 1]) for k in range(len(transfers))]
        )
        routes = method.routes(transfers)
        yield routes.replace(complete=routes.count < request.max_impulses)


class _Transfers(Table):
    """From the orbit `start` at `depart` to the orbit `goal` at `arrive`, by RTN `impulses` (km/s)
    at mean `longitudes`."""

    depart: np.ndarray
    arrive: np.ndarray
    start: np.ndarray
    goal: np.ndarray
    longitudes: np.ndarray
    impulses: np.ndarray


class _Trace(Table):
    """The times `t` and the `orbits` at the start and after each impulse, the `final` orbit and
    its `miss`, and the impulses as `routes`."""

    t: np.ndarray
    orbits: np.ndarray
    final: np.ndarray
    miss: np.ndarray
    routes: Routes


class _SequentialConvex:
    """The steps of the method, for one `request`."""

    def __init__(self, request: Request) -> None:
        origin, self.request = request.origin, request
        self.body = body = origin.body or "earth"
        retrograde = cross(*origin.states(np.asarray(request.limits.earliest), body))[2] < 0
        oblateness = EARTH_OBLATENESS * (origin.model.j2 and body == "earth")
        speed = np.sqrt(origin.gm(body) / origin.radius)
        self.theory = Secular(origin.radius, speed, oblateness, np.array([1, -1, -1]) ** retrograde)
        lowest = min(end.radius * (1 - end.eccentricity) for end in (origin, request.target))
        self.floor = (
            min(request.floor_radius(body) + _HEADROOM * bool(oblateness), lowest) / origin.radius
        )

    def first(self) -> _Transfers:
        """Coasts, each for as long as the limits allow."""
        origin, target, limits = self.request.origin, self.request.target, self.request.limits
        last = np.clip(limits.arrive_by - limits.max_flight, limits.earliest, limits.latest)
        depart = np.unique(np.linspace(limits.earliest, last, _STARTS))
        arrive = np.minimum(depart + limits.max_flight, limits.arrive_by)
        inside = _INSIDE * origin.period  # for the burns
        depart, arrive = depart + inside, arrive - inside
        start = self._mean(*origin.states(depart, self.body))
        goal = self._mean(*target.states(arrive, self.body))
        return _Transfers(
            depart, arrive, start, goal, start[:, LONGITUDE:], np.zeros((depart.size, 1, 3))
        )

    def in_phase(self, transfers: _Transfers) -> _Transfers:
        """Each twice: to meet the target just behind where it ends, and just ahead."""
        laps = np.floor(-self._path(transfers, False).miss[:, LONGITUDE] / TURN)
        both = transfers[np.tile(np.arange(len(transfers)), 2)]
        both.goal[:, LONGITUDE] += TURN * np.concatenate([laps, laps + 1])
        return both

    def optimised(self, transfers: _Transfers, phased: bool, flown: bool) -> _Transfers:
        """With the impulses of the cone programme about their own paths."""
        path = self._path(transfers, flown)
        first = transfers.start[:, LONGITUDE:]
        span = (transfers.goal if phased else path.final)[:, LONGITUDE:] - first
        skipped = np.maximum(span - 7 * TURN, 0.0) * np.clip(np.floor(7 * _GRID) - 1, 0, 4) / 4
        grid = np.hstack(
            [transfers.longitudes, first + np.minimum(span, 7 * TURN) * _GRID + skipped]
        )
        effects, margins = self._linearised(transfers, path, grid, first + span * _CHECKPOINTS)
        given = np.einsum(
            "wjk,wjkc->wc", transfers.impulses, effects[:, : transfers.impulses.shape[1]]
        )
        wanted = given + np.hstack([path.miss, -margins])
        effects[grid > first + span + 1e-9] = 0.0  # an earlier impulse may now be past the arrival
        effects[..., LONGITUDE] *= phased
        wanted[:, LONGITUDE] *= phased
        impulses = least_total_length(np.nan_to_num(effects), np.nan_to_num(wanted), LONGITUDE + 1)
        found = [self._tidied(transfers[k : k + 1], grid[k], impulses[k]) for k in range(len(grid))]
        return _Transfers.concatenate(found)

    def in_passes(self, transfer: _Transfers) -> _Transfers:
        """One transfer, with each impulse that is long as a burn spread over revolutions.

        It is done here, where the phase can be mended. Each goes toward the middle of the flight.
        """
        request, sizes = self.request, np.nan_to_num(norm(transfer.impulses[0]))
        seconds = CASE.of_rows(request.cases).burn_times(sizes[None])[0][0]
        losses = sizes * (TURN * seconds / request.origin.period) ** 2 / 24
        longest = request.journey.ship.max_burn_time or np.inf
        counts = np.maximum(np.ceil(_SPARE * seconds / longest), sizes > 0).astype(int)
        while counts.sum() < request.max_impulses and counts.any():
            savings = losses / np.maximum(counts, 1) ** 2 - losses / (counts + 1) ** 2
            if not savings.max() > SPLIT * sizes.sum():
                break
            counts[savings.argmax()] += 1
        first, last = transfer.start[0, LONGITUDE], transfer.goal[0, LONGITUDE]
        apart = request.case.min_coast + (seconds / np.maximum(counts, 1)).max()
        laps = apart // request.origin.period + 1
        crowded = counts.max() > 0.25 * (last - first) / (TURN * laps)
        if crowded or not 0 < counts.sum() <= request.max_impulses:
            return transfer
        whole = np.arange(counts.size).repeat(counts)
        later = np.arange(whole.size) - (counts.cumsum() - counts)[whole]
        longitudes = transfer.longitudes[0, whole]
        half = (np.pi * _SPARE * seconds / request.origin.period)[whole] / counts[whole]
        overruns = np.minimum(longitudes - first, last - longitudes) + TURN * _INSIDE < half
        shifts = TURN * (laps * later + (overruns & (counts[whole] > 1)))
        longitudes = longitudes + shifts * np.sign(first + last - 2 * longitudes)
        order = longitudes.argsort()
        impulses = (transfer.impulses[0, whole] / counts[whole, None])[order]
        return transfer.replace(
            longitudes=longitudes[np.append(order, order[-1])][None],
            impulses=np.vstack([impulses, np.zeros(3)])[None],
        )

    def _closed(self, transfers: _Transfers, path: _Trace) -> _Transfers:
        """After a Newton step on a flown `path`, which moves the larger impulses the more."""
        sizes = norm(transfers.impulses)
        effects = self._linearised(
            transfers, path, transfers.longitudes, transfers.longitudes[:, :1]
        )[0]
        effects = np.nan_to_num(effects[..., : LONGITUDE + 1]) * self.theory.speed
        weighted = effects * (sizes / (sizes.sum(axis=1, keepdims=True) + 1e-300))[..., None, None]
        normal = np.einsum("wjkc,wjkd->wcd", weighted, effects) + _DAMPING * np.eye(LONGITUDE + 1)
        dual = np.linalg.solve(normal, self.theory.speed * np.nan_to_num(path.miss)[..., None])
        return transfers.replace(impulses=transfers.impulses + (weighted @ dual[:, None])[..., 0])

    def routes(self, transfers: _Transfers) -> Routes:
        """Those that close on the target's phase, with what they still miss in their costs."""
        path = self._path(transfers, True)
        for _ in range(3):
            if np.abs(path.miss / _CLOSED).max() < 1:
                break
            transfers = self._closed(transfers, path)
            path = self._path(transfers, True)
        kept = norm(transfers.impulses) > 0
        cost = path.routes.cost + self.theory.speed * np.linalg.norm(
            path.miss[:, :LONGITUDE], axis=1
        )
        sound = (np.abs(path.miss[:, LONGITUDE]) < _IN_PHASE) & (kept.sum(axis=1) > 1)
        return path.routes.replace(cost=cost)[sound].keeping(kept[sound])

    def _tidied(self, transfer: _Transfers, grid: np.ndarray, impulses: np.ndarray) -> _Transfers:
        """One transfer with the largest of these `impulses`, and neighbours joined."""
        used = np.flatnonzero(norm(impulses))
        if not used.size:
            return transfer.replace(impulses=0 * transfer.impulses)
        used = used[np.argsort(grid[used])]
        firsts = np.flatnonzero(np.diff(grid[used], prepend=-np.inf) > _ONE_IMPULSE)
        sizes = norm(impulses[used])
        longitudes = np.add.reduceat(sizes * grid[used], firsts) / np.add.reduceat(sizes, firsts)
        impulses = np.add.reduceat(impulses[used], firsts)
        sizes = norm(impulses)
        # A ship that must leave before its first impulse does so with a token one.
        waited = self.theory.seconds_to(
            transfer.start[0], longitudes[sizes > _SLIGHT * sizes.sum()][0]
        )
        early = int(
            transfer.depart[0] + waited
            > self.request.limits.latest + 0.02 * self.request.origin.period
        )
        count = min((sizes > _SLIGHT * sizes.sum()).sum(), self.request.max_impulses - early)
        kept = np.sort(np.argsort(-sizes)[:count])
        longitudes = np.r_[transfer.start[0, [LONGITUDE] * early], longitudes[kept]]
        # The last, empty impulse is what the table repeats as padding.
        impulses = np.vstack([np.full((early, 3), 1e-7), impulses[kept], np.zeros(3)])
        return transfer.replace(
            longitudes=np.r_[longitudes, longitudes[-1]][None], impulses=impulses[None]
        )

    def _linearised(
        self, transfers: _Transfers, path: _Trace, grid: np.ndarray, checkpoints: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What 1 km/s at each longitude of a `grid` does: to the final orbit, and to the margins
        over the floor at the `checkpoints`. And those margins."""
        theory = self.theory
        rows = np.arange(len(grid))[:, None]
        rates = theory.rates(path.orbits)
        coasts = np.diff(path.t, append=transfers.arrive[:, None])
        steps = rates * coasts[..., None]
        turned = steps.cumsum(axis=1) - steps

        def sampled(longitudes: np.ndarray) -> tuple[Any, ...]:
            at = rows, (transfers.longitudes[:, None] < longitudes[..., None]).sum(axis=2)
            seconds = theory.seconds_to(path.orbits[at], longitudes)
            angles = turned[at] + rates[at] * seconds[..., None]
            return at, theory.coasted(path.orbits[at], seconds), seconds, angles[:, :, None]

        at, orbits, seconds, angles = sampled(grid)
        _, checked, _, checked_angles = sampled(checkpoints)
        change, faster = theory.gauss(orbits)
        # A change is taken back to the start of its coast, and from there through every impulse.
        back = turned[at][:, :, None] - angles, -faster * seconds[..., None, None]
        effects = carried(change, *back, path.orbits[at][:, :, None])
        effects = effects @ self._onward(transfers, path, coasts)[at]
        since = checked_angles[:, None, None, :, 0] - angles[:, :, None]
        margins, added = clearances(
            checked[:, None, None], precessed(change[..., None, :], since), self.floor
        )
        added *= (grid[..., None] < checkpoints[:, None])[:, :, None, :, None]
        return np.concatenate(
            [effects, added.reshape(*effects.shape[:3], -1)], -1
        ), margins.reshape(len(grid), -1)

    def _onward(self, transfers: _Transfers, path: _Trace, coasts: np.ndarray) -> np.ndarray:
        """What a change at the start of each of the `coasts` makes of the final orbit."""
        longitudes = np.hstack([transfers.longitudes, path.final[:, LONGITUDE:]])
        impulses = np.pad(transfers.impulses, ((0, 0), (0, 1), (0, 0)))
        onward = self.theory.transitions(path.orbits, longitudes, impulses, coasts)
        for k in reversed(range(coasts.shape[1] - 1)):
            onward[:, k] = onward[:, k] @ onward[:, k + 1]
        return onward

    def _path(self, transfers: _Transfers, flown: bool) -> _Trace:
        """Where the impulses lead: by the secular rates, or `flown` in the model."""
        theory, orbit, t = self.theory, transfers.start, transfers.depart
        points, state = [(t, orbit)], None
        impulses = []
        for longitude, impulse in zip(
            transfers.longitudes.T, transfers.impulses.swapaxes(0, 1), strict=True
        ):
            # A real flight misses the longitude a little, and a second one mends that.
            for _ in range(1 + flown):
                seconds = theory.seconds_to(orbit, longitude) * (
                    impulse.any(axis=1) | (state is None)
                )
                orbit = theory.coasted(orbit, seconds)
                r, v = self._flown(t, state, seconds) if flown else theory.state(orbit)
                t, state = t + seconds, state and (r, v)
                orbit = self._mean(r, v, orbit) if flown else orbit
            state = r, v + (impulse[:, None] @ rtn_axes(r, v))[:, 0]
            orbit = (
                self._mean(*state, orbit) if flown else theory.orbit(*state, orbit[:, LONGITUDE])
            )
            points.append((t, orbit))
            impulses.append((t, r, v, state[1]))
        goal, left = transfers.goal, transfers.arrive - t
        if flown:  # the ship is on its target from its last impulse on
            there = self._mean(
                *self.request.target.states(np.fmin(t, transfers.arrive + DAY), self.body),
                theory.coasted(goal, -left),
            )
            goal = theory.coasted(there, left)
        final = theory.coasted(orbit, left)
        times, orbits = (np.stack(column, 1) for column in zip(*points, strict=True))
        t, r, before, after = (np.stack(column, 1) for column in zip(*impulses, strict=True))
        return _Trace(
            times,
            orbits,
            final,
            difference(goal, final),
            Routes.of(t, r, before, after, self.body == "moon"),
        )

    def _flown(
        self, t: np.ndarray, state: tuple[np.ndarray, ...] | None, seconds: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The `state` after a coast. With none, the ship is still at its origin."""
        request, lunar = self.request, self.body == "moon"
        t = np.nan_to_num(t, nan=request.limits.earliest)
        seconds = np.nan_to_num(seconds)
        if state is None:
            return request.origin.states(t + seconds, self.body)
        r, v = state + lunar * np.array(request.origin.moon(t))
        ship = request.journey.only(request.rows[0]).ship
        coasts = Propagation(t, r, v, ship.full_mass, seconds, NO_BURNS, ship, SURFACE, ROUGH)
        end = fly_all(request.options.solver, request.world.without_fields(), coasts)
        states = np.array([end.r, end.v]) - lunar * np.array(request.origin.moon(t + seconds))
        return tuple(np.where((end.status == Status.OK)[:, None], states, np.nan))

    def _mean(self, r: np.ndarray, v: np.ndarray, near: np.ndarray | None = None) -> np.ndarray:
        """The mean orbits of true states, each in the revolution of the orbit that it is `near`."""
        mean = self.request.origin.mean_of(r, v, self.body)
        return self.theory.orbit(*mean, 0.0 if near is None else near[:, LONGITUDE])
