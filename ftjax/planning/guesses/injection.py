"""From an orbit near a body out to something far and slow, as to L1 or the NRHO.

The parking orbit's phase is left free, since another revolution costs little time.
A route inward is the same route with time reversed.
"""

from collections.abc import Iterator

import numpy as np

from ftjax.core.constants import DAY, MOON_SPHERE
from ftjax.core.vectors import cross, norm, unit
from ftjax.impulsive.injection import Ends, InjectionRules, cost_injection
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.family import RouteFamily, ellipse_body
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.runtime.batching import map_rows, worth_spreading
from ftjax.twobody.conics import half_period, time_to

_REACH = {"earth": np.inf, "moon": 1.3 * MOON_SPHERE}  # km within which a body's conics will do
_SLOWER = 5.0  # the ratio of periods from which an orbit counts as far
_LONGEST_PERIOD = 1.6 * DAY  # of a parking orbit whose phase can be left free
_STEP = DAY / 8  # between departures, or three times that where the solver can slide them
_SLIGHT = 0.005  # of the cost
_MOST_CELLS = 4096  # pairs of a departure and a flight time


class Injection(RouteFamily):
    """An arc in the parking orbit's plane, a mid-course burn, and a burn to stop at the far end.

    Conics leave out how the Moon bends the path, so a route may end far from its estimate.
    """

    tries, tolerance = 8, 0.3

    def fits(self, request: Request) -> bool:
        return any(parking_ends(request))

    def propose(self, request: Request) -> Iterator[Routes]:
        for body, sense in parking_ends(request):
            yield from _injections(request, body, sense)

    def spacing(self, request: Request) -> tuple[float, float]:
        limits = request.limits
        # With free phases the solver slides by days, and nearer tries would end in one place.
        from_earth = "earth" in (request.origin.body, request.target.body)
        wait, flight = (3 * DAY, 2 * DAY) if from_earth else (1.5 * DAY, 0.9 * DAY)
        wait = min(wait, (limits.latest - limits.earliest) / 4 + 1)
        return wait, min(flight, limits.max_flight / 5)

    def room(self, request: Request) -> int:
        # With both planes free, the cost changes little from day to day, and has few dips.
        return 2 if request.origin.free_plane and request.target.free_plane else self.tries


def has_phase_to_spare(request: Request, parking: Endpoint, sense: int) -> bool:
    """Whether there is time to wait for any phase of an orbit: before leaving, or on the way."""
    room = request.limits.latest - request.limits.earliest if sense > 0 else np.inf
    return bool(parking.free_phase or parking.period < min(_LONGEST_PERIOD, room))


def parking_ends(request: Request) -> Iterator[tuple[str, int]]:
    """The body of each end that is a parking orbit, and 1 if the route leads out from it or −1."""
    for sense in () if request.target.terminal else (1, -1):
        parking, far = (request.origin, request.target)[::sense]
        if (body := parking.body) is None or ellipse_body(request) == body:
            continue
        slow = far.body != body or far.period > _SLOWER * parking.period
        if far.visits(body) and slow and parking.period < _LONGEST_PERIOD:
            yield body, sense


def costed(rules: InjectionRules, ends: Ends, t: np.ndarray, sense: int, lunar: bool) -> Routes:
    """The injections that are at their parking orbit at `t`, about the Moon if `lunar`.

    Those of `sense` −1 are costed as flown backward, and given as flown forward.
    """
    backward = {name: sense * getattr(ends, name) for name in ("parking_v", "aim_v")}
    found = map_rows(
        cost_injection, np.array(rules, float), ends._replace(**backward), worth_spreading(t.size)
    )
    offsets = np.full((t.size, 2), np.nan)
    if rules.parking_free:
        offsets[:, 0] = time_to(rules.gm, ends.parking_r, ends.parking_v, found.r[:, 0])
    impulses = sense * t[:, None] + found.t, found.r, found.before, found.after
    routes = Routes.of(*impulses, lunar, found.cost, offsets)
    return routes if sense > 0 else routes.reversed()


def _injections(request: Request, body: str, sense: int) -> Iterator[Routes]:
    """The injections about `body`, in a table for each count of impulses."""
    parking, far = (request.origin, request.target)[::sense]
    free = has_phase_to_spare(request, parking, sense)
    depart, arrive = _times(request, parking, far, body, free)
    if not depart.size:
        return

    t_parking, t_far = (depart, arrive)[::sense]
    aim = far.states(t_far, body)
    ends = Ends(arrive - depart, *parking.facing(t_parking, aim[0], unit(cross(*aim))), *aim)
    mid_course = request.max_impulses > 2
    rules = InjectionRules(parking.gm(body), request.floor_radius(body), free, mid_course)
    routes = costed(rules, ends, t_parking, sense, body == "moon")[norm(aim[0]) < _REACH[body]]
    if body == "earth" and far.body is None:  # the Moon speeds a ship up on its way to such an end
        distance = norm(far.states(routes.t[:, -(sense > 0)], "moon")[0])
        size = routes.sizes[:, -(sense > 0)]
        routes = routes.replace(
            cost=routes.cost + np.sqrt(size**2 + 2 * far.gm("moon") / distance) - size
        )
    # Planes that turn to face the arc leave no use for a mid-course burn, which would fade slowly.
    slight = routes.sizes[:, 1] < _SLIGHT * routes.cost
    two = (slight & parking.free_plane & far.free_plane) | (not mid_course)
    yield from filter(len, (routes[two].impulses([0, 2]), routes[~two]))


def _times(
    request: Request, parking: Endpoint, far: Endpoint, body: str, free: bool
) -> tuple[np.ndarray, ...]:
    """Departures and arrivals to try."""
    earliest, latest, max_flight, arrive_by = request.limits
    natural = float(half_period(parking.gm(body), parking.radius, far.radius))
    if body == "moon" and far.body != "moon":
        natural = 2.5 * DAY  # the Earth's tide slows a fall from the sphere's edge
    longest = min(1.7 * natural, max_flight)
    # A craft on its way has no typical time to go.
    underway = request.origin.body is not None and request.origin.period > 4 * DAY
    flights = longest * (np.geomspace(0.01, 1.0, 48) if underway else np.geomspace(0.3, 1.0, 10))
    step = 3 * _STEP if free else min(_STEP, request.origin.period / 24)
    step *= 1 + (free and parking.free_plane)
    wait = latest - earliest
    count = 1 + int(np.clip(wait / step, 16 * (wait > 0), _MOST_CELLS / flights.size))
    depart = earliest + wait * np.linspace(0, 1, count)[:, None] ** (1 + underway)
    arrive = np.minimum(depart + flights, arrive_by)
    kept = np.diff(arrive, prepend=depart) > 1.0
    return np.broadcast_to(depart, arrive.shape)[kept], arrive[kept]
