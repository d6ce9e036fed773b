"""The solar system on a date, from JPL's DE440."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import EARTH_RADIUS, HOUR, MOON_RADIUS, SUN_RADIUS
from ftjax.core.files import PathLike, as_path
from ftjax.core.inputs import as_choice, as_items
from ftjax.core.time import Date, as_time
from ftjax.ephemeris import spk
from ftjax.nbody.checks import one_number
from ftjax.nbody.system import G, System


class _Body(NamedTuple):
    naif_id: int
    gm: float  # km³/s², DE440's own, since its states were fitted with them
    radius: float  # km, at the equator


# From Mars outward, a planet stands at the barycentre of its moons and has their mass too.
_BODIES = {
    "sun": _Body(10, 132712440041.279419, SUN_RADIUS),
    "mercury": _Body(1, 22031.868551, 2440.53),
    "venus": _Body(2, 324858.592, 6051.8),
    "earth": _Body(399, 398600.435507, EARTH_RADIUS),
    "moon": _Body(301, 4902.800118, MOON_RADIUS),
    "mars": _Body(4, 42828.375816, 3396.19),
    "jupiter": _Body(5, 126712764.1, 71492.0),
    "saturn": _Body(6, 37940584.8418, 60268.0),
    "uranus": _Body(7, 5794556.4, 25559.0),
    "neptune": _Body(8, 6836527.10058, 24764.0),
    "pluto": _Body(9, 975.5, 1188.3),
}
_EARTH_AND_MOON = _Body(3, _BODIES["earth"].gm + _BODIES["moon"].gm, EARTH_RADIUS)
_BARYCENTRE = 0

# Sixth-order central differences an hour apart give velocities to under a micron a second.
_OFFSETS = HOUR * np.arange(-3, 4)
_SLOPE = np.array([-1, 9, -45, 0, 45, -9, 1]) / (60 * HOUR)


def solar_system(
    date: Date, bodies: Iterable[str] = tuple(_BODIES), *, ephemeris: PathLike = "de440"
) -> System:
    """The Sun, the planets, the Moon and Pluto, or the `bodies` named, in equatorial J2000.

    The origin is the solar system's barycentre. With no "moon", "earth" is the two together.
    `ephemeris` may also be the path of an SPK file. It needs the `de440` extra.
    """
    t = float(one_number("date", as_time(date), "s"))
    names = [as_choice("body", name, _BODIES) for name in as_items("bodies", bodies, str, "names")]
    known = _BODIES if "moon" in names else _BODIES | {"earth": _EARTH_AND_MOON}
    chosen = [known[name] for name in names]
    with spk.open_kernel(str(as_path("ephemeris", ephemeris))) as kernel:
        paths = np.reshape(
            [spk.relative_position(kernel, b.naif_id, _BARYCENTRE, t + _OFFSETS) for b in chosen],
            (len(chosen), len(_OFFSETS), 3),
        )
    if np.isnan(paths).any():
        raise ValueError(
            f"date is {date!r}, outside the span of {ephemeris}. DE440 covers 1550 to 2650."
        )
    r = paths[:, len(_OFFSETS) // 2]
    masses = [body.gm / G for body in chosen]
    radii = [body.radius for body in chosen]
    return System(masses, r, _SLOPE @ (paths - r[:, None]), radii=radii, names=names, t=t)
