"""What the families share in which the Moon or the Sun does some of the work.

Near the Moon no conic holds. So a fan of thousands of real flights leaves an end there, backward
if it is the target, and each is flown until it comes near a body.
"""

from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import DAY, EARTH_RADIUS, MOON_DISTANCE, RADIUS
from ftjax.core.records import DEFAULT_SHIP
from ftjax.core.status import Status
from ftjax.core.vectors import cross, dot, norm, orbit_axes, rotate, unit
from ftjax.flight.chain import Progress
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import Floors
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.family import RouteFamily
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

_HITS = {"earth": Status.HIT_EARTH, "moon": Status.HIT_MOON}
_RTOL, _SOLVER = 1e-6, "dopri8"
_LOOSE = 20_000.0  # km from the Moon
UNPOWERED = 0.03  # km/s of mismatch at the Moon, which the solver can take out by the dates
DRIFT = 0.6  # of the flight, at the most, between undocking and the first burn that matters
_EARLY = 0.05  # radians before the perilune, so that it lies inside an arc and not between two
_NEAREST_MOON = 0.85 * MOON_DISTANCE  # km that an apogee must reach


class Assisted(RouteFamily):
    """A family of gravity assists."""

    tries, allowance, slow = 6, 0.05, True

    def least_dv(self, request: Request) -> float:
        return sum(map(_to_the_moon, (request.origin, request.target)))

    def span(self, request: Request) -> float:
        return 45 * DAY

    def spacing(self, request: Request) -> tuple[float, float]:
        return 1.8 * DAY, 1.8 * DAY


def earth_ends(request: Request) -> int | None:
    """How many of its ends are near the Earth, or None in a model with no Moon to help."""
    origin = request.origin
    if not (origin.model.moon and origin.gm("moon") > 0):
        return None
    return (origin.body == "earth") + (request.target.body == "earth")


def _to_the_moon(end: Endpoint) -> float:
    """The least km/s between an end and an apogee near the Moon."""
    if end.body != "earth" or not np.isfinite(end.period):
        return 0.0
    low = max(end.radius * (1 - end.eccentricity), EARTH_RADIUS)  # a path may go straight up
    axes = np.array([0.5 * (low + _NEAREST_MOON), end.radius])
    needed, own = np.sqrt(end.gm("earth") * (2 / low - 1 / axes))
    return max(float(needed - own), 0.0)


class Periapses(NamedTuple):
    """The time `t`, `r` and `v` of the periapsis of each flight that came near: those at `rows`."""

    rows: np.ndarray
    t: np.ndarray
    r: np.ndarray
    v: np.ndarray


def fly_fan(
    endpoint: Endpoint, start: tuple[np.ndarray, ...], duration: Any, floors: Floors, steps: int
) -> Progress:
    """Where rough coasts end, from the Earth. Each `start`s at a `t`, `r` and `v` from the Moon."""
    t, r, v = start
    moon_r, moon_v = endpoint.moon(t)
    ship = t, r + moon_r, v + moon_v, DEFAULT_SHIP.full_mass
    coasts = Propagation(*ship, duration, NO_BURNS, DEFAULT_SHIP, floors, _RTOL, steps)
    return fly_all(_SOLVER, endpoint.world.without_fields(), coasts, wide=True)


def fall_to(
    endpoint: Endpoint, launches: Routes, duration: Any, body: str, sphere: float, steps: int
) -> Periapses:
    """Fly from the first impulse of each of `launches` until `sphere` km from `body`.

    They fly for a signed `duration` and so many `steps` at most. From there on, a conic serves.
    """
    t = launches.t[:, 0]
    v = np.where(np.reshape(duration, (-1, 1)) < 0, launches.before[:, 0], launches.after[:, 0])
    floors = Floors(**{body: sphere - RADIUS[body]})
    end = fly_fan(endpoint, (t, launches.r[:, 0], v), duration, floors, steps)
    rows = np.flatnonzero((end.status == _HITS[body]) & (end.elapsed != 0))
    t = (t + end.elapsed)[rows]
    r = end.r[rows]
    v = end.v[rows]
    gm = endpoint.gm(body)
    if body == "moon":
        r, v = np.subtract((r, v), endpoint.moon(t))
    momentum = cross(r, v)
    eccentricity = cross(v, momentum) / gm - unit(r)
    inverse_axis = 2 / norm(r) - dot(v, v) / gm
    # In complex numbers, Kepler's equation serves the hyperbola too.
    root = np.sqrt(inverse_axis + 0j)
    e_sin = dot(r, v) * root / np.sqrt(gm)
    e_cos = 1 - norm(r) * inverse_axis
    anomaly = -1j * np.log((e_cos + 1j * e_sin) / norm(eccentricity))
    since = ((anomaly - e_sin) / (np.sqrt(gm) * root**3)).real
    low = (dot(momentum, momentum) / (gm * (1 + norm(eccentricity))))[:, None]
    return Periapses(
        rows, t - since, low * unit(eccentricity), cross(momentum, unit(eccentricity)) / low
    )


