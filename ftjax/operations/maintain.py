"""`maintain`: the burns that keep a craft in its box, or in its band of altitude."""

from collections.abc import Sequence

import numpy as np

from ftjax.core.constants import DAY, MAX_FLIGHT
from ftjax.core.inputs import as_items, as_scalar, one_record
from ftjax.core.records import DEFAULT_SHIP, Ship, State
from ftjax.core.time import Date, one_time
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.mission.plan import Plan
from ftjax.operations.band import in_the_band
from ftjax.operations.box import in_the_box
from ftjax.operations.keeper import CannotKeepError, Keeper
from ftjax.operations.outcome import as_ship, refused
from ftjax.places.given import AnyPlace, as_place, endpoint_of, name_of, place_of
from ftjax.places.orbits.slot import GeoSlot
from ftjax.places.station import require_covered
from ftjax.plans.records import Goal
from ftjax.plans.sight import InView
from ftjax.runtime.devices import on_host

MAX_BOX = np.radians(1.0)

_HIGHEST = 100_000.0  # km, past which the Moon moves a semi-major axis more than any drag


@on_host()
def maintain(
    place: AnyPlace,
    start: Date,
    days: float,
    *,
    box: float | None = None,
    band: float | None = None,
    ship: Ship = DEFAULT_SHIP,
    model: Model = DEFAULT_MODEL,
    constraints: Sequence[InView] = (),
    min_coast: float | None = None,
) -> Plan:
    """The burns that keep a ship at a `place` for so many `days`, up to 400.

    It starts in the place's own state. If it cannot be kept there, the plan's `reason` says why.

    Args:
        box: For a `geo_slot`: the radians to either side, in longitude and in latitude.
        band: For an Earth orbit: the km to either side of its mean semi-major axis.
        constraints: Any `InView`.
        min_coast: As for `plan`.
    """
    place, ship = as_place("place", place), as_ship(ship)
    model, t = one_record("model", model, Model, arrays=True), one_time("start", start)
    end = t + DAY * as_scalar("days", days, least="positive", most=MAX_FLIGHT / DAY)
    rest = as_scalar("min_coast", ship.rest if min_coast is None else min_coast, "s", least="zero")
    goal = Goal(None, as_items("constraints", constraints, InView, "ftjax.InView records"), rest)
    if (box is None) == (band is None):
        raise ValueError("Give a box, for a geo_slot, or else a band, for an orbit.")
    world, slot = World.of(model), place_of(place)
    require_covered(world.moon, np.array([t, end + DAY]))
    there = endpoint_of(place, model, world, t)
    if (
        there.body != "earth"
        or there.terminal
        or there.launches
        or there.free_elements
        or there.radius > _HIGHEST
    ):
        raise ValueError(
            f"place is {name_of(place)}. Give a geo_slot, or an Earth orbit with no free element. "
            "For a three-body orbit, use ftjax.station_keeping."
        )

    def new_keeper() -> Keeper:
        return Keeper(place, State(t, *there.state(t)), end, ship, model, goal)

    try:
        if box is None:
            return in_the_band(new_keeper(), as_scalar("band", band, "km", least="positive"))
        if not isinstance(slot, GeoSlot):
            raise ValueError(f"place is {name_of(place)}, and only a geo_slot has a box. Give one.")
        return in_the_box(
            slot, as_scalar("box", box, "rad", least="positive", most=MAX_BOX), new_keeper
        )
    except CannotKeepError as reason:
        return refused(place, t, ship, model, str(reason))
