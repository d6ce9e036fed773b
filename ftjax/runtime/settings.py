"""Carrying JAX's settings to another thread. Its `with` blocks hold in their own thread alone."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import jax

R = TypeVar("R")

# Those that decide what is computed, where, and what counts as an error.
_SETTINGS: tuple[Any, ...] = (
    jax.enable_x64,
    jax.default_device,
    jax.default_matmul_precision,
    jax.numpy_dtype_promotion,
    jax.numpy_rank_promotion,
    jax.debug_nans,
    jax.debug_infs,
)


def with_present_settings(function: Callable[..., R]) -> Callable[..., R]:
    """Wrap `function` so that it runs on any thread under this thread's current settings."""
    values = [setting.value for setting in _SETTINGS]

    def call(*args: Any) -> R:
        with contextlib.ExitStack() as stack:
            for setting, value in zip(_SETTINGS, values, strict=True):
                stack.enter_context(setting(value))
            return function(*args)

    return call
