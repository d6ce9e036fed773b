"""The primer vector, against Lawden's conditions and against planning again."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import GM_EARTH, HOUR
from ftjax.planning import pipeline
from ftjax.planning.stages import improve
from tests.support.judge import assert_docks
from tests.support.routes import planned, random_pair

DATE = "2026-10-07"
STRONG = ft.Ship(thrust=1e7)
APART = ft.Orbit(7000, i=0.2, epoch=DATE), ft.Orbit(20000, 0.3, 1.3, 2.0, 1.0, epoch=DATE)


def at(primer, t):
    return np.array([np.interp(t, primer.t, component) for component in primer.vector.T])


@pytest.mark.parametrize("ends", [APART, ("geo", "llo")], ids=["about the Earth", "to the Moon"])
def test_it_is_each_burns_unit_direction_and_shorter_between(ends):
    plan = ft.plan(*ends, DATE, ship=STRONG)
    primer = ft.primer(plan)
    for burn in plan.burns:
        np.testing.assert_allclose(at(primer, burn.t0 + burn.dt / 2), burn.heading, atol=0.01)
    assert 0.9 < plan.primer_peak == primer.peak < 1.1


def test_it_is_each_burns_direction_across_many_revolutions():
    ends = ft.Orbit(7000, i=0.9, epoch=DATE), ft.Orbit(7100, 0.002, 0.905, nu=1.5, epoch=DATE)
    plan = ft.plan(*ends, DATE, ship=STRONG, max_wait=0, max_flight=20 * HOUR)
    assert np.diff([burn.t0 for burn in plan.burns]).max() > 14 * HOUR
    primer = ft.primer(plan)
    for burn in plan.burns[1:-1] or plan.burns:
        np.testing.assert_allclose(at(primer, burn.t0 + burn.dt / 2), burn.heading, atol=0.05)


def test_it_obeys_the_gravity_gradient():
    primer = ft.primer(ft.plan(*APART, DATE, ship=STRONG, max_burns=2))
    t, vector, r = (each[primer.coasting][:3] for each in (primer.t, primer.vector, primer.r))
    second = 2 * np.polyfit(t - t[1], vector, 2)[0]
    out = r[1] / np.linalg.norm(r[1])
    expected = GM_EARTH / np.linalg.norm(r[1]) ** 3 * (3 * out * (out @ vector[1]) - vector[1])
    assert np.linalg.norm(second - expected) < 0.1 * np.linalg.norm(expected)


def test_it_is_the_gradient_of_the_cost_in_the_first_velocity():
    # The floor binds, so the primer jumps on the way.
    start, kick = ft.Orbit(6798, i=0.9, epoch=DATE).state(DATE), np.array([2e-6, -1e-6, 1e-6])
    limits = {"max_wait": 0, "max_flight": 1.5 * HOUR, "max_burns": 3, "ship": STRONG}
    target = ft.Orbit(6798, i=0.9, nu=0.12, epoch=DATE)
    plan = ft.plan(start, target, DATE, floors=ft.Floors(earth=255), **limits)
    lowest = np.linalg.norm(ft.fly(plan).path(500).r, axis=1).min()
    assert lowest == pytest.approx(6633.137, abs=0.5)
    again = ft.differentiable(plan)
    ahead, behind = (again(origin=ft.State(DATE, start.r, start.v + k)).dv for k in (kick, -kick))
    assert (behind - ahead) / 2 == pytest.approx(ft.primer(plan).vector[0] @ kick, rel=0.01)


def test_a_burn_is_added_where_it_peaks(monkeypatch):
    limits = {"ship": STRONG, "model": ft.Model()}
    ends = random_pair(13)
    plain, best = (ft.plan(*ends, DATE, max_burns=count, **limits) for count in (2, None))
    assert plain.primer_peak > 1.1

    def only_two(request):
        return guesses(request.replace(journey=request.journey.with_options(max_burns=2)))

    guesses = pipeline.guesses
    monkeypatch.setattr(pipeline, "guesses", only_two)
    monkeypatch.setattr(improve, "_FORESEEN", 0.0)
    mended = ft.plan(*ends, DATE, **limits)
    assert_docks(mended)
    assert len(mended.burns) > 2
    assert best.dv < mended.dv < 0.998 * plain.dv


def test_a_loaded_plan_has_the_same_and_an_edited_one_has_none(tmp_path):
    plan = planned("leo", "geo")
    plan.save(tmp_path / "plan.json")
    assert ft.load_plan(tmp_path / "plan.json").primer_peak == pytest.approx(plan.primer_peak)
    edited, idle = plan.with_burn(1, t0=plan.burns[1].t0 + 0.01), ft.plan("leo", "leo", DATE)
    assert np.isnan([edited.primer_peak, idle.primer_peak]).all()
    with pytest.raises(ValueError, match="was edited"):
        ft.primer(edited)
