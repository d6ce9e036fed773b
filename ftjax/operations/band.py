"""Keeping a craft's mean semi-major axis in a band, against drag.

The air is thinnest at the top of the band. So the craft is raised to there as often as the burns
pay, and the last time only so far that it ends at the foot. Two equal burns on opposite sides
raise a circle, and one at the perigee raises an ellipse.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY
from ftjax.core.records import Burn
from ftjax.core.vectors import norm
from ftjax.flight.sampling import coast_through
from ftjax.mission.plan import Plan
from ftjax.operations.keeper import CannotKeepError, Keeper
from ftjax.operations.sawtooth import Sawtooth, is_round, mean_axis
from ftjax.twobody.conics import period

_INSIDE = 0.95  # of the band
_SAMPLES = 48  # in a revolution
_LOOKAHEAD = 2 * DAY
_LONGEST = 0.45  # revolutions of a burn


class _Coast(NamedTuple):
    """States at the times `t`, and the km by which each one's revolution is `above` the middle."""

    t: np.ndarray
    r: np.ndarray
    v: np.ndarray
    above: np.ndarray


def in_the_band(keeper: Keeper, band: float) -> Plan:
    """Within so many km of the mean semi-major axis that it starts with."""
    start, reach = keeper.start, _INSIDE * band
    lap = float(period(keeper.world.gm_earth, start.r, start.v))
    middle = float(mean_axis(keeper.world, start.t[None], start.r[None], start.v[None])[0])
    saw = Sawtooth.of(keeper, lap, middle, reach)
    while (now := float(keeper.now.t)) < keeper.end:
        if now > saw.t.mean():  # since the orbit has turned
            saw = Sawtooth.of(keeper, lap, middle, reach)
        coast = _coasting(keeper, lap, middle)
        if not coast.above[0] > -band:
            raise _decays(keeper, band)
        under = ~(coast.above > -reach) & (coast.t < keeper.end)
        low = coast.above < np.minimum(reach - saw.depth, saw.to_glide(coast.t))
        due = under | (low & (coast.t < keeper.end - 2 * lap))
        if due.any() and (burns := _raising(keeper, coast, int(due.argmax()), saw, lap)):
            keeper.fly(burns, min(float(burns[-1].t0 + burns[-1].dt) + 1.0, keeper.end))
        elif under.any():
            raise _decays(keeper, band)
        else:
            keeper.fly([], keeper.end if coast.t[-1] > keeper.end else 0.5 * (now + coast.t[-1]))
    return keeper.plan()


def _decays(keeper: Keeper, band: float) -> CannotKeepError:
    return CannotKeepError(
        f"The craft decays out of its band of ±{band:g} km after "
        f"{(keeper.now.t - keeper.start.t) / DAY:.1f} days, since the burns that its limits allow "
        "do not make up for the drag. Give a higher orbit, a wider band or a stronger engine."
    )


def _coasting(keeper: Keeper, lap: float, middle: float) -> _Coast:
    world, now = keeper.world, keeper.now
    t = now.t + lap / _SAMPLES * np.arange(_SAMPLES * max(int(_LOOKAHEAD / lap), 6))
    r, v = coast_through(world, (now.t, now.r, now.v, now.mass), t, 1e-10)
    means = np.convolve(mean_axis(world, t, r, v), np.full(_SAMPLES, 1 / _SAMPLES), "valid")
    return _Coast(t, r, v, np.pad(means, (_SAMPLES // 2, _SAMPLES // 2 - 1), "edge") - middle)


def _raising(keeper: Keeper, coast: _Coast, due: int, saw: Sawtooth, lap: float) -> list[Burn]:
    """The latest burns that begin by the sample that is `due`, or else the soonest after it."""
    gm, step = float(keeper.world.gm_earth), lap / _SAMPLES
    known, reach, circle = np.isfinite(coast.above), saw.reach, is_round(keeper.world, keeper.now)
    wanted = min(reach, saw.to_glide(coast.t[due], spare=True))
    axis = (gm * (lap / (2 * np.pi)) ** 2) ** (1 / 3)
    dv = (wanted - coast.above) * gm / (2 * axis**2 * norm(coast.v)) / (1 + circle)
    longest = min(keeper.ship.max_burn_time or np.inf, _LONGEST * lap)
    seconds = np.minimum(np.nan_to_num(dv) / keeper.acceleration, longest)

    room = _room(keeper, coast.t, np.nan_to_num(coast.r, nan=axis), known)
    # Where no gap is long enough for the whole burn, it is made in the longest ones.
    free = (room > 0) & (room >= np.minimum(seconds, 0.8 * room[: max(due, _SAMPLES)].max()))
    if not circle:
        radius = norm(coast.r)
        free &= (radius < np.roll(radius, 1)) & (radius <= np.roll(radius, -1))
    first = np.flatnonzero(free & (seconds > 0))
    # The second is an odd count of half revolutions on. The first alone must keep it in the band.
    second = first[:, None] + _SAMPLES // 2 + _SAMPLES * np.arange(free.size // _SAMPLES)
    fits = np.append(free, False).take(second, mode="clip")
    fits &= step * (second - first[:, None]) >= seconds[first, None] + keeper.goal.min_coast + 1.0
    seconds = np.minimum(seconds, room)
    raised = 2 * axis**2 * norm(coast.v) / gm * keeper.acceleration * seconds
    fits &= coast.above.take(second, mode="clip") + raised[first, None] > -reach
    paired = fits.any(axis=1) & circle
    if not first.size:
        return []
    # Of the times that are soon enough, a pair is better than a burn alone.
    late = first + _SAMPLES // 2 > due
    k = np.where(late, first, -first - free.size * paired).argmin()
    if coast.above[first[k]] < -reach / _INSIDE:
        return []
    middles = [first[k], *[second[k, fits[k].argmax()]] * bool(paired[k])]
    dt = min(keeper.seconds(dv[first[k]] * (1 + circle) / len(middles)), longest, *room[middles])
    return [Burn(coast.t[own] - 0.5 * dt, dt, [1.0, 0.0, 0.0], "orbit") for own in middles]


def _room(keeper: Keeper, t: np.ndarray, r: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Seconds of the longest burn that could have its middle at each of the even times `t`."""
    margin, step = max((view.margin for view in keeper.goal.views), default=0.0), t[1] - t[0]
    reach, last = t - keeper.rested, min(keeper.end + margin, t[-1])
    for allowed in [known[None], *keeper.chances(t, r)]:
        before = np.maximum.accumulate(np.where(allowed, keeper.rested - margin - step, t), 1)
        after = np.minimum.accumulate(np.where(allowed, last, t)[:, ::-1], 1)
        gaps = np.minimum(t - before, after[:, ::-1] - t)
        reach = np.minimum(reach, gaps.max(axis=0) - step - margin)
    return 2 * reach - 1.0
