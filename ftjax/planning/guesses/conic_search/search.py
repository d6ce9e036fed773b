"""The global search about one body: for the cheapest shapes of route, and then for their dates.

With the target's phase left free there are few local optima, and the least is a bound on the
cost. The search widens only while no route that meets the target is near that bound.
"""

import numpy as np

from ftjax.core.vectors import norm, unit
from ftjax.impulsive.three_impulse import SEED
from ftjax.planning.costs import BURN, COST_BOUND, TIE
from ftjax.planning.guesses.conic_search.free_ends import first_chances
from ftjax.planning.guesses.conic_search.phasing import Phasings, phasings
from ftjax.planning.guesses.conic_search.pool import (
    Descending,
    Pool,
    descended,
    on_true_paths,
    random_starts,
    resumed,
)
from ftjax.planning.request import CASE, Request

SOUND = 1.1  # of a route's Δv: what it may cost with its faults mended

_SKETCH = Descending(False, 5.0, 6)
_SHAPE = Descending(False, 5.0, 32)
_FIRM = Descending(False, 18.0, 50)
_ROAM = Descending(True, 6.0, 80)
_PHASE = Descending(True, 18.0, 50)
_STARTS, _PHASINGS, _SHAPES = 192, 64, 12
_ROUND = 0.01  # eccentricity: by their symmetry, such orbits need far fewer starts
_OVERRATED = 3.0  # how many times too high the estimate of a window's extra cost may be
_NEAR = 1.002  # of the bound


