"""A plan that fits a request's limits bounds its cost, whichever request found that plan."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY
from tests.support.requests import STRONG, T0

SIZES = {"earth": (6600.0, 40_000.0), "moon": (1800.0, 6000.0)}  # km


def random_orbit(rng, body):
    least, most = SIZES[body]
    low, high = np.sort(least * (most / least) ** rng.random(2) ** 2)
    angles = rng.uniform(0, [2.0, 2 * np.pi, 2 * np.pi, 2 * np.pi])
    return ft.Orbit((low + high) / 2, (high - low) / (high + low), *angles, epoch=T0, body=body)


def as_cheap(plan, other):
    return plan.ok and plan.dv <= 1.005 * other.dv + 0.001


@pytest.mark.parametrize(
    ("bodies", "wait", "flight", "seed"),
    [
        *((("earth", "earth"), 2 * DAY, 2 * DAY, seed) for seed in range(6)),
        (("earth", "moon"), 15 * DAY, 8 * DAY, 0),
        (("moon", "earth"), 15 * DAY, 8 * DAY, 1),
    ],
)
def test_looser_limits_cost_no_more_and_tighter_ones_find_the_plan_again(
    bodies, wait, flight, seed
):
    rng = np.random.default_rng(seed)
    ends = [random_orbit(rng, body) for body in bodies]

    def planned(date=T0, **limits):
        return ft.plan(
            *ends, date, ship=STRONG, **{"max_wait": wait, "max_flight": flight} | limits
        )

    best = planned()
    for tighter in ({"max_burns": 2}, {"max_flight": flight / 2}, {"max_wait": wait / 3}):
        assert as_cheap(best, planned(**tighter)), tighter
    flown = best.arrive - best.depart
    assert as_cheap(
        planned(best.depart - 60, max_wait=600, max_flight=flown + 60, max_burns=len(best.burns)),
        best,
    )
    assert as_cheap(planned(T0 + 1e-3), best)


def test_a_slow_bielliptic_turn_ends_inside_its_deadline():
    """The cheapest shape takes all the time that there is, and its target is on a quick orbit."""
    ends = (
        ft.Orbit(13000, 0, 1.3, 1.0, 0, 4.4, epoch=T0),
        ft.Orbit(8200, 0.19, 0.2, 2.4, 1.5, epoch=T0),
    )
    costs = [
        ft.plan(*ends, T0, max_wait=DAY / 2, max_flight=days * DAY).dv for days in (0.5, 2, 3, 4)
    ]
    assert (np.diff(costs) < 0).all()


def test_a_loop_about_the_moon_survives_the_return_to_true_phases():
    """Its capture is solved as two burns at one perilune, which must move as one."""
    ends = (
        ft.Orbit(10067, 0.244, 0.812, 3.978, 6.079, 4.292, epoch=T0),
        ft.Orbit(1940, 0.004, 0.664, 3.211, 5.6, 4.873, epoch=T0, body="moon"),
    )
    short, long = (
        ft.plan(*ends, T0, ship=STRONG, max_wait=20 * DAY, max_flight=days * DAY) for days in (4, 8)
    )
    assert long.dv < short.dv


@pytest.mark.slow
def test_a_ship_leaves_l1_early_to_let_the_tide_work():
    polar = ft.Orbit(6875, 0, 1.42, 4.09, epoch=T0)

    def planned(date=T0, **limits):
        return ft.plan("l1", polar, date, ship=STRONG, **{"max_wait": 14 * DAY} | limits)

    best = planned(max_flight=10 * DAY)
    assert best.burns[0].dv < 0.15
    assert best.dv < planned(max_flight=5 * DAY).dv - 0.1
    flown = best.arrive - best.depart
    assert as_cheap(planned(best.depart - 60, max_wait=600, max_flight=flown + 60), best)


@pytest.mark.slow
@pytest.mark.parametrize(
    "ends",
    [
        ("nrho", ft.Orbit(3822.2, 0.4586, 1.4892, 1.9406, 1.6954, 5.4231, epoch=T0, body="moon")),
        (ft.Orbit(7359.4, 0.095, 0.3487, 5.0203, 3.863, 1.779, epoch=T0), "dro"),
        (ft.Orbit(6579.4, 0.0, 0.4121, 2.6242, 3.7798, 6.164, epoch=T0), "dro"),
    ],
    ids=["a drift to the perilune", "the other side of the Moon", "a distant pass"],
)
def test_ten_minutes_to_leave_in_find_the_route_of_a_fortnight(ends):
    best = ft.plan(*ends, T0, ship=STRONG, max_wait=14 * DAY, max_flight=10 * DAY)
    limits = {"max_flight": best.arrive - best.depart + 60, "max_burns": len(best.burns)}
    assert as_cheap(ft.plan(*ends, best.depart - 60, ship=STRONG, max_wait=600, **limits), best)
