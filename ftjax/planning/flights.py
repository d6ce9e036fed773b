"""`Flights`: the table of what was flown for each row, and of what failed."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ftjax.core.table import Table
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import penalised, preferred
from ftjax.planning.journey import Journey
from ftjax.planning.request import Request
from ftjax.planning.shooting.docking import DockedLeg, OpenLoop, docked_leg
from ftjax.plans.records import SETTINGS, AnyPlan

Legs: TypeAlias = list[DockedLeg]


class Flights(Table):
    """Each has its times (`t`), its `dv` (km/s) and its `propellant` (kg).

    One that failed has the times that were tried, an infinite `cost`, and perhaps a `fault`. The
    `objective` is that of a user's own. A `suspect` one may be far from its row's best. Records
    take long to make, so `record` holds a function that gives a flight's `Legs`.
    """

    row: np.ndarray
    depart: np.ndarray
    arrive: np.ndarray
    cost: np.ndarray
    dv: np.ndarray
    propellant: np.ndarray
    objective: np.ndarray
    suspect: np.ndarray
    record: np.ndarray
    fault: np.ndarray

    @classmethod
    def failed(
        cls, rows: Any = (), depart: Any = np.nan, arrive: Any = np.nan, fault: Any = None
    ) -> "Flights":
        """Failures in these `rows`."""
        count = len(rows)
        values = depart, arrive, np.inf, np.nan, np.nan, np.nan, False, None
        columns = [np.full(count, value) for value in values] + [np.full(count, fault, object)]
        return cls(np.array(rows, int), *columns)

    @classmethod
    def of_legs(cls, row: int, legs: Legs) -> "Flights":
        """The one flight of these `legs`."""
        records = [leg.record for leg in legs]
        last = legs[-1].candidate
        return cls.failed([row], float(records[0].start.t), records[-1].end).replace(
            cost=np.array([cost_of(legs)]),
            dv=np.array([sum(record.dv for record in records)]),
            propellant=np.array([sum(record.propellant for record in records)]),
            objective=np.zeros(1) if last is None else last.objective,
            record=np.array([legs.copy]),
        )

    @classmethod
    def of(cls, request: Request, candidates: Candidates, flown: Sequence[OpenLoop]) -> "Flights":
        """Those of candidates that docked when each of their legs was `flown`."""
        legs = candidates.legs
        fired = sum((leg.duration * leg.own).sum(axis=1) for leg in legs)
        record = functools.partial(_legs, request, candidates, flown)
        return cls.failed(candidates.row, candidates.ignition[:, 0], flown[-1].end).replace(
            cost=sum(leg.cost for leg in legs),
            dv=sum(leg.sizes.sum(axis=1) for leg in legs),
            propellant=fired * candidates.cases.ship(request.journey.ship).mass_flow,
            objective=candidates.objective,
            record=np.array([functools.partial(record, k) for k in range(len(candidates))]),
        )

    @property
    def ok(self) -> np.ndarray:
        return np.isfinite(self.cost)

    def legs(self, k: int = 0) -> Legs:
        """Those of flight `k`, or none if it failed."""
        return self.record[k]() if k < len(self) and self.ok[k] else []

    def joined(self, *others: "Flights") -> "Flights":
        """These flights, and then the `others`."""
        return self.concatenate([self, *others])

    def best(self) -> "Flights":
        """Each row's, in order. Where none docked, it is a failure that says why, if one does."""
        if len(self) < 2:
            return self
        ranks = np.where(self.fault.astype(bool), -np.inf, np.fmin(self.arrive, 1e300))
        return self[preferred(self.row, self.cost, ranks)]


def cost_of(legs: Legs) -> float:
    """km/s to rank them by, which is infinite for none."""

    def own(leg: DockedLeg) -> float:
        burns = 2 if leg.candidate is None else len(leg.record.burns)
        return penalised(leg.record.own_dv, burns, leg.record.end - float(leg.record.start.t))

    return sum(map(own, legs)) if legs else np.inf


def _legs(request: Request, candidates: Candidates, flown: Sequence[OpenLoop], k: int) -> Legs:
    parts = zip(request.legs, candidates[k : k + 1].legs, flown, strict=True)
    return [docked_leg(own, candidate, found[k : k + 1]) for own, candidate, found in parts]


def unloads_of(journey: Journey, legs: Legs) -> list[float]:
    """kg that the ship leaves at the end of each of its `legs`."""
    unloads = iter(journey.unloads[1:])
    return [0.0 if leg.staging else next(unloads, 0.0) for leg in legs]


def record_of(kind: type[AnyPlan], journey: Journey, legs: Legs) -> AnyPlan:
    """That of one row's docked `legs`, or of none."""
    options = journey.options
    origin = legs[0].ends[0] if legs else journey.stops[0]
    target = legs[-1].ends[1] if legs else journey.stops[-1]
    stays = iter(journey.stays[1:])
    records = (
        dataclasses.replace(leg.record, stay=0.0 if leg.staging else next(stays), unload=unload)
        for leg, unload in zip(legs, unloads_of(journey, legs), strict=True)
    )
    return kind(
        ok=bool(legs),
        reason=None,
        origin=origin.place,
        target=target.place,
        model=origin.model,
        ship=journey.ship,
        floors=options.floors,
        requested=journey.date,
        legs=tuple(records),
        miss=max((leg.miss for leg in legs), default=math.nan),
        closing=max((leg.closing for leg in legs), default=math.nan),
        settings=SETTINGS | {"solver": options.solver},
        goal=dataclasses.replace(options.goal, min_coast=float(options.goal.min_coast)),
        max_flight=None if options.max_flight is None else float(options.max_flight),
    )
