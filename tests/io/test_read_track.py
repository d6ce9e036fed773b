"""A whole OEM as a track: its segments, its useable times and its gaps."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ftjax as ft
from tests.io.messages import (
    DATA,
    NOON,
    ROW,
    VANGUARD,
    horizons,
    minute,
    oem,
    oem_xml,
    opm,
    saved,
    segment,
)
from tests.support.flown import to_geo

T0 = ft.to_seconds(NOON)


def listed(tmp_path, *segments, **options):
    """The track's minutes, how far each state is from `ROW` + its minute, and its gaps."""
    track = ft.read_track(saved(tmp_path, oem(*segments)), **options)
    minutes, gaps = (((t - T0) / 60).round(5) for t in (track.t, track.gaps))
    return minutes.tolist(), (track.r[:, 0] - ROW[0] - minutes).round().tolist(), gaps.tolist()


@pytest.mark.parametrize("text", [oem(), oem_xml(), horizons()], ids=["kvn", "xml", "horizons"])
def test_it_holds_the_files_states(text, tmp_path):
    track, states = (read(saved(tmp_path, text)) for read in (ft.read_track, ft.read_states))
    assert_allclose(np.c_[track.t, track.r, track.v], np.c_[states.t, states.y], rtol=0, atol=0)
    assert track.name.startswith("TUG")


def test_where_segments_meet_the_later_one_counts_in_any_order(tmp_path):
    parts = segment([0, 1, 2]), segment([2, 3], 5.0)
    expected = [0, 1, 2, 3], [0, 0, 5, 5], []
    assert listed(tmp_path, *parts) == listed(tmp_path, *parts[::-1]) == expected


def test_a_segment_inside_another_takes_over_while_it_lasts(tmp_path):
    found = listed(tmp_path, segment(range(6)), segment([2, 3, 4], 5.0))
    assert found == ([0, 1, 2, 3, 4, 5], [0, 0, 5, 5, 0, 0], [])


def test_padding_is_left_out_and_leaves_a_gap(tmp_path):
    early = segment(range(4), USEABLE_START_TIME=minute(1), USEABLE_STOP_TIME=minute(2))
    late = segment(range(3, 7), 5.0, USEABLE_START_TIME=minute(4), USEABLE_STOP_TIME=minute(9))
    assert listed(tmp_path, early, late) == ([1, 2, 4, 5, 6], [0, 0, 5, 5, 5], [[2, 4]])


def test_a_tick_between_segments_is_no_gap(tmp_path):
    late = segment([2, 3]).replace(minute(2), f"{minute(2)}.5")
    assert listed(tmp_path, segment([0, 2]), late)[2] == []


def test_a_manoeuvre_between_the_listed_states_comes_at_its_useable_time():
    track = ft.read_track(DATA / "useable_between_nodes.oem", ephemeris="almanac")
    assert_allclose(track.t - T0, [0, 240, 260, 480, 720], atol=1e-6)
    before, after = track.state(T0 + np.array([259.999, 260.001]))
    assert np.linalg.norm(after.r - before.r) < 0.03
    assert np.linalg.norm(after.v - before.v) == pytest.approx(0.05, abs=1e-3)


def test_it_exists_neither_outside_its_span_nor_in_a_gap(tmp_path):
    track = ft.read_track(saved(tmp_path, oem(segment([0, 1]), segment([5, 6]))))
    with pytest.raises(ValueError, match=f"outside the track. Give one from {minute(0)}"):
        track.state(minute(7))
    with pytest.raises(ValueError, match=f"in a gap .* up to {minute(1)}.000, or from {minute(5)}"):
        track.state([minute(0), minute(3)])
    edges = [minute(n) for n in (0, 1, 5, 6)]
    assert_allclose(track.state(edges).r, track.r)


@pytest.mark.slow
def test_traced_it_is_nan_in_a_gap(tmp_path):
    track = ft.read_track(saved(tmp_path, oem(segment([0, 1]), segment([5, 6]))))
    x = jax.jit(lambda t: track.state(t).r[:, 0])(T0 + np.array([30.0, 180.0, 330.0, 400.0]))
    assert np.isnan(x).tolist() == [False, True, False, True]


def test_a_plans_own_oem_is_its_flight_through_every_coast(tmp_path):
    plan = to_geo()
    ft.write_oem(plan, tmp_path / "plan.oem", frame="ITRF")
    track, (first, *_, last) = ft.read_track(tmp_path / "plan.oem"), plan.burns
    assert_allclose(track.t[[0, -1]], [plan.depart, plan.arrive], rtol=0, atol=1e-5)
    t = np.linspace(first.t0 + first.dt + 1e-3, last.t0, 50)
    assert_allclose(track.state(t, plan.model).r, ft.fly(plan).state_at(t).r, rtol=0, atol=1e-3)


def test_one_craft_of_several(tmp_path):
    parts = segment([0, 1]), segment([0, 1], 500.0, OBJECT_NAME="DEPOT")
    assert listed(tmp_path, *parts, craft="depot")[1] == [500, 500]
    with pytest.raises(ValueError, match="more than one craft"):
        listed(tmp_path, *parts)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (opm(), "lists no path"),
        (VANGUARD, "lists no path"),
        (oem(segment([0])), "lists no path"),
        (oem(segment([0, 1], USEABLE_STOP_TIME=minute(0))), "cover no time"),
        (oem(segment([0, 1, 2]), segment([1, 2], 500.0)), "two segments have the craft 866 km"),
    ],
    ids=["opm", "tle", "one state", "no span", "two paths"],
)
def test_what_is_no_track_is_refused(text, words, tmp_path):
    with pytest.raises(ValueError, match=f"craft.txt.*{words}"):
        ft.read_track(saved(tmp_path, text))


@pytest.mark.parametrize("gaps", [[T0, T0 + 1], [[T0 + 1, T0]], "soon"])
def test_gaps_are_pairs_in_order(gaps):
    with pytest.raises(ValueError, match=r"gaps|date"):
        ft.Track([T0], [ROW[:3]], [ROW[3:]], gaps=gaps)
