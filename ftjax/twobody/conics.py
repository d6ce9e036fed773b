"""The periods, shapes and times of flight of many conics, in NumPy."""

from typing import Any

import numpy as np

from ftjax.core.inputs import arrays_for
from ftjax.core.vectors import cross, dot, norm, rotate, unit


def period(gm: np.ndarray | float, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Seconds for one revolution: infinite on an open orbit."""
    inverse_axis = np.maximum(2 / norm(r) - dot(v, v) / gm, 0.0)
    with np.errstate(divide="ignore"):
        return 2 * np.pi / np.sqrt(gm * inverse_axis**3)


def half_period(gm: float, r1: np.ndarray | float, r2: np.ndarray | float) -> np.ndarray:
    """Seconds of a Hohmann transfer between two radii."""
    return np.pi * np.sqrt((0.5 * (r1 + r2)) ** 3 / gm)


def eccentricity(gm: float, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The eccentricity of the osculating conic."""
    return norm(cross(v, cross(r, v)) / gm - unit(r))


def time_to(gm: float, r: np.ndarray, v: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Seconds until the ellipse is in `direction` from its centre, within half a turn of now."""
    momentum = cross(r, v)
    radius = norm(r)
    h = norm(momentum)
    e_cos = h**2 / (gm * radius) - 1
    e_sin = dot(r, v) * h / (gm * radius)
    e = np.minimum(np.hypot(e_cos, e_sin), 1.0)
    start = np.arctan2(e_sin, e_cos)
    sweep = np.arctan2(dot(cross(r, direction), momentum) / h, dot(r, direction))
    true = np.stack([start + 0 * sweep, start + sweep])
    # This form of the eccentric anomaly is continuous through whole turns.
    beta = e / (1 + np.sqrt(1 - e**2))
    eccentric = true - 2 * np.arctan2(beta * np.sin(true), 1 + beta * np.cos(true))
    mean = eccentric - e * np.sin(eccentric)
    with np.errstate(invalid="ignore"):
        return (mean[1] - mean[0]) / (2 * np.pi) * period(gm, r, v)


def leaving_with(gm: float, r: np.ndarray, excess: np.ndarray, way: Any = 1.0) -> np.ndarray:
    """The velocity at `r` of the hyperbola that leaves with this `excess` (Battin, 1999).

    It turns by less than half a revolution, or if the `way` is −1 by more.
    """
    speed, out, away = norm(excess), unit(r), unit(excess)
    root = (way * np.sqrt(1 + 4 * gm / (norm(r) * speed**2 * (1 + dot(out, away)))))[..., None]
    return 0.5 * speed[..., None] * ((root + 1) * away + (root - 1) * out)


def asymptote(gm: float, r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The outgoing excess velocity, which is zero on an ellipse."""
    speed = np.sqrt(np.maximum(dot(v, v) - 2 * gm / norm(r), 0.0))[..., None]
    momentum = cross(r, v)
    apsis = cross(v, momentum) / gm - unit(r)
    return speed * unit(speed / gm * cross(momentum, apsis) - apsis)


def on_hyperbola(gm: Any, excess: Any, pole: Any, periapsis: Any, anomaly: Any) -> tuple[Any, Any]:
    """km and km/s at a true `anomaly` of the hyperbola that leaves with this `excess`. It is
    traced."""
    xp = arrays_for((gm, excess, pole, periapsis, anomaly))
    e = 1 + periapsis * dot(excess, excess) / gm
    p = periapsis * (1 + e)
    out = rotate(unit(excess), pole, anomaly - xp.arccos(-1 / e))
    closeness, climb = (own[..., None] for own in (1 + e * xp.cos(anomaly), e * xp.sin(anomaly)))
    speed = xp.sqrt(gm / p)[..., None]
    return p[..., None] / closeness * out, speed * (climb * out + closeness * cross(pole, out))


@np.errstate(invalid="ignore", divide="ignore")
def falling_to(
    gm: float, r: np.ndarray, pole: np.ndarray, sweep: Any, periapsis: Any
) -> tuple[np.ndarray, ...]:
    """The conic from `r` that goes `sweep` radians round the unit `pole` to its `periapsis` (km).

    It gives its first velocity, its last position and velocity, and its seconds: NaN if there is
    no such conic.
    """
    radius = norm(r)
    e = (radius - periapsis) / (periapsis - radius * np.cos(sweep))
    e = np.where((e >= 0) & ((e < 1) | (sweep < np.pi)), e, np.nan)
    speed = np.sqrt(gm / (periapsis * (1 + e)))
    out = unit(r)
    climb, ahead = -speed * e * np.sin(sweep), speed * (1 + e * np.cos(sweep))
    first = climb[..., None] * out + ahead[..., None] * cross(pole, out)
    there = rotate(out, pole, sweep + 0 * e)
    last = (speed * (1 + e))[..., None] * cross(pole, there)
    # In complex numbers, Kepler's equation serves the hyperbola too.
    anomaly = 2 * np.arctan(np.sqrt((1 - e) / (1 + e) + 0j) * np.tan(0.5 * sweep))
    anomaly += 2 * np.pi * (sweep > np.pi)
    seconds = (
        (anomaly - e * np.sin(anomaly)) / np.sqrt(gm) / np.sqrt((1 - e) / periapsis + 0j) ** 3
    ).real
    return first, (periapsis + 0 * e)[..., None] * there, last, np.abs(seconds)


def along_ellipse(
    gm: float, r: np.ndarray, v: np.ndarray, dt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """km and km/s after `dt` seconds."""
    radius = norm(r)
    a = 1 / (2 / radius - dot(v, v) / gm)
    rate = np.sqrt(gm / a**3)
    first = (1 - radius / a) + 1j * dot(r, v) / (rate * a**2)  # e, at its eccentric anomaly
    mean = np.angle(first) - first.imag + rate * dt
    anomaly, e = mean + 0.85 * np.abs(first) * np.sign(np.sin(mean)), np.abs(first)
    for _ in range(3 if e.max() < 0.1 else 8):
        anomaly -= (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
    sine, fall = np.sin(anomaly - np.angle(first)), 1 - np.cos(anomaly - np.angle(first))
    then = a * (1 - e * np.cos(anomaly))
    f, g = 1 - a / radius * fall, (radius / a * sine + first.imag * fall) / rate
    f_rate, g_rate = -rate * a**2 / (radius * then) * sine, 1 - a / then * fall
    return f[..., None] * r + g[..., None] * v, f_rate[..., None] * r + g_rate[..., None] * v
