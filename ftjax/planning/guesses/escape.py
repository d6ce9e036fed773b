"""From an Earth orbit onto a hyperbola: by one burn, or by three that turn the plane at an
apogee."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, EARTH_RADIUS, HOUR
from ftjax.core.table import least_of_each
from ftjax.core.vectors import NORTH, angle_about, cross, dot, norm, rotate, unit
from ftjax.numerics.optimise.total_length import shorten
from ftjax.planning.costs import COST_BOUND
from ftjax.planning.guesses.family import FARTHEST, RouteFamily
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import eccentricity, falling_to, leaving_with, on_hyperbola

_PHASES = 72  # of a revolution, for one burn
_STARTS = 96  # for three
_MOST_DATES = 200
_TURN = 0.5  # radians from the far side of an asymptote, on to its perigee
_HEADROOM = 5.0  # km over the floor


class Escaping(RouteFamily):
    """One burn suits an asymptote near the plane. Otherwise the ship first climbs, turns its plane
    where it is slow, and falls back to a perigee on the hyperbola."""

    escapes = True
    tolerance = 0.01

    def fits(self, request: Request) -> bool:
        return request.origin.body == "earth"

    def propose(self, request: Request) -> Iterator[Routes]:
        direct = _by_one_burn(request)
        yield direct
        # Three burns cannot beat one at the perigee, with no turn.
        origin, gm = request.origin, request.origin.gm("earth")
        low = origin.radius * (1 - origin.eccentricity)
        speeds = np.sqrt(
            2 * gm / low
            + np.array([norm(request.target.place.excess_velocity) ** 2, -gm / origin.radius])
        )
        aligned = (
            direct.cost.min(initial=np.inf) < 1.01 * (speeds[0] - speeds[1])
            and low < 1.2 * EARTH_RADIUS
        )
        if request.max_burns > 2 and (np.isfinite(request.slot) or not aligned):
            yield _by_three_burns(request)

    def spacing(self, request: Request) -> tuple[float, float]:
        return min(request.origin.period, DAY) / 6, 0.2 * request.limits.max_flight


def _departures(request: Request, date: np.ndarray, phase: np.ndarray) -> tuple[np.ndarray, ...]:
    """Times, km and km/s at the origin, a share of a revolution from each `date`."""
    origin, limits = request.origin, request.limits
    clock = date + phase * min(origin.period, limits.max_flight + DAY)
    t = date if origin.free_phase else clock.clip(limits.earliest, limits.latest)
    excess = np.broadcast_to(request.target.place.excess_velocity, (*t.shape, 3))
    return t, *origin.facing(clock if origin.free_phase else t, excess, cross(excess, NORTH), _TURN)


def _dates(request: Request, most: int) -> np.ndarray:
    earliest, latest = request.limits.earliest, request.limits.latest
    lap = min(request.origin.period, latest - earliest)
    count = 1 + int(
        (latest - earliest) / min(DAY if request.origin.free_plane else 3 * HOUR, request.slot)
    )
    return np.linspace(earliest + 0.02 * lap, latest - 0.98 * lap, min(count, most))


def _by_one_burn(request: Request) -> Routes:
    """Each date's cheapest. Its second impulse is nothing, and only says where the burn ends."""
    gm, excess = request.origin.gm("earth"), request.target.place.excess_velocity
    dates = _dates(request, _MOST_DATES)
    grid = np.meshgrid(dates, np.arange(_PHASES) / _PHASES, [1.0, -1.0], indexing="ij")
    date, phase, way = map(np.ravel, grid)
    t, r, v = _departures(request, date, phase)
    after = leaving_with(gm, r, excess, way)
    momentum = cross(r, after)
    perigee = dot(momentum, momentum) / gm / (1 + eccentricity(gm, r, after))
    clear = (dot(r, after) > 0) | (perigee > request.floor_radius("earth") - 0.02 * EARTH_RADIUS)
    best = least_of_each(date, np.where(clear, np.nan_to_num(norm(after - v), nan=np.inf), np.inf))
    burn = Routes.of(t[best, None], r[best, None], v[best, None], after[best, None], False)
    half = 0.5 * burn.flown_in(request).durations[:, 0]
    spin = momentum[best] / dot(r, r)[best, None]
    end = burn.turned(np.ones((best.size, 1)), unit(spin), np.minimum(half * norm(spin), 1.0))
    return burn.then(end.replace(t=end.t + half[:, None], before=end.after, cost=0 * half))


def _by_three_burns(request: Request) -> Routes:
    """Local optima from random starts.

    The unknowns are the phase at the origin, the logarithm of the apogee, the anomaly and the tilt
    of the second burn, and the turn of the hyperbola about its asymptote.
    """
    gm, excess = request.origin.gm("earth"), request.target.place.excess_velocity
    low, longest = request.floor_radius("earth") + _HEADROOM, request.limits.max_flight
    highest = min(2 * np.cbrt(gm * (longest / (2 * np.pi)) ** 2), FARTHEST["earth"])
    dates = _dates(request, _MOST_DATES if np.isfinite(request.slot) else 8)
    count = max(_STARTS, 6 * dates.size)
    date = np.resize(dates, count)
    bounds = [0.0, -0.7, 2.8, -0.1, 0.0], [1.0, 0.0, 3.4, 0.1, 2 * np.pi]
    x = np.random.default_rng(0).uniform(*bounds, (count, 5))
    across = unit(cross(excess, NORTH + 1e-9))

    def impulses(x: np.ndarray) -> tuple[np.ndarray, ...]:
        phase, height, anomaly, tilt, turn = np.moveaxis(x, -1, 0)
        t, r, v = _departures(request, date[:, None] + 0 * phase, phase % 1)
        pole = rotate(unit(cross(r, v)), unit(r), tilt)
        apogee = np.maximum(highest * np.exp(np.minimum(height, 0.0)), 1.1 * norm(r))
        e = (apogee - norm(r)) / (apogee + norm(r))
        far = rotate(r, pole, anomaly) * ((1 + e) / (1 + e * np.cos(anomaly)))[..., None]
        coming, _, leaving, out = falling_to(gm, far, -pole, anomaly, norm(r))
        perigee, away = on_hyperbola(
            gm, excess, rotate(across, unit(excess), turn), low + 0 * turn, 0 * turn
        )
        normal = unit(cross(far, perigee))
        normal *= np.sign(dot(normal, cross(perigee, away)))[..., None]
        sweep = angle_about(normal, far, perigee) % (2 * np.pi)
        going, _, arriving, back = falling_to(gm, far, normal, sweep, low)
        times = np.stack([t, t + out, t + out + back], -1)
        columns = (r, far, perigee), (v, -coming, arriving), (-leaving, going, away)
        return times, *(np.stack(own, -2) for own in columns)

    def terms(x: np.ndarray) -> np.ndarray:
        t, _, before, after = impulses(x)
        allowed = np.minimum(longest, request.limits.arrive_by - t[..., 0])
        late = (
            np.maximum((t[..., 2] - t[..., 0]) / allowed - 1, 0.0)[..., None, None] * np.eye(3)[0]
        )
        return np.nan_to_num(np.concatenate([after - before, late], -2), nan=COST_BOUND)

    for _ in range(2):
        x = shorten(terms, x, strictest=3.0)
    t, r, before, after = (own[:, 0] for own in impulses(x[:, None]))
    found = Routes.of(t, r, before, after, False)
    return found.replace(cost=norm(terms(x[:, None])[:, 0]).sum(axis=1))[np.isfinite(found.cost)]
