"""The rotations from J2000 to each body's own axes, at an array of `t`, on the host."""

import erfa.ufunc
import numpy as np

from ftjax.core.constants import CENTURY, DAY
from ftjax.core.time import J2000

# rad/s about each body's pole.
SPIN = {"earth": 2 * np.pi * 1.00273781191135448 / DAY, "moon": np.radians(13.17635815) / DAY}

# The Moon's librations, from the 2009 report of the IAU's working group on cartographic
# coordinates (Archinal and others, 2011), in degrees.
_PHASES = [
    125.045, 250.089, 260.008, 176.625, 357.529, 311.589, 134.963, 276.617, 34.226, 15.134,
    119.743, 239.961, 25.053,
]  # fmt: skip
_DAILY_RATES = [
    -0.0529921, -0.1059842, 13.0120009, 13.3407154, 0.9856003, 26.4057084, 13.0649930, 0.3287146,
    1.7484877, -0.1589763, 0.0036096, 0.1643573, 12.9590088,
]  # fmt: skip
_IN_ASCENSION = [-3.8787, -0.1204, 0.07, -0.0172, 0, 0.0072, 0, 0, 0, -0.0052, 0, 0, 0.0043]
_IN_DECLINATION = [1.5419, 0.0239, -0.0278, 0.0068, 0, -0.0029, 9e-4, 0, 0, 8e-4, 0, 0, -9e-4]
_IN_MERIDIAN = [
    3.5610, 0.1208, -0.0642, 0.0158, 0.0252, -0.0066, -0.0047, -0.0046, 0.0028, 0.0052, 0.0040,
    0.0019, -0.0044,
]  # fmt: skip
# From the mean-Earth axes of that report to DE421's principal axes, in arcseconds.
_X, _Y, _Z = np.array([0.30, 78.56, 67.92]) * erfa.DAS2R
TO_PRINCIPAL = erfa.ufunc.rz(_Z, erfa.ufunc.ry(_Y, erfa.ufunc.rx(_X, np.eye(3))))


def earth_rotation(t: np.ndarray, clock_at: np.ndarray | None = None) -> np.ndarray:
    """IAU 2000B, with UT1 taken as UTC and no polar motion.

    UTC's leap seconds are counted at `clock_at`, by default at `t`.
    """
    days, seconds = np.divmod(t, DAY)
    # A millisecond on, so that rounding cannot put midnight before its leap second.
    tai = (t if clock_at is None else clock_at) - 32.184 + 1e-3
    date = erfa.ufunc.jd2cal(*erfa.ufunc.taiutc(J2000, tai / DAY)[:2])[:4]
    ut1 = (seconds - 32.184 - erfa.ufunc.dat(*date)[0]) / DAY
    return erfa.ufunc.c2t00b(J2000 + days, seconds / DAY, J2000 + days, ut1, 0.0, 0.0)


def moon_rotation(t: np.ndarray, clock_at: np.ndarray | None = None) -> np.ndarray:
    """To the principal axes, in which the Moon's gravity fields are given."""
    days, centuries = t / DAY, t / CENTURY
    angles = np.radians(np.multiply.outer(days, _DAILY_RATES) + _PHASES)
    sines = np.sin(angles)
    ascension = 269.9949 + 0.0031 * centuries + sines @ _IN_ASCENSION
    declination = 66.5392 + 0.0130 * centuries + np.cos(angles) @ _IN_DECLINATION
    meridian = 38.3213 + (13.17635815 - 1.4e-12 * days) * days + sines @ _IN_MERIDIAN
    matrix = erfa.ufunc.rz(np.radians(90 + ascension), np.eye(3))
    matrix = erfa.ufunc.rx(np.radians(90 - declination), matrix)
    return TO_PRINCIPAL @ erfa.ufunc.rz(np.radians(meridian), matrix)


ROTATION = {"earth": earth_rotation, "moon": moon_rotation}
SIDEREAL_DAY = 2 * np.pi / SPIN["earth"]
