import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ftjax as ft
from ftjax import plot
from tests.support.routes import planned, to_geo, to_moon

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")

T0, HOUR = ft.to_seconds("2026-10-07"), 3600.0


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def words(ax):
    return [text.get_text() for text in ax.texts]


def test_importing_it_does_not_import_matplotlib():
    code = "import sys, ftjax.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_plane_shows_the_path_between_its_stations_with_true_sizes_and_marked_burns():
    plan, ax = to_geo(), plt.subplots()[1]
    assert plot.trajectory(plan, ax, plane="xz") is ax
    ends = ft.station("leo").state(plan.depart).r, ft.station("geo").state(plan.arrive).r
    assert_allclose(drawn(ax, "path")[0].get_xydata()[[0, -1]], np.array(ends)[:, ::2], atol=0.1)
    assert drawn(ax, "earth")[0].radius == 6378.137
    assert not drawn(ax, "moon")
    prices = {f"{k}: {1e3 * burn.dv:,.0f} m/s" for k, burn in enumerate(plan.burns)}
    assert set(words(ax)) == prices | {"Earth", "leo", "geo"}
    assert ax.get_aspect() == 1


def test_the_rotating_frame_keeps_the_moon_on_its_x_axis():
    ax = plot.trajectory(ft.fly(to_moon()), frame="rotating")
    (moon,) = drawn(ax, "moon")
    distance = np.linalg.norm(ft.station("l1").state(to_moon().arrive).r) / (1 - 0.1509342834)
    assert_allclose(moon.center, [distance, 0], atol=20)
    assert moon.radius == 1737.4


@pytest.mark.parametrize("frame", ["inertial", "rotating", "moon"])
def test_every_frame_keeps_the_true_distance_from_its_centre(frame):
    ax = plot.trajectory_3d(to_moon(), frame=frame, funnel=True)
    radii = np.linalg.norm(drawn(ax, "path")[0].get_data_3d(), axis=0)
    leaves = np.linalg.norm(to_moon().legs[0].start.r)
    found, true = (radii[-1], 1837.4) if frame == "moon" else (radii[0], leaves)
    assert found == pytest.approx(true, abs=0.1)
    spans = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1)
    assert np.ptp(spans / ax.get_box_aspect()) < 1e-6 * spans.max()


def test_reach_crops_the_view_and_the_funnel_leaves_it_alone():
    plain, shaded = (
        plot.trajectory(to_moon(), frame="moon", reach=5000, funnel=funnel) for funnel in (0, 1)
    )
    assert plain.dataLim.width < 12_000
    assert_allclose(shaded.dataLim.get_points(), plain.dataLim.get_points())
    # The deepest level is at the Moon's surface.
    depth = np.sqrt(4902.8 / 1737.4 + 398600.4 / 390_000)
    assert shaded.collections[0].levels[-1] == pytest.approx(depth, rel=0.02)


def test_altitude_and_mass_run_between_the_plans_own_numbers():
    plan = to_moon()
    heights = plot.altitude(plan)
    leaves = np.linalg.norm(plan.legs[0].start.r) - 6378.137
    assert drawn(heights, "earth")[0].get_ydata()[0] == pytest.approx(leaves, abs=0.1)
    days, lunar = drawn(heights, "moon")[0].get_xydata()[-1]
    assert (days * 86400, lunar) == pytest.approx((plan.arrive - plan.depart, 100), abs=0.1)
    masses = drawn(plot.mass(plan), "mass")[0].get_ydata()
    assert_allclose(masses[[0, -1]], [57000, 57000 - plan.propellant])


def test_the_primer_is_drawn_over_the_whole_flight():
    plan = to_moon()
    days, lengths = drawn(plot.primer(plan), "primer")[0].get_data()
    assert_allclose(lengths, ft.primer(plan).magnitude)
    assert_allclose(days[[0, -1]], [0, (plan.arrive - plan.depart) / 86400], atol=0.01)


def test_windows_show_every_row_that_docks():
    found = ft.search_windows("leo", "geo", T0, T0 + 12 * HOUR, max_burns=2)
    for against in "depart", "arrive":
        ax = plot.windows(found, against=against)
        dots = np.concatenate([each.get_offsets() for each in ax.collections])
        assert_allclose(np.sort(dots[:, 1]), np.sort(found.dv[found.ok]))
        first = matplotlib.dates.num2date(dots[:, 0].min())
        assert ft.to_seconds(first) == pytest.approx(getattr(found, against)[found.ok].min(), abs=1)


