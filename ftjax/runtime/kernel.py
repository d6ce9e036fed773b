"""Compiling a loop of small operations as one CPU kernel."""

import math
from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.custom_batching import custom_vmap
from jax.extend.core import Jaxpr, JaxprEqn, subjaxprs

try:
    from jax.experimental.scheduling_groups import xla_metadata_call
except ImportError:  # it is experimental, and only speed is lost without it
    xla_metadata_call = None  # type: ignore[assignment]

# What XLA can emit inside a kernel. It ends the process on some other operations, such as a
# scatter, a sort, a LAPACK routine or a callback, so one that is not listed is not risked.
_FUSES = frozenset(
    """
    abs acos acosh add add_any and asin asinh atan atan2 atanh broadcast_in_dim cbrt ceil clamp
    closed_call concatenate cond convert_element_type copy cos cosh custom_jvp_call
    custom_linear_solve custom_vmap_call div dynamic_slice dynamic_update_slice eq erf erfc exp
    exp2 expm1 floor gather ge gt integer_pow iota is_finite jit le le_to log log1p logistic lt
    lt_to max min mul ne neg not once or pad pow rem reshape rev round rsqrt scan select_n sign sin
    sinh slice split sqrt square squeeze stack stop_gradient sub tan tanh tile transpose unstack
    while xor
    """.split()  # noqa: SIM905
)
_SUMS = frozenset(
    [
        "argmax",
        "argmin",
        "reduce_and",
        "reduce_max",
        "reduce_min",
        "reduce_or",
        "reduce_prod",
        "reduce_sum",
    ]
)
_LARGEST_SUM = 2048  # numbers, past which XLA hands a sum or a product to a library


# Code that is traced as it is lowered knows its platform, which need not be this machine's.
lowering_for_cpu = jax.make_user_context(default_value=None)


def on_cpu() -> bool:
    """Whether work goes to a CPU now, by default or inside `jax.default_device`."""
    if lowering_for_cpu.value is not None:
        return lowering_for_cpu.value
    chosen = jax.default_device.value or jax.default_backend()
    return getattr(chosen, "platform", chosen) == "cpu"


def can_fuse() -> bool:
    """Whether this JAX has the hook that `one_kernel` needs."""
    return xla_metadata_call is not None


def one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of array pytrees, compiled on a CPU as one call with no dispatch inside it.

    XLA's CPU runtime otherwise schedules each operation of a loop on its own, which costs more
    than the arithmetic on a six-vector. Every traced value must come in as an argument. Under
    `vmap` the calls run one after another, so none waits for the slowest.

    On a GPU, or if it holds an operation that a kernel cannot, it is a plain `jit`.
    """
    plain = jax.jit(function)

    def reading_every_argument(*args: Any) -> Any:
        # On jax 0.10 the compiler aborts if a kernel leaves an argument unread. The barriers
        # below keep it from folding these reads away.
        first_numbers = [leaf.ravel()[:1].sum(dtype=float) for leaf in jax.tree.leaves(args)]
        return plain(*args), sum(first_numbers)

    def kernel(*args: Any) -> Any:
        marks = {"xla_cpu_small_call": "true", "inlineable": "false"}
        call = xla_metadata_call(reading_every_argument, **marks)
        return lax.optimization_barrier(call(*lax.optimization_barrier(args)))[0]

    def on_backend(*args: Any) -> Any:
        if not (can_fuse() and on_cpu()):
            return plain(*args)
        if unfusable(jax.make_jaxpr(plain)(*args).jaxpr):
            return plain(*args)
        # Only leaves go in: JAX cannot batch the derivative of a `custom_vmap` with a None.
        leaves, structure = jax.tree.flatten(args)

        def of_leaves(whole: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *own: whole(*jax.tree.unflatten(structure, own))

        return _one_by_one(of_leaves(kernel), of_leaves(plain))(*leaves)

    return on_backend


def _one_by_one(function: Callable[..., Any], unfused: Callable[..., Any]) -> Callable[..., Any]:
    """`function` of arrays, whose calls under `vmap` run one after another."""
    single = custom_vmap(function)

    @single.def_vmap
    def _(_: int, varies: list[bool], *arrays: Any) -> Any:
        if not any(varies):  # but its tangents do, which JAX batches itself
            results = unfused(*arrays)
            return results, jax.tree.map(lambda _: False, results)

        def one(own: list[Any]) -> Any:
            rest = iter(own)
            return single(*(next(rest) if v else x for x, v in zip(arrays, varies, strict=True)))

        results = lax.map(one, [x for x, v in zip(arrays, varies, strict=True) if v])
        return results, jax.tree.map(lambda _: True, results)

    return single


def unfusable(jaxpr: Jaxpr) -> set[str]:
    """The names of the operations in `jaxpr` that keep it from being one kernel."""
    own = {operation.primitive.name for operation in jaxpr.eqns if not _fuses(operation)}
    return own.union(*map(unfusable, subjaxprs(jaxpr)))


def _fuses(operation: JaxprEqn) -> bool:
    name = operation.primitive.name
    if name in _SUMS:
        return all(
            math.prod(getattr(x.aval, "shape", ())) <= _LARGEST_SUM for x in operation.invars
        )
    return name in _FUSES
