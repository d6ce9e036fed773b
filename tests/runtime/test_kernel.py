"""The arc is one kernel, and is still right where it cannot be."""

import functools
import re

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ftjax as ft
from ftjax.flight.by_diffrax import solver_for
from ftjax.flight.chain import chain_flyer
from ftjax.flight.linear import LinearArcs
from ftjax.forces.world import World
from ftjax.numerics.optimise import minimise
from ftjax.runtime import batching, devices, kernel
from ftjax.runtime.idioms import once

START = ft.station("leo").state("2026-10-07")
PUSH = np.array([1e-7, -2e-7, 3e-7])


class Plain(ft.Force):
    def acceleration(self, state, sky):
        return PUSH + 0 * state.r


class Exotic(ft.Force):
    """The same push, by a scatter, a sort, LAPACK and a long sum."""

    def acceleration(self, state, sky):
        matrix = jnp.eye(3).at[jnp.argsort(state.r)[0], 0].add(0.5)
        one = jnp.full(10_000, state.r[0] / state.r[0]).mean()
        return one * jnp.linalg.solve(matrix, matrix @ PUSH)


def entry_of(text):
    """The operations that XLA's runtime dispatches."""
    return re.search(r"^ENTRY.*", text, re.MULTILINE | re.DOTALL)[0]


def is_one_kernel(code):
    entry = entry_of(code.as_text())
    return len(re.findall(r" call\(.*xla_cpu_small_call", entry)) == 1 and " while(" not in entry


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU has no such kernels")
def test_the_arcs_loops_fuse():
    world = World.of(ft.Model())
    for lanes in (
        chain_flyer("dopri8", world),
        LinearArcs("dopri8", world).lanes,
        minimise.prepare(),
    ):
        assert is_one_kernel(lanes.code)


def test_the_forces_that_ship_keep_it_one_kernel():
    forces = [ft.Drag(10.0), ft.RadiationPressure(10.0), ft.Relativity()]
    model = ft.Model(j2=True, sun=True, switch_frames=True, forces=forces)
    traced = jax.make_jaxpr(lambda state: ft.propagate(state, 60.0, model=model))(START)
    assert ("xla_cpu_small_call" in str(traced)) == (jax.default_backend() == "cpu")


def test_a_force_may_use_any_of_jax_numpy_and_diffrax_then_gives_the_kernels_answer():
    plain, exotic = (ft.Model(moon=False, forces=[force]) for force in (Plain(), Exotic()))
    chosen = [solver_for("dopri5", World.of(each)) for each in (plain, exotic)]
    assert chosen[0] == "dopri5"
    assert isinstance(chosen[1], diffrax.Dopri5) == kernel.on_cpu()
    found, expected = (
        ft.propagate(START, 3000.0, model=each, rtol=1e-15).final.r for each in (exotic, plain)
    )
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU has no such kernels")
def test_without_the_experimental_hook_a_flight_falls_back_on_diffrax(monkeypatch):
    monkeypatch.setattr(kernel, "xla_metadata_call", None)
    assert isinstance(solver_for("dopri8", World.of(ft.Model())), diffrax.Dopri8)


def halved(_, scale, lanes):
    return jax.lax.fori_loop(0, 3, lambda _, x: once(x * scale), lanes)


@pytest.mark.parametrize("hook", [kernel.xla_metadata_call, None], ids=["hook", "no hook"])
def test_without_the_experimental_hook_it_is_a_plain_jit(hook, monkeypatch):
    monkeypatch.setattr(kernel, "xla_metadata_call", hook)
    function = jax.jit(kernel.one_kernel(functools.partial(halved, None)))
    lowered = function.lower(0.5, np.ones(3))
    assert ("xla_cpu_small_call" in lowered.as_text()) == (hook is not None and kernel.on_cpu())
    assert lowered.compile()(0.5, np.ones(3)).tolist() == [0.125] * 3


@pytest.mark.parametrize("count", [1, 5, 64, 65, 1500])
@pytest.mark.parametrize("gpu", [False, True], ids=["a CPU's widths", "a GPU's widths"])
def test_any_count_of_rows_comes_back_in_order(count, gpu, monkeypatch):
    monkeypatch.setattr(batching, "on_cpu", lambda: not gpu)
    rows = np.arange(2.0 * count).reshape(count, 2)
    lanes = batching.Lanes(halved, None, np.float64(0.5), 2, width=4)
    np.testing.assert_array_equal(lanes(rows, heavy=True), rows / 8)


def test_with_no_cpu_device_work_stays_on_the_default_one(monkeypatch):
    def only_a_gpu(backend=None):
        raise RuntimeError(f"Unknown backend {backend}")

    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", only_a_gpu)
    monkeypatch.setattr(devices, "_host_device", devices._host_device.__wrapped__)
    with devices.on_host():
        assert jax.default_device.value is None
