import math
from pathlib import Path

import pytest

import ftjax as ft

SAMPLE = Path(__file__).parents[1] / "released" / "data" / "scenario-v1.toml"
DEPOT = "[stations.depot]\n"


@pytest.fixture
def load(tmp_path):
    def load(text, head="version = 1\n", encoding="utf-8"):
        path = tmp_path / "mission.toml"
        path.write_bytes((head + text).encode(encoding))
        return ft.load_scenario(path)

    return load


def test_the_version_1_sample_keeps_its_meaning():
    scenario = ft.load_scenario(SAMPLE)
    forces = ft.Drag(30, 2.1), ft.RadiationPressure(45), ft.Relativity()
    assert scenario.ship == ft.Ship(9000, 31000.5, 2500, 180e3, 462)
    assert scenario.model == ft.Model(j2=True, sun=True, gm_moon=4902.8, forces=forces)
    i, raan, nu = map(math.radians, (28.5, 40, 15))
    depot, relay, molniya = scenario.stations.values()
    assert depot == ft.Orbit(6378.137 + 550, 0, i, raan, 0, nu, epoch="2026-10-07T06:00")
    assert (relay.body, relay.epoch) == ("moon", ft.to_seconds("2026-10-01"))
    assert relay.a * (1 - relay.e) == pytest.approx(1737.4 + 500)
    assert relay.a * (1 + relay.e) == pytest.approx(1737.4 + 7000)
    i, argp = math.radians(63.4), math.radians(270)
    assert molniya == ft.Orbit(26600, 0.74, i, 0, argp, epoch="2026-10-07")


def test_the_version_2_sample_keeps_its_meaning():
    scenario = ft.load_scenario(SAMPLE.with_name("scenario-v2.toml"))
    imager, parking = scenario.stations.values()
    assert scenario.model == ft.Model.real(sun=False)
    assert imager == ft.sun_synchronous(705, "10:30", descending=True, epoch="2026-10-07")
    assert parking.raan == pytest.approx(math.radians(30))


@pytest.mark.parametrize("time", ["10:30:00", "'10:30'", "10.5"])
def test_a_local_time_may_be_tomls_own_or_text_or_hours(load, time):
    (orbit,) = load(f"{DEPOT}altitude_km = 600\nnode_local_time = {time}").stations.values()
    assert orbit == ft.sun_synchronous(600, "10:30", epoch=orbit.epoch)


def test_the_model_table_changes_the_default_of_its_version(load):
    assert load("model.sun = true").model == ft.Model(sun=True)
    assert load("model.j2 = false", head="version = 2\n").model == ft.Model.real(j2=False)
    assert load("model.real = false", head="version = 2\n").model == ft.Model()


def test_what_is_left_out_keeps_its_default(load):
    scenario = load("")
    assert (scenario.ship, scenario.model, scenario.stations) == (ft.Ship(), ft.Model.real(), {})


def test_real_is_a_base_that_other_keys_change(load):
    assert load("[model]\nsun = false\nreal = true").model == ft.Model.real(sun=False)


def test_an_spk_file_is_found_beside_the_scenario(load, tmp_path):
    (tmp_path / "moon.bsp").touch()
    assert load("model.ephemeris = 'moon.bsp'").model.ephemeris == str(tmp_path / "moon.bsp")


def test_station_ids_ignore_case_and_suggest_the_nearest():
    scenario = ft.load_scenario(SAMPLE)
    assert scenario.station("dEPOT") is scenario.stations["Depot"]
    assert scenario.station("GEO") is ft.station("geo")
    with pytest.raises(ValueError, match="Did you mean 'molniya'"):
        scenario.station("molnia")


@pytest.mark.parametrize(
    "epoch",
    ["2026-10-07", "2026-10-07T00:00:00", "2026-10-07 02:00:00+02:00", "'2026/10/7 00:00 UTC'"],
)
def test_epochs(load, epoch):
    depot = load(f"{DEPOT}altitude_km = 500\nepoch = {epoch}").station("depot")
    assert depot.epoch == ft.to_seconds("2026-10-07")


