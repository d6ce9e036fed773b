import numpy as np
import pytest
from numpy.testing import assert_allclose

from ftjax import nbody
from ftjax.core.constants import AU, CENTURY, DAY, EARTH_J2, EARTH_RADIUS, GM_EARTH, GM_SUN
from ftjax.core.vectors import rotate
from ftjax.twobody.elements import Elements
from ftjax.twobody.transfers import hohmann
from tests.nbody.support import YEAR, approx, energy_error

SUN = nbody.System().add("sun", GM_SUN / nbody.G)
EARTH = nbody.System().add("earth", GM_EARTH / nbody.G)


def rate(run, angle):
    return np.polyfit(run.t, np.unwrap(angle), 1)[0]


def test_a_grain_has_e_of_beta_over_one_less_beta_and_escapes_at_0_6():
    system, betas = SUN, {"dust": 0.1, "soot": 0.3, "smoke": 0.6}
    for name in ("rock", *betas):
        system = system.add(name, elements=Elements(a=AU))
    system = system.with_forces(nbody.Radiation("sun", betas, beta=list(betas.values())))
    run = nbody.evolve(system, 30 * YEAR, DAY / 4, method="yoshida4", samples=10958)
    distance = dict(zip(run.names, np.linalg.norm(run.r, axis=-1).T, strict=True))
    for name in ("rock", "dust", "soot"):
        far, near, beta = distance[name].max(), distance[name].min(), betas.get(name, 0)
        assert (far - near) / (far + near) == approx(beta / (1 - beta), abs=1e-6)
    assert (np.diff(distance["smoke"]) > 0).all()
    excess = np.sum(run.v[-1, -1] ** 2) - 2 * 0.4 * GM_SUN / distance["smoke"][-1]
    assert excess == approx((2 * 0.6 - 1) * GM_SUN / AU, rel=1e-7)


def test_mercurys_perihelion_advances_43_arcseconds_a_century():
    orbit = Elements(a=0.38709893 * AU, e=0.20563069, argp=1)
    system = SUN.add("mercury", 3.301e23, elements=orbit).with_forces(nbody.Relativity("sun"))
    run = nbody.evolve(system, CENTURY, YEAR, method="dopri8", samples=1001)
    advance = np.degrees(rate(run, run.elements("mercury", about="sun").argp)) * 3600 * CENTURY
    assert advance == approx(43.0, abs=0.1)


def test_j2_turns_the_node_and_the_perigee_at_the_secular_rates_about_any_axis():
    system = EARTH.add("moonlet", 1e18, elements=Elements(a=9000, e=0.2, i=0.9, raan=1, argp=2))

    def fly(system, axis):
        bulge = nbody.Oblateness("earth", j2=EARTH_J2, radius=EARTH_RADIUS, axis=axis)
        return nbody.evolve(
            system.with_forces(bulge), 30 * DAY, 40, method="yoshida6", samples=4001
        )

    run = fly(system, [0, 0, 1])
    orbit = run.elements("moonlet", about="earth")
    a, e, cos = orbit.a.mean(), orbit.e.mean(), np.cos(orbit.i.mean())
    scale = np.sqrt(GM_EARTH / a**3) * EARTH_J2 * (EARTH_RADIUS / a / (1 - e**2)) ** 2
    # The formulae are of first order in J2, which is 1e-3.
    assert rate(run, orbit.raan) == approx(-1.5 * scale * cos, rel=2e-3)
    assert rate(run, orbit.argp) == approx(0.75 * scale * (5 * cos**2 - 1), rel=2e-3)
    assert np.abs(energy_error(run)).max() < 1e-9
    assert_allclose(run.momentum[-1], run.momentum[0], rtol=1e-11)

    tilt = np.array([rotate(axis, np.array([0.6, 0.8, 0]), 0.7) for axis in np.eye(3)])
    tilted = fly(system.replace(r=system.r @ tilt, v=system.v @ tilt), 3 * tilt[2])
    assert_allclose(tilted.r[-1], run.r[-1] @ tilt, atol=1e-3)


@pytest.mark.parametrize("spin", [0.0, 7.292115e-5])
def test_drag_lowers_a_circular_orbit_at_the_textbook_rate(spin):
    a, density = EARTH_RADIUS + 460, 3e-12
    air = {"density": density, "radius": a - 60, "scale_height": 60, "spin": [0, 0, spin]}
    system = EARTH.add("probe", 100, elements=Elements(a=a)).add(
        "twin", elements=Elements(a=a, nu=2)
    )
    system = system.with_forces(nbody.Drag("earth", "probe", area_to_mass=0.02, **air))
    run = nbody.evolve(system, DAY, DAY, method="dopri8")
    wind = 1 - spin * a / np.sqrt(GM_EARTH / a)
    fall = 1e3 * density / np.e * 0.02 * np.sqrt(GM_EARTH * a) * wind**2 * DAY
    assert a - run.elements("probe", "earth").a[-1] == approx(fall, rel=2e-3)
    assert run.elements("twin", "earth").a[-1] == approx(a, abs=1e-7)
    assert_allclose(run.momentum[-1], run.momentum[0], atol=1e-8)
    back = nbody.evolve(run.final, -DAY, DAY, method="dopri8")
    assert_allclose(back.r[-1], run.r[0], atol=1e-5)


def transfer_system():
    transfer = hohmann(GM_EARTH, 7000, 42164)
    kicks = (
        nbody.Kick("ship", 1234.5 + transfer.tof, [transfer.dv[1], 0, 0], about="earth"),
        nbody.Kick("ship", 1234.5, [transfer.dv[0], 0, 0], about="earth"),
    )
    return EARTH.add("ship", elements=Elements(a=7000, i=0.5)).with_kicks(*kicks)


@pytest.mark.parametrize(("method", "miss"), [("dopri8", 1e-9), ("adaptive_leapfrog", 1e-5)])
def test_two_kicks_fly_a_hohmann_transfer(method, miss):
    run = nbody.evolve(transfer_system(), DAY / 2, 20, method=method, eta=1e-3, samples=2)
    orbit = run.elements("ship", about="earth")
    assert orbit.a[-1] == approx(42164, rel=miss)
    assert orbit.e[-1] < miss
    assert orbit.i[-1] == approx(0.5, abs=1e-12)


def test_a_kick_fires_once_however_the_run_is_cut():
    kicks = [nbody.Kick("0", t, [dv, 0, 0]) for t, dv in [(99, 8), (100, 1), (110, 2), (110, 4)]]
    system = nbody.System([1], [[0, 0, 0]], [[0, 0, 0]], t=100, kicks=kicks)
    first = nbody.evolve(system, 10, 1, samples=2)
    assert first.v[:, 0, 0].tolist() == [0, 1]
    for rest in (first.extend(10, samples=2), nbody.evolve(first.final, 10, 1, samples=2)):
        assert (rest.r[-1, 0, 0], rest.v[-1, 0, 0]) == (80, 7)
    with pytest.raises(ValueError, match="runs back over a kick"):
        nbody.evolve(first.final, -10, 1)
