"""Holding burns that were given or edited to a plan's floors."""

import numpy as np

from ftjax.core.time import to_iso
from ftjax.core.vectors import norm
from ftjax.forces.model import Floors
from ftjax.places.floors import floors_along, ground_floor
from ftjax.places.given import endpoint_of
from ftjax.plans.records import PlanRecord
from ftjax.replay.legs import IMPACTS, FlownLeg


def against_floors(plan: PlanRecord, flown: FlownLeg) -> tuple[Floors | None, str | None]:
    """The leg's `lowered_floors`, and a sentence on where it sinks under a floor, if it does."""
    leg, world = flown.leg, flown.endpoint.world
    ignitions = [firing.begin for firing in flown.firings]
    points = flown.states(np.unique([flown.begin, *ignitions, flown.end]))
    distances = np.column_stack([norm(points.r), norm(points.r - flown.endpoint.moon(points.t)[0])])
    ends = [
        endpoint_of(place, plan.model, world, flown.begin) for place in (leg.origin, leg.target)
    ]
    along = floors_along(plan.floors, ends, distances)
    for side in (0, -1):
        along[side, 1] = ground_floor(ends[side]) if ends[side].grounded else along[side, 1]
    gives_way = (along < [plan.floors.earth, plan.floors.moon]).any()
    lowered = Floors(*along.min(axis=0)) if gives_way else None

    # Each stretch starts afresh at a node, and has the lower floors of the two points round it.
    edges = np.union1d(points.t, flown.anchors.t)
    before = np.searchsorted(points.t, edges, side="right") - 1
    floors = np.minimum(along[before], along[np.minimum(before + 1, points.t.size - 1)])
    starts = points if edges.size == points.t.size else flown.states(edges)
    stretches = flown.above(Floors(*floors.T), starts, np.append(edges[1:], edges[-1]))
    for t, elapsed, status, own in zip(
        edges, stretches.elapsed, stretches.status, floors, strict=True
    ):
        if status in IMPACTS and status != flown.status:
            body = IMPACTS[status]
            floor = own[int(body == "moon")]
            when = to_iso(t + elapsed)
            return (
                lowered,
                f"It sinks under the {floor:g} km floor of the {body.title()} at {when}.",
            )
    return lowered, None
