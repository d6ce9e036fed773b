"""A ship's equations of motion, about the Earth or the Moon: whichever turns its path faster."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.constants import EARTH_RADIUS, MOON_RADIUS, MOON_SPHERE
from ftjax.core.types import Count, Flag, Scalar, Vector
from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.ephemeris.table import PIECE, EphemerisTable, evaluate, from_middle, piece_at
from ftjax.forces.field import axes_at
from ftjax.forces.laws import point_mass
from ftjax.forces.world import Airs, World
from ftjax.numerics.ode.integrate import ON_BOUNDARY
from ftjax.numerics.ode.runge_kutta import Point, Step
from ftjax.numerics.ode.system import OdeSystem
from ftjax.runtime.idioms import if_needed, once
from ftjax.twobody.series import expected_position

_AHEAD = 1e-4  # seconds: a ship this near to the end of an ephemeris piece takes the next


class Engine(NamedTuple):
    """The thrust in km/s² at the arc's start, and the share of the first mass burned each second.

    `fixed` is inertial. `turning` is in the orbit frame, or if `radial` in RTN, about the Moon
    where that is `lunar`. If there is a `swing`, it is added to either each second.
    """

    fixed: Vector
    turning: Vector
    depletion: Scalar
    turns: Flag
    radial: Flag
    lunar: Flag
    swing: Vector | None = None

    def swung(self, acceleration: Vector, u: Scalar) -> Vector:
        """`fixed` or `turning`, after `u` seconds."""
        return (
            acceleration
            if self.swing is None
            else once(unit(acceleration + self.swing * u, axis=0) * norm(acceleration, axis=0))
        )

    def turned(self, u: Scalar, r: Vector, v: Vector) -> Vector:
        """`turning` in inertial axes, at this state from its body. Zero unless it `turns`."""
        first = unit(jnp.where(self.radial, r, v), axis=0)
        normal = unit(cross(r, v, axis=0), axis=0)
        along, across, up = self.swung(self.turning, u)
        across = jnp.where(self.radial, -across, across)
        thrust = along * first + across * cross(first, normal, axis=0) + up * normal
        return jnp.where(self.turns, thrust, 0.0)


class Stretch(NamedTuple):
    """What is constant until the equations are renewed: an ephemeris `piece`, and the centre.

    `clock` is the seconds from the piece's middle to the epoch. The `centre` is 1 for the Moon
    and 0 for the Earth, and `inside` is whether the ship is in the patched model's sphere. Each
    body that has a field has a piece of its table among the `orientations`.
    """

    piece: Count
    clock: Scalar
    moon: Array
    sun: Array | None
    centre: Scalar
    inside: Flag
    orientations: tuple[Array | None, ...]


class Surroundings(NamedTuple):
    """The bodies from the Earth, and their pulls on it for each unit of GM.

    The Moon's velocity and acceleration may be zero if no lane needs them. Each body that has a
    field has its `axes`.
    """

    moon: Vector
    sun: Vector | None
    pulls: tuple[Vector | None, ...]
    moon_velocity: Vector
    moon_acceleration: Vector
    axes: tuple[Array | None, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Motion(OdeSystem):
    """Ships that start at `epoch + start` and fly in the `sense` of time, ±1.

    They start and end about the Earth. In between, a change of centre is a change of origin in
    one smooth model: about the Moon, the Moon's acceleration from the ephemeris is subtracted.
    """

    world: World
    epoch: Scalar
    start: Scalar
    sense: Scalar
    mass: Scalar
    engine: Engine
    floors: Array
    stretch: Stretch

    def renewed(self, due: Flag, ended: Flag, u: Scalar, r: Vector, v: Vector) -> "Motion":
        world = self.world
        old = self.stretch
        going = due & ~ended
        ahead = lax.stop_gradient(self.start + u + self.sense * _AHEAD)
        piece = once(jnp.where(going, piece_at(self.epoch, ahead), old.piece))
        moon = once(world.moon.piece(piece))
        sun = None if world.sun is None else once(world.sun.piece(piece))
        orientations = tuple(
            field and once(field.orientation.piece(piece)) for field in world.fields
        )
        clock = from_middle(piece, self.epoch)
        stretch = Stretch(piece, clock, moon, sun, old.centre, old.inside, orientations)
        new = dataclasses.replace(self, stretch=stretch)
        if world.structure.switch_frames:
            outside, rate = jax.jvp(new._outside_sphere, (u, r), (jnp.ones_like(u), v))
            inside = jnp.where(_on_sphere(outside), rate * self.sense < 0, outside < 0)
            stretch = stretch._replace(inside=jnp.where(going, inside, old.inside))
        if world.structure.moon:
            centre = jnp.where(due, going & new._moon_dominates(u, r), old.centre)
            stretch = stretch._replace(centre=once(centre))
        return dataclasses.replace(self, stretch=stretch)

    def about_the_earth(self, u: Scalar, r: Vector) -> "Motion":
        """The equations at `u`, renewed for its ephemeris piece but with no change of centre."""
        due = jnp.ones(u.shape, bool)
        stretch = self.renewed(due, ~due, u, r, jnp.zeros_like(r)).stretch
        return dataclasses.replace(self, stretch=stretch._replace(centre=self.stretch.centre))

    def total_acceleration(self, u: Scalar, r: Vector, v: Vector) -> Vector:
        """km/s² of every force."""
        around = self.surroundings(u)
        return self.acceleration(around, u, r) + self.velocity_term(around, u, r, v, ())

    def carried_over(self, old: "Motion", u: Scalar, point: Point) -> Point:
        if not self.world.structure.moon:
            return point
        shift = old.stretch.centre - self.stretch.centre
        r, v, a = (part + shift * self._moon(order, u) for order, part in enumerate(point))
        if not self.world.structure.switch_frames:
            return Point(r, v, a)
        # A neighbouring path crosses at another time, so the jump acts on it for that much longer.
        outside, rate = jax.jvp(self._outside_sphere, (u, r), (jnp.ones_like(u), v))
        since = (outside - lax.stop_gradient(outside)) / rate
        kick = self._unmodelled(self.surroundings(u)) * jnp.where(old.stretch.inside, -since, since)
        crossed = (self.stretch.inside != old.stretch.inside) & _on_sphere(outside) & (u != 0)
        return Point(r, jnp.where(crossed, v + kick, v), a)

    def horizon(self) -> Scalar:
        return 0.5 * PIECE * self.sense - (self.stretch.clock + self.start)

    def outgrown(self, u: Scalar, r: Vector) -> Flag:
        return self._moon_dominates(u, r) != (self.stretch.centre > 0)

    def surroundings(self, u: Scalar) -> Surroundings:
        stretch = self.stretch
        engine = self.engine
        flags = self.world.structure
        moon = self._moon(0, u)
        nothing = jnp.zeros((3, *u.shape))
        sun = None if stretch.sun is None else evaluate(0, stretch.sun, self._clock(u))
        pulls = tuple(
            point_mass(1.0, body) if on else None
            for body, on in ((moon, flags.moon), (sun, flags.sun))
        )
        lunar = (stretch.centre > 0).any()
        moves = self.feels_velocity() & (lunar | engine.lunar.any())
        velocity = if_needed(moves, lambda: self._moon(1, u), nothing)
        acceleration = if_needed(lunar | flags.switch_frames, lambda: self._moon(2, u), nothing)
        axes = jax.tree.map(lambda piece: axes_at(piece, self._clock(u)), stretch.orientations)
        return Surroundings(moon, sun, pulls, velocity, acceleration, axes)

    def acceleration(self, surroundings: Surroundings, u: Scalar, r: Vector) -> Vector:
        world = self.world
        bodies = self._from_bodies(r, surroundings.moon)
        total = world.gravity(*bodies, surroundings.sun, surroundings.pulls, surroundings.axes)
        if world.structure.moon:
            total -= self.stretch.centre * surroundings.moon_acceleration
        if world.structure.switch_frames:
            total += jnp.where(self.stretch.inside, self._unmodelled(surroundings), 0.0)
        return total + self.engine.swung(self.engine.fixed, u) * self._mass_ratio(u)

    def feels_velocity(self) -> Flag:
        return bool(self.world.plug_ins) or self.engine.turns.any()

    def velocity_term(
        self, surroundings: Surroundings, u: Scalar, r: Vector, v: Vector, foreseen: Airs
    ) -> Vector:
        def from_bodies() -> list[tuple[Vector, Vector]]:
            moons = surroundings.moon, surroundings.moon_velocity
            return list(map(self._from_bodies, (r, v), moons))

        def thrust() -> Vector:
            lunar = self.engine.lunar
            own = (once(jnp.where(lunar, moon, earth)) for earth, moon in from_bodies())
            return self.engine.turned(u, *own) * self._mass_ratio(u)

        if not self.world.plug_ins:
            return thrust()
        own = (earth for earth, _ in from_bodies())
        state = self.epoch + (self.start + u), *own, self.mass / self._mass_ratio(u)
        total = self.world.plugged_in(state, surroundings.moon, surroundings.sun, foreseen)
        return total + if_needed(self.engine.turns.any(), thrust, jnp.zeros_like(total))

    def foreseen(self, began: Scalar, start: Point, u: Scalar) -> Airs:
        if not self.world.plug_ins:
            return ()
        r = self._from_bodies(self._expected(start, u - began), self._moon(0, began))[0]
        return self.world.airs(self.epoch + (self.start + u), once(r))

    def doubt(self, began: Scalar, taken: Step, foreseen: Airs) -> Scalar:
        if not any(foreseen):
            return 0.0
        miss = norm(taken.end.r - self._expected(taken.start, taken.h), axis=0)
        state = *taken.end[:2], self.mass / self._mass_ratio(began + taken.h)
        return (1 - self.stretch.centre) * sum(air.doubt(*state, miss) for air in foreseen if air)

    def timescale(self, u: Scalar, r: Vector) -> Scalar:
        """The shorter of the two bodies' dynamical times, √(r³/GM)."""
        earth, moon = self._distances(u, r)
        return jnp.sqrt(jnp.minimum(earth**3 / self.world.gm_earth, moon**3 / self.world.gm_moon))

    def clearance(self, u: Scalar, r: Vector) -> Scalar:
        """The lesser height above a body's floor, in that body's radii."""
        return jnp.minimum(*heights(*self._distances(u, r), self.floors))

    def boundary(self, u: Scalar, r: Vector) -> Scalar | None:
        if not self.world.structure.switch_frames:
            return None
        return jnp.where(self.stretch.inside, -1.0, 1.0) * self._outside_sphere(u, r)

    def _clock(self, u: Scalar) -> Scalar:
        return (self.stretch.clock + self.start) + u

    def _moon(self, order: int, u: Scalar) -> Vector:
        return evaluate(order, self.stretch.moon, self._clock(u))

    def _expected(self, start: Point, seconds: Scalar) -> Vector:
        return expected_position((1 - self.stretch.centre) * self.world.gm_earth, *start, seconds)

    def _mass_ratio(self, u: Scalar) -> Scalar:
        """The initial mass over the current mass."""
        return 1 / (1 - self.engine.depletion * u)

    def _from_bodies(self, own: Vector, moons: Vector) -> tuple[Vector, Vector]:
        """A position or a velocity from the Earth and from the Moon, given the Moon's own."""
        if not self.world.structure.moon:
            return own, own - moons
        # Multiply, since XLA's per-lane selection is slow on a CPU.
        return own + self.stretch.centre * moons, own - (1 - self.stretch.centre) * moons

    def _distances(self, u: Scalar, r: Vector) -> tuple[Scalar, Scalar]:
        return distances(self.world, *self._from_bodies(r, self._moon(0, u)))

    def _moon_dominates(self, u: Scalar, r: Vector) -> Flag:
        earth, moon = self._distances(u, r)
        return moon**3 * self.world.gm_earth < earth**3 * self.world.gm_moon

    def _outside_sphere(self, u: Scalar, r: Vector) -> Scalar:
        return self._distances(u, r)[1] / MOON_SPHERE - 1

    def _unmodelled(self, around: Surroundings) -> Vector:
        """The Moon's unmodelled acceleration, which a ship in the patched model's sphere shares."""
        return around.moon_acceleration - self.world.modelled_for_moon(around.moon, around.sun)


