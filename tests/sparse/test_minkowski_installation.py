"""Fetching, patching and caching MinkowskiEngine, on a stand-in for its source. CI runs the real build."""

import hashlib
import tarfile

import pytest
import torch

from sparse_convonet import InputError
from sparse_convonet.sparse.minkowski import installation, source


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A source whose setup.py fails if it is run, in the only place where pip is told to look."""
    tree = tmp_path / "MinkowskiEngine-0.5.4"
    tree.mkdir()
    (tree / "setup.py").write_text("raise SystemExit(1)")
    (tree / "PKG-INFO").write_text("Metadata-Version: 2.1\nName: MinkowskiEngine\nVersion: 0.5.4\n")
    with tarfile.open(path := tmp_path / f"{tree.name}.tar.gz", "w:gz") as file:
        file.add(tree, tree.name)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return path


def test_fetching_follows_pips_settings_checks_the_hash_and_runs_nothing(archive, tmp_path, monkeypatch):
    log = tmp_path / "build.log"
    with pytest.raises(InputError, match=r"fetching MinkowskiEngine failed: see .*build\.log"):
        source.fetch(tmp_path / "first", log)
    assert "DO NOT MATCH THE HASHES" in log.read_text()
    monkeypatch.setattr(source, "SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
    assert (source.fetch(tmp_path / "second", log) / "setup.py").read_text() == "raise SystemExit(1)"


def test_setup_no_longer_uninstalls_and_a_patch_that_misses_is_noticed(tmp_path):
    (tmp_path / "setup.py").write_text('def run_command(*args): ...\nrun_command("pip", "uninstall")\n')
    source.patch(tmp_path, source.PATCHES[:1])
    assert (tmp_path / "setup.py").read_text() == "def run_command(*args): ...\n"
    with pytest.raises(RuntimeError, match="holds no"):
        source.patch(tmp_path, source.PATCHES[:1])


def test_a_wheel_is_built_once_for_each_torch_and_gpu(tmp_path, monkeypatch):
    built, commands = [], []

    def build(folder, cuda, *_):
        built.append(cuda)
        (folder / "engine.whl").touch()
        return folder / "engine.whl"

    monkeypatch.setattr(installation, "_build", build)
    monkeypatch.setattr(installation, "check_system", lambda: None)
    monkeypatch.setattr(installation, "_nvcc", lambda: "nvcc")
    monkeypatch.setattr(installation, "run", lambda _, command, log: commands.append(command))
    monkeypatch.setattr(torch.version, "cuda", None)
    wheel = installation.install(tmp_path)
    assert installation.install(tmp_path) == wheel == commands[0][-1]
    monkeypatch.setattr(torch, "__version__", "9.0")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    for architecture, cpu_only in [("9.0", True), ("9.0", False), ("8.6", False), ("9.0", False)]:
        monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", architecture)
        installation.install(tmp_path, cpu_only)
    assert built == [None, None, "9.0", "8.6"]


def test_missing_system_packages_are_named_in_one_line(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(compiler := tmp_path / "c++"))
    with pytest.raises(InputError, match=r"apt install g\+\+ libopenblas-dev python3-dev\Z"):
        installation.check_system()
    compiler.write_text('#!/bin/sh\ncase "$*" in *cblas.h*) exit 1;; esac\n')
    compiler.chmod(0o755)
    with pytest.raises(InputError, match=r"apt install libopenblas-dev\Z"):
        installation.check_system()
