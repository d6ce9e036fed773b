"""Routes past the Moon, flown again on SciPy and held to published costs."""

import functools
import json

import jax
import numpy as np
import pytest
from matplotlib.figure import Figure

import ftjax as ft
from ftjax.core.constants import DAY, EARTH_RADIUS, GM_EARTH, MOON_RADIUS
from tests.support.judge import assert_docks

pytestmark = pytest.mark.slow

DATE = "2029-05-17"
ENTRY, STRONG = ft.Entry(121.92, np.radians(-6)), ft.Ship(thrust=2e6)


def parking(degrees=28.5):
    return ft.Orbit(EARTH_RADIUS + 200, i=np.radians(degrees), epoch=DATE, free=("raan", "nu"))


@functools.cache
def free_return(altitude=(100, 1000)):
    limits = {"max_wait": 5 * DAY, "max_flight": 8 * DAY, "max_burns": 1}
    return ft.plan(parking(), ENTRY, DATE, ship=STRONG, via=[ft.Flyby("moon", altitude)], **limits)


@functools.cache
def to_gateway():
    return ft.plan(parking(), "nrho", DATE, ship=STRONG, max_wait=8 * DAY, max_flight=8 * DAY)


def test_a_free_return_takes_one_burn_and_says_how_near_it_passes():
    plan = free_return()
    assert_docks(plan)
    assert (len(plan.burns), plan.legs[0].route) == (1, "free return")
    assert plan.dv < 3.19  # Apollo's injections
    (perilune,) = plan.approaches
    times = perilune.t + np.linspace(-60, 60, 13)
    apart = ft.fly(plan).state_at(times).r - ft.body_state("moon", times).r
    heights = np.linalg.norm(apart, axis=1) - MOON_RADIUS
    assert (heights.argmin(), heights.min()) == (6, pytest.approx(perilune.altitude, abs=1e-3))
    assert 100 <= perilune.altitude <= 1000
    assert "free return" in str(plan)
    assert f"{perilune.altitude:,.0f} km above the Moon" in str(plan)


def test_one_altitude_is_met():
    (perilune,) = free_return(4000).approaches
    assert perilune.altitude == pytest.approx(4000, abs=0.2)


def test_the_moon_turns_a_steep_orbit_to_the_equator_unasked():
    plan = ft.plan(parking(51.6), "geo", DATE, ship=STRONG, max_wait=15 * DAY, max_flight=20 * DAY)
    assert_docks(plan)
    direct = ft.hohmann(GM_EARTH, EARTH_RADIUS + 200, 42164.17, np.radians(51.6)).total
    assert plan.dv < 4.30 < direct - 0.5
    assert plan.legs[0].route.endswith("flyby")


def test_a_powered_flyby_reaches_the_nrho_for_its_published_cost():
    plan = to_gateway()
    assert_docks(plan)
    assert plan.legs[0].route == "powered flyby"
    assert plan.dv - plan.burns[0].dv < 0.45  # 0.4285 by Whitley and Martinez
    assert plan.primer_peak < 1.5


@pytest.mark.parametrize("route", [free_return, to_gateway])
def test_a_flyby_is_saved_and_has_derivatives(route, tmp_path):
    route().save(tmp_path / "plan.json")
    plan = ft.load_plan(tmp_path / "plan.json")
    assert (plan.to_json(), str(plan)) == (route().to_json(), str(route()))
    solve = ft.differentiable(plan)

    def dv(thrust):
        return solve(ft.Ship(thrust=1e6 * thrust)).dv

    assert dv(2.0) == pytest.approx(plan.dv, abs=2e-5)
    assert jax.grad(dv)(2.0) == pytest.approx(float(dv(2.05) - dv(1.95)) / 0.1, rel=0.02)


