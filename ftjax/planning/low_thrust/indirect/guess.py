"""A first guess for the averaged equations: from the path of the least squared thrust."""

import numpy as np

from ftjax.core.constants import DAY, EARTH_J2, MAX_FLIGHT, RADIUS
from ftjax.ephemeris.sources import load_table
from ftjax.planning.low_thrust.indirect.extremal import Extremal
from ftjax.planning.low_thrust.indirect.geodesic import SEGMENTS, Geodesic, drift_of, summed, turned
from ftjax.planning.low_thrust.indirect.hamiltonian import (
    FIRED,
    MOST_STEPS,
    POINT,
    STATES,
    TIME,
    Equations,
    Parameters,
    Surroundings,
)
from ftjax.planning.low_thrust.indirect.restraints import Restraints
from ftjax.planning.low_thrust.indirect.terminus import LONGITUDE, SECONDS, Terminus
from ftjax.planning.request import Request
from ftjax.twobody.slow_elements import (
    TURN,
    eccentricity_of,
    motion_of,
    state_of,
)

_WASTE, _LEAST_DV = 1.05, 1e-5  # of a geodesic's length, at a steady thrust; and of the speed
_SHARP_TURN = 0.25  # in tan(i/2)
_LONGEST = 3 * MAX_FLIGHT
_DRIFT_STEP = 0.25  # radians by which J2 may turn an orbit in a step
_HEADROOM = 30.0  # km over the floor, at which a periapsis starts to cost
_LEAST_REVOLUTIONS = 0.5
_LEAST_DUTY = 1e-3


def equations_for(request: Request) -> Equations:
    """The true equations of a leg between two orbits of one body."""
    origin, ship, model = request.origin, request.ship, request.origin.model
    body = origin.body or "earth"
    length = np.sqrt(origin.radius * request.target.radius)
    lunar = body == "moon"
    speed = np.sqrt(origin.gm(body) / length)
    bulges = (model.j2 or model.earth_field is not None) and not lunar
    dynamics = Parameters(
        epoch=request.limits.earliest,
        length=length,
        speed=speed,
        seconds=speed * request.mass / (1e-3 * ship.thrust),
        thrust=1.0,
        depletion=speed / ship.exhaust_speed,
        lunar=float(lunar),
        j2=EARTH_J2 * bulges,
        gm_other=origin.gm("earth" if lunar else "moon") * model.moon,
        gm_sun=model.gm_sun * model.sun,
        floor=(RADIUS[body] + getattr(request.floors, body) + _HEADROOM) / length,
    )
    shadowed = ship.needs_sunlight
    restraints = Restraints.of(request.goal, dynamics.epoch)
    surroundings = Surroundings()
    if bulges or model.moon or model.sun or shadowed or restraints.any:
        moon, sun = (
            load_table(model.ephemeris, name)._replace(span=None) for name in ("moon", "sun")
        )
        surroundings = Surroundings(moon, sun, restraints)
    return Equations(Parameters._make(map(float, dynamics)), surroundings, shadowed)


def first_guesses(request: Request, equations: Equations) -> list[Extremal]:
    """For the least time, on the averaged equations without the third bodies. The best is first."""
    equations = equations.but(averaging=1.0, gm_other=0.0, gm_sun=0.0, turn_width=0.3)
    dynamics = equations.dynamics
    origin = Terminus.at(request.origin, dynamics, 0.0).but(LONGITUDE, free=False)
    target = Terminus.at(request.target, dynamics, 0.0).but(SECONDS, free=True)
    if not request.origin.free_phase:
        origin = origin.tied_near(dynamics, 0.0)
    origin = _nearest(origin, dynamics, target.elements(dynamics))
    target = _nearest(target, dynamics, origin.elements(dynamics))
    last = min(_LONGEST, float(np.asarray(request.world.moon.span)[1]) - DAY - dynamics.epoch)
    straight = Geodesic.straight(dynamics, (origin, target))
    # A ship that is in view for a share of the time is as one with that share of the thrust.
    slower = dynamics._replace(seconds=dynamics.seconds / _duty(equations, straight.path))
    found = [_in_its_own_time(straight._replace(dynamics=slower), last)]
    if phasing := _phasing(equations, found[0]):
        return [phasing]
    # Far out a plane turns cheaply, and an ellipse gets there for less than a circle does.
    if np.hypot(*(found[0].path[-1, 3:] - found[0].path[0, 3:])) > _SHARP_TURN:
        found.append(_in_its_own_time(found[0].stretched_out(0.5), last, found[0].length))
    return [_along(equations, path) for path in sorted(found, key=lambda path: path.seconds[-1])]


def _in_its_own_time(geodesic: Geodesic, last: float, dv: float = 0.0) -> Geodesic:
    """The shortest, with the time that it takes. Under J2 each depends on the other.

    So the time rises from `dv`'s until it is enough, or until it is `last` seconds.
    """
    if not geodesic.dynamics.j2:
        geodesic = geodesic.shortened()
        return geodesic.lasting(_WASTE * geodesic.length + _LEAST_DV)
    # No drift changes the circular speed or the inclination.
    speeds = geodesic.path[[0, -1], 0] * np.sqrt(1 - eccentricity_of(geodesic.path[[0, -1]]) ** 2)
    dv = max(dv, np.ptp(speeds), 0.1 * geodesic.length, _LEAST_DV)
    short, ample = (0.0, 0.0), None
    for _ in range(16):
        geodesic = geodesic.lasting(dv).shortened()
        excess = _WASTE * geodesic.length + _LEAST_DV - dv
        if not abs(excess) > 0.02 * dv or (excess > 0 and 1.5 * geodesic.seconds[-1] > last):
            break
        short, ample = ((dv, excess), ample) if excess > 0 else (short, (dv, excess))
        if ample is None or not short[0]:
            dv += np.clip(excess, -0.3 * dv, 0.5 * dv)
        else:
            dv = short[0] + (ample[0] - short[0]) * np.clip(
                short[1] / (short[1] - ample[1]), 0.2, 0.8
            )
    return geodesic.lasting(dv + excess) if 1.5 * geodesic.seconds[-1] > last else geodesic


