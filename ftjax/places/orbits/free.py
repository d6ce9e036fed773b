"""An `Orbit` with elements that the planner chooses."""

import dataclasses
import functools
from typing import Any

import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import EARTH_RADIUS, MOON_RADIUS, RADIUS
from ftjax.core.inputs import is_traced
from ftjax.core.types import Flag, Rows, Scalar, Vector
from ftjax.core.vectors import NORTH, cross, dot, norm, rotate, unit
from ftjax.ephemeris.table import EphemerisTable
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.places.boundary import Boundary, Visit
from ftjax.places.endpoint import Choice, Endpoint, RelaxedPhase, States
from ftjax.places.path import ELEMENTS, J2Terms, Path, elements_through, ellipse_path
from ftjax.places.station import StationEndpoint
from ftjax.twobody.brouwer import secular_rates
from ftjax.twobody.conics import eccentricity, period

_A, _E, _I, _RAAN, _ARGP, _NU = range(6)
_ROUNDEST, _LONGEST = 1e-9, 0.99  # eccentricities
_HEADROOM = 1e-5  # body radii of periapsis over the floor


class OnEllipse(Boundary):
    """A station on the ellipse of these `elements` at their `epoch`, in J2000 or in its `axes`.

    If its phase is `relaxed`, its mean `anomaly` at its burn is an unknown of its own.
    """

    elements: Unknown
    anomaly: Unknown
    relaxed: Flag
    bounded: Rows
    epoch: Scalar
    axes: Rows | None
    gm: Scalar
    j2: J2Terms
    lunar: Flag

    def state(
        self, moon: EphemerisTable, epoch: Scalar, at: Scalar, centroid: Scalar
    ) -> tuple[Scalar, Vector, Vector]:
        setting = self.epoch, self.axes, self.j2, self.lunar
        path = ellipse_path(jnp, self.gm, self.elements.value, *setting)
        # Counting from the burn keeps a change of size from moving the station round its orbit.
        anomaly = jnp.where(self.relaxed, self.anomaly.value, path.mean_anomaly)
        offset = jnp.where(self.relaxed, (self.epoch - epoch) - centroid, 0.0)
        return at, *path._replace(mean_anomaly=anomaly).state(moon, epoch + at, offset)

    def slack(self, visit: Visit) -> Rows:
        floors = visit.floors
        a, e, i = self.elements.value[:3]
        radius = jnp.where(self.lunar, MOON_RADIUS, EARTH_RADIUS)
        floor = jnp.maximum(jnp.where(self.lunar, floors.moon, floors.earth), 0.0)
        lows = [(a * (1 - side * e) - floor) / radius - 1 - _HEADROOM for side in (1, -1)]
        return jnp.where(self.bounded, jnp.stack([*lows, _LONGEST - e, e, i, np.pi - i]), 1.0)


def on_ellipse(orbit: Any, model: Model, values: Rows, anomaly: Unknown, relaxed: Flag) -> Boundary:
    """The end at `orbit`, which may be traced, with its free elements starting from `values`."""
    free = np.isin(ELEMENTS, orbit.free)
    lunar = orbit.body == "moon"
    given = jnp.stack(orbit.elements) if is_traced(orbit) else np.array(orbit.elements)
    scales = np.array([0.25 * values[_A], 0.2, 0.5, 1.0, 1.0, 0.0]) * free
    # On a circle the periapsis, and on the equator the node, only name the phase.
    scales[_ARGP] *= free[_E] or values[_E] != 0
    scales[_RAAN] *= free[_I] or values[_I] != 0 or (values[_E] != 0 and not free[_ARGP])
    # A negative eccentricity or inclination is the positive one, half a turn round.
    signed = free[_E] & ~(free[_ARGP] & free[_NU]), *[free[_I] & ~free[_RAAN:].all()] * 2
    bounded = np.array([*[free[:_I].any()] * 2, free[_E], *signed])
    elements = Unknown(given * ~free + values * free, scales)
    gm = model.gm_moon if lunar else model.gm_earth
    setting = orbit.epoch, orbit.own_axes, gm, orbit.j2_terms(model), np.bool_(lunar)
    return OnEllipse(elements, anomaly, relaxed, bounded, *setting)