def test_a_file_from_windows(load):
    scenario = load(SAMPLE.read_text().replace("\n", "\r\n"), head="", encoding="utf-8-sig")
    assert scenario.stations == ft.load_scenario(SAMPLE).stations


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[shipp]", "key 'shipp'. Did you mean 'ship'"),
        ("[Ship]", "'Ship'. Spell it 'ship'"),
        ("ship.cargo = 5", "key 'cargo'. Did you mean 'cargo_kg'"),
        ("ship.thrust_kn = 220", "Did you mean 'thrust_n'"),
        ("ship.cargo_kg = -5", "ship.cargo_kg is -5, and must be a finite number, zero or more"),
        ("ship.isp_s = 0", "ship.isp_s is 0"),
        ("ship.isp_s = nan", "ship.isp_s is NaN"),
        ("ship.isp_s = true", "ship.isp_s is true"),
        ("ship.isp_s = 2026-10-07", 'ship.isp_s is "2026-10-07"'),
        ("ship.cargo_kg = '5,000'", 'ship.cargo_kg is "5,000", and must be a finite number'),
        ("ship.cargo_kg = 5,000", r"not TOML: .*line 2.*12000\.5"),
        ("ship.cargo_kg =\N{NO-BREAK SPACE}5", r"line 2.* in 'ship.cargo_kg =\\xa05'"),
        ("ship = 5", "ship is 5"),
        ("model.j2 = 'no'", 'model.j2 is "no", and must be true or false'),
        ("model.ephemeris = 'de44'", "in model, .*Did you mean 'de440'"),
        ("model.ephemeris = 'none.bsp'", r"none\.bsp', and there is no such file"),
        ("model.drag.cd = 2", "model.drag.area_m2 is missing"),
        ("model.drag = {area_m2 = 1, cr = 2}", "model.drag key 'cr'"),
        ("[stations]\naltitude_km = 500", r"must be a table, as \[stations.depot\]"),
        ("[stations.LEO]\naltitude_km = 500", "has the name of the station 'leo'"),
        (f"{DEPOT}altitude_km = 500\n[stations.Depot]", "has the name of the station 'depot'"),
        ("[stations.' ']\naltitude_km = 500", "station name ' '"),
        (f"{DEPOT}altitude = 500", "Did you mean 'altitude_km'"),
        (f"{DEPOT}inclination_deg = 5", "stations.depot has no size"),
        (f"{DEPOT}altitude_km = 500\neccentricity = 0.1", "has altitude_km and eccentricity"),
        (f"{DEPOT}periapsis_altitude_km = 500", "has periapsis_altitude_km. Give"),
        (f"{DEPOT}periapsis_altitude_km = 5\napoapsis_altitude_km = 4", "is 4.0, .* at least 5"),
        (f"{DEPOT}altitude_km = -5", "stations.depot.altitude_km is -5"),
        (f"{DEPOT}semi_major_axis_km = 500", "semi_major_axis_km is 500.0, .* at least 6378"),
        (f"{DEPOT}semi_major_axis_km = 9e3\neccentricity = 1", "eccentricity is 1"),
        (f"{DEPOT}semi_major_axis_km = 9e3\neccentricity = 0.5", "depot, .*inside the Earth"),
        (f"{DEPOT}altitude_km = 500\ninclination_deg = 200", "is 200, .* from 0 to 180"),
        (f"{DEPOT}altitude_km = 500\nbody = 'mars'", "stations.depot.body 'mars'"),
        (f"{DEPOT}altitude_km = 500\nepoch = 2026", "epoch is 2026, and must be a date"),
        (f"{DEPOT}altitude_km = 500\nepoch = '07/10/2026'", "depot.epoch, .*year first"),
    ],
)
def test_a_mistake_is_named_with_its_file(load, text, message):
    with pytest.raises(ValueError, match=rf"mission\.toml: .*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no version. Put version = 2"),
        ("version = 3\n[tanker]", "version 3 .* Upgrade ftjax"),
        ("version = 'one'", 'version is "one"'),
    ],
)
def test_the_version_is_checked_first(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text, head="")


def test_a_file_that_is_missing_or_not_utf_8(load, tmp_path):
    with pytest.raises(ValueError, match=r"none\.toml: No such file"):
        ft.load_scenario(tmp_path / "none.toml")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        load("", encoding="utf-16")


JOB = """
[ship]
max_burn_time_s = 4200
[stations.any]
body = "moon"
altitude_km = 100
axes = "Equator"
free = ["nu", "RAAN"]
[stations.slot]
longitude_deg = -101
[stations.home]
entry_altitude_km = 122
entry_angle_deg = -6
[stations.hold]
beside = "Slot"
offset_km = [0, -2, 0]
[plan]
max_flight_s = 86400
arrive_by = 2027-01-01
objective = "time"
earth_floor_km = 90
via = ["geo", { place = "slot", stay_s = 60 }]
"""


def test_a_whole_job(load):
    scenario, slot = load(JOB), ft.geo_slot(math.radians(-101))
    lunar, *others = scenario.stations.values()
    assert scenario.ship.max_burn_time == 4200
    assert (lunar.axes, lunar.free) == ("equator", ("raan", "nu"))
    assert others == [slot, ft.Entry(122, math.radians(-6)), ft.Offset(slot, [0, -2, 0])]
    assert scenario.options == {
        "max_flight": 86400,
        "arrive_by": ft.to_seconds("2027-01-01"),
        "objective": "time",
        "floors": ft.Floors(earth=90),
        "via": [ft.Stop(ft.station("geo")), ft.Stop(slot, 60)],
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"time"', '"fuel"', "in plan, Unknown objective 'fuel'"),
        ('"geo",', '"goe",', "station 'goe'"),
        ('"Slot"', '"iss.oem"', "Add an epoch"),
        ("= -6", "= 6", "stations.home.entry_angle_deg is 6"),
        ("= -101", "= -101\naltitude_km = 5", "latitude_deg is missing"),
        ("[0, -2, 0]", "[0, -2]", "three finite numbers"),
    ],
)
def test_a_mistake_in_a_job_is_named(load, old, new, message):
    with pytest.raises(ValueError, match=message):
        load(JOB.replace(old, new))
