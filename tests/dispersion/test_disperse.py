import dataclasses
import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ftjax as ft
from ftjax.dispersion import errors as module
from tests.flight.support import SIMPLE
from tests.support.flown import SAVED
from tests.support.routes import planned, to_geo, to_moon

SMALL = {
    "thrust_sigma": 1e-5,
    "pointing_sigma": 1e-4,
    "timing_sigma": 0.1,
    "position_sigma": 0.05,
    "velocity_sigma": 1e-4,
}
USUAL = SMALL | {"thrust_sigma": 1e-3, "pointing_sigma": 1e-3}


@functools.cache
def two_legs():
    return ft.load_plan(SAVED / "polar_via_geo.json")


@pytest.mark.parametrize("route", [to_geo, to_moon, two_legs])
def test_with_no_errors_every_flight_is_the_plan(route):
    plan, cloud = route(), ft.disperse(route(), samples=3)
    assert (len(cloud), cloud.probability) == (3, 1.0)
    assert cloud.miss.max() <= plan.miss + 1e-3
    assert_allclose([cloud.dv_budget(), *cloud.dv], plan.dv, rtol=1e-9)
    assert_allclose(cloud.propellant, plan.propellant, rtol=1e-9)


def test_a_tenth_of_a_percent_of_thrust_moves_the_arrival_at_geo_by_290_km():
    plan = planned("leo", "geo", model=SIMPLE, max_burns=2)
    cloud = ft.disperse(plan, samples=10_000, thrust_sigma=1e-3)
    assert np.sqrt(np.mean(cloud.miss**2)) == pytest.approx(290, rel=0.02)
    assert np.sqrt(np.trace(cloud.linear_covariance()[:3, :3])) == pytest.approx(290, rel=0.01)
    assert cloud.probability < 0.01
    assert cloud.dv_budget() == np.inf
    assert (cloud.status[~cloud.docked] == ft.Status.MISSED_DOCK).all()


@pytest.mark.parametrize("cargo", [5000.0, 15000.0])
def test_a_thrust_error_holds_the_burn_times_even_when_the_plan_ends_dry(cargo):
    assert to_geo(cargo).enough == (cargo == 5000)
    plan = to_geo(cargo).loaded()
    cloud = ft.disperse(plan, samples=8, thrust_sigma=1e-3)
    factors = cloud.propellant / plan.propellant
    assert factors.min() < 1 < factors.max()
    target = ft.station("geo").state(plan.arrive)
    for factor, offset in zip(factors, cloud.offset, strict=True):
        ship = ft.Ship(dry_mass=1.0, thrust=220e3 * factor)
        start, duration = plan.legs[0].start, plan.arrive - plan.depart
        flown = ft.propagate(start, duration, burns=plan.burns, ship=ship, solver="dopri8")
        assert_allclose(offset[:3], flown.final.r - target.r, atol=1e-3)
        assert_allclose(offset[3:], flown.final.v - target.v, atol=1e-7)


@pytest.mark.parametrize("kind", SMALL)
def test_monte_carlo_agrees_with_linear_covariance(kind):
    cloud = ft.disperse(to_geo(), samples=2000, **{kind: SMALL[kind]})
    linear = cloud.linear_covariance()
    scale = np.sqrt(np.outer(np.diag(linear), np.diag(linear)))
    assert_allclose(np.cov(cloud.offset.T) / scale, linear / scale, atol=4 * np.sqrt(2 / 2000))


def test_linear_covariance_holds_at_the_moon():
    cloud = ft.disperse(to_moon(), samples=512, thrust_sigma=1e-7, pointing_sigma=1e-6)
    ratios = np.diag(np.cov(cloud.offset.T)) / np.diag(cloud.linear_covariance())
    assert_allclose(ratios, 1, atol=4 * np.sqrt(2 / 512))


