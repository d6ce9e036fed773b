"""The terms that a goal adds to the least Δv: other objectives, and the user's constraints."""

import dataclasses
from typing import Any

import jax
import numpy as np

from ftjax.core.vectors import norm
from ftjax.numerics.packing import row_of, stacked
from ftjax.planning.candidates import Candidates
from ftjax.planning.request import Request
from ftjax.plans.sight import InView, MaxEclipse, SightLimit
from ftjax.targeting.layout import blank_legs
from ftjax.targeting.linearise import Linearising
from ftjax.targeting.links import Shape
from ftjax.targeting.path import PATH_MARGIN, AtWorstPoints, KeepOut, PathConstraint
from ftjax.targeting.problem import Problem
from ftjax.targeting.sight import BriefEclipses, SeenBurns
from ftjax.targeting.terms import Constraint, EarliestArrival, Objective
from ftjax.targeting.transcription import Transcription, free_in
from ftjax.targeting.trial import Dynamics
from ftjax.targeting.trial_terms import OwnConstraint, OwnFunction, OwnObjective, View

_REACH = 0.02, 600.0  # of a revolution and in seconds, round each point at which a path is held


def own_constraints(request: Request) -> dict[str, Any]:
    """The user's, by name. A keep-out applies to a hold point, which must itself be outside."""
    named = {f"constraints[{k}]": own for k, own in enumerate(request.goal.constraints)}
    if not request.options.holds_sight:
        named = {name: own for name, own in named.items() if not isinstance(own, SightLimit)}
    radius = min(request.goal.keep_out, request.target.hold_distance - 3 * PATH_MARGIN)
    return named | ({"keep_out": KeepOut(np.float64(radius))} if radius > 0 else {})


def path_constraints(request: Request) -> dict[str, PathConstraint | MaxEclipse]:
    """Those of them that hold along the path."""
    return {
        name: own
        for name, own in own_constraints(request).items()
        if isinstance(own, PathConstraint | MaxEclipse)
    }


def view_margins(request: Request, candidates: Candidates, view: InView) -> np.ndarray:
    """The seconds before each burn, and those after it, for which a site must see the ship."""
    margins = np.full((2, *candidates.t.shape), view.margin)
    # A ship does not coast on the ground, and its view from there hardly changes.
    margins[int(request.target.grounded), candidates.steered] = 0.0
    return margins


def with_own_terms(
    request: Request, candidates: Candidates, problem: Problem, flight: np.ndarray
) -> Problem:
    """The `problem` of the least Δv, with the terms of the request's goal."""
    goal = request.goal
    bare = problem
    last = len(problem.legs) - 1
    if goal.objective == "dv" and not (goal.constraints or goal.keep_out):
        return problem
    dynamics = Dynamics.of(request.origin.model, request.options.solver, problem.rtol[0])
    views = [View(dynamics, leg.frames) for leg in candidates.legs]

    def traced(name: str, function: Any, k: int) -> tuple[OwnFunction, View, np.ndarray]:
        key = name, k, views[k].frames, candidates.legs[k].t.shape[1], jax.tree.structure(bare)
        if key not in (known := request.options.traced):
            one = row_of(bare, 0)
            known[key] = OwnFunction.of(name, function, views[k], blank_legs(one, Shape.of(one))[k])
        return known[key], stacked([views[k]]), np.ones((1, known[key].values))

    for k, (own, table) in enumerate(zip(request.legs, candidates.legs, strict=True)):
        terms: dict[str, Constraint] = {}
        watched = -(-np.isfinite(table.watched[0]).sum() // 3) * 3
        for name, given in own_constraints(own).items():
            if isinstance(given, Constraint):
                terms[name] = stacked([given])
            elif isinstance(given, InView):
                common = stacked([(given.network, views[k])])
                terms[name] = SeenBurns(*common, table.firing, *view_margins(own, table, given))
            elif not isinstance(given, PathConstraint | MaxEclipse):
                terms[name] = OwnConstraint(*traced(name, given, k))
            elif watched:
                before = np.nan_to_num(
                    table.watched.take(np.arange(watched), 1, mode="clip"), nan=-1.0
                )
                reach = np.array([min(_REACH[0] * own.target.period, _REACH[1])])
                scale = 0.25 * problem.legs[k].cuts.length
                terms[name] = (
                    BriefEclipses(*stacked([(given.seconds, views[k])]), before, reach)
                    if isinstance(given, MaxEclipse)
                    else AtWorstPoints(*stacked([(given, views[k])]), before, reach, scale)
                )
        problem = problem.with_leg(k, problem.legs[k].constrained(**terms))
    if goal.objective == "time":
        problem = problem._replace(objective=EarliestArrival(flight))
    elif isinstance(goal.objective, Objective):
        problem = problem._replace(objective=stacked([goal.objective]))
    elif goal.objective != "dv":
        problem = problem._replace(
            objective=OwnObjective(*traced("objective", goal.objective, last))
        )
    return (
        _scaled(request, problem)
        if any(map(callable, (goal.objective, *goal.constraints)))
        else problem
    )


def _scaled(request: Request, problem: Problem) -> Problem:
    """`problem`, with each value of the user's functions in units of its gradient."""
    layout, numbers = request.propagator.numbers(problem)
    work = Linearising(layout, request.options.solver, free_in(layout, np.abs(numbers).max(axis=0)))
    program = Transcription(work, request.world.common(), numbers)
    jets = program(np.arange(len(numbers)), np.zeros((len(numbers), program.size)))
    steepness = norm(jets[..., 1:])
    steepness = np.where(steepness > 0, steepness, 1.0)
    for k, leg in enumerate(problem.legs):
        scaled = {
            name: dataclasses.replace(term, scale=steepness[:, layout.values.slacks[k][name]])
            for name, term in leg.constraints.items()
            if isinstance(term, OwnConstraint)
        }
        problem = problem.with_leg(k, leg.constrained(**scaled))
    if isinstance(problem.objective, OwnObjective):
        return problem._replace(
            objective=dataclasses.replace(problem.objective, scale=steepness[:, :1])
        )
    return problem
