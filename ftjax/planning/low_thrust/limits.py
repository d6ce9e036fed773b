"""Whether a spiral keeps its request's constraints and rests, as it really flies."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import is_traced
from ftjax.core.records import State
from ftjax.core.status import Status
from ftjax.core.vectors import orbit_axes
from ftjax.planning.flights import record_of
from ftjax.planning.low_thrust.refusal import BrokenError
from ftjax.planning.shooting.docking import DockedLeg
from ftjax.planning.shooting.path import dips
from ftjax.planning.wording import label_of
from ftjax.plans.records import SETTINGS, PlanRecord
from ftjax.plans.sight import InView, SightLimit
from ftjax.replay.legs import FlownLeg, Replay
from ftjax.replay.sight.limits import sight_faults
from ftjax.targeting.path import PathConstraint
from ftjax.targeting.terms import Constraint, Trajectory
from ftjax.targeting.trial import Dynamics, Trial


def broken_limit(spiral: DockedLeg) -> BrokenError | None:
    """The refusal for the first that it breaks."""
    request, record = spiral.request, spiral.record
    rest, least = record.shortest_rest(request.ship), request.case.min_coast
    if rest < least:
        return _refusal(
            spiral, f"a min_coast of {least:g} s", f"a rest is {rest:,.0f} s", gated=True
        )
    if not request.goal.constraints:
        return None
    # Whether the tank holds enough is asked afterwards.
    ship = dataclasses.replace(request.ship, dry_mass=1e-3, cargo=0.0, propellant=record.start.mass)
    replay = Replay(record_of(PlanRecord, request.journey._replace(ship=ship), [spiral]))
    unseen = sight_faults(replay)
    for k, own in enumerate(request.goal.constraints):
        name = f"constraints[{k}]{label_of(own)}"
        if k in unseen:
            return _refusal(spiral, name, unseen[k], gated=isinstance(own, InView))
        if (
            not isinstance(own, SightLimit)
            and not (least := _least(spiral, replay.legs[0], own)) >= 0
        ):
            fault = f"it is {least:.4g}, and must reach 0"
            return _refusal(spiral, name, fault, timed=not isinstance(own, PathConstraint))
    return None


def _refusal(spiral: DockedLeg, name: str, fault: str, **kind: bool) -> BrokenError:
    error = BrokenError(
        f"was found that keeps {name}: in the nearest spiral, of {spiral.record.dv:.3f} km/s, "
        f"{fault}. Ease it, or give another date or max_flight."
    )
    vars(error).update(kind)
    return error


def _least(spiral: DockedLeg, leg: FlownLeg, constraint: Any) -> float:
    if isinstance(constraint, PathConstraint):
        return float(dips(spiral.request, leg, constraint)[1].min(initial=np.inf))
    if isinstance(constraint, Constraint):
        return float(np.min(constraint.slack(_trajectory(spiral, leg))))
    return float(np.min([np.min(own) for own in jax.tree.leaves(constraint(_trial(spiral, leg)))]))


def _trajectory(spiral: DockedLeg, leg: FlownLeg) -> Trajectory:
    burns = spiral.record.burns
    dv, mass, t0, dt = np.array([(burn.dv, burn.mass, burn.t0, burn.dt) for burn in burns]).T
    lit = leg.states(t0)
    lunar = np.array([[burn.body == "moon"] for burn in burns])
    r, v = np.array([lit.r, lit.v]) - lunar * np.array(spiral.request.origin.moon(t0))
    direction = (np.array([burn.local for burn in burns])[:, None] @ orbit_axes(r, v))[:, 0]
    return Trajectory(
        dv, mass, t0 - leg.begin, dt, 0.5 * dt, direction, r, v, np.ones(0), leg.begin
    )


def _trial(spiral: DockedLeg, leg: FlownLeg) -> Trial:
    request, record = spiral.request, spiral.record

    def state_at(t: Any) -> State | None:
        if is_traced(t):
            return None
        found = leg.states(np.ravel(t).clip(leg.begin, leg.end))
        return State(*(own.reshape(*np.shape(t), *own.shape[1:]) for own in found))

    return Trial(
        residual=jnp.zeros(6),
        mismatch=jnp.zeros(6),
        slack=jnp.ones(1),
        dv=record.dv,
        propellant=record.propellant,
        enough=record.propellant <= request.mass - request.reserve,
        depart=leg.begin,
        arrive=leg.end,
        burns=record.burns,
        status=Status.OK.value,
        _entries=State(*leg.marks),
        _lunar=jnp.zeros(len(leg.marks.t), bool),
        _ship=request.ship,
        _dynamics=Dynamics.of(request.origin.model, request.options.solver, SETTINGS["rtol"]),
        _probe=state_at,
    )
