"""Free elements, slots, entries, hold points, tracks and stops."""

import dataclasses

import erfa
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ftjax as ft
from ftjax.core.constants import EARTH_RADIUS, GM_EARTH, MOON_RADIUS
from ftjax.forces.world import World
from ftjax.places.given import endpoint_of
from tests.support import jobs as cases
from tests.support.jobs import DATE, DAY, STRONG, T0, circle, hohmann
from tests.support.judge import assert_docks


def test_a_free_node_and_phase_cost_no_more_than_hohmann():
    plan = cases.raised()
    assert_docks(plan)
    assert plan.dv == pytest.approx(hohmann(300, 2000, 3), rel=2e-3)
    assert (plan.origin.a, plan.origin.i) == (EARTH_RADIUS + 300, np.radians(28))
    assert plan.origin.raan == pytest.approx(2.0, abs=0.01)
    assert plan.origin.free == ()
    assert plan.legs[0].asked[0].free == ("raan", "nu")
    assert "raan" in str(plan)


@pytest.mark.slow
@settings(max_examples=4)
@given(st.floats(0, 6.2), st.floats(0, 6.2), st.floats(5, 170))
def test_the_hint_for_a_free_element_changes_nothing(raan, nu, degrees):
    target = circle(2000, degrees, raan=raan, nu=nu, free=("i", "raan", "nu"))
    plan = ft.plan(circle(300, 40, raan=1.0), target, DATE, ship=STRONG)
    assert_docks(plan)
    assert plan.dv == pytest.approx(hohmann(300, 2000), rel=1e-3)


def test_a_free_size_makes_a_turn_no_dearer_than_in_place():
    plan = ft.plan(circle(500, 30), circle(900, 40, free=("a", "nu")), DATE, ship=STRONG)
    assert_docks(plan)
    assert plan.dv < 2 * np.sqrt(GM_EARTH / (EARTH_RADIUS + 500)) * np.sin(np.radians(5)) + 1e-3


def test_an_origin_that_already_suits_needs_no_burn():
    plan = ft.plan(circle(500, 30, raan=1.0), circle(500, 30, free=("raan", "nu")), DATE)
    assert (plan.ok, plan.dv) == (True, 0.0)


@pytest.mark.slow
def test_a_polar_lunar_orbit_is_polar_to_the_moons_equator():
    free = {"epoch": DATE, "free": ("raan", "nu")}
    target = ft.Orbit(MOON_RADIUS + 100, i=np.pi / 2, body="moon", axes="equator", **free)
    plan = ft.plan(circle(200, 28.5, free=("raan", "nu")), target, DATE, ship=STRONG)
    assert_docks(plan)
    assert plan.dv < 3.135 + 0.82
    r, v = np.subtract(
        *(each.y for each in (plan.target.state(T0), ft.body_state("moon", T0)))
    ).reshape(2, 3)
    # By Cassini's laws the Moon's pole is 1.54° from the ecliptic's.
    ecliptic_pole = [0, -np.sin(np.radians(23.439)), np.cos(np.radians(23.439))]
    assert abs(np.cross(r, v) @ ecliptic_pole) < np.sin(np.radians(1.6)) * np.linalg.norm(
        np.cross(r, v)
    )


@pytest.mark.parametrize("date", ["2001-05-01", "2027-03-09T07:00", "2049-12-01"])
@pytest.mark.filterwarnings("ignore::erfa.ErfaWarning")
def test_a_slot_is_over_its_longitude_on_any_date(date):
    t, day = ft.to_seconds(date), np.datetime64(date, "s") - np.datetime64("2000-01-01T12")
    to_earth = erfa.c2t06a(2451545.0, t / DAY, 2451545.0, day / np.timedelta64(1, "D"), 0, 0)
    x, y, z = to_earth @ ft.geo_slot(np.radians(-101)).state(date).r
    assert np.degrees(np.arctan2(y, x)) == pytest.approx(-101, abs=1e-3)
    assert (np.hypot(x, y), z) == pytest.approx((42164.17, 0), abs=0.1)


