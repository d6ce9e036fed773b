import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ftjax import nbody
from ftjax.core.status import Status
from tests.nbody.support import approx, binary, planets
from tests.support.quick import quick_jit
from tests.twobody.support import differences

MASSES, R, V = planets(3)


def both_slopes(loss, x, step):
    """The gradient and finite differences, from one compilation."""
    both = quick_jit(jax.value_and_grad(loss))
    return both(x)[1], differences(lambda x: both(x)[0], x, step)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["verlet", "dopri8"])
def test_gradients_in_masses_and_states_agree_with_finite_differences(method):
    def loss(x):
        masses, r, v = x[:3], x[3:12].reshape(3, 3), x[12:].reshape(3, 3)
        run = nbody.simulate(masses, r, v, 7, 0.05, method=method, G=1, samples=2)
        return run.r[-1, 1, 0] + run.v[-1, 2, 1] ** 2 + run.closest.distance[1, 2]

    x = np.concatenate([MASSES, R.ravel(), V.ravel()])
    assert_allclose(*both_slopes(loss, x, 1e-6), rtol=1e-6, atol=1e-7)


def test_forward_and_reverse_mode_agree_on_every_sample():
    def path(v):
        return nbody.simulate(MASSES, R, v, 1, 0.1, method="yoshida4", G=1).r[:, 1, 0]

    forward, reverse = quick_jit(lambda v: (jax.jacfwd(path)(v), jax.jacrev(path)(v)))(V)
    assert_allclose(forward, reverse, atol=1e-14)
    assert forward[1, 1, 0] == approx(0.1, rel=0.01)


def test_the_duration_and_the_step_may_be_traced():
    def end(duration, step):
        run = nbody.simulate(MASSES, R, V, duration, step, G=1)
        return run.r[-1, 1, 0], run

    rate, run = quick_jit(jax.grad(end, has_aux=True))(2.0, 1e-3)
    assert run.t.tolist() == [0, 2]
    assert rate == approx(run.v[-1, 1, 0], rel=1e-5)


@pytest.mark.slow
def test_gradients_pass_through_a_force_a_kick_and_a_merger():
    def loss(x):
        kick, light = nbody.Kick("1", x[0], [x[1], 0.02, 0]), nbody.Radiation("0", beta=x[2])
        system = binary(0.9, radii=[x[3], 0.2], kicks=[kick], forces=[light])
        run = nbody.evolve(system, 5, 0.1, method="adaptive_leapfrog", eta=0.01, samples=2)
        return run.r[-1, 0, 0] + run.mergers.heat[1] + run.mergers.t[1]

    x = np.array([0.505, -0.05, 0.1, 0.3])
    assert_allclose(*both_slopes(loss, x, 1e-5), rtol=1e-4)


@pytest.mark.parametrize(("size", "method"), [(131, "verlet"), (9, "dopri8")])
def test_vmap_runs_an_ensemble_and_a_bad_member_fails_alone(size, method):
    def fly(masses, v):
        return nbody.simulate(masses, R, v, 7, 0.05, method=method, G=1, samples=2)

    rng = np.random.default_rng(0)
    masses, v = MASSES * rng.uniform(0.9, 1.1, (size, 3)), V + rng.normal(0, 0.01, (size, 3, 3))
    masses[1, 2] = -1e-3
    runs = jax.jit(jax.vmap(fly))(masses, v)
    assert np.flatnonzero(~runs.ok).tolist() == [1]
    assert runs.status[1] == Status.INVALID_INPUT
    assert np.isnan(runs.r[1]).all()
    for k in (0, size - 1):
        alone = fly(masses[k], v[k])
        assert_allclose(runs.r[k], alone.r, atol=1e-11)
        assert_allclose(runs.closest.distance[k], alone.closest.distance, atol=1e-11)
        assert_allclose(runs.closest.t[k], alone.closest.t, atol=1e-9)
    assert_allclose(runs.energy[-1], alone.energy, rtol=1e-12)
    with pytest.raises(ValueError, match="ensemble"):
        _ = runs.final


def test_an_ensemble_of_large_systems_keeps_its_energy():
    masses, r, v = planets(60)
    fly = jax.vmap(lambda m: nbody.simulate(m, r, v, 1, 0.01, G=1, samples=2).energy)
    before, after = jax.jit(fly)(np.linspace(0.9, 1.1, 8)[:, None] * masses).T
    assert_allclose(after, before, rtol=1e-5)


def test_vmap_nests_and_goes_inside_grad():
    def end(mass, G):
        return nbody.simulate(jnp.stack([1.0, mass]), R[:2], V[:2], 1, 0.1, G=G, samples=2).r[
            -1, 1, 0
        ]

    masses, constants = np.linspace(0, 0.1, 8), np.array([1.0, 1.1])
    grid = quick_jit(jax.vmap(jax.vmap(end, (0, None)), (None, 0)))(masses, constants)
    assert grid[1, 5] == approx(end(masses[5], 1.1), abs=1e-14)
    slopes = quick_jit(jax.grad(lambda m: jax.vmap(end, (0, None))(m, 1.0).sum()))(masses)
    assert slopes[5] == approx(differences(lambda m: end(m[0], 1.0), masses[5:6])[0])


def test_bad_numbers_under_jit_are_a_status():
    @jax.jit
    def status(masses, r, duration, step):
        return nbody.simulate(masses, r, V, duration, step, G=1).status

    assert status(MASSES, R, 1.0, 0.1) == Status.OK
    for bad in [
        (-MASSES, R, 1.0, 0.1),
        (MASSES, R[[0, 1, 1]], 1.0, 0.1),
        (MASSES, R * np.nan, 1.0, 0.1),
        (MASSES, R, np.inf, 0.1),
        (MASSES, R, np.nan, 0.1),
        (MASSES, R, 1.0, 0.0),
        (MASSES, R, 1.0, -0.1),
    ]:
        assert status(*bad) == Status.INVALID_INPUT


def test_new_numbers_and_longer_runs_compile_nothing(caplog):
    nbody.simulate(MASSES, R, V, 7, 0.05, G=1, samples=2)
    with jax.log_compiles():
        nbody.simulate(2 * MASSES, R.tolist(), V, 11.5, 0.01, G=0.5, samples=2)
    assert "Compiling" not in caplog.text
