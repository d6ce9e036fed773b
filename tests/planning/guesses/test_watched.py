"""Routes from a parking orbit whose burns must be in view."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.frames.theories import SIDEREAL_DAY
from ftjax.planning.sight import sees_both_ends
from ftjax.planning.stages.guesses import guesses
from tests.support.requests import request_of

SITE = ft.Site(*np.radians([5.25, -52.8]), mask=np.radians(5))
LONG_BURNS, SHORT_BURNS = (ft.Ship(12_000, 40_000, 0, thrust, 450) for thrust in (220e3, 2200e3))


@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize(("ship", "firings"), [(LONG_BURNS, 2), (SHORT_BURNS, 1)])
def test_the_burn_in_low_orbit_is_made_over_the_site(ship, firings, sense):
    ends = ("leo", "llo")[::sense]
    request = request_of(
        *ends, ship=ship, model=ft.Model.real(), constraints=[ft.InView(SITE)], max_wait=20 * 86400
    )
    routes = guesses(request.in_slots(), quick=True)
    best = routes.only(routes.cost.argmin())
    t, r, v = (own[0, ::sense][:firings] for own in (best.t, best.r, best.after))
    assert (SITE.elevation(ft.State(t, r, v)) > SITE.mask).all()
    np.testing.assert_allclose(sense * np.diff(t), SIDEREAL_DAY, atol=1.0)
    assert best.sizes[0, ::sense][:firings].sum() == pytest.approx(3.1, abs=0.15)


def test_a_route_to_a_slot_is_sought_from_the_contacts():
    site = ft.Site(*np.radians([19.0, -155.6]), mask=np.radians(5))
    limits = {"max_wait": 6 * 86400, "max_flight": 4 * 86400, "constraints": [ft.InView(site)]}
    request = request_of("leo", ft.geo_slot(np.radians(-150)), ship=LONG_BURNS, **limits)
    routes = guesses(request.in_slots())
    best = routes.only(routes.cost.argmin())
    firings = ft.State(best.t[0, :2], best.r[0, :2], best.after[0, :2])
    assert (site.elevation(firings) > site.mask).all()


@pytest.mark.parametrize(("east", "seen"), [(-50, True), (130, False)])
def test_a_slot_under_the_horizon_is_known_with_no_search(east, seen):
    request = request_of("leo", ft.geo_slot(np.radians(east)), constraints=[ft.InView(SITE)])
    assert sees_both_ends(request) == seen
