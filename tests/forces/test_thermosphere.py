import json

import jax
import numpy as np
import pytest
from fit_atmosphere import Samples

import ftjax as ft
from ftjax.forces import thermosphere
from ftjax.forces.space_weather import shipped_weather

CSV = """\
DATE,BSRN,AP_AVG,F10.7_OBS,F10.7_DATA_TYPE,F10.7_OBS_CENTER81
2026-10-06,2634,7,201.5,OBS,180.0
2026-10-07,2634,31,210.0,OBS,181.5
2026-10-08,2634,12,190.0,PRD,182.0
2026-11-01,2635,,170.0,PRM,171.0
"""
TEXT = """\
BEGIN OBSERVED
2026 10 06 2634  8 {kp} 7 0.2 1 117 147.1 0 138.1 137.2 201.5 180.0 133.1
2026 10 07 2634  9 {kp} 31 0.2 1 117 147.1 0 138.1 137.2 210.0 181.5 133.1
END OBSERVED
BEGIN DAILY_PREDICTED
2026 10 08 2634 10 {kp} 12 0.2 1 117 147.1   138.1 137.2 190.0 182.0 133.1
END DAILY_PREDICTED
BEGIN MONTHLY_PREDICTED
2026 11 01 2635  7          83 117.8   118.8 125.3 170.0 171.0 124.4
END MONTHLY_PREDICTED
""".format(kp=" ".join(["10"] * 17))


@pytest.mark.parametrize(("km", "rms"), [(150, 0.007), (300, 0.007), (550, 0.01), (1200, 0.016)])
def test_the_density_is_nrlmsise_00s(km, rms):
    samples = Samples(7, 1000)
    ours = thermosphere.density(np, thermosphere.shipped_fit(), samples.point(float(km)))
    errors = ours / samples.model(float(km))[:, 0] - 1
    assert abs(errors.mean()) < 0.002
    assert np.sqrt(np.mean(errors**2)) < rms


def test_the_density_falls_all_the_way_up_with_no_jump():
    heights = np.arange(0.0, 2000.0, 0.1)
    point = thermosphere.point_of(np, 8e8, [6378.137 + heights, 0.0, 0.0], 150.0, 150.0, 10.0)
    steps = np.diff(np.log(thermosphere.density(np, thermosphere.shipped_fit(), point)))
    assert -0.1 / 4 < steps.min() < steps.max() < 0


def test_stks_day_of_the_iss():
    # From GMAT's acceptance tests. The drag moves the craft by 81 km.
    start = ft.State(
        "2004-06-01T12:00",
        [-4453.783586, -5038.203756, -426.384456],
        [3.831888, -2.887221, -6.018232],
    )
    model = ft.Model(moon=False, gm_earth=398600.4415, forces=[ft.Drag(20.0, f107=150, ap=15)])
    end = ft.propagate(start, 86400, ship=ft.Ship(1000, 0), model=model, solver="dopri8").final
    assert np.linalg.norm(end.r - np.array([-620.61715, 4744.20685, 4755.73484])) < 0.81


def test_the_indices_are_those_of_the_date():
    # The storm of May 2024, with the flux of the day before.
    flux, mean, ap = shipped_weather().at(ft.to_seconds("2024-05-11T12:00"))
    assert (round(float(ap)), round(float(flux))) == (271, 223)
    assert 170 < mean < 185
    drag = ft.Drag(1.0)
    for first, last, words in [
        ("2020-01-01", "2020-02-01", "observed indices"),
        ("2026-01-01", "2027-01-01", "observed, then forecast indices"),
        ("2041-01-01", "2042-01-01", "forecast, then mean-cycle indices"),
    ]:
        assert drag.air_between(ft.to_seconds(first), ft.to_seconds(last)).endswith(f"with {words}")
    cycle = shipped_weather().table[-4029:, 1]
    assert 65 < cycle.min() < 85 < 160 < cycle.max() < 200


def test_the_density_has_two_derivatives_along_a_path():
    def density(seconds):
        r = np.array([5000.0, 3000.0, 3500.0]) + seconds * np.array([-4.0, 6.0, 1.0])
        return 1e12 * ft.Drag(1.0).density(8e8 + seconds, r)

    slope = jax.grad(density)
    np.testing.assert_allclose(slope(0.0), density(0.5) - density(-0.5), rtol=1e-4)
    np.testing.assert_allclose(jax.jacfwd(slope)(0.0), slope(0.5) - slope(-0.5), rtol=1e-4)


def test_more_flux_thickens_the_air_by_its_derivative():
    def density(flux):
        return ft.Drag(1.0, f107=flux, ap=10).density(8e8, np.array([6778.0, 0.0, 0.0]))

    slope = float(density(150.01) - density(149.99)) / 0.02
    assert float(jax.grad(density)(150.0)) == pytest.approx(slope, rel=1e-6, abs=0)
    assert slope > 0


@pytest.mark.parametrize("text", [CSV, TEXT, "\ufeff" + CSV.lower().replace("\n", "\r\n\r\n")])
def test_a_newer_file_takes_the_place_of_its_dates(text, tmp_path):
    (path := tmp_path / "weather").write_bytes(text.encode())
    weather = ft.Drag(1.0, indices=path).indices
    noon, before = ft.to_seconds("2026-10-07T12:00"), ft.to_seconds("2020-01-01")
    np.testing.assert_allclose(weather.at(noon), [201.5, 181.5, 31], atol=1e-3)
    assert weather.sources(noon, noon + 86400) == ["observed", "forecast"]
    assert weather.at(before) == shipped_weather().at(before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no day of indices"),
        (CSV[:-10], "it has the row .2026-11-01"),
        (CSV.replace("10-08", "10-07"), "2026-10-07 is repeated"),
        (TEXT[: TEXT.index("END DAILY")], "cut short"),
    ],
)
def test_a_bad_file_is_refused(text, message, tmp_path):
    (path := tmp_path / "weather").write_text(text)
    with pytest.raises(ValueError, match=message):
        ft.Drag(1.0, indices=path)


def test_a_stored_plan_keeps_its_air(tmp_path):
    def with_air(drag):
        plan = ft.load_plan("tests/released/data/plan-v3.json")
        return type(plan)(**vars(plan) | {"model": ft.Model.real(forces=[drag])})

    (newer := tmp_path / "weather").write_text(CSV)
    plan, path = with_air(ft.Drag(1.0, indices=newer)), tmp_path / "plan.json"
    plan.save(path)
    loaded = ft.load_plan(path)
    assert loaded.to_json() == plan.to_json()
    assert loaded.model.forces[0].indices.at(plan.depart) == plan.model.forces[0].indices.at(
        plan.depart
    )

    document = json.loads(plan.to_json())
    document["model"]["forces"] = [{"kind": "drag", "area": 1.0, "cd": 2.2}]
    path.write_text(json.dumps(document))
    assert ft.load_plan(path).model.forces[0].atmosphere == "exponential"
