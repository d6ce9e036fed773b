import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from ftjax.core.records import Ship
from ftjax.twobody.rocket import burn_duration, burn_dv, centroid_delay, propellant_for

SHIP, MASS = Ship(), 52000.0


def test_one_exhaust_speed_leaves_one_over_e_of_the_mass():
    assert_allclose(propellant_for(450 * 9.80665e-3, MASS, SHIP), MASS * (1 - 1 / np.e), rtol=1e-15)


@pytest.mark.parametrize("dv", [1e-12, 1e-3, 0.44, 0.45, 6.0])
def test_a_burn_matches_the_integral_of_its_acceleration(dv):
    duration = float(burn_duration(dv, MASS, SHIP))
    nodes, weights = np.polynomial.legendre.leggauss(30)
    t = duration * (nodes + 1) / 2
    gains = weights * duration / 2 * 220.0 / (MASS - SHIP.mass_flow * t)
    assert_allclose([gains.sum(), burn_dv(duration, MASS, SHIP)], dv, rtol=1e-14)
    assert_allclose(centroid_delay(dv, MASS, SHIP), gains @ t / dv, rtol=1e-14)


def test_the_centroid_is_smooth_at_zero():
    slope = MASS / 220.0 / 2
    assert centroid_delay(0, MASS, SHIP) == 0
    assert_allclose(jax.jit(jax.grad(centroid_delay))(0.0, MASS, SHIP), slope, rtol=1e-14)
    curvature = jax.jit(jax.hessian(centroid_delay))(0.0, MASS, SHIP)
    assert_allclose(curvature, -2 / 3 * slope / SHIP.exhaust_speed, rtol=1e-14)
