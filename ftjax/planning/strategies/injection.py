"""From an orbit near a body out to something far and slow: L1, the Moon or a distant craft.

The parking orbit's phase is left free, since another revolution costs little time.
A route inward is the same route with time reversed.
"""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.places.free_orbit import FreeOrbitEndpoint, has_free_plane
from ftjax.places.sites import Endpoint
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.strategies.injection_arc import Ends, Setting, cost_injection
from ftjax.planning.strategies.strategy import REACH, Strategy, floor_radius, on_ellipses
from ftjax.runtime.batching import map_rows, worth_spreading
from ftjax.twobody.conics import half_period, time_to

_SLOWER = 5.0  # the ratio of periods from which an orbit counts as far
_LONGEST_PERIOD = 1.6 * DAY  # of a parking orbit whose phase can be left free
_STEP = DAY / 8  # between departures, or twice that where the solver can slide them
_SLIGHT = 0.005  # of the cost
_MOST_CELLS = 4096  # pairs of a departure and a flight time


class Injection(Strategy):
    """An arc in the parking orbit's plane, a mid-course burn, and a capture at a lunar end."""

    tries, slack = 8, 0.3

    def propose(self, request: Request, thorough: bool) -> Iterator[Impulses]:
        yield from request.searched(_from_each_end)

    def spacing(self, request: Request) -> tuple[float, float]:
        earliest, latest, max_flight, _ = request.limits
        # With free phases the solver slides by days, and nearer tries would end in one place.
        from_earth = "earth" in (request.origin.body, request.target.body)
        wait, flight = (3 * DAY, 2 * DAY) if from_earth else (1.5 * DAY, 0.9 * DAY)
        return min(wait, (latest - earliest) / 4 + 1), min(flight, max_flight / 5)

    def room(self, request: Request) -> int:
        # With both planes free, the cost changes little from day to day, and has few dips.
        ends = request.origin, request.target
        return 2 if all(map(has_free_plane, ends)) else self.tries


def _from_each_end(request: Request) -> list[Impulses]:
    return [routes for end in _parking_ends(request) for routes in injections(request, *end)]


def is_injection(request: Request) -> bool:
    """Whether one end is a parking orbit, and the other is too far from it for one ellipse."""
    return any(_parking_ends(request))


def has_phase_to_spare(request: Request, parking: Endpoint, outward: bool) -> bool:
    """Whether there is time to wait for any phase of an orbit: before leaving, or on the way."""
    room = request.limits.latest - request.limits.earliest if outward else np.inf
    return bool(parking.free_phase or parking.period < min(_LONGEST_PERIOD, room))


def _parking_ends(request: Request) -> Iterator[tuple[str, bool]]:
    """The body of each end that is a parking orbit, and whether the route leads out from it."""
    ends = request.origin, request.target
    if request.target.passive:
        return
    for outward, (parking, far) in ((True, ends), (False, ends[::-1])):
        if (body := parking.body) is None or on_ellipses(request, body):
            continue
        slow = far.body != body or far.period > _SLOWER * parking.period
        reaches = far.visits(body) and slow and parking.period < _LONGEST_PERIOD
        if reaches or (body == "earth" and far.body == "moon"):
            yield body, outward


