"""`estimate`: the cost of a route by patched conics, with no date and nothing to compile."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import (
    CENTURY,
    EARTH_OBLATENESS,
    GM_EARTH,
    GM_MOON,
    MOON_DISTANCE,
    MOON_SPHERE,
    OBLIQUITY,
    RADIUS,
)
from ftjax.core.inputs import one_record
from ftjax.core.records import DEFAULT_SHIP, Ship, State
from ftjax.ephemeris.sources import load_table
from ftjax.forces.model import DEFAULT_MODEL
from ftjax.places.catalogue import STATIONS
from ftjax.places.entry import Entry
from ftjax.places.offset import Offset
from ftjax.places.path import Path, ellipse_path, without_short_period
from ftjax.places.periodic.station import PeriodicStation
from ftjax.places.place import Place, as_place, ship_at
from ftjax.places.station import EPOCH, Orbit, Station, j2_terms, own_axes
from ftjax.places.track import Track
from ftjax.planning.conics import (
    Conic,
    Triple,
    combine,
    cross,
    crossing_cost,
    dot,
    perpendicular,
    scale,
    transfer_cost,
    unit,
)
from ftjax.planning.elements import cheapest_elements

_GM = {"earth": GM_EARTH, "moon": GM_MOON}
# Worked out once, since that takes as long as all the rest of an estimate.
_PATHS = {
    name: station.path(DEFAULT_MODEL)
    for name, station in STATIONS.items()
    if isinstance(station, Station)
}
# No conic describes a three-body orbit. These stand in, by their apsides about the Moon and their
# tilt to the ecliptic: the NRHO is polar with its perilune in the north, and the DRO is retrograde.
_PATHS |= {
    name: Orbit(a, e, i, 0.0, math.pi / 2, epoch=EPOCH, body="moon").path(DEFAULT_MODEL)
    for name, (a, e, i) in {
        "nrho": (37_250.0, 0.91, OBLIQUITY + math.pi / 2),
        "dro": (80_000.0, 0.0, OBLIQUITY - math.pi),
    }.items()
}
_WIDEST = {"earth": 0.75 * MOON_DISTANCE, "moon": 0.5 * MOON_SPHERE}  # km, of a free orbit
_OVERFLOWS = 700.0  # an exponent
_MOON_SPEED = math.sqrt((GM_EARTH + GM_MOON) / MOON_DISTANCE)

# The Moon's mean plane on the ecliptic: its tilt, its node at J2000, and the node's turn a century.
_MOON_TILT, _MOON_NODE, _MOON_NODE_RATE = map(math.radians, (5.145, 125.045, -1935.533))


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A route's `dv` (km/s) and `propellant` (kg), and whether the tank holds `enough`.

    If it does not, `propellant` is that of the same ship loaded with what it needs.
    """

    dv: float
    propellant: float
    enough: bool


class _Coaster(NamedTuple):
    """A coasting craft's km and km/s from one body."""

    r: Triple
    v: Triple


def estimate(origin: Place, target: Place, *, ship: Ship = DEFAULT_SHIP) -> Estimate:
    """The impulsive patched-conic cost from `origin` to `target`, if time is no object.

    Each is a place, as for `plan`, and free elements are chosen. Phases are taken to fit, so two
    places in one orbit cost nothing. Planes are those of the default model at the later end's
    epoch. A plan also pays for its burns' length, and may save by a third burn.
    """
    origin, target = as_place("origin", origin), as_place("target", target)
    ship = ship_at(origin, one_record("ship", ship, Ship))
    if isinstance(origin, Entry):
        raise ValueError("origin is an Entry, which no ship leaves. Give it as the target.")
    ends = [_as_path(place) for place in (origin, target) if not isinstance(place, Entry)]
    t = max(_epoch(end) for end in ends)
    moon = _moon_orbit(t)
    free = {k: x for k, x in enumerate((origin, target)) if isinstance(x, Orbit) and x.free}
    axes = {k: own_axes(orbit) for k, orbit in free.items()}

    def cost(choices: list[np.ndarray]) -> float:
        for (k, orbit), choice in zip(free.items(), choices, strict=True):
            setting = orbit.epoch, axes[k], j2_terms(orbit, DEFAULT_MODEL), orbit.body == "moon"
            ends[k] = ellipse_path(np, _GM[orbit.body], choice, *setting)
        first = _views("origin", ends[0], t, moon)
        if isinstance(target, Entry):
            return _to_entry(first, target, moon)
        return _cost(first, _views("target", ends[1], t, moon), moon)

    radii = [(RADIUS[orbit.body], _WIDEST[orbit.body]) for orbit in free.values()]
    dv = cost(cheapest_elements(list(free.values()), radii, cost) if free else [])

    spent = dv / float(ship.exhaust_speed)
    loaded = float(ship.empty_mass) * math.expm1(spent) if spent < _OVERFLOWS else math.inf
    propellant = max(-float(ship.full_mass) * math.expm1(-spent), loaded)
    return Estimate(dv, propellant, bool(propellant <= ship.propellant))


