"""From the ground and to it: a launch period, and a powered descent."""

import numpy as np

from ftjax.analysis.windows import Windows
from ftjax.core.constants import HOUR
from ftjax.core.vectors import angle_between, norm
from ftjax.forces.world import World
from ftjax.mission.plan import Plan
from ftjax.places.given import endpoint_of, name_of
from ftjax.places.site import Site
from ftjax.plot.style import (
    BODY,
    BURN,
    PATH,
    Axes,
    as_datetime,
    axes,
    matplotlib,
    require,
    route,
    with_dates,
)
from ftjax.replay.legs import Replay
from ftjax.replay.survey import Survey
from ftjax.runtime.devices import on_host

_SAMPLES, _ARROWS = 201, 12


def launch_period(found: Windows, ax: Axes | None = None) -> Axes:
    """Draw a calendar of each day's launch windows, coloured by the Δv of the best lift-off."""
    require("found", found, Windows, "search_windows")
    if (launch := found.launch) is None or not found.ok.any():
        raise ValueError("found has no lift-off to draw. Give windows from an ftjax.Launch.")
    ax = axes(ax)
    dv = found.dv[found.ok]
    t, opens, closes = (
        np.array(list(map(as_datetime, own[found.ok])))
        for own in (launch.t, launch.opens, launch.closes)
    )
    colours = matplotlib("cm").ScalarMappable(
        matplotlib("colors").Normalize(dv.min(), dv.max()), "viridis_r"
    )
    second = np.timedelta64(1, "s")
    # A window over midnight is drawn on both its days, and the axes cut each to its part.
    for day in (opens.astype("datetime64[D]"), closes.astype("datetime64[D]")):
        low, high = ((own - day) / second / HOUR for own in (opens, closes))
        ax.bar(day, high - low, 0.8, low, color=colours.to_rgba(dv), gid="windows")
    day = t.astype("datetime64[D]")
    ax.plot(day, (t - day) / second / HOUR, "_", color=BURN, label="best lift-off", gid="lift-off")
    with_dates(ax)
    ax.set(ylim=(0, 24), yticks=range(0, 25, 3), ylabel="lift-off (hours UTC)")
    ax.set_title(f"From {route(found.origin, found.target)}", fontsize=11, wrap=True)
    ax.figure.colorbar(colours, ax=ax, label="Δv (km/s)").formatter.set_useOffset(False)
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.08))
    return ax


@on_host()
def descent(plan: Plan, ax: Axes | None = None) -> Axes:
    """Draw the height against the range in each burn that lands or lifts off, with its thrust."""
    require("plan", plan, Plan, "plan")
    ends = [
        (k, end, place)
        for k, leg in enumerate(plan.legs)
        for end, place in ((0, leg.origin), (-1, leg.target))
        if isinstance(place, Site) and leg.burns
    ]
    if not ends:
        raise ValueError("plan has no landing or lift-off to draw. Give one with a lunar Site.")
    ax = axes(ax)
    world, replay = World.of(plan.model), Replay(plan)
    for k, end, place in ends:
        burn = plan.legs[k].burns[end]
        seconds = np.linspace(0.0, burn.dt, _SAMPLES)
        t = burn.t0 + seconds
        r = Survey(replay.legs[k]).states(t).r - world.moon.states(t)[0]
        site = endpoint_of(place, plan.model, world, t[0]).states(t, "moon")[0]
        sense = 1 if end == 0 else -1
        x, height = sense * norm(site) * angle_between(r, site), norm(r) - norm(site)
        name = "descent" if end else "ascent"
        ax.plot(x, height, color=PATH if end else BODY["earth"], label=name, gid=name)
        thrust = np.array(list(map(burn.heading_at, seconds)))
        pitch = np.pi / 2 - angle_between(thrust, r)
        arrows = (
            own[:: _SAMPLES // _ARROWS] for own in (x, height, sense * np.cos(pitch), np.sin(pitch))
        )
        ax.quiver(*arrows, color=BURN, width=0.003, scale=16)
    ax.plot([], [], color=BURN, label="thrust, at its true angle")
    ax.axhline(0.0, color=BODY["moon"])
    ax.margins(0.1)
    ax.set(xlabel=f"km from {name_of(ends[0][2])}", ylabel="height above it (km)")
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, frameon=False)
    return ax
