"""What flags, scenarios and files become, and what is refused before the planner starts."""

import contextlib
import os
import re
import shlex
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ftjax as ft
from ftjax.cli.outputs import check_outputs
from tests.io import messages

SCENARIO = Path(__file__).parents[1] / "released" / "data" / "scenario-v1.toml"
COMMANDS = "plan", "windows", "fly", "export", "stations"


@pytest.fixture(autouse=True)
def _mission(_sandbox):
    shutil.copy(SCENARIO, "mission.toml")


def plain(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def test_version(run):
    assert run("--version") == (0, f"ftjax {ft.__version__}\n", "")


def test_no_arguments_list_the_commands(run):
    status, out, _ = run("")
    assert status == 0
    assert all(f"ftjax {command}" in plain(out) for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_examples_in_the_help_use_flags_that_exist(run, command):
    status, out, _ = run(f"{command} --help")
    examples = re.findall(rf"^ *ftjax ({command}\b.*)", plain(out), re.MULTILINE)
    assert status == 0
    assert len(examples) >= 3
    for example in examples:
        assert run(f"{example} --help").status == 0


def test_defaults_are_the_librarys_and_the_date_is_now(asked):
    before = ft.to_seconds(np.datetime64(int(time.time()), "s"))
    given = asked("LEO Geo")
    assert (given["origin"], given["target"]) == (ft.station("leo"), ft.station("geo"))
    assert (given["ship"], given["floors"]) == (ft.Ship(), ft.Floors())
    assert given["model"] == ft.Model.real()
    assert before - 60 <= given["date"] <= ft.to_seconds(np.datetime64("now"))


def test_ship_and_limit_flags(asked):
    given = asked(
        "leo geo --date 2026-10-07T06:00 --cargo 1 --dry-mass 2 --propellant 3 --thrust 4e5 "
        "--isp 5 --max-wait 12h --max-flight 3d --arrive-by 2026-10-20 --max-burns 6 "
        "--steering orbit --earth-floor-km 150 --moon-floor-km 0 --via polar --via l1"
    )
    assert given["ship"] == ft.Ship(dry_mass=2, propellant=3, cargo=1, thrust=4e5, isp=5)
    assert given["date"] == ft.to_seconds("2026-10-07T06:00")
    assert given["arrive_by"] == ft.to_seconds("2026-10-20")
    assert (given["max_wait"], given["max_flight"], given["max_burns"]) == (43200, 259200, 6)
    assert (given["steering"], given["floors"]) == ("orbit", ft.Floors(150, 0))
    assert [stop.place for stop in given["via"]] == [ft.station("polar"), ft.station("l1")]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0s", 0),
        ("45min", 2700),
        ("45m", 2700),
        ("1.5H", 5400),
        (".5d", 43200),
        ("1d 12 h", 129600),
    ],
)
def test_durations(asked, text, seconds):
    assert asked(f"leo geo --max-wait '{text}'")["max_wait"] == seconds


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("--real", ft.Model.real()),
        ("--no-sun --real --ephemeris almanac", ft.Model(j2=True)),
        ("--simple", ft.Model()),
        ("--no-j2", ft.Model("de440", sun=True)),
        ("--simple --ephemeris DE440 --sun", ft.Model("de440", sun=True)),
        ("--simple --j2 --switch-frames", ft.Model(j2=True, switch_frames=True)),
        (
            "--drag-area-m2 20 --radiation-area-m2 30 --radiation-cr 1.8 --relativity",
            ft.Model.real(forces=[ft.Drag(20), ft.RadiationPressure(30, 1.8), ft.Relativity()]),
        ),
    ],
)
def test_model_flags(asked, flags, model):
    assert asked(f"leo geo {flags}")["model"] == model


def test_a_scenario_gives_the_ship_the_model_and_stations(asked):
    given, scenario = asked("depot RELAY --scenario mission.toml"), ft.load_scenario(SCENARIO)
    assert (given["ship"], given["model"]) == (scenario.ship, scenario.model)
    assert (given["origin"], given["target"]) == tuple(map(scenario.station, ["Depot", "relay"]))


def test_flags_override_a_scenario_and_keep_the_rest(asked):
    flags = "--cargo 0 --no-j2 --no-relativity --drag-cd 3 --radiation-area-m2 0"
    given = asked(f"leo geo --scenario mission.toml {flags}")
    assert given["ship"] == ft.Ship(dry_mass=9000, propellant=31000.5, thrust=180e3, isp=462)
    assert given["model"] == ft.Model(sun=True, gm_moon=4902.8, forces=[ft.Drag(30, 3)])


def test_files_as_places_are_read_at_the_date(asked):
    Path("tug").write_text(messages.oem())
    Path("geo").write_text("A station's id wins over a file of that name.")
    given = asked("tug geo --date 2026-10-07T12:02:30")
    assert given["origin"].t == ft.to_seconds(messages.minute(2))
    np.testing.assert_allclose(given["origin"].y, messages.ROW + 2)
    assert given["target"] == ft.station("geo")


def test_a_moon_centred_file_takes_the_models_moon(asked):
    Path("lunar.opm").write_text(messages.opm(CENTER_NAME="MOON"))
    target = asked("leo lunar.opm --date 2026-10-07 --simple")["target"]
    almanac = ft.read_state("lunar.opm", "2026-10-07", ephemeris="almanac")
    np.testing.assert_array_equal(target.r, almanac.r)


def test_one_craft_of_a_catalogue(asked, run):
    Path("sky.tle").write_text(messages.VANGUARD + messages.MOLNIYA)
    assert run("plan leo sky.tle --date 2006-06-26").refused("08195", "--target-craft")
    target = asked("leo sky.tle --date 2006-06-26 --target-craft 8195")["target"]
    np.testing.assert_array_equal(target.r, ft.read_state("sky.tle", "2006-06-26", craft=8195).r)


