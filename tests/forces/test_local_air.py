import diffrax
import jax
import numpy as np
import pytest

import ftjax as ft

DATE = "2026-10-07"
SHIP = ft.Ship(950, 50, 0, 500, 220)
MODEL = ft.Model(forces=[ft.Drag(10.0)])


def start_of(a, e):
    return ft.Orbit(a, e, i=np.radians(97.4), nu=np.pi, epoch=DATE).state(DATE)


@pytest.mark.parametrize(
    ("a", "e", "seconds"),
    [
        (6878, 0, 100),
        (6878, 0, 20_000),
        (6600, 0, 10_000),
        (24_400, 0.7329, 60_000),
        (6500, 0.012, 1500),
    ],
)
def test_a_flight_is_as_with_the_density_of_every_stage(a, e, seconds):
    start = start_of(a, e)
    burns = [ft.Burn(start.t + 20.0, 60.0, [0.0, 0.6, 0.8], "rtn")]

    def end(solver, rtol):
        given = {"ship": SHIP, "model": MODEL, "solver": solver, "rtol": rtol}
        return ft.propagate(start, seconds, burns=burns, **given).final.r

    miss = np.linalg.norm(end("dopri8", 1e-12) - end(diffrax.Dopri8(), 1e-14))
    assert miss < 1e-10 * seconds


@pytest.mark.slow
def test_its_derivatives_are_those_of_its_flights():
    start = start_of(6700, 0.01)

    def end(change):
        moved = ft.State(start.t + 1000 * change[0], start.r * (1 + change[1] / 6700), start.v)
        model = ft.Model(moon=False, forces=[ft.Drag(10.0 + change[2], f107=150 + change[3])])
        return ft.propagate(moved, 6000.0, ship=SHIP, model=model, solver="dopri8").final.r

    differences = [(end(step) - end(-step)) / 0.1 for step in 0.05 * np.eye(4)]
    errors = jax.jacfwd(end)(np.zeros(4)).T - np.array(differences)
    assert (
        np.linalg.norm(errors, axis=1) < 1e-7 + 1e-6 * np.linalg.norm(differences, axis=1)
    ).all()


def test_a_subclass_keeps_its_own_density():
    class Doubled(ft.Drag):
        def density(self, t, r):
            return 2 * super().density(t, r)

    own, plain = (
        ft.propagate(start_of(6600, 0), 3000.0, ship=SHIP, model=model, solver="dopri8").final.r
        for model in (ft.Model(forces=[Doubled(5.0)]), MODEL)
    )
    np.testing.assert_allclose(own, plain, rtol=0, atol=1e-6)


@pytest.mark.slow
@pytest.mark.slowest
def test_a_flight_does_not_depend_on_the_one_beside_it():
    low = start_of(6600, 0)

    def first(neighbours):
        starts = ft.State(low.t, np.tile(low.r, (3, 1)), np.tile(low.v, (3, 1)))
        seconds = np.array([3000.0, *neighbours])
        return ft.propagate_many(starts, seconds, ship=SHIP, model=MODEL, solver="dopri8").final.r[
            0
        ]

    np.testing.assert_array_equal(first([3000.0, 3000.0]), first([500.0, 1700.0]))
