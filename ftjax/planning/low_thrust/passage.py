"""The way between a place by the Moon and an orbit of the Earth, where a spiral can take over.

Near the Moon a ship has no slow elements. So one burn and a coast are flown away from the place,
backward if it is the target, for a grid of times, sizes and directions. Those that settle on an
orbit inside the Moon's are ranked by the spiral that is left.
"""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, MOON_DISTANCE, MOON_SPHERE
from ftjax.core.records import FRAMES, Burn, State
from ftjax.core.status import Status
from ftjax.core.vectors import angle_between, cross, norm
from ftjax.flight.schedule import NO_BURNS, Propagation, Schedule, fly_all
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import endpoint_of
from ftjax.places.orbits.orbit import Orbit
from ftjax.planning.low_thrust.refusal import UnsolvedError
from ftjax.planning.request import Request
from ftjax.plans.records import SETTINGS
from ftjax.twobody.conics import eccentricity, period
from ftjax.twobody.elements import elements_from_state

_CLEAR = 2 * MOON_SPHERE  # km from the Moon, at which a spiral may end
_WIDEST, _LONGEST = 0.9 * MOON_DISTANCE, 0.6  # apogee and eccentricity of its last orbit
_SIZES = np.array([0.04, 0.08, 0.15, 0.28])  # km/s
_HEADINGS = np.arange(8) * np.pi / 4  # in the plane of the orbit about the Earth
_COAST, _COASTS = 3 * DAY, 6
_DAY_COST = 0.004  # km/s that a spiral would save with one more day
_ROUGH = 1e-8


class Passage(NamedTuple):
    """A `burn` at an `endpoint` and a coast, between the time `docked` and the `handover`.

    `left` is the km/s of the spiral that goes with it, roughly.
    """

    endpoint: Endpoint
    docked: float
    handover: float
    burn: Burn
    left: float

    def flown(self, request: Request, mass: float, times: np.ndarray | None = None) -> State:
        """The ship at the handover, or at `times`, if it has `mass` before the burn."""
        times = np.array([self.handover]) if times is None else times
        ship = request.ship
        mass -= ship.mass_flow * self.burn.dt * (self.handover < self.docked)
        r, v = (np.tile(vector, (times.size, 1)) for vector in self.endpoint.state(self.docked))
        given = Schedule.of([self.burn]), ship, request.floors, SETTINGS["rtol"]
        propagations = Propagation(self.docked, r, v, mass, times - self.docked, *given)
        end = fly_all(request.options.solver, request.world, propagations)
        return State(times, end.r, end.v, end.mass)

    def orbit(self, request: Request, mass: float) -> Endpoint:
        """The osculating orbit at the handover, as a place."""
        return orbit_through(self.endpoint, self.flown(request, mass)[0])

    def nodes(self, request: Request, mass: float) -> list[State]:
        """A state for each day of it, from the handover."""
        count = int(np.ceil(abs(self.docked - self.handover) / DAY))
        found = self.flown(
            request, mass, np.sort(np.linspace(self.handover, self.docked, count + 1)[:-1])
        )
        return list(map(State, found.t, found.r, found.v))


def orbit_through(beside: Endpoint, state: State, free: tuple[str, ...] = ()) -> Endpoint:
    """The osculating Earth orbit of a `state`, in the model of the endpoint `beside` it."""
    found = elements_from_state(beside.model.gm_earth, state.r, state.v)
    t = float(state.t)
    if not found.e < 1:  # a passage is that sensitive to the ship's mass
        raise UnsolvedError("was found as a spiral, with a passage by the Moon. Try another date.")
    values = (float(getattr(found, name)) for name in ("a", "e", "i", "raan", "argp", "nu"))
    return endpoint_of(
        Orbit(*values, epoch=t, free=free, drifts=False), beside.model, beside.world, t
    )


def by_the_moon(endpoint: Endpoint, t: float) -> bool:
    """Whether `endpoint` keeps too near to the Moon to have an orbit about the Earth."""
    if not endpoint.model.moon or endpoint.body == "moon":
        return endpoint.model.moon
    times = np.clip(t + np.array([0.0, 5 * DAY]), *endpoint.span)
    return bool((norm(endpoint.states(times, "moon")[0]) < 2.5 * MOON_SPHERE).all())


