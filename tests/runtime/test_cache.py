"""The compile cache saves work, and never gives a wrong kernel."""

import logging
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import ftjax as ft
from ftjax.core.status import first_failure
from ftjax.core.vectors import cross
from ftjax.flight.chain import Progress
from ftjax.flight.propagate import _flight
from ftjax.runtime import cache
from ftjax.runtime.compiled import Compiled

X, Y, Z = np.eye(3)
PUSH = """
import ftjax as ft
class Drag(ft.Force):
    def acceleration(self, state, sky):
        return {} * state.v
"""


@pytest.fixture
def folder(tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "ftjax")
    monkeypatch.setattr(cache, "_folder", None)
    return ft.use_cache(tmp_path / "cache")


def compiles(caplog):
    """Whether a new process would compile it. The answer must be right either way."""
    caplog.clear()
    assert Compiled(cross)(X, Y).tolist() == Z.tolist()
    return "Compiling" in caplog.text


def test_stored_code_is_used_and_a_damaged_file_is_replaced(folder, caplog):
    assert [compiles(caplog), compiles(caplog)] == [True, False]
    (entry,) = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [compiles(caplog), compiles(caplog)] == [True, False]


def test_counts_and_flags_keep_their_types(folder):
    for _ in range(2):
        found = Compiled(first_failure)((np.arange(100) > 98, np.int32(7)))
        assert (found.sum(), found.dtype) == (7, np.int32)


def test_records_come_back_whole_from_stored_code(folder):
    end = Progress(1.0, X, 2 * Y, None, np.float64(3), np.float64(0))
    first, stored = (Compiled(_flight)(0.0, end) for _ in range(2))
    assert len(list(folder.iterdir())) == 1
    assert jax.tree.structure(stored) == jax.tree.structure(first)
    assert (stored.final.v.tolist(), stored.final.mass) == ([0, 2, 0], None)


def test_a_folder_that_cannot_be_written_is_no_error(folder, caplog):
    folder.write_text("a file, where the folder should be")
    assert [compiles(caplog), compiles(caplog)] == [True, True]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_cache_is_private_whatever_the_umask(folder, caplog):
    before = os.umask(0)
    try:
        assert [compiles(caplog), compiles(caplog)] == [True, False]
    finally:
        os.umask(before)
    assert [mode(each) for each in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_a_cache_that_others_could_only_read_is_closed_and_used(folder, caplog):
    compiles(caplog)
    folder.chmod(0o755)
    next(folder.iterdir()).chmod(0o644)
    assert (compiles(caplog), mode(folder)) == (False, 0o700)


@pytest.mark.parametrize("shared", [0o770, 0o707, 0o1777], ids=oct)
def test_a_cache_that_others_can_write_to_is_named_and_left_alone(folder, caplog, shared):
    compiles(caplog)
    folder.chmod(shared)
    assert compiles(caplog)
    assert f"{folder}: Others can write to it" in caplog.text
    next(folder.iterdir()).unlink()
    assert compiles(caplog)
    assert (mode(folder), list(folder.iterdir())) == (shared, [])


def test_another_users_cache_is_not_loaded_from(folder, caplog, monkeypatch):
    compiles(caplog)
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert compiles(caplog)
    assert "belongs to another user" in caplog.text
    assert cache.load(next(folder.iterdir())) is None


def test_a_file_that_others_can_write_to_is_replaced(folder, caplog):
    compiles(caplog)
    next(folder.iterdir()).chmod(0o666)
    assert [compiles(caplog), compiles(caplog)] == [True, False]


@pytest.mark.parametrize("step", ["serialize", "deserialize_and_load"])
def test_code_that_cannot_be_stored_or_loaded_is_compiled(folder, caplog, monkeypatch, step):
    def fail(*_, **__):
        raise RuntimeError("UNIMPLEMENTED")

    monkeypatch.setattr(cache.serialize_executable, step, fail)
    assert [compiles(caplog), compiles(caplog)] == [True, True]


def test_other_cpu_features_have_another_key(folder, tmp_path, monkeypatch):
    entries, listing = set(), tmp_path / "cpuinfo"
    monkeypatch.setattr(cache, "_CPU_INFO", listing)
    monkeypatch.setattr(cache, "_environment", cache._environment.__wrapped__)
    for speed, more in ((2000, ""), (3000, ""), (2000, " gfni")):
        listing.write_text(f"cpu MHz : {speed}\nflags\t\t: fpu avx2{more}\n")
        entries.add(cache.entry_for("cross", cross))
    assert len(entries) == 2


def test_float32_has_another_key(folder):
    with jax.enable_x64(False):
        single = cache.entry_for("cross", cross)
    assert single != cache.entry_for("cross", cross)


@pytest.mark.parametrize("module", [None, "__main__", "ftjax.forces.drag"])
def test_a_force_from_exec_or_a_notebook_is_never_stored(folder, module):
    space = {} if module is None else {"__name__": module}
    exec(PUSH.format(1e-6), space)
    ours, theirs = (jax.tree.structure(force) for force in (ft.Drag(1.0), space["Drag"]()))
    assert cache.entry_for("arc", ours) is not None
    assert cache.entry_for("arc", theirs) is None


def test_a_users_function_inside_our_record_is_never_stored(folder):
    assert cache.entry_for("arc", jax.tree.structure(jax.tree_util.Partial(compiles))) is None


def test_two_forces_of_one_name_fly_apart(folder):
    speeds = []
    for push in (1e-6, -1e-6):
        exec(PUSH.format(push), space := {})
        model = ft.Model(moon=False, gm_earth=0, forces=[space["Drag"]()])
        speeds.append(ft.propagate(ft.State(0.0, 1e4 * X, Y), 100.0, model=model).final.v[1])
    np.testing.assert_allclose(speeds, np.exp([1e-4, -1e-4]), rtol=1e-11)
    assert not folder.exists()


def python(program, **settings):
    """What it prints."""
    command, env = [sys.executable, "-P", "-c", program], os.environ | settings
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout


def test_source_that_changes_after_the_import_is_not_taken_for_what_was_imported(tmp_path):
    shutil.copytree(Path(ft.__file__).parent, tmp_path / "ftjax")
    program = """
import pathlib, numpy
from ftjax.core import vectors
from ftjax.runtime.compiled import Compiled
source = pathlib.Path(vectors.__file__)
source.write_text(source.read_text().replace("return ax * bx", "return 2 * ax * bx"))
print(Compiled(vectors.dot)(numpy.ones(3), numpy.ones(3)))
"""
    settings = {"PYTHONPATH": str(tmp_path), "FTJAX_CACHE_DIR": str(tmp_path / "cache")}
    assert [python(program, **settings) for _ in range(2)] == ["3.0\n", "4.0\n"]


def test_code_stored_for_one_device_is_not_loaded_on_another(tmp_path):
    program = """
import jax, numpy
from ftjax.core.vectors import dot
from ftjax.runtime.compiled import Compiled
for device in 2 * jax.devices():
    with jax.default_device(device):
        assert Compiled(dot)(numpy.ones(3), numpy.ones(3)) == 3
"""
    python(program, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2", FTJAX_CACHE_DIR=str(tmp_path))
    assert len(list(tmp_path.glob("dot-*"))) == 2
