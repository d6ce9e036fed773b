"""Routes that fly by the Moon, lap the Earth, and come back to be captured."""

import dataclasses
import functools

import numpy as np
import pytest

import ftjax as ft
from experiments.cislunar_dates import STRONG
from experiments.slow_to_the_moon import ends_on
from ftjax.core.constants import DAY, GM_MOON
from ftjax.planning.guesses.lapping import _asymptote

DATE = ft.to_seconds("2029-04-18")


@functools.cache
def in_two_months(sense=1):
    return ft.plan(*ends_on(DATE)[::sense], DATE, ship=STRONG, max_flight=59 * DAY)


@pytest.mark.parametrize("sense", [1, -1])
def test_the_asymptote_is_where_the_hyperbola_goes(sense):
    r, v = np.array([[3000.0, 0, 4000]]), np.array([[0, 1.8, 0]])
    _, far = ft.kepler(GM_MOON, r[0], v[0], sense * 1e10)
    np.testing.assert_allclose(_asymptote(GM_MOON, r, v, sense)[0], far, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("sense", [1, -1], ids=["out", "back"])
def test_two_months_cost_no_more_than_topputos_route(sense, tmp_path):
    plan = in_two_months(sense)
    (leg,) = plan.legs
    assert plan.dv < 3.855 + 0.02
    assert leg.route == "ballistic"
    assert min(leg.flyby_time - plan.depart, plan.arrive - leg.flyby_time) < 8 * DAY
    plan.save(tmp_path / "plan.json")
    loaded = ft.load_plan(tmp_path / "plan.json")
    assert loaded.legs[0].flyby_time == leg.flyby_time
    assert ft.fly(dataclasses.replace(loaded, settings={"solver": "dopri5", "rtol": 2e-14})).docked


@pytest.mark.slow
def test_it_has_the_rocket_equations_slope_in_the_cargo():
    plan = in_two_months()
    expected = -np.expm1(-plan.dv / STRONG.exhaust_speed)
    assert ft.sensitivities(plan).cargo == pytest.approx(expected, rel=0.01)
