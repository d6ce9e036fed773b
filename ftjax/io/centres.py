"""The centres that files name, and states about them moved to the Earth."""

import re

import erfa.ufunc
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.time import J2000, to_iso
from ftjax.ephemeris.sources import load_table
from ftjax.ephemeris.spk import NAIF_IDS

# As SANA, SPICE and GMAT spell them, without spaces and hyphens.
_SPELLINGS = {
    "earth": "EARTH",
    "moon": "MOON|LUNA",
    "sun": "SUN",
    "earth-moon barycentre": "EARTH(MOON)?BARYCENT(ER|RE)|EMB",
    "solar system barycentre": "SOLARSYSTEMBARYCENT(ER|RE)|SSB",
}


def centre_named(name: str) -> str | None:
    """The body of `NAIF_IDS` that has this name, in capitals, or this id."""
    for centre, names in _SPELLINGS.items():
        if re.fullmatch(names, re.sub("[-_ ]", "", name)) or name == str(NAIF_IDS[centre]):
            return centre
    return None


def centre_of(name: str) -> str:
    """The body that a message's CENTER_NAME means, or a refusal."""
    if centre := centre_named(name):
        return centre
    raise ValueError(
        f"CENTER_NAME is {name:.40}, which ftjax does not convert. Export it about EARTH, MOON, "
        "SUN, EARTH BARYCENTER or SOLAR SYSTEM BARYCENTER."
    )


def to_earth(centre: str, t: np.ndarray, y: np.ndarray, ephemeris: str) -> np.ndarray:
    """Rows `y` of position (km) and velocity (km/s) about `centre`, moved to the Earth."""
    if centre == "earth":
        return y
    when = t
    if centre != "moon":
        # A craft stays beside the model's Moon, but these centres only locate the real Earth. The
        # Almanac would misplace it by thousands of km, and TT in place of TDB by 50 m.
        ephemeris = "de440" if ephemeris == "almanac" else ephemeris
        when = t + erfa.ufunc.dtdb(J2000, t / DAY, 0.0, 0.0, 0.0, 0.0)
    table = load_table(ephemeris, centre)
    origin = np.hstack(table.states(when))
    unknown = np.isnan(origin[:, 0])
    if unknown.any():
        first, last = table.dates()
        raise ValueError(
            f"it is {centre.title()}-centred at {to_iso(t[unknown][0])}, and the ephemeris "
            f"{ephemeris} has that only from {first} to {last}. Export it about EARTH."
        )
    return y + origin
