"""Requests for the tests of single stages, which need no whole plan."""

import numpy as np

import ftjax as ft
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

T0 = float(ft.to_seconds("2026-10-07"))
STRONG = ft.Ship(thrust=1e7)
TWO_BODY = ft.Model(moon=False)
LOW, HIGH = 7000.0, 12000.0
HOHMANN = ft.hohmann(TWO_BODY.gm_earth, LOW, HIGH)
FLIGHT = float(HOHMANN.tof)
WAIT = 600.0

_RATES = np.sqrt(TWO_BODY.gm_earth / np.array([LOW, HIGH]) ** 3)
_LEAD = np.pi + _RATES[0] * WAIT - _RATES[1] * (WAIT + FLIGHT)
# Hohmann's transfer between these leaves after `WAIT` seconds.
CIRCLES = ft.Orbit(LOW, i=0.5, epoch=T0), ft.Orbit(HIGH, i=0.5, nu=_LEAD, epoch=T0)


def journey_of(origin, target, ship=STRONG, model=TWO_BODY, via=(), **options):
    return Journey.checked(origin, target, via, T0, ship, model, Options.checked(**options))


def request_of(*ends, **given):
    return Request.of(journey_of(*ends, **given))


def hohmann_route(request):
    """That between the `CIRCLES`, written out by hand."""
    t = T0 + WAIT + np.array([0.0, FLIGHT])
    (r1, v1), (r2, v2) = request.origin.state(t[0]), request.target.state(t[1])
    leaving = v1 * np.sqrt(2 * HIGH / (LOW + HIGH))
    arriving = v2 * np.sqrt(2 * LOW / (LOW + HIGH))
    fields = t, [r1, r2], [v1, arriving], [leaving, v2]
    routes = Routes.of(*(np.array([field]) for field in fields), lunar=False).flown_in(request)
    return routes.replace(family=routes.kind, promise=routes.cost)
