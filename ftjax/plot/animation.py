"""A flight as an animated GIF."""

import os
from typing import Any

import numpy as np

from ftjax.core.files import PathLike, as_path, replacing
from ftjax.core.inputs import as_count
from ftjax.core.time import to_iso
from ftjax.mission.flight import PlannedFlight
from ftjax.mission.plan import Plan
from ftjax.plot.paths import checked_reach, draw_flat, flat_scene
from ftjax.plot.scene import SampledFlight
from ftjax.plot.style import BODY, BURN, PATH, Axes, axes, matplotlib

MAX_FRAMES = 600  # every frame is held in memory until the file is written


def animate(
    plan: Plan | PlannedFlight,
    path: PathLike,
    ax: Axes | None = None,
    *,
    frames: int = 60,
    fps: int = 15,
    frame: str = "inertial",
    plane: str | None = None,
    reach: float | None = None,
    funnel: bool = False,
) -> Axes:
    """Write a GIF of the flight to `path`. Its clock slows where the ship turns fast or burns.

    The arguments from `frame` on are those of `trajectory`.
    """
    if as_path("path", path).suffix.lower() != ".gif":
        raise ValueError(f"path is {os.fspath(path)!r}. Give a name that ends in .gif.")
    frames = as_count("frames", frames, 2, MAX_FRAMES)
    fps = as_count("fps", fps, 1, 50)
    scene = flat_scene(SampledFlight(plan), frame, plane)
    reach = checked_reach(reach)
    ax = axes(ax)
    sampled = scene.sampled
    before = set(ax.get_children())
    draw_flat(ax, scene, reach, funnel)
    added = [artist for artist in ax.get_children() if artist not in before]
    discs = {artist.get_gid(): artist for artist in added if artist.get_gid() in BODY}
    names = [text for text in ax.texts if text in added and text.get_text().lower() in BODY]
    offsets = [np.subtract(text.xyann, text.xy) for text in names]
    for artist in added:
        if artist.get_gid() == "path":
            artist.set_alpha(0.25)
    (trail,) = ax.plot([], [], color=PATH, linewidth=1.5, zorder=5)
    (ship,) = ax.plot([], [], "o", markeredgecolor="white", zorder=7)
    clock = ax.text(0.02, 0.02, "", transform=ax.transAxes, fontsize=9, family="monospace")

    def show(k: int) -> None:
        t = sampled.t[k]
        burning = any(burn.t0 <= t < burn.t0 + burn.dt for burn in sampled.burns)
        trail.set_data(*scene.path[: k + 1, :2].T)
        ship.set_data(*scene.path[k : k + 1, :2].T)
        ship.set(markerfacecolor=BURN if burning else PATH, markersize=9 if burning else 6)
        clock.set_text(f"{to_iso(t)[:16].replace('T', ' ')} UTC  {sampled.mass[k]:,.0f} kg")
        for body, disc in discs.items():
            disc.set_center(scene.bodies[body][k, :2])
        for text, offset in zip(names, offsets, strict=True):
            text.xy = scene.bodies[text.get_text().lower()][k, :2]
            text.xyann = text.xy + offset

    # Half the frames are spaced evenly in time, or a coast of days would get almost none.
    elapsed = (sampled.t - sampled.t[0]) / (np.ptp(sampled.t) or 1)
    pace = np.arange(sampled.t.size) / sampled.t.size + elapsed
    moments = np.searchsorted(pace, np.linspace(0.0, pace[-1], frames))
    writer: Any = matplotlib("animation").PillowWriter(fps)
    # The layout is solved once: solving it for each frame is slow, and makes the picture jitter.
    figure = ax.figure.figure
    engine = ax.figure.get_layout_engine()
    figure.draw_without_rendering()
    figure.set_layout_engine(None if engine is None else "none")
    try:
        with replacing(path) as scratch, writer.saving(figure, scratch, dpi=80):
            for k in moments:
                show(k)
                writer.grab_frame()
    finally:
        figure.set_layout_engine(engine)
    return ax
