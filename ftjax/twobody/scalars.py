"""Scalar tools that the two-body solvers share."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from ftjax.core.types import Scalar


def broadcasting(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jnp.vectorize`, which also takes a vector beside a batch when rank promotion is strict."""
    inputs = re.findall(r"\((\w*)\)", signature.partition("->")[0])

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def broadcast(*args: Array) -> Any:
            ranks = [jnp.ndim(arg) - bool(core) for arg, core in zip(args, inputs, strict=True)]
            lifted = (
                lax.expand_dims(arg, range(max(ranks) - rank))
                for arg, rank in zip(args, ranks, strict=True)
            )
            return jnp.vectorize(function, signature=signature)(*lifted)

        return broadcast

    return decorate


def implicit_root(residual: Callable[[Scalar], Scalar], root: Scalar) -> Scalar:
    """`root`, with the derivatives of every order that `residual(root) = 0` implies.

    The search that found it is never differentiated, so it may loop and branch freely.
    """
    return lax.custom_root(residual, root, lambda _, found: found, lambda slope, y: y / slope(1.0))


def polynomial(coefficients: Sequence[float], x: Scalar) -> Scalar:
    """c₀ + c₁x + c₂x² + ..., unrolled so that XLA fuses it, where `jnp.polyval` would loop."""
    total: Scalar = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def safe_sqrt(x: Scalar) -> Array:
    """The square root, with a value and a derivative of zero at and below zero."""
    return jnp.where(x <= 0, 0.0, jnp.sqrt(jnp.where(x <= 0, 1.0, x)))
