"""Every kind of place that a file may hold, and how any place is written and read."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta

from ftjax.core.inputs import as_choice
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.places.catalogue import STATIONS
from ftjax.places.craft import CoastingCraft
from ftjax.places.entry import Entry
from ftjax.places.escape import Escape
from ftjax.places.given import AnyPlace, described, endpoint_of, name_of, place_of
from ftjax.places.launch import Launch
from ftjax.places.offset import Offset
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.orbits.slot import GeoSlot
from ftjax.places.periodic.station import PeriodicStation
from ftjax.places.place import Place
from ftjax.places.site import Site
from ftjax.places.tracks.track import Track
from ftjax.runtime.devices import on_host

# The first whose key is in a document reads it. A track may stand beside any other, so it is last.
KINDS: list[type[Place]] = [
    PeriodicStation,
    Offset,
    Orbit,
    CoastingCraft,
    Entry,
    Escape,
    Launch,
    Site,
    GeoSlot,
    Track,
]

_WANTED = 'a station\'s id, or an object with an "orbit", a "state", a "track" or an "entry"'
_KNOWN_TO_ANY_READER = {"orbit", "state", "track", "entry", "escape", "site"}
_SAMPLES = 65

PlaceDocument: TypeAlias = Annotated[str | dict[str, Any], Meta(description=_WANTED)]


def place_document(given: AnyPlace, model: Model, times: np.ndarray) -> Any:
    """A station's id, or an object. One that keeps to no orbit is listed over these `times`."""
    if not times.size:
        return described(given, times)
    document = described(place_of(given).for_file(model, times), times)
    if isinstance(document, str) or _KNOWN_TO_ANY_READER & document.keys():
        return document
    t = np.union1d(times, np.linspace(times[0], times[-1], _SAMPLES))
    with on_host():
        r, v = endpoint_of(given, model, World.of(model), t[0]).exact_states(t)
    kept = np.isfinite(r).all(axis=1)
    rows = {"t": t[kept].tolist(), "r": r[kept].tolist(), "v": v[kept].tolist()}
    return {"track": {"name": name_of(given), **rows}} | document


def read_place(key: str, document: PlaceDocument) -> AnyPlace:
    """The place at that `key` of a file."""
    if isinstance(document, str):
        return as_choice(key, document, STATIONS)
    for kind in KINDS:
        if document.get(kind.file_key or "") is not None:
            return kind.from_file(key, document, read_place)
    raise ValueError(f"{key} is no place, and must be {_WANTED}. Correct it.")
