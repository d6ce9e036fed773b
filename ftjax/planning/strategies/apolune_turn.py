"""To or from a lunar orbit whose plane is far from the approach: the plane is turned at an apolune.

The ship brakes at a low perilune into a wide ellipse, turns where it is slow, and brakes again.
"""

from collections.abc import Iterator

import numpy as np

from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.places.sites import Endpoint
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.strategies.injection import Injection, injections
from ftjax.planning.strategies.strategy import floor_radius
from ftjax.planning.worth import DETOUR
from ftjax.twobody.conics import half_period, time_to

_APOLUNE = 18_000.0  # km, where the Earth's tide is still 2% of the Moon's pull
_HEADROOM = 60.0  # km over the floor


class ApoluneTurn(Injection):
    """An injection whose capture, or whose escape, is three burns."""

    tries, slack = 2, 0.0

    def propose(self, request: Request, thorough: bool) -> Iterator[Impulses]:
        outward = request.origin.body == "earth"
        parking, lunar = (request.origin, request.target)[:: 1 if outward else -1]
        earliest, latest, max_flight, arrive_by = request.limits
        highest = lunar.radius * (1 + lunar.eccentricity)
        if (parking.body, lunar.body) != ("earth", "moon") or highest > 0.7 * _APOLUNE:
            return
        loop = 2 * half_period(lunar.gm("moon"), highest, _APOLUNE)
        has_time = max_flight > 2 * loop and (outward or latest - earliest > lunar.period)
        if not has_time or request.max_impulses < 5 or request.target.passive:
            return
        lead, lag = (0.0, loop) if outward else (loop, 0.0)
        between = request.within(
            earliest=earliest + lead,
            latest=latest + lead,
            max_flight=max_flight - loop,
            arrive_by=arrive_by - lag,
        )
        for routes in injections(between, "earth", outward, docks=False):
            routes = routes if outward else routes.reversed()
            routes = _captured(routes, lunar, floor_radius(request, "moon"), 1 if outward else -1)
            if request.options.tidy:
                routes = routes._replace(cost=(1 + DETOUR) * routes.cost)
            if np.isfinite(request.slot):  # one in every slot would take minutes to solve
                routes = routes.take(np.argsort(routes.cost)[:1])
            yield routes if outward else routes.reversed()


def _captured(routes: Impulses, orbit: Endpoint, floor: float, sense: int) -> Impulses:
    """`routes`, which meet the Moon, with three impulses into `orbit` in place of their last.

    Their time runs backward if the `sense` is −1.
    """
    gm, t, excess = orbit.gm("moon"), routes.t[:, -1], routes.before[:, -1] - routes.after[:, -1]
    speed, heading = norm(excess), unit(excess)
    r, v = orbit.states(sense * t, "moon")
    momentum = sense * cross(r, v)
    pole = unit(momentum)
    # The perilunes lie on a cone round the approach, wider for higher ones. Take one in the plane.
    flat = heading - dot(heading, pole)[:, None] * pole
    low = np.maximum(floor + _HEADROOM, gm * (1.05 / norm(flat) - 1) / speed**2)
    cos = (1 / (1 + low * speed**2 / gm) / norm(flat))[:, None]
    line = cos * unit(flat) - np.sqrt(1 - cos**2) * cross(pole, unit(flat))
    coming, going = unit(heading - dot(heading, line)[:, None] * line), cross(pole, line)

    eccentricity = cross(sense * v, momentum) / gm - unit(r)
    last = dot(momentum, momentum) / (gm * (1 + dot(eccentricity, line)))
    joined = gm / norm(momentum)[:, None] * cross(pole, eccentricity + line)
    first, second = (np.sqrt(2 * gm / (1 / each + 1 / _APOLUNE))[:, None] for each in (low, last))
    radii = np.column_stack([low, -_APOLUNE + 0 * low, last])[..., None]
    falling = np.sqrt(speed**2 + 2 * gm / low)[:, None] * coming
    between = np.stack([first * coming, second * going], axis=1)
    before = np.concatenate([falling[:, None], between / radii[:, 1:]], axis=1)
    after = np.concatenate([between / radii[:, :2], joined[:, None]], axis=1)
    coasts = half_period(gm, np.column_stack([low, last]), _APOLUNE)
    times = t[:, None] + np.pad(coasts.cumsum(axis=1), ((0, 0), (1, 0)))

    added = times, radii * line[:, None], before, after, np.ones(times.shape, bool)
    fields = (np.hstack([old[:, :-1], new]) for old, new in zip(routes[:5], added, strict=True))
    offset = time_to(gm, *orbit.states(sense * times[:, -1], "moon"), line)
    offsets = np.column_stack([routes.phase_offsets[:, 0], offset])
    cost = routes.cost - speed + norm(after - before).sum(axis=1)
    return Impulses._make([*fields, offsets, np.where(low < 0.7 * _APOLUNE, cost, np.inf), None])
