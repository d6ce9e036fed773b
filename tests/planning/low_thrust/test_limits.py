"""Spirals under constraints and rests, each judged on its own replay."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from numpy import radians

import ftjax as ft
from ftjax.planning.low_thrust.gates import united
from ftjax.targeting.path import PathConstraint
from tests.support.spirals import DATE, DAY, HOUR, cheapest, fly_on_scipy, ship, to_geo

LIMITS = {"max_flight": 127 * HOUR, "steering": "free"}
SLOT = ft.geo_slot(radians(19.2))
TRANSFER = ft.Orbit(24363.6, 0.73062, radians(7), epoch=DATE)
COMSAT = ft.Ship(1200, 300, 0, 1.5, 2000)


class Ceiling(PathConstraint):
    radius: float

    def margin(self, moment):
        return self.radius - jnp.linalg.norm(moment.r)


def shortest_rest(plan):
    return min(b.t0 - a.t0 - a.dt for a, b in itertools.pairwise(plan.burns))


def highest(plan):
    return np.linalg.norm(ft.fly(plan).path().r, axis=1).max()


def test_spans_that_overlap_become_one():
    spans = np.array([[5.0, 6.0], [0.0, 2.0], [1.0, 3.0], [1.5, 2.5]])
    assert united(spans).tolist() == [[0.0, 3.0], [5.0, 6.0]]


def test_the_engine_rests_between_burns():
    rest = 1.1 * shortest_rest(cheapest())
    fly_on_scipy(plan := to_geo(ship(), min_coast=rest, **LIMITS))
    assert shortest_rest(plan) >= rest
    assert 0.999 < plan.dv / cheapest().dv < 1.005


def test_long_rests_cost_no_more_than_never_stopping():
    plan = to_geo(ship(), min_coast=10.5 * HOUR, **LIMITS)
    assert plan.dv <= to_geo(ship(), objective="time", steering="free").dv + 1e-6


def test_a_constraint_that_is_slack_changes_nothing():
    plan = to_geo(ship(), constraints=[lambda trial: 500.0 - trial.propellant], **LIMITS)
    assert plan.dv == pytest.approx(cheapest().dv, rel=1e-6)


def test_a_site_that_never_sees_the_slot_is_named():
    antipode = ft.Site(0.0, radians(-160), name="Kiritimati")
    plan = ft.plan(TRANSFER, SLOT, DATE, ship=COMSAT, constraints=[ft.InView(antipode)])
    assert not plan.ok
    assert "constraints[0]" in plan.reason
    assert "out of view" in plan.reason


@pytest.mark.slow
def test_every_burn_is_in_view():
    sites = [ft.Site(*radians([10, east]), mask=radians(5)) for east in (20, 140, -100)]
    given = {"ship": COMSAT, "max_flight": 60 * DAY}
    plan = ft.plan(TRANSFER, SLOT, DATE, constraints=[ft.InView(sites)], **given)
    assert ft.fly(plan).docked
    passes = ft.contacts(plan, sites)
    for burn in plan.burns:
        assert ((passes.start <= burn.t0) & (burn.t0 + burn.dt <= passes.end)).any()
    assert 0.995 < plan.dv / ft.plan(TRANSFER, SLOT, DATE, **given).dv < 1.05


@pytest.mark.slow
def test_no_eclipse_is_longer_than_its_limit():
    given = {"ship": COMSAT, "max_flight": 60 * DAY}
    free = ft.plan(TRANSFER, SLOT, DATE, **given)
    limit = 0.9 * ft.eclipses(free).duration.max()
    plan = ft.plan(TRANSFER, SLOT, DATE, constraints=[ft.MaxEclipse(limit)], **given)
    assert ft.fly(plan).docked
    assert ft.eclipses(plan).duration.max() <= limit


@pytest.mark.slow
def test_a_constraint_along_the_path_holds():
    given = {"ship": COMSAT, "max_flight": 60 * DAY}
    ceiling = 0.5 * (42_164 + highest(ft.plan(TRANSFER, SLOT, DATE, **given)))
    plan = ft.plan(TRANSFER, SLOT, DATE, constraints=[Ceiling(ceiling)], **given)
    assert ft.fly(plan).docked
    assert highest(plan) <= ceiling


@pytest.mark.slow
def test_a_move_between_slots_takes_the_least_time_of_a_steady_push():
    mover = ft.Ship(1900, 100, 0, 0.02, 1600)
    plan = ft.plan(SLOT, ft.geo_slot(radians(59.2)), DATE, ship=mover, objective="time")
    assert ft.fly(plan).docked
    # Along the track, the longitude accelerates at three times the push over the radius.
    least = np.sqrt(4 * radians(40) * 42_164 / (3 * 1e-8))
    assert plan.arrive - plan.requested == pytest.approx(least, rel=0.1)


@pytest.mark.slow
@pytest.mark.slowest
@pytest.mark.parametrize("ends", [("nrho", "llo"), ("llo", "nrho")])
def test_a_tug_goes_between_the_nrho_and_a_low_lunar_orbit(ends):
    plan = ft.plan(*ends, DATE, ship=ft.Ship(700, 300, 0, 1.0, 2500), max_flight=90 * DAY)
    assert ft.fly(plan).docked
    assert plan.dv < 1.63 + 0.5  # the circular speed there, and a capture
