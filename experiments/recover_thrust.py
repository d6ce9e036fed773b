"""Can an engine's thrust error be recovered from noisy tracking?

    python experiments/recover_thrust.py

A ship leaves low orbit on a burn of fixed length, with an engine that is a little weak. Its range
from the Earth's centre is measured with noise over the next hours. Adam descends on the misfit,
whose gradient comes through the burn and the coast by reverse mode.
"""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
from jax import Array

import ftjax as ft

RATED = ft.Ship(cargo=5000.0)
TRACKING = 4 * 3600.0  # seconds


class Outcome(NamedTuple):
    """The `true` thrust error and each step's estimate, in percent, with the last one's `sigma`.

    `before` and `after` are the km by which each measurement differs from the flight at rated
    thrust, and from the fitted one.
    """

    true: float
    history: np.ndarray
    sigma: float
    times: np.ndarray
    before: np.ndarray
    after: np.ndarray


def run(
    true: float = -0.7, noise: float = 5.0, fixes: int = 48, steps: int = 250, seed: int = 0
) -> Outcome:
    """Recover an error of `true` percent from `fixes` ranges, each with `noise` km of error."""
    start = ft.station("leo").state("2026-10-07")
    duration = ft.burn_duration(2.4, RATED.full_mass, RATED)
    burn = ft.Burn(start.t, duration, [1.0, 0.0, 0.0], frame="orbit")
    times = np.linspace(0.0, TRACKING, fixes + 1)[1:]

    def misfit(percent: Array, measured: Array) -> tuple[Array, Any]:
        ship = ft.Ship(cargo=RATED.cargo, thrust=RATED.thrust * (1 + percent / 100))
        flights = jax.vmap(lambda t: ft.propagate(start, t, burns=burn, ship=ship, rtol=1e-10))(
            times
        )
        residuals = measured - jnp.linalg.norm(flights.final.r, axis=1)
        return 0.5 * jnp.sum((residuals / noise) ** 2), (residuals, jnp.all(flights.ok))

    gradient = jax.jit(jax.grad(misfit, has_aux=True))

    def slope_at(percent: Any, measured: np.ndarray) -> tuple[Array, np.ndarray]:
        slope, (residuals, ok) = gradient(np.float64(percent), measured)
        if not ok:
            raise RuntimeError(f"The flight with a thrust error of {percent:.3f}% failed.")
        return slope, np.asarray(residuals)

    ranges = -slope_at(true, np.zeros(fixes))[1]
    measured = ranges + np.random.default_rng(seed).normal(0.0, noise, fixes)
    optimiser = optax.adam(optax.cosine_decay_schedule(0.05, steps), b1=0.7)
    history: list[Any] = [jnp.zeros(())]
    state = optimiser.init(history[0])
    for _ in range(steps):
        change, state = optimiser.update(slope_at(history[-1], measured)[0], state)
        history.append(optax.apply_updates(history[-1], change))

    # The misfit is a negative log-likelihood, so its curvature is one over the variance.
    slope, after = slope_at(history[-1], measured)
    step = 1e-3
    curvature = (slope_at(history[-1] + step, measured)[0] - slope) / step
    before = slope_at(0.0, measured)[1]
    return Outcome(true, np.array(history), float(curvature**-0.5), times, before, after)


def draw(outcome: Outcome, path: Path) -> None:
    """Save the residuals before and after the fit, and the descent between them."""
    figure, (fit, descent) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    fit.plot(outcome.times / 3600, outcome.before, ".", label="at rated thrust")
    fit.plot(outcome.times / 3600, outcome.after, ".", label="at the fitted thrust")
    fit.set(xlabel="hours from ignition", ylabel="measured less modelled range (km)")
    fit.legend()
    descent.plot(
        outcome.history, label=f"estimate: {outcome.history[-1]:.4f} ± {outcome.sigma:.4f}%"
    )
    descent.axhline(outcome.true, color="gray", linestyle="--", label=f"truth: {outcome.true}%")
    descent.set(xlabel="step", ylabel="thrust error (%)")
    descent.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def main() -> None:
    outcome = run()
    path = Path(__file__).parent / "out" / "recover_thrust.png"
    print(f"Thrust error {outcome.history[-1]:.4f} ± {outcome.sigma:.4f}%, truly {outcome.true}%")
    draw(outcome, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
