"""Impulsive costs between conics whose phase is free.

Each pair is reduced to angles from its line of nodes, and the rest is plain floats.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ftjax.core.vectors import cross, dot, norm, unit

_GOLDEN = (math.sqrt(5) - 1) / 2
_LINES = 16  # tried round the plane of an eccentric orbit
_COPLANAR = 1e-9  # radians
_ROUND = 1e-6  # an eccentricity


class Conic(NamedTuple):
    """A path about `gm`, with its semi-latus rectum `p` (km), eccentricity `e` and unit vectors.

    `speed` (km/s) is the transverse speed at radius `p`: √(gm/p), unless the place is held there.
    """

    gm: float
    p: float
    e: float
    periapsis: np.ndarray
    normal: np.ndarray
    speed: float

    @classmethod
    def through(cls, gm: float, r: np.ndarray, v: np.ndarray) -> "Conic":
        """The conic of a craft that coasts. On a circle, its periapsis is where the craft is."""
        momentum, outward = cross(r, v), unit(r)
        eccentricity = cross(v, momentum) / gm - outward
        h = float(norm(momentum))
        e = float(norm(eccentricity))
        periapsis = eccentricity / e if e > 1e-12 else outward
        return cls(gm, h * h / gm, e, periapsis, momentum / h, gm / h)

    def at(self, anomaly: float) -> tuple[float, float, float]:
        """The radius, and the radial and transverse speeds, at a true `anomaly`."""
        closeness = 1 + self.e * math.cos(anomaly)
        return self.p / closeness, self.speed * self.e * math.sin(anomaly), self.speed * closeness

    def anomaly_of(self, line: np.ndarray) -> float:
        """The true anomaly of a direction in its plane."""
        if self.e < _ROUND:
            return 0.0
        return math.atan2(dot(cross(self.periapsis, line), self.normal), dot(self.periapsis, line))


def transfer_cost(first: Conic, second: Conic) -> float:
    """km/s between two ellipses about one body, by half a revolution of a third.

    That half starts on the line of nodes and shares the plane change between its burns, or it
    starts anywhere, and the plane change is a burn of its own.
    """
    node, tilt = _node(first, second)
    one = first.anomaly_of(node)
    other = second.anomaly_of(node)

    def cost(from_node: float, turn: float) -> float:
        ends = first.at(one + from_node), second.at(other + from_node + math.pi)
        return _half_turn(first.gm, *ends, turn)

    if max(first.e, second.e) < _ROUND:
        return cost(0.0, tilt)
    at_nodes = [(first, one), (second, other)]
    slowest = min(conic.at(at + side)[2] for conic, at in at_nodes for side in (0.0, math.pi))
    lines = [-other, math.pi - other, *(math.tau * k / _LINES - one for k in range(_LINES))]
    apart = min(cost(line, 0.0) for line in lines) + 2 * slowest * math.sin(tilt / 2)
    return min(cost(0.0, tilt), cost(math.pi, tilt), apart)


def crossing_cost(earth: Conic, moon: Conic, lunar: Conic) -> float:
    """km/s between an Earth orbit and a `lunar` one, either way.

    The `moon` is met at a node, or opposite the perigee after a plane change on the way.
    """
    node, tilt = _node(earth, moon)
    anomaly = earth.anomaly_of(node)
    onward = cross(earth.normal, node)
    moon_onward = cross(moon.normal, node)

    def cost(from_node: float, across: np.ndarray) -> float:
        """`across` is a quarter turn past the node, in the plane that the ship flies in."""
        cos, sin = math.cos(from_node), math.sin(from_node)
        line, ahead = cos * node + sin * across, cos * across - sin * node
        moon_velocity = moon.speed * (cos * moon_onward - sin * node)
        return min(
            injection + _capture(lunar, climb * line + sweep * ahead - moon_velocity)
            for injection, climb, sweep in _injections(earth, anomaly + from_node, moon.p)
        )

    if earth.e < _ROUND:  # the two nodes are alike
        return cost(0.0, onward)
    low = earth.p / (1 + earth.e)
    p = 2 * low * moon.p / (low + moon.p)
    slowest = math.sqrt(earth.gm / p) * (1 - abs((p / low - 1) * math.cos(anomaly)))
    hinged = cost(math.pi - anomaly, moon_onward) + 2 * slowest * math.sin(tilt / 2)
    return min(cost(0.0, onward), cost(math.pi, onward), hinged)


def _node(first: Conic, second: Conic) -> tuple[np.ndarray, float]:
    """The line that two planes share, and the angle between them."""
    line = cross(first.normal, second.normal)
    sine = norm(line)
    tilt = math.atan2(sine, dot(first.normal, second.normal))
    return (line / sine if sine > _COPLANAR else first.periapsis), tilt


def _half_turn(
    gm: float, first: tuple[float, ...], second: tuple[float, ...], tilt: float
) -> float:
    """km/s between two opposite points of two conics, each as `Conic.at` gives it."""
    (r1, climb1, sweep1), (r2, climb2, sweep2) = first, second
    h = math.sqrt(2 * gm * r1 * r2 / (r1 + r2))

    def transverse(turn: float) -> float:
        return _impulse(sweep1, h / r1, turn) + _impulse(h / r2, sweep2, tilt - turn)

    # The arc's radial speed is free, and the best choice adds the leftover in quadrature.
    return math.hypot(climb1 + climb2, _least(transverse, tilt) if tilt else transverse(0.0))


def _injections(orbit: Conic, anomaly: float, distance: float) -> Iterator[tuple[float, ...]]:
    """Burns that reach `distance` toward an `anomaly`: km/s, then radial and transverse speeds."""
    radius, climb, sweep = orbit.at(anomaly + math.pi)
    h = math.sqrt(2 * orbit.gm * radius * distance / (radius + distance))
    for kept in {0.0, climb}:
        yield math.hypot(climb - kept, h / radius - sweep), -kept, h / distance
    # An eccentric orbit is cheapest to leave at its periapsis, wherever that points.
    radius, _, sweep = orbit.at(0.0)
    cos, sin = math.cos(anomaly), math.sin(anomaly)
    if orbit.e > _ROUND and distance > radius > distance * cos:
        e = (distance - radius) / (radius - distance * cos)
        h = math.sqrt(orbit.gm * radius * (1 + e))
        if e < 1 or sin > 0:
            yield abs(h / radius - sweep), orbit.gm / h * e * sin, h / distance


def _capture(orbit: Conic, excess: np.ndarray) -> float:
    """km/s from the hyperbolic `excess` velocity into `orbit`, at its periapsis.

    What of `excess` is out of the plane is taken off far away, or turned at the capture.
    """
    radius, _, speed = orbit.at(0.0)
    across = abs(float(dot(excess, orbit.normal)))
    within = max(float(dot(excess, excess)) - across**2, 0.0)

    def cost(kept: float) -> float:
        square = within + kept**2
        e = 1 + radius * square / orbit.gm
        # The sine of the wedge between the planes, if the periapsis is to lie in both.
        wedge = kept * e / math.sqrt(square * (e * e - 1) + 1e-300)
        if wedge > 1:
            return math.inf
        arrival = math.sqrt(square + 2 * orbit.gm / radius)
        return across - kept + _impulse(arrival, speed, math.asin(wedge))

    return _least(cost, across, steps=8)


def _impulse(before: float, after: float, turn: float) -> float:
    return math.sqrt((after - before) ** 2 + 4 * before * after * math.sin(turn / 2) ** 2)


def _least(cost: Callable[[float], float], high: float, steps: int = 18) -> float:
    """The least `cost` from 0 to `high`, by golden section."""
    ends = min(cost(0.0), cost(high))
    low, inner = 0.0, _GOLDEN * high
    best = cost(inner)
    for _ in range(steps):
        trial = low + high - inner
        (left, at_left), (right, at_right) = sorted([(inner, best), (trial, cost(trial))])
        if at_left <= at_right:
            high, inner, best = right, left, at_left
        else:
            low, inner, best = left, right, at_right
    return min(best, ends)
