"""A craft's listed states, in segments with no jump inside them, and the one for a date."""

from typing import NamedTuple

import numpy as np

from ftjax.core.records import State
from ftjax.core.time import to_iso
from ftjax.core.vectors import norm
from ftjax.io.craft import Craft

SAME_TIME = 1e-3  # seconds: dates are often typed, or written, to the millisecond

_SAME_PLACE = 100.0  # km: two predictions of one craft are seldom further apart


class Segment(NamedTuple):
    """States `y` at the times `t`, in Earth-centred J2000.

    They are the craft's from `start` to `stop`. Those outside only pad an interpolation: they are
    on the segment's path, which the craft has left or has yet to join.
    """

    craft: Craft
    t: np.ndarray
    y: np.ndarray
    start: float
    stop: float
    mass: float | None = None
    manoeuvres: tuple[tuple[float, float], ...] = ()  # when each starts and ends

    @property
    def useable(self) -> np.ndarray:
        """The indices of the states that are the craft's."""
        return np.flatnonzero(
            (self.t >= self.start - SAME_TIME) & (self.t <= self.stop + SAME_TIME)
        )

    def row_for(self, t: float) -> int:
        """The last useable state up to `t`, or else the first; with none, the nearest padding."""
        rows = self.useable if self.useable.size else np.arange(self.t.size)
        return rows[max(int(np.searchsorted(self.t[rows], t + SAME_TIME, side="right")) - 1, 0)]


def epochs(segments: list[Segment]) -> np.ndarray:
    """The times of all their states, padding too."""
    return np.concatenate([segment.t for segment in segments])


def all_states(segments: list[Segment]) -> State:
    """Every useable state, in the file's order, with masses if every segment gives one."""
    t = np.concatenate([segment.t[segment.useable] for segment in segments])
    if not t.size:
        raise ValueError(
            "it has no state from USEABLE_START_TIME to USEABLE_STOP_TIME. Check those times."
        )
    y = np.concatenate([segment.y[segment.useable] for segment in segments])
    masses = [segment.mass for segment in segments]
    return State(t, y[:, :3], y[:, 3:], None if None in masses else masses)


def state_for(segments: list[Segment], t: float) -> State:
    """A state of the segment that the craft is on at `t`: never one from beyond a manoeuvre."""
    segment = segment_at(segments, t)
    row = segment.row_for(t)
    early, late = sorted((segment.t[row], t))
    for start, end in segment.manoeuvres:
        if max(start, early) < late - SAME_TIME and end >= early:
            raise ValueError(
                f"the craft manoeuvres at {to_iso(start)}, between its state at "
                f"{to_iso(segment.t[row])} and {to_iso(t)}. Give a date on the state's side of "
                "the manoeuvre, or an OEM that covers it."
            )
    return State(segment.t[row], segment.y[row, :3], segment.y[row, 3:], segment.mass)


def segment_at(segments: list[Segment], t: float) -> Segment:
    """The segment that the craft is on at `t`, or else the last it was on, or else its first."""
    # Reversed, so that where segments meet, the one after the manoeuvre wins.
    begun = [segment for segment in reversed(segments) if segment.start <= t + SAME_TIME]
    if not begun:
        return min(segments, key=lambda segment: segment.start)
    holding = [segment for segment in begun if t <= segment.stop + SAME_TIME]
    if not holding:
        return max(begun, key=lambda segment: round(segment.stop, 3))
    chosen = max(holding, key=lambda segment: round(segment.start, 3))
    for other in holding:
        _require_one_path(chosen, other)
    return chosen


def _require_one_path(one: Segment, other: Segment) -> None:
    rows = one.useable, other.useable
    times = one.t[rows[0]].round(3), other.t[rows[1]].round(3)
    shared, own, others = np.intersect1d(*times, return_indices=True)
    apart = norm(one.y[rows[0][own], :3] - other.y[rows[1][others], :3])
    meet = shared.size == 1 and abs(one.start - other.start) > SAME_TIME
    if shared.size and not meet and apart.min() > _SAME_PLACE:
        raise ValueError(
            f"two segments have the craft {apart[0]:,.0f} km apart at {to_iso(shared[0])}. Keep "
            "one, or if they are two craft, give each its own OBJECT_NAME."
        )
