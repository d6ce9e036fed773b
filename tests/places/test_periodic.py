"""Three-body orbits in the real sky: the tracks, and the stations "nrho" and "dro"."""

import functools
import json

import jax
import numpy as np
import pytest
from numpy.linalg import norm
from scipy.integrate import solve_ivp

import ftjax as ft
from ftjax.core.constants import DAY, HOUR
from ftjax.core.vectors import rtn_axes
from ftjax.forces.world import World
from ftjax.places.given import endpoint_of
from ftjax.places.periodic import station as periodic_station
from tests.support.flown import rewritten
from tests.support.truth import Gravity

DATE, REAL = "2026-10-07", ft.Model.real()
T0 = float(ft.to_seconds(DATE))

# A state of NASA's reference orbit for Gateway (NAIF's receding_horiz_3189_1burnApo_DiffCorr_15yr,
# as quoted by HighFidelityEphemerisModel.jl), from the Moon.
APOLUNE = "2027-01-07T15:30:59.539"
GATEWAY = [7515.6206, 20208.1270, -68140.4636], [-0.07367476, -0.01513077, -0.01261330]


def from_moon(place, t, model):
    """km in the Earth–Moon axes."""
    moon = ft.body_state("moon", t, model)
    return np.einsum("...ij,...j", rtn_axes(moon.r, moon.v), place.state(t, model).r - moon.r)


def jumps(track, model):
    """km and km/s at each row."""
    starts = ft.State(track.t[:-1], track.r[:-1], track.v[:-1])
    ends = ft.propagate_many(starts, np.diff(track.t), model=model, rtol=1e-13, solver="dopri8")
    return norm(ends.final.r - track.r[1:], axis=1), norm(ends.final.v - track.v[1:], axis=1)


@functools.cache
def to_nrho():
    return ft.plan("leo", "nrho", DATE)


@pytest.mark.parametrize("start", ["1950-01-01", "2099-12-20"])
@pytest.mark.parametrize(
    ("make", "nearest", "farthest"),
    [(ft.nrho, 2e3, 75e3), (ft.dro, 65e3, 120e3), (ft.halo, 40e3, 75e3)],
)
def test_a_year_is_one_coast_that_stays_by_the_moon(make, nearest, farthest, start):
    track = make(start, 365)
    np.testing.assert_array_equal(track.t[[0, -1]], ft.to_seconds(start) + np.array([0, 365 * DAY]))
    km, km_s = jumps(track, REAL)
    assert km.sum() < 1e-2
    assert km_s.sum() < 1e-7
    distance = norm(from_moon(track, np.linspace(*track.t[[0, -1]], 2000), REAL), axis=1)
    assert nearest < distance.min() < distance.max() < farthest


def test_a_revolution_flies_on_scipy():
    gravity = Gravity(REAL, T0, 7 * DAY)

    def rate(s, y):
        return np.append(y[3:], gravity(s, y[:3]))

    track = ft.nrho(DATE, 7)
    end = solve_ivp(rate, (0, 7 * DAY), track.state(T0).y, "DOP853", rtol=1e-12, atol=1e-12).y
    assert norm(end[:3, -1] - track.r[-1]) < 0.01


@pytest.mark.slow
def test_the_nrho_is_gateways():
    moon = ft.body_state("moon", APOLUNE, REAL)
    for place in ft.station("nrho"), ft.nrho("2026-10-28", 365, model=REAL):
        there = place.state(APOLUNE, REAL)
        assert norm(there.r - moon.r - GATEWAY[0]) < 300
        assert norm(there.v - moon.v - GATEWAY[1]) < 0.002
    # Nine revolutions in two synodic months, sixty years on: the perilunes are still in step.
    later = ft.to_seconds(APOLUNE) + (9 * 371 + np.arange(9)[:, None] + 0.5) * 6.562353 * DAY
    near = later + np.arange(-6 * HOUR, 6 * HOUR, 300)
    perilunes = norm(from_moon(ft.station("nrho"), near, REAL), axis=-1).min(axis=1)
    assert np.all((perilunes > 3150) & (perilunes < 3650))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "km_s"), [("nrho", 1e-3), ("dro", 5e-3)])
def test_a_year_of_a_station_takes_little_keeping_in_the_real_sky(name, km_s):
    km, speed = jumps(ft.station(name).track(T0, T0 + 365 * DAY, REAL), REAL)
    assert km.sum() < 1e-2
    assert speed.sum() < km_s


@pytest.mark.slow
def test_a_halo_has_the_size_or_the_period_that_was_asked_for():
    t, where = T0 + np.linspace(0, 90 * DAY, 900), {"model": REAL, "family": "L2 halo south"}
    by_size = from_moon(ft.halo(DATE, 90, amplitude=40_000, **where), t, REAL)
    assert by_size[0, 2] == pytest.approx(-40_000, rel=0.15)
    assert by_size[:, 0].min() > 0
    assert ft.halo(DATE, 30, period=12 * DAY, **where).cycle == pytest.approx(12 * DAY)


