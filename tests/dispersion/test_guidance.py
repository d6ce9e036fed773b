import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm

import ftjax as ft
from ftjax.core.constants import DAY
from ftjax.dispersion import disperse as module
from ftjax.dispersion.errors import Draws
from tests.support.routes import planned, to_geo, to_moon

USUAL = {"thrust_sigma": 1e-3, "pointing_sigma": 1e-3, "timing_sigma": 0.5}
SMALL = {"thrust_sigma": 2e-5, "pointing_sigma": 2e-5, "timing_sigma": 0.02}
ENTRY = ft.Entry(121.92, np.radians(-6))


def rms(values):
    return np.sqrt(np.mean(values**2))


def assert_linear(cloud):
    linear, allowed = cloud.linear_covariance(), 4 * np.sqrt(2 / len(cloud))
    scale = np.sqrt(np.outer(np.diag(linear), np.diag(linear)))
    assert_allclose(np.cov(cloud.offset.T) / scale, linear / scale, atol=allowed)
    for each in cloud.correction_burns:
        if not each.approach:
            assert rms(each.dv) == pytest.approx(each.linear_rms, rel=allowed / 2, abs=1e-7)


def test_two_burns_to_the_moon_dock_and_hit_nothing():
    plan = planned("leo", "llo", max_burns=2)
    assert ft.disperse(plan, samples=200, **USUAL).failures["HIT_MOON"] > 20
    cloud = ft.disperse(plan, samples=400, corrections=2, **USUAL)
    assert cloud.failures == {}
    low, high = cloud.dv_budget_interval()
    assert plan.dv + 0.02 < low < cloud.dv_budget() < high < plan.dv + 0.08
    first, second, approach = cloud.correction_burns
    assert plan.depart < first.t < second.t < approach.t == plan.arrive
    assert first.flights == 400
    assert second.p99 < first.mean < first.p99
    assert np.sum(first.dv <= first.p99) == 396


def test_a_correction_costs_what_the_planner_would_pay_from_there():
    plan = to_geo()
    (start,), t = (leg.start for leg in plan.legs), plan.depart + 3600
    cloud = ft.disperse(plan, samples=6, velocity_sigma=0.003, corrections=[t])
    assert cloud.correction_burns[0].t == pytest.approx(t, abs=1e-3)
    assert cloud.miss.max() < 0.05
    best = []
    for error in Draws(cloud.sigmas, 0, 0, 6).undocking(0):
        off = ft.State(start.t, start.r, start.v + error[3:], start.mass)
        there = ft.propagate(off, t - start.t, burns=plan.burns[0], ship=plan.ship).final
        again = ft.plan(
            there, "geo", t, ship=plan.ship, max_wait=0, max_flight=DAY / 3, max_burns=2
        )
        best.append(plan.burns[0].dv + again.dv)
    assert np.ptp(best) > 0.005
    assert (cloud.dv > np.array(best) - 5e-5).all()
    assert np.mean(cloud.dv - best) < 0.001


def test_corrections_are_placed_where_they_are_cheap():
    plan, errors = to_moon(), USUAL | {"samples": 200, "navigation_sigma": (1.0, 1e-5)}
    placed = ft.disperse(plan, corrections=1, **errors)
    coasts = [(a.t0 + a.dt, b.t0) for a, b in zip(plan.burns, plan.burns[1:], strict=False)]
    for share in (0.25, 0.5, 0.9):
        # Burns that touch leave no coast to correct in.
        times = [start + share * (stop - start) for start, stop in coasts if stop > start + 60]
        assert placed.dv.mean() < ft.disperse(plan, corrections=times, **errors).dv.mean()


@pytest.mark.parametrize("route", [to_geo, to_moon])
@pytest.mark.parametrize(
    "errors",
    [SMALL, SMALL | {"cutoff": "dv"}, {"navigation_sigma": (0.02, 1e-6), "position_sigma": 0.01}],
    ids=["timed", "metered", "navigation"],
)
def test_guided_monte_carlo_agrees_with_linear_covariance(route, errors):
    assert_linear(ft.disperse(route(), samples=1000, corrections=2, **errors))


def test_a_wrong_estimate_moves_a_ship_that_was_on_the_plan():
    plan = to_geo()
    t = plan.burns[1].t0 - 4000
    cloud = ft.disperse(plan, samples=1000, corrections=[t], navigation_sigma=(0.1, 0.0))
    # So near the end gravity bends little, and the ship misses by what it thought that it would.
    assert rms(cloud.miss) == pytest.approx(0.1 * 3**0.5, rel=0.1)


def test_a_closing_approach_costs_what_hill_s_equations_say():
    plan = planned("geo", "geo")
    drifting, closed = (
        ft.disperse(plan, samples=20, position_sigma=1.5, corrections=n) for n in (0, 1)
    )
    away = (drifting.miss > 2) & (drifting.miss < 3.5)
    assert away.sum() > 5
    assert closed.probability == 1
    assert not closed.dv[drifting.docked].any()
    station = ft.station("geo").state(plan.depart)
    r, v = np.asarray(station.r), np.asarray(station.v)
    rate, up, normal = np.linalg.norm(v) / np.linalg.norm(r), r / np.linalg.norm(r), np.cross(r, v)
    axes = np.array([up, np.cross(normal, up), normal])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    hill = np.eye(6, k=3)
    hill[3, [0, 4]], hill[4, 3], hill[5, 2] = (3 * rate**2, 2 * rate), -2 * rate, -(rate**2)
    for offset, dv in zip(drifting.offset[away], closed.dv[away], strict=True):
        own = axes @ offset[:3]
        x, flow = expm(120 * hill) @ np.r_[own, -np.cross([0, 0, rate], own)], expm(1800 * hill)
        leaving = -np.linalg.solve(flow[:3, 3:], flow[:3, :3] @ x[:3])
        arriving = flow[3:] @ np.r_[x[:3], leaving]
        assert dv == pytest.approx(
            np.linalg.norm(leaving - x[3:]) + np.linalg.norm(arriving), rel=2e-3
        )


