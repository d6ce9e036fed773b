"""What thrust carries the most cargo to lunar orbit?

    python experiments/size_engine.py

A ship of fixed mass leaves low Earth orbit. A stronger engine makes its burns shorter, so they
lose less to gravity, but it weighs more. What is neither structure, engine nor propellant is
cargo. Adam climbs that, with the propellant's slope taken through the solved plan.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
from jax import Array

import ftjax as ft

LAUNCH = 60_000.0  # kg in low Earth orbit
STRUCTURE = 10_000.0  # kg, without the engine
ENGINE = 4.0  # kg for each kN, with its mount and its pipes


class Outcome(NamedTuple):
    """Each step's `thrust` (kN) and `cargo` (kg), and a sweep of both to check them against."""

    thrust: np.ndarray
    cargo: np.ndarray
    swept_thrust: np.ndarray
    swept_cargo: np.ndarray


def ship_with(thrust: Any) -> ft.Ship:
    """The ship with an engine of `thrust` kN. The propellant that it leaves stands for cargo."""
    dry = STRUCTURE + ENGINE * thrust
    return ft.Ship(dry_mass=dry, propellant=LAUNCH - dry, thrust=1e3 * thrust)


def run(start: float = 600.0, steps: int = 60, sweep: int = 25) -> Outcome:
    """Climb from `start` kN by `steps` of Adam, then solve `sweep` thrusts about the answer."""

    def lost_cargo(log_thrust: Array, solve: Callable[..., Any]) -> Array:
        ship = ship_with(jnp.exp(log_thrust))
        return solve("leo", "llo", "2026-10-07", ship=ship).propellant - ship.propellant

    adam = optax.adam(optax.cosine_decay_schedule(0.15, steps), b1=0.5, b2=0.9)
    descent = ft.optimise_design(lost_cargo, np.log(start), adam, steps)
    thrusts = np.exp(descent.designs)
    solve = ft.differentiable(descent.plans[0])
    swept = np.geomspace(0.7 * thrusts[-1], max(start, 2 * thrusts[-1]), sweep)
    cargoes = [ship.propellant - solve(ship).propellant for ship in map(ship_with, swept)]
    return Outcome(thrusts, -descent.costs, swept, np.array(cargoes))


def draw(outcome: Outcome, path: Path) -> None:
    """Save the cargo against the thrust, and the climb."""
    figure, (hill, climb) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    best = f"best: {outcome.cargo[-1]:,.0f} kg at {outcome.thrust[-1]:.0f} kN"
    hill.plot(outcome.swept_thrust, outcome.swept_cargo, color="gray", label="solved one by one")
    hill.plot(outcome.thrust, outcome.cargo, ".", label="Adam's steps")
    hill.plot(outcome.thrust[-1], outcome.cargo[-1], "*", markersize=14, label=best)
    hill.set(xlabel="thrust (kN)", ylabel="cargo to lunar orbit (kg)")
    hill.legend()
    climb.plot(outcome.thrust)
    climb.set(xlabel="step", ylabel="thrust (kN)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def main() -> None:
    outcome = run()
    path = Path(__file__).parent / "out" / "size_engine.png"
    for name, k in ("Start", 0), ("Best", -1):
        print(f"{name}: {outcome.thrust[k]:.1f} kN carries {outcome.cargo[k]:,.1f} kg")
    draw(outcome, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
