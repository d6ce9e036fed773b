"""The chain's least change, against dense least squares."""

import numpy as np
import pytest

from ftjax.numerics.optimise.tridiagonal import Chain, least_change


def random_chain(links, seed):
    rng = np.random.default_rng(seed)
    return Chain(rng.normal(size=(links, 6)), *rng.normal(size=(2, links, 6, 6)))


def whole_jacobian(chain):
    links = len(chain.residuals)
    jacobian = np.zeros((links, 6, links + 1, 6))
    for k in range(links):
        jacobian[k, :, k], jacobian[k, :, k + 1] = chain.own[k], chain.onward[k]
    return jacobian.reshape(6 * links, -1)


@pytest.mark.parametrize("links", [1, 2, 40])
@pytest.mark.parametrize("damping", [0.0, np.array([0, 0, 0, 0.1, 2.0, 0.5])])
def test_it_is_the_dense_answer(links, damping):
    chain = random_chain(links, seed=links)
    give = np.diag(np.sqrt(np.resize(damping, 6 * links)))
    wide = np.hstack([whole_jacobian(chain), give])
    expected = np.linalg.lstsq(wide, -chain.residuals.ravel())[0][: 6 * links + 6]
    np.testing.assert_allclose(least_change(chain, damping).ravel(), expected, atol=1e-9)


def test_it_solves_a_chain_whose_normal_equations_are_singular_in_float64():
    chain = random_chain(30, seed=0)
    mobility = np.array([1, 1, 1, 1, 1, 1e-9])
    chain = chain._replace(own=chain.own * mobility, onward=chain.onward * mobility)
    expected = np.linalg.lstsq(whole_jacobian(chain), -chain.residuals.ravel(), 1e-15)[0]
    assert np.abs(least_change(chain).ravel() - expected).max() < 1e-4 * np.abs(expected).max()


def test_a_failed_link_gives_nan():
    chain = random_chain(5, seed=0)
    chain.own[2, 0, 0] = np.nan
    assert np.isnan(least_change(chain)).any()
