"""Months-long routes on which the Sun does part of the work."""

import functools

import jax
import numpy as np
import pytest

import ftjax as ft
from experiments.cislunar_dates import JOBS, STRONG, cost_of, dates_of, parking
from ftjax.core.constants import DAY
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.planning.request import Request
from ftjax.planning.shooting.fit import fit
from ftjax.planning.stages.guesses import guesses
from ftjax.planning.stages.shortlist import shortlist

pytestmark = pytest.mark.slow
(DATE,) = dates_of(1, seed=7)


@functools.cache
def to_gateway():
    return JOBS["Ballistic to the NRHO"].plan(DATE)


def test_it_goes_far_out_and_arrives_for_next_to_nothing(tmp_path):
    plan = to_gateway()
    assert plan.legs[0].route == "ballistic"
    assert plan.dv < 3.25  # 3.193 and 0.017, by Parrish and others
    assert 0.9e6 < np.linalg.norm(ft.fly(plan).path().r, axis=1).max() < 2e6
    plan.save(tmp_path / "plan.json")
    flight = ft.fly(ft.load_plan(tmp_path / "plan.json"))
    assert flight.docked
    assert flight.jumps[0] < 1


def test_its_gradient_agrees_with_differences():
    solve = ft.differentiable(to_gateway())

    def dv(thrust):
        return solve(ft.Ship(thrust=1e6 * thrust)).dv

    assert dv(10.0) == pytest.approx(to_gateway().dv, abs=1e-4)
    assert jax.grad(dv)(1.0) == pytest.approx(float(dv(1.05) - dv(0.95)) / 0.1, rel=0.05)


def test_most_of_its_guesses_converge():
    options = Options.checked(max_wait=30 * DAY, max_flight=130 * DAY)
    journey = Journey.checked(parking(DATE), "nrho", (), DATE, STRONG, ft.Model.real(), options)
    request = Request.of(journey)
    with np.errstate(all="ignore"):
        candidates = shortlist(request, guesses(request))
        solved = fit(request, candidates[candidates.ballistic][:6])
    assert solved.ok.sum() >= 5


def test_windows_hold_ballistic_routes():
    limits = {"ship": STRONG, "model": ft.Model.real(), "max_flight": 130 * DAY, "margin": 0.01}
    best = ft.search_windows(parking(DATE), "nrho", DATE, DATE + 8 * DAY, **limits).best()
    assert best.legs[0].route == "ballistic"
    assert best.dv < 3.35


@pytest.mark.parametrize("name", ["NRHO to entry", "To the DRO"])
def test_a_job_docks_on_the_other_solver_within_its_published_cost(name):
    assert cost_of(name, DATE) <= JOBS[name].published
