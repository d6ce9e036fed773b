"""A plan flown again on SciPy, and held to what it claims."""

import numpy as np
from scipy.integrate import solve_ivp

import ftjax as ft
from ftjax.core.constants import EARTH_RADIUS, G0, MOON_RADIUS
from tests.support.truth import Gravity, axes


def _arc(model, y, t, duration, ship=None, burn=None, mass=None):
    """The end, and the least altitudes at the steps."""
    if duration == 0:
        return y, [np.inf, np.inf]
    gravity = Gravity(model, t, duration)

    def rate(s, y):
        pull = gravity(s, y[:3])
        if burn is not None:
            direction, force = np.asarray(burn.direction), 1e-3 * ship.thrust
            if burn.frame == "orbit":
                direction = direction @ axes(*np.split(y - gravity.centre(burn.body, s), 2))
            pull += force / (mass - s * force / (ship.isp * G0)) * direction
        return np.concatenate([y[3:], pull])

    run = solve_ivp(rate, (0, duration), y, "DOP853", rtol=1e-12, atol=1e-12)
    lunar = np.linalg.norm(run.y[:3].T - gravity.moon(run.t), axis=1)
    heights = np.linalg.norm(run.y[:3], axis=0) - EARTH_RADIUS, lunar - MOON_RADIUS
    return run.y[:, -1], np.min(heights, axis=1)


def _where(model, place, t):
    if isinstance(place, ft.Offset):
        r, v = _where(model, place.place, t).reshape(2, 3)
        centre = np.asarray(ft.body_state("moon", t, model).y).reshape(2, 3)
        own, moving = [r, v] - centre * (np.linalg.norm(r - centre[0]) < 6e4)
        spin = np.cross(own, moving) / (own @ own)
        out, normal = own / np.linalg.norm(own), spin / np.linalg.norm(spin)
        offset = place.rtn @ [out, np.cross(normal, out), normal]
        return np.concatenate([r + offset, v + np.cross(spin, offset)])
    if isinstance(place, ft.State):
        return _arc(model, np.asarray(place.y), place.t, t - place.t)[0]
    return np.asarray((ft.station(place) if isinstance(place, str) else place).state(t, model).y)


def _gap(model, y, place, t):
    if not isinstance(place, ft.Entry):
        return np.linalg.norm((y - _where(model, place, t)).reshape(2, 3), axis=1)
    radius, speed = np.linalg.norm(y.reshape(2, 3), axis=1)
    angle = np.arcsin(y[:3] @ y[3:] / (radius * speed))
    return abs(radius - EARTH_RADIUS - place.altitude), speed * abs(angle - place.angle)


def assert_docks(plan, within=0.2):
    """Hold `plan` to its claims: the dock to `within` km, the floors, the order and the masses."""
    assert plan.ok, plan.reason
    model, ship = plan.model, plan.ship
    mass, free_from = plan.legs[0].start.mass, plan.requested
    for leg in plan.legs:
        t, floors = leg.start.t, plan.floors_of(leg)
        assert t >= free_from
        y = _where(model, leg.origin, t)
        for burn in leg.burns:
            assert burn.t0 >= t - 1e-6
            y, coasting = _arc(model, y, t, burn.t0 - t)
            y, burning = _arc(model, y, burn.t0, burn.dt, ship, burn, mass)
            assert (np.minimum(coasting, burning) > [floors.earth, floors.moon]).all()
            t, mass = burn.t0 + burn.dt, mass - burn.dt * ship.mass_flow
        miss, closing = _gap(model, _arc(model, y, t, leg.end - t)[0], leg.target, leg.end)
        assert miss < within
        assert closing < 0.005
        free_from = leg.end + leg.stay
    first = plan.legs[0].start.mass
    assert abs(ship.exhaust_speed * np.log(first / mass) - plan.dv) < 1e-7
    assert mass > ship.empty_mass - 1e-3
    assert plan.enough == (first < ship.full_mass + 1e-3)