def _cost(
    first: dict[str, Conic | _Coaster], second: dict[str, Conic | _Coaster], moon: Conic
) -> float:
    if first == second:
        return 0.0
    costs = []
    for body in first.keys() & second.keys():
        fee, one = _ellipse(body, first[body], _size(second[body]))
        other_fee, other = _ellipse(body, second[body], _size(first[body]))
        costs.append(fee + other_fee + transfer_cost(one, other))
    if costs:
        return min(costs)
    views = first | second
    fee, earth = _ellipse("earth", views["earth"], MOON_DISTANCE)
    other_fee, lunar = _ellipse("moon", views["moon"], MOON_SPHERE)
    return fee + other_fee + crossing_cost(earth, moon, lunar)


def _to_entry(views: dict[str, Conic | _Coaster], entry: Entry, moon: Conic) -> float:
    """One burn along the orbit at an Earth orbit's apogee, or at a lunar orbit's perilune."""
    body, low = "earth" if "earth" in views else "moon", RADIUS["earth"] + float(entry.altitude)
    fee, orbit = _ellipse(body, views[body], MOON_SPHERE)
    high, _, speed = (
        orbit.at(scale(-1.0, orbit.periapsis)) if body == "earth" else moon.at(moon.periapsis)
    )
    high = max(high, 1.0001 * low)
    squeeze = 1 / (low * math.cos(entry.angle)) ** 2 - 1 / high**2
    change = abs(speed - math.sqrt(2 * GM_EARTH * (1 / low - 1 / high) / squeeze) / high)
    if body == "earth":
        return fee + change
    radius, _, speed = orbit.at(orbit.periapsis)
    return fee + math.sqrt(change**2 + 2 * GM_MOON / radius) - speed


def _as_path(place: Any) -> Path | State:
    if isinstance(place, Offset):
        return _as_path(place.place)
    if isinstance(place, Track):
        return State(place.t[0], place.r[0], place.v[0])
    if isinstance(place, State):
        return place
    if isinstance(place, PeriodicStation):
        return _PATHS[place.pattern.name]
    return _PATHS[place] if isinstance(place, str) else place.path(DEFAULT_MODEL)


def _epoch(end: Path | State) -> float:
    """The `t` at which the place is given. A point that rides with the Moon has none."""
    if isinstance(end, State):
        return float(end.t)
    return float(end.epoch) if end.a else -1e3 * CENTURY


def _moon_orbit(t: float) -> Conic:
    """The Moon's mean circle, in the plane that it has at `t`."""
    x, y, z = _pole(_MOON_TILT, _MOON_NODE + _MOON_NODE_RATE * t / CENTURY)
    cos, sin = math.cos(OBLIQUITY), math.sin(OBLIQUITY)
    normal = x, y * cos - z * sin, y * sin + z * cos
    return Conic(GM_EARTH, MOON_DISTANCE, (0.0, 0.0, 0.0), normal, _MOON_SPEED)


def _pole(i: float, node: float) -> Triple:
    return math.sin(i) * math.sin(node), -math.sin(i) * math.cos(node), math.cos(i)


