"""Limits that a user sets are kept or refused with numbers, and bad input is named."""

import datetime

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY, EARTH_RADIUS, HOUR
from tests.support.judge import assert_docks
from tests.support.routes import planned

DATE = "2026-10-07"
T0 = ft.to_seconds(DATE)


def test_no_wait_ignites_on_the_date():
    plan = planned("geo", "leo", max_wait=0)
    assert_docks(plan)
    assert plan.wait == 0


def test_a_short_flight_is_kept_and_costs_more():
    plan = planned("leo", "geo", max_flight=datetime.timedelta(hours=4))
    assert_docks(plan)
    assert plan.arrive - plan.depart <= 4 * HOUR
    assert plan.dv > planned("leo", "geo").dv


def test_a_wait_and_an_arrival_limit_can_both_bind():
    plan = planned("leo", "llo", arrive_by="2026-10-09")
    assert_docks(plan)
    assert plan.arrive <= T0 + 2 * DAY


@pytest.mark.parametrize("seconds", [2900, 3000, 3100])
def test_a_deadline_that_leaves_no_time_to_wait_is_met(seconds):
    ends = ft.Orbit(7000, epoch=DATE, free="nu"), ft.Orbit(12000, epoch=DATE)
    plan = ft.plan(*ends, DATE, arrive_by=T0 + seconds, max_burns=2)
    assert_docks(plan)
    assert plan.arrive - T0 == pytest.approx(seconds, abs=0.1)


def test_a_raised_floor_is_kept_between_the_steps():
    ends = [ft.Orbit(6798.0, i=0.9, nu=nu, epoch=DATE) for nu in (0.0, 0.4)]
    free, held = (ft.plan(*ends, DATE, floors=ft.Floors(earth=floor)) for floor in (100, 370))
    assert_docks(held)
    lowest = [np.linalg.norm(ft.fly(plan).path(3000).r, axis=1).min() for plan in (free, held)]
    assert lowest[0] - EARTH_RADIUS < 370 < lowest[1] - EARTH_RADIUS


def test_more_burns_are_used_when_they_are_allowed():
    plan = planned("leo", "geo", max_burns=4)
    assert_docks(plan)
    assert len(plan.burns) == 4
    assert plan.dv < planned("leo", "geo").dv - 0.02


@pytest.mark.slow
def test_a_default_gives_way_and_the_users_limit_does_not():
    # Its day and a half of thrust fit in no default flight between these orbits.
    ends, ship = [ft.Orbit(a, epoch=DATE) for a in (42164.0, 45000.0)], ft.Ship(thrust=40.0)
    plan = ft.plan(*ends, DATE, ship=ship)
    assert_docks(plan)
    assert plan.arrive - plan.depart > 1.1 * DAY
    assert not ft.plan(*ends, DATE, ship=ship, max_flight=HOUR).ok


@pytest.mark.parametrize(
    ("target", "options", "words"),
    [
        (
            "llo",
            {"arrive_by": T0 + HOUR},
            r"arrives by 2026-10-07T01:00.*arrives on 2026-10-.*later",
        ),
        (ft.State(T0, [6678.0, 0, 0], [-1, 3, 1]), {}, r"hits a surface, within [\d.]+ s"),
        ("geo", {"max_flight": 600}, r"at most 600 s.*takes [\d.]+ h.*Raise max_flight"),
        ("geo", {"floors": ft.Floors(earth=1000)}, r"420 km.*1000 km.*Lower the floor"),
        (
            "geo",
            {"ship": ft.Ship(thrust=100.0), "steering": "inertial"},
            r"4.78 km/s.*days of thrust.*more thrust",
        ),
        ("geo", {"ship": ft.Ship(thrust=3e3)}, r"fits in 8 burns.*Raise max_burns to 10"),
    ],
)
def test_a_refusal_says_what_was_in_the_way(target, options, words):
    plan = ft.plan("leo", target, DATE, **options)
    assert (plan.ok, plan.enough, plan.burns) == (False, False, ())
    assert np.isnan(plan.dv)
    with pytest.raises(AssertionError, match=words):
        assert_docks(plan)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"target": "goe"}, "'goe'.*Did you mean 'geo'"),
        ({"date": "2026-02-30"}, "2026-02-30"),
        ({"date": "2150-01-01"}, "outside the ephemeris"),
        ({"date": float("nan")}, "date is nan"),
        ({"origin": ft.State(T0, [1000.0, 0, 0], [0, 7, 0])}, "inside the Earth"),
        ({"origin": ft.State(T0, [7000.0, np.nan, 0], [0, 7, 0])}, "origin.r is nan"),
        ({"origin": ft.State(T0, [7000.0, 0, 0], [0, 7.5, 0], mass=-1)}, "origin.mass is -1"),
        ({"origin": ft.State(T0, [7000.0, 0, 0], [0, 7.5, 0], mass=5)}, "empty tank"),
        ({"origin": 3}, "origin is 3"),
        ({"max_wait": -1}, "max_wait is -1"),
        ({"max_flight": 1e9}, "at most 400 days"),
        ({"max_burns": 1}, "max_burns is 1"),
        ({"max_burns": 3, "via": ["polar"]}, "two burns a leg"),
        ({"arrive_by": "2026-10-01"}, "before the date"),
        ({"steering": "fixed"}, "steering 'fixed'"),
        ({"ship": ft.Ship(cargo=[1, 2])}, "sweep_ships"),
        ({"target": "llo", "model": ft.Model(moon=False)}, "moon=True"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(ValueError, match=words):
        ft.plan(**{"origin": "leo", "target": "geo", "date": DATE} | changes)
