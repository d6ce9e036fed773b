import json
import sys

import numpy as np
import pytest

import ftjax as ft
from ftjax.io.ndm import MAX_BYTES
from ftjax.io.read import read_state, read_states
from tests.io.messages import (
    DATA,
    VANGUARD,
    horizons,
    oem,
    oem_xml,
    omm,
    omm_csv,
    omm_json,
    omm_xml,
    opm,
    opm_xml,
    saved,
)

PLAIN = {"oem": oem(), "opm": opm(), "tle": VANGUARD, "omm": omm(), "horizons": horizons()}
PLAIN |= {"omm-csv": omm_csv(), "horizons-csv": horizons(csv=True)}
SAMPLES = PLAIN | {"oem-xml": oem_xml(), "opm-xml": opm_xml(), "omm-xml": omm_xml()}
SAMPLES |= {"omm-json": omm_json()}
SAVINGS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "padded lines": lambda text: text.replace("\n", " \t\n  "),
    "no last line break": str.rstrip,
}


def assert_same_states(folder, text, original):
    expected, states = (read_states(saved(folder, each)) for each in (original, text))
    for field in ("t", "y", "mass"):
        np.testing.assert_array_equal(getattr(states, field), getattr(expected, field))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", SAMPLES)
def test_how_a_file_was_saved_does_not_matter(tmp_path, kind, saving):
    assert_same_states(tmp_path, SAVINGS[saving](SAMPLES[kind]), SAMPLES[kind])


@pytest.mark.parametrize("change", [str.lower, str.upper, lambda text: text.replace(" ", "\xa0")])
@pytest.mark.parametrize("kind", PLAIN)
def test_letter_case_and_pasted_spaces_do_not_matter(tmp_path, kind, change):
    assert_same_states(tmp_path, change(PLAIN[kind]), PLAIN[kind])


@pytest.mark.parametrize(
    "text",
    [oem(), opm(tail=""), VANGUARD, oem_xml(), omm_json(), horizons()],
    ids=["oem", "opm", "tle", "xml", "json", "horizons"],
)
def test_a_file_cut_anywhere_is_refused(tmp_path, text):
    for length in range(len(text) - 1):
        with pytest.raises(ValueError, match=r"Cannot read .*craft\.txt: "):
            read_states(saved(tmp_path, text[:length]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "is empty"),
        ("t,x,y,z\n0,1,2,3\n", "no CCSDS version line"),
        (oem().encode("utf-16"), "not UTF-8"),
    ],
    ids=["empty", "csv", "utf-16"],
)
def test_other_files_are_refused(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"craft.txt: .*{cause}"):
        read_states(saved(tmp_path, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.oem: No such file"):
        read_states(tmp_path / "absent.oem")


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    path = saved(tmp_path, oem())
    with path.open("ab") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ValueError, match="over the limit of 200 MB"):
        read_states(path)


@pytest.mark.parametrize("kind", PLAIN)
def test_a_date_far_from_the_file_is_refused(tmp_path, kind):
    with pytest.raises(ValueError, match=r"nearest epoch.*2026-12-01.*within 30 days"):
        read_state(saved(tmp_path, PLAIN[kind]), "2026-12-01")


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sgp4.api", None)
    with pytest.raises(ImportError, match=r"pip install .*\[tle\]"):
        read_states(saved(tmp_path, VANGUARD))


EXPECTED = json.loads((DATA / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_as_people_bring_it_gives_its_position_or_its_fault(name):
    case = EXPECTED[name]
    if "fault" in case:
        with pytest.raises(ValueError, match=case["fault"]):
            read_state(DATA / name, case["date"])
        return
    state = read_state(DATA / name, case["date"], craft=case.get("craft"))
    r, _ = ft.kepler(398600.4418, state.r, state.v, ft.to_seconds(case["date"]) - state.t)
    np.testing.assert_allclose(r, case["r"], atol=0.01, rtol=0)
