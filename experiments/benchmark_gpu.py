"""The batched calls on a GPU beside the same calls on this machine's CPU, in one run.

    python experiments/benchmark_gpu.py

It needs the `cuda` extra. Each side runs in a process of its own, warm, best of three.
"""

import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable

import jax
import numpy as np

import ftjax as ft

DAY = 86400.0
DATE = float(ft.to_seconds("2026-10-07"))


def workloads() -> dict[str, Callable[[], object]]:
    states = ft.station("leo").state(DATE + np.arange(32768.0))
    plan, times = ft.plan("leo", "geo", DATE), DATE + np.linspace(0, DAY, 1000)
    return {
        "32,768 days in low orbit": lambda: ft.propagate_many(
            states, DAY, rtol=1e-11, solver="dopri8"
        ),
        "A year of LEO to GEO windows": lambda: ft.search_windows(
            "leo", "geo", DATE, DATE + 365 * DAY
        ),
        "A porkchop of a million cells": lambda: ft.porkchop("leo", "geo", times, times + DAY),
        "100,000 dispersed flights": lambda: ft.disperse(plan, samples=100_000, thrust_sigma=1e-3),
    }


def measure() -> dict[str, float]:
    """Seconds for each workload on JAX's default device. The first call compiles."""
    return {
        name: min(timeit.repeat(work, number=1, repeat=4)[1:]) for name, work in workloads().items()
    }


def main() -> None:
    if jax.default_backend() != "gpu":
        print("JAX has no GPU here, so there is nothing to compare. Install the cuda extra.")
        return
    command, only_cpu = [sys.executable, __file__, "--measure"], {"JAX_PLATFORMS": "cpu"}
    cpu = json.loads(subprocess.check_output(command, env=os.environ | only_cpu))
    print(f"jax {jax.__version__}, {jax.devices()[0].device_kind}, {os.cpu_count()} cores\n")
    print("| Work | GPU (s) | CPU (s) | GPU ÷ CPU |\n|---|---|---|---|")
    for name, seconds in measure().items():
        print(f"| {name} | {seconds:.3g} | {cpu[name]:.3g} | {seconds / cpu[name]:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        print(json.dumps(measure()))
    else:
        main()
