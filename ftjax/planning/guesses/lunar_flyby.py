"""To or from an end near the Moon, such as L1 or the NRHO, by a flyby under it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ftjax.core.constants import DAY, SIDEREAL_MONTH
from ftjax.core.vectors import cross, dot, from_rtn_frame, norm, unit
from ftjax.numerics.optimise.evolution import Generations, evolve
from ftjax.places.endpoint import Endpoint
from ftjax.places.via import HIGHEST
from ftjax.planning.guesses.fan import (
    DRIFT,
    Assisted,
    earth_ends,
    fall_to,
    launched,
    passing,
    undocking,
)
from ftjax.planning.guesses.flyby_legs import (
    SAVED,
    SHORTEST,
    STEP,
    earth_legs,
    perilunes,
    with_useful_burns,
)
from ftjax.planning.journey import can_fly_by
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import leaving_with

_LONGEST_FALL, _STEPS = 10 * DAY, 120
_TRIALS_A_DAY = 80
_LIKE_FALLS = 2 * DAY  # of a fall's length
_FALLING = -0.33, 1.0  # toward the Moon, in speeds of a hyperbola with this excess:
_EXCESS = 0.2  # km/s
_SIDEWAYS = 1.5  # of the angular momentum that would graze the sphere, since the tide changes it


class LunarFlyby(Assisted):
    """A fan of falls from the end near the Moon, each joined to its cheapest conic leg."""

    allowance = 0.3
    flyby = True
    sphere = 6000.0  # km from the Moon, inside which a conic serves

    def fits(self, request: Request) -> bool:
        has_room = (
            can_fly_by(request.origin, request.target) and request.limits.max_flight > SHORTEST
        )
        return earth_ends(request) == 1 and has_room

    def propose(self, request: Request) -> Iterator[Routes]:
        earliest, latest, max_flight, arrive_by = request.limits
        sense = 1 if request.origin.body == "earth" else -1
        far, start, stop = request.origin, earliest, latest
        if sense > 0:
            far = request.target
            start = earliest + min(SHORTEST, 0.5 * max_flight)
            stop = min(latest + max_flight, arrive_by)
        if stop < start:
            return
        # A ship may undock in time with a slight burn, and drift until its fall is due.
        drift = DRIFT * max_flight * (sense < 0 and request.max_impulses > 3)
        shares = 0.0, max(0.5, (stop - start) / (stop - start + drift)) if drift else 1.0, 1.0
        times = start, stop, stop + drift
        stop += drift
        fall = min(max_flight - SHORTEST, _LONGEST_FALL)
        dates = np.arange(
            max(start - fall * (sense > 0), earliest), stop + fall * (sense < 0), STEP
        )
        legs = earth_legs(request, dates, sense, max_flight + SAVED)
        gm, (low, high) = far.gm("moon"), perilunes(request)
        sphere = max(self.sphere, 1.5 * low if high > HIGHEST else min(1.5 * high, 2 * low))

        def trial(x: np.ndarray) -> tuple[Any, ...]:
            t = np.interp(x[:, 0], shares, times)
            launches = _falls(far, t, x[:, 1:], np.sqrt(2 * gm * sphere), sense)
            rows, t, r, v = fall_to(far, launches, -sense * fall, "moon", sphere, _STEPS)
            launches = launches[rows]
            radius = norm(r).clip(low, high)
            speed = np.sqrt(dot(v, v) + 2 * gm * (1 / radius - 1 / norm(r)))
            # What the burn at the end would spend on moving the perilune inside its limits.
            moved = np.abs(radius * speed - norm(r) * norm(v)) / norm(launches.r[:, 0])
            r = radius[:, None] * unit(r)
            v = speed[:, None] * unit(v)
            date = np.rint((t - dates[0]) / STEP).astype(int).clip(0, dates.size - 1)
            earthward = -sense * leaving_with(gm, r[:, None], -sense * legs.excess[date])
            cost = legs.cost[date] + norm(earthward - v[:, None])
            in_time = sense * (np.minimum(launches.t, times[1]) - legs.t[date]) < max_flight + SAVED
            cost = np.where(np.isfinite(cost) & in_time, cost, np.inf)
            best = np.arange(rows.size), cost.argmin(axis=1)
            first, last = (legs.routes[legs.at[date, best[1]]], launches)[::sense]
            routes = first.then(passing(t, r, *(earthward[best], v)[::sense])).then(last)
            kinds = 4 * ((t - earliest) // DAY) + 2 * (cross(r, v)[:, 2] > 0) + (r[:, 2] > 0)
            kinds = kinds + 1j * (np.abs(launches.t[:, 0] - t) // _LIKE_FALLS)
            return rows, kinds, routes.replace(cost=cost[best] + launches.cost + 2 * moved)

        days = (stop - start) / DAY
        spread = np.array([0.3 / max(days, 1.0), 0.05, 0.05, 0.05])
        # Each revolution of a periodic orbit has its own optima.
        trials = _TRIALS_A_DAY * max(days, 20) * (1 + 0.5 * SIDEREAL_MONTH / (far.cycle or np.inf))
        found = evolve(trial, Generations(int(trials), 4, 28, 30, spread))
        late = (found.t[:, 0] > latest) & (drift > 0)
        if not late.all():
            yield with_useful_burns(request, found[~late])
        if late.any():
            yield with_useful_burns(request, undocking(request, found[late]))


class DistantPass(LunarFlyby):
    """The same by a pass far from the Moon, for an orbit that never comes nearer, such as the DRO.

    Its conic legs aim at the Moon's centre, so their costs are rough.
    """

    tries, tolerance, allowance, sphere = 2, 0.3, 0.0, HIGHEST

    def fits(self, request: Request) -> bool:
        return super().fits(request) and not request.flyby and circles_far_out(request)


def circles_far_out(request: Request) -> bool:
    """Whether an end is a three-body orbit that keeps far from the Moon. A fall to it from the
    Moon then takes days, and has many branches."""
    shares = np.linspace(0.0, 1.0, 32)
    return any(
        norm(end.states(request.limits.earliest + end.cycle * shares, "moon")[0]).min() > HIGHEST
        for end in (request.origin, request.target)
        if end.cycle
    )


def _falls(far: Endpoint, t: np.ndarray, x: np.ndarray, momentum: float, sense: int) -> Routes:
    """Burns at `far` onto paths with at most about that angular `momentum` (km²/s) about the Moon.

    Each has three numbers between 0 and 1. They fall backward in time if the `sense` is 1.
    """
    r, v = far.states(t, "moon")
    sideways = (2 * x[:, 1:] - 1) * (_SIDEWAYS * momentum / norm(r))[:, None]
    fastest = np.sqrt(_EXCESS**2 + 2 * far.gm("moon") / norm(r))
    local = np.column_stack([sense * fastest * np.interp(x[:, 0], [0, 1], _FALLING), sideways])
    return launched(t, r, v, from_rtn_frame(local, r, v) - v, sense)
