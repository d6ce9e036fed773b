"""Nodes: states from which a replay goes on."""

import dataclasses

import numpy as np
import pytest

import ftjax as ft
from tests.support.flown import nudged, rewritten, to_geo


def with_nodes(shift=0.0):
    """The saved plan, with a node in each burn and one between, which is `shift` km off."""
    plan = to_geo()
    first, last = plan.burns[0], plan.burns[-1]
    times = [first.t0 + first.dt / 2, last.t0 - 600, last.t0 + last.dt / 2]
    flown = ft.fly(plan).state_at(times)
    r = flown.r + np.outer([0, 1, 0], [shift, 0, 0])
    nodes = tuple(map(ft.State, flown.t, r, flown.v))
    return dataclasses.replace(plan, legs=(dataclasses.replace(plan.legs[0], nodes=nodes),))


def test_nodes_on_the_path_change_nothing():
    plain, flight = ft.fly(to_geo()), ft.fly(with_nodes())
    assert plain.jumps == (0.0, 0.0)
    assert flight.docked
    assert flight.jumps[0] < 1e-5
    assert flight.final.mass == pytest.approx(plain.final.mass, abs=1e-6)
    assert [each.kind for each in flight.events] == [each.kind for each in plain.events]


def test_a_replay_goes_on_from_each_node_and_sums_the_jumps():
    plan = with_nodes(0.1)
    flight, node = ft.fly(plan), plan.legs[0].nodes[1]
    assert flight.docked
    assert flight.jumps[0] == pytest.approx(0.2, rel=0.01)  # off the path, and back on to it
    np.testing.assert_array_equal(flight.state_at(node.t).r, node.r)


def test_large_jumps_do_not_dock():
    flight = ft.fly(with_nodes(0.7))
    assert flight.miss < 1e-3
    assert not flight.docked
    assert flight.status == ft.Status.JUMPS_TOO_LARGE
    assert "jumps by 1.4" in flight.message


def test_nodes_are_saved_and_must_be_in_order(tmp_path):
    plan, path = with_nodes(0.1), tmp_path / "plan.json"
    assert "nodes" not in to_geo().to_json()
    plan.save(path)
    assert ft.load_plan(path).to_json() == plan.to_json()
    with pytest.raises(ValueError, match=r"nodes\[1\].t"):
        ft.load_plan(rewritten(plan, path, lambda file: file["legs"][0]["nodes"].reverse()))


def test_an_edit_drops_the_nodes_after_its_burn():
    assert len(nudged(with_nodes(), -1).legs[0].nodes) == 2
    early = nudged(with_nodes(), 0)
    assert early.legs[0].nodes == ()
    assert early.miss == nudged(to_geo(), 0).miss


def test_an_oem_has_a_jump_only_between_segments(tmp_path):
    plan = with_nodes(0.1)
    ft.write_oem(plan, tmp_path / "plan.oem")
    rows = ft.read_states(tmp_path / "plan.oem")
    before, after = np.asarray(rows.r)[np.abs(rows.t - plan.legs[0].nodes[1].t) < 1e-5]
    np.testing.assert_allclose(after - before, [0.1, 0, 0], atol=1e-5)
