"""What a release's manual showed keeps working, and the files that it wrote keep opening."""

import json
from pathlib import Path

import numpy as np
import pytest

import ftjax as ft
from tests.released.interface import describe, shown

DATA = Path(__file__).parent / "data"


def breaks(then, now):
    """Whether a call that suits the parameters `then` could fail with those of `now`."""

    def by_position(parameters):
        return [each for each in parameters if " POSITIONAL" in each]

    moved = by_position(now)[: len(by_position(then))] != by_position(then)
    demanded = [each for each in now if each not in then and each.endswith(" required")]
    return moved or not set(then) <= set(now) or bool(demanded)


def holds(now, then):
    """Whether a document has all that an older one had, but for its version."""
    if isinstance(then, dict):
        return all(holds(now[key], then[key]) for key in then.keys() - {"version"})
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then, rel=1e-12) if isinstance(then, float) else then)


@pytest.mark.parametrize("release", sorted(DATA.glob("interface-*.json")), ids=lambda p: p.stem)
def test_every_released_name_parameter_and_flag_is_still_there(release):
    then, now = json.loads(release.read_text()), describe()
    assert [name for name in then if name not in now or breaks(then[name], now[name])] == []


def test_only_what_the_manual_shows_as_code_is_held():
    names = ["Plan.dv", "Plan.wait", "Plan.inner", "ftjax plan --sun", "ftjax plan --no-sun"]
    interface = dict.fromkeys([*names, "ftjax plan --sun-too"])
    manual = "The inner `plan.dv`, or `--sun`.\n```python\nprint(plan.wait)\n```"
    assert list(shown(interface, manual)) == [name for name in names if name != "Plan.inner"]


def test_a_changed_signature_is_noticed():
    a, b = "a POSITIONAL_OR_KEYWORD required", "b POSITIONAL_OR_KEYWORD optional"
    c = "c KEYWORD_ONLY optional"
    assert not breaks([a, b], [a, b, c])
    for now in (
        [a],
        [b, a],
        [a, b.replace("optional", "required")],
        [a, b, "d KEYWORD_ONLY required"],
    ):
        assert breaks([a, b], now)


@pytest.mark.parametrize("name", ["leo_geo_v1.json", "plan-v1.json"])
def test_a_version_1_plan_opens_whole_and_docks(name):
    plan = ft.load_plan(DATA / name)
    assert holds(json.loads(plan.to_json()), json.loads((DATA / name).read_text()))
    assert ft.fly(plan).miss < 0.01


@pytest.mark.parametrize("name", ["plan-v2.json", "plan-v2-j2.json", "plan-v3.json"])
def test_a_later_plan_opens_whole_and_docks_as_it_did_even_when_saved_again(name, tmp_path):
    plan, saved = ft.load_plan(DATA / name), json.loads((DATA / name).read_text())
    assert holds(json.loads(plan.to_json()), saved)
    plan.save(tmp_path / name)
    for each in (plan, ft.load_plan(tmp_path / name)):
        flight = ft.fly(each)
        assert flight.docked
        assert flight.miss == pytest.approx(saved["miss"], abs=1e-3)


@pytest.mark.parametrize("name", ["flight-v1.json", "flight-v1-short-tank.json"])
def test_a_version_1_flight_opens_where_it_was(name):
    saved, flight = json.loads((DATA / name).read_text()), ft.load_flight(DATA / name)
    assert flight.now == saved["now"]
    assert holds(json.loads(flight.plan.to_json()), saved["plan"])
    np.testing.assert_allclose(flight.state.r, saved["state"]["r"], rtol=0, atol=1e-3)
