"""One arc as a JAX function, for flights under `jit`, `vmap` and `grad`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from ftjax.flight.arc import ARC, ARC_END, Arc, ArcEnd, Physics, fly_lanes
from ftjax.forces.world import World
from ftjax.runtime.kernel import one_kernel

_VECTOR = 4  # columns that fill a register


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def fly_arc(physics: Physics, world: World, arc: Arc) -> ArcEnd:
    """Where `arc` ends.

    Its derivative is its small Jacobian times the tangent. That transposes, so `grad` works as
    well as `jacfwd`, in memory that does not grow with the steps.
    """
    return ARC_END.of_lanes(_one_lane(physics, world, ARC.to_lanes(jnp, arc))[:, 0])


@functools.partial(fly_arc.defjvp, symbolic_zeros=True)
def _fly_arc_jvp(physics: Physics, primals: Any, tangents: Any) -> tuple[ArcEnd, ArcEnd]:
    world, arc = primals
    numbers = jax.tree.leaves(primals[0].plug_ins)
    forces = _moving(dict(enumerate(jax.tree.leaves(tangents[0].plug_ins))))
    fields = _moving(tangents[1]._asdict())
    longer = fields.pop("duration", None)
    values = jnp.concatenate([ARC.to_lanes(jnp, arc), *(numbers[k].ravel() for k in forces)])
    rows = np.r_[(*(getattr(ARC.at, name) for name in fields), slice(ARC.size, values.size))]
    seeds = np.append(rows, [-1] * (-(rows.size + 1) % _VECTOR))

    physics = physics._replace(varied=tuple(fields), force_numbers=tuple(forces))
    end = _one_lane(physics, world, jnp.append(values, seeds))
    change = [jnp.zeros(0), *map(jnp.ravel, (*fields.values(), *forces.values()))]
    moved = end[:, 1 : 1 + rows.size] @ jnp.concatenate(change)
    moved += 0.0 if longer is None else end[:, -1] * longer
    return ARC_END.of_lanes(end[:, 0]), ARC_END.of_lanes(moved)


def _moving(tangents: dict[Any, Any]) -> dict[Any, Array]:
    return {
        key: tangent for key, tangent in tangents.items() if not isinstance(tangent, SymbolicZero)
    }


def _one_lane(physics: Physics, world: World, rows: Array) -> Array:
    return _kernel(physics)(world.common(), rows[:, None])[..., 0]


@functools.cache
def _kernel(physics: Physics) -> Callable[[World, Array], Array]:
    return one_kernel(functools.partial(fly_lanes, physics))
