import numpy as np

import ftjax as ft
from ftjax.core.constants import DAY, HOUR
from ftjax.planning.flights import Flights
from ftjax.planning.stages.attempts import attempts
from tests.support.requests import CIRCLES, T0, journey_of

TRIED = Flights.failed([0], 0.0, 1.0)


def requests(journey, flights):
    return list(filter(None, (attempt.request(flights) for attempt in attempts(journey))))


def test_default_limits_are_eased_after_a_failure_and_the_users_are_not():
    made = requests(journey_of(*CIRCLES, max_flight=2 * HOUR), TRIED)
    waits = [request.limits.latest - request.limits.earliest for request in made]
    assert waits == sorted(waits)
    assert (waits[0], waits[-1]) == (2 * DAY, 20 * DAY)
    assert {request.limits.max_flight for request in made} == {2 * HOUR}


def test_limits_that_are_all_given_are_searched_once_plainly_and_once_thoroughly():
    made = requests(journey_of(*CIRCLES, max_flight=HOUR, max_wait=HOUR), TRIED)
    assert [request.thorough for request in made] == [False, True]


def test_only_a_row_with_no_flight_is_tried_again():
    journey = journey_of(*CIRCLES).with_options(max_flight=np.array([1.0, 2.0]) * HOUR)
    flights = Flights.failed([0, 1], 0.0, 1.0).replace(cost=np.array([np.inf, 2.0]))
    assert {tuple(request.rows) for request in requests(journey, flights)} == {(0,)}


def test_a_weak_ship_spirals_first():
    first, *_ = requests(journey_of(*CIRCLES, ship=ft.Ship(thrust=5.0)), Flights.failed())
    assert first.options.steering == "free"


def test_a_ship_that_j2_turns_for_needs_no_spiral():
    ends = (ft.Orbit(6928, i=1.7, raan=raan, epoch=T0) for raan in (0.0, 0.14))
    journey = journey_of(*ends, ship=ft.Ship(900, 100, 0, 20, 220), model=ft.Model.real())
    for days, spirals in ((2, True), (120, False)):
        first, *_ = requests(journey.with_options(max_flight=days * DAY), Flights.failed())
        assert (first.options.steering == "free") == spirals
