"""Periodic orbits and their manifolds, in the three-body problem's rotating frame."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ftjax.core.inputs import as_choice, as_float, as_items
from ftjax.cr3bp import PeriodicOrbit, libration_points
from ftjax.plot.style import BODY, BURN, INK, PATH, Axes, axes, matplotlib

_PLANES = "xy", "xz", "yz"
_MARGIN = 0.35  # of the picture's size, within which a body or a point is shown

# Shares of a period, crowded at the two crossings, where the close passes are.
_HALF = 0.5 * np.sin(0.5 * np.pi * np.sin(np.linspace(0.0, 0.5 * np.pi, 120)) ** 2) ** 2
_SHARES = np.concatenate([_HALF, 0.5 + _HALF])


def periodic_orbits(
    orbits: PeriodicOrbit | Iterable[PeriodicOrbit],
    ax: Axes | None = None,
    *,
    plane: str | None = None,
    manifold: Any = None,
) -> Axes:
    """One orbit of `ftjax.cr3bp`, or several coloured by their Jacobi constant, such as a family.

    Args:
        plane: "xy", "xz" or "yz". By default a halo is seen from the side, and others from above.
        manifold: Paths to draw with them, from `PeriodicOrbit.manifold`.
    """
    shown = as_items("orbits", orbits, PeriodicOrbit, "orbits of ftjax.cr3bp")
    if len({orbit.mu for orbit in shown}) != 1:
        raise ValueError(f"orbits is {orbits!r:.80}. Give one or more, all with the same mu.")
    if plane is None:
        plane = "xz" if any("halo" in orbit.family for orbit in shown) else "xy"
    plane = as_choice("plane", plane, _PLANES)
    seen = ["xyz".index(axis) for axis in plane]
    paths = np.zeros((0, 1, 6)) if manifold is None else as_float("manifold", manifold)
    if paths.ndim < 2 or paths.shape[-1] != 6:
        raise ValueError(f"manifold has shape {paths.shape}. Give the result of orbit.manifold.")

    ax = axes(ax)
    lines = matplotlib("collections").LineCollection
    rings = lines([orbit.states(orbit.period * _SHARES)[:, seen] for orbit in shown], zorder=2)
    ax.add_collection(rings)
    if len(shown) > 1:
        rings.set(array=[orbit.jacobi for orbit in shown], linewidth=0.9)
        ax.figure.colorbar(rings, ax=ax, label="Jacobi constant")
    else:
        rings.set(color=PATH, linewidth=1.8)
    if paths.size:
        tube = paths.reshape(-1, *paths.shape[-2:])[..., seen]
        ax.add_collection(lines(tube, color=BURN, linewidth=0.5, alpha=0.7, zorder=1))
    _mark_landmarks(ax, shown[0].mu, seen)
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    names = ", ".join(dict.fromkeys(orbit.family for orbit in shown))
    ax.set(
        xlabel=plane[0], ylabel=plane[1], title=f"{names}, rotating frame, mu = {shown[0].mu:.4g}"
    )
    return ax


def _mark_landmarks(ax: Axes, mu: float, seen: list[int]) -> None:
    """The bodies and the libration points that are near what is drawn."""
    near = ax.dataLim.padded(_MARGIN * max(ax.dataLim.size))
    for x, body, size in (-mu, "earth", 10), (1 - mu, "moon", 6):
        if near.contains(*(at := np.array([x, 0.0, 0.0])[seen])):
            ax.plot(*at, "o", color=BODY[body], markersize=size, zorder=3)
    # Seen along an axis, some points would hide others.
    hidden = {(0, 2): ("L4", "L5"), (1, 2): ("L1", "L2", "L3")}.get((seen[0], seen[1]), ())
    for name, point in libration_points(mu).items():
        if name not in hidden and near.contains(*point[seen]):
            ax.plot(*point[seen], "+", color=INK, zorder=3)
            ax.annotate(name, point[seen], (4, 4), textcoords="offset points", color=INK)
