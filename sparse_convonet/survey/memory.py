"""How much memory there is."""

from pathlib import Path, PurePosixPath

import psutil


def free_memory(root: Path = Path("/")) -> int:
    """Bytes that this process can still take: the least that the machine and any control group around it have left."""
    free, memberships = [psutil.virtual_memory().available], root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit, used = ("memory.limit_in_bytes", "total_rss") if controllers else ("memory.max", "anon")  # v1 or v2
        for group in (PurePosixPath(path), *PurePosixPath(path).parents):  # a container sees its own as the root
            folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
            if (folder / limit).exists() and (most := (folder / limit).read_text().strip()) != "max":
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                free.append(int(most) - int(usage.get(used, 0)))
    return min(free)
