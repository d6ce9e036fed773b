import csv
import dataclasses
import datetime as dt
from xml.etree import ElementTree

import ccsds_ndm
import numpy as np
import pytest
from astropy.time import Time
from astropy.utils import iers
from oem import OrbitEphemerisMessage

import ftjax as ft
from ftjax.io.export import ccsds as write_ccsds
from ftjax.io.export.arcs import MAX_STATES
from ftjax.io.ndm import MAX_BYTES
from tests.flight.support import apart
from tests.support.flown import (
    DATE,
    G0,
    OnSciPy,
    axes,
    from_moon,
    nudged,
    to_geo,
    to_moon,
    two_legs,
)

pytestmark = pytest.mark.filterwarnings("ignore::erfa.ErfaWarning")

WRITERS = {"oem": ft.write_oem, "opm": ft.write_opm, "csv": ft.write_csv}


@pytest.fixture(autouse=True)
def _offline():
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        yield


def seconds(time):
    return (time.tt - Time("J2000", scale="tt")).sec


def manoeuvres(plan, path, **options):
    ft.write_opm(plan, path, **options)
    return ccsds_ndm.from_str(path.read_text()).segment.data.maneuver_parameters


def dv_of(manoeuvre):
    return np.array([manoeuvre.man_dv_1, manoeuvre.man_dv_2, manoeuvre.man_dv_3])


@pytest.mark.parametrize("name", ["plan.oem", "plan.xml"])
def test_two_readers_find_the_flights_states_in_an_oem(name, tmp_path):
    plan, path = to_moon(), tmp_path / name
    ft.write_oem(plan, path)
    theirs, ours = OrbitEphemerisMessage.open(path), ft.read_states(path)
    assert path.read_text().startswith("<?xml") == name.endswith(".xml")
    assert np.array_equal([state.vector for state in theirs.states], ours.y)
    assert np.abs(seconds(Time([state.epoch for state in theirs.states])) - ours.t).max() < 5e-7
    flown = ft.fly(plan).state_at(ours.t[1:-1])
    assert np.abs(ours.r[1:-1] - flown.r).max() < 1e-4
    assert np.abs(ours.v[1:-1] - flown.v).max() < 1e-7


def test_an_oem_has_a_segment_for_each_burn_coast_and_hold(tmp_path):
    plan = two_legs()
    ft.write_oem(plan, tmp_path / "plan.oem", step=900)
    segments = OrbitEphemerisMessage.open(tmp_path / "plan.oem").segments
    edges = [t for burn in plan.burns for t in (burn.t0, burn.t0 + burn.dt)]
    for key, expected in (("START_TIME", edges[:-1]), ("STOP_TIME", edges[1:])):
        found = [seconds(segment.metadata[key]) for segment in segments]
        assert found == pytest.approx(expected, abs=2e-6, rel=0)
    assert np.diff(ft.read_states(tmp_path / "plan.oem").t).max() <= 900
    hold = list(segments[2 * len(plan.legs[0].burns) - 1].states)[3]
    assert apart(hold.position, ft.station("polar").state(seconds(hold.epoch)).r) < 1e-5


@pytest.mark.parametrize("route", [to_geo, to_moon])
def test_another_tool_interpolates_an_oem_to_a_metre(route, tmp_path):
    ft.write_oem(route(), tmp_path / "plan.oem")
    message = OrbitEphemerisMessage.open(tmp_path / "plan.oem")
    t = np.unique(ft.read_states(tmp_path / "plan.oem").t)
    for state in ft.fly(route()).state_at(0.5 * (t[:-1] + t[1:])[::4]):
        assert apart(message(Time(ft.to_iso(state.t, decimals=9))).position, state.r) < 1e-3


@pytest.mark.parametrize("name", ["plan.opm", "plan.xml"])
def test_an_opm_alone_flies_to_the_dock(name, tmp_path):
    plan, path = to_geo(), tmp_path / name
    listed, start = manoeuvres(plan, path), ft.read_states(path)[0]
    assert [each.man_ref_frame for each in listed] == ["EME2000"] * 2
    burns = [ft.Burn(each.man_epoch_ignition, each.man_duration, dv_of(each)) for each in listed]
    flown = {"burns": burns, "ship": plan.ship, "model": plan.model}
    end = ft.propagate(start, plan.arrive - start.t, **flown).final
    assert apart(end.r, ft.station("geo").state(plan.arrive).r) < 1e-3
    assert start.mass + sum(each.man_delta_mass for each in listed) == pytest.approx(end.mass)
    assert sum(np.linalg.norm(dv_of(each)) for each in listed) == pytest.approx(
        plan.ship.isp * G0 * np.log(start.mass / end.mass)
    )


