import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY
from ftjax.planning.request import Request
from ftjax.planning.stages.guesses import guesses
from ftjax.planning.stages.shortlist import shortlist
from tests.support.requests import CIRCLES, T0, hohmann_route, journey_of, request_of

pytestmark = pytest.mark.usefixtures("quiet")


def copies(request, delays, extra_costs, families=0):
    routes = hohmann_route(request)[np.zeros(len(delays), int)]
    cost = routes.cost + extra_costs
    t = routes.t + np.array(delays)[:, None]
    return routes.replace(t=t, cost=cost, promise=cost, family=routes.family + families)


def test_routes_that_lead_to_one_optimum_take_one_place():
    request = request_of(*CIRCLES)
    found = shortlist(request, copies(request, [0, 30, DAY], [0.01, 0.0, 0.02]))
    assert (found.t[:, 0] - T0).tolist() == [630, 600 + DAY]


def test_a_costly_family_keeps_a_place_of_its_own():
    request = request_of(*CIRCLES)
    assert len(shortlist(request, copies(request, [0, 0], [0.0, 1.0], np.array([0, 1])))) == 2


def test_each_window_within_the_margin_is_a_row_with_its_own_limits():
    request = Request.of(journey_of(*CIRCLES).with_options(windows=0.1)).in_slots()
    found = shortlist(request, copies(request, [0, 30, DAY / 2, DAY], [0.0, 0.01, 1.0, 0.1]))
    assert found.row.tolist() == [0, 1]
    assert ((found.cases.earliest < found.t[:, 0]) & (found.t[:, 0] < found.cases.latest)).all()
    assert found.cases.latest[0] < found.cases.earliest[1]


def test_like_ships_share_a_route_and_keep_their_own_engines():
    thrusts = np.array([1.00e7, 1.01e7])
    request = Request.of(journey_of(*CIRCLES).flown_by(ft.Ship(thrust=thrusts)))
    found = shortlist(request, copies(request, [0], [0.0]))
    assert (found.row.tolist(), found.cases.thrust.tolist()) == ([0, 1], thrusts.tolist())


def test_a_burn_that_is_too_long_for_the_engine_is_split():
    request = request_of(*CIRCLES, ship=ft.Ship(max_burn_time=120), max_flight=DAY)
    found = shortlist(request, guesses(request))
    best = found[found.cost.argsort()[:1]]
    assert best.burns[0] > 2
    assert best.cases.burn_times(best.sizes)[0].max() < 121


@pytest.mark.parametrize("longitude", [19.2, -101.0, 60.0])
def test_firings_with_long_rests_are_timed_for_any_slot(longitude):
    gto = ft.Orbit(36503, 0.8184, *np.radians([22.5, 340, 180]), epoch=T0)
    ship = ft.Ship(2200, 2300, 0, 450, 320, max_burn_time=3600)
    limits = {"min_coast": 36000, "max_flight": 14 * DAY, "model": ft.Model.real()}
    request = request_of(gto, ft.geo_slot(np.radians(longitude)), ship=ship, **limits)
    found = shortlist(request, guesses(request))
    best = found[found.cost.argsort()[:1]].trimmed()
    assert best.cost[0] < 1.62  # two impulses cost 1.586
    assert np.diff(best.t).min() > 36000
