"""Routes from a launch pad.

To a far target, the parking orbit's node is first left free. Each route found is then turned about
the line to its far point, into a plane that the pad passes through. To a near target, the lift-offs
whose planes are closest to its own are searched one by one.
"""

from typing import Any

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.table import least_of_each
from ftjax.core.vectors import NORTH, angle_about, cross, dot, norm, rotate, unit
from ftjax.frames.axes import Turning, map_axes_along
from ftjax.frames.theories import SIDEREAL_DAY
from ftjax.places.endpoint import Endpoint
from ftjax.planning.ground.pivot import Pivots
from ftjax.planning.guesses.family import ellipse_body
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

_AZIMUTHS = 7  # that are tried
_STEP = 30.0  # seconds between the lift-offs that are compared with a plane
_MOST_LIFT_OFFS = 4
_STRETCH = 0.06 / DAY**2  # km/s for the square of the seconds by which a transfer is stretched


def parked(request: Request) -> list[Request]:
    """Requests from parking orbits that stand for the launch."""
    pad: Any = request.origin
    earliest, latest, _, arrive_by = request.limits
    ascent = float(pad.place.ascent)

    def leaving(origin: Endpoint, first: float, last: float) -> Request:
        last = min(last + ascent + pad.longest_coast, arrive_by)
        return request.replace(origin=origin).within(
            earliest=min(first + ascent, last), latest=last
        )

    free = leaving(pad.stand_in(request.floors), earliest, latest)
    far = not (ellipse_body(free) or request.target.enters)
    # In less than a day, the pad may pass through no plane that holds the target.
    lift_offs = (
        [] if far and latest - earliest > DAY and not request.thorough else _lift_offs(request, far)
    )
    fixed = [
        leaving(pad.chosen(np.array([t, 0.0, azimuth])), t, t).replace(slot=np.inf)
        for t, azimuth in lift_offs
    ]
    return [free] * far + fixed