def injections(
    request: Request, body: str, outward: bool, docks: bool = True
) -> Iterator[Impulses]:
    """The injections about `body`. An inward one is costed as flown backward.

    Unless it `docks`, a route to a lunar orbit only meets the Moon, as if that had no pull.
    """
    sense = 1 if outward else -1
    parking, far = (request.origin, request.target)[::sense]
    to_moon, gm = body == "earth" and far.body == "moon", parking.gm(body)
    captures = to_moon and docks
    earliest, latest, *_ = request.limits
    free = has_phase_to_spare(request, parking, outward)
    far_free = captures and (outward or far.free_phase or far.period < latest - earliest)

    depart, arrive = _times(
        request, parking, far, body, free and (outward or far_free or not captures)
    )
    if not depart.size:
        return
    t_parking, t_far = (depart, arrive)[::sense]
    aim_r, aim_v = far.moon(t_far) if to_moon else far.states(t_far, body)
    pole = unit(cross(aim_r, aim_v))
    if isinstance(parking, FreeOrbitEndpoint):
        parking_r, parking_v = parking.facing(t_parking, aim_r, pole)
    else:
        parking_r, parking_v = parking.states(t_parking, body)
    lunar_r, lunar_v = far.states(t_far, "moon") if captures else (aim_r, aim_v)
    ends = Ends(
        arrive - depart,
        parking_r,
        sense * parking_v,
        aim_r,
        sense * aim_v,
        lunar_r,
        sense * lunar_v,
    )
    floor, mid_course = floor_radius(request, body), request.max_impulses > 2
    setting = Setting(gm, far.gm("moon"), floor, free, far_free, captures, mid_course)
    spread = worth_spreading(depart.size)
    if captures and isinstance(far, FreeOrbitEndpoint):
        # The approach, which the lunar orbit is turned to face, hardly depends on that orbit.
        met = map_rows(
            cost_injection, np.array(setting._replace(captures=False), float), ends, spread
        )
        behind, low = met.after[:, -1] - met.before[:, -1], far.radius * (1 - far.eccentricity)
        bent = -sense * np.arccos(1 / (1 + low * dot(behind, behind) / far.gm("moon")))
        lunar_r, lunar_v = far.facing(t_far, behind, pole, bent)
        ends = ends._replace(lunar_r=lunar_r, lunar_v=sense * lunar_v)
    found = map_rows(cost_injection, np.array(setting, float), ends, spread)
    cost = np.where(norm(aim_r) < REACH[body], found.cost, np.inf)

    phase_offsets = np.full((depart.size, 2), np.nan)
    if free:
        phase_offsets[:, 0] = time_to(gm, parking_r, parking_v, found.r[:, 0])
    if far_free:
        phase_offsets[:, 1] = time_to(far.gm("moon"), lunar_r, lunar_v, found.r[:, 2])
    lunar = np.full(found.t.shape, body == "moon")
    lunar[:, -1] |= captures
    before, after = (found.before, found.after)[::sense]
    fields = t_parking[:, None] + sense * found.t, found.r, sense * before, sense * after, lunar
    # Planes that turn to face the arc leave no use for a mid-course burn, which would fade slowly.
    slight = norm(after - before)[:, 1] < _SLIGHT * cost
    two = (slight & has_free_plane(parking) & has_free_plane(far)) | (not mid_course)
    for rows, burns in ((two, [0, 2]), (~two, [0, 1, 2])):
        if rows.any():
            chosen = (field[rows][:, burns[::sense]] for field in fields)
            yield Impulses._make([*chosen, phase_offsets[rows, ::sense], cost[rows], None])


def _times(
    request: Request, parking: Endpoint, far: Endpoint, body: str, free: bool
) -> tuple[np.ndarray, ...]:
    """Departures and arrivals to try."""
    earliest, latest, max_flight, arrive_by = request.limits
    reach = MOON_DISTANCE if body == "earth" and far.body == "moon" else far.radius
    natural = float(half_period(parking.gm(body), parking.radius, reach))
    if body == "moon" and far.body != "moon":
        natural = 2.5 * DAY  # the Earth's tide slows a fall from the sphere's edge
    longest = min(1.7 * natural, max_flight)
    # A craft on its way has no typical time to go.
    underway = request.origin.body is not None and request.origin.period > 4 * DAY
    flights = longest * (np.geomspace(0.01, 1.0, 48) if underway else np.geomspace(0.3, 1.0, 10))
    step = 2 * _STEP if free else min(_STEP, request.origin.period / 24)
    step *= 1 + (free and has_free_plane(parking))
    wait = latest - earliest
    count = 1 + int(np.clip(wait / step, 16 * (wait > 0), _MOST_CELLS / flights.size))
    depart = earliest + wait * np.linspace(0, 1, count)[:, None] ** (1 + underway)
    arrive = np.minimum(depart + flights, arrive_by)
    kept = np.diff(arrive, prepend=depart) > 1.0
    return np.broadcast_to(depart, arrive.shape)[kept], arrive[kept]
