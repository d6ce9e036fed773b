"""`sweep_ships`: one route, planned for each of an array of ships."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ftjax.analysis.table import PlanTable, Row, solve_rows
from ftjax.core.inputs import is_traced
from ftjax.core.records import Ship
from ftjax.core.time import Date
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.mission.planner import legs_or_reason
from ftjax.places.flyby import Via
from ftjax.places.place import Place
from ftjax.planning.journey import Journey
from ftjax.planning.request import Options
from ftjax.planning.tasks import Task

MAX_SHIPS = 100_000

_UNITS = {"dry_mass": "kg", "propellant": "tank_kg", "cargo": "kg", "thrust": "n", "isp": "s"}


class Sweep(PlanTable):
    """One row for each ship. `ship` holds their fields as flat arrays, in the rows' order."""

    @property
    def ship(self) -> Ship:
        return jax.tree.map(lambda *each: np.array(each), *(row.journey.ship for row in self._rows))

    def _columns(self) -> dict[str, list[Any]]:
        ships = self.ship
        fields = {f"{name}_{unit}": getattr(ships, name).tolist() for name, unit in _UNITS.items()}
        if ships.max_burn_time is not None:
            fields["max_burn_time_s"] = ships.max_burn_time.tolist()
        return fields | super()._columns()


def sweep_ships(
    origin: Place,
    target: Place,
    date: Date,
    ships: Ship,
    *,
    model: Model = DEFAULT_MODEL,
    max_wait: float | None = None,
    max_flight: float | None = None,
    arrive_by: Date | None = None,
    max_burns: int | None = None,
    steering: str | None = None,
    via: Via = (),
    floors: Floors = DEFAULT_FLOORS,
    solver: str = "dopri8",
    objective: str | Callable[[Any], Any] = "dv",
    constraints: Sequence[Callable[[Any], Any]] = (),
    min_coast: float | None = None,
    keep_out: float = 0.0,
    progress: bool = True,
) -> Sweep:
    """What `plan` gives for each ship, solved in batches.

    `ships` is a `Ship` with arrays for any of its fields. They are broadcast together, and the
    rows are in that array's flattened order, at most 100,000 of them.
    """
    if not isinstance(ships, Ship) or is_traced(ships):
        raise ValueError(f"ships is {ships!r}. Give one concrete Ship, with arrays for its fields.")
    fields, sunlit = jax.tree.leaves(ships), {"needs_sunlight": ships.needs_sunlight}
    shape = np.broadcast_shapes(*map(np.shape, fields))
    if not 0 < math.prod(shape) <= MAX_SHIPS:
        raise ValueError(f"ships has shape {shape}. Give from 1 to {MAX_SHIPS:,} ships.")
    columns = [np.broadcast_to(field, shape).ravel() for field in fields]
    limits = max_wait, max_flight, arrive_by, max_burns, steering, floors, solver
    options = Options.checked(*limits, objective, constraints, min_coast, keep_out)
    options = dataclasses.replace(options, searches={})
    first = Ship(*(column[0] for column in columns), **sunlit)
    journey = Journey.checked(origin, target, via, date, first, model, options)

    def solve(k: int) -> Task[Row]:
        own = journey.flown_by(Ship(*(column[k] for column in columns), **sunlit))
        return Row(own, *(yield from legs_or_reason(own)))

    rows = list(solve_rows(solve, range(columns[0].size), journey, "Ships", progress))
    return Sweep(journey, rows, rows[0].reason or "")
