"""An analyst's jobs, each planned once."""

import functools

import numpy as np

import ftjax as ft
from ftjax.core.constants import EARTH_RADIUS, GM_EARTH

DATE = "2027-03-09"
T0, DAY = float(ft.to_seconds(DATE)), 86400.0
STRONG = ft.Ship(5000, 60000, 0, 1e6, 450)
TUG = ft.Ship(10000, 1500, 0, 16000, 300)


def circle(altitude, degrees=0.0, **more):
    return ft.Orbit(EARTH_RADIUS + altitude, i=np.radians(degrees), epoch=DATE, **more)


def hohmann(low, high, degrees=0.0):
    radii = EARTH_RADIUS + low, EARTH_RADIUS + high
    return float(ft.hohmann(GM_EARTH, *radii, np.radians(degrees)).total)


@functools.cache
def raised():
    """From any 300 km orbit at 28° to a fixed one at 2,000 km and 31°."""
    target = circle(2000, 31, raan=2.0)
    return ft.plan(circle(300, 28, free=("raan", "nu")), target, DATE, ship=STRONG)


@functools.cache
def deorbited():
    return ft.plan(circle(400, 51.6), ft.Entry(120, np.radians(-1.5)), DATE, ship=STRONG)


@functools.cache
def held(keep_out=0.0):
    """From 6 km behind a craft to 2 km ahead of it, in under a revolution."""
    behind, ahead = (ft.Offset(circle(400, 51.6), [0, km, 0]) for km in (-6, 2))
    limits = {"max_wait": 0, "max_flight": 1500, "keep_out": keep_out}
    return ft.plan(behind, ahead, DATE, ship=TUG, **limits)


@functools.cache
def comsat():
    gto = ft.Orbit(24363.6, 0.73062, np.radians(27), epoch=DATE)
    ship = ft.Ship(2500, 3000, 0, 450, 320, max_burn_time=4200)
    return ft.plan(gto, ft.geo_slot(np.radians(-101)), DATE, ship=ship, max_flight=10 * DAY)


@functools.cache
def stayed():
    """On the equator, where J2 cannot turn the three planes apart."""
    via = [ft.Stop(circle(1500), stay=DAY)]
    return ft.plan(circle(400), circle(3000), DATE, ship=STRONG, via=via)
