"""The shooting block, with a user's own residual and objective on it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ftjax as ft
from tests.support.quick import quick_jit
from tests.support.routes import planned, to_geo, to_moon

NUDGE = 0.01 * np.array([[1.0, -2.0, 1.0, 3.0], [2.0, 1.0, -1.0, 1.0]])


@pytest.mark.parametrize(
    ("route", "leg"),
    [
        (to_geo, 0),
        (to_moon, 0),
        (lambda: to_geo(cargo=30_000.0), 0),
        pytest.param(lambda: planned("geo", "llo", via=("l1",)), 1, marks=pytest.mark.slow),
        pytest.param(lambda: planned("leo", "geo", via=("polar",)), 0, marks=pytest.mark.slow),
        pytest.param(lambda: planned("leo", "geo", via=("polar",)), 1, marks=pytest.mark.slow),
    ],
    ids=["earth", "lunar", "over the tank", "via", "via over the tank", "its last leg"],
)
def test_x0_is_the_plan(route, leg):
    plan = route()
    block, flown = ft.shooting(plan, leg), plan.legs[leg]
    assert block.x0.shape == block.scale.shape == (len(flown.burns), 4)
    for trial in block(block.x0), block(block.x0.ravel(), plan.ship):
        assert trial.ok
        assert trial.enough == plan.enough
        assert np.linalg.norm(trial.mismatch[:3]) < 0.01
        assert trial.slack.min() > -1e-7
        assert (trial.dv, trial.propellant) == pytest.approx((flown.dv, flown.propellant))
        assert (trial.depart, trial.arrive) == pytest.approx((flown.start.t, flown.end), abs=1e-3)


def test_x_is_in_units_of_scale():
    block, x = ft.shooting(to_geo()), np.zeros((2, 4))
    x[1, 3] = 100.0 / block.scale[1, 3]
    trial = block(x)
    assert trial.arrive - to_geo().arrive == pytest.approx(100.0, abs=1e-3)
    assert np.linalg.norm(trial.mismatch[:3]) > 10


@pytest.mark.parametrize("mode", [jax.jacfwd, jax.jacrev])
def test_slopes_in_x_and_the_ship_agree_with_differences(mode):
    block = ft.shooting(to_geo())

    def outputs(z):
        ship = ft.Ship(cargo=5000 + 1e4 * z[8], thrust=220e3 * (1 + z[9]), isp=450 * (1 + z[10]))
        trial = block(NUDGE + z[:8].reshape(2, 4), ship)
        return jnp.append(trial.residual, jnp.stack([trial.dv, trial.propellant / 1e4]))

    def across(h):
        return outputs(h) - outputs(-h)

    # Fourth order, since a date rounds at 1e-7 s and short steps would measure that.
    differences = np.stack([(8 * across(h) - across(2 * h)) / 0.012 for h in 1e-3 * np.eye(11)], 1)
    np.testing.assert_allclose(mode(outputs)(np.zeros(11)), differences, rtol=1e-5, atol=1e-7)


@pytest.mark.slow
def test_a_users_residual_is_solved_under_jit_vmap_and_grad():
    plan = to_geo()
    block = ft.shooting(plan)

    def moved(delays):
        """The two-burn transfer that leaves and arrives this many seconds late."""

        def residual(x):
            trial = block(x)
            late = jnp.stack([trial.depart - plan.depart, trial.arrive - plan.arrive])
            return jnp.append(trial.residual, (late - delays) / 1e3)

        found = ft.levenberg_marquardt(residual, block.x0, tolerance=1e-9)
        # The first burn's prograde km/s, less the plan's.
        return found.x[0, 0] * block.scale[0, 0], found

    delays = np.array([[60.0, -60.0], [60.05, -60.0], [59.95, -60.0], [np.nan, 0.0]])
    (change, found), slopes = quick_jit(jax.vmap(jax.value_and_grad(moved, has_aux=True)))(delays)
    assert list(found.ok) == [True, True, True, False]
    assert slopes[0, 0] == pytest.approx(float(change[1] - change[2]) / 0.1, rel=1e-3)
    assert np.isnan(slopes[3]).all()

    trial = block(found.x[0])
    assert (trial.depart - plan.depart, trial.arrive - plan.arrive) == pytest.approx(delays[0])
    assert trial.dv > plan.dv
    assert trial.enough
    start = ft.station("leo").state(trial.depart)
    flight = ft.propagate(start, trial.arrive - trial.depart, burns=trial.burns, ship=plan.ship)
    assert np.linalg.norm(flight.final.r - ft.station("geo").state(trial.arrive).r) < 0.01


def test_a_trial_that_cannot_be_flown_has_no_residual():
    block, far = ft.shooting(to_geo()), np.zeros((2, 4))
    far[:, 3] = 1e10 / block.scale[:, 3]
    for x, status in (far, ft.Status.NO_SOLUTION), (np.nan * far, ft.Status.INVALID_INPUT):
        trial = block(x)
        assert trial.status == status
        assert np.isnan(trial.residual).all()


def test_bad_input_is_refused_by_name():
    block = ft.shooting(to_geo())
    with pytest.raises(ValueError, match=r"leg is 1, and the legs with burns are \[0\]"):
        ft.shooting(to_geo(), 1)
    with pytest.raises(ValueError, match=r"x has shape \(7,\). Give \(2, 4\)"):
        block(np.zeros(7))
    with pytest.raises(ValueError, match="ship is 'tug'"):
        block(block.x0, "tug")
