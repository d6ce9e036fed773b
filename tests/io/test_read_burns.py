import numpy as np
import pytest

import ftjax as ft
from tests.io.messages import NOON, ROW, kvn, minute, opm, saved
from tests.io.test_read_ccsds import VALLADO, VALLADO_EPOCH, VALLADO_J2000

COMSAT = ft.Ship(dry_mass=1500.0, propellant=500.0, thrust=450.0, isp=320.0)
PUSH = np.array([0.003, 0.004, 0.012])


def firing(ship, seconds, frame="RTN", ignition=NOON, along=PUSH, mass=None):
    mass, spent = mass or ship.full_mass, seconds * ship.mass_flow
    dv = ship.exhaust_speed * np.log(mass / (mass - spent)) * along / np.linalg.norm(along)
    timing = {"MAN_EPOCH_IGNITION": ignition, "MAN_DURATION": seconds, "MAN_DELTA_MASS": -spent}
    return kvn(timing | {"MAN_REF_FRAME": frame} | {f"MAN_DV_{k + 1}": dv[k] for k in range(3)})


def message(ship, *firings, **changes):
    return opm(tail=f"MASS = {ship.full_mass}\n" + "".join(firings), **changes)


def unit(vector):
    return np.divide(vector, np.linalg.norm(vector))


def test_another_engines_burn_needs_its_ship(tmp_path):
    path = saved(tmp_path, message(COMSAT, firing(COMSAT, 3600.0)))
    with pytest.raises(ValueError, match=r"lasts 3600 s.*`ship`.* 450 N and an Isp of 320 s"):
        ft.read_burns(path)
    (burn,) = ft.read_burns(path, ship=COMSAT)
    assert (burn.t0, burn.dt) == (ft.to_seconds(NOON), pytest.approx(3600.0, abs=1e-6))


def test_the_default_ships_own_burns_need_none_and_are_taken_in_time_order(tmp_path):
    ship = ft.Ship()
    later = firing(ship, 50.0, ignition=minute(30), mass=ship.full_mass - 200 * ship.mass_flow)
    burns = ft.read_burns(saved(tmp_path, message(ship, later, firing(ship, 200.0))))
    assert [burn.dt for burn in burns] == pytest.approx([200.0, 50.0], abs=1e-6)


def test_an_impulse_is_centred_on_its_time_for_the_ship_that_is_given(tmp_path):
    text = message(COMSAT, firing(COMSAT, 10.0)).replace("DURATION = 10.0", "DURATION = 0")
    (burn,) = ft.read_burns(path := saved(tmp_path, text), ship=COMSAT)
    assert (ft.to_seconds(NOON) - burn.t0, burn.dt) == pytest.approx((5.0, 10.0), abs=1e-3)
    with pytest.raises(ValueError, match=r"lasts 0 s.*`ship`\.$"):
        ft.read_burns(path)


OUTWARD, ALONG, NORMAL = unit(ROW[:3]), unit(ROW[3:]), unit(np.cross(ROW[:3], ROW[3:]))
AXES = {
    "RSW_ROTATING": (OUTWARD, np.cross(NORMAL, OUTWARD), NORMAL),
    "RSW_INERTIAL": (OUTWARD, np.cross(NORMAL, OUTWARD), NORMAL),
    "LVLH_ROTATING": (np.cross(NORMAL, OUTWARD), -NORMAL, -OUTWARD),
    "TNW_ROTATING": (ALONG, np.cross(NORMAL, ALONG), NORMAL),
    "NTW_ROTATING": (np.cross(ALONG, NORMAL), ALONG, NORMAL),
    "VNC_INERTIAL": (ALONG, NORMAL, np.cross(ALONG, NORMAL)),
}


@pytest.mark.parametrize("frame", AXES)
def test_each_frame_of_the_orbit_points_the_burn_as_it_is_defined(tmp_path, frame):
    path = saved(tmp_path, message(COMSAT, firing(COMSAT, 1.0, frame)))
    (burn,) = ft.read_burns(path, ship=COMSAT)
    ours = {"rtn": AXES["RSW_ROTATING"], "orbit": (ALONG, np.cross(ALONG, NORMAL), NORMAL)}
    np.testing.assert_allclose(unit(burn.direction) @ ours[burn.frame], unit(PUSH) @ AXES[frame])


@pytest.mark.parametrize(
    ("own", "epoch", "ignition"), [("TOD", VALLADO_EPOCH, NOON), ("EME2000", NOON, VALLADO_EPOCH)]
)
def test_the_epoch_of_a_frame_of_date_fixes_a_burns_axes(tmp_path, own, epoch, ignition):
    burn = firing(COMSAT, 1.0, "TOD", ignition, np.array(VALLADO["TOD"][:3]))
    path = saved(tmp_path, message(COMSAT, burn, REF_FRAME=own, REF_FRAME_EPOCH=epoch))
    (burn,) = ft.read_burns(path, ship=COMSAT)
    np.testing.assert_allclose(unit(burn.direction), unit(VALLADO_J2000[:3]), atol=1e-8, rtol=0)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"CENTER_NAME": "SUN"}, "MAN_REF_FRAME is RTN.* about SUN"),
        ({"REF_FRAME_EPOC": NOON}, "'REF_FRAME_EPOC', which is no key"),
    ],
)
def test_a_burn_that_would_be_misdirected_is_refused(tmp_path, changes, cause):
    with pytest.raises(ValueError, match=cause):
        ft.read_burns(saved(tmp_path, message(COMSAT, firing(COMSAT, 1.0), **changes)), ship=COMSAT)