def test_the_dro_goes_round_backward_twice_a_month_from_between_the_earth_and_the_moon():
    t = ft.to_seconds("2026-10-01") + np.linspace(0, 10 * 27.321661 * DAY, 201)
    x, y, _ = from_moon(ft.station("dro"), t, REAL).T
    assert x[0] < -60_000
    assert abs(y[0]) < 1
    angle = np.unwrap(np.arctan2(y, x))
    assert (angle[-1] - angle[0]) / (2 * np.pi) == pytest.approx(-20, abs=0.05)


def test_a_station_is_one_path_whatever_was_asked_first():
    station, dates = ft.station("NRHO"), ft.to_seconds(["2041-06-01", "2041-08-20", "2042-01-01"])
    one_by_one = [station.state(t).y for t in dates[::-1]][::-1]
    periodic_station._calendar.cache_clear()
    np.testing.assert_array_equal(station.state(dates).y, one_by_one)
    assert jumps(station.track(dates[0], dates[-1]), REAL)[0].sum() < 1e-2


@pytest.mark.parametrize("place", ["nrho", "dro", ft.nrho], ids=["nrho", "dro", "track"])
def test_a_site_is_quickly_within_a_kilometre(place):
    site = endpoint_of(place(DATE, 40) if callable(place) else place, REAL, World.of(REAL), T0)
    assert site.body is None
    assert site.cycle / DAY == pytest.approx(13.661 if place == "dro" else 6.562, abs=1e-3)
    site.states(np.asarray(T0 + 20 * DAY))
    t = T0 + np.random.default_rng(0).uniform(0, 40 * DAY, (20, 20))
    error = norm(np.reshape(site.states(t), (2, -1, 3)) - site.exact_states(t.ravel()), axis=-1)
    assert np.all(error.max(axis=1) < [0.3, 1e-4])
    assert np.isnan(site.states(np.array([np.nan, 1e12]), "moon")).all()


def test_a_hold_point_is_in_the_axes_about_the_moon():
    hold = endpoint_of(ft.Offset("nrho", [5, 0, 0]), REAL, World.of(REAL), T0).state(T0)[0]
    station, moon = ft.station("nrho").state(T0).r, ft.body_state("moon", T0).r
    assert norm(hold - moon) - norm(station - moon) == pytest.approx(5)


@pytest.mark.slow
def test_a_plan_file_holds_the_track_and_gives_the_station_back(tmp_path):
    plan = to_nrho()
    assert plan.ok
    saved = json.loads(plan.to_json())["target"]
    assert saved["station"] == saved["track"]["name"] == "nrho"
    assert saved["track"]["t"][0] < plan.depart < plan.arrive < saved["track"]["t"][-1]
    plan.save(tmp_path / "plan.json")
    loaded = ft.load_plan(tmp_path / "plan.json")
    assert loaded.target == "nrho"
    assert loaded.to_json() == plan.to_json()
    later = plan.arrive + np.array([5, 50]) * DAY
    np.testing.assert_allclose(ft.fly(loaded).state_at(later).r, ft.station("nrho").state(later).r)

    def move(document):
        for end in document["target"], document["legs"][0]["target"]:
            end["track"]["r"] = (np.array(end["track"]["r"]) + np.array([0, 0, 50])).tolist()

    moved = ft.load_plan(rewritten(plan, tmp_path / "moved.json", move))
    assert ft.fly(moved).closest_approach.distance > 2


@pytest.mark.slow
def test_a_plan_to_the_nrho_has_derivatives():
    solve_again = ft.differentiable(to_nrho())

    def dv(thrust):
        return solve_again(ship=ft.Ship(thrust=thrust)).dv

    assert jax.grad(dv)(220e3) == pytest.approx(float(dv(221e3) - dv(219e3)) / 2e3, rel=0.01)


def test_a_porkchop_and_an_estimate_take_the_stations():
    grid = ft.porkchop("leo", "nrho", T0 + np.arange(40) * 300, T0 + np.arange(4, 7) * DAY)
    assert grid.ok.all()
    assert 3.8 < ft.estimate("leo", ft.station("nrho")).dv < 4.2
    assert 3.7 < ft.estimate("leo", "dro").dv < 4.1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ft.nrho(DATE, 30, model=ft.Model(moon=False)), "no Moon"),
        (lambda: ft.station("dro").state(DATE, ft.Model(gm_moon=0)), "no Moon"),
        (lambda: ft.nrho(DATE, 0), "days is 0"),
        (lambda: ft.nrho(DATE, 365 * DAY), "at most 7305"),
        (lambda: ft.nrho("2100-12-01", 365), "outside the ephemeris"),
        (lambda: ft.station("nrho").state("1900-01-01"), "outside the ephemeris"),
        (lambda: ft.dro(DATE, 30, period=14), "no DRO orbit has it"),
        (lambda: ft.dro(DATE, 365, period=13.66 * DAY, model=ft.Model()), "a model with the Sun"),
        (lambda: ft.halo(DATE, 30, amplitude=1e4, period=1e6), "Give only one"),
        (lambda: ft.halo(DATE, 30, family="DRO"), "Unknown family"),
        (lambda: jax.jit(ft.station("nrho").state)(T0), "is traced"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ValueError, match=words):
        call()
