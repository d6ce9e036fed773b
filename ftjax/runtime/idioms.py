"""Ways to index, branch and share a result that XLA compiles well inside a kernel."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ftjax.core.types import Count, Flag, Rows, Scalar
from ftjax.runtime import kernel


def where_any(wanted: Flag, work: Callable[[], Any], otherwise: Any) -> Any:
    """`work()` in the `wanted` lanes, and `otherwise` in the rest. Skipped if none is wanted."""

    def chosen() -> Any:
        return jax.tree.map(lambda *sides: jnp.where(wanted, *sides), work(), otherwise)

    return if_needed(wanted.any(), chosen, otherwise)


def if_needed(needed: Flag, work: Callable[[], Any], otherwise: Any) -> Any:
    """`work()`, or if that is not `needed`, perhaps `otherwise`.

    Only a CPU skips work. A GPU would have to ask the host whether to, which takes longer.
    """
    return lax.cond(needed, work, lambda: otherwise) if kernel.on_cpu() else work()


def when(condition: Flag, change: Callable[[Any], Any], value: Any) -> Any:
    """`if_needed`, for a `change` to a `value` that `lax.cond` would copy."""
    if condition is True or not kernel.on_cpu():
        return change(value)
    start = condition, value
    return lax.while_loop(lambda pair: pair[0], lambda pair: (False, change(pair[1])), start)[1]


def turns(needed: Count, enough: int) -> Count:
    """A loop's bound: what is `needed`, or on a GPU a fixed one that is always `enough`."""
    return needed if kernel.on_cpu() else enough


def table_rows(table: Array, index: Array) -> Array:
    """`table[index]`, clamped, for a large constant table."""
    return lax.stop_gradient(table).at[index].get(mode="clip", wrap_negative_indices=False)


def row(array: Rows, index: Count) -> Array:
    """`array[index]` with a traced index, which is clamped and never wraps round."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def with_row(array: Array, index: Count, value: Array) -> Array:
    """`array.at[index].set(value)` without a scatter, which a kernel cannot hold."""
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def once(array: Array) -> Array:
    """`array`, computed once. On a CPU, XLA would repeat cheap operations for each use."""
    return _once.bind(array) if isinstance(array, jax.core.Tracer) else array


def cos_and_sin(xp: Any, angle: Scalar) -> tuple[Scalar, Scalar]:
    """The cosine and sine, each computed once, in derivatives too. `xp` is NumPy or `jax.numpy`."""
    return _cos_and_sin(angle) if xp is jnp else (xp.cos(angle), xp.sin(angle))


@jax.custom_jvp
def _cos_and_sin(angle: Scalar) -> tuple[Scalar, Scalar]:
    return once(jnp.cos(angle)), once(jnp.sin(angle))


@_cos_and_sin.defjvp
def _cos_and_sin_jvp(primals: tuple, tangents: tuple) -> tuple[Any, Any]:
    cos, sin = _cos_and_sin(*primals)
    turn = once(tangents[0])
    return (cos, sin), (-sin * turn, cos * turn)


def by_its_gradient(function: Callable[..., tuple[Scalar, Scalar]]) -> Callable[..., Any]:
    """A costly `function` of scalars, whose gradient is taken once for any number of tangents.

    It returns its value, and then a number that has no derivative.
    """
    shared = jax.custom_jvp(function)

    @shared.defjvp
    def _(primals: tuple, tangents: tuple) -> tuple[Any, Any]:
        found = jax.value_and_grad(lambda own: function(*own), has_aux=True)(primals)
        (value, other), slopes = jax.tree.map(once, found)
        return (value, other), (sum(map(jnp.multiply, slopes, tangents)), jnp.zeros_like(other))

    return shared


def _kept_apart(array: Array) -> Array:
    # An `optimization_barrier` is dropped before fusion on jax 0.10, and a call is not.
    call = kernel.xla_metadata_call
    return array if call is None else call(lambda x: x, inlineable="false")(array)


_once = Primitive("once")
_once.def_impl(lambda array: array)
_once.def_abstract_eval(lambda array: array)
ad.deflinear2(_once, lambda cotangent, _: [once(cotangent)])
batching.defvectorized(_once)
mlir.register_lowering(_once, lambda _, array: [array])
mlir.register_lowering(_once, mlir.lower_fun(_kept_apart, multiple_results=False), platform="cpu")


def while_loop(
    xp: Any, going: Callable[[Any], Any], advance: Callable[[Any], Any], state: Any
) -> Any:
    """`lax.while_loop`, or a Python loop if `xp` is NumPy."""
    if xp is jnp:
        return lax.while_loop(going, advance, state)
    while going(state):
        state = advance(state)
    return state
