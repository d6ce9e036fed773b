"""The zeros, the peaks and the positive spans of many functions of time at once.

A `Measure` is given the index of a function and a time for each value that is wanted.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ftjax.core.table import least_of_each

Measure: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]

_ON_TIME = 1e-5  # seconds
_MOST_ITERATIONS = 40
_SLOPE_STEP = 0.01  # seconds each way
_BULGE = 2.0  # of what a concave function could gain between samples, for one that is nearly so


class Spans(NamedTuple):
    """The function `which` each belongs to is positive from `start` to `end`."""

    which: np.ndarray
    start: np.ndarray
    end: np.ndarray


def zeros(
    measure: Measure,
    index: np.ndarray,
    early: np.ndarray,
    late: np.ndarray,
    within: float = _ON_TIME,
) -> np.ndarray:
    """When `measure` is zero in each bracket, by false position with Anderson and Björck's weights.

    A bracket with no change of sign gives its `late` end.
    """
    if not early.size:
        return early
    kept, last = early.copy(), late.copy()
    at_kept = measure(index, kept)
    at_last = measure(index, last)
    last = np.where(at_kept == 0, kept, last)
    rows = np.flatnonzero(at_kept * at_last < 0)
    for _ in range(_MOST_ITERATIONS):
        if not rows.size:
            break
        step = at_last[rows] * (kept[rows] - last[rows]) / (at_last[rows] - at_kept[rows])
        value = measure(index[rows], last[rows] + step)
        crossed = value * at_last[rows] < 0
        weight = 1 - value / at_last[rows]
        kept[rows] = np.where(crossed, last[rows], kept[rows])
        at_kept[rows] = np.where(
            crossed, at_last[rows], np.where(weight > 0.1, weight, 0.5) * at_kept[rows]
        )
        last[rows], at_last[rows] = last[rows] + step, value
        # From a nearly level end the steps are short too, but they gain little.
        rows = rows[((np.abs(step) > within) | (weight < 0.9)) & (value != 0)]
    return last


def turning_points(
    measure: Measure, index: np.ndarray, early: np.ndarray, late: np.ndarray
) -> np.ndarray:
    """When `measure` is level in each bracket."""

    def slope(index: np.ndarray, t: np.ndarray) -> np.ndarray:
        return measure(index, t + _SLOPE_STEP) - measure(index, t - _SLOPE_STEP)

    return zeros(slope, index, early, late, within=0.1 * _SLOPE_STEP)


def positive_spans(measure: Measure, t: np.ndarray, values: np.ndarray) -> Spans:
    """Every span in which a function is positive, given a row of `values` of each at the times `t`.

    A span or a gap may be far shorter than a step, as long as the samples show its function's
    peak or dip. So the first two samples and the last two should be close together.
    """
    positive = values > 0
    index, before = (positive[:, :-1] != positive[:, 1:]).nonzero()
    brackets = [(index, t[before], t[before + 1])]

    steps = np.diff(t)
    rises = np.diff(values) > 0
    index, k = ((rises[:, :-1] != rises[:, 1:]) & (rises[:, 1:] == positive[:, 1:-1])).nonzero()
    left, middle, right = (values[index, k + j] for j in range(3))
    ratio = steps[k + 1] / steps[k]
    bulge = np.maximum(np.abs(middle - left) * ratio, np.abs(middle - right) / ratio)
    hopeful = _BULGE * bulge >= np.abs(middle)
    index, k, middle = index[hopeful], k[hopeful], middle[hopeful]
    if index.size:
        turn = turning_points(measure, index, t[k], t[k + 2])
        crosses = (measure(index, turn) > 0) != (middle > 0)
        index, k, turn = index[crosses], k[crosses], turn[crosses]
        brackets += [(index, t[k], turn), (index, turn, t[k + 2])]

    index, early, late = map(np.concatenate, zip(*brackets, strict=True))
    first, last = (np.flatnonzero(positive[:, end]) for end in (0, -1))
    edges = zeros(measure, index, early, late), t[0].repeat(first.size), t[-1].repeat(last.size)
    times = np.concatenate(edges)
    index = np.concatenate([index, first, last])
    order = np.lexsort((times, index))
    return Spans(index[order[::2]], times[order[::2]], times[order[1::2]])


def overlaps(one: Spans, other: Spans) -> Spans:
    """Where both functions of each index are positive."""
    index = np.concatenate([one.which, other.which] * 2)
    times = np.concatenate([one.start, other.start, one.end, other.end])
    order = np.lexsort((times, index))
    both = np.flatnonzero(np.where(order < times.size // 2, 1, -1).cumsum() == 2)
    return Spans(index[order[both]], times[order[both]], times[order[both + 1]])


def greatest(measure: Measure, t: np.ndarray, values: np.ndarray, spans: Spans) -> np.ndarray:
    """Each span's greatest `measure`, where `values` at the times `t` peak about where it does."""
    first = np.searchsorted(t, spans.start).clip(1, t.size - 1)
    counts = np.maximum(np.searchsorted(t, spans.end) - first, 1)
    owner = np.arange(counts.size).repeat(counts)
    samples = first[owner] + np.arange(owner.size) - (counts.cumsum() - counts)[owner]
    best = samples[least_of_each(owner, -values[spans.which[owner], samples])]
    early, middle, late = t.take(best + np.c_[-1:2], mode="clip").clip(spans.start, spans.end)
    times = early, middle, late, turning_points(measure, spans.which, early, late)
    return np.max([measure(spans.which, own) for own in times], axis=0)
