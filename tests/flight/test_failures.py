import jax
import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import (
    DAY,
    EARTH_RADIUS,
    GM_EARTH,
    GM_MOON,
    MOON_RADIUS,
    T0,
    TWO_BODY,
    about_moon,
    apart,
    end_of,
    fly,
    moon,
    on_orbit,
)

LOW = on_orbit(7000.0)
NO_FLOORS = ft.Floors(-1000, -1000)


@pytest.mark.parametrize("sense", [1, -1], ids=["forward", "backward"])
@pytest.mark.parametrize("floor", [0.0, 100.0])
def test_a_fall_from_rest_ends_on_the_floor_at_keplers_time(floor, sense):
    start = ft.State(T0, [20000.0, 0, 0], [0, 0, 0])
    flight = fly(start, sense * DAY, model=TWO_BODY, floors=ft.Floors(earth=floor))
    x = (EARTH_RADIUS + floor) / 20000
    fall = np.sqrt(20000**3 / (2 * GM_EARTH)) * (np.sqrt(x * (1 - x)) + np.arccos(np.sqrt(x)))
    assert flight.status == ft.Status.HIT_EARTH
    assert not flight.ok
    assert flight.final.t - T0 == pytest.approx(sense * fall, abs=1e-5)
    assert np.linalg.norm(flight.final.r) == pytest.approx(EARTH_RADIUS + floor, abs=1e-4)


def test_a_fall_onto_the_moon_ends_on_its_floor():
    flight = fly(about_moon(on_orbit(1000.0, 0.8, nu=-2.8, gm=GM_MOON)), DAY, floors=ft.Floors())
    assert flight.status == ft.Status.HIT_MOON
    assert apart(flight.final.r, moon(flight.final.t).r) == pytest.approx(1757.4, abs=1e-4)


@pytest.mark.parametrize("solver", ["dopri5", "dopri8"])
@pytest.mark.parametrize("sense", [1, -1], ids=["forward", "backward"])
@pytest.mark.parametrize("height", [-1e-3, 1e-3], ids=["under", "over"])
@pytest.mark.parametrize("body", ["earth", "moon"])
def test_a_graze_of_one_metre_is_found_inside_a_step(body, height, sense, solver):
    # The ship is under the surface for about a second, and a step takes tens of seconds.
    if body == "earth":
        closest, hit = on_orbit(EARTH_RADIUS + height, 1.5), ft.Status.HIT_EARTH
    else:
        closest = about_moon(on_orbit(MOON_RADIUS + height, 1.5, gm=GM_MOON))
        hit = ft.Status.HIT_MOON
    start = end_of(closest, -sense * 3000.0, floors=NO_FLOORS)
    flight = fly(start, sense * 7000.0, solver=solver)
    assert flight.status == (hit if height < 0 else ft.Status.OK)
    if height < 0:
        assert 0 < sense * (T0 - flight.final.t) < 2


@pytest.mark.parametrize("solver", ["dopri5", "dopri8"])
@pytest.mark.parametrize("speed", [3.0, 12.0])
@pytest.mark.parametrize("distance", [3e4, 1e5, 2e5])
def test_the_moon_is_not_stepped_over_at_a_loose_tolerance(distance, speed, solver):
    closest = about_moon(ft.State(T0, [0, 0, 1600.0], [speed, 0, 0]))
    start = end_of(closest, -distance / speed, floors=NO_FLOORS)
    flight = fly(start, 2.3 * distance / speed, rtol=1e-6, solver=solver)
    assert flight.status == ft.Status.HIT_MOON


def test_an_impact_during_a_burn_ends_the_flight_there():
    burns = [ft.Burn(T0, 9000.0, [-1, 0, 0], "orbit"), ft.Burn(T0 + 9500, 10.0, [1, 0, 0])]
    ship = ft.Ship(thrust=20e3)
    flight = fly(LOW, 10000.0, burns, ship=ship)
    assert flight.status == ft.Status.HIT_EARTH
    assert np.linalg.norm(flight.final.r) == pytest.approx(EARTH_RADIUS, abs=1e-4)
    assert flight.final.mass == pytest.approx(52000 - ship.mass_flow * (flight.final.t - T0))


