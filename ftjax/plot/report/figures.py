"""The report's pictures, as Plotly's own documents."""

import html
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.time import to_iso
from ftjax.places.site import MAP_FRAME, Site
from ftjax.plot.ground import across_the_edge, ground_points, smooth_states
from ftjax.plot.scene import SampledFlight, Scene
from ftjax.plot.style import BODY, BURN, GUIDE, INK, PATH, as_datetime
from ftjax.plot.timeline import Lane

Figure: TypeAlias = dict[str, Any]

_LAYOUT = {
    "margin": {"l": 60, "r": 20, "t": 20, "b": 50},
    "font": {"family": "system-ui, sans-serif"},
}
_NORTH, _EAST = np.meshgrid(np.linspace(-np.pi / 2, np.pi / 2, 19), np.linspace(0, 2 * np.pi, 37))
_SPHERE = np.array([np.cos(_NORTH) * np.cos(_EAST), np.cos(_NORTH) * np.sin(_EAST), np.sin(_NORTH)])


def timeline_figure(lanes: list[Lane], span: tuple[float, float]) -> Figure:
    """The bars of these `lanes`."""
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "base": [str(as_datetime(t)) for t in start],
            "x": _listed(1e3 * (end - start)),
            "y": [_text(label)] * start.size,
            "marker": {"color": colour, "line": {"color": colour, "width": 1}},
            "hovertext": [
                f"{_date(t)}, for {dt:,.0f} s" for t, dt in zip(start, end - start, strict=True)
            ],
            "hoverinfo": "text",
        }
        for label, colour, start, end in lanes
    ]
    labels = list(dict.fromkeys(_text(lane.label) for lane in lanes))
    rows = {"type": "category", "categoryarray": labels, "range": [len(labels) - 0.5, -0.5]}
    dates = {"type": "date", "range": [str(as_datetime(t)) for t in span], "title": {"text": "UTC"}}
    return _figure(
        bars,
        barmode="overlay",
        showlegend=False,
        height=90 + 34 * len(labels),
        xaxis=dates | {"showgrid": True},
        yaxis=rows | {"automargin": True},
    )


def ground_figure(sampled: SampledFlight, sites: Sequence[Site], body: str) -> Figure:
    """The flight's track over that `body`, with its burns and the `sites` there."""
    t, points, _ = ground_points(smooth_states(sampled), sampled.plan.model, MAP_FRAME[body])
    burns = [
        across_the_edge(points[(t >= burn.t0) & (t <= burn.t0 + burn.dt)]) for burn in sampled.burns
    ]
    own = [site for site in sites if site.body == body]
    places = np.degrees([[np.angle(np.exp(1j * site.longitude)), site.latitude] for site in own])
    traces = [
        _line("path", [across_the_edge(points)], PATH, 1),
        _line("burns", burns, BURN, 5),
        _marks("start and end", points[[0, -1]], ["start", "end"], INK),
        _marks("sites", places.reshape(-1, 2), [site.label for site in own], BODY["earth"]),
    ]
    east = {"range": [-180, 180], "dtick": 30, "title": {"text": "east longitude (°)"}}
    north = {"range": [-90, 90], "dtick": 30, "title": {"text": "latitude (°)"}, "scaleanchor": "x"}
    fitted = {"constrain": "domain"}
    return _figure(traces, height=500, xaxis=east | fitted, yaxis=north | fitted)


def space_figure(sampled: SampledFlight, frame: str) -> Figure:
    """The flight in three dimensions, in one of `Scene`'s frames."""
    scene = Scene(sampled, frame)
    traces = [
        _line("path", [scene.path], PATH, 3),
        _line("burns", scene.burns, BURN, 9),
        _line("orbits", [stop.ring for stop in scene.stops], GUIDE, 2),
        _marks(
            "places",
            np.array([stop.point for stop in scene.stops]),
            [stop.name for stop in scene.stops],
            INK,
        ),
    ]
    for body in scene.bodies:
        globe = scene.centre_of(body)[:, None, None] + RADIUS[body] * _SPHERE
        look = {
            "colorscale": [[0, BODY[body]], [1, BODY[body]]],
            "showscale": False,
            "hoverinfo": "name",
        }
        traces.append({"type": "surface", "name": body.title(), **_axes(globe), **look})
    # A cube, since Plotly would draw a flat flight as a sliver.
    low, high = scene.bounds(None)
    limits = 0.5 * (low + high)[:, None] + 0.55 * (high - low).max() * np.array([-1, 1])
    box = {
        f"{name}axis": {"title": {"text": f"{name} (km)"}, "range": own}
        for name, own in zip("xyz", limits.tolist(), strict=True)
    }
    camera = {"eye": {"x": 0.9, "y": -1.6, "z": 1.1}}
    return _figure(traces, height=620, scene={**box, "aspectmode": "cube", "camera": camera})


def _figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    return {"data": traces, "layout": _LAYOUT | layout}


def _line(name: str, parts: list[np.ndarray], colour: str, width: int) -> dict[str, Any]:
    broken = [np.vstack([part, np.full(part.shape[1], np.nan)]) for part in parts]
    points = np.vstack(broken) if broken else np.zeros((0, 3))
    return _trace(name, points) | {"mode": "lines", "line": {"color": colour, "width": width}}


def _marks(name: str, points: np.ndarray, labels: list[str], colour: str) -> dict[str, Any]:
    look = {
        "mode": "markers+text",
        "textposition": "top center",
        "marker": {"color": colour, "size": 6},
    }
    return _trace(name, points) | look | {"text": list(map(_text, labels))}


def _trace(name: str, points: np.ndarray) -> dict[str, Any]:
    solid = points.size and points.shape[1] == 3
    return {
        "type": "scatter3d" if solid else "scatter",
        "name": name,
        "visible": bool(points.size),
        **_axes(points.T),
    }


def _axes(components: np.ndarray) -> dict[str, Any]:
    return dict(zip("xyz", map(_listed, components), strict=False))


def _listed(values: np.ndarray) -> list[Any]:
    return np.where(np.isfinite(values), values.round(3), None).tolist()  # type: ignore[call-overload]


def _text(label: str) -> str:
    """Plotly would take some tags in it for markup."""
    return html.escape(label, quote=False)


def _date(t: float) -> str:
    return to_iso(t, decimals=0).replace("T", " ")
