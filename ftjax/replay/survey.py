"""Sampling a replay: densely where the ship turns fast, and sparsely where it does not."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from ftjax.core.vectors import norm
from ftjax.places.endpoint import Endpoint
from ftjax.replay.legs import FlownLeg, Replay, Ride, SampledStates, Span

INTERPOLATION_DEGREE = 7
MAX_POINTS = 1_000_000

EXPORT_TURN = 0.05  # radians
_KNOT_TURN = 0.4  # radians: too little to hold two apsides, even under J2
_BURN_SHARE = 0.1  # of a path's points, so that a short burn is more than its two ends


class Survey:
    """A span of a replay, with `knots` close enough that any state is a short flight from one.

    `edges` are the span's ends, and every ignition, cut-off and node between them.
    """

    def __init__(self, span: Span) -> None:
        self.span = span
        self.firings = span.firings if isinstance(span, FlownLeg) else []
        times = [t for firing in self.firings for t in (firing.begin, firing.end)]
        self.nodes = span.anchors.t[1:] if isinstance(span, FlownLeg) else np.zeros(0)
        # The dock is rounded up from the last cut-off, and the two are one point.
        between = [t for t in times if span.begin < t < span.end - 1e-6]
        self.edges = np.unique([span.begin, *between, *self.nodes, span.end])

    @functools.cached_property
    def knots(self) -> SampledStates:
        """States in order, with `edges` among them."""
        span = self.span
        marks = span.marks.t if isinstance(span, FlownLeg) else ()
        edges = span.states(np.union1d(self.edges, marks))
        if isinstance(span, FlownLeg):
            edges = SampledStates.joined(edges.take(slice(-1)), span.final)
        return self.refined(edges, lambda at: pace(span.endpoint, at.t, at.r, at.v))

    def refined(
        self, knots: SampledStates, rate: Callable[[SampledStates], np.ndarray]
    ) -> SampledStates:
        """`knots`, with more between them until no step turns far at `rate` (rad/s)."""
        rates = rate(knots)
        while True:
            steps = np.diff(knots.t)
            wide = np.flatnonzero(steps * np.maximum(rates[:-1], rates[1:]) > _KNOT_TURN)
            if not wide.size:
                return knots
            added = self.span.onward(knots.take(wide), knots.t[wide] + 0.5 * steps[wide])
            knots = SampledStates(
                *(np.insert(old, wide + 1, new, 0) for old, new in zip(knots, added, strict=True))
            )
            rates = np.insert(rates, wide + 1, rate(added))

    def states(self, t: np.ndarray, unbroken: bool = False) -> SampledStates:
        """The states at the times `t`, each flown on from the knot before it.

        If `unbroken`, all are on the path that the middle one is on, with no jump at a node.
        """
        before = np.maximum(np.searchsorted(self.knots.t, t, side="right") - 1, 0)
        if unbroken:
            breaks = np.r_[0, np.searchsorted(self.knots.t, self.nodes), self.knots.t.size]
            part = np.searchsorted(self.nodes, np.median(t), side="right")
            before = np.clip(before, breaks[part], breaks[part + 1] - 1)
        found = self.knots.take(before)
        rows = np.flatnonzero(found.t != t)
        if rows.size:
            flown = self.span.onward(found.take(rows), t[rows])
            for column, part in zip(found, flown, strict=True):
                column[rows] = part
        return found

    def arcs(self, step: float | None) -> list[tuple[int | None, np.ndarray]]:
        """Each burn (by its index in the leg) and each coast (None), with times along it.

        They are at most `step` seconds apart, or by default close enough to interpolate.
        """
        turned = np.append(0.0, np.cumsum(self.turns()))
        arcs = []
        begins = np.array([firing.begin for firing in self.firings])
        for ends in itertools.pairwise(self.edges if self.edges.size > 1 else [*self.edges] * 2):
            middle = np.mean(ends)
            marks = np.interp(ends, self.knots.t, turned)
            lit = int(np.searchsorted(begins, middle, side="right"))
            burns = (
                firing.burn for firing in self.firings[max(lit - 1, 0) : lit] if middle < firing.end
            )
            wanted = np.ptp(marks) / EXPORT_TURN if step is None else np.ptp(ends) / step
            count = max(int(np.ceil(wanted)), INTERPOLATION_DEGREE) + 1
            times = np.linspace(ends[0], ends[1], count)
            if step is None and np.ptp(marks):
                times[1:-1] = np.interp(
                    np.linspace(marks[0], marks[1], count)[1:-1], turned, self.knots.t
                )
            arcs.append((next(burns, None), times))
        return arcs

    def turns(self) -> np.ndarray:
        """Radians turned from each knot to the next."""
        rates = pace(self.span.endpoint, *self.knots[:3])
        return np.diff(self.knots.t) * 0.5 * (rates[:-1] + rates[1:])


def surveys_of(replay: Replay) -> list[Survey]:
    """The legs, and the holds between them."""
    return [
        Survey(span)
        for span in replay.spans
        if isinstance(span, FlownLeg) or 1e-6 < span.end - span.begin < np.inf
    ]


def pace(endpoint: Endpoint, t: np.ndarray, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """rad/s: a bound on how fast a craft turns about either body of `endpoint`'s model."""
    about = [(endpoint.gm("earth"), r, v)]
    if endpoint.model.moon:
        moon_r, moon_v = endpoint.moon(t)
        about.append((endpoint.gm("moon"), r - moon_r, v - moon_v))
    rates = [np.maximum(norm(v), np.sqrt(gm / norm(r))) / norm(r) for gm, r, v in about]
    return np.max(rates, axis=0)


