"""What a user may give as a place: a `Place`, a station's id, or the `State` of a craft."""

import dataclasses
from typing import Any, TypeAlias

import numpy as np

from ftjax.core.inputs import as_choice, is_traced
from ftjax.core.records import Ship, State
from ftjax.core.types import Scalar
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.places.catalogue import STATIONS, station
from ftjax.places.craft import CoastingCraft
from ftjax.places.endpoint import Endpoint
from ftjax.places.periodic.station import SavedStation
from ftjax.places.place import Place

AnyPlace: TypeAlias = str | State | Place

PLACES = "a station's id, a State, or a place such as an Orbit, a slot, a Track or a Site"


def place_of(given: AnyPlace) -> Place:
    """The `Place` that answers for what was given."""
    match given:
        case SavedStation():
            return given.place
        case str():
            return station(given)
        case State():
            return CoastingCraft(given)
    return given


def endpoint_of(given: AnyPlace, model: Model, world: World, near: float) -> Endpoint:
    """Its endpoint for use `near` a time, which keeps the place as it was given."""
    endpoint = place_of(given).locate(model, world, near)
    endpoint.place = given
    return endpoint


def one_place(name: str, given: Any) -> Place:
    """The place of the argument of this `name`, whose numbers may be traced."""
    if not isinstance(given, AnyPlace):
        raise ValueError(f"{name} is {given!r:.80}. Give {PLACES}.")
    place = place_of(given)
    place.require_one(name)
    return place


def as_place(name: str, given: Any) -> AnyPlace:
    """A station's id in its own spelling, or one concrete place of another kind."""
    if isinstance(given, str):
        return as_choice("station", given, STATIONS)
    place = one_place(name, given)
    if is_traced(place):
        raise ValueError(f"{name} is traced. Plan outside jit and grad, then use differentiable.")
    place.require_valid(name)
    return id_of(given)


def id_of(given: AnyPlace) -> AnyPlace:
    """The id of a named station, and any other place as it is."""
    same = (
        name for name, known in STATIONS.items() if type(known) is type(given) and known == given
    )
    return next(same, given)


def id_or(given: AnyPlace, default: str) -> str:
    """The id that a station was given by, or else the `default`."""
    return given if isinstance(given, str) else default


def name_of(given: AnyPlace) -> str:
    """A place in a few words."""
    return id_or(given, place_of(given).label)


def described(given: AnyPlace, times: np.ndarray) -> Any:
    """A station's id, or what a file needs to make the place again near the `times`, if any."""
    place = place_of(given)
    named = id_of(place)
    return named if isinstance(named, str) else place.to_file(times)


def mass_at(origin: AnyPlace) -> Scalar | None:
    """kg of the ship, if its `origin` is a state that says."""
    craft = place_of(origin).craft
    return None if craft is None else craft.mass


def ship_at(origin: AnyPlace, ship: Ship) -> Ship:
    """`ship`, holding the propellant that an origin `State` with a mass says is left."""
    if (mass := mass_at(origin)) is None:
        return ship
    left = mass - ship.empty_mass
    if not is_traced(left) and (left < -1e-6).any():
        raise ValueError(
            f"origin.mass is {float(mass):g} kg, under the ship's {ship.empty_mass.max():g} kg "
            "with an empty tank. Give the ship that this state belongs to."
        )
    return dataclasses.replace(ship, propellant=left if is_traced(left) else left.clip(min=0.0))
