"""A trajectory in a plane or in three dimensions, with true body sizes and marked burns."""

from typing import Any

import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.inputs import as_scalar
from ftjax.core.vectors import norm
from ftjax.mission.flight import PlannedFlight
from ftjax.mission.plan import Plan
from ftjax.plot import potential
from ftjax.plot.labels import label_offsets
from ftjax.plot.scene import FRAMES, SampledFlight, Scene
from ftjax.plot.style import BODY, BURN, GUIDE, INK, PATH, Axes, axes, matplotlib

_MARGIN = 0.1  # of the view's size, on each side
_MOST_WITH_DV = 6  # burns that are labelled with their Δv: any more are only numbered
_HAIRLINE = 0.3  # points, for hundreds of revolutions
_ELEVATION = 24.0  # degrees, of the 3D view
_AZIMUTH = -58.0  # degrees


def trajectory(
    plan: Plan | PlannedFlight,
    ax: Axes | None = None,
    *,
    frame: str = "inertial",
    plane: str | None = None,
    reach: float | None = None,
    funnel: bool = False,
) -> Axes:
    """Draw the flight of `plan`, projected on a plane. The axes' data are in km.

    Args:
        frame: "inertial" (about the Earth), "rotating" (about the Earth, with the Moon on +x)
            or "moon" (inertial, about the Moon).
        plane: "xy", "xz", "yz", or "path", the one in which the path turns most. By default it
            is "xy" in the rotating frame, and else "path".
        reach: Show only what is within this many km of the frame's centre.
        funnel: Shade the square root of the potential's depth behind it.
    """
    scene = flat_scene(SampledFlight(plan), frame, plane)
    return draw_flat(axes(ax), scene, checked_reach(reach), funnel)


def trajectory_3d(
    plan: Plan | PlannedFlight,
    ax: Axes | None = None,
    *,
    frame: str = "inertial",
    reach: float | None = None,
    funnel: bool = False,
) -> Axes:
    """Draw the flight of `plan` on 3D axes. The arguments are those of `trajectory`."""
    scene = Scene(SampledFlight(plan), frame)
    reach = checked_reach(reach)
    return draw_solid(axes(ax, solid=True), scene, reach, funnel)


def flat_scene(sampled: SampledFlight, frame: str, plane: str | None = None) -> Scene:
    """The scene in `plane`, or in the one that suits `frame`."""
    rotating = str(frame).strip().lower() == "rotating"
    return Scene(sampled, frame, plane or ("xy" if rotating else "path"))


def checked_reach(reach: Any) -> float | None:
    """`reach` as one number of km, if it is given."""
    return None if reach is None else as_scalar("reach", reach, "km", least="positive")


def draw_flat(ax: Axes, scene: Scene, reach: float | None, funnel: bool) -> Axes:
    """`trajectory`, for a scene that is already made."""
    corners = _padded(scene.bounds(reach))[:, :2]
    earlier = ax.dataLim.frozen()
    if funnel:
        potential.draw_contours(ax, scene, corners)
    for body in scene.bodies:
        centre = scene.centre_of(body)[:2]
        ax.plot(*scene.bodies[body][:, :2].T, color=GUIDE, linewidth=0.8, linestyle=":")
        disc = matplotlib("patches").Circle(centre, RADIUS[body], color=BODY[body], linewidth=0)
        ax.add_patch(disc).set(zorder=3, gid=body)
        if _fits_its_name(body, corners):
            ax.annotate(body.title(), centre, **_lettering("white"))
    for line, style in _lines(scene):
        ax.plot(*line[:, :2].T, zorder=2, **style)
        # Drawn again over the discs, except where one hides it.
        ax.plot(*_unhidden(scene, line)[:, :2].T, zorder=4, **style | {"label": None})

    points, texts, colours = _names(scene, corners)
    offsets = label_offsets(points[:, :2], texts, _obstacles(scene)[:, :2], corners)
    for point, offset, text, colour in zip(points[:, :2], offsets, texts, colours, strict=True):
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "shrinkB": 4}
        ax.annotate(text, point, point + offset, arrowprops=leader, **_lettering(colour))

    ax.dataLim.set(earlier)
    ax.update_datalim(corners)
    ax.use_sticky_edges = False
    ax.margins(0)
    ax.set_aspect("equal", adjustable="datalim")
    names = [f"{axis} (1,000 km)" for axis in scene.plane]
    names = ["1,000 km, in the path's plane"] * 2 if scene.plane == "path" else names
    _annotate_axes(ax, scene, (ax.xaxis, ax.yaxis), names)
    return ax


