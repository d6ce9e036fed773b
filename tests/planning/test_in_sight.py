import numpy as np
import pytest
from numpy import radians

import ftjax as ft
from tests.support.judge import assert_docks

pytestmark = pytest.mark.slow

DATE, DAY = "2026-10-07", 86400.0
MADRID = ft.Site(*radians([40.43, -4.25]), 0.8, mask=radians(10), name="Madrid")
COMSAT = ft.Orbit(24363.6, 0.73062, radians(27), epoch=DATE), ft.geo_slot(radians(19.2)), DATE
LIMITS = {"ship": ft.Ship(2500, 3000, 0, 4000, 320), "max_flight": 5 * DAY, "max_burns": 2}


def lowest(plan, margin=0, site=MADRID):
    t = np.concatenate([np.linspace(b.t0 - margin, b.t0 + b.dt + margin, 20) for b in plan.burns])
    return float(site.elevation(ft.fly(plan).state_at(t)).min())


def test_burns_are_in_view_as_planned_as_stored_and_as_guided(tmp_path):
    plan = ft.plan(*COMSAT, constraints=[ft.InView(MADRID, margin=600)], **LIMITS)
    assert_docks(plan)
    assert lowest(plan, 600) >= MADRID.mask
    plan.save(tmp_path / "plan.json")
    assert ft.load_plan(tmp_path / "plan.json").goal.sites[0].name == "Madrid"
    cloud = ft.disperse(plan, samples=32, pointing_sigma=1e-3, corrections=2)
    t = np.array([own.t for own in cloud.correction_burns if not own.approach])
    assert (MADRID.elevation(ft.fly(plan).state_at(t)) > MADRID.mask).all()
    assert cloud.docked.all()


def test_a_site_that_never_sees_the_slot_is_named():
    far = ft.Site(0.0, radians(-160), name="Kiritimati")
    plan = ft.plan(*COMSAT, constraints=[ft.InView(far)], **LIMITS)
    assert not plan.ok
    assert "Kiritimati" in plan.reason


@pytest.mark.slowest
@pytest.mark.parametrize("ends", [("leo", "llo"), ("llo", "leo")])
def test_one_site_sees_a_lunar_transfer_for_little_more(ends):
    site = ft.Site(*radians([1.3, 103.8]), mask=radians(5))
    plan = ft.plan(*ends, "2027-03-15", constraints=[ft.InView(site)])
    assert_docks(plan)
    assert plan.dv < 1.02 * ft.plan(*ends, "2027-03-15").dv
    assert lowest(plan, site=site) >= site.mask


@pytest.mark.slowest
def test_one_site_sees_a_transfer_from_low_orbit_given_more_time():
    site = ft.Site(*radians([19.0, -155.6]), mask=radians(5))
    ends = "leo", ft.geo_slot(radians(-150)), "2027-03-15"
    plan = ft.plan(*ends, constraints=[ft.InView(site)])
    assert_docks(plan)
    unseen = ft.plan(*ends).dv
    assert plan.dv < 1.15 * unseen  # past which the default limits are eased again
    patient = ft.plan(*ends, constraints=[ft.InView(site)], max_wait=20 * DAY, max_flight=5 * DAY)
    assert patient.dv < 1.02 * unseen
    assert lowest(plan, site=site) >= site.mask


def test_a_long_eclipse_is_planned_round():
    day = "2027-03-15"
    rows = ft.search_windows("leo", "geo", day, "2027-03-16", max_burns=2)
    free = rows.plan(int(rows.longest_eclipse.argmax()))
    most = 0.5 * (rows.longest_eclipse.min() + rows.longest_eclipse.max())
    given = {"max_wait": 4 * 3600, "max_burns": 2, "constraints": [ft.MaxEclipse(most)]}
    plan = ft.plan("leo", "geo", free.depart - 300, **given)
    assert_docks(plan)
    assert ft.eclipses(plan).duration.max(initial=0) <= most < ft.eclipses(free).duration.max()
