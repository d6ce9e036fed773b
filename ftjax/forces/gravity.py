"""The gravity that a model's flags switch on, written as plug-ins like any other force."""

import numpy as np

from ftjax.core.constants import EARTH_J2, EARTH_RADIUS
from ftjax.core.records import State
from ftjax.core.types import Vector
from ftjax.forces.force import Force, Sky
from ftjax.forces.laws import oblateness, tide

_POLE = np.array([0.0, 0.0, 1.0])


class MoonTide(Force):
    """The Moon's pull on the ship, less its pull on the Earth."""

    def acceleration(self, state: State, sky: Sky) -> Vector:
        return tide(sky.gm_moon, state.r, sky.moon)


class SunTide(Force):
    """The Sun's pull on the ship, less its pull on the Earth."""

    def acceleration(self, state: State, sky: Sky) -> Vector:
        return tide(sky.gm_sun, state.r, sky.sun)


class Oblateness(Force):
    """The Earth's J2, about the J2000 pole."""

    def acceleration(self, state: State, sky: Sky) -> Vector:
        return oblateness(sky.gm_earth, EARTH_J2, EARTH_RADIUS, _POLE, state.r)
