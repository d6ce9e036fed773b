"""Plans to and from a craft that manoeuvres, or whose ephemeris has a gap."""

import functools

import numpy as np
import pytest

import ftjax as ft
from tests.support.jobs import DAY, T0, circle

pytestmark = pytest.mark.slow

HOUR = 3600.0
MODEL = ft.Model()  # in which each best route is one Hohmann transfer, and not a family of ties
plan_in_model = functools.partial(ft.plan, model=MODEL)
propagate = functools.partial(ft.propagate, model=MODEL)
CRAFT = circle(400, 50).state(T0, MODEL)
BELOW, ABOVE = circle(300, 50, nu=-0.15), circle(520, 50, nu=0.15)


def track(t, dv=0.0, gap=0.0):
    """The craft, with a prograde impulse of `dv` at `t`, and unknown for `gap` seconds before."""
    r, v = np.split(propagate(CRAFT, t - T0).final.y, 2)
    v = v * (1 + dv / np.linalg.norm(v))
    end = propagate(ft.State(t, r, v), DAY).final
    gaps = [(t - gap, t)] if gap else ()
    return ft.Track([T0, t, end.t], [CRAFT.r, r, end.r], [CRAFT.v, v, end.v], gaps=gaps)


@functools.cache
def to_the_coasting_craft():
    return plan_in_model(BELOW, CRAFT, T0, max_wait=3 * HOUR)


def assert_meets_its_tracks(plan):
    assert plan.ok, plan.reason
    (leg,) = plan.legs
    start = leg.origin.state(plan.depart, MODEL)
    end = propagate(start, plan.arrive - plan.depart, burns=plan.burns).final
    np.testing.assert_allclose(end.y, leg.target.state(plan.arrive, MODEL).y, rtol=0, atol=1e-3)
    np.testing.assert_allclose(end.v, leg.target.state(plan.arrive, MODEL).v, rtol=0, atol=1e-5)


def test_it_docks_just_after_a_manoeuvre_that_comes_to_meet_it():
    free = to_the_coasting_craft()
    t = free.arrive - 20
    plan = plan_in_model(BELOW, track(t, -0.01), T0, max_wait=3 * HOUR, arrive_by=t + 60)
    assert_meets_its_tracks(plan)
    assert plan.arrive > t
    assert plan.dv == pytest.approx(free.dv - 0.01, abs=1e-3)


def test_it_rides_its_origin_through_a_manoeuvre_that_helps():
    free = plan_in_model(CRAFT, ABOVE, T0, max_wait=3 * HOUR)
    plan = plan_in_model(track(free.depart + 200, 0.02), ABOVE, T0, max_wait=3 * HOUR)
    assert_meets_its_tracks(plan)
    assert plan.depart > free.depart + 200
    assert plan.dv < free.dv - 0.015


def test_it_does_not_dock_in_a_gap_which_the_plan_file_keeps(tmp_path):
    free = to_the_coasting_craft()
    target = track(free.arrive + 300, gap=600)
    plan = plan_in_model(BELOW, target, T0, max_wait=3 * HOUR)
    assert_meets_its_tracks(plan)
    assert plan.dv < 1.06 * free.dv
    plan.save(tmp_path / "plan.json")
    np.testing.assert_array_equal(ft.load_plan(tmp_path / "plan.json").target.gaps, target.gaps)


@pytest.mark.parametrize(
    ("end", "date", "limits", "words"),
    [
        ("origin", 2 * DAY, {}, "runs only from 2027-03-09"),
        ("target", 2 * DAY, {}, "runs only"),
        ("origin", -19 * DAY, {}, "runs only"),
        ("target", -200 * DAY, {}, "runs only"),
        ("target", -DAY, {"arrive_by": T0 - 1}, "runs only"),
        ("origin", 0.7 * HOUR, {"max_wait": 60}, "a gap from 2027-03-09T00:30 to 2027-03-09T01:00"),
        ("target", 0.6 * HOUR, {"arrive_by": T0 + 0.9 * HOUR}, "a gap"),
    ],
)
def test_a_date_at_which_it_does_not_exist_is_refused(end, date, limits, words):
    ends = {"origin": BELOW, "target": BELOW, end: track(T0 + HOUR, gap=0.5 * HOUR)}
    plan = plan_in_model(**ends, date=T0 + date, **limits)
    assert not plan.ok
    assert words in plan.reason
