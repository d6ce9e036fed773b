"""A place in a plan file. Any reader finds an orbit in J2000, a state, a track or an entry."""

from typing import Any

import equinox as eqx
import numpy as np
from msgspec.structs import asdict

from ftjax.core.constants import DAY, EARTH_SPHERE
from ftjax.core.inputs import as_choice
from ftjax.core.records import State
from ftjax.core.schema import within
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.places.catalogue import STATIONS
from ftjax.places.entry import Entry
from ftjax.places.locate import endpoint_of, periodic_station, track_of
from ftjax.places.offset import Offset
from ftjax.places.periodic.station import SavedStation
from ftjax.places.place import Place, id_of, name_of
from ftjax.places.slot import GeoSlot
from ftjax.places.station import ELEMENTS, Orbit
from ftjax.places.track import Track, rows_over
from ftjax.plans.schema import PLACES, OrbitEntry, PlaceEntry
from ftjax.runtime.devices import on_host

_SAMPLES = 65
_TRACK_MARGIN = 30 * DAY  # of a track that is kept round a plan's own times, to plan again


def place_document(place: Place, model: Model, times: np.ndarray) -> Any:
    """A station's id, or an object. One that keeps to no orbit is listed over these `times`."""
    document = described(_with_its_track(place, model, times) if times.size else place, times)
    listed = isinstance(document, str) or {"orbit", "state", "track", "entry"} & document.keys()
    if listed or not times.size:
        return document
    t = np.union1d(times, np.linspace(times[0], times[-1], _SAMPLES))
    with on_host():
        r, v = endpoint_of(place, model, World.of(model), t[0]).exact_states(t)
    kept = np.isfinite(r).all(axis=1)
    return {"track": _rows(name_of(place), t[kept], r[kept], v[kept])} | document


def described(place: Place, times: np.ndarray) -> Any:
    """What `read_place` needs to make it again. A track is kept only near the `times`, if any."""
    match id_of(place):
        case SavedStation() as id_:
            return {"track": _near(id_.saved, times), "station": str(id_)}
        case str() as id_:
            return id_
        case State() as state:
            return {"state": state_document(state)}
        case Entry() as entry:
            return {"entry": fields_of(entry, "altitude", "angle")}
        case GeoSlot() as slot:
            return {"geo_slot": fields_of(slot, "longitude")}
        case Offset() as offset:
            return {"offset": {"place": described(offset.place, times), **fields_of(offset, "rtn")}}
        case Track() as track:
            return {"track": _near(track, times)}
        case Orbit() as orbit:
            return _orbit(orbit)
    return {}


def read_place(key: str, entry: str | PlaceEntry) -> Place:
    """The place at that `key` of a file."""
    if isinstance(entry, str):
        return as_choice(key, entry, STATIONS)
    if entry.station is not None and entry.track is not None:
        solved = [name for name in STATIONS if periodic_station(name)]
        name = as_choice(f"{key}.station", entry.station, solved)
        with within(f"{key}.track"):
            return SavedStation(name, Track(**asdict(entry.track)))
    if entry.offset:
        base = read_place(f"{key}.offset.place", entry.offset.place)
        with within(f"{key}.offset"):
            return Offset(base, entry.offset.rtn)
    for name, axes in (("on_equator", "equator"), ("orbit", "j2000")):
        if (given := getattr(entry, name)) is not None:
            with within(f"{key}.{name}"):
                return _read_orbit(given, axes)
    kinds: dict[str, Any] = {"state": State, "entry": Entry, "geo_slot": GeoSlot, "track": Track}
    for name, kind in kinds.items():
        if (given := getattr(entry, name)) is not None:
            with within(f"{key}.{name}"):
                return kind(**asdict(given))
    raise ValueError(f"{key} is no place, and must be {PLACES}. Correct it.")


def _read_orbit(entry: OrbitEntry, axes: str) -> Orbit:
    """As it was saved, even if `Orbit` would take its size for metres or an angle for degrees."""
    saved = np.array([entry.a, entry.raan, entry.argp, entry.nu])
    plausible = {"a": min(entry.a, EARTH_SPHERE), "raan": 0.0, "argp": 0.0, "nu": 0.0}
    fields: dict[str, Any] = asdict(entry) | plausible
    orbit = Orbit(**fields, axes=axes)
    return eqx.tree_at(lambda at: (at.a, at.raan, at.argp, at.nu), orbit, tuple(saved))


def state_document(state: State) -> dict[str, Any]:
    """Its fields, less a mass of None."""
    return fields_of(state, "t", "r", "v", *["mass"] * (state.mass is not None))


def fields_of(record: Any, *names: str) -> dict[str, Any]:
    """Every number as a float, so that 0 and 0.0 are the same bytes, and NaN as null."""

    def plain(value: Any) -> Any:
        if isinstance(value, str | bool):
            return value
        numbers = np.asarray(value, float)
        return None if np.isnan(numbers).any() else numbers.tolist()

    return {name: plain(getattr(record, name)) for name in names}


def _orbit(orbit: Orbit) -> dict[str, Any]:
    own = fields_of(orbit, "body", *ELEMENTS, "epoch")
    own |= {"drifts": False} if orbit.held else {}
    own |= {"free": list(orbit.free)} if orbit.free else {}
    if orbit.axes == "j2000":
        return {"orbit": own}
    in_j2000 = fields_of(orbit.path(DEFAULT_MODEL), "i", "raan", "argp")
    return {"orbit": own | in_j2000, "on_equator": own}


def _with_its_track(place: Place, model: Model, times: np.ndarray) -> Place:
    """A periodic station is solved for and has no formula, so its path is saved with it."""
    if isinstance(place, Offset) and periodic_station(place.place):
        return Offset(_with_its_track(place.place, model, times), place.rtn)
    if station := periodic_station(place):
        return SavedStation(station.pattern.name, track_of(place, model, *_margins(times)))
    return place


def _margins(times: np.ndarray) -> tuple[float, float]:
    return times[0] - _TRACK_MARGIN, times[-1] + _TRACK_MARGIN


def _near(track: Track, times: np.ndarray) -> dict[str, Any]:
    kept = rows_over(track, *_margins(times)) if times.size else track
    more = fields_of(track, *["gaps"] * bool(track.gaps.size), *["cycle"] * bool(track.cycle))
    return _rows(track.name, kept.t, kept.r, kept.v) | more


def _rows(name: str, t: np.ndarray, r: np.ndarray, v: np.ndarray) -> dict[str, Any]:
    return {"name": name, "t": t.tolist(), "r": r.tolist(), "v": v.tolist()}
