"""The convex family's guesses, against the closed forms for nearby orbits."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import EARTH_RADIUS, GM_EARTH, HOUR
from ftjax.planning.guesses.convex import Convex
from tests.support.requests import CIRCLES, STRONG, T0, request_of

pytestmark = pytest.mark.usefixtures("quiet")


def circle(radius, degrees=0.0):
    return ft.Orbit(radius, i=0.9, nu=np.radians(degrees), epoch=T0)


def cheapest(*ends, **limits):
    request = request_of(*ends, max_wait=0, **limits)
    assert Convex().fits(request)
    (routes,) = Convex().propose(request)
    return routes.only(routes.cost.argmin())


def test_a_small_climb_with_time_to_phase_costs_hohmanns_figure():
    route = cheapest(circle(7000), circle(7050, 10), max_flight=10 * HOUR)
    assert route.cost[0] == pytest.approx(float(ft.hohmann(GM_EARTH, 7000, 7050).total), rel=0.01)


def test_phasing_over_a_floor_drifts_on_a_lower_circle():
    # One ellipse would have its perigee under the floor. Two Hohmann transfers cost 174 m/s.
    ends = circle(EARTH_RADIUS + 400), circle(EARTH_RADIUS + 400, 90)
    route = cheapest(*ends, max_flight=12 * HOUR)
    assert route.count[0] > 2
    assert 0.16 < route.cost[0] < 0.174


def test_it_is_not_asked_for_orbits_that_are_far_apart():
    assert not Convex().fits(request_of(*CIRCLES))


@pytest.mark.slow
def test_a_weak_engine_drifts_for_weeks_at_nearly_the_cost_of_a_strong_one():
    low = ft.Orbit(6928, i=np.radians(97.6), epoch=T0)
    high = ft.Orbit(6978, i=np.radians(97.8), raan=np.radians(2), epoch=T0)
    given = {"model": ft.Model(moon=False, j2=True), "max_flight": 30 * 24 * HOUR, "max_wait": 0}
    weak, strong = (
        ft.plan(low, high, T0, ship=ft.Ship(920, 80, 0, thrust, 220), **given)
        for thrust in (20, 2000)
    )
    assert ft.fly(weak).docked
    assert 0.995 < weak.dv / strong.dv < 1.1


def test_a_wide_drift_is_guessed_at_its_optimum_and_solved_in_a_few_steps():
    """Its first burns change the node's rate by a third, and so what every later one does."""
    ends = (
        ft.Orbit(7100, i=np.radians(98.5), epoch=T0),
        ft.Orbit(7150, 0.01, np.radians(98.2), np.radians(7), nu=2.0, epoch=T0),
    )
    given = {"model": ft.Model(moon=False, j2=True), "max_flight": 20 * 24 * HOUR, "ship": STRONG}
    plan = ft.plan(*ends, T0, max_wait=0, **given)
    assert cheapest(*ends, **given).cost[0] == pytest.approx(plan.dv, rel=0.005)
    assert plan.stats["iterations"] < 15
