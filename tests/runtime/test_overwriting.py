"""A file that is written again is never more readable than it was."""

import os
import stat

import pytest

from ftjax.core.files import replacing, write_text


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "plan.json").write_text("old")
    os.utime(path, (0, 0))
    return path


@pytest.mark.parametrize("kept", [0o600, 0o640, 0o666], ids=oct)
def test_the_mode_is_kept_and_the_draft_is_private(old, kept):
    old.chmod(kept)
    with replacing(old) as scratch:
        assert (mode(scratch), scratch.read_text()) == (0o600, "")
        scratch.write_text("new")
    assert (mode(old), old.read_text(), list(old.parent.iterdir())) == (kept, "new", [old])
    assert old.stat().st_mtime > 0


def test_a_new_file_has_the_usual_mode(old):
    write_text(new := old.with_name("new.json"), "new")
    assert mode(new) == mode(old)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_and_the_group_are_kept_or_else_the_file_is_private(old, monkeypatch):
    def refuse(*_):
        raise PermissionError

    os.chown(old, 1234, 5678)
    old.chmod(0o640)
    write_text(old, "new")
    assert (old.stat().st_uid, old.stat().st_gid, mode(old)) == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    write_text(old, "newer")
    assert (mode(old), old.read_text()) == (0o600, "newer")