def _lift_offs(request: Request, far: bool) -> list[tuple[float, float]]:
    """The times and the azimuths whose planes are nearest to the target's, or to holding it."""
    launch, target = request.origin.place, request.target
    earliest, latest = request.limits.earliest, request.limits.latest
    t = np.linspace(earliest, latest, 2 + int(min((latest - earliest) / _STEP, 50_000)))
    azimuths = launch.azimuths(9 * _AZIMUTHS)
    pole = launch.normals(azimuths)
    axes = map_axes_along("earth", t + 1e-3 * np.linspace(0, 1, t.size))
    if far or target.enters:
        ahead = t + min(request.limits.max_flight, 4 * DAY)
        line = target.place.excess_velocity if target.escapes else target.states(ahead)[0]
        tilts = (
            np.abs(np.nan_to_num(dot(axes, unit(line)[..., None, :]) @ pole.T)) - 1e-3 * pole[:, 2]
        )
    else:
        own = dot(axes, unit(cross(*target.states(t + launch.ascent)))[:, None])
        tilts = np.abs(own[:, 2:] - pole[:, 2]) if target.free_plane else 1 - own @ pole.T
    # Of planes that are as good, the earliest is the best.
    least = np.nan_to_num(tilts.min(axis=1), nan=np.inf).round(6) + 1e-6 * (t - earliest) / HOUR
    padded = np.pad(least, 1, constant_values=np.inf)
    dips = np.flatnonzero((least < padded[:-2]) & (least <= padded[2:]))
    if np.isfinite(request.slot):
        dips = np.union1d(dips, least_of_each((t - earliest) // request.slot, least))
    else:
        dips = dips[np.argsort(least[dips])[: 2 if far else _MOST_LIFT_OFFS]]
    return list(zip(t[dips], azimuths[tilts[dips].argmin(axis=1)], strict=True))


def from_the_pad(request: Request, orbital: Request, routes: Routes) -> Routes:
    """For `routes` from a free node: like ones from the lift-offs before and after each."""
    launch = request.origin.place
    ways = [
        _lifting_off(request, orbital, routes, azimuth) for azimuth in launch.azimuths(_AZIMUTHS)
    ]
    found = Routes.concatenate(ways)
    # Of the azimuths, each route keeps the best for each of its four lift-offs.
    found = found[
        least_of_each(
            np.arange(len(found)) % (4 * len(routes)), np.nan_to_num(found.cost, nan=np.inf)
        )
    ]
    return found[np.isfinite(found.cost)]


def _lifting_off(request: Request, orbital: Request, routes: Routes, azimuth: float) -> Routes:
    pad: Any = request.origin
    launch, limits = pad.place, request.limits
    count = len(routes)
    branch, before = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], count, axis=1)
    routes = routes[np.tile(np.arange(count), 4)]
    rows, first = np.arange(4 * count), routes.t[:, 0]
    normal = Turning.near(first.mean(), launch.normals(np.float64(azimuth)))
    up = normal._replace(fixed=unit(launch.site.position))
    coast = np.full(rows.size, 0.5 * min(pad.longest_coast, 3 * pad.period))
    lift_off = first - coast - launch.ascent
    moved = routes
    for turn in range(3):
        pivots = Pivots.of(request, moved, 1)
        # The node regresses during the coast, which is as if the line had gone the other way.
        times, off = normal.passing(rotate(pivots.line, NORTH, -pad.path.node_rate * coast), 0.0)
        wait = (normal.t + times[branch, rows] - lift_off) % SIDEREAL_DAY
        lift_off += wait - SIDEREAL_DAY * (before if turn == 0 else wait > 0.5 * SIDEREAL_DAY)
        pole, start = (
            rotate(own.after(lift_off - normal.t), NORTH, pad.path.node_rate * coast)
            for own in (normal, up)
        )
        angle = angle_about(pivots.line, cross(moved.r[:, 0], moved.before[:, 0]), pole)
        there = rotate(moved.r[:, 0], pivots.line, angle)
        share = (angle_about(pole, start, there) - launch.downrange) / (2 * np.pi) % 1
        laps = np.rint((first - lift_off - launch.ascent) / pad.period - share)
        coast = pad.period * (share + laps.clip(0, np.floor(launch.revolutions - share)))
        delay = lift_off + launch.ascent + coast - first
        # A flight that is put off as a whole keeps its shape, but only some targets keep theirs.
        shift = delay * (orbital.target.body == "moon" or request.target.escapes)
        shift = np.minimum(shift, orbital.limits.arrive_by - routes.t[:, -1])
        shift = np.minimum(shift, np.maximum(delay + limits.max_flight - routes.flight, delay))
        moved = _put_off(request, orbital, routes, shift)
    found = Pivots.of(request, moved, 1).turned(request, moved, angle, 1)
    stretch = (delay - shift)[:, None]
    t = found.t + stretch * np.where(
        pivots.near,
        1 - (found.t - found.t[:, :1]) / found.flight[:, None] * (found.sizes == 0),
        0.0,
    )
    cost = found.cost + _STRETCH * stretch[:, 0] ** 2 + norm(found.after[:, 0]) * 10 * off**2
    in_time = np.abs(lift_off - lift_off.clip(limits.earliest, limits.latest)) < 0.1 * HOUR
    in_time &= (np.diff(t) >= 0).all(axis=1) & (share <= launch.revolutions + 0.05)
    return found.replace(t=t, cost=np.where(in_time, cost, np.inf))


def _put_off(request: Request, orbital: Request, routes: Routes, seconds: np.ndarray) -> Routes:
    """The `routes` so much later, turned as the Moon has turned by then if they go there."""
    t = routes.t + seconds[:, None]
    flyby = routes.flyby + np.outer(seconds, np.eye(7)[0])
    later = routes.replace(t=t, flyby=flyby, phase_offsets=routes.phase_offsets - seconds[:, None])
    if request.target.escapes:
        return later
    meets = routes.t[np.arange(len(routes)), Pivots.of(request, routes, 1).impulse]
    (r, v), (then, _) = (request.origin.moon(meets + own) for own in (0.0, seconds))
    pole = unit(cross(r, v))
    turns = ~routes.lunar | (orbital.target.free_plane & np.isnan(flyby[:, :1]))
    return later.turned(turns, pole, angle_about(pole, r, then))
