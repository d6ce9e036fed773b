import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar

import ftjax as ft
from tests.flight.support import DAY, EARTH_RADIUS, MOON_RADIUS, apart
from tests.support.flown import ROUTES, OnSciPy, from_moon, nudged, to_geo, to_moon, two_legs

SPHERE = 66183.0


def moon(t):
    return ft.body_state("moon", t)


def of_kind(flight, *kinds):
    return [event for event in flight.events if event.kind in kinds]


def zeros(function, begin, end):
    grid = np.linspace(begin, end, 1500)
    values = np.array([function(t) for t in grid])
    return [
        brentq(function, *grid[k : k + 2]) for k in np.flatnonzero(values[:-1] * values[1:] < 0)
    ]


@pytest.mark.parametrize("route", ROUTES)
def test_events_are_in_order_with_every_burn_and_dock(route):
    plan, flight = route(), ft.fly(route())
    times = [event.t for event in flight.events]
    assert times == sorted(times)
    lit = [(event.burn, event.t) for event in of_kind(flight, "ignition")]
    assert lit == [(k, burn.t0) for k, burn in enumerate(plan.burns)]
    assert [event.t for event in of_kind(flight, "cutoff")] == [b.t0 + b.dt for b in plan.burns]
    docks = [(event.leg, event.t) for event in of_kind(flight, "dock")]
    assert docks == [(k, leg.end) for k, leg in enumerate(plan.legs)]
    assert all((event.state.r == flight.state_at(event.t).r).all() for event in flight.events)


def test_next_event_walks_through_them_all():
    flight = ft.fly(two_legs()).at(two_legs().requested - 1)
    seen = []
    while event := flight.next_event():
        seen.append(event)
        flight = flight.at(event.t)
    assert [event.t for event in seen] == [event.t for event in flight.events]
    assert flight.next_event("2026-10-01").kind == "ignition"
    assert str(seen[0]) == f"{ft.to_iso(seen[0].t)}  ignition (burn 0)"


def test_every_apsis_is_found_where_another_integrator_has_it():
    # With its arrival put off, the ship goes round its transfer orbit three times.
    plan = to_geo().with_burn(1, t0=to_geo().burns[1].t0 + 0.95 * DAY)
    truth, flight = OnSciPy(plan), ft.fly(plan)
    expected = zeros(lambda t: np.dot(*truth.about("earth", t)), plan.depart + 1, plan.arrive)
    found = of_kind(flight, "periapsis", "apoapsis")
    assert len(expected) >= 5
    assert [event.t - plan.depart for event in found] == pytest.approx(
        np.subtract(expected, plan.depart), abs=1e-3
    )
    for event in found:
        before, at = (np.linalg.norm(truth(event.t - back)[:3]) for back in (5, 0))
        assert (event.body, event.kind) == ("earth", "periapsis" if at < before else "apoapsis")


def test_a_flyby_enters_the_sphere_passes_the_moon_and_leaves():
    plan = to_moon().with_burn(-1, prograde=0, radial=0, normal=0, t0=to_moon().arrive + DAY - 1)
    truth, flight = OnSciPy(plan), ft.fly(plan)
    lunar = [event for event in flight.events if event.body == "moon"]
    lunar = [event for event in lunar if not event.kind.startswith(("eclipse", "umbra"))]
    assert [event.kind for event in lunar] == ["sphere_entry", "periapsis", "sphere_exit"]
    span = plan.depart, plan.arrive
    entry, leaving = zeros(lambda t: np.linalg.norm(truth.about("moon", t)[0]) - SPHERE, *span)
    lowest = brentq(lambda t: np.dot(*truth.about("moon", t)), entry, leaving)
    assert np.abs(np.subtract([event.t for event in lunar], [entry, lowest, leaving])).max() < 0.05


def test_a_return_leaves_the_sphere_once():
    (crossing,) = of_kind(ft.fly(from_moon()), "sphere_entry", "sphere_exit")
    assert crossing.kind == "sphere_exit"
    assert apart(crossing.state.r, moon(crossing.t).r) == pytest.approx(SPHERE, abs=1e-3)


def test_an_impact_on_the_earth_ends_the_flight_at_the_surface():
    plan = to_geo().with_burn(0, prograde=-0.5)
    flight = ft.fly(plan)
    impact = flight.events[-1]
    assert (impact.kind, impact.body, flight.status) == ("impact", "earth", ft.Status.HIT_EARTH)
    assert impact.t == flight.final.t == flight.path(20).t[-1]
    assert np.linalg.norm(OnSciPy(plan, until=impact.t)(impact.t)[:3]) == pytest.approx(
        EARTH_RADIUS, abs=1e-3
    )
    assert flight.state_at(plan.arrive).t == pytest.approx(impact.t, abs=1e-3)


def test_an_impact_on_the_moon_is_at_its_surface():
    arrival = to_moon().burns[-1]
    plan = to_moon().with_burn(-1, prograde=-2.0, radial=-0.5, normal=0, t0=arrival.t0)
    flight = ft.fly(plan)
    fallen = flight.state_at(plan.arrive + DAY)
    assert fallen.t < plan.arrive + DAY
    assert apart(fallen.r, moon(fallen.t).r) == pytest.approx(MOON_RADIUS, abs=1e-3)


@pytest.mark.parametrize("route", [to_geo, from_moon])
def test_the_closest_approach_is_the_least_in_continuous_time(route):
    plan = nudged(route())
    truth, target = OnSciPy(plan), ft.station(plan.target)
    grid = np.linspace(plan.arrive - 4 * 3600, plan.arrive, 1000)
    distances = np.linalg.norm(
        [truth(t)[:3] for t in grid] - np.asarray(target.state(grid, plan.model).r), axis=1
    )
    near = grid[distances.argmin()]
    least = minimize_scalar(
        lambda s: apart(truth(near + s)[:3], target.state(near + s, plan.model).r),
        bounds=(-15, min(15, plan.arrive - near)),
        options={"xatol": 1e-5},
    )
    flight = ft.fly(plan)
    approach = flight.closest_approach
    assert approach.distance == pytest.approx(least.fun, abs=0.01)
    assert approach.t - near == pytest.approx(least.x, abs=0.05)
    assert approach.distance <= flight.miss
    relative = truth(approach.t)[3:6] - target.state(approach.t, plan.model).v
    assert approach.speed == pytest.approx(np.linalg.norm(relative), abs=1e-4)