@pytest.mark.parametrize("duration", [100.0, 0.0])
@pytest.mark.parametrize("radius", [0.0, 3000.0, EARTH_RADIUS - 0.1])
def test_a_start_inside_the_earth_is_an_impact_even_on_the_way_out(radius, duration):
    flight = fly(ft.State(T0, [radius, 0, 0], [11.0, 0, 0]), duration)
    assert flight.status == ft.Status.HIT_EARTH
    assert flight.final.t == T0


INVALID = {
    "position": (ft.State(T0, [np.nan, 0, 0], LOW.v), 100.0, []),
    "velocity": (ft.State(T0, LOW.r, [np.inf, 0, 0]), 100.0, []),
    "time": (ft.State(np.nan, LOW.r, LOW.v), 100.0, []),
    "mass": (ft.State(T0, LOW.r, LOW.v, -1.0), 100.0, []),
    "duration": (LOW, np.nan, []),
    "endless duration": (LOW, np.inf, []),
    "burn's start": (LOW, 100.0, [ft.Burn(np.nan, 10.0, [1, 0, 0])]),
    "burn's length": (LOW, 100.0, [ft.Burn(T0, -10.0, [1, 0, 0])]),
    "burn's direction": (LOW, 100.0, [ft.Burn(T0, 10.0, [0, 0, 0])]),
}


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_input_is_a_status_with_no_believable_state(name):
    flight = fly(*INVALID[name])
    assert flight.status == ft.Status.INVALID_INPUT
    assert np.isnan(flight.final.r).all()


def test_orbit_steering_with_no_orbit_plane_is_a_failure():
    # The normal of a radial path is undefined, so the propellant must not just vanish.
    start = ft.State(T0, [50000.0, 0, 0], [1.0, 0, 0])
    sideways, prograde = (
        fly(start, 100.0, [ft.Burn(T0, 50.0, direction, "orbit")], model=TWO_BODY)
        for direction in ([0, 0, 1], [1, 0, 0])
    )
    assert (sideways.status, prograde.status) == (ft.Status.INVALID_INPUT, ft.Status.OK)


@pytest.mark.parametrize(
    ("date", "duration"),
    [("1900-01-01", DAY), ("2100-12-01", 400 * DAY), ("1950-01-02", -90 * DAY)],
)
def test_a_time_outside_the_ephemeris_is_a_status(date, duration):
    assert fly(ft.State(date, LOW.r, LOW.v), duration).status == ft.Status.OUTSIDE_EPHEMERIS


@pytest.mark.parametrize(
    ("settings", "complaint"), [({"rtol": -1.0}, "rtol is -1"), ({"solver": "rk4"}, "solver 'rk4'")]
)
def test_a_bad_setting_is_named(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        ft.propagate(LOW, 100.0, **settings)


@pytest.mark.slow
def test_a_failed_flights_derivatives_are_nan_unless_it_is_masked():
    def reach(speed, duration):
        flight = ft.propagate(ft.State(T0, [7000, 0, 0], [0, speed, 0]), duration, model=TWO_BODY)
        return flight.final.r[0], flight.ok

    def of_those_that_fly(duration):
        x, ok = jax.vmap(reach, (0, None))(np.array([7.6, 3.0]), duration)
        return jax.numpy.where(ok, x, 0.0).sum()

    for mode in (jax.jacfwd, jax.jacrev):
        derivatives, ok = mode(reach, (0, 1), has_aux=True)(3.0, 3000.0)
        assert np.isnan(derivatives).all()
        assert not ok
    flown = ft.propagate(ft.State(T0, [7000, 0, 0], [0, 7.6, 0]), 3000.0, model=TWO_BODY)
    assert jax.grad(of_those_that_fly)(3000.0) == pytest.approx(float(flown.final.v[0]))


def test_a_retrograde_burn_that_stops_the_ship_fails_at_once():
    slow = ft.State("2026-10-07", [200_000.0, 0.0, 0.0], [0.0, 0.1, 0.0])
    burn = ft.Burn(slow.t, 300.0, [-1.0, 0.0, 0.0], frame="orbit")
    flight = ft.propagate(slow, 400.0, burns=[burn])
    assert not flight.ok
    assert flight.steps < 50_000
