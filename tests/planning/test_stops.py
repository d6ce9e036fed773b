"""The legs of a journey, as one problem."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import HOUR
from tests.support.judge import assert_docks
from tests.support.requests import STRONG, T0, TWO_BODY

pytestmark = pytest.mark.slow


def test_two_hops_under_one_limit_share_it_at_one_price():
    # Hurried legs. At the optimum, a minute that one gives the other saves nothing.
    ends = [ft.Orbit(42164, nu=np.radians(degrees), epoch=T0) for degrees in (0, 2, 7)]
    given = {"ship": STRONG, "model": TWO_BODY, "max_wait": 0}
    plan = ft.plan(ends[0], ends[2], T0, via=[ends[1]], max_flight=6 * HOUR, max_burns=4, **given)
    assert_docks(plan)
    assert plan.arrive - plan.depart == pytest.approx(6 * HOUR, abs=1)

    def leg_by_leg(seconds):
        first = ft.plan(*ends[:2], T0, max_flight=seconds, max_burns=2, **given)
        last = ft.plan(*ends[1:], first.arrive, max_flight=6 * HOUR - seconds, max_burns=2, **given)
        return first.dv + last.dv

    own = plan.legs[0].end - plan.depart
    assert plan.dv == pytest.approx(leg_by_leg(own), rel=1e-4)
    assert plan.dv < min(leg_by_leg(own - 300), leg_by_leg(own + 300))
