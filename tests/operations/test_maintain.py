import matplotlib
import numpy as np
import pytest
from numpy import radians

import ftjax as ft
from ftjax.core.constants import GM_EARTH

START, DAY = "2027-01-01", 86400.0
COMSAT = ft.Ship(2500, 500, 0, 22, 290)
LOW = ft.Orbit(6778.137, i=radians(51.6), epoch=START)


def offsets(plan, longitude, count=500):
    where = ft.BodyFixed.from_state(ft.fly(plan).path(count), "itrf")
    return np.degrees([where.longitude, where.latitude]) - [[longitude], [0]]


def test_a_slot_is_kept_and_its_plan_is_an_ordinary_one(tmp_path):
    plan = ft.maintain(ft.geo_slot(radians(60)), START, 60, box=radians(0.05), ship=COMSAT)
    assert plan.ok
    assert np.abs(offsets(plan, 60)).max() < 0.05
    # The plane drifts by 0.93° in 2027, and each degree costs 53.7 m/s. The box holds 0.05°.
    assert 0.5 < plan.dv / (0.0537 * (0.93 * 60 / 365 - 0.05)) < 1.5
    plan.save(tmp_path / "plan.json")
    assert ft.fly(ft.load_plan(tmp_path / "plan.json")).docked
    ft.write_opm(plan, tmp_path / "plan.opm")
    assert len(ft.read_burns(tmp_path / "plan.opm", ship=COMSAT)) == len(plan.burns)
    matplotlib.use("agg")
    assert np.abs(ft.plot.box(plan, box=radians(0.05)).lines[0].get_xydata()).max() < 0.05
    matplotlib.pyplot.close("all")


def test_an_electric_ship_keeps_its_own_limits():
    ship = ft.Ship(2500, 100, 0, 0.17, 1600, max_burn_time=3600, needs_sunlight=True)
    plan = ft.maintain(ft.geo_slot(radians(-30)), "2027-03-01", 40, box=radians(0.05), ship=ship)
    assert plan.ok
    assert ft.fly(plan).docked
    assert np.abs(offsets(plan, -30)).max() < 0.05
    assert 1000 < max(burn.dt for burn in plan.burns) <= 3600


@pytest.mark.parametrize(
    ("ship", "box", "words"),
    [
        (ft.Ship(2500, 100, 0, 0.001, 1600), 0.05, "too small for this ship"),
        (ft.Ship(2500, 0.1, 0, 22, 290), 0.05, "tank runs dry"),
    ],
)
def test_a_box_that_cannot_be_kept_is_refused(ship, box, words):
    plan = ft.maintain(ft.geo_slot(0.0), START, 60, box=radians(box), ship=ship)
    assert not plan.ok
    assert words in plan.reason


@pytest.mark.parametrize(
    ("place", "given", "message"),
    [
        (LOW, {}, "Give a box"),
        (LOW, {"box": 1e-3}, "only a geo_slot has a box"),
        (ft.geo_slot(0.0), {"box": 0.05}, "box is 0.05"),
        ("llo", {"band": 2.0}, "an Earth orbit"),
        (LOW, {"band": 2.0, "constraints": [ft.MaxEclipse(60)]}, "InView"),
    ],
)
def test_bad_arguments(place, given, message):
    with pytest.raises(ValueError, match=message):
        ft.maintain(place, START, 10, **given)


@pytest.mark.slow
def test_a_year_costs_what_the_handbooks_say():
    model = ft.Model.real(earth_field=ft.GravityField("egm2008", 8))
    plan = ft.maintain(
        ft.geo_slot(radians(120)), START, 365, box=radians(0.05), ship=COMSAT, model=model
    )
    north = sum(burn.dv for burn in plan.burns if burn.direction[2])
    assert len(plan.burns) <= 80
    assert np.abs(offsets(plan, 120, 4000)).max() < 0.05
    assert north == pytest.approx(0.0537 * (0.93 - 0.0475), rel=0.02)
    assert plan.dv - north == pytest.approx(0.00205, rel=0.1)  # Soop's, for that longitude


@pytest.mark.slow
@pytest.mark.parametrize(
    "given",
    [
        {"ship": ft.Ship(950, 50, 0, 20, 220)},
        {"ship": ft.Ship(950, 50, 0, 0.02, 1500, needs_sunlight=True)},
        {"ship": ft.Ship(950, 50, 0, 20, 220), "constraints": [ft.InView(ft.Site(0.7, 0.0), 30)]},
    ],
)
def test_a_band_costs_what_the_air_takes(given):
    model = ft.Model(moon=False, forces=[ft.Drag(10.0, f107=150, ap=15)])
    plan = ft.maintain(LOW, START, 12, band=0.5, model=model, **given)
    assert plan.ok, plan.reason
    path = ft.fly(plan).path(2000)
    axes = 1 / (2 / np.linalg.norm(path.r, axis=1) - np.vecdot(path.v, path.v) / GM_EARTH) - LOW.a
    assert np.abs(axes).max() < 0.5
    start = LOW.state(START, model)
    end = ft.propagate(start, 12 * DAY, ship=given["ship"], model=model, solver="dopri8").final
    sunk = LOW.a - float(ft.elements_from_state(GM_EARTH, end.r, end.v).a)
    assert plan.dv == pytest.approx((sunk + float(axes[-1])) * 7.669 / (2 * LOW.a), rel=0.06)


@pytest.mark.slow
def test_a_wide_band_is_kept_near_its_top_where_the_air_is_thin():
    model = ft.Model(moon=False, forces=[ft.Drag(10.0, f107=150, ap=15)])
    ship = ft.Ship(950, 50, 0, 20, 220)
    narrow, wide = (ft.maintain(LOW, START, 90, band=km, model=model, ship=ship) for km in (1, 10))
    # With a scale height H, exp(a/H) falls steadily. The least is to hold the top and then glide.
    height, rate, reach = 58.0, float(narrow.dv) * 2 * LOW.a / 7.669 + 0.95, 9.5
    glide = 2 * height * np.sinh(reach / height)
    least = (reach + (rate - glide) * np.exp(-reach / height)) * 7.669 / (2 * LOW.a)
    assert 0.98 * least < wide.dv < 1.08 * least
    path = ft.fly(wide).path(2000)
    axes = 1 / (2 / np.linalg.norm(path.r, axis=1) - np.vecdot(path.v, path.v) / GM_EARTH) - LOW.a
    assert np.abs(axes).max() < 10


@pytest.mark.slow
def test_a_band_is_kept_by_long_burns_in_sunlight_or_in_view_of_one_site():
    orbit = ft.Orbit(6778.137, i=radians(51.6), epoch="2027-01-01")
    given = {"band": 3.0, "model": ft.Model.real(forces=[ft.Drag(10.0, f107=150, ap=15)])}
    electric = ft.Ship(950, 50, 0, 0.02, 1500, needs_sunlight=True)
    assert ft.maintain(orbit, "2027-01-01", 40, ship=electric, **given).ok
    chain = ft.InView([ft.Site(0.7, east) for east in np.arange(0.0, 2.0, 0.3)])
    weak = ft.Ship(950, 50, 0, 1.0, 220)
    assert ft.maintain(orbit, "2027-01-01", 20, ship=weak, constraints=[chain], **given).ok


@pytest.mark.slow
def test_a_craft_that_decays_is_refused():
    model = ft.Model(moon=False, forces=[ft.Drag(10.0, f107=150, ap=15)])
    plan = ft.maintain(LOW, START, 12, band=0.5, model=model, ship=ft.Ship(950, 50, 0, 1e-3, 1500))
    assert "decays" in plan.reason
