"""Launches, landings, escapes and stages."""

import dataclasses

import jax
import matplotlib
import numpy as np
import pytest
from numpy import radians
from scipy.integrate import solve_ivp

import ftjax as ft
from ftjax.core.constants import GM_EARTH, MOON_RADIUS
from tests.support.judge import assert_docks
from tests.support.truth import Gravity

DATE, HOUR, DAY = "2026-10-07", 3600.0, 86400.0
CAPE = ft.Site(*radians([28.608422, -80.604133]))
TRANQUILITY = ft.Site(*radians([0.67408, 23.47297]), body="moon")
STRONG = ft.Ship(5000, 45000, 0, 400e3, 450)
STAGE = ft.Ship(2250, 8000, 0, 99e3, 450)


def stored(plan, folder):
    plan.save(folder / "plan.json")
    loaded = ft.load_plan(folder / "plan.json")
    assert loaded.to_json() == plan.to_json()
    assert ft.fly(loaded).docked
    return loaded


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ft.Launch(CAPE, 185, azimuth=[2.0, 1.0]), "azimuth"),
        (lambda: ft.Launch(TRANQUILITY, 185, azimuth=[1.0, 2.0]), "Earth"),
        (lambda: ft.plan("leo", CAPE, DATE), "ftjax.Entry"),
        (lambda: ft.plan("leo", "leo", DATE, via=[ft.Stop("geo", unload=5)]), "cargo"),
        (lambda: ft.Entry(120, -0.1, site=CAPE), "downrange"),
        (lambda: ft.Ship(booster=ft.Ship(booster=STAGE)), "one plain stage"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_ship_too_weak_to_land_is_told_at_once():
    plan = ft.plan("llo", TRANQUILITY, DATE, ship=ft.Ship(5000, 5000, 0, 5000, 320))
    assert "too weak to land" in plan.reason


def test_a_booster_pushes_the_ship_and_is_dropped():
    ship, start = (
        ft.Ship(1500, 1000, 0, 8000, 320, booster=STAGE),
        ft.State(0.0, [1e6, 0, 0], [0, 1, 0]),
    )
    burns = [ft.Burn(0.0, 100, [0, 0, 1]), ft.Burn(200.0, 100, [0, 0, 1])]
    end = ft.propagate(start, 400, burns=burns, ship=ship, model=ft.Model(moon=False)).final
    stack = dataclasses.replace(STAGE, cargo=2500)
    dv = ft.burn_dv(100, 12750, stack) + ft.burn_dv(100, 2500, ship)
    assert float(end.v[2]) == pytest.approx(float(dv))
    assert float(end.mass) == pytest.approx(2500 - 100 * ship.mass_flow)


@pytest.mark.slow
def test_a_descent_costs_pontryagins_optimum_and_ends_at_rest(tmp_path):
    # 1.7774 km/s, by shooting on the conditions of optimality in the plane.
    a, free = MOON_RADIUS + 57.5, ("raan", "argp", "nu")
    orbit = ft.Orbit(a, 42.5 / a, radians(90), epoch=DATE, body="moon", axes="equator", free=free)
    ship = ft.Ship(4500, 10500, 0, 45000, 305)
    plan = stored(ft.plan(orbit, TRANQUILITY, DATE, ship=ship), tmp_path)
    assert 1.768 < plan.dv < 1.003 * 1.7774

    burn = plan.burns[-1]
    lit, gravity = ft.fly(plan).state_at(burn.t0), Gravity(plan.model, burn.t0, burn.dt)

    def rate(s, y):
        push = 1e-3 * ship.thrust / (lit.mass - s * ship.mass_flow) * burn.heading_at(s)
        return np.r_[y[3:], gravity(s, y[:3]) + push]

    run = solve_ivp(
        rate, (0, burn.dt), np.array(lit.y), "DOP853", rtol=1e-12, atol=1e-12, max_step=5
    )
    error = run.y[:, -1] - TRANQUILITY.state(burn.t0 + burn.dt).y
    assert np.linalg.norm(error[:3]) < 0.05
    assert np.linalg.norm(error[3:]) < 1e-4
    assert np.linalg.norm(run.y[:3].T - gravity.moon(run.t), axis=1).min() > MOON_RADIUS - 0.02

    matplotlib.use("agg")
    assert ft.plot.descent(plan).lines[0].get_xydata()[-1] == pytest.approx([0, 0], abs=0.05)
    matplotlib.pyplot.close("all")
    with pytest.raises(ValueError, match="no guidance for a powered descent"):
        ft.disperse(plan)


@pytest.mark.slow
def test_the_floor_holds_until_the_descent_begins():
    plan = ft.plan("llo", TRANQUILITY, DATE, ship=STRONG)
    path = ft.fly(plan).state_at(np.linspace(plan.depart, plan.burns[-1].t0, 200))
    heights = np.linalg.norm(path.r - ft.body_state("moon", path.t).r, axis=1) - MOON_RADIUS
    assert 20 <= heights.min() < 20.1


@pytest.mark.slow
def test_a_descent_has_its_derivatives():
    solve = ft.differentiable(
        ft.plan("llo", TRANQUILITY, DATE, ship=ft.Ship(5000, 9000, 0, 40e3, 320))
    )

    def cost(thrust):
        return solve(ship=ft.Ship(5000, 9000, 0, thrust, 320)).dv

    np.testing.assert_allclose(jax.grad(cost)(40e3), (cost(40.1e3) - cost(39.9e3)) / 200, rtol=1e-3)


@pytest.mark.slow
def test_apollo_11s_launch_window(tmp_path):
    day = "1969-07-16T11:00"
    free = {"epoch": day, "body": "moon", "axes": "equator", "free": ("raan", "nu")}
    ends = (
        ft.Launch(CAPE, 185, azimuth=radians([72, 108])),
        ft.Orbit(MOON_RADIUS + 110, i=radians(178.75), **free),
    )
    limits = {"ship": STRONG, "max_wait": 8 * HOUR, "arrive_by": "1969-07-19T17:28", "max_burns": 2}
    plan = stored(ft.plan(*ends, day, **limits), tmp_path)
    assert_docks(plan)
    flown = ft.to_seconds(["1969-07-16T13:32", "1969-07-16T17:55"])
    np.testing.assert_allclose(plan.launch_window, flown, rtol=0, atol=900)
    assert plan.dv < 4.12
    up, start = np.array(CAPE.state(plan.launch.t).r), plan.origin.state(plan.launch.t + 710)
    assert abs(np.linalg.det([up, start.r, start.v])) < 2e-3 * 6373 * 6563 * 7.8


@pytest.mark.slow
def test_an_escape_in_the_plane_costs_the_textbooks_burn(tmp_path):
    orbit, model = ft.Orbit(6578.137, epoch=DATE, free="nu"), ft.Model(moon=False)
    ship = dataclasses.replace(STRONG, thrust=2e6)
    plan = stored(ft.plan(orbit, ft.Escape([3.0, 0, 0]), DATE, ship=ship, model=model), tmp_path)
    impulse = np.sqrt(9 + 2 * GM_EARTH / orbit.a) - np.sqrt(GM_EARTH / orbit.a)
    assert impulse < plan.dv < 1.001 * impulse
    end = ft.fly(plan).final
    np.testing.assert_allclose(ft.kepler(GM_EARTH, end.r, end.v, 1e11)[1], [3, 0, 0], atol=1e-4)
    assert ft.disperse(plan, samples=32, pointing_sigma=3e-3, corrections=1).docked.all()


@pytest.mark.slow
def test_a_booster_is_spent_to_spare_the_ship(tmp_path):
    ship = ft.Ship(1500, 1500, 0, 8000, 320, booster=STAGE)
    plan = stored(ft.plan("leo", "geo", DATE, ship=ship, max_burns=2), tmp_path)
    assert plan.burns[0].dt * STAGE.mass_flow == pytest.approx(8000, abs=1)
    assert plan.propellant == pytest.approx(ft.propellant_for(plan.burns[1].dv, 3000, ship))
    assert plan.burns[1].dv < 2.0 < ft.plan("leo", "geo", DATE, max_burns=2).burns[1].dv
    exact = ft.disperse(plan, samples=2)
    assert [exact.dv[0], exact.propellant[0]] == pytest.approx([plan.dv, plan.propellant])
    assert ft.disperse(plan, samples=32, thrust_sigma=3e-3, corrections=2).docked.all()


@pytest.mark.slow
def test_cargo_is_left_at_its_stop(tmp_path):
    ship = ft.Ship(cargo=3000, propellant=150000, thrust=3e6)
    plan = ft.plan("leo", "leo", DATE, via=[ft.Stop("geo", unload=3000)], ship=ship, max_burns=4)
    first, second = stored(plan, tmp_path).legs
    assert second.start.mass == pytest.approx(first.start.mass - first.propellant - 3000)
    assert ft.disperse(plan, samples=2).propellant[0] == pytest.approx(plan.propellant)
