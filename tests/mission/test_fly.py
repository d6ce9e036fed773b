import datetime as dt

import jax
import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import DAY, apart
from tests.support.flown import (
    DATE,
    ROUTES,
    OnSciPy,
    nudged,
    rewritten,
    to_geo,
    to_moon,
    two_legs,
)


@pytest.mark.parametrize("route", ROUTES)
def test_a_flight_follows_another_integrator_and_docks(route):
    plan, flight = route(), ft.fly(route())
    assert isinstance(flight, ft.Flight)
    assert (flight.ok, flight.docked, flight.plan) == (True, True, plan)
    for index, leg in enumerate(plan.legs):
        truth = OnSciPy(plan, index)
        for t in [*np.linspace(leg.start.t, leg.end, 5), leg.burns[0].t0 + 0.5 * leg.burns[0].dt]:
            state, expected = flight.state_at(t), truth(t)
            assert apart(state.r, expected[:3]) < 0.02
            assert apart(state.v, expected[3:6]) < 2e-5
            assert state.mass == pytest.approx(expected[6], abs=1e-4)
    assert flight.final.t == plan.arrive


@pytest.mark.parametrize("route", ROUTES[1:])
def test_a_flight_replays_its_plan_to_the_last_bit(route):
    flight = ft.fly(route())
    assert (flight.miss, flight.closing) == (route().miss, route().closing)


def test_flying_a_plan_compiles_nothing(caplog):
    plan = ft.plan("leo", "polar", DATE)
    with jax.log_compiles(), caplog.at_level("INFO", "ftjax"):
        flight = ft.fly(plan)
        assert len(flight.path(50)) == 50
        assert flight.events
    assert not [record for record in caplog.records if "Compiling" in record.getMessage()]


def test_small_steps_and_one_large_step_give_the_same_state():
    plan = two_legs()
    times = np.linspace(plan.requested - 100, plan.arrive + 100, 24)
    together = ft.fly(plan).state_at(times[::-1].reshape(4, 6))
    assert together.r.shape == (4, 6, 3)
    flight = ft.fly(plan)
    for t, r, v in zip(
        times, together.r.reshape(-1, 3)[::-1], together.v.reshape(-1, 3)[::-1], strict=True
    ):
        flight = flight.at(t)
        assert (flight.state.t, *flight.state.r, *flight.state.v) == (t, *r, *v)


def test_a_time_may_be_any_kind_of_date():
    flight = ft.fly(to_geo())
    expected = flight.state_at(ft.to_seconds("2026-10-07T05:00")).r
    for date in ("2026-10-07T05:00", dt.datetime(2026, 10, 7, 5), np.datetime64("2026-10-07T05")):
        assert (flight.state_at(date).r == expected).all()
    assert (flight.state_at(["2026-10-07T05:00", "2026-10-08"]).r[0] == expected).all()
    assert len(flight.state_at([])) == 0


def test_a_docked_ship_rides_its_station():
    plan, flight = two_legs(), ft.fly(two_legs())
    first, second = plan.legs
    rides = [
        ("leo", plan.depart - 5 * DAY, first.start.mass),
        ("polar", 0.5 * (first.end + second.start.t), second.start.mass),
        ("geo", plan.arrive + 30 * DAY, first.start.mass - plan.propellant),
    ]
    for name, t, mass in rides:
        assert apart(flight.state_at(t).r, ft.station(name).state(t).r) < 1e-7
        assert flight.state_at(t).mass == pytest.approx(mass, abs=1e-4)


def test_a_ship_that_docks_with_a_coasting_craft_coasts_with_it():
    craft = ft.Orbit(7400.0, 0.01, np.radians(52), np.radians(210), epoch=DATE).state(DATE)
    plan = ft.plan("leo", craft, DATE)
    flight, later = ft.fly(plan), plan.arrive + 3000
    assert (flight.docked, flight.miss) == (True, plan.miss)
    assert apart(flight.state_at(later).r, ft.propagate(craft, later - craft.t).final.r) < 1e-4
    assert flight.closest_approach.distance <= flight.miss


def test_a_ship_that_is_there_already_has_a_flight_of_one_point():
    flight = ft.fly(ft.plan("geo", "geo", DATE))
    assert flight.docked
    assert [event.kind for event in flight.events] == ["dock"]
    assert (len(flight.path()), flight.closest_approach.distance) == (1, 0)


