"""The periods, shapes and times of flight of many conics, in NumPy."""

import numpy as np

from ftjax.core.vectors import cross, dot, norm, unit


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
