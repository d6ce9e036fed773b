"""Transfers with published figures, and a flight of steering tables on SciPy."""

import functools
import itertools

import numpy as np
from scipy.integrate import solve_ivp

import ftjax as ft
from ftjax.core.constants import EARTH_J2, EARTH_RADIUS, G0

DATE, HOUR, DAY = "2026-10-07", 3600.0, 86400.0
TWO_BODY = ft.Model(moon=False, gm_earth=398600.47)
# The CNES transfer of Caillau and Noailles, from its apogee.
GTO = ft.Orbit(11625 / (1 - 0.75**2), 0.75, 2 * np.arctan(0.0612), 0, 0, np.pi, epoch=DATE)
GEO = ft.Orbit(42165.0, epoch=DATE, free=("nu",))


def ship(thrust=10.0, propellant=500.0, isp=2000.0, cargo=0.0):
    return ft.Ship(1500 - propellant, propellant, cargo, thrust, isp)


def to_geo(ship, **options):
    return ft.plan(GTO, GEO, DATE, ship=ship, model=TWO_BODY, **options)


@functools.cache
def cheapest():
    """At 10 N in 127 hours."""
    return to_geo(ship(), max_flight=127 * HOUR, steering="free")


def fly_on_scipy(plan):
    """Assert that `plan` docks, with no Moon or Sun. Returns the times and places of its thrust."""
    assert plan.ok, plan.reason
    (leg,), gm, j2 = plan.legs, float(plan.model.gm_earth), plan.model.j2 * EARTH_J2
    thrust, start = 1e-3 * float(plan.ship.thrust), float(leg.start.t)
    flow, mass = thrust / (float(plan.ship.isp) * G0), float(plan.ship.full_mass)

    def rate(s, y, burn=None, first=None, swing=None, since=0.0):
        r, v, radius = y[:3], y[3:], np.linalg.norm(y[:3])
        bulge = 1.5 * j2 * (EARTH_RADIUS / radius) ** 2 * ([1, 1, 3] - 5 * (r[2] / radius) ** 2)
        pull = -gm * r / radius**3 * (1 + bulge)
        if burn is None:
            return np.concatenate([v, pull])
        out, aim = r / radius, first + swing * (s - since)
        ahead = v - (v @ out) * out
        ahead /= np.linalg.norm(ahead)
        up = out[[1, 2, 0]] * ahead[[2, 0, 1]] - out[[2, 0, 1]] * ahead[[1, 2, 0]]
        push = thrust / (mass - flow * s) * (aim / np.linalg.norm(aim)) @ [out, ahead, up]
        return np.concatenate([v, pull + push])

    def arc(y, span, *given):
        return solve_ivp(rate, span, y, "DOP853", args=given, rtol=1e-12, atol=1e-12)

    y, now, lit = np.asarray(leg.origin.state(start, plan.model).y), start, []
    for burn in leg.burns:
        assert (burn.frame, burn.body) == ("rtn", "earth")
        y = arc(y, (0, burn.t0 - now)).y[:, -1]
        rows = burn.direction / np.linalg.norm(burn.direction, axis=1, keepdims=True)
        for (a, first), (b, last) in itertools.pairwise(zip(burn.times, rows, strict=True)):
            run = arc(y, (a, b), burn, first, (last - first) / (b - a), a)
            y = run.y[:, -1]
            lit.append(np.column_stack([burn.t0 + run.t, run.y[:3].T]))
        now, mass = burn.t0 + burn.dt, mass - flow * burn.dt
    y = arc(y, (0, leg.end - now)).y[:, -1]
    miss = np.linalg.norm((y - leg.target.state(leg.end, plan.model).y).reshape(2, 3), axis=1)
    assert (miss < [0.2, 5e-4]).all()
    np.testing.assert_allclose(plan.ship.full_mass - mass, plan.propellant, rtol=1e-9)
    lit = np.vstack(lit)
    return lit[:, 0], lit[:, 1:]
