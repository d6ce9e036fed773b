"""Guards against the two process states in which JAX gives wrong numbers, or none."""

import os
from typing import Any

import jax

_started = _forked = False


def require_working_jax() -> None:
    """Refuse to go on with float64 off, or in a fork of a process that had started JAX."""
    if _forked:
        raise ValueError(
            "This process was forked from one that had used JAX, whose threads do not survive a "
            'fork. Start your workers with multiprocessing.get_context("spawn").'
        )
    if not jax.enable_x64.value:
        raise ValueError(
            "JAX's float64 is off, and in float32 a position is many km wrong. Turn it on with "
            'jax.config.update("jax_enable_x64", True), or call ftjax inside jax.enable_x64(True).'
        )


def note_jax_started(*_: Any, **__: Any) -> None:
    """Record that JAX has traced, compiled or loaded a program, and so has its threads."""
    global _started
    _started = True


def _after_fork() -> None:
    global _forked
    _forked = _started


jax.monitoring.register_event_duration_secs_listener(note_jax_started)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
