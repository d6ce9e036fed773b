import dataclasses
import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import apart
from tests.support.flown import DATE, ROUTES, SAMPLE, OnSciPy, nudged, rewritten, to_geo, two_legs


class Sail(ft.Force):
    push: float

    def acceleration(self, state, sky):
        return self.push * state.r


@pytest.fixture
def path(tmp_path):
    return tmp_path / "plan.json"


def refusal(reason="No route arrives in time."):
    nothing = {"legs": (), "miss": math.nan, "closing": math.nan}
    return dataclasses.replace(to_geo(), ok=False, reason=reason, **nothing)


def reloaded(plan, path, **options):
    plan.save(path)
    loaded = ft.load_plan(path, **options)
    assert loaded.to_json().encode() == path.read_bytes()
    return loaded


@pytest.mark.parametrize("route", [*ROUTES, lambda: nudged(to_geo(), by=7.0)])
def test_a_loaded_plan_saves_the_same_bytes_and_flies_the_same(route, path):
    plan = route()
    loaded = reloaded(plan, path)
    assert (loaded.ok, loaded.edited, str(loaded)) == (plan.ok, plan.edited, str(plan))
    assert (ft.fly(loaded).final.r == ft.fly(plan).final.r).all()


def test_the_sample_of_version_1_still_loads_and_docks():
    plan = ft.load_plan(SAMPLE)
    assert plan.to_json() == SAMPLE.read_text().replace('"version": 1', '"version": 3')
    assert (plan.origin, plan.target, plan.ship.cargo) == ("leo", "geo", 5000)
    assert ft.fly(plan).miss < 1e-4
    assert apart(OnSciPy(plan)(plan.arrive)[:3], ft.station("geo").state(plan.arrive).r) < 1e-4


def test_a_file_with_only_the_required_keys_loads_and_can_be_edited(path):
    def strip(document):
        del document["floors"], document["legs"][0]["limits"]
        document.update(settings={}, ship={k: int(v) for k, v in document["ship"].items()})

    plan = ft.load_plan(rewritten(to_geo(), path, strip))
    assert ft.fly(plan).docked
    assert nudged(reloaded(plan, path), 1, by=1e-6).ok


def test_the_integrator_settings_are_those_of_the_file(path):
    def loosen(document):
        document["settings"]["rtol"] = 1e-8

    assert (
        ft.fly(ft.load_plan(rewritten(to_geo(), path, loosen))).steps < ft.fly(to_geo()).steps / 2
    )


def test_a_file_may_name_the_other_solver(path):
    def change(document):
        document["settings"]["solver"] = "dopri5"

    flight = ft.fly(ft.load_plan(rewritten(to_geo(), path, change)))
    assert flight.miss < 1e-4
    assert flight.steps > 2 * ft.fly(to_geo()).steps


def test_the_order_of_keys_and_a_byte_order_mark_make_no_difference(path):
    text = json.dumps(json.loads(SAMPLE.read_text(), object_pairs_hook=lambda p: dict(p[::-1])))
    path.write_text(text, encoding="utf-8-sig")
    assert ft.load_plan(path).to_json() == SAMPLE.read_text().replace(
        '"version": 1', '"version": 3'
    )


def test_a_failed_plan_round_trips_and_has_nothing_to_fly(path):
    plan = reloaded(refusal(), path)
    assert (plan.ok, plan.reason, plan.burns) == (False, "No route arrives in time.", ())
    assert np.isnan([plan.dv, plan.miss, plan.depart]).all()
    with pytest.raises(ValueError, match=r"nothing to fly. No route arrives in time"):
        ft.fly(plan)


def test_orbits_and_states_round_trip(path):
    orbit = ft.Orbit(3000.1, 0.1, 1.0, 2.0, 3.0, 4.0, epoch=DATE, body="moon")
    state = ft.State(DATE, [7000, 0.1, 0], [0, 7.5, 1 / 3], 30000)
    held = dataclasses.replace(ft.station("geo"), nu=1.0)
    for place in (orbit, state, dataclasses.replace(state, mass=None), held):
        loaded = reloaded(dataclasses.replace(refusal(), origin=place), path).origin
        assert type(loaded) is type(place)
        assert loaded == place


def test_the_whole_model_is_recorded(path):
    forces = [ft.Drag(50.0, 2.1), ft.RadiationPressure(20.0), ft.Relativity()]
    model = ft.Model.real(switch_frames=True, gm_moon=4900.0, forces=forces)
    assert reloaded(dataclasses.replace(to_geo(), model=model), path).model == model
    drag = json.loads(path.read_text())["model"]["forces"][0]
    assert len(drag.pop("indices")["rows"]) == 7
    assert drag == {"kind": "drag", "area": 50.0, "cd": 2.1, "atmosphere": "nrlmsise00"}


