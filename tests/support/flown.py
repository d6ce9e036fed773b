"""Plans that the flying and file tests share, and a second integrator to fly them on."""

import functools
import json
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

import ftjax as ft
from tests.support.routes import DIRECT
from tests.support.truth import Gravity, axes

DATE = "2026-10-07"
SAMPLE = Path(__file__).parents[1] / "released" / "data" / "leo_geo_v1.json"
SAVED = Path(__file__).parent / "data"
G0 = 9.80665e-3
TANKER = ft.Ship(propellant=250_000.0, thrust=1.5e6)


@functools.cache
def to_geo():
    """The saved sample, which needs no planner."""
    return ft.load_plan(SAMPLE)


@functools.cache
def to_moon():
    return ft.plan("leo", "llo", DATE, **DIRECT)


@functools.cache
def from_moon():
    """Its first and last burns turn with the orbit."""
    return ft.plan("llo", "leo", DATE, steering="orbit", **DIRECT)


@functools.cache
def two_legs():
    """The `TANKER` from leo to geo by way of polar, as it was saved, so that nothing compiles."""
    return ft.load_plan(SAVED / "geo_via_polar.json")


ROUTES = [to_geo, to_moon, from_moon, two_legs]


def components(burn):
    return burn.dv * burn.local


def nudged(plan, i=0, by=0.002):
    """`plan` with `by` km/s more prograde in burn `i`."""
    return plan.with_burn(i, prograde=components(plan.burns[i])[0] + by)


def rewritten(plan, path, change):
    """The path of `plan`'s file after `change` has altered its document."""
    document = json.loads(plan.to_json())
    change(document)
    path.write_text(json.dumps(document))
    return path


class OnSciPy:
    """One leg in its model, on DOP853. Calling it gives r, v and mass as seven numbers."""

    def __init__(self, plan, leg=0, until=None):
        self.ship, leg = plan.ship, plan.legs[leg]
        self.t0, last = leg.start.t, (until or leg.end) - leg.start.t
        self.gravity = Gravity(plan.model, self.t0, last)
        y, now, self.arcs = np.r_[leg.start.r, leg.start.v, leg.start.mass], 0.0, []
        for burn in leg.burns:
            lit = burn.t0 - self.t0
            y = self._arc(
                self._arc(y, now, min(lit, last), None), lit, min(lit + burn.dt, last), burn
            )
            now = lit + burn.dt
        self._arc(y, now, last, None)

    def __call__(self, t):
        s = t - self.t0
        return next((arc for arc in self.arcs if s <= arc.t_max), self.arcs[-1])(s)

    def about(self, body, t):
        """r and v from that body's centre."""
        return np.split(self(t)[:6] - self.gravity.centre(body, t - self.t0), 2)

    def _arc(self, y, begin, end, burn):
        if end <= begin:
            return y
        tolerances = {"rtol": 1e-13, "atol": 1e-13, "dense_output": True}
        run = solve_ivp(self._rate, (begin, end), y, "DOP853", args=(burn,), **tolerances)
        self.arcs.append(run.sol)
        return run.y[:, -1]

    def _rate(self, s, y, burn):
        v, a = y[3:6], self.gravity(s, y[:3])
        if burn is None:
            return np.r_[v, a, 0.0]
        direction = burn.direction
        if burn.frame == "orbit":
            direction = direction @ axes(*np.split(y[:6] - self.gravity.centre(burn.body, s), 2))
        push = 1e-3 * self.ship.thrust
        return np.r_[v, a + push / y[6] * direction, -push / (self.ship.isp * G0)]
