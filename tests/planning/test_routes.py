"""Every kind of route docks on another integrator, for about what theory or others find."""

import jax
import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY, GM_EARTH
from tests.flight.support import SIMPLE
from tests.support.judge import assert_docks
from tests.support.routes import planned

DATE = "2026-10-07"
T0 = ft.to_seconds(DATE)
SHIP = ft.Ship(cargo=5000)
WEAK = ft.Ship(cargo=5000, thrust=60e3)


def orbit(a, e=0.0, *degrees, body="earth"):
    return ft.Orbit(a, e, *np.radians(degrees), epoch=DATE, body=body)


def test_leo_to_geo_matches_a_hand_guided_pykep_solve():
    plan = planned("leo", "geo", model=SIMPLE)
    assert_docks(plan, within=0.05)
    assert plan.dv == pytest.approx(4.8133, abs=1e-4)
    assert len(plan.burns) == 2
    assert plan.enough


# Free Trader's published costs, and its wait plus its flight in days.
@pytest.mark.parametrize(
    ("origin", "target", "dv", "days"),
    [
        ("leo", "polar", 6.040, 0.84),
        ("polar", "geo", 5.978, 0.32),
        ("geo", "leo", 4.790, 0.53),
        pytest.param("leo", "l1", 4.036, 18.5, marks=pytest.mark.slow),
        ("polar", "llo", 4.255, 5.6),
        pytest.param("l1", "geo", 1.966, 7.7, marks=pytest.mark.slow),
        pytest.param("l1", "llo", 0.851, 4.0, marks=pytest.mark.slow),
        pytest.param("llo", "l1", 0.939, 2.0, marks=pytest.mark.slow),
        pytest.param("llo", "leo", 4.942, 9.9, marks=pytest.mark.slow),
    ],
)
def test_no_dearer_and_no_later_than_free_trader(origin, target, dv, days):
    deadline = T0 + (days + 0.1) * DAY
    plan = ft.plan(origin, target, DATE, ship=SHIP, model=SIMPLE, arrive_by=deadline)
    assert_docks(plan)
    assert plan.dv < dv + 0.002
    assert plan.arrive <= deadline


@pytest.mark.parametrize("steering", ["inertial", "orbit"])
def test_a_raised_apogee_brings_polar_to_geo_within_the_tank(steering):
    plan = planned("polar", "geo", model=SIMPLE, max_flight=2 * DAY, steering=steering)
    assert_docks(plan)
    assert plan.dv < 5.061
    assert plan.enough
    assert plan.burns[0].frame == plan.burns[-1].frame == steering
    assert plan.arrive - plan.depart <= 2 * DAY


@pytest.mark.slow
def test_orbit_steering_about_the_moon_docks_for_less():
    steered = planned("leo", "llo", steering="orbit")
    assert_docks(steered)
    assert (steered.burns[-1].frame, steered.burns[-1].body) == ("orbit", "moon")
    assert steered.dv < planned("leo", "llo").dv < 4.178


@pytest.mark.parametrize("ends", [("geo", "l1"), ("l1", "geo")])
def test_a_slow_drift_at_l1_beats_every_direct_flight(ends):
    plan = planned(*ends, model=SIMPLE)
    assert_docks(plan)
    assert plan.dv < planned(*ends, model=SIMPLE, max_flight=5 * DAY).dv - 0.04


def test_coplanar_circles_cost_a_hohmann_transfer():
    plan = ft.plan(orbit(7000), orbit(14000, 0, 0, 0, 0, 57), DATE, ship=ft.Ship(thrust=5e6))
    assert_docks(plan)
    assert plan.dv == pytest.approx(float(ft.hohmann(GM_EARTH, 7000, 14000).total), abs=2e-3)


@pytest.mark.parametrize("ahead", [20, -20])
def test_phasing_costs_what_the_drift_rate_gives(ahead):
    plan = ft.plan(orbit(7000, 0, 51), orbit(7000, 0, 51, 0, 0, ahead), DATE, model=SIMPLE)
    assert_docks(plan)
    # Each of two burns of Δv changes the drift along the orbit by 3Δv.
    drift = 7000 * np.radians(abs(ahead)) / (plan.arrive - plan.depart)
    assert plan.dv == pytest.approx(2 * drift / 3, rel=0.05)
    assert plan.arrive - plan.depart > 0.4 * DAY


@pytest.mark.parametrize(
    ("origin", "target", "most"),
    [
        (orbit(24396, 0.728, 28.5), "geo", 1.84),  # the textbook apogee burn is 1.836 km/s
        ("leo", orbit(26600, 0.74, 63.4, 210, 270), 3.5),
        (orbit(7000), orbit(9000, 0, 180), 8.0),
        (orbit(1837, 0, 90, 57, body="moon"), "leo", 4.3),
    ],
    ids=["gto", "molniya", "retrograde", "lunar polar"],
)
def test_a_users_own_orbits(origin, target, most):
    plan = ft.plan(origin, target, DATE, ship=SHIP, model=SIMPLE)
    assert_docks(plan)
    assert plan.dv < most