def test_the_moons_state_is_the_ephemeris_and_the_suns_is_an_au_off():
    moon = erfa.moon98(2451545.0, T0 / DAY)["p"] * 149597870.7  # good to 32 km
    np.testing.assert_allclose(ft.body_state("Moon", T0).r, moon, atol=32)
    earth = erfa.epv00(2451545.0, T0 / DAY)[0]["p"] * 149597870.7
    np.testing.assert_allclose(ft.body_state("sun", DATE, ft.Model.real()).r, -earth, atol=50)
    with pytest.raises(ValueError, match="body 'mars'"):
        ft.body_state("mars", DATE)


def test_an_entry_is_met_with_one_burn_at_the_textbook_cost():
    ends = circle(400, 51.6), ft.Entry(120, np.radians(-1.5))
    plan = ft.plan(*ends, DATE, ship=STRONG, model=ft.Model())
    high, low = EARTH_RADIUS + 400, EARTH_RADIUS + 120
    assert_docks(plan)
    ratio = high / (low * np.cos(np.radians(1.5)))
    apogee = np.sqrt(2 * GM_EARTH * (1 / low - 1 / high) / (ratio**2 - 1))
    assert len(plan.burns) == 1
    assert plan.dv == pytest.approx(np.sqrt(GM_EARTH / high) - apogee, abs=2e-4)
    assert ft.fly(plan).docked


@pytest.mark.slow
def test_a_return_from_the_moon_ends_in_its_corridor():
    plan = ft.plan("llo", ft.Entry(121.92, np.radians(-6)), DATE, ship=STRONG)
    assert_docks(plan)
    assert plan.dv < 0.9


def ranges(plan):
    times = np.linspace(plan.depart, plan.arrive, 600)
    return np.linalg.norm(ft.fly(plan).state_at(times).r - plan.target.place.state(times).r, axis=1)


@pytest.mark.slow
def test_a_hop_between_hold_points_keeps_out_only_if_asked():
    free, kept = cases.held(), cases.held(1.9)
    for plan in (free, kept):
        assert_docks(plan, within=0.01)
    assert ranges(free).min() < 1.8
    assert ranges(kept).min() >= 1.9
    assert ranges(kept)[-1] == pytest.approx(2, abs=1e-3)
    assert free.dv < kept.dv < 2 * free.dv


@pytest.mark.slow
@pytest.mark.parametrize("behind", [0.5, 0.5 + 1e-9, 0.6])
def test_keeping_out_on_the_way_up_to_a_hold_point_costs_next_to_nothing(behind):
    start, hold = circle(250, 51.6, nu=-behind), ft.Offset(circle(420, 51.6), [0, -2, 0])
    job = {"ship": ft.Ship(10000, 1500, 0, 1600, 300), "max_wait": 6 * 3600}
    free, kept = (ft.plan(start, hold, DATE, keep_out=km, **job) for km in (0, 1.5))
    assert_docks(kept, within=0.01)
    assert ranges(kept).min() >= 1.5
    assert kept.dv < 1.005 * free.dv


@pytest.mark.slow
def test_a_track_coasts_from_its_last_state_and_can_be_docked_with():
    start, times = circle(700).state(DATE), T0 + np.arange(0, 3 * DAY, 3 * 3600)
    rows = [ft.propagate(start, t - T0).final for t in times]
    track = ft.Track(times, [row.r for row in rows], [row.v for row in rows], "tanker")
    np.testing.assert_allclose(track.state(T0 + 5e4).r, ft.propagate(start, 5e4).final.r, atol=1e-3)
    plan = ft.plan(circle(400), track, DATE, ship=STRONG)
    assert_docks(plan)
    assert plan.dv < 1.01 * hohmann(400, 700)
    with pytest.raises(ValueError, match="outside the track"):
        track.state(T0 - 1)


@pytest.mark.slow
def test_a_stop_is_stayed_at():
    plan = cases.stayed()
    assert_docks(plan)
    assert plan.legs[1].start.t - plan.legs[0].end >= DAY
    assert plan.dv == pytest.approx(hohmann(400, 1500) + hohmann(1500, 3000), rel=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["raised", "deorbited", "held", "stayed"])
