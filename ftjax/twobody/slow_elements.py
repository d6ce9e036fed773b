"""Equinoctial elements in NumPy: 1/√p, f, g, h, k and the true longitude, along a last axis."""

from typing import Protocol

import numpy as np

from ftjax.core.vectors import cross, dot, norm, unit

TURN = 2 * np.pi

_KEPLER_STEPS = 10


class Units(Protocol):
    """A `length` (km), and the circular `speed` (km/s) at that distance from the central body."""

    @property
    def length(self) -> float: ...

    @property
    def speed(self) -> float: ...


def elements_of(units: Units, y: np.ndarray) -> np.ndarray:
    """Those of km and km/s `y` from the central body."""
    r, v = y[..., :3] / units.length, y[..., 3:] / units.speed
    momentum = cross(r, v)
    pole = unit(momentum)
    towards_periapsis = cross(v, momentum) - unit(r)
    h, k = -pole[..., 1] / (1 + pole[..., 2]), pole[..., 0] / (1 + pole[..., 2])
    first, second = _plane_axes(h, k)
    shape = dot(towards_periapsis, first), dot(towards_periapsis, second)
    return np.stack(
        [1 / norm(momentum), *shape, h, k, np.arctan2(dot(r, second), dot(r, first))], -1
    )


def state_of(units: Units, slow: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """The km and km/s from the central body of the first five elements, at that `longitude`."""
    v, f, g, h, k = (slow[..., index, None] for index in range(5))
    first, second = _plane_axes(h[..., 0], k[..., 0])
    cos = np.cos(longitude)[..., None]
    sin = np.sin(longitude)[..., None]
    r = units.length / (v * v * (1 + f * cos + g * sin)) * (cos * first + sin * second)
    return np.concatenate([r, units.speed * v * ((f + cos) * second - (g + sin) * first)], -1)


def eccentricity_of(slow: np.ndarray) -> np.ndarray:
    """Of each orbit."""
    return np.hypot(slow[..., 1], slow[..., 2])


def axis_of(units: Units, slow: np.ndarray) -> np.ndarray:
    """km of each semi-major axis."""
    return units.length / (slow[..., 0] ** 2 * (1 - eccentricity_of(slow) ** 2))


def motion_of(units: Units, slow: np.ndarray) -> np.ndarray:
    """rad/s of each mean motion."""
    return units.speed * np.sqrt(units.length / axis_of(units, slow) ** 3)


def mean_longitude(slow: np.ndarray, true: np.ndarray) -> np.ndarray:
    """That of the `true` longitude, in the same revolution."""
    along, across, root = _projected(slow, true)
    return true - 2 * np.arctan(across / (1 + root + along)) - root * across / (1 + along)


def true_longitude(slow: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """That of the `mean` longitude, in the same revolution."""
    eccentric = mean + 0.85 * eccentricity_of(slow) * np.sign(_projected(slow, mean)[1])
    for _ in range(_KEPLER_STEPS):
        along, across, root = _projected(slow, eccentric)
        eccentric = eccentric - (eccentric - across - mean) / (1 - along)
    return eccentric + 2 * np.arctan(across / (1 + root - along))


def wrapped(angle: np.ndarray) -> np.ndarray:
    """The same angle within half a turn of zero."""
    return angle - TURN * np.rint(angle / TURN)


def _projected(slow: np.ndarray, longitude: np.ndarray) -> tuple[np.ndarray, ...]:
    """e times the cosine and the sine of the angle from the periapsis, and √(1 − e²)."""
    f = slow[..., 1]
    g = slow[..., 2]
    cos = np.cos(longitude)
    sin = np.sin(longitude)
    return f * cos + g * sin, f * sin - g * cos, np.sqrt(1 - f * f - g * g)


def _plane_axes(h: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scale, skew, twist = 1 / (1 + h * h + k * k)[..., None], h * h - k * k, 2 * h * k
    first = np.stack([1 + skew, twist, -2 * k], -1)
    second = np.stack([twist, 1 - skew, 2 * h], -1)
    return scale * first, scale * second
