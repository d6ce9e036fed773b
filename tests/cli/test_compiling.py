import logging
import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from ftjax.cli.compiling import compilation_cached

# ftjax announces what goes to its own cache, and JAX counts the rest as misses of its cache.
WATCHED = """
import runpy, sys
import jax.monitoring
from ftjax.cli import main

misses = []
jax.monitoring.register_event_listener(lambda event, **_: misses.append("cache_misses" in event))
main(["stations", "--date", "2026-10-07"])
sys.argv[1:] = "plan leo geo --date 2026-10-07 --cargo 5000 --json".split()
try:
    runpy.run_module("ftjax", run_name="__main__")
finally:
    unneeded = {"matplotlib", "optax", "rich", "jplephem", "sgp4", "ccsds_ndm"} & set(sys.modules)
    print(sum(misses), "missed, imported", sorted(unneeded), file=sys.stderr)
"""


@pytest.mark.slow
def test_a_second_process_compiles_nothing_and_imports_no_extra(cache_folder):
    unset = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    first, second = (
        subprocess.run([sys.executable, "-c", WATCHED], env=unset, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.returncode == 0, first.stderr
    assert second.stderr == "0 missed, imported []\n"
    assert (second.returncode, second.stdout) == (0, first.stdout)
    assert list(Path(cache_folder, "jax").glob("jit__state*"))


def test_only_the_first_compilation_is_announced(capsys):
    log = logging.getLogger("ftjax")
    with compilation_cached():
        log.info("Something else")
        assert capsys.readouterr().err == ""
        log.info("Compiling %s", "one")
        log.info("Compiling %s", "two")
    log.warning("Compiling %s", "after the command")
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), err.startswith("Compiling, once")) == ("", 1, True)


def test_a_cache_that_cannot_be_written_is_named_and_stops_nothing(capsys, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("FTJAX_CACHE_DIR", "file/cache")
    with compilation_cached():
        logging.getLogger("ftjax").info("Compiling one")
    assert "set FTJAX_CACHE_DIR" in capsys.readouterr().err


def test_jaxs_cache_is_private(monkeypatch):
    monkeypatch.setenv("FTJAX_CACHE_DIR", "cache")
    with compilation_cached():
        assert Path(jax.config.jax_compilation_cache_dir) == Path("cache/jax")
    assert [os.stat(each).st_mode & 0o777 for each in ("cache", "cache/jax")] == [0o700, 0o700]


@pytest.mark.parametrize("shared", ["cache", "cache/jax"])
def test_jax_is_kept_from_a_cache_that_others_can_write_to(shared, capsys, monkeypatch):
    for each in "cache", "cache/jax":
        Path(each).mkdir(0o700)
    Path(shared).chmod(0o777)
    monkeypatch.setenv("FTJAX_CACHE_DIR", "cache")
    jax.config.update("jax_compilation_cache_dir", "cache/jax")
    with compilation_cached():
        logging.getLogger("ftjax").info("Compiling one")
        assert jax.config.jax_compilation_cache_dir is None
    assert "Others can write to it" in capsys.readouterr().err
