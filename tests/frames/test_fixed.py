"""The bodies' own axes, against astropy with the IERS's measurements, ERFA and SPICE."""

import erfa
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import coordinates, units
from astropy.time import Time
from astropy.utils import iers
from numpy.testing import assert_allclose

import ftjax as ft
from ftjax.frames.axes import body_axes

DAY, T0 = 86400.0, ft.to_seconds("2026-10-07")
FRAMES = "itrf", "moon_me", "moon_pa"

# SPICE's sxform of this J2000 state, with NAIF's moon_pa_de421_1900-2050.bpc and moon_080317.tf.
FROM_MOON = np.array([1200.0, -900.0, 1000.0, 0.9, 1.3, 0.1])
SPICE_TIMES = np.array([1e8, 8.5e8, 1.4e9])
SPICE = {
    "moon_pa": [
        [-1294.0645229, 195.3794898, 1239.8483236, -0.6308676, -1.3838018, -0.4323246],
        [43.4965583, -1263.5361994, 1285.1398065, 1.4946971, -0.3456521, -0.3826496],
        [102.9100259, -1273.7434844, 1271.6080617, 1.5092957, -0.2707699, -0.3855065],
    ],
    "moon_me": [
        [-1293.6564739, 194.9515586, 1240.3414116, -0.6305765, -1.3840088, -0.4320864],
        [44.4020875, -1263.5236772, 1285.1211506, 1.494665, -0.3451594, -0.3832194],
        [103.8137549, -1273.711378, 1271.5667619, 1.5092378, -0.2702724, -0.3860817],
    ],
}


def low_orbit(t):
    return ft.State(t, *np.split(np.asarray(ft.station("leo").state(t).y), 2, axis=-1))


def test_itrf_is_astropys_but_for_ut1_and_polar_motion():
    state = low_orbit(np.random.default_rng(0).uniform(0, 7.5e8, 60))
    when = Time(2451545.0, state.t / DAY, format="jd", scale="tt")
    speed = coordinates.CartesianDifferential(state.v.T * units.km / units.s)
    place = coordinates.CartesianRepresentation(state.r.T * units.km, differentials=speed)
    with iers.conf.set_temp("auto_download", False):
        true = coordinates.GCRS(place, obstime=when).transform_to(coordinates.ITRS(obstime=when))
        late, pole = when.delta_ut1_utc, iers.earth_orientation_table.get().pm_xy(when)
    r, v = true.cartesian.xyz.value.T, true.velocity.d_xyz.to_value("km/s").T
    assert_allclose(ft.BodyFixed.from_state(state).r, r, rtol=0, atol=0.34)

    turned = ft.BodyFixed.from_state(ft.State(state.t + late, state.r, state.v))
    assert_allclose(turned.r, r, rtol=0, atol=0.02)
    wobble = erfa.pom00(*(each.to_value("rad") for each in pole), 0.0)
    assert_allclose(erfa.rxp(wobble, turned.r), r, rtol=0, atol=1e-4)
    assert_allclose(erfa.rxp(wobble, turned.v), v, rtol=0, atol=2e-7)


@pytest.mark.parametrize("day", [(1999, 1, 1), (2015, 7, 1), (2017, 1, 1)])
def test_ut1_is_utc_from_the_first_instant_after_a_leap_second(day):
    t, midnight = ft.to_seconds("{}-{}-{}".format(*day)), erfa.cal2jd(*day)
    expected = erfa.c2t00b(2451545.0, t / DAY, *midnight, 0.0, 0.0)
    assert_allclose(body_axes("earth", t), expected, rtol=0, atol=1e-10)
    speed = np.linalg.norm(ft.BodyFixed.from_geodetic(t, 0.0, 0.0).to_state().v)
    assert speed == pytest.approx(0.465101, abs=1e-6)


@pytest.mark.parametrize("frame", SPICE)
def test_the_moons_axes_are_de421s_to_150_m(frame):
    moon = ft.body_state("moon", SPICE_TIMES)
    state = ft.State(SPICE_TIMES, moon.r + FROM_MOON[:3], moon.v + FROM_MOON[3:])
    fixed, expected = ft.BodyFixed.from_state(state, frame), np.array(SPICE[frame])
    assert_allclose(fixed.r, expected[:, :3], rtol=0, atol=0.15)
    assert_allclose(fixed.v, expected[:, 3:], rtol=0, atol=1.5e-4)
    # The series' own error drops out of the turn from one frame to the other.
    apart = fixed.r - ft.BodyFixed.from_state(state, "moon_pa").r
    assert_allclose(apart, expected[:, :3] - np.array(SPICE["moon_pa"])[:, :3], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("body", "tolerance"), [("earth", 2e-11), ("moon", 2e-10)])
def test_the_table_holds_its_theory(body, tolerance):
    table, rng = jax.jit(lambda t: body_axes(body, t)), np.random.default_rng(1)
    t = rng.uniform(ft.to_seconds("2017-01-04"), ft.to_seconds("2100-12-31"), 5000)
    assert_allclose(table(t), body_axes(body, t), rtol=0, atol=tolerance)
    # In the years of leap seconds, only the Earth's within two days of one is off, by that second.
    t = rng.uniform(ft.to_seconds("1972-01-04"), ft.to_seconds("2017-01-04"), 5000)
    leaps = np.array([ft.to_seconds(f"{y}-{m}-1") for y, m, _ in erfa.leap_seconds.get()])
    near = (np.abs(t[:, None] - leaps).min(axis=1) < 2.01 * DAY) & (body == "earth")
    errors = np.abs(table(t) - body_axes(body, t)).max(axis=(1, 2))
    assert (errors < np.where(near, 7.3e-5, tolerance)).all()
    assert np.isnan(table(np.full(5000, ft.to_seconds("2102-01-01")))).all()


