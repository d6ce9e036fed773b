"""Where should a depot orbit, to serve several stations for the least Δv?

    python experiments/place_depot.py

A tanker makes one two-burn trip from the depot to each station. Adam moves the depot's radius,
inclination and node down the slope of their sum, which is taken through each solved plan. Each
trip is costed in its best window, when it can leave and arrive where the two planes cross.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import optax
from jax import Array

import ftjax as ft

DATE = ft.to_seconds("2026-10-07")
MODEL = ft.Model()  # with no J2, the planes keep still
GM = float(MODEL.gm_earth)
STATIONS: dict[str, Any] = {
    "leo": ft.station("leo"),
    "geo": ft.station("geo"),
    "geodesy": ft.Orbit(12_270.0, i=np.radians(52), raan=np.radians(260), epoch=DATE),
}


class Depot(NamedTuple):
    """A circle, by the logarithm of its radius in km, its inclination and its node (radians)."""

    log_radius: Any
    i: Any
    raan: Any

    def __str__(self) -> str:
        i, raan = np.degrees([self.i, self.raan])
        return f"{np.exp(self.log_radius):,.0f} km, inclination {i:.1f}°, node {raan:.1f}°"


START = Depot(np.log(22_000.0), np.radians(30.0), np.radians(225.0))


class Outcome(NamedTuple):
    """The depot at each step, and the km/s of all the trips from there."""

    depots: Depot
    dv: np.ndarray

    @property
    def best(self) -> Depot:
        return Depot(*(column[-1] for column in self.depots))


def hohmann_total(depot: Depot) -> np.ndarray:
    """km/s of impulsive transfers to every station, as a check. `depot` may hold arrays."""
    total = 0.0
    for station in STATIONS.values():
        across = np.sin(depot.i) * np.sin(station.i) * np.cos(depot.raan - station.raan)
        turn = np.arccos(np.cos(depot.i) * np.cos(station.i) + across)
        total += ft.hohmann(GM, np.exp(depot.log_radius), station.a, turn).total
    return np.asarray(total)


def trips(depot: Depot, solve: Callable[..., Any]) -> Array:
    """km/s from the depot to each station, with both phases left to the planner."""
    origin = ft.Orbit(jnp.exp(depot.log_radius), i=depot.i, raan=depot.raan, epoch=DATE, free="nu")
    targets = (dataclasses.replace(station, free=("nu",)) for station in STATIONS.values())
    given = {"model": MODEL, "max_wait": 0, "max_burns": 2}
    return jnp.stack([solve(origin, target, DATE, **given).dv for target in targets])


def run(start: Depot = START, steps: int = 50) -> Outcome:
    """Move the depot from `start` by `steps` of Adam."""
    adam = optax.adam(optax.cosine_decay_schedule(0.05, steps), b1=0.6, b2=0.9)
    descent = ft.optimise_design(lambda *given: trips(*given).sum(), start, adam, steps)
    return Outcome(descent.designs, descent.costs)


def draw(outcome: Outcome, path: Path) -> None:
    """Save the depot's path over the closed-form costs, its radius, and the descent."""
    figure, (plane, size, descent) = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
    depots = outcome.depots
    best = outcome.best
    node, tilt = np.meshgrid(np.linspace(215, 275, 40), np.linspace(25, 60, 40))
    costs = hohmann_total(Depot(best.log_radius, np.radians(tilt), np.radians(node)))
    plane.clabel(plane.contour(node, tilt, costs, 10, colors="gray", linewidths=0.6))
    plane.plot(*np.degrees([depots.raan, depots.i]), ".-")
    plane.plot(*np.degrees([best.raan, best.i]), "*", markersize=14)
    plane.set(xlabel="node (°)", ylabel="inclination (°)", title="Over Hohmann's total (km/s)")
    size.plot(np.exp(depots.log_radius))
    size.set(xlabel="step", ylabel="radius (km)", title=str(best))
    descent.plot(outcome.dv, label=f"solved plans: {outcome.dv[-1]:.3f} km/s")
    closed_form = hohmann_total(depots)
    descent.plot(closed_form, "--", color="gray", label=f"Hohmann: {closed_form[-1]:.3f} km/s")
    descent.set(xlabel="step", ylabel="Δv of all the trips (km/s)")
    descent.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def main() -> None:
    outcome = run()
    path = Path(__file__).parent / "out" / "place_depot.png"
    print(f"Start: {START}, {outcome.dv[0]:.3f} km/s")
    print(f"Best: {outcome.best}, {outcome.dv[-1]:.3f} km/s")
    for name, dv in zip(STATIONS, trips(outcome.best, ft.plan), strict=True):
        print(f"  {name:12}{dv:.3f} km/s")
    draw(outcome, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
