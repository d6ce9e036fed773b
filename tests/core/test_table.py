import functools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ftjax.core.table import Table, group_minimum, in_order, least_of_each, rows_alike

ENTRIES = st.lists(st.tuples(st.integers(0, 4), st.integers(-5, 5)), max_size=12)


class Trips(Table):
    cost: np.ndarray
    times: np.ndarray

    @functools.cached_property
    def total(self):
        return self.cost.sum()


def trips(costs, width):
    return Trips(np.array(costs, float), np.add.outer(costs, np.arange(width)))


def test_a_short_row_repeats_its_last_entry():
    both = Trips.concatenate([trips([10], 2), trips([20], 4)])
    assert both.times.tolist() == [[10, 11, 11, 11], [20, 21, 22, 23]]


def test_rows_are_replaced_and_put_back_in_order():
    table = trips([0, 1, 2], 2)
    assert table.with_rows(np.array([2, 0]), trips([7, 8], 2)).cost.tolist() == [8, 1, 7]
    parts = [(rows, table[rows]) for rows in (np.array([2]), np.array([0, 1]))]
    assert in_order(parts).cost.tolist() == [0, 1, 2]


def test_a_cached_property_is_not_passed_on():
    table = trips([1, 2], 2)
    assert table.total == 3
    assert table[np.array([True, False])].total == 1
    assert table.replace(cost=np.ones(2)).total == 2
    assert Trips.concatenate([table, table]).total == 6


@given(ENTRIES)
def test_each_groups_least_is_its_first_cheapest(entries):
    groups, costs = np.array(entries, int).reshape(-1, 2).T
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    firsts = [rows[costs[rows].argmin()] for rows in members]
    assert least_of_each(groups, costs).tolist() == firsts
    assert group_minimum(groups, costs, 5)[groups[firsts]].tolist() == costs[firsts].tolist()


@given(ENTRIES)
def test_rows_are_grouped_in_order_of_first_appearance(entries):
    found = rows_alike(np.array(entries).reshape(-1, 2))
    expected = [
        [k for k, own in enumerate(entries) if own == key] for key in dict.fromkeys(entries)
    ]
    assert [rows.tolist() for rows in found] == expected
