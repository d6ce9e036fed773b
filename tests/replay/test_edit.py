import dataclasses

import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import DAY, apart
from tests.support.flown import (
    DATE,
    G0,
    OnSciPy,
    components,
    from_moon,
    nudged,
    to_geo,
    to_moon,
    two_legs,
)
from tests.support.truth import axes


def commands(burn):
    return burn.t0, burn.dt, *burn.direction, burn.frame


@pytest.mark.parametrize(
    ("route", "i", "body"), [(to_geo, 0, "earth"), (to_geo, 1, "earth"), (to_moon, -1, "moon")]
)
def test_components_give_the_inertial_direction_and_the_duration(route, i, body):
    wanted, ship = np.array([0.3, -0.04, 0.12]), route().ship
    plan = route().with_burn(i, prograde=wanted[0], radial=wanted[1], normal=wanted[2])
    burn, truth = plan.burns[i], OnSciPy(plan)
    assert (burn.frame, burn.body) == ("inertial", body)
    expected = wanted @ axes(*truth.about(body, burn.t0))
    assert apart(burn.dv * burn.direction, expected) < 1e-6
    before, after = truth(burn.t0)[6], truth(burn.t0 + burn.dt)[6]
    assert ship.isp * G0 * np.log(before / after) == pytest.approx(np.linalg.norm(wanted), abs=1e-8)


@pytest.mark.parametrize("route", [to_geo, to_moon])
def test_every_planned_burn_is_given_about_the_nearer_body(route):
    truth = OnSciPy(route())
    for burn in route().burns:
        r = truth(burn.t0)[:3]
        moon = ft.body_state("moon", burn.t0, route().model)
        assert burn.body == ("moon" if apart(r, moon.r) < np.linalg.norm(r) else "earth")
        assert apart(burn.local @ axes(*truth.about(burn.body, burn.t0)), burn.direction) < 1e-5


def test_untouched_values_stay_exact():
    plan = to_moon()
    text, edited = plan.to_json(), nudged(plan, 1)
    assert plan.to_json() == text
    assert [commands(edited.burns[k]) for k in (0, 2)] == [commands(plan.burns[k]) for k in (0, 2)]
    assert (edited.burns[1].t0, edited.arrive) == (plan.burns[1].t0, plan.arrive)
    assert components(edited.burns[1]) - components(plan.burns[1]) == pytest.approx(
        [0.002, 0, 0], abs=1e-15
    )
    assert plan.with_burn(1) is plan
    assert plan.with_burn(1, radial=components(plan.burns[1])[1], t0=plan.burns[1].t0) is plan


def test_a_new_time_keeps_the_components_and_moves_the_departure():
    plan, t0 = to_geo(), to_geo().depart - 600
    edited = plan.with_burn(0, t0=ft.to_iso(t0, decimals=9))
    old, new, there = plan.burns[0], edited.burns[0], ft.station("leo").state(t0, plan.model)
    assert (new.dt, new.dv, *new.local) == (old.dt, old.dv, *old.local)
    assert edited.depart == new.t0 == pytest.approx(t0, abs=1e-6, rel=0)
    assert apart(edited.legs[0].start.r, there.r) < 1e-5
    assert apart(new.direction, new.local @ axes(*map(np.asarray, (there.r, there.v)))) < 1e-9


def test_a_steered_burn_stays_steered():
    edited = nudged(from_moon())
    burn = edited.burns[0]
    assert (burn.frame, burn.body, *burn.direction) == ("orbit", "moon", *burn.local)


def test_a_miss_is_reported_and_not_repaired():
    edited = nudged(to_geo())
    flight, truth = ft.fly(edited), OnSciPy(edited)(edited.arrive)
    assert (edited.ok, edited.edited, flight.docked, to_geo().edited) == (False, True, False, False)
    assert "misses geo" in edited.reason
    assert edited.miss == flight.miss
    there = ft.station("geo").state(edited.arrive)
    assert (edited.miss, edited.closing) == pytest.approx(
        (apart(truth[:3], there.r), apart(truth[3:6], there.v)), rel=1e-6
    )
    first = edited.legs[0].start.mass
    assert edited.propellant == pytest.approx(first - truth[6], abs=1e-4)
    assert edited.dv == pytest.approx(edited.ship.isp * G0 * np.log(first / truth[6]), abs=1e-8)


def test_undoing_an_edit_docks_again():
    plan = to_geo()
    undone = nudged(plan, by=0.05).with_burn(0, prograde=components(plan.burns[0])[0])
    assert (undone.ok, undone.reason) == (True, None)
    assert undone.miss < 1e-4
    assert undone.dv == pytest.approx(plan.dv, abs=1e-12)


