import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ftjax as ft
from ftjax.analysis import porkchop as module
from tests.flight.support import SIMPLE

T0, HOUR, DAY = ft.to_seconds("2026-10-07"), 3600.0, 86400.0
GM = 398600.435436


@pytest.mark.parametrize("revs", [0, 2])
def test_the_cell_at_half_a_turn_is_vallados_hohmann_example(revs):
    low, high = 6378.137 + 191.34411, 6378.137 + 35781.34857
    flight = (2 * revs + 1) * np.pi * np.sqrt(((low + high) / 2) ** 3 / GM)
    ends = ft.Orbit(low, epoch=T0), ft.Orbit(high, nu=np.pi, epoch=T0 + flight)
    arrivals = T0 + flight + np.array([-600.0, 0.0, 600.0])
    grid = ft.porkchop(*ends, [T0], arrivals, model=SIMPLE, max_revs=3)
    assert grid.best() == (0, 1)
    assert_allclose([grid.dv_depart[0, 1], grid.dv_arrive[0, 1]], [2.457038, 1.478187], atol=2e-6)
    assert grid.revs[0, 1] == revs


@jax.numpy_rank_promotion("allow")
def test_each_cell_is_the_cheapest_arc_that_stays_above_the_floor():
    departures, arrivals = T0 + HOUR * np.linspace(0, 1.5, 7), T0 + HOUR * np.linspace(2, 7, 9)
    grid = ft.porkchop("leo", "polar", departures, arrivals, max_revs=2)
    t1, t2 = (each.ravel() for each in np.meshgrid(departures, arrivals, indexing="ij"))
    start, end = ft.station("leo").state(t1), ft.station("polar").state(t2)
    cheapest = np.full(t1.size, np.nan)
    for revs, way, larger in itertools.product([0.0, 1.0, 2.0], [True, False], [True, False]):
        arc = ft.lambert(GM, start.r, end.r, t2 - t1, revs=revs, prograde=way, branch=larger)
        times = np.multiply.outer(np.linspace(0, 1, 600), t2 - t1)
        r, _ = ft.kepler(GM, start.r[None], arc.v1[None], times)
        clear = np.linalg.norm(r, axis=-1).min(axis=0) > 6528.137
        dv = np.linalg.norm(arc.v1 - start.v, axis=1) + np.linalg.norm(end.v - arc.v2, axis=1)
        cheapest = np.fmin(cheapest, np.where(clear, dv, np.nan))
    assert_allclose(grid.dv.ravel(), cheapest, rtol=1e-9)
    assert set(grid.revs.ravel()) >= {0, 1, 2}


def test_an_empty_cell_says_why():
    grid = ft.porkchop("leo", "geo", [T0 + 600], [T0, T0 + 600])
    assert (grid.status == ft.Status.NO_SOLUTION).all()
    with pytest.raises(ValueError, match="No cell has an arc"):
        grid.best()
    grid = ft.porkchop("leo", "geo", [T0], [T0 + 5 * HOUR], floors=ft.Floors(earth=1000))
    assert (grid.status.item(), grid.revs.item()) == (ft.Status.HIT_EARTH, -1)
    assert np.isnan(grid.dv.item())


@pytest.mark.parametrize(
    ("origin", "target", "body", "wait"),
    [("leo", "llo", "earth", 2 * HOUR), ("l1", "llo", "moon", DAY)],
)
def test_a_lunar_grid_comes_down_to_about_the_estimate(origin, target, body, wait):
    start = T0 + 27 * DAY
    departures, arrivals = start + np.linspace(0, wait, 150), start + np.linspace(1, 6, 200) * DAY
    grid = ft.porkchop(origin, target, departures, arrivals, model=SIMPLE)
    assert grid.body == body
    assert grid.dv[grid.best()] == pytest.approx(ft.estimate(origin, target).dv, abs=0.2)


def test_blocks_and_the_order_of_dates_change_nothing(monkeypatch):
    departures, arrivals = T0 + HOUR * np.arange(20.0), T0 + HOUR * np.arange(30.0)
    whole = ft.porkchop("geo", "leo", departures, arrivals)
    monkeypatch.setattr(module, "_BLOCK", 37)
    assert_array_equal(ft.porkchop("geo", "leo", departures[::-1], arrivals).dv[::-1], whole.dv)
    dated = ft.porkchop("geo", "leo", ["2026-10-07"], ["2026-10-07T05:00"])
    assert dated.dv.item() == pytest.approx(whole.dv[0, 5])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            {"departures": np.zeros(10_000), "arrivals": np.zeros(1001)},
            "over the limit of 10,000,000",
        ),
        ({"departures": []}, "departures has shape"),
        ({"arrivals": [np.nan]}, "arrivals is nan"),
        ({"arrivals": ["2226-01-01"]}, "outside the ephemeris"),
        ({"max_revs": 1.5}, "max_revs is 1.5"),
        ({"target": "llo", "model": ft.Model(moon=False)}, "target is at the Moon"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, words):
    usual = {"origin": "leo", "target": "geo", "departures": [T0], "arrivals": [T0 + DAY]}
    with pytest.raises(ValueError, match=words):
        ft.porkchop(**usual | arguments)
