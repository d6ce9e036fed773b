"""Under J2 an orbit's elements are mean ones: a craft that is let go there keeps to it."""

import datetime as dt

import erfa
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import ftjax as ft
from tests.flight.support import DAY, EARTH_RADIUS, GM_EARTH, T0, apart
from tests.support.judge import assert_docks
from tests.support.truth import Gravity

OBLATE = ft.Model(moon=False, j2=True)


def let_go(state, seconds):
    gravity = Gravity(OBLATE, state.t, seconds)

    def rate(s, y):
        return np.append(y[3:], gravity(s, y[:3]))

    return solve_ivp(rate, (0, seconds), state.y, "DOP853", rtol=1e-10, atol=1e-10).y[:, -1]


@pytest.mark.parametrize(
    "elements",
    [
        (6578, 0, 0.5),
        (6903, 0, 1.7, 1, 0, 0.8),
        (7000, 0.001, 0),
        (7000, 0.01, np.pi),
        (24400, 0.73, 0.47, 1, 0.7, 0.2),
        (26600, 0.74, np.arccos(0.2**0.5), 2, 4.7, 3),
    ],
    ids=["parking", "polar", "equatorial", "retrograde", "transfer", "critical"],
)
def test_a_craft_that_is_let_go_stays_with_its_orbit_for_a_day(elements):
    orbit = ft.Orbit(*elements, epoch=T0)
    assert apart(let_go(orbit.state(T0, OBLATE), DAY)[:3], orbit.state(T0 + DAY, OBLATE).r) < 10


@given(st.floats(6600, 4e4), st.floats(0, 0.8), st.floats(0, np.pi), *[st.floats(0, 6.28)] * 3)
def test_the_orbit_through_a_state_is_the_one_that_gave_it(periapsis, e, i, raan, argp, nu):
    orbit = ft.Orbit(periapsis / (1 - e), e, i, raan, argp, nu, epoch=T0)
    found = ft.Orbit.from_state(orbit.state(T0 + 1000))
    assert (found.a, found.e) == pytest.approx((orbit.a, e), rel=1e-9, abs=1e-9)
    assert apart(found.state(T0 + DAY).r, orbit.state(T0 + DAY).r) < 1e-3


def test_the_mean_size_of_a_coasting_craft_is_steady_where_the_osculating_one_swings():
    start = ft.State(T0, [6800.0, 0, 0], [0, 1.0, 7.6])
    flown = [np.split(let_go(start, s), 2) for s in np.linspace(500, 3000, 6)]
    states = ft.State(np.full(6, T0), *np.moveaxis(flown, 1, 0))
    assert np.ptp(ft.elements_from_state(GM_EARTH, states.r, states.v).a) > 15
    assert np.ptp(ft.Orbit.from_state(states, OBLATE).a) < 0.05


def test_mean_elements_are_differentiable_in_the_state():
    state = ft.Orbit(9000, 0.2, 1.0, 2.0, 3.0, 4.0, epoch=T0).state(T0)

    def size(share):
        return ft.Orbit.from_state(ft.State(T0, state.r, share * state.v)).a

    secant = (size(1 + 1e-6) - size(1 - 1e-6)) / 2e-6
    assert jax.jvp(size, (1.0,), (1.0,))[1] == pytest.approx(secant, rel=1e-6)


def test_a_lunar_orbit_comes_back_from_its_state_and_an_open_path_is_refused():
    orbit = ft.Orbit(3000, 0.3, 1.0, 2.0, 3.0, 4.0, epoch=T0, body="moon")
    found = ft.Orbit.from_state(orbit.state(T0), body="moon")
    assert (found.a, found.e, found.argp) == pytest.approx((3000, 0.3, 3.0))
    with pytest.raises(ValueError, match="on no ellipse about the Earth"):
        ft.Orbit.from_state(ft.State(T0, [7000, 0, 0], [0, 12, 0]))


def test_raising_an_orbit_costs_hohmanns_figure_and_ends_on_the_circle():
    low, high = EARTH_RADIUS + 525, EARTH_RADIUS + 600
    target = ft.Orbit(high, i=np.radians(97.5), epoch=T0, free=("raan", "nu"))
    plan = ft.plan(ft.Orbit(low, i=np.radians(97.5), epoch=T0), target, T0)
    assert_docks(plan)
    assert plan.dv == pytest.approx(float(ft.hohmann(GM_EARTH, low, high).total), rel=0.01)
    reached = ft.Orbit.from_state(ft.fly(plan).final)
    assert (reached.a, reached.a * reached.e) == pytest.approx((high, 0), abs=0.01)


def local_time_of_the_node(orbit, t):
    """Mean solar hours, which are UT plus the longitude."""
    mean = ft.Orbit.from_state(orbit.state(t))
    days = (t - 69.184) / DAY
    longitude = mean.raan - erfa.era00(2451545.0, days)
    return 24 * ((days + 0.5 + longitude / (2 * np.pi)) % 1)


@pytest.mark.parametrize("time", ["10:30", " 10:30:00", 10.5, dt.time(10, 30)])
def test_a_sun_synchronous_orbit_keeps_its_local_time_all_year(time):
    orbit = ft.sun_synchronous(705, time, epoch=T0)
    assert np.degrees(orbit.i) == pytest.approx(98.2, abs=0.02)  # Landsat's
    for days in (0, 100, 365):
        assert local_time_of_the_node(orbit, T0 + days * DAY) == pytest.approx(10.5, abs=0.01)
    descending = ft.sun_synchronous(705, time, epoch=T0, descending=True)
    assert local_time_of_the_node(descending, T0) == pytest.approx(22.5, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"altitude": 7000}, "no circle is sun-synchronous above 5,97. km"),
        ({"local_time": 1030}, "local_time"),
        ({"local_time": "25:00"}, "local_time"),
        ({"model": ft.Model()}, "no J2"),
    ],
)
def test_an_orbit_that_cannot_be_sun_synchronous_is_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        ft.sun_synchronous(**{"altitude": 700, "local_time": 6, "epoch": T0} | arguments)
