import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ftjax as ft
from tests.flight.support import (
    FREE_SPACE,
    GM_MOON,
    T0,
    TWO_BODY,
    about_moon,
    apart,
    end_of,
    fly,
    moon,
    on_orbit,
    pole,
)

MASS, EXHAUST = 52000.0, 450 * 9.80665e-3  # the default ship
FLOW = 220.0 / EXHAUST
AT_REST = ft.State(T0, [50000.0, 0.0, 0.0], [0.0, 0.0, 0.0])
LOW = on_orbit(6798.137)
Z = [0.0, 0.0, 1.0]


def rocket_dv(seconds, mass=MASS):
    return -EXHAUST * np.log1p(-FLOW * seconds / mass)


@pytest.mark.parametrize("seconds", [1e-9, 1e-3, 60.0, 800.0])
def test_a_burn_in_free_space_follows_the_rocket_equation(seconds):
    end = end_of(AT_REST, 5000.0, [ft.Burn(T0 + 1234.5, seconds, [0, 3, 4])], model=FREE_SPACE)
    np.testing.assert_allclose(end.v, rocket_dv(seconds) * np.array([0, 0.6, 0.8]), rtol=1e-11)
    assert end.mass == pytest.approx(MASS - FLOW * seconds, rel=1e-15)


def test_the_distance_flown_under_thrust_is_the_rocket_equations_integral():
    end = end_of(AT_REST, 600.0, [ft.Burn(T0, 600.0, Z)], model=FREE_SPACE)
    distance = EXHAUST * 600 - (MASS / FLOW - 600) * rocket_dv(600.0)
    assert end.r[2] == pytest.approx(distance, rel=1e-11)


def test_a_minutes_burn_in_low_orbit_is_near_the_rocket_equation():
    end = end_of(LOW, 60.0, [ft.Burn(T0, 60.0, [1, 0, 0], "orbit")])
    assert apart(end.v, end_of(LOW, 60.0).v) == pytest.approx(rocket_dv(60.0), rel=5e-3)


def test_a_microsecond_burn_in_a_long_coast_acts_as_an_impulse():
    ship, seconds = ft.Ship(thrust=1e11), 1e-6
    before = end_of(LOW, 40000.0)
    kick = -EXHAUST * np.log1p(-1e8 * seconds / EXHAUST / MASS) * np.array(Z)
    impulsive = end_of(ft.State(before.t, before.r, before.v + kick), 40000.0)
    end = end_of(LOW, 80000.0, [ft.Burn(before.t, seconds, Z)], ship=ship)
    assert apart(end.r, impulsive.r) < 1e-4 < 1 < apart(end.r, end_of(LOW, 80000.0).r)


@pytest.mark.parametrize("degrees", [5.0, 28.5, 46.4])
def test_an_impulse_of_2v_sin_half_the_angle_turns_the_plane(degrees):
    half, speed = np.radians(degrees) / 2, np.linalg.norm(LOW.v)
    seconds = -1e-4 * np.expm1(-2 * speed * np.sin(half) / EXHAUST)
    ship = ft.Ship(thrust=1e3 * EXHAUST * MASS / 1e-4)  # it would burn its whole mass in 0.1 ms
    direction = np.cos(half) * pole(LOW) - np.sin(half) * LOW.v / speed
    end = end_of(LOW, 3000.0, [ft.Burn(T0, seconds, direction)], ship=ship, model=TWO_BODY)
    assert np.degrees(np.arccos(pole(end) @ pole(LOW))) == pytest.approx(degrees, abs=1e-7)
    assert np.linalg.norm(end.v) == pytest.approx(speed, rel=1e-6)


@pytest.mark.parametrize("body", ["earth", "moon"])
@pytest.mark.parametrize("axis", range(3), ids=["prograde", "radial", "normal"])
def test_the_orbit_frames_axes(axis, body):
    local = on_orbit(7000.0, 0.4, nu=1.0, **({"gm": GM_MOON} if body == "moon" else {}))
    start = about_moon(local) if body == "moon" else local
    prograde = local.v / np.linalg.norm(local.v)
    axes = prograde, np.cross(prograde, pole(local)), pole(local)
    end = end_of(start, 1e-3, [ft.Burn(T0, 1e-3, np.eye(3)[axis], "orbit", body)])
    change = (end.v - end_of(start, 1e-3).v) / rocket_dv(1e-3)
    assert apart(change, axes[axis]) < 1e-5


