"""The constrained solver on problems whose answers are published or plain."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import nnls

from ftjax.core.status import Status
from ftjax.numerics.minimise import Effort, Evaluation, Terms, minimise
from ftjax.numerics.trust_region import Quadratic, trust_step


def hock_schittkowski_71(x, least_product):
    cost = x[0] * x[3] * x[:3].sum() + x[2]
    slack = jnp.concatenate([(x.prod() - least_product)[None] / 25, x - 1, 5 - x])
    return Terms(cost, (x @ x - 40)[None], slack)


@jax.jit
def solve(start, least_product):
    def evaluate(x):
        at = start + x, least_product
        return Evaluation(hock_schittkowski_71(*at), jax.jacfwd(hock_schittkowski_71)(*at), None)

    effort = Effort(1e-12, 1e-13, 100)
    return minimise(evaluate, evaluate(jnp.zeros(4)), jnp.ones(4, bool), effort)


def test_hock_and_schittkowskis_problem_71():
    start = np.array([1.0, 5.0, 5.0, 1.0])
    found = solve(start, 25.0)
    assert (found.status, found.optimal) == (Status.OK, True)
    assert found.point.values.cost == pytest.approx(17.0140173, abs=1e-6)
    np.testing.assert_allclose(start + found.x, [1, 4.7429994, 3.8211503, 1.3794082], atol=1e-5)


def test_limits_that_cannot_be_met_are_a_status():
    # On that sphere the product is at most 100.
    assert solve(np.array([1.0, 5.0, 5.0, 1.0]), 150.0).status == Status.NO_SOLUTION
    assert solve(np.full(4, np.nan), 25.0).status == Status.NOT_CONVERGED


@pytest.mark.parametrize("seed", range(25))
def test_a_step_solves_its_quadratic_program_even_with_repeated_limits(seed):
    rng = np.random.default_rng(seed)
    root, gradient = rng.normal(size=(5, 5)) + 3 * np.eye(5), rng.normal(size=5)
    normals, slack = rng.normal(size=(5, 4)), rng.uniform(-0.2, 0.1, 4)
    hessian = root.T @ root
    repeated = Quadratic(gradient, hessian, np.tile(slack, 2), np.tile(normals, 2), 5)
    step = jax.jit(trust_step)(repeated, 1e3, 0.0)

    whitened, pull = np.linalg.solve(root.T, normals), np.linalg.solve(root.T, gradient)
    multipliers, _ = nnls(whitened, pull - np.linalg.pinv(whitened.T) @ slack)
    np.testing.assert_allclose(
        step.p, np.linalg.solve(hessian, normals @ multipliers - gradient), atol=1e-7
    )