def test_each_kind_of_plan_is_saved_whole_flies_and_is_planned_again(name, tmp_path):
    (plan := getattr(cases, name)()).save(tmp_path / "plan.json")
    loaded = ft.load_plan(tmp_path / "plan.json")
    assert loaded.to_json() == plan.to_json()
    flight = ft.fly(loaded)
    assert flight.docked
    first = plan.burns[0]
    again = flight.at(first.t0 + 0.5 * first.dt).replan()
    assert_docks(again)
    assert again.dv < plan.dv
    assert [leg.stay for leg in again.legs] == [leg.stay for leg in plan.legs]


def test_windows_and_sweeps_choose_free_elements_for_each_row():
    origin, target = cases.raised().legs[0].open_ends
    windows = ft.search_windows(origin, target, T0, T0 + 3 * DAY, ship=STRONG)
    assert len({(t - T0) // DAY for t in windows.depart}) >= 3
    ships = dataclasses.replace(STRONG, cargo=np.array([0.0, 2000.0]))
    for table in (windows, ft.sweep_ships(origin, target, DATE, ships)):
        np.testing.assert_allclose(table.dv, hohmann(300, 2000, 3), rtol=3e-3)
        assert_docks(table.best())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: circle(400, free="node"), "free element 'node'"),
        (lambda: ft.Entry(120, 0.1), "an entry descends"),
        (lambda: ft.geo_slot(-101), "Give radians"),
        (lambda: ft.Offset(circle(400, free="nu"), [0, 1, 0]), "no free element"),
        (lambda: ft.Stop("geo", -1), "stay"),
        (lambda: ft.Orbit(6778e3, epoch=DATE), "km, not metres"),
        (lambda: ft.Orbit(7000, raan=210, epoch=DATE), "raan is 210 rad.*radians"),
        (lambda: ft.Orbit(7000, nu=-90, epoch=DATE), "nu is -90 rad"),
        (lambda: ft.Elements(7000, 0, 0, 1, 270, 0), "raan is 270 rad"),
        (lambda: ft.plan(ft.State(T0, [7e6, 0, 0], [0, 7546, 0]), "geo", DATE), "metres"),
        (lambda: ft.plan("leo", ft.Entry(121_920, -0.1), DATE), "km, not metres"),
        (lambda: ft.plan(ft.Entry(120, -0.1), "geo", DATE), "origin is an Entry"),
        (lambda: ft.plan("leo", "geo", DATE, keep_out=1), "Give an Offset"),
        (lambda: ft.plan("leo", ft.Offset("geo", [0, 1, 0]), DATE, keep_out=2), "that far"),
    ],
)
def test_what_cannot_be_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("own", "other"), [((), "nu"), ("nu", ()), ("nu", "nu")])
@pytest.mark.parametrize("seed", range(4))
def test_a_free_phase_leaves_no_lap_to_fly(own, other, seed):
    rng = np.random.default_rng(seed)
    low, high, tilt, nu = rng.uniform([300, 1200, 0, 0], [900, 6000, 90, 6])
    ends = circle(low, tilt, nu=nu, free=own), circle(high, tilt, free=other)
    plan = ft.plan(*ends, DATE, ship=STRONG)
    half_turn = np.pi * np.sqrt((EARTH_RADIUS + 0.5 * (low + high)) ** 3 / GM_EARTH)
    assert plan.arrive - plan.depart == pytest.approx(half_turn, rel=0.05)
    assert plan.dv == pytest.approx(hohmann(low, high), rel=2e-3)


def test_a_craft_is_found_weeks_from_its_state_either_way():
    start, model = circle(500, 51.6).state(DATE), ft.Model.real()
    times = T0 + DAY * np.array([-9.3, 0.01, 20.7])
    r, _ = endpoint_of(start, model, World.of(model), T0).states(times)
    for t, own in zip(times, r, strict=True):
        flown = ft.propagate(start, t - T0, solver="dopri8", rtol=1e-13).final
        assert np.linalg.norm(own - flown.r) < 5.0
