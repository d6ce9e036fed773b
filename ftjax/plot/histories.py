"""A flight's altitude, mass and primer vector against time."""

import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.time import to_iso
from ftjax.mission.flight import PlannedFlight
from ftjax.mission.plan import Plan
from ftjax.plot.scene import SampledFlight
from ftjax.plot.style import BODY, BURN, GUIDE, PATH, Axes, axes, time_unit
from ftjax.sensitivity.primer import primer as primer_along
from ftjax.twobody.rocket import holds


def altitude(plan: Plan | PlannedFlight, ax: Axes | None = None) -> Axes:
    """Draw the km above the Earth, and above the Moon if the ship goes near it."""
    sampled = SampledFlight(plan)
    return draw_altitude(axes(ax), sampled)


def mass(plan: Plan | PlannedFlight, ax: Axes | None = None) -> Axes:
    """Draw the ship's mass in kg, over the mass at which its tank is empty."""
    sampled = SampledFlight(plan)
    return draw_mass(axes(ax), sampled)


def primer(plan: Plan, ax: Axes | None = None) -> Axes:
    """Draw the primer vector's length. Where that is over one on a coast, a burn would help."""
    found = primer_along(plan)
    sampled = SampledFlight(plan)
    ax = axes(ax)
    time = np.interp(found.t, sampled.t[[0, -1]], time_axis(ax, sampled)[[0, -1]])
    ax.plot(time, found.magnitude, color=PATH, label="primer", gid="primer")
    ax.axhline(1.0, color=GUIDE, linewidth=0.9, linestyle="--", label="break-even")
    ax.set_ylim(0, 1.1 * max(found.magnitude.max(), 1.0))
    ax.set_ylabel("Δv saved for each unit spent")
    return finished(ax, "{x:.1f}")


def draw_altitude(ax: Axes, sampled: SampledFlight) -> Axes:
    """`altitude`, for a sampled that is already sampled."""
    bodies = ["earth"] * sampled.earthly + ["moon"] * sampled.lunar
    heights = np.array([sampled.distances[body] - RADIUS[body] for body in bodies])
    time = time_axis(ax, sampled)
    for body, height in zip(bodies, heights, strict=True):
        ax.plot(time, height, color=BODY[body], label=f"above the {body.title()}", gid=body)
    if heights.max() > 30 * max(heights.min(), 1.0):
        # Linear at the bottom, so that an impact can be drawn.
        ax.set_yscale("symlog", linthresh=10.0)
        ax.set_ylim(0.5 * max(heights.min(), 0.0), 2 * heights.max())
    ax.set_ylabel("altitude (km)")
    return finished(ax)


def draw_mass(ax: Axes, sampled: SampledFlight) -> Axes:
    """`mass`, for a sampled that is already sampled."""
    ship = sampled.plan.ship
    time = time_axis(ax, sampled)
    ax.plot(time, sampled.mass, color=PATH, label="ship", gid="mass")
    unloaded = sum(leg.unload * (sampled.t > leg.end) for leg in sampled.plan.legs)
    empty = ship.empty_mass - unloaded
    ax.plot(time, empty, color=GUIDE, linewidth=0.9, linestyle="--", label="tank empty")
    if not holds(ship.full_mass, sampled.mass.max()):
        ax.axhline(ship.full_mass, color=GUIDE, linewidth=0.9, linestyle=":", label="tank full")
    ax.set_ylim(0, 1.08 * sampled.mass.max())
    ax.set_ylabel("mass (kg)")
    return finished(ax)


def time_axis(ax: Axes, sampled: SampledFlight) -> np.ndarray:
    """Label the x axis and mark the burns on it. Returns the samples' places along it."""
    start = sampled.t[0]
    unit, name = time_unit(sampled.t[-1] - start)
    spans = (
        np.reshape([(burn.t0, burn.t0 + burn.dt) for burn in sampled.burns], (-1, 2)) - start
    ) / unit
    if sampled.crowded:  # a strip along the bottom, which hides nothing
        strips = np.column_stack([spans[:, 0], np.ptp(spans, axis=1)])
        style = {"transform": ax.get_xaxis_transform(), "color": BURN, "linewidth": 0}
        ax.broken_barh(strips, (0, 0.03), label="burn", snap=False, **style)
    for k, span in enumerate(() if sampled.crowded else spans):
        # The edge keeps a short burn visible.
        ax.axvspan(*span, color=BURN, alpha=0.35, linewidth=1.2, label=None if k else "burn")
    ax.set_xlabel(f"{name} from {to_iso(start)[:16].replace('T', ' ')} UTC")
    return (sampled.t - start) / unit


def finished(ax: Axes, ticks: str = "{x:,.0f}") -> Axes:
    """`ax`, with its grid and its legend."""
    ax.yaxis.set_major_formatter(ticks)
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, ncols=5, frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
