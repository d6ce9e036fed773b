"""Eclipses, contacts, the burn sheet and the report."""

import dataclasses
from html.parser import HTMLParser

import jax
import matplotlib
import numpy as np
import pytest
from numpy import radians

import ftjax as ft
from ftjax.numerics.roots import positive_spans
from tests.support.flown import OnSciPy, to_geo
from tests.support.truth import axes

TWO_BODY = ft.Model(moon=False, gm_earth=398600.4415)
MADRID = ft.Site(*radians([40.43, -4.25]), 0.8, mask=radians(10), name="Madrid")
# From Orekit's ElevationDetectorTest.
PASSING = ft.State(
    0.0, [0.00049548, 7000.0, 0.000231423], [-1.073915954918, -1.70922e-7, 7.469245258797]
)


def pacific(mask):
    return ft.Site(*radians([35.0, 149.8]), mask=mask)


def test_orekits_pass():
    found = ft.contacts(PASSING, pacific(radians(5)), 0.0, 1000.0, model=TWO_BODY)
    np.testing.assert_allclose([*found.start, *found.end], [478.945, 665.721], atol=0.05)


def test_orekits_umbras_on_the_ellipsoid():
    # From its EclipseDetectorTest.
    r, v = (
        [-6140.605037778, 3495.688556035, -26.032451637],
        [-0.023301557853, 0.013264977738, 7.51245223189],
    )
    start = ft.State(np.float64(-960278400.0), r, v)
    model = ft.Model(ephemeris="de440", moon=False, gm_earth=398600.47)
    found = ft.eclipses(start, start.t, start.t + 11000, model=model)
    edges = np.column_stack([found.umbra_start, found.umbra_end]).ravel() - start.t
    np.testing.assert_allclose(edges, [2280.427, 4310.741, 8194.978, 10225.704], atol=0.05)
    assert (found.start < found.umbra_start).all()


def test_a_pass_of_under_a_second_is_found():
    (top,) = ft.contacts(PASSING, pacific(0.0), 0.0, 1000.0, model=TWO_BODY).max_elevation
    grazes, misses = (
        ft.contacts(PASSING, pacific(top + more), 0.0, 1000.0, model=TWO_BODY)
        for more in (-1e-7, 1e-7)
    )
    assert (len(grazes), len(misses)) == (1, 0)
    assert grazes.duration[0] < 1


def test_every_span_of_a_wave_is_found_however_short():
    levels = 1 - 10 ** np.random.default_rng(0).uniform(-9, 0, 40)

    def measure(index, t):
        return np.sin(t) - levels[index]

    t = np.linspace(-0.5, 18, 60)
    spans = positive_spans(measure, t, measure(np.arange(40)[:, None], t))
    assert (np.bincount(spans.which) == 3).all()
    np.testing.assert_allclose(
        spans.end - spans.start, 2 * np.arccos(levels[spans.which]), atol=2e-4
    )


def test_the_moon_hides_a_craft_and_shades_it():
    span = "2026-10-07", "2026-10-08"
    dark, seen = ft.eclipses("llo", *span), ft.contacts("llo", MADRID, *span)
    assert set(dark.body) == {"moon"}
    llo = ft.station("llo")
    middles = llo.state(0.5 * (dark.start + dark.end)[1:-1])
    assert not np.any(ft.sunlight(middles))
    # Some contacts end while the Moon is well up, since the craft goes behind it.
    assert (MADRID.elevation(llo.state(seen.end[:-1])) > MADRID.mask + 0.1).any()


def test_elevation_has_its_derivative():
    def elevation(t):
        return MADRID.elevation(ft.station("leo").state(t))

    t = ft.to_seconds("2026-10-07")
    assert jax.jit(jax.grad(elevation))(t) == pytest.approx(
        elevation(t + 0.5) - elevation(t - 0.5), rel=1e-4
    )


def test_a_craft_that_falls_ends_its_table():
    falling = ft.State(0.0, [7000.0, 0, 0], [0, 5.0, 0])
    found = ft.contacts(falling, MADRID, 0.0, 5000.0, model=TWO_BODY)
    assert found.impact == "earth"
    assert found.span[1] < 1000
    assert "Earth" in str(found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ft.Site(2.0, 0.0), "latitude"),
        (lambda: ft.eclipses("leo", "2026-10-08", "2026-10-07"), "end"),
        (lambda: ft.eclipses("leo", "2120-01-01", "2120-01-02"), "outside the ephemeris"),
        (lambda: ft.contacts("leo", [], "2026-10-07", "2026-10-08"), "sites"),
        (lambda: ft.contacts("leo", [MADRID] * 1001, "2026-10-07", "2026-10-08"), "1,000"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_flights_events_have_its_eclipses_and_contacts():
    plan = to_geo()
    site = ft.Site(0.0, float(ft.BodyFixed.from_state(ft.fly(plan).final, "itrf").longitude))
    events = ft.fly(plan, sites=[site]).events
    rises = [event.t for event in events if event.kind == "rise"]
    starts = ft.contacts(plan, site).start
    np.testing.assert_allclose(rises, starts[starts > plan.depart], rtol=0, atol=1e-3)
    assert rises


def test_the_burn_sheet_is_at_the_middle_of_each_burn():
    plan = to_geo()
    truth, sheet = OnSciPy(plan), plan.burn_sheet
    for k, burn in enumerate(plan.burns):
        r, v = truth.about("earth", burn.t0 + 0.5 * burn.dt)
        np.testing.assert_allclose(
            sheet.components[k], burn.dv * axes(r, v) @ burn.direction, atol=1e-6
        )
        assert np.sin(sheet.declination[k]) == pytest.approx(burn.direction[2])
    assert [sheet.periapsis[-1], sheet.apoapsis[-1]] == pytest.approx([35786, 35786], abs=1)


def test_the_report_needs_no_network_and_keeps_names_as_text(tmp_path):
    name = '<img src="http://x">&</script>'
    ft.write_report(
        to_geo(),
        tmp_path / "report.html",
        sites=[dataclasses.replace(MADRID, name=name, mask=-1.0)],
    )
    links, words = [], []

    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            links.extend(value for key, value in attributes if key in ("src", "href"))

        def handle_data(self, data):
            words.append(data)

    Page().feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert all(link.startswith(("data:", "#")) for link in links)
    assert name in words


def test_the_timeline_has_a_lane_for_each():
    matplotlib.use("agg")
    labels = ft.plot.timeline(to_geo(), sites=MADRID).get_yticklabels()
    assert [label.get_text() for label in labels] == ["burns", "eclipses", "Madrid"]
    matplotlib.pyplot.close("all")
