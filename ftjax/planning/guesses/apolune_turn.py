"""To or from a lunar orbit whose plane is far from the approach: the plane is turned at an apolune.

The ship brakes at a low perilune into a wide ellipse, turns where it is slow, and brakes again.
"""

from collections.abc import Iterator

import numpy as np

from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.injection import Injection, injections
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import half_period, time_to

_APOLUNE = 18_000.0  # km, where the Earth's tide is still 2% of the Moon's pull
_HEADROOM = 60.0  # km over the floor
_DETOUR = (
    0.025  # of the Δv, that a tidy plan charges for the two more burns, which are slow to solve
)


class ApoluneTurn(Injection):
    """An injection whose capture, or whose escape, is three burns."""

    tries, tolerance = 2, 0.0

    def fits(self, request: Request) -> bool:
        sense, parking, lunar = _ends(request)
        low = lunar.radius * (1 + lunar.eccentricity) < 0.7 * _APOLUNE
        if (parking.body, lunar.body) != ("earth", "moon") or not low or request.target.passive:
            return False
        can_wait = sense > 0 or request.limits.latest - request.limits.earliest > lunar.period
        return (
            request.limits.max_flight > 2 * _loop(lunar) and can_wait and request.max_impulses > 4
        )

    def propose(self, request: Request) -> Iterator[Routes]:
        sense, _, lunar = _ends(request)
        between = request.leaving_time(*(0.0, _loop(lunar))[::sense])
        for routes in injections(between, "earth", sense, docks=False):
            routes = _captured(
                routes if sense > 0 else routes.reversed(),
                lunar,
                request.floor_radius("moon"),
                sense,
            )
            routes = routes.replace(cost=routes.cost * (1 + _DETOUR * request.options.tidy))
            if np.isfinite(request.slot):  # one in every slot would take minutes to solve
                routes = routes[np.argsort(routes.cost)[:1]]
            yield routes if sense > 0 else routes.reversed()


def _ends(request: Request) -> tuple[int, Endpoint, Endpoint]:
    sense = 1 if request.origin.body == "earth" else -1
    parking, lunar = (request.origin, request.target)[::sense]
    return sense, parking, lunar


def _loop(lunar: Endpoint) -> float:
    """Seconds out to the apolune and back."""
    return 2 * float(
        half_period(lunar.gm("moon"), lunar.radius * (1 + lunar.eccentricity), _APOLUNE)
    )


def _captured(routes: Routes, orbit: Endpoint, floor: float, sense: int) -> Routes:
    """`routes`, which meet the Moon, with three impulses into `orbit` in place of their last.

    Their time runs backward if the `sense` is −1.
    """
    gm = orbit.gm("moon")
    t = routes.t[:, -1]
    excess = routes.before[:, -1] - routes.after[:, -1]
    speed, heading = norm(excess), unit(excess)
    r, v = orbit.states(sense * t, "moon")
    momentum = sense * cross(r, v)
    pole = unit(momentum)
    # The perilunes lie on a cone round the approach, wider for higher ones. Take one in the plane.
    flat = heading - dot(heading, pole)[:, None] * pole
    low = np.maximum(floor + _HEADROOM, gm * (1.05 / norm(flat) - 1) / speed**2)
    cos = (1 / (1 + low * speed**2 / gm) / norm(flat))[:, None]
    line = cos * unit(flat) - np.sqrt(1 - cos**2) * cross(pole, unit(flat))
    coming = unit(heading - dot(heading, line)[:, None] * line)
    going = cross(pole, line)

    eccentricity = cross(sense * v, momentum) / gm - unit(r)
    last = dot(momentum, momentum) / (gm * (1 + dot(eccentricity, line)))
    joined = gm / norm(momentum)[:, None] * cross(pole, eccentricity + line)
    first, second = (
        np.sqrt(2 * gm / (1 / radius + 1 / _APOLUNE))[:, None] for radius in (low, last)
    )
    radii = np.column_stack([low, -_APOLUNE + 0 * low, last])[..., None]
    falling = np.sqrt(speed**2 + 2 * gm / low)[:, None] * coming
    between = np.stack([first * coming, second * going], axis=1)
    before = np.concatenate([falling[:, None], between / radii[:, 1:]], axis=1)
    after = np.concatenate([between / radii[:, :2], joined[:, None]], axis=1)
    coasts = half_period(gm, np.column_stack([low, last]), _APOLUNE)
    times = t[:, None] + np.pad(coasts.cumsum(axis=1), ((0, 0), (1, 0)))

    offset = time_to(gm, *orbit.states(sense * times[:, -1], "moon"), line)
    cost = np.where(low < 0.7 * _APOLUNE, norm(after - before).sum(axis=1) - speed, np.inf)
    capture = Routes.of(times, radii * line[:, None], before, after, True, cost, offset[:, None])
    return routes.impulses(slice(-1)).then(capture)
