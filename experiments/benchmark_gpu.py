"""The batched calls on a GPU beside the same calls on this machine's CPU, in one run.

    python experiments/benchmark_gpu.py

It needs the `cuda` extra. Each side runs in a process of its own, warm, best of three. The
GPU's first call, which compiles, is given apart.
"""

import functools
import multiprocessing
import os
import timeit
from collections.abc import Callable

import jax
import numpy as np

import ftjax as ft

DAY = 86400.0
DATE = float(ft.to_seconds("2026-10-07"))


@functools.cache
def workloads() -> dict[str, Callable[[], object]]:
    states = ft.station("leo").state(DATE + np.arange(262144.0))
    plan = ft.plan("leo", "geo", DATE, max_burns=2)
    times = DATE + np.linspace(0, DAY, 1000)
    field = ft.Model(earth_field=ft.GravityField("egm2008", 20))

    solve = ft.differentiable(plan)
    thrusts = np.linspace(200e3, 240e3, 4096)
    slopes = jax.jit(jax.vmap(jax.grad(lambda thrust: solve(ship=ft.Ship(thrust=thrust)).dv)))

    def days(count: int, model: ft.Model) -> Callable[[], object]:
        some = states[:count]
        return lambda: ft.propagate_many(some, DAY, model=model, rtol=1e-11, solver="dopri8")

    return {
        "1,024 days in low orbit": days(1024, ft.Model()),
        "32,768 days in low orbit": days(32768, ft.Model()),
        "A year of LEO to GEO windows": lambda: ft.search_windows(
            "leo", "geo", DATE, DATE + 365 * DAY, max_burns=2
        ),
        "4,096 gradients through a plan": lambda: slopes(thrusts).block_until_ready(),
        "A porkchop of a million cells": lambda: ft.porkchop("leo", "geo", times, times + DAY),
        "100,000 dispersed flights": lambda: ft.disperse(plan, samples=100_000, thrust_sigma=1e-3),
        "262,144 days in low orbit": days(262144, ft.Model()),
        "16,384 days in a degree-20 field": days(16384, field),
    }


def measure(name: str) -> list[float]:
    """A workload's seconds on JAX's default device, four times over."""
    return timeit.repeat(workloads()[name], number=1, repeat=4)


def main() -> None:
    if jax.default_backend() != "gpu":
        print("JAX has no GPU here, so there is nothing to compare. Install the cuda extra.")
        return
    print(f"jax {jax.__version__}, {jax.devices()[0].device_kind}, {os.cpu_count()} cores\n")
    print("| Work | GPU (s) | CPU (s) | CPU ÷ GPU | GPU's first call (s) |\n|---|---|---|---|---|")
    os.environ["JAX_PLATFORMS"] = "cpu"  # for the worker: JAX has read it here already
    with multiprocessing.get_context("spawn").Pool(1) as cpu:
        for name in workloads():
            first, *warm = measure(name)
            ours, theirs = min(warm), min(cpu.apply(measure, [name])[1:])
            row = f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.2g} | {first:.3g} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
