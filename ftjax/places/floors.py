"""How a default floor gives way to an end that is itself lower, and only near that end."""

from collections.abc import Iterable

import numpy as np

from ftjax.core.constants import BODIES, MOON_RADIUS, RADIUS
from ftjax.forces.model import DEFAULT_FLOORS, Floors
from ftjax.places.endpoint import Endpoint

ROOM = 0.5  # km between an end and the floor under it, for the solver's margin and for rounding
_UNDER_A_SITE = 0.02  # km, nearly all of which is that margin


def under_ends(floors: Floors, ends: Iterable[Endpoint]) -> Floors:
    """`floors`, with each that is at its default brought under the lowest of the `ends`."""
    altitudes = {body: float(getattr(floors, body)) for body in BODIES}
    for end in ends:
        if end.body and getattr(floors, end.body) == getattr(DEFAULT_FLOORS, end.body):
            altitudes[end.body] = min(altitudes[end.body], end.lowest - ROOM)
    return floors if altitudes == vars(floors) else Floors(**altitudes)


def floors_along(floors: Floors, ends: Iterable[Endpoint], distances: np.ndarray) -> np.ndarray:
    """The Earth's and the Moon's floor (km) at each point of a leg, or of many.

    The points are its start, its burns and its end in turn, at these `distances` (km) from the two
    bodies. A floor gives way from an end that is under it, up to the first point that is not.
    """
    firm = np.array([floors.earth, floors.moon])
    under = distances - [RADIUS[body] for body in BODIES] < firm + ROOM
    lowered = under_ends(floors, ends) if under.any() else floors
    lowest = np.array([lowered.earth, lowered.moon])
    from_start = np.logical_and.accumulate(under, -2)
    from_end = np.flip(np.logical_and.accumulate(np.flip(under, -2), -2), -2)
    return np.where(from_start | from_end, lowest, firm)


def ground_floor(end: Endpoint) -> float:
    """km over the Moon's sphere, for the burn that lands at a site or lifts off from it."""
    return end.radius - MOON_RADIUS - _UNDER_A_SITE
