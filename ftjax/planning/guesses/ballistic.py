"""Ballistic routes: far out, the Sun's tide lifts the perigee to the Moon, which then captures."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.places.endpoint import Endpoint
from ftjax.planning.candidates import SUNS_REACH
from ftjax.planning.guesses.entry import cut_short, parking_for
from ftjax.planning.guesses.fan import (
    Assisted,
    Reach,
    earth_ends,
    fall_to,
    launched,
    launches_from,
)
from ftjax.planning.guesses.injection import has_phase_to_spare
from ftjax.planning.guesses.long_coasts import LONGEST, cheapest_ballistic, coast_from_the_moon
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import time_to

_SHORTEST, _STEPS = 50 * DAY, 260
_TRIALS_A_DAY = 250
_SPHERE, _FARTHEST = 120_000.0, 1_500_000.0  # km from the Earth
# At these energies a ship leaves a lunar orbit slowly, past L1 or L2.
_REACH = Reach(burns=(0.003, 0.2), energies=(-0.095, -0.04))
_SWING = 0.4  # km/s for each radian by which the apse line misses the parking orbit's plane
_LATE = 0.004 / DAY  # km/s for each second outside the limits


class Ballistic(Assisted):
    """To or from an end at the Moon, with a burn at apogee."""

    def fits(self, request: Request) -> bool:
        sense = 1 if request.origin.body == "earth" else -1
        parking = request.origin if sense > 0 else request.target
        has_time = request.limits.max_flight > 1.2 * _SHORTEST and request.origin.model.sun
        can_wait = parking.enters or has_phase_to_spare(request, parking, sense)
        return earth_ends(request) == 1 and has_time and can_wait and request.max_impulses > 1

    def propose(self, request: Request) -> Iterator[Routes]:
        earliest, latest, max_flight, arrive_by = request.limits
        sense = 1 if request.origin.body == "earth" else -1
        parking, far = (request.origin, parking_for(request))[::sense]
        start = earliest
        stop = latest
        longest = min(max_flight, LONGEST)
        if sense > 0:
            start = earliest + min(1.4 * _SHORTEST, longest)
            stop = min(latest + longest, arrive_by)
        if stop < start:
            return

        def trial(x: np.ndarray) -> tuple[np.ndarray, Routes]:
            launches = launches_from(far, start + x[:, 0] * (stop - start), x[:, 1:], sense, _REACH)
            t = launches.t[:, 0]
            flight = np.minimum(longest, t - earliest if sense > 0 else arrive_by - t) + 3 * DAY
            rows, t, r, v = fall_to(far, launches, -sense * flight, "earth", _SPHERE, _STEPS)
            apogee = 2 / (2 / norm(r) - dot(v, v) / far.gm("earth"))
            apogee = np.where(apogee < 0, _FARTHEST, apogee.clip(max=_FARTHEST))
            parked, swing = _parked(parking, t, r, v, sense)
            twist = (
                cross(parked.r, parked.after if sense > 0 else parked.before) - cross(r, v)[:, None]
            )
            # Until the apogee is found, its impulse holds only the change in angular momentum.
            middle = Routes.of(
                t[:, None], twist, twist, twist, False, norm(twist[:, 0]) / apogee + _SWING * swing
            )
            first, last = (parked, launches[rows])[::sense]
            routes = first.then(middle).then(last)
            depart, arrive = routes.t[:, 0], routes.t[:, -1]
            over = [
                earliest - depart,
                depart - latest,
                routes.flight - max_flight,
                arrive - arrive_by,
            ]
            cost = (
                routes.cost
                + _LATE * np.maximum(over, 0.0).sum(axis=0)
                - request.target.enters * parked.cost
            )
            cost[~((apogee > SUNS_REACH) & (routes.flight > _SHORTEST))] = np.inf
            return rows, routes.replace(cost=cost)

        routes = cheapest_ballistic(request, trial, stop - start, _TRIALS_A_DAY)
        for k in range(len(routes)):
            _find_apogee(far, routes, k, sense)
        yield cut_short(request, routes)


def _parked(
    parking: Endpoint, t: np.ndarray, r: np.ndarray, v: np.ndarray, sense: int
) -> tuple[Routes, np.ndarray]:
    """The burns in `parking` that come nearest to these perigees, and the radians of each miss."""
    own_r, own_v = parking.facing(t, -r, cross(r, v))
    gm, momentum = parking.gm("earth"), cross(own_r, own_v)
    pole = unit(momentum)
    eccentricity = cross(own_v, momentum) / gm - unit(own_r)
    swing = dot(unit(r), pole)
    line = unit(unit(r) - swing[:, None] * pole)
    radius = dot(momentum, momentum) / (gm * (1 + dot(eccentricity, line)))
    slow = gm / norm(momentum)[:, None] * cross(pole, eccentricity + line)
    fast = np.sqrt(dot(v, v) + 2 * gm * (1 / radius - 1 / norm(r)))[:, None] * cross(pole, line)
    burns = launched(t, radius[:, None] * line, slow, fast - slow, -sense)
    offsets = time_to(gm, own_r, own_v, line)[:, None].repeat(2, axis=1)
    return burns.replace(lunar=~burns.lunar, phase_offsets=offsets), abs(swing)


def _find_apogee(far: Endpoint, routes: Routes, k: int, sense: int) -> None:
    """Put the middle impulse of route `k` at its apogee, by flying from its end at the Moon."""
    twist = routes.r[k, 1].copy()
    times, r, v = coast_from_the_moon(far, routes, k, sense, routes.t[k, 0 if sense > 0 else -1])
    top = np.nan_to_num(norm(r)).argmax()
    earthward = v[top] + cross(twist, r[top]) / dot(r[top], r[top])
    routes.t[k, 1], routes.r[k, 1] = times[top], r[top]
    routes.before[k, 1], routes.after[k, 1] = (earthward, v[top])[::sense]
