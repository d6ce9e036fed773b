"""The cone programme, against a linear programme over many directions."""

import numpy as np
import pytest
from scipy.optimize import linprog

from ftjax.numerics.optimise.total_length import least_total_length


@pytest.mark.parametrize("bounds", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_it_meets_its_conditions_for_the_least_length(seed, bounds):
    rng = np.random.default_rng(seed)
    effects, wanted = rng.normal(size=(5, 3, 4 + bounds)), rng.normal(size=4 + bounds)
    (vectors,) = least_total_length(effects[None], wanted[None], 4)
    reached = np.einsum("jk,jkc->c", vectors, effects)
    np.testing.assert_allclose(reached[:4], wanted[:4], atol=1e-9)
    assert (reached[4:] > wanted[4:] - 1e-9).all()

    directions = rng.normal(size=(1500, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    columns = (directions @ effects).reshape(-1, 4 + bounds).T
    least = linprog(np.ones(columns.shape[1]), -columns[4:], -wanted[4:], columns[:4], wanted[:4])
    assert 0.99 < np.linalg.norm(vectors, axis=1).sum() / least.fun < 1.001
