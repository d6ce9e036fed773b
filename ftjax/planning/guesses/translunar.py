"""Between an Earth orbit and a lunar one: TLI and LOI, or TEI and its capture.

A route may have a second burn about the Earth, and about the Moon up to three, which turn its
plane at a high apolune. Random starts of each form descend on patched conics. The best of each
date and form go on, and are tried again with other burns at the Moon.
"""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE, MOON_SPHERE
from ftjax.core.table import Table, least_of_each
from ftjax.core.vectors import cross, dot, norm, rotate, unit
from ftjax.impulsive.translunar import (
    IMPULSES,
    ORBIT_END,
    ROUTE,
    SEED,
    SHAPE,
    OrbitEnd,
    TranslunarSeed,
    optimise_translunar,
)
from ftjax.planning.costs import BURN, COST_BOUND, SPLIT
from ftjax.planning.guesses.conic_search.perturbations import precession
from ftjax.planning.guesses.family import RouteFamily
from ftjax.planning.guesses.fan import passing
from ftjax.planning.guesses.injection import has_phase_to_spare
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.runtime.batching import Lanes, worth_spreading
from ftjax.twobody.conics import time_to

# Each form's shots about the Earth and about the Moon, and then how many impulses it has.
_FORMS = np.array(
    [[earth, moon, 2 + earth + (0, 1, 2, 1)[moon]] for moon in range(4) for earth in range(2)]
)
_MID_COURSE, _CAPTURE, _APOLUNE = 2, 3, 4  # places among the impulses
_LUNAR = np.arange(IMPULSES) >= _CAPTURE
_FARTHEST = {"earth": 1.6 * MOON_DISTANCE, "moon": 0.9 * MOON_SPHERE}  # km, for a conic to hold
_LONGEST = 12 * DAY  # of a start's flight
_CELL = 3 * DAY  # of departures that lead to one optimum
_EDGE = 0.03  # of a slot: a limit is soft, and must not let a route slip into the next
_CROSSING_CELL = 1.5 * DAY  # and of flights to the Moon, or of loops about it
_STARTS, _CHILDREN = 48, 3  # of each form, and of each parent
_ROUND = 0.01  # eccentricity: by their symmetry, such orbits need fewer starts
_STARTS_A_ROUND = 24  # of trying the best again
_LOOSE, _BRIEF, _FIRM = (
    (6.0, 30),
    (12.0, 35),
    (18.0, 60),
)  # the stiffness and the iterations of a descent
_MARGINS = np.array([2, 2, 4, 12])  # prices of a burn that each form at the Moon must save
_HOPELESS = 1.3  # of the least cost
_VANISHED = 0.003  # of the Δv
_WIDTH = 16  # lanes


