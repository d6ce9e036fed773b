"""First choices of free elements for two orbits of one body, by closed-form costs."""

import dataclasses
import functools
from typing import Any

import numpy as np

from ftjax.core.vectors import unit
from ftjax.impulsive.free_elements import cheapest_elements
from ftjax.impulsive.patched import Conic, transfer_cost
from ftjax.impulsive.three_impulse import ConicRoute
from ftjax.places.endpoint import Endpoint
from ftjax.planning.guesses.family import FARTHEST
from ftjax.planning.request import Request
from ftjax.twobody.conics import time_to


def with_ends_chosen(request: Request, body: str) -> Request:
    """`request`, with the sizes, shapes and planes that cost least if time is no object."""
    t = request.limits.earliest
    gm = request.origin.gm(body)
    ends = (request.origin, request.target)
    states = [end.mean_states(np.asarray(t), body) for end in ends]
    free: dict[int, Any] = {k: end for k, end in enumerate(ends) if end.free_elements}

    @functools.cache
    def conic(k: int, choice: tuple[float, ...] | None) -> Conic:
        r, v = free[k].path_of(choice).mean_state(t) if k in free else states[k]
        return Conic.through(gm, r, v)

    def cost(choices: list[np.ndarray]) -> float:
        own = {k: tuple(choice) for k, choice in zip(free, choices, strict=True)}
        first, second = (conic(k, own.get(k)) for k in range(2))
        return transfer_cost(first, second) if max(first.e, second.e) < 1 else 0.0

    matched = [end.choose(t, *states[1 - k], np.nan)[0] for k, end in free.items()]
    radii = [(request.floor_radius(body), FARTHEST[body])] * len(free)
    choices = cheapest_elements([end.place for end in free.values()], radii, cost, matched)
    chosen = {k: free[k].chosen(choice) for k, choice in zip(free, choices, strict=True)}
    return dataclasses.replace(
        request, origin=chosen.get(0, ends[0]), target=chosen.get(1, ends[1])
    )


def first_chances(request: Request, shapes: ConicRoute) -> np.ndarray:
    """When each of these `shapes` of route can first be flown, given an end whose phase is free."""
    origin, target = request.origin, request.target
    earliest, latest = request.limits.earliest, request.limits.latest
    soonest = earliest + min(0.1 * origin.period, 0.5 * (latest - earliest))
    wait = np.zeros_like(shapes.flight)
    if not origin.free_phase:
        wait = (shapes.t[:, 0] - soonest) % origin.period
    elif not target.free_phase:
        r, v = target.states(soonest + shapes.flight, target.body or "earth")
        wait = time_to(target.gm(target.body), r, v, unit(shapes.r[:, -3:])) % target.period
    return soonest + wait


def with_phases_for(request: Request, shape: ConicRoute) -> Request:
    """`request`, with its ends chosen so that one `shape` of route can be flown at its times."""

    def at(end: Endpoint, t: float, r: np.ndarray, v: np.ndarray) -> Endpoint:
        return end.chosen(end.choose(t, r, v, np.nan)[0])

    first = at(request.origin, shape.t[0, 0], shape.r[0, :3], shape.before[0, :3])
    last = at(request.target, shape.t[0, -1], shape.r[0, -3:], shape.after[0, -3:])
    return dataclasses.replace(request, origin=first, target=last)
