import dataclasses
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from scipy.optimize import brentq

import ftjax as ft
from ftjax.core.constants import GM_EARTH
from ftjax.twobody.conics import along_ellipse

MESSAGE = Path(__file__).parents[2] / "docs" / "data" / "message.cdm"
THREAT = ft.read_conjunction(MESSAGE)
SHIP, TWO_BODY, HOUR = ft.Ship(500, 20, 0, 20, 220), ft.Model(moon=False), 3600.0
GIVEN = {"ship": SHIP, "model": TWO_BODY}


def left_by(plan, threat):
    moved = ft.fly(plan).state_at(threat.t)
    return float(dataclasses.replace(threat, craft=moved).probability)


def test_an_ellipse_is_followed_as_kepler_has_it():
    random = np.random.default_rng(0)
    r, v = random.normal([7000, 0, 0], 99, (9, 3)), random.normal([0, 8.5, 1], 0.5, (9, 3))
    dt = random.uniform(-1e5, 1e5, 9)
    for k, ours in enumerate(np.hstack(along_ellipse(GM_EARTH, r, v, dt))):
        np.testing.assert_allclose(
            ours, np.ravel(ft.kepler(GM_EARTH, r[k], v[k], dt[k])), atol=1e-6
        )


def test_no_impulse_along_the_path_is_cheaper():
    plan = ft.avoid(THREAT, THREAT.t - 5 * HOUR, **GIVEN)
    assert plan.ok
    assert 0.97e-6 < left_by(plan, THREAT) < 1.01e-6

    def excess(share, lead):
        r, v = along_ellipse(GM_EARTH, THREAT.craft.r, THREAT.craft.v, -lead)
        moved = ft.State(
            THREAT.t, *along_ellipse(GM_EARTH, r, v * (1 + share / np.linalg.norm(v)), lead)
        )
        return dataclasses.replace(THREAT, craft=moved).probability - 1e-6

    leads = np.linspace(0.5, 5, 28) * HOUR
    least = min(abs(brentq(excess, 0, end, (lead,))) for lead in leads for end in (-2e-3, 2e-3))
    assert 0.97 * least < plan.dv < 1.001 * least


def test_dodging_one_does_not_meet_another():
    date = THREAT.t - 5 * HOUR
    alone = ft.avoid(THREAT, date, **GIVEN)
    end, later = ft.fly(alone).final, THREAT.t + 2 * HOUR
    unmoved, moved = (
        ft.State(later, *ft.kepler(GM_EARTH, own.r, own.v, 2 * HOUR)) for own in (THREAT.craft, end)
    )
    trap = ft.State(later, moved.r, np.cross(moved.v, moved.r) / np.linalg.norm(moved.r))
    second = ft.Conjunction(unmoved, trap, 1e-3 * np.eye(3), 1e-3 * np.eye(3), radius=0.015)
    assert second.probability < 1e-6 < dataclasses.replace(second, craft=moved).probability
    both = ft.avoid([second, THREAT], date, **GIVEN)
    assert max(left_by(both, THREAT), left_by(both, second)) < 1.02e-6
    assert alone.dv < both.dv < 2 * alone.dv


def test_a_weak_engine_burns_for_long():
    plan = ft.avoid(
        THREAT, THREAT.t - 12 * HOUR, ship=ft.Ship(500, 20, 0, 0.002, 1500), model=TWO_BODY
    )
    assert plan.burns[0].dt > 1000
    assert left_by(plan, THREAT) < 1.02e-6


def test_more_lead_never_costs_more():
    found = ft.sweep_avoidance(THREAT, THREAT.t - HOUR * np.linspace(0.2, 12, 30), **GIVEN)
    assert found.ok.all()
    assert (np.diff(found.dv) < 2e-3 * found.dv[1:]).all()
    assert (found.after < 1e-6).all()
    assert found.plan(7).dv == pytest.approx(found.dv[7])
    assert found.to_csv().count("\n") == 31


def test_a_safe_pass_needs_no_burn():
    plan = ft.avoid(THREAT, THREAT.t - HOUR, probability=0.05, **GIVEN)
    assert (plan.ok, plan.burns) == (True, ())


def test_what_cannot_be_done_is_refused_by_name():
    date, craft = THREAT.t - HOUR, THREAT.craft
    slow = dataclasses.replace(THREAT, other=ft.State(craft.t, THREAT.other.r, craft.v + 1e-4))
    assert "too slow" in ft.avoid(slow, date, **GIVEN).reason
    assert "stronger engine" in ft.avoid(THREAT, THREAT.t - 5, **GIVEN).reason
    assert (
        "the tank holds"
        in ft.avoid(THREAT, date, ship=ft.Ship(500, 1e-4, 0, 20, 220), model=TWO_BODY).reason
    )
    with pytest.raises(ValueError, match="Give a date in the 30 days before it"):
        ft.avoid(THREAT, THREAT.t + 1, **GIVEN)
    elsewhere = (ft.State(own.t + 600, own.r, own.v) for own in (craft, THREAT.other))
    with pytest.raises(ValueError, match="not of one craft"):
        ft.avoid(
            [THREAT, ft.Conjunction(*elsewhere, np.eye(3), np.eye(3), radius=0.01)], date, **GIVEN
        )


def test_the_encounter_is_drawn_before_and_after():
    matplotlib.use("agg")
    found = ft.sweep_avoidance(THREAT, THREAT.t - HOUR * np.array([5, 1]), **GIVEN)
    ax = ft.plot.encounter(THREAT, plan=found.plan(0))
    before, after = (np.linalg.norm(line.get_xydata()) for line in ax.lines[-2:])
    assert before == pytest.approx(1e3 * THREAT.miss)
    assert after > before
    np.testing.assert_allclose(ft.plot.lead_time(found).lines[0].get_xdata(), [1, 5])
    matplotlib.pyplot.close("all")
