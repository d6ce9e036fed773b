"""The Astronomical Almanac's low-precision Moon and Sun, turned to equatorial J2000.

Both take an array of `t` and give km on a new last axis. They run on the host, to fill a table.
"""

import numpy as np

from ftjax.core.constants import AU, CENTURY, DAY, EARTH_RADIUS, OBLIQUITY

PRECESSION = 1.397  # degrees a century: the series are of date, and this takes them to J2000

# Rows of amplitudes (degrees), phases (degrees) and rates (degrees a century).
LONGITUDE = [
    [6.29, -1.27, 0.66, 0.21, -0.19, -0.11],
    [135.0, 259.3, 235.7, 269.9, 357.5, 186.5],
    [477198.87, -413335.36, 890534.22, 954397.74, 35999.05, 966404.03],
]
LATITUDE = [
    [5.13, 0.28, -0.28, -0.17],
    [93.3, 228.2, 318.3, 217.6],
    [483202.02, 960400.89, 6003.15, -407332.21],
]
PARALLAX = [[0.0518, 0.0095, 0.0078, 0.0028], LONGITUDE[1][:4], LONGITUDE[2][:4]]


def moon_position(t: np.ndarray) -> np.ndarray:
    """The Moon, from the Earth."""
    centuries = t / CENTURY

    def waves(terms: list[list[float]], wave: np.ufunc) -> np.ndarray:
        amplitudes, phases, rates = terms
        return wave(np.radians(np.multiply.outer(centuries, rates) + phases)) @ amplitudes

    longitude = _mean_longitude(t) + waves(LONGITUDE, np.sin)
    parallax = np.radians(0.9508 + waves(PARALLAX, np.cos))
    return _equatorial(EARTH_RADIUS / np.sin(parallax), longitude, waves(LATITUDE, np.sin))


def sun_position(t: np.ndarray) -> np.ndarray:
    """The Sun, from the Earth."""
    days = t / DAY
    anomaly = np.radians(357.528 + 0.9856003 * days)
    longitude = 280.460 + 0.9856474 * days - PRECESSION * t / CENTURY
    longitude += 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly)
    distance = AU * (1.00014 - 0.01671 * np.cos(anomaly) - 0.00014 * np.cos(2 * anomaly))
    return _equatorial(distance, longitude, np.zeros_like(t))


def _mean_longitude(t: np.ndarray) -> np.ndarray:
    """The Moon's, in degrees. Whole turns are removed exactly, to avoid a millimetre of error."""
    coarse, rest = np.divmod(t, CENTURY / 1024)
    whole = 481267 * coarse / 1024 % 360 + 481267 * rest / CENTURY
    return 218.32 + whole + (0.881 - PRECESSION) * t / CENTURY


def _equatorial(distance: np.ndarray, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """From ecliptic coordinates in degrees."""
    flat = distance * np.cos(np.radians(latitude)) * np.exp(1j * np.radians(longitude))
    tilted = (flat.imag + 1j * distance * np.sin(np.radians(latitude))) * np.exp(1j * OBLIQUITY)
    return np.stack([flat.real, tilted.real, tilted.imag], axis=-1)