def test_a_plan_with_a_users_own_force_needs_that_force(path):
    model = ft.Model(forces=[ft.Drag(5.0), Sail(1e-15)])
    plan = dataclasses.replace(to_geo(), model=model)
    for forces in (Sail(1e-15), model.forces):
        assert reloaded(plan, path, forces=forces).model == model
    assert "needs your own force" in path.read_text()
    with pytest.raises(ValueError, match=r"needs your own force Sail\(push=1e-15\).*forces=\["):
        ft.load_plan(path)
    with pytest.raises(ValueError, match=r"forces holds Sail\(push=2e-15\)"):
        ft.load_plan(path, forces=[Sail(2e-15)])
    with pytest.raises(ValueError, match="a Sail, which the plan was not made with"):
        ft.load_plan(SAMPLE, forces=[Sail(1e-15)])


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ("version", 4, "version 4 of ftjax-plan.*Upgrade"),
        ("version", "1", 'version is "1"'),
        ("format", "ftjax-flight", "load_flight"),
        ("ok", 1, "ok is 1, and must be true or false"),
        ("ship", ..., "ship is missing"),
        ("ship isp", -1, "in ship, isp is -1"),
        ("ship thrust", True, "ship.thrust is true"),
        ("ship cargo", 10**400, "ship.cargo is 1000"),
        ("model J2", True, "Spell it 'j2'"),
        ("model drag", True, "Unknown model key 'drag'"),
        ("model ephemeris", "gone.bsp", "no such file"),
        ("settings solver", "euler", "settings.solver 'euler'"),
        ("settings rtol", 0, "settings.rtol is 0"),
        ("target", "llo", "last leg's target"),
        ("origin", "leoo", "Did you mean 'leo'"),
        ("origin", 7, "origin is 7, and must be a station's id"),
        ("miss", None, "miss is null"),
        ("legs", [], "at least one leg"),
        ("legs", {}, "must be a list"),
        ("legs 0 origin", "polar", "where the ship is"),
        ("legs 0 end", 0, r"legs\[0\].end is 0"),
        ("legs 0 start r", [1, 2], r"start.r is \[1, 2\]"),
        ("legs 0 start mass", 0, "above zero"),
        ("legs 0 burns 0 dt", math.nan, r"burns\[0\].dt is NaN"),
        ("legs 0 burns 0 dt", 1e5, r"burns\[1\].t0 is .* or later"),
        ("legs 0 burns 1 direction", [0, 0, 0], "other than zero"),
        ("legs 0 burns 1 frame", "lvlh", r"burns\[1\].frame 'lvlh'"),
    ],
)
def test_a_damaged_file_is_refused_with_its_name_and_the_key(keys, value, message, path):
    def damage(document):
        *parents, last = (int(key) if key.isdigit() else key for key in keys.split())
        for key in parents:
            document = document[key]
        document[last] = value
        if value is ...:
            del document[last]

    with pytest.raises(ValueError, match=f"plan.json: .*{message}"):
        ft.load_plan(rewritten(to_geo(), path, damage))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SAMPLE.read_bytes()[:900], "cut short"),
        (b"", "cut short"),
        (b"\x1f\x8b\x08\xff", "not JSON"),
        (b"[" * 200_000, "not JSON"),
        (b"[]", "must be an object"),
        (SAMPLE.read_bytes().replace(b'"ok"', b'"ok": false, "ok"'), "'ok' appears twice"),
        (None, "No such file"),
    ],
    ids=["cut", "empty", "binary", "nested", "list", "repeat", "absent"],
)
def test_what_is_not_a_plan_file_is_refused(content, message, path):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=f"plan.json: .*{message}"):
        ft.load_plan(path)


def test_a_flight_in_progress_loads_where_it_was(path):
    plan = two_legs()
    for now in (plan.depart + 30, plan.legs[0].end + 1, plan.arrive - 1000.123):
        flight = ft.fly(plan).at(now)
        flight.save(path)
        loaded, text = ft.load_flight(path), path.read_text()
        assert (loaded.now, loaded.state) == (now, flight.state)
        assert loaded.next_event()[:3] == flight.next_event()[:3]
        loaded.save(path)
        assert path.read_text() == text


def test_a_damaged_flight_file_is_refused(path):
    ft.fly(to_geo()).at(to_geo().depart + 3000).save(path)
    document = json.loads(path.read_text())
    damage = {
        "km from where its plan has the ship": {"now": document["now"] + 60},
        "version 2 of ftjax-flight": {"version": 2},
        "plan.ship is null": {"plan": document["plan"] | {"ship": None}},
    }
    for message, change in damage.items():
        path.write_text(json.dumps(document | change))
        with pytest.raises(ValueError, match=message):
            ft.load_flight(path)


def test_a_plan_prints_as_a_table():
    plan = two_legs()
    lines = str(plan).splitlines()
    assert lines[0] == "Plan from leo to geo via polar"
    assert f"Delta-v     {plan.dv:.4f} km/s" in lines
    assert any(line.endswith("dock at polar") for line in lines)
    rows = [line.split() for line in lines if line[:4].strip().isdigit()]
    assert len(rows) == 2 * len(plan.burns)
    for row, burn, components in zip(rows, plan.burns, plan.burn_sheet.components, strict=False):
        assert f"{row[1]}T{row[2]}" == ft.to_iso(burn.t0, decimals=0)
        assert list(map(float, row[4:8])) == pytest.approx([burn.dv, *components], abs=5e-5)
    assert max(map(len, [*lines, repr(plan)])) <= 100


def test_a_failed_plan_says_so_wherever_it_is_shown():
    edited = nudged(to_geo())
    for text in (str(edited), repr(edited), edited._repr_html_(), repr(ft.fly(edited))):
        assert "edited, FAILS" in text
    assert str(refusal()).startswith("Plan from leo to geo: no route\nNo route arrives in time.\n")


def test_text_from_a_file_stays_text():
    plan = dataclasses.replace(to_geo(), ok=False, reason="<b>late</b> & \x1b[2J lost")
    page = ElementTree.fromstring(plan._repr_html_())
    assert page.find(".//b") is None
    assert "<b>late</b> &" in "".join(page.itertext())
    assert len(page.findall(".//tbody/tr")) == 2 * len(plan.burns)
    assert "\x1b" not in str(plan)