def sampled_path(surveys: list[Survey], points: int) -> SampledStates:
    """`points` states from the departure to the end, with every edge among them."""
    edges = np.unique(np.concatenate([survey.edges for survey in surveys]))
    whole = isinstance(points, int | np.integer) and not isinstance(points, bool)
    if not whole or not edges.size <= points <= MAX_POINTS:
        raise ValueError(
            f"points is {points!r}. Give a whole number, at least {edges.size} for this flight's "
            f"ends, ignitions and cut-offs, and at most {MAX_POINTS:,}."
        )
    times = edges if edges.size == 1 else _spread(*_progress(surveys), edges, points)
    owners = np.searchsorted([survey.span.begin for survey in surveys], times, side="right") - 1
    # Where a hold begins, the point is the end of the leg before it.
    for k, survey in enumerate(surveys):
        if isinstance(survey.span, Ride):
            owners[times == survey.span.begin] = k - 1
    return SampledStates.joined(
        *(survey.states(times[owners == k]) for k, survey in enumerate(surveys))
    )


def _progress(surveys: list[Survey]) -> tuple[np.ndarray, np.ndarray]:
    """The knots' times, and how much of the path's points have been spent by each."""
    turns = [survey.turns() for survey in surveys]
    held = np.concatenate(
        [np.full(t.size, isinstance(s.span, Ride)) for s, t in zip(surveys, turns, strict=True)]
    )
    t = np.concatenate([surveys[0].knots.t[:1], *(survey.knots.t[1:] for survey in surveys)])
    weight = np.concatenate(turns)
    middles = 0.5 * (t[:-1] + t[1:])
    flown = weight[~held].sum()
    firings = [firing for survey in surveys for firing in survey.firings]
    for firing in firings:
        during = slice(*np.searchsorted(middles, [firing.begin, firing.end]))
        if weight[during].size:
            weight[during] *= max(1.0, _BURN_SHARE * flown / len(firings) / weight[during].sum())
    if held.any() and flown:
        # Weeks at a station in low orbit would leave no points for the legs.
        weight[held] *= min(1.0, flown / weight[held].sum())
    return t, np.append(0.0, np.cumsum(weight))


def _spread(t: np.ndarray, progress: np.ndarray, edges: np.ndarray, points: int) -> np.ndarray:
    """`points` times, with `edges` among them and the rest evenly spaced in `progress`."""
    marks = np.interp(edges, t, progress)
    counts = np.diff(np.round(marks / marks[-1] * (points - edges.size)).astype(int))
    between = [
        np.linspace(low, high, count + 2)[1:-1]
        for low, high, count in zip(marks[:-1], marks[1:], counts, strict=True)
    ]
    return np.sort(np.append(edges, np.interp(np.concatenate(between), progress, t)))
