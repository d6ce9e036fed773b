"""The frames that files name, and states in them turned to J2000's axes."""

import re
from typing import NamedTuple

import erfa
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.time import J2000
from ftjax.frames.fixed import BODY_OF, from_fixed
from ftjax.frames.theories import earth_rotation

_ECLIPTIC = erfa.rx(84381.448 * erfa.DAS2R, np.eye(3))  # by the IAU's 1976 obliquity, as JPL's is


class _Spelling(NamedTuple):
    """The `names` of one set of `axes`, which hold about that `centre` only, or about any."""

    axes: str
    names: str
    centre: str | None = None
    needs_epoch: bool = False


# The standard's names, those of its SANA registry, and those that tools write. Every realisation
# of a frame is taken as one: J2000's differ by 0.023″ at most, and the Earth's by polar motion.
# About the Moon, a bare "of date" may mean either equator, and a bare FIXED either of its frames.
_SPELLINGS = (
    _Spelling("j2000", r"J2000A?|EME2000|[GI]CRF\d?|[GI]CRS|MJ2000EQ"),
    _Spelling("j2000", "INERTIAL_CB", "earth"),
    _Spelling("ecliptic", "J2000_ECLIPTIC|ECLIPJ2000|MJ2000EC"),
    _Spelling("mod", "MOD_EARTH"),
    _Spelling("mod", "MOD|MOD_CB", "earth"),
    _Spelling("mod", "MOE_EARTH", needs_epoch=True),
    _Spelling("mod", "MOE_CB", "earth", needs_epoch=True),
    _Spelling("tod", "TOD_EARTH"),
    _Spelling("tod", "TOD|TOD_CB", "earth"),
    _Spelling("tod", "TOE_EARTH", needs_epoch=True),
    _Spelling("tod", "TOE_CB", "earth", needs_epoch=True),
    _Spelling("teme", "TEME|TEMEOFDATE", "earth"),
    _Spelling("teme", "TEMEOFEPOCH", "earth", needs_epoch=True),
    _Spelling("cirs", "CIRS", "earth"),
    _Spelling("aligned", "ALIGN_(EARTH|CB)", "earth", needs_epoch=True),
    _Spelling(
        "itrf",
        r"[ID]TRF([-_ ]?(\d\d){1,2})?|ITRS|TIRS|ECEF|WGS[-_ ]?84|GRC|TDR|GTOD|EFG|FIXED_(EARTH|CB)",
        "earth",
    ),
    _Spelling("moon_pa", r"MOON[-_ ]PA((_DE)?\d{3})?", "moon"),
    _Spelling("moon_me", r"MOON[-_ ]ME((_DE)?\d{3}(_ME421)?)?|IAU_MOON", "moon"),
)
_OFFERED = {"earth": ", MOD, TOD, TEME, ITRF", "moon": ", MOON_ME, MOON_PA"}

DATED = "mod", "tod", "teme", "cirs", "aligned"  # the inertial axes that an epoch can fix


def axes_named(name: str) -> str | None:
    """The axes that `name` stands for about their own body: "j2000", one of `BODY_OF`, or other."""
    return next(
        (spelling.axes for spelling in _SPELLINGS if re.fullmatch(spelling.names, name)), None
    )


def axes_of(name: str, centre: str, key: str, has_epoch: bool) -> str:
    """The axes that a file means by `name`, the value of `key`, about `centre`; or a refusal."""
    for spelling in _SPELLINGS:
        if re.fullmatch(spelling.names, name) and spelling.centre in (None, centre):
            if spelling.needs_epoch and not has_epoch:
                raise ValueError(
                    f"{key} is {name}, which has the axes of one epoch. Give REF_FRAME_EPOCH."
                )
            return spelling.axes
    raise ValueError(
        f"{key} is {name:.40}, which ftjax does not convert about {centre.upper()}. "
        f"Export it in one of EME2000, ICRF, J2000_ECLIPTIC{_OFFERED.get(centre, '')}."
    )


def to_j2000(axes: str, t: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Rows `y` of position and velocity, turned from those `axes` as they are at `t`.

    MOD, TOD and TEME follow IAU 1976 precession and IAU 1980 nutation. As is usual, the `DATED`
    count as inertial: their slow turning adds nothing to the velocity.
    """
    if axes == "j2000":
        return y
    if axes in BODY_OF:
        return np.hstack(from_fixed(axes, t, y[:, :3], y[:, 3:]))
    return (y.reshape(-1, 2, 3) @ _rotation(axes, t)).reshape(-1, 6)


def _rotation(axes: str, t: np.ndarray) -> np.ndarray:
    """From J2000 to inertial `axes`."""
    days = t / DAY
    match axes:
        case "ecliptic":
            return _ECLIPTIC
        case "mod":
            return erfa.pmat76(J2000, days)
        case "tod":
            return erfa.pnm80(J2000, days)
        case "teme":
            equinoxes = erfa.nut80(J2000, days)[0] * np.cos(erfa.obl80(J2000, days))
            return erfa.rz(equinoxes, erfa.pnm80(J2000, days))
        case "cirs":
            return erfa.c2i00b(J2000, days)
    return earth_rotation(t)
