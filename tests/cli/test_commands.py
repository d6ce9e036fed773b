"""Each command from end to end, against the library."""

import csv
import dataclasses
import errno
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import ftjax as ft
from ftjax.cli import extras, main
from ftjax.mission import planner
from tests.io import messages

DATE = "2026-10-07"
TO_GEO = f"plan leo geo --date {DATE} --cargo 5000"
PNG = b"\x89PNG"


@pytest.fixture
def to_geo():
    return ft.plan("leo", "geo", DATE, ship=ft.Ship(cargo=5000))


def numbers(text, label):
    """The numbers on the last line that starts with `label`."""
    line = [line for line in text.splitlines() if line.startswith(label)][-1]
    return [float(word) for word in line.removeprefix(label).split()]


def test_plan_prints_the_table_and_saves_the_file_and_the_picture(run, to_geo):
    assert run(f"{TO_GEO} -o plan.json --plot plan.png") == (0, f"{to_geo}\n", "")
    assert Path("plan.json").read_text() == to_geo.to_json()
    assert Path("plan.png").read_bytes().startswith(PNG)


def test_json_is_exactly_the_plan_file(run, to_geo):
    assert run(f"{TO_GEO} --json") == (0, to_geo.to_json(), "")


def test_sensitivities_follow_the_results_and_stay_out_of_the_json(run, to_geo, monkeypatch):
    # Tracing the real gradient takes longer than all of these tests, and it has its own.
    monkeypatch.setattr(extras, "sensitivities", lambda plan: f"Slopes at {plan.dv}")
    table = f"\nSlopes at {to_geo.dv}\n"
    assert run(f"{TO_GEO} --sensitivities -o plan.json")[:2] == (0, f"{to_geo}\n{table}")
    assert run("fly plan.json --sensitivities").out.endswith(table)
    _, out, err = run(f"{TO_GEO} --sensitivities --json")
    assert (out, err.endswith(table)) == (to_geo.to_json(), True)


def test_the_primers_peak_follows_the_results(run, to_geo):
    assert run(f"{TO_GEO} --primer").out == f"{to_geo}\n\nPrimer peak  {to_geo.primer_peak:.3f}\n"


def test_a_short_tank_is_status_1_for_every_command(run):
    status, out, _ = run(f"{TO_GEO} --propellant 1000 --max-burns 2 -o plan.json")
    assert (status, "kg short" in out) == (1, True)
    status, out, _ = run("fly plan.json")
    assert (status, "The ship docks" in out) == (1, False)
    status, _, err = run("export plan.json --oem plan.oem")
    assert (status, " kg" in err, Path("plan.oem").exists()) == (1, True, False)


def test_no_route_is_status_1_for_every_command(run):
    line = f"{TO_GEO} --earth-floor-km 500 --plot plan.png"
    status, out, _ = run(f"{line} -o plan.json")
    assert (status, "the floor is 500 km" in out) == (1, True)
    assert not Path("plan.png").exists()
    status, out, err = run(f"{line} --json")
    assert (status, json.loads(out)["ok"], err) == (1, False, json.loads(out)["reason"] + "\n")
    for later in ("fly plan.json", "export plan.json --oem plan.oem"):
        status, out, err = run(later)
        assert (status, out, "Lower the floor" in err) == (1, "", True)


def test_a_reason_names_the_flag_to_change(run, to_geo, monkeypatch):
    refused = dataclasses.replace(to_geo, ok=False, legs=(), reason="Too slow. Raise max_flight.")
    monkeypatch.setattr(planner, "plan", lambda **_: refused)
    assert "Raise --max-flight.\n" in run(TO_GEO).out
    assert json.loads(run(f"{TO_GEO} --json").out)["reason"] == refused.reason


def test_a_failed_write_loses_no_other_result(run, to_geo, monkeypatch):
    def disk_full(self, path):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(ft.Plan, "save", disk_full)
    status, out, err = run(f"{TO_GEO} --json -o plan.json")
    assert (status, out) == (2, to_geo.to_json())
    assert re.fullmatch("ftjax: .*plan.json: No space left.*\n", err)


