"""The plug-in interface: a force is a record with one method."""

import abc

from ftjax.core.pytree import Printable
from ftjax.core.records import State
from ftjax.core.types import Scalar, Vector


class Sky(Printable):
    """The Moon's and the Sun's positions (km from the Earth) now, and the model's GMs (km³/s²)."""

    moon: Vector
    sun: Vector
    gm_earth: Scalar
    gm_moon: Scalar
    gm_sun: Scalar


class Force(Printable):
    """An acceleration to add to gravity: subclass this, and pass it in `Model(forces=[...])`.

    Numeric fields are differentiable, and changing their values compiles nothing.
    """

    @abc.abstractmethod
    def acceleration(self, state: State, sky: Sky) -> Vector:
        """km/s², Earth-centred J2000. It is traced, so write it with `jax.numpy`."""
