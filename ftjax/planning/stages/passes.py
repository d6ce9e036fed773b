"""Splitting a long burn over several passes of a point: to cut its loss, or to rest the engine."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ftjax.core.table import least_of_each
from ftjax.core.vectors import angle_between, cross, norm, rotate, unit
from ftjax.planning.candidates import Candidates
from ftjax.planning.costs import BURN, LAST_RESORT, SPLIT, TIE, least_in_row
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes
from ftjax.planning.sight import in_view_later, screened, shortfall
from ftjax.twobody.conics import period

_ANOTHER_PASS = 2 * BURN  # of the Δv, once a burn has been split
_FOR_THE_ENGINE = 0.015  # of the Δv: how much dearer a route may be, if the engine can fly it
_FASTEST = {False: 0.985, True: 0.95}  # of the escape speed between passes: Earth's, Moon's
_FULLEST = 0.98  # of the longest burn
_MOST_UNEVEN = 0.7  # of a firing's mean length
_MORE_LAPS = 4
_MOST_WAYS = 200  # to place a count of extra laps
_ONE_POINT = 0.35, 0.1  # radians, and a share of the radius

# The velocities between the passes, and the seconds from each to the next.
Between = tuple[np.ndarray, np.ndarray]
Seen = Callable[[np.ndarray], np.ndarray]
Search = Callable[[Request], Routes]


def with_split_burns(request: Request, routes: Routes, whole: np.ndarray, search: Search) -> Routes:
    """Those `routes` that can be flown `whole`, and routes like each row's best with split burns.

    The passes take time, so the routes to split come from a `search` under narrower limits.
    """
    # An empty burn in mid-course makes way, if the route is on its best date and so may do without.
    used = (routes.sizes > 0).sum(axis=1)
    spare = (used > 1) & (used < routes.count) & (routes.cost < (1 + BURN) * routes.cost.min())
    has_room = (routes.count < request.max_impulses) | spare
    if not has_room.any() and request.journey.ship.max_burn_time is None:
        return routes[whole]
    losses = routes.losses
    pays = 0.75 * losses.max(axis=1) >= (SPLIT * routes.cost if request.options.tidy else TIE)
    best = least_of_each(routes.row, routes.cost)
    parts = []
    has_room |= routes.firings.max(axis=1) > 1
    for k in best[((pays | ~whole) & has_room)[best]]:
        route = routes.only(k)
        if route.count[0] >= request.max_impulses and spare[k]:
            route = route.keeping(route.sizes > 0)
        for split in _split_routes(request.for_case(route.case[0]), route, search):
            cost = np.minimum(split.cost, route.cost)
            split = split.replace(row=route.row, case=route.case, cost=cost, promise=cost)
            parts.append(screened(request, split))
    if parts:  # an unsplit route seldom wins back most of its loss
        beaten = np.isin(routes.row, [part.row[0] for part in parts])
        at_best = beaten * np.maximum(routes.cost, (routes.sizes + 0.3 * losses).sum(axis=1))
        cost, promise = np.maximum([routes.cost, routes.promise], at_best)
        # But a flyby to a loose end is costed so roughly that it may still beat a direct route.
        assisted = [part.row[0] for part in parts if np.isfinite(part.flyby[:, 0]).any()]
        direct = ~np.isin(routes.row, assisted)
        doubted = request.tidal & direct & np.isfinite(routes.flyby[:, 0])
        doubt = (routes.cost - routes.promise) * doubted
        routes = routes.replace(cost=cost, promise=np.where(doubt > 0, cost - doubt, promise))
    return Routes.concatenate([*parts, routes[whole]])


def in_short_burns(request: Request, routes: Routes) -> list[Candidates]:
    """As a last resort, the cheapest routes with each overlong burn in parts on one pass."""
    total = routes.firings.sum(axis=1)
    cheap = routes.cost < least_in_row(routes.row, routes.cost) * (1 + _FOR_THE_ENGINE)
    if not len(routes := routes[cheap & (routes.count < total) & (total <= request.max_impulses)]):
        return []
    counts = routes.firings.astype(int)
    so_far = counts.cumsum(axis=1)
    places = np.minimum(np.arange(so_far.max()), so_far[:, -1:] - 1)
    at = np.arange(len(routes))[:, None], (so_far[:, None] <= places[..., None]).sum(axis=2)
    spacing = routes.durations[at] / counts[at] + routes.cases.min_coast[:, None] + 1.0
    split = Candidates.of(request, routes).burns_at(at[1], so_far[:, -1])
    t = split.t + (places - so_far[at] + 0.5 * (counts[at] + 1)) * spacing
    split = split.replace(t=t, dv=split.dv / counts[at][..., None], late=split.late + np.nan)
    return [split.replace(cost=split.cost + LAST_RESORT, promise=split.cost + LAST_RESORT)]


def _split_routes(request: Request, best: Routes, search: Search) -> list[Routes]:
    """Routes like the one `best` with their long burns split, if that would save enough."""
    forced = best.firings.max() > 1
    if forced and (routes := _at_one_point(request, best)):
        return routes
    totals: list[int] = []
    for counts, saving in _more_passes(request, best):
        share = _ANOTHER_PASS if totals else SPLIT
        if saving < (share * best.cost[0] if request.options.tidy else TIE):
            break
        totals.append(counts.sum())
    # More passes take more time, so fall back on fewer until they fit the limits. An engine that
    # needs them may also fall back on more, which are easier to time.
    spare = [totals[-1] + 1, totals[-1] + 2] if forced and totals else []
    for total in totals[::-1] + spare:
        if (sample := _in_burns(request, best, total)) is None:
            continue
        in_time = request.case.allows(*sample.t[0, [0, -1]])
        if in_time and np.isfinite(best.phase_offsets).all():  # the solver will find its date
            return [sample]
        narrowed = request.leaving_time(
            best.t[0, 0] - sample.t[0, 0], sample.t[0, -1] - best.t[0, -1]
        )
        if narrowed.limits.max_flight <= 0 or narrowed.limits.latest < narrowed.limits.earliest:
            continue
        found = search(narrowed)
        # Passes that the engine needs are worth a costlier route. Others must win that back.
        excess = _FOR_THE_ENGINE * best.cost[0] * forced + 0.5 * best.losses.sum()
        cheap = np.flatnonzero(found.cost < best.cost[0] + excess)
        alike = filter(None, (_in_burns(request, found.only(k), total) for k in cheap))
        if routes := _most_in_sight(request, alike, 4) or [sample] * bool(in_time):
            return routes
    return []


def _more_passes(request: Request, route: Routes) -> Iterator[tuple[np.ndarray, float]]:
    """Each burn's passes, as one more is given where it saves the most; and the km/s that does."""
    returns = route.t[0] != route.flyby[0, 0]  # the ship does not come back to a flyby
    counts = fewest = np.where(returns, route.firings[0], 1).astype(int)
    losses = route.losses[0] * returns
    if counts.size < counts.sum() <= request.max_impulses:
        yield counts, np.inf
    while counts.sum() < request.max_impulses:
        savings = losses / counts**2 - losses / (counts + 1) ** 2
        # Firings at the engine's limit are all alike, and one more lets them differ to keep time.
        k = fewest.argmax() if (counts == fewest).all() and fewest.max() > 1 else savings.argmax()
        counts = counts + (np.arange(counts.size) == k)
        yield counts, savings[k]


