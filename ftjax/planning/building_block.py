"""`shooting`: a leg's shooting problem, open to a residual or an objective of the user's own."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ftjax.core.inputs import as_float
from ftjax.core.records import Burn, Ship
from ftjax.core.status import Result, Status, first_failure
from ftjax.core.types import Count, Scalar
from ftjax.forces.world import World
from ftjax.planning.gradients import AGAIN
from ftjax.planning.plan import Plan
from ftjax.planning.reopen import reopen, require_route
from ftjax.targeting.implicit import burns_of
from ftjax.targeting.problem import Problem
from ftjax.targeting.shooting import shoot


class Trial(Result):
    """One choice of burns, flown forward from the origin and backward from the target.

    `mismatch` is the gap where the two meet (km, then km/s), and `residual` is that gap scaled
    for a solver: the burns dock if it is zero. `slack` holds the limits and the floors, scaled,
    and none is negative if they are kept. `dv` is in km/s and `propellant` in kg.
    """

    residual: Array
    mismatch: Array
    slack: Array
    dv: Scalar
    propellant: Scalar
    depart: Scalar
    arrive: Scalar
    burns: tuple[Burn, ...]
    status: Count


class Shooting(eqx.Module):
    """Call it on `x` for a `Trial`. It is traced, with exact derivatives in `x` and the ship.

    `x` has a row for each burn: the changes from the plan in its three components of Δv and in
    the time of its impulse centroid, in units of `scale` (km/s and s). So `x0`, all zeros, is the
    plan. The first and the last burn's components are prograde, radial and normal.
    """

    _world: World
    _problem: Problem
    _steering: tuple[tuple[str, str], ...] = eqx.field(static=True)

    @property
    def x0(self) -> np.ndarray:
        """The plan's own unknowns."""
        return np.zeros((len(self._steering), 4))

    @property
    def scale(self) -> Array:
        """What a change of one in `x` stands for. It is zero for a time that is pinned."""
        steps = self._problem.scales.unknowns
        return jnp.column_stack([steps.dv, steps.times])[: len(self._steering)]

    def __call__(self, x: Array, ship: Ship | None = None) -> Trial:
        x = as_float("x", x)
        if x.size != self.x0.size:
            raise ValueError(f"x has shape {x.shape}. Give {self.x0.shape}, as x0 has.")
        return _trial(self, x.reshape(self.x0.shape), ship or self._problem.ship)


def shooting(plan: Plan, leg: int = 0) -> Shooting:
    """The shooting problem of one leg of `plan`, with the plan as its starting point."""
    require_route(plan)
    with_burns = [k for k, each in enumerate(plan.legs) if each.burns]
    if leg not in with_burns:
        raise ValueError(f"leg is {leg!r}, and the legs with burns are {with_burns}. Give one.")
    steering = tuple((burn.frame, burn.body) for burn in plan.legs[leg].burns)
    return Shooting(World.of(plan.model), reopen(plan, plan.legs[leg], AGAIN), steering)


@jax.jit
def _trial(block: Shooting, x: Array, ship: Ship) -> Trial:
    problem, guess = block._problem, block._problem.guess
    mass = problem.mass + ship.full_mass - problem.ship.full_mass
    problem = problem._replace(ship=ship, mass=mass, reserve=ship.empty_mass)
    change = jnp.pad(x * block.scale, ((0, guess.times.size - len(x)), (0, 0)))
    unknowns = guess._replace(dv=guess.dv + change[:, :3], times=guess.times + change[:, 3])
    terms, shot = shoot(block._world, problem, unknowns)
    flown = burns_of(problem, shot)
    burns = tuple(
        Burn(problem.epoch + flown.ignition[k], flown.duration[k], flown.direction[k], *how)
        for k, how in enumerate(block._steering)
    )
    return Trial(
        residual=terms.equal,
        mismatch=terms.equal
        * jnp.repeat(jnp.stack([problem.scales.length, problem.scales.speed]), 3),
        slack=terms.slack,
        dv=flown.total,
        propellant=ship.mass_flow * flown.duration[: len(x)].sum(),
        depart=burns[0].t0,
        arrive=burns[-1].t0 + burns[-1].dt,
        burns=burns,
        status=first_failure((~jnp.isfinite(terms.equal).all(), Status.NO_SOLUTION)),
    )
