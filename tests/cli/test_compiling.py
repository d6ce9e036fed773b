import logging
import os
import subprocess
import sys
from pathlib import Path

from ftjax.cli.compiling import compilation_cached

PLAN = ["plan", "leo", "geo", "--date", "2026-10-07", "--cargo", "5000", "--json"]

# JAX reports each function that it compiles and stores, for ftjax's cache as for its own.
WATCHED = f"""
import sys
import jax.monitoring
from ftjax.cli import main

stored = []
jax.monitoring.register_event_listener(lambda event, **_: stored.append("cache_misses" in event))
status = main({PLAN}) or main(["stations"])
unneeded = {{"matplotlib", "optax", "rich", "jplephem", "sgp4", "ccsds_ndm"}} & set(sys.modules)
sys.exit(status or (f"{{sum(stored)}} compiled, {{unneeded}}" if any(stored) or unneeded else 0))
"""


def python(*arguments):
    outside_jax = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    return subprocess.run([sys.executable, *arguments], env=outside_jax, capture_output=True)


def test_a_second_process_compiles_nothing(cache_folder):
    first, _ = python("-m", "ftjax", *PLAN), python("-m", "ftjax", "stations")
    second = python("-c", WATCHED)
    assert (first.returncode, first.stderr.count(b"\n") <= 1) == (0, True), first.stderr
    assert (second.returncode, second.stderr) == (0, b"")
    assert second.stdout.startswith(first.stdout)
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
