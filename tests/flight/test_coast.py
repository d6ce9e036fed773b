import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import ftjax as ft
from ftjax.ephemeris.almanac import moon_position
from tests.flight.support import (
    DAY,
    GM_EARTH,
    GM_MOON,
    T0,
    TWO_BODY,
    about_moon,
    apart,
    end_of,
    energy,
    on_orbit,
    period,
)

SOLVERS = pytest.mark.parametrize("solver", ["dopri5", "dopri8"])


@SOLVERS
@pytest.mark.parametrize(
    ("periapsis", "e"), [(6798.0, 0.0), (6678.0, 0.7265), (6878.0, 0.95)], ids=["low", "gto", "heo"]
)
def test_energy_drifts_under_1e_8_in_30_days(periapsis, e, solver):
    start = on_orbit(periapsis, e)
    end = end_of(start, 30 * DAY, model=TWO_BODY, solver=solver)
    assert abs(energy(end) / energy(start) - 1) < 1e-8


@SOLVERS
@pytest.mark.parametrize(
    ("start", "duration"),
    [
        (on_orbit(7200.0, 0.7), 10 * period(24000.0)),
        (on_orbit(42164.17, i_deg=0.0), 30 * DAY),
        (on_orbit(7000.0, 1.5, nu=-1.0), DAY),
    ],
    ids=["ellipse", "geo", "hyperbola"],
)
def test_a_coast_stays_within_a_metre_of_kepler(start, duration, solver):
    end = end_of(start, duration, model=TWO_BODY, solver=solver)
    assert apart(end.r, ft.kepler(GM_EARTH, start.r, start.v, duration)[0]) < 1e-3
    assert end.t == T0 + duration
    assert end.mass == 52000


@given(
    periapsis=st.floats(6600, 40000),
    e=st.floats(0, 0.7) | st.floats(1, 3),
    i_deg=st.floats(0, 180),
    nu=st.floats(-1.5, 1.5),
    duration=st.floats(-20000, 20000),
)
def test_any_conic_follows_kepler_in_either_direction(periapsis, e, i_deg, nu, duration):
    start = on_orbit(periapsis, e, i_deg, nu)
    end = end_of(start, duration, model=TWO_BODY)
    r, v = ft.kepler(GM_EARTH, start.r, start.v, duration)
    assert apart(end.r, r) < 1e-4
    assert apart(end.v, v) < 1e-7


@SOLVERS
def test_a_lunar_flyby_matches_scipy_on_the_almanac_series(solver):
    def motion(u, y):
        moon = moon_position(np.array([T0 + u]))[0]
        pulls = (GM_EARTH, -y[:3]), (GM_MOON, moon - y[:3]), (-GM_MOON, moon)
        return np.append(y[3:], sum(gm * to / np.linalg.norm(to) ** 3 for gm, to in pulls))

    start = about_moon(on_orbit(2000.0, 1.3, nu=-2.3, gm=GM_MOON))
    truth = solve_ivp(motion, (0, DAY), np.array(start.y), "DOP853", rtol=1e-13, atol=1e-12)
    assert apart(end_of(start, DAY, solver=solver).r, truth.y[:3, -1]) < 1e-3


def test_flying_back_returns_to_the_start():
    start = on_orbit(6800.0, 0.96)
    back = end_of(end_of(start, 3 * DAY), -3 * DAY)
    assert back.t == T0
    assert apart(back.r, start.r) < 1e-3


def test_a_flight_of_no_length_changes_nothing():
    start = on_orbit(7000.0)
    np.testing.assert_array_equal(end_of(start, 0.0).y, start.y)


def test_the_error_follows_rtol():
    start = on_orbit(7000.0, 0.1)
    truth = ft.kepler(GM_EARTH, start.r, start.v, DAY)[0]
    loose, tight = (
        apart(end_of(start, DAY, model=TWO_BODY, rtol=rtol).r, truth) for rtol in (1e-9, 1e-12)
    )
    assert 100 < loose / tight < 10000
