import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import (
    DAY,
    EARTH_RADIUS,
    GM_EARTH,
    WITH_J2,
    end_of,
    energy,
    on_orbit,
    pole,
)

J2 = 1.08262668e-3


def node_rate(a, i_deg, days=10):
    """Degrees a day, of a circular orbit whose mean radius is `a`."""
    # At 45° from the node, J2's twice-a-revolution swing in a and i passes through zero.
    start = on_orbit(a, 0.0, i_deg, nu=np.pi / 4)
    x, y, _ = pole(end_of(start, days * DAY, model=WITH_J2))
    return np.degrees(np.arctan2(x, -y)) / days


def test_the_isss_node_regresses_by_4_95_degrees_a_day():
    assert node_rate(EARTH_RADIUS + 420, 51.6) == pytest.approx(-4.95, rel=5e-3)


def test_a_98_degree_orbit_at_the_right_height_is_sun_synchronous():
    yearly = 2 * np.pi / (365.2422 * DAY)
    strength = -1.5 * J2 * EARTH_RADIUS**2 * np.sqrt(GM_EARTH) * np.cos(np.radians(98))
    a = (strength / yearly) ** (2 / 7)
    assert 600 < a - EARTH_RADIUS < 700
    assert node_rate(a, 98.0, days=30) == pytest.approx(0.9856, rel=5e-3)


def test_j2_keeps_its_energy_and_the_polar_angular_momentum():
    def invariants(state):
        radius = np.linalg.norm(state.r)
        legendre = 1.5 * (state.r[2] / radius) ** 2 - 0.5
        bulge = GM_EARTH * J2 * EARTH_RADIUS**2 / radius**3 * legendre
        return energy(state) + bulge, np.cross(state.r, state.v)[2]

    start = on_orbit(6900.0, 0.2, argp=1.0)
    end = end_of(start, 3 * DAY, model=WITH_J2)
    assert invariants(end) == pytest.approx(invariants(start), rel=1e-9)


def test_the_real_model_is_de440_with_the_sun_and_j2():
    assert ft.Model.real() == ft.Model("DE440", j2=True, sun=True)