@np.errstate(all="ignore")
def passages(request: Request, times: np.ndarray, arriving: bool) -> list[Passage]:
    """Those that dock at one of `times`, the cheapest first."""
    lunar, other = (request.target, request.origin)[:: 1 if arriving else -1]
    ship, sense = request.ship, -1.0 if arriving else 1.0
    endpoints = [lunar.settled(t) for t in times]
    if lunar.open:
        r, v = np.stack(
            [endpoint.state(t) for endpoint, t in zip(endpoints, times, strict=True)], axis=1
        )
    else:
        r, v = lunar.exact_states(times)
    commands = _commands(sense)
    at, chosen = np.indices((times.size, len(commands))).reshape(2, -1)
    dv, direction, frame, about = (
        np.array(column)[chosen] for column in zip(*commands, strict=True)
    )

    plane_at = request.limits.earliest + drift_time(request) if arriving else times[0]
    spent = arriving * spiral_dv(other, plane_at, *lunar.moon(times[:1]))[0]
    mass = request.mass * np.exp(-spent / ship.exhaust_speed)
    dt = -mass * np.expm1(-dv / ship.exhaust_speed) / ship.mass_flow
    burns = Schedule(
        *(column[:, None] for column in (times[at] - arriving * dt, dt, direction, frame, about))
    )
    start = times[at], r[at], v[at], mass - arriving * dt * ship.mass_flow
    rest = dataclasses.replace(ship, dry_mass=1e-3, cargo=0.0), request.floors, _ROUGH
    flown = fly_all(
        request.options.solver, request.world, Propagation(*start, sense * dt, burns, *rest)
    )

    rows = np.arange(at.size)
    t = times[at] + sense * dt
    found = []
    for _ in range(_COASTS):
        going = flown.status == Status.OK
        rows, t = rows[going], t[going]
        if not rows.size:
            break
        coast = Propagation(
            t, flown.r[going], flown.v[going], mass, sense * _COAST, NO_BURNS, *rest
        )
        flown = fly_all(request.options.solver, request.world, coast)
        t = t + sense * _COAST
        left = spiral_dv(other, plane_at, flown.r, flown.v)
        for k in np.flatnonzero((flown.status == Status.OK) & _settled(lunar, t, flown.r, flown.v)):
            cost = dv[rows[k]] + left[k] + _DAY_COST * abs(t[k] - times[at[rows[k]]]) / DAY
            found.append((cost, rows[k], t[k], left[k]))

    def passage(row: int, handover: float, left: float) -> Passage:
        body = "moon" if about[row] else "earth"
        burn = Burn(burns.t0[row, 0], dt[row], direction[row], FRAMES[frame[row]], body)
        return Passage(
            endpoints[at[row]], float(times[at[row]]), float(handover), burn, float(left)
        )

    # Of those that dock together, a few are enough.
    ranked = sorted(found, key=lambda entry: (at[entry[1]], entry[0]))
    groups = itertools.groupby(ranked, lambda entry: at[entry[1]])
    best = sorted(entry for _, group in groups for entry in itertools.islice(group, 2))
    return [passage(*entry[1:]) for entry in best]


def spiral_dv(
    endpoint: Endpoint, t: float, r: np.ndarray, v: np.ndarray, body: str = "earth"
) -> np.ndarray:
    """km/s from `endpoint` to these states' orbits: Edelbaum's, and a term for the shape."""
    gm = endpoint.gm(body)
    own = endpoint.states(np.clip(t, *endpoint.span), body)
    first, last = (np.cbrt(2 * np.pi * gm / period(gm, *state)) for state in (own, (r, v)))
    turn = np.minimum(0.5 * np.pi * angle_between(cross(*own), cross(r, v)), np.pi)
    shape = 0.65 * np.sqrt(first * last) * np.hypot(endpoint.eccentricity, eccentricity(gm, r, v))
    return np.sqrt(first**2 + last**2 - 2 * first * last * np.cos(turn) + shape**2)


def drift_time(request: Request) -> float:
    """Seconds in which J2 turns the origin's plane as far as it turns a ship's that climbs away."""
    speed = np.sqrt(request.origin.gm("earth") / request.origin.radius)
    # The node's rate falls as the seventh power of the circular speed.
    return float(speed * request.mass / (8e-3 * request.ship.thrust))


def _commands(sense: float) -> list[tuple[float, np.ndarray, int, bool]]:
    """Each burn's km/s, its direction, its frame, and whether that is about the Moon."""
    outward = np.array([sense, 0.0, 0.0])
    orbit = FRAMES.index("orbit")
    rtn = FRAMES.index("rtn")
    aims = [(np.array([np.sin(angle), np.cos(angle), 0.0]), rtn, False) for angle in _HEADINGS]
    return [(size, *aim) for size in _SIZES for aim in (*aims, (outward, orbit, True))]


def _settled(endpoint: Endpoint, t: np.ndarray, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Whether each ship is clear of the Moon, on an orbit that keeps inside the Moon's."""
    gm = endpoint.gm("earth")
    e = eccentricity(gm, r, v)
    axis = np.cbrt(gm * (period(gm, r, v) / (2 * np.pi)) ** 2)
    return (norm(r - endpoint.moon(t)[0]) > _CLEAR) & (axis * (1 + e) < _WIDEST) & (e < _LONGEST)
