"""`estimate`: the cost of a route by patched conics, with no date and nothing to compile."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import (
    CENTURY,
    EARTH_OBLATENESS,
    EARTH_RADIUS,
    GM_EARTH,
    GM_MOON,
    MOON_DISTANCE,
    MOON_SPHERE,
    OBLIQUITY,
    RADIUS,
)
from ftjax.core.inputs import one_record
from ftjax.core.records import DEFAULT_SHIP, Ship, State
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.ephemeris.sources import load_table
from ftjax.forces.model import DEFAULT_MODEL
from ftjax.impulsive.free_elements import cheapest_elements
from ftjax.impulsive.patched import Conic, crossing_cost, transfer_cost
from ftjax.places.catalogue import STATIONS
from ftjax.places.given import AnyPlace, as_place, id_or, name_of, place_of, ship_at
from ftjax.places.path import Path, ellipse_path, without_short_period
from ftjax.places.place import Outline
from ftjax.twobody.conics import eccentricity

_GM = {"earth": GM_EARTH, "moon": GM_MOON}
_WIDEST = {"earth": 0.75 * MOON_DISTANCE, "moon": 0.5 * MOON_SPHERE}  # km, of a free orbit
_OVERFLOWS = 700.0  # an exponent
_MOON_SPEED = math.sqrt((GM_EARTH + GM_MOON) / MOON_DISTANCE)

# The Moon's mean plane on the ecliptic: its tilt, its node at J2000, and the node's turn a century.
_MOON_TILT, _MOON_NODE, _MOON_NODE_RATE = map(math.radians, (5.145, 125.045, -1935.533))
_COS, _SIN = math.cos(OBLIQUITY), math.sin(OBLIQUITY)
_ECLIPTIC = np.array([[1, 0, 0], [0, _COS, _SIN], [0, -_SIN, _COS]])  # its axes in J2000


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

    r: np.ndarray
    v: np.ndarray


def estimate(origin: AnyPlace, target: AnyPlace, *, ship: Ship = DEFAULT_SHIP) -> Estimate:
    """The impulsive patched-conic cost from `origin` to `target`, if time is no object.

    Each is a place, as for `plan`, and free elements are chosen. Phases are taken to fit, so two
    places in one orbit cost nothing. Planes are those of the default model at the later end's
    epoch. A plan also pays for its burns' length, and may save by a third burn.
    """
    origin = as_place("origin", origin)
    target = as_place("target", target)
    ship = ship_at(origin, one_record("ship", ship, Ship))
    dv = impulsive_dv(origin, target)
    spent = dv / float(ship.exhaust_speed)
    loaded = float(ship.empty_mass) * math.expm1(spent) if spent < _OVERFLOWS else math.inf
    propellant = max(-float(ship.full_mass) * math.expm1(-spent), loaded)
    return Estimate(dv, propellant, bool(propellant <= ship.propellant))


def impulsive_dv(origin: AnyPlace, target: AnyPlace) -> float:
    """The km/s of `estimate`, which are the same for every ship."""
    if place_of(origin).terminal:
        raise ValueError(
            f"origin is {name_of(origin)}, which no ship leaves. Give it as the target."
        )
    places: Any
    places, beyond = zip(*(place_of(end).in_orbit() for end in (origin, target)), strict=True)
    ends = [
        _outline(end if own is place_of(end) else own)
        for end, own in zip((origin, target), places, strict=True)
    ]
    t = max(map(_epoch, ends))
    moon = _moon_orbit(t)
    free = {k: place for k, place in enumerate(places) if place.free_elements}
    settings = {k: (o.epoch, o.own_axes, o.j2_terms(DEFAULT_MODEL)) for k, o in free.items()}

    def cost(choices: list[np.ndarray]) -> float:
        for (k, orbit), choice in zip(free.items(), choices, strict=True):
            lunar = orbit.body == "moon"
            ends[k] = Outline(ellipse_path(np, _GM[orbit.body], choice, *settings[k], lunar))
        first = _views("origin", ends[0], t, moon)
        if interface := ends[1].interface:
            return _to_entry(first, *interface, moon)
        if (excess := ends[1].excess) is not None:
            return _to_escape(ends[0], excess)
        return _cost(first, _views("target", ends[1], t, moon), moon)

    radii = [(RADIUS[orbit.body], _WIDEST[orbit.body]) for orbit in free.values()]
    return sum(beyond) + float(
        cost(cheapest_elements(list(free.values()), radii, cost) if free else [])
    )


def _to_escape(origin: Outline, excess: float) -> float:
    """One burn at the perigee, in a plane that holds the asymptote."""
    if origin.path is not None and origin.path.moon_share:
        raise ValueError(
            "target is an Escape, which is from an Earth orbit. Give one as the origin."
        )
    r, v = (origin.craft.r, origin.craft.v) if origin.craft else origin.path.mean_state(0.0)  # type: ignore[union-attr]
    momentum = norm(cross(r, v))
    perigee = max(momentum**2 / GM_EARTH / (1 + eccentricity(GM_EARTH, r, v)), EARTH_RADIUS)
    speed = np.sqrt(dot(v, v) + 2 * GM_EARTH * (1 / perigee - 1 / norm(r)))
    return float(abs(np.sqrt(excess**2 + 2 * GM_EARTH / perigee) - speed))


def _outline(given: AnyPlace) -> Outline:
    name = id_or(given, "")
    return _station_outline(name) if name else place_of(given).outline()


@functools.cache  # since it takes as long as all the rest of an estimate
def _station_outline(name: str) -> Outline:
    return STATIONS[name].outline()


def _cost(first: dict[str, Any], second: dict[str, Any], moon: Conic) -> float:
    costs = []
    for body in first.keys() & second.keys():
        if all(map(np.array_equal, first[body], second[body])):
            return 0.0
        fee, one = _ellipse(body, first[body], _size(second[body]))
        other_fee, other = _ellipse(body, second[body], _size(first[body]))
        costs.append(fee + other_fee + transfer_cost(one, other))
    if costs:
        return min(costs)
    views = first | second
    fee, earth = _ellipse("earth", views["earth"], MOON_DISTANCE)
    other_fee, lunar = _ellipse("moon", views["moon"], MOON_SPHERE)
    return fee + other_fee + crossing_cost(earth, moon, lunar)


def _to_entry(views: dict[str, Any], low: float, angle: float, moon: Conic) -> float:
    """One burn along the orbit at an Earth orbit's apogee, or at a lunar orbit's perilune."""
    body = "earth" if "earth" in views else "moon"
    fee, orbit = _ellipse(body, views[body], MOON_SPHERE)
    high, _, speed = (orbit if body == "earth" else moon).at(math.pi)
    high = max(high, 1.0001 * low)
    squeeze = 1 / (low * math.cos(angle)) ** 2 - 1 / high**2
    change = abs(speed - math.sqrt(2 * GM_EARTH * (1 / low - 1 / high) / squeeze) / high)
    if body == "earth":
        return fee + change
    radius, _, speed = orbit.at(0.0)
    return fee + math.sqrt(change**2 + 2 * GM_MOON / radius) - speed


def _epoch(end: Outline) -> float:
    """The `t` at which the place is given. A point that rides with the Moon has none."""
    if end.craft:
        return float(end.craft.t)
    return float(end.path.epoch) if end.path and end.path.a else -1e3 * CENTURY


def _moon_orbit(t: float) -> Conic:
    """The Moon's mean circle, in the plane that it has at `t`."""
    in_ecliptic = _axes(_MOON_TILT, _MOON_NODE + _MOON_NODE_RATE * t / CENTURY, 0.0)
    node, normal = in_ecliptic @ _ECLIPTIC
    return Conic(GM_EARTH, MOON_DISTANCE, 0.0, node, normal, _MOON_SPEED)


