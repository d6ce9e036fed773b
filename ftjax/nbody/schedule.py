"""Cutting a duration into steps and samples, and a long run into pieces for the progress bar."""

import dataclasses
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import is_traced
from ftjax.core.progress import progress_bar
from ftjax.core.types import Scalar
from ftjax.nbody import engine
from ftjax.nbody.checks import check_memory
from ftjax.nbody.state import Accuracy, Clock, Cursor, Scheme, Snapshots
from ftjax.nbody.steppers import fixed_step
from ftjax.nbody.symplectic import WEIGHTS
from ftjax.nbody.system import System

_MOST_TICKS = 2.0**50
_ROUNDING = 1e-12  # a duration this near a whole number of steps takes that number
_WORK_PER_PIECE = 1e7  # force evaluations of one pair: about a tenth of a second
_ADAPTIVE_PULLS = 300  # a guess at the force evaluations from one tick to the next


def lay_out(
    scheme: Scheme, origin: Scalar, duration: Scalar, step: Scalar, samples: int | None
) -> tuple[Clock, Any]:
    """Equal steps no longer than `step`, and the ticks of the samples, from 0 to the last."""
    traced = is_traced((duration, step))
    xp = jnp if traced else np
    steps = xp.abs(duration) / step * (1 - _ROUNDING)
    if not traced and steps > _MOST_TICKS:
        raise ValueError(
            f"duration is {duration:g} s and step is {step:g} s, which is {steps:.1e} steps. "
            "Give a longer step."
        )
    if samples is None:
        samples = 2 if traced else max(int(np.ceil(steps)), 1) + 1
    elif not isinstance(samples, int | np.integer) or samples < 2:
        raise ValueError(f"samples is {samples!r}. Give a whole number, at least 2 for the ends.")
    check_memory(samples, scheme.pairs.count, 0)
    usable = (steps <= _MOST_TICKS) & (step > 0)
    stride = xp.where(usable, xp.maximum(xp.ceil(steps / (samples - 1)), 1), 1).astype(np.int64)
    sense = xp.where(duration < 0, -1.0, 1.0).astype(np.float64)
    span = xp.where(usable, sense * duration, np.nan)
    return Clock(origin, span, stride * (samples - 1), sense), stride * xp.arange(samples)


def fly(
    scheme: Scheme,
    system: System,
    clock: Clock,
    accuracy: Accuracy,
    cursor: Cursor | None,
    marks: Any,
    progress: bool,
) -> tuple[Cursor, Snapshots]:
    """`engine.advance`. Outside a trace a long run goes in pieces, so Ctrl-C can stop it too."""
    if is_traced((system, clock, accuracy, cursor, marks)):
        if fixed_step.suits(scheme, system) and not is_traced(marks):
            scheme = dataclasses.replace(scheme, stride=int(marks[1]))
        return engine.advance(scheme, system, clock, accuracy, cursor, marks)

    cursor = engine.start(scheme.pairs, system, clock.sense) if cursor is None else cursor
    pulls = len(WEIGHTS[scheme.method]) if scheme.method in WEIGHTS else _ADAPTIVE_PULLS
    ticks = int(clock.ticks)
    pieces = min(int(ticks * pulls * (len(scheme.pairs) + 5) / _WORK_PER_PIECE), ticks, 10**6)
    if pieces < 2 or is_traced(cursor):  # under `jit`, even constants give a traced cursor
        return engine.advance(scheme, system, clock, accuracy, cursor, marks)

    ends = np.linspace(0, ticks, pieces + 1).astype(np.int64)[1:]
    groups = np.split(marks, np.searchsorted(marks, ends[:-1], side="right"))
    width = max(map(len, groups)) + 1  # one shape for all, so one compilation
    parts = []
    with progress_bar("Simulating", pieces, progress) as advance_bar:
        for group, end in zip(groups, ends, strict=True):
            stops = np.append(group, np.full(width - len(group), end))
            cursor, samples = engine.advance(scheme, system, clock, accuracy, cursor, stops)
            part = jax.device_get(samples)
            if len(group):
                parts.append(jax.tree.map(operator.itemgetter(slice(len(group))), part))
            advance_bar(1)
    return cursor, jax.tree.map(lambda *rows: np.concatenate(rows), *parts)