def draw_solid(ax: Axes, scene: Scene, reach: float | None, funnel: bool) -> Axes:
    """`trajectory_3d`, for a scene that is already made."""
    corners = _padded(scene.bounds(reach))
    ax.computed_zorder = False
    if funnel:
        corners[0, 2] = min(corners[0, 2], potential.draw_surface(ax, scene, corners))
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 33), np.linspace(0, np.pi, 17))
    ball = np.stack(
        [np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)], -1
    )
    for body in scene.bodies:
        ax.plot(*_within(scene.bodies[body], corners).T, color=GUIDE, linewidth=0.8, linestyle=":")
        if np.isfinite(_within(scene.centre_of(body), corners)).all():
            surface = np.moveaxis(scene.centre_of(body) + RADIUS[body] * ball, -1, 0)
            ax.plot_surface(*surface, color=BODY[body], linewidth=0, alpha=0.55, zorder=1)
    for line, style in _lines(scene):
        ax.plot(*_within(line, corners).T, **style)

    ax.set_proj_type("ortho")
    ax.view_init(_ELEVATION, _AZIMUTH)
    up, turn = np.radians([_ELEVATION, _AZIMUTH])
    rising = [-np.sin(up) * np.cos(turn), -np.sin(up) * np.sin(turn), np.cos(up)]
    screen = np.array([[-np.sin(turn), np.cos(turn), 0.0], rising])
    seen = np.stack(np.meshgrid(*corners.T), axis=-1).reshape(-1, 3) @ screen.T
    points, texts, colours = _names(scene, corners)
    view = np.stack([seen.min(axis=0), seen.max(axis=0)])
    offsets = label_offsets(points @ screen.T, texts, _obstacles(scene) @ screen.T, view) @ screen
    for point, offset, text, colour in zip(points, offsets, texts, colours, strict=True):
        ax.plot(*np.stack([point, point + offset]).T, color=colour, linewidth=0.5)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1.0}
        ax.text(*(point + offset), text, bbox=backing, **_lettering(colour))

    ax.set(xlim=corners[:, 0], ylim=corners[:, 1], zlim=corners[:, 2])
    ax.set_box_aspect(np.ptp(corners, axis=0))
    ax.tick_params(labelsize=8, pad=0)
    ax.zaxis.labelpad = -4.0  # the layout leaves it no room
    ax.text2D(0.0, 0.0, "axes in 1,000 km", transform=ax.transAxes, fontsize=9)
    ax.grid(False)
    for axis, span in zip((ax.xaxis, ax.yaxis, ax.zaxis), np.ptp(corners, axis=0), strict=True):
        bins = max(round(5 * span / np.ptp(corners, axis=0).max()), 2)
        axis.set_major_locator(matplotlib("ticker").MaxNLocator(bins, steps=[1, 2, 5, 10]))
    _annotate_axes(ax, scene, (ax.xaxis, ax.yaxis, ax.zaxis), "xyz")
    return ax


def _lines(scene: Scene) -> list[tuple[np.ndarray, dict[str, Any]]]:
    """The stations' orbits, the path and the burns, each with its style."""
    orbit = {"color": GUIDE, "linewidth": 0.8, "linestyle": "--"}
    burn = {"color": BURN, "linewidth": 2.6, "solid_capstyle": "round", "gid": "burn"}
    # A short burn is less than a dot long at true scale, and a filled mark would hide the Moon.
    mark = {"color": BURN, "marker": "o", "markersize": 8, "fillstyle": "none", "linestyle": ""}
    rings = [(stop.ring, orbit) for stop in scene.stops]
    if scene.sampled.crowded:
        parts = [np.vstack([arc, np.full(3, np.nan)]) for arc in scene.burns]
        return [
            *rings,
            (scene.path, {"color": PATH, "linewidth": _HAIRLINE, "gid": "path"}),
            (np.vstack([np.zeros((0, 3)), *parts]), burn | {"linewidth": _HAIRLINE}),
        ]
    return [
        *rings,
        (scene.path, {"color": PATH, "linewidth": 1.3, "gid": "path"}),
        *((arc, burn) for arc in scene.burns),
        *((arc[:1], mark) for arc in scene.burns),
    ]


