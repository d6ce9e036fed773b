"""Between a lunar site and an orbit about the Moon, or a three-body orbit near it.

A burn at that orbit turns the plane onto the site, and lowers the perilune to the floor. The
descent ignites there, or after a second burn and a coast in a low circle. An ascent is the same
with time reversed.
"""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, HOUR, MOON_RADIUS
from ftjax.core.vectors import angle_about, cross, dot, norm, unit
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.family import RouteFamily
from ftjax.planning.powered import with_landing
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import falling_to

_A_REVOLUTION, _MOST_TIMES = 16, 6000  # of the burn at the orbit
_SWEEPS = np.pi * np.array([0.4, 0.7, 0.85, 0.93, 1.0, 1.2])  # down to the low circle
_BRAKING = 0.2  # radians from the ignition of a descent to its site
_EARLY = 1800.0  # seconds outside its limits, from which the solver can bring a departure
_KEPT = 400  # routes of each form


class Landing(RouteFamily):
    """Each date's conics, in the plane that holds the burn at the orbit and the site."""

    grounded = True
    tolerance = 0.01

    def fits(self, request: Request) -> bool:
        return "earth" not in (request.origin.body, request.target.body)

    def propose(self, request: Request) -> Iterator[Routes]:
        sense = 1 if request.target.grounded else -1
        orbit, site = (request.origin, request.target)[::sense]
        low = site.stand_in(request.floors).radius
        t, r, v = _departures(request, orbit, site, sense)
        for sweep in (None, *(_SWEEPS if request.max_impulses > 2 else ())):
            routes = _falls(request, site, sense, (t, r, v), low, sweep)
            routes = routes if sense > 0 else routes.reversed()
            depart, arrive = routes.t[:, [0, -1]].T
            nearest = depart.clip(request.limits.earliest, request.limits.latest)
            fits = request.case.allows(nearest, arrive) & (np.abs(depart - nearest) < _EARLY)
            if sense > 0 and site.bounded:
                fits &= arrive > site.lit(request.limits.earliest, request.limits.arrive_by)[-1, 0]
            routes = routes[fits & np.isfinite(routes.cost)]
            yield routes if np.isfinite(request.slot) else routes[np.argsort(routes.cost)[:_KEPT]]

    def promise(self, routes: Routes) -> np.ndarray:
        # Conics leave out the Earth's tide, which changes the burn at a far orbit.
        return super().promise(routes) - 0.03 * (norm(routes.r).max(axis=1) > 10 * MOON_RADIUS)

    def spacing(self, request: Request) -> tuple[float, float]:
        lap = min(request.origin.period, request.target.period, DAY)
        return 0.5 * lap, 0.5 * lap


def _departures(
    request: Request, orbit: Endpoint, site: Endpoint, sense: int
) -> tuple[np.ndarray, ...]:
    """Times, km and km/s at the `orbit`, all reversed if the `sense` is −1."""
    earliest, latest, max_flight, arrive_by = request.limits
    last = latest if sense > 0 else min(latest + max_flight, arrive_by)
    lap = min(orbit.period, DAY)
    if orbit.free_phase:  # then each date has every phase
        dates = np.arange(
            earliest, last + 1.0, min(request.slot, DAY) if orbit.free_plane else HOUR
        )
        dates = dates[: _MOST_TIMES // _A_REVOLUTION] + min(0.55 * lap, last - earliest) * (
            sense < 0
        )
        t = dates.repeat(2 * _A_REVOLUTION)
        clock = t + orbit.period * (np.arange(t.size) / (2 * _A_REVOLUTION) % 1)
    else:
        count = min(_A_REVOLUTION * (2 + (last - earliest) / lap), _MOST_TIMES)
        t = clock = np.linspace(earliest, last, int(count))
    if orbit.free_elements:
        there = site.states(t + sense * 0.5 * lap, "moon")[0]
        # Of the two planes that hold the site, the Moon's turning helps the one that goes east.
        r, v = orbit.facing(clock, -there, np.tile(orbit.north, (t.size, 1)), -sense * _BRAKING)
    else:
        r, v = orbit.states(clock, "moon")
    return sense * t, r, sense * v


def _falls(
    request: Request,
    site: Endpoint,
    sense: int,
    start: tuple[np.ndarray, ...],
    low: float,
    sweep: float | None,
) -> Routes:
    """Conics from each `start` to a perilune `low` km from the centre, and on to the site.

    That is a `sweep` on, or if that is None, where the descent ignites.
    """
    t, r, v = start
    low = np.minimum(low, norm(r) * (1 - 1e-9))
    over = t
    for _ in range(2):
        there, moving = site.states(sense * np.where(np.isfinite(over), over, t), "moon")
        pole = unit(cross(r, there))
        pole *= np.sign(dot(pole, cross(r, v)))[:, None]
        angle = (angle_about(pole, r, there) - _BRAKING) % (2 * np.pi)
        first, perilune, last, seconds = falling_to(
            request.gm(True), r, pole, angle if sweep is None else sweep, low
        )
        seconds = np.where(seconds < request.limits.max_flight, seconds, np.nan)
        over = (
            t
            + seconds
            + (_BRAKING + (0.0 if sweep is None else (angle - sweep) % (2 * np.pi)))
            * low
            / norm(last)
        )
    sound = np.isfinite(over)
    leaving = Routes.of(t[:, None], r[:, None], v[:, None], first[:, None], True)
    if sweep is None:
        passing = norm(last)[:, None] * unit(cross(pole, there))
        stop = Routes.of(
            over[:, None], there[:, None], passing[:, None], sense * moving[:, None], True
        )
        return leaving.then(stop)[sound]
    circling = np.sqrt(request.gm(True) / low)[:, None] * unit(last)
    low_orbit = Routes.of(
        (t + seconds)[:, None], perilune[:, None], last[:, None], circling[:, None], True
    )
    parked = leaving.then(low_orbit)[sound]
    return with_landing(request, site, sense, parked) if len(parked) else parked
