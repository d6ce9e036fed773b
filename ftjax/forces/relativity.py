"""The first post-Newtonian correction to the Earth's gravity."""

from ftjax.core.records import State
from ftjax.core.types import Vector
from ftjax.forces.force import Force, Sky
from ftjax.forces.laws import post_newtonian


class Relativity(Force):
    """The Earth's Schwarzschild term, which advances the perigee by 6π·GM/(c²·p) a revolution."""

    def acceleration(self, state: State, sky: Sky) -> Vector:
        """km/s²."""
        return post_newtonian(sky.gm_earth, state.r, state.v)