def _along(equations: Equations, geodesic: Geodesic) -> Extremal:
    _, (origin, target), path, seconds = geodesic
    dynamics = equations.dynamics
    duty = dynamics.seconds / geodesic.dynamics.seconds
    points = np.zeros((SEGMENTS + 1, POINT))
    drifts = geodesic.drifts
    points[:, :5] = turned(path, drifts)
    points[:, TIME] = seconds / dynamics.seconds
    points[:, FIRED] = duty * points[:, TIME]
    left = np.maximum(1 - dynamics.depletion * points[:, FIRED], 1e-3)  # of the mass
    points[:, STATES : STATES + 5] = left[-1] / duty * turned(geodesic.costates(), drifts)
    points[:, STATES + FIRED] = (left[-1] / left - 1) / duty
    swept = summed(motion_of(dynamics, path)[:, None], seconds)[:, 0]
    swept *= max(1.0, _LEAST_REVOLUTIONS * TURN / swept[-1])
    longitudes = origin.elements(dynamics)[LONGITUDE] + swept
    # With a free phase the Hamiltonian is zero, which fixes the costate of the time.
    idle = equations(points, longitudes, longitudes).hamiltonian
    points[:, STATES + TIME] = -np.mean(idle * motion_of(dynamics, path)) * dynamics.seconds
    ends = origin, target.but(LONGITUDE, longitudes[-1])
    return with_enough_steps(Extremal(equations, ends, longitudes, points, soonest=True))


def _duty(equations: Equations, path: np.ndarray) -> float:
    """The share of its time for which a ship on this `path` is in view."""
    if not equations.surroundings.restraints.views:
        return 1.0
    points = np.pad(path, ((0, 0), (0, POINT - 5)))
    points[:, STATES] = 1.0
    start = np.zeros(len(path))
    reached = equations(points, start, start + 1e-3).point
    return float(1 / np.mean(1 / np.maximum(reached[:, FIRED] / reached[:, TIME], _LEAST_DUTY)))


def _phasing(equations: Equations, geodesic: Geodesic) -> Extremal | None:
    """The guess for a rendezvous in which the phase takes longer than the change of orbit does.

    The ship drifts ever faster for half of the time, and then brakes.
    """
    origin, target = geodesic.ends
    if target.endpoint.free_phase or origin.endpoint.free_phase:
        return None
    plain = _along(equations, geodesic)
    dynamics = geodesic.dynamics
    drifted = summed(motion_of(dynamics, geodesic.path)[:, None], geodesic.seconds)[-1, 0]
    arrives = plain.longitudes[0] + drifted
    gap = target.tied_near(dynamics, arrives).elements(dynamics)[LONGITUDE] - arrives
    motion = dynamics.seconds * dynamics.speed / dynamics.length
    dv = np.sqrt(4 * abs(gap) / (3 * motion))
    # If the two orbits drift apart by themselves, the phase comes round with a little more time.
    apart = abs(np.diff(motion_of(dynamics, geodesic.path[[0, -1]]))[0]) * dv * dynamics.seconds
    if dv < geodesic.length or apart > abs(gap):
        return None
    share = np.linspace(0.0, 1.0, SEGMENTS + 1)
    total = np.hypot(dv, geodesic.length)
    slow = geodesic.lasting(total)
    path = slow.path.copy()
    path[:, 0] += np.sign(gap) * dv * np.minimum(share, 1 - share)
    guess = _along(equations, slow)
    points = guess.points.copy()
    duty = guess.fired / guess.duration
    points[:, 0] = path[:, 0]
    points[:, STATES : STATES + 5] *= 0.5 * geodesic.length / total
    points[:, STATES] += np.sign(gap) * (2 * share - 1) / duty
    points[:, STATES + TIME] = 0.5 + np.sign(gap) * 2 / (3 * total)
    longitudes = (
        guess.longitudes[0] + summed(motion_of(dynamics, path)[:, None], slow.seconds)[:, 0]
    )
    tied = guess.ends[1].tied_near(equations.dynamics, longitudes[-1])
    return guess._replace(points=points, longitudes=longitudes).ending(tied)


def with_enough_steps(averaged: Extremal) -> Extremal:
    """An averaged extremal, with steps that follow the drift of its orbit."""
    seconds = averaged.points[:, TIME] * averaged.dynamics.seconds
    drifts = np.diff(summed(np.abs(drift_of(averaged.dynamics, averaged.points)), seconds), axis=0)
    return averaged.but(steps=float(np.clip(np.ceil(drifts.max() / _DRIFT_STEP), 1, MOST_STEPS)))


def _nearest(end: Terminus, dynamics: Parameters, other: np.ndarray) -> Terminus:
    """`end`, with any free elements as the `other` elements have them."""
    if not end.endpoint.free_elements:
        return end
    r, v = np.split(state_of(dynamics, other, np.zeros(())), 2)
    choice = end.endpoint.choose(end.time(dynamics), r, v, np.nan)[0]
    return end._replace(values=np.append(choice[:5], end.values[5:])).tracking(dynamics)
