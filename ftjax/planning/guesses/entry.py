"""Routes that end in the Earth's air: down from an Earth orbit, or home from the Moon."""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, EARTH_RADIUS
from ftjax.core.table import rows_alike
from ftjax.core.vectors import cross, dot, norm, rotate, unit
from ftjax.forces.model import Floors
from ftjax.places.endpoint import Endpoint
from ftjax.places.orbits.orbit import Orbit
from ftjax.planning.guesses.family import FARTHEST, RouteFamily
from ftjax.planning.guesses.injection import Injection
from ftjax.planning.guesses.translunar.search import IN_RESERVE, Translunar
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.twobody.conics import period, time_to

_A_REVOLUTION, _MOST_TIMES = 24, 3000  # departures
_SPEEDS = np.linspace(0.0, 1.0, 48) ** 2  # shares of the way from the slowest entry to escape
_RAISES = np.geomspace(1.05, 30.0, 14)  # of the radius, for the apogee of a first burn


class ToEntry(RouteFamily):
    """Its last impulse is nothing: it only says when and where the ship enters."""

    tolerance = 0.1

    def fits(self, request: Request) -> bool:
        return request.target.enters

    def propose(self, request: Request) -> Iterator[Routes]:
        return _down(request) if request.origin.body == "earth" else _from_the_moon(request)

    def spacing(self, request: Request) -> tuple[float, float]:
        down = request.origin.body == "earth"
        return super().spacing(request) if down else Injection().spacing(request)


def _from_the_moon(request: Request) -> Iterator[Routes]:
    """Returns to an orbit at the entry's perigee, cut short where they enter."""
    burns = request.options.max_burns and request.max_impulses
    journey = request.journey.with_options(
        floors=Floors(0.0, request.options.floors.moon), max_burns=burns
    )
    parked = request.replace(target=parking_for(request), journey=journey)
    for family in (Injection(), Translunar()):
        for found in family.propose(parked) if family.fits(parked) else ():
            # These costs are too rough to tell whether such a route's extra burns would pay.
            routes = found[found.kind != IN_RESERVE]
            for alike in rows_alike(routes.count[:, None]):
                own = routes[alike].impulses(slice(routes.count[alike[0]]))
                yield cut_short(request, own.replace(cost=own.cost - own.sizes[:, -1]))


def parking_for(request: Request) -> Endpoint:
    """The target, or for an entry the circle in any plane at the perigee of a far return to it."""
    entry, t = request.target, request.limits.earliest
    if not entry.enters:
        return entry
    perigee = max(entry.radius * np.cos(entry.flight_path_angle) ** 2, EARTH_RADIUS)
    orbit = Orbit(perigee, epoch=t, free=("i", "raan", "nu"), drifts=False)
    return orbit.locate(entry.model, entry.world, t)


def cut_short(request: Request, routes: Routes) -> Routes:
    """`routes` of as many impulses each that end at `parking_for`, changed to end at any entry."""
    entry, r, v = request.target, routes.r[:, -1], routes.before[:, -1]
    if not entry.enters:
        return routes
    # On a parabola, the angle to the horizon is half the anomaly.
    back = 2 * entry.flight_path_angle - 2 * np.arcsin(dot(unit(r), unit(v)))
    speed = np.sqrt(dot(v, v) + 2 * entry.gm("earth") * (1 / entry.radius - 1 / norm(r)))
    t = routes.t[:, -1] + back * norm(r) / speed
    pole = unit(cross(r, v))
    r = entry.radius * rotate(unit(r), pole, back)
    v = speed[:, None] * rotate(unit(v), pole, back / 2)
    return routes.impulses(slice(-1)).then(
        Routes.of(t[:, None], r[:, None], v[:, None], v[:, None], False)
    )


def _down(request: Request) -> Iterator[Routes]:
    """One burn in the origin's plane, or one that raises the apogee and one there."""
    origin, earliest, latest = request.origin, request.limits.earliest, request.limits.latest
    gm = origin.gm("earth")
    wait = latest - earliest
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
        t, r, v = (rows.repeat(_RAISES.size, axis=0) for rows in (t, r, v))
        raises = np.minimum(np.resize(_RAISES, t.size), FARTHEST["earth"] / norm(r))[:, None]
        fast = np.sqrt(2 * gm / norm(r)[:, None] * raises / (1 + raises))
        after = fast * unit(cross(cross(r, v), r))
        times = np.column_stack([t, t + 0.5 * period(gm, r, after)])
        places = np.stack([r, -raises * r], 1)
        before = np.stack([v, -after / raises], 1)
        yield _with_descent(request, times, places, before, after[:, None])


def _with_descent(
    request: Request, t: np.ndarray, r: np.ndarray, before: np.ndarray, after: np.ndarray
) -> Routes:
    """Routes whose last impulse, which has no `after` yet, is the least that leads to entry."""
    gm = request.origin.gm("earth")
    low = request.target.radius
    angle = request.target.flight_path_angle
    out = unit(r[:, -1])
    v = before[:, -1]
    high = norm(r[:, -1])[:, None]
    pole, climb = unit(cross(out, v)), dot(out, v)[:, None]
    fall = 2 * gm * (1 / low - 1 / high)
    ratio = low * np.cos(angle) / high
    slowest = np.sqrt(fall / (1 - ratio**2)) * (1 + 1e-12)
    speeds = slowest + _SPEEDS * (np.sqrt(2 * gm / low) * (1 - 1e-5) - slowest)
    radial = np.sqrt(speeds**2 * (1 - ratio**2) - fall) * np.where(climb > 0, 1, -1)
    sizes = np.hypot(radial - climb, speeds * ratio - norm(cross(out, v))[:, None])
    best = np.arange(len(t)), np.nan_to_num(sizes, nan=np.inf).argmin(axis=1)
    speed = speeds[best][:, None]
    leaving = radial[best][:, None] * out + speed * ratio * cross(pole, out)

    momentum = cross(r[:, -1], leaving)
    apsis = unit(cross(leaving, momentum) / gm - out)
    closeness = dot(momentum, momentum) / (gm * low)
    there = rotate(apsis, pole, np.arctan2(closeness * np.tan(angle), closeness - 1))
    entering = speed * (np.sin(angle) * there + np.cos(angle) * cross(pole, there))
    arrive = t[:, -1] + time_to(gm, r[:, -1], leaving, there) % period(gm, r[:, -1], leaving)
    ends = arrive[:, None], low * there[:, None], entering[:, None]
    t, r, before = (np.hstack(pair) for pair in zip((t, r, before), ends, strict=True))
    after = np.hstack([after, leaving[:, None], entering[:, None]])
    return Routes.of(t, r, before, after, False)[request.case.allows(t[:, 0], arrive)]
