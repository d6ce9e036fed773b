"""A request between the Earth and the Moon as the patched-conic optimiser sees it: always outward.

On a return, every time and every velocity has its sign changed.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE, MOON_SPHERE
from ftjax.core.table import Table
from ftjax.core.vectors import cross, unit
from ftjax.impulsive.translunar import (
    IMPULSES,
    LUNAR,
    ORBIT_END,
    ROUTE,
    SEED,
    SHAPE,
    TIDAL_LOOP,
    OrbitEnd,
    TranslunarSeed,
    optimise_translunar,
)
from ftjax.places.endpoint import States
from ftjax.planning.guesses.conic_search.perturbations import precession
from ftjax.planning.guesses.injection import has_phase_to_spare
from ftjax.planning.guesses.watched import Watched
from ftjax.planning.request import Request
from ftjax.runtime.batching import Lanes, worth_spreading
from ftjax.twobody.conics import time_to

LONGEST = 12 * DAY  # of a start's flight, and that a descent may slide
CELL = 3 * DAY  # of departures that lead to one optimum
_FARTHEST = {"earth": 1.6 * MOON_DISTANCE, "moon": 0.9 * MOON_SPHERE}  # km, for a conic to hold
_WIDTH = 16  # lanes

# A form is its shots about the Earth and about the Moon.
_FORMS = np.array([[earth, moon] for moon in range(TIDAL_LOOP + 1) for earth in range(2)])
_FORM_IMPULSES = 2 + _FORMS[:, 0] + np.where(_FORMS[:, 1] == TIDAL_LOOP, 1, _FORMS[:, 1])


class Refinement(NamedTuple):
    """How firmly to hold each condition, and for how long."""

    stiffness: float
    iterations: int


class Crossings(Table):
    """Each has its `shots` and its `shape`, leaves in its `window`, and has a row of `ROUTE`.

    It is at the Earth orbit, at the Moon's centre and at the lunar orbit near the times `t`. At
    each orbit it is on a `line` from the centre, and goes round a `pole`. It is at the Earth orbit
    within a span in which a burn there is `seen`, and limits on what it sees add a `surcharge`.
    """

    shots: np.ndarray
    shape: np.ndarray
    window: np.ndarray
    t: np.ndarray
    line: np.ndarray
    pole: np.ndarray
    route: np.ndarray
    seen: np.ndarray
    surcharge: np.ndarray

    @property
    def cost(self) -> np.ndarray:
        """km/s."""
        return self.route[:, ROUTE.at.cost] * self.surcharge

    @property
    def form(self) -> np.ndarray:
        """A number from 0 to 7 for its `shots`."""
        return self.shots @ [TIDAL_LOOP + 1, 1]

    def vectors(self, name: str) -> np.ndarray:
        """The `r`, `before` or `after` of each of its impulses."""
        return self.route[:, getattr(ROUTE.at, name)].reshape(-1, IMPULSES, 3)


class Outward:
    """The `request`, whose `sense` is 1 outward and −1 on a return.

    Its `ends` are the Earth orbit and the lunar one, and the phase of each may be `relaxed`. Its
    routes may have these `forms`, and those that leave within a `cell` of seconds are alike. If
    the Earth orbit is `watched`, the ship may leave it a `delay` before a route starts there.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.sense = 1 if request.origin.body == "earth" else -1
        parking, lunar = self.ends = (request.origin, request.target)[:: self.sense]
        self.relaxed = np.array(
            [
                has_phase_to_spare(request, parking, self.sense),
                has_phase_to_spare(request, lunar, -self.sense),
            ]
        )
        self.at_any_phase = bool(self.relaxed.all())
        # A thorough search leaves the contact to the solver.
        self.watched = None if request.thorough else Watched.of(request, parking, self.sense)
        self.relaxed[0] &= not self.watched
        self.delay = self.watched.delay if self.watched else 0.0
        allowed = max(request.max_impulses, 2) - bool(self.delay) >= _FORM_IMPULSES
        if allowed.all():  # a turn by the tide is then only a case of a turn by a burn
            allowed = _FORMS[:, 1] != TIDAL_LOOP
        self.forms = _FORMS[allowed]
        self.cell = min(request.slot, CELL)

    def moon(self, t: np.ndarray) -> States:
        """The Moon's km and km/s from the Earth."""
        r, v = self.request.origin.moon(self.sense * t)
        return r, self.sense * v

    def facing(self, side: int, t: np.ndarray, line: np.ndarray, pole: np.ndarray) -> States:
        """`Endpoint.facing`, of the Earth orbit or on `side` 1 the lunar one."""
        t = t - self.delay * (side == 0)
        r, v = self.ends[side].facing(self.sense * t, line, self.sense * pole)
        return r, self.sense * v

    def descended(self, starts: Crossings, descent: Refinement) -> Crossings:
        """The local optimum near each start, between the true orbits of its times."""
        if not len(starts):
            return starts
        starts = starts[np.argsort(starts.shots[:, 1], kind="stable")]  # so that lanes are alike
        spread = len(starts) > 8 * _WIDTH and worth_spreading(len(starts))
        optimise = Lanes(optimise_translunar, None, None, SEED.size, _WIDTH, 8 * _WIDTH, spread)
        found = starts.replace(route=optimise(self._seeds(starts, descent), heavy=True).copy())
        route = ROUTE.of_rows(found.route)
        # An end that is timed is met by its own clock, since a minute there is a long way.
        late = route.ahead * ~self.relaxed
        route.t[:] += starts.t[:, 1:2] + late[:, 1 * LUNAR]
        line = found.vectors("r")[:, [0, -1]]
        velocities = np.stack([found.vectors("after")[:, 0], found.vectors("before")[:, -1]], 1)
        found = found.replace(
            shape=route.shape,
            t=np.column_stack([route.t[:, 0], starts.t[:, 1] + route.meets, route.t[:, -1]]),
            line=line,
            pole=unit(cross(line, velocities)),
        )
        return found[(route.cost < np.inf) & (np.abs(route.meets) < LONGEST)]

    def _seeds(self, starts: Crossings, descent: Refinement) -> np.ndarray:
        at = SHAPE.at
        shape = starts.shape.copy()
        shape[:, [at.leave, at.spin, at.meet, at.join, at.lunar_spin]] = 0.0
        moon_r, moon_v = self.moon(starts.t[:, 1])
        seed = TranslunarSeed(
            shape=shape,
            parking=self._end(starts, 0),
            lunar=self._end(starts, 1),
            moon_r=moon_r,
            moon_v=moon_v,
            max_flight=self.request.limits.max_flight - self.delay,
            stiffness=descent.stiffness,
            iterations=descent.iterations,
        )
        return SEED.to_rows(seed, (len(starts),))

    def _end(self, starts: Crossings, side: int) -> np.ndarray:
        """Rows of `ORBIT_END` for the Earth orbit, or on `side` 1 the lunar one."""
        request, end = self.request, self.ends[side]
        body = end.body or "earth"
        t, line, pole = starts.t[:, 2 * side], starts.line[:, side], starts.pole[:, side]
        if self.relaxed[side]:
            t = t + time_to(end.gm(body), *self.facing(side, t, -line, pole), line)
        r, v = end.mean_of(*self.facing(side, t, -line, pole), body)
        arrival = np.array([[request.limits.earliest], [request.limits.arrive_by]])
        span = starts.window.T if (side == 0) == (self.sense > 0) else arrival
        opens, closes = (self.sense * span)[:: self.sense] - starts.t[:, 1]
        if side == 0:
            opens, closes = np.clip(starts.seen.T - starts.t[:, 1], opens, closes) + self.delay
        apoapsis = end.radius * (1 + end.eccentricity)
        own = OrbitEnd(
            t=t - starts.t[:, 1],
            r=r,
            v=v,
            gm=end.gm(body),
            shots=starts.shots[:, side],
            timed=not self.relaxed[side],
            opens=opens,
            closes=closes,
            radii=(request.floor_radius(body), max(_FARTHEST[body], 1.2 * apoapsis)),
            pole=end.north,
            free=end.free_plane,
            drift=precession(request, body, r, v, np.ones(len(t)))[:, 0],
        )
        return ORBIT_END.to_rows(own, t.shape)
