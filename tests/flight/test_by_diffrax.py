"""`propagate` on Diffrax's own solvers gives the fused kernel's answers."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import DAY, EARTH_RADIUS, GM_MOON, SIMPLE, T0, about_moon, apart, on_orbit

TSIT5 = diffrax.Tsit5()
LOW, LUNAR = on_orbit(6800.0), about_moon(on_orbit(1900.0, 0.1, gm=GM_MOON))


def both_ways(state, duration, burns=(), model=SIMPLE, solver=TSIT5, **settings):
    """Burns are padded to two, so that the flights share their compilations."""
    burns = [*burns, *[ft.Burn(T0, 0.0, [1, 0, 0])] * (2 - len(burns))]
    given = {"burns": burns, "model": model, **settings}
    return [ft.propagate(state, duration, solver=each, **given) for each in (solver, "dopri8")]


def assert_alike(ours, fused, km=1e-3):
    assert ours.status == fused.status
    assert apart(ours.final.r, fused.final.r) < km
    assert apart(ours.final.v, fused.final.v) < 1e-2 * km
    assert ours.final.t == pytest.approx(float(fused.final.t), abs=km, rel=0)
    assert ours.final.mass == pytest.approx(float(fused.final.mass))


@pytest.mark.parametrize(
    ("state", "duration", "burns"),
    [
        (LOW, DAY, []),
        (LOW, 0.0, []),
        (LOW, -6000, [ft.Burn(T0 - 3000, 20, [0, 1, 1])]),
        (
            LOW,
            9000,
            [ft.Burn(T0, 300, [1, 0, 0.2], "orbit"), ft.Burn(T0 + 5e3, 9, [0, 1, 0], "rtn")],
        ),
        (LUNAR, 9000, [ft.Burn(T0 + 100, 20, [1, 0, 0], "orbit", "moon")]),
        (on_orbit(2e5), 9 * DAY, []),
    ],
    ids=["a day", "no time", "backward", "turning burns", "by the Moon", "across pieces"],
)
def test_a_flight_ends_where_the_kernels_does(state, duration, burns):
    ours, fused = both_ways(state, duration, burns)
    assert ours.ok
    assert_alike(ours, fused)


@pytest.mark.parametrize(
    ("state", "floors", "status"),
    [
        (on_orbit(6000.0, 0.3, nu=-2.0), ft.Floors(), ft.Status.HIT_EARTH),
        (about_moon(on_orbit(1000.0, 0.8, nu=-2.8, gm=GM_MOON)), ft.Floors(), ft.Status.HIT_MOON),
        (LOW, ft.Floors(earth=500), ft.Status.HIT_EARTH),
    ],
    ids=["Earth", "Moon", "from under it"],
)
def test_it_stops_on_a_floor(state, floors, status):
    ours, fused = both_ways(state, DAY, floors=floors)
    assert ours.status == status
    assert_alike(ours, fused)


@pytest.mark.parametrize(("depth", "status"), [(0.01, ft.Status.HIT_EARTH), (-0.01, ft.Status.OK)])
def test_a_dip_under_the_floor_inside_one_step_is_a_hit(depth, status):
    start = on_orbit(EARTH_RADIUS + 150 - depth, 0.7, nu=-1.0)
    given = {"model": ft.Model(gm_moon=0.0), "floors": ft.Floors(), "rtol": 1e-9}
    assert both_ways(start, 3000, **given)[0].status == status


def test_a_start_that_is_nan_fails_at_once():
    ours = both_ways(ft.State(T0, [np.nan, 0, 0], [0, 7, 0]), DAY)[0]
    assert (ours.status, ours.steps) == (ft.Status.INVALID_INPUT, 0)


@pytest.mark.parametrize("solver", [diffrax.Kvaerno5(), diffrax.LeapfrogMidpoint(), diffrax.Tsit5])
def test_a_solver_that_cannot_be_used_is_refused(solver):
    with pytest.raises(ValueError, match="an explicit Diffrax solver"):
        ft.propagate(LOW, 60, solver=solver)


@pytest.mark.slow
def test_every_force_and_a_steering_table_act_alike():
    forces = [ft.Drag(500.0), ft.RadiationPressure(500.0)]
    model = ft.Model.real(forces=forces, earth_field=ft.GravityField("egm2008", 4))
    table = ft.Burn(T0 + 50, 200, [[0, 1, 0], [0.3, 1, 0], [0, 1, 0.5]], "rtn", times=[0, 80, 200])
    assert_alike(*both_ways(on_orbit(6650.0), 6000, [table], model, diffrax.Dopri8()))


@pytest.mark.slow
def test_a_solver_with_no_estimate_of_its_error_flies_a_batch():
    states = ft.Orbit(9000, epoch=T0).state(T0 + np.arange(3.0), SIMPLE)
    ours, fused = (
        ft.propagate_many(states, 60.0, model=SIMPLE, solver=each, rtol=1e-10)
        for each in (diffrax.Euler(), "dopri8")
    )
    assert ours.ok.all()
    np.testing.assert_allclose(ours.final.r, fused.final.r, atol=0.02)


@pytest.mark.slow
def test_its_derivatives_are_the_kernels_in_reverse_mode_and_it_has_second_ones():
    def reach(x, solver):
        burns = [ft.Burn(T0 + x[0], x[1], [1, 0, 0.2], "orbit")]
        model = ft.Model(gm_moon=4900 + x[3])
        end = ft.propagate(LOW, 3000 + x[2], burns=burns, model=model, solver=solver).final
        return jnp.linalg.norm(end.r)

    at, nudge = np.array([100.0, 60.0, 0.0, 0.0]), np.array([0, 0.01, 0, 0])
    fused = jax.jit(jax.grad(lambda x: reach(x, "dopri8")))
    slopes, curvature = jax.jvp(jax.grad(lambda x: reach(x, TSIT5)), (at,), (100 * nudge,))
    np.testing.assert_allclose(slopes, fused(at), rtol=1e-5)
    secant = (fused(at + nudge) - fused(at - nudge)) / 0.02
    np.testing.assert_allclose(curvature, secant, rtol=1e-3, atol=1e-9)
