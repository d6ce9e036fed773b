"""ftjax.nbody beside REBOUND's leapfrog and IAS15, in one run. Prints Markdown tables.

    python experiments/benchmark_nbody.py [--repeats 5] [--only steps|accuracy|gradients]

Times are CPU seconds of all threads, the best of several, with compilation left out. The two
codes take turns, so that a busy machine slows both. REBOUND's set-up is not timed.
"""

import argparse
import functools
import platform
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import rebound

from ftjax import nbody
from ftjax.twobody.kepler import kepler

STEP = 0.01
ENSEMBLE = 1000

Bodies = tuple[np.ndarray, np.ndarray, np.ndarray]  # masses, r and v, with G = 1
Timed = Callable[[], tuple[float, Any]]


def planets(count: int) -> Bodies:
    """A star and `count` - 1 light planets on slightly inclined orbits."""
    k = np.arange(count)
    a = 0.5 + 0.5 * k
    phase = 2.0 * k
    r = a[:, None] * np.stack([np.cos(phase), np.sin(phase), 0.05 * np.cos(k)], axis=1)
    v = np.stack([-np.sin(phase), np.cos(phase), 0.05 * np.sin(k)], axis=1) / np.sqrt(a)[:, None]
    r[0] = v[0] = 0
    return np.where(k == 0, 1.0, 1e-6), r, v


def comet(e: float) -> Bodies:
    """A particle at the apoapsis of an orbit with a = 1."""
    r, v = [[0, 0, 0], [1 + e, 0, 0]], [[0, 0, 0], [0, np.sqrt((1 - e) / (1 + e)), 0]]
    return np.array([1.0, 0.0]), np.array(r), np.array(v)


def ours(function: Callable[..., Any], *args: Any, **options: Any) -> Timed:
    def run() -> tuple[float, Any]:
        began = time.process_time()
        result = jax.block_until_ready(function(*args, **options))
        return time.process_time() - began, result

    run()
    return run


def theirs(systems: list[Bodies], integrator: str, duration: float) -> Timed:
    def run() -> tuple[float, Any]:
        seconds = 0.0
        for bodies in systems:
            simulation = rebound.Simulation()
            simulation.integrator = integrator
            simulation.dt = STEP
            for m, (x, y, z), (vx, vy, vz) in zip(*bodies, strict=True):
                simulation.add(m=m, x=x, y=y, z=z, vx=vx, vy=vy, vz=vz)
            began = time.process_time()
            if integrator == "leapfrog":
                simulation.steps(round(duration / STEP))
            else:
                simulation.integrate(duration)
            seconds += time.process_time() - began
        return seconds, np.array([particle.xyz for particle in simulation.particles])

    return run


def best(repeats: int, *contenders: Timed) -> list[tuple[float, Any]]:
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [min(own, key=lambda timed: timed[0]) for own in zip(*rounds, strict=True)]


def table(*columns: str) -> Callable[..., None]:
    def row(*cells: Any) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    print()
    row(*columns)
    print("|" + "---|" * len(columns))
    return row


def steps(repeats: int) -> None:
    row = table("Bodies", "Systems", "Steps", "ftjax (ns)", "REBOUND (ns)", "Ratio")
    for count, size, length in [
        (3, 1, 10**6),
        (10, 1, 3 * 10**5),
        (3, ENSEMBLE, 1000),
        (10, ENSEMBLE, 1000),
    ]:
        masses, r, v = planets(count)
        speeds = v * np.random.default_rng(0).normal(1, 1e-3, (size, count, 3))
        fly = functools.partial(
            nbody.simulate, masses, r, duration=length * STEP, step=STEP, G=1, samples=2
        )
        own = ours(fly, speeds[0]) if size == 1 else ours(jax.jit(jax.vmap(fly)), speeds)
        peer = theirs([(masses, r, velocities) for velocities in speeds], "leapfrog", length * STEP)
        (seconds, run), (peer_seconds, _) = best(repeats, own, peer)
        assert run.ok.all(), run.message
        per_step = [f"{1e9 * total / (size * length):.0f}" for total in (seconds, peer_seconds)]
        row(count, f"{size:,}", f"{length:,}", *per_step, f"{seconds / peer_seconds:.2f}")


def accuracy(repeats: int) -> None:
    row = table("Problem", "Method", "Position error", "Time (ms)", "Ratio to IAS15")
    dopri8 = [{"method": "dopri8", "step": 1e3, "rtol": rtol} for rtol in (1e-10, 1e-13, 1e-15)]
    leapfrog = {"method": "adaptive_leapfrog", "step": 1e3, "eta": 0.01}
    yoshida = [{"method": "yoshida8", "step": step} for step in (0.1, 0.03)]
    duration = 200 * np.pi
    for name, bodies, settings in [
        ("e = 0.9", comet(0.9), [*dopri8, leapfrog]),
        ("10 bodies", planets(10), [*dopri8, *yoshida]),
    ]:
        own = [ours(nbody.simulate, *bodies, duration, G=1, samples=2, **s) for s in settings]
        (peer_seconds, peer_r), *timed = best(repeats, theirs([bodies], "ias15", duration), *own)
        truth = peer_r
        peer_error = "the reference"
        if len(peer_r) == 2:
            truth = np.stack([np.zeros(3), kepler(1.0, bodies[1][1], bodies[2][1], duration)[0]])
            peer_error = f"{np.abs(peer_r - truth).max():.0e}"
        row(name, "IAS15", peer_error, f"{1e3 * peer_seconds:.0f}", "1")
        for setting, (seconds, run) in zip(settings, timed, strict=True):
            knob, value = list(setting.items())[-1]
            error = f"{np.abs(run.r[-1] - truth).max():.0e}"
            label = f"{setting['method']}, {knob} {value:g}"
            row(name, label, error, f"{1e3 * seconds:.0f}", f"{seconds / peer_seconds:.2f}")


def gradients(repeats: int) -> None:
    row = table("Method", "Bodies", "Run (ms)", "Gradient (ms)", "Ratio")
    for method, step in [("verlet", STEP), ("dopri8", 100.0)]:
        for count in (3, 10):

            def end(bodies: Bodies, method: str = method, step: float = step) -> Any:
                return nbody.simulate(*bodies, 100, step, method=method, G=1, samples=2).r[-1, 1, 0]

            both = (ours(jax.jit(f), planets(count)) for f in (end, jax.grad(end)))
            (plain, _), (slope, _) = best(repeats, *both)
            row(method, count, f"{1e3 * plain:.1f}", f"{1e3 * slope:.0f}", f"{slope / plain:.0f}")


def main() -> None:
    parts = {"steps": steps, "accuracy": accuracy, "gradients": gradients}
    parser = argparse.ArgumentParser(description="Time ftjax.nbody beside REBOUND.")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    print(f"jax {jax.__version__}, REBOUND {rebound.__version__}, {platform.machine()}")
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.repeats)


if __name__ == "__main__":
    main()
