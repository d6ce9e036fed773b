import erfa
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import ftjax as ft
from ftjax.ephemeris.almanac import moon_position
from tests.flight.support import (
    DAY,
    GM_EARTH,
    GM_MOON,
    SIMPLE,
    T0,
    WITH_J2,
    apart,
    eccentricity_vector,
    end_of,
    on_orbit,
    period,
    pole,
)

EPOCH = 844084869.184
MOLNIYA = ft.Orbit(26600, 0.72, np.radians(50), 1.0, 2.0, 3.0, epoch=EPOCH)


def node_of(state):
    return np.arctan2(pole(state)[0], -pole(state)[1])


@pytest.mark.parametrize(
    ("name", "radius", "degrees"),
    [
        ("leo", 6798.137, (51.6, 210, 0)),
        ("polar", 7178.137, (98, 210, 90)),
        ("geo", 42164.17, (0, 0, 84.742591)),
        ("llo", 1837.4, (23.46, 0, 0)),
    ],
)
@pytest.mark.parametrize("elapsed", [0.0, 3.7 * DAY])
def test_each_station_rides_its_circle(name, radius, degrees, elapsed):
    i, node, latitude = np.radians(degrees)
    latitude += 2 * np.pi * elapsed / period(radius, GM_MOON if name == "llo" else GM_EARTH)
    axes = erfa.rz(latitude, erfa.rx(i, erfa.rz(node, np.eye(3))))
    centre = moon_position(np.array(EPOCH + elapsed)) if name == "llo" else 0.0
    # GEO's longitude is given to a millionth of a degree.
    allowed = 1e-3 if name == "geo" else 1e-5
    there = ft.station(name).state(EPOCH + elapsed, SIMPLE)
    assert apart(there.r, centre + radius * axes[0]) < allowed


def test_geo_stays_over_its_longitude():
    t = ft.to_seconds("2026-10-31T06:00")
    x, y, _ = erfa.c2t06a(2451545.0, t / DAY, 2461344.5, 0.25, 0, 0) @ ft.station("geo").state(t).r
    assert np.degrees(np.arctan2(y, x)) == pytest.approx(75.34, abs=0.01)


def test_l1_is_where_the_pulls_balance_in_the_turning_frame():
    mu = GM_MOON / (GM_EARTH + GM_MOON)
    share = brentq(lambda x: x - mu - (1 - mu) / x**2 + mu / (1 - x) ** 2, 0.5, 0.99, xtol=1e-14)
    assert apart(ft.station("l1").state(T0, SIMPLE).r, share * moon_position(np.array(T0))) < 1e-3


@pytest.mark.parametrize("model", [SIMPLE, ft.Model.real()], ids=["simple", "real"])
@pytest.mark.parametrize("place", [*map(ft.station, ["leo", "polar", "geo", "l1", "llo"]), MOLNIYA])
def test_the_velocity_is_the_rate_of_the_position(place, model):
    states = place.state(T0 + 4.0 * np.arange(-2, 3), model)
    allowed = 1e-5 if model.j2 else 1e-8  # a first-order theory leaves out J2², 1.2e-6 of the speed
    assert apart(np.array([1, -8, 0, 8, -1]) @ states.r / 48, states.v[2]) < allowed


def test_a_station_is_differentiable_in_time_and_elements():
    def position(t, a, e):
        return ft.Orbit(a, e, 0.9, 1.0, 2.0, 3.0, epoch=T0).state(t, WITH_J2).r

    at, steps = np.array([T0 + 5000, 12000.0, 0.3]), np.array([0.125, 1e-2, 1e-6])
    exact = jax.jit(jax.jacfwd(lambda x: position(*x)))(at)
    expected = [(position(*(at + h)) - position(*(at - h))) / (2 * h.sum()) for h in np.diag(steps)]
    np.testing.assert_allclose(exact.T, expected, rtol=1e-6)


@given(
    e=st.floats(0, 0.98),
    i_deg=st.floats(0, 180),
    nu=st.floats(-3.1, 3.1),
    argp=st.floats(0, 6.2),
    elapsed=st.integers(-(10**6), 10**6),
)
def test_an_orbit_follows_kepler(e, i_deg, nu, argp, elapsed):
    start = on_orbit(7000.0, e, i_deg, nu, argp=argp)
    orbit = ft.Orbit(7000 / (1 - e), e, np.radians(i_deg), 0, argp, nu, epoch=T0)
    r, v = ft.kepler(GM_EARTH, start.r, start.v, float(elapsed))
    state = orbit.state(T0 + elapsed, SIMPLE)
    assert apart(state.r, r) < 1e-5
    assert apart(state.v, v) < 1e-8


def test_with_j2_the_low_stations_node_regresses_as_the_isss_does():
    before, after = (ft.station("leo").state(T0 + days * DAY, WITH_J2) for days in (0, 10))
    turned = (np.degrees(node_of(after) - node_of(before)) + 180) % 360 - 180
    assert turned / 10 == pytest.approx(-4.95, rel=5e-3)


def test_with_j2_an_orbit_turns_as_a_coasting_craft_does():
    # From apogee, where the mean and the osculating elements are nearest.
    start, duration = on_orbit(7500.0, 0.5, 40.0, np.pi, argp=1.0), 50 * period(15000.0)
    orbit = ft.Orbit(15000, 0.5, np.radians(40), 0, 1.0, np.pi, epoch=T0)
    kept, free = orbit.state(T0 + duration, WITH_J2), end_of(start, duration, model=WITH_J2)
    for direction in (pole, eccentricity_vector):
        turned = apart(direction(free), direction(start))
        assert apart(direction(kept), direction(free)) < 0.02 * turned


@pytest.mark.parametrize("name", ["geo", "l1", "llo"])
def test_the_other_stations_ignore_j2(name):
    place = ft.station(name)
    np.testing.assert_array_equal(place.state(T0, ft.Model(j2=True)).y, place.state(T0, SIMPLE).y)


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        (lambda: ft.station("gso"), "station 'gso'.*Did you mean 'geo'"),
        (lambda: ft.station("loe"), "Did you mean 'leo'"),
        (lambda: ft.station("leo").state("2026-02-30"), "'2026-02-30' is not a date"),
        (lambda: ft.station("leo").state(np.nan), "t is nan"),
        (lambda: ft.station("llo").state("2200-01-01"), "2200-01-01T00:00 is outside the"),
        (lambda: ft.Orbit(420, epoch=T0), "inside the Earth"),
        (lambda: ft.Orbit(1700, epoch=T0, body="moon"), "inside the Moon"),
        (lambda: ft.Orbit(9000, 1.2, epoch=T0), "e is 1.2"),
        (lambda: ft.Orbit(9000, i=51.6, epoch=T0), "i is 51.6.*radians"),
    ],
)
def test_bad_input_is_named(action, complaint):
    with pytest.raises(ValueError, match=complaint):
        action()
