from experiments import random_routes


def test_random_pairs_dock_on_a_second_flight():
    outcomes = random_routes.run(pairs=10, seed=1)
    assert [each.plan.reason for each in outcomes] == [None] * 10
    assert max(each.miss for each in outcomes) < 0.2
