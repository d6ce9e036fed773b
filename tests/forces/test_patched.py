"""Free Trader's patched model, which is Moon-centred inside the Moon's sphere of influence."""

import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import ftjax as ft
from ftjax.ephemeris.almanac import moon_position
from ftjax.forces.world import World
from tests.flight.support import (
    DAY,
    GM_EARTH,
    GM_MOON,
    T0,
    about_moon,
    apart,
    differences,
    end_of,
    moon,
    on_orbit,
)
from tests.support.quick import quick_jit

SPHERE = 66183.0
PATCHED = ft.Model(switch_frames=True)
FLYBY = about_moon(on_orbit(5000.0, 1.8, gm=GM_MOON))


def flown_in_two_frames(start, duration):
    """The end position on SciPy, changing the centre at each crossing. `start` is outside."""

    def motion(u, y, inside):
        moon = moon_position(np.array(T0 + u))
        gm, other_gm, other = (GM_MOON, GM_EARTH, -moon) if inside else (GM_EARTH, GM_MOON, moon)
        pulls = (gm, -y[:3]), (other_gm, other - y[:3]), (-other_gm, other)
        return np.append(y[3:], sum(gm * to / np.linalg.norm(to) ** 3 for gm, to in pulls))

    def crossing(u, y, inside):
        return apart(y[:3], 0 if inside else moon_position(np.array(T0 + u))) - SPHERE

    u, y, crossing.terminal = start.t - T0, np.array(start.y), True
    end = u + duration
    for inside in (False, True, False):
        crossing.direction = 1 if inside else -1
        arc = solve_ivp(
            motion, (u, end), y, "DOP853", events=crossing, args=[inside], rtol=1e-13, atol=1e-12
        )
        u, y = arc.t[-1], arc.y[:, -1]
        if arc.status == 0:
            return y[:3] + inside * moon_position(np.array(T0 + u))
        y = y + (1 if inside else -1) * np.array(moon(T0 + u).y)
    raise AssertionError("It entered the sphere twice.")


def test_the_force_jumps_by_up_to_about_5e_8_at_the_sphere():
    world = World.of(PATCHED)

    def jump(t):
        moon, acceleration = jax.jvp(world.moon.state, (t,), (1.0,))
        return acceleration[1] - world.modelled_for_moon(moon[0], None)

    sizes = np.linalg.norm(jax.jit(jax.vmap(jump))(T0 + np.linspace(0, 365 * DAY, 1500)), axis=1)
    assert sizes.max() == pytest.approx(5e-8, rel=0.25)


@pytest.mark.parametrize("days", [1.0, 2.0], ids=["in", "in and out"])
def test_a_flyby_matches_a_flight_that_changes_its_centre(days):
    start = end_of(FLYBY, -DAY)
    end = end_of(start, days * DAY, model=PATCHED)
    assert apart(end.r, flown_in_two_frames(start, days * DAY)) < 1e-3
    assert apart(end.r, end_of(start, days * DAY).r) > 10
    assert apart(end_of(end, -days * DAY, model=PATCHED).r, start.r) < 1e-3


@pytest.mark.parametrize("lead", [-30000.0, 30000.0, 30700.0, 31400.0])
def test_a_brief_visit_to_the_sphere_inside_one_step_is_not_missed(lead):
    skim = about_moon(ft.State(T0, [0, 0, SPHERE - 0.1], [1.0, 0, 0]))
    start = end_of(skim, -lead)
    patched, smooth = (end_of(start, 2 * lead, model=model) for model in (PATCHED, ft.Model()))
    # It is inside for over 200 s, at no less than 1e-8 km/s².
    assert apart(patched.v, smooth.v) > 2e-6


def test_outside_the_sphere_it_is_the_default_model():
    start = on_orbit(7000.0, 0.7)
    assert apart(end_of(start, DAY, model=PATCHED).r, end_of(start, DAY).r) < 1e-6


def test_derivatives_allow_for_the_moving_of_each_crossing():
    start = end_of(FLYBY, -DAY)

    def position(nudge):
        state = ft.State(start.t + nudge[6], start.r + nudge[:3], start.v + nudge[3:6])
        return ft.propagate(state, 2 * DAY, model=PATCHED).final.r

    exact = np.asarray(quick_jit(jax.jacfwd(position))(np.zeros(7)))
    expected = differences(position, [2.0] * 3 + [3e-5] * 3 + [2.0])
    error = np.linalg.norm(exact - expected, axis=0) / np.linalg.norm(expected, axis=0)
    assert error.max() < 1e-6
