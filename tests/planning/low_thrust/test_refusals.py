"""What a spiral cannot do is said at once, with what it would need."""

import dataclasses
import re

import numpy as np
import pytest

import ftjax as ft
from ftjax.forces.world import World
from ftjax.places.given import endpoint_of
from ftjax.planning.low_thrust.passage import orbit_through
from ftjax.planning.low_thrust.refusal import NoSpiralError
from tests.support.spirals import DATE, DAY, GEO, HOUR, TWO_BODY, cheapest, ship, to_geo


def number_before(unit, plan):
    assert not plan.ok
    return float(re.search(rf"about ([\d,.]+) {unit}", plan.reason)[1].replace(",", ""))


def test_too_little_time_is_told_the_least_and_the_thrust_that_would_do():
    refused = to_geo(ship(0.14, isp=1994.75), max_flight=100 * DAY)
    assert number_before("days", refused) == pytest.approx(253, rel=0.02)
    assert number_before("N", refused) == pytest.approx(0.14 * 2.53, rel=0.05)


def test_too_small_a_tank_is_told_the_propellant():
    refused = to_geo(ship(propellant=60), max_flight=127 * HOUR, steering="free")
    assert number_before("kg", refused) == pytest.approx(cheapest().propellant, rel=0.05)


def test_a_tank_that_is_only_just_short_is_told_so_too():
    short = ship(propellant=cheapest().propellant - 0.5)
    refused = to_geo(short, max_flight=127 * HOUR, steering="free")
    assert number_before("kg", refused) == pytest.approx(cheapest().propellant, abs=0.1)


@pytest.mark.slow
def test_a_weak_chemical_ship_is_told_that_a_spiral_would_empty_it():
    low = ft.Orbit(6800, i=0.9, epoch=DATE)
    refused = ft.plan(low, GEO, DATE, ship=ft.Ship(thrust=100), model=TWO_BODY)
    assert 40_000 < number_before("kg", refused) < 45_000


@pytest.mark.parametrize(
    ("propellant", "days", "words"), [(50, 300, "on the tank"), (300, 30, "at most 30 days")]
)
def test_a_journey_to_a_low_lunar_orbit_is_refused_as_a_whole(propellant, days, words):
    tug = ft.Ship(1000 - propellant, propellant, 0, 0.5, 2500)
    reason = ft.plan("geo", "llo", DATE, ship=tug, max_flight=days * DAY).reason
    assert reason.startswith("No route from geo to llo")
    assert words in reason


def test_too_few_burns_are_told_the_count():
    refused = to_geo(ship(), max_flight=127 * HOUR, steering="free", max_burns=3)
    assert f"has {len(cheapest().burns)}" in refused.reason


def test_an_objective_that_a_spiral_does_not_take_is_named():
    with pytest.raises(ValueError, match="objective"):
        to_geo(ship(), steering="free", objective=abs)


def test_a_weak_ship_that_may_not_spiral_is_told_why():
    limited = dataclasses.replace(ship(0.5), max_burn_time=HOUR)
    assert "takes no max_burn_time" in to_geo(limited).reason
    assert 'steering="free"' in to_geo(ship(0.5), steering="inertial").reason


def test_a_passage_that_escapes_is_no_spiral_and_no_crash():
    site = endpoint_of(GEO, TWO_BODY, World.of(TWO_BODY), GEO.epoch)
    with pytest.raises(NoSpiralError, match="passage"):
        orbit_through(site, ft.State(DATE, [3e5, 0, 0], [0, 3.0, 0]), "earth")


def test_a_nearly_retrograde_orbit_is_refused():
    backward = [ft.Orbit(a, i=np.pi, epoch=DATE) for a in (8000, 12000)]
    assert "160°" in ft.plan(*backward, DATE, ship=ship(0.5), model=TWO_BODY).reason


@pytest.mark.parametrize("use", [ft.primer, ft.shooting])
def test_what_needs_one_vector_a_burn_refuses_a_table(use):
    with pytest.raises(ValueError, match="table"):
        use(cheapest())
    assert np.isnan(cheapest().primer_peak)


@pytest.mark.slow
def test_separate_burns_keep_out_of_the_shadow_too():
    """The perigee, where the cheapest burn would be, is at midnight."""
    sun = np.asarray(ft.body_state("sun", DATE).r)
    midnight = np.arctan2(-sun[1], -sun[0])
    ends = ft.Orbit(7000, epoch=DATE), ft.Orbit(9000, 2 / 9, 0, 0, midnight, epoch=DATE, free="nu")
    any_light, sunlit = (
        ft.plan(*ends, DATE, ship=ft.Ship(needs_sunlight=each)) for each in (False, True)
    )
    assert (
        ft.fly(dataclasses.replace(any_light, ship=sunlit.ship)).status
        == ft.Status.THRUST_IN_SHADOW
    )
    assert ft.fly(sunlit).docked if sunlit.ok else "shadow" in sunlit.reason
