import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ftjax.twobody.elements import Elements, elements_from_state, state_from_elements
from tests.support.quick import quick_jit
from tests.twobody.support import MU, differences, published

NAMES = ("p", "e", "i", "raan", "argp", "nu")


@published("elements")
def test_published_cases_both_ways(case):
    given = {
        name.removesuffix("_deg"): np.radians(value) if name.endswith("_deg") else value
        for name, value in case["elements"].items()
    }
    if "h" in given:
        given["p"] = given.pop("h") ** 2 / case["mu"]
    r, v = state_from_elements(case["mu"], Elements(**{name: given[name] for name in NAMES}))
    assert_allclose(r, case["r"], rtol=0, atol=case["tolerance_r"])
    assert_allclose(v, case["v"], rtol=0, atol=case["tolerance_v"])

    found = elements_from_state(case["mu"], case["r"], case["v"])
    tolerance = 1e-5 if case["id"].startswith("curtis") else 1e-8  # Curtis prints six digits
    for name, value in given.items():
        assert getattr(found, name) == pytest.approx(value, rel=tolerance, abs=tolerance), name


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ((0.0, 1.0, 2.0, 0.5, 0.25), (0.0, 1.0, 2.0, 0.0, 0.75)),
        ((0.3, 0.0, 2.0, 0.5, 0.25), (0.3, 0.0, 0.0, 2.5, 0.25)),
        ((0.0, 0.0, 2.0, 0.5, 3.0), (0.0, 0.0, 0.0, 0.0, 5.5)),
        ((0.3, np.pi, 0.5, 2.0, 0.25), (0.3, np.pi, 0.0, 1.5, 0.25)),
        ((0.0, np.pi, 0.5, 2.0, 0.25), (0.0, np.pi, 0.0, 0.0, 1.75)),
        ((1.0, np.pi / 2, 4.0, 5.0, 3.0), (1.0, np.pi / 2, 4.0, 5.0, 3.0)),
        ((50.0, 1.0, 0.0, 0.0, -1.0), (50.0, 1.0, 0.0, 0.0, 2 * np.pi - 1)),
    ],
)
def test_an_undefined_angle_passes_its_share_to_the_next(given, wanted):
    state = state_from_elements(MU, Elements(7000.0, None, *given))
    found = elements_from_state(MU, *state)
    assert_allclose([getattr(found, name) for name in NAMES], [7000, *wanted], 1e-13, 1e-13)


@given(
    st.sampled_from([0.0, 1e-15, 1e-13, 1e-8, 0.5, 1.0, 7.0]),
    st.sampled_from([0.0, 1e-15, 1e-9, np.pi - 1e-9, np.pi]) | st.floats(0, np.pi),
    st.floats(-7, 7),
    st.floats(-7, 7),
    st.floats(-1.5, 1.5),
)
def test_a_state_survives_the_round_trip(e, i, raan, argp, nu):
    state = state_from_elements(1.0, Elements(p=2.0, e=e, i=i, raan=raan, argp=argp, nu=nu))
    found = elements_from_state(1.0, *state)
    assert_allclose(state_from_elements(1.0, found), state, rtol=0, atol=2e-13)
    assert all(0 <= angle < 2 * np.pi for angle in (found.raan, found.argp, found.nu))


def test_the_size_is_given_by_either_p_or_a():
    assert Elements(a=8.0, e=0.5).p == 6.0
    assert Elements(p=6.0, e=2.0).a == -2.0
    assert Elements(p=6.0, e=1.0).a == np.inf


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "p and a are both None"),
        ({"a": 7000, "e": 1.5}, "a is 7000.0 km with e = 1.5"),
        ({"a": np.inf, "e": 1}, "p for a parabola"),
        ({"p": 7000, "e": -0.1}, "e is -0.1"),
        ({"p": 7000, "a": 9000}, "disagree"),
    ],
)
def test_elements_of_no_conic_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        Elements(**given)


def test_what_does_not_exist_is_nan():
    radial = elements_from_state(1.0, [1, 0, 0], [1, 0, 0])
    assert (radial.p, radial.a, radial.e) == (0, 1, 1)
    assert np.isnan([radial.i, radial.raan, radial.argp]).all()
    assert np.isnan(state_from_elements(1.0, Elements(p=1.0, e=2.0, nu=3.0))).all()


def test_derivatives_match_differences():
    @jax.jit
    def values(y):
        return jnp.stack(jax.tree.leaves(elements_from_state(1.0, y[:3], y[3:])))

    jacobian, y = quick_jit(jax.jacrev(values)), np.array([1.0, 0.2, 0.3, -0.1, 0.9, 0.4])
    assert_allclose(jacobian(y), differences(values, y), rtol=1e-6, atol=1e-8)
    circle, flat = np.array([1.0, 0, 0, 0, 0.6, 0.8]), np.array([1.0, 0.2, 0, 0.1, 1.1, 0])
    for y, lost in ((circle, [2, 5, 6]), (flat, [3, 4, 5])):
        found, kept = np.asarray(jacobian(y)), np.setdiff1d([0, 1, 2, 3], lost)
        assert np.isnan(found[lost]).all()
        assert_allclose(found[kept], differences(values, y)[kept], rtol=1e-6, atol=1e-8)
        assert np.isfinite(np.delete(found, lost, axis=0)).all()
