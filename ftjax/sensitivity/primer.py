"""`primer`: what one more small burn would save, at each time of a plan."""

import math

import numpy as np

from ftjax.core.status import Status
from ftjax.numerics.packing import row_of
from ftjax.planning.shooting.docking import propagations_of
from ftjax.planning.shooting.fit import fits
from ftjax.plans.records import PlanRecord
from ftjax.runtime.devices import on_host
from ftjax.sensitivity.reopen import AGAIN, reopen, require_route
from ftjax.targeting.primer import Primer, primer_of


def primer(plan: PlanRecord) -> Primer:
    """Lawden's primer vector along each leg of `plan`, in the plan's own model and limits.

    It is the gradient of the least Δv in the ship's velocity, with its sign changed. Where its
    `magnitude` is over one on a coast, a burn along it would lower the cost.
    """
    require_route(plan)
    plan.require_no_table("a primer")
    if plan.edited or not plan.burns:
        why = "was edited" if plan.edited else "has no burns"
        raise ValueError(f"plan {why}, so it has no primer. Give one from ftjax.plan, with burns.")
    if not _is_least_dv(plan):
        raise ValueError("plan has an objective, constraints or a keep_out, so it has no primer.")
    with on_host(), np.errstate(all="ignore"):
        request, candidate, _ = reopen(
            plan, [k for k, leg in enumerate(plan.legs) if leg.burns], plan.goal
        )
        ((_, solved, solutions),) = fits(request, candidate, AGAIN._replace(iterations=0))
        if solutions.found.status[0] == Status.NOT_CONVERGED:
            raise ValueError("plan does not meet its target, so it has no primer. Plan it again.")
        flights = map(propagations_of, request.legs, solved.legs)
        legs = [
            primer_of(request.propagator, row_of(flight, 0), solutions[0], k)
            for k, flight in enumerate(flights)
        ]
    return Primer._make(map(np.concatenate, zip(*legs, strict=True)))


def primer_peak(plan: PlanRecord) -> float:
    """The primer's greatest length on a coast, or NaN for a plan that has no primer."""
    has_one = plan.ok and plan.burns and not (plan.edited or plan.steered) and _is_least_dv(plan)
    return primer(plan).peak if has_one else math.nan


def _is_least_dv(plan: PlanRecord) -> bool:
    return plan.goal.objective == "dv" and not (plan.goal.constraints or plan.goal.keep_out)