def test_an_opm_gives_steered_burns_in_a_frame_that_it_has(tmp_path):
    plan, truth = from_moon(), OnSciPy(from_moon())
    leaving, *_, arriving = manoeuvres(plan, tmp_path / "plan.opm")
    assert (leaving.man_ref_frame, arriving.man_ref_frame) == ("EME2000", "TNW")

    burn = plan.burns[-1]
    r, v = truth.about("earth", burn.t0)
    along, across = v / np.linalg.norm(v), np.cross(r, v) / np.linalg.norm(np.cross(r, v))
    inertial = dv_of(arriving) @ [along, np.cross(across, along), across]
    assert apart(inertial, burn.dv * burn.direction @ axes(r, v)) < 1e-9

    burn = plan.burns[0]
    middles = burn.t0 + burn.dt * (np.arange(200) + 0.5) / 200
    pushes = [burn.direction @ axes(*truth.about("moon", t)) / truth(t)[6] for t in middles]
    assert apart(dv_of(leaving), np.mean(pushes, 0) * 1e-3 * plan.ship.thrust * burn.dt) < 1e-6


def test_an_opm_holds_every_leg_or_one(tmp_path):
    plan, path = two_legs(), tmp_path / "plan.opm"
    assert len(manoeuvres(plan, path)) == len(plan.burns)
    assert "docked at polar" in path.read_text()
    assert len(manoeuvres(plan, path, leg=1)) == len(plan.legs[1].burns)
    assert apart(ft.read_states(path).r[0], plan.legs[1].start.r) < 1e-11


def test_the_csv_has_the_oems_states_with_mass_and_phase(tmp_path):
    plan = to_geo()
    ft.write_csv(plan, tmp_path / "plan.csv")
    ft.write_oem(plan, tmp_path / "plan.oem")
    rows = list(csv.DictReader((tmp_path / "plan.csv").read_text().splitlines()))
    states, truth = ft.read_states(tmp_path / "plan.oem"), OnSciPy(plan)
    assert [float(row["t_s"]) for row in rows] == list(np.unique(states.t))
    keys = "x_km", "y_km", "z_km", "vx_km_s", "vy_km_s", "vz_km_s", "mass_kg"
    for row in rows[:-1]:
        t = ft.to_seconds(row["utc"])
        assert [float(row[key]) for key in keys] == pytest.approx(truth(t), abs=1e-4)
        burning = any(0 < t + 1e-3 - burn.t0 < burn.dt for burn in plan.burns)
        assert (row["leg"], row["phase"]) == ("0", "burn" if burning else "coast")


@pytest.mark.parametrize("kind", WRITERS)
def test_the_same_inputs_give_the_same_bytes(kind, tmp_path):
    options = {} if kind == "csv" else {"created": DATE}
    for name in "ab":
        WRITERS[kind](to_geo(), tmp_path / name, **options)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_the_creation_date_is_the_present_by_default(tmp_path):
    before = dt.datetime.now(dt.UTC)
    ft.write_opm(to_geo(), tmp_path / "plan.opm")
    created = ccsds_ndm.from_str((tmp_path / "plan.opm").read_text()).header.creation_date
    assert ft.to_seconds(created) > ft.to_seconds(before) - 1


@pytest.mark.parametrize("suffix", ["oem", "xml"])
def test_a_users_text_stays_text(suffix, tmp_path):
    path, name = tmp_path / f"plan.{suffix}", "Tug <2> & co = META_STOP"
    ft.write_oem(to_geo(), path, name=name, object_id="2026-001A", originator="Our lab")
    message = OrbitEphemerisMessage.open(path)
    assert message.segments[0].metadata["OBJECT_NAME"] == name
    assert message.header["ORIGINATOR"] == "Our lab"
    assert len(ft.read_states(path, craft="2026-001A")) == len(message.states)


def test_a_message_is_ascii_whatever_the_places(tmp_path):
    orbit = ft.Orbit(7000.0, 0.01, 1.0, epoch=DATE)
    ft.write_oem(dataclasses.replace(to_geo(), origin=orbit), tmp_path / "plan.oem")
    assert "552 x 692 km, 57.3 deg" in (tmp_path / "plan.oem").read_text(encoding="ascii")