def _axes(i: float, node: float, argp: float) -> np.ndarray:
    """The directions of an orbit's periapsis and of its normal."""
    cos_i = math.cos(i)
    sin_i = math.sin(i)
    cos = math.cos(node)
    sin = math.sin(node)
    along, up = math.cos(argp), math.sin(argp)
    periapsis = along * cos - up * cos_i * sin, along * sin + up * cos_i * cos, up * sin_i
    return np.array([periapsis, (sin_i * sin, -sin_i * cos, cos_i)])


def _views(name: str, end: Outline, t: float, moon: Conic) -> dict[str, Any]:
    """The place at `t`, as seen from each body whose conics can reach it."""
    if end.craft:
        return _craft_views(name, end.craft)
    assert end.path is not None
    path = Path._make(map(float, end.path))
    if not path.a:
        shares = {"earth": path.moon_share, "moon": 1 - path.moon_share}
        return {
            body: moon._replace(gm=_GM[body], p=share * moon.p, speed=share * moon.speed)
            for body, share in shares.items()
        }
    elapsed = t - path.epoch
    axes = _axes(path.i, path.raan + path.node_rate * elapsed, path.argp + path.argp_rate * elapsed)
    body = "moon" if path.moon_share else "earth"
    p = path.a * (1 - path.e**2)
    return {body: Conic(_GM[body], p, path.e, axes[0], axes[1], math.sqrt(_GM[body] / p))}


