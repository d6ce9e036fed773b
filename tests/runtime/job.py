"""One batched job for the device tests: `python job.py OUT [PORT RANK]`."""

import sys
from unittest import mock

import jax
import numpy as np


def answers(windows):
    import ftjax as ft
    from ftjax.numerics.optimise.minimise import minimise

    t0 = ft.to_seconds("2026-10-07")
    states = ft.station("leo").state(t0 + 100.0 * np.arange(37))
    found = {"r": ft.propagate_many(states, 5000.0, solver="dopri8").final.r}
    if windows:
        with mock.patch("ftjax.targeting.solve.minimise", side_effect=minimise) as solver:
            table = ft.search_windows("leo", "geo", t0, t0 + 4 * 86400, max_burns=2)
        solved = sum(len(call.args[1].gain) for call in solver.call_args_list)
        found |= {"dv": table.dv, "wait": table.depart - t0, "solved": solved}
    return found


def assert_same(found, expected):
    for name, tolerance in {"r": 1e-7, "dv": 1e-6, "wait": 1.0}.items():
        if name in expected:
            np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=tolerance)


if __name__ == "__main__":
    out, *cluster = sys.argv[1:]
    if cluster:
        address = f"127.0.0.1:{cluster[0]}"
        jax.distributed.initialize(address, 2, int(cluster[1]), coordinator_bind_address=address)
    np.savez(out, devices=jax.device_count(), **answers(windows=True))
