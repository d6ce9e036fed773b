"""The burns of an operation as a `Plan`, or the reason why there are none."""

import math
from collections.abc import Sequence
from typing import Any

from ftjax.core.inputs import one_record
from ftjax.core.records import Burn, Limits, Ship, State
from ftjax.forces.model import DEFAULT_FLOORS, Model
from ftjax.mission.from_burns import plan_of_leg, planned_burns
from ftjax.mission.plan import Plan
from ftjax.places.given import AnyPlace
from ftjax.plans.records import SETTINGS, Goal, Leg


def as_ship(ship: Any) -> Ship:
    """`ship`, if it is one ship that is already on its own."""
    ship = one_record("ship", ship, Ship)
    if ship.booster is not None:
        raise ValueError(
            "ship has a booster, which a craft on its station has dropped. Leave it out."
        )
    return ship


def plan_between(
    start: State,
    burns: Sequence[Burn],
    end: float,
    ship: Ship,
    model: Model,
    goal: Goal | None = None,
    nodes: Sequence[State] = (),
    place: AnyPlace | None = None,
) -> Plan:
    """From a state with a full tank, to the state that the `burns` lead to at the time `end`.

    Both are near any `place` that was asked for.
    """
    begin, anchor = float(start.t), State(start.t, start.r, start.v, ship.full_mass)
    limits = Limits(begin, begin, end - begin, end)
    anywhere: Any = None
    planned = planned_burns(tuple(burns), ship, end)
    leg = Leg(
        start, anywhere, anchor, end, planned, limits, asked=(place, place), nodes=tuple(nodes)
    )
    return plan_of_leg(leg, ship, model, DEFAULT_FLOORS, goal or Goal(None, (), float(ship.rest)))


def refused(place: AnyPlace, date: float, ship: Ship, model: Model, reason: str) -> Plan:
    """A plan with no route."""
    numbers = float(date), (), math.nan, math.nan, dict(SETTINGS)
    return Plan(False, reason, place, place, model, ship, DEFAULT_FLOORS, *numbers)
