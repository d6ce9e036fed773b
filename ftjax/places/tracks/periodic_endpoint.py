"""The endpoint of a place on a three-body orbit, which no ellipse describes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE
from ftjax.core.types import Scalar
from ftjax.core.vectors import norm
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.places.boundary import Boundary, Coasting
from ftjax.places.endpoint import EXACT, ROUGH, Choice, Endpoint, States
from ftjax.places.tracks.coasting import StateList, coasted, spans_between_jumps

_KNOT_ANGLE = 0.12  # radians about the Moon between knots
_LONGEST_KNOT = 0.25 * DAY
_SHORTEST_KNOT = 10.0  # s
_MARGIN = 5 * DAY  # by which the knots outrun what was asked for


class PeriodicEndpoint(Endpoint):
    """A `place` that goes round in a `cycle` of seconds: on any date, or as it is `listed`.

    `track` gives its path over at least two times. Like L1, it orbits neither body.
    """

    body, period, radius, eccentricity = None, np.inf, MOON_DISTANCE, 0.0

    def __init__(
        self,
        place: Any,
        model: Model,
        world: World,
        track: Callable[[float, float], Any],
        cycle: float,
        listed: Any = None,
    ) -> None:
        super().__init__(place, model, world)
        self.track, self.cycle, self._listed = track, cycle, listed
        if listed is not None:
            self.span = float(listed.t[0]), float(listed.t[-1])
        self._spans = functools.cache(lambda: spans_between_jumps(listed, self))
        self._exact = functools.cache(lambda t: self.exact_states(np.array([t])))
        self._knots: tuple[np.ndarray, ...] = ()
        self._covered = np.inf, -np.inf

    def states(self, t: np.ndarray, about: str = "earth") -> States:
        """By cubics between knots, to about 0.1 km."""
        t = np.asarray(t, float)
        found = np.full((2, *t.shape, 3), np.nan)
        inside = self._exists(t)
        if (times := t[inside]).size:
            first = min(times.min(), self._covered[0])
            last = max(times.max(), self._covered[1])
            if (first, last) != self._covered:
                covered = first - _MARGIN, last + _MARGIN
                self._knots = self._knots_of(self.track(*covered))
                self._covered = covered
            found[:, inside] = _between(times, *self._knots)
            if about == "earth":
                found[:, inside] += self.moon(times)
        return found[0], found[1]

    def state(self, t: Scalar) -> States:
        r, v = self._exact(float(t))
        return r[0], v[0]

    def exact_states(self, t: np.ndarray) -> States:
        if not (times := t[self._exists(t)]).size:
            return np.full((t.size, 3), np.nan), np.full((t.size, 3), np.nan)
        return coasted(self.track(times.min(), times.max()), self.world, t, EXACT)

    def boundary(self, t: float, choice: Choice) -> Boundary:
        return Coasting(np.float64(t), *self.state(t))

    def coast_spans(self, exact: bool) -> np.ndarray:
        return super().coast_spans(exact) if self._listed is None else self._spans()[exact]

    def _exists(self, t: np.ndarray) -> np.ndarray:
        first, last = np.asarray(self.world.moon.span)
        return (t >= max(first, self.span[0])) & (t <= min(last, self.span[1]))

    def _knots_of(self, track: Any) -> tuple[np.ndarray, ...]:
        """Times, and km and km/s from the Moon. A gap is halved until it holds little turn."""
        # A row's velocity may jump, so the instant before it is a knot too.
        t = np.union1d(track.t, np.nextafter(track.t, -np.inf)[track.t > track.t[0]])
        states = np.array(coasted(track, self.world, t, ROUGH))
        t = t[flew := np.isfinite(states[0, :, 0])]
        states = states[:, flew]
        while True:
            own = states - self.moon(t)
            longest = np.clip(
                _KNOT_ANGLE * norm(own[0]) / norm(own[1]), _SHORTEST_KNOT, _LONGEST_KNOT
            )
            wide = np.flatnonzero(np.diff(t) > np.minimum(longest[:-1], longest[1:]))
            if not wide.size:
                return t, *own
            middles = 0.5 * (t[wide] + t[wide + 1])
            added = coasted(StateList(t, *states), self.world, middles, ROUGH)
            t = np.insert(t, wide + 1, middles)
            states = np.insert(states, wide + 1, added, axis=1)


def _between(t: np.ndarray, knots: np.ndarray, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Hermite's cubic through the knots on each side of `t`, and its rate. NaN outside them."""
    k = np.clip(np.searchsorted(knots, t, side="right") - 1, 0, knots.size - 2)
    h = (knots[k + 1] - knots[k])[:, None]
    s = np.where((t >= knots[0]) & (t <= knots[-1]), t - knots[k], np.nan)[:, None] / h
    first, last, chord = v[k], v[k + 1], (r[k + 1] - r[k]) / h
    square, cube = 3 * chord - 2 * first - last, first + last - 2 * chord
    position = r[k] + h * s * (first + s * (square + s * cube))
    return np.array([position, first + s * (2 * square + 3 * s * cube)])
