"""An evolution strategy in the unit cube, for costs that are rough and have many minima."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.table import least_of_each

_FINEST = 0.03  # of a round's spread: each child has its own, so that any scale of valley is tried
_NARROWING = 0.6  # of the spread, in each round


class Generations(NamedTuple):
    """How many trials come `first`; then in so many `rounds`, the `children` of so many `parents`.

    A child is within about `spread` of its parent in each unknown, and less as the rounds go on.
    """

    first: int
    rounds: int
    parents: int
    children: int
    spread: np.ndarray


def evolve(trial: Callable[[np.ndarray], tuple[Any, ...]], generations: Generations) -> Any:
    """The table of the cheapest trial of each kind, the cheapest first. It is seeded.

    `trial(x)` gives the rows of `x` that lead anywhere, their kinds, and a table with their `cost`.
    """
    rng = np.random.default_rng(0)
    x = rng.random((generations.first, generations.spread.size))
    kept = x[:0]
    kinds = np.zeros(0)
    tables = list[Any]()
    for turn in range(generations.rounds + 1):
        rows, new_kinds, table = trial(x)
        table = table.concatenate([table, *tables])
        kept = np.concatenate([x[rows], kept])
        kinds = np.concatenate([new_kinds, kinds])
        best = least_of_each(kinds, table.cost)
        best = best[np.argsort(table.cost[best])[: np.isfinite(table.cost[best]).sum()]]
        kept, kinds, tables = kept[best], kinds[best], [table[best]]
        if not best.size:
            break
        parents = kept[: generations.parents].repeat(generations.children, axis=0)
        reach = _NARROWING**turn * _FINEST ** rng.random((len(parents), 1))
        x = (parents + reach * generations.spread * rng.standard_normal(parents.shape)).clip(0, 1)
    return tables[0]