def test_a_ship_that_misses_a_dock_coasts_on_and_never_starts_the_next_leg(tmp_path):
    def disturb(document):
        document["legs"][0]["start"]["v"][0] += 1e-3

    plan = ft.load_plan(rewritten(two_legs(), tmp_path / "plan.json", disturb))
    flight, later = ft.fly(plan), plan.legs[1].burns[0].t0 + 60
    assert (flight.docked, flight.ok, flight.status) == (False, False, ft.Status.MISSED_DOCK)
    assert flight.final.t == plan.legs[0].end
    assert flight.miss == pytest.approx(
        apart(flight.final.r, ft.station("polar").state(flight.final.t).r)
    )
    assert "misses polar" in flight.message
    assert flight.events[-1].kind == "miss"
    assert flight.state_at(later).mass == flight.final.mass
    assert apart(flight.state_at(later).r, OnSciPy(plan, until=later)(later)[:3]) < 1e-3


@pytest.mark.parametrize(("late", "docks"), [(0.0, True), (0.004, True), (0.006, False)])
def test_the_capture_check_holds_the_closing_speed(late, docks):
    burn = to_geo().burns[-1]
    vector = burn.local * (burn.dv + late)
    flight = ft.fly(to_geo().with_burn(-1, prograde=vector[0], radial=vector[1], normal=vector[2]))
    assert flight.miss < 2
    assert flight.closing == pytest.approx(late, abs=1e-4)
    assert flight.docked == docks


def test_a_later_anchor_cannot_refuel_the_ship(tmp_path):
    def refuel(document):
        document["legs"][1]["start"]["mass"] += 5000

    flight = ft.fly(ft.load_plan(rewritten(two_legs(), tmp_path / "plan.json", refuel)))
    assert flight.final.mass == pytest.approx(ft.fly(two_legs()).final.mass)


@pytest.mark.parametrize("route", ROUTES)
def test_the_path_has_every_ignition_and_cut_off_and_is_the_flight(route):
    plan, flight = route(), ft.fly(route())
    path = flight.path()
    assert len(path) == 700
    assert (path.t[0], path.t[-1]) == (plan.depart, plan.arrive)
    assert (np.diff(path.t) > 0).all()
    for burn in plan.burns:
        assert burn.t0 in path.t
        assert np.abs(path.t - (burn.t0 + burn.dt)).min() < 1e-6
    some = path[::23]
    assert np.abs(some.r - flight.state_at(some.t).r).max() < 1e-4


def test_the_path_is_densest_where_it_turns_fastest():
    path = ft.fly(to_moon()).path(350)
    chords = np.diff(path.r, axis=0)
    chords /= np.linalg.norm(chords, axis=1, keepdims=True)
    assert np.degrees(np.arccos((chords[:-1] * chords[1:]).sum(axis=1).min())) < 5
    assert np.diff(path.t).max() > 100 * np.diff(path.t)[0]


@pytest.mark.slow
@pytest.mark.parametrize("route", [to_geo, to_moon])
def test_replanning_from_a_flight_that_would_miss_docks(route):
    plan = nudged(route())
    astray = ft.fly(plan).at(plan.depart + 0.3 * (plan.arrive - plan.depart))
    assert not astray.docked
    again = astray.replan()
    assert ft.fly(again).docked
    start, truth = again.legs[0].start, OnSciPy(again)(again.arrive)
    assert start.mass == pytest.approx(astray.state.mass)
    assert apart(ft.fly(again).state_at(astray.now).r, astray.state.r) < 1e-6
    assert apart(truth[:3], ft.station(plan.target).state(again.arrive, plan.model).r) < 0.02
    assert again.dv + plan.burns[0].dv < route().dv + 0.1


@pytest.mark.slow
def test_replanning_keeps_the_stops_to_come_and_leaves_a_station_by_name():
    plan, flight = two_legs(), ft.fly(two_legs())
    first = plan.legs[0]
    in_flight = flight.replan(first.burns[0].t0 + first.burns[0].dt + 60)
    assert [leg.target for leg in in_flight.legs] == ["polar", "geo"]
    held = flight.replan(first.end + 1, max_wait=DAY)
    assert (held.origin, [leg.target for leg in held.legs]) == ("polar", ["geo"])
    assert held.ship.propellant == pytest.approx(plan.ship.propellant - first.propellant)


def test_bad_requests_are_refused_by_name():
    flight = ft.fly(to_geo())
    crashed = ft.fly(to_geo().with_burn(0, prograde=-0.5))
    refusals = {
        "plan is 'plan.json'": lambda: ft.fly("plan.json"),
        "points is 3.*at least 4": lambda: flight.path(3),
        "points is 99.5": lambda: flight.path(99.5),
        "outside the ephemeris": lambda: flight.state_at("2200-01-01"),
        "date is nan": lambda: flight.state_at(np.nan),
        "t is .*Give one date": lambda: flight.at([0.0, 1.0]),
        "the flight ended at.*hits the Earth": lambda: crashed.replan(crashed.plan.arrive),
    }
    for message, request in refusals.items():
        with pytest.raises(ValueError, match=message):
            request()
