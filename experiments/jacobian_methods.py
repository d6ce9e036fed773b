"""What does the shooting loop gain from autodiff, over finite-difference Jacobians?

    python experiments/jacobian_methods.py

The two burns of a lunar plan are disturbed, and Levenberg–Marquardt makes them dock again. It
does so from the same starts with each kind of Jacobian: autodiff, and forward and central
differences over a range of steps. Every loop is compiled whole, and timed warm.
"""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from jax import Array

import ftjax as ft

Function = Callable[[Array], Array]

STEPS = tuple(10.0**-power for power in range(2, 14))
DISTURBANCE = 0.01  # of each unknown's scale: about 10 m/s in each component of a burn
TOLERANCE = 1e-9  # of the scaled residual's norm
MAX_ITERATIONS = 60  # after which a start counts as unsolved


class Row(NamedTuple):
    """One kind of Jacobian: its relative `error`, the share of starts `solved`, and the medians."""

    method: str
    step: float
    error: float
    solved: float
    iterations: float
    seconds: float


def differences(method: str, residual: Function, step: Any, x: Array) -> Array:
    """The Jacobian by "forward" or "central" differences."""
    steps = step * jnp.eye(x.size)
    behind = -steps if method == "central" else jnp.zeros((1, x.size))
    values = jax.lax.map(residual, x[None] + jnp.concatenate([steps, behind]))
    return (values[: x.size] - values[x.size :]).T / (2 * step if method == "central" else step)


def run(
    steps: Sequence[float] = STEPS,
    methods: Sequence[str] = ("forward", "central"),
    starts: int = 20,
    seed: int = 0,
) -> list[Row]:
    """A row for autodiff, then one for each of `methods` at each of `steps`."""
    plan = ft.plan("leo", "llo", "2026-10-07", ship=ft.Ship(cargo=5000.0), max_burns=2)
    block = ft.shooting(plan)
    guesses = np.random.default_rng(seed).normal(0.0, DISTURBANCE, (starts, block.x0.size))

    def residual(x: Array) -> Array:
        return block(x).residual

    @functools.partial(jax.jit, static_argnums=0)
    def solve(method: str, step: float, x: Array) -> Any:
        given = functools.partial(differences, method, residual, step)
        limits: dict[str, Any] = {"tolerance": TOLERANCE, "max_iterations": MAX_ITERATIONS}
        jacobian = None if method == "autodiff" else given
        return ft.levenberg_marquardt(residual, x, jacobian=jacobian, **limits)

    def measure(method: str, step: float, error: float) -> Row:
        jax.block_until_ready(solve(method, step, guesses[0]))
        outcomes = []
        for guess in guesses:
            began = time.perf_counter()
            found = jax.block_until_ready(solve(method, step, guess))
            outcomes.append((time.perf_counter() - began, found.iterations, found.ok))
        seconds, iterations, solved = np.array(outcomes, float).T
        return Row(method, step, error, solved.mean(), np.median(iterations), np.median(seconds))

    exact = jax.jacfwd(residual)(guesses[0])
    approximate = jax.jit(differences, static_argnums=(0, 1))
    rows = [measure("autodiff", np.nan, np.nan)]
    for method in methods:
        for step in steps:
            error = approximate(method, residual, step, guesses[0]) - exact
            rows.append(measure(method, step, float(np.linalg.norm(error) / np.linalg.norm(exact))))
    return rows


def draw(rows: list[Row], path: Path) -> None:
    """Save the Jacobians' errors, and the solves' iterations and times, against the step."""
    figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
    exact = rows[0]
    for method in dict.fromkeys(row.method for row in rows[1:]):
        own = [row for row in rows if row.method == method]
        columns = [(row.step, row.error, row.solved, row.iterations, row.seconds) for row in own]
        step, error, solved, iterations, seconds = np.array(columns).T
        for panel, values in zip(axes, (error, iterations, 1e3 * seconds), strict=True):
            panel.loglog(step, values, ".-", label=f"{method} differences")
            panel.loglog(step[solved < exact.solved], values[solved < exact.solved], "kx")
    axes[1].plot([], [], "kx", label="solves fewer starts than autodiff")
    for panel, value in (axes[1], exact.iterations), (axes[2], 1e3 * exact.seconds):
        panel.axhline(value, color="gray", linestyle="--", label="autodiff")
    labels = "relative difference from autodiff", "iterations (median)", "ms to dock (median)"
    for panel, label in zip(axes, labels, strict=True):
        panel.set(xlabel="step", ylabel=label)
    axes[1].set(yscale="linear", ylim=0)
    axes[2].set(yscale="linear", ylim=0)
    axes[1].legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def main() -> None:
    rows = run()
    path = Path(__file__).parent / "out" / "jacobian_methods.png"
    print(f"{'Jacobian':10}{'step':>8}{'error':>10}{'solved':>8}{'iterations':>12}{'ms':>8}")
    for method, step, error, solved, iterations, seconds in rows:
        accuracy = " " * 18 if method == "autodiff" else f"{step:8.0e}{error:10.1e}"
        print(f"{method:10}{accuracy}{solved:8.0%}{iterations:12.1f}{1e3 * seconds:8.1f}")
    draw(rows, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
