import jax
import numpy as np
import pytest

import ftjax as ft

T0 = ft.to_seconds("2026-10-07")
TWO_BODY = ft.Model(moon=False)


def ellipses(count):
    rng = np.random.default_rng(0)
    elements = ft.Elements(a=rng.uniform(9e3, 4e4, count), e=0.2, i=rng.uniform(0, 3, count))
    return ft.State(T0, *ft.state_from_elements(TWO_BODY.gm_earth, elements))


def test_each_flight_matches_kepler_and_a_bad_one_spoils_none():
    states, durations = ellipses(70), np.linspace(-2e4, 2e4, 70)
    r = np.array(states.r)
    r[5], r[40] = np.nan, [100.0, 0, 0]
    flights = ft.propagate_many(ft.State(T0, r, states.v), durations, model=TWO_BODY)
    assert dict(zip(np.flatnonzero(~flights.ok), flights.status[~flights.ok], strict=True)) == {
        5: ft.Status.INVALID_INPUT,
        40: ft.Status.HIT_EARTH,
    }
    exact, _ = ft.kepler(TWO_BODY.gm_earth, states.r, states.v, durations)
    assert np.abs(flights.final.r - exact)[flights.ok].max() < 1e-5


def test_it_is_traced_too():
    states = ellipses(3)
    final = jax.jit(lambda states: ft.propagate_many(states, 900.0, model=TWO_BODY).final)(states)
    exact, _ = ft.kepler(TWO_BODY.gm_earth, states.r, states.v, 900.0)
    assert np.abs(final.r - exact).max() < 1e-6


def test_mismatched_shapes_are_named():
    with pytest.raises(ValueError, match="leading axis"):
        ft.propagate_many(ellipses(3)[0], 1.0)
    with pytest.raises(ValueError, match="one for each state"):
        ft.propagate_many(ellipses(3), [1.0, 2.0])