def test_many_windows_are_drawn_as_the_cheapest_of_each_day(monkeypatch):
    monkeypatch.setattr(plot.searches, "_MOST_DOTS", 4)
    found = ft.search_windows("leo", "geo", T0, T0 + 60 * HOUR, max_burns=2)
    ax, days = plot.windows(found), (found.depart - found.depart[0]) // (24 * HOUR)
    least = [found.dv[days == day].min() for day in range(3)]
    assert_allclose(ax.collections[0].get_offsets()[:, 1], least)
    assert len(drawn(ax, "costlier")[0].get_ydata()) == found.ok.sum() - 3


def test_the_porkchop_marks_its_cheapest_cell():
    hours = np.linspace(0, 3, 20), np.linspace(2, 10, 30)
    grid = ft.porkchop("leo", "geo", *(T0 + HOUR * each for each in hours))
    ax, (row, column) = plot.porkchop(grid, max_dv=9), grid.best()
    assert_allclose(ax.lines[0].get_xydata(), [[hours[0][row], hours[1][column]]])
    assert_allclose(ax.collections[0].get_array().filled(np.nan), grid.dv.T)
    assert ax.collections[0].get_clim() == (grid.dv[row, column], 9)


def test_a_cloud_counts_the_flights_that_it_cannot_draw():
    cloud = ft.disperse(to_moon(), samples=100, thrust_sigma=3e-4)
    ax, hit = plot.dispersion(cloud), cloud.failures["HIT_MOON"]
    assert sum(len(each.get_offsets()) for each in ax.collections) == 100 - hit
    assert f"Not drawn: {hit} hit the Moon" in ax.texts[0].get_text()


def test_the_cloud_lies_in_its_linear_ellipse():
    ax = plot.dispersion(ft.disperse(to_geo(), samples=500, pointing_sigma=1e-3, timing_sigma=1))
    points = np.concatenate([each.get_offsets() for each in ax.collections])
    inside = drawn(ax, "linear")[0].get_path().contains_points(points)
    assert len(points) == 500
    assert 0.97 < inside.mean() < 1  # 1 − exp(−9/2) = 98.9%


def test_the_animation_has_its_frames(tmp_path):
    ax = plt.subplots(figsize=(4, 3))[1]
    assert plot.animate(to_moon(), tmp_path / "flight.gif", ax, frames=3) is ax
    with pytest.importorskip("PIL.Image").open(tmp_path / "flight.gif") as gif:
        assert gif.n_frames == 3
    assert [path.name for path in tmp_path.iterdir()] == ["flight.gif"]


@pytest.mark.parametrize("route", [to_geo, to_moon, lambda: planned("leo", "leo")])
def test_the_overview_is_one_figure_of_four_panels(route, tmp_path):
    figure = plot.overview(route())
    figure.savefig(tmp_path / "plan.png", dpi=30)
    assert len(figure.axes) == 4
    assert figure.get_suptitle().endswith("docks")


def test_a_flight_that_hits_the_earth_is_drawn_as_a_failure():
    figure = plot.overview(to_geo().with_burn(0, prograde=-1.0))
    assert figure.get_suptitle().endswith("does not dock")
    assert "no dock" in words(figure.axes[0])


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda plan: plot.trajectory(plan, frame="rotate"), "Did you mean 'rotating'"),
        (lambda plan: plot.trajectory(plan, plane="ab"), "Unknown plane"),
        (lambda plan: plot.trajectory(plan, reach=-1), "reach is -1"),
        (lambda plan: plot.trajectory_3d(plan, plt.subplots()[1]), "projection='3d'"),
        (lambda plan: plot.animate(plan, "flight.mp4"), "ends in .gif"),
        (lambda plan: plot.animate(plan, "flight.gif", frames=10**6), "frames is 1000000"),
        (plot.windows, "result of ftjax.search_windows"),
        (plot.porkchop, "result of ftjax.porkchop"),
        (plot.dispersion, "result of ftjax.disperse"),
    ],
)
def test_bad_input_is_refused_by_name(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(to_geo())
