"""The way between a place by the Moon and an orbit of either body, where a spiral can take over.

Near the Moon a ship has no slow elements. So one burn and a coast are flown away from the place,
backward if it is the target, for a grid of times, sizes and directions. Those that settle on an
orbit of the Earth are ranked by the spiral that is left. `lunar_passage` finds those to the Moon's.
"""

import dataclasses
import itertools
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import DAY, HOUR, MOON_DISTANCE, MOON_SPHERE
from ftjax.core.records import FRAMES, Burn, State
from ftjax.core.status import Status
from ftjax.core.vectors import angle_between, cross, norm
from ftjax.flight.schedule import NO_BURNS, Propagation, Schedule, fly_all
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import endpoint_of
from ftjax.places.orbits.orbit import Orbit
from ftjax.planning.low_thrust.gates import united, unseen_spans
from ftjax.planning.low_thrust.refusal import UnsolvedError
from ftjax.planning.request import Request
from ftjax.plans.records import SETTINGS
from ftjax.twobody.conics import eccentricity, period
from ftjax.twobody.elements import elements_from_state

HIGHEST_APOLUNE = 0.35 * MOON_SPHERE  # km, at which a spiral of the Moon may end
ROUGH, STEPS = 1e-8, 300  # a burn that needs more has stalled the ship, and lost its frame
DAY_COST = 0.004  # km/s that a spiral would save with one more day

_CLEAR = 2 * MOON_SPHERE  # km from the Moon, at which a spiral of the Earth may end
_WIDEST, _LONGEST = 0.9 * MOON_DISTANCE, 0.6  # apogee and eccentricity of its last orbit
_SIZES = np.array([0.04, 0.08, 0.15, 0.28])  # km/s
_HEADINGS = np.arange(8) * np.pi / 4  # in the plane of the orbit about the Earth
_COAST, _COASTS = 3 * DAY, 6
_SEEN_BEYOND, _CAUTION = 0.5 * DAY, 3.0  # for any margin of a view, and as `gates` has it


class Passage(NamedTuple):
    """Some `burns` at an `endpoint` and a coast, between the time `docked` and the `handover`.

    `left` is the km/s of the spiral about a `body` that goes with it, roughly.
    """

    endpoint: Endpoint
    docked: float
    handover: float
    burns: tuple[Burn, ...]
    left: float
    body: str

    @property
    def fired(self) -> float:
        """Seconds of thrust."""
        return float(sum(burn.dt for burn in self.burns))

    def in_view(self, request: Request, mass: float) -> "Passage":
        """With its burns cut off wherever a view that is asked for is lost."""
        begin, end = sorted((self.docked, self.handover))
        t = np.arange(begin - _SEEN_BEYOND, end + _SEEN_BEYOND, HOUR)
        gated = self
        for _ in range(2 * bool(request.goal.views)):  # a cut moves the path a little

            def position_at(t: np.ndarray, passage: Passage = gated) -> np.ndarray:
                return passage.flown(request, mass, t.clip(begin, end)).r

            closed = unseen_spans(request, position_at, t, _CAUTION)
            closed[:, 1] = np.maximum(closed[:, 1], closed[:, 0] + request.case.min_coast + 1.0)
            seen = np.r_[-np.inf, united(closed).ravel(), np.inf].reshape(-1, 2)
            parts = (
                dataclasses.replace(burn, t0=first, dt=last - first)
                for burn in self.burns
                for first, last in seen.clip(burn.t0, burn.t0 + burn.dt)
                if last > first
            )
            gated = self._replace(burns=tuple(parts))
        return gated

    def flown(self, request: Request, mass: float, times: np.ndarray | None = None) -> State:
        """The ship at the handover, or at `times`, if it has `mass` before the burns."""
        times = np.array([self.handover]) if times is None else times
        ship = request.ship
        mass -= ship.mass_flow * self.fired * (self.handover < self.docked)
        r, v = (np.tile(vector, (times.size, 1)) for vector in self.endpoint.state(self.docked))
        given = Schedule.of(self.burns), ship, request.floors, SETTINGS["rtol"]
        propagations = Propagation(self.docked, r, v, mass, times - self.docked, *given)
        end = fly_all(request.options.solver, request.world, propagations)
        return State(times, end.r, end.v, end.mass)

    def orbit(self, request: Request, mass: float) -> Endpoint:
        """The osculating orbit at the handover, as a place."""
        return orbit_through(self.endpoint, self.flown(request, mass)[0], self.body)

    def nodes(self, request: Request, mass: float) -> list[State]:
        """A state for each day of it, from the handover."""
        count = int(np.ceil(abs(self.docked - self.handover) / DAY))
        found = self.flown(
            request, mass, np.sort(np.linspace(self.handover, self.docked, count + 1)[:-1])
        )
        return list(map(State, found.t, found.r, found.v))


