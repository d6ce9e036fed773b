"""What a search found: departure windows, the front of Δv and time, and the porkchop."""

import numpy as np

from ftjax.analysis.front import Front
from ftjax.analysis.porkchop import Porkchop
from ftjax.analysis.windows import Windows
from ftjax.core.constants import DAY
from ftjax.core.inputs import as_choice, as_scalar
from ftjax.core.time import to_iso
from ftjax.plot.style import (
    BURN,
    GUIDE,
    PATH,
    Axes,
    as_datetime,
    axes,
    matplotlib,
    require,
    route,
    time_unit,
    with_dates,
)

_MOST_DOTS = 300
_STAR = {"marker": "*", "markersize": 15, "color": BURN, "markeredgecolor": "white", "ls": ""}


def windows(found: Windows, ax: Axes | None = None, *, against: str = "depart") -> Axes:
    """Draw each window's Δv `against` its "depart" or its "arrive" date, coloured by flight time.

    A ring marks those that no other beats on both arrival and Δv. Of more than 300 windows, only
    the cheapest of each day, or of each few days, is coloured.
    """
    require("found", found, Windows, "search_windows")
    against = as_choice("against", against, ("depart", "arrive"))
    if not found.ok.any():
        raise ValueError(f"found has no window to draw. {found.best().reason}")
    ax = axes(ax)
    best = found.best()
    front = found.front()
    dates = np.array([as_datetime(t) for t in getattr(found, against)])
    flight = found.arrive - found.depart
    shown, days = _thinned(found, getattr(found, against))
    unit, name = time_unit(flight[shown].max())
    scale = matplotlib("colors").Normalize(flight[shown].min() / unit, flight[shown].max() / unit)
    if (costlier := found.ok & ~shown).any():
        label = f"costlier than another {'that day' if days == 1 else f'in those {days} days'}"
        specks = {"markersize": 2, "color": GUIDE, "alpha": 0.4, "markeredgewidth": 0}
        ax.plot(dates[costlier], found.dv[costlier], "o", label=label, gid="costlier", **specks)
        # Limit the view to the cheapest windows.
        low = found.dv[shown].min()
        high = found.dv[shown].max()
        span = max(high - low, 1e-3 * low)
        ax.set_ylim(low - 0.1 * span, high + 0.5 * span)
    for fits, marker, label in (True, "o", "fits the tank"), (False, "X", "overruns the tank"):
        rows = shown & (found.enough == fits)
        if rows.any():
            look = {"marker": marker, "s": 26, "linewidths": 0, "norm": scale, "zorder": 3}
            dots = ax.scatter(dates[rows], found.dv[rows], c=flight[rows] / unit, **look)
            ax.plot([], [], marker, color=GUIDE, markersize=5, label=label)
    ring = {"marker": "o", "markersize": 10, "fillstyle": "none", "color": BURN, "linewidth": 0.8}
    joined = {"drawstyle": "steps-post"} if against == "arrive" else {"linestyle": ""}
    ax.plot(dates[front], found.dv[front], label="cheapest to arrive by then", **ring, **joined)
    label = f"best: {best.dv:.3f} km/s"
    ax.plot(as_datetime(getattr(best, against)), best.dv, label=label, zorder=4, **_STAR)

    with_dates(ax)
    ax.ticklabel_format(axis="y", useOffset=False)
    word = {"depart": "departure", "arrive": "arrival"}[against]
    ax.set(xlabel=f"{word} (UTC)", ylabel="Δv (km/s)")
    ax.set_title(f"Windows from {route(found.origin, found.target)}", fontsize=11, wrap=True)
    ax.figure.colorbar(dots, ax=ax, label=f"flight ({name})").formatter.set_useOffset(False)
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, ncols=2, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.13))
    return ax


def _thinned(found: Windows, t: np.ndarray) -> tuple[np.ndarray, int]:
    """Which rows to colour: if there are many, the cheapest in each span; and the span's days."""
    rows = np.flatnonzero(found.ok)
    shown = found.ok.copy()
    days = max(int(np.ceil(np.ptp(t[rows]) / DAY / _MOST_DOTS)), 1)
    if rows.size > _MOST_DOTS:
        rows = rows[np.argsort(found.dv[rows])]
        firsts = np.unique((t[rows] - t[rows].min()) // (days * DAY), return_index=True)[1]
        shown[np.delete(rows, firsts)] = False
    return shown, days


def pareto_front(front: Front, ax: Axes | None = None) -> Axes:
    """Draw the least Δv against the time of flight, and what the tank allows."""
    require("front", front, Front, "pareto_front")
    if not len(front):
        raise ValueError(f"front has no plan to draw. {front}")
    ax = axes(ax)
    unit, name = time_unit(front.flight.max())
    ship = front.best().ship
    ax.plot(front.flight / unit, front.dv, "o-", color=PATH, label="least Δv", gid="front")
    tank = ship.exhaust_speed * np.log(ship.full_mass / ship.empty_mass)
    if not front.enough.all():
        ax.axhline(tank, color=GUIDE, linewidth=0.9, linestyle="--", label="the tank's limit")
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel=f"flight ({name})", ylabel="Δv (km/s)")
    ax.set_title(f"From {route(front.origin, front.target)}", fontsize=11, wrap=True)
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, frameon=False)
    return ax


def porkchop(grid: Porkchop, ax: Axes | None = None, *, max_dv: float | None = None) -> Axes:
    """Draw the Δv of every cell, with the colours running from the cheapest to `max_dv` (km/s).

    By default they cover the cheapest quarter of the cells. A cell with no arc is blank.
    """
    require("grid", grid, Porkchop, "porkchop")
    row, column = grid.best()
    dv = grid.dv
    least = dv[row, column]
    max_dv = None if max_dv is None else as_scalar("max_dv", max_dv, "km/s")
    if max_dv is not None and max_dv <= least:
        raise ValueError(
            f"max_dv is {max_dv} km/s. Give more than the cheapest cell's {least:.3f}."
        )
    ax = axes(ax)
    start = grid.depart.min()
    unit, name = time_unit(grid.arrive.max() - start)
    x, y = (grid.depart - start) / unit, (grid.arrive - start) / unit
    across, up = np.argsort(x), np.argsort(y)
    colours = matplotlib("pyplot").get_cmap("viridis_r").with_extremes(over="#dee2e6")
    look = {
        "vmin": least,
        "vmax": max_dv or np.nanquantile(dv, 0.25),
        "cmap": colours,
        "rasterized": True,
    }
    mesh = ax.pcolormesh(x[across], y[up], dv[np.ix_(across, up)].T, shading="nearest", **look)
    ax.plot(x[row], y[column], label=f"best: {least:.3f} km/s", clip_on=False, **_STAR)
    since = f"{name} from {to_iso(start)[:16].replace('T', ' ')} UTC"
    ax.set(xlabel=f"departure ({since})", ylabel=f"arrival ({name})")
    ax.set_title(f"Two impulses from {route(grid.origin, grid.target)}", fontsize=11, wrap=True)
    ax.figure.colorbar(mesh, ax=ax, label="Δv (km/s)", extend="max")
    ax.legend(fontsize=9, loc="lower right")
    return ax
