"""An impulse as several firings of an engine that may burn only so long, a lap or more apart."""

import itertools
from collections.abc import Iterator

import numpy as np

from ftjax.core.vectors import angle_between, cross, norm, rotate, unit
from ftjax.planning.impulses import Impulses
from ftjax.planning.request import Request
from ftjax.twobody.conics import period

FASTEST = {False: 0.985, True: 0.95}  # of the escape speed between passes: Earth's, Moon's

_FULLEST = 0.98  # of the longest burn
_MOST_UNEVEN = 0.7  # of a firing's mean length
_MORE_LAPS = 4
_ONE_POINT = 0.35, 0.1  # radians, and a share of the radius

# The velocities between the passes, and the seconds from each to the next.
Between = tuple[np.ndarray, np.ndarray]


def headings(before: np.ndarray, after: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Unit vectors at these `shares` of the turn from one velocity to the other."""
    turn = angle_between(before, after) + 1e-9
    weights = np.sin(np.stack([1 - shares, shares], -1) * turn)
    return unit(weights @ unit(np.stack([before, after])))


def timed_firings(
    request: Request, route: Impulses, k: int, count: int, span: float, revolution: float
) -> Iterator[Between]:
    """Ways to make impulse k in `count` firings that last `span` s and any whole `revolution`s.

    Each has its own laps, and the quickest comes first. Uneven firings do the fine timing.
    """
    r, before, after, lunar = route.r[k], route.before[k], route.after[k], bool(route.lunar[k])
    gm, mean = request.origin.gm("moon" if lunar else "earth"), route.durations(request)[k] / count
    room = np.clip(_FULLEST * (request.ship.max_burn_time or np.inf) / mean - 1, 0.01, _MOST_UNEVEN)
    tilt = room * np.linspace(-1, 1, 41)[:, None] * np.linspace(-1, 1, count)
    spent = norm(after - before) / request.ship.exhaust_speed
    shares = -np.log1p((1 + tilt).cumsum(1)[:, :-1] / count * np.expm1(-spent)) / spent
    velocities = before + shares[..., None] * (after - before)
    ends = np.minimum(norm(np.stack([before, after])), FASTEST[lunar] * np.sqrt(2 * gm / norm(r)))
    # The chord is the cheapest, but where it is slower than both ends it may sink under a floor.
    if norm(velocities).min() < ends.min() or norm(velocities).max() > ends.max():
        velocities = headings(before, after, shares) * np.interp(shares, [0, 1], ends)[..., None]
    periods = period(gm, r, velocities)
    if not np.isfinite(periods).all():
        return
    fewest = np.ceil(1.1 * (request.goal.min_coast + mean) / periods.min(axis=0))
    # Oblateness does the least harm on the largest orbits, so those take the extra laps.
    largest = np.argsort(-periods[20])[:3].tolist()
    for extra in range(_MORE_LAPS + 1):
        for gaps in itertools.combinations_with_replacement(largest, extra):
            coasts = (fewest + np.bincount(np.array(gaps, int), minlength=count - 1)) * periods
            totals = coasts.sum(axis=1)
            late = totals - span - revolution * np.rint((totals[20] - span) / revolution)
            if late.min() < 0 < late.max():
                nearest = np.abs(late).argmin()
                yield velocities[nearest], coasts[nearest] * (1 - late[nearest] / totals[nearest])


def with_passes(route: Impulses, k: int, between: Between, early: bool) -> Impulses:
    """`route` with impulse k in passes, which end at its time if `early`, and else start then."""
    velocities, coasts = between
    rows = np.insert(np.arange(route.t.size), k, np.full(coasts.size, k))
    t, r, before, after, lunar = (field[rows] for field in route[:5])
    before[k + 1 : k + 1 + coasts.size] = after[k : k + coasts.size] = velocities
    added = np.zeros(t.size)
    added[k + 1 : k + 1 + coasts.size] = coasts
    t += added.cumsum() - early * coasts.sum()
    return route._replace(t=t, r=r, before=before, after=after, lunar=lunar)


def at_one_point(request: Request, route: Impulses) -> list[Impulses]:
    """If all its impulses are where the two orbits meet: firings there, from the first chance.

    The laps between those do the phasing, which then costs nothing.
    """
    (r, *_, last), origin, target = route.r, request.origin, request.target
    apart = angle_between(route.r, r).max(), np.ptp(norm(route.r)) / norm(r)
    closed = np.isfinite(origin.period + target.period) and origin.body == target.body
    if not (closed and np.less(apart, _ONE_POINT).all()) or request.coasts_in:
        return []
    after = rotate(route.after[-1], unit(cross(last, r) + 1e-300), angle_between(last, r))
    whole = route._replace(
        t=route.t[:1].copy(), r=r[None], before=route.before[:1], after=after[None]
    )
    earliest = request.limits.earliest + 0.5 * (request.ship.max_burn_time or 0.0)
    leaves, arrives = route.t[[0, -1]] + np.nan_to_num(route.phase_offsets)
    whole.t[0] = earliest + (leaves - earliest) % origin.period
    found, fewest = list[Impulses](), max(int(whole.firings(request)[0]), 2)
    for count in range(fewest, min(fewest + 2, request.max_impulses) + 1):
        ways = timed_firings(request, whole, 0, count, arrives - whole.t[0], target.period)
        routes = (with_passes(whole, 0, each, early=False) for each in ways)
        found += itertools.islice((each for each in routes if request.allows(*each.t[[0, -1]])), 2)
        if found:
            break
    return [each._replace(phase_offsets=np.full(2, np.nan), cost=each.dv) for each in found]
