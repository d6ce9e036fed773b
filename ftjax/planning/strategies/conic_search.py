"""The global search about one body: for the cheapest shapes of route, and then for their dates.

With the target's phase left free there are few local optima, and the least is a bound on the
cost. The search widens only while no route that meets the target is near that bound.
"""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ftjax.core.constants import BODIES
from ftjax.core.vectors import unit
from ftjax.places.free_orbit import FreeOrbitEndpoint
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.planning.strategies.conic_impulses import as_impulses
from ftjax.planning.strategies.conic_pool import (
    Pass,
    Pool,
    descended,
    on_true_paths,
    random_starts,
    resumed,
)
from ftjax.planning.strategies.conic_route import START
from ftjax.planning.strategies.free_ends import first_chances, with_ends_chosen, with_phases_for
from ftjax.planning.strategies.injection import is_injection
from ftjax.planning.strategies.phasing import Phasings, phasings
from ftjax.planning.strategies.strategy import Strategy, on_ellipses
from ftjax.planning.worth import BURN, TIE

_SKETCH, _SHAPE = Pass(False, 5.0, 6), Pass(False, 5.0, 32)
_ROAM, _PHASE = Pass(True, 6.0, 80), Pass(True, 18.0, 50)
_STARTS, _PHASINGS, _SHAPES = 192, 64, 12
_ROUND = 0.01  # eccentricity: by their symmetry, such orbits need far fewer starts
_NEAR = 1.002  # of the bound
_STEPS_AN_OCTAVE = 4  # of a burn's length


class ConicSearch(Strategy):
    """Two or three impulses anywhere, with any number of revolutions between them."""

    tries, slack = 4, 0.004

    def propose(self, request: Request, thorough: bool) -> Iterator[Impulses]:
        for body in BODIES:
            visited = _both_visit(request, body) and (thorough or not is_injection(request))
            if on_ellipses(request, body) or visited:
                for fixed, planned in _with_ends_fixed(request, body):
                    found = (
                        _between_ellipses(fixed, body, thorough, planned)
                        if on_ellipses(fixed, body)
                        else fixed.searched(_between_paths, body, thorough)
                    )
                    yield from as_impulses(fixed, body, found, thorough)

    def spacing(self, request: Request) -> tuple[float, float]:
        wait, flight = super().spacing(request)
        # About the Moon the Earth's tide tells equal routes apart, so their dates are spread.
        span = (request.limits.latest - request.limits.earliest) * on_ellipses(request, "moon")
        return max(wait, span / (2 * self.tries)), flight


