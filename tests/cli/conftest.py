import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import jax
import pytest
from jax.experimental.compilation_cache import compilation_cache

from ftjax.cli import main
from ftjax.mission import planner
from ftjax.runtime import cache

SAMPLE = Path(__file__).parents[1] / "released" / "data" / "leo_geo_v1.json"
JAX_SETTINGS = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Whether it was bad input: status 2, no results, and one line that has these words."""
        one_line = self.err.startswith("ftjax: ") and self.err.count("\n") == 1
        named = all(word in self.err for word in words)
        return self.status == 2 and not self.out and one_line and named


@pytest.fixture(scope="session")
def cache_folder(tmp_path_factory):
    return os.environ.get("FTJAX_CACHE_DIR") or str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _sandbox(cache_folder, tmp_path, monkeypatch):
    """An empty folder to work in. The caches stay out of the user's own, and out of later tests."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FTJAX_CACHE_DIR", cache_folder)
    monkeypatch.setattr(cache, "_folder", cache._folder)
    before = {name: getattr(jax.config, name) for name in JAX_SETTINGS}
    yield
    for name, value in before.items():
        jax.config.update(name, value)
    compilation_cache.reset_cache()


@pytest.fixture
def run(capsys):
    def run(line):
        status, (out, err) = main(shlex.split(line)), capsys.readouterr()
        # Which test is the first to compile depends on the order and on the cache.
        remarks = [text for text in err.splitlines(True) if not text.startswith("Compiling, once")]
        return Ran(status, out, "".join(remarks))

    return run


@pytest.fixture
def saved():
    """plan.json, from leo to geo, with no need of the planner."""
    return Path(shutil.copy(SAMPLE, "plan.json"))


@pytest.fixture
def asked(run, monkeypatch):
    """What `ftjax plan` with these arguments passes to the planner."""

    class Reached(Exception):
        pass

    def stop(**arguments):
        raise Reached(arguments)

    def asked(line):
        with pytest.raises(Reached) as reached:
            pytest.fail(run(f"plan {line}").err)
        return reached.value.args[0]

    monkeypatch.setattr(planner, "plan", stop)
    return asked
