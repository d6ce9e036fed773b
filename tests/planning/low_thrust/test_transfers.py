"""Spirals against published optima, each flown again on SciPy."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import EARTH_RADIUS
from tests.support.spirals import (
    DATE,
    DAY,
    GEO,
    GTO,
    HOUR,
    TWO_BODY,
    cheapest,
    fly_on_scipy,
    ship,
    to_geo,
)

J2 = ft.Model(moon=False, j2=True)


def hours_of(plan):
    return (plan.arrive - plan.requested) / HOUR


def edelbaum(first, last, turn):
    speeds = np.sqrt(398600.47 / np.array([first, last]))
    return np.sqrt(speeds @ speeds - 2 * speeds.prod() * np.cos(np.pi / 2 * turn))


@pytest.mark.parametrize(("thrust", "hours"), [(60, 14.800364), (6, 141.22695)])
def test_the_least_time_is_the_known_one(thrust, hours):
    plan = to_geo(ship(thrust, isp=1994.75), objective="time", steering="free")
    fly_on_scipy(plan)
    assert hours_of(plan) == pytest.approx(hours, rel=0.005)


def test_the_least_propellant_finds_its_coasts():
    fly_on_scipy(plan := cheapest())
    assert hours_of(plan) == pytest.approx(127)
    assert 121 < plan.propellant < 123.5
    assert len(plan.burns) > 5


def test_a_weak_ship_spirals_unasked_and_meets_its_target():
    target = ft.Orbit(42165.0, nu=2.0, epoch=DATE)
    plan = ft.plan(GTO, target, DATE, ship=ship(4.0), model=TWO_BODY)
    assert plan.steered
    fly_on_scipy(plan)


def test_a_wide_turn_costs_no_more_than_edelbaums():
    low = ft.Orbit(6800, i=np.radians(51.6), epoch=DATE)
    tug = ft.Ship(500, 500, 0, 20, 2000)
    plan = ft.plan(low, GEO, DATE, ship=tug, model=TWO_BODY, objective="time")
    assert ft.fly(plan).docked
    assert 0.93 < plan.dv / edelbaum(6800, 42165, np.radians(51.6)) < 1


def test_free_elements_are_left_as_they_are_cheapest():
    low = ft.Orbit(9000, i=0.5, raan=1.0, epoch=DATE)
    high = ft.Orbit(12000, epoch=DATE, free=("i", "raan", "nu"))
    plan = ft.plan(low, high, DATE, ship=ship(), model=TWO_BODY, objective="time")
    assert (plan.target.i, plan.target.raan) == pytest.approx((0.5, 1.0), abs=5e-3)
    assert plan.dv == pytest.approx(edelbaum(9000, 12000, 0), rel=0.02)


@pytest.mark.slow
def test_the_earliest_arrival_coasts_to_keep_within_the_tank():
    plan = to_geo(ship(propellant=130), objective="time", steering="free")
    assert plan.enough
    assert 129 < plan.propellant <= 130
    assert 86 < hours_of(plan) < 127


@pytest.mark.parametrize("seed", range(3))
def test_random_orbits_are_joined(seed):
    rng = np.random.default_rng(seed)

    def orbit():
        low, high = np.sort(rng.uniform(9000, 40000, 2))
        angles = rng.uniform(0.2, 0.6), rng.uniform(0, 0.5), *rng.uniform(0, 6, 2)
        return ft.Orbit((low + high) / 2, (high - low) / (high + low), *angles, epoch=DATE)

    options = {"ship": ship(5.0), "model": TWO_BODY, "steering": "free"}
    ends = orbit(), orbit()
    quick, cheap = (ft.plan(*ends, DATE, objective=each, **options) for each in ("time", "dv"))
    assert ft.fly(quick).docked
    assert ft.fly(cheap).docked
    assert quick.arrive <= cheap.arrive
    assert cheap.dv <= quick.dv


@pytest.mark.slow
def test_a_climb_under_j2_keeps_out_of_the_shadow():
    low = ft.Orbit(6778, i=np.radians(53), epoch=DATE)
    high = ft.Orbit(6928, i=np.radians(53), epoch=DATE, free=("raan", "nu"))
    small = ft.Ship(250, 20, 0, 0.25, 1500, needs_sunlight=True)
    plan = ft.plan(low, high, DATE, ship=small, model=J2, objective="time")
    t, r = fly_on_scipy(plan)
    sun = np.asarray(ft.body_state("sun", t).r) - r
    sun /= np.linalg.norm(sun, axis=1, keepdims=True)
    behind = (r * sun).sum(axis=1) < 0
    assert np.linalg.norm(np.cross(r, sun), axis=1)[behind].min() > EARTH_RADIUS
    assert 0.55 < sum(burn.dt for burn in plan.burns) / (plan.arrive - plan.depart) < 0.75


@pytest.mark.slow
def test_j2_turns_the_plane_for_a_ship_that_has_the_time():
    low = ft.Orbit(6778, i=np.radians(53), epoch=DATE)
    high = ft.Orbit(7078, i=np.radians(53), raan=np.radians(-4), epoch=DATE, free=("nu",))
    small = ft.Ship(250, 30, 0, 0.3, 1500)
    plan = ft.plan(low, high, DATE, ship=small, model=J2, max_flight=10 * DAY)
    assert ft.fly(plan).docked
    assert plan.dv < 1.15 * edelbaum(6778, 7078, 0)  # a turn by thrust would take four times that


@pytest.mark.slow
def test_a_strong_ship_may_ask_for_free_steering():
    plan = ft.plan("leo", "geo", DATE, steering="free")
    assert ft.fly(plan).docked
    assert plan.dv < 4.9


@pytest.mark.slow
def test_a_floor_holds():
    ends = [ft.Orbit(24400, 0.72, 0.5, 0, argp, epoch=DATE, free=("nu",)) for argp in (0, 1.0)]
    options = {"ship": ship(5.0), "model": TWO_BODY, "floors": ft.Floors(400, 10)}
    path = ft.fly(ft.plan(*ends, DATE, objective="time", **options)).path()
    assert np.linalg.norm(path.r, axis=1).min() > EARTH_RADIUS + 400


@pytest.mark.slow
def test_a_tug_reaches_the_nrho():
    tug = ft.Ship(700, 300, 0, 0.5, 2500)
    plan = ft.plan("geo", "nrho", DATE, ship=tug, model=ft.Model.real(), max_flight=150 * DAY)
    assert ft.fly(plan).docked
    assert plan.dv < 2.06  # Edelbaum's, to the Moon's distance in one plane
    assert ft.sensitivities(plan).cargo == pytest.approx(plan.propellant / 1000, rel=0.5)


@pytest.mark.slow
def test_a_tug_reaches_a_low_lunar_orbit_by_way_of_a_high_one(tmp_path):
    tug = ft.Ship(700, 300, 0, 1.0, 2500)
    plan = ft.plan("geo", "llo", DATE, ship=tug, model=ft.Model.real(), max_flight=140 * DAY)
    assert ft.fly(plan).docked
    assert (len(plan.legs), plan.target) == (2, "llo")
    assert plan.dv < 2.06 + 1.63  # Edelbaum's to the Moon's distance, and down from rest there
    plan.save(tmp_path / "plan.json")
    assert ft.load_plan(tmp_path / "plan.json").to_json() == plan.to_json()
