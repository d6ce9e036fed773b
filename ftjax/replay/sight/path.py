"""A craft's path as splines, on which events are found without flying it again."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.status import Status
from ftjax.core.time import to_iso
from ftjax.ephemeris.sources import load_table
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import SURFACE, Model
from ftjax.frames.axes import map_axes_along
from ftjax.frames.theories import SPIN
from ftjax.places.endpoint import EXACT, Endpoint
from ftjax.replay.legs import IMPACTS, FlownLeg, Replay, Ride
from ftjax.replay.survey import Survey, pace

MAX_SPAN = 3660 * DAY

_DEGREE = 7
_TURN = 0.35  # radians between knots, at which a low orbit is right to a few centimetres
_AT_THE_ENDS = 3  # times as many knots, where a spline is at its worst
_INSTANT = 1e-3  # seconds


class SeenFrom(NamedTuple):
    """Functions of time: km of the craft, the Sun and the other body, in a body's turning axes."""

    craft: Callable[[np.ndarray], np.ndarray]
    sun: Callable[[np.ndarray], np.ndarray]
    other: Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class SampledPath:
    """km from the Earth `r` at the times `t`, which is smooth between its `edges`.

    Events are wanted over its `span`, which ends early at an `impact` on a body.
    """

    model: Model
    t: np.ndarray
    r: np.ndarray
    edges: np.ndarray
    span: tuple[float, float]
    impact: str | None = None

    @classmethod
    def of_place(cls, endpoint: Endpoint, start: float, end: float) -> "SampledPath":
        """That of a place, or of a craft that coasts."""
        rate = SPIN["earth"] + 1.05 * 2 * np.pi / (endpoint.cycle or endpoint.period)
        t = np.linspace(start, end, 2 + int((end - start) * rate / _TURN))
        t = _with_more(t, np.zeros(t.size), t[[0, -1]])
        while True:
            r, v = endpoint.path_states(t)
            if (lost := ~np.isfinite(r[:, 0])).any():
                body, end = _impact(endpoint, t, r, v, int(lost.argmax()))
                return dataclasses.replace(cls.of_place(endpoint, start, end), impact=body)
            rates = pace(endpoint, t, r, v) + SPIN["earth"]
            if (np.diff(t) * np.maximum(rates[:-1], rates[1:])).max() < 1.2 * _TURN:
                return cls(endpoint.model, t, r, t[[0, -1]], (start, end))
            t = _with_more(t, rates, t[:0])

    @classmethod
    def of_leg(cls, leg: FlownLeg) -> "SampledPath":
        """That of one leg."""
        survey = Survey(leg)
        edges = survey.edges[np.diff(survey.edges, append=np.inf) > _INSTANT]
        knots = survey.knots.take(np.diff(survey.knots.t, append=np.inf) > _INSTANT)
        t = _with_more(knots.t, pace(leg.endpoint, *knots[:3]) + SPIN["earth"], edges)
        return cls(leg.endpoint.model, t, survey.states(t).r, edges, (leg.begin, leg.end))

    @classmethod
    def of_replay(cls, replay: Replay, start: float, end: float) -> "SampledPath":
        """That of a plan's ship, which rides its stations before, between and after its legs."""
        last = replay.spans[-1]
        impact = IMPACTS.get(replay.status) if end >= last.end else None
        if start >= last.end:
            raise ValueError(
                f"start is {to_iso(start)}, and the flight ends at {to_iso(last.end)}. "
                f"{' '.join(replay.faults())} Give an earlier start."
            )
        end = min(end, last.end)
        parts = []
        for span in replay.spans:
            first, stop = max(span.begin, start), min(span.end, end)
            if stop - first < _INSTANT:
                continue
            parts.append(
                cls.of_place(span.endpoint, first, stop)
                if isinstance(span, Ride)
                else cls.of_leg(span)
            )
            if parts[-1].impact:
                impact, end = parts[-1].impact, parts[-1].span[1]
                break
        # Where two parts meet, the knot is the later one's.
        ends = [part.t[0] for part in parts[1:]] + [np.inf]
        kept = [part.t < stop - 0.01 * _INSTANT for part, stop in zip(parts, ends, strict=True)]
        t = np.concatenate([part.t[rows] for part, rows in zip(parts, kept, strict=True)])
        r = np.concatenate([part.r[rows] for part, rows in zip(parts, kept, strict=True)])
        edges = np.concatenate([*(part.edges[:-1] for part in parts), t[-1:]])
        return cls(replay.plan.model, t, r, edges, (start, end), impact)

    @functools.cached_property
    def samples(self) -> np.ndarray:
        """Times over its span that show every peak and dip of a measure, at the ends too."""
        start, end = self.span
        gap = min(_INSTANT, 0.25 * (end - start))
        inside = self.t[(self.t > start + 2 * gap) & (self.t < end - 2 * gap)]
        return np.concatenate([[start, start + gap], inside, [end - gap, end]])

    @functools.cached_property
    def moon(self) -> np.ndarray:
        """km from the Earth, at its times."""
        return load_table(self.model.ephemeris, "moon").states(self.t)[0]

    def seen_from(self, body: str) -> SeenFrom:
        """The path as that `body` sees it. Each spline is fitted when it is first used."""
        axes = map_axes_along(body, self.t)
        lunar = body == "moon"

        def of(points: Callable[[], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
            @functools.cache
            def spline() -> Callable[[np.ndarray], np.ndarray]:
                from_body = points() - self.moon if lunar else points()
                return self._through(np.vecdot(axes, from_body[:, None]))

            return lambda t: _in_order(spline(), t)

        return SeenFrom(
            of(lambda: self.r),
            of(lambda: load_table(self.model.ephemeris, "sun").states(self.t)[0]),
            of(lambda: 0 * self.r if lunar else self.moon),
        )

    def _through(self, points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The spline through `points` at its times, which may have a kink at each edge."""
        from scipy.interpolate import BSpline, make_interp_spline  # which takes long to import

        arcs = [
            make_interp_spline(self.t[first : last + 1], points[first : last + 1], _DEGREE)
            for first, last in itertools.pairwise(np.searchsorted(self.t, self.edges))
        ]
        knots = np.concatenate([arcs[0].t, *(arc.t[_DEGREE + 1 :] for arc in arcs[1:])])
        return BSpline.construct_fast(knots, np.concatenate([arc.c for arc in arcs]), _DEGREE)


def _in_order(spline: Callable[[np.ndarray], np.ndarray], t: np.ndarray) -> np.ndarray:
    """Its points at the times `t`. SciPy walks the knots from each time to the next."""
    order = np.argsort(t, axis=None, kind="stable")
    points = np.empty((order.size, 3))
    points[order] = spline(np.ravel(t)[order])
    return points.reshape(*np.shape(t), 3)


def _with_more(t: np.ndarray, rates: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """With each step divided so that it turns little at `rates`, and a spline fits between
    `edges`."""
    counts = np.ceil(np.diff(t) * np.maximum(rates[:-1], rates[1:]) / _TURN).clip(1).astype(int)
    for first, stop in itertools.pairwise(np.searchsorted(t, edges)):
        counts[[first, stop - 1]] *= _AT_THE_ENDS
        counts[first:stop] *= -(-_DEGREE // counts[first:stop].sum())
    marks = np.append(0, counts.cumsum())
    return np.interp(np.arange(marks[-1] + 1), marks, t)


def _impact(
    endpoint: Endpoint, t: np.ndarray, r: np.ndarray, v: np.ndarray, lost: int
) -> tuple[str, float]:
    """The body that a craft hits before the first time at which it is `lost`, and when."""
    last = slice(max(lost - 1, 0), max(lost, 1))
    start = t[last], r[last], v[last], DEFAULT_SHIP.full_mass, t[lost] - t[last]
    coast = Propagation(*start, NO_BURNS, DEFAULT_SHIP, SURFACE, EXACT)
    end = fly_all(CRAFT_SOLVER, endpoint.world, coast)
    if (status := Status(end.status[0])) not in IMPACTS:
        raise ValueError(
            f"subject is nowhere at {to_iso(t[lost])}: that is outside its track, or beyond an "
            "impact. Give a span in which it exists."
        )
    # Just short of the ground, so that flying it again does not end there.
    return IMPACTS[status], float(t[last][0] + end.elapsed[0]) - 10 * _INSTANT
