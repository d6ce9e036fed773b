"""What a `with` block tells JAX holds on every thread that does the block's work."""

import threading

import jax
import numpy as np
import pytest

import ftjax  # noqa: F401  (it turns float64 on)
from ftjax.runtime import batching, devices

NUMBERS = 1 + 1e-12 * np.arange(3000)  # all alike in float32


@pytest.fixture
def float64_in_this_thread_alone():
    jax.config.update("jax_enable_x64", False)
    with jax.enable_x64(True):
        yield
    jax.config.update("jax_enable_x64", True)


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setattr(devices, "cores", lambda: 2)


def test_a_worker_has_the_callers_settings_and_does_not_keep_them():
    together = threading.Barrier(2, timeout=60)

    def settings(_):
        together.wait()
        return jax.enable_x64.value, jax.numpy_rank_promotion.value

    usual = devices.in_threads(settings, range(2))
    with jax.enable_x64(False), jax.numpy_rank_promotion("warn"):
        assert devices.in_threads(settings, range(2)) == 2 * [(False, "warn")]
    assert devices.in_threads(settings, range(2)) == usual


def scaled(*args):
    return args[-2] * args[-1]


@pytest.mark.usefixtures("float64_in_this_thread_alone")
def test_a_batch_is_in_float64():
    np.testing.assert_array_equal(batching.map_rows(scaled, 2.0, NUMBERS), 2 * NUMBERS)
    lanes = batching.Lanes(scaled, None, 2.0, columns=1, width=4)
    np.testing.assert_array_equal(lanes(NUMBERS[:, None])[:, 0], 2 * NUMBERS)
