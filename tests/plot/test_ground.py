import numpy as np
import pytest
from numpy.testing import assert_allclose

import ftjax as ft
from tests.support.flown import to_geo, to_moon

pytest.importorskip("matplotlib").use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")

T0 = ft.to_seconds("2026-10-07")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def lines(ax, gid):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == gid]


def test_a_plan_ends_over_its_slot_with_each_burn_marked():
    plan = to_geo()
    ax = ft.plot.ground_track(ft.fly(plan))
    assert_allclose(lines(ax, "end")[0], [[75, 0]], atol=0.4)
    assert [len(burn) > 1 for burn in lines(ax, "burn")] == [True] * len(plan.burns)
    assert "Earth" in ax.get_title("left")


def test_a_plan_that_ends_at_the_moon_is_drawn_over_the_moon_unless_asked():
    assert "Moon" in ft.plot.ground_track(to_moon()).get_title("left")
    assert "Earth" in ft.plot.ground_track(to_moon(), frame="itrf").get_title("left")


def test_an_hourly_track_is_a_smooth_line_that_breaks_at_the_edge_and_in_a_gap():
    states = ft.station("leo").state(T0 + 3600.0 * np.arange(7))
    track = ft.Track(states.t, states.r, states.v, gaps=[states.t[2:4]])
    (path,) = lines(ft.plot.ground_track(track), "path")
    assert np.nanmax(np.abs(np.diff(path, axis=0))) < 3
    assert np.nanmax(path[:, 1]) == pytest.approx(51.8, abs=0.2)
    assert np.nanmin(path[:, 0]) < -180 < 180 < np.nanmax(path[:, 0])
    assert np.isnan(path[:, 0]).mean() == pytest.approx(1 / 6, abs=0.02)


def test_states_are_joined_as_they_are():
    sites = ft.BodyFixed.from_geodetic(T0, [0.1, 0.2], [1.0, 1.1], frame="moon_me").to_state()
    (path,) = lines(ft.plot.ground_track(sites), "path")
    assert_allclose(np.radians(path), [[1.0, 0.1], [1.1, 0.2]])


def test_slips_are_refused():
    with pytest.raises(ValueError, match="path is 'leo'"):
        ft.plot.ground_track("leo")
    with pytest.raises(ValueError, match="a plan has its own"):
        ft.plot.ground_track(to_geo(), model=ft.Model())
