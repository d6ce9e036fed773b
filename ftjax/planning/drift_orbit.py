"""A circular orbit to wait in while J2 turns its plane into the target's."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, EARTH_J2, EARTH_OBLATENESS, EARTH_RADIUS
from ftjax.core.records import State
from ftjax.core.types import Scalar
from ftjax.core.vectors import NORTH, angle_between, cross, dot, unit
from ftjax.flight.sampling import coast_through
from ftjax.places.free_orbit import has_free_plane
from ftjax.places.sites import Endpoint
from ftjax.planning.request import Request
from ftjax.planning.strategies.strategy import floor_radius, on_ellipses
from ftjax.twobody.brouwer import secular_rates
from ftjax.twobody.conics import half_period, time_to

TRANSFER = 0.5 * DAY  # for the way into a drift orbit, and twice that for the way out
DIRECT_REVOLUTIONS = 30  # of a coast, over which conics are still good guesses

_SHORTEST = 5 * TRANSFER
_WORTH_A_TRY = 0.9  # of the cost with no drift
_HEADROOM = 50.0  # km over the floor, for the swing that J2 gives the radius
_GRID, _ZOOMS, _CORRECTIONS = np.linspace(-1, 1, 41), 4, 4
_ROUND = np.linspace(-0.5, 0.5, 16, endpoint=False)  # of a revolution
_RTOL = 1e-11


class Drift(NamedTuple):
    """A mean radius `a` and inclination `i`, from `start` to `end`; and about the leg's `dv`."""

    a: float
    i: float
    start: float
    end: float
    dv: float


class _Mean(NamedTuple):
    """An orbit's size, shape and plane, averaged over a revolution."""

    a: Scalar
    e: Scalar
    i: Scalar
    node: Scalar


def cheapest_drift(request: Request) -> Drift | None:
    """The best, by the secular rates. None unless J2 is on, and has the time to save something."""
    earliest, latest, max_flight, arrive_by = request.limits
    allowed = request.origin.model.j2 and request.max_burns >= 4 and on_ellipses(request, "earth")
    plane_is_free = has_free_plane(request.origin) or has_free_plane(request.target)
    allowed &= not (plane_is_free or request.goal.constraints)
    if not allowed or min(max_flight, arrive_by - earliest) < _SHORTEST:
        return None
    last = max(min(latest - TRANSFER, arrive_by - max_flight), earliest)
    options = [_best_from(request, start) for start in {earliest, last}]
    ends = (_mean_at(end, earliest) for end in (request.origin, request.target))
    direct = _transfer(request.origin.gm("earth"), *ends)
    best = min(options, key=lambda each: each.dv)
    return best if best.dv < _WORTH_A_TRY * direct else None


def without_drifting(request: Request) -> Request:
    """`request`, for the routes that a drift is compared with. Long coasts are slow to solve."""
    return dataclasses.replace(request, max_revolutions=DIRECT_REVOLUTIONS)


def craft_in(request: Request, drift: Drift) -> State | None:
    """A craft that the origin can join at a node, and that truly coasts to the target's plane.

    The secular rates miss J2's second order and every other force, so Newton's method corrects
    them on real flights. It also brings the craft to the target's phase.
    """
    gm, (t, line) = request.origin.gm("earth"), _entry(request.origin, drift)
    times = drift.end + request.target.period * _ROUND
    wanted, aim = _mean_at(request.target, drift.end), request.target.states(times)
    a, i = drift.a, drift.i
    weights = np.array([np.sin(i), 0.01])  # about what a radian of each costs, in orbital speeds
    jacobian = weights[:, None] * _rate_derivatives(gm, a, i) * (drift.end - t)
    inverse = np.linalg.solve(jacobian.T @ jacobian + 0.01 * np.eye(2), jacobian.T)
    for _ in range(_CORRECTIONS):
        ahead = np.cos(i) * cross(NORTH, line) + np.sin(i) * NORTH
        craft = State(t, a * line, np.sqrt(gm / a * (1 + _bulge(a, i))) * ahead)
        flown = coast_through(request.world, (t, craft.r, craft.v, request.mass), times, _RTOL)
        if np.isnan(flown[0]).any():
            return None
        node = _plane(*flown)[1] - wanted.node
        phase = np.angle(np.exp(1j * (_from_node(*flown) - _from_node(*aim))).sum())
        errors = weights * [np.angle(np.exp(1j * node)), phase]
        a, i = np.array([a, i]) - [a, 1] * (inverse @ errors)
    return craft


