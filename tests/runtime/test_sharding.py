"""Several devices, and several processes, give the single device's answer."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.runtime import job

ROOT = Path(__file__).parents[2]


def launch(devices, *arguments):
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "PYTHONPATH": str(ROOT),
    }
    # A proxy for the web must not take the processes' own traffic.
    inherited = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    return subprocess.Popen(
        [sys.executable, job.__file__, *map(str, arguments)], env=inherited | settings
    )


def finish(*processes):
    try:
        assert [process.wait(400) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
def test_three_host_devices(tmp_path):
    finish(launch(3, tmp_path / "out.npz"))
    found = np.load(tmp_path / "out.npz")
    assert found["devices"] == 3
    job.assert_same(found, job.answers(windows=True))


@pytest.mark.slow
def test_two_processes_on_loopback(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    finish(*(launch(2, tmp_path / f"{rank}.npz", port, rank) for rank in range(2)))
    alone = job.answers(windows=True)
    for rank in range(2):
        found = np.load(tmp_path / f"{rank}.npz")
        assert found["devices"] == 4
        job.assert_same(found, alone)
        assert found["solved"] < 0.7 * alone["solved"]
