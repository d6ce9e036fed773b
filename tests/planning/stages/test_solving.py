"""The last three stages, each on Hohmann's transfer."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.planning.candidates import Candidates
from ftjax.planning.stages.check import check
from ftjax.planning.stages.improve import improve
from ftjax.planning.stages.solve import solve
from tests.support.requests import CIRCLES, HOHMANN, STRONG, T0, WAIT, hohmann_route, request_of

pytestmark = pytest.mark.usefixtures("quiet")
NO_RIVAL = np.array([np.inf])
LEAST = pytest.approx(float(HOHMANN.total), rel=2e-5)


def guess(ship=STRONG, **limits):
    request = request_of(*CIRCLES, ship=ship, **limits)
    return request, Candidates.of(request, hohmann_route(request))


def test_solve_finds_the_optimum_from_a_poor_guess():
    request, start = guess()
    found = solve(request, start.replace(dv=0.8 * start.dv, t=start.t + 200), NO_RIVAL)
    assert found.total[0] == LEAST
    assert found.t[0, 0] == pytest.approx(T0 + WAIT, abs=5)


def test_solve_marks_a_candidate_that_cannot_keep_its_limits():
    found = solve(*guess(max_wait=0, max_flight=20, max_burns=2), NO_RIVAL)
    assert (found.ok[0], found.cost[0]) == (False, np.inf)


def test_improve_drops_a_burn_that_does_nothing():
    request, start = guess()
    three = solve(request, start.with_correction(), NO_RIVAL)
    found = improve(request, three)
    assert (three.burns[0], found.burns[0], found.total[0]) == (3, 2, LEAST)


def test_improve_halves_a_long_burn_only_if_more_burns_were_allowed():
    def improved(**limits):
        request, start = guess(ft.Ship(thrust=8e4), **limits)
        return improve(request, solve(request, start, NO_RIVAL))

    plain, more = improved(), improved(max_burns=3)
    assert (plain.burns[0], more.burns[0]) == (2, 3)
    assert HOHMANN.total < more.total[0] < plain.total[0] - 0.001


def test_check_flies_the_next_best_if_the_best_fails():
    request, start = guess()
    good = solve(request, start, NO_RIVAL)
    lost = good.replace(dv=np.nan * good.dv, cost=good.cost - 1)
    assert not len(check(request, lost))
    flights = check(request, good.concatenate([lost, good]))
    assert flights.dv.tolist() == [LEAST]
    assert flights.legs()[0].miss < 1e-4