def _in_burns(request: Request, route: Routes, total: int) -> Routes | None:
    """One route in that `total` of burns, or None if they could not fly it.

    The passes add whole revolutions of the origin before, or of the target after, so the route
    still meets both. If their periods cannot add up to that, they use laps of the longest coast.
    """
    counts = next((own for own, _ in _more_passes(request, route) if own.sum() == total), None)
    if counts is None or (counts < route.passes(request.options.steering)).any():
        return None
    middle = int(np.diff(route.t).argmax())
    periods = np.array([request.target.period, request.origin.period])
    for k in reversed(np.flatnonzero(counts > 1)):
        early = int(k <= middle if np.isfinite(periods).all() else np.isfinite(periods[1]))
        revolution = periods[early]
        early *= not request.origin.launches  # whose first burn is tied to the lift-off
        if between := _between_passes(request, route, k, counts[k], revolution):
            route = _with_passes(route, k, between, early)
        elif k - middle in (0, 1) and (
            inside := _in_the_coast(request, route, k, counts[k], middle)
        ):
            route = inside
        else:
            return None
    return route


def _between_passes(
    request: Request, route: Routes, k: int, count: int, revolution: float
) -> Between | None:
    if route.firings[0, k] > 1:
        return next(_timed_firings(request, route, k, count, 0.0, revolution), None)
    return _even_passes(request, route, k, count, revolution)


