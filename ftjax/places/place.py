"""What a user may give as an origin, a stop or a target."""

import dataclasses
from typing import Any, TypeAlias

import equinox as eqx
import jax
import numpy as np

from ftjax.core.constants import MAX_WAIT, RADIUS
from ftjax.core.inputs import as_choice, as_number, is_traced
from ftjax.core.records import Ship, State
from ftjax.core.types import Scalar
from ftjax.places.catalogue import STATIONS
from ftjax.places.entry import Entry
from ftjax.places.offset import Offset
from ftjax.places.periodic.station import PeriodicStation
from ftjax.places.slot import GeoSlot
from ftjax.places.station import Orbit, Station
from ftjax.places.track import Track

Place: TypeAlias = str | Station | PeriodicStation | State | Track | Offset | Entry

PLACES = "a station's id, an Orbit, a slot, a State, a Track, an Offset or an Entry"


class Stop(eqx.Module):
    """A `place` in `via` at which to dock, and to `stay` for at least so many seconds."""

    place: Any
    stay: Scalar

    def __init__(self, place: Place, stay: Scalar = 0.0) -> None:
        if not isinstance(place, Place):
            raise ValueError(f"place is {place!r:.80}. Give {PLACES}.")
        self.place, self.stay = place, as_number("stay", stay, "s", least="zero")
        if not is_traced(self.stay) and (self.stay.ndim or self.stay > MAX_WAIT):
            raise ValueError(f"stay is {self.stay} s. Give one duration of at most 400 days.")


def as_place(name: str, place: Any) -> Place:
    """A station's id in its own spelling, or one concrete place of another kind."""
    if isinstance(place, str):
        return as_choice("station", place, STATIONS)
    require_one_place(name, place)
    if is_traced(place):
        raise ValueError(f"{name} is traced. Plan outside jit and grad, then use differentiable.")
    if isinstance(place, Offset):
        as_place(f"{name}.place", place.place)
    if isinstance(place, State):
        for field, unit in (("t", "s"), ("r", "km"), ("v", "km/s")):
            as_number(f"{name}.{field}", getattr(place, field), unit)
        if place.mass is not None:
            as_number(f"{name}.mass", place.mass, "kg", least="positive")
    return id_of(place)


def require_one_place(name: str, place: Any) -> None:
    """Refuse what is no place, or is many. Its numbers may be traced."""
    if not isinstance(place, Place):
        raise ValueError(f"{name} is {place!r:.80}. Give {PLACES}.")
    shapes = {np.shape(leaf) for leaf in jax.tree.leaves(place)} - {()}
    if isinstance(place, Offset):
        require_one_place(f"{name}.place", place.place)
        shapes = {place.rtn.shape}
    wanted = {(3,)} if isinstance(place, State | Offset) else set()
    if shapes != wanted and not isinstance(place, Track):
        raise ValueError(f"{name} holds many orbits or states. Give one, as in states[0].")


def id_of(place: Place) -> Place:
    """The id of a named station, and any other place as it is."""
    same = (id_ for id_, each in STATIONS.items() if type(each) is type(place) and each == place)
    return next(same, place)


def name_of(place: Place) -> str:
    """A place in a few words."""
    match place:
        case str():
            return place
        case PeriodicStation():
            return place.pattern.name
        case State():
            return "a coasting craft"
        case Track():
            return place.name or "a craft on its track"
        case Offset():
            return f"a point {np.linalg.norm(place.rtn):.4g} km from {name_of(id_of(place.place))}"
        case Entry():
            return f"entry at {place.altitude:g} km and {np.degrees(place.angle):.3g}°"
        case GeoSlot():
            east = np.degrees(np.angle(np.exp(1j * place.longitude)))
            return f"the slot at {abs(east):.4g}° {'W' if east < 0 else 'E'}"
        case Orbit():
            return _orbit_name(place)
    return f"the {type(place).__name__} station"


def _orbit_name(orbit: Orbit) -> str:
    low, high = (orbit.a * (1 + side * orbit.e) - RADIUS[orbit.body] for side in (-1, 1))
    size = f"{low:z.0f} km" if round(low) == round(high) else f"{low:z.0f} × {high:.0f} km"
    known = [size] * ("a" not in orbit.free and "e" not in orbit.free)
    known += [f"{np.degrees(orbit.i):.1f}°"] * ("i" not in orbit.free)
    kind = "lunar" if orbit.body == "moon" else "Earth"
    return " ".join(filter(None, ["any" if orbit.free else "the", ", ".join(known), kind, "orbit"]))


def ship_at(origin: Place, ship: Ship) -> Ship:
    """`ship`, holding the propellant that an origin `State` with a mass says is left."""
    if not isinstance(origin, State) or origin.mass is None:
        return ship
    left = float(origin.mass - ship.empty_mass)
    if left < -1e-6:
        raise ValueError(
            f"origin.mass is {float(origin.mass):g} kg, under the ship's {ship.empty_mass:g} kg "
            "with an empty tank. Give the ship that this state belongs to."
        )
    return dataclasses.replace(ship, propellant=max(left, 0.0))
