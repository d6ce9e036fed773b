"""Keeping a leg's ends to the stretches of their tracks that are one coast.

The solver knows a track by one state, and coasts that. Past a manoeuvre or into a gap, it would
meet a craft that is not there.
"""

import functools
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DOCK_DISTANCE, DOCK_SPEED
from ftjax.core.vectors import norm
from ftjax.places.offset import OffsetSite
from ftjax.places.sites import Endpoint
from ftjax.places.track import Track
from ftjax.planning.guess import Guess
from ftjax.planning.request import Request
from ftjax.twobody.rocket import burn_duration, centroid_delay

# Jumps, as shares of the limits for docking. An exact solve may cross only the first. A rough one
# may cross the second, or those that are usual because the model is not the track's own.
_UNSEEN, _SLIGHT = 0.002, 0.1
_USUAL = 10.0  # medians
_ROUGH_RTOL = 1e-9
_INSIDE = 0.05  # seconds, so that rounding never puts a time on the next stretch


class Stretch(NamedTuple):
    """The time `t` to take a place's state at, which holds from `start` to `stop`."""

    t: float
    start: float = -np.inf
    stop: float = np.inf


def stretches_for(request: Request, guess: Guess, rtol: float) -> list[Stretch]:
    """Of the origin at the first ignition, and of the target at the last cut-off."""
    found = [Stretch(guess.t[0]), Stretch(guess.t[-1])]
    for k, site in enumerate((request.origin, request.target)):
        while isinstance(site, OffsetSite):
            site = site.base
        if not isinstance(site.place, Track):
            continue
        t, spans = _end_times(request, guess)[k], _stretches(site, rtol < _ROUGH_RTOL)
        if spans.size:
            start, stop = spans[np.maximum(spans[:, 0] - t, t - spans[:, 1]).argmin()]
            t = np.clip(t, start, stop - _INSIDE)
            # While the phase is relaxed, the times are not yet the true ones.
            found[k] = Stretch(t, start, stop) if np.isnan(guess.phase_offsets[k]) else Stretch(t)
    return found


def _end_times(request: Request, guess: Guess) -> tuple[float, float]:
    ship, dv, (earliest, latest, _, arrive_by) = request.ship, norm(guess.dv), request.limits
    spent = dv / ship.exhaust_speed
    loaded = max(request.mass, request.reserve * np.exp(spent.sum()))
    mass = loaded * np.exp(spent - np.cumsum(spent))
    ignition = guess.t - np.asarray(centroid_delay(dv, mass, ship))
    cut_off = ignition + np.asarray(burn_duration(dv, mass, ship))
    return np.clip(ignition[0], earliest, latest), min(cut_off[-1], arrive_by - _INSIDE)


@functools.lru_cache(maxsize=8)
def _stretches(site: Endpoint, exact: bool) -> np.ndarray:
    """A row for each, with its start and its stop."""
    t, gaps = np.asarray(site.place.t), np.asarray(site.place.gaps)
    jumps = _jumps(site)
    usual = np.sort(np.nan_to_num(jumps))[(jumps.size - 1) // 2] if jumps.size else 0.0
    most = _UNSEEN if exact else max(_SLIGHT, _USUAL * usual)
    edges = np.unique([t[0], *t[1:][~(jumps <= most)], *gaps.ravel().clip(t[0], t[-1]), t[-1]])
    spans = np.column_stack([edges[:-1], edges[1:]])
    spans = spans[np.diff(edges) > 2 * _INSIDE]
    return spans[np.isfinite(site.states(spans[:, 0] + _INSIDE)[0][:, 0])]


@functools.lru_cache(maxsize=4)
def _jumps(site: Endpoint) -> np.ndarray:
    """How far each state after the first is from the coast that leads to it. NaN after a gap."""
    t, r, v = (np.asarray(each)[1:] for each in (site.place.t, site.place.r, site.place.v))
    before = site.exact_states(np.nextafter(t, -np.inf))
    return np.maximum(norm(r - before[0]) / DOCK_DISTANCE, norm(v - before[1]) / DOCK_SPEED)
