"""Cutting a long burn into parts on the same pass: to follow the orbit, or to rest the engine."""

import numpy as np

from ftjax.core.vectors import cross, dot, norm
from ftjax.planning.guess import Guess
from ftjax.planning.impulses import Impulses
from ftjax.planning.refine import Fit, fit
from ftjax.planning.request import Request
from ftjax.planning.tasks import Task
from ftjax.planning.worth import TIE

_WORTH_IT_WHEN_SHORT = 0.005  # km/s


def bend(request: Request, found: Fit) -> Task[Fit]:
    """`found` with spare burns spent in this way, if the user allowed them or the tank is short."""
    short = found.solution.trajectory.mass[0] > request.mass
    rests = request.goal.min_coast or request.ship.max_burn_time is not None
    if rests or (request.options.tidy and not short):
        return found
    enough = _WORTH_IT_WHEN_SHORT if request.options.tidy else TIE
    while found.guess.burns < request.max_burns:
        guess, durations = found.guess, found.solution.trajectory.duration
        sweeps = durations * norm(cross(guess.r, guess.v)) / dot(guess.r, guess.r)
        # Half of the loss comes from not turning, and two halves have a quarter of that.
        savings = norm(guess.dv) * sweeps**2 / 64 * ~guess.in_orbit_frame
        k = int(savings.argmax())
        if savings[k] < enough:
            break
        halves = guess.keeping(np.insert(np.arange(guess.t.size), k, k))
        halves.dv[k : k + 2] *= 0.5
        halves.t[k : k + 2] += 0.25 * durations[k] * np.array([-1, 1])
        bent = yield from fit(request, halves._replace(late=None))
        if bent.dv > found.dv - 0.5 * enough:
            break
        found = bent
    return found


def in_short_burns(request: Request, route: Impulses) -> Guess | None:
    """`route` with each burn that is too long for the engine in parts, if there are enough."""
    counts = route.firings(request)
    if not route.t.size < counts.sum() <= request.max_impulses:
        return None
    rows = np.arange(route.t.size).repeat(counts.astype(int))
    guess, parts = Guess.of(request, route).keeping(rows), counts[rows]
    place = np.arange(rows.size) - np.searchsorted(rows, rows) - 0.5 * (parts - 1)
    spacing = route.durations(request)[rows] / parts + request.goal.min_coast + 1.0
    return guess._replace(t=guess.t + place * spacing, dv=guess.dv / parts[:, None], late=None)
