"""A place that follows a list of states, as an ephemeris gives them."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.inputs import arrays_for, as_number, as_scalar, as_vector, is_traced
from ftjax.core.records import DEFAULT_SHIP, State
from ftjax.core.status import Status
from ftjax.core.time import Date, as_time, to_iso
from ftjax.core.types import Flag, Rows
from ftjax.flight.propagate import propagate
from ftjax.flight.sampling import CRAFT_SOLVER
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import DEFAULT_MODEL, SURFACE, Model
from ftjax.forces.world import World
from ftjax.places.sites import EXACT, CraftEndpoint, States
from ftjax.runtime.devices import on_host, to_host

_AT_ONCE = 4096  # flights


class Track(eqx.Module):
    """States at the times `t`, in km and km/s from the Earth, in J2000.

    Between two of them the craft coasts in the model from the earlier one, so a jump stands for a
    manoeuvre. Outside their span it does not exist, and nor does it inside its `gaps`, each a
    pair of times. One that follows a three-body orbit near the Moon has that orbit's period as
    its `cycle`, in seconds.
    """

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
        self.name, shapes = name, [each.shape for each in (self.t, self.r, self.v)]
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
            r, v = jax.vmap(lambda each: _traced(self, model, each))(jnp.ravel(t))
        else:
            times, (first, last) = np.ravel(as_number("t", t, "s")), np.asarray(self.t)[[0, -1]]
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


def _exists(track: Track, t: Rows) -> Flag:
    each = arrays_for((track, t)).asarray(t)[..., None]
    in_gap = ((each > track.gaps[:, 0]) & (each < track.gaps[:, 1])).any(axis=-1)
    return (t >= track.t[0]) & (t <= track.t[-1]) & ~in_gap


def _traced(track: Track, model: Model, t: Rows) -> States:
    k = jnp.maximum(jnp.searchsorted(track.t, t, side="right") - 1, 0)
    start = State(*(jnp.asarray(each)[k] for each in (track.t, track.r, track.v)))
    flight = propagate(start, t - start.t, model=model, rtol=EXACT, solver=CRAFT_SOLVER)
    exists = jnp.where(flight.ok & _exists(track, t), 1.0, jnp.nan)
    return exists * flight.final.r, exists * flight.final.v


def coasted(track: Track, world: World, times: np.ndarray, rtol: float) -> States:
    """km and km/s at a vector of `times`, which are NaN where the track does not exist."""
    found = np.full((2, times.size, 3), np.nan)
    inside = np.flatnonzero(_exists(track, times))
    for first in range(0, inside.size, _AT_ONCE):
        rows = inside[first : first + _AT_ONCE]
        k = np.searchsorted(track.t, times[rows], side="right") - 1
        start = track.t[k], track.r[k], track.v[k], DEFAULT_SHIP.full_mass
        coasts = Propagation(
            *start, times[rows] - track.t[k], NO_BURNS, DEFAULT_SHIP, SURFACE, rtol
        )
        end = fly_all(CRAFT_SOLVER, world, coasts)
        found[:, rows] = np.where((end.status == Status.OK)[:, None], [end.r, end.v], np.nan)
    return found[0], found[1]


class TrackEndpoint(CraftEndpoint):
    """A track, whose orbit is described by its state `near` a time."""

    def __init__(self, track: Track, model: Model, world: World, near: float) -> None:
        self._track = listed = to_host(track)
        k = min(int(np.searchsorted(listed.t, near)), listed.t.size - 1)
        super().__init__(track, model, world, State(listed.t[k], listed.r[k], listed.v[k]))
        self.span = float(listed.t[0]), float(listed.t[-1])

    def _coast(self, times: np.ndarray, rtol: float) -> States:
        return coasted(self._track, self.world, times, rtol)

    def exact_states(self, t: np.ndarray) -> States:
        return self._coast(t, EXACT)
