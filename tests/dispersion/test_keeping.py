import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ftjax as ft

DATE, KNOWN = "2026-10-07", (1.0, 1e-5)


@functools.cache
def nrho():
    return ft.nrho(DATE, 60)


def test_a_coast_is_held_for_nothing_with_a_burn_at_each_apolune():
    run = ft.station_keeping(nrho(), samples=2)
    assert run.ok.all()
    assert run.dv_per_year.max() < 1e-6
    assert_allclose(np.diff(run.t), nrho().cycle)
    distance = np.linalg.norm(nrho().state(run.t).r - ft.body_state("moon", run.t).r, axis=1)
    assert distance.min() > 65_000


def test_the_cost_is_in_proportion_to_the_errors():
    fine, rough = (
        ft.station_keeping(nrho(), samples=40, navigation_sigma=np.multiply(k, KNOWN))
        for k in (0.1, 1)
    )
    assert_allclose(rough.dv_per_year, 10 * fine.dv_per_year, rtol=0.02)
    assert 2e-4 < rough.dv_per_year.mean() < 3e-3
    assert_allclose(rough.dv_per_year, rough.dv.sum(axis=1) * 365.25 / rough.days)
    assert "40 of 40 ships hold" in str(rough)


def test_a_halo_that_would_be_lost_in_weeks_is_held():
    track = ft.halo(DATE, 100)
    start = ft.State(track.t[0], track.r[0] + 1.0, track.v[0])
    drifted = ft.propagate(start, 40 * 86400.0).final
    assert np.linalg.norm(drifted.r - track.state(drifted.t).r) > 5000
    run = ft.station_keeping(track, samples=20, navigation_sigma=KNOWN, position_sigma=1.0)
    assert run.ok.all()
    assert run.days > 60
    assert run.distance.max() < 200
    assert run.dv_per_year.max() < 0.015


def test_ships_that_stray_are_counted_and_have_no_cost():
    run = ft.station_keeping(nrho(), samples=30, navigation_sigma=(200.0, 0.003))
    assert 0 < run.ok.sum() < 30
    assert (np.isnan(run.dv_per_year) == ~run.ok).all()
    assert "fail" in str(run)
    assert "of those that hold it" in str(run)


def test_a_track_from_another_model_is_not_held_for_nothing():
    run = ft.station_keeping(nrho(), model=ft.Model.real(gm_moon=4903.0), samples=1)
    assert run.dv_per_year[0] > 1e-4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (lambda: {"track": "nrho"}, "track is 'nrho'"),
        (lambda: {"track": ft.nrho(DATE, 20)}, "at least 33 days"),
        (lambda: {"track": ft.Track(nrho().t, nrho().r, nrho().v)}, "no cycle"),
        (lambda: {"model": ft.Model(moon=False)}, "moon=False"),
        (lambda: {"burns_per_cycle": 0}, "burns_per_cycle is 0"),
        (lambda: {"samples": 10**6}, "samples is 1000000"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, words):
    with pytest.raises(ValueError, match=words):
        ft.station_keeping(**{"track": nrho()} | arguments())
