"""The funnel: the square root of the potential's depth, drawn behind a trajectory."""

import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.vectors import norm
from ftjax.plot.scene import Scene
from ftjax.plot.style import Axes, matplotlib

_SHADES = "#ffffff", "#8db9e8"


def depth(scene: Scene, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """√(Σ GM/r) in km/s, with each body moved into the plane and level inside its surface."""
    points = np.stack([x, y], axis=-1)
    track = scene.sampled.stops[0][0]
    wells = [
        track.gm(body) / np.maximum(norm(points - scene.centre_of(body)[:2]), RADIUS[body])
        for body in scene.bodies
    ]
    return np.sqrt(sum(wells))


def draw_contours(ax: Axes, scene: Scene, corners: np.ndarray) -> None:
    """Shade the funnel as seen from above, well past `corners` so that any axes are filled."""
    middle = corners.mean(axis=0)
    size = np.ptp(corners[:, :2], axis=0).max()
    spread = np.linspace(-1.0, 1.0, 401)
    spread = 0.7 * spread + 1.3 * spread**7
    x, y = np.meshgrid(middle[0] + size * spread, middle[1] + size * spread)
    z = depth(scene, x, y)
    rim = depth(scene, *np.meshgrid(*corners[:, :2].T)).min()
    levels = np.geomspace(0.9 * rim, max(z.max(), rim), 20)
    colours = matplotlib("colors").LinearSegmentedColormap.from_list("funnel", _SHADES)
    shades = colours(np.linspace(0.0, 1.0, levels.size + 1) ** 0.7)
    ax.contourf(x, y, z, levels, colors=shades, extend="both", zorder=0)
    ax.contour(x, y, z, levels, colors=_SHADES[1], linewidths=0.3, alpha=0.6, zorder=0)


def draw_surface(ax: Axes, scene: Scene, corners: np.ndarray) -> float:
    """Hang the funnel under the plane z = 0, and return the km of its lowest point."""
    centres = np.array([scene.centre_of(body) for body in scene.bodies])
    # A grid line through each body, so that the bottom of its well is drawn.
    lines = [
        np.union1d(np.linspace(low, high, 41), through[(through > low) & (through < high)])
        for low, high, through in zip(*corners[:, :2], centres.T, strict=False)
    ]
    x, y = np.meshgrid(*lines)
    z = depth(scene, x, y)
    lowest = -0.45 * np.ptp(corners[:, :2], axis=0).max()
    z = lowest * (z - z.min()) / np.ptp(z)
    ax.plot_wireframe(x, y, z, color=_SHADES[1], linewidth=0.4, zorder=0)
    return lowest