def orbit_through(
    beside: Endpoint, state: State, body: str, free: tuple[str, ...] = ()
) -> Endpoint:
    """The osculating orbit of a `state` about a `body`, in the model of the endpoint `beside`
    it."""
    t = float(state.t)
    found = elements_from_state(beside.gm(body), *centred(beside, body, t, state.r, state.v))
    if not found.e < 1:  # a passage is that sensitive to the ship's mass
        raise UnsolvedError("was found as a spiral, with a passage by the Moon. Try another date.")
    values = (float(getattr(found, name)) for name in ("a", "e", "i", "raan", "argp", "nu"))
    orbit = Orbit(*values, epoch=t, body=body, free=free, drifts=False)
    return endpoint_of(orbit, beside.model, beside.world, t)


def centred(endpoint: Endpoint, body: str, t: Any, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """km and km/s from the Earth, as those from a `body`."""
    return np.array([r, v]) - (body == "moon") * np.array(endpoint.moon(np.asarray(t)))


def passage_end(ends: tuple[Endpoint, Endpoint], t: float) -> int | None:
    """The index of the one that a spiral from the other reaches only by a passage, if either."""
    lunar = [by_the_moon(end, t) for end in ends]
    if all(lunar):
        lunar = [end.body != "moon" or not np.isfinite(end.period) for end in ends]
    return lunar.index(True) if sum(lunar) == 1 else None


def spiral_to_passage(end: Endpoint, t: float) -> float:
    """km/s of a spiral between an `end` and a passage, roughly."""
    if end.body != "moon":
        return float(spiral_dv(end, t, *end.moon(np.array(t))))
    speeds = np.sqrt(end.gm("moon") / np.array([end.radius, HIGHEST_APOLUNE]))
    return float(np.hypot(np.ptp(speeds), 0.3 * speeds[1]))


def by_the_moon(endpoint: Endpoint, t: float) -> bool:
    """Whether `endpoint` keeps too near to the Moon to have an orbit about the Earth."""
    if not endpoint.model.moon or endpoint.body == "moon":
        return endpoint.model.moon
    times = np.clip(t + np.array([0.0, 5 * DAY]), *endpoint.span)
    return bool((norm(endpoint.states(times, "moon")[0]) < 2.5 * MOON_SPHERE).all())


@np.errstate(all="ignore")
def earth_passages(request: Request, times: np.ndarray, arriving: bool) -> list[Passage]:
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
    spent = arriving * spiral_to_passage(other, plane_at)
    mass = request.mass * np.exp(-spent / ship.exhaust_speed)
    dt = -mass * np.expm1(-dv / ship.exhaust_speed) / ship.mass_flow
    burns = Schedule(
        *(column[:, None] for column in (times[at] - arriving * dt, dt, direction, frame, about))
    )
    start = times[at], r[at], v[at], mass - arriving * dt * ship.mass_flow
    rest = dataclasses.replace(ship, dry_mass=1e-3, cargo=0.0), request.floors, ROUGH, STEPS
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
            cost = dv[rows[k]] + left[k] + DAY_COST * abs(t[k] - times[at[rows[k]]]) / DAY
            found.append((cost, rows[k], t[k], left[k]))

    def passage(row: int, handover: float, left: float) -> Passage:
        body = "moon" if about[row] else "earth"
        burn = Burn(burns.t0[row, 0], dt[row], direction[row], FRAMES[frame[row]], body)
        return Passage(
            endpoints[at[row]],
            float(times[at[row]]),
            float(handover),
            (burn,),
            float(left),
            "earth",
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
    turn = angle_between(cross(*own), cross(r, v))
    if endpoint.free_plane and body == "moon":
        tilts = (angle_between(cross(*state), endpoint.north) for state in (own, (r, v)))
        turn = np.abs(np.subtract(*tilts)) * ("i" not in endpoint.free_elements)
    turn = np.minimum(0.5 * np.pi * turn, np.pi)
    shape = 0.65 * np.sqrt(first * last) * np.hypot(endpoint.eccentricity, eccentricity(gm, r, v))
    return np.sqrt(first**2 + last**2 - 2 * first * last * np.cos(turn) + shape**2)


def drift_time(request: Request) -> float:
    """Seconds in which J2 turns the origin's plane as far as it turns a ship's that climbs away."""
    speed = np.sqrt(request.origin.gm(request.origin.body or "earth") / request.origin.radius)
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
