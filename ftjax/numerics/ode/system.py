"""What the integrator needs to know of a second-order system r″ = a(u, r, v)."""

import abc
from typing import Any, Self

from jax import Array

from ftjax.core.types import Flag, Scalar
from ftjax.numerics.ode.runge_kutta import Point, Step


class OdeSystem(abc.ABC):
    """Many flights' equations, as a pytree. `u` is the seconds since a flight's `start`.

    Every array has a flight in each lane of its last axis, and a vector its components on the
    first. The equations need hold only for a stretch of the flight: up to `horizon`, and until
    they are `outgrown`. Then they are `renewed`, and may change their origin.
    """

    start: Scalar

    @abc.abstractmethod
    def renewed(self, due: Flag, ended: Flag, u: Scalar, r: Array, v: Array) -> Self:
        """The equations for the next stretch. Lanes that are not `due` keep theirs.

        Every lane is renewed before its first step, and once it has `ended`.
        """

    @abc.abstractmethod
    def carried_over(self, old: Self, u: Scalar, point: Point) -> Point:
        """A point of the `old` equations, for these."""

    @abc.abstractmethod
    def horizon(self) -> Scalar:
        """The `u` at which the stretch must end."""

    @abc.abstractmethod
    def outgrown(self, u: Scalar, r: Array) -> Flag:
        """Whether other equations would serve better from here on."""

    @abc.abstractmethod
    def surroundings(self, u: Scalar) -> Any:
        """What the acceleration needs that depends on `start + u` alone: a pytree of arrays."""

    @abc.abstractmethod
    def acceleration(self, surroundings: Any, u: Scalar, r: Array) -> Array:
        """The part of r″ that does not depend on the velocity."""

    @abc.abstractmethod
    def feels_velocity(self) -> Flag:
        """Whether any lane has a `velocity_term`. Without one, a stage has half the work."""

    @abc.abstractmethod
    def velocity_term(
        self, surroundings: Any, u: Scalar, r: Array, v: Array, foreseen: Any
    ) -> Array:
        """The rest of r″."""

    def foreseen(self, began: Scalar, start: Point, u: Scalar) -> Any:
        """What is costly in the `velocity_term`, from where a step that `began` at `start` is
        expected at `u`. It is a pytree of smooth numbers, which hold near that place."""
        return ()

    def doubt(self, began: Scalar, taken: Step, foreseen: Any) -> Scalar:
        """The error in r″ at the end of a step, by its straying from what was `foreseen` there."""
        return 0.0

    @abc.abstractmethod
    def timescale(self, u: Scalar, r: Array) -> Scalar:
        """The seconds in which the acceleration turns by about a radian. It caps the step."""

    @abc.abstractmethod
    def clearance(self, u: Scalar, r: Array) -> Scalar:
        """The scaled distance from whatever can be hit. Its least value is found inside steps."""

    @abc.abstractmethod
    def boundary(self, u: Scalar, r: Array) -> Scalar | None:
        """The scaled distance to a surface where the acceleration jumps, or None if there is none.

        It is negative past the surface. A step lands on it, and the equations are renewed.
        """