def _views(name: str, end: Path | State, t: float, moon: Conic) -> dict[str, Conic | _Coaster]:
    """The place at `t`, as seen from each body whose conics can reach it."""
    if isinstance(end, State):
        return _craft_views(name, end)
    a, e, i, raan, argp, moon_share = map(float, (*end[:5], end.moon_share))
    if not a:
        shares = {"earth": moon_share, "moon": 1 - moon_share}
        return {
            body: moon._replace(gm=_GM[body], p=share * moon.p, speed=share * moon.speed)
            for body, share in shares.items()
        }
    raan += float(end.node_rate * (t - end.epoch))
    argp += float(end.argp_rate * (t - end.epoch))
    body, p = "moon" if moon_share else "earth", a * (1 - e**2)
    node, normal = (math.cos(raan), math.sin(raan), 0.0), _pole(i, raan)
    periapsis = combine(math.cos(argp), node, math.sin(argp), cross(normal, node))
    return {body: Conic(_GM[body], p, scale(e, periapsis), normal, math.sqrt(_GM[body] / p))}


def _craft_views(name: str, state: State) -> dict[str, Conic | _Coaster]:
    r, v = tuple(state.r.tolist()), tuple(state.v.tolist())
    mean_r, mean_v = without_short_period(np, GM_EARTH, np.array(r), np.array(v), EARTH_OBLATENESS)
    views = {"earth": _Coaster(tuple(mean_r.tolist()), tuple(mean_v.tolist()))}
    if abs(math.hypot(*r) - MOON_DISTANCE) < 1.5 * MOON_SPHERE:
        moon = load_table(DEFAULT_MODEL.ephemeris, "moon").states(np.asarray(state.t))
        moon_r, moon_v = np.array(moon).tolist()
        lunar = _Coaster(combine(1.0, r, -1.0, moon_r), combine(1.0, v, -1.0, moon_v))
        depth = math.hypot(*lunar.r) / MOON_SPHERE
        if depth < 1:
            views = {"moon": lunar} | (views if depth > 0.5 else {})
    for body, craft in views.items():
        if (distance := math.hypot(*craft.r)) <= RADIUS[body]:
            raise ValueError(
                f"{name}.r is {distance:.0f} km from the centre, inside the {body.title()} "
                f"(radius {RADIUS[body]} km). Give an Earth-centred position in km."
            )
    return dict(views)


def _size(view: Conic | _Coaster) -> float:
    return view.p if isinstance(view, Conic) else math.hypot(*view.r)


def _ellipse(body: str, view: Conic | _Coaster, reach: float) -> tuple[float, Conic]:
    """The km/s that keep a craft from escaping or falling, and the ellipse that it is then on.

    One that would escape slows at its periapsis, or at once if that is past or underground, to
    an orbit that goes out to about `reach` km.
    """
    if isinstance(view, Conic):
        return 0.0, view
    gm, surface, (r, v), fee = _GM[body], RADIUS[body], view, 0.0
    radius, up = math.hypot(*r), unit(r)
    climb, momentum = dot(v, up), cross(r, v)
    h = math.hypot(*momentum)
    normal = unit(momentum) if h > 1e-6 else perpendicular(up)
    energy = dot(v, v) / 2 - gm / radius
    if energy >= 0 and climb >= 0:
        speed = math.hypot(*v)
        slower = _bound_speed(gm, radius, reach)
        fee, conic = _ellipse(body, _Coaster(r, scale(slower / speed, v)), reach)
        return fee + speed - slower, conic

    e = math.sqrt(max(1 + 2 * energy * (h / gm) ** 2, 0.0))
    if h * h / gm < surface * (1 + e):
        if climb > 0:  # the top of the climb is the cheapest place to lift the periapsis
            radius, climb = -gm * (1 + e) / (2 * energy), 0.0
            up = scale(-1.0, Conic.through(gm, r, v).periapsis) if h > 1e-6 else up
        fall = climb**2 + 2 * gm * (1 / surface - 1 / radius)
        sweep = math.sqrt(fall / ((radius / surface) ** 2 - 1))
        fee, r, v = (
            sweep - h / radius,
            scale(radius, up),
            combine(climb, up, sweep, cross(normal, up)),
        )
    conic = Conic.through(gm, r, v)
    if conic.e < 1:
        return fee, conic
    periapsis = conic.periapsis
    radius, _, speed = conic.at(periapsis)
    slower = _bound_speed(gm, radius, reach)
    captured = scale(radius, periapsis), scale(slower, cross(normal, periapsis))
    return fee + speed - slower, Conic.through(gm, *captured)


def _bound_speed(gm: float, radius: float, reach: float) -> float:
    return math.sqrt(2 * gm * (1 / radius - 1 / (radius + max(reach, radius))))
