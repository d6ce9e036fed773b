import pytest

import ftjax as ft
from experiments import random_routes
from tests.support.judge import assert_docks


@pytest.mark.slow
def test_random_pairs_dock_on_a_second_flight():
    outcomes = random_routes.run(pairs=10, seed=1)
    assert [each.plan.reason for each in outcomes] == [None] * 10
    assert max(each.miss for each in outcomes) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(("k", "family"), [(0, "Earth"), (3, "Earth"), (1, "lunar")])
def test_a_random_pair_costs_no_more_than_brute_force_finds(k, family):
    assert -10 < random_routes.excess(5, k, family) < 0.5


@pytest.mark.slow
def test_a_turn_at_apolune_beats_every_direct_route_from_a_steep_lunar_orbit():
    pair = random_routes.random_pair(12, 5, "Earth–Moon")
    given = {"ship": random_routes.STRONG, "model": ft.Model()}
    turned, direct = (ft.plan(*pair, max_burns=count, **given) for count in (None, 2))
    assert_docks(turned)
    assert turned.dv < 0.95 * direct.dv
