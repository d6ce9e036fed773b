"""The rocket equation at constant thrust. `mass` is always the ship's at ignition, in kg."""

import math
from collections.abc import Sequence

import jax.numpy as jnp

from ftjax.core.inputs import arrays_for, as_float, as_record
from ftjax.core.process import require_working_jax
from ftjax.core.records import Ship
from ftjax.core.types import Flag, Scalar
from ftjax.twobody.scalars import polynomial

# (x − 1 + e⁻ˣ)/x², exact to rounding within the limit.
_CENTROID_SERIES = [(-1) ** k / math.factorial(k + 2) for k in range(10)]
_SERIES_LIMIT = 0.1


def propellant_for(dv: Scalar, mass: Scalar, ship: Ship) -> Scalar:
    """kg of propellant that give `dv` (km/s), whether or not the tank holds them."""
    # expm1 keeps millimetre-per-second corrections exact.
    mass = _mass(mass, ship)
    spent = as_float("dv", dv, "km/s") / ship.exhaust_speed
    return -mass * arrays_for(spent).expm1(-spent)


def burn_duration(dv: Scalar, mass: Scalar, ship: Ship) -> Scalar:
    """Seconds of thrust that give `dv` (km/s)."""
    return propellant_for(dv, mass, ship) / ship.mass_flow


def burn_dv(dt: Scalar, mass: Scalar, ship: Ship) -> Scalar:
    """km/s that `dt` seconds of thrust give."""
    mass = _mass(mass, ship)
    spent = as_float("dt", dt, "s") * ship.mass_flow
    return -ship.exhaust_speed * jnp.log1p(-spent / mass)


def centroid_delay(dv: Scalar, mass: Scalar, ship: Ship) -> Scalar:
    """Seconds from ignition to the moment at which one impulse best stands for a burn of `dv`.

    That is the mean time weighted by acceleration, (m/ṁ)(1 − (1 − e⁻ˣ)/x) with x = Δv/vₑ. It is
    past the midpoint, since the ship grows lighter.
    """
    mass = _mass(mass, ship)
    x = as_float("dv", dv, "km/s") / ship.exhaust_speed
    small = jnp.abs(x) < _SERIES_LIMIT
    large = jnp.where(small, 1.0, x)
    share = jnp.where(small, x * polynomial(_CENTROID_SERIES, x), 1 + jnp.expm1(-large) / large)
    return share * mass / ship.mass_flow


def loaded_mass(empty: Scalar, ratios: Sequence[Scalar], unloads: Sequence[Scalar]) -> Scalar:
    """kg at the departure of a ship that ends dry, with all its cargo in its `empty` mass.

    Each leg has a mass ratio, and then unloads so many kg.
    """
    mass = empty - sum(unloads)
    for ratio, unload in zip(ratios[::-1], unloads[::-1], strict=True):
        mass = (mass + unload) * ratio
    return mass


def holds(room: Scalar, mass: Scalar) -> Flag:
    """Whether there is `room` for `mass`, both in kg, allowing a milligram of rounding."""
    return mass <= room + 1e-6


def _mass(mass: Scalar, ship: Ship) -> Scalar:
    require_working_jax()
    as_record("ship", ship, Ship)
    return as_float("mass", mass, "kg")
