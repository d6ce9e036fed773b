"""Where a place is at a time that may be traced."""

from typing import Any

import jax.numpy as jnp

from ftjax.core.constants import MOON_SPHERE
from ftjax.core.inputs import is_traced
from ftjax.core.records import State
from ftjax.core.types import Scalar
from ftjax.core.vectors import norm
from ftjax.flight.propagate import propagate
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.places.catalogue import station
from ftjax.places.entry import Entry
from ftjax.places.locate import require_in_space
from ftjax.places.offset import Offset, hold_point_shift
from ftjax.places.place import require_one_place
from ftjax.places.sites import EXACT
from ftjax.places.station import free_elements


def state_of(name: str, place: Any, t: Scalar, model: Model) -> State:
    """That of the argument of this `name`, with no mass. NaN if the place does not exist then."""
    require_one_place(name, place)
    if isinstance(place, Entry) or free_elements(place):
        raise ValueError(f"{name} leaves a choice, and this call makes none. Use ftjax.plan.")
    if isinstance(place, State):
        if not is_traced(place):
            require_in_space(place, model, World.of(model))
        flight = propagate(place, t - place.t, model=model, rtol=EXACT, solver=CRAFT_SOLVER)
        return State(t, jnp.where(flight.ok, flight.final.r, jnp.nan), flight.final.v)
    if isinstance(place, Offset):
        base, moon = state_of(name, place.place, t, model), jnp.stack(World.of(model).moon.state(t))
        own = jnp.stack([base.r, base.v])
        lunar = model.moon & (norm(base.r - moon[0]) < 2 * MOON_SPHERE)  # which holds the DRO
        r, v = own + hold_point_shift(place.rtn, *jnp.where(lunar, own - moon, own))
        return State(t, r, v)
    return (station(place) if isinstance(place, str) else place).state(t, model)
