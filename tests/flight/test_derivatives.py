import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import (
    DAY,
    FREE_SPACE,
    GM_EARTH,
    GM_MOON,
    T0,
    about_moon,
    differences,
    fly,
    on_orbit,
)
from tests.support.quick import quick_jit

# Near the Moon, so that the time and both GMs matter. Each input has its finite-difference step.
START = about_moon(on_orbit(4000.0, 0.2, gm=GM_MOON))
STEPS = {
    **dict.fromkeys(["x", "y", "z"], 1.0),
    **dict.fromkeys(["vx", "vy", "vz"], 1e-3),
    **{"t": 2.0, "duration": 2.0, "mass": 20.0},
    **{"thrust": 200.0, "isp": 2.0, "gm_earth": 4000.0, "gm_moon": 2.0},
    **{"first start": 2.0, "first length": 0.25, "first x": 1e-2, "first y": 1e-2},
    **{"second start": 2.0, "second length": 0.25, "second radial": 1e-2, "second normal": 1e-2},
}


def outcome(nudges, propellant=40000.0):
    """Position, velocity and mass after two burns, one in each frame, with the inputs nudged."""
    d = dict(zip(STEPS, nudges, strict=True))
    first = T0 + 500 + d["first start"], 20 + d["first length"]
    second = T0 + 3000 + d["second start"], 30 + d["second length"]
    final = ft.propagate(
        ft.State(T0 + d["t"], START.r + nudges[:3], START.v + nudges[3:6], 50000 + d["mass"]),
        6000 + d["duration"],
        burns=[
            ft.Burn(*first, [0.3 + d["first x"], 0.5 + d["first y"], 0.4]),
            ft.Burn(*second, [1, 0.2 + d["second radial"], d["second normal"]], "orbit", "moon"),
        ],
        ship=ft.Ship(50000 - propellant, thrust=220e3 + d["thrust"], isp=450 + d["isp"]),
        model=ft.Model(gm_earth=GM_EARTH + d["gm_earth"], gm_moon=GM_MOON + d["gm_moon"]),
    ).final
    return jnp.append(final.y, final.mass)


jacobian = jax.jit(jax.jacfwd(outcome))
ZERO = np.zeros(len(STEPS))


@pytest.mark.slow
@pytest.mark.parametrize("propellant", [40000.0, 2000.0], ids=["enough", "running dry"])
def test_the_jacobian_matches_finite_differences(propellant):
    expected = differences(lambda nudges: outcome(nudges, propellant), list(STEPS.values()))
    exact = np.asarray(jacobian(ZERO, propellant))
    for rows, noise in ((slice(0, 3), 1e-7), (slice(3, 6), 1e-10), (slice(6, 7), 1e-9)):
        error = np.linalg.norm((exact - expected)[rows], axis=0)
        allowed = 1e-6 * np.linalg.norm(expected[rows], axis=0) + noise / np.array(
            [*STEPS.values()]
        )
        assert [name for name, good in zip(STEPS, error < allowed, strict=True) if not good] == []


@pytest.mark.slow
def test_batched_reverse_mode_matches_forward_mode():
    weights = np.array([1.0, -2.0, 0.5, 300.0, 100.0, -200.0, 0.1])
    batch = np.outer([0.0, 3.0], list(STEPS.values()))
    gradients = quick_jit(jax.vmap(jax.grad(lambda nudges: outcome(nudges) @ weights)))(batch)
    expected = [weights @ jacobian(nudges, 40000.0) for nudges in batch]
    np.testing.assert_allclose(gradients, expected, rtol=1e-8)


@pytest.mark.parametrize(("name", "value"), [("first start", -500.0), ("first length", -20.0)])
def test_a_burn_at_the_flights_start_or_of_no_length_has_its_one_sided_derivative(name, value):
    along = np.eye(len(STEPS))[list(STEPS).index(name)]
    h = STEPS[name] / 2
    f0, f1, f2 = (outcome((value + k * h) * along) for k in range(3))
    exact = jacobian(value * along, 40000.0) @ along
    np.testing.assert_allclose(exact, (4 * f1 - 3 * f0 - f2) / (2 * h), rtol=1e-4, atol=1e-9)


