"""The third stage: from thousands of costed routes to the few candidates that might win."""

import math

import numpy as np

from ftjax.core.table import least_of_each, rows_alike
from ftjax.core.vectors import norm
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import LAST_RESORT, TIE
from ftjax.planning.families import FAMILIES
from ftjax.planning.request import Request, changed
from ftjax.planning.routes import Routes
from ftjax.planning.stages.booster import staged
from ftjax.planning.stages.energy import in_energy
from ftjax.planning.stages.guesses import guesses, slots_of
from ftjax.planning.stages.passes import in_short_burns, with_split_burns

_VARIED_MARGIN = 0.3  # of the least cost
_MOST_VARIED = 72  # routes
_SHORTER = 0.4  # of the longest flight, for a second set of varied routes
_NEXT_DOOR = 0.1  # of a slot
_AS_GOOD = 1.003  # of an optimum's cost: a dearer neighbour is tried again from it
_AS_CHEAP = 1.01  # of a cost, which is that rough


def shortlist(request: Request, routes: Routes) -> Candidates:
    """For each row, the best of each family; or for each window, which becomes a row, the best."""
    parts = []
    for rows, nominal in request.alike:
        if not len(own := routes[routes.row == nominal.rows[0]]):
            continue
        if np.isfinite(request.slot) and request.options.windows is not None and not request.varied:
            parts.append(_windows(request, own))
            continue
        own = _varied(nominal, own) if request.varied else _best_of_each_family(nominal, own)
        cases = rows.repeat(len(own))
        own = own[np.tile(np.arange(len(own)), rows.size)]
        parts.append(own.replace(row=request.rows[cases], case=request.cases[cases]))
    if not parts:
        return Candidates.none(request)
    routes = staged(request, Routes.concatenate(parts))
    if request.options.steering == "free":  # whose routes have no impulses to split
        return Candidates.of(request, routes)
    whole = routes.passes(request.options.steering).max(axis=1) <= 1
    flyable = with_split_burns(request, routes, whole, _searched_again)
    found = Candidates.none(request)
    if len(flyable):
        found = in_energy(request, flyable, Candidates.of(request, flyable))
    return found if whole.all() else found.concatenate([found, *in_short_burns(request, routes)])


def _best_of_each_family(request: Request, routes: Routes) -> Routes:
    """Each family's cheapest routes that differ, and as many again as a last resort."""
    parts = []
    for rows in rows_alike(np.column_stack([routes.family, routes.kind])):
        family = FAMILIES[routes.family[rows[0]]]
        room = family.room(request)
        count = room * (1 + request.options.remedies)
        wait, flight = family.spacing(request)
        own = _distinct(routes[rows], count, wait, flight, family.apart)
        reserve = LAST_RESORT * (np.arange(len(own)) >= room)
        parts.append(own.replace(cost=own.cost + reserve, promise=own.promise + reserve))
    return Routes.concatenate(parts)


def _searched_again(request: Request) -> Routes:
    """The direct routes of one row, cheapest first."""
    routes = guesses(request.in_slots() if request.goal.sighted else request, quick=True)
    routes = _best_of_each_family(request, routes).flown_in(request) if len(routes) else routes
    return staged(request, routes)[np.argsort(routes.cost)] if len(routes) else routes


def _distinct(routes: Routes, count: int, wait: float, flight: float, dv: float) -> Routes:
    """The cheapest routes that are not near each other, led by the first to arrive of any tie."""
    costs = routes.cost.copy()
    depart = routes.t[:, 0]
    flights = routes.flight
    ends = (routes.after - routes.before)[:, [0, -1]]
    best = np.where(costs <= costs.min() + 0.8 * TIE, routes.t[:, -1], np.inf).argmin()
    picked: list[int] = []
    while len(picked) < count and np.isfinite(costs[best]):
        picked.append(int(best))
        near = (np.abs(depart - depart[best]) < wait) & (np.abs(flights - flights[best]) < flight)
        # Flybys on opposite sides of the Moon differ, as do direct routes with more burns.
        side = routes.flyby[:, 1:4] @ routes.flyby[best, 1:4]
        alike = np.where(np.isnan(side), routes.count == routes.count[best], side > 0)
        near &= ~(np.abs(routes.flyby[:, 0] - routes.flyby[best, 0]) > 0.5 * flight)
        near &= ~(norm(ends - ends[best]) > dv).any(axis=1)
        costs[near & alike] = np.inf
        best = costs.argmin()
    own = routes[np.array(picked)]
    own.cost[0], own.promise[0] = routes.cost.min(), routes.promise.min()  # which it ties with
    return own