@pytest.mark.parametrize("frame", FRAMES)
def test_the_velocity_is_the_rate_of_the_position_and_the_way_back_is_exact(frame):
    t = T0 + 1e5 * np.arange(8)[:, None] + 0.25 * np.array([-2, -1, 0, 1, 2])
    state = ft.station("leo" if frame == "itrf" else "llo").state(t, ft.Model("de440"))
    fixed = ft.BodyFixed.from_state(state, frame)
    rate = np.array([1, -8, 0, 8, -1]) / 3 @ fixed.r
    assert_allclose(fixed.v[:, 2], rate, rtol=0, atol=1e-8)
    assert_allclose(fixed.to_state().y, state.y, rtol=0, atol=1e-9)


@pytest.mark.parametrize("frame", ["itrf", pytest.param("moon_me", marks=pytest.mark.slow)])
def test_traced_it_gives_the_same_states_and_true_derivatives(frame):
    def seen(x):
        fixed = ft.BodyFixed.from_state(ft.State(T0 + x[0], x[1:4], x[4:]), frame)
        place = fixed.latitude, fixed.longitude, fixed.altitude
        ground = ft.BodyFixed.from_geodetic(fixed.t, *place, frame).to_state()
        return jnp.concatenate([fixed.r, fixed.v, jnp.stack(place), ground.r, ground.v])

    t = 1e5 * np.arange(1.0, 4.0)
    rows = np.c_[t, ft.station("leo" if frame == "itrf" else "llo").state(T0 + t).y]
    values, slopes = jax.jit(jax.vmap(lambda x: (seen(x), jax.jacrev(seen)(x))))(rows)
    assert_allclose(values, [seen(x) for x in rows], rtol=0, atol=1e-6)
    differences = [(seen(rows[0] + h) - seen(rows[0] - h)) * 8 for h in np.eye(7) / 16]
    assert_allclose(slopes[0].T, differences, rtol=1e-6, atol=1e-8)


def test_geodetic_coordinates_are_erfas_from_deep_inside_to_past_the_moon():
    rng = np.random.default_rng(2)
    latitude = np.r_[rng.uniform(-np.pi / 2, np.pi / 2, 997), 0.0, np.pi / 2, -np.pi / 2]
    longitude, altitude = rng.uniform(-np.pi, np.pi, 1000), 10 ** rng.uniform(3, 6, 1000) - 6300
    fixed = ft.BodyFixed.from_geodetic(T0, latitude, longitude, altitude)
    expected = erfa.gd2gc(erfa.WGS84, longitude, latitude, 1e3 * altitude) / 1e3
    assert_allclose(fixed.r, expected, rtol=0, atol=1e-9)
    assert_allclose([fixed.latitude, fixed.longitude], [latitude, longitude], rtol=0, atol=1e-14)
    assert_allclose(fixed.altitude, altitude, rtol=0, atol=1e-9)


def test_over_a_pole_the_altitude_has_a_gradient():
    r = np.array([0.0, 0.0, -7000.0])
    assert ft.BodyFixed(T0, r).latitude == -np.pi / 2
    assert ft.BodyFixed(T0, r).altitude == pytest.approx(7000 - 6356.752314245)
    assert_allclose(jax.grad(lambda r: ft.BodyFixed(T0, r).altitude)(r), [0, 0, -1], atol=1e-12)


def test_the_earth_stands_over_the_middle_of_the_moons_map():
    earth = ft.State(T0 + DAY * np.arange(0, 2000.0), np.zeros(3), np.zeros(3))
    fixed = ft.BodyFixed.from_state(earth, "MOON_ME")
    librations = np.degrees([fixed.latitude, fixed.longitude])
    assert_allclose(np.abs(librations).max(axis=1), [6.8, 7.9], atol=0.3)
    assert_allclose(librations.mean(axis=1), 0, atol=0.1)
    assert_allclose(fixed.altitude, np.linalg.norm(fixed.r, axis=1) - 1737.4)


def test_a_slot_keeps_its_longitude():
    fixed = ft.BodyFixed.from_state(ft.geo_slot(-1.3).state(T0 + 1e6 * np.arange(40)))
    assert_allclose(fixed.longitude, -1.3, atol=1e-5)
    assert_allclose(fixed.v, 0, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ft.BodyFixed.from_geodetic(T0, 28.5, 0.0), "latitude is 28.5 rad. Give radians"),
        (lambda: ft.BodyFixed.from_geodetic(T0, 0.5, -80.6), "longitude is -80.6 rad"),
        (lambda: ft.BodyFixed(T0, [1, 2, 3], frame="moon"), "Choose from itrf, moon_me, moon_pa"),
        (lambda: ft.BodyFixed([T0] * 2, np.ones((3, 3))), "t, r, v have the leading axes"),
        (lambda: ft.BodyFixed("2200-01-01", [1, 2, 3], frame="moon_me").to_state(), "outside"),
    ],
)
def test_a_slip_is_refused_by_name(call, words):
    with pytest.raises(ValueError, match=words):
        call()
