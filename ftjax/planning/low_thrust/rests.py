"""A spiral's short coasts, pooled into rests that are long enough for its engine."""

from collections.abc import Callable

import numpy as np

from ftjax.planning.low_thrust.gates import united

LONG = 0.6  # revolutions, from which a rest cannot keep to the worst part of each

NEARLY = 3**-0.5  # of a rest: a longer coast is cheaper to stretch than to fill, at a parabolic dip

_POOL = 1.3  # of the least rest, which leaves a pool room to shrink as the spiral is corrected


def with_rests(
    burns: np.ndarray,
    closed: np.ndarray,
    least: float,
    centres: np.ndarray | None,
    period_at: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """The `burns`, with `least` seconds between any two; and the middles of the rests.

    Burns and `closed` spans are rows of two times. The rests are near any `centres` that are given.
    Each takes up the coasts about it, so that the engine runs for as long as it did. One
    that is `LONG` lasts whole revolutions, which leaves the orbit's shape and plane as they were.
    """
    coasts = burns.ravel()[1:-1].reshape(-1, 2)
    middles, lengths = coasts.mean(axis=1), np.diff(coasts)[:, 0]
    forced = np.searchsorted(burns.mean(axis=1), closed.mean(axis=1)) - 1
    forced = np.isin(np.arange(len(coasts)), forced)
    if centres is None:
        lap = period_at(middles)
        needed = np.where(least > LONG * lap, np.ceil(least / lap) * lap, least)
        needed = np.where(_stretched(lengths, least), lengths.clip(max=least), needed)
        centres = middles[forced | _chosen(lengths, forced, needed)]
    nearest = np.searchsorted(0.5 * (middles[:-1] + middles[1:]), centres)
    centres = np.sort(np.append(centres[~forced[nearest]], middles[forced]))
    if not centres.size:
        return burns.ravel()[None, [0, -1]], centres
    nearest = np.searchsorted(0.5 * (middles[:-1] + middles[1:]), centres)
    coasted = np.append(0.0, lengths.cumsum()).repeat(2)[1:-1]
    bounds = np.r_[-np.inf, 0.5 * (centres[:-1] + centres[1:]), np.inf]
    pools = np.diff(np.interp(bounds, coasts.ravel(), coasted)).clip(least)
    # A rest that is mostly one coast moves with it. Any other stays, or it would jump about.
    follows = forced[nearest] | (lengths[nearest] > 0.5 * pools)
    lap = period_at(centres)
    whole = ~follows & (least > LONG * lap)
    laps = np.diff(np.rint(np.cumsum(whole * pools / lap)), prepend=0.0)
    pools = np.where(whole, np.maximum(laps, np.ceil(least / lap)) * lap, pools)
    more = 0.5 * (pools - lengths[nearest] * follows).clip(0.0)[:, None] * [-1, 1]
    spans = united(np.where(follows[:, None], coasts[nearest], centres[:, None]) + more)
    kept = np.r_[burns[0, 0], spans.ravel(), burns[-1, 1]].reshape(-1, 2)
    return kept[kept[:, 1] > kept[:, 0]], centres


def _stretched(lengths: np.ndarray, least: float) -> np.ndarray:
    """The coasts that are `NEARLY` rests, while the longer ones have twice the time to spare."""
    order = np.argsort(-lengths)
    spare = np.cumsum(np.minimum(lengths - least, 0.5 * (lengths - least))[order])
    return (lengths > NEARLY * least) & (spare[np.argsort(order)] >= 0)


def _chosen(lengths: np.ndarray, forced: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """The coasts that are long enough, and one for each run of the others that adds up to a
    pool."""
    chosen = lengths >= needed
    first, pooled = 0, 0.0
    for k, (length, least) in enumerate(zip(lengths, needed, strict=True)):
        pooled += length
        if chosen[k] or forced[k]:
            first, pooled = k + 1, min(pooled - max(length, least), 0.0)
        elif pooled >= _POOL * least:
            central = np.sin(np.pi * (np.arange(k + 1 - first) + 0.5) / (k + 1 - first))
            chosen[first + (central * lengths[first : k + 1]).argmax()] = True
            first, pooled = k + 1, 0.0
    return chosen