@pytest.mark.parametrize("mass", ["1913.5", "60000.0"])
def test_an_origins_mass_must_be_one_that_the_ship_can_have(asked, run, mass):
    Path("tug.opm").write_text(messages.opm(tail=f"MASS = {mass}\n"))
    line = "tug.opm geo --date 2026-10-07"
    assert run(f"plan {line}").refused("tug.opm", "12,000 kg empty", "--ignore-mass")
    assert asked(f"{line} --ignore-mass")["origin"].mass is None
    assert asked(f"{line} --dry-mass 1000 --propellant 70000")["origin"].mass == float(mass)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plam leo geo", ["plam", "ftjax --help"]),
        ("plan leo", ["TARGET", "ftjax plan --help"]),
        ("plan leo geo --carg 5", ["--carg", "--cargo"]),
        ("plan leo geo --cargo heavy", ["--cargo", "heavy"]),
        ("plan leo geo --max-burns 2.5", ["--max-burns", "'2.5'"]),
        ("plan leo geo --cargo -5", ["--cargo is -5 kg"]),
        ("plan leo geo --dry-mass nan", ["--dry-mass is nan"]),
        ("plan leo goe", ["'goe'", "Did you mean 'geo'"]),
        ("plan leo deppot --scenario mission.toml", ["Did you mean 'Depot'"]),
        ("plan leo iss.oem", ["iss.oem", "No such file"]),
        ("plan leo geo --scenario none.toml", ["none.toml", "No such file"]),
        ("plan leo geo --origin-craft 5", ["--origin-craft", "not a file"]),
        ("plan leo geo --date 2026-02-30", ["--date '2026-02-30'"]),
        ("plan leo geo --arrive-by soon", ["--arrive-by 'soon'"]),
        ("plan leo geo --max-wait 12", ["--max-wait is '12'", "12h"]),
        ("plan leo geo --max-flight 5ms", ["--max-flight is '5ms'"]),
        ("plan leo geo --drag-cd 2", ["--drag-cd", "--drag-area-m2"]),
        ("plan leo geo --ephemeris de430", ["Did you mean 'de440'"]),
        ("plan leo geo -o missing/plan.json", ["missing/plan.json", "folder does not exist"]),
        ("plan leo geo -o mission.toml/plan.json", ["--output mission.toml/plan.json"]),
        ("plan leo geo -o .", ["is a folder"]),
        ("plan leo geo -o a.png --plot a.png", ["--plot a.png", "--output"]),
        ("plan leo geo --scenario mission.toml -o mission.toml", ["also an input"]),
        ("plan leo geo --plot plan.docx", ["plan.docx", ".png"]),
        ("windows leo geo --days -1", ["--days is -1"]),
        ("windows leo geo --days 1e5", ["--days is 100000", "3660"]),
        ("windows leo geo --csv missing/w.csv", ["--csv missing/w.csv"]),
        ("fly none.json", ["none.json", "No such file"]),
        ("fly mission.toml", ["mission.toml", "not JSON"]),
        ("export plan.json", ["--oem"]),
        ("stations --date 1800-01-01", ["1800-01-01", "outside the ephemeris"]),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, asked, line, words):
    ran = run(line)
    assert ran.refused(*words), ran
    assert os.listdir() == ["mission.toml"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--max-burns 1", "--max-burns is 1"),
        ("--max-wait 500d", "--max-wait is"),
        ("--arrive-by 2026-10-01", "--arrive-by is"),
        ("--steering orbital", "Did you mean 'orbit'"),
    ],
)
def test_the_planners_own_refusals_name_the_flag(run, flags, words):
    assert run(f"plan leo geo --date 2026-10-07 {flags}").refused(words)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_an_output_never_replaces_a_special_file(run, asked):
    os.mkfifo("pipe")
    assert run("plan leo geo -o pipe").refused("not a regular file")


@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("matplotlib", "plan leo geo -o a.json --plot a.png", "plot"),
    ],
)
def test_a_missing_extra_is_found_before_any_work(
    run, asked, saved, monkeypatch, module, line, extra
):
    monkeypatch.setitem(sys.modules, module, None)
    assert run(line).refused(f"pip install {shlex.quote(f'ftjax[{extra}]')}")
    assert not list(Path().glob("a.*"))


@pytest.mark.parametrize(
    "line",
    [
        "fly kept.png --plot link.png",
        "events leo --ephemeris kept.png --csv link.png",
        "events leo --earth-field kept.png:4 --csv link.png",
        "events leo --drag-area-m2 1 --drag-indices kept.png --csv link.png",
        "plan leo geo --scenario names.toml -o link.png",
    ],
)
def test_an_output_may_not_be_any_input_under_another_name(run, line):
    (kept := Path("kept.png")).write_text("{}")
    Path("link.png").hardlink_to(kept)
    Path("names.toml").write_text('version = 2\n[model]\nephemeris = "kept.png"')
    assert run(line).refused("link.png", "it is also an input")
    assert kept.read_text() == "{}"


@pytest.mark.parametrize("ignores_case", [False, True])
def test_two_outputs_may_differ_in_case_where_the_file_system_does(
    tmp_path, monkeypatch, ignores_case
):
    def exists(path):
        fold = str.lower if ignores_case else str
        return fold(path.name) in map(fold, os.listdir(path.parent))

    monkeypatch.setattr(Path, "exists", exists)
    refused = pytest.raises(ValueError, match="also the file for --oem")
    with refused if ignores_case else contextlib.nullcontext():
        check_outputs({"--oem": tmp_path / "out", "--csv": tmp_path / "OUT"})
    monkeypatch.undo()
    assert not list(tmp_path.glob(".*"))
