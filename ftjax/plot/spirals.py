"""A flight's osculating elements and its steering against time."""

import numpy as np

from ftjax.core.constants import MOON_SPHERE
from ftjax.core.records import FRAMES
from ftjax.core.vectors import angle_between, cross, dot, unit
from ftjax.flight.schedule import Schedule
from ftjax.mission.flight import PlannedFlight
from ftjax.mission.plan import Plan
from ftjax.plot.histories import finished, time_axis
from ftjax.plot.scene import SampledFlight
from ftjax.plot.style import BODY, GUIDE, INK, PATH, Axes, axes
from ftjax.replay.burn_frame import axes_about
from ftjax.twobody.conics import eccentricity

_POLE = np.array([0.0, 0.0, 1.0])
_OPEN = 0.98  # eccentricity from which an apoapsis would dwarf the rest


def elements(plan: Plan | PlannedFlight, ax: Axes | None = None) -> Axes:
    """Draw the orbit's size in km, and on a twin axis its inclination and eccentricity.

    They are about the Earth, with a gap near the Moon; or about the Moon if the ship stays there.
    """
    sampled = SampledFlight(plan)
    return draw_elements(axes(ax), sampled)


def steering(plan: Plan | PlannedFlight, ax: Axes | None = None) -> Axes:
    """Draw the thrust's angles in degrees: outward from the transverse, and out of the plane."""
    sampled = SampledFlight(plan)
    return draw_steering(axes(ax), sampled)


def draw_elements(ax: Axes, sampled: SampledFlight) -> Axes:
    """`elements`, for a sampled that is already sampled."""
    body = "earth" if sampled.earthly else "moon"
    r, v = sampled.r, sampled.v
    if body == "moon":
        r, v = r - sampled.moon[0], v - sampled.moon[1]
    gm = sampled.stops[0][0].gm(body)
    momentum = cross(r, v)
    e = eccentricity(gm, r, v)
    time = time_axis(ax, sampled)
    near = sampled.lunar & sampled.earthly & (sampled.distances["moon"] < 2 * MOON_SPHERE)
    shown = np.where(near | (e > _OPEN), np.nan, 1.0)
    axis = shown * dot(momentum, momentum) / (gm * (1 - (shown * e) ** 2))
    ax.plot(time, axis, color=PATH, label="a", gid="a")
    for sign, name in (1, "apoapsis"), (-1, "periapsis"):
        label = "apsides" if sign == 1 else None
        ax.plot(time, axis * (1 + sign * e), color=GUIDE, linewidth=0.9, label=label, gid=name)
    ax.set_ylabel(f"km from the {body.title()}'s centre")

    twin = ax.twinx()
    tilt = np.degrees(angle_between(momentum, _POLE))
    for values, name, colour in (tilt, "i", BODY["earth"]), (100 * e, "e", INK):
        twin.plot(time, shown * values, color=colour, linestyle="--", gid=name)
        ax.plot([], [], color=colour, linestyle="--", label=name)
    twin.set_ylabel("i (degrees), e (%)")
    twin.set_ylim(bottom=0)
    return finished(ax)


def draw_steering(ax: Axes, sampled: SampledFlight) -> Axes:
    """`steering`, for a sampled that is already sampled."""
    time = time_axis(ax, sampled)
    lit, (outward, transverse, normal) = _thrust(sampled)
    angles = np.arctan2(outward, transverse), np.arcsin(normal.clip(-1, 1))
    dots = {"linestyle": "", "marker": ".", "markersize": 1 if lit.size > 5000 else 3}
    names = "in the plane", "out of the plane"
    for angle, name, colour in zip(angles, names, (PATH, BODY["earth"]), strict=True):
        ax.plot(time[lit], np.degrees(angle), color=colour, gid=name, rasterized=True, **dots)
        ax.plot([], [], color=colour, label=name)
    ax.set(ylabel="thrust angle (degrees)", ylim=(-195, 185), yticks=range(-180, 181, 90))
    return finished(ax)


def _thrust(sampled: SampledFlight) -> tuple[np.ndarray, np.ndarray]:
    """The samples at which the engine runs, and its outward, transverse and normal parts there."""
    if not sampled.burns:
        return np.zeros(0, int), np.zeros((3, 0))
    rows = Schedule.of(sampled.burns)
    row = np.maximum(np.searchsorted(rows.t0, sampled.t, side="right") - 1, 0)
    since = sampled.t - rows.t0[row]
    lit = np.flatnonzero((since >= 0) & (since <= rows.dt[row]) & (rows.dt[row] > 0))
    row = row[lit]
    swing = 0.0 if rows.swing is None else rows.swing[row] * since[lit, None]
    aim = unit(rows.direction[row] + swing)
    at = sampled.stops[0][0], rows.lunar[row], sampled.t[lit], sampled.r[lit], sampled.v[lit]
    turning = {frame: axes_about(*at, frame) for frame in FRAMES[1:]}
    for frame, own in turning.items():
        chosen = rows.frame[row] == FRAMES.index(frame)
        aim[chosen] = np.einsum("ki,kij->kj", aim[chosen], own[chosen])
    return lit, dot(turning["rtn"], aim[:, None]).T
