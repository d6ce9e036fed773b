import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ftjax.core.status import Status
from ftjax.twobody.kepler import kepler
from ftjax.twobody.lambert import lambert
from tests.support.quick import quick_jit
from tests.twobody.support import MU, differences, length, published

X, Y, Z = np.eye(3)


@published("lambert")
def test_published_cases(case):
    options = {key: case[key] for key in ("revs", "prograde", "branch") if key in case}
    solution = lambert(case["mu"], case["r1"], case["r2"], case["tof"], **options)
    assert solution.ok
    for name in {"v1", "v2"} & case.keys():
        assert_allclose(getattr(solution, name), case[name], rtol=0, atol=case["tolerance"])


def test_a_flight_too_short_for_its_revolutions_has_no_solution():
    r1, r2 = [22592.145603, -1599.915239, -19783.950506], [1922.067697, 4054.157051, -8925.727465]
    solution = lambert(MU, r1, r2, 18000.0, revs=1)  # Der's example, in half the time
    assert solution.status == Status.NO_SOLUTION
    assert np.isnan(solution.v1).all()


def test_the_branches_meet_at_the_shortest_flight():
    short, long = 5.0, 30.0
    for _ in range(50):
        middle = (short + long) / 2
        status = int(lambert(1, X, 2 * Y, middle, revs=1).status)
        assert status in (Status.OK, Status.NO_SOLUTION)
        short, long = (short, middle) if status == Status.OK else (middle, long)
    smaller, larger = (lambert(1, X, 2 * Y, long, revs=1, branch=b).v1 for b in (False, True))
    assert_allclose(smaller, larger, atol=1e-6)
    assert_allclose(kepler(1, X, larger, long)[0], 2 * Y, atol=1e-11)


@pytest.mark.parametrize("prograde", [True, False])
@pytest.mark.parametrize("noise", [0.0, 3e-16])
def test_normal_sets_the_plane_of_a_hohmann_transfer(prograde, noise):
    normal = [5.0, -3.0, 4.0]  # only its part across the line of apsides counts
    solution = lambert(1, X, -3 * X + noise * Z, np.pi * 8**0.5, prograde=prograde, normal=normal)
    along = np.array([0, 0.8, 0.6]) * (1 if prograde else -1)
    assert_allclose(solution.v1, 1.5**0.5 * along, atol=1e-14)
    assert_allclose(solution.v2, -(1.5**0.5) / 3 * along, atol=1e-14)


@pytest.mark.parametrize("offset", [1e-11, -1e-8, 1e-4])
def test_almost_180_degrees_needs_no_normal(offset):
    r1 = np.array([0.36, 0.48, 0.8])
    r2 = -2 * r1 + offset * X
    assert_allclose(kepler(1, r1, lambert(1, r1, r2, 5.0).v1, 5.0)[0], r2, rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("r2", "normal"), [(-2 * X, None), (2 * X, None), (X, None), (X, Z), (-2 * X, X)]
)
def test_geometry_with_no_plane_is_a_status(r2, normal):
    solution = lambert(1, X, r2, 3.0, normal=normal)
    assert solution.status == Status.DEGENERATE_PLANE
    assert np.isnan(solution.v2).all()


def test_positions_on_one_ray_are_joined_radially():
    v1 = lambert(1, X, 2 * X, 1.0, normal=Z).v1
    assert_allclose(kepler(1, X, v1, 1.0)[0], 2 * X, atol=1e-14)


@pytest.mark.parametrize(
    ("options", "sense"),
    [({}, 1), ({"prograde": False}, -1), ({"normal": -Y}, 1), ({"normal": Y}, -1)],
)
def test_a_polar_plane_can_be_flown_both_ways(options, sense):
    tof = np.pi / 2 if sense > 0 else 3 * np.pi / 2
    assert_allclose(lambert(1, X, Z, tof, **options).v1, sense * Z, atol=1e-14)


