"""A leg by way of a drift orbit: the way in and the way out are planned apart, and then joined."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ftjax.core.records import State
from ftjax.core.vectors import unit
from ftjax.places.sites import CraftEndpoint
from ftjax.planning.drift_orbit import TRANSFER, Drift, craft_in
from ftjax.planning.guess import ROWS, Guess
from ftjax.planning.refine import FINE, fit
from ftjax.planning.request import Request
from ftjax.planning.tasks import Task
from ftjax.planning.verify import Docked, checked


def by_drift_orbit(
    request: Request, drift: Drift, plan: Callable[[Request], Task[Docked | None]]
) -> Task[Docked | None]:
    """The leg through `drift`, with each of its two transfers from `plan`.

    Over hundreds of revolutions the least change moves the arrival right round the orbit, so the
    whole is only closed, and not optimised again.
    """
    if (craft := craft_in(request, drift)) is None:
        return None
    model, world, start = request.origin.model, request.world, drift.start
    waiting = CraftEndpoint(craft, model, world, craft)
    way_in = _part(request, request.max_burns // 2, target=waiting)
    latest, deadline = min(start + TRANSFER, request.limits.latest), start + 1.5 * TRANSFER
    joined = yield from plan(way_in.within(earliest=start, latest=latest, arrive_by=deadline))
    if not joined:
        return None

    opens = drift.end - TRANSFER
    craft = State(opens, *waiting.state(opens))
    later = CraftEndpoint(craft, model, world, craft)
    burns, mass = joined.found.guess.burns, request.mass - joined.propellant
    way_out = _part(request, request.max_burns - burns, origin=later, mass=mass)
    deadline = min(joined.depart + request.limits.max_flight, request.limits.arrive_by)
    left = yield from plan(way_out.within(earliest=opens, latest=deadline, arrive_by=deadline))
    if not left:
        return None
    parts = zip(_inertial(joined), _inertial(left), strict=True)
    last = left.found.guess
    whole = Guess._make([*map(np.concatenate, parts), *last[ROWS:]])._replace(
        late=None, choices=(joined.found.guess.choices[0], last.choices[1])
    )
    closed = yield from fit(request, whole, FINE._replace(iterations=0))
    return (yield from checked(request, closed))


def _part(request: Request, burns: int, **changes: Any) -> Request:
    options = dataclasses.replace(request.options, max_burns=burns)
    return dataclasses.replace(request, options=options, **changes).within(
        max_flight=1.5 * TRANSFER
    )


def _inertial(leg: Docked) -> tuple[np.ndarray, ...]:
    """Its guess's rows, with directions that do not depend on which way a burn is flown."""
    guess, shot = leg.found.guess, leg.found.solution.trajectory
    dv = shot.dv[:, None] * unit(shot.direction)
    return guess._replace(dv=dv, local=guess.in_orbit_frame).rows
