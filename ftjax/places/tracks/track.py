"""A place that follows a list of states, as an ephemeris gives them."""

import functools
from typing import Annotated, Any, ClassVar, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from msgspec import Meta, field

from ftjax.core.constants import DAY
from ftjax.core.inputs import as_number, as_scalar, as_vector, is_traced
from ftjax.core.records import State
from ftjax.core.schema import Number, Open, Triple, fields_of
from ftjax.core.time import Date, as_time, to_iso
from ftjax.core.types import Rows
from ftjax.flight.propagate import propagate
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.forces.world import World
from ftjax.places.craft import CraftEndpoint, require_in_space
from ftjax.places.endpoint import EXACT, Endpoint, States
from ftjax.places.place import Outline, Place
from ftjax.places.tracks.coasting import coasted, exists, spans_between_jumps
from ftjax.places.tracks.periodic_endpoint import PeriodicEndpoint
from ftjax.runtime.devices import on_host, to_host

_SAVED_MARGIN = 30 * DAY  # of a track that is kept round a plan's own times, to plan again

Interval: TypeAlias = Annotated[
    list[Number], Meta(min_length=2, max_length=2, description="a start and a stop")
]


class TrackEntry(Open):
    t: list[Number]
    r: list[Triple]
    v: list[Triple]
    name: str = ""
    gaps: list[Interval] = field(default_factory=list)
    cycle: Number | None = None


class Track(Place):
    """States at the times `t`, in km and km/s from the Earth, in J2000.

    Between two of them the craft coasts in the model from the earlier one, so a jump stands for a
    manoeuvre. Outside their span it does not exist, and nor does it inside its `gaps`, each a
    pair of times. One that follows a three-body orbit near the Moon has that orbit's period as
    its `cycle`, in seconds.
    """

    file_key: ClassVar[str] = "track"
    file_schema: ClassVar[Any] = TrackEntry

    t: Rows
    r: Rows
    v: Rows
    gaps: Rows
    name: str = eqx.field(static=True)
    cycle: float | None = eqx.field(static=True)

    def __init__(
        self,
        t: Date,
        r: Rows,
        v: Rows,
        name: str = "",
        *,
        gaps: Any = (),
        cycle: float | None = None,
    ) -> None:
        self.t = as_number("t", as_time(t), "s")
        self.r = as_number("r", as_vector("r", r, "km"), "km")
        self.v = as_number("v", as_vector("v", v, "km/s"), "km/s")
        if not isinstance(name, str) or not name.isprintable():
            raise ValueError(f"name is {name!r:.80}. Give one line of text.")
        self.name, shapes = name, [self.t.shape, self.r.shape, self.v.shape]
        if shapes != [(self.t.size,), *[(self.t.size, 3)] * 2] or not self.t.size:
            raise ValueError(f"t, r and v have shapes {shapes}. Give a row of each for each time.")
        if not is_traced(self.t) and (backward := np.diff(self.t) < 0).any():
            raise ValueError(f"t goes back at row {backward.argmax() + 1}. Give it in order.")
        self.gaps = _as_gaps(gaps)
        self.cycle = None if cycle is None else as_scalar("cycle", cycle, "s", least="positive")

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """Where it is at `t`, which may be an array. A traced time where it is not gives NaN."""
        t, world = as_time(t), World.of(model)
        if is_traced((t, self, world)):
            r, v = jax.vmap(lambda time: _traced(self, model, time))(jnp.ravel(t))
        else:
            times = np.ravel(as_number("t", t, "s"))
            first, last = np.asarray(self.t)[[0, -1]]
            if (outside := times[(times < first) | (times > last)]).size:
                raise ValueError(
                    f"The date {to_iso(outside[0])} is outside the track. Give one from "
                    f"{to_iso(first)} to {to_iso(last)}."
                )
            for start, stop in np.asarray(self.gaps):
                if (lost := times[(times > start) & (times < stop)]).size:
                    raise ValueError(
                        f"The date {to_iso(lost[0])} is in a gap of the track. Give one up to "
                        f"{to_iso(start)}, or from {to_iso(stop)}."
                    )
            with on_host():
                r, v = coasted(to_host(self), world, times, EXACT)
        return State(t, r.reshape(*t.shape, 3), v.reshape(*t.shape, 3))

    def locate(self, model: Model, world: World, near: float) -> Endpoint:
        require_in_space("Track", self, model, world)
        listed = to_host(self)
        if self.cycle and listed.t[-1] > listed.t[0] and not listed.gaps.size:
            track = functools.partial(rows_over, listed)
            return PeriodicEndpoint(self, model, world, track, self.cycle, listed)
        return TrackEndpoint(self, model, world, near)

    @property
    def listed(self) -> State:
        return State(self.t, self.r, self.v)

    def outline(self) -> Outline:
        return Outline(craft=State(self.t[0], self.r[0], self.v[0]))

    @property
    def label(self) -> str:
        return self.name or "a craft on its track"

    def require_one(self, name: str) -> None:
        """Its rows are all of one craft."""

    def to_file(self, times: np.ndarray) -> Any:
        kept = rows_over(self, *saved_span(times)) if times.size else self
        optional = ["gaps"] * bool(self.gaps.size) + ["cycle"] * bool(self.cycle)
        return {"track": fields_of(kept, "name", "t", "r", "v", *optional)}


