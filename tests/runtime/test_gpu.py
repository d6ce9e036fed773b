"""A GPU gives the CPU's answers. These skip where JAX has none."""

import os
import subprocess
import sys
from unittest import mock

import jax
import numpy as np
import pytest

import ftjax as ft
from ftjax.runtime.compiled import compiled
from ftjax.runtime.devices import on_host
from tests.runtime import job
from tests.support.judge import assert_docks

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="JAX has no GPU here")


def test_flights_match_the_cpu():
    start = ft.station("leo").state(ft.to_seconds("2026-10-07") + 100.0 * np.arange(37))
    with jax.default_device("cpu"):
        expected = [ft.propagate(state, 5000.0, solver="dopri8").final.r for state in start]
    job.assert_same(job.answers(windows=False), {"r": np.array(expected)})


def test_flights_in_a_gravity_field_match_the_cpu():
    start = ft.station("leo").state(ft.to_seconds("2026-10-07") + 100.0 * np.arange(37))
    flight = {"model": ft.Model(earth_field=ft.GravityField("egm2008", 20)), "solver": "dopri8"}
    with jax.default_device("cpu"):
        expected = [ft.propagate(state, 5000.0, **flight).final.r for state in start]
    found = ft.propagate_many(start, 5000.0, **flight).final.r
    job.assert_same({"r": found}, {"r": np.array(expected)})


@pytest.mark.parametrize("target", ["geo", "llo"])
def test_the_best_window_docks_and_matches_the_cpus_plan(target):
    best = ft.search_windows("leo", target, "2026-10-07", "2026-10-09").best()
    assert_docks(best)
    assert best.dv == pytest.approx(
        ft.plan("leo", target, "2026-10-07", max_wait=172800).dv, rel=2e-3
    )


def test_a_large_batch_is_solved_on_the_gpu_as_on_the_cpu():
    def search():
        return ft.search_windows("leo", "geo", "2026-10-07", "2027-01-07", max_burns=2)

    with mock.patch("ftjax.targeting.solve.compiled", side_effect=compiled) as on_the_gpu:
        found = search()
    with on_host():
        expected = search()
    assert on_the_gpu.called
    np.testing.assert_allclose(found.dv, expected.dv, rtol=0, atol=1e-5)
    assert_docks(found.best())


def test_a_plans_gradients_are_solved_on_the_gpu_as_on_the_cpu():
    solve = ft.differentiable(ft.plan("leo", "geo", "2026-10-07", max_burns=2))
    slopes = jax.vmap(jax.grad(lambda thrust: solve(ship=ft.Ship(thrust=thrust)).propellant))
    thrusts = np.linspace(200e3, 240e3, 8)
    np.testing.assert_allclose(jax.jit(slopes)(thrusts), slopes(thrusts), rtol=1e-4)


def test_a_gradient_matches_the_cpu():
    state = ft.station("leo").state("2026-10-07")

    def reach(v):
        return ft.propagate(ft.State(state.t, state.r, v), 5000.0).final.r[0]

    with jax.default_device("cpu"):
        expected = jax.grad(reach)(np.asarray(state.v))
    np.testing.assert_allclose(jax.grad(reach)(state.v), expected, rtol=1e-8)


def test_a_plan_needs_no_cpu_device():
    program = "import ftjax as ft; print(ft.plan('leo', 'geo', '2026-10-07').dv)"
    alone = os.environ | {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    found = subprocess.run(
        [sys.executable, "-c", program], env=alone, capture_output=True, check=True
    )
    assert float(found.stdout) == pytest.approx(ft.plan("leo", "geo", "2026-10-07").dv, abs=1e-6)