def test_plan_from_an_opm_leaves_with_its_mass_for_an_own_station(run):
    there = ft.station("leo").state(DATE)
    Path("tug.opm").write_text(messages.opm(f"{DATE}T00:00:00", there.y, "MASS = 20000.0\n"))
    depot = "[stations.depot]\naltitude_km = 900\ninclination_deg = 51.6\nraan_deg = 210"
    Path("mission.toml").write_text(f"version = 1\n{depot}")
    status, out, err = run(f"plan tug.opm DEPOT --date {DATE} --scenario mission.toml --json")
    plan = json.loads(out)
    assert (status, plan["legs"][0]["start"]["mass"]) == (0, 20000)
    assert plan["target"]["orbit"]["a"] == pytest.approx(6378.137 + 900)
    assert "8,000 kg of propellant is left" in err


def test_windows(run):
    found = ft.search_windows("leo", "geo", DATE, "2026-10-08")
    line = f"windows leo geo --start {DATE} --days 1 --csv w.csv -o best.json --plot w.png"
    assert run(line) == (0, f"{found}\n", "")
    assert found.ok.sum() > 1
    assert Path("w.csv").read_text() == found.to_csv()
    assert Path("best.json").read_text() == found.best().to_json()
    assert Path("w.png").read_bytes().startswith(PNG)


def test_no_window_is_status_1(run):
    status, out, _ = run(f"windows leo geo --start {DATE} --earth-floor-km 500 --plot w.png")
    assert (status, "Lower the floor" in out, Path("w.png").exists()) == (1, True, False)


def test_a_terminal_that_cannot_encode_greek_still_gets_the_table(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", terminal)
    Path("mission.toml").write_text('version = 1\nstations."Δ".altitude_km = 500', "utf-8")
    assert main(["stations", "--scenario", "mission.toml"]) == 0
    assert main(["windows", "leo", "geo", "--start", DATE, "--days", "1"]) == 0
    assert re.search(rb"\? +Earth +500.*Windows from leo", terminal.buffer.getvalue(), re.DOTALL)


def test_fly_lists_the_events_and_a_state(run, saved):
    status, out, err = run(f"fly {saved} --at 2026-10-07T05:00 --plot flight.svg")
    state = ft.fly(ft.load_plan(saved)).state_at("2026-10-07T05:00")
    assert (status, err) == (0, "")
    assert re.search("ignition.*cutoff.*ignition.*cutoff.*dock.*The ship docks", out, re.DOTALL)
    np.testing.assert_allclose(numbers(out, "Position (km)"), state.r, atol=1e-3)
    assert "<svg" in Path("flight.svg").read_text(encoding="utf-8")


def test_a_miss_is_status_1_and_is_still_exported(run, saved):
    ft.load_plan(saved).with_burn(0, radial=0.0).save(saved)
    status, out, _ = run(f"fly {saved}")
    assert (status, "The ship misses geo" in out) == (1, True)
    status, _, err = run(f"export {saved} --oem plan.oem")
    assert (status, "The ship misses geo" in err, Path("plan.oem").exists()) == (1, True, True)


def test_export_writes_each_format(run, saved):
    ran = run(f"export {saved} --oem a.oem --opm a.xml --csv a.csv --step 1min --name TUG")
    plan, states = ft.load_plan(saved), ft.read_states("a.oem", craft="TUG")
    assert ran == (0, "Wrote a.oem, a.xml, a.csv\n", "")
    assert np.diff(states.t).max() <= 60.001
    np.testing.assert_allclose(states[-1].r, ft.station("geo").state(plan.arrive).r, atol=0.01)
    np.testing.assert_allclose(ft.read_states("a.xml")[0].r, plan.legs[0].start.r, atol=0.01)
    last = list(csv.DictReader(Path("a.csv").read_text().splitlines()))[-1]
    assert float(last["mass_kg"]) == pytest.approx(plan.ship.full_mass - plan.propellant)


def test_export_never_replaces_its_plan(run, saved):
    before = saved.read_bytes()
    assert run(f"export {saved} --csv ./{saved}").refused("also an input")
    assert saved.read_bytes() == before


@pytest.mark.parametrize(("flags", "model"), [("", ft.Model.real()), ("--simple", ft.Model())])
def test_stations(run, flags, model):
    status, out, _ = run(f"stations --date {DATE} {flags}")
    assert status == 0
    assert re.search(r"^geo +Earth +35,786 +0.00 +23.93$", out, re.MULTILINE)
    for name in ("leo", "polar", "geo", "l1", "llo"):
        state = ft.station(name).state(DATE, model)
        np.testing.assert_allclose(numbers(out, f"{name} "), state.y, atol=1e-3)
