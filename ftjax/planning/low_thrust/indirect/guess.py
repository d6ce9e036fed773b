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
    Perturbers,
)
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
    perturbers = Perturbers(None, None)
    if bulges or model.moon or model.sun or shadowed:
        perturbers = Perturbers(
            *(load_table(model.ephemeris, name)._replace(span=None) for name in Perturbers._fields)
        )
    return Equations(Parameters._make(map(float, dynamics)), perturbers, shadowed)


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
    found = [_in_its_own_time(Geodesic.straight(dynamics, (origin, target)), last)]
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
    dynamics, (origin, target), path, seconds = geodesic
    points = np.zeros((SEGMENTS + 1, POINT))
    drifts = geodesic.drifts
    points[:, :5] = turned(path, drifts)
    points[:, TIME] = points[:, FIRED] = seconds / dynamics.seconds
    left = np.maximum(1 - dynamics.depletion * points[:, FIRED], 1e-3)  # of the mass
    points[:, STATES : STATES + 5] = left[-1] * turned(geodesic.costates(), drifts)
    points[:, STATES + FIRED] = left[-1] / left - 1
    swept = summed(motion_of(dynamics, path)[:, None], seconds)[:, 0]
    swept *= max(1.0, _LEAST_REVOLUTIONS * TURN / swept[-1])
    longitudes = origin.elements(dynamics)[LONGITUDE] + swept
    # With a free phase the Hamiltonian is zero, which fixes the costate of the time.
    idle = equations(points, longitudes, longitudes).hamiltonian
    points[:, STATES + TIME] = -np.mean(idle * motion_of(dynamics, path)) * dynamics.seconds
    ends = origin, target.but(LONGITUDE, longitudes[-1])
    return with_enough_steps(Extremal(equations, ends, longitudes, points, soonest=True))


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