def test_an_edit_may_overrun_the_tank():
    edited = to_geo().with_burn(0, prograde=9.0)
    flight, ship = ft.fly(edited), edited.ship
    assert (edited.ok, edited.enough) == (False, False)
    assert "tank runs dry" in edited.reason
    assert edited.legs[0].start.mass == ship.full_mass
    assert flight.final.mass == pytest.approx(ship.empty_mass)
    assert edited.burns[1].dv == 0
    dry = next(event for event in flight.events[1:] if event.burn is not None)
    assert (dry.kind, dry.burn) == ("tank_empty", 0)
    assert dry.t - edited.depart == pytest.approx(
        ship.propellant * ship.isp * 9.80665 / ship.thrust
    )
    assert [event.kind for event in flight.events].count("ignition") == 1


def test_an_edit_may_hit_a_surface_and_later_burns_then_have_no_orbit():
    edited = to_geo().with_burn(0, prograde=-0.5)
    assert not edited.ok
    assert "hits the Earth" in edited.reason
    with pytest.raises(ValueError, match=r"Burn 1 has no orbit.*hits the Earth"):
        edited.with_burn(1, prograde=1.0)


def test_an_edit_that_docks_under_a_floor_is_not_ok():
    lowest = np.linalg.norm(ft.fly(to_geo()).path().r, axis=1).min() - 6378.137
    strict = dataclasses.replace(to_geo(), floors=ft.Floors(earth=lowest + 1))
    edited = nudged(strict, 1, by=1e-6)
    assert (edited.ok, ft.fly(edited).docked) == (False, True)
    assert "floor of the Earth" in edited.reason


def test_a_small_edit_carries_its_mass_through_the_next_leg():
    plan = two_legs()
    edited = nudged(plan, len(plan.legs[0].burns) - 1, by=1e-6)
    first, second = edited.legs
    assert second.start.mass == pytest.approx(first.start.mass - first.propellant, abs=1e-6)
    assert second.start.mass != plan.legs[1].start.mass
    assert list(map(commands, second.burns)) == list(map(commands, plan.legs[1].burns))
    assert ft.fly(edited).docked


def test_the_last_burn_puts_off_the_dock_by_a_day_in_all(tmp_path):
    plan, last = to_geo(), to_geo().burns[-1]
    plan.with_burn(-1, t0=last.t0 + 0.9 * DAY).save(tmp_path / "late.json")
    late = ft.load_plan(tmp_path / "late.json")
    assert late.arrive - plan.arrive == pytest.approx(0.9 * DAY)
    with pytest.raises(ValueError, match="a day past the planned dock"):
        late.with_burn(-1, t0=last.t0 + 1.1 * DAY)
    assert late.with_burn(-1, t0=last.t0).arrive == plan.arrive


def test_an_ignition_must_fit_between_its_neighbours():
    plan = two_legs()
    first, second = plan.legs
    last = len(first.burns) - 1
    misfits = [
        (0, plan.requested - 1, "before the plan's requested date"),
        (1, plan.burns[0].t0 + 1, "before the burn before it ends"),
        (0, plan.burns[1].t0 - 1, "ends after the next burn's ignition"),
        (0, plan.burns[1].t0 + 1, "ignites after the next burn's ignition"),
        (last, min(second.start.t, first.end + DAY) - 1, "next leg's start|a day past"),
        (last + 1, first.end - 1, "before the leg before it docks"),
    ]
    for i, t0, cause in misfits:
        with pytest.raises(ValueError, match=cause):
            plan.with_burn(i, t0=t0)


@pytest.mark.parametrize(
    ("i", "change", "message"),
    [
        (2, {}, "i is 2.*from 0 to 1"),
        (0.5, {}, "i is 0.5"),
        (0, {"prograde": np.nan}, "prograde is nan"),
        (0, {"radial": [1, 2]}, r"radial is \[1, 2\]"),
        (0, {"normal": "fast"}, "normal is 'fast'"),
        (0, {"t0": "soon"}, "'soon' is not a date"),
    ],
)
def test_a_bad_edit_is_refused_by_name(i, change, message):
    with pytest.raises(ValueError, match=message):
        to_geo().with_burn(i, **change)


def test_a_departure_cannot_be_put_off_until_its_craft_has_fallen():
    plan, (leg,) = to_geo(), to_geo().legs
    falling = ft.State(plan.depart, leg.start.r, 0.5 * leg.start.v)
    legs = (dataclasses.replace(leg, origin=falling),)
    with pytest.raises(ValueError, match="the craft that the ship leaves from hits a surface"):
        dataclasses.replace(plan, origin=falling, legs=legs).with_burn(0, t0=plan.depart + 3000)


def test_a_plan_with_no_burns_cannot_be_edited():
    with pytest.raises(ValueError, match="no burn to edit"):
        ft.plan("geo", "geo", DATE).with_burn(0, prograde=1)
