"""`primer`: what one more small burn would save, at each time of a plan."""

import math

import numpy as np

from ftjax.core.status import Status
from ftjax.planning.primer import Primer, primer_of
from ftjax.planning.refine import Fit, effort_for
from ftjax.planning.sortie import chosen_ends, propagation_of
from ftjax.plans.records import PlanRecord
from ftjax.runtime.devices import on_host
from ftjax.sensitivity.reopen import AGAIN, reopen, require_route
from ftjax.targeting.solve import Job, solve
from ftjax.targeting.transcription import Propagator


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
    with on_host():
        legs = [_along(plan, k) for k, leg in enumerate(plan.legs) if leg.burns]
    return Primer._make(map(np.concatenate, zip(*legs, strict=True)))


def primer_peak(plan: PlanRecord) -> float:
    """The primer's greatest length on a coast, or NaN for a plan that has no primer."""
    has_one = plan.ok and plan.burns and not (plan.edited or plan.steered) and _is_least_dv(plan)
    return primer(plan).peak if has_one else math.nan


def _is_least_dv(plan: PlanRecord) -> bool:
    return plan.goal.objective == "dv" and not (plan.goal.constraints or plan.goal.keep_out)


def _along(plan: PlanRecord, k: int) -> Primer:
    request, guess, problem = reopen(plan, k, plan.goal)
    setting = Propagator(request.world, plan.solver)
    (found,) = solve(setting, [Job(problem, effort_for(problem, AGAIN._replace(iterations=0)))])
    if found.status == Status.NOT_CONVERGED:
        raise ValueError("plan does not meet its target, so it has no primer. Plan it again.")
    fit = Fit(guess.moved_to(request, found), problem, found)
    return primer_of(setting, propagation_of(request, chosen_ends(request, fit)[0], fit)[0], found)