def shapes_for_free_phase(request: Request, fixed: Request, body: str) -> list[Pool]:
    """Of the shapes that tie for the least cost the first to arrive, and one of another kind.

    They join the `fixed` ends, and each leaves at the first chance that the `request` gives.
    """
    shapes = _tidy(_shapes(fixed, body, _STARTS // 3, np.random.default_rng(0)))
    shapes = shapes.take(np.isfinite(shapes.cost))
    if not shapes.cost.size:
        return []
    least = shapes.cost.min()
    depart = first_chances(request, shapes.route)
    soonest = np.where(shapes.cost < least + TIE / 4, depart + shapes.route.flight, np.inf).argmin()
    shapes = shapes.leaving_at(np.minimum(depart, request.limits.latest))
    other = _distinct(shapes).take(slice(1, 2))
    found = [shapes.take(slice(soonest, soonest + 1))]
    return found + [other] * int((other.cost < _NEAR * least).any())


def between_paths(request: Request, body: str) -> Pool:
    """For ends that do not come round again, so that there is no phase to choose."""
    starts = random_starts(
        request, body, _STARTS * (1 + 2 * request.thorough), np.random.default_rng(0)
    )
    roamed = on_true_paths(request, body, descended(starts, _ROAM), _ROAM)
    return _firmed(request, body, roamed, _PHASINGS)


def between_ellipses(request: Request, body: str, planned: Pool | None) -> Pool:
    """The cheapest shapes, and then their dates. The phases may suit a `planned` one."""
    rng = np.random.default_rng(0)
    thorough = request.thorough
    easy = not thorough and max(request.origin.eccentricity, request.target.eccentricity) < _ROUND
    shapes = _shapes(request, body, _STARTS // (6 if easy else 1), rng)
    best, bound = _distinct(_tidy(shapes)), shapes.cost.min()
    if not _may_fit(best):
        return best.take(slice(0))
    request = _for_impulses(request, best)
    # Between circles any point will do, so fresh shapes miss the one that was planned.
    best = best if planned is None else planned.joined(best)
    found = _phased(request, body, best, _PHASINGS // (4 if easy else 1), rng)
    enough = COST_BOUND if request.options.rough else _NEAR * bound + TIE / 2
    # J2 may turn a plane for nothing on a long coast. A route under the bound shows that.
    least = 0.0 if request.options.rough else bound / _NEAR
    for turn in range(4 if thorough else 2):
        if not thorough and least < found.cost.min(initial=np.inf) < enough:
            break
        best = _distinct(found) if turn else _distinct(shapes)
        found = found.joined(_phased(request, body, best, _PHASINGS, rng))
        found = found.joined(_roamed(request, body, rng))
    if np.isfinite(request.slot):
        found = found.joined(_in_each_slot(request, body, best.joined(_distinct(found)), rng))
    return found


def _shapes(request: Request, body: str, count: int, rng: np.random.Generator) -> Pool:
    """Optima that may meet the target at any phase. The better half get twice as long."""
    starts = random_starts(request, body, count, rng)
    limits = request.limits
    if limits.latest - limits.earliest > request.origin.period:  # then any point will come round
        starts[:, SEED.at.limits][:, :2] = -np.inf, np.inf
    shapes = descended(starts, _SHAPE)
    order = np.argsort(shapes.cost)
    better = descended(resumed(shapes.take(np.sort(order[: count // 2]))), _SHAPE)
    return better.joined(shapes.take(order[count // 2 :]))


def _may_fit(shapes: Pool) -> bool:
    """Whether any keeps its limits at some phase of the target. If not, no date will help."""
    if (shapes.cost < SOUND * shapes.route.dv).any():
        return True
    return bool(shapes.cost.size and descended(resumed(shapes), _FIRM).cost.min() < COST_BOUND)


def _for_impulses(request: Request, shapes: Pool) -> Request:
    """`request`, with time kept for the first burn to begin and for the last to end."""
    if not shapes.cost.size:
        return request
    sizes = norm((shapes.route.after - shapes.route.before)[:1].reshape(1, 3, 3))
    (seconds,), _ = CASE.of_rows(request.cases).burn_times(sizes)
    halves = 0.5 * seconds[seconds >= 0.01 * seconds.max()][[0, -1]]
    return request.leaving_time(*np.minimum(halves, 0.03 * request.limits.max_flight))


def _tidy(pool: Pool) -> Pool:
    """Without the routes whose third impulse saves next to nothing."""
    third = pool.start.third > 0
    return pool.take(~third | (pool.cost * (1 + BURN) < pool.cost[~third].min(initial=np.inf)))


def _distinct(pool: Pool) -> Pool:
    """The cheapest few that are not one route, and a few more of those with two impulses."""
    pool = pool.take(np.argsort(pool.cost)[: np.isfinite(pool.cost).sum()])
    third = pool.start.third > 0
    places = unit(pool.route.r.reshape(-1, 3, 3)).reshape(-1, 9)
    alike = (places @ places.T > 2.97) & (third == third[:, None])
    new = ~np.tril(alike, -1).any(axis=1)
    return pool.take(new & ((new.cumsum() <= _SHAPES) | (~third & ((new & ~third).cumsum() <= 4))))


def _phased(
    request: Request, body: str, shapes: Pool, count: int, rng: np.random.Generator
) -> Pool:
    """The most promising ways to meet the target on these `shapes`."""
    ways = phasings(request, shapes, 24, rng)
    order = np.argsort(ways.cost)
    # The cheapest, the first to arrive of those that may tie with it, and each shape's own best.
    tied = order[ways.cost[order] < ways.cost.min(initial=np.inf) + 3 * TIE]
    own = order[np.unique(ways.row[order], return_index=True)[1]]
    chosen = np.concatenate([own, tied[np.argsort(ways.arrive[tied])[: count // 4]], order[:count]])
    chosen = chosen[np.sort(np.unique(chosen, return_index=True)[1])[:count]]
    return _met(request, body, shapes, ways, chosen)


def _roamed(request: Request, body: str, rng: np.random.Generator) -> Pool:
    """Routes from fresh starts that meet the target all along. Tight limits favour other shapes."""
    sketches = descended(random_starts(request, body, _STARTS, rng), _SKETCH)
    sketches = sketches.take(np.isfinite(sketches.cost))
    ways = phasings(request, sketches, 4, rng, spread=0.3)
    order = np.argsort(ways.cost * rng.lognormal(0.0, 0.01, ways.cost.size))
    chosen = order[np.unique(ways.row[order], return_index=True)[1]]
    roamed = descended(ways.starts(request, body, sketches, chosen), _ROAM)
    return _firmed(request, body, roamed, _PHASINGS // 4)


def _in_each_slot(request: Request, body: str, shapes: Pool, rng: np.random.Generator) -> Pool:
    """The most promising way to leave in each slot of time that might be a window."""
    ways = phasings(request, shapes, 8, rng)
    margin = _OVERRATED * (request.options.windows or np.inf)
    order = np.argsort(ways.cost)[: (ways.cost < (1 + margin) * ways.cost.min(initial=1e9)).sum()]
    slots = (ways.depart[order] - request.limits.earliest) // request.slot
    return _met(request, body, shapes, ways, order[np.unique(slots, return_index=True)[1]])


def _met(request: Request, body: str, shapes: Pool, ways: Phasings, chosen: np.ndarray) -> Pool:
    found = descended(ways.starts(request, body, shapes, np.sort(chosen)), _PHASE)
    return on_true_paths(request, body, found, _PHASE)


def _firmed(request: Request, body: str, pool: Pool, count: int) -> Pool:
    """The `count` cheapest of a `pool` that was held loosely, now held firmly."""
    # The worse its faults, the more a route's cost is underrated.
    best = pool.take(np.argsort(pool.cost**4 / pool.route.dv**3)[:count])
    return on_true_paths(request, body, descended(resumed(best), _PHASE), _PHASE)