def _in_the_coast(request: Request, route: Routes, k: int, count: int, coast: int) -> Routes | None:
    """`route` with impulse k in passes, which take whole laps from the `coast` beside it."""
    lap = period(request.gm(route.lunar[0, coast]), route.r[0, coast], route.after[0, coast])
    between = _between_passes(request, route, k, count, float(lap)) if np.isfinite(lap) else None
    if not between or between[1].sum() + request.case.min_coast > np.diff(route.t)[0, coast]:
        return None
    split = _with_passes(route, k, between, early=k > coast)
    split.t[0, :k] = route.t[0, :k]
    split.t[0, k + count :] = route.t[0, k + 1 :]
    return split


def _impulse(request: Request, route: Routes, k: int) -> tuple[np.ndarray, ...]:
    """Its GM, its place, its velocities before and after, and the speeds that passes go between."""
    lunar, r = route.lunar[0, k], route.r[0, k]
    gm = request.gm(lunar)
    ends = np.array([route.before[0, k], route.after[0, k]])
    return gm, r, ends, np.minimum(norm(ends), _FASTEST[lunar] * np.sqrt(2 * gm / norm(r)))


def _headings(velocities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Unit vectors at these `shares` of the turn from one of two `velocities` to the other."""
    turn = angle_between(*velocities) + 1e-9
    return unit(np.sin(np.stack([1 - shares, shares], -1) * turn) @ unit(velocities))


def _even_passes(
    request: Request, route: Routes, k: int, count: int, revolution: float
) -> Between | None:
    """About equal parts of impulse k, whose periods sum to whole `revolution`s."""
    gm, r, ends, speeds = _impulse(request, route, k)
    shares = np.arange(1, count) / count
    # The velocity turns along an arc: on the chord it would be too slow to stay above the floor.
    aims = _headings(ends, shares)
    speeds = np.interp(shares, [0, 1], speeds) * np.linspace(0.9, 1.1, 201)[:, None]
    periods = period(gm, r, speeds[..., None] * aims)
    # The engine may need more rest than one revolution gives.
    rest = request.case.min_coast + route.durations[0, k] / count
    laps = np.maximum(np.ceil(1.1 * rest / periods[100]), 1) if request.case.min_coast else 1.0
    totals = (laps * periods).sum(axis=1)
    seconds = max(np.round(totals[100] / revolution), 1) * revolution
    if not totals[0] < seconds < totals[np.isfinite(totals)].max(initial=0):
        return None
    velocities = np.array([[np.interp(seconds, totals, column)] for column in speeds.T]) * aims
    return velocities, laps * period(gm, r, velocities)


def _timed_firings(
    request: Request,
    route: Routes,
    k: int,
    count: int,
    span: float,
    revolution: float,
    seen: Seen | None = None,
) -> Iterator[Between]:
    """Ways to make impulse k in `count` firings that last `span` s and any whole `revolution`s.

    Each has its own laps, and the quickest comes first. Uneven firings do the fine timing. Each
    firing may have to be `seen`, at its seconds from the first.
    """
    gm, r, ends, speeds = _impulse(request, route, k)
    mean = route.durations[0, k] / count
    room = np.clip(_FULLEST * request.case.max_burn_time / mean - 1, 0.01, _MOST_UNEVEN)
    tilt = room * np.linspace(-1, 1, 41)[:, None] * np.linspace(-1, 1, count)
    spent = route.sizes[0, k] / request.ship.exhaust_speed
    shares = -np.log1p((1 + tilt).cumsum(1)[:, :-1] / count * np.expm1(-spent)) / spent
    velocities = ends[0] + shares[..., None] * (ends[1] - ends[0])
    # The chord is the cheapest, but where it is slower than both ends it may sink under a floor.
    if norm(velocities).min() < speeds.min() or norm(velocities).max() > speeds.max():
        velocities = _headings(ends, shares) * np.interp(shares, [0, 1], speeds)[..., None]
    periods = period(gm, r, velocities)
    if not np.isfinite(periods).all():
        return
    fewest = np.ceil(1.1 * (request.case.min_coast + mean) / periods.min(axis=0))
    # Oblateness does the least harm on the largest orbits, so those take the extra laps.
    gaps = np.arange(count - 1) if seen else np.sort(np.argsort(-periods[20])[:3])

    def laps_from(done: list[float], extra: int, tilts: np.ndarray) -> Iterator[tuple[Any, Any]]:
        """The rest of the laps, with so many `extra`, and the `tilts` at which all are seen."""
        gap = len(done)
        if gap == count - 1:
            yield done, tilts
            return
        choices = range(extra + 1) if gap in gaps else [0]
        for more in [extra] if gap == gaps[-1] else choices:
            laps = [*done, fewest[gap] + more]
            left = tilts & seen(periods[:, : gap + 1] @ laps) if seen else tilts
            if left.any():
                yield from laps_from(laps, extra - more, left)

    for extra in range(1 + (_MORE_LAPS + count if seen else _MORE_LAPS)):
        ways = laps_from([], extra, np.ones(len(periods), bool))
        for laps, tilts in itertools.islice(ways, _MOST_WAYS):
            coasts = laps * periods
            totals = coasts.sum(axis=1)
            late = totals - span - revolution * np.rint((totals[20] - span) / revolution)
            if late.min() < 0 < late.max() and tilts[nearest := np.abs(late).argmin()]:
                yield velocities[nearest], coasts[nearest] * (1 - late[nearest] / totals[nearest])


def _with_passes(route: Routes, k: int, between: Between, early: int) -> Routes:
    """`route` with impulse k in passes, which end at its time if `early`, and else start then."""
    velocities, coasts = between
    route = route.impulses(np.insert(np.arange(route.count[0]), k, np.full(coasts.size, k)))
    route.before[0, k + 1 : k + 1 + coasts.size] = route.after[0, k : k + coasts.size] = velocities
    added = np.zeros(route.count[0])
    added[k + 1 : k + 1 + coasts.size] = coasts
    return route.replace(t=route.t + added.cumsum() - early * coasts.sum())


def _at_one_point(request: Request, route: Routes) -> list[Routes]:
    """If all its impulses are where the two orbits meet: firings there, from the first chance.

    The laps between those do the phasing, which then costs nothing.
    """
    origin, target = request.origin, request.target
    r, last = route.r[0, [0, -1]]
    apart = angle_between(route.r, r).max(), np.ptp(norm(route.r)) / norm(r)
    closed = np.isfinite(origin.period + target.period) and origin.body == target.body
    if not (closed and np.less(apart, _ONE_POINT).all()) or request.coasts_in:
        return []
    after = rotate(route.after[:, -1:], unit(cross(last, r) + 1e-300), angle_between(last, r))
    earliest = request.limits.earliest + 0.5 * request.case.max_burn_time
    leaves, arrives = route.t[0, [0, -1]] + np.nan_to_num(route.phase_offsets[0])
    leaves = earliest + (leaves - earliest) % origin.period
    whole = route.impulses([0]).replace(after=after, phase_offsets=np.full((1, 2), np.nan))
    fewest = max(int(whole.firings[0, 0]), 2)
    # If it must be seen, a later revolution may be the first chance.
    last = request.limits.latest if request.goal.views else leaves
    chances = np.arange(leaves, max(last, leaves) + 1.0, origin.period)

    def ways(count: int, t: float) -> Iterator[Routes]:
        first = whole.replace(t=np.array([[t]]))
        seen = in_view_later(request, first)
        if not seen or seen(np.zeros(1)).all():
            for between in _timed_firings(
                request, whole, 0, count, arrives - t, target.period, seen
            ):
                own = _with_passes(first, 0, between, early=False)
                yield from [own] * bool(request.case.allows(*own.t[0, [0, -1]]))

    for count in range(fewest, min(fewest + 2, request.max_impulses) + 1):
        in_time = itertools.chain.from_iterable(ways(count, t) for t in chances)
        if found := _most_in_sight(request, in_time, 2):
            return [own.replace(cost=own.sizes.sum(axis=1)) for own in found]
    return []


def _most_in_sight(request: Request, routes: Iterator[Routes], count: int) -> list[Routes]:
    """The first so many of the `routes`, or those that best keep a limit on what the ship sees."""
    listed = list(itertools.islice(routes, count * (1 + 4 * request.goal.sighted)))
    if len(listed) <= count:
        return listed
    short = shortfall(request, Routes.concatenate(listed))
    return [listed[k] for k in np.argsort(short, kind="stable")[:count]]
