"""What a GPU would be given to run, read on any machine."""

import functools
import re

import jax
import numpy as np
import pytest
from jax.extend.core import subjaxprs

import ftjax as ft
from ftjax.flight.arc import ARC, Physics, fly_lanes
from ftjax.flight.linear import USUAL, seeds_in
from ftjax.forces.world import World
from ftjax.runtime import devices
from ftjax.runtime.kernel import lowering_for_cpu


def round_trips(jaxpr):
    """The branches, and the loops of no fixed length. A GPU asks the host at each."""
    own = [each.primitive.name for each in jaxpr.eqns if each.primitive.name in ("cond", "while")]
    return own + [name for inner in subjaxprs(jaxpr) for name in round_trips(inner)]


@pytest.mark.parametrize(
    "model", [ft.Model.precise(), ft.Model(switch_frames=True)], ids=["fields", "patched"]
)
def test_an_integrators_step_never_asks_the_host(model):
    fly = functools.partial(fly_lanes, Physics("dopri8", USUAL))
    with lowering_for_cpu(False):
        traced = jax.make_jaxpr(fly)(
            World.of(model).common(), np.ones((ARC.size + seeds_in(False), 64))
        )
    # One loop is over the stretches of the ephemeris, and one over the steps.
    assert round_trips(traced.jaxpr) == ["while", "while"]


@pytest.mark.slow
def test_a_batch_of_gradients_lowers_for_cuda_with_no_callback():
    solve = ft.differentiable(ft.plan("leo", "geo", "2026-10-07", max_burns=2))
    slopes = jax.vmap(jax.grad(lambda thrust: solve(ship=ft.Ship(thrust=thrust)).propellant))
    traced = jax.jit(slopes).trace(np.linspace(200e3, 240e3, 8))
    text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "stablehlo.while" in text
    assert not re.search("callback|xla_cpu_small_call|lapack", text)


def test_a_table_is_sent_to_a_device_once():
    moon, device = World.of(ft.Model()).moon, jax.devices()[0]
    first, second = (devices.resident(moon, device) for _ in range(2))
    assert first.coefficients is second.coefficients
    np.testing.assert_array_equal(first.coefficients, moon.coefficients)