def test_the_shooting_problem_of_a_flyby_closes_again():
    block = ft.shooting(to_gateway())
    assert np.abs(block(block.x0).mismatch).max() < 0.01
    x = block.x0 + 1e-4
    for _ in range(4):
        slopes = jax.jacfwd(lambda x: block(x).residual)(x).reshape(12, -1)
        x = x - np.linalg.lstsq(slopes, block(x).residual)[0].reshape(x.shape)
    assert np.abs(block(x).mismatch).max() < 0.01


def test_windows_find_the_flyby_that_the_plan_does():
    stop, limits = ft.to_seconds(DATE) + 8 * DAY, {"max_flight": 8 * DAY, "margin": 0.02}
    best = ft.search_windows(parking(), "nrho", DATE, stop, ship=STRONG, **limits).best()
    assert_docks(best)
    assert best.dv == pytest.approx(to_gateway().dv, abs=0.015)


def test_a_replan_keeps_a_flyby_until_it_is_made(monkeypatch):
    plan = free_return()
    monkeypatch.setattr("ftjax.mission.planner.plan", lambda _, **given: given["via"])
    flight, (perilune,) = ft.fly(plan), plan.approaches
    assert flight.replan(perilune.t - DAY) == [ft.Flyby("moon", (100, 1000))]
    assert flight.replan(perilune.t + DAY) == []


def test_the_nrho_is_drawn_round_the_moon():
    ax = ft.plot.trajectory(to_gateway(), Figure().add_subplot(), frame="rotating", plane="xz")
    ring = [line for line in ax.lines if line.get_linestyle() == "--"][2].get_xydata()
    assert 65_000 < -ring[:, 1].min() < 75_000
    assert 0 < ring[:, 1].max() < 4000


def test_too_little_time_for_a_flyby_is_said():
    plan = ft.plan("leo", "polar", DATE, via=[ft.Flyby()], max_wait=DAY, max_flight=DAY)
    assert not plan.ok
    assert "flyby of the Moon" in plan.reason
    assert "max_flight" in plan.reason


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        ("geo", {"via": [ft.Flyby(), ft.Flyby()]}, "two flybys"),
        ("geo", {"via": [ft.Flyby()], "model": ft.Model(moon=False)}, "moon=True"),
        ("geo", {"via": [ft.Flyby("moon", 5)]}, "under the floor"),
        ("llo", {"via": [ft.Flyby()]}, "close lunar orbit"),
        ("geo", {"via": [ft.Flyby()], "steering": "free"}, "Flyby"),
    ],
)
def test_a_flyby_that_cannot_be_is_refused(target, options, words):
    with pytest.raises(ValueError, match=words):
        ft.plan("leo", target, DATE, **options)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"route": "warp"}, "route"),
        ({"flyby": {"t": 0}}, r"flyby\.t"),
        ({"flyby": {"t": 0, "altitude": [1, "high"]}}, r"altitude\[1\]"),
    ],
)
def test_a_damaged_route_is_refused(change, words, tmp_path):
    document = json.loads(free_return().to_json())
    document["legs"][0] |= change
    (tmp_path / "plan.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=words):
        ft.load_plan(tmp_path / "plan.json")


def test_two_burns_that_meet_at_a_flyby_become_its_one_burn():
    plan = ft.plan("leo", "l1", "2026-10-07", ship=ft.Ship(cargo=5000), model=ft.Model())
    (leg,) = plan.legs
    assert leg.route == "powered flyby"
    near = [burn.t0 for burn in leg.burns if abs(burn.t0 - leg.flyby_time) < 0.5 * DAY]
    assert near == [leg.flyby_time]
    assert plan.dv < 3.91  # the direct route costs 3.99
    assert [approach.body for approach in plan.approaches] == ["moon"]  # though TLI is split


def test_a_flyby_is_still_tried_when_the_direct_route_has_its_burns_split():
    plan = ft.plan("l1", "leo", "2026-10-07", ship=ft.Ship(cargo=5000), model=ft.Model())
    assert plan.legs[0].route.endswith("flyby")
    assert plan.dv < 3.85  # the direct route costs 3.95
