"""An electric ship, as typed and in a scenario."""

from pathlib import Path

import pytest

import ftjax as ft
from tests.support.spirals import cheapest

pytestmark = pytest.mark.slow


def test_sunlight_and_free_steering_have_flags_and_keys(asked):
    given = asked("leo geo --needs-sunlight --steering free")
    assert (given["ship"].needs_sunlight, given["steering"]) == (True, "free")
    tables = "[ship]\nneeds_sunlight = true\n[plan]\nsteering = 'free'"
    Path("job.toml").write_text(f"version = 1\n{tables}")
    assert ft.load_scenario("job.toml").options == {"steering": "free"}
    assert asked("leo geo --scenario job.toml")["ship"].needs_sunlight
    assert not asked("leo geo --scenario job.toml --no-needs-sunlight")["ship"].needs_sunlight


def test_a_spirals_flight_is_listed_in_short(run):
    cheapest().save("plan.json")
    ran = run("fly plan.json --sensitivities")
    assert ran.status == 0
    assert " more" in ran.out
    assert "kg of cargo" in ran.out
    assert len(ran.out.splitlines()) < 40
