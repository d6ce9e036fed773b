"""How a journey's limits are shared among its legs, and eased for a refusal. Nothing is solved."""

import ftjax as ft
from ftjax.core.constants import DAY
from ftjax.forces.model import DEFAULT_FLOORS
from ftjax.places.given import name_of
from ftjax.places.station import Station
from ftjax.planning.flights import Flights
from ftjax.planning.journey import Journey
from ftjax.planning.options import Options
from ftjax.planning.refusal import _eased
from ftjax.plans.records import Leg


def journey(date=0.0, via=(), max_wait=None, max_flight=None, arrive_by=None, max_burns=None):
    options = Options.checked(
        max_wait, max_flight, arrive_by, max_burns, "inertial", DEFAULT_FLOORS
    )
    return Journey.checked("leo", "geo", via, date, ft.Ship(), ft.Model(), options)


def test_a_deadline_of_exactly_j2000_holds_on_every_leg():
    whole = journey(-4 * DAY, via=["polar"], arrive_by=0.0)
    limits = whole.limits()
    assert limits.arrive_by == 0.0
    assert whole.first_leg(0.5).limits().arrive_by == -2 * DAY
    first = Leg("leo", "polar", ft.station("leo").state(-4 * DAY), -3 * DAY, (), limits)
    assert whole.after(first, whole.stops[1]).limits().arrive_by == 0.0


def test_a_window_leaves_burns_for_the_legs_after_it(monkeypatch):
    asked = []

    def no_flights(journey):
        asked.append(journey.max_burns)
        return Flights.failed()

    monkeypatch.setattr("ftjax.planning.stops.search", no_flights)
    ft.search_windows("leo", "l1", 0.0, DAY, via=["geo"], max_burns=5, progress=False)
    assert asked == [2]


def test_easing_never_tightens_a_limit():
    steps = _eased(journey(max_wait=60 * DAY, max_flight=600.0))
    assert {step.options.max_wait for step in steps} == {60 * DAY}


def test_a_station_of_the_users_own_has_a_name():
    class Halfway(Station):
        def path(self, model):
            return ft.station("l1").path(model)._replace(moon_share=0.5)

    assert name_of(Halfway()) == "the Halfway station"


def test_a_leg_to_an_entry_leaves_its_spare_burn_to_the_leg_before():
    options, entry = Options.checked(max_burns=5), ft.Entry(120, -0.1)
    whole = Journey.checked("leo", entry, ["geo"], 0.0, ft.Ship(), ft.Model(), options)
    assert whole.first_leg().options.max_burns == 3
