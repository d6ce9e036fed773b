"""Dispersed flights keep the plan's deadline, keep-out sphere and engine limits, or fail."""

import numpy as np
import pytest

import ftjax as ft
from ftjax.core.constants import HOUR
from ftjax.dispersion.limits import FlightLimits
from ftjax.dispersion.samples import Samples
from ftjax.dispersion.stages import CLOCK
from tests.support.jobs import held
from tests.support.routes import planned

DATE = "2026-10-07"
USUAL = {"thrust_sigma": 1e-3, "pointing_sigma": 1e-3, "timing_sigma": 0.5}


def hurried():
    return planned("leo", "geo", max_burns=2, max_flight=4 * HOUR)


@pytest.fixture
def log(monkeypatch):
    """The clock before and after each burn stage of every ship that fired."""
    spans, burn = [], Samples.burn

    def logged(self, *args):
        before = self.x[:, CLOCK].copy()
        gained = burn(self, *args)
        spans.append(np.where(gained > 0, [before, self.x[:, CLOCK]], np.nan))
        return gained

    monkeypatch.setattr(Samples, "burn", logged)
    return spans


def test_a_flight_that_docks_late_fails():
    plan = hurried()
    cloud = ft.disperse(plan, samples=200, timing_sigma=0.02)
    assert set(cloud.failures) == {"MISSED_DEADLINE"}
    assert 0.35 < cloud.probability < 0.95
    assert "after the deadline" in str(cloud)
    assert ft.disperse(plan, samples=200, timing_sigma=0.02, arrive_by=plan.arrive + 1).docked.all()
    assert ft.disperse(plan, samples=1).docked.all()


def test_guidance_pays_to_keep_a_deadline(log):
    plan = hurried()
    kept = ft.disperse(plan, samples=100, corrections=2, **USUAL)
    assert kept.docked.all()
    assert np.nanmax(log) <= 4 * HOUR
    eased = ft.disperse(plan, samples=100, corrections=2, arrive_by=plan.arrive + HOUR, **USUAL)
    assert np.nanmax(log) > 4 * HOUR
    assert eased.dv_budget() < kept.dv_budget() - 0.05


def test_a_deadline_is_kept_through_a_file_and_a_default_is_none(tmp_path):
    hurried().save(tmp_path / "plan.json")
    loaded = ft.load_plan(tmp_path / "plan.json")
    assert not ft.disperse(loaded, samples=20, timing_sigma=0.02).docked.all()
    assert planned("leo", "geo", max_burns=2).max_flight is None


def test_a_deadline_before_the_plan_arrives_is_refused():
    with pytest.raises(ValueError, match="before the plan arrives"):
        ft.disperse(hurried(), arrive_by=hurried().arrive - 60)


def test_the_least_range_is_that_of_a_straight_pass():
    limits = FlightLimits(keep_out=1.0, craft=lambda clock: np.zeros((len(clock), 6)))
    start = np.array([[-30.0, 0.4, 0.3, 0.1, 0, 0, 1000, 0, 0]])
    end = np.array([[47.0, 0.4, 0.3, 0.1, 0, 0, 1000, 770, 0]])
    assert limits.least_range(start, end) == pytest.approx(0.5)


@pytest.mark.slow
def test_guidance_keeps_out_of_a_sphere_that_open_loop_flights_enter():
    plan = held(1.9)
    assert "keep_out" in [limit.name for limit in plan.binding]
    given = {"samples": 100, "velocity_sigma": 5e-5, "arrive_by": plan.arrive + HOUR}
    assert 25 < ft.disperse(plan, **given).failures["INSIDE_KEEP_OUT"] < 75
    assert ft.disperse(plan, corrections=2, **given).docked.all()


def test_no_burn_is_too_long_and_none_comes_too_soon(log):
    gto = ft.Orbit(24363.6, 0.73062, 0.12, epoch=DATE)
    ship = ft.Ship(2000, 3000, 0, 2000, 320, max_burn_time=1000)
    plan = ft.plan(gto, "geo", DATE, ship=ship, max_flight=120 * HOUR)
    assert max(burn.dt for burn in plan.burns) == pytest.approx(1000, abs=1)
    errors = USUAL | {"thrust_sigma": 0.01}
    cloud = ft.disperse(plan, samples=40, corrections=2, cutoff="dv", **errors)
    assert cloud.probability > 0.9
    for spans in np.transpose(log, (2, 0, 1)):
        ignitions, cut_offs = spans[np.isfinite(spans[:, 0])].T
        assert (cut_offs - ignitions).max() < 1000.001
        assert (ignitions[1:] - cut_offs[:-1]).min() > 999.99
