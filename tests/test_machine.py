"""The limits of containers, as their files state them."""

import psutil
import pytest

from sparse_convonet import machine


@pytest.fixture(autouse=True)
def own_root(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "ROOT", tmp_path)


def container(root, membership, files):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")


@pytest.mark.parametrize(
    ("membership", "files", "free"),
    [
        ("0::/", {"memory.max": "5000000", "memory.stat": "anon 1000000\nfile 3000000"}, 4_000_000),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "7000000", "a/memory.stat": "anon 0"}, 7_000_000),
        (
            "4:memory:/docker/x\n2:cpu:/",
            {"memory/memory.limit_in_bytes": "900", "memory/memory.stat": "total_rss 1"},
            899,
        ),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/", {"memory.max": "9000", "memory.high": "5000", "memory.stat": "anon 1000"}, 4000),
        ("0::/", {"memory.max": "max", "memory.high": "5000", "memory.current": "6000"}, 0),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "900", "memory/memory.usage_in_bytes": "200"}, 700),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "900"}, 800),
    ],
)
def test_free_memory_follows_the_container(tmp_path, monkeypatch, membership, files, free):
    monkeypatch.setattr(machine, "held_memory", lambda: 100)
    expected = pytest.approx(psutil.virtual_memory().available, rel=0.2) if free is None else free
    container(tmp_path, membership, files)
    assert machine.free_memory() == expected


def test_total_memory_is_the_tightest_limit(tmp_path):
    assert machine.total_memory() == psutil.virtual_memory().total
    container(tmp_path, "0::/a", {"memory.max": "900", "a/memory.high": "700"})
    assert machine.total_memory() == 700


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/job/step", {"job/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "9000000 100000"}, 16),
        ("3:cpu,cpuacct:/x", {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 16),
    ],
)
def test_cores_follow_the_affinity_and_the_quota(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(16)), raising=False)
    container(tmp_path, membership, files)
    assert machine.cores() == cores
