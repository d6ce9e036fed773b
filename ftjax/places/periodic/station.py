"""The stations "nrho" and "dro": one path for all dates, solved a year at a time when it is wanted.

Each year is a coast of its own, on a fixed calendar, so the path is the same whatever was asked
first. Over its first two months it is joined to the year before by small jumps in the velocity,
which stand for station-keeping. Where no coast lasts the year, it is kept so throughout.
"""

import dataclasses
import functools
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.inputs import as_number, is_traced
from ftjax.core.records import State
from ftjax.core.time import Date, as_time, to_iso
from ftjax.ephemeris.sources import last_change, load_table
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.places.periodic.corrector import NoPathError
from ftjax.places.periodic.pattern import PatchPoints, Pattern, with_a_moon
from ftjax.places.station import EPOCH, require_covered
from ftjax.places.track import Track
from ftjax.runtime.devices import on_host

_YEAR, _JOIN = 365.25 * DAY, 60 * DAY
_NEW_YEAR = EPOCH - 70 * DAY  # so that the epoch is just past a join


class PeriodicStation(eqx.Module):
    """A station that follows a three-body orbit, on any date."""

    pattern: Pattern = eqx.field(static=True)

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """Where it is at `t`, which may be an array of times. It cannot be traced."""
        if is_traced((t := as_time(t), model)):
            raise ValueError(
                f"t or model is traced, and {self.pattern.name} is solved for each. Make a Track "
                "outside jit and grad, by its track method, and use that."
            )
        times = np.ravel(as_number("t", t, "s"))
        require_covered(load_table(with_a_moon(model).ephemeris, "moon"), times)
        r, v = np.empty((2, times.size, 3))
        # A year at a time, so that the years between two far dates are not solved.
        years = (times - _NEW_YEAR) // _YEAR
        for year in np.unique(years):
            some = times[rows := years == year]
            there = self.track(some.min(), some.max(), model).state(some, model)
            r[rows], v[rows] = there.r, there.v
        return State(t, r.reshape(*t.shape, 3), v.reshape(*t.shape, 3))

    def track(self, first: Date, last: Date, model: Model = DEFAULT_MODEL) -> Track:
        """Its path in `model` over at least these dates, as far as the ephemeris reaches."""
        ends = [
            float(as_number(*each, "s"))
            for each in (("first", as_time(first)), ("last", as_time(last)))
        ]
        if ends[1] < ends[0]:
            raise ValueError(f"last is {ends[0] - ends[1]:g} s before first. Give them in order.")
        calendar = _calendar(self.pattern, _Keyed.of(with_a_moon(model)))
        nodes, known = calendar.nodes, calendar.nodes.known
        low, high = np.clip(nodes.around(*ends), known.start, known.stop - 1)
        numbers = np.arange(low, high + 1)
        with on_host():
            states = np.array([calendar.state(number) for number in numbers.tolist()])
        name, _, period, _ = self.pattern
        return Track(nodes.times(numbers), states[:, :3], states[:, 3:], name, cycle=period)


class SavedStation(str):
    """The id of a periodic station that was read from a file, with the track `saved` there."""

    saved: Track

    def __new__(cls, name: str, saved: Track) -> Self:
        station = super().__new__(cls, name)
        station.saved = saved
        return station

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedStation, (str(self), self.saved)


class _Calendar:
    """A pattern's years in one model. Each is a mapping from a node's number to its state."""

    def __init__(self, nodes: PatchPoints) -> None:
        self.nodes = nodes
        self._first = nodes.around(_NEW_YEAR, _NEW_YEAR)[0]
        self._length, self._overlap = (round(each / nodes.spacing) for each in (_YEAR, _JOIN))
        self._year, self._join = map(functools.cache, (self._solve_year, self._solve_join))

    def state(self, number: int) -> np.ndarray:
        into = (number - self._first) % self._length
        try:
            return (self._join if into < self._overlap else self._year)(number - into)[number]
        except NoPathError:
            date = to_iso(self.nodes.times(np.array(number)))[:10]
            raise ValueError(
                f"No path in this model follows the {self.nodes.pattern.name} near {date}. Give a "
                "model that is nearer to the real sky."
            ) from None

    def _solve_year(self, start: int) -> dict[int, np.ndarray]:
        numbers = self.nodes.padded(start, start + self._length + self._overlap)
        paths = self.nodes.following(numbers)
        try:
            states = paths.coast()
        except NoPathError:
            states = paths.kept()
        return dict(zip(numbers.tolist(), states, strict=True))

    def _solve_join(self, start: int) -> dict[int, np.ndarray]:
        numbers, before = list(range(start, start + self._overlap + 1)), start - self._length
        if numbers[0] not in self.nodes.known:
            return self._year(start)
        if numbers[-1] not in self.nodes.known:
            return self._year(before)
        old, new = (np.array([self._year(year)[k] for k in numbers]) for year in (before, start))
        states = self.nodes.joining(np.array(numbers), old, new).kept()
        return dict(zip(numbers, states, strict=True))


@dataclasses.dataclass(frozen=True)
class _Keyed:
    """A model that is hashed by its numbers, which may be arrays."""

    model: Model = dataclasses.field(compare=False)
    key: Any

    @classmethod
    def of(cls, model: Model) -> "_Keyed":
        leaves, structure = jax.tree.flatten(model)
        numbers = (np.asarray(x).tobytes() if eqx.is_array(x) else x for x in leaves)
        return cls(model, (structure, *numbers, last_change(model.ephemeris)))


@functools.lru_cache(maxsize=16)
def _calendar(pattern: Pattern, keyed: _Keyed) -> _Calendar:
    return _Calendar(PatchPoints(pattern, keyed.model))
