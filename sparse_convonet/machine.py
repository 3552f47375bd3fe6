"""The memory and cores that this process may use: the machine's, within any container's or batch job's limits."""

import math
import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import psutil

ROOT = Path("/")
MEMORY_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")  # above `high`, a group all but stalls


def free_memory() -> int:
    """Bytes that this process can still take."""
    left = (limit - _used(group) for group, limit in _memory_limits())
    return max(min([psutil.virtual_memory().available, *left]), 0)


def total_memory() -> int:
    return min([psutil.virtual_memory().total, *(limit for _, limit in _memory_limits())])


def held_memory() -> int:
    return psutil.Process().memory_info().rss


def torch_has_cuda() -> bool:
    """Whether torch was built with CUDA, found without importing it."""
    spec = find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda.*")))


def cores() -> int:
    """The logical cores that this process may run on, or fewer if its quota of time would not keep them busy."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        quota = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdecimal():
            counts.append(math.ceil(int(quota[0]) / int(quota[1])))
    return min(counts)


def physical_cores() -> int:
    return min(psutil.cpu_count(logical=False) or 1, cores())


def _memory_limits() -> Iterator[tuple[Path, int]]:
    for group in _groups("memory"):
        yield from ((group, int(word)) for name in MEMORY_LIMITS for word in _words(group / name) if word.isdecimal())


def _used(group: Path) -> int:
    """Without the file cache, which gives way, if the group tells that apart."""
    words = _words(group / "memory.stat")
    usage = dict(zip(words[::2], words[1::2], strict=False))
    figures = [usage[name] for name in ("anon", "total_rss") if name in usage]
    figures += _words(group / "memory.current") + _words(group / "memory.usage_in_bytes")
    return int(figures[0]) if figures else held_memory()


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the control groups around this process, in version 1 or 2."""
    for membership in _text(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            for group in (PurePosixPath(path), *PurePosixPath(path).parents):  # a container sees its own as the root
                yield ROOT / "sys/fs/cgroup" / controllers / group.relative_to("/")


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    """Sandboxes leave out or lock any of these files."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
