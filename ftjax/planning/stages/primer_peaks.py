"""Where Lawden's primer vector says that a solved candidate lacks a burn."""

import numpy as np

from ftjax.core.constants import DAY
from ftjax.numerics.packing import row_of
from ftjax.places.endpoint import Endpoint
from ftjax.planning.candidates import Candidates
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import propagations_of
from ftjax.planning.shooting.fit import ROUGH, fits
from ftjax.targeting.primer import NO_STAY, Stay, primer_of

_PROMISING = 1.1  # a lower peak seldom saves what a burn must
_SHORTEST_STAY, _LONGEST_STAY, _STAY_STEPS = 60.0, 7 * DAY, 8
_INSIDE = 0.8  # of the time to a limit, so that closing a new burn does not break it


def primer_peaks(request: Request, candidates: Candidates) -> np.ndarray:
    """At each one's highest peak, or NaN if that is low: the time, the burn along the primer that
    does the work of a unit of Δv, and r and v."""
    peaks = np.full((len(candidates), 10), np.nan)
    for rows, solved, solutions in fits(request, candidates, ROUGH._replace(iterations=0)):
        flights = propagations_of(request, candidates[rows].trimmed())
        for k in np.flatnonzero(solved.ok):
            one = candidates[rows[k : k + 1]].trimmed()
            given = row_of(flights, k), solutions[k], 0, _stays(request, one)
            own = primer_of(request.propagator.without_fields(), *given)
            lengths = own.magnitude * own.coasting
            for view in request.goal.views:
                moon = request.origin.moon(own.t)[0]
                seen = view.network.margins(own.t, own.r, moon, request.origin.model.moon)
                lengths *= seen.max(axis=1) > 0
            if lengths[at := lengths.argmax()] > _PROMISING:
                burn = own.vector[at] / lengths[at] ** 2
                peaks[rows[k]] = own.t[at], *burn, *own.r[at], *own.v[at]
    return peaks


def _stays(request: Request, one: Candidates) -> tuple[Stay, Stay]:
    """The time at each end, up to a revolution, in which the limits would allow another burn."""
    earliest, _, max_flight, arrive_by = (float(limit[0]) for limit in one.cases.limits)
    depart, arrive = one.ignition[0, 0], one.ignition[0, -1] + one.duration[0, -1]
    spare = max_flight - (arrive - depart)
    after = 0.0 if one.coasts_in[0] else arrive_by - arrive

    def stay(end: Endpoint, choice: np.ndarray, t: float, room: float, sense: int) -> Stay:
        seconds = min(_INSIDE * min(room, spare), end.cycle or end.period, _LONGEST_STAY)
        if seconds < _SHORTEST_STAY or end.terminal or end.launches or end.free_phase:
            return NO_STAY
        times = np.sort(t + sense * np.linspace(0.0, seconds, _STAY_STEPS + 1))
        r, v = end.chosen(choice).states(times[:-1].clip(*end.span))
        return Stay(times, r, v) if np.isfinite(r).all() else NO_STAY

    return (
        stay(request.origin, one.origin_choice[0], depart, depart - earliest, -1),
        stay(request.target, one.target_choice[0], arrive, after, 1),
    )
