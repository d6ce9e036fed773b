"""A spiral's short coasts, pooled into rests that are long enough for its engine."""

import numpy as np

from ftjax.planning.low_thrust.gates import united

_POOL = 1.3  # of the least rest, which leaves a pool room to shrink as the spiral is corrected


def with_rests(
    burns: np.ndarray, closed: np.ndarray, least: float, centres: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The `burns`, with `least` seconds between any two; and the middles of the rests.

    Burns and `closed` spans are rows of two times. The rests are near any `centres` that are given.
    Each takes up the coasts about it, so that the engine runs for as long as it did.
    """
    coasts = burns.ravel()[1:-1].reshape(-1, 2)
    middles, lengths = coasts.mean(axis=1), np.diff(coasts)[:, 0]
    rests = np.zeros(len(coasts), bool)
    forced = np.searchsorted(burns.mean(axis=1), closed.mean(axis=1)) - 1
    rests[forced[(forced >= 0) & (forced < len(coasts))]] = True
    if centres is None:
        rests |= _chosen(lengths, rests, least)
    else:
        rests[_nearest(middles, centres)] = True
    if not rests.any():
        return burns.ravel()[None, [0, -1]], middles[rests]
    pools = np.bincount(_nearest(middles[rests], middles), lengths)
    more = 0.5 * (np.maximum(pools, least) - lengths[rests]).clip(0.0)
    spans = united(coasts[rests] + more[:, None] * [-1, 1])
    kept = np.r_[burns[0, 0], spans.ravel(), burns[-1, 1]].reshape(-1, 2)
    return kept[kept[:, 1] > kept[:, 0]], middles[rests]


def _chosen(lengths: np.ndarray, forced: np.ndarray, least: float) -> np.ndarray:
    """The coasts that are long enough, and one for each run of the others that adds up to a
    pool."""
    chosen = lengths >= least
    first, pooled = 0, 0.0
    for k, length in enumerate(lengths):
        pooled += length
        if chosen[k] or forced[k]:
            first, pooled = k + 1, min(pooled - max(length, least), 0.0)
        elif pooled >= _POOL * least:
            central = np.sin(np.pi * (np.arange(k + 1 - first) + 0.5) / (k + 1 - first))
            chosen[first + (central * lengths[first : k + 1]).argmax()] = True
            first, pooled = k + 1, 0.0
    return chosen


def _nearest(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.searchsorted(0.5 * (times[:-1] + times[1:]), wanted)
