"""A craft's path over the ground of the Earth or the Moon."""

from typing import Any

import numpy as np

from ftjax.core.constants import MOON_SPHERE
from ftjax.core.inputs import as_choice, as_record
from ftjax.core.records import State
from ftjax.core.time import to_iso
from ftjax.core.vectors import norm
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.frames.fixed import BODY_OF
from ftjax.frames.theories import SPIN
from ftjax.mission.flight import PlannedFlight
from ftjax.mission.plan import Plan
from ftjax.places.body_fixed import BodyFixed
from ftjax.places.given import endpoint_of, name_of
from ftjax.places.tracks.track import Track
from ftjax.plot.scene import SampledFlight
from ftjax.plot.style import BURN, INK, PATH, Axes, axes
from ftjax.replay.survey import pace

_TURN = 0.03  # radians between points
_MOST_POINTS = 50_000


def ground_track(
    path: Plan | PlannedFlight | Track | State,
    ax: Axes | None = None,
    *,
    frame: str | None = None,
    model: Model | None = None,
) -> Axes:
    """Draw latitude against east longitude, in degrees, with a plan's burns marked.

    Args:
        path: A plan, its flight, a `Track`, or a `State` of rows, which are joined as they are.
        frame: One of `BodyFixed`'s. By default the Moon's map if the path ends in the Moon's sphere
            of influence, and else the Earth's.
        model: What a `Track` coasts in, and where the Moon is. A plan has its own.
    """
    burns, title = [], ""
    if isinstance(path, Plan | PlannedFlight):
        if model is not None:
            raise ValueError("model is given, and a plan has its own. Leave it out.")
        sampled = SampledFlight(path)
        model, burns, title = sampled.plan.model, sampled.burns, sampled.route
        states = smooth_states(sampled)
    else:
        model = DEFAULT_MODEL if model is None else as_record("model", model, Model)
        states, title = _states_of(path, model)
    t, points, frame = ground_points(states, model, frame)
    ax = axes(ax)

    ax.plot(*across_the_edge(points).T, color=PATH, linewidth=1.0, gid="path")
    for k, burn in enumerate(burns):
        during = across_the_edge(points[(t >= burn.t0) & (t <= burn.t0 + burn.dt)])
        style = {"color": BURN, "linewidth": 3.5, "solid_capstyle": "round"}
        ax.plot(*during.T, **style, label=None if k else "burn", gid="burn")
    for k, marker, name in ((0, "o", "start"), (-1, "s", "end")):
        label = f"{name}, {to_iso(t[k])[:16].replace('T', ' ')} UTC"
        ax.plot(*points[k], marker, color=INK, fillstyle="none", label=label, gid=name)
    return _as_map(ax, BODY_OF[frame], title)


def smooth_states(sampled: SampledFlight) -> State:
    """Enough of a flight's states to draw its ground track."""
    return sampled.flight.state_at(
        _times(State(sampled.t, sampled.r, sampled.v), sampled.plan.model)
    )


def ground_points(
    states: State, model: Model, frame: str | None
) -> tuple[np.ndarray, np.ndarray, str]:
    """Their times, their degrees of longitude and latitude, and the `frame` that those are in."""
    t = np.asarray(states.t)
    if frame is None:
        lunar = model.moon and norm(states.r[-1] - World.of(model).moon.states(t[-1])[0])
        frame = "moon_me" if 0 < lunar < MOON_SPHERE else "itrf"
    frame = as_choice("frame", frame, BODY_OF)
    fixed = BodyFixed.from_state(states, frame, model)
    points = np.degrees([fixed.longitude, fixed.latitude]).T
    return t, points, frame


def _states_of(path: Any, model: Model) -> tuple[State, str]:
    """The states to draw, and their title."""
    if (listed := getattr(path, "listed", None)) is not None:
        t = _times(listed, model)
        return State(t, *endpoint_of(path, model, World.of(model), t[0]).states(t)), name_of(path)
    if isinstance(path, State) and path.r.ndim == 2 and len(path):
        return State(np.broadcast_to(path.t, len(path)), path.r, path.v), ""
    raise ValueError(
        f"path is {path!r:.80}. Give a plan, the result of ftjax.fly, a Track, or a State of rows."
    )


def _times(known: State, model: Model) -> np.ndarray:
    """Those of the `known` states, and enough between them to draw a smooth line."""
    t, r, v = map(np.asarray, (known.t, known.r, known.v))
    rates = pace(endpoint_of("leo", model, World.of(model), t[0]), t, r, v) + SPIN["earth"]
    turned = np.append(0.0, np.cumsum(np.diff(t) * np.maximum(rates[:-1], rates[1:])))
    marks = np.linspace(0.0, turned[-1], min(int(turned[-1] / _TURN), _MOST_POINTS))
    return np.union1d(t, np.interp(marks, turned, t))


def across_the_edge(points: np.ndarray) -> np.ndarray:
    """The line through `points`, which runs off one edge of the map and on at the other."""
    steps = np.diff(points[:, 0])
    after = np.flatnonzero(np.abs(steps) > 180) + 1
    lap = np.outer(np.sign(steps[after - 1]), [360.0, 0.0])
    added = np.stack([points[after] - lap, np.nan * lap, points[after - 1] + lap], axis=1)
    return np.insert(points, np.repeat(after, 3), added.reshape(-1, 2), axis=0)


def _as_map(ax: Axes, body: str, title: str) -> Axes:
    ax.set(xlim=(-180, 180), ylim=(-90, 90), aspect="equal")
    ax.set(xticks=range(-180, 181, 60), yticks=range(-90, 91, 30))
    ax.set_xlabel("east longitude (°)")
    ax.set_ylabel(f"{'geodetic ' * (body == 'earth')}latitude (°)")
    ax.set_title(f"{title}{', over' if title else 'Over'} the {body.title()}", loc="left", pad=28)
    ax.grid(alpha=0.25)
    ax.legend(fontsize=9, ncols=3, frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
