"""Flights that GMAT, Monte and Orekit publish. Each case in data/gmat.json names its source."""

import json
from pathlib import Path

import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import T0, apart, end_of, energy, pole

CASES = {
    case["id"]: case for case in json.loads((Path(__file__).parent / "data/gmat.json").read_text())
}
GMAT_GM = {"earth": 398600.4415, "moon": 4902.8005821478, "sun": 132712440017.99}


def flown(name, burns=(), ship=None, **flags):
    """The end of a case, and the km by which it misses the published position."""
    case = CASES[name]
    pulls = {body: GMAT_GM[body] * (body in case["third_bodies"]) for body in ("moon", "sun")}
    model = ft.Model(
        "de440",
        gm_earth=case.get("gm_earth", GMAT_GM["earth"]),
        gm_moon=pulls["moon"],
        gm_sun=pulls["sun"],
        **flags,
    )
    start = ft.State(case["t0_tdb"], case["state0"][:3], case["state0"][3:])
    end = end_of(start, case["duration"], burns, model=model, ship=ship or ft.Ship())
    return end, apart(end.r, case["state1"][:3])


def test_two_body():
    assert flown("two_body_leo", moon=False)[1] < 1e-4


@pytest.mark.parametrize("name", ["j2_leo_gmat", "j2_leo_monte"])
def test_j2_is_within_100_m_though_its_pole_is_fixed(name):
    assert flown(name, j2=True)[1] < 0.1


@pytest.mark.parametrize(
    "name",
    [
        "cislunar_moon_2020",
        "cislunar_moon_sun_jupiter_2020",
        "leo_moon_sun_jupiter_2020",
        "leo_sun_jupiter_2020",
    ],
)
def test_de440_is_within_2_m_without_jupiter(name):
    # The idle burn shares the next test's compilation.
    assert flown(name, [ft.Burn(T0, 0.0, [1, 0, 0])], sun=True)[1] < 2e-3


def test_gmats_prograde_burn():
    burn = ft.Burn(CASES["burn_mass_depletion"]["t0_tdb"], 3000.0, [1, 0, 0], "orbit")
    ship = ft.Ship(dry_mass=1000, propellant=756, thrust=10, isp=300)
    end, miss = flown("burn_mass_depletion", [burn], ship, sun=True)
    assert miss < 1e-5
    assert end.mass == pytest.approx(1745.802837870161, abs=1e-9)


def test_orekits_apogee_burn():
    # Orekit's ConstantThrustManeuverTest.testRoughBehaviour, with its own tolerances.
    gm, a, e = 398600.47, 24396.159, 0.72831215
    i, node, ra, dec = np.radians([7, 261, 351, -7.4978])
    up = -np.array([np.cos(node), np.sin(node), 0])  # the perigee is at the descending node
    ahead = np.array([np.sin(node) * np.cos(i), -np.cos(node) * np.cos(i), -np.sin(i)])
    start = ft.State(T0, a * (1 - e) * up, np.sqrt(gm / a * (1 + e) / (1 - e)) * ahead)
    direction = [np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)]
    end = end_of(
        start,
        21000.0,
        [ft.Burn(T0 + 17134.08, 3653.99, direction)],
        ship=ft.Ship(dry_mass=1000, propellant=1500, thrust=420, isp=318),
        model=ft.Model(gm_earth=gm, gm_moon=0),
    )
    assert end.mass == pytest.approx(2007.8824544261233, abs=1e-9)
    assert np.degrees(np.arccos(pole(end)[2])) == pytest.approx(2.6872, abs=1e-4)
    assert -gm / (2 * energy(end, gm)) == pytest.approx(28970, abs=1)
