"""The stations "nrho" and "dro": one path for all dates, solved a year at a time when it is wanted.

Each year is a coast of its own, on a fixed calendar, so the path is the same whatever was asked
first. Over its first two months it is joined to the year before by small jumps in the velocity,
which stand for station-keeping. Where no coast lasts the year, it is kept so throughout.
"""

import dataclasses
import functools
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np

from ftjax.core.constants import DAY, HOUR, OBLIQUITY
from ftjax.core.inputs import as_choice, as_number, is_traced
from ftjax.core.records import State
from ftjax.core.schema import checked
from ftjax.core.time import Date, as_time, to_iso
from ftjax.ephemeris.sources import last_change, load_table
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.places.endpoint import Endpoint
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.periodic.corrector import NoPathError
from ftjax.places.periodic.pattern import DRO, NRHO, PatchPoints, Pattern, with_a_moon
from ftjax.places.place import Outline, Place, Reader
from ftjax.places.station import EPOCH, require_covered
from ftjax.places.tracks.periodic_endpoint import PeriodicEndpoint
from ftjax.places.tracks.track import Track, rows_over, saved_span
from ftjax.runtime.devices import on_host

_YEAR, _JOIN = 365.25 * DAY, 60 * DAY
_NEW_YEAR = EPOCH - 70 * DAY  # so that the epoch is just past a join


_TRACED_MARGIN = 10 * DAY  # round a plan's times, within which a derivative may move them
_PATTERNS = {pattern.name: pattern for pattern in (NRHO, DRO)}
# No conic describes a three-body orbit. These a, e and i stand in: the NRHO is polar to the
# ecliptic with its perilune in the north, and the DRO is retrograde.
_CONICS = {
    "nrho": (37_250.0, 0.91, OBLIQUITY + np.pi / 2),
    "dro": (80_000.0, 0.0, OBLIQUITY - np.pi),
}


class PeriodicStation(Place):
    """A station that follows a three-body orbit, on any date.

    It has no formula, so a file holds its path. One from a file keeps to what was `saved`.
    """

    file_key: ClassVar[str] = "station"

    pattern: Pattern = eqx.field(static=True)
    saved: Track | None = eqx.field(default=None, repr=False)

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
        named = ("first", first), ("last", last)
        ends = [float(as_number(name, as_time(date), "s")) for name, date in named]
        if ends[1] < ends[0]:
            raise ValueError(f"last is {ends[0] - ends[1]:g} s before first. Give them in order.")
        calendar = _calendar(self.pattern, _Keyed.of(with_a_moon(model)))
        nodes, known = calendar.nodes, calendar.nodes.known
        low, high = np.clip(nodes.around(*ends), known.start, known.stop - 1)
        numbers = np.arange(low, high + 1)
        with on_host():
            states = np.array([calendar.state(number) for number in numbers.tolist()])
        r, v = np.hsplit(states, 2)
        return Track(nodes.times(numbers), r, v, self.pattern.name, cycle=self.pattern.period)

    def _track_as_saved(self, model: Model, first: float, last: float) -> Track:
        if (saved := self.saved) is None:
            return self.track(first, last, model)
        if first < saved.t[0] or last > saved.t[-1]:
            saved = _overlaid(self.track(first, last, model), saved)
        return rows_over(saved, first, last)

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        track = functools.partial(self._track_as_saved, model)
        return PeriodicEndpoint(self, model, world, track, self.pattern.period)

    def outline(self) -> Outline:
        a, e, i = _CONICS[self.pattern.name]
        return Orbit(a, e, i, 0.0, np.pi / 2, epoch=EPOCH, body="moon").outline()

    @property
    def label(self) -> str:
        return self.pattern.name

    def catalogue_row(self, model: Model) -> tuple[str, ...]:
        return f"Moon, {self.pattern.family}", "-", "-", f"{self.pattern.period / HOUR:.2f}"

    def is_station(self, model: Model) -> bool:
        return model.moon

    def require_one(self, name: str) -> None:
        """It is always one."""

    def traceable(self, model: Model, first: float, last: float) -> Place:
        return self._track_as_saved(model, first - _TRACED_MARGIN, last + _TRACED_MARGIN)

    def for_file(self, model: Model, times: np.ndarray) -> Place:
        return PeriodicStation(self.pattern, self._track_as_saved(model, *saved_span(times)))

    def to_file(self, times: np.ndarray) -> Any:
        if self.saved is None:
            return self.pattern.name
        return self.saved.to_file(times) | {"station": self.pattern.name}

    @classmethod
    def from_file(cls, key: str, document: dict[str, Any], read: Reader) -> "SavedStation":
        name = checked(document["station"], str, f"{key}.station")
        name = as_choice(f"{key}.station", name, _PATTERNS)
        return SavedStation(name, read(key, {"track": document.get("track")}))


def _overlaid(track: Track, saved: Track) -> Track:
    """`track`, but for the span of the `saved` one."""
    before, after = track.t < saved.t[0], track.t > saved.t[-1]
    fields = (track.t, saved.t), (track.r, saved.r), (track.v, saved.v)
    t, r, v = (np.concatenate([own[before], kept, own[after]]) for own, kept in fields)
    return Track(t, r, v, track.name, cycle=track.cycle)


class SavedStation(str):
    """The id of a periodic station that was read from a file, with the track `saved` there."""

    saved: Track

    def __new__(cls, name: str, saved: Track) -> Self:
        station = super().__new__(cls, name)
        station.saved = saved
        return station

    @property
    def place(self) -> PeriodicStation:
        """The station that keeps to that track."""
        return PeriodicStation(_PATTERNS[self], self.saved)

    def __reduce__(self) -> tuple[Any, ...]:
        return SavedStation, (str(self), self.saved)


class _Calendar:
    """A pattern's years in one model. Each is a mapping from a node's number to its state."""

    def __init__(self, nodes: PatchPoints) -> None:
        self.nodes = nodes
        self._first = nodes.around(_NEW_YEAR, _NEW_YEAR)[0]
        self._length, self._overlap = (round(span / nodes.spacing) for span in (_YEAR, _JOIN))
        self._year, self._join = map(functools.cache, (self._solve_year, self._solve_join))

    def state(self, number: int) -> np.ndarray:
        into = (number - self._first) % self._length
        try:
            return (self._join if into < self._overlap else self._year)(number - into)[number]
        except NoPathError:
            date = to_iso(self.nodes.times(np.array(number)))[:10]
            raise ValueError(
                f"No path in this model follows the {self.nodes.pattern.name} near {date}. Give a "
                "model that is nearer to the full force model."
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
        numbers = list(range(start, start + self._overlap + 1))
        before = start - self._length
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
