"""Writes that fail or are cut short."""

import errno
import os
from pathlib import Path
from unittest.mock import Mock

import pytest

from sparse_convonet import InputError, atomic
from sparse_convonet.io import check_mesh_path

GONE = 2**31 - 2  # no process has this number


def test_the_next_write_clears_what_killed_writers_left_and_nothing_else(tmp_path, monkeypatch):
    def partial(name, host, process, age=0):
        with monkeypatch.context() as patch:
            patch.setattr(atomic, "HOST", host)
            patch.setattr(os, "getpid", lambda: process)
            (path := atomic.partial_path(tmp_path / name)).touch()
        os.utime(path, (path.stat().st_mtime - age,) * 2)
        return path

    partial("killed.ply", atomic.HOST, GONE), partial("old.ply", "1", GONE, age=2 * atomic.ABANDONED)
    running, elsewhere = partial("a.ply", atomic.HOST, os.getppid()), partial("a.ply", "1", GONE)
    (users := tmp_path / ".notes.partial.txt").touch()
    os.utime(users, (0, 0))
    with atomic.atomic_path(tmp_path / "a.ply") as temporary:
        temporary.touch()
    assert set(tmp_path.iterdir()) == {running, elsewhere, users, tmp_path / "a.ply"}


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path):
    (path := tmp_path / "last.safetensors").write_text("old")
    with pytest.raises(OSError, match="No space") as caught, atomic.atomic_path(path) as temporary:
        temporary.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert (caught.value.filename, path.read_text(), list(tmp_path.iterdir())) == (str(path), "old", [path])


def test_a_folder_that_refuses_files_is_asked_once(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "open", refuse := Mock(side_effect=PermissionError))
    with pytest.raises(InputError, match="not a writable folder"):
        check_mesh_path(tmp_path / "a.ply")
    assert [Path(call.args[0]).parent for call in refuse.call_args_list] == [tmp_path]
