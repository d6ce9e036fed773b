"""Limits on the engine, objectives, a user's own functions, and the front."""

import dataclasses
import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import ftjax as ft
from tests.support import jobs as cases
from tests.support.jobs import DATE, DAY, STRONG, T0, circle, hohmann
from tests.support.judge import assert_docks

pytestmark = pytest.mark.slow

LOW, HIGH = circle(400, 20, free="nu"), circle(9000, 20)


def climb(**options):
    return ft.plan(LOW, HIGH, DATE, **{"ship": STRONG, "max_burns": 2} | options)


def coasts(plan):
    return [b.t0 - a.t0 - a.dt for a, b in itertools.pairwise(plan.burns)]


def test_an_apogee_engine_reaches_its_slot_in_short_burns_for_next_to_no_loss():
    plan = cases.comsat()
    assert_docks(plan)
    assert max(burn.dt for burn in plan.burns) <= 4200
    assert plan.dv < 1.005 * 1.805  # one impulse at apogee


def test_short_burns_and_long_rests_at_both_ends():
    ship = dataclasses.replace(STRONG, thrust=1e5, max_burn_time=400)
    plan = ft.plan(LOW, HIGH, DATE, ship=ship, min_coast=3 * 3600, max_flight=3 * DAY)
    assert_docks(plan)
    assert max(burn.dt for burn in plan.burns) <= 400
    assert min(coasts(plan)) >= 3 * 3600
    assert plan.dv < 1.02 * hohmann(400, 9000)


def test_a_rest_longer_than_the_transfer_takes_another_lap():
    plan = climb(min_coast=3 * 3600)
    assert_docks(plan)
    assert coasts(plan)[0] >= 3 * 3600
    assert plan.dv < 1.002 * hohmann(400, 9000)


def test_too_few_short_burns_are_refused_with_the_cause():
    plan = climb(ship=dataclasses.replace(STRONG, max_burn_time=5))
    assert not plan.ok
    assert "Raise max_burns to 26" in plan.reason


def test_the_soonest_arrival_empties_the_tank():
    ship = dataclasses.replace(STRONG, propellant=6000)
    plan = climb(ship=ship, objective="time")
    assert_docks(plan)
    assert plan.enough
    assert plan.propellant == pytest.approx(6000, rel=1e-3)
    sooner = climb(ship=ship, arrive_by=plan.arrive - 30)
    assert not (sooner.ok and sooner.enough)
    assert "tank" in climb(ship=dataclasses.replace(ship, propellant=10), objective="time").reason


def test_a_users_constraint_does_what_the_built_in_limit_does(tmp_path):
    plan = climb(constraints=[lambda trial: 4000 - (trial.arrive - trial.depart)])
    assert_docks(plan)
    assert plan.arrive - plan.depart == pytest.approx(4000, abs=0.1)
    assert plan.dv == pytest.approx(climb(max_flight=4000).dv, rel=1e-3)
    plan.save(tmp_path / "plan.json")
    with pytest.raises(ValueError, match="which no file holds"):
        ft.differentiable(ft.load_plan(tmp_path / "plan.json"))


def test_a_constraint_that_cannot_be_met_is_named_with_its_shortfall():
    plan = climb(constraints=[lambda trial: trial.dv, lambda trial: 2.0 - trial.dv])
    assert not plan.ok
    assert "constraints[1]" in plan.reason
    assert f"{hohmann(400, 9000) - 2:.2f}"[:3] in plan.reason


def test_a_users_objective_trades_time_for_dv_as_the_front_does():
    price = 1 / 3600  # km/s for each second
    plan = climb(objective=lambda trial: trial.dv + price * (trial.arrive - trial.depart))
    assert_docks(plan)
    front = ft.pareto_front(LOW, HIGH, DATE, np.linspace(2500, 6000, 8), ship=STRONG, max_burns=2)
    assert (np.diff(front.flight) > 0).all()
    assert (np.diff(front.dv) < 0).all()
    assert front.dv[-1] == pytest.approx(hohmann(400, 9000), rel=2e-3)
    least = (front.dv + price * front.flight).min()
    assert least - 0.02 < plan.dv + price * (plan.arrive - plan.depart) < least + 1e-3
    assert_docks(front.best())


def test_a_constraint_may_read_the_state_at_any_time():
    def high_early(trial):
        return jnp.linalg.norm(trial.state_at(trial.depart + 1500).r) - 10800

    plan = climb(constraints=[high_early])
    assert_docks(plan)
    assert np.linalg.norm(ft.fly(plan).state_at(plan.depart + 1500).r) == pytest.approx(
        10800, abs=1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objective": "fuel"}, "objective 'fuel'"),
        ({"objective": lambda trial: trial.residual}, "objective gives 6 numbers"),
        ({"constraints": [lambda trial: trial.dv < 3]}, "by how much"),
        ({"constraints": [lambda trial: 1.0 if trial.dv > 3 else 0.0]}, "no `if`"),
        ({"constraints": [3]}, "functions of a trial"),
        ({"min_coast": -1}, "min_coast"),
    ],
)
def test_a_bad_goal_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        climb(**options)


def test_a_plans_own_burns_make_the_same_plan(tmp_path):
    plan = cases.raised()
    made = ft.plan_from_burns(plan.origin, plan.burns, plan.arrive, target=plan.target, ship=STRONG)
    assert_docks(made)
    assert made.dv == pytest.approx(plan.dv, abs=1e-8)
    made.save(tmp_path / "plan.json")
    assert ft.fly(ft.load_plan(tmp_path / "plan.json")).docked
    with pytest.raises(ValueError, match="made from burns"):
        ft.differentiable(made)


def test_burns_that_miss_are_no_answer():
    plan = cases.raised()
    made = ft.plan_from_burns(
        plan.origin, plan.burns[:1], plan.arrive, target=plan.target, ship=STRONG
    )
    assert not made.ok
    assert made.miss > 1


def test_an_opms_burns_come_back_and_fly_to_the_same_place(tmp_path):
    plan, path = cases.raised(), tmp_path / "plan.opm"
    ft.write_opm(plan, path)
    start, burns = ft.read_state(path, DATE), ft.read_burns(path, ship=STRONG)
    made = ft.plan_from_burns(start, burns, plan.arrive + 1, ship=STRONG)
    there = plan.target.state(plan.arrive + 1)
    np.testing.assert_allclose(ft.fly(made).final.r, there.r, atol=0.1)


def test_a_transverse_burn_keeps_square_to_the_radius():
    start = ft.Orbit(12000, 0.4, 0.3, nu=1.0, epoch=DATE).state(DATE)
    fired = ft.propagate(
        start, 0.01, burns=[ft.Burn(T0, 0.01, [0, 1, 0], "rtn")], ship=STRONG
    ).final
    push = np.asarray(fired.v - ft.propagate(start, 0.01).final.v)
    along = np.cross(np.cross(start.r, start.v), start.r)
    np.testing.assert_allclose(
        push / np.linalg.norm(push), along / np.linalg.norm(along), atol=1e-4
    )
