"""Plans that the dispersion and picture tests share, each made once."""

import functools

import ftjax as ft


@functools.cache
def planned(origin, target, cargo=5000.0, **options):
    plan = ft.plan(origin, target, "2026-10-07", ship=ft.Ship(cargo=cargo), **options)
    assert plan.ok, plan.reason
    return plan


def to_geo(cargo=5000.0):
    return planned("leo", "geo", cargo, max_burns=2)


def to_moon():
    return planned("leo", "llo")
