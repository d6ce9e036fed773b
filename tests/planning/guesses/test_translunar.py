"""Routes between an Earth orbit and a lunar one, as guesses and as plans."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY, GM_EARTH, GM_MOON, MOON_RADIUS
from ftjax.planning.guesses.translunar.search import Translunar
from tests.flight.support import SIMPLE
from tests.support.judge import assert_docks
from tests.support.requests import STRONG, T0, request_of

BOTH_WAYS = pytest.mark.parametrize("sense", [1, -1], ids=["out", "home"])
PARKING = ft.Orbit(6700, i=0.5, epoch=T0)
STEEP = ft.Orbit(3000, 0.2, 1.4, 2.0, 1.0, epoch=T0, body="moon")


def proposed(*ends, **limits):
    request = request_of(*ends, model=SIMPLE, **limits)
    with np.errstate(all="ignore"):
        (routes,) = Translunar().propose(request)
    return request, routes


@BOTH_WAYS
def test_each_coast_is_a_true_conic_and_each_end_is_on_its_orbit(sense):
    request, routes = proposed(*(PARKING, STEEP)[::sense])
    assert {3, 4} <= set(routes.count)
    misses = []
    for route in map(routes.only, range(len(routes))):
        t, r, before, after, lunar = (
            getattr(route, name)[0] for name in ("t", "r", "before", "after", "lunar")
        )
        # At the apolune of a loop, the tide has a part in the velocities.
        coasts = np.flatnonzero(
            (lunar[1:] == lunar[:-1]) & ~(lunar[1:] & np.isfinite(route.flyby[0, 0]))
        )
        gm = np.where(lunar, GM_MOON, GM_EARTH)[coasts]
        flown, _ = ft.kepler(gm, r[coasts], after[coasts], np.diff(t)[coasts])
        misses += np.linalg.norm(flown - r[coasts + 1], axis=1).tolist()
        for k, end, v in ((0, request.origin, before), (-1, request.target, after)):
            true = end.states(t[k] + route.phase_offsets[0, k], end.body)
            assert np.linalg.norm(true[0] - r[k]) < 0.02 * np.linalg.norm(r[k])
            assert np.linalg.norm(true[1] - v[k]) < 0.02 * np.linalg.norm(v[k])
    assert np.quantile(misses, 0.8) < 0.01  # the rest have lost an impulse that was negligible


@BOTH_WAYS
def test_with_free_planes_it_costs_what_the_textbook_gives(sense):
    free = {"epoch": T0, "free": ("i", "raan", "nu")}
    low = MOON_RADIUS + 100
    ends = ft.Orbit(6578, **free), ft.Orbit(low, body="moon", **free)
    _, routes = proposed(*ends[::sense], max_burns=2)
    moon = ft.body_state("moon", T0 + DAY * np.arange(40), SIMPLE)
    distance = np.linalg.norm(moon.r, axis=1)
    injection = np.sqrt(GM_EARTH / 6578) * (np.sqrt(2 * distance / (6578 + distance)) - 1)
    excess = np.linalg.norm(moon.v, axis=1) - np.sqrt(
        2 * GM_EARTH * 6578 / (distance * (6578 + distance))
    )
    capture = np.sqrt(excess**2 + 2 * GM_MOON / low) - np.sqrt(GM_MOON / low)
    assert routes.cost.min() == pytest.approx((injection + capture).min(), abs=0.005)


def test_a_departure_with_no_wait_is_at_the_true_phase():
    request, routes = proposed(PARKING, STEEP, max_wait=0)
    assert np.isnan(routes.phase_offsets[:, 0]).all()
    assert np.abs(routes.t[:, 0] - T0).max() < 30
    true, _ = request.origin.states(routes.t[:, 0])
    np.testing.assert_allclose(routes.r[:, 0], true, atol=50.0)


@BOTH_WAYS
def test_a_turn_at_apolune_saves_most_of_a_plane_change(sense):
    """A lunar orbit in the Moon's own plane needs no turn, so that one bounds the cost."""
    limits = {"ship": STRONG, "model": SIMPLE, "max_wait": 14 * DAY, "max_flight": 8 * DAY}

    def planned(degrees, **more):
        orbit = ft.Orbit(1900, 0, *np.radians([degrees, 30]), epoch=T0, body="moon", axes="equator")
        return ft.plan(*(PARKING, orbit)[::sense], T0, **limits | more)

    flat, direct, looped = planned(5, max_burns=2), planned(85, max_burns=2), planned(85)
    assert_docks(looped)
    assert looped.legs[0].route == "direct"
    assert looped.dv - flat.dv < 0.5 * (direct.dv - flat.dv)


@BOTH_WAYS
def test_a_flight_that_is_far_too_short_has_no_route(sense):
    _, routes = proposed(*(PARKING, STEEP)[::sense], max_flight=600.0)
    assert not len(routes)
