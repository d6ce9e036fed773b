"""From a place to its site in a model."""

from functools import partial
from typing import cast

import numpy as np

from ftjax.core.constants import EARTH_SPHERE, RADIUS
from ftjax.core.records import State
from ftjax.core.vectors import norm
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.places.catalogue import STATIONS
from ftjax.places.entry import Entry, EntrySite
from ftjax.places.free_orbit import FreeOrbitEndpoint
from ftjax.places.offset import Offset, OffsetSite
from ftjax.places.periodic.endpoint import PeriodicEndpoint
from ftjax.places.periodic.station import PeriodicStation
from ftjax.places.place import Place
from ftjax.places.sites import CraftEndpoint, Endpoint, StationEndpoint
from ftjax.places.slot import GeoSlot, SlotSite
from ftjax.places.station import Orbit, Station, require_covered
from ftjax.places.track import Track, TrackEndpoint, rows_over
from ftjax.runtime.devices import to_host

_FASTEST, _FARTHEST = 100.0, 4 * EARTH_SPHERE  # km/s and km, past which a craft is in metres


def endpoint_of(place: Place, model: Model, world: World, near: float) -> Endpoint:
    """The site of a place from `as_place`, for use `near` a time."""
    if station := periodic_station(place):
        track = partial(track_of, place, model)
        return PeriodicEndpoint(place, model, world, track, station.pattern.period)
    match place:
        case str():
            return StationEndpoint(place, model, world, cast(Station, STATIONS[place]))
        case Offset():
            return OffsetSite(place, endpoint_of(place.place, model, world, near))
        case Entry():
            return EntrySite(place, model, world)
        case GeoSlot():
            return SlotSite(place, model, world, near)
        case Orbit() if place.free:
            return FreeOrbitEndpoint(place, model, world)
        case Track():
            require_in_space(place, model, world)
            if place.cycle and place.t[-1] > place.t[0] and not place.gaps.size:
                span = float(place.t[0]), float(place.t[-1])
                track = partial(rows_over, to_host(place))
                return PeriodicEndpoint(place, model, world, track, place.cycle, span)
            return TrackEndpoint(place, model, world, near)
        case State():
            require_in_space(place, model, world)
            return CraftEndpoint(place, model, world, place)
    return StationEndpoint(place, model, world, cast(Station, place))


def periodic_station(place: Place) -> PeriodicStation | None:
    """The station that a place is or names, if that follows a three-body orbit."""
    station = STATIONS[place] if isinstance(place, str) else place
    return station if isinstance(station, PeriodicStation) else None


def track_of(place: Place, model: Model, first: float, last: float) -> Track:
    """A periodic station's path over these times. One from a file keeps to what was saved."""
    station, saved = periodic_station(place), getattr(place, "saved", None)
    assert station is not None
    if saved is None:
        return station.track(first, last, model)
    if first < saved.t[0] or last > saved.t[-1]:
        saved = _overlaid(station.track(first, last, model), saved)
    return rows_over(saved, first, last)


def _overlaid(track: Track, saved: Track) -> Track:
    """`track`, but for the span of the `saved` one."""
    before, after = track.t < saved.t[0], track.t > saved.t[-1]
    fields = (track.t, saved.t), (track.r, saved.r), (track.v, saved.v)
    t, r, v = (np.concatenate([own[before], kept, own[after]]) for own, kept in fields)
    return Track(t, r, v, track.name, cycle=track.cycle)


def require_in_space(place: State | Track, model: Model, world: World) -> None:
    """Refuse a concrete craft that is in metres, inside a body or outside the ephemeris."""
    t, r = np.asarray(place.t), np.asarray(place.r)
    require_covered(world.moon, t)
    if (speed := norm(np.asarray(place.v)).max()) > _FASTEST or norm(r).max() > _FARTHEST:
        raise ValueError(
            f"The {type(place).__name__} is {norm(r).max():,.0f} km from the Earth, at "
            f"{speed:,.6g} km/s. Give km and km/s from the Earth, not metres."
        )
    for body in ("earth", "moon")[: 1 + model.moon]:
        distance = norm(r - (body == "moon") * world.moon.states(t)[0]).min()
        if distance < RADIUS[body]:
            raise ValueError(
                f"The {type(place).__name__}'s r is {distance:.0f} km from the centre, inside the "
                f"{body.title()} (radius {RADIUS[body]} km). Give an Earth-centred position in km."
            )
