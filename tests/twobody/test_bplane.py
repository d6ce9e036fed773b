import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ftjax.core.status import Status
from ftjax.twobody.bplane import b_plane
from ftjax.twobody.kepler import kepler
from tests.support.quick import quick_jit
from tests.twobody.support import differences


@pytest.mark.parametrize("elapsed", [-100.0, 0.0, 100.0])
def test_the_aim_holds_all_along_the_flyby(elapsed):
    # A hyperbola that comes in along +x at 2 km/s, aimed 5 km off in the direction `side`.
    along, side, a = np.array([1.0, 0, 0]), np.array([0, 0.6, 0.8]), 0.25
    focus = np.hypot(a, 5)
    periapsis = focus - a
    r = periapsis * (a * along + 5 * side) / focus
    v = 2 * 5 / periapsis * (5 * along - a * side) / focus
    aim = b_plane(1.0, *kepler(1.0, r, v, elapsed))
    # S is +x, so T = S × z is −y and R = S × T is −z.
    assert_allclose([aim.b_t, aim.b_r, aim.b, aim.periapsis], [-3, -4, 5, periapsis], rtol=1e-12)
    assert_allclose(aim.v_infinity, [2, 0, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("v", "pole", "status"),
    [
        ([0, 1, 0], [0, 0, 1], Status.NO_SOLUTION),
        ([-2, 0, 0], [1, 0, 0], Status.DEGENERATE_PLANE),
        ([np.nan, 2, 0], [0, 0, 1], Status.INVALID_INPUT),
    ],
)
def test_failure_is_a_status(v, pole, status):
    aim = b_plane(1.0, [1, 0, 0], v, pole)
    assert aim.status == status
    assert np.isnan(aim.b_t)


def test_derivatives_match_differences_even_head_on():
    @jax.jit
    def components(y):
        aim = b_plane(1.0, y[:3], y[3:])
        return jnp.stack([aim.b_t, aim.b_r, aim.periapsis])

    jacobian = quick_jit(jax.jacrev(components))
    for y in np.array([[-5, 1, 2, 1, 0.1, -0.2], [-5, 0, 0, 1, 0, 0]]):
        assert_allclose(jacobian(y), differences(components, y), rtol=1e-6, atol=1e-8)
