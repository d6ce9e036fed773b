import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import DAY, HOUR
from ftjax.planning.stages.guesses import guesses
from tests.support.requests import CIRCLES, HOHMANN, request_of

pytestmark = pytest.mark.usefixtures("quiet")


def test_the_cheapest_between_circles_is_hohmanns():
    assert guesses(request_of(*CIRCLES)).cost.min() == pytest.approx(float(HOHMANN.total), rel=1e-3)


@pytest.mark.parametrize("ends", [CIRCLES, ("leo", "llo"), ("l1", "geo")])
def test_every_route_keeps_near_the_limits(ends):
    flight = HOUR if ends is CIRCLES else 3 * DAY
    request = request_of(*ends, model=ft.Model(), max_wait=DAY, max_flight=flight, max_burns=2)
    routes = guesses(request, quick=True)
    assert len(routes)
    assert (routes.count == 2).all()
    assert (routes.flight < 1.05 * flight).all()
    assert (np.abs(routes.t[:, 0] - request.limits.earliest - DAY / 2) < 0.51 * DAY).all()


@pytest.mark.parametrize("limits", [{"max_flight": 60}, {"max_flight": DAY, "min_coast": 2 * DAY}])
def test_limits_that_nothing_can_keep_leave_no_route(limits):
    assert not len(guesses(request_of(*CIRCLES, **limits).replace(thorough=True)))