def _craft_views(name: str, state: State) -> dict[str, Any]:
    r, v = np.array([state.r, state.v])
    views = {"earth": _Coaster(*without_short_period(np, GM_EARTH, r, v, EARTH_OBLATENESS))}
    if abs(norm(r) - MOON_DISTANCE) < 1.5 * MOON_SPHERE:
        moon_r, moon_v = load_table(DEFAULT_MODEL.ephemeris, "moon").states(np.asarray(state.t))
        lunar = _Coaster(r - moon_r, v - moon_v)
        depth = norm(lunar.r) / MOON_SPHERE
        if depth < 1:
            views = {"moon": lunar} | (views if depth > 0.5 else {})
    for body, craft in views.items():
        if (distance := norm(craft.r)) <= RADIUS[body]:
            raise ValueError(
                f"{name}.r is {distance:.0f} km from the centre, inside the {body.title()} "
                f"(radius {RADIUS[body]} km). Give an Earth-centred position in km."
            )
    return views


def _size(view: Conic | _Coaster) -> float:
    return view.p if isinstance(view, Conic) else norm(view.r)


def _ellipse(body: str, view: Conic | _Coaster, reach: float) -> tuple[float, Conic]:
    """The km/s that keep a craft from escaping or falling, and the ellipse that it is then on.

    One that would escape slows at its periapsis, or at once if that is past or underground, to
    an orbit that goes out to about `reach` km.
    """
    if isinstance(view, Conic):
        return 0.0, view
    gm, surface, fee = _GM[body], RADIUS[body], 0.0
    r, v = view
    radius, up, momentum = norm(r), unit(r), cross(r, v)
    climb, h = dot(v, up), norm(momentum)
    # A path straight up has no plane, so it is lent one.
    normal = unit(momentum if h > 1e-6 else cross(up, np.eye(3)[np.abs(up).argmin()]))
    energy = dot(v, v) / 2 - gm / radius
    if energy >= 0 and climb >= 0:
        slower = _bound_speed(gm, radius, reach)
        fee, conic = _ellipse(body, _Coaster(r, slower * unit(v)), reach)
        return fee + norm(v) - slower, conic

    e = math.sqrt(max(1 + 2 * energy * (h / gm) ** 2, 0.0))
    if h * h / gm < surface * (1 + e):
        if climb > 0:  # the top of the climb is the cheapest place to lift the periapsis
            radius, climb = -gm * (1 + e) / (2 * energy), 0.0
            up = -Conic.through(gm, r, v).periapsis if h > 1e-6 else up
        fall = climb**2 + 2 * gm * (1 / surface - 1 / radius)
        sweep = math.sqrt(fall / ((radius / surface) ** 2 - 1))
        fee = sweep - h / radius
        r = radius * up
        v = climb * up + sweep * cross(normal, up)
    conic = Conic.through(gm, r, v)
    if conic.e < 1:
        return fee, conic
    radius, _, speed = conic.at(0.0)
    slower = _bound_speed(gm, radius, reach)
    captured = radius * conic.periapsis, slower * cross(normal, conic.periapsis)
    return fee + speed - slower, Conic.through(gm, *captured)


def _bound_speed(gm: float, radius: float, reach: float) -> float:
    return math.sqrt(2 * gm * (1 / radius - 1 / (radius + max(reach, radius))))
