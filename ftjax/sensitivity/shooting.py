"""`shooting`: a leg's shooting problem, open to a residual or an objective of the user's own."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.inputs import arrays_for, as_float
from ftjax.core.records import Ship
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.plans.records import Goal, PlanRecord
from ftjax.sensitivity.changes import with_ship
from ftjax.sensitivity.derivative_rules import trial
from ftjax.sensitivity.reopen import AGAIN, frames_of, reopen, require_one, require_route
from ftjax.targeting.layout import is_unknown
from ftjax.targeting.problem import Centre, Problem
from ftjax.targeting.terms import Evaluation, Trajectory
from ftjax.targeting.trial import Dynamics, Frames, Trial, trial_of


class Shooting(eqx.Module):
    """Call it on `x` for a `Trial`. It is traced, with exact derivatives in `x` and the ship.

    `x` has a row for each burn: the changes from the plan in its three components of Δv and in
    the time of its impulse centroid, in units of `scale` (km/s and s). So `x0`, all zeros, is the
    plan. The first and the last burn's components are prograde, radial and normal. An arrival
    with no burn has a row for its time, and what the ends leave free fills further rows, as does
    the state at a flyby.
    """

    _model: Model
    _problem: Problem
    _frames: Frames = eqx.field(static=True)
    _solver: str = eqx.field(static=True)
    _free: tuple[int, ...] = eqx.field(static=True)  # of the ends' and the nodes' unknowns

    @property
    def x0(self) -> np.ndarray:
        """The plan's own unknowns."""
        return np.zeros((len(self._problem.legs[0].burns.lunar) - (-len(self._free) // 4), 4))

    @property
    def scale(self) -> Array:
        """What a change of one in `x` stands for. It is zero for what may not change."""
        burns = self._problem.legs[0].burns
        ends = _end_scales(self._problem)[np.array(self._free, int)]
        ends = jnp.pad(ends, (0, -ends.size % 4)).reshape(-1, 4)
        return jnp.vstack([jnp.column_stack([burns.dv.scale, burns.times.scale]), ends])

    def __call__(self, x: Array, ship: Ship | None = None) -> Trial:
        x = as_float("x", x)
        if x.size != self.x0.size:
            raise ValueError(f"x has shape {x.shape}. Give {self.x0.shape}, as x0 has.")
        problem = self._problem
        count = len(self._problem.legs[0].burns.lunar)
        of_ends = x.ravel()[4 * count :]
        x = x.reshape(-1, 4)[:count]
        departure, burns = problem.departure, problem.legs[0].burns
        dv, times = burns.dv, burns.times
        if ship is not None:
            require_one("ship", ship, Ship)
            # What the other legs burn stays as planned.
            mass = departure.mass + ship.full_mass - departure.ship.full_mass
            reserve = departure.reserve + ship.empty_mass - departure.ship.empty_mass
            problem = with_ship(problem, ship, mass, reserve)
        dv = dv._replace(value=x[:, :3] * dv.scale + dv.value)
        times = times._replace(value=x[:, 3] * times.scale + times.value)
        problem = problem.with_leg(
            0, problem.legs[0]._replace(burns=burns._replace(dv=dv, times=times))
        )
        if self._free:
            problem = _with_ends_moved(problem, self._free, of_ends[: len(self._free)])
        flown = trial(self._solver, World.of(self._model), problem)
        dynamics = Dynamics.of(self._model, self._solver, AGAIN.rtol)
        return _as_trial(self._frames, dynamics, problem, *flown)


def shooting(plan: PlanRecord, leg: int = 0) -> Shooting:
    """The shooting problem of one leg of `plan`, with the plan as its starting point."""
    require_route(plan)
    plan.require_no_table("shooting")
    with_burns = [k for k, own in enumerate(plan.legs) if own.burns]
    if leg not in with_burns:
        raise ValueError(f"leg is {leg!r}, and the legs with burns are {with_burns}. Give one.")
    with np.errstate(all="ignore"):
        problem = reopen(plan, [int(leg)], Goal(min_coast=plan.goal.min_coast)).problem
    if not plan.enough:
        # The ship was loaded to arrive with just what the later legs burn.
        reserve = problem.departure.reserve + sum(
            later.propellant for later in plan.legs[int(leg) + 1 :]
        )
        mass = np.minimum(problem.departure.mass, plan.ship.full_mass)
        problem = problem._replace(departure=problem.departure._replace(mass=mass, reserve=reserve))
    # A user's mismatch is in inertial axes, however many laps the coast has.
    (own,) = problem.legs
    problem = problem.with_leg(0, own._replace(cuts=own.cuts._replace(centre=Centre())))
    free = tuple(np.flatnonzero(_end_scales(problem)).tolist())
    return Shooting(plan.model, problem, frames_of(plan.legs[int(leg)]), plan.solver, free)


def _end_scales(problem: Problem) -> Any:
    (leg,) = problem.legs
    parts = jax.tree.leaves((leg.origin, leg.target, leg.cuts.nodes), is_unknown)
    scales = [part.scale for part in parts if is_unknown(part)]
    xp = arrays_for(scales)
    return xp.concatenate([np.zeros(0), *map(xp.ravel, scales)])


def _with_ends_moved(problem: Problem, free: tuple[int, ...], x: Array) -> Problem:
    change = np.eye(_end_scales(problem).size)[:, free] @ x
    (leg,) = problem.legs
    anchors = leg.origin, leg.target, leg.cuts.nodes
    parts, structure = jax.tree.flatten(anchors, is_unknown)
    for k, part in enumerate(parts):
        if is_unknown(part):
            own = change[: np.size(part.scale)]
            change = change[np.size(part.scale) :]
            parts[k] = part._replace(
                value=own.reshape(np.shape(part.scale)) * part.scale + part.value
            )
    origin, target, nodes = jax.tree.unflatten(structure, parts)
    return problem.with_leg(
        0, leg._replace(origin=origin, target=target, cuts=leg.cuts._replace(nodes=nodes))
    )


@functools.partial(jax.jit, static_argnums=0)
def _as_trial(
    frames: Frames, dynamics: Dynamics, problem: Problem, trajectory: Trajectory, defects: Array
) -> Trial:
    return trial_of(
        frames, dynamics, Evaluation(trajectory, problem, problem.legs[0], defects, 0.0)
    )
