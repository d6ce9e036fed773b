"""Levenberg–Marquardt on textbook problems, most from Moré, Garbow and Hillstrom (1981)."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import least_squares

import ftjax as ft

TIMES = np.linspace(0.0, 4.0, 12)
READINGS = 3.0 * np.exp(-0.7 * TIMES) + 0.3 * np.sin(5 * TIMES)


def rosenbrock(x):
    return jnp.stack([10 * (x[1] - x[0] ** 2), 1 - x[0]])


def powell_singular(x):
    a, b, c, d = x
    return [a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2]


def powell_badly_scaled(x):
    return jnp.stack([1e4 * x[0] * x[1] - 1, jnp.exp(-x).sum() - 1.0001])


def decay(x, readings=READINGS):
    return x[0] * jnp.exp(-x[1] * TIMES) - readings


@pytest.mark.parametrize(
    ("residual", "start", "root"),
    [
        (rosenbrock, [-1.2, 1.0], pytest.approx([1, 1], abs=1e-9)),
        (powell_singular, [3, -1, 0, 1], pytest.approx([0] * 4, abs=1e-4)),
        (powell_badly_scaled, [0.0, 1.0], pytest.approx([1.098e-5, 9.106], rel=1e-3)),
    ],
)
def test_it_finds_the_published_root(residual, start, root):
    found = ft.levenberg_marquardt(residual, start, max_iterations=300)
    assert found.ok
    assert np.asarray(found.x) == root
    assert np.linalg.norm(found.residual) <= 1e-10


def test_a_fit_and_its_slopes_in_the_data_agree_with_scipy():
    def fit(readings):
        found = ft.levenberg_marquardt(lambda x: decay(x, readings), [1.0, 0.1])
        return found.x, found

    def reference(readings):
        def misfit(x):
            return x[0] * np.exp(-x[1] * TIMES) - readings

        return least_squares(misfit, [1.0, 0.1], "cs", xtol=1e-15, ftol=1e-15, gtol=1e-15).x

    slopes, found = jax.jit(jax.jacrev(fit, has_aux=True))(READINGS)
    assert found.ok
    assert np.linalg.norm(found.residual) > 0.5
    np.testing.assert_allclose(found.x, reference(READINGS), rtol=1e-5)
    steps = 1e-3 * np.eye(TIMES.size)
    differences = [(reference(READINGS + h) - reference(READINGS - h)) / 2e-3 for h in steps]
    np.testing.assert_allclose(slopes.T, differences, atol=1e-4)


def test_a_batch_of_roots_has_exact_slopes_and_fails_lane_by_lane():
    def root(square):
        found = ft.levenberg_marquardt(lambda x: x**2 - square, 1.0)
        return found.x, found

    squares = np.array([4.0, 1.0, -1.0, np.nan])
    slopes, found = jax.jit(jax.vmap(jax.jacfwd(root, has_aux=True)))(squares)
    statuses = ft.Status.OK, ft.Status.OK, ft.Status.NOT_CONVERGED, ft.Status.INVALID_INPUT
    assert tuple(found.status) == statuses
    # The second starts at its root, where unrolled steps would give a slope of zero.
    np.testing.assert_allclose(slopes, [0.25, 0.5, np.nan, np.nan])
    assert np.isnan(found.residual[3]).all()


def test_too_few_equations_give_the_nearest_solution_as_a_pytree():
    found = ft.levenberg_marquardt(lambda p: p["x"] ** 2 + p["y"] ** 2 - 1, {"x": 3, "y": 4})
    assert found.ok
    assert (found.x["x"], found.x["y"]) == pytest.approx((0.6, 0.8))


def test_a_step_into_nan_is_retried_shorter():
    found = ft.levenberg_marquardt(lambda x: jnp.log(x) + 3, 1.0)
    assert found.ok
    assert found.x == pytest.approx(np.exp(-3))


def test_a_given_jacobian_is_used_and_the_iterations_are_bounded():
    @jax.jit
    def solve(steepness, most):
        return ft.levenberg_marquardt(
            lambda x: x - 1, 0.0, jacobian=lambda x: steepness * jnp.eye(1), max_iterations=most
        )

    exact, slow, cut = solve(1.0, 100), solve(2.0, 100), solve(2.0, 10)
    assert exact.ok
    assert slow.ok
    assert exact.iterations < 6 < 30 < slow.iterations
    assert (cut.status, cut.iterations) == (ft.Status.NOT_CONVERGED, 10)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tolerance": -1.0}, "tolerance is -1"),
        ({"max_iterations": 0}, "max_iterations is 0"),
        ({"x0": []}, "x0 is"),
        ({"x0": "near"}, "x0 is 'near'"),
        ({"residual": lambda x: x[:0]}, "residual returns no number"),
        ({"jacobian": lambda x: jnp.eye(3)}, r"jacobian returns shape \(3, 3\). Return \(2, 2\)"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(ValueError, match=message):
        ft.levenberg_marquardt(**{"residual": rosenbrock, "x0": [0.0, 0.0]} | changes)