def _windows(request: Request, routes: Routes) -> Routes:
    """For each slot that is near the cheapest of all, each family's best, under its own limits."""
    routes = routes[routes.cost <= (1 + (request.options.windows or 0.0)) * routes.cost.min()]
    cheap = np.unique(slots_of(request, routes)).size
    routes = routes if request.origin.launches else routes[~_is_detour(routes, request.slot)]
    kinds = slots_of(request, routes) * len(FAMILIES) + routes.family + 1j * routes.kind
    routes = routes[least_of_each(kinds, routes.cost)].flown_in(request)
    earliest, latest = request.limits.earliest, request.limits.latest
    middle = routes.t[:, 0].clip(earliest, latest)
    # One that can leave on any revolution has no window but its slot.
    any_time = request.origin.free_phase | np.isfinite(routes.phase_offsets[:, 0])
    middle = np.where(any_time, earliest + (slots_of(request, routes) + 0.5) * request.slot, middle)
    opens, closes = (middle + np.array([[-0.5], [0.5]]) * request.slot).clip(earliest, latest)
    cases = changed(routes.case, earliest=opens, latest=closes)
    rows = np.unique(slots_of(request, routes), return_inverse=True)[1]
    slots = max(
        math.ceil((latest - earliest) / request.slot) * (1 + request.origin.launches), cheap
    )
    request.options.left_out.update(too_costly=slots - cheap, detour=cheap - int(rows.max()) - 1)
    return routes.replace(row=rows, case=cases)


def from_next_door(
    request: Request, guesses: Candidates, optima: Candidates, to_beat: np.ndarray
) -> Candidates:
    """More guesses for the windows of these `guesses`: each of the `optima` that leaves just
    outside one, and is well under its cost `to_beat`."""
    # The two launches of a day share their dates, and neither can be moved into the other.
    if request.origin.launches or np.isinf(request.slot):
        return optima[:0]
    windows = guesses[np.unique(guesses.row, return_index=True)[1]]
    best = optima[least_of_each(optima.row, optima.cost)]
    sides = np.searchsorted(windows.row, best.row) + np.array([[-1], [1]])
    windows = windows[sides.ravel().clip(0, len(windows) - 1)]
    best = best[np.tile(np.arange(len(best)), 2)]
    depart = best.t[:, 0]
    outside = np.abs(depart - depart.clip(windows.cases.earliest, windows.cases.latest))
    wanted = (outside < _NEXT_DOOR * request.slot) & (windows.row != best.row)
    wanted &= _AS_GOOD * best.cost < to_beat[windows.row]
    return best.replace(row=windows.row, case=windows.case, ok=np.zeros(len(best), bool))[wanted]


def _is_detour(routes: Routes, slot: float) -> np.ndarray:
    """Whether a route with fewer burns arrives with each, for no more.

    Such a route only drifts beside the origin until the other one's window.
    """
    arrive = routes.t[:, -1]
    detour = np.zeros(len(routes), bool)
    burns = (routes.sizes > 0).sum(axis=1)
    for k in np.flatnonzero(burns > burns.min()):
        rivals = (np.abs(arrive - arrive[k]) < 0.5 * slot) & (burns < burns[k])
        rivals &= routes.t[:, 0] > routes.t[k, 0] + 0.5 * slot
        detour[k] = (routes.cost[rivals] < _AS_CHEAP * routes.cost[k]).any()
    return detour


def _varied(request: Request, routes: Routes) -> Routes:
    """Routes that leave in many windows, with several counts of burns and lengths of flight."""
    shorter = request.within(max_flight=_SHORTER * request.limits.max_flight)
    groups = []
    for own in filter(len, (routes, guesses(shorter))):
        own = own[least_of_each(slots_of(request, own) + 1 / own.count, own.cost)]
        own = own[np.argsort(own.cost)[: (own.cost <= (1 + _VARIED_MARGIN) * own.cost.min()).sum()]]
        groups += [own[rows] for rows in rows_alike(own.count[:, None])]
    ranks = np.concatenate([np.arange(len(group)) for group in groups])
    routes = Routes.concatenate(groups)[np.argsort(ranks, kind="stable")[:_MOST_VARIED]]
    return routes.replace(promise=0 * routes.cost)