def test_an_entry_is_judged_by_its_angle_where_the_ship_meets_the_air():
    plan = ft.plan("geo", ENTRY, "2026-10-07")
    drifting = ft.disperse(plan, samples=100, thrust_sigma=1e-3)
    cloud = ft.disperse(plan, samples=100, corrections=2, **USUAL)
    assert drifting.probability < 0.5
    assert cloud.probability == 1
    planned_entry = ft.fly(plan).state_at(plan.arrive)
    for run in (drifting, cloud):
        r, v = planned_entry.r + run.offset[:, :3], planned_entry.v + run.offset[:, 3:]
        radius, speed = np.linalg.norm([r, v], axis=-1)
        assert_allclose(radius, 6378.137 + 121.92, atol=0.01)
        angle = np.arcsin((r * v).sum(axis=1) / (radius * speed))
        assert_array_equal(run.docked, speed * abs(angle - ENTRY.angle) < 0.005)
    assert_linear(ft.disperse(plan, samples=500, **SMALL))


@pytest.mark.slow
def test_a_flyby_on_the_floor_is_kept_above_it():
    parking = ft.Orbit(6578.137, i=0.5, epoch="2026-10-07", free=("raan", "nu"))
    plan = ft.plan(
        parking, ENTRY, "2026-10-07", via=[ft.Flyby(altitude=100)], max_burns=1, max_flight=8 * DAY
    )
    plan = dataclasses.replace(plan, floors=ft.Floors(moon=99.9))
    cloud = ft.disperse(plan, samples=200, corrections=4, navigation_sigma=(0.1, 1e-6), **USUAL)
    assert cloud.failures == {}
    assert cloud.dv_budget() < plan.dv + 0.08


def test_a_ship_that_cannot_be_corrected_is_counted():
    cloud = ft.disperse(to_moon(), samples=40, corrections=1, thrust_sigma=0.2)
    assert sum(cloud.failures.values()) == (~cloud.docked).sum()
    lost = cloud.status == ft.Status.NOT_CONVERGED
    assert lost.any()
    assert np.isnan(cloud.miss[lost]).all()
    assert cloud.correction_burns[-1].flights <= (~lost).sum()
    assert cloud.dv_budget() == np.inf
    assert "no 99% Δv budget" in str(cloud)


def test_a_guided_flight_does_not_depend_on_the_others(monkeypatch):
    errors = USUAL | {"corrections": 1, "navigation_sigma": (1.0, 1e-5)}
    few = ft.disperse(to_geo(), samples=40, **errors)
    monkeypatch.setattr(module, "_GUIDED_BLOCK", 16)
    assert_allclose(ft.disperse(to_geo(), samples=70, **errors).dv[:40], few.dv, rtol=1e-9)


@pytest.mark.slow
def test_a_spiral_is_flown_by_its_table_and_guided_by_its_steering():
    date, ship = "2026-10-07", ft.Ship(1000, 500, 0, 6, 2000)
    ends = ft.Orbit(24363.6, 0.73062, 0.12, epoch=date), ft.Orbit(42165.0, epoch=date, free=("nu",))
    plan = ft.plan(*ends, date, ship=ship, steering="free", max_flight=8 * DAY)
    drifting = ft.disperse(plan, samples=3, thrust_sigma=1e-3)
    there = plan.legs[0].target.state(plan.arrive)
    for factor, offset in zip(drifting.propellant / plan.propellant, drifting.offset, strict=True):
        own, seconds = ft.Ship(1000, 500, 0, 6 * factor, 2000), plan.arrive - plan.depart
        flown = ft.propagate(
            plan.legs[0].start, seconds, burns=plan.burns, ship=own, solver="dopri8"
        )
        assert_allclose(offset[:3], flown.final.r - there.r, atol=0.01)
    assert drifting.probability == 0
    assert ft.disperse(plan, samples=100, corrections=2, **USUAL).probability > 0.8
    eased = {"arrive_by": plan.arrive + DAY}
    cloud = ft.disperse(plan, samples=100, corrections=2, **USUAL | eased)
    assert cloud.probability == 1
    assert cloud.dv_budget() < plan.dv + 0.02
    small = SMALL | eased | {"thrust_sigma": 1e-6}
    for corrections in (0, 2):
        assert_linear(ft.disperse(plan, samples=400, corrections=corrections, **small))


@pytest.mark.slow
def test_a_ballistic_route_is_guided():
    date, real = "2026-10-07", ft.Model.real()
    parking = ft.Orbit(6578.137, i=0.5, epoch=date, free=("raan", "nu"))
    plan = ft.plan(parking, "nrho", date, model=real, max_wait=30 * DAY, max_flight=130 * DAY)
    assert plan.arrive - plan.depart > 60 * DAY
    assert ft.disperse(plan, samples=2).probability == 1
    cloud = ft.disperse(plan, samples=100, corrections=2, navigation_sigma=(1.0, 1e-5), **USUAL)
    assert cloud.probability == 1
    assert cloud.dv_budget() < plan.dv + 0.12
