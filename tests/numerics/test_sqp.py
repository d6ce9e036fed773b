"""The constrained solver on problems whose answers are published or plain."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import nnls

from ftjax.core.status import Status
from ftjax.numerics.optimise.minimise import minimise
from ftjax.numerics.optimise.norms import Norms
from ftjax.numerics.optimise.program import Effort, Race, Terms
from ftjax.numerics.optimise.trust_region import Quadratic, trust_step


def hock_schittkowski_71(x, least_product):
    cost = x[0] * x[3] * x[:3].sum() + x[2]
    slack = jnp.concatenate([(x.prod() - least_product)[None] / 25, x - 1, 5 - x])
    return jnp.append(jnp.stack([cost, x @ x - 40]), slack)


@jax.jit
@jax.vmap
def jets(*at):
    return jnp.column_stack([hock_schittkowski_71(*at), jax.jacfwd(hock_schittkowski_71)(*at)])


class Program:
    size, outputs, terms, norms = 4, 11, Terms(equalities=1, slacks=9), None

    def __init__(self, starts, least_products):
        self.starts, self.least_products = np.array(starts), np.array(least_products)

    def __call__(self, rows, x, wanted=None):
        if wanted is not None:
            return jets(self.starts[rows] + x, self.least_products[rows])
        at = zip(self.starts[rows] + x, self.least_products[rows], strict=True)
        return np.concatenate([jets(point[None], least[None]) for point, least in at])


def solve(starts, least_products, residual=1e-12, **race):
    effort = Effort(residual * np.ones(len(starts)), 1e-13, 100)
    return minimise(Program(starts, least_products), effort, Race(**race))


one_step = jax.jit(trust_step)
START = np.array([1.0, 5.0, 5.0, 1.0])


def test_hock_and_schittkowskis_problem_71():
    found = solve([START], [25.0])
    assert (found.status[0], found.optimal[0]) == (Status.OK, True)
    assert found.jets[0, 0, 0] == pytest.approx(17.0140173, abs=1e-6)
    np.testing.assert_allclose(START + found.x[0], [1, 4.7429994, 3.8211503, 1.3794082], atol=1e-5)


def test_limits_that_cannot_be_met_are_a_status_and_spoil_no_other_candidate():
    # On that sphere the product is at most 100.
    found = solve([START, np.full(4, np.nan), START], [150.0, 25.0, 25.0])
    assert list(found.status) == [Status.NO_SOLUTION, Status.NOT_CONVERGED, Status.OK]
    np.testing.assert_allclose(found.x[2], solve([START], [25.0]).x[0], atol=1e-12)


def test_a_batch_too_large_to_hold_at_once_gives_each_rows_own_answer(monkeypatch):
    given = [START + 0.1 * k for k in range(5)], np.linspace(25.0, 30.0, 5)
    whole = solve(*given)
    monkeypatch.setattr("ftjax.numerics.optimise.minimise._NUMBERS_AT_ONCE", 4000)
    np.testing.assert_array_equal(solve(*given).x, whole.x)


class OverACliff:
    """The greatest x, under a limit that gives no warning of its drop at one."""

    size, outputs, terms, norms = 2, 3, Terms(equalities=1, slacks=1), None

    def __call__(self, rows, x, wanted=None):
        jets = np.zeros((len(x), 3, 3))
        jets[:, 0, :2], jets[:, 1, 0], jets[:, 1, 2] = np.c_[-x[:, 0], -1 + 0 * x[:, 0]], x[:, 1], 1
        jets[:, 2, 0] = np.where(x[:, 0] < 1, 1.0, -1.0)
        return jets


def test_a_search_that_ends_outside_a_limit_goes_back_to_its_best_point_inside():
    found = minimise(OverACliff(), Effort(np.array([1e-12]), 1e-10, 6))
    assert (found.status[0], found.optimal[0]) == (Status.OK, False)
    assert 0.2 < found.x[0, 0] < 1


@pytest.mark.slow
def test_the_traced_loop_takes_the_hosts_steps():
    given = [START, np.full(4, np.nan), START + 0.3, START], [150.0, 25.0, 30.0, 25.0]
    traced, found = jax.jit(lambda residual: solve(*given, residual))(1e-12), solve(*given)
    for name in ("status", "iterations", "evaluations"):
        np.testing.assert_array_equal(getattr(traced, name)[1:], getattr(found, name)[1:])
    np.testing.assert_allclose(traced.x[2:], found.x[2:], atol=1e-9)
    assert traced.status[0] == Status.NO_SOLUTION


def test_a_candidate_that_falls_behind_its_group_gives_up():
    far = np.array([4.0, 1.0, 1.0, 4.7])
    alone = solve([far], [25.0])
    raced = solve([far, far], [25.0, 25.0], group=[0, 1], margin=0.1, best=[-1e3, np.inf])
    assert raced.iterations[0] < alone.iterations[0] == raced.iterations[1]
    assert (np.isfinite(raced.promise[0]), raced.promise[1]) == (True, np.inf)


class Impulses:
    """Four vectors of least total length, whose sum with these `weights` is the `goal`."""

    size, outputs, terms, goal = 12, 4, Terms(equalities=3), np.array([0.3, -0.4, 1.2])

    def __init__(self, guess, weights):
        self.guess, self.weights = guess, weights
        self.norms = Norms(guess.reshape(1, -1), np.eye(12)[None], np.array([1e-6]), 4)

    def __call__(self, rows, x, wanted=None):
        vectors, jets = self.guess + x.reshape(-1, 4, 3), np.zeros((len(x), 4, 13))
        lengths = np.sqrt((vectors**2).sum(-1, keepdims=True) + 1e-12)
        jets[:, 0, 0], jets[:, 0, 1:] = lengths.sum((1, 2)), (vectors / lengths).reshape(-1, 12)
        jets[:, 1:, 0] = self.weights @ vectors - self.goal
        jets[:, 1:, 1:] = np.kron(self.weights, np.eye(3))
        return jets


@pytest.mark.parametrize("seed", range(10))
def test_vectors_vanish_from_a_sum_of_lengths_in_a_few_iterations(seed):
    rng = np.random.default_rng(seed)
    weights = rng.permutation([1.0, 0.9, 0.6, -0.3])
    program = Impulses(0.3 * rng.normal(size=(4, 3)), weights)
    found = minimise(program, Effort(np.array([1e-12]), 1e-10, 40))
    # All of the work goes to the vector with the most leverage.
    expected = np.outer(weights == 1, program.goal)
    np.testing.assert_allclose(program.guess + found.x.reshape(4, 3), expected, atol=1e-4)
    assert found.optimal[0]
    assert found.iterations[0] <= 8


@pytest.mark.parametrize("seed", range(10))
def test_a_step_on_a_saddle_is_the_least_on_the_regions_edge(seed):
    rng = np.random.default_rng(seed)
    hessian, gradient = rng.normal(size=(5, 5)), rng.normal(size=5)
    hessian, no_limits = hessian + hessian.T, np.zeros(8, bool)
    model = Quadratic(gradient, hessian, np.zeros(8), np.zeros((8, 5)), no_limits, np.int32(5))
    p = np.asarray(one_step(model, 0.7, no_limits)[0])
    assert 0.6 < np.linalg.norm(p) < 0.78
    others = rng.normal(size=(20000, 5))
    others *= np.linalg.norm(p) / np.linalg.norm(others, axis=1, keepdims=True)
    costs = others @ gradient + 0.5 * ((others @ hessian) * others).sum(1)
    assert p @ gradient + 0.5 * p @ hessian @ p <= costs.min()


@pytest.mark.parametrize("seed", range(25))
def test_a_step_solves_its_quadratic_program_even_with_repeated_limits(seed):
    rng = np.random.default_rng(seed)
    root, gradient = rng.normal(size=(5, 5)) + 3 * np.eye(5), rng.normal(size=5)
    normals, slack = rng.normal(size=(5, 4)), rng.uniform(-0.2, 0.1, 4)
    hessian = root.T @ root
    limits = np.tile(slack, 2), np.tile(normals, 2).T, np.ones(8, bool)
    step, _ = one_step(Quadratic(gradient, hessian, *limits, np.int32(5)), 1e3, rng.random(8) < 0.3)

    whitened, pull = np.linalg.solve(root.T, normals), np.linalg.solve(root.T, gradient)
    multipliers, _ = nnls(whitened, pull - np.linalg.pinv(whitened.T) @ slack)
    np.testing.assert_allclose(
        step, np.linalg.solve(hessian, normals @ multipliers - gradient), atol=1e-7
    )


def test_of_two_parallel_limits_only_the_tighter_is_held():
    normals = np.array([[1.0, 0.0], [1.0, 0.0]])
    model = Quadratic(np.ones(2), np.eye(2), np.array([1e-5, -1e-5]), normals, np.ones(2, bool), 2)
    p, multipliers = one_step(model, 10.0, np.ones(2, bool))
    np.testing.assert_allclose(p, [1e-5, -1.0], atol=1e-10)
    np.testing.assert_allclose(multipliers, [0.0, 1.0], atol=1e-4)
