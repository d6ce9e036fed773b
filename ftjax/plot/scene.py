"""A flight, its bodies and its stations as points in one frame, ready to be drawn."""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import MOON_DISTANCE, MOON_SPHERE, RADIUS
from ftjax.core.inputs import as_choice
from ftjax.core.records import Burn
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.forces.world import World
from ftjax.mission.flight import PlannedFlight, flight_along, replay_for
from ftjax.mission.plan import Plan
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import endpoint_of, id_or

FRAMES = {
    "inertial": "Earth-centred inertial",
    "rotating": "Earth–Moon rotating",
    "moon": "Moon-centred inertial",
}
PLANES = ("path", "xy", "xz", "yz")

_POINTS = 1500  # samples of a path: more are smoother, and slower to draw
_POINTS_A_BURN = 100  # more samples for each burn
_MOST_MARKED = 40  # burns


class SampledFlight:
    """A flight's sampled path, with the Moon's km and km/s at each of its times."""

    def __init__(self, plan: Plan | PlannedFlight) -> None:
        self.flight = plan if isinstance(plan, PlannedFlight) else flight_along(replay_for(plan))
        self.plan = plan = self.flight.plan
        path = self.flight.path(None if plan.spiral else _POINTS + _POINTS_A_BURN * len(plan.burns))
        self.t, self.r, self.v, self.mass = map(np.asarray, (path.t, path.r, path.v, path.mass))
        world = World.of(plan.model)
        stops = [(plan.origin, plan.depart), *((leg.target, leg.end) for leg in plan.legs)]
        self.stops = [(endpoint_of(place, plan.model, world, t), t) for place, t in stops]
        self.moon = self.stops[0][0].moon(self.t)
        self.distances = {"earth": norm(self.r), "moon": norm(self.r - self.moon[0])}
        # After an impact the later burns are never flown.
        self.burns = [burn for burn in plan.burns if burn.t0 <= self.t[-1]]

    @property
    def route(self) -> str:
        """Its places, in words."""
        return " to ".join(self.plan.names)

    @property
    def crowded(self) -> bool:
        """Whether its burns are too long or too many to mark one by one."""
        return self.plan.spiral or len(self.burns) > _MOST_MARKED

    def during(self, burn: Burn) -> slice:
        """The samples from the ignition of `burn` to its cut-off."""
        ends = self.t.searchsorted(burn.t0), self.t.searchsorted(burn.t0 + burn.dt, "right")
        return slice(*ends)

    @property
    def lunar(self) -> bool:
        """Whether the ship comes near enough to the Moon for it to belong in the picture."""
        return self.plan.model.moon and bool(self.distances["moon"].min() < 0.5 * MOON_DISTANCE)

    @property
    def earthly(self) -> bool:
        """Whether the ship leaves the Moon's sphere of influence."""
        return not self.lunar or bool(self.distances["moon"].max() > MOON_SPHERE)


class Marker(NamedTuple):
    """A place's id or role, the `point` where the ship is at it, and its orbit as a `ring`."""

    name: str
    point: np.ndarray
    ring: np.ndarray


class Scene:
    """A flight in a frame, in km, on axes whose first two span `plane`.

    `bodies` holds each body's place at every time, and `shown` the sample at which to draw it:
    when the ship is nearest.
    """

    def __init__(self, sampled: SampledFlight, frame: str, plane: str = "xy") -> None:
        self.sampled = sampled
        self.frame = as_choice("frame", frame, FRAMES)
        self.plane = as_choice("plane", plane, PLANES)
        self._view = np.eye(3)
        if self.frame != "inertial" and not sampled.plan.model.moon:
            raise ValueError(f"frame is {frame!r}, and this model has no Moon. Use 'inertial'.")
        self._view = self._axes_of(self._placed(sampled.r, *sampled.moon))
        self.path = self._placed(sampled.r, *sampled.moon)
        self.bodies = {"earth": self._placed(0 * sampled.moon[0], *sampled.moon)}
        if sampled.lunar or self.frame == "moon":
            self.bodies["moon"] = self._placed(sampled.moon[0], *sampled.moon)
        self.shown = {body: int(sampled.distances[body].argmin()) for body in self.bodies}
        roles = ["origin", *(f"stop {k}" for k in range(1, len(sampled.stops) - 1)), "target"]
        self.stops = [
            self._stop(role, *stop) for role, stop in zip(roles, sampled.stops, strict=True)
        ]
        self.burns = [self.path[sampled.during(burn)] for burn in sampled.burns]

    def centre_of(self, body: str) -> np.ndarray:
        """Where `body` is drawn."""
        return self.bodies[body][self.shown[body]]

    def bounds(self, reach: float | None) -> np.ndarray:
        """The lowest and highest corner of what is within `reach` km of the frame's centre."""
        points = [self.path, *(stop.ring for stop in self.stops)]
        near = "moon" if self.frame == "moon" else "earth"
        for body in self.bodies if self.sampled.earthly else [near]:
            points.append(self.centre_of(body) + 1.3 * RADIUS[body] * np.array([[-1.0], [1.0]]))
        everything = np.concatenate(points)
        if reach is None and self.frame == "moon" and self.sampled.earthly:
            inside = self.sampled.distances["moon"].min() < 0.5 * MOON_SPHERE
            reach = MOON_SPHERE if inside else None
        if reach is not None:
            inner = everything[norm(everything) <= reach]
            everything = np.concatenate([inner, np.outer([-0.55, 0.55], np.full(3, reach))])
        return np.stack([np.nanmin(everything, axis=0), np.nanmax(everything, axis=0)])

    def _placed(self, r: np.ndarray, moon_r: np.ndarray, moon_v: np.ndarray) -> np.ndarray:
        if self.frame == "moon":
            r = r - moon_r
        elif self.frame == "rotating":
            x = unit(moon_r)
            z = unit(cross(moon_r, moon_v))
            r = np.stack([dot(r, axis) for axis in (x, cross(z, x), z)], axis=-1)
        return np.asarray(r) @ self._view.T

    def _axes_of(self, path: np.ndarray) -> np.ndarray:
        """The view's right, up and outward axes, as rows."""
        if self.plane != "path":
            right, up = np.eye(3)[["xyz".index(axis) for axis in self.plane]]
            return np.stack([right, up, cross(right, up)])
        # By angle, so that the turns near a body count as much as the long coast.
        swept = cross(unit(path[:-1]), unit(path[1:])).sum(axis=0)
        if norm(swept) < 1e-6:
            return np.eye(3)
        outward = unit(swept)
        right = unit(cross(outward, cross(path[norm(path).argmax()], outward)))
        return np.stack([right, cross(outward, right), outward])

    def _stop(self, role: str, endpoint: Endpoint, t: float) -> Marker:
        moon = endpoint.moon(np.asarray(t))
        lap = (
            np.linspace(0.0, endpoint.period, 721) if np.isfinite(endpoint.period) else np.zeros(1)
        )
        if endpoint.body == "moon":
            ring = endpoint.states(t + lap, "moon")[0] + moon[0]
        else:
            ring = endpoint.states(t + lap)[0]
        if endpoint.terminal:
            ring = self.sampled.r[-1:]
        if endpoint.cycle:  # a three-body orbit has its shape relative to the moving Moon
            times = t + np.linspace(0.0, endpoint.cycle, 721)
            ring = endpoint.states(times)[0]
            moving = endpoint.moon(times)
            ring, moon = (
                (ring - moving[0] + moon[0], moon) if self.frame == "inertial" else (ring, moving)
            )
        ring = self._placed(ring, *moon)
        return Marker(id_or(endpoint.place, role), ring[0], ring)
