import datetime as dt
import re
import warnings

import jax
import numpy as np
import pytest
from astropy.time import Time

import ftjax as ft
from ftjax.core.time import iso_dates, one_time

HALF_PAST = 9776 * 86400.0 + 1800 + 69.184


@pytest.mark.parametrize(
    "date",
    [
        "2026-10-07 12:30", "2026/10/7t12:30:00,0z", "20261007T1230", "20261007T123000.0Z",
        "2026-280T12:30", "2026-W41-3T12:30", "2026-10-07_12:30 UTC", "2026-10-07T00:30-12:00",
        "2026-10-08T02:30+14", dt.datetime(2026, 10, 7, 12, 30), np.datetime64("2026-10-07T12:30"),
        dt.datetime(2026, 10, 7, 12, 30, 7, tzinfo=dt.timezone(dt.timedelta(seconds=7))),
    ],
    ids=str,
)  # fmt: skip
def test_one_moment_in_many_spellings(date):
    assert ft.to_seconds(date) == pytest.approx(HALF_PAST, abs=1e-6, rel=0)


def test_an_astropy_time_keeps_its_scale():
    times = Time(["2026-10-07T12:30:37"], scale="tai")
    for date in times, times[0], [times[0]]:
        assert ft.to_seconds(date) == pytest.approx(HALF_PAST, abs=1e-6, rel=0)


@pytest.mark.parametrize(
    "date",
    [
        "2026-10-07 12.30", "2026-10-07T12:30.5", "2026-10-07.5", "2026-10-07T12:30+99:99",
        "2026-10-07T12:30+02:60", "2026-10-07T12:30-13", "2026-10-07-05", "2026-366",
        "2026-10-07 123", np.float32(HALF_PAST), dt.timedelta(1), np.timedelta64(1, "D"),
    ],
    ids=str,
)  # fmt: skip
def test_what_is_no_date_or_not_surely_one_is_refused(date):
    with pytest.raises(ValueError, match=r"^date "):
        ft.to_seconds(date)


def test_what_may_be_a_computed_time_and_is_like_a_julian_date_draws_a_warning():
    with pytest.warns(UserWarning, match=r"looks like a Julian date.*date - 2451545\.0"):
        ft.State(2461320.5, [7000, 0, 0], [0, 7.5, 0])
    with pytest.warns(UserWarning, match="looks like a modified Julian date"):
        ft.Orbit(7000, epoch=np.float64(61320))
    with warnings.catch_warnings(action="error"):
        ft.station("leo").state(np.arange(0, 3e6, 1e4))
        ft.nbody.System(t=2461320.5)


SLIPS = {
    "a calendar date": [
        20261007, 20261007.0, 20261007.5, np.int64(20261007), 2026, 2026.75, 202610, 261007,
        2026280, 7102026, 10072026, 2026100712, 202610071230, 20261007120000,
    ],
    "a Julian date": [2461320.5, 2461321, 2461320.75],
    "a modified Julian date": [61320, 61320.25],
    "a Unix time": [1791331217, 1791331200.0, 1791331200000],
}  # fmt: skip


@pytest.mark.parametrize(("kind", "slip"), [(k, each) for k in SLIPS for each in SLIPS[k]], ids=str)
def test_another_kind_of_date_as_a_number_is_refused_and_text_gives_that_instant(kind, slip):
    with pytest.raises(ValueError, match=f"^until is {slip}, which looks like {kind},") as refusal:
        one_time("until", slip)
    if slip < 1e12:
        (text,) = re.findall(r'those seconds, give "(.*)"', str(refusal.value))
        # The command line and the scenario file hand a date on as a plain float.
        with warnings.catch_warnings(action="ignore"):
            handed_on = one_time("until", one_time("until", text))
        assert handed_on == pytest.approx(slip, rel=1e-15, abs=1e-9)


@pytest.mark.parametrize(
    "call",
    [
        lambda date: ft.plan("leo", "geo", date),
        lambda date: ft.plan("leo", "geo", "2026-10-07", arrive_by=date),
        lambda date: ft.search_windows("leo", "geo", date, "2026-10-08"),
        lambda date: ft.search_windows("leo", "geo", "2026-10-06", date),
        lambda date: ft.porkchop("leo", "geo", [date], ["2026-10-08"]),
        lambda date: ft.Orbit(7000, epoch=date),
        lambda date: ft.nrho(date, 7),
        lambda date: ft.State(date, [7000, 0, 0], [0, 7.5, 0]),
        lambda date: ft.station("leo").state(date),
        lambda date: ft.nbody.solar_system(date),
    ],
)
def test_no_call_takes_the_digits_of_a_date_for_seconds(call):
    with pytest.raises(ValueError, match="is 20261007, which looks like a calendar date"):
        call(20261007)


def test_round_seconds_are_times_for_a_state_and_a_burn():
    for t in 0, 0.0, 2026, 3600.0, 61320, 202610, 20261007.0:
        assert ft.State(t, [7000, 0, 0], [0, 7.5, 0]).t == ft.Burn(t, 1, [1, 0, 0]).t0 == t
    assert ft.geo_slot(1.0).state(2026.0).t == 2026
    assert ft.nbody.System(t=20261007).t == 20261007


@pytest.mark.filterwarnings("ignore:The date")
def test_computed_seconds_are_never_refused():
    for t in 0, 0.0, 3600.0, 86400, -2026, 8e8, 844603269, np.float64(20261007), np.array(2026):
        assert one_time("date", t) == t
    assert ft.to_seconds(np.array([20261007, 2026])).tolist() == [20261007, 2026]
    assert jax.jit(ft.to_seconds)(20261007) == 20261007
    rng = np.random.default_rng(0)
    for day in "2000-01-01T12:30", "2000-01-02", "2000-01-29T20:00", "2000-08-23", "2056-10-07":
        later = ft.to_seconds(day) + np.r_[np.arange(0, 3e4, 60), rng.uniform(0, 3e4, 500)]
        assert [one_time("date", t) for t in later.tolist()] == later.tolist()


@pytest.mark.parametrize(
    "date",
    [
        "1971-12-31T23:59:59.000", "1971-12-31T23:59:60.100", "1968-01-31T23:59:59.800",
        "1963-10-31T12:00:00.000", "1959-12-31T23:59:60.500", "2016-12-31T23:59:60.999",
        "0001-01-01T00:00:00.000", "9999-12-31T23:59:59.000",
    ],
)  # fmt: skip
def test_a_date_comes_back_on_a_day_when_utc_stepped(date):
    assert ft.to_iso(ft.to_seconds(date)) == date


def test_any_time_comes_back_through_its_date():
    rng = np.random.default_rng(0)
    ends_of_months = ft.to_seconds(np.arange("1959-01", "1974-01", dtype="M8[M]"))
    t = np.r_[rng.uniform(-1.6e9, 3e9, 300), ends_of_months - rng.exponential(1.0, 180)]
    np.testing.assert_allclose(ft.to_seconds(iso_dates(t, 6)), t, rtol=0, atol=1e-6)
    assert ft.to_iso(ft.to_seconds("2026-12-31T23:59:59.9996")) == "2027-01-01T00:00:00.000"


def test_round_seconds_late_in_the_century_are_taken_as_they_are():
    assert one_time("date", 24000 * 86400.0) == 24000 * 86400.0
