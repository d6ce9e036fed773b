"""The least total length of some three-vectors: under linear conditions, and under none."""

from collections.abc import Callable

import numpy as np

from ftjax.core.vectors import norm, unit

_ARTIFICIAL = 1e3  # the cost of a unit of any condition that is left unmet
_PIVOTS = 200
_OPTIMAL = 1 + 2e-4  # the primer's greatest length, which bounds the cost over the least
_ITERATIONS = 20
_NUDGE = 1e-6


@np.errstate(divide="ignore", invalid="ignore")
def least_total_length(effects: np.ndarray, wanted: np.ndarray, equalities: int) -> np.ndarray:
    """The vectors u of least Σ|uⱼ| for which Σ effectsⱼ·uⱼ is `wanted`, for many problems at once.

    `effects` is (problems, places, 3, conditions). Past the first `equalities`, the sum need only
    reach what is wanted. This is a second-order cone programme, solved by the simplex method with
    columns that are made as they are needed: the dual is Lawden's primer vector, and a column
    enters where that is longest. So no more vectors are non-zero than there are conditions.
    """
    count, places, _, size = effects.shape
    scale = np.abs(effects).max(axis=(1, 2)) + 1e-300
    effects = effects / scale[:, None, None]
    wanted = wanted / np.maximum(scale, 1e-100)
    problems = np.arange(count)
    is_bound = np.arange(size) >= equalities

    inverse = np.where(wanted > 0, 1.0, -1.0)[:, None] * np.eye(size)
    costs = np.where(is_bound & (wanted <= 0), 0.0, _ARTIFICIAL)
    amounts = np.abs(wanted)
    at = np.zeros((count, size), int)
    directions = np.zeros((count, size, 3))
    for _ in range(_PIVOTS):
        dual = (costs[:, None] @ inverse)[:, 0]
        primers = (effects.reshape(count, -1, size) @ dual[..., None]).reshape(count, places, 3)
        peak = norm(primers).argmax(axis=1)
        primer = primers[problems, peak]
        prices = np.where(is_bound, dual, 0.0)
        slack = prices.min(axis=1) < -1e-9  # a bound that should be let go
        if not (going := slack | (norm(primer) > _OPTIMAL)).any():
            break
        direction = unit(primer) * ~slack[:, None]
        column = (direction[:, None] @ effects[problems, peak])[:, 0]
        column[problems, prices.argmin(axis=1)] -= slack
        change = (inverse @ column[..., None])[..., 0]
        ratios = np.where(change > 1e-9, amounts / change, np.inf)
        rows = np.flatnonzero(going & np.isfinite(ratios.min(axis=1)))
        leaving = rows, ratios[rows].argmin(axis=1)

        pivot_row = inverse[leaving] / change[leaving][:, None]
        inverse[rows] -= change[rows, :, None] * pivot_row[:, None]
        amounts[rows] = np.maximum(amounts[rows] - ratios[leaving][:, None] * change[rows], 0.0)
        inverse[leaving], amounts[leaving] = pivot_row, ratios[leaving]
        costs[leaving], at[leaving], directions[leaving] = ~slack[rows], peak[rows], direction[rows]
    vectors = np.zeros((count, places, 3))
    np.add.at(vectors, (problems[:, None], at), amounts[..., None] * directions)
    return vectors


def shorten(
    vectors_at: Callable[[np.ndarray], np.ndarray], x: np.ndarray, strictest: float
) -> np.ndarray:
    """Each row of `x`, moved to shorten its vectors by damped, reweighted least squares.

    `vectors_at` is given (problems, trials, unknowns), and gives (problems, trials, vectors, 3).
    The last vector is a miss, whose weight rises to the `strictest`.
    """
    count, size = x.shape
    nudges = _NUDGE * np.eye(size + 1, size, -1)
    vectors = vectors_at(x[:, None] + nudges)
    damping = np.full(count, 0.1)
    for strictness in np.geomspace(1.0, strictest, _ITERATIONS):
        prices = np.append(np.ones(vectors.shape[2] - 1), strictness)
        weights = np.sqrt(prices / np.maximum(norm(vectors[:, :1]), 1e-3))
        values = np.nan_to_num(vectors * weights[..., None]).reshape(count, size + 1, -1)
        slopes = (values[:, 1:] - values[:, :1]) / _NUDGE
        normal = slopes @ slopes.swapaxes(1, 2)
        normal += damping[:, None, None] * np.eye(size) * (normal + 1e-3)
        moved = x - np.linalg.solve(normal, slopes @ values[:, 0, :, None])[..., 0]
        tried = vectors_at(moved[:, None] + nudges)
        better = norm(tried[:, 0]) @ prices < norm(vectors[:, 0]) @ prices
        x[better], vectors[better] = moved[better], tried[better]
        damping *= np.where(better, 0.25, 6.0)
    return x
