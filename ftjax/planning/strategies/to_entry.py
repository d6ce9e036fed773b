"""Routes that end in the Earth's air: down from an Earth orbit, or home from the Moon."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, EARTH_RADIUS
from ftjax.core.vectors import cross, dot, norm, rotate, unit
from ftjax.forces.model import Floors
from ftjax.places.free_orbit import FreeOrbitEndpoint
from ftjax.places.station import Orbit
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.strategies.apolune_turn import ApoluneTurn
from ftjax.planning.strategies.injection import Injection
from ftjax.planning.strategies.strategy import FARTHEST, Strategy
from ftjax.twobody.conics import period, time_to

_A_REVOLUTION, _MOST_TIMES = 24, 3000  # departures
_SPEEDS = np.linspace(0.0, 1.0, 48) ** 2  # shares of the way from the slowest entry to escape
_RAISES = np.geomspace(1.05, 30.0, 14)  # of the radius, for the apogee of a first burn


class ToEntry(Strategy):
    """Its last impulse is nothing: it only says when and where the ship enters."""

    tries, slack = 4, 0.1

    def propose(self, request: Request, thorough: bool) -> Iterator[Impulses]:
        if request.target.passive:
            yield from _down(request) if request.origin.body == "earth" else _from_the_moon(request)

    def spacing(self, request: Request) -> tuple[float, float]:
        if request.origin.body == "earth":
            return super().spacing(request)
        return Injection().spacing(request)


def _from_the_moon(request: Request) -> Iterator[Impulses]:
    """Returns to an orbit at the entry's perigee, cut short where they enter."""
    options = dataclasses.replace(
        request.options,
        floors=Floors(0.0, request.options.floors.moon),
        max_burns=request.options.max_burns and request.max_impulses,
    )
    parked = dataclasses.replace(request, target=parking_for(request), options=options)
    for strategy in (Injection(), ApoluneTurn()):
        for routes in strategy.propose(parked, False):
            last = norm(routes.after[:, -1] - routes.before[:, -1])
            yield cut_short(request, routes._replace(cost=routes.cost - last))


def parking_for(request: Request) -> FreeOrbitEndpoint:
    """The circle, in any plane, at the perigee of a return from far away to the request's entry."""
    entry = request.target
    perigee = max(entry.radius * np.cos(entry.place.angle) ** 2, EARTH_RADIUS)
    orbit = Orbit(perigee, epoch=request.limits.earliest, free=("i", "raan", "nu"), drifts=False)
    return FreeOrbitEndpoint(orbit, entry.model, entry.world)


def cut_short(request: Request, routes: Impulses) -> Impulses:
    """One or many `routes` that end at `parking_for`'s circle, changed to end at the entry."""
    entry, r, v = request.target, routes.r[..., -1, :], routes.before[..., -1, :]
    # On a parabola, the angle to the horizon is half the anomaly.
    back, pole = 2 * entry.place.angle - 2 * np.arcsin(dot(unit(r), unit(v))), unit(cross(r, v))
    speed = np.sqrt(dot(v, v) + 2 * entry.gm("earth") * (1 / entry.radius - 1 / norm(r)))
    routes.t[..., -1] += back * norm(r) / speed
    routes.r[..., -1, :] = entry.radius * rotate(unit(r), pole, back)
    v = speed[..., None] * rotate(unit(v), pole, 0.5 * back)
    routes.before[..., -1, :] = routes.after[..., -1, :] = v
    return routes


def _down(request: Request) -> Iterator[Impulses]:
    """One burn in the origin's plane, or one that raises the apogee and one there."""
    origin, (earliest, latest, *_) = request.origin, request.limits
    gm, wait = origin.gm("earth"), latest - earliest
    if origin.free_phase:
        t = np.arange(earliest, latest + 1e-3, min(request.slot, DAY)).repeat(_A_REVOLUTION)
        r, v = origin.states(t + origin.period * np.arange(t.size) / _A_REVOLUTION)
        t = t + min(0.02 * origin.period, 0.5 * wait)
    else:
        if origin.period < DAY and not np.isfinite(request.slot):
            wait = min(wait, 1.1 * origin.period)  # each revolution is like the last
        count = int(min(_A_REVOLUTION * (2 + wait / origin.period), _MOST_TIMES))
        t = earliest + wait * np.linspace(0.0, 1.0, count) ** (1 + (origin.period > wait))
        r, v = origin.states(t)
    yield _with_descent(request, t[:, None], r[:, None], v[:, None], np.zeros((t.size, 0, 3)))
    if request.max_burns > 1:
        t, r, v = (each.repeat(_RAISES.size, axis=0) for each in (t, r, v))
        raises = np.minimum(np.resize(_RAISES, t.size), FARTHEST["earth"] / norm(r))[:, None]
        fast = np.sqrt(2 * gm / norm(r)[:, None] * raises / (1 + raises))
        after = fast * unit(cross(cross(r, v), r))
        times = np.column_stack([t, t + 0.5 * period(gm, r, after)])
        places, before = np.stack([r, -raises * r], 1), np.stack([v, -after / raises], 1)
        yield _with_descent(request, times, places, before, after[:, None])


def _with_descent(
    request: Request, t: np.ndarray, r: np.ndarray, before: np.ndarray, after: np.ndarray
) -> Impulses:
    """Routes whose last impulse, which has no `after` yet, is the least that leads to entry."""
    gm, low, angle = request.origin.gm("earth"), request.target.radius, request.target.place.angle
    out, v, high = unit(r[:, -1]), before[:, -1], norm(r[:, -1])[:, None]
    pole, climb = unit(cross(out, v)), dot(out, v)[:, None]
    fall, ratio = 2 * gm * (1 / low - 1 / high), low * np.cos(angle) / high
    slowest = np.sqrt(fall / (1 - ratio**2)) * (1 + 1e-12)
    speeds = slowest + _SPEEDS * (np.sqrt(2 * gm / low) * (1 - 1e-5) - slowest)
    radial = np.sqrt(speeds**2 * (1 - ratio**2) - fall) * np.where(climb > 0, 1, -1)
    sizes = np.hypot(radial - climb, speeds * ratio - norm(cross(out, v))[:, None])
    best = np.arange(len(t)), np.nan_to_num(sizes, nan=np.inf).argmin(axis=1)
    speed = speeds[best][:, None]
    leaving = radial[best][:, None] * out + speed * ratio * cross(pole, out)

    momentum = cross(r[:, -1], leaving)
    apsis, closeness = (
        unit(cross(leaving, momentum) / gm - out),
        dot(momentum, momentum) / (gm * low),
    )
    there = rotate(apsis, pole, np.arctan2(closeness * np.tan(angle), closeness - 1))
    entering = speed * (np.sin(angle) * there + np.cos(angle) * cross(pole, there))
    arrive = t[:, -1] + time_to(gm, r[:, -1], leaving, there) % period(gm, r[:, -1], leaving)
    ends = arrive[:, None], low * there[:, None], entering[:, None]
    t, r, before = (np.hstack(pair) for pair in zip((t, r, before), ends, strict=True))
    after = np.hstack([after, leaving[:, None], entering[:, None]])
    cost = np.where(request.allows(t[:, 0], arrive), norm(after - before).sum(axis=1), np.inf)
    return Impulses(
        t, r, before, after, np.zeros(t.shape, bool), np.full((len(t), 2), np.nan), cost
    )