class Translunar(RouteFamily):
    """Each time that the Moon crosses the Earth orbit's plane, each form has an optimum or two."""

    tries, allowance = 6, 0.02

    def fits(self, request: Request) -> bool:
        bodies = {request.origin.body, request.target.body}
        return bodies == {"earth", "moon"} and not request.target.passive

    def propose(self, request: Request) -> Iterator[Routes]:
        search = _Crossing(request)
        found = search.descended(search.starts(), _LOOSE)
        for _ in range(search.effort // _STARTS_A_ROUND):
            best = search.best(found)
            found = search.descended(_Starts.concatenate([best, search.children(best)]), _BRIEF)
        for _ in range(2):
            found = search.descended(search.best(found), _FIRM)
        yield search.routes(found)

    def promise(self, routes: Routes) -> np.ndarray:
        return routes.cost - self.allowance * (1 + (routes.kind > 1))  # a loop's tide is rough too

    def spacing(self, request: Request) -> tuple[float, float]:
        limits = request.limits
        return min(_CELL, (limits.latest - limits.earliest) / 4 + 1), limits.max_flight / 3


class _Starts(Table):
    """Each has its `shots` and its `shape`, leaves in its `window`, and may have a row of `ROUTE`.

    It is at the Earth orbit, at the Moon's centre and at the lunar orbit near the times `t`, which
    run backward on a return. At each orbit it is on a `line` from the centre, about a `pole`.
    """

    shots: np.ndarray
    shape: np.ndarray
    window: np.ndarray
    t: np.ndarray
    line: np.ndarray
    pole: np.ndarray
    route: np.ndarray

    @property
    def cost(self) -> np.ndarray:
        return self.route[:, ROUTE.at.cost]


class _Crossing:
    """The steps of the search, for one `request`. Its `sense` is 1 outward and −1 on a return."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.sense = sense = 1 if request.origin.body == "earth" else -1
        self.ends = (request.origin, request.target)[::sense]
        self.relaxed = [
            has_phase_to_spare(request, end, way)
            for end, way in zip(self.ends, (sense, -sense), strict=True)
        ]
        self.forms = _FORMS[_FORMS[:, 2] <= max(request.max_impulses, 2), :2]
        if request.max_impulses > 4:  # the tide's turn is then only a case of the burn's
            self.forms = self.forms[self.forms[:, 1] < 3]
        self.cell = min(request.slot, _CELL)
        rounded = max(end.eccentricity for end in self.ends) < _ROUND and all(self.relaxed)
        self.effort = _STARTS * (1 + request.thorough) // (1 + rounded)
        self.rng = np.random.default_rng(0)

    def starts(self) -> _Starts:
        """Of each form, spread evenly over the departures, and at random in all else."""
        request, rng, parking = self.request, self.rng, self.ends[0]
        earliest, latest, max_flight, arrive_by = request.limits
        latest = max(min(latest, arrive_by - min(DAY, 0.5 * max_flight)), earliest)
        count = len(self.forms) * max(self.effort, int(2 * (latest - earliest) / self.cell))
        depart = earliest + (latest - earliest) * (np.arange(count) + 0.5) / count
        window = np.tile([earliest, request.limits.latest], (count, 1))
        if np.isfinite(request.slot):
            opens = earliest + (depart - earliest) // request.slot * request.slot
            inside = opens[:, None] + request.slot * np.array([_EDGE, 1 - _EDGE])
            window = np.minimum(inside, request.limits.latest)
        # A craft on its way has no typical time to go.
        underway = self.sense > 0 and parking.period > 4 * DAY
        shares = 100 ** -rng.random(count) if underway else rng.uniform(0.45, 1.0, count)
        arrive = depart + shares * np.minimum(min(max_flight, _LONGEST), arrive_by - depart)
        first, last = self.sense * np.array([depart, arrive])[:: self.sense]
        shots = self.forms[np.arange(count) % len(self.forms)]
        meets = last - (last - first) * (shots[:, 1] > 1) * rng.uniform(0.1, 0.6, count)
        r, v = self._mirrored(parking.moon(self.sense * meets))

        shape = np.zeros((count, SHAPE.size))
        at = SHAPE.at
        direct = (rng.random(count) < 0.6) | (shots[:, 0] == 0)
        to_the_moon = np.log(MOON_DISTANCE / (parking.radius * (1 + parking.eccentricity)))
        energy = max(to_the_moon, 0.0) * np.where(direct, 1.0, rng.random(count))
        sweep = np.where(direct, rng.uniform(1.3, 3.3, count), rng.uniform(2.0, 7.0, count))
        shape[:, at.outward] = rng.normal(0.0, [0.15, 0.01, 0.02, 0.0], (count, 4))
        shape[:, at.outward][:, [0, 3]] += np.column_stack([energy, sweep])
        shape[:, at.skew] = rng.normal(0.0, 0.25, count)
        line = -unit(r) + rng.normal(0.0, 0.2, (count, 3)) / np.where(direct, 1.0, 0.1)[:, None]
        pole = rotate(unit(cross(r, v)), unit(r), rng.normal(0.0, 0.8, count) ** 3)
        t = np.column_stack([first, meets, last])
        vectors = (np.stack([own, own], 1) for own in (line, pole))
        route = np.zeros((count, ROUTE.size))
        route[:, ROUTE.at.excess] = rng.normal(0.0, 0.3, (count, 1)) * unit(r) - 0.8 * v
        return self._with_new_captures(_Starts(shots, shape, window, t, *vectors, route))

    def children(self, parents: _Starts) -> _Starts:
        """The cheapest of each form with other burns at the Moon, some of them in other forms."""
        parents = self._leaders(parents, self.effort // 6)
        children = parents[np.arange(len(parents)).repeat(_CHILDREN)]
        forms = self.forms[self.rng.integers(len(self.forms), size=len(children))]
        changes = forms[:, 0] == children.shots[:, 0]
        children.shots[changes] = forms[changes]
        return self._with_new_captures(children)

    def best(self, found: _Starts) -> _Starts:
        """The cheapest of each form that leave in each cell of time, and cross in each other."""
        found = found[found.cost < min(_HOPELESS * found.cost.min(initial=np.inf), COST_BOUND)]
        depart = (self.sense * found.t[:, ::2]).min(axis=1).clip(*found.window.T)
        cells = (depart - self.request.limits.earliest) // self.cell
        crossing, loop = (np.diff(found.t) // _CROSSING_CELL).clip(0, 15).T
        kinds = 8 * (16 * (16 * cells + crossing) + loop) + found.shots @ [4, 1]
        return self._leaders(found[least_of_each(kinds, found.cost)], self.effort // 3)

    def descended(self, starts: _Starts, descent: tuple[float, int]) -> _Starts:
        """The local optimum near each start, between the true orbits of its times."""
        if not len(starts):
            return starts
        starts = starts[np.argsort(starts.shots[:, 1], kind="stable")]  # so that lanes are alike
        meets = starts.t[:, 1]
        shape = starts.shape.copy()
        at = SHAPE.at
        shape[:, [at.leave, at.spin, at.meet, at.join, at.lunar_spin]] = 0.0
        moon = self._mirrored(self.ends[0].moon(self.sense * meets))
        ends = (self._end(starts, side) for side in range(2))
        seed = TranslunarSeed(shape, *ends, *moon, self.request.limits.max_flight, *descent)
        spread = len(starts) > 8 * _WIDTH and worth_spreading(len(starts))
        rows = Lanes(optimise_translunar, None, None, SEED.size, _WIDTH, 8 * _WIDTH, spread)
        found = rows(SEED.to_rows(seed, meets.shape), heavy=True).copy()
        route = ROUTE.of_rows(found)
        # An end that is timed is met by its own clock, since a minute there is a long way.
        late = route.ahead * np.logical_not(self.relaxed)
        route.t[:] += meets[:, None] + late[:, 1 * _LUNAR]
        route.cost[~(np.abs(route.meets) < _LONGEST)] = np.inf
        r, before, after = (
            field.reshape(-1, IMPULSES, 3) for field in (route.r, route.before, route.after)
        )
        t = np.column_stack([route.t[:, 0], meets + route.meets, route.t[:, -1]])
        line = r[:, [0, -1]]
        pole = unit(cross(line, np.stack([after[:, 0], before[:, -1]], 1)))
        return starts.replace(shape=route.shape, t=t, line=line, pole=pole, route=found)[
            route.cost < np.inf
        ]

    def routes(self, found: _Starts) -> Routes:
        """Those that have no impulse that fails to pay for itself."""
        found = self.best(found)
        route = ROUTE.of_rows(found.route)
        vectors = (field.reshape(-1, IMPULSES, 3) for field in (route.r, route.before, route.after))
        offsets = np.where(self.relaxed, self.sense * route.ahead, np.nan)
        routes = Routes.of(route.t, *vectors, _LUNAR, None, offsets)
        routes = routes.replace(cost=routes.cost + route.cost - route.dv)  # with no smoothing
        early, late = found.shots.T
        rows = np.arange(len(found))
        kept = routes.sizes > _VANISHED * route.dv[:, None]
        kept[rows, 1 - early] = kept[rows, np.where(late, -1, _CAPTURE)] = True
        kept[:, _APOLUNE] &= late == 2
        routes = routes if self.sense > 0 else routes.reversed()

        counts = kept.sum(axis=1)
        near = np.abs(routes.t[:, 0] - routes.t[:, :1]) < 0.5 * self.cell
        as_cheap = routes.cost < ((1 + BURN * _MARGINS[late]) * routes.cost)[:, None]
        pays = ~(near & as_cheap & (counts < counts[:, None])).any(axis=1)
        # A crossing of half a turn cannot change its plane to meet the true phases, but this can.
        turns = any(end.free_plane for end in self.ends)
        kept[:, _MID_COURSE] = (counts == 2) & (self.request.max_impulses > 2) & (not turns)
        # A loop about the Moon is too sensitive to be flown in one piece with the approach.
        loops = (late > 1) & kept[:, _CAPTURE]
        capture = routes.impulses(slice(None, None, self.sense)).impulses([_CAPTURE])
        flyby = passing(capture.t[:, 0], capture.r[:, 0], capture.before[:, 0], capture.after[:, 0])
        routes = routes.replace(
            flyby=np.where(loops[:, None], flyby.flyby, np.nan), kind=np.where(loops, 2, counts > 2)
        )
        routes = routes.keeping(kept[:, :: self.sense])[pays]
        # A greater loss than this would be cut by splitting the burn.
        losses = routes.flown_in(self.request).losses.sum(axis=1)
        return routes.replace(cost=routes.cost + np.minimum(losses, SPLIT * routes.cost))

    def _leaders(self, found: _Starts, count: int) -> _Starts:
        """So many of the cheapest of each form, or else each window's cheapest."""
        if np.isfinite(self.request.slot):
            return found[
                least_of_each(found.window[:, 0] + 1j * (found.shots @ [4, 1]), found.cost)
            ]
        order = np.argsort(found.cost)
        alike = (found.shots[order, None] == self.forms).all(axis=2)
        return found[order[alike.cumsum(axis=0)[alike] <= count]]

    def _with_new_captures(self, starts: _Starts) -> _Starts:
        """With random unknowns about the Moon. A loop takes what time it has, or else some."""
        rng, orbit, count = self.rng, self.ends[1], len(starts)
        half_loop = 0.5 * np.maximum(
            starts.t[:, 2] - starts.t[:, 1], rng.uniform(0.3, 1.2, count) * DAY
        )
        apolune = 2 * np.cbrt(orbit.gm("moon") * (half_loop / np.pi) ** 2)
        raised = np.log(apolune / (orbit.radius * (1 + orbit.eccentricity))).clip(0.0)
        last, middle = rng.normal(
            0.0, [[[0.1, 0.01, 0.02, 0.2]], [[0.1, 0.01, 0.0, 0.0]]], (2, count, 4)
        )
        loops = starts.shots[:, 1] > 1
        last[:, 0] += raised * np.where(loops, 1.0, rng.random(count))
        last[:, 3] += np.where(loops, np.pi, rng.uniform(1.0, 6.5, count))
        middle[:, 3] = np.pi
        starts.shape[:, SHAPE.at.last], starts.shape[:, SHAPE.at.middle] = last, middle
        starts.line[:, 1], starts.pole[:, 1], tilt = self._perilunes(starts)
        starts.shape[:, SHAPE.at.middle][:, 2] = tilt
        return starts

    def _perilunes(self, starts: _Starts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A line in the lunar orbit's plane, that plane's pole, and the tilt of the approach to it.

        The approach's perilunes lie on a cone round it, and the line is near to that cone.
        """
        rng, orbit, count = self.rng, self.ends[1], len(starts)
        excess = starts.route[:, ROUTE.at.excess]
        wanted = unit(rng.standard_normal((count, 3)))
        pole = unit(
            cross(*self._mirrored(orbit.facing(self.sense * starts.t[:, 2], excess, wanted)))
        )
        flat = unit(excess) - dot(unit(excess), pole)[:, None] * pole
        eccentricity = 1 + orbit.radius * dot(excess, excess) / orbit.gm("moon")
        angle = np.arccos(np.minimum(1 / (eccentricity * norm(flat)), 1.0))
        angle *= rng.choice([-1, 1], count, p=[0.7, 0.3])
        angle += rng.normal(0.0, 0.2 + 3 * orbit.eccentricity, count)
        line = rotate(unit(flat), pole, angle)
        return line, pole, np.arctan2(-dot(excess, pole), dot(excess, cross(pole, line)))

    def _end(self, starts: _Starts, side: int) -> np.ndarray:
        """Rows of `ORBIT_END` for the Earth orbit, or on `side` 1 the lunar one."""
        request, sense, end = self.request, self.sense, self.ends[side]
        body = end.body or "earth"
        t, line, pole = starts.t[:, 2 * side], starts.line[:, side], sense * starts.pole[:, side]
        if self.relaxed[side]:
            t = t + sense * time_to(end.gm(body), *end.facing(sense * t, -line, pole), line)
        r, v = self._mirrored(end.mean_of(*end.facing(sense * t, -line, pole), body))
        leaves = (side == 0) == (sense > 0)
        span = (
            starts.window.T
            if leaves
            else np.array([[request.limits.earliest], [request.limits.arrive_by]])
        )
        opens, closes = (sense * span)[::sense] - starts.t[:, 1]
        drift = precession(request, body, r, v, np.ones(len(t)))[:, 0]
        radii = (
            request.floor_radius(body),
            max(_FARTHEST[body], 1.2 * end.radius * (1 + end.eccentricity)),
        )
        timing = not self.relaxed[side], opens, closes
        own = OrbitEnd(
            t - starts.t[:, 1],
            r,
            v,
            end.gm(body),
            starts.shots[:, side],
            *timing,
            radii,
            end.north,
            end.free_plane,
            drift,
        )
        return ORBIT_END.to_rows(own, t.shape)

    def _mirrored(self, states: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return states[0], self.sense * states[1]
