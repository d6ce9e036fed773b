"""`porkchop`: the two-impulse cost of every pair of a departure and an arrival."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import RADIUS
from ftjax.core.inputs import as_count, as_number, is_traced, one_record
from ftjax.core.progress import progress_bar
from ftjax.core.status import Status
from ftjax.core.time import Date, as_time
from ftjax.core.types import Count, Scalar, Vector
from ftjax.core.vectors import dot
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.forces.world import World
from ftjax.places.endpoint import Endpoint
from ftjax.places.floors import under_ends
from ftjax.places.given import AnyPlace, as_place, endpoint_of, name_of
from ftjax.places.station import require_covered
from ftjax.runtime.batching import map_rows
from ftjax.twobody.cheapest_arc import Centre, cheapest_arc

MAX_CELLS = 10_000_000
MAX_REVS = 100

_BLOCK = 65_536  # cells whose ends are in memory at once


@dataclasses.dataclass(frozen=True, eq=False)
class Porkchop:
    """The cheapest Lambert arc about `body` from each time in `depart` to each in `arrive`.

    The grids have a row for each departure: the burns' `dv_depart` and `dv_arrive` (km/s), the
    arc's whole `revs`, and a `status`. Where that is not `ok`, the Δv is NaN and `revs` is −1.
    """

    origin: AnyPlace
    target: AnyPlace
    body: str
    depart: np.ndarray
    arrive: np.ndarray
    dv_depart: np.ndarray
    dv_arrive: np.ndarray
    revs: np.ndarray
    status: np.ndarray
    model: Model = DEFAULT_MODEL

    def __str__(self) -> str:
        size = "{} × {} cells, of which {} have an arc".format(*self.status.shape, self.ok.sum())
        least = f", from {np.nanmin(self.dv):.4f} km/s" if self.ok.any() else ""
        ends = f"{name_of(self.origin)} to {name_of(self.target)}"
        return f"Porkchop from {ends}: {size}{least}\nModel: {self.model}"

    @property
    def dv(self) -> np.ndarray:
        """km/s of both burns."""
        return self.dv_depart + self.dv_arrive

    @property
    def ok(self) -> np.ndarray:
        """Whether a cell has an arc that stays above the floor."""
        return self.status == Status.OK

    def best(self) -> tuple[int, int]:
        """The row and the column of the cheapest cell."""
        if not self.ok.any():
            raise ValueError(
                "No cell has an arc. Give arrivals later than the departures, or lower the floors."
            )
        row, column = np.unravel_index(np.nanargmin(self.dv), self.status.shape)
        return int(row), int(column)


class _Well(NamedTuple):
    """The speeds (km/s) of escape and of the orbit at a lunar periapsis. Both are 0 in the open."""

    escape: Scalar
    orbit: Scalar

    def burn(self, relative: Vector) -> Scalar:
        return jnp.sqrt(dot(relative, relative) + self.escape**2) - self.orbit


class _Conditions(NamedTuple):
    centre: Centre
    max_revs: Count
    wells: tuple[_Well, ...]


class _Cell(NamedTuple):
    dv_depart: Any
    dv_arrive: Any
    revs: Any
    status: Any


_NO_ARC = _Cell(np.float64(np.nan), np.float64(np.nan), np.int32(-1), np.int32(Status.NO_SOLUTION))


def porkchop(
    origin: AnyPlace,
    target: AnyPlace,
    departures: Sequence[Date] | np.ndarray,
    arrivals: Sequence[Date] | np.ndarray,
    *,
    max_revs: int = 0,
    model: Model = DEFAULT_MODEL,
    floors: Floors = DEFAULT_FLOORS,
) -> Porkchop:
    """The impulsive cost from `origin` at each of `departures` to `target` at each of `arrivals`.

    A cell holds the cheapest conic of up to `max_revs` whole revolutions, either way round, that
    stays above the floor. Between an Earth and a lunar orbit the conic runs to the Moon's centre,
    and the lunar burn is made at periapsis, with that orbit's plane and phase taken to fit.
    `model` moves the two ends. A grid may have up to ten million cells.
    """
    shape = np.asarray(departures).size, np.asarray(arrivals).size
    if shape[0] * shape[1] > MAX_CELLS:
        raise ValueError(
            f"departures and arrivals make {shape[0]:,} × {shape[1]:,} cells, over the limit of "
            f"{MAX_CELLS:,}. Space them wider, or split the grid."
        )
    max_revs = as_count("max_revs", max_revs, 0, MAX_REVS)
    model = one_record("model", model, Model, arrays=True)
    floors = one_record("floors", floors, Floors)
    world = World.of(model)
    times = _axis("departures", departures, world), _axis("arrivals", arrivals, world)
    places = {"origin": origin, "target": target}
    endpoints = [
        endpoint_of(as_place(*named), model, world, times[0][0]) for named in places.items()
    ]
    for name, endpoint in zip(places, endpoints, strict=True):
        if endpoint.terminal or endpoint.free_elements:
            raise ValueError(
                f"{name} leaves a choice, and a porkchop makes none. Use search_windows."
            )
        if endpoint.body != "earth" and not (model.moon and model.gm_moon > 0):
            raise ValueError(f"{name} is at the Moon, which this model lacks. Set moon=True.")

    lunar = any(end.body == "moon" for end in endpoints) and all(
        end.visits("moon") for end in endpoints
    )
    body = "moon" if lunar else "earth"
    (r1, v1, leaving), (r2, v2, arriving) = map(_end, endpoints, times, [body] * 2)
    centre = Centre(
        np.float64(endpoints[0].gm(body)),
        RADIUS[body] + getattr(under_ends(floors, endpoints), body),
        np.int32(Status.HIT_MOON if lunar else Status.HIT_EARTH),
    )
    setting = _Conditions(centre, np.int32(max_revs), (leaving, arriving))
    grids = [np.full(shape, value) for value in _NO_ARC]
    with progress_bar("Lambert arcs", grids[0].size) as advance:
        for first in range(0, grids[0].size, _BLOCK):
            cells = np.arange(first, min(first + _BLOCK, grids[0].size))
            i, j = np.divmod(cells, shape[1])
            forward = times[1][j] > times[0][i]
            i, j = i[forward], j[forward]
            if i.size:
                rows = r1[i], v1[i], r2[j], v2[j], times[1][j] - times[0][i]
                found = map_rows(_cheapest, setting, rows, spread=True)
                for grid, values in zip(grids, found, strict=True):
                    grid[i, j] = values
            advance(cells.size)
    named = dict(zip(_Cell._fields, grids, strict=True))
    return Porkchop(endpoints[0].place, endpoints[1].place, body, *times, **named, model=model)


def _axis(name: str, dates: Any, world: World) -> np.ndarray:
    times = as_time(dates)
    if is_traced(times) or np.ndim(times) > 1 or not np.size(times):
        raise ValueError(f"{name} has shape {np.shape(times)}. Give a list of dates, outside jit.")
    times = np.array(as_number(name, times, "s"), ndmin=1)
    require_covered(world.moon, times)
    return times


def _end(endpoint: Endpoint, times: np.ndarray, body: str) -> tuple[np.ndarray, np.ndarray, _Well]:
    """Where arcs about `body` meet this end, and the well that it lies in."""
    if endpoint.body != "moon" or body == "moon":
        return *endpoint.states(times, body), _Well(*np.zeros(2))
    circular = endpoint.gm("moon") / (endpoint.radius * (1 - endpoint.eccentricity))
    return *endpoint.moon(times), _Well(
        *np.sqrt(circular * np.array([2, 1 + endpoint.eccentricity]))
    )


def _cheapest(setting: _Conditions, row: tuple[Any, ...]) -> _Cell:
    r1, v1, r2, v2, flight = row
    leaving, arriving = setting.wells

    def price(first: Vector, last: Vector) -> Scalar:
        return leaving.burn(first) + arriving.burn(last)

    arc = cheapest_arc(setting.centre, (r1, v1), (r2, v2), flight, setting.max_revs, price)
    return _Cell(leaving.burn(arc.depart), arriving.burn(arc.arrive), arc.revs, arc.status)
