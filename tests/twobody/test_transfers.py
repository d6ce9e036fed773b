import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ftjax.twobody.elements import elements_from_state
from ftjax.twobody.transfers import bielliptic, hohmann
from tests.support.quick import quick_jit
from tests.twobody.support import differences

MU = 398600.4415
radii, turns = st.floats(1, 30), st.floats(0, np.pi)


def test_vallado_example_6_1():
    transfer = hohmann(MU, 6569.4774, 42159.48487)
    assert_allclose(transfer.dv, [2.457038635627854, 1.478187015430896], rtol=1e-14)
    assert_allclose(transfer.tof, 18924.165419615947, rtol=1e-14)


def test_vallado_example_6_2():
    transfer = bielliptic(MU, 6569.4774, 510251.1363, 382688.1363)
    wanted = [3.1562341430432026, 0.6773580299907941, 0.07046593708633986]
    assert_allclose(transfer.dv, wanted, rtol=1e-14)


@pytest.mark.parametrize("degrees", [5.0, 28.5, 46.4])
def test_an_impulse_of_2_v_sin_half_the_angle_turns_the_plane(degrees):
    angle, speed = np.radians(degrees), np.sqrt(MU / 7000)
    dv = hohmann(MU, 7000, 7000, angle).total
    assert_allclose(dv, 2 * speed * np.sin(angle / 2), rtol=1e-14)
    v = np.array([0, speed, 0]) + dv * np.array([0, -np.sin(angle / 2), np.cos(angle / 2)])
    after = elements_from_state(MU, [7000, 0, 0], v)
    assert_allclose([after.i, after.e], [angle, 0], atol=1e-14)


def cost(path, shares):
    """The burns through the apsides in `path`, by vis-viva and vector differences."""
    ends, total = [path[0], *path, path[-1]], 0.0
    for k, (r, share) in enumerate(zip(path, shares, strict=True)):
        before, after = (np.sqrt(2 / r - 2 / (r + other)) for other in (ends[k], ends[k + 2]))
        total = total + np.abs(after * np.exp(1j * share) - before)
    return total


@given(radii, radii, turns)
def test_no_split_of_two_burns_is_cheaper(r1, r2, turn):
    best, first = hohmann(1, r1, r2, turn), np.linspace(0, turn, 2001)
    shares = np.asarray(best.plane_change)
    assert_allclose([shares.sum(), cost([r1, r2], shares)], [turn, best.total], atol=1e-12)
    assert best.total <= cost([r1, r2], [first, turn - first]).min() + 1e-12


@given(radii, radii, radii, turns)
def test_no_split_of_three_burns_is_cheaper(r1, rb, r2, turn):
    best = bielliptic(1, r1, rb, r2, turn)
    first, share = np.meshgrid(np.linspace(0, turn, 101), np.linspace(0, 1, 101))
    grid = [first, share * (turn - first), (1 - share) * (turn - first)]
    assert_allclose(np.sum(best.plane_change), turn, atol=1e-12)
    assert best.total <= cost([r1, rb, r2], grid).min() + 1e-12


@pytest.mark.parametrize(("r1", "r2", "shares"), [(1, 6, [0, 0.5]), (6, 1, [0.5, 0])])
def test_apogee_makes_the_whole_turn_at_the_higher_burn(r1, r2, shares):
    transfer = hohmann(1, r1, r2, 0.5, split="apogee")
    assert_allclose(transfer.plane_change, shares)
    assert_allclose(transfer.total, cost([r1, r2], shares))


def test_a_negative_turn_mirrors_a_positive_one():
    assert_allclose(hohmann(1, 1, 6, -0.5).plane_change, -hohmann(1, 1, 6, 0.5).plane_change)


def test_derivatives_follow_the_optimal_split():
    burns = jax.jit(lambda x: hohmann(*x).dv)
    jacobian, x = quick_jit(jax.jacrev(burns)), np.array([1.0, 1.0, 6.0, 0.9])
    assert_allclose(jacobian(x), differences(burns, x), rtol=1e-6)
    assert np.isfinite(jacobian(np.array([1.0, 1.0, 1.0, 0.0]))).all()


@pytest.mark.parametrize(
    ("bad", "message"),
    [({"r2": -5}, "r2 is -5 km"), ({"plane_change": 28.5}, "radians"), ({"split": "x"}, "split")],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises(ValueError, match=message):
        hohmann(**{"mu": 1, "r1": 1, "r2": 2} | bad)