def test_a_failed_edit_is_written_as_it_flies_with_a_warning(tmp_path):
    crash = to_geo().with_burn(0, prograde=-0.5)
    ft.write_oem(crash, tmp_path / "plan.oem")
    assert "WARNING: The ship hits the Earth" in (tmp_path / "plan.oem").read_text()
    last = ft.read_states(tmp_path / "plan.oem")[-1]
    assert np.linalg.norm(last.r) == pytest.approx(6378.137, abs=1e-3)
    (only,) = manoeuvres(nudged(to_geo(), by=7.0), tmp_path / "plan.opm")
    assert only.man_delta_mass == pytest.approx(-to_geo().ship.propellant)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_plan_with_no_burns_is_one_state(kind, tmp_path):
    WRITERS[kind](ft.plan("geo", "geo", DATE), path := tmp_path / "plan")
    count = len(path.read_text().splitlines()) - 1 if kind == "csv" else len(ft.read_states(path))
    assert count == 1


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("oem", {"name": "A\nREF_FRAME = TOD"}, "name is 'A"),
        ("oem", {"object_id": " "}, "object_id is ' '"),
        ("opm", {"originator": "Société"}, "originator is 'Société'"),
        ("opm", {"name": "Tug [2]"}, "square brackets"),
        ("opm", {"leg": 1}, "leg is 1"),
        ("oem", {"step": 0}, "step is 0"),
        ("csv", {"step": 1e-4}, "at most 400,000 states"),
    ],
)
def test_a_refusal_leaves_the_old_file_whole(kind, options, message, tmp_path):
    (path := tmp_path / "old").write_text("old")
    with pytest.raises(ValueError, match=message):
        WRITERS[kind](to_geo(), path, **options)
    assert path.read_text() == "old"


@pytest.mark.parametrize("kind", WRITERS)
def test_a_plan_with_no_route_is_not_written(kind, tmp_path):
    plan = dataclasses.replace(to_geo(), ok=False, reason="Too far.", legs=())
    with pytest.raises(ValueError, match=r"no route.*Too far"):
        WRITERS[kind](plan, tmp_path / "plan")
    assert not list(tmp_path.iterdir())


def test_an_xml_opm_has_each_comment_first_in_its_own_block(tmp_path):
    ft.write_opm(two_legs(), tmp_path / "plan.xml")
    root = ElementTree.parse(tmp_path / "plan.xml").getroot()
    for block in root.iter():
        tags = [child.tag == "COMMENT" for child in block]
        assert tags == sorted(tags, reverse=True)
    blocks = root.findall(".//maneuverParameters")
    titles = [block.findall("COMMENT")[-1].text.split()[:2] for block in blocks]
    assert titles == [["Burn", str(k)] for k in range(len(two_legs().burns))]


def test_an_oem_keeps_to_what_gmat_reads(tmp_path):
    ft.write_oem(to_geo(), tmp_path / "plan.oem")
    text = (tmp_path / "plan.oem").read_text()
    assert text.startswith("CCSDS_OEM_VERS = 1.0\n")
    for segment in ccsds_ndm.from_str(text).segments:
        meta = segment.metadata
        assert (meta.ref_frame, meta.time_system, meta.interpolation) == (
            "EME2000",
            "UTC",
            "LAGRANGE",
        )
        assert not meta.comment
        assert segment.data.comment[0].startswith(("Burn", "Coast"))
        assert len(segment.data.state_vector_epochs) > meta.interpolation_degree


@pytest.mark.parametrize("name", ["plan.oem", "plan.xml"])
def test_no_oem_is_written_that_is_too_large_to_read(name, tmp_path, monkeypatch):
    ft.write_oem(to_geo(), path := tmp_path / name, step=60)
    size = path.stat().st_size
    assert size / len(ft.read_states(path)) * MAX_STATES < MAX_BYTES
    monkeypatch.setattr(write_ccsds, "MAX_BYTES", size)
    with pytest.raises(ValueError, match=r"MB that ftjax reads. Give a longer step"):
        ft.write_oem(to_geo(), path, step=50)
    assert path.stat().st_size == size


@pytest.mark.parametrize("kind", ["oem", "opm"])
def test_a_plan_that_needs_a_larger_tank_is_refused_with_its_size(kind, tmp_path):
    ship = dataclasses.replace(to_geo().ship, propellant=1000.0)
    plan = dataclasses.replace(to_geo(), ship=ship)
    # The sample leaves with a full 40 t, which its burns are timed for.
    with pytest.raises(ValueError, match=r"needs a tank of 40,000 kg, and its ship has 1,000 kg"):
        WRITERS[kind](plan, tmp_path / "plan")
    assert not list(tmp_path.iterdir())