def _with_ends_fixed(request: Request, body: str) -> Iterator[tuple[Request, Pool | None]]:
    """Requests with no free element, each with a good choice of them. The solver refines that.

    With each comes any route for which its phases were chosen.
    """
    if not any(isinstance(end, FreeOrbitEndpoint) for end in (request.origin, request.target)):
        yield request, None
        return
    earliest, latest, *_ = request.limits
    for start in np.arange(earliest, max(latest, earliest + 1), min(request.slot, 1e12)):
        part = request.within(earliest=start, latest=min(start + request.slot, latest))
        part = dataclasses.replace(part, slot=np.inf)
        fixed = with_ends_chosen(part, body)
        if not (part.origin.free_phase or part.target.free_phase) or not on_ellipses(fixed, body):
            yield fixed, None
            continue
        shapes = _tidy(_shapes(fixed, body, _STARTS // 3, np.random.default_rng(0)))
        for shape in _soonest_and_best(part, shapes):
            yield with_phases_for(part, shape.route), shape


def _soonest_and_best(request: Request, shapes: Pool) -> list[Pool]:
    """Of the shapes that tie for the least cost the first to arrive, and one of another kind.

    Each leaves at its first chance.
    """
    shapes = shapes.take(np.isfinite(shapes.cost))
    if not shapes.cost.size:
        return []
    least, depart = shapes.cost.min(), first_chances(request, shapes.route)
    soonest = np.where(shapes.cost < least + TIE / 4, depart + shapes.route.flight, np.inf).argmin()
    shapes = shapes.leaving_at(np.minimum(depart, request.limits.latest))
    other = _distinct(shapes).take(slice(1, 2))
    found = [shapes.take(slice(soonest, soonest + 1))]
    return found + [other] * int((other.cost < _NEAR * least).any())


def _both_visit(request: Request, body: str) -> bool:
    return request.origin.visits(body) and request.target.visits(body)


def _between_paths(request: Request, body: str, thorough: bool) -> Pool:
    """For ends that do not come round again, so that there is no phase to choose."""
    starts = random_starts(request, body, _STARTS * (1 + 2 * thorough), np.random.default_rng(0))
    roamed = on_true_paths(request, body, descended(starts, _ROAM), _ROAM)
    return _firmed(request, body, roamed, _PHASINGS)


def _between_ellipses(request: Request, body: str, thorough: bool, planned: Pool | None) -> Pool:
    easy = not thorough and max(request.origin.eccentricity, request.target.eccentricity) < _ROUND
    survey = request.searched(_surveyed, body, easy)
    request = _for_impulses(request, survey.best)
    if planned is None:
        return request.searched(_dated, body, thorough, survey)
    # Between circles any point will do, so fresh shapes miss the one that was planned.
    return _dated(
        request, body, thorough, dataclasses.replace(survey, best=planned.joined(survey.best))
    )


@dataclasses.dataclass(frozen=True, eq=False)
class _Shapes:
    """The `shapes` of an `easy` job or another, the `best` few, and the random state after them."""

    shapes: Pool
    best: Pool
    easy: bool
    random_state: Mapping[str, Any]


def _surveyed(request: Request, body: str, easy: bool) -> _Shapes:
    rng = np.random.default_rng(0)
    shapes = _shapes(request, body, _STARTS // (6 if easy else 1), rng)
    return _Shapes(shapes, _distinct(_tidy(shapes)), easy, rng.bit_generator.state)


def _dated(request: Request, body: str, thorough: bool, survey: _Shapes) -> Pool:
    """Routes on the survey's shapes that meet the target."""
    shapes, best, easy, rng = survey.shapes, survey.best, survey.easy, np.random.default_rng(0)
    bound, rng.bit_generator.state = shapes.cost.min(), survey.random_state
    found = _phased(request, body, best, _PHASINGS // (4 if easy else 1), rng)
    for turn in range(4 if thorough else 2):
        if not thorough and found.cost.min(initial=np.inf) < _NEAR * bound + TIE / 2:
            break
        best = _distinct(found) if turn else _distinct(shapes)
        found = found.joined(_phased(request, body, best, _PHASINGS, rng))
        found = found.joined(_roamed(request, body, rng))
    if np.isfinite(request.slot):
        found = found.joined(_in_each_slot(request, body, best.joined(_distinct(found)), rng))
    return found


def _shapes(request: Request, body: str, count: int, rng: np.random.Generator) -> Pool:
    """Optima that may meet the target at any phase. The better half get twice as long."""
    starts, (earliest, latest, *_) = random_starts(request, body, count, rng), request.limits
    if latest - earliest > request.origin.period:  # then any point of the origin will come round
        starts[:, START.at.limits][:, :2] = -np.inf, np.inf
    shapes = descended(starts, _SHAPE)
    order = np.argsort(shapes.cost)
    better = descended(resumed(shapes.take(np.sort(order[: count // 2]))), _SHAPE)
    return better.joined(shapes.take(order[count // 2 :]))


def _for_impulses(request: Request, shapes: Pool) -> Request:
    """`request`, with time kept for the first burn to begin and for the last to end."""
    (earliest, latest, max_flight, arrive_by), route = request.limits, shapes.route
    if not route.cost.size:
        return request
    velocities = (each[0].reshape(3, 3) for each in (route.before, route.after))
    seconds = Impulses._make([None, None, *velocities, *[None] * 4]).durations(request)
    ends = seconds[seconds >= 0.01 * seconds.max()][[0, -1]]
    # They are rounded, so that like ships can share one search.
    rounded = 2 ** (np.rint(_STEPS_AN_OCTAVE * np.log2(ends + 1e-9)) / _STEPS_AN_OCTAVE)
    lead, lag = np.minimum(0.5 * rounded, 0.03 * max_flight)
    later = {"earliest": earliest + lead, "latest": latest + lead}
    return request.within(**later, max_flight=max_flight - lead - lag, arrive_by=arrive_by - lag)


def _tidy(pool: Pool) -> Pool:
    """Without the routes whose third impulse saves next to nothing."""
    third = pool.start.third > 0
    return pool.take(~third | (pool.cost * (1 + BURN) < pool.cost[~third].min(initial=np.inf)))


def _distinct(pool: Pool) -> Pool:
    """The cheapest few that are not one route, and a few more of those with two impulses."""
    pool = pool.take(np.argsort(pool.cost)[: np.isfinite(pool.cost).sum()])
    third, places = pool.start.third > 0, unit(pool.route.r.reshape(-1, 3, 3)).reshape(-1, 9)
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
    """The most promising way to leave in each slot of time."""
    ways = phasings(request, shapes, 8, rng)
    order = np.argsort(ways.cost)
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
