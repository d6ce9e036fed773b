"""Brouwer's theory of an orbit under J2, to first order: secular rates and short-period terms.

`oblateness` is J2 times the square of the body's radius, in km². At zero both vanish.
"""

from typing import Any, NamedTuple

from ftjax.core.types import Scalar
from ftjax.runtime.idioms import cos_and_sin


class ShortPeriod(NamedTuple):
    """Osculating minus mean, in polar-nodal variables, which are regular at e = 0 and i = 0.

    `radius` is in semi-latus recta, the radial speed `climb` in units of h/p, and `momentum` is a
    share of h. The argument of `latitude`, the `node` and the `inclination` are in radians.
    """

    radius: Scalar
    climb: Scalar
    momentum: Scalar
    latitude: Scalar
    node: Scalar
    inclination: Scalar


def secular_rates(
    oblateness: Scalar, motion: Scalar, a: Scalar, e: Scalar, cos_i: Scalar
) -> tuple[Scalar, Scalar, Scalar]:
    """rad/s of the mean anomaly, the node and the periapsis, for a Keplerian mean `motion`."""
    k = 3 * motion * _strength(oblateness, a, e)
    mean_rate = motion + k * (1 - e**2) ** 0.5 * (3 * cos_i**2 - 1)
    return mean_rate, -2 * k * cos_i, k * (5 * cos_i**2 - 1)


def short_period(
    xp: Any,
    oblateness: Scalar,
    a: Scalar,
    e: Scalar,
    i: Scalar,
    argp: Scalar,
    true_anomaly: Scalar,
    mean_anomaly: Scalar,
) -> ShortPeriod:
    """The terms for these mean elements, with both anomalies in the same revolution."""
    if isinstance(oblateness, float) and not oblateness:
        return ShortPeriod._make([0.0] * len(ShortPeriod._fields))
    strength = _strength(oblateness, a, e)
    root = xp.sqrt(1 - e**2)
    cos_i, sin_i = cos_and_sin(xp, i)
    sin2_i = sin_i**2
    zonal = 2 - 3 * sin2_i
    cos, sin = cos_and_sin(xp, true_anomaly)
    e_cos, e_sin = e * cos, e * sin
    p_over_r = 1 + e_cos
    centre = true_anomaly - mean_anomaly
    cos_2u, sin_2u = cos_and_sin(xp, 2 * (argp + true_anomaly))

    radius = sin2_i * cos_2u - zonal * (1 + e_cos / (1 + root) + 2 * root / p_over_r)
    climb = zonal * e_sin * (root + p_over_r**2 / (1 + root)) - 2 * sin2_i * p_over_r**2 * sin_2u
    torque = (3 + 4 * e_cos) * cos_2u + 2 * e_sin * sin_2u
    node = (3 + 4 * e_cos) * sin_2u - 2 * e_sin * (3 + cos_2u) - 6 * centre
    latitude = (
        (12 - 15 * sin2_i) * centre
        - (3 - 3.5 * sin2_i + 2 * zonal * e_cos) * sin_2u
        + e_sin * (10 - 12 * sin2_i + zonal * (2 + e_cos) / (1 + root) + (2 - 4 * sin2_i) * cos_2u)
    )
    terms = radius, climb, sin2_i * torque, latitude, cos_i * node, cos_i * sin_i * torque
    return ShortPeriod._make(strength * term for term in terms)


def _strength(oblateness: Scalar, a: Scalar, e: Scalar) -> Scalar:
    """J2 (R/p)² / 4. An orbit of zero size, as at L1, has zero oblateness, and this gives zero."""
    return 0.25 * oblateness / ((a * (1 - e**2)) ** 2 + 1e-30)
