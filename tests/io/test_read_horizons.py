import json

import numpy as np
import pytest
import spiceypy

import ftjax as ft
from tests.io.messages import DATA, ELEMENTS, NOON, ROW, horizons, opm, saved

AU, DAY = 149597870.7, 86400.0
ECLIPTIC = spiceypy.sxform("J2000", "ECLIPJ2000", 0.0) @ ROW
OLD = {"Reference_frame": "ICRF/J2000.0"}
GM = 398600.4355


def elements(state=ROW, km=1.0, gm=f"{GM} km^3/s^2", key="Keplerian GM", **changes):
    """An element table of `state`, by SPICE. Columns that are not needed hold nonsense."""
    q, e, i, node, argp, _, _, _, nu, *_ = spiceypy.oscltx(state, 0.0, GM)
    row = [e, q / km, *np.degrees([i, node, argp]), 1.0, 2.0, 3.0, np.degrees(nu)]
    said = {key: gm, "Output_type": "GEOMETRIC osculating elements"} | changes
    return horizons([row], names=ELEMENTS, **said)


FORMS = {
    "elements": elements(Output_units="KM-S, deg, Julian Day Number (Tp)"),
    "elements as csv": elements(csv=True, key="System GM"),
    "elements in au": elements(
        ECLIPTIC,
        AU,
        f"{GM * DAY**2 / AU**3:.16E} au^3/d^2",
        Output_units="AU-D, deg, Julian Day Number (Tp)",
        Reference_frame="Ecliptic of J2000.0",
    ),
    "bracketed scale": horizons([ROW]).replace("0000 TDB", "0000 (TDB)"),
    "coordinate time": horizons([ROW], scale="CT").replace("0000 CT", "0000 (CT)"),
    "labelled": horizons([ROW]),
    "plain": horizons([ROW], labels=False),
    "csv": horizons([ROW], csv=True),
    "spreadsheet": horizons([ROW], csv=True).replace(",", '";"'),
    "api": json.dumps({"signature": {"version": "1.2"}, "result": horizons([ROW])}),
    "km a day": horizons([ROW * np.repeat([1, DAY], 3)], Output_units="KM-D"),
    "au": horizons([ROW * np.repeat([1, DAY], 3) / AU], Output_units="AU-D"),
    "ecliptic": horizons([ECLIPTIC], Reference_frame="Ecliptic of J2000.0"),
    "old ecliptic": horizons(
        [ECLIPTIC], **OLD, Coordinate_systm="Ecliptic and Mean Equinox of Reference Epoch"
    ),
    "old equator": horizons(
        [ROW], **OLD, Coordinate_systm="Earth Mean Equator and Equinox of Reference Epoch"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_state_in_j2000(tmp_path, form):
    state = ft.read_state(saved(tmp_path, FORMS[form]), NOON, craft="tug")
    np.testing.assert_allclose(state.y, ROW, rtol=1e-13)


@pytest.mark.parametrize(("scale", "system"), [("TDB", "TDB"), ("TT", "TT"), ("UT", "UTC")])
def test_times_and_a_lunar_centre_are_as_in_an_opm(tmp_path, scale, system):
    table = horizons([ROW], csv=True, scale=scale, Center_body_name="Moon (301)")
    state = ft.read_states(saved(tmp_path, table), craft=-1024)
    same = ft.read_states(saved(tmp_path, opm(TIME_SYSTEM=system, CENTER_NAME="MOON")))
    np.testing.assert_array_equal(np.c_[state.t, state.y], np.c_[same.t, same.y])


def test_hyperbolic_elements_give_their_state(tmp_path):
    fast = ROW * np.repeat([1.0, 1.5], 3)
    np.testing.assert_allclose(ft.read_states(saved(tmp_path, elements(fast))).y[0], fast, 1e-13)


@pytest.mark.parametrize(
    ("name", "t", "r", "km"),
    [
        (
            "horizons_other_centre.txt",
            846943200.00144,
            [124080.578264, -74640.894352, -32516.038038],
            1e-3,
        ),
        (
            "horizons_bracketed_scale.txt",
            501256800.00115,
            [124080.578264, -74640.894352, -32516.038038],
            1e-6,
        ),
        (
            "horizons_elements.txt",
            850053600.00071,
            [-23736.459474, -25789.075787, -30556.903188],
            1e-5,
        ),
    ],
)
def test_a_whole_table_ends_on_its_known_state(name, t, r, km):
    states = ft.read_states(DATA / name)
    assert len(states) == 3
    assert states.t[-1] == pytest.approx(t, abs=1e-4, rel=0)
    np.testing.assert_allclose(states.r[-1], r, atol=km, rtol=0)


REFUSED = {
    r"Center body name is MARS \(499\)": horizons(Center_body_name="Mars (499) {source: DE441}"),
    "no line 'Keplerian GM'": elements(key="Other"),
    r"Keplerian GM is 3.98E14 M\^3": elements(gm="3.98e14 m^3/s^2"),
    "Center-site name is GOLDSTONE": horizons(**{"Center-site_name": "Goldstone"}),
    "Output type is LT CORRECTED": horizons(Output_type="LT CORRECTED cartesian states"),
    "Reference frame is IAU_MOON": horizons(Reference_frame="IAU_MOON"),
    "is BODY MEAN EQUATOR": horizons(**OLD, Coordinate_systm="Body Mean Equator and Node of Date"),
    "lacks positions or velocities": horizons().replace("   VX    VY    VZ\n", ""),
    "no line 'Output type'": "$$SOE" + horizons().partition("$$SOE")[2],
    "garbled at line 15": horizons().replace("6.503514", "6.5O3514"),
    "line 15 has 8 numbers for 9": horizons().replace(" X = 6.503514000000000E+03", ""),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, cause):
    with pytest.raises(ValueError, match=f"craft.txt: .*{cause}"):
        ft.read_states(saved(tmp_path, REFUSED[cause]))
