"""A dispersion's arrivals, about the target."""

import numpy as np

from ftjax.core.constants import DOCK_DISTANCE
from ftjax.core.inputs import as_choice
from ftjax.core.status import Status
from ftjax.core.vectors import orbit_axes
from ftjax.dispersion.result import Dispersion, failures_in_words
from ftjax.forces.world import World
from ftjax.places.given import endpoint_of, name_of
from ftjax.plot.style import BODY, BURN, INK, PATH, Axes, axes, require
from ftjax.replay.legs import Replay

_DIRECTIONS = ("prograde", "radial", "normal")
_MOST_DRAWN = 20_000


def dispersion(
    cloud: Dispersion, ax: Axes | None = None, *, x: str = "prograde", y: str = "radial"
) -> Axes:
    """Draw where the flights end, in km along two of the target's prograde, radial and normal.

    The dock is the one at which most of them end. Open loop, the linear 3σ ellipse is drawn too.
    A note counts the flights that are not drawn, and says why.
    """
    require("cloud", cloud, Dispersion, "disperse")
    x = as_choice("x", x, _DIRECTIONS)
    y = as_choice("y", y, _DIRECTIONS)
    arrived = np.isfinite(cloud.miss)
    plan = cloud.plan
    if not arrived.any():
        raise ValueError(f"cloud has no flight that reached a dock, so nothing to draw. {cloud}")
    index = int(np.bincount(cloud.leg[arrived]).argmax())
    leg = plan.legs[index]
    drawn = arrived & (cloud.leg == index)
    drawn &= drawn.cumsum() <= _MOST_DRAWN
    target = endpoint_of(leg.target, plan.model, World.of(plan.model), leg.end)
    if entry := target.terminal:  # then the flights are compared with the plan's own arrival
        target = Replay(plan).legs[-1].endpoint
    frame = orbit_axes(*target.states(np.asarray(leg.end), target.body or "earth"))
    view = frame[[_DIRECTIONS.index(x), _DIRECTIONS.index(y)]]

    ax = axes(ax)
    for docked, colour, label in (False, PATH, "no dock"), (True, BODY["earth"], "docked"):
        points = cloud.offset[drawn & (cloud.docked == docked), :3] @ view.T
        if len(points):
            look = {"s": 7, "alpha": 0.55, "linewidths": 0, "rasterized": True, "zorder": 3}
            ax.scatter(*points.T, color=colour, label=f"{label} ({len(points):,})", **look)
    turn = np.linspace(0, 2 * np.pi, 361)
    circle = np.stack([np.cos(turn), np.sin(turn)])
    if not cloud.corrections:
        variances, principal_axes = np.linalg.eigh(
            view @ cloud.linear_covariance(index)[:3, :3] @ view.T
        )
        ellipse = 3 * principal_axes @ (np.sqrt(variances.clip(min=0))[:, None] * circle)
        ax.plot(*ellipse, color=BURN, linewidth=1.1, label="linear 3σ", gid="linear")
    if not entry:
        capture = f"{DOCK_DISTANCE:g} km capture"
        ax.plot(*DOCK_DISTANCE * circle, color=INK, linewidth=0.9, label=capture)
    if not drawn.all():
        note = f"Not drawn: {', '.join(_left_out(cloud, index, drawn))}."
        ax.text(0.01, 0.01, note, transform=ax.transAxes, fontsize=9, wrap=True, gid="left out")
    ax.set_aspect("equal", adjustable="datalim")
    ax.set(xlabel=f"{x} (km)", ylabel=f"{y} (km)")
    title = f"At {name_of(leg.target)}: {cloud.probability:.1%} of {len(cloud):,} flights dock"
    ax.set_title(title, fontsize=11, wrap=True)
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, markerscale=2)
    return ax


def _left_out(cloud: Dispersion, index: int, drawn: np.ndarray) -> list[str]:
    arrived = np.isfinite(cloud.miss)
    codes, counts = np.unique(cloud.status[~arrived], return_counts=True)
    lost = {Status(code).name: int(count) for code, count in zip(codes, counts, strict=True)}
    others = {
        "end at another dock": arrived & (cloud.leg != index),
        f"are past the first {_MOST_DRAWN:,}": arrived & (cloud.leg == index) & ~drawn,
    }
    more = [f"{rows.sum():,} {why}" for why, rows in others.items() if rows.any()]
    return failures_in_words(lost) + more
