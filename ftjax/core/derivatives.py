"""Derivative rules: NaN where no derivative exists, and every mode built from forward mode."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.flatten_util import ravel_pytree
from jax.interpreters import ad, batching, mlir

from ftjax.core.types import Flag


def by_forward_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give `function`, which has few inputs and forward derivatives, those of any mode and order.

    Each is a forward Jacobian times the tangent. That transposes, so a loop needs no tape. Every
    traced value must come in as an argument, and every result must be a float.
    """
    wrapped = jax.custom_jvp(function)

    @functools.partial(wrapped.defjvp, symbolic_zeros=True)
    def _(primals: Any, tangents: Any) -> Any:
        changes = jax.tree.leaves(tangents)
        moving = [k for k, tangent in enumerate(changes) if _moves(tangent)]
        change = jnp.concatenate([jnp.zeros(0), *(changes[k].ravel() for k in moving)])

        def differentiated(*args: Any) -> Any:
            leaves, structure = jax.tree.flatten(args)
            start, unravel = ravel_pytree([leaves[k] for k in moving])

            def moved(numbers: Array) -> Any:
                new = dict(zip(moving, unravel(numbers), strict=True))
                merged = [new.get(k, leaf) for k, leaf in enumerate(leaves)]
                return (function(*jax.tree.unflatten(structure, merged)),) * 2

            return jax.jacfwd(moved, has_aux=True)(start)

        jacobian, value = by_forward_mode(differentiated)(*primals)
        return value, jax.tree.map(lambda columns: columns @ change, jacobian)

    return wrapped


def with_jacobian(function: Callable[..., Array], jacobian: Callable[..., Array]) -> Any:
    """`function(leaves, *rest)`, whose derivatives come from `jacobian(moving, leaves, *rest)`.

    The Jacobian's last axis runs over the numbers in the leaves whose indices are `moving`. It
    may have forward derivatives of its own. The `rest` are taken as constant.
    """
    wrapped = jax.custom_jvp(function)

    @functools.partial(wrapped.defjvp, symbolic_zeros=True)
    def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
        moving = tuple(k for k, tangent in enumerate(tangents[0]) if _moves(tangent))
        columns = by_forward_mode(functools.partial(jacobian, moving))(*primals)
        return wrapped(*primals), _product(columns, [tangents[0][k] for k in moving])

    return wrapped


@jax.jit
def _product(jacobian: Array, changes: list[Array]) -> Array:
    return jacobian @ jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, changes)])


def _moves(tangent: Any) -> bool:
    return not isinstance(tangent, SymbolicZero) and tangent.dtype != jax.dtypes.float0


def differentiable_only_if(ok: Flag, results: Any, inputs: Any) -> Any:
    """`results`, whose derivatives in all the `inputs` are NaN wherever they are not `ok`.

    A result that the caller leaves out, or masks with `where`, puts no NaN in a gradient.
    """
    leaves = [leaf for leaf in jax.tree.leaves(inputs) if isinstance(leaf, jax.core.Tracer)]
    link = sum((leaf.sum() for leaf in leaves if leaf.dtype == float), jnp.float64(0.0))
    return jax.tree.map(lambda result: _linked(ok, result, link), results)


@jax.custom_jvp
def _linked(ok: Flag, result: Array, link: Array) -> Array:
    return result


@_linked.defjvp
def _linked_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    ok, result, _ = primals
    ok, link = (jnp.broadcast_to(array, jnp.shape(result)) for array in (ok, tangents[2]))
    return _linked(*primals), tangents[1] + _spoiled.bind(link, ok)


def _forward(tangent: Array, ok: Flag) -> Array:
    return jnp.where(ok, jnp.zeros_like(tangent), jnp.nan)


def _backward(cotangent: Array, _: Any, ok: Flag) -> list[Any]:
    if isinstance(cotangent, ad.Zero):
        return [None, None]
    return [_forward(cotangent, ok | (cotangent == 0)), None]


def _batched(args: tuple, axes: tuple) -> tuple[Array, int]:
    return _spoiled.bind(*jax.vmap(lambda *pair: pair, tuple(axes))(*args)), 0


# Multiplying by NaN would do, except that a zero cotangent must stay zero.
_spoiled = Primitive("spoiled")
_spoiled.def_impl(_forward)
_spoiled.def_abstract_eval(lambda tangent, _: tangent)
ad.defjvp(_spoiled, lambda change, _, ok: _spoiled.bind(change, ok), None)
ad.primitive_transposes[_spoiled] = _backward
batching.primitive_batchers[_spoiled] = _batched
mlir.register_lowering(_spoiled, mlir.lower_fun(_forward, multiple_results=False))
