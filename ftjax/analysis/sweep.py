"""`sweep_ships`: one route, planned for each of an array of ships."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from ftjax.analysis.table import PlanTable
from ftjax.core.inputs import is_traced
from ftjax.core.progress import counted
from ftjax.core.records import Ship
from ftjax.core.time import Date
from ftjax.forces.model import DEFAULT_FLOORS, DEFAULT_MODEL, Floors, Model
from ftjax.numerics.packing import row_of
from ftjax.places.given import AnyPlace
from ftjax.places.via import Via
from ftjax.planning.flights import Flights
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.planning.planner import flights_of
from ftjax.runtime.batching import rows_at_once

MAX_SHIPS = 100_000

_UNITS = {"dry_mass": "kg", "propellant": "tank_kg", "cargo": "kg", "thrust": "n", "isp": "s"}


class Sweep(PlanTable):
    """One row for each ship. `ship` holds their fields as flat arrays, in the rows' order."""

    @property
    def ship(self) -> Ship:
        return jax.tree.map(
            lambda field: np.array(np.broadcast_to(field, len(self))), self._journey.ship
        )

    def _columns(self) -> dict[str, list[Any]]:
        ships = self.ship
        fields = {f"{name}_{unit}": getattr(ships, name).tolist() for name, unit in _UNITS.items()}
        if ships.max_burn_time is not None:
            fields["max_burn_time_s"] = ships.max_burn_time.tolist()
        for name, unit in _UNITS.items() if ships.booster else ():
            fields[f"booster_{name}_{unit}"] = getattr(ships.booster, name).tolist()
        return fields | super()._columns()


def sweep_ships(
    origin: AnyPlace,
    target: AnyPlace,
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
    constraints: Sequence[Any] = (),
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
    fields = jax.tree.leaves(ships)
    shape = np.broadcast_shapes(*map(np.shape, fields))
    if not 0 < math.prod(shape) <= MAX_SHIPS:
        raise ValueError(f"ships has shape {shape}. Give from 1 to {MAX_SHIPS:,} ships.")
    columns: list[Any] = [np.broadcast_to(field, shape).ravel() for field in fields]
    limits = max_wait, max_flight, arrive_by, max_burns, steering, floors, solver
    options = Options.checked(*limits, objective, constraints, min_coast, keep_out)
    options = dataclasses.replace(options, progress=progress)
    ships = jax.tree.unflatten(jax.tree.structure(ships), columns)
    journey = Journey.checked(origin, target, via, date, row_of(ships, 0), model, options)
    journey = journey.flown_by(ships)

    batches = np.array_split(np.arange(journey.rows), -(-journey.rows // rows_at_once()))
    parts = []
    for rows in counted("Ships", batches, progress):
        flights = flights_of(journey.only(rows))
        parts.append(flights.replace(row=rows[flights.row]))
    flights = Flights.concatenate(parts)
    untried = np.where(flights.ok, 0.0, np.nan)
    return Sweep(
        journey,
        flights.replace(depart=flights.depart + untried, arrive=flights.arrive + untried),
        None,
    )
