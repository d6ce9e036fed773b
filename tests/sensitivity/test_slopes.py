"""Derivatives in the numbers of a job, second derivatives, large changes, and the optax helper."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import ftjax as ft
from ftjax.core.constants import EARTH_RADIUS, GM_EARTH
from tests.support import jobs as cases
from tests.support.jobs import DATE, DAY, STRONG, circle, hohmann

pytestmark = pytest.mark.slow

replace = dataclasses.replace


def ahead(km):
    return ft.Offset(circle(400, 51.6), jnp.array([0.0, 1.0, 0.0]) * km)


def rested():
    limits = {"max_burns": 2, "max_flight": 6500, "min_coast": 6000}
    return ft.plan(circle(400, 20, free="nu"), circle(9000, 20), DATE, ship=STRONG, **limits)


CHANGES = {
    "a free orbit's tilt": (
        cases.raised,
        lambda x: {"origin": ft.Orbit(EARTH_RADIUS + 300, i=x, epoch=DATE, free=("raan", "nu"))},
        np.radians(28),
        1e-3,
    ),
    "an entry's angle": (
        cases.deorbited,
        lambda x: {"target": ft.Entry(120, x)},
        np.radians(-1.5),
        1e-4,
    ),
    "a hold point": (cases.held, lambda x: {"target": ahead(x)}, 2.0, 0.05),
    "keep_out": (lambda: cases.held(1.9), lambda x: {"keep_out": x}, 1.9, 0.01),
    "min_coast": (rested, lambda x: {"min_coast": x}, 6000.0, 20.0),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(each, marks=[pytest.mark.slow] * (each == "keep_out")) for each in CHANGES],
)
def test_a_slope_agrees_with_solving_again(name):
    planned, change, x, step = CHANGES[name]
    solve = ft.differentiable(plan := planned())

    def dv(x):
        return solve(**change(x)).dv

    assert dv(x) == pytest.approx(plan.dv, rel=1e-3)
    secant = (dv(x + step) - dv(x - step)) / (2 * step)
    assert abs(secant) * step > 1e-7
    assert jax.grad(dv)(x) == pytest.approx(float(secant), rel=0.02)


def test_slopes_in_a_slot_and_in_the_longest_burn():
    ship = replace(cases.comsat().ship, max_burn_time=3600)
    solve = ft.differentiable(cases.comsat())

    def longest(seconds, longitude):
        found = solve(replace(ship, max_burn_time=seconds), target=ft.geo_slot(longitude))
        return max(burn.dt for burn in found.burns), found.dv

    at, step = (3600.0, np.radians(-101)), 0.01
    slopes = jax.jacfwd(longest, (0, 1))(*at)
    assert slopes[0][0] == pytest.approx(1, abs=1e-3)
    secant = (longest(at[0], at[1] + step)[1] - longest(at[0], at[1] - step)[1]) / (2 * step)
    assert slopes[1][1] == pytest.approx(float(secant), rel=0.05, abs=1e-6)


def test_a_longer_stay_puts_off_the_next_leg_by_as_much():
    via = [ft.Stop(circle(1500), stay=DAY)]
    plan = ft.plan(circle(400), circle(3000, free="nu"), DATE, ship=STRONG, via=via)
    solve, idle = ft.differentiable(plan), plan.legs[1].start.t - plan.legs[0].end
    found = solve(via=[replace(via[0], stay=idle + 300)])
    assert found.burns[2].t0 - (found.burns[1].t0 + found.burns[1].dt) >= idle + 300 - 1e-3


def to_radius(solve):
    def dv(radius):
        return solve(target=ft.Orbit(radius, i=np.radians(20), epoch=DATE, free="nu")).dv

    return dv


@pytest.fixture(scope="module")
def climb():
    return ft.plan(circle(400, 20), circle(2000, 20, free="nu"), DATE, ship=STRONG, max_burns=2)


@pytest.mark.slowest
def test_second_derivatives_are_hohmanns(climb):
    dv, radius = to_radius(ft.differentiable(climb)), EARTH_RADIUS + 2000

    def closed_form(radius):
        return ft.hohmann(GM_EARTH, EARTH_RADIUS + 400, radius).total

    exact = float(jax.hessian(closed_form)(radius))
    assert jax.hessian(dv)(radius) == pytest.approx(exact, rel=0.01)
    assert jax.grad(jax.grad(dv))(radius) == pytest.approx(exact, rel=0.01)


def test_a_large_change_is_followed(climb):
    assert climb.arrive - climb.depart < 3600  # no needless lap
    heights = np.array([900.0, 12000.0, 30000.0])
    found = jax.vmap(to_radius(ft.differentiable(climb)))(EARTH_RADIUS + heights)
    np.testing.assert_allclose(found, [hohmann(400, each) for each in heights], rtol=3e-3)


def test_another_kind_of_place_is_refused(climb):
    with pytest.raises(
        ValueError, match="target is a fixed place, and the plan's is an Orbit with nu"
    ):
        ft.differentiable(climb)(target="geo")


def test_a_trial_has_rows_for_what_is_free_and_gives_any_state():
    plan = cases.raised()
    shoot = ft.shooting(plan)
    trial, middle = shoot(shoot.x0), 0.5 * (plan.depart + plan.arrive)
    assert shoot.x0.shape == shoot.scale.shape == (len(plan.burns) + 1, 4)
    assert np.abs(trial.mismatch).max() < 1e-3
    np.testing.assert_allclose(trial.state_at(middle).r, ft.fly(plan).state_at(middle).r, atol=1e-3)
    turned = shoot.x0 + 1e-3 * (np.arange(shoot.x0.size) == 4 * len(plan.burns)).reshape(-1, 4)
    assert np.abs(shoot(turned).mismatch).max() > 1


def test_the_helper_finds_the_radius_that_hohmann_does():
    def cost(log_radius, solve):
        target = ft.Orbit(jnp.exp(log_radius), i=np.radians(20), epoch=DATE, free="nu")
        return (solve(circle(400, 20), target, DATE, ship=STRONG, max_burns=2).dv - 2.0) ** 2

    descent = ft.optimise_design(cost, np.log(9000.0), optax.sgd(0.06), 12, replan_every=8)
    assert hohmann(400, np.exp(descent.best) - EARTH_RADIUS) == pytest.approx(2.0, abs=0.01)
    assert descent.planned == (0, 8)
    assert descent.costs.shape == descent.designs.shape == (12,)