def saved_span(times: np.ndarray) -> tuple[float, float]:
    """That of a track which is saved with a plan at these `times`."""
    return times[0] - _SAVED_MARGIN, times[-1] + _SAVED_MARGIN


def rows_over(track: Track, first: float, last: float) -> Track:
    """The fewest rows of a concrete track that reach over these times, or as far as it goes."""
    start, stop = np.searchsorted(track.t, [first, last])
    rows = slice(max(start - 1, 0), stop + 1)
    t, r, v = track.t[rows], track.r[rows], track.v[rows]
    return Track(t, r, v, track.name, gaps=track.gaps, cycle=track.cycle)


def _as_gaps(given: Any) -> Rows:
    gaps = as_number("gaps", as_time(given), "s")
    pairs = gaps.ndim == 2 and gaps.shape[1] == 2
    if gaps.size and not (pairs and (is_traced(gaps) or (np.diff(gaps) > 0).all())):
        raise ValueError(f"gaps is {given!r:.80}. Give pairs of a start and a later stop.")
    return gaps.reshape(-1, 2)


def _traced(track: Track, model: Model, t: Rows) -> States:
    k = jnp.maximum(jnp.searchsorted(track.t, t, side="right") - 1, 0)
    start = State(*(jnp.asarray(rows)[k] for rows in (track.t, track.r, track.v)))
    flight = propagate(start, t - start.t, model=model, rtol=EXACT, solver=CRAFT_SOLVER)
    found = jnp.where(flight.ok & exists(track, t), 1.0, jnp.nan)
    return found * flight.final.r, found * flight.final.v


class TrackEndpoint(CraftEndpoint):
    """A track, whose orbit is described by its state `near` a time."""

    def __init__(self, track: Track, model: Model, world: World, near: float) -> None:
        self._track = listed = to_host(track)
        k = min(int(np.searchsorted(listed.t, near)), listed.t.size - 1)
        super().__init__(track, model, world, State(listed.t[k], listed.r[k], listed.v[k]))
        self.span = float(listed.t[0]), float(listed.t[-1])
        self.gaps = listed.gaps
        self._spans = functools.cache(lambda: spans_between_jumps(listed, self))

    def _coast(self, times: np.ndarray, rtol: float) -> States:
        return coasted(self._track, self.world, times, rtol)

    def exact_states(self, t: np.ndarray) -> States:
        return self._coast(t, EXACT)

    def coast_spans(self, exact: bool) -> np.ndarray:
        return self._spans()[exact]