def test_orbit_steering_turns_with_the_ship():
    # Thrust that stays square to the velocity does no work.
    start = ft.State(T0, AT_REST.r, [0.0, 1.0, 0.0])
    end = end_of(start, 200.0, [ft.Burn(T0, 200.0, Z, "orbit")], model=FREE_SPACE)
    assert np.linalg.norm(end.v) == pytest.approx(1.0, rel=1e-10)
    assert np.arctan2(end.v[2], end.v[1]) == pytest.approx(rocket_dv(200.0), rel=1e-4)


def test_lunar_steering_follows_the_velocity_about_the_moon():
    start = about_moon(on_orbit(1837.4, gm=GM_MOON))
    end = end_of(start, 5.0, [ft.Burn(T0, 5.0, [1, 0, 0], "orbit", "moon")])
    gained = apart(end.v, moon(end.t).v) - apart(start.v, moon(T0).v)
    assert gained == pytest.approx(rocket_dv(5.0), rel=1e-4)


def test_a_burn_stops_at_an_empty_tank():
    burns = [ft.Burn(T0, 2000.0, Z), ft.Burn(T0 + 2500, 100.0, [1, 0, 0])]
    end = end_of(AT_REST, 3000.0, burns, ship=ft.Ship(cargo=3000), model=FREE_SPACE)
    assert (end.t, end.mass) == (T0 + 3000, pytest.approx(15000, rel=1e-14))
    np.testing.assert_allclose(end.v, [0, 0, EXHAUST * np.log(55 / 15)], rtol=1e-11, atol=1e-14)


def test_a_states_mass_sets_the_propellant_left():
    start = ft.State(T0, AT_REST.r, AT_REST.v, 13000.0)
    end = end_of(start, 100.0, [ft.Burn(T0, 100.0, Z)], model=FREE_SPACE)
    assert end.v[2] == pytest.approx(EXHAUST * np.log(13 / 12), rel=1e-11)


@pytest.mark.parametrize(("begins", "flown"), [(-30, 20), (70, 30), (-80, 0), (150, 0)])
def test_only_the_part_of_a_burn_inside_the_flight_is_flown(begins, flown):
    end = end_of(AT_REST, 100.0, [ft.Burn(T0 + begins, 50.0, Z)], model=FREE_SPACE)
    assert end.v[2] == pytest.approx(rocket_dv(flown), rel=1e-11)


def test_burns_may_touch_and_come_in_any_order_but_not_overlap():
    first, second = ft.Burn(T0 + 10, 30.0, Z), ft.Burn(T0 + 40, 20.0, Z)
    whole = end_of(LOW, 500.0, [ft.Burn(T0 + 10, 50.0, Z)])
    assert apart(end_of(LOW, 500.0, [second, first]).r, whole.r) < 1e-7
    flight = fly(LOW, 500.0, [first, ft.Burn(T0 + 39, 20.0, Z)])
    assert flight.status == ft.Status.BURNS_OVERLAP


@given(
    begins=st.integers(0, 3000),
    seconds=st.floats(0, 100),
    tilt=st.floats(-3, 3),
    frame=st.sampled_from(["inertial", "orbit"]),
    pause=st.integers(0, 4000),
)
def test_a_flight_can_be_split_anywhere_and_flown_back(begins, seconds, tilt, frame, pause):
    start = on_orbit(12000.0)
    burns = [ft.Burn(T0 + begins, seconds, [np.cos(tilt), np.sin(tilt), 0.3], frame)]
    end = end_of(start, 4000.0, burns)
    in_two = end_of(end_of(start, pause, burns), 4000.0 - pause, burns)
    back = end_of(end, -4000.0, burns)
    assert apart(in_two.r, end.r) < 1e-6
    assert apart(back.r, start.r) < 1e-6
    assert (in_two.mass, back.mass) == pytest.approx((end.mass, MASS), rel=1e-14)
