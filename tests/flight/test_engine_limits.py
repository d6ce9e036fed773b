"""Every call keeps a ship's longest burn and its need for sunlight, or fails."""

import dataclasses
from itertools import pairwise

import jax
import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import DAY, T0
from tests.support import jobs as cases

LIMITED, SOLAR = ft.Ship(max_burn_time=50), ft.Ship(needs_sunlight=True)


def prograde(after, seconds):
    return ft.Burn(T0 + after, seconds, [1, 0, 0], "orbit")


def rests(plan):
    return [after.t0 - before.t0 - before.dt for before, after in pairwise(plan.burns)]


def facing_the_sun(side):
    """A low state at noon if `side` is 1, and at midnight if it is -1."""
    up = side * ft.body_state("sun", T0).r
    up, ahead = (each / np.linalg.norm(each) for each in (up, np.cross([0, 0, 1], up)))
    return ft.State(T0, 7000 * up, 7.546 * ahead)


@pytest.mark.parametrize(
    ("burns", "status"),
    [
        ([prograde(0, 50), prograde(60, 50)], ft.Status.OK),
        ([prograde(0, 10), prograde(60, 51)], ft.Status.BURN_TOO_LONG),
        ([prograde(30, 30), prograde(0, 30)], ft.Status.BURN_TOO_LONG),
        ([prograde(-90, 100), prograde(500, 100)], ft.Status.OK),
    ],
    ids=["apart", "long", "touching", "not flown"],
)
def test_a_flight_fails_if_its_engine_runs_too_long(burns, status):
    start = facing_the_sun(1)
    assert ft.propagate(start, 200, burns=burns, ship=LIMITED).status == status


@pytest.mark.slow
def test_a_traced_flight_or_a_batch_is_held_to_the_ship_too():
    ship = ft.Ship(max_burn_time=50, needs_sunlight=True)
    sides = jax.tree.map(lambda *rows: np.stack(rows), facing_the_sun(1), facing_the_sun(-1))
    many = ft.propagate_many(sides, 200, burns=[prograde(0, 20)], ship=ship)
    assert many.status.tolist() == [ft.Status.OK, ft.Status.THRUST_IN_SHADOW]

    @jax.jit
    def status(state, seconds):
        return ft.propagate(state, 200, burns=[prograde(0, seconds)], ship=ship).status

    found = [status(sides[side], seconds) for side, seconds in [(0, 20.0), (0, 60.0), (1, 20.0)]]
    assert found == [ft.Status.OK, ft.Status.BURN_TOO_LONG, ft.Status.THRUST_IN_SHADOW]


@pytest.mark.parametrize(
    ("side", "burns", "given", "words"),
    [
        (1, [prograde(0, 200)], {"ship": LIMITED}, "max_burn_time"),
        (1, [prograde(0, 40), prograde(60, 40)], {"ship": LIMITED}, "min_coast"),
        (1, [prograde(0, 40), prograde(60, 40)], {"min_coast": 30}, "min_coast"),
        (-1, [prograde(0, 40)], {"ship": SOLAR}, "shadow"),
    ],
)
def test_given_burns_that_break_a_limit_make_no_plan_that_is_ok(side, burns, given, words):
    plan = ft.plan_from_burns(facing_the_sun(side), burns, until=T0 + 300, **given)
    assert not plan.ok
    assert words in plan.reason
    assert not ft.fly(plan).ok


def test_a_shorter_rest_may_be_asked_for():
    burns = [prograde(0, 40), prograde(60, 40)]
    given = {"until": T0 + 300, "ship": LIMITED, "min_coast": 10}
    assert ft.plan_from_burns(facing_the_sun(1), burns, **given).ok


@pytest.mark.slow
def test_an_engine_with_a_longest_burn_rests_as_long():
    plan = cases.comsat()
    assert plan.goal.min_coast == plan.ship.max_burn_time
    assert min(rests(plan)) >= plan.ship.max_burn_time


@pytest.mark.slow
def test_it_rests_across_a_stop_and_a_new_plan():
    ship = dataclasses.replace(cases.STRONG, max_burn_time=5000)
    ends = cases.circle(400), cases.circle(3000, free="nu")
    plan = ft.plan(*ends, cases.DATE, ship=ship, via=[cases.circle(1500, free="nu")])
    assert min(rests(plan)) >= 5000 - 1e-3
    cut_off = plan.burns[0].t0 + plan.burns[0].dt
    assert ft.fly(plan).replan(cut_off + 1).depart >= cut_off + 5000 - 1e-3


@pytest.mark.slow
def test_an_optimum_in_the_shadow_is_no_answer_for_a_ship_that_needs_sunlight():
    start = ft.Orbit.from_state(facing_the_sun(-1))
    target = dataclasses.replace(start, a=8000.0, free="nu")
    plan = ft.plan(start, target, T0, max_wait=0, max_flight=DAY / 20, max_burns=2)
    solve = ft.differentiable(plan)
    assert solve(ship=plan.ship).ok
    assert solve(ship=SOLAR).status == ft.Status.THRUST_IN_SHADOW
    assert np.isnan(solve(ship=SOLAR).dv)
