"""Whatever a user passes, the outcome is an answer or a ValueError."""

import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

import ftjax as ft
from tests.core.calls import CALLS, DATE, STATE, name_of, plainly
from tests.support.flown import to_geo

SLIPS = [None, "real", "", b"x", {}, {"a": 1}, [None], [[1], [1, 2]], object(), print, ft.Ship, 1j]
SLIPS += [10**400, np.nan, np.array("x"), ft.Floors(), np.datetime64("NaT"), np.ones((2, 2))]
ON_JAX = [ft.kepler, ft.lambert, ft.b_plane, ft.elements_from_state, ft.state_from_elements]
ON_JAX += [ft.hohmann, ft.burn_dv, ft.propagate, ft.plan, ft.station("leo").state]


def only_value_errors(call, names):
    others = []
    for name in names:
        for slip in SLIPS:
            try:
                call(**{name: slip})
            except ValueError:
                pass
            except Exception as error:
                others.append(f"{name}={slip!r:.30}: {error!r:.90}")
    return others


@pytest.mark.parametrize("function", CALLS, ids=name_of)
def test_a_slip_in_any_argument(function):
    assert only_value_errors(lambda **slip: plainly(function, **slip), CALLS[function]) == []


@pytest.mark.slow
def test_a_slip_in_the_use_of_a_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan, file = to_geo(), {"path": "file"}
    flight, given = ft.fly(plan), {"plan": plan}
    states = ft.State(DATE, [STATE.r], [STATE.v])
    calls = {
        ft.fly: given, ft.differentiable: given, ft.primer: given, ft.shooting: given | {"leg": 0},
        ft.write_oem: given | file | {"step": 1e4, "frame": "ITRF", "name": "A", "created": DATE},
        ft.write_opm: given | file | {"leg": 0}, ft.write_csv: given | file | {"step": 1e4},
        ft.load_plan: file | {"forces": ()}, ft.load_flight: file, ft.load_scenario: file,
        ft.read_state: file | {"date": DATE, "craft": 1, "ephemeris": "de440"},
        ft.disperse: given | {"samples": 0, "seed": 0}, plan.save: file,
        partial(ft.disperse, plan, samples=1): {
            "corrections": 0, "cutoff": "time", "navigation_sigma": (0, 0),
        },
        ft.station_keeping: {
            "track": ft.Track([DATE], [STATE.r], [STATE.v]), "model": ft.Model(), "samples": 1,
            "navigation_sigma": (0, 0), "burns_per_cycle": 1,
        },
        plan.with_burn: {"i": 9, "prograde": 1, "t0": DATE}, partial(flight.path): {"points": 9},
        partial(flight.state_at): {"t": DATE}, partial(flight.at): {"t": DATE},
        ft.nbody.load: file,
        ft.propagate_many: {"states": states, "duration": np.ones(2), "ship": ft.Ship()},
        ft.porkchop: {"origin": "leo", "target": "x", "departures": [DATE], "arrivals": [DATE]},
        ft.sweep_ships: {"origin": "leo", "target": "x", "date": DATE, "ships": ft.Ship()},
        ft.pareto_front: {"origin": "geo", "target": "geo", "date": DATE, "flights": 2},
        ft.plan_from_burns: {"origin": "leo", "burns": (), "until": DATE, "target": "x"},
        ft.read_track: file | {"craft": 1, "ephemeris": "de440"},
        ft.read_burns: file | {"ship": ft.Ship()},
        ft.levenberg_marquardt: {"residual": None, "x0": [1.0]},
        ft.nbody.solar_system: {"date": DATE, "bodies": ["sun"], "ephemeris": "de440"},
        ft.nbody.evolve: {"system": ft.nbody.System(), "duration": 1.0, "step": 1.0},
    }  # fmt: skip
    others = {each: only_value_errors(partial(each, **good), good) for each, good in calls.items()}
    assert [(each, found) for each, found in others.items() if found] == []


def test_a_model_by_name_is_refused_by_name():
    with pytest.raises(ValueError, match=r"model is 'real'\. Give an ftjax\.Model"):
        ft.propagate(STATE, 60, model="real")


def test_a_path_of_too_many_points_is_refused():
    with pytest.raises(ValueError, match="at most 1,000,000"):
        ft.fly(to_geo()).path(10**9)


def test_an_engine_that_no_load_could_feed_is_refused_in_words():
    ship = ft.Ship(isp=0.45)
    assert ft.estimate("leo", "geo", ship=ship).propellant == np.inf
    assert "Isp" in ft.plan("leo", "geo", DATE, ship=ship).reason


@pytest.mark.parametrize("function", ON_JAX, ids=name_of)
def test_float64_cannot_be_turned_off_unnoticed(function):
    with jax.enable_x64(False), pytest.raises(ValueError, match="float64 is off"):
        plainly(function)


FORKS = """
import multiprocessing
import ftjax as ft

def radius(_):
    return ft.station("leo").state("2026-10-07").r.shape

def in_a_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(radius, [0]).get(100))
        except ValueError as error:
            print(error)

in_a_fork()
radius(0)
in_a_fork()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_fork_works_before_jax_starts_and_gives_the_remedy_after():
    run = subprocess.run([sys.executable, "-c", FORKS], capture_output=True, text=True, check=True)
    before, after = run.stdout.splitlines()
    assert before == "(3,)"
    assert 'get_context("spawn")' in after
