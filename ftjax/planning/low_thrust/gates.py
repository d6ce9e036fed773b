"""When the engine may not run: in the Earth's shadow, or out of the view that a request asks for.

A `caution` of one keeps just clear of each, and a greater one so many times as far.
"""

import itertools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ftjax.ephemeris.sources import load_table
from ftjax.flight.sunlight import shadow_depth
from ftjax.numerics.roots import positive_spans
from ftjax.places.given import name_of
from ftjax.planning.request import Request
from ftjax.plans.sight import InView

_FROM_THE_SHADOW, _OVER_THE_MASK = 25.0, 5e-3  # km, and radians
_LOOKS = 2000  # at an end of the spiral
_HANDOVER = 1.0  # seconds between a burn that one site sees and a burn that the next sees

Positions: TypeAlias = Callable[[np.ndarray], np.ndarray]  # km from the Earth, at any times


def closed_spans(request: Request, at: Positions, t: np.ndarray, caution: float) -> np.ndarray:
    """A row with the first and the last time of each, given times `t` that show every pass."""
    spans = [np.zeros((0, 2))]
    if request.ship.needs_sunlight:
        sun = load_table(request.origin.model.ephemeris, "sun")

        def depth(_: np.ndarray, t: np.ndarray) -> np.ndarray:
            return shadow_depth(sun, t, at(t)) + caution * _FROM_THE_SHADOW

        spans.append(np.column_stack(positive_spans(depth, t, depth(t, t)[None])[1:]))
    return united(np.vstack([*spans, unseen_spans(request, at, t, caution)]))


def unseen_spans(request: Request, at: Positions, t: np.ndarray, caution: float) -> np.ndarray:
    """Those of the `closed_spans` that are out of view."""
    spans = (_unseen(request, view, at, t, caution) for view in request.goal.views)
    return united(np.vstack([np.zeros((0, 2)), *spans]))


def never_seen(request: Request) -> str | None:
    """The end of a refusal, if no site of a view ever sees one of the ends in the time allowed."""
    earliest, latest, max_flight, arrive_by = request.limits
    t = np.random.default_rng(0).uniform(earliest, min(latest + max_flight, arrive_by), _LOOKS)
    ends = (end for end in (request.origin, request.target) if not end.free_elements)
    for end, (k, view) in itertools.product(ends, enumerate(request.goal.constraints)):
        if isinstance(view, InView):
            r = end.states(t.clip(*end.span))[0]
            if (best := view.network.margins(t, r, end.moon(t)[0], end.model.moon).max()) < 0:
                return (
                    f"keeps constraints[{k}] ({view}) as a spiral: {name_of(end.place)} is always "
                    f"{-np.degrees(best):.3g}° or more out of view. Add a site that sees it."
                )
    return None


def united(spans: np.ndarray) -> np.ndarray:
    """Rows of a start and an end, in order, with those that overlap as one."""
    starts, ends = np.sort(spans, axis=0).T
    apart = starts[1:] > ends[:-1]
    return (
        np.column_stack([starts[np.r_[True, apart]], ends[np.r_[apart, True]]])
        if len(spans)
        else spans
    )


def _unseen(
    request: Request, view: InView, at: Positions, t: np.ndarray, caution: float
) -> np.ndarray:
    """One site must see a whole burn. So a burn also stops, for a moment, as one hands over."""
    origin = request.origin

    def margins(t: np.ndarray) -> np.ndarray:
        seen = view.network.margins(t, at(t), origin.moon(t)[0], origin.model.moon)
        return seen.T - caution * _OVER_THE_MASK

    passes = positive_spans(lambda site, t: margins(t)[site, np.arange(t.size)], t, margins(t))
    windows = np.column_stack([passes.start + view.margin, passes.end - view.margin])
    windows = windows[windows[:, 1] > windows[:, 0]]
    windows = windows[np.lexsort((-windows[:, 1], windows[:, 0]))]
    reach = np.maximum.accumulate(windows[:, 1])
    spans, until = [], t[0]
    while (k := np.searchsorted(reach, until, "right")) < len(windows):
        # Of the sites that see the ship as it is handed over, the next sees it for the longest.
        last = max(k, np.searchsorted(windows[:, 0], until, "right") - 1)
        start, end = windows[k + windows[k : last + 1, 1].argmax()]
        if start > until:
            spans.append((until, start))
        elif until > t[0]:
            middle = 0.5 * (max(start, spans[-1][1] if spans else t[0]) + until)
            spans.append((middle, middle + _HANDOVER))
        until = end
    return np.reshape(spans + [(until, t[-1])] * bool(until < t[-1]), (-1, 2)).clip(t[0], t[-1])
