"""Conic legs between an end of the route near the Earth and a flyby of the Moon."""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.vectors import cross, norm, rotate, unit
from ftjax.places.free_orbit import FreeOrbitEndpoint
from ftjax.places.sites import Endpoint
from ftjax.planning.cislunar.halves import Half
from ftjax.planning.request import Request
from ftjax.planning.strategies.injection import has_phase_to_spare
from ftjax.planning.strategies.injection_arc import Ends, Setting, cost_injection
from ftjax.planning.strategies.strategy import floor_radius
from ftjax.planning.strategies.to_entry import parking_for
from ftjax.runtime.batching import map_rows
from ftjax.twobody.conics import time_to

STEP = 4 * HOUR  # between the dates of a flyby
SHORTEST = 2.2 * DAY  # of a leg

_LONGEST, _LENGTHS = 11 * DAY, 10


class EarthLegs(NamedTuple):
    """For each date `t` of a flyby, a row of `halves`, and their `excess` velocities there."""

    t: np.ndarray
    halves: Half
    excess: np.ndarray


def earth_legs(request: Request, t: np.ndarray, sense: int, longest: float) -> EarthLegs:
    """Those from the origin, or if the `sense` is −1 to the target, of at most so many seconds."""
    end, (earliest, latest, _, arrive_by) = earth_end(request, sense), request.limits
    shortest = min(SHORTEST, 0.7 * longest)
    lengths, tilts = np.geomspace(shortest, min(longest, _LONGEST), _LENGTHS), _tilts(end)
    wanted = t[:, None] - sense * lengths.repeat(tilts.size)
    times = wanted.clip(earliest, latest) if sense > 0 else wanted.clip(max=arrive_by)
    meets, tilt = np.broadcast_arrays(t[:, None], np.tile(tilts, lengths.size))
    flight = sense * (meets - times)
    # Of the legs that a limit has cut to one length, the first will do.
    repeats = np.pad(np.diff(times, axis=1) == 0, ((0, 0), (1, 0))) & (tilts.size == 1)
    cells = (flight > 0.1 * shortest) & ~repeats
    cells.flat[0] = True  # never none. One with no time to fly has no cost.

    times, meets, flight = times[cells], meets[cells], flight[cells]
    moon_r, moon_v = end.moon(meets)
    if isinstance(end, FreeOrbitEndpoint):
        r, v = end.facing(
            times, moon_r, rotate(unit(cross(moon_r, moon_v)), unit(moon_r), tilt[cells])
        )
    else:
        r, v = end.states(times)
    gm, free = end.gm("earth"), has_phase_to_spare(request, end, sense > 0)
    mid_course = request.max_impulses > 3
    setting = Setting(gm, end.gm("moon"), floor_radius(request, "earth"), free, 0, 0, mid_course)
    if enters := sense < 0 and request.target.passive:
        setting = setting._replace(floor=0.9 * end.radius)
    ends = Ends(flight, r, sense * v, moon_r, sense * moon_v, moon_r, sense * moon_v)
    found = map_rows(cost_injection, np.array(setting, float), ends)

    excess = found.before[:, -1] - found.after[:, -1]
    cost = found.cost - norm(excess)
    if enters:
        cost -= norm(found.after[:, 0] - found.before[:, 0])
    offset = time_to(gm, r, v, found.r[:, 0]) if free else np.full(times.size, np.nan)
    before, after = (sense * each[:, :2] for each in (found.before, found.after)[::sense])
    lunar = np.zeros((times.size, 2), bool)
    fields = times[:, None] + sense * found.t[:, :2], found.r[:, :2], before, after, lunar, offset

    def on_grid(field: np.ndarray) -> np.ndarray:
        grid = np.full((*cells.shape, *field.shape[1:]), np.nan).astype(field.dtype)
        grid[cells] = field
        return grid

    return EarthLegs(t, Half._make(map(on_grid, (*fields, cost))), on_grid(sense * excess))


def earth_end(request: Request, sense: int) -> Endpoint:
    """The origin, or for a `sense` of −1 the target. An entry's stand-in is an orbit."""
    if sense > 0:
        return request.origin
    return parking_for(request) if request.target.passive else request.target


def _tilts(end: Endpoint) -> np.ndarray:
    """Radians from the Moon's own plane, of the planes through the Moon that `end` should try."""
    free = end.place.free if isinstance(end, FreeOrbitEndpoint) else ()
    if "raan" not in free:
        return np.zeros(1)
    return np.arange(8) * np.pi / 4 if "i" in free else np.array([-0.5, 0.5]) * np.pi