@jax.jit
@jax.jacfwd
def transition(y, duration, model):
    return ft.propagate(ft.State(T0, y[:3], y[3:]), duration, model=model).final.y


@pytest.mark.parametrize("duration", [DAY, -DAY])
def test_a_coasts_transition_matrix_is_symplectic(duration):
    matrix = np.asarray(transition(on_orbit(8000.0, 0.5).y, duration, ft.Model()))
    scale = np.repeat([1.0, 1e3], 3)  # km and m/s are of a size here
    matrix = matrix * np.outer(scale, 1 / scale)
    form = np.kron([[0, 1], [-1, 0]], np.eye(3))
    np.testing.assert_allclose(matrix.T @ form @ matrix, form, atol=1e-6)


def test_a_ship_at_rest_in_free_space_has_the_exact_transition_matrix():
    matrix = transition(jnp.array([5e4, 0, 0, 0, 0, 0]), 100.0, FREE_SPACE)
    np.testing.assert_allclose(matrix, np.eye(6) + 100 * np.eye(6, k=3), atol=1e-12)


def test_a_failed_lane_leaves_the_others_of_a_batch_alone():
    good, doomed = on_orbit(7000.0), on_orbit(6000.0, 0.3, nu=-2.0)
    r, v = np.stack([good.r, doomed.r, good.r * np.nan]), np.stack([good.v, doomed.v, good.v])
    flights = jax.vmap(lambda state: fly(state, 5000.0))(ft.State(np.full(3, T0), r, v))
    assert list(flights.status) == [ft.Status.OK, ft.Status.HIT_EARTH, ft.Status.INVALID_INPUT]
    np.testing.assert_allclose(flights.final.r[0], fly(good, 5000.0).final.r, atol=1e-8, rtol=0)


def test_new_numbers_compile_nothing(caplog):
    def compilations(action):
        caplog.clear()
        with jax.log_compiles():
            action()
        return sum("Compiling" in record.getMessage() for record in caplog.records)

    def another_flight():
        start = ft.station("llo").state("2031-05-01", ft.Model("de440"))
        burn = ft.Burn("2031-05-01T00:10", 5, [1, 0, 0], "orbit", "moon")
        settings = {"ship": ft.Ship(cargo=5000, isp=320), "rtol": 1e-10, "floors": ft.Floors()}
        fly(start, 900, [burn], model=ft.Model("de440", gm_moon=4900), **settings)

    fly(ft.station("leo").state(T0), 100.0, [ft.Burn(T0, 10.0, [0.0, 0.0, 1.0])])
    assert compilations(another_flight) == 0
    assert compilations(lambda: jax.jit(lambda x: x + 1)(1.0)) == 1  # the count does count


def test_the_time_at_the_end_moves_as_the_start_and_the_duration_do():
    def end(times):
        return ft.propagate(ft.State(times[0], START.r, START.v), times[1]).final.t

    np.testing.assert_allclose(quick_jit(jax.jacfwd(end))(np.array([T0, 600.0])), [1.0, 1.0])


@pytest.mark.slow
def test_a_flights_hessian_is_the_change_in_its_gradient():
    start = on_orbit(7000.0, 0.1)

    def height(change):
        moved = ft.State(T0, start.r, start.v * (1 + change[0]))
        return ft.propagate(moved, 3000.0 * (1 + change[1]), model=ft.Model(moon=False)).final.r[1]

    gradient = quick_jit(jax.grad(height))
    changes = [(gradient(step) - gradient(-step)) / 2e-5 for step in 1e-5 * np.eye(2)]
    np.testing.assert_allclose(quick_jit(jax.hessian(height))(np.zeros(2)), changes, rtol=1e-5)
