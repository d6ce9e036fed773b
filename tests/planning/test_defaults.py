"""The default model and limits are safe, say when they bind, and are the same typed or not."""

import inspect

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY, EARTH_RADIUS, HOUR, MOON_RADIUS
from ftjax.planning.stages import check
from tests.support.judge import assert_docks
from tests.support.routes import planned, to_geo

DATE = "2026-10-07"
T0 = float(ft.to_seconds(DATE))


def circle(altitude, degrees_ahead=0.0):
    return ft.Orbit(EARTH_RADIUS + altitude, 0, 0.9, nu=np.radians(degrees_ahead), epoch=DATE)


def altitudes(plan, body="earth"):
    path = ft.fly(plan).path(3000)
    if body == "moon":
        return np.linalg.norm(path.r - ft.body_state("moon", path.t).r, axis=1) - MOON_RADIUS
    return np.linalg.norm(path.r, axis=1) - EARTH_RADIUS


def names(plan):
    return {limit.name for limit in plan.binding}


def test_every_public_call_defaults_to_the_real_sky():
    public = [getattr(ft, name) for name in ft.__all__]
    methods = [each for kind in public if inspect.isclass(kind) for each in vars(kind).values()]
    functions = [getattr(each, "__func__", each) for each in public + methods]
    models = [
        inspect.signature(function).parameters.get("model")
        for function in filter(inspect.isfunction, functions)
    ]
    defaults = [each.default for each in models if each and isinstance(each.default, ft.Model)]
    assert len(defaults) > 12
    assert all(model == ft.Model.real() for model in defaults)


def test_every_printed_result_names_its_model():
    plan = to_geo()
    windows = ft.search_windows("leo", "geo", DATE, T0 + 2 * HOUR, max_burns=2)
    refused = ft.plan("leo", "geo", DATE, floors=ft.Floors(earth=1000))
    results = plan, refused, ft.fly(plan), windows, ft.disperse(plan, samples=2)
    grid = ft.porkchop("leo", "geo", [T0], [T0 + 5 * HOUR])
    for result in (*results, grid, ft.sensitivities(plan)):
        assert "Earth, Moon and Sun (DE440), with J2" in str(result)
    assert "DE440" not in str(ft.Model())


def test_phasing_stays_over_the_air():
    plan = ft.plan(circle(400), circle(400, 88), DATE)
    assert_docks(plan)
    assert altitudes(plan).min() > 150


def test_a_floor_that_binds_is_listed():
    plan = ft.plan(circle(250), circle(250, 4), DATE, max_flight=1.6 * HOUR)
    assert_docks(plan)
    assert altitudes(plan).min() == pytest.approx(150, abs=0.5)
    assert "earth_floor 150 km (default)" in str(plan)


@pytest.mark.slow
def test_the_default_floor_gives_way_to_a_low_perilune():
    a = MOON_RADIUS + 57.5
    descent = ft.Orbit(a, 42.5 / a, 0.41, epoch=DATE, body="moon", free=("argp", "nu"))
    plan = ft.plan("llo", descent, DATE, max_wait=4 * HOUR, max_flight=4 * HOUR)
    assert_docks(plan)
    assert altitudes(plan, "moon").min() > 14


@pytest.mark.slow
def test_the_default_floor_gives_way_only_next_to_the_low_end(tmp_path):
    entry = ft.Entry(120, np.radians(-1.5))
    plan = ft.plan(circle(250), entry, DATE, via=[circle(250, 4)], max_flight=3 * HOUR)
    assert_docks(plan)
    path = ft.fly(plan).path(3000)
    assert altitudes(plan)[path.t <= plan.burns[-1].t0].min() > 150
    assert "next to a lower end" in str(plan)
    plan.save(tmp_path / "plan.json")
    loaded = ft.load_plan(tmp_path / "plan.json")
    assert (loaded.floors, loaded.to_json()) == (ft.Floors(), plan.to_json())


def test_a_floor_of_the_users_own_never_gives_way():
    plan = ft.plan(circle(130), circle(600), DATE, floors=ft.Floors(earth=140))
    assert not plan.ok
    assert "the floor is 140 km" in plan.reason


@pytest.mark.parametrize(
    ("ends", "typed"),
    [
        (("l1", "leo"), {"max_flight": 10 * DAY, "max_wait": 30 * DAY}),
        (("llo", "leo"), {"max_burns": 8}),
        (("leo", "geo"), {"max_wait": 2 * DAY, "min_coast": 0, "floors": ft.Floors(150, 20)}),
        (("leo", "geo"), {"max_burns": 8, "steering": "inertial", "model": ft.Model.real()}),
    ],
)
def test_typing_a_default_equals_leaving_it_out(ends, typed):
    assert ft.plan(*ends, DATE, ship=ft.Ship(cargo=5000), **typed).dv == planned(*ends).dv


def test_a_split_route_that_fails_its_check_does_not_hide_the_plain_one(monkeypatch):
    def only_two_burns_dock(request, candidates):
        found = flown(request, candidates)
        return found.replace(docks=found.docks & (candidates.burns == 2))

    flown = check.flown
    monkeypatch.setattr(check, "flown", only_two_burns_dock)
    plan = ft.plan("leo", "geo", DATE, max_burns=3, max_wait=DAY, max_flight=DAY / 2)
    assert (plan.ok, len(plan.burns)) == (True, 2)


def test_a_deadline_replaces_both_default_times():
    slots = ft.geo_slot(np.radians(19.2)), ft.geo_slot(np.radians(59.2))
    hurried, patient = (ft.plan(*slots, DATE, arrive_by=date) for date in (None, T0 + 20 * DAY))
    # Each of two burns starts or stops a drift of 2° a day, at 2.84 m/s for each degree a day.
    assert 0.0113 < patient.dv < 0.0135
    assert patient.arrive <= T0 + 20 * DAY
    assert names(patient) == {"arrive_by"}
    assert "max_flight 23.93 h (default)" in str(hurried)


@pytest.mark.slow
def test_a_distant_deadline_is_no_dearer_than_a_near_one():
    slots = ft.geo_slot(0.3), ft.geo_slot(1.0)
    month, year = (ft.plan(*slots, DATE, arrive_by=T0 + days * DAY) for days in (30, 300))
    assert year.ok, year.reason
    assert year.dv < month.dv + 0.001


def test_a_plan_that_no_limit_holds_says_so():
    assert "Bound by    no limit" in str(planned("leo", "geo"))
    assert "max_burns" in names(to_geo())
