"""One arc on `diffeqsolve`, with the same forces and the same engine as the fused kernel."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ftjax.core.inputs import as_choice
from ftjax.core.status import Status, first_failure
from ftjax.core.types import Scalar, Vector
from ftjax.flight.arc import ARC, MAX_STEPS, Arc, ArcEnd, Physics, opened, surface_hit
from ftjax.flight.motion import Motion
from ftjax.forces.world import Structure, World
from ftjax.numerics.ode.events import Reading
from ftjax.numerics.ode.runge_kutta import SOLVERS
from ftjax.runtime import kernel


def as_solver(solver: Any) -> Any:
    """One of `SOLVERS`, for the fused kernel; or an explicit Diffrax solver, for `diffeqsolve`."""
    if isinstance(solver, str):
        return as_choice("solver", solver, SOLVERS)
    from ftjax.numerics.ode import by_diffrax  # here, since Diffrax takes long to import

    return by_diffrax.as_explicit(solver)


def solver_for(solver: Any, world: World) -> Any:
    """`as_solver`, or Diffrax's own of that name if a CPU cannot fly this `world` in one kernel."""
    forces, structure = jax.tree.flatten(world.plug_ins)
    shapes = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in forces)
    fuses = kernel.can_fuse() and (not world.plug_ins or _fuses(world.structure, structure, shapes))
    return as_solver(solver) if fuses or not kernel.on_cpu() else as_diffrax_solver(solver)


@functools.lru_cache(maxsize=64)
def _fuses(kind: Structure, structure: Any, shapes: tuple) -> bool:
    """Whether plug-in forces of this `kind` use only operations that a kernel can hold."""

    def acceleration(plug_ins: Any, scalar: Scalar, vector: Vector) -> Vector:
        world = World(scalar, scalar, scalar, plug_ins, None, None, (), kind)  # type: ignore[arg-type]
        return world.plugged_in((scalar, vector, vector, scalar), vector, vector)

    traced = jax.make_jaxpr(acceleration)(structure.unflatten(shapes), np.ones(1), np.ones((3, 1)))
    return not kernel.unfusable(traced.jaxpr)


def as_diffrax_solver(solver: Any) -> Any:
    """`as_solver`, where a name means Diffrax's own solver of that name."""
    from ftjax.numerics.ode import by_diffrax

    solver = as_solver(solver)
    return by_diffrax.named(solver) if isinstance(solver, str) else solver


@jax.numpy_rank_promotion("allow")
def fly_arc_by_diffrax(physics: Physics, world: World, arc: Arc) -> ArcEnd:
    """Where `arc` ends, with forward derivatives only. Its `clearance` is not measured."""
    from ftjax.numerics.ode.by_diffrax import integrate

    # The equations are written for lanes, so this ship is a single lane.
    lane = ARC.of_lanes(ARC.to_lanes(jnp, arc)[:, None])
    arc_start = opened(physics, world.common(), lane, jnp.zeros((0, 1)))
    fixed = lax.stop_gradient(arc_start.motion)
    flown = integrate(
        physics.solver,
        functools.partial(_acceleration, arc_start.motion),
        functools.partial(_clearance, fixed),
        (arc.r, arc.v),
        arc_start.duration[0],
        arc.rtol,
        MAX_STEPS,
    )
    status = first_failure(
        (arc_start.status[0] != Status.OK.value, arc_start.status[0]),
        (flown.status != Status.OK.value, flown.status),
        (flown.stopped, surface_hit(flown.r, arc.floors)),
    )
    reached = arc.start + flown.u, flown.r, flown.v, flown.u, jnp.nan
    began = arc_start.direction[:, 0], arc_start.entry[:, 0]
    return ArcEnd(*reached, *began, flown.steps.astype(float), status.astype(float))


# Each is jitted so that JAX transforms it once, however often Diffrax calls it.
@jax.jit
@jax.numpy_rank_promotion("allow")
def _acceleration(motion: Motion, u: Scalar, r: Vector, v: Vector) -> Vector:
    u, r, v = (array[..., None] for array in (u, r, v))
    return motion.about_the_earth(u, r).total_acceleration(u, r, v)[:, 0]


@jax.jit
@jax.numpy_rank_promotion("allow")
def _clearance(motion: Motion, u: Scalar, r: Vector, v: Vector) -> Reading:
    u, r, v = (array[..., None] for array in (u, r, v))
    value, rate = Reading.of(motion.about_the_earth(u, r).clearance, u, r, v)
    return Reading(value[0], rate[0])
