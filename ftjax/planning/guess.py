"""A route in the solver's unknowns."""

import operator
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import BODIES, DAY
from ftjax.core.records import FRAMES
from ftjax.core.types import Flag
from ftjax.core.vectors import angle_between, dot, norm, orbit_axes, unit
from ftjax.places.sites import Choice
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.targeting.solve import Solution
from ftjax.targeting.trial import Frames
from ftjax.twobody.conics import period

ROWS = 8  # of the fields of a `Guess`, those that have a row for each burn
RADIAL = 0.05  # radians between r and v, under which the orbit frame is too touchy to aim by
SUNS_REACH, SHORTEST_BALLISTIC = 700_000.0, 50 * DAY  # km from the Earth, and seconds


class Guess(NamedTuple):
    """Burns as `Problem` has them, with absolute times. `r` and `v` only set the scales.

    A burn that repeats the one before, so many `revolutions` later, has the seconds by which it is
    `late` for that. For any other burn that is NaN. `choices` are those of the two sites. If it
    `coasts_in`, its last row is only the time of arrival. It `passes_near` its target's craft so
    many seconds before that. `flybys` are as `Impulses` has them, and become the problem's nodes.
    A `ballistic` route goes so far out that the Sun shapes it.
    """

    t: np.ndarray
    dv: np.ndarray
    r: np.ndarray
    v: np.ndarray
    local: np.ndarray
    in_orbit_frame: np.ndarray
    lunar: np.ndarray
    revolutions: np.ndarray
    phase_offsets: np.ndarray
    late: np.ndarray | None = None
    choices: tuple[Choice, Choice] = None, None
    coasts_in: bool = False
    passes_near: tuple[float, ...] = ()
    flybys: np.ndarray = np.zeros((0, 7))
    ballistic: bool = False

    @classmethod
    def of(cls, request: Request, route: Impulses) -> "Guess":
        """The finite burns that stand for one impulsive route."""
        change, places = route.after - route.before, np.arange(route.t.size)
        ends = (places == 0) | (places == places[-1])
        repeats = np.append(False, (route.r[1:] == route.r[:-1]).all(axis=1))
        # A burn that is flown backward is entered from its end.
        v = np.where((places > np.diff(route.t).argmax())[:, None], route.after, route.before)
        if route.flybys is not None:
            v = np.where((route.t > route.flybys[-1, 0])[:, None], route.after, route.before)
            ends |= route.at_flybys
        framed = np.sin(angle_between(route.r, v)) > RADIAL
        local, turns = (
            framed & (ends | repeats | np.append(repeats[1:], False)),
            np.zeros(places.size, bool),
        )
        dv = np.where(local[:, None], dot(orbit_axes(route.r, v), change[:, None]), change)
        if request.options.steering == "orbit":
            steered = _steered(route)
            # Following the orbit saves half of a long burn's loss, but turns the velocity along
            # an arc where a fixed direction takes the chord.
            pays = norm(steered) - norm(change) < 0.5 * route.losses(request) - 1e-5
            turns = framed & (ends | pays)
            dv = np.where(turns[:, None], steered, dv)
        laps, late = np.ones(places.size, int), np.where(repeats, 0.0, np.nan)
        for k in np.flatnonzero(repeats):
            gm = request.origin.gm("moon" if route.lunar[k] else "earth")
            laps[k] = max(
                round(np.ptp(route.t[k - 1 : k + 1]) / period(gm, route.r[k], route.before[k])), 1
            )
        sides = (request.origin, 0, route.before[0]), (request.target, -1, route.after[-1])
        (first, ahead), (last, behind) = (
            site.choose(route.t[k], route.r[k], v, route.phase_offsets[k]) for site, k, v in sides
        )
        rows = route.t, dv, route.r, v, local | turns, turns, route.lunar, laps
        guess = cls(*rows, np.array([ahead, behind]), late, (first, last))
        if route.flybys is not None:
            guess = guess._replace(flybys=route.flybys)
        elif route.t[-1] - route.t[0] > SHORTEST_BALLISTIC and norm(route.r).max() > SUNS_REACH:
            guess = guess._replace(ballistic=True)
        guess = guess.lengthened(0.0, route.sweeps(request))
        return guess.coasting_in() if request.coasts_in else guess

    def coasting_in(self) -> "Guess":
        """The guess with no burn at its target."""
        burns = np.arange(self.t.size) < self.t.size - 1
        frames = {"local": self.local & burns, "in_orbit_frame": self.in_orbit_frame & burns}
        return self._replace(dv=self.dv * burns[:, None], coasts_in=True, **frames)

    @property
    def rows(self) -> tuple[np.ndarray, ...]:
        """Its first fields, which have a row for each burn."""
        return tuple(map(np.asarray, self[:ROWS]))

    @property
    def burns(self) -> int:
        """How many there are."""
        return self.t.size - self.coasts_in

    @property
    def frames(self) -> Frames:
        """Each burn's frame and body."""
        rows = zip(self.in_orbit_frame.tolist(), self.lunar[: self.burns].tolist(), strict=False)
        return tuple((FRAMES[turns], BODIES[lunar]) for turns, lunar in rows)

    def lengthened(self, before: np.ndarray | float, after: np.ndarray) -> "Guess":
        """The guess with its burns making up for their loss, as their sweeps (radians) change."""
        loss = np.where(self.in_orbit_frame, 1 / 48, 1 / 24)
        old, new = (1 + loss * np.minimum(sweep, 3.0) ** 2 for sweep in (before, after))
        return self._replace(dv=self.dv * (new / old)[:, None])

    @property
    def total(self) -> float:
        """km/s."""
        return float(norm(self.dv).sum())

    @property
    def forward(self) -> int:
        """How many burns come before a flyby, or else before the longest coast."""
        if len(self.flybys):
            return int(np.searchsorted(self.t, self.flybys[0, 0]))
        return int((self.t[1:] - self.t[:-1]).argmax()) + 1

    @property
    def aided(self) -> bool:
        """Whether the Moon or the Sun does some of its work."""
        return self.ballistic or bool(len(self.flybys))

    @property
    def passes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The repeats, which of each pair the solver flies second, and −1 if it flies backward."""
        repeats = np.isfinite([] if self.late is None else self.late).nonzero()[0]
        if not repeats.size:
            return repeats, repeats, repeats
        repeats = repeats[repeats != self.forward]
        backward = repeats > self.forward
        return repeats, repeats - backward, np.where(backward, -1, 1)

    def keeping(self, burns: np.ndarray) -> "Guess":
        """The guess with only the burns at these indices."""
        follows = np.diff(burns, prepend=-2) == 1
        late = None if self.late is None else np.where(follows, self.late[burns], np.nan)
        rows, (first, last) = (field[burns] for field in self.rows), self.t[burns[[0, -1]]]
        flybys = self.flybys[(self.flybys[:, 0] > first) & (self.flybys[:, 0] < last)]
        return Guess._make([*rows, *self._replace(late=late, flybys=flybys)[ROWS:]])

    def with_burn(
        self, t: float, dv: np.ndarray, r: np.ndarray, v: np.ndarray, lunar: Flag
    ) -> "Guess":
        """The guess with one more burn between its first and its last, in inertial axes."""
        k = np.searchsorted(self.t, t)
        burn: tuple[Any, ...] = t, dv, r, v, False, False, lunar, 1
        fields = (np.insert(old, k, new, axis=0) for old, new in zip(self.rows, burn, strict=True))
        late = (
            None if self.late is None else np.r_[self.late[:k], np.nan, np.nan, self.late[k + 1 :]]
        )
        return Guess._make([*fields, *self._replace(late=late)[ROWS:]])

    def moved_to(self, request: Request, solution: Solution) -> "Guess":
        """The guess where the solver left it."""
        shot, phase_offsets = solution.trajectory, self.phase_offsets.copy()
        times, late = shot.ignition + shot.delay, np.full(self.t.size, np.nan)
        repeats, timed, sense = self.passes
        late[repeats] = sense * solution.value(lambda at: at.burns.times.value[timed])
        choices = list(self.choices)
        for k, (site, name) in enumerate(((request.origin, "origin"), (request.target, "target"))):
            relaxed = np.isfinite(phase_offsets[k])
            if site.open or relaxed:
                end = solution.part(operator.attrgetter(name))
                choices[k], offset = site.found(end, shot.epoch + times[-k], times[-k], choices[k])
                phase_offsets[k] = offset if relaxed else np.nan
        dv = solution.value(lambda at: at.burns.dv.value)
        moved = self._replace(t=shot.epoch + times, dv=dv, r=shot.r, v=shot.v, late=late)
        if len(self.flybys):
            nodes = solution.part(lambda at: at.cuts.nodes)
            tied = moved.t[np.searchsorted(self.t, self.flybys[:, 0]).clip(max=self.t.size - 1)]
            t = np.where(nodes.tied, tied, shot.epoch + nodes.time.value)
            states = [np.concatenate(nodes.local_state(np, k)) for k in range(t.size)]
            moved = moved._replace(flybys=np.column_stack([t, states]))
        return moved._replace(phase_offsets=phase_offsets, choices=(choices[0], choices[1]))


def _steered(route: Impulses) -> np.ndarray:
    """The [prograde, radial, normal] Δv that, held in the turning frame, makes each impulse."""
    slow, fast = norm(route.before), norm(route.after)
    sideways = dot(orbit_axes(route.r, route.before), route.after[:, None]) * [0.0, 1.0, 1.0]
    growth = np.log(fast / slow) + 1e-300
    mean_speed = slow * np.expm1(growth) / growth
    steered = unit(sideways) * (angle_between(route.before, route.after) * mean_speed)[:, None]
    steered[:, 0] = fast - slow
    return steered
