"""At which inclinations does a low lunar orbit stay round?

    python experiments/frozen_orbit.py

The Moon's uneven field pulls most 100 km circles into its surface within months. A frozen one has
an eccentricity vector that is the same after the Moon has turned once under it, and is zero on
average. A descent on the inclination and the first eccentricity vector finds such orbits, with
its gradients taken through the month's flight.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from jax import Array

import ftjax as ft
from ftjax.core.constants import GM_MOON, MOON_RADIUS
from ftjax.frames.axes import equator_axes
from ftjax.frames.theories import SPIN

START = float(ft.to_seconds("2026-10-07"))
RADIUS = MOON_RADIUS + 100.0
MOTION = np.sqrt(GM_MOON / RADIUS**3)
PUBLISHED = 27.0, 50.0, 76.0, 86.0  # degrees, from Lunar Prospector's field (NASA Science, 2006)
WINDOWS = 12  # revolutions in a month over which the eccentricity vector is averaged
SAMPLES = 32  # in each of those revolutions
SCALES = np.array([np.radians(3.0), 0.02, 0.02])  # of the longest step in each unknown


class Descent(NamedTuple):
    """Each step's `inclination` (degrees), and the `drift` (km) of the orbit's centre there."""

    inclination: np.ndarray
    drift: np.ndarray


def drift_in(model: ft.Model) -> Callable[[Any], Array]:
    """The function from i, e·cos(argp) and e·sin(argp) to that vector's change and its mean."""
    axes = equator_axes("moon", START)
    j2 = -np.sqrt(5) * model.moon_field.cosines[2, 0]
    # The Moon's floor is lowered, so that a trial that would hit the surface still has a gradient.
    flying = {"model": model, "rtol": 1e-9, "solver": "dopri8", "floors": ft.Floors(0, -100)}

    def sample(state: ft.State, duration: Array) -> tuple[ft.State, Array]:
        state = ft.propagate(state, duration, **flying).final
        r, v = (state.y - ft.body_state("moon", state.t, model).y).reshape(2, 3)
        momentum = jnp.cross(r, v)
        eccentricity = jnp.cross(v, momentum) / GM_MOON - r / jnp.linalg.norm(r)
        node = jnp.cross(axes[2], momentum)
        plane = jnp.stack([node, jnp.cross(momentum, node)])
        return state, plane @ eccentricity / jnp.linalg.norm(plane, axis=1)

    def drift(design: Any) -> Array:
        inclination, f, g = design
        moon = ft.body_state("moon", START, model)
        orbit = ft.Equinoctial(RADIUS, f, g, jnp.tan(0.5 * inclination))
        r, v = ft.state_from_equinoctial(GM_MOON, orbit)
        start = ft.State(START, moon.r + r @ axes, moon.v + v @ axes, 1e3)
        regression = 1.5 * j2 * MOTION * (MOON_RADIUS / RADIUS) ** 2 * jnp.cos(inclination)
        month = 2 * np.pi / (SPIN["moon"] + regression)
        step = 2 * np.pi / MOTION / SAMPLES
        window, within = np.divmod(np.arange((WINDOWS + 1) * SAMPLES), SAMPLES)
        times = window * month / WINDOWS + within * step
        _, vectors = jax.lax.scan(sample, start, jnp.diff(times, prepend=0.0))
        means = vectors.reshape(-1, SAMPLES, 2).mean(axis=1)
        return jnp.append(means[-1] - means[0], means[1:].mean(axis=0))

    return drift


def run(starts: tuple[float, ...], degree: int = 50, steps: int = 7) -> list[Descent]:
    """Descend from a circle at each of the `starts` (degrees), in the field to that `degree`."""
    drift = drift_in(ft.Model.real(moon_field=ft.GravityField("grgm900c", degree)))
    linearised = jax.jit(jax.jacfwd(lambda design: (drift(design),) * 2, has_aux=True))
    descents = []
    for start in starts:
        design = np.array([np.radians(start), 0.0, 0.0])
        path = []
        for _ in range(steps):
            slopes, residual = map(np.asarray, linearised(design))
            path.append((np.degrees(design[0]), RADIUS * np.linalg.norm(residual)))
            step = np.linalg.lstsq(slopes * SCALES, residual)[0]  # Gauss and Newton's
            design = design - SCALES * step / max(1.0, np.linalg.norm(step))
        descents.append(Descent(*np.array(path).T))
    return descents


def draw(descents: list[Descent], path: Path) -> None:
    """Save each descent, beside the published inclinations."""
    figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
    axes.vlines(
        PUBLISHED, 0, 1, "gray", "dashed", label="published", transform=axes.get_xaxis_transform()
    )
    for descent in descents:
        axes.plot(descent.inclination, descent.drift, ".-")
    axes.set(xlabel="inclination (°)", ylabel="drift of the orbit's centre in a month (km)")
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    plt.close(figure)


def main() -> None:
    descents = run((25.0, 55.0, 70.0, 90.0))
    path = Path(__file__).parent / "out" / "frozen.png"
    print("| Start | Its drift | Frozen at | Its drift | Published |\n|---|---|---|---|---|")
    for inclination, drift in descents:
        best = drift.argmin()
        nearest = min(PUBLISHED, key=lambda degrees, found=inclination[best]: abs(degrees - found))
        print(
            f"| {inclination[0]:.0f}° | {drift[0]:.1f} km | {inclination[best]:.1f}° "
            f"| {drift[best]:.1f} km | {nearest:.0f}° |"
        )
    draw(descents, path)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()