def test_errors_have_the_stated_size():
    stay = ft.disperse(planned("leo", "leo"), samples=4000, position_sigma=1.0, velocity_sigma=1e-4)
    assert_allclose(stay.offset.std(axis=0), [1, 1, 1, 1e-4, 1e-4, 1e-4], rtol=0.05)
    assert stay.probability == pytest.approx(0.7385, abs=0.025)  # χ² with three degrees, under 4

    # With only the last burn left, a turn moves the end velocity by its Δv, on two axes.
    plan = to_geo()
    leg = plan.legs[0]
    craft = ft.fly(plan).state_at(leg.burns[1].t0)
    leg = dataclasses.replace(leg, origin=craft, start=craft, burns=leg.burns[1:])
    last = ft.disperse(dataclasses.replace(plan, legs=(leg,)), samples=4000, pointing_sigma=1e-3)
    assert np.sqrt(np.mean(last.closing**2)) == pytest.approx(2**0.5 * 1e-3 * leg.dv, rel=0.03)


def test_a_seed_fixes_each_flight_however_many_there_are(monkeypatch):
    monkeypatch.setattr(module, "_STREAM", 128)
    few, many = (ft.disperse(to_geo(), samples=count, seed=7, **USUAL) for count in (130, 300))
    assert_array_equal(few.offset, many.offset[:130])
    assert np.unique(many.miss).size == 300
    assert not np.isin(ft.disperse(to_geo(), samples=130, seed=8, **USUAL).miss, many.miss).any()


@pytest.mark.parametrize("route", [to_geo, to_moon, two_legs])
def test_corrections_dock_for_about_one_percent_more(route):
    plan = route()
    cloud = ft.disperse(plan, samples=200, corrections=2, **USUAL)
    assert ft.disperse(plan, samples=200, **USUAL).probability < 0.05
    assert cloud.probability == 1
    assert (cloud.miss < 2).all()
    assert (cloud.closing < 0.005).all()
    assert 1.002 < cloud.dv_budget() / plan.dv < 1.02
    assert np.sum(cloud.dv <= cloud.dv_budget()) == 198
    assert "200 of 200 flights dock" in str(cloud)


def test_corrections_cost_nothing_without_errors_and_grow_in_proportion():
    plan = to_geo()
    extra = [
        ft.disperse(plan, samples=100, corrections=1, thrust_sigma=sigma).dv_budget() - plan.dv
        for sigma in (0.0, 1e-4, 2e-4)
    ]
    assert abs(extra[0]) < 1e-5
    assert extra[2] == pytest.approx(2 * extra[1], rel=0.05)


def test_a_flight_that_needs_more_than_the_tank_does_not_dock_but_counts_in_the_budget():
    plan = to_geo()
    tank = plan.propellant + 40
    tight = dataclasses.replace(plan, ship=ft.Ship(cargo=45000 - tank, propellant=tank))
    cloud, roomy = (
        ft.disperse(each, samples=200, corrections=2, **USUAL) for each in (tight, plan)
    )
    assert 0 < cloud.probability < 1
    assert_array_equal(cloud.docked, cloud.propellant <= tank)
    assert cloud.dv_budget() == roomy.dv_budget()
    assert "need more propellant" in str(cloud)
    assert cloud.failures == {"OUT_OF_PROPELLANT": (~cloud.docked).sum()}


def test_a_missed_dock_ends_the_flight_on_that_leg():
    plan = two_legs()
    cloud = ft.disperse(plan, samples=200, thrust_sigma=3e-6)
    first = cloud.leg == 0
    assert 0 < first.sum() < 200
    assert (cloud.status[first] == ft.Status.MISSED_DOCK).all()
    assert_allclose(cloud.dv[first], plan.legs[0].dv, rtol=1e-4)
    # The thrust error is the only one, so each offset is the covariance's one direction.
    errors = cloud.propellant[~first] / plan.propellant - 1
    sigma = np.sqrt(np.trace(cloud.linear_covariance(1)[:3, :3]))
    assert_allclose(cloud.miss[~first], np.abs(errors) / 3e-6 * sigma, atol=plan.miss + 2e-3)


def test_an_impact_has_a_status_and_no_miss():
    cloud = ft.disperse(to_moon(), samples=100, thrust_sigma=3e-4)
    hit = cloud.status == ft.Status.HIT_MOON
    assert hit.any()
    assert_array_equal(np.isnan(cloud.miss), hit)
    assert not cloud.docked[hit].any()
    assert cloud.failures == {"MISSED_DOCK": (~hit).sum(), "HIT_MOON": hit.sum()}
    assert f"{hit.sum()} hit the Moon" in str(cloud)
    assert f"Miss, of the {(~hit).sum()} that arrive" in str(cloud)


