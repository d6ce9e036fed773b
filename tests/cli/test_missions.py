"""Sites, launches, stages and operations, as they are typed."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import ftjax as ft

MADRID = "latitude_deg=40.43,longitude_deg=-4.25,mask_deg=10"
SHIP = "--dry-mass 500 --propellant 20 --thrust 20 --isp 220"


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_whole_mission_is_typed_as_it_is_written_in_a_scenario(asked):
    Path("mission.toml").write_text("""\
version = 2
[ship]
cargo_kg = 300
booster = { dry_mass_kg = 2250, propellant_kg = 8000, thrust_n = 99e3, isp_s = 450 }
[stations.pad]
pad_latitude_deg = 28.6
pad_longitude_deg = -80.6
parking_altitude_km = 185
azimuth_deg = [72, 108]
[stations.base]
body = "moon"
latitude_deg = 0.7
longitude_deg = 23.5
sun_deg = [5, 14]
[stations.away]
excess_velocity_km_s = [3, -1, 0]
[plan]
via = [{ place = "base", stay_s = 3600, unload_kg = 300 }]
max_eclipse_s = 3000
""")
    written = asked("pad away --scenario mission.toml")
    typed = asked(
        "pad_latitude_deg=28.6,pad_longitude_deg=-80.6,parking_altitude_km=185,azimuth_deg=72+108 "
        "excess_velocity_km_s=3e+0+-1+0 --cargo 300 --max-eclipse 50min "
        "--via body=moon,latitude_deg=0.7,longitude_deg=23.5,sun_deg=5+14,name=base@300KG@1h "
        "--booster dry_mass_kg=2250,propellant_kg=8000,thrust_n=99000,isp_s=450"
    )
    for key in ("origin", "target", "via", "ship", "constraints"):
        assert repr(typed[key]) == repr(written[key])
    assert (typed["via"][0].stay, typed["via"][0].unload) == (3600, 300)
    np.testing.assert_allclose(typed["origin"].azimuth, np.radians([72, 108]))


def test_half_a_booster_is_refused(run):
    assert run("plan leo geo --booster dry_mass_kg=2250").refused("--booster needs")


def test_events_are_listed_and_saved(run):
    ran = run(f"events leo --start 2026-10-07 --site {MADRID} --csv events.csv")
    span, site = (
        ("2026-10-07", "2026-10-08"),
        ft.Site(*np.radians([40.43, -4.25]), mask=np.radians(10)),
    )
    assert ran.status == 0
    assert sum(row["event"] != "umbra" for row in rows_of("events.csv")) == len(
        ft.eclipses("leo", *span)
    ) + len(ft.contacts("leo", site, *span))
    assert run("events leo --site geo").refused("no site")


def test_a_report_is_written_with_its_burn_sheet(run, saved):
    assert run(f"report {saved} -o report.html --burns burns.csv --site {MADRID}").status == 0
    assert "Plan from leo to geo" in Path("report.html").read_text(encoding="utf-8")
    assert sum(float(row["dv_km_s"]) for row in rows_of("burns.csv")) == pytest.approx(
        ft.load_plan(saved).dv
    )


def test_a_conjunction_is_avoided(run):
    shutil.copy(Path(__file__).parents[2] / "docs" / "data" / "message.cdm", ".")
    ran = run(
        f"avoid message.cdm --date 2026-10-07T08:00 {SHIP} --opm burn.opm --csv leads.csv -o "
        "plan.json"
    )
    assert ran.status == 0
    (burn,) = ft.read_burns("burn.opm", ship=ft.Ship(500, 20, 0, 20, 220))
    assert burn.dt == pytest.approx(ft.load_plan("plan.json").burns[0].dt, rel=1e-4)
    assert len(rows_of("leads.csv")) == 12
    assert run("avoid message.cdm --date 2026-10-08").refused("before it")
    assert run("avoid message.cdm -o message.cdm").refused("also an input")


def test_a_slot_is_maintained(run):
    line = f"maintain longitude_deg=60 --start 2027-01-01 --days 30 {SHIP} --opm burns.opm"
    assert run(f"{line} --box-deg 0.001").status == 1
    assert not Path("burns.opm").exists()
    assert run(f"{line} --box-deg 0.05").status == 0
    assert "MAN_EPOCH_IGNITION" in Path("burns.opm").read_text()
    assert run(line).refused("--box-deg")
