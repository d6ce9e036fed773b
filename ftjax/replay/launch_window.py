"""The span of lift-offs from which a plan's route can be flown."""

import numpy as np

from ftjax.core.vectors import norm
from ftjax.forces.world import World
from ftjax.places.escape import Escape
from ftjax.places.given import endpoint_of
from ftjax.places.launch import Launch
from ftjax.plans.records import PlanRecord

FAR = 60_000.0  # km from the Earth, at which a small burn turns the plane of a transfer


def launch_window(plan: PlanRecord) -> tuple[float, float] | None:
    """Its opening and its closing, or None if the plan does not begin with a `Launch`."""
    launch = plan.legs[0].asked[0] if plan.legs else None
    if not isinstance(launch, Launch) or (lift_off := plan.launch) is None:
        return None
    leg, world = plan.legs[0], World.of(plan.model)
    lunar = [burn.t0 for burn in leg.burns if burn.body == "moon"]
    lunar += [] if leg.flyby_time is None else [leg.flyby_time]
    if lunar:
        line = world.moon.states(np.array([min(lunar)]))[0][0]
    elif isinstance(leg.target, Escape):
        line = np.asarray(leg.target.excess_velocity)
    else:
        target = endpoint_of(leg.target, plan.model, world, leg.end)
        line = target.states(np.array([leg.end]))[0][0]
        if not norm(line) > FAR:
            return lift_off.t, lift_off.t
    return launch.window(lift_off, line)
