"""The density of NRLMSISE-00 (Picone, Hedin, Drob and Aikin, 2002), smooth and quick.

Above 120 km, each gas is in diffusive equilibrium on Bates's temperature profile, as in the model.
What sets those profiles is a sum of products of simple `factors`, which
`experiments/fit_atmosphere.py` fits to the model's own code.
"""

import functools
import math
import operator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import CENTURY, DAY, EARTH_RADIUS
from ftjax.core.types import Scalar
from ftjax.frames.geodetic import FLATTENING, earths_radius_at
from ftjax.frames.theories import SPIN
from ftjax.runtime.idioms import once

BASE = 120.0  # km
GASES = {"N2": 28, "O2": 32, "O": 16, "He": 4, "H": 1, "N": 14}  # and their atomic masses

_THERMAL_DIFFUSION = {"He": -0.38, "H": -0.38}
_RADIUS = 6356.8  # km, by which gravity falls off
_WEIGHT = 9.80616 / 8.314 / (1 + BASE / _RADIUS) ** 2  # K/km for each atomic mass, at the base
_MIXING = 60.0  # km over which mixing and chemistry fade
_PRECESSION = np.radians(2004.19 / 3600) / CENTURY  # rad/s of the pole, toward the equinox
_FLATTENING = FLATTENING["earth"]
_SERIES = np.array([(-1) ** (k // 2) / math.factorial(k) for k in range(16)])[::-1]
_TT_LESS_UT = 69.0  # seconds, near enough in any year


class Fit(NamedTuple):
    """Each term's `weight`, and in `terms` its profile number and then the index of each factor.

    `mixing` has a polynomial for each gas, and `low` one for the log of the density under the base.
    """

    terms: np.ndarray
    weights: np.ndarray
    mixing: np.ndarray
    low: np.ndarray


class Point(NamedTuple):
    """A `height` (km) above the ellipsoid, the `sine` of its latitude, and the lists of `factors`:
    of latitude, of local time and longitude, of the season, and of the indices."""

    height: Scalar
    sine: Scalar
    factors: tuple[list[Any], ...]


@functools.cache
def shipped_fit() -> Fit:
    """The one in the package."""
    with np.load(Path(__file__).with_suffix(".npz")) as file:
        return Fit(**file)


def point_of(xp: Any, t: Scalar, r: Any, flux: Scalar, mean_flux: Scalar, ap: Scalar) -> Point:
    """For components `r` (km, J2000), the F10.7 of the day before and of 81 days, and the Ap."""
    tilt = _PRECESSION * t
    x, y, z = r[0] - tilt * r[2], r[1], r[2] + tilt * r[0]
    square = x * x + y * y + z * z
    radius = xp.sqrt(square)
    surface = earths_radius_at(z * z / square)
    z = z * (1 + 2 * _FLATTENING * EARTH_RADIUS / radius)
    scale = 1 / xp.sqrt(x * x + y * y + z * z)
    x, y, z = x * scale, y * scale, z * scale

    # Each pair is a cosine and a sine. Their phases are left to the weights.
    day = _phasor(xp, (t - _TT_LESS_UT) / DAY)
    year = _phasor(xp, (SPIN["earth"] / (2 * np.pi) - 1 / DAY) * t)
    hour = _sum((x, y), (year[0], -year[1]))
    longitude = _sum(hour, (day[0], -day[1]))
    twice = _sum(hour, hour)
    waves = [1.0, *hour, *twice, *_sum(twice, hour), *longitude, *day, *_sum(hour, longitude)]
    latitudes = [1.0, z]
    for n in range(1, 6):  # Legendre's polynomials
        latitudes.append(((2 * n + 1) * z * latitudes[n] - n * latitudes[n - 1]) / (n + 1))
    level, daily, storm = (mean_flux - 150) / 100, (flux - mean_flux) / 100, ap / (ap + 30)
    indices = [1.0, level, daily, storm, ap / 100, level**2, daily**2, level * daily, storm**2]
    seasons = [1.0, *year, *_sum(year, year)]
    return Point(radius - surface, z, (latitudes, waves, seasons, indices))


def _phasor(xp: Any, turns: Scalar) -> tuple[Scalar, Scalar]:
    """The cosine and the sine, to rounding. The library's take as long as all the sums do."""
    angle = 0.5 * np.pi * (turns - xp.floor(turns + 0.5))
    square = angle * angle
    quarter = _polynomial(_SERIES[1::2], square), angle * _polynomial(_SERIES[::2], square)
    half = _sum(quarter, quarter)
    cos, sin = map(once, _sum(half, half))
    return cos, sin


def _sum(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def profile_numbers(fit: Fit, point: Point) -> list[Scalar]:
    """K at the top and at the base, K/km at the base, and then each gas's log density there."""

    def total(rows: np.ndarray, depth: int) -> Any:
        if depth == len(point.factors):
            return float(fit.weights[rows].sum())
        which = fit.terms[rows, 1 + depth]
        parts = (
            (total(rows[which == k], depth + 1), point.factors[depth][k]) for k in np.unique(which)
        )
        return functools.reduce(operator.add, (part * factor for part, factor in parts))

    return [once(total(np.flatnonzero(fit.terms[:, 0] == k), 0)) for k in range(3 + len(GASES))]


def thinning(xp: Any, height: Scalar, sine: Scalar, temperatures: list[Scalar]) -> list[Scalar]:
    """The log of each gas's density at a `height` over that at the base, if it only diffused."""
    top, base, gradient = temperatures
    shape = gradient / (top - base)
    climb = shape * (height - BASE) * (_RADIUS + BASE) / (_RADIUS + height)
    warming = _log(xp, base / (top - (top - base) * xp.exp(-climb)))
    settling = _WEIGHT * (1 - 0.0026373 * (1 - 2 * sine**2)) / (shape * top) * (warming - climb)
    return [
        (1 + _THERMAL_DIFFUSION.get(gas, 0.0)) * warming + mass * settling
        for gas, mass in GASES.items()
    ]


def _log(xp: Any, ratio: Scalar) -> Scalar:
    """The logarithm of a `ratio` of temperatures, to rounding. The library's does not vectorise."""
    root = xp.sqrt(xp.sqrt(ratio))
    z = once((root - 1) / (root + 1))
    return once(z * _polynomial(8 / np.arange(27.0, 0.0, -2.0), z * z))


def fading(xp: Any, height: Scalar) -> Scalar:
    """The variable of the polynomials for mixing: one at the base, and zero far above."""
    return xp.exp((BASE - height) / _MIXING)


def gas_densities(xp: Any, fit: Fit, point: Point) -> list[Scalar]:
    """kg/m³ of each gas, at the point or at the base if that is higher."""
    height = xp.maximum(point.height, BASE)
    numbers, near = profile_numbers(fit, point), fading(xp, height)
    gases = numbers[3:], thinning(xp, height, point.sine, numbers[:3]), fit.mixing
    return [
        xp.exp(base + fall + _polynomial(mixing, near))
        for base, fall, mixing in zip(*gases, strict=True)
    ]


def density(xp: Any, fit: Fit, point: Point) -> Scalar:
    """kg/m³. Under the base it goes over to the model's mean, and under the ground it is level."""
    above = functools.reduce(operator.add, gas_densities(xp, fit, point))
    depth = xp.clip(1 - point.height / BASE, 0.0, 1.0)
    own = xp.maximum(1 - 4 * depth, 0.0)
    return xp.exp(_polynomial(fit.low, depth)) * (1 - own + own * above / np.exp(fit.low[-1]))


def _polynomial(weights: np.ndarray, x: Scalar) -> Scalar:
    return functools.reduce(lambda total, weight: total * x + weight, weights.tolist())
