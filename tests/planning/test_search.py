"""The search finds the least Δv that theory knows of, and nothing that is not worth having."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import ftjax as ft
from ftjax.core.constants import DAY, GM_EARTH, HOUR
from tests.flight.support import SIMPLE
from tests.support.judge import assert_docks
from tests.support.routes import planned, random_pair

DATE = "2026-10-07"
T0 = ft.to_seconds(DATE)
STRONG = ft.Ship(thrust=1e7)
TUG = {"ship": ft.Ship(250, 80, 0, 22, 290), "model": ft.Model(j2=True, moon=False)}


def orbit(a, e=0.0, *degrees):
    return ft.Orbit(a, e, *np.radians(degrees), epoch=DATE)


def test_a_wide_turn_costs_what_the_best_bielliptic_transfer_does():
    def theory(apoapsis):
        return float(ft.bielliptic(GM_EARTH, 7000, apoapsis, 7000, np.radians(50)).total)

    least = minimize_scalar(theory, bounds=(7100, 40000)).fun
    ends = orbit(7000, 0, 10), orbit(7000, 0, 60, 0, 0, 77)
    plan = ft.plan(*ends, DATE, ship=STRONG, model=SIMPLE)
    assert_docks(plan)
    assert plan.dv == pytest.approx(least, rel=2e-3)


def test_an_ellipse_that_touches_a_circle_costs_one_impulse():
    low, a = 6700.0, 11000.0
    impulse = np.sqrt(GM_EARTH * (2 / low - 1 / a)) - np.sqrt(GM_EARTH / low)
    plan = ft.plan(orbit(low), orbit(a, 1 - low / a, 0, 0, 0, 130), DATE, ship=STRONG)
    assert_docks(plan)
    assert plan.dv == pytest.approx(impulse, rel=2e-3)


def test_phasing_on_an_eccentric_orbit_is_done_at_periapsis():
    a, e, turns = 24396.0, 0.728, 4
    ends = orbit(a, e, 28), orbit(a, e, 28, 0, 0, 100)
    lead = float(ends[1].path(ft.Model()).mean_anomaly) / (2 * np.pi)
    speed = np.sqrt(GM_EARTH / a * (1 + e) / (1 - e))
    plan = ft.plan(*ends, DATE, model=SIMPLE, max_flight=2 * DAY)
    assert_docks(plan)
    assert plan.dv == pytest.approx(2 * GM_EARTH / (3 * a * speed) * lead / turns, rel=0.05)


def test_a_floor_in_the_way_of_the_short_way_round_leaves_the_long_way():
    ends, floors = (orbit(6798, 0, 51), orbit(6798, 0, 51, 0, 0, 23)), ft.Floors(earth=370)
    assert_docks(ft.plan(*ends, DATE, floors=floors, max_flight=12 * HOUR))


@pytest.mark.parametrize("seed", range(6))
def test_looser_limits_are_no_dearer_and_the_windows_agree(seed):
    ends, limits = random_pair(seed), [(HOUR, 6 * HOUR), (6 * HOUR, 12 * HOUR), (DAY, DAY)]
    plans = [ft.plan(*ends, DATE, ship=STRONG, max_wait=w, max_flight=f) for w, f in limits]
    assert_docks(plans[-1])
    costs = np.array([plan.dv for plan in plans])
    assert (costs[1:] < costs[:-1] * 1.002 + 0.001).all()
    windows = ft.search_windows(*ends, DATE, T0 + DAY, ship=STRONG, max_flight=DAY, margin=0.01)
    assert windows.best().dv == pytest.approx(costs[-1], rel=0.003)


@pytest.mark.parametrize("seed", range(6, 12))
def test_every_burn_past_two_is_worth_having(seed):
    plan = ft.plan(*random_pair(seed), DATE, ship=STRONG)
    plain = ft.plan(*random_pair(seed), DATE, ship=STRONG, max_burns=2)
    assert len(plain.burns) == 2
    assert plan.dv * (1 + 0.0008 * (len(plan.burns) - 2)) < plain.dv + 0.001


def test_days_of_flight_that_save_next_to_nothing_are_left_out():
    ends = orbit(7000, 0, 30), orbit(12000, 0, 35)
    plan = ft.plan(*ends, DATE, ship=STRONG, model=SIMPLE, max_flight=30 * DAY)
    assert plan.arrive - plan.depart < 0.5 * DAY


@pytest.mark.slow
def test_with_time_to_spare_j2_turns_the_plane():
    ends = orbit(6900, 0, 51), orbit(6950, 0, 51, 3)
    plan = ft.plan(*ends, DATE, max_flight=10 * DAY, **TUG)
    (leg,), flown = plan.legs, {"ship": plan.ship, "model": plan.model, "rtol": 2e-14}
    end = ft.propagate(leg.start, leg.end - leg.start.t, burns=leg.burns, **flown).final
    assert np.linalg.norm(end.r - ends[1].state(leg.end, plan.model).r) < 0.2
    assert plan.arrive - plan.depart <= 10 * DAY
    # The node's rate goes as a^−3.5, so the drift needs a higher orbit: there and back.
    rate, speed = -float(ends[1].path(plan.model).node_rate), np.sqrt(GM_EARTH / 6950)
    higher = np.radians(3) / (3.5 * rate * 9.5 * DAY)
    assert plan.dv < 1.1 * speed * (higher + 25 / 6950) < 0.7 * speed * np.radians(3) * np.sin(0.9)


@pytest.mark.slow
def test_the_legs_of_a_journey_share_its_time():
    limits = {"ship": STRONG, "arrive_by": T0 + 2.2 * DAY, "max_flight": 3 * DAY}
    plan = ft.plan("leo", "polar", DATE, via=["geo"], **limits)
    assert_docks(plan)
    chained = []
    for handover in T0 + DAY * np.linspace(0.4, 1.6, 4):
        first = ft.plan("leo", "geo", DATE, **limits | {"arrive_by": handover})
        chained.append(first.dv + ft.plan("geo", "polar", first.arrive, **limits).dv)
    assert plan.dv < np.nanmin(chained) * 1.002 < np.nanmax(chained)


@pytest.mark.slow
def test_a_first_leg_waits_for_the_window_of_the_second():
    plan = ft.plan("leo", "llo", DATE, via=["geo"], max_wait=20 * DAY, max_flight=7 * DAY)
    assert_docks(plan)
    onward = plan.legs[1]
    assert onward.dv < 1.02 * planned("geo", "llo", max_flight=onward.end - onward.burns[0].t0).dv
    assert plan.arrive - plan.depart <= 7 * DAY
