import csv
import functools

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY
from ftjax.planning import pipeline
from tests.support.judge import assert_docks
from tests.support.requests import request_of
from tests.support.routes import planned

T0 = ft.to_seconds("2026-10-07")
SHIP = ft.Ship(cargo=5000)


@functools.cache
def month():
    return ft.search_windows("leo", "geo", T0, T0 + 30 * DAY, ship=SHIP)


def test_a_month_to_geo_has_over_a_hundred_windows_in_order():
    windows = month()
    assert windows.ok.sum() >= 100
    assert (np.diff(windows.depart) > 0).all()
    assert T0 <= windows.depart[0] < windows.depart[-1] <= T0 + 30 * DAY
    assert (windows.enough == (windows.propellant <= 40000)).all()


@pytest.mark.parametrize("row", [0, 57, -1])
def test_a_row_is_a_whole_plan(row):
    plan = month().plan(row)
    assert_docks(plan)
    numbers = [getattr(month(), name)[row] for name in ("depart", "arrive", "dv", "propellant")]
    assert [plan.depart, plan.arrive, plan.dv, plan.propellant] == pytest.approx(numbers, rel=1e-14)


def test_the_planners_window_is_among_them():
    plan, windows = planned("leo", "geo"), month()
    assert windows.dv[np.abs(windows.depart - plan.depart).argmin()] == pytest.approx(plan.dv)
    assert windows.dv.min() <= windows.best().dv <= windows.dv.min() + 0.001


def test_the_front_holds_exactly_the_rows_that_none_beats():
    windows = month()
    beaten = (windows.dv[:, None] >= windows.dv) & (windows.arrive[:, None] > windows.arrive)
    assert set(windows.front()) == set(np.flatnonzero(~beaten.any(axis=1)))


def test_the_csv_reads_back(tmp_path):
    month().write_csv(tmp_path / "windows.csv")
    rows = list(csv.DictReader((tmp_path / "windows.csv").read_text().splitlines()))
    assert [float(row["dv_km_s"]) for row in rows] == month().dv.tolist()
    assert ft.to_seconds(rows[3]["depart_utc"]) == pytest.approx(month().depart[3], abs=1e-3)


def test_lunar_windows_cluster_where_the_moon_crosses_the_plane():
    given = {"ship": SHIP, "model": ft.Model(), "margin": 0.03}
    windows = ft.search_windows("leo", "llo", T0, T0 + 30 * DAY, **given)
    assert_docks(windows.best())
    assert windows.best().dv < 1.002 * planned("leo", "llo", model=ft.Model()).dv
    assert 1 <= (np.diff(windows.depart[windows.ok]) > 4 * DAY).sum() <= 2


def test_a_bad_window_spoils_no_other(monkeypatch):
    search = functools.partial(ft.search_windows, "leo", "geo", T0, T0 + DAY, ship=SHIP)
    clean, shortlist = search(), pipeline.shortlist

    def with_a_nan(request, routes):
        candidates = shortlist(request, routes)
        candidates.dv[0] = np.nan
        return candidates

    monkeypatch.setattr(pipeline, "shortlist", with_a_nan)
    spoiled = search()
    assert spoiled.status.tolist() == [ft.Status.NO_SOLUTION] + [0] * (len(clean) - 1)
    assert np.isnan(spoiled.dv[0])
    assert not spoiled.plan(0).ok
    assert spoiled.dv[1:].tolist() == clean.dv[1:].tolist()


def test_no_window_is_an_empty_table_with_a_reason():
    windows = ft.search_windows("leo", "geo", T0, T0 + DAY, max_flight=60)
    assert (len(windows), windows.front().size, windows.best().ok) == (0, 0, False)
    assert "max_flight" in windows.best().reason


@pytest.mark.parametrize("days", [-1, 4000])
def test_a_span_out_of_range_is_refused(days):
    with pytest.raises(ValueError, match="3660 days"):
        ft.search_windows("leo", "geo", T0, T0 + days * DAY)


@pytest.mark.slow
def test_a_sweep_gives_each_ship_its_own_plan():
    ships = ft.Ship(cargo=np.array([[0.0], [15000.0]]), thrust=np.array([220e3, 120e3, 1.0]))
    sweep = ft.sweep_ships("leo", "geo", T0, ships)
    assert sweep.ok.tolist() == [True, True, False] * 2
    assert sweep.enough.tolist() == [True, True, False, False, False, False]
    alone = ft.plan("leo", "geo", T0, ship=ft.Ship(cargo=15000, thrust=120e3))
    assert sweep.plan(4).to_json() == alone.to_json()
    assert sweep.to_csv().splitlines()[5].startswith("12000.0,40000.0,15000.0,120000.0,450.0,")


def test_too_many_ships_are_refused():
    with pytest.raises(ValueError, match="100,000"):
        ft.sweep_ships("leo", "geo", T0, ft.Ship(cargo=np.zeros((1000, 1)), isp=np.ones(1000)))


def test_every_slot_is_a_row_or_is_left_out_for_a_reason():
    windows = ft.search_windows("leo", "geo", T0, T0 + DAY, ship=SHIP, margin=0.02)
    slots = np.ceil(DAY / (0.5 * request_of("leo", "geo", model=ft.Model.real()).origin.period))
    assert len(windows) + sum(windows.left_out.values()) == slots
    assert f"{windows.left_out['too_costly']} with no route within 2%" in str(windows)


def test_a_plan_to_the_moon_is_the_best_of_its_windows():
    given = {"ship": ft.Ship(thrust=1e7), "max_flight": 7 * DAY}
    best = ft.search_windows("leo", "llo", T0, T0 + 12 * DAY, margin=0.02, **given).best()
    plan = ft.plan("leo", "llo", T0, max_wait=12 * DAY, **given)
    assert plan.dv == pytest.approx(best.dv, abs=0.002)
