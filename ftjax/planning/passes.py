"""Splitting a long burn over several passes of the same point, to cut its gravity loss."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.vectors import norm
from ftjax.planning.firings import (
    FASTEST,
    Between,
    at_one_point,
    headings,
    timed_firings,
    with_passes,
)
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.shortlist import shortlist
from ftjax.planning.worth import BURN, SPLIT, TIE
from ftjax.twobody.conics import period

_ANOTHER_PASS = 2 * BURN  # of the Δv, once a burn has been split


def split_routes(request: Request, best: Impulses) -> list[Impulses]:
    """Routes like `best` with their long burns split, if that would save enough."""
    if (
        request.ship.max_burn_time
        and best.firings(request).max() > 1
        and (routes := at_one_point(request, best))
    ):
        return routes
    tidy, totals = request.options.tidy, list[int]()
    for counts, saving in _more_passes(request, best):
        if saving < ((_ANOTHER_PASS if totals else SPLIT) * best.cost if tidy else TIE):
            break
        totals.append(counts.sum())
    # More passes take more time, so fall back on fewer until they fit the limits.
    for total in reversed(totals):
        if routes := _routes_with(request, best, total):
            return routes
    return []


def _more_passes(request: Request, route: Impulses) -> Iterator[tuple[np.ndarray, float]]:
    """Each burn's passes, as one more is given where it saves the most; and the km/s that does."""
    if route.t.size >= request.max_impulses:
        return
    counts, losses = np.minimum(route.firings(request), 1e6).astype(int), route.losses(request)
    if route.flybys is not None:  # the ship does not come back to a flyby
        counts, losses = np.where(route.at_flybys, 1, counts), losses * ~route.at_flybys
    if route.t.size < counts.sum() <= request.max_impulses:
        yield counts, np.inf
    while counts.sum() < request.max_impulses:
        savings = losses / counts**2 - losses / (counts + 1) ** 2
        counts = counts + (np.arange(counts.size) == savings.argmax())
        yield counts, savings.max()


def _in_burns(request: Request, route: Impulses, total: int) -> Impulses | None:
    """`route` in that `total` of burns, or None if they could not fly it."""
    for counts, _ in _more_passes(request, route):
        if counts.sum() == total and (counts >= route.passes(request)).all():
            return split(request, route, counts)
    return None


def _routes_with(request: Request, best: Impulses, total: int) -> list[Impulses]:
    """A few routes like `best`, in that `total` of burns, that leave time for the extra passes."""
    sample = _in_burns(request, best, total)
    if sample is None:
        return []
    lead, lag = best.t[0] - sample.t[0], sample.t[-1] - best.t[-1]
    earliest, latest, max_flight, arrive_by = request.limits
    narrowed = request.within(
        earliest=earliest + lead,
        latest=min(latest + lead, arrive_by - lag),
        max_flight=max_flight - lead - lag,
        arrive_by=arrive_by - lag,
    )
    if narrowed.limits.max_flight <= 0 or narrowed.limits.latest < narrowed.limits.earliest:
        return []
    dearest = best.cost + 0.5 * best.losses(request).sum()
    alike = (_in_burns(request, each, total) for each in shortlist(narrowed) if each.cost < dearest)
    routes = [each for each in alike if each is not None][:4]
    return routes or [sample] * bool(request.allows(*sample.t[[0, -1]]))


def split(request: Request, route: Impulses, counts: np.ndarray) -> Impulses | None:
    """`route` with burn k in `counts[k]` passes, or None if the orbits between cannot be timed.

    The passes add whole revolutions of the origin before, or of the target after, so the route
    still meets both.
    """
    middle = np.diff(route.t).argmax()
    revolution_before, revolution_after = request.origin.period, request.target.period
    for k in reversed(np.flatnonzero(counts > 1)):
        early = (
            k <= middle
            if np.isfinite(revolution_before + revolution_after)
            else np.isfinite(revolution_before)
        )
        between = _between_passes(
            request, route, k, counts[k], revolution_before if early else revolution_after
        )
        if between is None:
            return None
        route = with_passes(route, k, between, bool(early))
    return route


def _between_passes(
    request: Request, route: Impulses, k: int, count: int, revolution: float
) -> Between | None:
    """The velocities between the passes, and their periods, which sum to whole revolutions."""
    if route.firings(request)[k] > 1:
        return next(timed_firings(request, route, k, count, 0.0, revolution), None)
    r, before, after, lunar = route.r[k], route.before[k], route.after[k], bool(route.lunar[k])
    gm, shares = request.origin.gm("moon" if lunar else "earth"), np.arange(1, count) / count
    # The velocity turns along an arc: on the chord it would be too slow to stay above the floor.
    aims = headings(before, after, shares)
    ends = np.minimum(norm(np.stack([before, after])), FASTEST[lunar] * np.sqrt(2 * gm / norm(r)))
    speeds = (ends[0] + shares * (ends[1] - ends[0])) * np.linspace(0.9, 1.1, 201)[:, None]
    periods = period(gm, r, speeds[..., None] * aims)
    # The engine may need more rest than one revolution gives.
    rest = request.goal.min_coast + route.durations(request)[k] / count
    laps = np.maximum(np.ceil(1.1 * rest / periods[100]), 1) if request.goal.min_coast else 1.0
    totals = (laps * periods).sum(axis=1)
    revolutions = max(np.round(totals[100] / revolution), 1)
    if not totals[0] < revolutions * revolution < totals[np.isfinite(totals)].max(initial=0):
        return None
    chosen = [np.interp(revolutions * revolution, totals, column) for column in speeds.T]
    velocities = np.array(chosen)[:, None] * aims
    return velocities, laps * period(gm, r, velocities)
