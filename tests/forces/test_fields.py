"""Gravity fields, against SciPy's harmonics, STK and GMAT."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.special import sph_harm_y_all

import ftjax as ft
from ftjax.forces.field import Field
from ftjax.forces.harmonics import pull
from tests.support.quick import quick_jit

DATA = Path(__file__).parent / "data"
CASES = json.loads((DATA / "published.json").read_text())
DATE = "2026-10-07"


def potential(field, r):
    n, m = np.ogrid[: field.degree + 1, : field.degree + 1]
    colatitude, longitude = np.arctan2(np.hypot(*r[:2]), r[2]), np.arctan2(r[1], r[0])
    harmonics = sph_harm_y_all(field.degree, field.degree, colatitude, longitude)[:, : m.size]
    harmonics *= (-1.0) ** m * np.sqrt(4 * np.pi * (2 - (m == 0)))
    terms = (field.cosines - 1j * field.sines) * (field.radius / np.linalg.norm(r)) ** (n + 1)
    return field.gm / field.radius * (terms * harmonics).real.sum()


@pytest.mark.parametrize(("name", "degree"), [("egm2008", 2), ("grgm900c", 100)])
def test_the_pull_and_its_gradient_are_the_potentials_even_at_a_pole(name, degree):
    field, rng = ft.GravityField(name, degree), np.random.default_rng(degree)
    places = np.vstack([[0, 0, 1], [0, 0, -1], [1, 0, 0], rng.normal(size=(5, 3))])
    places *= field.radius / np.linalg.norm(places, axis=1, keepdims=True)
    expansion, along = Field.of(field).expansion, rng.normal(size=(3, 8))
    with jax.numpy_rank_promotion("allow"):
        varied = quick_jit(lambda r: jax.jvp(lambda r: pull(expansion, r), (r,), (along,)))
        for radii in 1.01, 1.5, 200.0:
            r, step = radii * places.T, 2e-6 * radii * field.radius
            slopes = [
                [potential(field, x + d) - potential(field, x - d) for x in r.T]
                for d in step * np.eye(3)
            ]
            found, change = varied(r)
            size = np.abs(found).max()
            np.testing.assert_allclose(found, np.array(slopes) / (2 * step), atol=1e-6 * size)
            secant = (varied(r + step * along)[0] - varied(r - step * along)[0]) / (2 * step)
            np.testing.assert_allclose(change, secant, atol=1e-6 * np.abs(change).max())


def gap_to(case):
    """Metres from the published end, with the case's field as the only force."""
    path = DATA / f"{case['field']}.gfc"
    field = ft.GravityField(path if path.exists() else case["field"], case["degree"])
    t, lunar = case["t"] + np.array([0, case["duration"]]), field.body == "moon"
    if lunar:
        model = ft.Model(gm_earth=0, gm_moon=field.gm, switch_frames=True, moon_field=field)
    else:
        model = ft.Model(moon=False, gm_earth=field.gm, earth_field=field)
    centre = lunar * np.asarray(ft.body_state("moon", t, model).y)
    start = ft.State(t[0], *(centre[0] + case["start"]).reshape(2, 3))
    end = ft.propagate(start, case["duration"], model=model, rtol=1e-13, solver="dopri8").final
    return 1e3 * np.linalg.norm(end.r - centre[1, :3] - np.array(case["end"]))


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(each, id=each["id"], marks=[pytest.mark.slow] * (each["degree"] != 20))
        for each in CASES
    ],
)
def test_a_published_case_ends_within_10_m(case):
    assert gap_to(case) < 10


def test_the_traced_program_does_not_grow_with_the_degree():
    def length(degree):
        expansion = Field.of(ft.GravityField("grgm900c", degree)).expansion
        with jax.numpy_rank_promotion("allow"):
            return str(jax.make_jaxpr(pull)(expansion, np.ones((3, 4)))).count(" = ")

    assert length(100) == length(4)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ft.GravityField("egm2008", 71), "egm2008: degree is 71, and it ends at 70"),
        (lambda: ft.GravityField(DATA / "jgm3.gfc", 21), "jgm3.gfc: degree is 21"),
        (lambda: ft.GravityField("egm2008", 1), "degree is 1"),
        (lambda: ft.GravityField("egm2080", 4), "Did you mean 'egm2008'"),
        (lambda: ft.GravityField("none.gfc", 4), "none.gfc: No such file"),
        (lambda: ft.Model(earth_field=ft.GravityField("GRGM900C", 4)), "grgm900c.* the Moon"),
        (lambda: ft.Model(moon_field=ft.GravityField("egm2008", 4)), "egm2008.* the Earth"),
        (lambda: ft.Model(earth_field="egm2008"), "Give an ftjax.GravityField"),
        (lambda: ft.Model(moon=False, moon_field=ft.GravityField("grgm900c", 4)), "moon=False"),
    ],
)
def test_a_field_that_cannot_be_is_refused_by_name(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_a_plan_file_names_a_shipped_field_and_holds_any_other(tmp_path):
    model = ft.Model.precise(earth_field=ft.GravityField(DATA / "jgm3.gfc", 6))
    plan = ft.plan("geo", "geo", DATE)
    type(plan)(**vars(plan) | {"model": model}).save(tmp_path / "plan.json")
    written = json.loads((tmp_path / "plan.json").read_text())["model"]
    assert written["moon_field"] == {"name": "grgm900c", "degree": 50}
    assert written["earth_field"]["name"] == "jgm3"
    assert ft.load_plan(tmp_path / "plan.json").model == model


@pytest.mark.slow
def test_a_precise_plan_docks_only_in_its_own_model_and_has_slopes():
    plan = ft.plan("leo", "llo", DATE, model=ft.Model.precise(), max_burns=3)
    real = ft.plan("leo", "llo", DATE, model=ft.Model.real(), max_burns=3)
    assert plan.dv == pytest.approx(real.dv, rel=2e-3)
    start, flight = plan.legs[0].start, plan.arrive - plan.depart
    misses = [
        ft.propagate(
            start, flight, burns=plan.burns, model=each, solver="dopri8", rtol=1e-13
        ).final.r
        - ft.station("llo").state(plan.arrive, each).r
        for each in (plan.model, real.model)
    ]
    assert np.linalg.norm(misses[0]) < 0.01 < 1 < np.linalg.norm(misses[1])
    solve = ft.differentiable(plan)
    costs = [solve(ft.Ship(thrust=thrust)).propellant for thrust in (218e3, 222e3)]
    assert ft.sensitivities(plan).thrust == pytest.approx(float(costs[1] - costs[0]) / 4, rel=0.01)
