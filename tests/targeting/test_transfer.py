"""`transfer` docks on another integrator, for Hohmann's cost, and fails with a status."""

import jax
import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import DAY, GM_EARTH, SIMPLE, T0
from tests.support.judge import assert_docks

LOW, HIGH = ft.Orbit(7000, i=0.30, epoch=T0), ft.Orbit(12000, i=0.35, nu=0.8, epoch=T0)
STRONG = ft.Ship(thrust=1e7)


def docked(origin, target, flight, ship=STRONG, model=SIMPLE):
    """The transfer, once SciPy has flown it."""
    found = ft.transfer(origin, target, T0, flight, ship=ship, model=model)
    assert found.ok, found.message
    given = {"until": found.arrive, "target": target, "ship": ship, "model": model}
    plan = ft.plan_from_burns(origin, found.burns, **given)
    assert_docks(plan, within=0.02)
    assert (plan.dv, plan.propellant) == pytest.approx(np.array([found.dv, found.propellant]))
    first, last = plan.burns
    assert (first.t0, last.t0 + last.dt) == pytest.approx((T0, T0 + flight), abs=1e-6, rel=0)
    return found


@pytest.mark.slow
def test_half_a_turn_between_circles_costs_hohmanns_figure():
    hohmann = ft.hohmann(GM_EARTH, 7000, 12000)
    flight = float(hohmann.tof)
    ends = ft.Orbit(7000, epoch=T0), ft.Orbit(12000, nu=np.pi, epoch=T0 + flight)
    found = docked(*ends, flight, model=ft.Model(gm_moon=0.0))
    assert found.dv == pytest.approx(float(hohmann.total), rel=1e-4)


def test_between_lunar_orbits_it_costs_what_lamberts_arc_about_the_moon_does():
    ends = ft.Orbit(1900, epoch=T0, body="moon"), ft.Orbit(2500, nu=0.5, epoch=T0, body="moon")
    conic = ft.porkchop(*ends, [T0], [T0 + 3500], model=SIMPLE).dv.item()
    assert docked(*ends, 3500.0).dv == pytest.approx(conic, rel=2e-3)


def test_long_burns_dock_in_a_few_iterations():
    assert docked(LOW, HIGH, 4000.0, ft.Ship()).iterations <= 6


def test_it_takes_the_revolutions_that_are_cheapest():
    ahead = ft.Orbit(7000, i=0.30, nu=0.1, epoch=T0)
    flight = (6 - 0.1 / (2 * np.pi) - 0.02) * 2 * np.pi * np.sqrt(7000**3 / GM_EARTH)
    drift = 7000 * 0.1 / flight  # which each burn of Δv changes by 3Δv
    assert docked(LOW, ahead, flight).dv == pytest.approx(2 * drift / 3, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("a", "ahead"), [(6878, 0.3), (6878, 1.5), (6778, 0.1)])
def test_it_finds_the_planners_rendezvous_though_j2_turns_the_planes_for_hours(a, ahead):
    ends = ft.Orbit(6778, i=0.9, epoch=T0), ft.Orbit(a, i=0.9, nu=ahead, epoch=T0)
    plan = ft.plan(*ends, T0, max_burns=2, max_wait=0, max_flight=DAY)
    found = docked(*ends, plan.arrive - T0, ft.Ship(), ft.Model.real())
    assert found.dv < plan.dv + 1e-4


def test_it_joins_a_craft_with_its_own_mass_to_a_hold_point():
    there = LOW.state(T0 - 600, SIMPLE)
    docked(ft.State(there.t, there.r, there.v, 40_000.0), ft.Offset(HIGH, [0, -2, 0]), 4000.0)


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"ship": ft.Ship(propellant=1000)}, ft.Status.OUT_OF_PROPELLANT),
        ({"floors": ft.Floors(earth=1000)}, ft.Status.HIT_EARTH),
        ({"ship": ft.Ship(thrust=5e3)}, None),
    ],
    ids=["tank", "floor", "thrust"],
)
def test_a_failure_has_a_status_and_no_numbers(changes, status):
    found = ft.transfer(LOW, HIGH, T0, 4000.0, model=SIMPLE, **changes)
    assert not found.ok
    assert status in (None, found.status)
    assert np.isnan([found.dv, found.propellant, found.arrive, found.burns[1].t0]).all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"flight": -1.0}, "flight is -1"),
        ({"flight": 500 * DAY}, "at most 400 days"),
        ({"depart": T0 + np.arange(2)}, "jax.vmap"),
        ({"depart": 20261007}, "calendar date"),
        ({"depart": 2026}, "calendar date"),
        ({"origin": ft.State(T0, [7e6, 0, 0], [0, 7500, 0])}, "not metres"),
        ({"target": ft.Orbit(9000, epoch=T0, free="nu")}, "target leaves a choice"),
        ({"target": ft.Entry(120, -0.1)}, "target leaves a choice"),
        ({"origin": "loe"}, "Did you mean 'leo'"),
        ({"solver": "rk4"}, "solver"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(ValueError, match=words):
        ft.transfer(**{"origin": LOW, "target": HIGH, "depart": T0, "flight": 4e3} | changes)


@pytest.mark.slow
@pytest.mark.slowest
def test_a_batch_has_true_gradients_and_a_failed_row_spoils_no_other():
    def cost(late):
        return ft.transfer(LOW, HIGH, T0 + late, 4000.0, model=SIMPLE).dv

    search = jax.jit(jax.vmap(jax.value_and_grad(cost)))
    waits = np.array([99.5, 100.0, 100.5, np.nan, 2500.0])
    traced = search.trace(waits)
    # The same program suits a GPU, and there never calls back to the host.
    assert "callback" not in traced.lower(lowering_platforms=("cuda",)).as_text()
    dv, slope = search(waits)
    assert slope[1] == pytest.approx(float(dv[2] - dv[0]), rel=1e-4)
    assert np.isnan([dv[3:], slope[3:]]).all()


@pytest.mark.slow
def test_it_keeps_the_limits_of_the_engine():
    def status(longest):
        return ft.transfer(
            LOW, HIGH, T0, 4e3, model=SIMPLE, ship=ft.Ship(max_burn_time=longest)
        ).status

    expected = [ft.Status.BURN_TOO_LONG, ft.Status.OK, ft.Status.REST_TOO_SHORT]
    assert [status(longest) for longest in (50.0, 1000.0, 3900.0)] == expected
