"""OEMs and OPMs in the frames that turn with the Earth and the Moon."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oem import OrbitEphemerisMessage

import ftjax as ft
from tests.io.messages import NOON, ROW, manoeuvre, oem, opm, saved, segment
from tests.support.flown import to_geo, to_moon

pytestmark = pytest.mark.filterwarnings("ignore::erfa.ErfaWarning")

EARTHS = "ITRF ITRF-93 ITRF93 itrf-97 ITRF2000 ITRF2014 ITRF_2020 ITRF08 ECEF GRC TDR WGS84"
EARTHS += " FIXED_EARTH FIXED_CB TIRS DTRF2020"
MOONS = {"MOON_PA": "moon_pa", "MOON_PA_DE440": "moon_pa", "MOON_ME": "moon_me"}
MOONS |= {"MOON_ME_DE421": "moon_me", "IAU_MOON": "moon_me", "MOON_PA440": "moon_pa"}


@pytest.mark.parametrize("spelling", EARTHS.split())
def test_vallados_example_in_each_spelling(spelling, tmp_path):
    # Vallado, Crawford, Hujsak and Kelso (2006), appendix C: one state in ITRF and in J2000.
    fixed = [-1033.4793830, 7901.2952754, 6380.3565958, -3.225636520, -2.872451450, 5.531924446]
    text = opm("2004-04-06T07:51:28.386009", fixed, REF_FRAME=spelling)
    state = ft.read_states(saved(tmp_path, text))[0]
    # UT1 was 0.44 s behind UTC, which is 256 m there.
    turn = -0.4399619 * 7.292115e-5 * np.array([0.0, 0.0, 1.0])
    r, v = (each + np.cross(turn, each) for each in (state.r, state.v))
    assert_allclose(r, [5102.5096, 6123.01152, 6378.1363], rtol=0, atol=0.02)
    assert_allclose(v, [-4.7432196, 0.7905366, 5.5337561], rtol=0, atol=2e-5)


@pytest.mark.parametrize(("spelling", "frame"), MOONS.items())
def test_the_moons_frames(spelling, frame, tmp_path):
    path = saved(tmp_path, opm(REF_FRAME=spelling, CENTER_NAME="MOON"))
    expected = ft.BodyFixed(NOON, ROW[:3], ROW[3:], frame).to_state(ft.Model.real())
    assert_allclose(ft.read_states(path)[0].y, expected.y, rtol=0, atol=1e-8)


def test_a_frames_epoch_does_not_stop_the_earth(tmp_path):
    plain, dated = (
        ft.read_states(saved(tmp_path, oem(segment(range(3), REF_FRAME="ITRF2014", **more)))).y
        for more in ({}, {"REF_FRAME_EPOCH": "2010-01-01T00:00:00"})
    )
    assert_allclose(dated, plain, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("frame", "centre"),
    [("ITRF", "MOON"), ("MOON_ME", "EARTH"), ("FIXED", "MOON"), ("MOON_MEIAUE", "MOON")],
)
def test_another_bodys_frame_or_an_unclear_one_is_refused(frame, centre, tmp_path):
    offered = "ITRF" if centre == "EARTH" else "MOON_ME, MOON_PA"
    with pytest.raises(ValueError, match=f"REF_FRAME is {frame}, .* about {centre}.*{offered}"):
        ft.read_states(saved(tmp_path, opm(REF_FRAME=frame, CENTER_NAME=centre)))


def test_a_manoeuvre_in_itrf_is_only_turned(tmp_path):
    text = opm(tail=manoeuvre(NOON, 5.0).replace("RTN", "ITRF2000"))
    (burn,) = ft.read_burns(saved(tmp_path, text), ship=ft.Ship())
    assert_allclose(burn.direction, ft.BodyFixed(NOON, [0, 0.01, 0]).to_state().r, atol=1e-15)


@pytest.mark.parametrize(
    ("planned", "frame", "centre"),
    [(to_geo, "itrf2020", "EARTH"), (to_moon, "ITRF", "EARTH"), (to_moon, "MOON_ME", "MOON")],
)
def test_a_written_oem_reads_back_and_interpolates_to_a_metre(planned, frame, centre, tmp_path):
    flight, path = ft.fly(planned()), tmp_path / "plan.oem"
    ft.write_oem(flight.plan, path, frame=frame)
    states = ft.read_states(path, ephemeris=flight.plan.model.ephemeris)
    assert_allclose(states.r, flight.state_at(states.t).r, rtol=0, atol=1e-3)

    for part in OrbitEphemerisMessage.open(path):
        assert (part.metadata["REF_FRAME"], part.metadata["CENTER_NAME"]) == (frame.upper(), centre)
        epochs = [state.epoch for state in part.states]
        for k in (0, len(epochs) // 2, -2):
            between = epochs[k] + 0.4 * (epochs[k + 1] - epochs[k])
            ours = "itrf" if centre == "EARTH" else frame
            true = ft.BodyFixed.from_state(flight.state_at(between), ours, flight.plan.model)
            assert_allclose(part(between).position, true.r, rtol=0, atol=1e-3)


def test_a_frame_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"Unknown frame 'TEME'.* EME2000, ITRF, MOON_ME, MOON_PA"):
        ft.write_oem(to_geo(), tmp_path / "plan.oem", frame="TEME")
