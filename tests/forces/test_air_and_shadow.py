import erfa
import jax
import numpy as np
import pytest

import ftjax as ft
from ftjax.forces.layered_air import density, height_above_ellipsoid
from ftjax.frames.shadow import discs
from tests.flight.support import EARTH_RADIUS, MOON_RADIUS, T0
from tests.support.quick import quick_jit

AU, SUN_RADIUS = 149597870.7, 695700.0
SKY = ft.Sky(np.array([0.0, 384400.0, 0.0]), np.array([AU, 0.0, 0.0]), 1.0, 1.0, 1.0)


def test_the_density_follows_vallados_table():
    # Rows of its table 8-4: the layer's base (km), its density (kg/m³) and its scale height (km).
    rows = [(0, 1.225, 7.249), (100, 5.297e-7, 5.877), (300, 2.418e-11, 53.628)]
    base, nominal, scale = np.transpose([*rows, (700, 3.614e-14, 88.667), (1000, 3.019e-15, 268)])
    for above in (0, 9):
        expected = nominal * np.exp(-above / scale)
        np.testing.assert_allclose(jax.jit(jax.vmap(density))(base + above), expected, rtol=1e-3)


def test_the_density_falls_with_no_jump_between_layers():
    steps = np.diff(np.log(jax.jit(jax.vmap(density))(np.arange(0, 1200, 0.01))))
    assert -0.01 / 5 < steps.min() < steps.max() < 0


def test_heights_are_above_the_wgs84_ellipsoid():
    latitude, height = (grid.ravel() for grid in np.mgrid[-1.57:1.57:25j, 0:1e6:11j])
    r = erfa.gd2gc(erfa.WGS84, 1.0, latitude, height) / 1e3
    ours = jax.jit(jax.vmap(height_above_ellipsoid))(r)
    np.testing.assert_allclose(ours, height / 1e3, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("name", "distance"),
    [("earth", 7e3), ("earth", 4e5), ("moon", 3e5), ("moon", 8e5)],
    ids=["low", "far", "lunar", "annular"],
)
def test_the_shadow_follows_the_overlap_of_two_discs(name, distance):
    radius = {"earth": EARTH_RADIUS, "moon": MOON_RADIUS}[name]
    sun, body = SUN_RADIUS / AU, np.arcsin(radius / distance)
    angles = np.linspace(max(body - 2 * sun, 0), body + 2 * sun, 60)
    to_body = distance * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    ours = discs(name, SKY.sun, to_body).sunlight

    x, y = sun * np.mgrid[-1:1:200j, -1:1:200j]
    x, y = x[np.hypot(x, y) < sun], y[np.hypot(x, y) < sun]
    counted = np.array([np.mean(np.hypot(x - angle, y) > body) for angle in angles])
    np.testing.assert_allclose(ours, counted, atol=3e-3)
    assert ours[-1] == 1


def test_the_moon_casts_a_shadow_too():
    behind = ft.State(T0, SKY.moon - [3000, 0, 0], [0, 0, 0], 1000.0)
    push = jax.jit(ft.RadiationPressure.acceleration)(ft.RadiationPressure(10), behind, SKY)
    assert np.linalg.norm(push) < 1e-24  # in sunlight it would be 6e-11


@pytest.mark.parametrize("force", [ft.Drag(10), ft.RadiationPressure(10), ft.Relativity()])
def test_derivatives_are_finite_on_every_axis_and_edge(force):
    awkward = [
        [7000, 0, 0, 0, 0, 0],  # under the Sun
        [-7000, 0, 0, 0, 7, 0],  # on the shadow's axis
        [0, 0, 6500, 0, 0, 0],  # over the pole, at rest in the air
        [-1, EARTH_RADIUS, 0, 7, 0, 0],  # on the ground, at sunset
        [100, 0, 0, 0, 7, 0],  # under the ground
        [0, 384000, 0, 1, 0, 0],  # inside the Moon
        [2e6, 0, 0, 0, 1, 0],
    ]

    def acceleration(y):
        return force.acceleration(ft.State(T0, y[:3], y[3:], 1000.0), SKY)

    assert np.isfinite(
        quick_jit(jax.vmap(jax.jacrev(acceleration)))(np.array(awkward, float))
    ).all()