def _names(scene: Scene, corners: np.ndarray) -> tuple[np.ndarray, list[str], list[str]]:
    """The points in view that get a label, with their words and colours."""
    with_dv = len(scene.burns) <= _MOST_WITH_DV
    burns = scene.sampled.burns
    named = [
        (arc[0], f"{number}: {1e3 * burn.dv:,.0f} m/s" if with_dv else str(number), BURN)
        for number, (arc, burn) in enumerate(zip(scene.burns, burns, strict=True))
        if not scene.sampled.crowded
    ]
    small = [body for body in scene.bodies if not _fits_its_name(body, corners)]
    named += [(scene.centre_of(body), body.title(), BODY[body]) for body in small]
    size = np.ptp(corners, axis=0).max()
    seen = set()
    for stop in scene.stops:
        # An orbit that is too small to see at this scale is left to its body's label.
        if stop.name not in seen and not 0 < np.nanmax(norm(stop.ring - stop.point)) < 0.06 * size:
            named.append((stop.ring[len(stop.ring) // 4], stop.name, INK))
        seen.add(stop.name)
    if scene.sampled.t[-1] < scene.sampled.plan.arrive or not scene.sampled.flight.docked:
        named.append((scene.path[-1], "no dock", "crimson"))
    shown = [
        (point, text, colour)
        for point, text, colour in named
        if np.isfinite(_within(point[: len(corners.T)], corners)).all()
    ]
    points = np.array([point for point, _, _ in shown]).reshape(-1, 3)
    return points, [text for _, text, _ in shown], [colour for _, _, colour in shown]


def _fits_its_name(body: str, corners: np.ndarray) -> bool:
    return bool(RADIUS[body] > 0.05 * np.ptp(corners, axis=0).max())


def _obstacles(scene: Scene) -> np.ndarray:
    """Points on all that a label should keep off."""
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 15)] * 3), axis=-1).reshape(-1, 3)
    path = scene.path[:: 1 + len(scene.path) // 10_000]
    balls = [scene.centre_of(body) + RADIUS[body] * grid[norm(grid) <= 1] for body in scene.bodies]
    return np.concatenate([path, *(stop.ring for stop in scene.stops), *balls])


def _unhidden(scene: Scene, line: np.ndarray) -> np.ndarray:
    """`line` where it passes in front of a body, and NaN elsewhere."""
    front = np.zeros(len(line), bool)
    for body in scene.bodies:
        apart = line - scene.centre_of(body)
        front |= (norm(apart[:, :2]) < 1.2 * RADIUS[body]) & (apart[:, 2] > 0)
    return np.where(front[:, None] | (len(line) == 1), line, np.nan)


def _within(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    inside = ((points >= corners[0]) & (points <= corners[1])).all(axis=-1, keepdims=True)
    return np.where(inside, points, np.nan)


def _padded(corners: np.ndarray) -> np.ndarray:
    return corners + _MARGIN * np.ptp(corners, axis=0).max() * np.array([[-1.0], [1.0]])


def _lettering(colour: str) -> dict[str, Any]:
    return {"color": colour, "fontsize": 9, "ha": "center", "va": "center", "zorder": 6}


def _annotate_axes(ax: Axes, scene: Scene, axis_list: Any, names: Any) -> None:
    ax.set_title(f"{scene.sampled.route}, {FRAMES[scene.frame]}", fontsize=11, wrap=True)
    for axis, name in zip(axis_list, names, strict=True):
        axis.set_label_text(name)
        axis.set_major_formatter(lambda km, _: f"{km / 1e3:g}".replace("-", "−"))
