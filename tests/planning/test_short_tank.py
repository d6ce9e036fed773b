"""A plan that needs more than the tank holds sizes the tank, and the user's own ship fails it."""

import pytest

import ftjax as ft
from tests.support.routes import to_geo


def short():
    return to_geo(cargo=15_000.0)


def test_the_users_ship_runs_dry_and_does_not_dock():
    plan, flight = short(), ft.fly(short())
    assert (plan.ok, plan.enough, flight.docked) == (True, False, False)
    assert "tank_empty" in [event.kind for event in flight.events]
    assert flight.final.mass == pytest.approx(plan.ship.empty_mass)
    assert "The tank runs dry" in flight.message
    assert ft.disperse(plan, samples=4).probability == 0


def test_the_ship_with_the_tank_that_it_needs_docks():
    loaded = short().loaded()
    assert loaded.enough
    assert loaded.ship.propellant == pytest.approx(short().propellant)
    assert ft.fly(loaded).docked
    assert ft.disperse(loaded, samples=4).probability == 1
    assert to_geo().loaded() is to_geo()


def test_a_saved_flight_is_still_the_users_ship(tmp_path):
    ft.fly(short()).at(short().arrive).save(tmp_path / "flight.json")
    assert not ft.load_flight(tmp_path / "flight.json").docked
