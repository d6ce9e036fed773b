"""Plans that the dispersion and picture tests share, each made once."""

import functools

import numpy as np

import ftjax as ft

DIRECT = {"max_burns": 3, "max_flight": 5 * 86400.0}  # with no time for a loop about the Moon


@functools.cache
def planned(origin, target, cargo=5000.0, **options):
    plan = ft.plan(origin, target, "2026-10-07", ship=ft.Ship(cargo=cargo), **options)
    assert plan.ok, plan.reason
    return plan


def to_geo(cargo=5000.0):
    return planned("leo", "geo", cargo, max_burns=2)


def to_moon():
    return planned("leo", "llo", **DIRECT)


def random_pair(seed):
    """Two Earth orbits of any shape, in any plane."""
    rng = np.random.default_rng(seed)
    low, high = np.sort(rng.uniform(6700, [12000, 30000], (2, 2))).T
    return [
        ft.Orbit(a, e, *np.radians(rng.uniform(0, [100, 360, 360, 360])), epoch="2026-10-07")
        for a, e in zip((low + high) / 2, (high - low) / (high + low), strict=True)
    ]