@pytest.mark.parametrize("nudge", [0.0, 1e-12, -1e-7, 1e-4])
def test_the_parabola_and_its_neighbours(nudge):
    v = 2**0.5 * (1 + nudge) * Y
    assert_allclose(lambert(1, X, kepler(1, X, v, 3.0)[0], 3.0).v1, v, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    "bad",
    [{"tof": 0.0}, {"tof": -1.0}, {"tof": np.nan}, {"mu": -1.0}, {"r1": 0 * X}, {"revs": -1}],
    ids=str,
)
def test_input_out_of_range_is_a_status(bad):
    solution = lambert(**{"mu": 1.0, "r1": X, "r2": Y, "tof": 1.0} | bad)
    assert solution.status == Status.INVALID_INPUT


def test_an_unknown_branch_is_refused():
    with pytest.raises(ValueError, match="Unknown branch 'low'"):
        lambert(1, X, Y, 1.0, branch="low")


@given(st.floats(0.01, 3.0), st.floats(-1.2, 1.2), st.floats(-4, 1))
def test_it_recovers_the_velocity_of_a_known_flight(speed, climb, log_time):
    v1 = speed * (np.sin(climb) * X + np.cos(climb) * Y)
    tof = min(10**log_time, 2.0)  # under the shortest period from this radius
    r2, v2 = kepler(1, X, v1, tof)
    solution = lambert(1, X, r2, tof, normal=Z)
    assert_allclose([solution.v1, solution.v2], [v1, v2], rtol=1e-9, atol=1e-9)


def test_one_kernel_serves_every_revolution_sense_and_branch():
    rng = np.random.default_rng(0)
    r1, r2 = rng.normal(size=(2, 2000, 3))
    tof, revs = 10 ** rng.uniform(0, 2.5, 2000), rng.integers(0, 4, 2000)
    prograde = rng.random(2000) < 0.5
    solve = jax.vmap(lambda a, b, t, n, p, k: lambert(1, a, b, t, revs=n, prograde=p, branch=k))
    smaller, larger = (solve(r1, r2, tof, revs, prograde, np.full(2000, k)) for k in (False, True))
    ok = np.asarray(smaller.ok)
    assert set(np.unique(smaller.status)) == {Status.OK, Status.NO_SOLUTION}
    assert (ok == larger.ok).all()
    assert ok[revs == 0].all()
    assert (length(smaller.v1) <= length(larger.v1))[ok].all()
    for v1 in np.asarray([smaller.v1, larger.v1]):
        assert length(kepler(1, r1, v1, tof)[0] - r2)[ok].max() < 1e-9
        assert ((np.cross(r1, v1)[:, 2] > 0) == prograde)[ok].all()
        alpha = np.maximum(2 / length(r1) - length(v1) ** 2, 0)
        assert (np.floor(tof * alpha**1.5 / (2 * np.pi)) == revs)[ok].all()


@jax.jit
def velocities(x, revs):
    solution = lambert(x[0], x[1:4], x[4:7], x[7], revs=revs)
    return jnp.concatenate([solution.v1, solution.v2])


jacobian = quick_jit(jax.jacrev(velocities))


@pytest.mark.parametrize(("tof", "revs"), [(0.3, 0), (4 * 2**0.5 / 3, 0), (9.0, 0), (40.0, 2)])
def test_reverse_derivatives_match_differences(tof, revs):
    x = np.array([1.0, 1, 0, 0, 0, 2, 0, tof])
    wanted = differences(lambda x: velocities(x, revs), x)
    assert_allclose(jacobian(x, revs), wanted, rtol=1e-6, atol=1e-8)


@pytest.mark.slow
def test_second_derivatives_exist_at_180_degrees():
    def speed(x):
        r2 = 2 * jnp.stack([jnp.cos(x), jnp.sin(x), 0.0])
        return lambert(1.0, X, r2, 4.0, normal=Z).v1[1]

    wanted = (speed(np.pi + 1e-3) - 2 * speed(np.pi) + speed(np.pi - 1e-3)) / 1e-6
    assert_allclose(quick_jit(jax.jacfwd(jax.jacfwd(speed)))(np.pi), wanted, rtol=1e-5)


def test_a_problem_with_no_solution_has_no_derivative():
    assert np.isnan(jacobian(np.array([1.0, 1, 0, 0, 0, 2, 0, 0.3]), 2)).all()
