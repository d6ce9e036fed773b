import itertools

import jax
import numpy as np
import pytest

import ftjax as ft

DATE = "2026-10-07"
GM = 398600.435436
STATIONS = "leo", "polar", "geo", "l1", "llo"
GTO = ft.Orbit(0.5 * (6678 + 42164.17), 35486.17 / 48842.17, np.radians(28.5), epoch=DATE)


def speed(r, a):
    return np.sqrt(GM * (2 / r - 1 / a))


@pytest.mark.parametrize(
    ("origin", "target", "published", "within"),
    [
        ("leo", "geo", 4.779, 2e-4),
        ("leo", "polar", 5.880, 2e-4),
        ("polar", "geo", 5.951, 2e-4),
        ("l1", "llo", 0.725, 2e-3),
        # Free Trader takes the Moon's distance and plane on the day, and not their means.
        ("leo", "l1", 3.929, 0.01),
        ("geo", "l1", 1.490, 0.01),
        ("leo", "llo", 4.093, 0.015),
        ("polar", "llo", 4.017, 0.015),
        # Its 2.165 km/s is dearer than a three-burn plan that has been flown, which is this.
        ("geo", "llo", 2.045, 0.01),
    ],
)
def test_it_agrees_with_free_traders_table(origin, target, published, within):
    assert ft.estimate(origin, target).dv == pytest.approx(published, rel=within)


def test_a_coplanar_transfer_is_vallados_hohmann_example():
    low, high = (ft.Orbit(6378.137 + height, epoch=DATE) for height in (191.34411, 35781.34857))
    assert ft.estimate(low, high).dv == pytest.approx(3.935224, abs=2e-6)


def test_a_route_costs_the_same_both_ways_and_a_place_nothing_from_itself():
    escaping = ft.State(DATE, [9e4, 0, 0], [4, 1, 0])
    places = [*STATIONS, GTO, escaping, ft.Orbit(3000, 0.3, 1.5, 1, 2, epoch=DATE, body="moon")]
    for first, second in itertools.combinations(places, 2):
        there = ft.estimate(first, second).dv
        assert 0 < there < 12
        assert ft.estimate(second, first).dv == pytest.approx(there, rel=1e-3)
    for place in places:
        assert (ft.estimate(place, place).dv, ft.estimate(place, place).propellant) == (0, 0)


@pytest.mark.parametrize("name", ["leo", "geo", "llo"])
def test_a_craft_beside_a_station_is_priced_as_the_station(name):
    craft = ft.station(name).state("2026-10-01")  # the stations' epoch, since their planes turn
    for other in STATIONS[:3] + STATIONS[4:]:
        assert ft.estimate(craft, other).dv == pytest.approx(ft.estimate(name, other).dv, abs=2e-3)


def test_gto_to_geo_is_just_under_one_burn_at_apogee():
    slow, fast = speed(42164.17, GTO.a), speed(42164.17, 42164.17)
    one_burn = np.sqrt(slow**2 + fast**2 - 2 * slow * fast * np.cos(GTO.i))
    assert 0.99 * one_burn < ft.estimate(GTO, "geo").dv <= one_burn


def test_turning_the_apsides_costs_about_half_of_one_burn_where_the_orbits_cross():
    first, second = (ft.Orbit(20000, 0.1, argp=argp, epoch=DATE) for argp in (0.0, 1.0))
    one_burn = 2 * 0.1 * np.sqrt(GM / (20000 * 0.99)) * np.sin(0.5)
    assert ft.estimate(first, second).dv == pytest.approx(0.5 * one_burn, rel=0.03)


def test_gto_reaches_the_moon_for_the_rest_of_a_low_orbits_injection():
    low = ft.Orbit(6678, 0, GTO.i, epoch=DATE)
    head_start = speed(6678, GTO.a) - speed(6678, 6678)
    assert ft.estimate(GTO, "llo").dv == pytest.approx(
        ft.estimate(low, "llo").dv - head_start, abs=0.3
    )


def test_a_flyby_is_captured_at_its_periapsis():
    r, v = ft.kepler(GM, [7000.0, 0, 0], [0, 12.0, 0], -3000.0)
    found = ft.estimate(ft.State(DATE, r, v), ft.Orbit(7000, epoch=DATE))
    assert found.dv == pytest.approx(12.0 - speed(7000, 7000))


def test_a_craft_at_rest_must_gain_all_of_its_orbits_speed():
    found = ft.estimate(
        ft.State(DATE, [9000, 0, 0], [0, 0, 0]), ft.Orbit(9000, i=np.pi, epoch=DATE)
    )
    assert speed(9000, 9000) <= found.dv < 3 * speed(9000, 9000)


def test_propellant_follows_the_rocket_equation_from_the_mass_that_leaves():
    exhaust = 450 * 9.80665e-3
    fits = ft.estimate("leo", "geo", ship=ft.Ship(cargo=5000))
    assert fits.enough
    assert fits.propellant == pytest.approx(57000 * (1 - np.exp(-fits.dv / exhaust)))
    short = ft.estimate("polar", "geo", ship=ft.Ship(cargo=5000))
    assert not short.enough
    assert short.propellant == pytest.approx(17000 * (np.exp(short.dv / exhaust) - 1))
    leo = ft.station("leo").state(DATE)
    assert not ft.estimate(ft.State(leo.t, leo.r, leo.v, mass=20000), "geo").enough


def test_it_never_touches_a_jax_device():
    craft = ft.State(DATE, *np.array([[-3.0e5, 2.0e5, 1.0e5], [0.1, 0.2, 0.0]]))
    with jax.transfer_guard("disallow_explicit"):
        assert ft.estimate(craft, "llo").dv > 0
        assert ft.estimate(GTO, "l1").dv > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"origin": "polr"}, "Did you mean 'polar'"),
        ({"target": 7000}, "target is 7000"),
        ({"origin": ft.State(DATE, [400, 0, 0], [0, 7, 0])}, "origin.r is 400 km"),
        ({"ship": ft.Ship(cargo=[0, 1])}, "ship holds arrays"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, words):
    with pytest.raises(ValueError, match=words):
        ft.estimate(**{"origin": "leo", "target": "geo"} | arguments)
