"""Routes past the Moon: between two ends near the Earth, or to or from an end near the Moon."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ftjax.core.constants import DAY, MOON_RADIUS
from ftjax.core.vectors import angle_between, cross, dot, norm, unit
from ftjax.places.flyby import HIGHEST
from ftjax.planning.cislunar.earth_legs import SHORTEST, STEP, earth_legs
from ftjax.planning.cislunar.fan import Breeding, bred, fall_to, launched
from ftjax.planning.cislunar.halves import Half, Perilune, joined
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request

_HEADROOM = 20.0  # km over the floor
_SPHERE = 6000.0  # km from the Moon, inside which a conic serves
_LONGEST_FALL, _STEPS = 10 * DAY, 120
_FASTEST = 0.4  # km/s of the burn at an end near the Moon
_SAVED = 0.2 * DAY  # by the Moon's pull, on each leg that conics time
_TRIALS_A_DAY = 250


def between_earth_ends(request: Request, advance: Callable[[float], None]) -> Iterator[Impulses]:
    """The best pair of conic legs for each date of a flyby, on each side of the Moon's plane."""
    earliest, latest, max_flight, arrive_by = request.limits
    longest = max_flight - SHORTEST + 2 * _SAVED
    t = np.arange(earliest + STEP, min(latest + longest, arrive_by - SHORTEST), STEP)
    if not t.size or longest < 0.5 * SHORTEST:
        return
    out, back = earth_legs(request, t, 1, longest), earth_legs(request, t, -1, longest)
    gm, (low, high) = request.origin.gm("moon"), _perilunes(request)
    for k in range(t.size):
        first, last = out.halves.take(k), back.halves.take(k)
        coming, going = out.excess[k][:, None], back.excess[k][None]
        speeds, turn = (norm(coming), norm(going)), angle_between(coming, going)
        radius = (gm / (speeds[0] * speeds[1]) * (1 / np.sin(0.5 * turn) - 1)).clip(low, high)
        fast = [np.sqrt(each**2 + 2 * gm / radius) for each in speeds]
        unmet = turn - sum(np.arcsin(1 / (1 + radius * each**2 / gm)) for each in speeds)
        cost = first.cost[:, None] + last.cost + np.hypot(fast[0] - fast[1], unmet * speeds[1])
        flight = last.t[:, 0] - first.t[:, :1]
        cost = np.where(np.isfinite(cost) & (flight < max_flight + 2 * _SAVED), cost, np.inf)
        i, j = np.unravel_index(cost.argmin(), cost.shape)
        if np.isfinite(cost[i, j]):
            ahead, behind = unit(coming[i, 0]), unit(going[0, j])
            r, along = radius[i, j] * unit(ahead - behind), unit(ahead + behind)
            flyby = Perilune(t[k], r, fast[0][i, j] * along, fast[1][i, j] * along)
            yield joined(request, first.take(i), flyby, last.take(j), cost[i, j])
    advance(1.0)


def beside_the_moon(
    request: Request, sense: int, advance: Callable[[float], None]
) -> Iterator[Impulses]:
    """Routes to an end near the Moon, or from it if the `sense` is −1, by a fan of flights."""
    earliest, latest, max_flight, arrive_by = request.limits
    site, fall = (request.target, request.origin)[sense < 0], max_flight - SHORTEST
    start, stop = (earliest, latest)
    if sense > 0:
        start, stop = (
            earliest + min(SHORTEST, 0.5 * max_flight),
            min(latest + max_flight, arrive_by),
        )
    if stop < start or fall <= 0:
        return
    fall = min(fall, _LONGEST_FALL)
    dates = np.arange(max(start - fall * (sense > 0), earliest), stop + fall * (sense < 0), STEP)
    legs = earth_legs(request, dates, sense, max_flight + _SAVED)
    gm, (low, high) = site.gm("moon"), _perilunes(request)
    sphere = max(_SPHERE, 1.5 * low) if high > HIGHEST else max(_SPHERE, min(1.5 * high, 2 * low))

    def trial(x: np.ndarray) -> tuple[Any, ...]:
        t = start + x[:, 0] * (stop - start)
        r, v = site.states(t, "moon")
        launches = launched(t, r, v, _FASTEST * (2 * x[:, 1:] - 1), sense)
        rows, t, r, v = fall_to(site, launches, -sense * fall, "moon", sphere, _STEPS)
        launches, radius = launches.take(rows), norm(r).clip(low, high)
        speed = np.sqrt(dot(v, v) + 2 * gm * (1 / radius - 1 / norm(r)))
        # What the burn at the end would spend on moving the perilune inside its limits.
        moved = np.abs(radius * speed - norm(r) * norm(v)) / norm(launches.r[:, 0])
        r, v = radius[:, None] * unit(r), speed[:, None] * unit(v)
        date = np.rint((t - dates[0]) / STEP).astype(int).clip(0, dates.size - 1)
        passing = -sense * _toward(gm, r[:, None], -sense * legs.excess[date])
        cost = legs.halves.cost[date] + norm(passing - v[:, None])
        flight = sense * (launches.t - legs.halves.t[date, :, 0])
        cost = np.where(np.isfinite(cost) & (flight < max_flight + _SAVED), cost, np.inf)
        best = np.arange(rows.size), cost.argmin(axis=1)
        cost = cost[best] + launches.cost + 2 * moved
        north = cross(r, v)[:, 2] > 0
        kind = 4 * ((t - earliest) // DAY) + 2 * north + (r[:, 2] > 0)
        flyby = Perilune(t, r, *(passing[best], v)[::sense])
        return rows, cost, kind, (legs.halves.take((date, best[1])), flyby, launches, cost)

    days = (stop - start) / DAY
    spread = np.array([0.3 / max(days, 1.0), 0.05, 0.05, 0.05])
    breeding = Breeding(int(_TRIALS_A_DAY * max(days, 20)), 4, 16, 100, spread)
    near_earth, flybys, near_moon, costs = bred(trial, breeding, advance)
    for k, cost in enumerate(costs):
        halves: tuple[Half, ...] = (near_earth.take(k), near_moon.take(k))[::sense]
        yield joined(request, halves[0], Perilune._make(f[k] for f in flybys), halves[1], cost)


def _perilunes(request: Request) -> tuple[float, float]:
    """The least and the greatest km from the Moon's centre."""
    low, high = request.flyby.altitude if request.flyby else (0.0, HIGHEST)
    low = max(low, float(request.options.floors.moon) + _HEADROOM)
    return MOON_RADIUS + low, MOON_RADIUS + max(low, high)


def _toward(gm: float, r: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The velocity at `r` of the hyperbola that leaves with this `excess` (Battin, 1999)."""
    speed, out, away = norm(excess), unit(r), unit(excess)
    root = np.sqrt(1 + 4 * gm / (norm(r) * speed**2 * (1 + dot(out, away))))[..., None]
    return 0.5 * speed[..., None] * ((root + 1) * away + (root - 1) * out)