def test_lunar_to_lunar():
    target = orbit(2500, 0.1, 60, 40, body="moon")
    plan = ft.plan("llo", target, DATE, max_wait=0.3 * DAY, max_flight=0.4 * DAY)
    assert_docks(plan)
    assert plan.dv < 2 * 1.63 * np.sin(np.radians(44 / 2))  # a turn in low orbit alone


@pytest.mark.slow
@pytest.mark.parametrize("name", ["leo", "geo", "l1"])
def test_a_few_km_off_a_station_takes_metres_a_second(name):
    there = ft.station(name).state(T0)
    craft = ft.State(T0, there.r + np.array([3.0, -2.0, 1.0]), there.v, mass=20000.0)
    plan = ft.plan(craft, name, DATE, ship=SHIP)
    assert_docks(plan)
    assert plan.dv < 0.01
    assert plan.ship.propellant == 3000


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("v", [[1.0, 0, 0], [0, 5.5, 1]], ids=["straight up", "escaping"])
def test_a_craft_on_no_orbit_is_recovered(v):
    assert_docks(ft.plan(ft.State(T0, [30000.0, 0, 0], v), "geo", DATE))


@pytest.mark.slow
def test_a_coasting_craft_as_the_target():
    craft = orbit(9000, 0.1, 40, 200).state(T0 - 3600)
    assert_docks(ft.plan("leo", craft, DATE))


@pytest.mark.parametrize(
    ("target", "most"), [("geo", 4.85), pytest.param("llo", 4.2, marks=pytest.mark.slow)]
)
def test_a_weak_ship_burns_over_several_passes(target, most):
    plan = ft.plan("leo", target, DATE, ship=WEAK)
    assert_docks(plan)
    assert len(plan.burns) > 3
    assert plan.dv < most


def test_a_weak_ship_held_to_two_burns_pays_the_gravity_loss():
    plan = ft.plan("leo", "geo", DATE, ship=WEAK, max_burns=2)
    assert_docks(plan)
    assert len(plan.burns) == 2
    assert 5.0 < plan.dv < 5.4


@pytest.mark.slow
def test_via_holds_a_dock_between_the_legs():
    plan = planned("leo", "llo", via=("l1",), arrive_by=T0 + 9 * DAY)
    assert_docks(plan)
    assert [(leg.origin, leg.target) for leg in plan.legs] == [("leo", "l1"), ("l1", "llo")]
    assert plan.arrive <= T0 + 9 * DAY


@pytest.mark.slow
@pytest.mark.parametrize("via", [(), ("polar",)])
def test_a_plan_past_the_tank_is_for_the_ship_with_what_it_needs(via):
    plan = planned("leo", "geo", 15000.0, via=via)
    assert_docks(plan)
    assert not plan.enough
    assert plan.legs[0].start.mass == pytest.approx(plan.ship.empty_mass + plan.propellant)


def test_the_same_place_needs_no_burns():
    plan = ft.plan("leo", "LEO", DATE)
    assert (plan.ok, plan.burns, plan.dv, plan.arrive) == (True, (), 0, T0)


def test_the_same_inputs_give_the_same_bytes():
    assert ft.plan("leo", "llo", DATE, ship=SHIP).to_json() == planned("leo", "llo").to_json()


def test_a_new_date_ship_or_station_compiles_nothing():
    planned("leo", "geo"), planned("leo", "llo")
    compilations = []

    def listen(event, *_, **__):
        compilations.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        assert ft.plan("geo", "polar", "2031-03-02", ship=ft.Ship(cargo=9, thrust=150_000)).ok
        assert ft.plan("llo", "geo", "2029-08-17", steering="orbit").ok
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert compilations == []


@pytest.mark.slow
def test_the_solver_is_the_users_to_choose(tmp_path):
    options = {"max_burns": 2, "max_wait": 7200}
    usual, plain = (
        ft.plan("leo", "geo", "2026-10-07", solver=name, **options) for name in ("dopri8", "Dopri5")
    )
    assert_docks(plain)
    assert plain.dv == pytest.approx(usual.dv, abs=1e-6)
    assert ft.fly(plain).steps > 3 * ft.fly(usual).steps
    plain.save(tmp_path / "plan.json")
    assert ft.load_plan(tmp_path / "plan.json").solver == "dopri5"
    assert ft.fly(plain).replan(**options).solver == "dopri5"
    with pytest.raises(ValueError, match="Unknown solver 'rk4'"):
        ft.plan("leo", "geo", "2026-10-07", solver="rk4")
