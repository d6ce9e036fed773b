"""Tables whose columns are NumPy arrays, so that an operation on every row is one call."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np


@dataclass_transform(frozen_default=True)
class Table:
    """Each subclass is a frozen dataclass, whose fields are columns with a row for each entry.

    A column may be None, or another table. Where rows differ in length along a column's second
    axis, the shorter ones repeat their last entry. So `column[:, -1]` is always a row's last.
    A `functools.cached_property` belongs to one table, and is not passed on to those made from it.
    """

    _names: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        record: Any = dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        cls._names = tuple(field.name for field in dataclasses.fields(record))

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Any) -> Self:
        """The rows at an array of indices, a mask or a slice."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            rows = rows.nonzero()[0]  # once, and not for each column
        columns = zip(self._names, vars(self).values(), strict=False)
        return self._of({name: None if own is None else own[rows] for name, own in columns})

    def replace(self, **columns: Any) -> Self:
        """This table with other columns."""
        return self._of(dict(zip(self._names, vars(self).values(), strict=False), **columns))

    def with_rows(self, rows: np.ndarray, other: Self) -> Self:
        """This table with the rows at those indices replaced by the `other`'s."""
        if not rows.size:
            return self
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(rows.size)
        return self.concatenate([self, other])[order]

    def by_groups(self, groups: list[np.ndarray], function: Callable[[Self], Any]) -> Any:
        """The table that a `function` gives for each group of rows, in this table's order."""
        if len(groups) == 1:
            return function(self)
        return in_order([(rows, function(self[rows])) for rows in groups])

    @classmethod
    def concatenate(cls, tables: Iterable[Self]) -> Self:
        """The rows of one or more `tables`, in turn."""
        tables = list(tables)
        filled = [table for table in tables if len(table)] or tables[:1]
        if len(filled) == 1:
            return filled[0]
        rows = [vars(table) for table in filled]
        return cls._of({name: _joined([own[name] for own in rows]) for name in cls._names})

    @classmethod
    def _of(cls, columns: dict[str, Any]) -> Self:
        table = object.__new__(cls)
        object.__setattr__(table, "__dict__", columns)
        return table


def _joined(parts: list[Any]) -> Any:
    first = parts[0]
    if not isinstance(first, np.ndarray):
        return None if first is None else type(first).concatenate(parts)
    if first.ndim > 1:
        widths = [part.shape[1] for part in parts]
        if min(widths) < max(widths):
            parts = [part.take(np.arange(max(widths)), 1, mode="clip") for part in parts]
    return np.concatenate(parts)


def in_order(parts: list[tuple[np.ndarray, Any]]) -> Any:
    """One table from `parts` that each come with the indices of their rows."""
    rows, tables = zip(*parts, strict=True)
    if len(parts) == 1:
        return tables[0]
    return type(tables[0]).concatenate(tables)[np.argsort(np.concatenate(rows))]


def rows_alike(keys: np.ndarray) -> list[np.ndarray]:
    """The indices of each set of rows that have the same `keys`, in order of first appearance."""
    if (keys == keys[:1]).all():
        return [np.arange(len(keys))] * bool(len(keys))
    _, firsts, kinds = np.unique(keys, True, True, axis=0)
    return [np.flatnonzero(kinds.ravel() == kind) for kind in np.argsort(firsts)]


def least_of_each(groups: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The index of the least of the `costs` in each of the `groups`, in the groups' order."""
    order = np.lexsort((costs, groups))
    firsts = np.ones(order.size, bool)
    firsts[1:] = groups[order[1:]] != groups[order[:-1]]
    return order[firsts]


def group_minimum(groups: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """The least of the `costs` in each of so many `groups`. An empty one has infinity."""
    least = np.full(count, np.inf)
    np.fmin.at(least, groups, costs)
    return least