def _entry(origin: Endpoint, drift: Drift) -> tuple[float, np.ndarray]:
    """When a Hohmann transfer from the descending node reaches the other, and that direction."""

    def ascending(r: np.ndarray, v: np.ndarray) -> np.ndarray:
        return unit(cross(NORTH, cross(r, v)) + 1e-9 * r)

    gm, about = origin.gm("earth"), drift.start + 0.75 * origin.period
    state = origin.state(about)
    leaves = about + time_to(gm, *state, -ascending(*state))
    t = float(leaves + half_period(gm, origin.radius, drift.a))
    return t, ascending(*origin.state(t))


def _rate_derivatives(gm: float, a: float, i: float) -> np.ndarray:
    """Of the rates of the node and of the angle from it, in log a and in i."""
    a_near, i_near = a * np.array([1, 1 + 1e-6, 1]), i + np.array([0, 0, 1e-6])
    mean, node, apsis = _circular_rates(gm, a_near, i_near)
    rates = np.array([node, mean + apsis])
    return 1e6 * (rates[:, 1:] - rates[:, :1])


def _circular_rates(gm: float, a: np.ndarray, i: np.ndarray) -> tuple[Scalar, Scalar, Scalar]:
    return secular_rates(EARTH_OBLATENESS, np.sqrt(gm / a**3), a, 0.0, np.cos(i))


def _best_from(request: Request, start: float) -> Drift:
    """The best drift from that time, on ever finer grids."""
    gm, (_, _, max_flight, arrive_by) = request.origin.gm("earth"), request.limits
    end = min(start + max_flight, arrive_by) - TRANSFER
    first, last = _mean_at(request.origin, start), _mean_at(request.target, end)
    lowest = floor_radius(request, "earth") + _HEADROOM
    centre = np.array([np.log(first.a * last.a), first.i + last.i]) / 2
    span = np.array([0.6, 0.4])
    for _ in range(_ZOOMS):
        size, i = (each.ravel() for each in np.meshgrid(*(centre[:, None] + span[:, None] * _GRID)))
        a, i = np.maximum(np.exp(size), lowest), np.clip(i, 0.0, np.pi)
        turn = _circular_rates(gm, a, i)[1] * (end - start)
        entered, left = (_Mean(a, 0 * a, i, node) for node in (first.node, first.node + turn))
        dv = _transfer(gm, first, entered) + _transfer(gm, left, last)
        best = dv.argmin()
        centre, span = np.array([size[best], i[best]]), span / 4
    return Drift(a[best], i[best], start, end, dv[best])


def _transfer(gm: float, one: _Mean, other: _Mean) -> np.ndarray:
    """About the km/s between two nearly round orbits, with the turn shared between two burns."""
    speeds = np.sqrt(gm / one.a), np.sqrt(gm / other.a)
    cos = np.cos(one.i) * np.cos(other.i)
    cos = cos + np.sin(one.i) * np.sin(other.i) * np.cos(one.node - other.node)
    in_plane = np.maximum(np.abs(speeds[0] - speeds[1]), 0.5 * speeds[0] * np.abs(one.e - other.e))
    return np.sqrt(in_plane**2 + 2 * speeds[0] * speeds[1] * np.maximum(1 - cos, 0.0))


def _mean_at(site: Endpoint, t: float) -> _Mean:
    states = site.states(t + site.period * _ROUND)
    return _Mean(site.radius, site.eccentricity, *_plane(*states))


def _plane(r: np.ndarray, v: np.ndarray) -> tuple[Scalar, Scalar]:
    """The mean inclination and node of states round a revolution."""
    pole = cross(r, v).mean(axis=0)
    return angle_between(pole, NORTH), np.arctan2(pole[0], -pole[1])


def _from_node(r: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The argument of latitude."""
    pole = unit(cross(r, v))
    line = cross(NORTH, pole) + 1e-12
    return np.arctan2(dot(cross(line, r), pole), dot(line, r))


def _bulge(a: float, i: float) -> float:
    """The share by which v² at a node exceeds a circular orbit's, on the roundest path under J2."""
    return 1.5 * EARTH_J2 * (EARTH_RADIUS / a) ** 2 * (1 - np.sin(i) ** 2 / 3)
