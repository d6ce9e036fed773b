import numpy as np
import pytest
from numpy.testing import assert_allclose

from ftjax import nbody
from tests.nbody.support import approx, binary, planets


def test_the_closest_approach_is_found_inside_a_step():
    for options in ({"method": "dopri8"}, {"method": "yoshida8", "between_steps": True}):
        run = nbody.evolve(binary(0.5), 5, 0.03, samples=2, **options)
        assert run.closest.distance[0, 1] == approx(0.5, abs=1e-9)
        assert run.closest.t[1, 0] == approx(np.pi, abs=1e-7)
        assert np.isnan(np.diag(run.closest.distance)).all()


def test_skipping_the_particles_own_pairs_changes_no_path():
    _, r, v = planets(4)
    every, fewer = (
        nbody.simulate([0, 1, 0, 0], r, v, 0.5, 0.01, G=1, particle_pairs=pairs)
        for pairs in (True, False)
    )
    assert_allclose(fewer.r, every.r, atol=1e-14)
    assert_allclose(fewer.closest.distance[1], every.closest.distance[1])
    assert np.isnan(fewer.closest.distance[0, 2])
    assert np.isfinite(every.closest.distance[0, 2])


@pytest.mark.parametrize(("method", "miss"), [("dopri8", 1e-8), ("yoshida6", 1e-8)])
def test_two_falling_bodies_merge_when_and_as_hard_as_kepler_says(method, miss):
    run = nbody.evolve(binary(1.0, radii=[0.3, 0.2]), 5, 0.01, method=method, samples=2)
    assert run.ok
    anomaly = np.arccos(1 - 0.5)  # r = 1 - cos E on a radial orbit
    assert run.mergers.into.tolist() == [-1, 0]
    assert run.mergers.t[1] == approx(np.pi - anomaly + np.sin(anomaly), abs=miss)
    assert run.mergers.heat[1] == approx(0.75 * 0.25 * (1 / 0.5 - 1 / 2), rel=miss)
    assert run.mergers.energy[1] == approx(run.energy[0] - run.energy[-1], rel=2 * miss)
    assert run.closest.distance[0, 1] == approx(0.5, rel=1e-8)
    assert run.masses.tolist() == [[0.75, 0.25], [1, 0]]
    assert_allclose(run.r[-1], 0, atol=1e-14)
    assert run.final.names == ("0",)
    assert run.final.radii[0] == approx(np.cbrt(0.3**3 + 0.2**3))


def pile_up():
    """Two lumps hit a third in turn, and a fourth looks on."""
    r = [[-3, 0.1, 0], [0, 0, 0.05], [0.5, 6, 0], [0, 0, 40]]
    v = [[1.3, 0, 0], [0.1, 0, 0], [0.15, -1.1, 0], [0, 0.1, 0]]
    return nbody.System([1, 2, 7, 3], r, v, radii=[0.4, 0.5, 0.8, 0], names="abcd", G=0.05)


def test_mergers_conserve_mass_and_momentum_to_rounding():
    run = nbody.evolve(pile_up(), 10, 10, method="dopri8", samples=11)
    assert run.mergers.into.tolist() == [1, 2, -1, -1]
    assert_allclose(run.masses.sum(axis=1), 13, rtol=1e-15)
    assert_allclose(run.momentum - run.momentum[:1], 0, atol=2e-14)
    centre = np.einsum("sn,snk->sk", run.masses, run.r)
    assert_allclose(centre, centre[:1] + run.t[:, None] * run.momentum[:1], atol=1e-12)
    assert run.energy[0] - run.energy[-1] == approx(run.mergers.energy.sum(), rel=1e-11)
    assert (run.r[-1, 0] == run.r[-1, 2]).all()
    assert run.final.names == ("c", "d")

    longer = nbody.evolve(pile_up(), 4, 1, method="dopri8", samples=11).extend(6, samples=11)
    assert_allclose(longer.mergers.t, run.mergers.t, atol=1e-8)
    assert_allclose(longer.r[-1], run.r[-1], atol=1e-9)


@pytest.mark.parametrize(("offset", "hits"), [(0.999, True), (1.001, False)])
def test_a_fast_body_cannot_tunnel_through_another(offset, hits):
    r, v = [[0, 0, 0], [-1e3, offset, 0]], [[0, 0, 0], [777, 0, 0]]
    system = nbody.System([1e-9, 0], r, v, radii=[1, 0], G=1)
    run = nbody.evolve(system, 3, 1, method="yoshida6", samples=2)
    assert (run.mergers.into[1] == 0) == hits
    if hits:
        assert run.mergers.t[1] == approx((1e3 - np.sqrt(1 - offset**2)) / 777, abs=1e-9)
    else:
        assert run.closest.distance[0, 1] == approx(offset)


def test_bodies_that_overlap_at_the_start_merge_then_unless_collisions_are_off():
    system = binary(0.0, radii=0.6)
    assert nbody.evolve(system, 1, 0.01, method="yoshida6", samples=2).mergers.t[1] == 0
    apart = nbody.evolve(system, 1, 0.01, method="yoshida6", samples=2, collisions=False)
    assert apart.mergers.into.tolist() == [-1, -1]
