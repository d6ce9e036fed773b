"""The built-in plug-ins and a user's own, flown in one model so that they compile once."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.integrate import quad

import ftjax as ft
from ftjax.ephemeris.almanac import sun_position
from tests.flight.support import (
    DAY,
    EARTH_RADIUS,
    GM_EARTH,
    T0,
    TWO_BODY,
    apart,
    differences,
    eccentricity_vector,
    end_of,
    energy,
    on_orbit,
    period,
)
from tests.support.quick import quick_jit

LIGHT_SPEED, SPIN, MASS = 299792.458, 7.292115e-5, 52000.0


class Tether(ft.Force):
    """A user's own force: a steady pull along z, in newtons, that grows with time."""

    newtons: float
    growth: float = 0.0

    def acceleration(self, state, sky):
        pull = self.newtons + self.growth * (state.t - T0)
        return jnp.array([0.0, 0.0, 1e-3]) * pull / state.mass


def model(drag_area=0.0, sail_area=0.0, newtons=0.0, growth=0.0, gm_earth=GM_EARTH):
    air = ft.Drag(drag_area, atmosphere="exponential")
    forces = air, ft.RadiationPressure(sail_area, 1.5), ft.Relativity()
    return ft.Model(gm_earth=gm_earth, gm_moon=0, forces=[*forces, Tether(newtons, growth)])


def apsides(state):
    a, e = -GM_EARTH / (2 * energy(state)), np.linalg.norm(eccentricity_vector(state))
    return np.array([a * (1 - e), a * (1 + e)])


@pytest.mark.parametrize("sense", [1, -1], ids=["prograde", "retrograde"])
def test_drag_lowers_a_circular_orbit_at_the_rate_of_theory(sense):
    a = EARTH_RADIUS + 425
    density = 3.725e-12 * np.exp(-25 / 58.515)  # kg/m³, from Vallado's table
    airspeed_share = 1 - sense * SPIN * a / np.sqrt(GM_EARTH / a)
    rate = -1e3 * density * 2.2 * 100 / MASS * np.sqrt(GM_EARTH * a) * airspeed_share**2
    end = end_of(on_orbit(a, i_deg=90 - 90 * sense), DAY, model=model(drag_area=100.0))
    assert apsides(end).mean() - a == pytest.approx(rate * DAY, rel=2e-3)


def test_drag_lowers_the_apogee_first_at_the_rate_of_theory():
    # King-Hele's change in a revolution, with the air turning. It all comes from one layer.
    periapsis, e, turns = EARTH_RADIUS + 1010, 0.3, 5
    a, area = periapsis / (1 - e), 1e5

    def fall(anomaly):
        c = e * np.cos(anomaly)
        radius, speed = a * (1 - c), np.sqrt(GM_EARTH / a * (1 + c) / (1 - c))
        across = np.sqrt(GM_EARTH * a * (1 - e**2)) / radius
        wind = SPIN * radius
        airspeed = np.sqrt(speed**2 - 2 * wind * across + wind**2)
        density = 3.019e-15 * np.exp((EARTH_RADIUS + 1000 - radius) / 268)
        power = 0.5e3 * density * 2.2 * area / MASS * airspeed * (speed**2 - wind * across)
        return 2 * a**2 / GM_EARTH * power * (1 - c) * period(a) / (2 * np.pi)

    start = on_orbit(periapsis, e, 0.0, np.pi)
    end = end_of(start, turns * period(a), model=model(drag_area=area))
    perigee_drop, apogee_drop = apsides(start) - apsides(end)
    assert 0 < perigee_drop < 0.05 * apogee_drop
    expected = 2 * turns * quad(fall, -np.pi, np.pi, points=[0])[0]
    assert perigee_drop + apogee_drop == pytest.approx(expected, rel=1e-3)


def test_the_post_newtonian_advance_matches_its_formula():
    start, turns = on_orbit(7000.0, 0.5, 0.0, np.pi), 100
    # The two-body flight takes out the integrator's own small precession.
    ends = [end_of(start, turns * period(14000.0), model=m) for m in (model(), TWO_BODY)]
    with_it, without = (np.arctan2(*eccentricity_vector(end)[1::-1]) for end in ends)
    advance = 6 * np.pi * GM_EARTH / (LIGHT_SPEED**2 * 7000 * 1.5)
    assert with_it - without == pytest.approx(turns * advance, rel=1e-4)


@pytest.mark.parametrize("side", [1, -1], ids=["day", "night"])
def test_sunlight_pushes_with_1361_watts_a_square_metre_except_in_shadow(side):
    sun = sun_position(np.array(T0))
    start = ft.State(T0, side * 20000 * sun / np.linalg.norm(sun), [0, 0, 0])
    end = end_of(start, 10.0, model=model(sail_area=500.0, gm_earth=0.0))
    away = start.r - sun
    flux = 1361 * (149597870.7 / np.linalg.norm(away)) ** 2
    push = 1e-3 * flux / (1e3 * LIGHT_SPEED) * 1.5 * 500 / MASS * away / np.linalg.norm(away)
    np.testing.assert_allclose(end.v, 10 * push * (side > 0), rtol=3e-4, atol=1e-22)


def test_a_users_force_sees_the_time_and_the_mass_during_a_burn():
    start = ft.State(T0, [1e5, 0, 0], [0, 0, 0])
    end = end_of(
        start,
        900.0,
        [ft.Burn(T0 + 100, 600.0, [1, 0, 0])],
        model=model(newtons=50.0, growth=0.1, gm_earth=0.0),
    )

    def pull(u):
        return 1e-3 * (50 + 0.1 * u) / (MASS - ft.Ship().mass_flow * np.clip(u - 100, 0, 600))

    assert end.v[2] == pytest.approx(quad(pull, 0, 900, points=[100, 700])[0], rel=1e-8)


def test_derivatives_in_the_forces_match_finite_differences_through_air_and_shadow():
    start, at = on_orbit(EARTH_RADIUS + 280, 0.02), np.array([100.0, 5000.0, 1.0, MASS, 0.0])

    def position(x):
        state = ft.State(T0, start.r, start.v * (1 + x[4]), x[3])
        return ft.propagate(state, 6000.0, model=model(*x[:3]), rtol=1e-14).final.r

    exact = np.asarray(quick_jit(jax.jacfwd(position))(at))
    expected = differences(lambda nudge: position(at + nudge), [20.0, 2000.0, 1.0, 500.0, 1e-5])
    for column in range(len(at)):
        size = np.linalg.norm(expected[:, column])
        assert apart(exact[:, column], expected[:, column]) < 1e-4 * size


@pytest.mark.parametrize(
    ("action", "complaint"),
    [
        (lambda: ft.Drag(-1), "area is -1 m²"),
        (lambda: ft.Drag(10, cd=np.nan), "cd is nan"),
        (lambda: ft.RadiationPressure("large"), "area is 'large'"),
        (lambda: ft.RadiationPressure(10, cr=-1), "cr is -1"),
        (lambda: ft.Model(forces=[ft.Relativity]), "forces holds .*Relativity"),
    ],
)
def test_bad_input_is_named(action, complaint):
    with pytest.raises(ValueError, match=complaint):
        action()


def test_a_force_that_turns_nan_is_a_status():
    flight = ft.propagate(on_orbit(7000.0), 100.0, model=model(newtons=np.nan))
    assert flight.status == ft.Status.STEP_TOO_SMALL