class FreeOrbitEndpoint(StationEndpoint):
    """Its choice is all six elements. Until that is made, it is where its hints put it."""

    choice_size = len(ELEMENTS)

    def __init__(self, orbit: Any, model: Model, world: World) -> None:
        super().__init__(orbit, model, world)
        self.free_elements = orbit.free
        self.bounded = self.free_size or "i" in orbit.free
        self.given = np.array(orbit.elements)
        self.free = np.isin(ELEMENTS, orbit.free)
        self._own_axes = orbit.own_axes
        self._j2 = orbit.j2_terms(model)
        self.axes = np.eye(3) if self._own_axes is None else self._own_axes
        self.north = self.axes[2]
        circle = self.given[_E] == 0 and not self.free[_E]
        flat = self.given[_I] == 0 and not self.free[_I]
        sets_phase = {_NU: True, _ARGP: circle, _RAAN: circle and flat}
        self._phase = next((k for k, does in sets_phase.items() if does and self.free[k]), None)
        self.free_phase = self._phase is not None

    @property
    def setting(self) -> tuple[Any, ...]:
        """The arguments of `ellipse_path` that come before and after the elements."""
        return self.gm(self.body), self.place.epoch, self._own_axes, self._j2, self.body == "moon"

    def path_of(self, choice: Choice) -> Path:
        """The path with these elements."""
        gm, *setting = self.setting
        return ellipse_path(np, gm, choice, *setting)

    def boundary(self, t: float, choice: Choice) -> Boundary:
        return self._on_ellipse(t, choice, self.free_phase)

    def relaxed(self, t: float, choice: Choice, phase: RelaxedPhase) -> Boundary:
        return self._on_ellipse(t + phase.offset, choice, True)

    def _on_ellipse(self, clock: float, choice: Choice, relaxed: bool) -> Boundary:
        anomaly = Unknown(_mean_anomaly(self.path_of(choice), clock), np.float64(relaxed))
        return on_ellipse(self.place, self.model, choice, anomaly, np.bool_(relaxed))

    def found(self, solved: Any, t: Scalar, at: Scalar, choice: Choice) -> tuple[Choice, Scalar]:
        return self.phased(solved.elements.value, t, solved.anomaly.value)

    def choose(self, t: float, r: np.ndarray, v: np.ndarray, offset: float) -> tuple[Choice, float]:
        gm = self.gm(self.body)
        choice = self.given.copy()
        free = self.free
        if self._j2.short_period and np.isfinite(period(gm, r, v)):
            mean = elements_through(np, gm, r, v, self._j2.short_period)
            r, v = ellipse_path(np, gm, mean, t, None, J2Terms(), False).local_state(t, xp=np)
        if np.isfinite(revolution := period(gm, r, v)):
            size = np.cbrt(gm * (revolution / (2 * np.pi)) ** 2), eccentricity(gm, r, v)
            choice[:_I] = np.where(free[:_I], size, choice[:_I])
        a, e = choice[:_I]
        rates = secular_rates(self._j2.secular, np.sqrt(gm / a**3), a, e, unit(cross(r, v))[2])
        node_turn, apsis_turn = np.array(rates[1:]) * (t - self.place.epoch)
        r, v = rotate(np.array([r, v]), NORTH, np.asarray(-node_turn)) @ self.axes.T
        pole = unit(cross(r, v))
        if free[_I]:
            choice[_I] = np.arccos(np.clip(pole[2], -1, 1))
        if free[_RAAN] and np.hypot(*pole[:2]) > 1e-6:
            choice[_RAAN] = np.arctan2(pole[0], -pole[1])
        node = np.array([np.cos(choice[_RAAN]), np.sin(choice[_RAAN]), 0.0])
        plane = np.array([node, cross(pole, node)])
        if free[_ARGP] and e > _ROUNDEST:
            choice[_ARGP] = _angle(plane @ (cross(v, cross(r, v)) / gm - unit(r))) - apsis_turn
        true = _angle(plane @ r) - choice[_ARGP] - apsis_turn
        eccentric = np.arctan2(np.sqrt(1 - e**2) * np.sin(true), e + np.cos(true))
        choice, ahead = self.phased(choice, t, eccentric - e * np.sin(eccentric))
        return choice, ahead if np.isfinite(offset) else np.nan

    def chosen(self, choice: Choice) -> Endpoint:
        values = np.where(self.free, _tidied(choice), self.given)
        named = dict(zip(ELEMENTS, values, strict=True))
        orbit = dataclasses.replace(self.place, **named, free=())
        return StationEndpoint(orbit, self.model, self.world)

    def choice_of(self, place: Any, r: np.ndarray, v: np.ndarray) -> Choice:
        return np.array(place.elements)

    @functools.cached_property
    def lowest(self) -> float:
        if self.free[:_I].any():  # then the solver keeps it above the floor
            return np.inf
        path = self.path._replace(i=0.0) if self.free[_I] else self.path
        return float(path.lowest) - RADIUS[self.place.body]

    def revolution(self, t: Scalar, choice: Choice) -> float:
        return float(2 * np.pi / self.path_of(choice).mean_rate)

    def facing(self, t: np.ndarray, line: Rows, pole: Rows, bend: Rows = 0.0) -> States:
        r, v = self.path.local_state(t, xp=np)
        own = unit(cross(r, v))
        best = self._pole_facing(own, unit(line), pole)
        nodes = [unit(cross(self.axes[2], normal) + 1e-12 * self.axes[0]) for normal in (own, best)]
        periapsis = cross(v, cross(r, v)) / self.gm(self.body) - unit(r)
        pairs = zip(nodes, (own, best), strict=True)
        axes = [np.stack([node, cross(normal, node)], -2) for node, normal in pairs]
        r, v, periapsis = (
            (dot(axes[0], x[..., None, :])[..., None] * axes[1]).sum(-2) for x in (r, v, periapsis)
        )
        if self.free[_ARGP] and self.eccentricity > _ROUNDEST:
            swing = np.arctan2(dot(cross(line, periapsis), best), -dot(line, periapsis)) + bend
            r = rotate(r, best, swing)
            v = rotate(v, best, swing)
        return r, v

    def _pole_facing(self, own: np.ndarray, line: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        north = self.axes[2]
        if self.free[_I] and self.free[_RAAN]:
            return unit(wanted - dot(wanted, line)[..., None] * line)
        if self.free[_I]:
            node = (
                np.cos(self.given[_RAAN]) * self.axes[0] + np.sin(self.given[_RAAN]) * self.axes[1]
            )
            node = unit(cross(north, own)) if self.given[_I] else node
            pole = unit(cross(node, line))
            return pole * np.sign(dot(cross(north, pole), node))[..., None]
        if not self.free[_RAAN]:
            return own
        height = dot(line, north)
        cos_i = np.cos(self.given[_I])
        sin_i = np.sin(self.given[_I])
        level = line - height[..., None] * north
        along = np.clip(-cos_i * height / (sin_i * norm(level) + 1e-300), -1, 1)[..., None]
        side = cross(north, unit(level))
        side *= np.where(dot(side, wanted) < 0, -1.0, 1.0)[..., None]
        return cos_i * north + sin_i * (along * unit(level) + np.sqrt(1 - along**2) * side)

    def phased(self, choice: Choice, t: float, anomaly: float) -> tuple[Choice, float]:
        """The choice whose mean `anomaly` at `t` is that, or else the seconds that it is ahead."""
        path, choice = self.path_of(choice), np.array(choice)
        ahead = _within_half_a_turn(anomaly - _mean_anomaly(path, t))
        if self._phase is None:
            return choice, ahead / path.mean_rate
        if self._phase != _NU:
            choice[self._phase] += ahead
            return choice, np.nan
        upright = Path(1.0, choice[_E], 0, 0, 0, path.mean_anomaly + ahead, 0, 1, 0, 0, 0)
        choice[_NU] = _angle(upright.local_state(0.0, xp=np)[0])
        return choice, np.nan


def _mean_anomaly(path: Path, t: float) -> float:
    return _within_half_a_turn(path.mean_anomaly + path.mean_rate * (t - path.epoch))


def _within_half_a_turn(angle: float) -> float:
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))


def _angle(vector: np.ndarray) -> float:
    return np.arctan2(vector[1], vector[0])


def _tidied(choice: Choice) -> np.ndarray:
    """The same orbit with e and i in their ranges, and its other angles in one turn."""
    a, e, i, raan, argp, nu = choice
    i = _within_half_a_turn(i)
    # One that is held at a bound may be past it by the solver's tolerance.
    if e < -1e-7:
        argp, nu = argp + np.pi, nu + np.pi
    if np.sin(i) < -1e-7:
        raan, argp = raan + np.pi, argp + np.pi
    return np.array([a, abs(e), abs(i), *np.mod([raan, argp, nu], 2 * np.pi)])
