import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ftjax.twobody.kepler import kepler
from tests.support.quick import quick_jit
from tests.twobody.support import differences, length, published


@published("kepler")
def test_published_cases(case):
    r, v = kepler(case["mu"], case["r0"], case["v0"], case["dt"])
    for name, value in (("r", r), ("v", v)):
        found, wanted = (
            (value, case[name]) if name in case else (length(value), case[f"{name}_norm"])
        )
        assert_allclose(found, wanted, rtol=0, atol=case[f"tolerance_{name}"])


def on_conic(e, anomaly):
    """Time, position and velocity on the conic with mu = 1 and a periapsis of 1."""
    if e == 1:
        r, dr = [1 - anomaly**2, 2 * anomaly, 0], np.array([-2 * anomaly, 2, 0])
        return 2**0.5 * (anomaly + anomaly**3 / 3), np.array(r), dr / 2**0.5 / (1 + anomaly**2)
    cos, sin = (np.cos(anomaly), np.sin(anomaly)) if e < 1 else (np.cosh(anomaly), np.sinh(anomaly))
    a, b = 1 / (1 - e), np.sqrt((1 + e) / abs(1 - e))
    half = np.sin(anomaly / 2) if e < 1 else np.sinh(anomaly / 2)
    r = np.array([1 - 2 * abs(a) * half**2, b * sin, 0])
    v = np.array([-abs(a) * sin, b * cos, 0]) / (abs(a) ** 0.5 * length(r))
    return a * abs(a) ** 0.5 * (anomaly - e * sin), r, v


@pytest.mark.parametrize(
    ("e", "start", "end", "tolerance"),
    [
        (0.0, 0.0, np.pi, 1e-14),
        (0.5, 1.0, -2.0, 1e-14),
        (0.5, 3.0, 3.0, 1e-14),
        (0.1, 1.0, 1e5, 1e-9),  # 16,000 revolutions
        (0.999999, -3.0, 3.1, 1e-13),
        (0.999999, 0.001, np.pi, 1e-9),
        (1.0, -3.0, 0.5, 1e-13),
        (1.0, 0.0, 100.0, 1e-11),
        (1.000001, -1.0, 2.0, 1e-13),
        (1.5, 0.0, 40.0, 1e-13),
        (3.0, -12.0, 12.0, 1e-9),  # in from 10⁵ periapsis distances, and out again
        (1e6, 2.0, -8.0, 1e-13),
    ],
)
def test_every_conic_against_its_parametric_form(e, start, end, tolerance):
    (t0, r0, v0), (t1, r1, v1) = on_conic(e, start), on_conic(e, end)
    r, v = kepler(1.0, r0, v0, t1 - t0)
    assert length(r - r1) < tolerance * length(r1)
    assert length(v - v1) < tolerance * max(length(v0), length(v1))


@pytest.mark.parametrize("turns", [0, 1])
def test_a_radial_fall_follows_the_cycloid_and_rebounds(turns):
    eta = 2.0 + 2 * np.pi * turns
    r, v = kepler(1.0, [2, 0, 0], [0, 0, 0], eta + np.sin(eta))
    assert_allclose(r, [1 + np.cos(eta), 0, 0], atol=1e-13)
    assert_allclose(v, [-np.tan(eta / 2), 0, 0], atol=1e-13)


@given(st.floats(0.05, 4), st.floats(0.01, 3.13), st.floats(-50, 50), st.floats(-50, 50))
def test_two_flights_equal_one_and_keep_the_angular_momentum(speed, angle, first, second):
    r0, v0 = np.array([1.0, 0, 0]), speed * np.array([np.cos(angle), np.sin(angle), 0])
    r, v = kepler(1.0, r0, v0, first + second)
    in_two, _ = kepler(1.0, *kepler(1.0, r0, v0, first), second)
    assert length(r - in_two) < 1e-9 * (1 + length(r))
    assert_allclose(np.cross(r, v), np.cross(r0, v0), atol=1e-11)


def flow(x):
    return jnp.concatenate(kepler(x[0], x[1:4], x[4:7], x[7]))


jacobian = quick_jit(jax.jacrev(flow))
second_in_time = quick_jit(
    jax.jacfwd(jax.jacfwd(lambda dt, x: kepler(x[0], x[1:4], x[4:7], dt)[0]))
)


@pytest.mark.parametrize(
    ("speed", "dt"), [(1.0, 20.0), (1.2, 0.0), (2**0.5, -3.0), (3.0, 100.0), (0.0, 0.5)]
)
def test_first_and_second_derivatives(speed, dt):
    x = np.array([1.0, 1, 0, 0, 0, speed, 0, dt])
    assert_allclose(jacobian(x), differences(jax.jit(flow), x), rtol=1e-6, atol=1e-7)
    r = np.asarray(flow(x))[:3]
    assert_allclose(second_in_time(dt, x), -r / length(r) ** 3, atol=1e-12)


def test_leading_axes_broadcast():
    times = np.linspace(0, 7, 5)
    r, _ = kepler(1, [[1, 0, 0]], [[0, 1, 0]], times)
    assert_allclose(r, np.stack([np.cos(times), np.sin(times), 0 * times], axis=1), atol=1e-14)


def test_a_vector_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match=r"v has shape \(2,\)"):
        kepler(1, [1, 0, 0], [0, 1], 1)
