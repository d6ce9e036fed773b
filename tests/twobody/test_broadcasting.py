"""One value serves a whole batch, even under the strict rank promotion of these tests."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ftjax as ft
from tests.twobody.support import MU

R = np.array([[7000.0, 100.0, 0.0], [0.0, 9000.0, 500.0]])
V = np.array([[0.5, 11.0, 3.0], [-10.0, 0.2, 2.0]])
TIMES = np.array([1500.0, 2500.0])


def states_at(mu, nu):
    return ft.state_from_elements(mu, ft.Elements(p=8000.0, e=0.1, i=0.5, nu=nu))


@pytest.mark.parametrize(
    ("function", "args", "batched"),
    [
        (ft.lambert, (MU, R, R[::-1], TIMES), (1, 2, 3)),
        (ft.lambert, (MU, R[0], R[1], TIMES), (3,)),
        (ft.kepler, (MU, R, V, 600.0), (1, 2)),
        (ft.kepler, (MU, R[0], V[0], TIMES), (3,)),
        (ft.b_plane, (MU, R, V), (1, 2)),
        (ft.elements_from_state, (MU, R[0], V), (2,)),
        (states_at, (MU, np.array([0.3, 2.0])), (1,)),
    ],
)
def test_a_batch_gives_what_its_rows_give(function, args, batched):
    together = jax.tree.leaves(function(*args))
    for k in range(2):
        alone = function(*(arg[k] if place in batched else arg for place, arg in enumerate(args)))
        for many, one in zip(together, jax.tree.leaves(alone), strict=True):
            assert np.isfinite(one).all()
            assert_allclose(many[k], one, rtol=1e-12, atol=1e-12)


def test_batches_of_different_ranks_make_a_grid():
    r, _ = ft.kepler(MU, R, V, np.array([[0.0], [60.0], [120.0]]))
    assert r.shape == (3, 2, 3)
    assert_allclose(r[0], R, atol=1e-8)