def before_the_start(world: World, lanes: int) -> Stretch:
    """A placeholder `Stretch`, for equations that have yet to be renewed."""

    def blank(table: EphemerisTable) -> Array:
        return jnp.zeros((*table.coefficients.shape[1:], lanes))

    zero = jnp.zeros(lanes)
    bodies = blank(world.moon), world.sun and blank(world.sun)
    orientations = tuple(field and blank(field.orientation) for field in world.fields)
    return Stretch(zero.astype(jnp.int32), zero, *bodies, zero, zero > 0, orientations)


def _on_sphere(outside: Scalar) -> Flag:
    return jnp.abs(outside) < 2 * ON_BOUNDARY


def distances(world: World, from_earth: Vector, from_moon: Vector) -> tuple[Scalar, Scalar]:
    """km from the Earth's centre and from the Moon's, which is far away if it is off."""
    earth = jnp.sqrt(dot(from_earth, from_earth, axis=0))
    lunar = jnp.sqrt(dot(from_moon, from_moon, axis=0)) if world.structure.moon else earth + 1e30
    return earth, lunar


def heights(earth: Scalar, moon: Scalar, floors: Array) -> tuple[Scalar, Scalar]:
    """Heights above the `floors`, in body radii, from the km to each body's centre."""
    return (earth - floors[0]) / EARTH_RADIUS - 1, (moon - floors[1]) / MOON_RADIUS - 1