def test_an_accelerometer_gives_each_burn_its_planned_dv():
    plan = to_geo()
    timed, metered = (
        ft.disperse(plan, samples=6, thrust_sigma=1e-3, cutoff=by) for by in ("time", "dv")
    )
    assert_allclose(metered.dv, plan.dv, rtol=1e-12)
    for factor, offset in zip(timed.propellant / plan.propellant, metered.offset, strict=True):
        burns = [ft.Burn(each.t0, each.dt / factor, each.direction) for each in plan.burns]
        end = max(plan.arrive, burns[-1].t0 + burns[-1].dt)
        ship = ft.Ship(dry_mass=1.0, thrust=220e3 * factor)
        flown = ft.propagate(plan.legs[0].start, end - plan.depart, burns=burns, ship=ship)
        assert_allclose(offset[:3], flown.final.r - ft.station("geo").state(end).r, atol=1e-3)
    ratio = np.mean(metered.miss**2) / np.trace(metered.linear_covariance()[:3, :3])
    assert ratio == pytest.approx(
        np.mean((timed.propellant / plan.propellant - 1) ** 2) / 1e-6, rel=0.01
    )


def test_the_budget_s_interval_covers_the_true_percentile_as_often_as_it_says():
    cloud, rng = ft.disperse(to_geo(), samples=1000), np.random.default_rng(0)
    runs = [dataclasses.replace(cloud, dv=rng.exponential(size=1000)) for _ in range(600)]
    low, high = np.array([run.dv_budget_interval(0.99, 0.9) for run in runs]).T
    true = -np.log(0.01)
    assert 0.005 < np.mean(low > true) < 0.07
    assert 0.005 < np.mean(high < true) < 0.07
    # 0.99 to the power of 367 is just over 2.5%.
    assert ft.disperse(to_geo(), samples=367).dv_budget_interval()[1] == np.inf
    assert ft.disperse(to_geo(), samples=368).dv_budget_interval()[1] < np.inf


def test_a_flight_goes_on_from_the_plan_s_nodes():
    plan = to_geo()
    leg = plan.legs[0]
    node = ft.fly(plan).state_at(leg.end - 3000)
    node = ft.State(node.t, node.r + np.array([0.0, 0.0, 0.5]), node.v)
    jumping = dataclasses.replace(plan, legs=(dataclasses.replace(leg, nodes=(node,)),))
    assert_allclose(ft.disperse(jumping, samples=2).offset[:, 2], 0.5, atol=0.02)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"samples": 10**9}, "samples is 1000000000. Give a whole number from 1 to 1,000,000"),
        ({"samples": 0}, "samples is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"corrections": 1.5}, "corrections is 1.5"),
        ({"thrust_sigma": 1}, "0.001 is 0.1%"),
        ({"pointing_sigma": np.nan}, "pointing_sigma is nan"),
        ({"timing_sigma": -1}, "timing_sigma is -1"),
        ({"position_sigma": [1, 2, 3]}, "Give one number"),
        ({"cutoff": "accelerometer"}, "cutoff"),
        ({"navigation_sigma": 1.0}, "Give a pair"),
        ({"navigation_sigma": (1.0, -1)}, r"navigation_sigma\[1\] is -1"),
        ({"navigation_sigma": (1.0, 0.0)}, "Ask for corrections too"),
        ({"corrections": ["2026-10-06"]}, "not coasting on a leg"),
        ({"corrections": np.arange(101) + 8e8}, "at most 100"),
        ({"plan": "plan.json"}, "ftjax.load_plan"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, words):
    with pytest.raises(ValueError, match=words):
        ft.disperse(**{"plan": to_geo()} | arguments)


def test_a_correction_in_a_burn_is_refused():
    with pytest.raises(ValueError, match="not coasting on a leg"):
        ft.disperse(to_geo(), corrections=[to_geo().depart + 60])


def test_a_plan_with_no_route_is_refused_with_its_reason():
    with pytest.raises(ValueError, match="plan has no route"):
        ft.disperse(ft.plan("leo", "geo", "2026-10-07", floors=ft.Floors(earth=1000)))