def launched(t: np.ndarray, r: np.ndarray, v: np.ndarray, dv: np.ndarray, sense: int) -> Routes:
    """The impulses between an end, at `r` and `v` from the Moon, and flights `dv` faster."""
    before, after = (v + dv, v)[::sense]
    return Routes.of(t[:, None], r[:, None], before[:, None], after[:, None], True)


def undocking(request: Request, routes: Routes) -> Routes:
    """`routes` that leave an end near the Moon too late, each after a burn of nothing in time."""
    t = np.full(len(routes), request.limits.latest)
    r, v = request.origin.states(t, "moon")
    return launched(t, r, v, 0 * v, -1).then(routes)


class Reach(NamedTuple):
    """The least and the greatest km/s of `burns` at an end that the Moon holds loosely.

    From any other end, those of the `energies` (km²/s²) of the orbits that a burn leads to.
    Where its plane or its phase cannot be chosen, it may `turn` the velocity by so many radians.
    """

    burns: tuple[float, float]
    energies: tuple[float, float]
    turn: float = 0.0


def is_loose(endpoint: Endpoint) -> bool:
    """Whether an end near the Moon is so far out that the Earth's tide shapes its orbit."""
    return endpoint.body is None or endpoint.radius > _LOOSE


def launches_from(
    endpoint: Endpoint,
    t: np.ndarray,
    x: np.ndarray,
    sense: int,
    reach: Reach,
    any_phase: bool = True,
) -> Routes:
    """Burns at an end near the Moon, from three numbers between 0 and 1 for each.

    With `any_phase`, a ship in a close orbit may be anywhere on it.
    """
    if is_loose(endpoint):
        r, v = endpoint.states(t, "moon")
        least, most = reach.burns
        # A least-squares step can take it far past 1, where the power would overflow.
        size = least * (most / least) ** np.minimum(x[:, 0], 3.0)
        turn = 2 * np.pi * x[:, 1:2]
        # Most are near the line of the velocity, where a burn changes the energy the most.
        along = np.sin(np.pi * (x[:, 2:] - 0.5))
        local = np.hstack([along, np.sqrt(1 - along**2) * np.hstack([np.cos(turn), np.sin(turn)])])
        return launched(
            t, r, v, size[:, None] * (local[..., None] * orbit_axes(r, v)).sum(1), sense
        )
    offset = (x[:, 1] - 0.5) * endpoint.period
    r, v = endpoint.states(t + any_phase * offset, "moon")
    if endpoint.free_plane:
        r, v = rotate(np.array([r, v]), endpoint.north, 2 * np.pi * x[:, 2])
    speed = np.sqrt(
        2 * (np.interp(x[:, 0], [0, 1], reach.energies) + endpoint.gm("moon") / norm(r))
    )
    turns = reach.turn * (2 * x[:, 1:] - 1) * [not any_phase, not endpoint.free_plane]
    heading = unit(unit(v) + (turns[..., None] * orbit_axes(r, v)[:, 1:]).sum(axis=1))
    launches = launched(t, r, v, speed[:, None] * heading - v, sense)
    return (
        launches.replace(phase_offsets=np.column_stack([offset, offset])) if any_phase else launches
    )


def passing(t: np.ndarray, r: np.ndarray, before: np.ndarray, after: np.ndarray) -> Routes:
    """The impulses at perilunes, each with its flyby. They are not costed."""
    unpowered = (norm(after - before) < UNPOWERED)[:, None]
    v = np.where(
        unpowered, 0.5 * (norm(before) + norm(after))[:, None] * unit(before + after), before
    )
    pole = unit(cross(r, v))
    flyby = np.column_stack([t, rotate(r, pole, -_EARLY), rotate(v, pole, -0.5 * _EARLY)])
    return Routes.of(t[:, None], r[:, None], before[:, None], after[:, None], True, 0 * t).replace(
        flyby=flyby
    )
