import numpy as np
import pytest

import ftjax as ft
from tests.io.messages import DATA, NOON, VANGUARD, omm, omm_csv, omm_json, omm_xml, opm, saved

DATE = "2000-06-30T18:50:19.733568"
REFERENCE_ERROR = 0.01  # km, to which the sample catalogues' positions are known
FORMS = {
    "kvn": omm(),
    "kvn with units": omm(MEAN_MOTION="10.82419157 [rev/day]", BSTAR=".28098E-4 [1/ER]"),
    "day of the year": omm(EPOCH="2000-179T18:50:19.733568"),
    "xml": omm_xml(),
    "json": omm_json(),
    "one object": omm_json().strip()[1:-1],
    "a null entry": omm_json().replace("[", "[null, ", 1),
    "csv": omm_csv(),
    "a name with no elements": omm_csv() + "SPARE" + "," * 12 + "\n",
    "titled csv": "Active craft\n\n" + omm_csv("\t") + "\t\t\n",
    "decimal commas": omm_csv(";").replace(".", ","),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_omm_gives_the_state_of_its_tle(tmp_path, form):
    wanted = ft.read_state(saved(tmp_path, VANGUARD), DATE)
    state = ft.read_state(saved(tmp_path, FORMS[form]), DATE, craft=5)
    np.testing.assert_allclose(state.y, wanted.y, atol=1e-5, rtol=0)


def test_a_catalogue_may_have_long_numbers_and_other_crafts_faults(tmp_path):
    other = {"NORAD_CAT_ID": 7, "OBJECT_NAME": "OTHER", "ECCENTRICITY": "n/a"}
    path = saved(tmp_path, omm_json(other, {"NORAD_CAT_ID": 270000123, "OBJECT_ID": "1958-002B"}))
    for craft in (270000123, "vanguard 1", "1958-002b"):
        assert len(ft.read_states(path, craft=craft)) == 1
    with pytest.raises(ValueError, match="object 1 gives ECCENTRICITY as 'N/A'"):
        ft.read_states(path)


def test_a_placeholder_in_a_catalogue_is_no_set():
    states = ft.read_states(DATA / "omm_placeholder.json")
    assert len(states) == 2
    np.testing.assert_allclose(
        states.r[1], [2232.299196, -2098.293683, 6619.052191], atol=REFERENCE_ERROR
    )


def test_a_set_that_was_issued_again_replaces_the_first():
    state = ft.read_state(DATA / "omm_reissued.json", "2026-10-08")
    np.testing.assert_allclose(
        state.r, [-1450.689534, 3828.488618, 5515.484189], atol=REFERENCE_ERROR
    )


STALE, EARLIER = {"MEAN_ANOMALY": 19.2}, "2026-10-07T11:00:00"
ISSUES = {
    "kvn": (omm(**STALE).replace(NOON, EARLIER), omm(), "{}{}"),
    "xml": (
        *(
            text[text.index("<omm") : text.index("</ndm>")]
            for text in (omm_xml().replace("19.3264", "19.2").replace(NOON, EARLIER), omm_xml())
        ),
        "<ndm>{}{}</ndm>",
    ),
    "set number": (
        omm_json(STALE | {"ELEMENT_SET_NO": 7})[1:-2],
        omm_json({"ELEMENT_SET_NO": 8})[1:-2],
        "[{},{}]",
    ),
    "tle": (VANGUARD.replace(" 4753", " 4742").replace("19.3264", "19.2364"), VANGUARD, "{}{}"),
}


@pytest.mark.parametrize("form", ISSUES)
def test_the_current_issue_of_an_epoch_is_used_wherever_it_stands(tmp_path, form):
    stale, fresh, joined = ISSUES[form]
    wanted = ft.read_state(saved(tmp_path, VANGUARD), DATE)
    for pair in ((stale, fresh), (fresh, stale)):
        path = saved(tmp_path, joined.format(*pair))
        np.testing.assert_allclose(ft.read_state(path, DATE).y, wanted.y, atol=1e-5, rtol=0)
        assert len(ft.read_states(path)) == 1


def test_sets_of_one_epoch_that_nothing_orders_must_agree(tmp_path):
    wanted = ft.read_state(saved(tmp_path, omm_json()), DATE)
    assert ft.read_state(saved(tmp_path, omm_json({}, {})), DATE) == wanted
    with pytest.raises(ValueError, match=r"km apart.*which is current"):
        ft.read_state(saved(tmp_path, omm_json({}, STALE)), DATE)


REFUSED = {
    "middle of a number on line 2": "\n".join(
        row.rsplit(",", 2)[0] for row in omm_csv().splitlines()
    )[:-4],
    "object 2 has no keys": omm_json().replace("]", ", 7]"),
    "MEAN_ELEMENT_THEORY is DSST": omm(MEAN_ELEMENT_THEORY="DSST"),
    "MEAN_ELEMENT_THEORY is SGP4-XP": omm_json({"MEAN_ELEMENT_THEORY": "SGP4-XP"}),
    "REF_FRAME is EME2000": omm(REF_FRAME="EME2000"),
    "ephemeris type 4": omm(EPHEMERIS_TYPE=4),
    "INCLINATION in rad": omm(INCLINATION="0.6 [rad]"),
    "MEAN_MOTION is 68.*no Earth orbit": omm(MEAN_MOTION=68),
    "BSTAR is missing": omm_json({"BSTAR": None}),
    "middle of a number": omm().partition("e-05")[0],
    "EPOCH '6/27/2000 18:50' is not a date": omm_json({"EPOCH": "6/27/2000 18:50"}),
    "line 2 has 11 cells for 13": omm_csv().partition("e-05")[0],
    "header and no rows": omm_csv().partition("\n")[0],
    "JSON with no MEAN_MOTION": '{"format": "ftjax-plan"}',
    "mixes OMMs": omm() + opm(),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, cause):
    with pytest.raises(ValueError, match=f"craft.txt: .*{cause}"):
        ft.read_states(saved(tmp_path, REFUSED[cause]))
